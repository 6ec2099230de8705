"""The same epochs on a GPU. Both sides share one process, and memory is that of the card."""

import gc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed.epochs import LAYERS, LAYOUTS, write_arrays
from benchmarks.speed.rows import Measured, Row

_EPOCHS = 100


def _measured(measure, *arguments) -> Measured:
    import torch

    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    report = measure(*arguments, _EPOCHS, "cuda")
    return Measured(gigabytes=torch.cuda.max_memory_allocated() / 1e9, **report)


def _row(name: str, layer: str, path: Path) -> Row:
    from benchmarks.speed import our_epochs
    from benchmarks.speed.peers import run_pyg

    ours = partial(_measured, our_epochs.measure, path, layer)
    pyg = partial(_measured, run_pyg.measure, path, layer)
    first, trials = ours(), {layout: pyg(*layout, "inf") for layout in LAYOUTS}
    fastest = min(trials, key=lambda layout: trials[layout].seconds)
    sides = (first, ours()), (trials[fastest], pyg(*fastest, "inf"))
    return Row(
        f"`{layer}` epoch on a GPU, {name}",
        f"PyG ({', '.join(fastest)})",
        *(min(runs, key=lambda run: run.seconds) for runs in sides),
    )


def rows(_: Path, scratch: Path) -> Iterator[Row]:
    for name, layers in LAYERS.items():
        write_arrays(name, path := scratch / f"{name}.npz")
        yield from (_row(name, layer, path) for layer in layers)
