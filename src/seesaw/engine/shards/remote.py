"""The edges and the attributes of a graph that was read straight onto a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from operator import getitem, matmul
from typing import Any

import numpy as np
import ray

from seesaw.arrays import Array, Matrix, Sparse, bytes_of, unique
from seesaw.engine.shards import rows as shard_rows
from seesaw.engine.shards.rows import Sharded, as_failure, joined, stacked
from seesaw.remote import Found, RemoteEdges, RemoteRows
from seesaw.store.keys import content_key


def _apply(work: Callable[..., Any], *arguments: Any) -> Any:
    return work(*arguments)


elsewhere = ray.remote(_apply)


@dataclass(eq=False)
class StoredRows(RemoteRows):
    """Pieces in Ray's object store, which spills them to disk. The cache knows it by its `key`."""

    key: str
    shape: tuple[int, int]
    pieces: list[Any] = field(compare=False)
    bounds: Array = field(compare=False)  # each piece's first row, and then the number of rows

    def __getitem__(self, rows: Array | slice) -> Matrix:
        is_run = isinstance(rows, slice)
        wanted = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        holders = self.bounds.searchsorted(wanted, "right") - 1
        parts = [
            (self.pieces[place], wanted[holders == place] - self.bounds[place])
            for place in unique(holders)
        ]
        with as_failure():
            if is_run:  # the next run is likely in the same piece, which is then at hand
                return stacked([ray.get(piece)[own] for piece, own in parts])
            found = stacked(ray.get([elsewhere.remote(getitem, *part) for part in parts]))
        return found[np.argsort(np.argsort(holders, kind="stable"))]

    def __matmul__(self, dense: Array) -> "StoredRows":
        shared, shape = ray.put(dense), (len(self), dense.shape[1])
        pieces = [elsewhere.remote(matmul, piece, shared) for piece in self.pieces]
        return StoredRows(content_key(self.key, dense), shape, pieces, self.bounds)

    def sharded(self, machines: list[str]) -> Sharded:
        """Give the rows to an actor on each machine, from which many small batches are drawn."""
        cuts = np.unique(np.linspace(0, len(self.pieces), len(machines) + 1).astype(int))
        recipes = ((joined, self.pieces[first:last]) for first, last in pairwise(cuts))
        return Sharded.of_pieces(recipes, self.bounds[cuts], machines)


@dataclass(eq=False)
class ShardedEdges(RemoteEdges):
    """The cache knows it by its `key`."""

    sharded: Sharded = field(compare=False)
    address: str = field(compare=False)
    key: str = ""

    def __post_init__(self) -> None:
        shards = ray.get([shard.facts.remote() for shard in self.sharded.shards])
        self.key = content_key([shard.key for shard in shards])
        RemoteEdges.__init__(self, shards)

    def sums(self, values: Array, times: Callable[[Sparse, Array], Array]) -> Array:
        with as_failure():
            return self.sharded.times(values)

    def means(self, values: RemoteRows) -> StoredRows:
        assert isinstance(values, StoredRows)
        with as_failure():
            found = self.sharded.products(values.pieces, values.shape[1], averages=True)
        return StoredRows(content_key(self.key, values.key), values.shape, *found)

    def on_parts(self, work: Callable[..., Found], *arguments: Any) -> list[Found]:
        shared, pairs = (
            list(map(ray.put, arguments)),
            zip(self.sharded.shards, self.sharded.bounds, strict=False),
        )
        with as_failure():
            return list(
                ray.get([own.call.remote(int(first), work, *shared) for own, first in pairs])
            )

    def rows_of(self, pieces: Iterable[Matrix]) -> StoredRows:
        stored, keys, bounds = [], [], [0]
        for piece in _gathered(pieces):
            stored.append(ray.put(piece))
            keys.append(content_key(piece))
            bounds.append(bounds[-1] + piece.shape[0])
        shape = bounds[-1], piece.shape[1]
        return StoredRows(content_key(keys), shape, stored, np.array(bounds))


def _gathered(pieces: Iterable[Matrix]) -> Iterator[Matrix]:
    """Join small pieces into ones that are worth an object each."""
    waiting: list[Matrix] = []
    for piece in pieces:
        waiting.append(piece)
        if sum(map(bytes_of, waiting)) >= shard_rows.PIECE_BYTES:
            yield stacked(waiting)
            waiting = []
    if waiting:
        yield stacked(waiting)
