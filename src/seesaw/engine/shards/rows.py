"""A matrix whose rows are held by one Ray actor on each machine.

The rows go to the object store in pieces, which Ray spills to disk. An actor that dies is started
again from those, on another machine if its own is gone, and Ray repeats the calls that it lost.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import ray
import scipy.sparse as sp
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from seesaw.arrays import Array, Matrix, Sparse, bytes_of
from seesaw.kernels.products import add_columns
from seesaw.kernels.simd import LANES, aligned_zeros

_PIECE_BYTES = 1 << 23
_MOST_RESTARTS = 10


def _pieces(rows: slice, matrix: Matrix) -> Iterator[slice]:
    step = max(_PIECE_BYTES * matrix.shape[0] // max(bytes_of(matrix), 1), 1)
    return (
        slice(first, min(first + step, rows.stop)) for first in range(rows.start, rows.stop, step)
    )


def _stacked(parts: list[Matrix]) -> Matrix:
    return sp.vstack(parts, "csr") if sp.issparse(parts[0]) else np.concatenate(parts)


class Keeper:
    """An actor beside the driver, which holds what must outlast any other machine."""

    def __init__(self) -> None:
        self._kept: dict[object, Any] = {}

    def put(self, name: object, value: Any) -> None:
        self._kept[name] = value

    def get(self, name: object) -> Any:
        return self._kept.get(name)


class Rows:
    """Some rows of a matrix. Its methods take their numbers within these."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix

    def rows(self, rows: Array) -> Matrix:
        return self._matrix[rows]

    def sums(self, rows: Array) -> Array:
        if not hasattr(self, "_sums"):
            self._sums: Array = self._matrix.sum(axis=1)
        return np.asarray(self._sums[rows])

    def sample(self, rows: Array, fanout: int, seed: int) -> Sparse:
        """Return up to `fanout` entries of each row, scaled to stand for all of them."""
        matrix = self._matrix
        starts = matrix.indptr[rows]
        degrees = matrix.indptr[rows + 1] - starts
        taken = np.minimum(degrees, fanout)
        indptr = np.concatenate([[0], taken.cumsum()])
        # Evenly spaced from a random start, so that none is drawn twice.
        step = np.repeat(degrees / taken.clip(1), taken)
        offsets = np.repeat(
            0.999999 * np.random.default_rng(seed).random(len(rows)) - indptr[:-1], taken
        )
        entries = np.repeat(starts, taken) + ((np.arange(indptr[-1]) + offsets) * step).astype(int)
        weights = (matrix.data[entries] * step).astype(np.float32)
        return sp.csr_array(
            (weights, matrix.indices[entries], indptr), (len(rows), matrix.shape[1])
        )

    def times(self, blocks: list[Any], width: int) -> Iterator[Array]:
        """Yield in pieces the product with a dense matrix, of which it holds a block at a time."""
        matrix, first = self._matrix, 0
        out, reached = aligned_zeros(matrix.shape[0], width), matrix.indptr[:-1].copy()
        for block in map(ray.get, blocks):
            add_columns(matrix.indptr, matrix.indices, matrix.data, block, first, reached, out)
            first += len(block)
        yield from (out[rows] for rows in _pieces(slice(0, len(out)), out))


class Shard(Rows):
    """The actor. Ray would not keep the pieces for a restart, so it asks a keeper for them."""

    def __init__(self, keeper: str, place: int) -> None:
        pieces = ray.get(ray.get_actor(keeper).get.remote(place))
        # Copied one by one, as the store may have room for only a few at a time.
        super().__init__(_stacked([ray.get(piece).copy() for piece in pieces]))


@dataclass(frozen=True)
class Sharded:
    """The handle on the shards, which can be sent to any worker. They end with its last copy."""

    shards: list[Any]
    bounds: Array  # the first row of each shard, and then the number of rows
    keeper: Any

    @classmethod
    def of(cls, matrix: Matrix, machines: list[str]) -> "Sharded":
        """Share the rows between these machines, so that each holds as many entries."""
        rows = matrix.shape[0]
        work = np.arange(rows + 1) + (matrix.indptr if sp.issparse(matrix) else 0)
        bounds = np.unique(work.searchsorted(np.linspace(0, work[-1], len(machines) + 1)))
        actor = ray.remote(
            num_cpus=0, max_restarts=_MOST_RESTARTS, max_task_retries=_MOST_RESTARTS
        )(Shard)
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        shards, name = [], uuid.uuid4().hex
        keeper = (
            ray.remote(Keeper).options(name=name, num_cpus=0, scheduling_strategy=here).remote()
        )
        for place, (first, last) in enumerate(pairwise(bounds)):
            pieces = [ray.put(matrix[own]) for own in _pieces(slice(first, last), matrix)]
            ray.get(keeper.put.remote(place, pieces))
            there = NodeAffinitySchedulingStrategy(machines[place], soft=True)
            shards.append(actor.options(scheduling_strategy=there).remote(name, place))
        return cls(shards, bounds, keeper)

    def ask(self, name: str, rows: Array, *arguments: Any) -> Matrix:
        """Call a method of `Shard` on the holder of each row, and return the answers in order."""
        holders = self.bounds.searchsorted(rows, "right") - 1
        calls = [
            getattr(shard, name).remote(rows[holders == place] - self.bounds[place], *arguments)
            for place, shard in enumerate(self.shards)
        ]
        order = np.empty(len(rows), np.int64)
        order[np.argsort(holders, kind="stable")] = np.arange(len(rows))
        return _stacked(ray.get(calls))[order]

    def times(self, values: Array) -> Array:
        width, padding = values.shape[1], -values.shape[1] % LANES
        blocks = [
            ray.put(np.pad(np.ascontiguousarray(values[rows], np.float32), ((0, 0), (0, padding))))
            for rows in _pieces(slice(0, len(values)), values)
        ]
        out, first = aligned_zeros(self.bounds[-1], width), 0
        for pieces in [shard.times.remote(blocks, width + padding) for shard in self.shards]:
            for piece in map(ray.get, pieces):
                out[first : first + len(piece)] = piece[:, :width]
                first += len(piece)
        return out
