"""Giving each edge of a log that is too long for memory the whole history of its two ends."""

import gc
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar, cast

import numpy as np

from seesaw.arrays import Array
from seesaw.data.chunks import OnDisk
from seesaw.data.dataset import Dataset
from seesaw.data.examples.graphs import EdgeExamples
from seesaw.data.graph import Graph
from seesaw.data.long_log import BYTES_OF_A_ROW, Chunk, LongLog, rows_within
from seesaw.engine.executors import Exchange
from seesaw.features.data import Data
from seesaw.features.named import Columns
from seesaw.features.partitions import Edges, Partition, assembled
from seesaw.features.preprocessing import Preprocessing
from seesaw.features.view import Past, View
from seesaw.features.view_encoder import ViewEncoder
from seesaw.kernels.threads import in_threads
from seesaw.limits import memory_allowed, memory_left, require_memory, return_freed_memory
from seesaw.method.featurizer import FeaturePlan
from seesaw.runtime import Runtime
from seesaw.tasks.target import Target

Found = TypeVar("Found")

_PARTITION = 0.15, 1_000_000  # a share of the memory, and the most rows
_BYTES_TO_PREDICT, _SPARE = 3000, 3e8  # for each row of a chunk, and besides
_MOST_THREADS = 2  # each of which holds a chunk


class LongHistory:
    """A log's edges, shuffled by their ends, and then their totals, shuffled back."""

    def __init__(
        self,
        sample: Graph,
        target: Target,
        runtime: Runtime,
        cluster: Exchange | None = None,
    ) -> None:
        self._sample, self._long, self._cluster = sample, cast(LongLog, sample.long), cluster
        self._target, self._runtime = target, replace(runtime, deadline=None)
        self._edges = self._totals = cluster or OnDisk()
        count = min(math.ceil(2 * self._long.rows / rows_within(*_PARTITION)), 2**16 - 1)
        self._partitions = [Partition(number, count) for number in range(count)]
        self._threads = min(runtime.threads, _MOST_THREADS)
        self.plan: FeaturePlan = {}

    def deal(self, preprocessing: Preprocessing) -> None:
        """Read the log through, and send each edge to the partitions of its ends."""
        count, runtime = len(self._partitions), self._runtime
        only_view = Preprocessing([], view_encoder=preprocessing.view_encoder)

        def dealing(rows: range, chunk: Graph, data: Data) -> tuple[Any, ...]:
            times = cast(Array, cast(Dataset, chunk.dataset).times)
            parts = list(Edges.of(cast(View, data.view), chunk.ids, times, rows[0]).dealt(count))
            for note in (note for note in chunk.notes if note.is_warning):
                runtime.note_once(note)
            return rows, [len(part.rows) for part in parts], list(map(self._edges.share, parts))

        chunks, sizes, dealt = zip(
            *self._each(only_view, dealing, "partitioning the log"), strict=True
        )
        self._starts = np.array([*(rows[0] for rows in chunks), self._long.rows])
        self._sizes = np.sum(sizes, axis=0)
        self._held: list[Any] = list(zip(*dealt, strict=True))  # by partition, and later by chunk
        self._amounts = len(cast(ViewEncoder, preprocessing.view_encoder).amounts)

    def _each(
        self, preprocessing: Preprocessing, work: Callable[[range, Graph, Data], Found], title: str
    ) -> Iterator[Found]:
        """Yield the work on each chunk, which gets its rows' numbers, and them read and encoded."""
        runtime, sample, target = self._runtime, self._sample, self._target

        def worked(chunk: Chunk) -> tuple[int, Found]:
            graph = replace(chunk.read(sample.reading), unlabelled=sample.unlabelled)
            data = preprocessing.transform(examples := EdgeExamples(graph), runtime.unheard())
            # A log with no such column has no label that is known.
            blank = np.full((len(chunk.rows), len(target.classes) or 1), np.nan, np.float32)
            data = replace(data, view=replace(cast(View, data.view), labels=blank))
            return chunk.rows[0], work(chunk.rows, graph, target.with_history(data, examples.table))

        for first, found in in_threads(worked, self._long.chunks(), self._threads, ahead=0):
            runtime.progress.start(title, 100 * first // self._long.rows, 100)
            yield found

    def windows(self, count: int, until: float) -> tuple[float, Array]:
        """Return the usual time between a node's events, and windows, from a typical partition."""
        number = int(np.argsort(self._sizes, kind="stable")[len(self._sizes) // 2])
        parts = self._edges.fetch(list(self._held[number]))
        return self._partitions[number].windows(count, until, *parts)

    def total(self, plan: FeaturePlan) -> None:
        """Total the history in each partition, with the windows and the prior of a plan."""
        most, starts = int(self._sizes.max()) * BYTES_OF_A_ROW, self._starts
        if not self._cluster:
            work = f"total the {self._sizes.max():,} events of the busiest nodes"
            require_memory(most, work, "Give the latest rows of the log")
            self._totals = OnDisk()  # so that the edges' file can go

        def totals(partition: Partition) -> list[Any]:
            parts = list(self._held[partition.number])
            parts = parts if self._cluster else self._edges.fetch(parts)
            given = self._amounts, plan, starts, *parts
            return self._totals.start_parts(len(starts) - 1, partition.totalled, *given)

        threads = int(np.clip(0.4 * memory_allowed() // most, 1, self._threads))
        found: list[Any] = []
        for own in in_threads(totals, self._partitions, threads):
            self._runtime.progress.start("totalling the history", len(found), len(self._partitions))
            found.append(own)
        self._held, self._edges, self.plan = list(zip(*found, strict=True)), self._totals, plan
        return_freed_memory()

    def _blocks(self, chunk: int, rows: Array) -> Columns:
        return assembled(rows, chain(*self._totals.fetch(list(self._held[chunk]))))

    def of_sample(self) -> Past:
        rows, columns = self._long.sampled, dict[str, Array]()
        bounds = rows.searchsorted(self._starts)
        for chunk in np.flatnonzero(np.diff(bounds)).tolist():
            places = slice(bounds[chunk], bounds[chunk + 1])
            for name, block in self._blocks(chunk, rows[places]).items():
                if name not in columns:
                    columns[name] = np.empty((len(rows), *block.shape[1:]), block.dtype)
                columns[name][places] = block
        return Past(self.plan, columns)

    def each_chunk(
        self, preprocessing: Preprocessing, work: Callable[[range, Graph, Data], Found]
    ) -> Iterator[Found]:
        """Yield the work on each chunk, whose data has its history."""

        def with_past(rows: range, chunk: Graph, data: Data) -> Found:
            blocks = self._blocks(
                int(self._starts.searchsorted(rows[0])), np.arange(rows.start, rows.stop)
            )
            view = replace(cast(View, data.view), past=Past(self.plan, blocks))
            return work(rows, chunk, replace(data, view=view))

        gc.collect()  # of the search
        return_freed_memory()
        if memory_left() < 2 * _BYTES_TO_PREDICT * np.diff(self._starts).max() + _SPARE:
            self._threads = 1
        return self._each(preprocessing, with_past, "predicting")
