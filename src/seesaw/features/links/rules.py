"""Path rules, such as "born in, then part of, so citizen of": mining them, and applying them."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, as_csr
from seesaw.features.links.factors import Factors
from seesaw.features.links.known import Links, Pairs
from seesaw.kernels import rules as kernels
from seesaw.kernels.rules import ANY_WAY, LONGEST, NO_RULE, WALK, Steps, Trie
from seesaw.kernels.threads import in_threads
from seesaw.runtime import Runtime

NO_WAY = -2  # after the end of a rule
_PRIOR = 5  # wrong answers that count against each rule, so that a rare one is not trusted
_LEAST_CONFIDENCE = 0.001
_MOST_FACTS = 40_000  # that rules are mined from, and that they are measured on
_FIRST_LOOK = 20  # queries of each way, after which rules that cost too much are dropped
_MOST_WORK = 80_000  # nodes that a fact's two queries may visit, which takes about a millisecond
_QUERIES_AT_ONCE = 512


class Rules(NamedTuple):
    paths: Array  # a row for each rule: the way that it predicts from a source, and its own ways
    confidences: Array  # from the source and from the target
    weights: Array

    @classmethod
    def of(cls, arrays: dict[str, Array]) -> Self:
        return cls(*(arrays[name] for name in cls._fields))

    def trie(self, ways: int, walks: int = 0) -> Trie:
        """Return the rules as read from either end, with walks of up to so many steps."""
        paths = np.full((ways * walks, self.paths.shape[1]), NO_WAY, np.int32)
        paths[:, 0], steps = np.arange(ways).repeat(walks), np.arange(self.paths.shape[1] - 1)
        paths[:, 1:][steps <= np.tile(np.arange(walks), ways)[:, None]] = ANY_WAY
        numbers = np.r_[np.tile(np.arange(len(self.paths)), 2), np.full(len(paths), WALK)]
        paths = np.vstack([self.paths, _reversed(self.paths), paths])
        columns = np.arange(paths.shape[1])
        beginnings = [np.where(columns <= depth, paths, NO_WAY) for depth in columns[:0:-1]]
        frame = pl.from_numpy(np.vstack(beginnings), orient="row")
        places = frame.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy()
        rows = frame.unique().sort(pl.all()).to_numpy()
        depths, rules = np.sum(rows[:, 1:] != NO_WAY, axis=1), np.full(len(rows), NO_RULE)
        rules[places[: len(paths)]] = numbers
        starts = np.searchsorted(rows[:, 0], np.arange(ways + 1))
        last = rows[np.arange(len(rows)), depths].astype(np.int64)
        return Trie(starts, last, depths, rules, *(np.array(own, float) for own in self[1:]))


class Facts:
    """The known links of all relations, as the kernels walk them."""

    def __init__(self, links: Links) -> None:
        records, self.ways, self.nodes = links.both_ways().records, 2 * links.relations, links.nodes
        rows = np.vstack([as_queries(records, side)[:, :3] for side in (0, 1)])
        nodes, ways, others = pl.from_numpy(rows, orient="row").unique().sort(pl.all()).to_numpy().T
        masks = np.zeros(self.nodes, np.int64)
        np.bitwise_or.at(masks, nodes, 1 << (ways & 63))
        starts = np.searchsorted(nodes, np.arange(self.nodes + 1))
        entries = np.ones(len(ways)), (nodes, ways)
        self.counts = as_csr(sp.coo_array(entries, shape=(self.nodes, self.ways)))
        ways, others, backs = np.array([ways, others, self.degrees(others, ways ^ 1)], np.int32)
        self.steps = Steps(starts, ways, others, backs, masks)

    def degrees(self, nodes: Array, ways: Array) -> Array:
        """Count the steps of each way from each node."""
        return np.asarray(self.counts[nodes, ways]) if len(nodes) else np.zeros(0)

    @cached_property
    def fit(self) -> Factors:
        """For a node and a way: how often nodes with its other ways have that one too."""
        has = as_csr(self.counts.astype(bool))
        together = (has.T @ has).toarray()
        shares = together / (together.diagonal() + _PRIOR)
        np.fill_diagonal(shares, 0)
        return Factors(has, shares)

    def mined(self, queries: Array, longest: int, most: int, runtime: Runtime) -> Rules:
        """Return up to so many rules for each way, which these known facts bear out."""
        base, advance = self.ways + 1, runtime.pace()
        longest = min(longest, LONGEST, int(62 / np.log2(base)) - 1)
        some = of_each_way(queries[queries[:, 1] % 2 == 0], _MOST_FACTS // 2)
        fan = int(10 ** (6 / max(longest, 3)))
        search = partial(kernels.paths_between, self.steps, longest=longest, base=base, fan=fan)
        found = np.concatenate([np.empty(0, int), *_in_parts(search, some, runtime.threads)])
        advance(0.2)
        codes, supports = np.unique(found, return_counts=True)
        order = np.argsort(-supports, kind="stable")[: np.count_nonzero(supports > 1)]
        paths = _paths_of(codes[order], base, longest)
        is_common = turns(paths[:, 0]) < most
        paths, supports = paths[is_common], supports[order][is_common]
        queries = of_each_way(queries, 2 * _MOST_FACTS)
        is_first = turns(queries[:, 1]) < _FIRST_LOOK
        totals = self._totals(paths, queries[is_first], runtime)
        ways, looked = paths[:, 0], np.bincount(queries[is_first, 1], minlength=self.ways)
        shares = supports / np.bincount(some[:, 1], minlength=self.ways)[ways]
        is_hopeful = _worth_following(ways, shares, totals / looked[ways, None, None])
        advance(0.3)
        paths = paths[is_hopeful]
        totals = totals[is_hopeful] + self._totals(paths, queries[~is_first], runtime)
        answers, right, squares, chances, _ = np.moveaxis(totals, 2, 0)
        trust = (right - 1).clip(0) / right.clip(1)  # one was the reason for looking at it
        confidences, weights = trust * right / (answers + _PRIOR), trust * chances / (squares + 0.5)
        kept = confidences.max(axis=1) > _LEAST_CONFIDENCE
        return Rules(paths[kept], confidences[kept].astype("f"), weights[kept].astype("f"))

    def _totals(self, paths: Array, queries: Array, runtime: Runtime) -> Array:
        trie = Rules(paths, *np.ones((2, len(paths), 2))).trie(self.ways)
        measure = partial(kernels.measure_rules, self.steps, trie)
        return sum(_in_parts(measure, queries, runtime.threads), np.zeros((len(paths), 2, 5)))

    def fired(self, rules: Rules, query: Array) -> Array:
        """Return the rules that lead from a query's anchor to its answer, the surest first."""
        totals = kernels.measure_rules(self.steps, rules.trie(self.ways), query[None])
        found = np.flatnonzero(totals[:, 0, 1])
        return np.asarray(found[np.argsort(-rules.confidences[found, 0], kind="stable")])

    def path(self, rule: Array, anchor: int, answer: int) -> list[int] | None:
        """Return the nodes of one path from the anchor to the answer along a rule's own ways.

        It visits no node twice, or else it is only a shorter rule with a detour.
        """
        (starts, ways, nodes, *_), paths = self.steps, {anchor: [anchor]}
        for way in rule[rule != NO_WAY]:
            paths = {
                other: [*path, other]
                for node, path in paths.items()
                for own in [slice(starts[node], starts[node + 1])]
                for other in nodes[own][ways[own] == way].tolist()
                if other not in path
            }
        return paths.get(answer)


def as_queries(pairs: Pairs, side: int, hides_all: Array | bool = False) -> Array:
    """Return the queries that ask from this side of each link for its other end."""
    anchors, answers = pairs.ends[:, side], pairs.ends[:, 1 - side]
    columns = anchors, 2 * pairs.relations + side, answers, np.broadcast_to(hides_all, len(pairs))
    return np.column_stack(columns).astype(np.int64)


def of_each_way(queries: Array, most: int) -> Array:
    """Return the first few queries of each way, about so many in all, in the order of the ways."""
    own = turns(queries[:, 1])
    kept = queries[own <= np.sort(own)[:most].max(initial=0)]
    return np.asarray(kept[np.argsort(kept[:, 1], kind="stable")])


def _worth_following(ways: Array, shares: Array, usual: Array) -> Array:
    """Return which rules give most for their work, given the share of facts that each explains."""
    precisions = (shares / usual[:, :, 0].min(axis=1).clip(1e-9)).clip(max=1)
    work = usual[:, :, 4].sum(axis=1) + 10
    rules = pl.DataFrame({"way": ways, "work": work, "worth": shares * precisions**0.5 / work})
    spent = rules.select(pl.col("work").cum_sum().over("way", order_by=-pl.col("worth")))
    return np.asarray((spent["work"].to_numpy() < _MOST_WORK) & (precisions > _LEAST_CONFIDENCE))


def turns(groups: Array, keys: Array | None = None) -> Array:
    """Return how many before each are of its group, as they stand or in the order of the keys."""
    frame = pl.DataFrame({"group": groups, "key": np.arange(len(groups)) if keys is None else keys})
    return frame.select(pl.col("key").rank("ordinal").over("group") - 1)["key"].to_numpy()


def _in_parts(work: Callable[[Array], Array], queries: Array, threads: int) -> Iterator[Array]:
    parts = np.array_split(queries, len(queries) // _QUERIES_AT_ONCE + 1)
    return in_threads(work, parts, threads)


def _paths_of(codes: Array, base: int, longest: int) -> Array:
    digits = codes[:, None] // base ** np.arange(longest, -1, -1) % base
    order = np.argsort(digits == 0, axis=1, kind="stable")
    digits = np.take_along_axis(digits, order, axis=1)
    return np.where(digits > 0, digits - 1, NO_WAY).astype(np.int32)


def _reversed(paths: Array) -> Array:
    """Return the same rules as they are read from the other end."""
    back = paths[:, :0:-1]
    back = np.take_along_axis(back, np.argsort(back == NO_WAY, axis=1, kind="stable"), axis=1)
    turned = np.column_stack([paths[:, 0], back])
    return np.where(turned == NO_WAY, NO_WAY, turned ^ 1)
