import polars as pl

import seesaw
from seesaw.data.datasets.stdlib import stdlib_tables


def test_references_become_edges(tmp_path):
    (tmp_path / "farm").mkdir()
    (tmp_path / "farm" / "__init__.py").write_text(
        'class Hen:\n "A bird that lays eggs."\n'
        ' def lay(self):\n  "Lay one more egg."\n  self.rest()\n'
        ' def rest(self):\n  "Sit still for now."\n'
        "def undocumented(): Hen()\n"
    )
    (tmp_path / "shop.py").write_text(
        'from farm import Hen as Bird\ndef sell(x):\n "Sell what is laid."\n Bird(); x.lay()\n'
        "raise SystemExit('parsed, never run')\n"
    )
    edges, nodes = stdlib_tables(tmp_path)
    assert nodes["package"].to_list() == ["farm", "farm", "farm", "shop"]
    assert edges.rows() == [
        ("farm.Hen", "farm.Hen.lay"),  # through `self`
        ("farm.Hen", "farm.Hen.rest"),
        ("farm.Hen", "shop.sell"),
        ("farm.Hen.lay", "farm.Hen.rest"),
        ("farm.Hen.lay", "shop.sell"),
    ]


def test_the_demo_learns_packages_from_docstrings_and_references(tmp_path):
    result = seesaw.demo(tmp_path, methods="mlp:dim=32,gcn:dim=32", seeds=1)
    nodes = pl.read_csv(tmp_path / "nodes.csv")
    assert 2000 < len(nodes) < 10_000
    assert len(pl.read_csv(tmp_path / "edges.csv")) > len(nodes) / 2
    assert any("words of 'docstring'" in note for note in result.summary["notes"])
    assert result.leaderboard["test_mean"].min() > 0.6
    assert (tmp_path / "report.html").exists()
