"""Random walks: uniform or weighted, first-order or with node2vec's second-order bias."""

from typing import NamedTuple

import numpy as np

from seesaw.arrays import Array, Sparse
from seesaw.kernels.draws import State, advance, alias_tables, draw_entry, stream, uniform
from seesaw.kernels.jit import kernel

_TRIES_BEFORE_SCAN = 64


class Walker(NamedTuple):
    """All that a walk reads. Memory is linear in the edges, whatever p and q are."""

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


@kernel
def _find(indptr: Array, indices: Array, source: int, target: int) -> int:
    """The entry of the edge from source to target, or -1."""
    low, high = indptr[source], indptr[source + 1]
    while low < high:
        middle = (low + high) >> 1
        if indices[middle] < target:
            low = middle + 1
        else:
            high = middle
    return int(low) if low < indptr[source + 1] and indices[low] == target else -1


@kernel
def _bias(walker: Walker, previous: int, candidate: int) -> float:
    if candidate == previous:
        return walker.return_bias
    is_near = _find(walker.indptr, walker.indices, previous, candidate) >= 0
    return 1.0 if is_near else walker.outward_bias


@kernel
def _biased_step(walker: Walker, previous: int, node: int, state: State) -> tuple[int, State]:
    """One node2vec step, by rejection from the first-order draw."""
    start, end = walker.indptr[node], walker.indptr[node + 1]
    ceiling = max(1.0, walker.outward_bias)
    floor = min(1.0, walker.outward_bias, walker.return_bias)
    # What the way back has above the ceiling is drawn apart, so a small p costs no rejections.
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


@kernel
def walk_into(walker: Walker, node: int, state: State, path: Array) -> int:
    """Fill `path` with a walk from `node`, and return its length: it ends early at a sink."""
    first_order = walker.return_bias == 1 and walker.outward_bias == 1
    path[0] = node
    for position in range(1, len(path)):
        start, end = walker.indptr[node], walker.indptr[node + 1]
        if start == end:
            return position
        if first_order or position == 1 or end - start == 1:
            state = advance(state)
            node = int(walker.indices[draw_entry(state, start, end, walker.keep, walker.alias)])
        else:
            node, state = _biased_step(walker, int(path[position - 2]), node, state)
        path[position] = node
    return len(path)


@kernel
def _draw_walks(walker: Walker, starts: Array, seed: int, paths: Array) -> None:
    for walk in range(len(starts)):
        walk_into(walker, int(starts[walk]), stream(seed, walk), paths[walk])


def draw_walks(walker: Walker, starts: Array, length: int, seed: int) -> Array:
    """A row for each start node. A walk that ends early is padded with -1."""
    paths = np.full((len(starts), length), -1, np.int32)
    _draw_walks(walker, starts.astype(np.int32), seed, paths)
    return paths
