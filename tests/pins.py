"""The pinned outputs of every method. To pin them again after a change: python tests/pins.py

Each case runs on a small graph at one thread, through the public interface alone. Two things are
pinned: what the user gets, and a sketch of each cache entry under its key. Pinning again is refused
if a key now holds another result, because users' caches would go on serving the old one.
"""

import json
import os
import platform
import sys
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import polars.selectors as cs
from backbones import write_text_model
from safetensors.numpy import load_file, save_file

import seesaw
from seesaw.data.datasets.shop import QUESTION, shop_tables

FOLDER = Path(__file__).with_name("pinned")
GRAPH = Path(__file__).with_name("saved") / "format-1"
BACKBONE = "tiny-bert"
# Other processors round differently. The schedules below are too short for that to grow far,
# except in the linear models on a graph, whose few steps it moves by up to 0.008.
TOLERANCE, VECTOR_TOLERANCE = 0.02, 2e-3
# A bias before a batch norm has no gradient but rounding, which Adam turns into full steps. The
# decoder magnifies those, so on another processor only the vectors of these cases are compared.
SENSITIVE = ("ml-gcn", "gbt", "bgrl")

SHORT = ":dim=4:max_updates=4"
# Skip-gram pads its tables to the processor's vector width, and 16 columns need no padding.
WALKS = ":walks=2:length=10"
SETTINGS = {
    **dict.fromkeys(("deepwalk", "node2vec"), f":dim=16{WALKS}"),
    **dict.fromkeys(SENSITIVE, f"{SHORT}:lr=0.00005"),
    "finetune": f"{SHORT}:backbone={BACKBONE}",
    # With four units, this network magnifies the rounding of another processor 10,000 times.
    **dict.fromkeys(("granet", "granet-inside"), f":dim=8:max_updates=4:backbone={BACKBONE}"),
    "tuned-encoder": f":backbone={BACKBONE}:edge_epochs=1",
    "encoder-sage": f"{SHORT}:encoder={BACKBONE}",
    "encoder-linear": f":encoder={BACKBONE}",
    "concat": f":dim=32:max_updates=4{WALKS}",
    **dict.fromkeys(("fastrp", "spectral"), ":dim=4"),
    **dict.fromkeys(("path-mlp", "history-mlp", "table-mlp", "sign"), SHORT),
    "als": ":dim=4:epochs=2:alpha=5:penalty=3",
    "narrow-gnn": f"{SHORT}:norm=layer:layers=3",
    "ease": ":penalty=10",
    "reranker": ":dim=4:rounds=5",
    "complex": SHORT,
    "sasrec": ":dim=16:max_updates=200",
    "rule-trees": ":rounds=5",
    "table-trees": ":rounds=5",
    "metapath2vec": f":dim=16{WALKS}",
}
ON_EDGES = {"edge_label": "flag", "label_delay": 0, "keep": "amount"}
BLEND = f"majority,graph-linear,graph-trees,label-propagation,correct-smooth{SHORT}"
IN_TURN = {"links": True, "holdout": "last", "metric": "ndcg@10"}
LISTS = {"forecast": "list(order_items.product_id)"}


def cases():
    """Return the arguments of `compare` for each case, by the case's name."""
    found = {}
    for row in seesaw.methods().iter_rows(named=True):
        name = row["method"]
        is_network = row["family"] in ("gnn", "hybrid") or name == "mlp"
        settings = SETTINGS.get(name, SHORT * (is_network and "linear" not in name))
        task = {"label": "label"} if row["for_nodes"] else {"links": True}
        task = ON_EDGES if row["time"] and row["for_edges"] else task
        task = (
            QUESTION if row["for_tables"] and task.get("links") and not row["for_links"] else task
        )
        task = QUESTION | LISTS if name in ("own-history", "favourites") else task
        task = IN_TURN if name in ("transitions", "sasrec") else task
        # Training again on more labels is the same for all, and the cases below cover it.
        found[name] = {"methods": name + settings, "train_only": True, **task}
    labels = {"label": "label", "methods": BLEND}
    return found | {
        "gcn for links": {"methods": f"gcn{SHORT}", "links": True},
        "walk-gcn for links": {"methods": f"walk-gcn{SHORT}", "links": True},
        "sampled neighbours": labels | {"methods": f"sage{SHORT}:batching=neighbours:roots=8"},
        "sampled subgraphs": labels | {"methods": f"sage{SHORT}:batching=saint:roots=8"},
        "tuned": labels | {"methods": f"sage{SHORT}:tuned=true:backbone={BACKBONE}"},
        "rank bound": labels | {"methods": f"deepwalk{SHORT}:rank=2"},
        "blend": labels,
        "binary": labels | {"label": "is_ant"},
        "regression": labels | {"label": "age"},
        "multilabel": labels | {"label": "tags"},
        "inductive": labels | {"inductive": True},
        "refit": labels | {"refit": True},
        "path-trees for links": {"methods": "path-trees:rounds=5", "links": True, "metric": "mrr"},
        "history-trees for links": {"methods": "history-trees:rounds=5", "links": True},
        "temporal-gnn for tables": {"methods": f"temporal-gnn{SHORT}", **QUESTION},
        "reranker for lists": {"methods": "reranker:dim=4:rounds=5", **QUESTION | LISTS},
        "table-trees for a column": {
            "methods": "table-trees:rounds=5",
            "label": "order_items.amount",
        },
        "own-mean for edges": {"methods": "own-mean", **ON_EDGES},
        "sage for edges": {"methods": f"sage{SHORT}", **ON_EDGES},
        "fastrp for edges": {"methods": "fastrp:dim=4", **ON_EDGES},
    }


def write_backbone(folder):
    """Write a tiny text model whose weights do not depend on the version of transformers."""
    write_text_model(folder / BACKBONE)
    path, rng = folder / BACKBONE / "model.safetensors", np.random.default_rng(0)
    weights = {
        name: rng.normal("LayerNorm.weight" in name, 0.2, array.shape).astype(np.float32)
        for name, array in sorted(load_file(path).items())
    }
    save_file(weights, path, {"format": "pt"})


def read_graph(arguments):
    """Return the graph of a case, with types, times and an edge column if that reads any."""
    if arguments.get("methods") == "last-year":  # which needs the shop to be years old
        times = pl.col(pl.Date, pl.Datetime)
        slow = (times.cast(pl.Datetime("ms")).dt.epoch("ms") * 3 - 34 * 10**11).cast(
            pl.Datetime("ms")
        )
        return seesaw.read_database({n: t.with_columns(slow) for n, t in shop_tables(25).items()})
    if "forecast" in arguments or "." in arguments.get("label", ""):
        return seesaw.read_database(shop_tables(25))
    label = arguments.get("label")
    nodes = pl.read_csv(GRAPH / "nodes.csv")
    words = pl.format("w{} {} w{}", pl.int_range(60) % 7, "label", pl.int_range(60))
    nodes = nodes.with_columns(is_ant=pl.col("label") == "ant", note=words)
    nodes = nodes.select("id", "split", "size", "colour", "day", "note", *[label] * bool(label))
    typed = tuple(seesaw.methods().filter("types")["method"])
    if not (
        "edge_label" in arguments
        or "holdout" in arguments
        or arguments["methods"].startswith((*typed, "recency"))
    ):
        return seesaw.read(GRAPH / "edges.csv", nodes=nodes, text="note")
    row = pl.int_range(240)
    edges = pl.read_csv(GRAPH / "edges.csv").with_columns(
        kind=row % 2, time=row * 7 % 240, amount=row % 11 - 5, flag=row % 11 + row % 3 > 6
    )
    columns = {"edge_type": "kind", "edge_time": "time", "edge_attributes": "amount"}
    if "holdout" in arguments:
        edges, columns = (
            edges.drop("kind", "amount", "flag"),
            {"edge_time": "time", "directed": True},
        )
    if arguments.get("links") and arguments["methods"].startswith(
        ("complex", "path", "inverses", "rule")
    ):
        edges, _ = edges.drop("time"), columns.pop("edge_time")
    return seesaw.read(edges, nodes=nodes, text="note", **columns)


def to_serve(graph, arguments):
    """Return the further arguments of `predict` for a case."""
    if not arguments.get("links"):
        return {}
    pairs = pl.DataFrame({"source": graph.ids[:30], "target": graph.ids[30:]})
    return {
        "pairs": pairs.with_columns(kind=0)
        if graph.dataset and "holdout" not in arguments
        else pairs
    }


def run(arguments, backbone_folder):
    """Return one case's outputs by name, and the sketch of each cache entry that it wrote."""
    with (
        tempfile.TemporaryDirectory() as cache,
        patch.dict(os.environ, SEESAW_CACHE=cache),
        chdir(backbone_folder),
    ):
        graph = read_graph(arguments)
        result = seesaw.compare(graph, **arguments, seeds=1, threads=1, device="cpu")
        asked = to_serve(graph, arguments)
        served = result.model.predict(graph, threads=1, **asked)
        outputs = {
            "delivered": result.model.predict(threads=1, **asked).select(cs.float()).to_numpy(),
            "served": served.select(cs.float()).to_numpy(),
        }
        if result.summary["delivered"]["vectors"]:
            outputs["vectors"] = result.embedding.vectors
        entries = sorted(Path(cache).glob("*/*.safetensors"))
        return outputs, {f"{path.parent.name}/{path.stem}": sketch(path) for path in entries}


def sketch(path):
    """Return the mean size of the scores and vectors in a cache entry."""
    arrays = load_file(path)
    return [float(np.abs(arrays[name]).mean()) for name in ("scores", "vectors") if name in arrays]


def environment():
    """Describe all that decides how numbers are rounded."""
    from llvmlite.binding import get_host_cpu_name

    libraries = ("torch", "numba", "numpy", "scipy", "scikit-learn", "lightgbm", "transformers")
    found = {"processor": get_host_cpu_name(), "system": platform.system()}
    return found | {name: version(name) for name in libraries}


class Pins:
    def __init__(self):
        self.outputs = dict(np.load(FOLDER / "outputs.npz"))
        stored = json.loads((FOLDER / "steps.json").read_text())
        self.sketches = stored["sketches"]
        self.is_exact = stored["environment"] == environment()

    def tolerance(self, case, output):
        if self.is_exact:
            return 0
        return VECTOR_TOLERANCE if output == "vectors" else 1 if case in SENSITIVE else TOLERANCE

    def stale_steps(self, sketches):
        """Return the steps that give another result under a key that was pinned."""
        tolerance = 0 if self.is_exact else TOLERANCE
        return sorted(
            {
                key.partition("/")[0]
                for key, found in sketches.items()
                if not np.allclose(found, self.sketches.get(key, found), 0, tolerance)
            }
        )


def pin_again():
    outputs, sketches = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        write_backbone(Path(scratch))
        for case, arguments in cases().items():
            found, entries = run(arguments, scratch)
            outputs |= {f"{case}: {name}": array for name, array in found.items()}
            sketches |= entries
    if (FOLDER / "steps.json").exists() and (stale := Pins().stale_steps(sketches)):
        sys.exit(f"These steps give other results. Raise their versions first: {', '.join(stale)}.")
    np.savez_compressed(FOLDER / "outputs.npz", **outputs)
    stored = {"environment": environment(), "sketches": sketches}
    (FOLDER / "steps.json").write_text(json.dumps(stored, sort_keys=True) + "\n")


if __name__ == "__main__":
    pin_again()
