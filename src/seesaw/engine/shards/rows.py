"""A matrix whose rows are held by one Ray actor on each machine.

The rows go to the object store in pieces, which Ray spills to disk. An actor that dies is started
again from those, on another machine if its own is gone, and Ray repeats the calls that it lost.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import ray
import scipy.sparse as sp
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from seesaw.arrays import Array, Matrix, Sparse, bytes_of
from seesaw.errors import first_line
from seesaw.kernels.products import add_columns
from seesaw.kernels.simd import LANES, aligned_zeros

PIECE_BYTES = 1 << 23
_MOST_RESTARTS = 10

Build = Callable[[list[Any]], tuple[Matrix, Any]]  # gives the rows, and any facts of them


def _pieces(rows: slice, matrix: Matrix) -> Iterator[slice]:
    step = max(PIECE_BYTES * matrix.shape[0] // max(bytes_of(matrix), 1), 1)
    return (
        slice(first, min(first + step, rows.stop)) for first in range(rows.start, rows.stop, step)
    )


def stacked(parts: list[Matrix]) -> Matrix:
    return sp.vstack(parts, "csr") if sp.issparse(parts[0]) else np.concatenate(parts)


def joined(pieces: list[Matrix]) -> tuple[Matrix, None]:
    return stacked(pieces), None


def resources_with(threads: int) -> dict[str, dict[str, float]]:
    """Return what each live machine offers, if it has so many cores."""
    alive = ((node["NodeID"], node["Resources"]) for node in ray.nodes() if node["Alive"])
    return {name: offered for name, offered in alive if offered.get("CPU", 0) >= threads}


def machines_with(threads: int) -> list[str]:
    if found := list(resources_with(threads)):
        return found
    raise RuntimeError("the cluster no longer has a machine that can run it")


@contextmanager
def as_failure() -> Iterator[None]:
    """Turn an error of Ray's into the failure of one trial."""
    try:
        yield
    except ray.exceptions.RayError as error:
        raise RuntimeError(f"the cluster lost it: {first_line(error)}") from None


class Keeper:
    """An actor beside the driver, which holds what must outlast any other machine."""

    def __init__(self) -> None:
        self._kept: dict[object, Any] = {}

    def put(self, name: object, value: Any) -> None:
        self._kept[name] = value

    def get(self, name: object) -> Any:
        return self._kept.get(name)


def new_keeper() -> tuple[Any, str]:
    """Return a keeper, and the name by which a restarted actor finds it."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"name": uuid.uuid4().hex, "num_cpus": 0, "scheduling_strategy": here}
    return ray.remote(Keeper).options(**options).remote(), str(options["name"])


class Rows:
    """Some rows of a matrix. Its methods take their numbers within these."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix

    def rows(self, rows: Array) -> Matrix:
        return self._matrix[rows]

    def sums(self, rows: Array | slice) -> Array:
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

    def times(self, blocks: list[Any], step: int, first_row: int | None = None) -> Iterator[Array]:
        """Yield the product with a dense matrix, `step` rows at a time, holding one of its blocks.

        Given the number of its first row in the graph, it yields means as `Neighbours` takes them.
        """
        matrix, first, out = self._matrix, 0, None
        reached, alone = matrix.indptr[:-1].copy(), np.flatnonzero(np.diff(matrix.indptr) == 0)
        for block in map(ray.get, blocks):
            width = block.shape[1]
            block = np.pad(np.ascontiguousarray(block, np.float32), ((0, 0), (0, -width % LANES)))
            out = aligned_zeros(matrix.shape[0], block.shape[1]) if out is None else out
            add_columns(matrix.indptr, matrix.indices, matrix.data, block, first, reached, out)
            if first_row is not None:
                places = alone + first_row - first
                is_here = (places >= 0) & (places < len(block))
                out[alone[is_here]] = block[places[is_here]]
            first += len(block)
        assert out is not None
        if first_row is not None:
            sums = self.sums(slice(None))
            out *= 1 / np.where(sums > 0, sums, np.float32(1))[:, None]
        yield from (out[row : row + step, :width].copy() for row in range(0, len(out), step))

    def call(self, first_row: int, work: Callable[..., Any], *arguments: Any) -> Any:
        """Call `work` on a square matrix that has these rows in their places, and no others."""
        matrix, nodes = self._matrix, self._matrix.shape[1]
        indptr = np.pad(matrix.indptr, (first_row, nodes - first_row - matrix.shape[0]), "edge")
        return work(sp.csr_array((matrix.data, matrix.indices, indptr), (nodes, nodes)), *arguments)


class Shard(Rows):
    """The actor. Ray would not keep the pieces for a restart, so it asks a keeper for them."""

    def __init__(self, keeper: str, place: int) -> None:
        build, pieces = ray.get(ray.get_actor(keeper).get.remote(place))
        # Copied one by one, as the store may have room for only a few at a time.
        matrix, self._facts = build([ray.get(piece).copy() for piece in pieces])
        super().__init__(matrix)

    def facts(self) -> Any:
        return self._facts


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
        ranges = (_pieces(slice(*ends), matrix) for ends in pairwise(bounds))
        pieces = ([ray.put(matrix[rows]) for rows in own] for own in ranges)
        return cls.of_pieces(((joined, own) for own in pieces), bounds, machines)

    @classmethod
    def of_pieces(
        cls, recipes: Iterable[tuple[Build, list[Any]]], bounds: Array, machines: list[str]
    ) -> "Sharded":
        """Start a shard for each recipe, which makes its rows from pieces in the object store."""
        actor = ray.remote(
            num_cpus=0, max_restarts=_MOST_RESTARTS, max_task_retries=_MOST_RESTARTS
        )(Shard)
        shards, (keeper, name) = [], new_keeper()
        for place, recipe in enumerate(recipes):
            ray.get(keeper.put.remote(place, recipe))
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
        return stacked(ray.get(calls))[order]

    def times(self, values: Array) -> Array:
        blocks = [ray.put(values[rows]) for rows in _pieces(slice(0, len(values)), values)]
        out, first = aligned_zeros(self.bounds[-1], values.shape[1]), 0
        for piece in map(ray.get, self.products(blocks, values.shape[1])[0]):
            out[first : first + len(piece)] = piece
            first += len(piece)
        return out

    def products(
        self, blocks: list[Any], width: int, *, averages: bool = False
    ) -> tuple[list[Any], Array]:
        """Return the pieces of a product in the object store, and their bounds."""
        step, ranges = max(PIECE_BYTES // (4 * width), 1), list(pairwise(self.bounds))
        calls = [
            shard.times.remote(blocks, step, int(first) if averages else None)
            for shard, (first, _) in zip(self.shards, ranges, strict=True)
        ]
        pieces = [piece for call in calls for piece in call]
        ray.get([call.completed() for call in calls])  # which raises any error of theirs
        return pieces, np.concatenate(
            [*(np.arange(*ends, step) for ends in ranges), self.bounds[-1:]]
        )
