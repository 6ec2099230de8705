"""Runs every method on the device that is named, and records the outcomes for test_devices.py."""

import json
import sys
import traceback
from pathlib import Path

import numpy as np
import pins
import polars as pl
import polars.selectors as cs
import torch
from backbones import write_image_model
from PIL import Image

import seesaw
from seesaw import runtime

DEVICE = sys.argv[1]
if DEVICE == "fake":
    from fake_accelerator import Backend

    runtime.DEVICES = (*runtime.DEVICES, "fake")


def operations():
    """Return a count that rises whenever the device works."""
    if DEVICE == "fake":
        return Backend.operations
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0)


class Caching(torch.nn.Module):
    """Like PyG's layers with `cached=True`, it keeps a tensor from its first call."""

    def __init__(self, inputs):
        super().__init__()
        self.linear, self.edges = torch.nn.Linear(inputs, 4), None

    def forward(self, x, edge_index):
        self.edges = edge_index if self.edges is None else self.edges
        own = self.linear(x)
        return own.index_add(0, self.edges[1], own[self.edges[0]] / 4)


def with_photos(graph):
    for node in graph.ids:
        Image.new("RGB", (8, 8), (hash(node) % 256, 0, 0)).save(f"{node}.png")
    nodes = pl.read_csv(pins.GRAPH / "nodes.csv").select("id", "label", "split")
    nodes = nodes.with_columns(photo=pl.format("{}.png", "id"))
    return seesaw.read(pins.GRAPH / "edges.csv", nodes=nodes, image="photo")


def outcome(arguments, graph):
    """Train on the accelerator, and then serve both there and on the CPU."""
    counts = [operations()]
    result = seesaw.compare(graph, **arguments, seeds=1, threads=1, device=DEVICE)
    asked, served = pins.to_serve(graph, arguments), []
    for device in (DEVICE, "cpu"):
        counts.append(operations())
        served.append(result.model.predict(graph, threads=1, device=device, **asked))
    trained, there, here = np.diff([*counts, operations()]).tolist()
    first, second = (table.select(cs.float()).to_numpy() for table in served)
    return {
        "operations": {"training": trained, "serving": there, "serving on the CPU": here},
        "difference": float(np.abs(first - second).max()),
    }


def main():
    pins.write_backbone(Path())
    Path("resnet").mkdir()
    granet, label = f"granet{pins.SHORT}:tune_batch=8", {"label": "label"}
    cases = pins.cases() | {
        "exact": label | {"methods": f"{granet}:backbone={pins.BACKBONE}:mode=exact"},
        "images": label | {"methods": granet, "image_encoder": write_image_model(Path("resnet"))},
        "augmented": label | {"methods": f"finetune{pins.SHORT}", "image_encoder": "resnet"},
        "own": label | {"methods": "majority", "own": {"mine": Caching}},
        "network regression": {"label": "age", "methods": f"gcn{pins.SHORT}"},
        "network multilabel": {"label": "tags", "methods": f"gcn{pins.SHORT}"},
    }
    found = {}
    for name, arguments in cases.items():
        graph = pins.read_graph(arguments)
        try:
            found[name] = outcome(
                arguments, with_photos(graph) if "image_encoder" in arguments else graph
            )
        except Exception:
            found[name] = {"error": traceback.format_exc()}
        print(name, found[name], file=sys.stderr)
    Path("found.json").write_text(json.dumps(found))


main()
