"""Training one seed of a method, with a runtime and an executor."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.data.graph import Graph
from seesaw.data.memory import demands_of
from seesaw.devices import memory_left_on
from seesaw.engine.executors import Executor, Found, Then
from seesaw.features.data import Data
from seesaw.limits import shortfall
from seesaw.method.base import Method, Step, Trained
from seesaw.method.network import Decoder
from seesaw.nn.settings import Architecture
from seesaw.notes import Note
from seesaw.remote import edges_of
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.supervision import Supervision

# Divergence, and memory running out, which torch reports as a RuntimeError. The run goes on.
TRIAL_FAILURES = (ArithmeticError, MemoryError, RuntimeError)

_FLOAT = 4
_COPIES_OF_AN_EDGE = 8
_STREAMING_BYTES = 10**8  # of a batch
_SHARDED = Note(
    "sharded",
    "The graph is too large for any one machine of the cluster, so each holds a share of it. "
    "It was read on this machine, where methods that need it whole run if they fit. Only edge "
    "lists with no times or edge columns, and a table of `nodes`, are read straight into shards.",
)


class Training(NamedTuple):
    """The arguments of `Trainer.fit`."""

    method: Method
    data: Data
    supervision: Supervision
    seed: int
    earlier: Trained | None = None
    reused: Trained | None = None

    def weights(self, trainer: "Trainer") -> Trained:
        return trainer.fit(*self).without_outputs()


@dataclass(frozen=True)
class Trainer:
    runtime: Runtime
    executor: Executor = field(default_factory=Executor)
    starts: tuple[tuple[Method, Array], ...] = ()  # of a warm start

    def for_graph(self, graph: Graph) -> "Trainer":
        """Return one that spreads the graph over its cluster, if no one machine can hold it."""
        is_remote = not edges_of(graph.adjacency).is_whole
        if (
            shards := self.executor.shards_for(None if is_remote else demands_of(graph)[1])
        ) is None:
            return self
        if not is_remote:
            self.runtime.progress.note(_SHARDED)
        return replace(self, runtime=replace(self.runtime, shards=shards))

    def until(self, deadline: float | None) -> "Trainer":
        return replace(self, runtime=replace(self.runtime, deadline=deadline))

    def unheard(self) -> "Trainer":
        return replace(self, runtime=self.runtime.unheard())

    def run(self, step: Step) -> Bundle:
        return self.executor.run(step, self.runtime)

    def start_of(self, method: Method) -> Array | None:
        return next((vectors for own, vectors in self.starts if own == method), None)

    def fit(
        self,
        method: Method,
        data: Data,
        supervision: Supervision,
        seed: int,
        earlier: Trained | None = None,
        reused: Trained | None = None,
    ) -> Trained:
        """Train a method until it predicts. `Method.fit` tells of the last two arguments."""
        return method.fit(data, supervision, seed, self, Decoder.of(supervision), earlier, reused)

    def submit(self, method: Method, job: Callable[["Trainer"], Found], then: Then[Found]) -> None:
        """Start a job that trains this method, as `Executor.submit` does."""
        self.executor.submit(job, self, then, alone=needs_this_process(method))

    def start_ahead(self, trials: Iterable[tuple[Method, Data, Supervision, int]]) -> None:
        """Say what `fit` will be asked for, so that a cluster can start on it."""
        # With shards a trial has all the machines, and mapped files are this machine's alone.
        if self.runtime.shards or mapped.spills():
            return
        unheard = self.unheard()
        self.executor.start_ahead(
            partial(unheard.fit, method, data, supervision, seed)
            for method, data, supervision, seed in trials
            if not needs_this_process(method)
        )


def needs_this_process(method: Method) -> bool:
    """Return whether the method reads the user's files or runs their code."""
    return method.traits.reads_raw or method.traits.is_own


def too_large(
    method: Method, data: Data, supervision: Supervision | None, runtime: Runtime
) -> str | None:
    """Return why the method would not fit in the machine's or the GPU's memory, if it wouldn't."""
    outputs = supervision.outputs if supervision else 0
    if not edges_of(data.adjacency).is_whole:  # this machine then holds only a batch
        return shortfall(_STREAMING_BYTES)
    needed, on_device = (
        bytes_needed(method, data, outputs),
        method.estimate_device_memory(data, outputs),
    )
    if supervision and not method.steps[-1].traits.needs_labels:
        decoder = replace(Decoder.of(supervision), architecture=Architecture(layers=1, dim=256))
        floats = decoder.estimate_memory(replace(data, attributes=None), outputs)
        needed, on_device = needed + _FLOAT * floats, max(on_device, floats)
    if (
        mapped.spills()
        and method.streams(data)
        and (not supervision or supervision.is_batched_by_node)
    ):
        needed = _STREAMING_BYTES
    if (reason := shortfall(needed)) or not on_device:
        return reason
    return shortfall(_FLOAT * on_device, memory_left_on(runtime.torch_device), "GPU memory")


def bytes_needed(method: Method, data: Data, outputs: int) -> int:
    """Estimate the memory that training takes, with so many scores for each node."""
    floats: int = method.estimate_memory(data, outputs) + _COPIES_OF_AN_EDGE * data.adjacency.nnz
    return _FLOAT * floats
