"""The work that methods hand to a cluster which holds their graph in shards."""

import tempfile
import time
import weakref
from typing import Any

import ray

from seesaw.arrays import Array, Sparse
from seesaw.engine.shards.remote import ShardedEdges, StoredRows
from seesaw.engine.shards.rows import Sharded, as_failure, machines_with
from seesaw.errors import OutOfTimeError
from seesaw.features.data import Data
from seesaw.features.neighbours import Neighbours
from seesaw.method.network import Network
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.label_target import LabelSupervision

_MOST_ATTEMPTS = 5


class RayShards:
    """Each worker that trains has so many `threads`."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._edges: dict[int, Sharded] = {}

    def _sharded(self, both_ways: Sparse) -> Sharded:
        """Send a graph once. Its shards end when this process lets go of it."""
        if id(both_ways) not in self._edges:
            self._edges[id(both_ways)] = Sharded.of(both_ways, machines_with(self._threads))
            weakref.finalize(both_ways, self._edges.pop, id(both_ways), None)
        return self._edges[id(both_ways)]

    def close(self) -> None:
        self._edges.clear()

    def times(self, both_ways: Sparse, values: Array) -> Array:
        with as_failure():
            return self._sharded(both_ways).times(values)

    def train(
        self,
        network: Network,
        data: Data,
        supervision: LabelSupervision,
        seed: int,
        runtime: Runtime,
    ) -> Bundle:
        from seesaw.engine.shards.training import Job

        machines, attributes = machines_with(self._threads), data.attributes
        with as_failure():
            neighbours = Neighbours(data.adjacency, runtime)
            edges = neighbours.edges.both_ways
            job = Job(
                network,
                edges.sharded if isinstance(edges, ShardedEdges) else self._sharded(edges),
                attributes.sharded(machines)
                if isinstance(attributes, StoredRows)
                else Sharded.of(attributes, machines),
                data.columns,
                neighbours.edges.mean_weight,
                supervision,
                seed,
                self._threads,
                # By the wall clock, which machines share.
                runtime.deadline and time.time() + runtime.deadline - time.monotonic(),
            )
            return self._finished(job)

    def _finished(self, job: Any) -> Bundle:
        """Run the job, and after a loss run it on from its checkpoint, on the machines left."""
        from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
        from ray.train.torch import TorchTrainer

        from seesaw.engine.shards.training import train_on_worker

        giving_up = FailureConfig(controller_failure_limit=0)  # or it waits for ever for a place
        for _ in range(_MOST_ATTEMPTS):
            workers = min(len(machines_with(self._threads)), len(job.supervision.val))
            scaling = ScalingConfig(
                num_workers=workers,
                resources_per_worker={"CPU": self._threads},
                placement_strategy="SPREAD",
            )
            with tempfile.TemporaryDirectory() as unused:
                try:
                    TorchTrainer(
                        train_on_worker,
                        train_loop_config={"job": ray.put(job)},
                        scaling_config=scaling,
                        run_config=RunConfig(storage_path=unused, failure_config=giving_up),
                    ).fit()
                except TrainingFailedError as error:
                    reason = str(error).strip().splitlines()[-1]
            if isinstance(result := ray.get(job.keeper.get.remote("result")), Exception):
                raise result
            if result:
                return Bundle({name: a.copy() for name, a in result.arrays.items()}, result.info)
            if job.end and time.time() > job.end:
                raise OutOfTimeError("the cluster did not finish it in time")
        raise RuntimeError(f"the cluster lost it {_MOST_ATTEMPTS} times: {reason}")
