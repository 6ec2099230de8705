"""DeepWalk and node2vec on the skip-gram kernel. Nothing here imports torch."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from seesaw.arrays import Array, Sparse, undirected
from seesaw.catalogue.recipes import SkipGram
from seesaw.features.structure import carried_over
from seesaw.kernels.draws import alias_tables
from seesaw.kernels.newcomers import train_new_rows
from seesaw.kernels.simd import WIDE, aligned_zeros
from seesaw.kernels.skipgram import Tables, train_on_walks
from seesaw.kernels.walks import Walker, draw_walks, make_walker
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle

_WALKS_PER_JOB = 1024  # short enough for progress, Ctrl-C and a smoothly falling rate
_LEAST_JOBS = 100
_PILOT_WALKS = 20_000
_MOST_SHARING = 16
_LEAST_DRAWS = 80  # of an average node as a negative; with fewer, their luck would show


def train_skipgram(recipe: SkipGram, adjacency: Sparse, seed: int, runtime: Runtime) -> Bundle:
    rng = np.random.default_rng(seed)
    walker = make_walker(adjacency, recipe.p, recipe.q)
    tables = _tables(recipe, walker, rng)
    nodes, rounds = adjacency.shape[0], recipe.epochs * recipe.walks
    jobs_per_round = max(math.ceil(nodes / _WALKS_PER_JOB), math.ceil(_LEAST_JOBS / max(rounds, 1)))
    jobs = rounds * jobs_per_round
    draws_per_node = rounds * recipe.length * recipe.negatives
    sharing = min(max(draws_per_node // _LEAST_DRAWS, 1), _MOST_SHARING)
    sharing = sharing if recipe.negatives > 1 else 1  # one negative saves too little

    def run(job: int, starts: Array, job_seed: int) -> int:
        rate = recipe.lr * (1 - job / max(jobs, 1))
        walk = (recipe.length, recipe.window, recipe.negatives, sharing)
        train_on_walks(walker, tables, starts, *walk, rate, job_seed)
        return job

    with ThreadPoolExecutor(runtime.threads) as pool:
        pool.submit(run, 0, np.empty(0, np.int32), 0).result()  # compiling is not part of the pace
        advance = runtime.pace()
        for first in range(0, jobs, jobs_per_round):
            shares = np.array_split(rng.permutation(nodes).astype(np.int32), jobs_per_round)
            seeds = rng.integers(2**62, size=jobs_per_round).tolist()
            for job in pool.map(run, range(first, jobs), shares, seeds):
                advance((job + 1) / jobs)
    parameters = nodes * recipe.dim * (1 if recipe.tied else 2)
    arrays = {"vectors": np.ascontiguousarray(tables.contexts[:, : recipe.dim])}
    arrays["targets"] = np.ascontiguousarray(tables.targets[:, : recipe.dim])
    return Bundle(arrays, {"parameters": parameters})


def extend_skipgram(recipe: SkipGram, adjacency: Sparse, weights: Bundle, origin: Array) -> Array:
    """Vectors for a changed graph, in which node i was node `origin[i]`, or is new if that is -1.

    Old nodes keep theirs. A new one starts among its neighbours, and is trained against the old
    nodes' fixed target vectors.
    """
    is_old, both_ways = origin >= 0, undirected(adjacency)
    vectors = carried_over(weights.arrays["vectors"], origin, both_ways)
    targets = weights.arrays["targets"][origin]
    noise = is_old * (np.diff(both_ways.indptr) + 1.0) ** recipe.noise_power
    keep, alias = alias_tables(np.array([0, len(origin)], np.int32), noise.astype(np.float32))
    tables = Tables(vectors, targets, is_old.astype(np.float32), keep, alias)
    walker = make_walker(both_ways, recipe.p, recipe.q)
    train_new_rows(
        walker, tables, np.flatnonzero(~is_old), recipe.window, recipe.negatives, recipe.lr
    )
    return vectors


def _tables(recipe: SkipGram, walker: Walker, rng: np.random.Generator) -> Tables:
    nodes = len(walker.indptr) - 1
    # The padding columns start at zero in both tables, so they get no gradient and stay zero.
    width = math.ceil(recipe.dim / WIDE) * WIDE
    contexts = aligned_zeros(nodes, width)
    rng.random(dtype=np.float32, out=contexts)
    contexts -= 0.5
    contexts *= 2 / recipe.dim
    contexts[:, recipe.dim :] = 0
    targets = contexts if recipe.tied else aligned_zeros(nodes, width)

    visits = _pilot_visits(walker, recipe.length, rng)
    retention = np.ones(nodes)
    if recipe.subsample:
        # On a small graph every node is "frequent"; thin only those well above the average.
        rarity = max(recipe.subsample, 1 / nodes) * visits.sum() / visits
        retention = np.sqrt(rarity) + rarity
    noise = (visits**recipe.noise_power).astype(np.float32)
    keep, alias = alias_tables(np.array([0, nodes], np.int32), noise)
    return Tables(contexts, targets, retention.astype(np.float32), keep, alias)


def _pilot_visits(walker: Walker, length: int, rng: np.random.Generator) -> Array:
    """How often walks visit each node, from a few. It stands for word2vec's word counts."""
    nodes = len(walker.indptr) - 1
    starts = np.arange(max(nodes, _PILOT_WALKS // nodes * nodes)) % nodes
    visits = np.zeros(nodes)
    for share in np.array_split(starts, math.ceil(len(starts) / 100_000)):
        paths = draw_walks(walker, share, length, int(rng.integers(2**62)))
        visits += np.bincount(paths[paths >= 0], minlength=nodes)
    return visits
