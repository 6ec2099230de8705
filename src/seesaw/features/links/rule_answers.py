"""What the rules say of pairs: their columns, and scores for lists and pairs from those."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from seesaw.arrays import Array
from seesaw.features.links.known import SOURCE, TARGET, Links, Pairs
from seesaw.features.links.rules import Facts, Rules
from seesaw.features.named import Names
from seesaw.kernels.jit import thread_count
from seesaw.kernels.rules import follow_rules
from seesaw.kernels.threads import in_threads

FLOOR = -12.0  # no candidate scores less, and all else does
_PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Found:
    """Some answers to some queries."""

    queries: Array  # the number of each one's query
    places: Array  # among its query's answers, of which the most promising come first
    pairs: Pairs
    columns: Array

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


class RuleAnswers:
    """The rules on some links. A query is an anchor and a way."""

    def __init__(self, links: Links, rules: Rules, count: int) -> None:
        self.links, self.facts, self._count = links, Facts(links), count
        walks = rules.paths.shape[1] - 1
        self._trie = rules.trie(self.facts.ways, walks * (walks > 1))

    def _followed(self, queries: Array, starts: Array, wanted: Array, count: int) -> Found:
        asked = np.column_stack([queries, np.full(len(queries), -1), np.zeros(len(queries), int)])
        given = self.facts.steps, self._trie, asked, starts, wanted.astype(np.int64), count
        rows, nodes, columns = follow_rules(*given)
        anchors, ways = queries[rows].T
        pairs = Pairs(np.column_stack([anchors, anchors]), ways // 2).with_ends(1 - ways % 2, nodes)
        firsts, sizes = np.searchsorted(rows, rows), np.bincount(rows)[rows]
        return Found(
            rows, (np.arange(len(rows)) - firsts - np.diff(starts)[rows]) % sizes, pairs, columns
        )

    def candidates(self, queries: Array, further: Array | None = None) -> Found:
        """Return the most promising answers, each way's commonest, and any `further` nodes."""
        wanted = self.facts.usual[queries[:, 1]]
        wanted = np.sort(wanted if further is None else np.hstack([wanted, further]), axis=1)
        kept = np.diff(wanted, axis=1, prepend=-1) > 0
        starts = np.r_[0, np.cumsum(kept.sum(axis=1))]
        return self._followed(queries, starts, wanted[kept], self._count)

    def of_pairs(self, way: int, anchors: Array, others: Array) -> Found:
        """Return these very pairs, whose anchors are sorted."""
        distinct, starts = np.unique(anchors, return_index=True)
        queries = np.column_stack([distinct, np.full(len(distinct), way)])
        return self._followed(queries, np.r_[starts, len(anchors)], others, 0)

    @cached_property
    def _of_ways(self) -> Array:
        """How many facts each way has, and how many nodes have it."""
        counts = self.facts.counts
        return np.column_stack([counts.sum(axis=0), counts.astype(bool).sum(axis=0)]).clip(1)

    def table(self, found: Found, names: Names) -> Array:
        """Return a row for each answer, which is the same from whichever end it was asked."""
        columns = {"rules": found.columns, "relation": found.pairs.relations[:, None]}
        for side, name in ((SOURCE, "source"), (TARGET, "target")):
            codes = found.pairs.ends[:, side] * self.facts.ways + 2 * found.pairs.relations + side
            distinct, which = np.unique(codes, return_inverse=True)
            columns[name] = self._of_ends(*np.divmod(distinct, self.facts.ways))[which]
        return names.matrix(columns)

    def _of_ends(self, nodes: Array, ways: Array) -> Array:
        facts, (total, holders) = self.facts, self._of_ways[ways].T
        own = facts.degrees(nodes, ways)
        kinds = np.diff(facts.counts.indptr)[nodes] - (own > 0)
        others = np.diff(facts.steps.starts)[nodes] - own
        fit = facts.fit.pairs(nodes, ways) / kinds.clip(1)
        return np.column_stack([own, others, own / total, fit, total / holders]).astype(np.float32)


class RuleScores:
    """One relation's scores. A list has them for its candidates, and popularity below those."""

    def __init__(
        self, answers: RuleAnswers, relation: int, score: Callable[[Found], Array]
    ) -> None:
        self._answers, self._relation, self._score = answers, relation, score
        self._nodes = [answers.links.candidates(relation, side) for side in (SOURCE, TARGET)]

    def lists(self, side: int, rows: Array) -> Array:
        answers, way = self._answers, 2 * self._relation + side
        queries = np.column_stack([self._nodes[side][rows], np.full(len(rows), way)])
        found = answers.candidates(queries)
        places = answers.links.places(self._relation, 1 - side)[found.pairs.ends[:, 1 - side]]
        counts = answers.facts.counts[:, [way ^ 1]].toarray().ravel()[self._nodes[1 - side]]
        block = np.tile((FLOOR - 1 / (1 + np.log1p(counts))).astype(np.float32), (len(rows), 1))
        found, places = found[places >= 0], places[places >= 0]
        block[found.queries, places] = np.maximum(self._score(found), FLOOR)
        return block

    def pairs(self, sources: Array, targets: Array) -> Array:
        # Following the rules is most of the work, so they start from the end with fewer nodes.
        side = int(np.count_nonzero(np.bincount(targets)) < np.count_nonzero(np.bincount(sources)))
        ends = self._nodes[SOURCE][sources], self._nodes[TARGET][targets]
        order, scores = np.argsort(ends[side], kind="stable"), np.empty(len(sources), np.float32)

        def some(rows: Array) -> Array:
            way = 2 * self._relation + side
            return self._score(self._answers.of_pairs(way, ends[side][rows], ends[1 - side][rows]))

        parts = np.array_split(order, len(order) // _PAIRS_AT_ONCE + 1)
        scores[order] = np.concatenate(list(in_threads(some, parts, thread_count())))
        return scores
