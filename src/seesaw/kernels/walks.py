"""Random walks: uniform or weighted, first-order or with node2vec's second-order bias."""

from typing import NamedTuple

import numpy as np

from seesaw.arrays import Array, Sparse
from seesaw.kernels.draws import State, advance, alias_tables, draw_entry, stream, uniform
from seesaw.kernels.jit import inner_kernel, kernel
from seesaw.kernels.simd import prefetch

TOGETHER = 32
_TRIES_BEFORE_SCAN = 64


class Walker(NamedTuple):
    """The graph and tables that walks are drawn from. Its size is linear in the edges."""

    indptr: Array
    indices: Array
    weights: Array
    row_weight: Array
    keep: Array
    alias: Array
    return_bias: float
    outward_bias: float


def make_walker(adjacency: Sparse, p: float = 1.0, q: float = 1.0) -> Walker:
    weights = adjacency.data
    if len(weights) and weights.min() != weights.max():
        keep, alias = alias_tables(adjacency.indptr, weights)
    else:
        keep, alias = np.empty(0, np.float32), np.empty(0, np.int32)
    row_weight = adjacency.astype(np.float64).sum(axis=1)
    return Walker(
        adjacency.indptr, adjacency.indices, weights, row_weight, keep, alias, 1 / p, 1 / q
    )


@inner_kernel
def _find(indptr: Array, indices: Array, source: int, target: int) -> int:
    """Return the position of the edge from source to target in `indices`, or -1 if it is absent."""
    low, count = np.int64(indptr[source]), np.int64(indptr[source + 1] - indptr[source])
    while count > 1:  # a binary search with no branch to guess
        half = count >> 1
        low += half * (indices[np.uint64(low + half)] <= target)
        count -= half
    return int(low) if count and indices[low] == target else -1


@inner_kernel
def _bias(walker: Walker, previous: int, candidate: int) -> float:
    if candidate == previous:
        return walker.return_bias
    is_near = _find(walker.indptr, walker.indices, previous, candidate) >= 0
    return 1.0 if is_near else walker.outward_bias


@inner_kernel
def _biased_step(walker: Walker, previous: int, node: int, state: State) -> tuple[int, State]:
    """Take one node2vec step, by drawing neighbours by weight and rejecting some by their bias."""
    start, end = walker.indptr[node], walker.indptr[node + 1]
    ceiling = max(1.0, walker.outward_bias)
    floor = min(1.0, walker.outward_bias, walker.return_bias)
    # The return bias above the ceiling is drawn separately, so a small p costs no rejections.
    surplus = 0.0
    if walker.return_bias > ceiling:
        back = _find(walker.indptr, walker.indices, node, previous)
        if back >= 0:
            surplus = (
                (walker.return_bias - ceiling) * walker.weights[back] / walker.row_weight[node]
            )
    for _ in range(_TRIES_BEFORE_SCAN):
        state = advance(state)
        height = uniform(state) * (ceiling + surplus)
        if height >= ceiling:
            return previous, state
        state = advance(state)
        candidate = int(walker.indices[draw_entry(state, start, end, walker.keep, walker.alias)])
        if height < floor or height < _bias(walker, previous, candidate):
            return candidate, state
    # Extreme p or q can reject nearly everything: one weighted reservoir pass is exact too.
    total, chosen = 0.0, previous
    for entry in range(start, end):
        mass = walker.weights[entry] * _bias(walker, previous, int(walker.indices[entry]))
        total += mass
        state = advance(state)
        if uniform(state) * total < mass:
            chosen = int(walker.indices[entry])
    return chosen, state


@inner_kernel
def _walk_together(walker: Walker, states: Array, paths: Array) -> None:
    """Advance several walks one step at a time, so that their waits for memory overlap."""
    first_order = walker.return_bias == 1 and walker.outward_bias == 1
    for position in range(1, paths.shape[1]):
        for walk in range(0 if first_order else len(paths)):
            prefetch(walker.indices, walker.indptr[max(paths[walk, position - 1], 0)])
        for walk in range(len(paths)):
            node, state = int(paths[walk, position - 1]), states[walk]
            start, end = walker.indptr[node], walker.indptr[node + 1]
            if node < 0 or start == end:
                node = -1
            elif first_order or position == 1 or end - start == 1:
                state = advance(state)
                node = int(walker.indices[draw_entry(state, start, end, walker.keep, walker.alias)])
            else:
                node, state = _biased_step(walker, int(paths[walk, position - 2]), node, state)
            paths[walk, position], states[walk] = node, state


@kernel
def numbered_walks(walker: Walker, starts: Array, length: int, seed: int, first: int) -> Array:
    """Draw a walk from each start node, using the seed's random streams from number `first` on."""
    paths, states = np.empty((len(starts), length), np.int32), np.empty(len(starts), np.uint64)
    for walk in range(len(starts)):
        paths[walk, 0], states[walk] = starts[walk], stream(seed, first + walk)
    for walk in range(0, len(starts), TOGETHER):
        _walk_together(walker, states[walk : walk + TOGETHER], paths[walk : walk + TOGETHER])
    return paths


def draw_walks(walker: Walker, starts: Array, length: int, seed: int) -> Array:
    """Return a walk from each start node as a row. One that meets a dead end is padded with -1."""
    return numbered_walks(walker, starts.astype(np.int32), length, seed, 0)
