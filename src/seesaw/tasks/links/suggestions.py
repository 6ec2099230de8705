"""Each node's best new links by a model's own score, without storing every pair.

A model that scores whole lists is asked for all of them, block by block. One that scores pair by
pair is asked about candidates: those that a quick imitation of it puts first, and those nearby or
near the best so far. A sample of lists is scored in full, and the search widens until it finds
nearly all of their best.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, undirected
from seesaw.features.links.factors import best_of
from seesaw.features.links.imitation import imitation, usual_scores
from seesaw.features.links.known import Links, Lists, Pairs
from seesaw.features.links.scorers import LinkScorer, anchored, in_blocks, new_links_of
from seesaw.kernels.paths import nearby

MOST_CELLS = 2e10  # for a model that scores whole lists; beyond that, it too gets candidates
_EVERY_PAIR = 1_500_000  # up to so many pairs, scoring them all is about as quick as a search
_MOST_PAIRS = 20_000_000  # of a search, unless its first round alone has more
_MOST_TO_MATCH = 1e9  # pairs of vectors
_SAMPLED_PAIRS, _SAMPLED_LISTS = 1_500_000, (4, 200)
_ENOUGH_RECALL, _LEAST_RECALL = 0.98, 0.965
_WIDTHS, _MOST_GUESSED = (
    (2, 4, 8, 16, 32, 50),
    1000,
)  # each round's candidates, for each place in a list
_WIDEST_AROUND = 8  # beyond that, the imitation finds more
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
    views: Callable[[], list[Array]],
) -> Suggestions:
    """Return the best that a search finds for each anchor, or of all if those are few."""
    anchors, width = lists.anchors, len(links.candidates(lists.relation, 1 - lists.side))
    if len(anchors) * width <= _EVERY_PAIR or width <= 30 * top:
        return exact(scorer, links, lists, top, threads)
    drawn = np.random.default_rng(0).permutation(len(anchors))[: _sample_size(len(anchors), width)]
    sample = lists._replace(anchors=anchors[drawn])
    block = np.asarray(scorer(sample), np.float32)
    new_links_of(links, lists.relation, lists.side)(block, sample.anchors)
    best = best_of(block, top)[1]
    # A candidate that ties with one of the true best is as good as that one.
    bars = np.where(best > -np.inf, best, np.inf).min(axis=1, keepdims=True)
    bars, wanted = bars - 1e-5 * (1 + np.abs(bars.clip(max=1e30))), np.sum(best > -np.inf)
    if is_imitated := len(anchors) * width <= _MOST_TO_MATCH:
        guess = imitation(links, sample, block, views(), top)
        ranked = exact(guess, links, lists, min(top * _WIDTHS[-1], _MOST_GUESSED), threads).others
    else:
        ranked = _favourites(links, lists, block, top * _WIDTHS[-1])
    search, recall = _Search(scorer, links, lists, top), 0.0
    for narrower, wider in pairwise((0, *_WIDTHS)):
        search.offer(ranked[:, narrower * top : wider * top])
        if wider <= _WIDEST_AROUND or not is_imitated:
            search.look_around(wider * top)
        recall = float(np.sum(search.scores[drawn] >= bars) / wanted) if wanted else 1.0
        if recall >= _ENOUGH_RECALL or 2 * search.spent > _MOST_PAIRS:
            break
    if recall < _LEAST_RECALL and len(anchors) * width <= _MOST_PAIRS // 2:
        return exact(scorer, links, lists, top, threads)
    return Suggestions(lists, search.others[:, :top], search.scores[:, :top], recall, len(drawn))


def _favourites(links: Links, lists: Lists, block: Array, count: int) -> Array:
    """Return for every anchor alike the candidates that did best in the sample."""
    best = np.argsort(-usual_scores(block), kind="stable")[:count]
    others = links.candidates(lists.relation, 1 - lists.side)[best]
    return np.broadcast_to(others, (len(lists.anchors), len(others)))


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
        if not others.size:
            return
        others = np.sort(others, axis=1)
        pairs = anchored(self.lists._replace(anchors=self.lists.anchors[part]), others)
        codes = (np.arange(len(others))[:, None] * links.nodes + others).ravel()
        seen = self._seen.get(first, np.array([np.iinfo(np.int64).max]))
        is_new = ((others >= 0) & (np.diff(others, axis=1, prepend=-1) > 0)).ravel()
        is_new &= seen[np.searchsorted(seen, codes)] != codes
        is_new[is_new] = links.is_possible(pairs[is_new]) & links.is_new(pairs[is_new])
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


def _first_of_rows(matrix: Sparse, count: int) -> Array:
    places = matrix.indptr[:-1, None] + np.arange(count)
    found = np.append(matrix.indices, -1)[np.minimum(places, matrix.nnz)]
    return np.where(places < matrix.indptr[1:, None], found, -1)
