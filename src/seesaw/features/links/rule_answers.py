"""What the rules say of pairs: their columns, and scores for lists and pairs from those."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from seesaw.arrays import Array
from seesaw.features.links.factors import take_best
from seesaw.features.links.known import SOURCE, TARGET, Links, Lists, Pairs
from seesaw.features.links.rules import Facts, Rules
from seesaw.features.links.scorers import LinkScorer, new_links_of
from seesaw.features.named import Names
from seesaw.kernels.jit import thread_count
from seesaw.kernels.rules import follow_rules
from seesaw.kernels.threads import in_threads

_NEAREST = 40  # candidates that the vectors name
_PAIRS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Found:
    """Some answers to some queries."""

    queries: Array  # the number of each one's query
    places: Array  # among its query's answers, of which the most promising come first
    pairs: Pairs
    columns: Array
    priors: Array  # the scores by the vectors, or zeros

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


class RuleAnswers:
    """The rules on some links, and perhaps a model of vectors. A query is an anchor and a way."""

    def __init__(
        self, links: Links, rules: Rules, count: int, vectors: LinkScorer | None = None
    ) -> None:
        self.links, self.facts, self._count, self.vectors = links, Facts(links), count, vectors
        walks = rules.paths.shape[1] - 1
        self._trie = rules.trie(self.facts.ways, walks * (walks > 1))

    def _followed(self, queries: Array, starts: Array, wanted: Array, count: int) -> Found:
        asked = np.column_stack([queries, np.full(len(queries), -1), np.zeros(len(queries), int)])
        given = self.facts.steps, self._trie, asked, starts, wanted.astype(np.int64), count
        rows, nodes, columns = follow_rules(*given)
        anchors, ways = queries[rows].T
        pairs = Pairs(np.column_stack([anchors, anchors]), ways // 2).with_ends(1 - ways % 2, nodes)
        places = np.arange(len(rows)) - np.searchsorted(rows, rows) - np.diff(starts)[rows]
        return Found(rows, places % np.bincount(rows)[rows], pairs, columns, np.zeros(len(rows)))

    def candidates(self, lists: Lists, further: Array | None = None) -> tuple[Found, Array]:
        """Return the most promising answers, with any `further` nodes, and a rough order of all."""
        (relation, side, anchors), way = lists, 2 * lists.relation + lists.side
        others = self.links.candidates(relation, 1 - side)
        if self.vectors:
            block = np.asarray(self.vectors(lists), np.float32)
        else:
            counts = self.facts.counts[:, [way ^ 1]].toarray().ravel()[others]
            block = np.tile(np.log1p(counts, dtype=np.float32), (len(anchors), 1))
        new_links_of(self.links, relation, side)(free := block.copy(), anchors)
        wanted = np.append(others, -1)[take_best(free, _NEAREST)]
        wanted = np.sort(wanted if further is None else np.hstack([wanted, further]), axis=1)
        kept = np.diff(wanted, axis=1, prepend=-1) > 0
        starts = np.r_[0, np.cumsum(kept.sum(axis=1))]
        queries = np.column_stack([anchors, np.full(len(anchors), way)])
        found = self._followed(queries, starts, wanted[kept], self._count)
        found = found[self.links.is_possible(found.pairs)]
        if self.vectors:
            found = replace(found, priors=block[found.queries, self.places(found, side)])
        return found, block

    def places(self, found: Found, side: int) -> Array:
        """Return the answers' places among the candidates of their one relation."""
        relation = int(found.pairs.relations[:1].sum())
        return np.asarray(self.links.places(relation, 1 - side)[found.pairs.ends[:, 1 - side]])

    def of_pairs(self, way: int, anchors: Array, others: Array) -> Found:
        """Return these very pairs, whose anchors are sorted."""
        distinct, starts = np.unique(anchors, return_index=True)
        queries = np.column_stack([distinct, np.full(len(distinct), way)])
        found = self._followed(queries, np.r_[starts, len(anchors)], others, 0)
        return replace(found, priors=self.vectors(found.pairs)) if self.vectors else found

    @cached_property
    def _of_ways(self) -> Array:
        """How many facts each way has, and how many nodes have it."""
        counts = self.facts.counts
        return np.column_stack([counts.sum(axis=0), counts.astype(bool).sum(axis=0)]).clip(1)

    def table(self, found: Found, names: Names) -> Array:
        """Return a row for each answer, which is the same from whichever end it was asked."""
        columns = {"rules": found.columns, "relation": found.pairs.relations[:, None]}
        columns["vectors"] = found.priors[:, None]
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
    """One relation's scores. A list has them for its candidates, and a rough order below those."""

    def __init__(
        self, answers: RuleAnswers, relation: int, score: Callable[[Found], Array]
    ) -> None:
        self._answers, self._relation, self._score = answers, relation, score
        self._nodes = [answers.links.candidates(relation, side) for side in (SOURCE, TARGET)]

    def lists(self, side: int, rows: Array) -> Array:
        found, block = self._answers.candidates(
            Lists(self._relation, side, self._nodes[side][rows])
        )
        scores, least = self._score(found), np.zeros(len(rows))
        np.minimum.at(least, found.queries, scores)
        block += (least - block.max(axis=1) - 1)[:, None].astype(np.float32)
        block[found.queries, self._answers.places(found, side)] = scores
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
