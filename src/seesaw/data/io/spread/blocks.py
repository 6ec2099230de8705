"""The work on one block of an edge list, which any machine may do.

A block is a table with a row for each piece: the place of its `file`, and the bytes of the `piece`.
An end is known by a hash of its key. A second hash finds out if two keys have shared the first.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.io.numbering import NotPlainError
from seesaw.data.io.spread.files import EdgeFile

SAMPLED = 100  # one in so many edges helps to share the rows out evenly
_FIELDS = [("source", np.int32), ("target", np.int32), ("weight", np.float64)]


class Numbering(NamedTuple):
    """For each key, in the order of its hash: the node, and a row that has this key."""

    hashes: Array
    checks: Array
    nodes: Array
    rows: Array


class Survey(NamedTuple):
    sample: Array  # of the ends
    dropped: int  # the edges with an end that is no node


def hashes(keys: list[pl.Series], seed: int = 0) -> Array:
    """Return edges x 2."""
    return np.column_stack([side.hash(seed).to_numpy() for side in keys])


def _frames(block: Any, files: list[EdgeFile]) -> Iterator[tuple[int, pl.DataFrame]]:
    for place, piece in pl.DataFrame(block).select("file", "piece").iter_rows():
        if piece is None:
            raise NotPlainError
        yield place, files[place].parsed(piece)


def with_hashes(block: Any, files: list[EdgeFile]) -> pl.DataFrame:
    """Add the distinct hashes of each piece. Where those are null, the file is not plain."""
    pieces, found = pl.DataFrame(block), list[bytes | None]()
    try:
        for place, frame in _frames(pieces, files):
            files[place].weights(frame)
            found.append(_distinct(hashes(files[place].keys(frame)).ravel()).tobytes())
    except NotPlainError:
        found = [None] * len(pieces)
    return pieces.with_columns(hashes=pl.Series(found, dtype=pl.Binary))


def _distinct(values: Array) -> Array:
    return pl.Series(values).unique().to_numpy()


def hash_bytes(block: Any) -> int | None:
    column = pl.DataFrame(block)["hashes"]
    return None if column.has_nulls() else int(column.bin.size().sum())


def parted_hashes(block: Any, count: int) -> Iterator[Array]:
    """Yield the block's hashes in parts, so that equal ones of all blocks can meet."""
    own = _distinct(np.frombuffer(b"".join(pl.DataFrame(block)["hashes"]), np.uint64))
    return (own[own % count == part] for part in range(count))


def unseen(*parts: Array) -> list[Array]:
    """Given one part of each block's hashes, return those of each that no earlier block has."""
    is_first = pl.Series(np.concatenate(parts)).is_first_distinct().to_numpy()
    masks = np.split(is_first, np.cumsum([len(part) for part in parts])[:-1])
    return [part[mask] for part, mask in zip(parts, masks, strict=True)]


def first_rows(block: Any, files: list[EdgeFile], new: Array) -> list[tuple[int, pl.DataFrame]]:
    """Return the rows in which these hashes first occur, each run with the place of its file."""
    waiting, found = pl.Series(new), []
    for place, frame in _frames(block, files) if len(new) else ():
        own = pl.Series(hashes(files[place].keys(frame)).ravel())
        is_new = own.is_in(waiting.implode()) & own.is_first_distinct()
        found.append((place, frame.filter(is_new.gather_every(2) | is_new.gather_every(2, 1))))
        waiting = waiting.filter(~waiting.is_in(own.implode()))
    return found


def numbered(
    block: Any, files: list[EdgeFile], known: Numbering
) -> tuple[Array, Array, Survey | None]:
    """Return the records of the edges that are kept, a row of the same type for each, and a survey.

    There is no survey if a key was mistaken for another.
    """
    fields = _FIELDS[: 3 if any(file.reading.weight for file in files) else 2]
    records, rows, is_right = [np.empty(0, fields)], [known.rows[:0]], True
    for place, frame in _frames(block, files):
        keys, weights = files[place].keys(frame), files[place].weights(frame)
        found = _places(known.hashes, hashes(keys))
        is_right &= np.array_equal(known.checks[found], hashes(keys, 1))
        records.append(own := np.ones(len(frame), fields))
        own["source"], own["target"] = known.nodes[found.T]
        if weights is not None:
            own["weight"] = weights
        rows.append(known.rows[found[:, 0]])
    whole = np.concatenate(records)
    is_kept = np.minimum(whole["source"], whole["target"]) >= 0
    sample = np.concatenate([whole[end][is_kept][::SAMPLED] for end in ("source", "target")])
    survey = Survey(sample, int(np.sum(~is_kept))) if is_right else None
    return whole[is_kept], np.concatenate(rows)[is_kept], survey


def _places(ordered: Array, values: Array) -> Array:
    order, places = values.ravel().argsort(), np.empty(values.size, np.int64)
    places[order] = ordered.searchsorted(values.ravel()[order])  # in order, which is far faster
    return places.clip(max=len(ordered) - 1).reshape(values.shape)


def dealt(records: Array, bounds: Array) -> Iterator[Array]:
    """Yield for each shard the records that have an end in it."""
    first, second = (bounds.searchsorted(records[end], "right") for end in ("source", "target"))
    return (records[(first == shard) | (second == shard)] for shard in range(1, len(bounds)))


def relations(records: Array, rows: Array, kinds: Array, types: Array) -> pl.DataFrame:
    """Count the records of each relation, and name two nodes of its kinds and a row of its type."""
    ends = {end: np.ascontiguousarray(records[end]) for end in ("source", "target")}
    codes = {"from": kinds[ends["source"]], "type": types[rows], "to": kinds[ends["target"]]}
    return summed(pl.DataFrame(ends | codes | {"row": rows, "edges": np.ones(len(rows), int)}))


def summed(counts: pl.DataFrame) -> pl.DataFrame:
    totals = pl.min("source", "target", "row"), pl.sum("edges")
    return counts.group_by("from", "type", "to").agg(*totals)
