"""Training epochs against PyG, in whichever layout of edges and attributes is its fastest."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import seesaw
from benchmarks.common import run_process
from benchmarks.speed.peers import command_of
from benchmarks.speed.rows import Measured, Row
from seesaw.features.attributes import node_attributes
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

LAYERS = {
    "cora": ("gcn", "sage"),
    "coauthor-cs": ("gcn", "sage"),
    "amazon-computers": ("gcn", "sage", "gat", "gatv2"),
}
LAYOUTS = tuple(product(("edge_index", "csr"), ("dense", "sparse")))
_EPOCHS = 20
_TRIAL_SECONDS = 1


def write_arrays(name: str, path: Path) -> None:
    graph = seesaw.read(name)
    task = make_task(graph, Question(), seed=0)
    attributes = sp.csr_array(node_attributes(graph, task.leave_out).matrix)
    np.savez(
        path,
        edges=np.array(graph.adjacency.tocoo().coords, np.int64),
        values=attributes.data,
        indices=attributes.indices,
        indptr=attributes.indptr,
        labels=task.labels,
        train=task.supervision.train,
        val=task.supervision.val,
    )


@cache
def _gigabytes_of_torch() -> float:
    return run_process(sys.executable, "-c", "import torch").gigabytes


def _measured(*command) -> Measured:
    process = run_process(*command)
    return Measured(gigabytes=process.gigabytes - _gigabytes_of_torch(), **process.report)


def _row(name: str, layer: str, path: Path) -> Row:
    """A shared machine's speed drifts, so each side counts the faster of two runs."""
    ours = partial(_measured, sys.executable, "-m", "benchmarks.speed.our_epochs", path, layer)
    pyg = partial(_measured, *command_of("pyg"), path, layer)
    first = ours(_EPOCHS)
    trials = {layout: pyg(*layout, _TRIAL_SECONDS, _EPOCHS) for layout in LAYOUTS}
    fastest = min(trials, key=lambda layout: trials[layout].seconds)
    return Row(
        f"`{layer}` epoch, {name}",
        f"PyG ({', '.join(fastest)})",
        *(
            replace(later, seconds=min(earlier.seconds, later.seconds))
            for earlier, later in (
                (first, ours(_EPOCHS)),
                (trials[fastest], pyg(*fastest, "inf", _EPOCHS)),
            )
        ),
    )


def rows(_: Path, scratch: Path) -> Iterator[Row]:
    for name, layers in LAYERS.items():
        write_arrays(name, path := scratch / f"{name}.npz")
        yield from (_row(name, layer, path) for layer in layers)
