"""DeepWalk and node2vec, on the skip-gram kernel."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seesaw.arrays import Array, Sparse, undirected
from seesaw.features.data import Data
from seesaw.features.structure import carried_over
from seesaw.kernels.draws import alias_tables
from seesaw.kernels.newcomers import train_new_rows
from seesaw.kernels.simd import WIDE, aligned_zeros
from seesaw.kernels.skipgram import Tables, train_on_walks
from seesaw.kernels.walks import Walker, draw_walks, make_walker
from seesaw.method.base import Method, Runner, Step
from seesaw.method.fitted import Inputs
from seesaw.method.network import Network
from seesaw.method.traits import Traits
from seesaw.nn.settings import Architecture, Schedule, Walk
from seesaw.runtime import Runtime
from seesaw.settings import Settings, within
from seesaw.store.bundles import Bundle
from seesaw.tasks.supervision import Supervision

_WALKS_PER_JOB = 1024  # short enough for progress, Ctrl-C and a smoothly falling rate
_LEAST_JOBS = 100
_PILOT_WALKS = 20_000
_MOST_SHARING = 2  # more walks on the same negatives cost accuracy
_LEAST_DRAWS = 80  # of an average node as a negative; with fewer, their luck would show
_WALK_STEPS = 60_000_000  # on a large graph: about a minute of two cores
_GRID_SETTINGS = ("aggregation", "rank")  # the kernel has no layers, so these need a network


@dataclass(frozen=True)
class SkipGram(Method):
    """The cell table + none + walk of the grid, on word2vec's trainer."""

    step_name = "skipgram"
    version = 3

    dim: int = within(128, 1)
    walks: int = within(10, 1)
    length: int = within(80, 2)
    window: int = within(10, 1)
    negatives: int = within(5, 1)
    epochs: int = within(1, 0)
    p: float = within(1.0, 0, above=True)
    q: float = within(1.0, 0, above=True)
    lr: float = within(0.025, 0, 1, above=True)
    subsample: float = within(1e-3, 0, 1)  # word2vec's threshold; 0 trains on every visit
    noise_power: float = within(0.75, 0)  # negatives follow visits to this power
    tied: bool = False  # one table for both ends of a pair

    @property
    def traits(self) -> Traits:
        # It can't stop early, and several methods share its vectors.
        return Traits(follows_direction=True, time_share=0.35)

    @property
    def setting_names(self) -> list[str]:
        return [*super().setting_names, *_GRID_SETTINGS]

    def with_settings(self, settings: Settings) -> Method:
        if not any(name in settings for name in _GRID_SETTINGS):
            return super().with_settings(settings)
        walk = Walk(self.walks, self.length, self.window, self.negatives, self.p, self.q)
        network = Network(
            Architecture(prior="table", layers=0, dim=self.dim),
            replace(walk, batch=1024, pairs=131072, scale=1.0),
            Schedule(epochs=200, max_updates=200, lr=0.01, check_every=10, patience=6),
        )
        return network.with_settings(settings)

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        walks = min(max(_WALK_STEPS // (40 * nodes), 2), 10)
        settings: dict[str, object] = {"dim": 64, "length": 40, "window": 5, "walks": walks}
        return self.with_settings(settings), settings

    def least_parameters(self, data: Data) -> int:
        return data.nodes * self.dim * (1 if self.tied else 2)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        pilot = 3 * min(max(data.nodes, _PILOT_WALKS), 100_000) * self.length
        return 2 * self.least_parameters(data) + max(pilot, 32 * self.window)

    def walked(self, data: Data) -> tuple[Sparse, Array]:
        """Return the graph to walk on, perhaps of copies of the nodes, and where walks start."""
        return data.adjacency, np.arange(data.nodes)

    def fit_step(
        self, data: Data, supervision: Supervision | None, seed: int, runner: Runner
    ) -> Bundle:
        start = runner.start_of(self)
        if start is None or start.shape != (data.nodes, self.dim) or self.epochs * self.walks < 3:
            return super().fit_step(data, supervision, seed, runner)
        brief = replace(self, epochs=1, walks=2)
        return runner.run(Step(brief, self.narrowed(data), None, seed, (start,)))

    def train(
        self, data: Data, supervision: Any, seed: int, runtime: Runtime, start: Array | None = None
    ) -> Bundle:
        """With a `start`, the first round learns the targets that go with those vectors."""
        rng = np.random.default_rng(seed)
        graph, origins = self.walked(data)
        walker = make_walker(graph, self.p, self.q)
        tables = self._tables(walker, origins, data.nodes, rng)
        nodes, rounds = len(origins), self.epochs * self.walks
        if start is not None:
            origin = np.where(np.isnan(start[:, 0]), -1, np.arange(data.nodes))
            start = carried_over(np.nan_to_num(start), origin, undirected(data.adjacency))
            tables.contexts[:, : self.dim] = start
        jobs_per_round = max(
            math.ceil(nodes / _WALKS_PER_JOB), math.ceil(_LEAST_JOBS / max(rounds, 1))
        )
        jobs_per_round += -jobs_per_round % runtime.threads  # or some idle at each round's end
        jobs = rounds * jobs_per_round
        draws_per_node = rounds * self.length * self.negatives // 2
        sharing = min(max(draws_per_node // _LEAST_DRAWS, 1), _MOST_SHARING)
        sharing = sharing if self.negatives > 1 else 1  # one negative saves too little

        def run(job: int, starts: Array, job_seed: int) -> int:
            rate = self.lr * (1 - job / max(jobs, 1))
            walk = (self.length, self.window, self.negatives, sharing)
            train_on_walks(walker, tables, starts, *walk, rate, job_seed)
            return job

        with ThreadPoolExecutor(runtime.threads) as pool:
            pool.submit(
                run, 0, np.empty(0, np.int32), 0
            ).result()  # compiling is not part of the pace
            advance = runtime.pace()
            for first in range(0, jobs, jobs_per_round):
                shares = np.array_split(rng.permutation(origins).astype(np.int32), jobs_per_round)
                seeds = rng.integers(2**62, size=jobs_per_round).tolist()
                for job in pool.map(run, range(first, jobs), shares, seeds):
                    advance((job + 1) / jobs)
                if start is not None and not first:
                    tables.contexts[origin >= 0, : self.dim] = start[origin >= 0]
        arrays = {"vectors": np.ascontiguousarray(tables.contexts[:, : self.dim])}
        arrays["targets"] = np.ascontiguousarray(tables.targets[:, : self.dim])
        return Bundle(arrays, {"parameters": self.least_parameters(data)})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        """Old nodes keep their vectors. New ones are trained against the old nodes' targets."""
        if (origin := inputs.origin) is None:
            return {}
        is_old, both_ways = origin >= 0, undirected(inputs.data.adjacency)
        vectors = carried_over(weights.arrays["vectors"], origin, both_ways)
        if inputs.explained is not None:  # the luck of training would pass for an effect
            return {"vectors": vectors}
        targets = weights.arrays["targets"][origin]
        noise = is_old * (np.diff(both_ways.indptr) + 1.0) ** self.noise_power
        keep, alias = alias_tables(np.array([0, len(origin)], np.int32), noise.astype(np.float32))
        tables = Tables(vectors, targets, is_old.astype(np.float32), keep, alias)
        walker = make_walker(both_ways, self.p, self.q)
        train_new_rows(
            walker, tables, np.flatnonzero(~is_old), self.window, self.negatives, self.lr
        )
        return {"vectors": vectors}

    def _tables(
        self, walker: Walker, origins: Array, nodes: int, rng: np.random.Generator
    ) -> Tables:
        # The padding columns start at zero in both tables, so they get no gradient and stay zero.
        width = math.ceil(self.dim / WIDE) * WIDE
        contexts = aligned_zeros(nodes, width)
        rng.random(dtype=np.float32, out=contexts)
        contexts -= 0.5
        contexts *= 2 / self.dim
        contexts[:, self.dim :] = 0
        targets = contexts if self.tied else aligned_zeros(nodes, width)

        visits = _pilot_visits(walker, origins, nodes, self.length, rng)
        retention = np.ones(nodes)
        if self.subsample:
            # On a small graph every node is "frequent"; thin only those well above the average.
            rarity = max(self.subsample, 1 / nodes) * visits.sum() / visits
            retention = np.sqrt(rarity) + rarity
        noise = (visits**self.noise_power).astype(np.float32)
        keep, alias = alias_tables(np.array([0, nodes], np.int32), noise)
        return Tables(contexts, targets, retention.astype(np.float32), keep, alias)


def _pilot_visits(
    walker: Walker, origins: Array, nodes: int, length: int, rng: np.random.Generator
) -> Array:
    """Count how often a few walks visit each node. That stands for word2vec's word counts."""
    starts = np.tile(origins, max(_PILOT_WALKS // len(origins), 1))
    visits = np.zeros(nodes)
    for share in np.array_split(starts, math.ceil(len(starts) / 100_000)):
        paths = draw_walks(walker, share, length, int(rng.integers(2**62)))
        visits += np.bincount(paths[paths >= 0] % nodes, minlength=nodes)
    return visits.clip(1)


PAPER_DEEPWALK = SkipGram(
    dim=256, length=20, negatives=1, epochs=3, lr=0.01, subsample=0.0, noise_power=0.0, tied=True
)
DEEPWALK = SkipGram(
    name="deepwalk",
    summary="Skip-gram on random walks",
    citation="Perozzi et al. 2014",
    search_space={"dim": (32, 64, 128), "window": (2, 5, 10), "q": (0.5, 1.0, 2.0)},
    paper=PAPER_DEEPWALK,
)
NODE2VEC = SkipGram(
    q=0.5,
    name="node2vec",
    summary="Skip-gram on walks that lean outward (p = 1, q = 0.5)",
    citation="Grover and Leskovec 2016",
    paper=replace(PAPER_DEEPWALK, q=0.5),
)

METHODS = (DEEPWALK, NODE2VEC)
