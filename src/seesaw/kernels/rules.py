"""Finding the paths between linked nodes, and following rules, which are such paths' ways.

A *way* is a relation and a direction: twice its number, plus one if it is walked backward. A
*query* is an anchor, a way, an answer or -1, and whether to hide all links between those two, and
not just the asked one. So a known fact can be asked as if it were missing.
"""

from typing import NamedTuple

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel, kernel
from seesaw.kernels.ranking import keep_best

ANY_WAY, NO_RULE, WALK = -1, -1, -2
LONGEST = 6
# The columns of a pair, which are the same from either end. The first five stand twice, as the
# source and as the target see them. Those from `BY_LENGTH` and from `WALKS` go by a path's length.
BEST, SECOND, EVIDENCE, SUREST, EXPECTED = range(0, 10, 2)
FIRED, SHORTEST, BY_LENGTH = range(10, 13)
WALKS = BY_LENGTH + LONGEST
COLUMNS = WALKS + LONGEST
_MOST_THROUGH = 20_000  # paths through a node, past which it is a hub that tells little
_MOST_STEPS = 4096  # of one rule for one query, while rules are only measured
_MOST_TRIED, _HUB = 30_000, 1000  # steps, in the search for one fact's paths


class Steps(NamedTuple):
    """Every fact in both directions, sorted by node and then by way."""

    starts: Array
    ways: Array
    nodes: Array
    backs: Array  # how many steps of the same way arrive at that node
    masks: Array  # for each node, a bit for each of its ways, modulo 64


class Trie(NamedTuple):
    """The beginnings of each way's rules, depth first."""

    starts: Array
    ways: Array
    depths: Array
    rules: Array  # the number of the rule that ends there, or `WALK` or `NO_RULE`
    # For each rule, from the source and from the target:
    confidences: Array  # the share of its new answers that are right
    weights: Array  # what turns the chance that a walk ends at a node into that of being right


class _Frontiers(NamedTuple):
    nodes: Array  # depths x room
    chances: Array  # of a walk from the anchor to each, and of one back
    arrivals: Array
    sizes: Array
    places: Array  # of every node in the frontier that is being made, or -1


@kernel
def _frontiers(nodes: int) -> _Frontiers:
    shape = LONGEST + 1, nodes
    chances, arrivals = np.empty((*shape, 2)), np.empty(shape, np.int32)
    chances[0, 0], arrivals[0, 0] = 1, 0
    sizes, places = np.ones(LONGEST + 1, np.int64), np.full(nodes, -1, np.int32)
    return _Frontiers(np.empty(shape, np.int32), chances, arrivals, sizes, places)


@inner_kernel
def _run(steps: Steps, node: int, way: int) -> tuple[int, int]:
    """Return where the steps of this way from a node start and end."""
    first, end = steps.starts[node], steps.starts[node + 1]
    if way == ANY_WAY:
        return first, end
    if not steps.masks[node] >> (way & 63) & 1:
        return first, first
    first = _bisect(steps.ways, first, end, way)
    return first, _bisect(steps.ways, first, end, way + 1)


@inner_kernel
def _bisect(values: Array, low: int, high: int, value: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low


@inner_kernel
def _is_hidden(steps: Steps, node: int, step: int, query: Array) -> bool:
    anchor, way, answer, hides_all = query[0], query[1], query[2], query[3]
    if node == anchor and steps.nodes[step] == answer and (hides_all or steps.ways[step] == way):
        return True
    is_back = node == answer and steps.nodes[step] == anchor
    return bool(is_back and (hides_all or steps.ways[step] == way ^ 1))


@inner_kernel
def _expand(steps: Steps, fronts: _Frontiers, depth: int, way: int, query: Array) -> int:
    """Walk one step on, except through a hub. Return how many nodes it reaches."""
    size, taken, is_measured = 0, 0, query[2] >= 0
    for place in range(fronts.sizes[depth - 1]):
        node = fronts.nodes[depth - 1, place]
        first, end = _run(steps, node, way)
        count, is_end = end - first, is_measured and (node == query[0] or node == query[2])
        if count == 0 or count * fronts.arrivals[depth - 1, place] > _MOST_THROUGH:
            continue
        for step in range(first, end if is_end else first):
            count -= _is_hidden(steps, node, step, query)
        forth = fronts.chances[depth - 1, place, 0] / max(count, 1)
        for step in range(first, end):
            if is_end and _is_hidden(steps, node, step, query):
                continue
            other = steps.nodes[step]
            own = fronts.places[other]
            if own < 0:
                own = fronts.places[other] = size
                fronts.nodes[depth, own], size = other, size + 1
                fronts.chances[depth, own, 0] = fronts.chances[depth, own, 1] = 0
                arrivals = _degree_of(steps, other) if way == ANY_WAY else steps.backs[step]
                fronts.arrivals[depth, own] = arrivals
            fronts.chances[depth, own, 0] += forth
            fronts.chances[depth, own, 1] += fronts.chances[depth - 1, place, 1]
        taken += count
        if is_measured and taken >= _MOST_STEPS:
            break
    for place in range(size):
        fronts.places[fronts.nodes[depth, place]] = -1
        fronts.chances[depth, place, 1] /= fronts.arrivals[depth, place]
    fronts.sizes[depth] = size
    return size


@inner_kernel
def _mark_known(steps: Steps, query: Array, marks: Array, mark: int) -> None:
    first, end = _run(steps, query[0], query[1])
    marks[query[0]] = mark
    for step in range(first, end):
        marks[steps.nodes[step]] = -1 if steps.nodes[step] == query[2] else mark


@kernel
def measure_rules(steps: Steps, trie: Trie, queries: Array) -> Array:
    """Return each rule's totals over the queries from the source, and over those from the target.

    They are its new answers, the right ones, their summed squared and own chances, and its work.
    """
    totals, fronts = np.zeros((len(trie.weights), 2, 5)), _frontiers(len(steps.masks))
    known = np.full(len(steps.masks), -1, np.int32)
    for row in range(len(queries)):
        query, alive = queries[row], 0
        fronts.nodes[0, 0], side = query[0], query[1] & 1
        _mark_known(steps, query, known, row)
        for turn in range(trie.starts[query[1]], trie.starts[query[1] + 1]):
            depth, rule = trie.depths[turn], trie.rules[turn]
            if depth > alive + 1:
                continue
            size = _expand(steps, fronts, depth, trie.ways[turn], query)
            alive = depth - (size == 0)
            if rule >= 0:
                totals[rule, side, 4] += fronts.sizes[depth - 1] + 2 * size
            for place in range(size if rule >= 0 else 0):
                node, chance = fronts.nodes[depth, place], fronts.chances[depth, place, 0]
                if known[node] != row:
                    totals[rule, side, 0] += 1
                    totals[rule, side, 2] += chance * chance
                    totals[rule, side, 1] += node == query[2]
                    totals[rule, side, 3] += chance * (node == query[2])
    return totals


@inner_kernel
def _vote(table: Array, slot: int, trie: Trie, turn: int, chances: tuple[float, float]) -> None:
    depth, rule = trie.depths[turn], trie.rules[turn]
    if rule == WALK:
        table[slot, WALKS + depth - 1] = np.sqrt(chances[0] * chances[1])
        return
    for side in range(2):
        confidence, best = trie.confidences[rule, side], table[slot, BEST + side]
        expected = trie.weights[rule, side] * chances[side]
        table[slot, SECOND + side] = max(table[slot, SECOND + side], min(confidence, best))
        table[slot, BEST + side] = max(confidence, best)
        table[slot, EVIDENCE + side] += confidence
        table[slot, SUREST + side] = max(table[slot, SUREST + side], expected)
        table[slot, EXPECTED + side] += expected
        table[slot, BY_LENGTH + depth - 1] += expected
    table[slot, FIRED] += 1
    table[slot, SHORTEST] = max(table[slot, SHORTEST], LONGEST + 1 - depth)


@inner_kernel
def _promise(table: Array, slot: int, side: int) -> float:
    """Return roughly how good an answer is, to choose those that are worth a closer look."""
    total = table[slot, BEST + side] + table[slot, SUREST + side]
    total += 0.1 * (table[slot, EXPECTED + side] + table[slot, EVIDENCE + side])
    for depth in range(LONGEST):
        total += 0.05 * table[slot, WALKS + depth]
    return float(total)


@kernel
def follow_rules(
    steps: Steps, trie: Trie, queries: Array, starts: Array, wanted: Array, count: int
) -> tuple[Array, Array, Array]:
    """Return the query, the node and the columns of each answer that is described.

    Those are a query's `wanted` nodes, and then so many new ones that promise most, best first.
    """
    nodes, room, done = len(steps.masks), len(wanted) + count * len(queries), 0
    rows, found = np.empty(room, np.int64), np.empty(room, np.int64)
    columns, table = np.zeros((room, COLUMNS), np.float32), np.empty((nodes, COLUMNS))
    fronts, known = _frontiers(nodes), np.full(nodes, -1, np.int32)
    slots, reached = np.full(nodes, -1, np.int32), np.empty(nodes, np.int32)
    for row in range(len(queries)):
        query, alive, size = queries[row], 0, 0
        fronts.nodes[0, 0], side = query[0], query[1] & 1
        for turn in range(trie.starts[query[1]], trie.starts[query[1] + 1]):
            depth = trie.depths[turn]
            if depth > alive + 1:
                continue
            ends = _expand(steps, fronts, depth, trie.ways[turn], query)
            alive = depth - (ends == 0)
            for place in range(0 if trie.rules[turn] == NO_RULE else ends):
                node = fronts.nodes[depth, place]
                if slots[node] < 0:
                    slots[node], reached[size], table[size] = size, node, 0
                    size += 1
                chances = fronts.chances[depth, place, side], fronts.chances[depth, place, 1 - side]
                _vote(table, slots[node], trie, turn, chances)
        own = wanted[starts[row] : starts[row + 1]]
        _mark_known(steps, query, known, row)
        known[own], promise = row, np.full((1, size), -np.inf, np.float32)
        for slot in range(size if count else 0):
            if known[reached[slot]] != row:
                promise[0, slot] = _promise(table, slot, side)
        best, scores = np.full((1, count), -1), np.full((1, count), -np.inf, np.float32)
        if count:
            keep_best(promise, best, scores)
        for node in np.concatenate((own, reached[best[0][best[0] >= 0]].astype(own.dtype))):
            rows[done], found[done] = row, node
            if slots[node] >= 0:
                columns[done] = table[slots[node]]
            done += 1
        slots[reached[:size]] = -1
    return rows[:done], found[:done], columns[:done]


@kernel
def _mark_near(steps: Steps, node: int, hops: int, away: Array, near: Array) -> int:
    """Set the hops from a node of those around it, list them in `near`, and return their count."""
    away[node], near[0], done, size = 0, node, 0, 1
    while done < size and away[near[done]] < hops:
        first, end = _run(steps, near[done], ANY_WAY)
        for other in steps.nodes[first : end if done == 0 or end - first <= _HUB else first]:
            if away[other] > hops:
                away[other], near[size] = away[near[done]] + 1, other
                size += 1
        done += 1
    return size


@kernel
def paths_between(steps: Steps, queries: Array, longest: int, base: int, fan: int) -> Array:
    """Return a code for each kind of path from each query's anchor to its answer.

    Its digits in this `base` are one more than the asked way and than each way of the path. A node
    with more than `fan` steps has an even sample of them tried, and any that ends the path.
    """
    hops, codes = longest // 2, [0][:0]
    away, near = np.full(len(steps.masks), hops + 1), np.zeros(len(steps.masks), np.int32)
    path, stack = np.zeros(longest + 1, np.int64), np.zeros((longest * fan + 2, 3), np.int64)
    for row in range(len(queries)):
        query, seen, tried, size = queries[row], {0}, 0, 1
        marked = _mark_near(steps, query[2], hops, away, near)
        stack[0] = query[0], 0, query[1] + 1
        while size and tried < _MOST_TRIED:
            size -= 1
            node, depth, code = stack[size]
            path[depth] = node
            if away[node] == 1:  # from whichever end has fewer steps
                is_back = _degree_of(steps, query[2]) < _degree_of(steps, node)
                start, goal = (query[2], node) if is_back else (node, query[2])
                for step in range(steps.starts[start], steps.starts[start + 1]):
                    if steps.nodes[step] == goal and not _is_hidden(steps, start, step, query):
                        seen.add(code * base + (steps.ways[step] ^ is_back) + 1)
                tried += _degree_of(steps, start) // 8
            every = (_degree_of(steps, node) - 1) // fan + 1
            first, end = steps.starts[node] + row % max(every, 1), steps.starts[node + 1]
            for step in range(first, end if depth + 1 < longest else first, max(every, 1)):
                other, tried = np.int64(steps.nodes[step]), tried + 1
                if 0 < away[other] < longest - depth and other not in path[: depth + 1]:
                    stack[size] = other, depth + 1, code * base + steps.ways[step] + 1
                    size += 1
        away[near[:marked]] = hops + 1
        codes.extend([code for code in seen if code])
    return np.array(codes)


@inner_kernel
def _degree_of(steps: Steps, node: int) -> int:
    return int(steps.starts[node + 1] - steps.starts[node])
