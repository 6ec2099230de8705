"""Each node's best new links by a model's own score, without storing every pair.

A model that scores whole lists is asked for all of them, block by block. One that scores pair by
pair is asked about candidates: first the nodes nearby, alike and often suggested, and then, round
by round, those near the best so far. A sample of lists is scored in full, to measure the recall.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, undirected
from seesaw.features.links.factors import Factors, best_of
from seesaw.features.links.known import SOURCE, Links, Lists, Pairs
from seesaw.features.links.scorers import LinkScorer, anchored, by_relation, in_blocks, new_links_of
from seesaw.kernels.paths import nearby

MOST_CELLS = 2e10  # for a model that scores whole lists; beyond that, it too gets candidates
_EVERY_PAIR = 1_500_000  # up to so many pairs, scoring them all is about as quick as a search
_MOST_PAIRS = 16_000_000  # of a search, unless its first round alone has more
_MOST_TO_MATCH = 1e9  # pairs of vectors
_SAMPLED_PAIRS, _SAMPLED_LISTS = 1_500_000, (4, 200)
_ENOUGH_RECALL = 0.985
_ROUNDS = 12
_ANCHORS_AT_ONCE = 1 << 13


@dataclass(frozen=True)
class Suggestions:
    lists: Lists
    others: Array  # anchors x places, best first, with -1 where there are no more
    scores: Array
    recall: float | None = None  # if it came from candidates: the share of the true best found
    sampled: int = 0  # the lists on which that was measured

    def flat(self) -> tuple[Pairs, Array]:
        is_there = (self.others >= 0).ravel()
        return anchored(self.lists, self.others)[is_there], self.scores.ravel()[is_there]


def pairs_to_score(anchors: int, width: int, top: int) -> int:
    """Estimate how many pairs it takes to make so many lists pair by pair."""
    if anchors * width <= _EVERY_PAIR:
        return anchors * width
    search = max(min(anchors * min(30 * top, width), _MOST_PAIRS), 4 * top * anchors)
    return search + _sample_size(anchors, width) * width


def _sample_size(anchors: int, width: int) -> int:
    return min(int(np.clip(_SAMPLED_PAIRS // width, *_SAMPLED_LISTS)), anchors)


def exact(scorer: LinkScorer, links: Links, lists: Lists, top: int, threads: int) -> Suggestions:
    """Return the best of every candidate for each anchor."""
    others = links.candidates(lists.relation, 1 - lists.side)
    strike_known = new_links_of(links, lists.relation, lists.side)

    def best(rows: slice) -> tuple[Array, Array]:
        block = scorer(lists._replace(anchors=lists.anchors[rows]))
        strike_known(block, lists.anchors[rows])
        return best_of(block, top)

    found = in_blocks(best, len(lists.anchors), len(others), threads)
    places, scores = map(np.vstack, zip(*found, strict=True))
    return Suggestions(lists, np.where(places < 0, -1, others[places]), scores)


def searched(
    scorer: LinkScorer,
    links: Links,
    lists: Lists,
    top: int,
    threads: int,
    vectors: Callable[[], Array | None],
) -> Suggestions:
    """Return the best that a search finds for each anchor, or of all if those are few."""
    anchors, width = lists.anchors, len(links.candidates(lists.relation, 1 - lists.side))
    if len(anchors) * width <= _EVERY_PAIR or width <= 30 * top:
        return exact(scorer, links, lists, top, threads)
    drawn = np.random.default_rng(0).permutation(len(anchors))[: _sample_size(len(anchors), width)]
    truth = exact(scorer, links, lists._replace(anchors=anchors[drawn]), top, threads)
    search = _Search(scorer, links, lists, top)
    search.offer(_best_linked(links, lists, top, threads))
    if len(anchors) * width <= _MOST_TO_MATCH and (given := vectors()) is not None:
        search.offer(_most_alike(given, links, lists, 2 * top, threads))
    wanted, recall = truth.others >= 0, 0.0
    for turn in range(1, _ROUNDS + 1):
        search.look_around(3 * top * turn)
        # A candidate that ties with one of the true best is as good as that one.
        bars = np.where(wanted, truth.scores, np.inf).min(axis=1, keepdims=True)
        is_right = search.scores[drawn, :top] >= bars - 1e-5 * (1 + np.abs(bars))
        recall = float(is_right.sum() / wanted.sum()) if wanted.any() else 1.0
        if recall >= _ENOUGH_RECALL or search.spent + 3 * top * len(anchors) > _MOST_PAIRS:
            break
        search.offer_favourites(top * turn)
    return Suggestions(lists, search.others[:, :top], search.scores[:, :top], recall, len(drawn))


def _best_linked(links: Links, lists: Lists, count: int, threads: int) -> Array:
    """Return for each anchor the best linked candidates that it is not linked to."""
    known = links.matrix(lists.relation)
    known = known if lists.side == SOURCE else as_csr(known.T)
    best = np.argsort(-np.bincount(known.indices, minlength=known.shape[1]), kind="stable")
    best, rows = best[: 10 * count], links.places(lists.relation, lists.side)[lists.anchors]
    others, taken = links.candidates(lists.relation, 1 - lists.side)[best], known[:, best]

    def first_free(part: slice) -> Array:
        return np.asarray(others[best_of(-taken[rows[part]].toarray(), count)[0]])

    return np.vstack(list(in_blocks(first_free, len(rows), len(best), threads)))


def _most_alike(vectors: Array, links: Links, lists: Lists, count: int, threads: int) -> Array:
    vectors = vectors - vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    sources, targets = (vectors[links.candidates(lists.relation, side)] for side in (0, 1))
    cosines = Factors(sources, targets)
    return exact(
        by_relation(links, lambda _: cosines, is_symmetric=True), links, lists, count, threads
    ).others


class _Search:
    """The best candidates of each anchor so far, and the pairs that have been scored."""

    def __init__(self, scorer: LinkScorer, links: Links, lists: Lists, top: int) -> None:
        self.scorer, self.links, self.lists, self.spent = scorer, links, lists, 0
        self.others = np.full((len(lists.anchors), top), -1)
        self.scores = np.full(self.others.shape, -np.inf, np.float32)
        self._seen: dict[int, Array] = {}
        self._graph = self._joining(links.records.ends)

    def _joining(self, ends: Array) -> Sparse:
        shape = self.links.nodes, self.links.nodes
        return undirected(as_csr(sp.coo_array((np.ones(len(ends)), tuple(ends.T)), shape=shape)))

    def offer(self, others: Array, first: int = 0) -> None:
        """Score those of these candidates that are new, for the anchors from the `first` on."""
        for start in range(0, len(others), _ANCHORS_AT_ONCE):
            self._offer_part(others[start : start + _ANCHORS_AT_ONCE], first + start)

    def _offer_part(self, others: Array, first: int) -> None:
        links, part = self.links, slice(first, first + len(others))
        others = np.sort(others, axis=1)
        pairs = anchored(self.lists._replace(anchors=self.lists.anchors[part]), others)
        codes = (np.arange(len(others))[:, None] * links.nodes + others).ravel()
        seen = self._seen.get(first, np.array([np.iinfo(np.int64).max]))
        is_new = ((others >= 0) & (np.diff(others, axis=1, prepend=-1) > 0)).ravel()
        is_new &= seen[np.searchsorted(seen, codes)] != codes
        is_new[is_new] = links.is_possible(pairs[is_new]) & ~links.holds(pairs[is_new])
        self._seen[first] = np.sort(np.concatenate([seen, codes[is_new]]), kind="stable")
        self.spent += int(is_new.sum())
        scores = np.full(len(codes), -np.inf, np.float32)
        scores[is_new] = self.scorer(pairs[is_new])
        both = np.hstack([self.scores[part], scores.reshape(others.shape)])
        places, self.scores[part] = best_of(both, self.others.shape[1])
        nodes = np.take_along_axis(np.hstack([self.others[part], others]), places, axis=1)
        self.others[part] = np.where(places < 0, -1, nodes)

    def look_around(self, count: int) -> None:
        """Offer the nodes that most short paths reach, over edges and over the best so far."""
        anchors, graph, links = self.lists.anchors, self._graph, self.links
        if self.spent > 4 * self.others.size:  # before that, the best so far say little
            found = Suggestions(self.lists, self.others, self.scores).flat()[0]
            graph = as_csr(graph + (chosen := self._joining(found.ends)))
            self.offer(_first_of_rows(chosen[anchors], count))
        # The kernel passes over the nodes that have the anchor's mark.
        is_other = links.places(self.lists.relation, 1 - self.lists.side) >= 0
        marks = np.empty(0, np.int8) if is_other[anchors].any() else is_other.astype(np.int8)
        for first in range(0, len(anchors), _ANCHORS_AT_ONCE):
            own = anchors[first : first + _ANCHORS_AT_ONCE]
            near = np.full((len(own), count), -1)
            nearby(graph.indptr, graph.indices, marks, own, near)
            self.offer(near, first)

    def offer_favourites(self, count: int) -> None:
        """Offer everyone the nodes that are in the most lists."""
        listed = np.bincount(self.others[self.others >= 0], minlength=self.links.nodes)
        best = np.argsort(-listed, kind="stable")[:count]
        self.offer(np.broadcast_to(best, (len(self.others), len(best))))


def _first_of_rows(matrix: Sparse, count: int) -> Array:
    places = matrix.indptr[:-1, None] + np.arange(count)
    found = np.append(matrix.indices, -1)[np.minimum(places, matrix.nnz)]
    return np.where(places < matrix.indptr[1:, None], found, -1)
