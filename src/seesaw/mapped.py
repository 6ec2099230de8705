"""Large arrays that lie in mapped files when memory is short, and work on them in blocks of rows.

Whatever is as long as the edges, or has several columns for each node, is made by these functions
on the paths that promise to work beyond memory. With room to spare they are NumPy's own.
"""

import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

_LARGE_BYTES = 1 << 22  # smaller arrays always stay in memory
_ROWS_AT_ONCE, _ENTRIES_AT_ONCE = 1 << 14, 1 << 21
_PLACES: list[tuple[Path, Callable[[int], bool]]] = []


@contextmanager
def spilling(folder: Path, has_room: Callable[[int], bool]) -> Iterator[None]:
    """Put new large arrays in files in `folder`, unless memory `has_room` for their bytes."""
    _PLACES.append(place := (folder, has_room))
    try:
        yield
    finally:
        _PLACES.remove(place)


def spills() -> bool:
    return bool(_PLACES)


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod(map(int, np.atleast_1d(shape))) * np.dtype(dtype).itemsize
    if not spills() or size < _LARGE_BYTES or _PLACES[-1][1](size):
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(dir=_PLACES[-1][0]) as file:
        # Reserved now, because a full disk would otherwise kill the process at some later write.
        os.posix_fallocate(file.fileno(), 0, size)
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))


def by_rows(function: Callable[..., Any], *arrays: Any) -> NDArray[Any]:
    """Return `function(*arrays)`, for a function that treats each row by itself."""
    if not spills() or (count := len(arrays[0])) <= _ROWS_AT_ONCE:
        return np.asarray(function(*arrays))
    for first in range(0, count, _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        block = np.asarray(function(*(array[rows] for array in arrays)))
        if not first:
            whole = zeros((count, *block.shape[1:]), block.dtype)
        whole[rows] = block
    return whole


def copied(array: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    return by_rows(lambda rows: np.array(rows, dtype, order="C"), array)


def taken(array: Any, rows: NDArray[Any]) -> Any:
    return by_rows(array.__getitem__, rows) if isinstance(array, np.ndarray) else array[rows]


def joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    shape = sum(map(len, parts)), *parts[0].shape[1:]
    return np.concatenate(parts, out=zeros(shape, np.result_type(*parts)))


def column(cells: pl.Series) -> pl.Series:
    """Return the same cells. Only floats can lie in a file, as NaN stands for their blanks."""
    if not (spills() and cells.dtype.is_float()):
        return cells
    return pl.Series(cells.name, copied(cells.to_numpy()), nan_to_null=cells.has_nulls())


def rows_at(frame: pl.DataFrame, rows: NDArray[Any] | pl.Series) -> pl.DataFrame:
    """Return `frame[rows]`. A frame with no columns has no rows, and stays as it is."""
    if spills() and len(rows) > _ROWS_AT_ONCE:
        return pl.DataFrame([column(cells.gather(rows)) for cells in frame])
    return frame[rows] if frame.width else frame


def sparse_by_rows(
    rows_of: Callable[[slice], sp.csr_array], nodes: int, ends: NDArray[Any], most: int
) -> sp.csr_array:
    """Return a square matrix of at `most` so many entries, given a function that makes its rows.

    The rows are cut into runs that hold about equal shares of the edges' `ends`.
    """
    if not spills() or most <= _ENTRIES_AT_ONCE:
        return rows_of(slice(0, nodes))
    sample = np.sort(ends[:: len(ends) // _ROWS_AT_ONCE + 1], axis=None)
    cuts = sample[:: max(len(sample) * _ENTRIES_AT_ONCE // most, 1)]
    indptr, indices, data = zeros(nodes + 1, np.int32), zeros(most, np.int32), zeros(most, "f")
    for first, end in pairwise(np.union1d(cuts, [0, nodes]).tolist()):
        block = rows_of(slice(first, end))
        indptr[first + 1 : end + 1] = indptr[first] + block.indptr[1:]
        entries = slice(indptr[first], indptr[end])
        indices[entries], data[entries] = block.indices, block.data
    whole = sp.csr_array((nodes, nodes), dtype=np.float32)
    # The constructor would copy arrays that are less than half full.
    whole.indptr, whole.indices, whole.data = indptr, indices[: indptr[-1]], data[: indptr[-1]]
    return whole
