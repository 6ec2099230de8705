"""What each worker of Ray Train does: sample from the shards, and train under torch's DDP.

A batch and its dropout follow from the seed and the number of the update alone. So a training that
goes on from a checkpoint ends with the very weights that it would have had.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import ray
import scipy.sparse as sp
import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from seesaw.arrays import Array, as_csr, difference
from seesaw.engine.shards.rows import Sharded
from seesaw.features.data import Data
from seesaw.method.network import Network
from seesaw.nn.batching import Batch, Draw, Neighbours
from seesaw.nn.edges import Messages
from seesaw.nn.loop import optimise
from seesaw.nn.objectives.base import Trainable
from seesaw.nn.operations import draw_seed
from seesaw.nn.training import kept_modules, seeded, weights_of
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.label_target import LabelSupervision

_UPDATES_PER_CHECKPOINT = 20


@dataclass(frozen=True)
class Job:
    network: Network
    edges: Sharded
    attributes: Sharded
    columns: int
    mean_weight: float
    supervision: LabelSupervision
    seed: int
    threads: int
    end: float | None  # by the wall clock

    @property
    def keeper(self) -> Any:
        """Holds the checkpoint and the result, so that no shared disk is needed."""
        return self.attributes.keeper


class _FromShards(Neighbours):
    """Takes this worker's share of each batch."""

    def __init__(self, job: Job) -> None:
        super().__init__(
            as_csr((1, 1)), None, job.network.architecture, job.network.schedule, "cpu"
        )
        self._job, self._rank, self._workers = (
            job,
            distributed.get_rank(),
            distributed.get_world_size(),
        )
        self._epoch: tuple[int, list[Array]] = -1, []
        self.update = 0

    def validation_batches(self, nodes: Array) -> Callable[[], Iterable[Batch]]:
        return self._sampled_batches(np.array_split(nodes, self._workers)[self._rank])

    def draw(self, train: Array, rng: np.random.Generator) -> Draw:
        epoch, place = divmod(self.update, batches := self.updates_per_epoch(train))
        if epoch != self._epoch[0]:
            order = np.random.default_rng([self._job.seed, epoch]).permutation(len(train))
            self._epoch = epoch, np.array_split(order, batches)
        shares = np.array_split(self._epoch[1][place], self._workers)
        chosen = shares[self._rank if len(shares[self._rank]) else 0]
        return Draw(self._neighbourhood(train[chosen], self._schedule.fanout, draw_seed()), chosen)

    def _neighbourhood(self, roots: Array, fanout: int, seed: int) -> Batch:
        job, hops, nodes, newest, rows = self._job, self._architecture.reach, roots, roots, []
        for hop in range(hops):
            rows.append(job.edges.ask("sample", newest, fanout, seed + hop))
            newest = difference(rows[-1].indices, nodes)
            nodes = np.concatenate([nodes, newest])
        found, order, unit = sp.vstack(rows, "csr"), np.argsort(nodes), np.float32(job.mean_weight)
        indices = order[nodes.searchsorted(found.indices, sorter=order)]
        indptr = np.pad(found.indptr, (0, len(newest)), "edge")
        messages = sp.csr_array((found.data / unit, indices, indptr), (len(nodes),) * 2)
        edges = Messages(messages, job.edges.ask("sums", nodes) / unit)
        by_layer = edges.by_layer(len(roots), hops) if self._can_narrow else ()
        attributes = self._features(job.attributes.ask("rows", nodes))
        return Batch(attributes, edges, np.arange(len(roots)), nodes, by_layer)


class _Together(Trainable):
    """A loss whose gradients are averaged over the workers."""

    updates_per_epoch = _UPDATES_PER_CHECKPOINT  # the loop writes a checkpoint after each epoch

    def __init__(self, loss: Any, seed: int) -> None:
        super().__init__(loss.rng)
        # Otherwise DDP regroups the gradients after one update, which changes how sums round.
        self.shared = DistributedDataParallel(loss, find_unused_parameters=True)
        self.extra_decay, self._seed = loss.extra_decay, seed
        self.done: Tensor = torch.nn.Buffer(torch.tensor(0))

    def forward(self) -> Tensor:
        self.shared.module.batching.update = update = int(self.done)
        self.done += 1
        own = np.random.default_rng([self._seed, update, distributed.get_rank()])
        torch.default_generator.manual_seed(int(own.integers(2**62)))
        value: Tensor = self.shared()
        return value


@dataclass(frozen=True)
class _InStep(Runtime):
    @property
    def is_late(self) -> bool:
        """Whether any worker is late, as they must all stop at the same update."""
        return self.deadline is not None and any(_of_all(super().is_late))


@dataclass(frozen=True)
class _Checkpoint:
    keeper: Any

    def read(self) -> Bundle | None:
        found = ray.get(self.keeper.get.remote("checkpoint"))
        return found and Bundle({name: a.copy() for name, a in found.arrays.items()}, found.info)

    def write(self, bundle: Bundle) -> None:
        if not distributed.get_rank():
            ray.get(self.keeper.put.remote("checkpoint", bundle))


def _of_all(value: Any) -> list[Any]:
    values = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values


def train_on_worker(config: dict[str, Any]) -> None:
    job: Job = ray.get(config["job"])
    try:
        result = _trained(job)
    except ArithmeticError as error:  # trying again would not help
        ray.get(job.keeper.put.remote("result", error))
        raise
    if not distributed.get_rank():
        ray.get(job.keeper.put.remote("result", result))


def _trained(job: Job) -> Bundle:
    method, labels = job.network, job.supervision
    runtime = _InStep(job.threads, deadline=job.end and time.monotonic() + job.end - time.time())
    with runtime.limit_threads(), seeded(job.seed, "cpu"):
        module = method.module(Data(as_csr((1, 1)), as_csr((1, job.columns))), "cpu")
        loss = labels.loss(module, _FromShards(job), np.random.default_rng(job.seed))
        method.regularised(loss, labels)
        score = loss.validation_score
        loss.validation_score = lambda own: score(np.vstack(_of_all(own)))
        planned = method.schedule.epochs * loss.updates_per_epoch
        planned = min(planned, method.schedule.max_updates or planned)
        schedule = replace(method.schedule, epochs=planned, max_updates=planned)
        info = optimise(
            _Together(loss, job.seed),
            schedule,
            loss.validate,
            runtime,
            choices=labels.choices,
            checkpoint=_Checkpoint(job.keeper),
        )
    info["parameters"] = sum(p.numel() for m in kept_modules(loss).values() for p in m.parameters())
    return Bundle(weights_of(loss), info)
