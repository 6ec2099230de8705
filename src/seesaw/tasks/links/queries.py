"""Ranking held-out links against every candidate, and the metrics that follow from the ranks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, row_of_entries, unique
from seesaw.errors import DivergedError
from seesaw.features.links.factors import best_of
from seesaw.features.links.known import SOURCE, TARGET, Links, Lists, Pairs
from seesaw.features.links.scorers import LinkScorer, in_blocks
from seesaw.kernels.ranking import rank_among
from seesaw.runtime import Runtime
from seesaw.tasks.metrics import k_of

Found = TypeVar("Found")

_LEAST_QUERIES = 1000


@dataclass(frozen=True)
class Block:
    """Some queries of one relation and side. All but `lists` counts by the block's own rows."""

    lists: Lists
    others: Array  # the candidates
    answers: tuple[Array, Array]  # rows and places
    struck: tuple[Array, Array]  # known links, and a node with itself

    def scores(self, scorer: LinkScorer) -> Array:
        block = np.ascontiguousarray(scorer(self.lists), np.float32)
        if not np.isfinite(block[self.answers]).all():
            raise DivergedError("a score")
        return block


@dataclass(frozen=True)
class Queries:
    """Each asks for the other end of a relation, given the anchor at one end.

    The examples are the queries, or for the MRR their answers.
    """

    keys: Array  # queries x 3, in order: the relation, the anchor's side and the anchor
    answers: Sparse  # queries x nodes
    known: Sparse  # likewise, the links that are filtered out of the ranking
    metric: str

    @classmethod
    def of(cls, held: Links, known: Links, metric: str) -> Self:
        """Return the queries that the `held` links answer. The `known` ones are filtered out."""
        known = known[:0] if known.has_repeats else known
        is_both = k_of(metric) is None and not (held.is_bipartite or held.is_symmetric)
        sides = (SOURCE, TARGET) if is_both else (SOURCE,)
        codes = unique(_query_codes(held, sides)[0])

        def by_query(links: Links) -> Sparse:
            own, others = _query_codes(links, sides)
            kept = np.isin(own, codes)
            entries = np.ones(kept.sum()), (np.searchsorted(codes, own[kept]), others[kept])
            return as_csr(sp.coo_array(entries, shape=(len(codes), links.nodes)))

        groups, anchors = np.divmod(codes, held.nodes)
        keys = np.column_stack([*np.divmod(groups, 2), anchors])
        return cls(keys, by_query(held), by_query(known), metric)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Array) -> Self:
        answers, known = self.answers[rows], self.known[rows]
        return replace(self, keys=self.keys[rows], answers=answers, known=known)

    @property
    def k(self) -> int | None:
        return k_of(self.metric)

    @property
    def num_examples(self) -> int:
        return len(self) if self.k else int(self.answers.nnz)

    @property
    def pairs(self) -> Pairs:
        """The link of each answer."""
        relations, sides, anchors = self.keys[row_of_entries(self.answers)].T
        twice = Pairs(np.column_stack([anchors, anchors]), relations)
        return twice.with_ends(1 - sides, self.answers.indices)

    def widths(self, links: Links) -> Array:
        """Count the candidates of each query."""
        counts = [[len(links.candidates(r, 1 - s)) for s in (0, 1)] for r in range(links.relations)]
        return np.asarray(np.array(counts)[self.keys[:, 0], self.keys[:, 1]])

    def sampled(self, links: Links, cells: float) -> Self:
        """Return a random part with about so many candidates in all, if there are more."""
        count = max(int(cells / max(self.widths(links).sum(), 1) * len(self)), _LEAST_QUERIES)
        return self[np.sort(np.random.default_rng(0).permutation(len(self))[:count])]

    def each_block(
        self, work: Callable[[Block], Found], links: Links, runtime: Runtime
    ) -> Iterator[Found]:
        """Yield the work on each block, and give up as soon as it is plain that it will be late."""
        starts = np.flatnonzero(np.diff(2 * self.keys[:, 0] + self.keys[:, 1], prepend=-1))
        advance, done = runtime.unheard().pace(), 0
        for first, last in zip(starts, [*starts[1:], len(self)], strict=False):
            group = self[np.arange(first, last)]

            def on_rows(rows: slice, group: Queries = group) -> tuple[int, Found]:
                block = group[np.arange(rows.start, rows.stop)]._block(links)
                return rows.stop - rows.start, work(block)

            width = len(links.candidates(group.keys[0, 0], 1 - group.keys[0, 1]))
            for count, found in in_blocks(on_rows, len(group), width, runtime.threads):
                if done:  # the first block also builds the model
                    advance((done + count) / len(self))
                else:
                    advance = runtime.unheard().pace()
                done += count
                yield found

    def _block(self, links: Links) -> Block:
        (relation, side), anchors = self.keys[0, :2].tolist(), self.keys[:, 2]
        places = links.places(relation, 1 - side)
        loops = np.flatnonzero((places[anchors] >= 0) & ~links.has_loops[relation])
        rows = np.concatenate([row_of_entries(self.known), loops])
        return Block(
            Lists(relation, side, anchors),
            links.candidates(relation, 1 - side),
            (row_of_entries(self.answers), places[self.answers.indices]),
            (rows, places[np.concatenate([self.known.indices, anchors[loops]])]),
        )

    def scored(self, scorer: LinkScorer, links: Links, runtime: Runtime) -> Array:
        """Return a row for each example: its value by the metric, and then any list of nodes."""
        k = min(self.k or 0, links.nodes)

        def ranked(block: Block) -> tuple[Array, Array]:
            scores = block.scores(scorer)
            own, listed = scores[block.answers], np.full((len(scores), k), -1)
            scores[block.struck] = -np.inf
            if k:
                places = best_of(scores, k)[0]
                listed[:, : places.shape[1]] = np.where(places < 0, -1, block.others[places])
            scores[block.answers], ranks = -np.inf, np.empty(len(own))
            rank_among(scores, block.answers[0], own, ranks)
            return ranks, listed

        if not len(self):
            return np.empty((0, 1 + k))
        ranks, listed = map(
            np.concatenate, zip(*self.each_block(ranked, links, runtime), strict=True)
        )
        values = self.values(ranks)
        return np.column_stack([values, listed]) if k else values[:, None]

    def values(self, ranks: Array) -> Array:
        """Return each example's value, from each answer's rank among the wrong candidates."""
        if (k := self.k) is None:
            return np.asarray(1 / ranks)
        rows, counts = row_of_entries(self.answers), np.diff(self.answers.indptr)
        # In a list, an answer also stands behind the answers that are better than it.
        turns = np.arange(len(rows)) - self.answers.indptr[rows]
        places = ranks[np.lexsort((ranks, rows))] + turns
        if self.metric.startswith("recall"):
            return np.asarray(np.bincount(rows, places <= k) / counts)
        found, ideal = ((at <= k) / np.log2(1 + at) for at in (places, turns + 1))
        return np.asarray(np.bincount(rows, found) / np.bincount(rows, ideal))

    def by_chance(self, links: Links) -> Array:
        """Return the value that each example expects from a random order."""
        counts, relations, sides, anchors = np.diff(self.answers.indptr), *self.keys.T
        is_listed = np.where(
            sides, links.fits(relations, 0, anchors), links.fits(relations, 1, anchors)
        )
        free = self.widths(links) - np.diff(self.known.indptr)
        free = free - (is_listed & ~links.has_loops[relations])
        places = np.arange(1, links.nodes + 1)
        if (k := self.k) is None:
            negatives = np.repeat(free - counts, counts)
            return np.asarray(np.cumsum(1 / places)[negatives] / (negatives + 1))
        shown = np.minimum(free, k)
        if self.metric.startswith("recall"):
            return np.asarray(shown / free)
        gains = np.cumsum(1 / np.log2(1 + places))
        return np.asarray(counts / free * gains[shown - 1] / gains[np.minimum(counts, k) - 1])


def _query_codes(links: Links, sides: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the query that each record answers from each of these sides, and the answer."""
    records = links.both_ways().records
    codes = [(2 * records.relations + s) * links.nodes + records.ends[:, s] for s in sides]
    return np.concatenate(codes), np.concatenate([records.ends[:, 1 - s] for s in sides])
