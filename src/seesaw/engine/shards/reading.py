"""A Ray cluster, as the reader of long edge lists uses it.

One task of Ray Data on this machine streams the files' bytes, so no shared disk is needed. Tasks on
any machine then work on the blocks.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import polars as pl
import ray
from ray.data import Datasource, ReadTask, read_datasource
from ray.data.block import BlockMetadata

from seesaw.arrays import Array
from seesaw.engine.executors import is_too_large
from seesaw.engine.shards import rows
from seesaw.engine.shards.remote import ShardedEdges, elsewhere
from seesaw.engine.shards.rows import Sharded, as_failure, machines_with, resources_with
from seesaw.limits import memory_allowed


class _Pieces(Datasource):  # type: ignore[misc]
    supports_distributed_reads = False

    def __init__(self, pieces: Callable[[], Iterator[pl.DataFrame]]) -> None:
        super().__init__()
        self._pieces = ray.put(pieces)

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, *_: Any, **__: Any) -> list[Any]:
        pieces, unknown = self._pieces, BlockMetadata(None, None, None, None)
        return [ReadTask(lambda: (row.to_arrow() for row in ray.get(pieces)()), unknown)]


def _worked(block: Any, work: Any) -> Any:
    return ray.get(work)(block).to_arrow()


class RayCluster:
    def __init__(self, address: str) -> None:
        self._address = address

    @property
    def machines(self) -> int:
        return len(machines_with(1))

    def is_needed(self, needed: float) -> bool:
        return needed > memory_allowed() and is_too_large(needed, [*resources_with(1).values()])

    def blocks(
        self, pieces: Callable[[], Iterator[pl.DataFrame]], work: Callable[[Any], pl.DataFrame]
    ) -> list[Any]:
        with as_failure(), ExitStack() as restore:
            logger = logging.getLogger("ray.data")
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
            read = read_datasource(_Pieces(pieces), num_cpus=0, override_num_blocks=1)
            read.context.target_max_block_size = rows.PIECE_BYTES
            read.context.enable_progress_bars = False
            read.context.execution_options.preserve_order = True
            whole = {"batch_size": None, "batch_format": "pyarrow", "num_cpus": 1}
            return list(read.map_batches(_worked, fn_args=[ray.put(work)], **whole).to_arrow_refs())

    def share(self, value: Any) -> Any:
        return ray.put(value)

    def start(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return elsewhere.remote(work, *arguments)

    def start_parts(self, count: int, work: Callable[..., Any], *arguments: Any) -> list[Any]:
        if count == 1:  # Ray would return the whole
            return [self.start(lambda *given: next(iter(work(*given))), *arguments)]
        parts = elsewhere.options(num_returns=count)
        return list(parts.remote(lambda *given: tuple(work(*given)), *arguments))

    def fetch(self, held: list[Any]) -> list[Any]:
        with as_failure():
            return list(ray.get(held))

    def shards(self, recipes: Iterable[tuple[Any, list[Any]]], bounds: Array) -> ShardedEdges:
        with as_failure():
            return ShardedEdges(Sharded.of_pieces(recipes, bounds, machines_with(1)), self._address)
