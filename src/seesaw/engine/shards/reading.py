"""From a long edge list to its shards, through Ray Data.

One task on this machine streams the file's bytes, so no shared disk is needed. Tasks on any
machine parse the pieces and number their ends, and each shard then collects the edges of its rows.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import ray
from ray.data import Datasource, ReadTask, read_datasource
from ray.data.block import BlockMetadata

from seesaw.arrays import Array, Sparse
from seesaw.data.io.merging import build_adjacency
from seesaw.data.io.numbering import NotPlainError
from seesaw.data.io.spreading import EdgeFile
from seesaw.engine.executors import is_too_large
from seesaw.engine.shards import rows
from seesaw.engine.shards.remote import ShardedEdges
from seesaw.engine.shards.rows import Sharded, as_failure, machines_with, new_keeper
from seesaw.limits import memory_allowed

_EVERY = 100  # one in so many edges helps to share the rows out evenly
_RECORD = np.dtype([("source", np.int32), ("target", np.int32), ("weight", np.float64)])


class _Pieces(Datasource):  # type: ignore[misc]
    supports_distributed_reads = False

    def __init__(self, keeper: str) -> None:
        super().__init__()
        self._keeper = keeper

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, *_: Any, **__: Any) -> list[Any]:
        keeper = self._keeper
        return [
            ReadTask(lambda: _stream(_kept(keeper, "edges")), BlockMetadata(None, None, None, None))
        ]


def _kept(keeper: str, name: str) -> Any:
    return ray.get(ray.get(ray.get_actor(keeper).get.remote(name))[0])


def _stream(edges: EdgeFile) -> Iterator[Any]:
    """Yield a row for each piece. One that is null says that the file is not plain."""
    try:
        for piece in edges.pieces():
            yield pa.table({"piece": pa.array([piece], pa.large_binary())})
    except NotPlainError:
        yield pa.table({"piece": pa.array([None], pa.large_binary())})


@lru_cache(1)
def _numbering(keeper: str) -> tuple[EdgeFile, pl.DataFrame]:
    """Fetch and sort the ids once in each process. A join would index them for each piece."""
    ids = _kept(keeper, "ids").alias("id").to_frame().with_row_index("place")
    return _kept(keeper, "edges"), ids.sort("id").rechunk()


def _parsed(batch: Any, keeper: str) -> Any:
    """Turn each piece into its records, and the ids in it that no table lists."""
    found = [_row(piece, *_numbering(keeper)) for piece in batch["piece"].to_pylist()]
    types = {"records": pa.large_binary(), "strangers": pa.list_(pa.large_string())}
    return pa.Table.from_pylist(found, pa.schema(types))


def _row(piece: bytes | None, edges: EdgeFile, ids: pl.DataFrame) -> dict[str, Any]:
    try:
        if piece is None:
            raise NotPlainError
        numbered, weights = edges.parsed(piece)
    except NotPlainError:
        return {"records": None, "strangers": []}
    nearest = ids[ids["id"].search_sorted(numbered.ids, "left").clip(0, len(ids) - 1)]
    is_listed = nearest["id"] == numbered.ids
    places = np.where(is_listed, nearest["place"].cast(pl.Int32), -1)
    records = np.empty(len(numbered.ends), _record(edges))
    records["source"], records["target"] = places[numbered.ends.T]
    if weights is not None:
        records["weight"] = weights
    strangers = numbered.ids.filter(~is_listed)
    return {"records": records.tobytes(), "strangers": strangers.to_list()}


def _record(edges: EdgeFile) -> np.dtype[Any]:
    return np.dtype(_RECORD.descr[: 3 if edges.reading.weight else 2])


def _records(block: Any, record: np.dtype[Any]) -> Array:
    return np.frombuffer(b"".join(block["records"].to_pylist()), record)


def _survey(block: Any, record: np.dtype[Any]) -> tuple[list[str], Array, int] | None:
    """Return a block's unlisted ids, a sample of its ends and the count of its unlisted edges."""
    if block["records"].null_count:
        return None
    records = _records(block, record)
    ends = np.concatenate([records[end][::_EVERY] for end in ("source", "target")])
    unlisted = int(np.sum(np.minimum(records["source"], records["target"]) < 0))
    return [name for own in block["strangers"].to_pylist() for name in own], ends, unlisted


def _dealt(block: Any, record: np.dtype[Any], bounds: Array) -> Iterator[Array]:
    """Yield for each shard the records that have an end in it."""
    records = _records(block, record)
    records = records[np.minimum(records["source"], records["target"]) >= 0]
    first, second = (bounds.searchsorted(records[end], "right") for end in ("source", "target"))
    for shard in range(1, len(bounds)):
        yield records[(first == shard) | (second == shard)]


def _built(first: int, last: int, nodes: int, pieces: list[Array]) -> tuple[Sparse, dict[str, int]]:
    """Return a shard's rows, and what it dropped or merged of the pairs whose lower end it has."""
    records = np.concatenate(pieces)
    pieces.clear()
    is_own, parts = np.minimum(records["source"], records["target"]) >= first, []
    for part in (records[~is_own], records[is_own]):
        ends = (np.ascontiguousarray(part[end]) for end in ("source", "target"))
        weights = part["weight"] if len(part.dtype) > 2 else None
        matrix, notes = build_adjacency(next(ends), next(ends), weights, nodes, directed=False)
        parts.append(matrix[first:last])
    return parts[0] + parts[1], {note.code: note.facts["count"] for note in notes}


class RaySpreader:
    def __init__(self, address: str) -> None:
        self._address = address

    def is_needed(self, needed: float) -> bool:
        alive = (node["Resources"] for node in ray.nodes() if node["Alive"])
        machines = [machine for machine in alive if machine.get("CPU", 0) >= 1]
        return needed > memory_allowed() and is_too_large(needed, machines)

    def spread(
        self, edges: EdgeFile, ids: pl.Series, more: Callable[[pl.Series], pl.Series]
    ) -> tuple[ShardedEdges, dict[str, int]]:
        machines, record = machines_with(1), _record(edges)
        with as_failure():
            blocks, strangers, ends, unlisted = _numbered(edges, ids)
            if len(kept := more(strangers)) > len(ids):
                blocks, _, ends, unlisted = _numbered(edges, kept)
            bounds = _bounds(ends[ends >= 0], len(kept), len(machines))
            deal = ray.remote(_dealt).options(num_returns=len(bounds) - 1)
            dealt = np.array([deal.remote(block, record, bounds) for block in blocks], object)
            builds = (partial(_built, int(a), int(b), len(kept)) for a, b in pairwise(bounds))
            recipes = zip(builds, dealt.reshape(len(blocks), -1).T.tolist(), strict=True)
            sharded = Sharded.of_pieces(recipes, bounds, machines)
            counts = Counter({"dropped-edges": unlisted})
            for own in ray.get([shard.counts.remote() for shard in sharded.shards]):
                counts.update(own)
            return ShardedEdges(sharded, self._address), counts


def _numbered(edges: EdgeFile, ids: pl.Series) -> tuple[list[Any], pl.Series, Array, int]:
    """Return blocks of records in the object store, and what `_survey` finds in all of them."""
    keeper, name = new_keeper()
    ray.get([keeper.put.remote(key, [ray.put(v)]) for key, v in (("edges", edges), ("ids", ids))])
    with ExitStack() as restore:
        logger = logging.getLogger("ray.data")
        restore.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        pieces = read_datasource(_Pieces(name), num_cpus=0, override_num_blocks=1)
        pieces.context.target_max_block_size = rows.PIECE_BYTES
        pieces.context.enable_progress_bars = False
        pieces.context.execution_options.preserve_order = True
        whole = {"batch_size": None, "batch_format": "pyarrow", "num_cpus": 1}
        blocks = pieces.map_batches(_parsed, fn_args=(name,), **whole).to_arrow_refs()
    survey = ray.remote(_survey)
    found = ray.get([survey.remote(block, _record(edges)) for block in blocks])
    if any(each is None for each in found):
        raise NotPlainError
    strangers, ends, unlisted = zip(*found, strict=True)
    names = pl.Series("id", [each for own in strangers for each in own], pl.String)
    return blocks, names.unique(maintain_order=True), np.concatenate(ends), sum(unlisted)


def _bounds(ends: Array, nodes: int, machines: int) -> Array:
    """Return each shard's first row and then the number of rows, so that their work is even."""
    work = np.concatenate([[0], (1 + _EVERY * np.bincount(ends, minlength=nodes)).cumsum()])
    return np.unique(work.searchsorted(np.linspace(0, work[-1], machines + 1)))
