"""What the benchmarks share."""

import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import seesaw


def read_task(folder: Path) -> seesaw.Graph:
    features = next(folder.glob("features.npz"), None)
    return seesaw.read(folder / "edges.csv", nodes=folder / "nodes.csv", features=features)


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, SEESAW_CACHE=folder):
        yield


def timed(work):
    """The result, and the processor's seconds. On one thread other programs barely move those."""
    started = time.process_time()
    return work(), time.process_time() - started


def print_table(header, rows) -> None:
    for line in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, line)) + " |", flush=True)
