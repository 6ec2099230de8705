"""The training epochs of epochs.py on a GPU. One process runs both sides, as starting is slow."""

import json
import runpy
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from itertools import product
from pathlib import Path
from unittest import mock

from benchmarks.speed.epochs import LAYERS, write_arrays
from benchmarks.speed.rows import Measured, Row

_EPOCHS = 60


def _measured(script: str, *arguments) -> Measured:
    import torch

    torch.cuda.reset_peak_memory_stats()
    before, given = torch.cuda.memory_allocated(), [script, *map(str, arguments), "cuda"]
    with mock.patch.object(sys, "argv", given), redirect_stdout(StringIO()) as printed:
        runpy.run_path(str(Path(__file__).parent / script), run_name="__main__")
    gigabytes = (torch.cuda.max_memory_allocated() - before) / 1e9
    return Measured(gigabytes=gigabytes, **json.loads(printed.getvalue()))


def rows(_: Path, scratch: Path) -> Iterator[Row]:
    for name, layers in LAYERS.items():
        write_arrays(name, path := scratch / f"{name}.npz")
        for layer in layers:
            ours = [_measured("our_epochs.py", path, layer, _EPOCHS) for _ in range(2)]
            theirs = {
                layout: _measured("peers/run_pyg.py", path, layer, *layout, "inf", _EPOCHS)
                for layout in product(("edge_index", "csr"), ("dense", "sparse"))
            }
            fastest = min(theirs, key=lambda layout: theirs[layout].seconds)
            work, peer = f"`{layer}` epoch on a GPU, {name}", f"PyG ({', '.join(fastest)})"
            yield Row(work, peer, min(ours, key=lambda run: run.seconds), theirs[fastest])
