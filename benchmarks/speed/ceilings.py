"""How much of the machine's arithmetic and memory bandwidth the two main kernels use."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import seesaw
from benchmarks.common import THREADS
from seesaw.arrays import as_csr
from seesaw.features.data import Data
from seesaw.kernels.products import sparse_times_dense
from seesaw.kernels.simd import aligned_zeros
from seesaw.method.skipgram import SkipGram
from seesaw.runtime import Runtime


def _least_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def _dense_operations() -> float:
    """A second's worth, in BLAS's product of two large matrices."""
    square = np.ones((3072, 3072), np.float32)
    return 2 * len(square) ** 3 / _least_seconds(lambda: square @ square)


def _streamed_bytes(matrix: np.ndarray) -> float:
    """A second's worth, with each thread reading all of the matrix in order, from its own place."""
    words, rounds = matrix.ravel().view(np.int32), max(2**30 // matrix.nbytes, 1)
    parts = np.array_split(words, THREADS)

    def read(first: int) -> None:
        for part in (parts[first:] + parts[:first]) * rounds:
            part.max()

    with ThreadPoolExecutor(THREADS) as pool:
        seconds = _least_seconds(lambda: list(pool.map(read, range(THREADS))))
    return THREADS * rounds * matrix.nbytes / seconds


def _skipgram_operations(data: Path) -> float:
    """With every visit trained on, so that the number of pairs is known."""
    graph, method = seesaw.read(data / "blogcatalog" / "edges.csv"), SkipGram(subsample=0)
    apart = np.abs(np.arange(method.length) - np.arange(method.length)[:, None])
    in_window = (apart > 0) * (method.window + 1 - apart).clip(0) / method.window
    # Two centres share their negatives, which meet a node once if it is in either window.
    in_either = 1 - (1 - in_window[::2]) * (1 - in_window[1::2])
    pairs = graph.num_nodes * method.walks * (in_window.sum() + method.negatives * in_either.sum())
    seconds = _least_seconds(
        lambda: method.train(Data(graph.adjacency, None), None, 0, Runtime(THREADS)), repeats=2
    )
    # A dot product and two updates for each pair of rows, at two operations a number.
    return pairs * 6 * method.dim / seconds


def _product(matrix: sp.csr_array, width: int) -> tuple[float, float]:
    """The bytes of rows that it gathers in a second, and the same for reading them in order."""
    dense, out = (aligned_zeros(matrix.shape[0], width) for _ in range(2))
    dense += 1
    arrays = matrix.indptr, matrix.indices, matrix.data, dense, out
    # Often enough to outlast BLAS's threads, which spin for a while after their work.
    seconds = _least_seconds(lambda: sparse_times_dense(*arrays), max(10**8 // matrix.nnz, 5))
    return matrix.nnz * width * 4 / seconds, _streamed_bytes(dense)


def rows(data: Path) -> Iterator[list[str]]:
    ends = np.random.default_rng(0).integers(10**6, size=(2, 2 * 10**7))
    large = as_csr(sp.coo_array((np.ones(ends.shape[1], np.float32), tuple(ends))))
    small = seesaw.read("amazon-computers").adjacency
    for name, unit, (reached, most) in (
        ("skip-gram, BlogCatalog", "GFLOP/s", (_skipgram_operations(data), _dense_operations())),
        ("sparse product, amazon-computers, 256 wide", "GB/s", _product(small, 256)),
        ("sparse product, a million nodes, 128 wide", "GB/s", _product(large, 128)),
    ):
        yield [name, *(f"{x / 1e9:.0f} {unit}" for x in (reached, most)), f"{reached / most:.0%}"]
