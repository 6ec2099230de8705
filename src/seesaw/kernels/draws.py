"""Random numbers for kernels, from the SplitMix64 generator, and weighted draws by alias tables.

The generator's state is a counter that the caller holds. `stream` makes one, `advance` moves it on,
and `uniform` and `below` turn it into a number. Each walk or entry has its own stream, made from
the seed, so no result depends on the number of threads.
"""

from typing import Any, TypeAlias

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel, kernel

State: TypeAlias = Any  # a uint64


@kernel
def scramble(state: State) -> State:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def advance(state: State) -> State:
    return state + np.uint64(0x9E3779B97F4A7C15)


@kernel
def stream(seed: int, index: int) -> State:
    return scramble(scramble(advance(np.uint64(seed))) + np.uint64(index))


@kernel
def uniform(state: State) -> Any:
    return np.int64(scramble(state) >> np.uint64(11)) * 2.0**-53


@kernel
def below(state: State, bound: int) -> int:
    return int(uniform(state) * bound)


@kernel
def alias_tables(indptr: Array, weights: Array) -> tuple[Array, Array]:
    """Build alias tables for each row of a CSR matrix, for weighted draws in constant time."""
    keep = np.ones(len(weights), np.float32)
    alias = np.arange(len(weights)).astype(np.int32)
    share = np.empty(len(weights), np.float64)
    waiting = np.empty(len(weights), np.int32)  # light entries from the left, heavy from the right
    for row in range(len(indptr) - 1):
        start, end = indptr[row], indptr[row + 1]
        total = 0.0
        for entry in range(start, end):
            total += weights[entry]
        light, heavy = start, end
        for entry in range(start, end):
            share[entry] = weights[entry] / total * (end - start)
            if share[entry] < 1:
                waiting[light] = entry
                light += 1
            else:
                heavy -= 1
                waiting[heavy] = entry
        while light > start and heavy < end:
            light -= 1
            small, large = waiting[light], waiting[heavy]
            keep[small], alias[small] = share[small], large
            share[large] -= 1 - share[small]
            if share[large] < 1:
                heavy += 1
                waiting[light] = large
                light += 1
    return keep, alias


@inner_kernel
def draw_entry(state: State, start: int, end: int, keep: Array, alias: Array) -> int:
    """Draw an entry from [start, end) by the alias tables, or uniformly if they are empty."""
    position = uniform(state) * (end - start)
    whole = int(position)
    entry = start + whole
    if len(keep) == 0:
        return entry
    # This is arithmetic because the processor could not predict a branch here.
    return int(entry + (position - whole >= keep[entry]) * (alias[entry] - entry))
