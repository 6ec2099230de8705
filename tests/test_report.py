"""The report, for every kind of task, in a real browser."""

import base64
import hashlib
import html
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from conftest import planted_tables
from PIL import Image

import seesaw
from seesaw.report.pages import render_page
from seesaw.report.tables import TextTable

EVIL = "<img src=x onerror=alert(1)>\x07\"'"
QUICK = {"methods": "majority,mlp:dim=8:epochs=20,sage:dim=8:epochs=20,graph-linear", "seeds": 1}
COMMON = {"Leaderboard", "Score against time", "Dimensions in use", "A map of the vectors"}
NODES = {"Aggregation, by degree", "Labels that the model is surest are wrong"}
NUMBERS = {"Aggregation, by degree", "Labels that lie furthest from the prediction"}
CLASSES = {"Aggregation, by homophily", "Confusion", "Scores by class"}
KINDS = {
    "multiclass": (pl.col("label").replace("ant", f"</text>{EVIL}"), NODES | CLASSES),
    "binary": (pl.col("label") == "ant", NODES | CLASSES),
    "multilabel": (pl.col("label").replace("ant", "bee|cat"), NODES | {"Scores by class"}),
    "regression": (
        pl.int_range(300) % 3 + pl.int_range(300) / 999,
        NUMBERS | {"Predictions against labels"},
    ),
    "links": (
        pl.col("label"),
        {"Scores of edges and non-edges", "Edges that the model least expects"},
    ),
}


def report(kind, folder):
    edges, nodes, features = planted_tables(signal=0.5)
    nodes[0, "label"] = "bee"  # a planted mistake
    nodes = nodes.with_columns(label=KINDS[kind][0], id=EVIL + pl.col("id"))
    graph = seesaw.read(edges.select((EVIL + pl.all()).name.keep()), nodes=nodes, features=features)
    asked = (
        {"links": True, "methods": "popularity,common-neighbours,adamic-adar,gcn:dim=8:epochs=4"}
        if kind == "links"
        else {"label": "label"}
    )
    result = seesaw.compare(graph, **QUICK | asked)
    assert result.summary["task"] == kind
    result.save(folder)
    return (folder / "report.html").read_text(encoding="utf-8")


def in_chromium(page):
    """The document after loading, what the console said, and a picture."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("needs Chromium")
    flags = "--headless --no-sandbox --enable-logging=stderr --dump-dom --window-size=500,1500"
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    files = [f"--user-data-dir={page.parent}/profile", f"--screenshot={page.parent}/page.png"]
    command = [browser, *flags.split(), *offline, *files, page.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    console = [line for line in done.stderr.splitlines() if "CONSOLE" in line]
    return done.stdout, console, np.asarray(Image.open(page.parent / "page.png").convert("RGB"))


@pytest.mark.parametrize("kind", KINDS)
def test_each_task_gets_its_charts_and_users_text_stays_text(kind, tmp_path):
    page = report(kind, tmp_path)
    assert set(re.findall("<h2>(.*?)</h2>", page)) >= COMMON | KINDS[kind][1]
    assert "<img" not in page
    hovers = [html.unescape(title) for title in re.findall("<title>(.*?)</title>", page)]
    assert sum(title.startswith("<img src=x") for title in hovers) == 300
    assert "# First define edges as before." in page
    assert re.findall("<strong>(.*?)</strong>", page) == [
        "What to use.",
        "How good it is.",
        "Beware.",
    ]


def test_the_program_to_repeat_it_runs(files, tmp_path, monkeypatch):
    pl.read_csv("nodes.csv").rename({"label": "~y"}).write_csv("nodes.csv")
    graph = seesaw.read("edges.csv", nodes="nodes.csv", features="features.npy", directed=True)
    result = seesaw.compare(graph, "~y", methods=["graph-linear"], seed=4, seeds=1, threads=1)
    result.save("out")
    program = html.unescape(
        re.search("<pre>(.*?)</pre>", (tmp_path / "out/report.html").read_text(), re.DOTALL)[1]
    )
    monkeypatch.chdir("out")
    *reading, last = program.splitlines()
    exec("\n".join([*reading, f"again = {last}"]), names := {})
    assert names["again"].predictions.equals(result.predictions)


def test_in_chromium_a_table_sorts_and_filters(tmp_path):
    rows = [
        [name, size]
        for name, size in zip("abcdef", ["9", "1,200", "-", "-3.5", "10 ± 2", "0.5"], strict=True)
    ]
    run = {"notes": [], "command": "", "seeds": [], "threads": 1, "versions": {}}
    table = TextTable("Sizes", "", ["name", "size"], rows)
    page = render_page(title="", subtitle="", sentences=[], lead=None, sections=[table], run=run)
    acts = """
        document.querySelectorAll("th button")[1].click();
        const cells = () => document.querySelectorAll("tr:not([hidden]) td:first-child");
        const shown = () => [...cells()].map((cell) => cell.textContent).join("");
        const sorted = shown(), box = document.querySelector("input");
        box.value = "B 200";
        box.dispatchEvent(new Event("input"));
        document.title = `${sorted} ${shown()}`;
    """
    digest = base64.b64encode(hashlib.sha256(acts.encode()).digest()).decode()
    page = page.replace("script-src ", f"script-src 'sha256-{digest}' ")
    (tmp_path / "acts.html").write_text(
        page.replace("</body>", f"<script>{acts}</script>"), "utf-8"
    )
    document, console, _ = in_chromium(tmp_path / "acts.html")
    assert not console and "<title>dfaebc b</title>" in document


def test_a_planted_wrong_label_is_listed(tmp_path):
    table = report("multiclass", tmp_path).split("surest are wrong")[1].split("</table>")[0]
    assert re.search(r"n0</td><td>\w+</td><td>bee</td><td>&lt;/text&gt;", table)


def test_text_gets_a_chart_of_encoder_by_model(text_graph, text_model, tmp_path):
    methods = f"mlp:dim=4,sage:dim=4,encoder-linear:encoder={text_model}"
    seesaw.compare(text_graph, "label", methods=methods, seeds=1).save(tmp_path)
    chart = (tmp_path / "report.html").read_text(encoding="utf-8").split("Encoder by model")[1]
    assert all(words in chart for words in ("word counts", "network, no graph", "linear, with"))


def test_chromium_draws_it_with_no_error_and_no_request(tmp_path):
    page = report("multiclass", tmp_path)
    document, console, picture = in_chromium(tmp_path / "report.html")
    assert (console, "<img" in document, document.count("<svg")) == ([], False, 8)
    assert np.all(picture == (0x00, 0x9E, 0x73), axis=2).any()  # the graph-free family's green
    # The page's policy turns any request into a console error, so none was made.
    (tmp_path / "asks.html").write_text(page.replace("<main>", '<main><img src="a.png">'), "utf-8")
    assert in_chromium(tmp_path / "asks.html")[1]


def test_a_renderer_that_aborts_costs_only_the_charts(graph, tmp_path, monkeypatch):
    monkeypatch.setattr("seesaw.report.renderer._PROGRAM", "import os; os._exit(134)")
    seesaw.compare(graph, "label", methods="linear", seeds=1).save(tmp_path)
    assert "could not be drawn: exit status 134" in (tmp_path / "report.html").read_text("utf-8")
    assert len(seesaw.load(tmp_path).predict()) == 300


def test_a_chart_that_cannot_be_made_costs_only_the_charts(graph, tmp_path, monkeypatch):
    def exhausted(vectors):
        raise MemoryError

    monkeypatch.setattr("seesaw.report.predictions.flattened", exhausted)
    seesaw.compare(graph, "label", methods="linear", seeds=1).save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "could not be drawn: MemoryError" in page
    assert "<h2>Every method</h2>" in page
    assert len(seesaw.load(tmp_path).predict()) == 300
