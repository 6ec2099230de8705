"""What a model of links is once it is applied: a function of pairs, or of whole lists."""

import threading
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Protocol, TypeAlias, TypeVar

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.features.links.known import SOURCE, TARGET, Links, Lists, Pairs
from seesaw.kernels.threads import in_threads

Found = TypeVar("Found")
LinkSelection: TypeAlias = Array | Pairs | Lists
LinkScorer: TypeAlias = Callable[[LinkSelection], Array]

_CELLS = 1 << 22  # of one block of lists
_PAIRS_AT_ONCE = 1 << 17
# Code that scores pairs starts threads of its own, and not every pool of Numba's can be shared.
_ONE_AT_A_TIME = threading.RLock()


class RelationScores(Protocol):
    """The scores of one relation. Nodes are given by their places among its candidates."""

    def lists(self, side: int, rows: Array) -> Array: ...

    def pairs(self, sources: Array, targets: Array) -> Array: ...


def by_relation(
    links: Links, make: Callable[[int], RelationScores], *, is_symmetric: bool = False
) -> LinkScorer:
    """Return the scorer that asks each relation's own scores, which are made when first needed.

    On a symmetric graph the two ways round are averaged, unless the scores are already symmetric.
    """
    made = lru_cache(maxsize=2)(make)
    ways = (0, 1) if links.is_symmetric and not is_symmetric else (0,)

    def score(examples: LinkSelection) -> Array:
        if isinstance(examples, Lists):
            rows = links.places(examples.relation, examples.side)[examples.anchors]
            first, *other = (
                made(examples.relation).lists(examples.side ^ way, rows) for way in ways
            )
            return (first + other[0]) / 2 if other else first
        pairs = links.oriented(Pairs.of(examples))
        out, is_possible = np.zeros(len(pairs), np.float32), links.is_possible(pairs)
        for relation in unique(pairs.relations[is_possible]).tolist():
            rows = np.flatnonzero(is_possible & (pairs.relations == relation))
            ends = [links.places(relation, side)[pairs.ends[rows, side]] for side in (0, 1)]
            for way in ways:
                order = np.argsort(ends[way], kind="stable")
                found = made(relation).pairs(ends[way][order], ends[1 - way][order])
                out[rows[order]] += found / len(ways)
        return out

    return score


def pair_by_pair(links: Links, score_pairs: Callable[[Pairs], Array]) -> LinkScorer:
    """Return the scorer of a model that has no quicker way to a list than to score its pairs."""

    def in_chunks(pairs: Pairs) -> Array:
        starts = range(0, len(pairs), _PAIRS_AT_ONCE)
        with _ONE_AT_A_TIME:
            found = [score_pairs(pairs[first : first + _PAIRS_AT_ONCE]) for first in starts]
        return np.concatenate(found) if found else np.empty(0, np.float32)

    def score(examples: LinkSelection) -> Array:
        if not isinstance(examples, Lists):
            return in_chunks(Pairs.of(examples))
        others = links.candidates(examples.relation, 1 - examples.side)
        pairs = anchored(examples, np.broadcast_to(others, (len(examples.anchors), len(others))))
        return in_chunks(pairs).astype(np.float32).reshape(len(examples.anchors), len(others))

    return score


def anchored(lists: Lists, others: Array) -> Pairs:
    """Return each anchor paired with each node in its row of `others`."""
    ends = np.column_stack([np.repeat(lists.anchors, others.shape[1]), others.ravel()])
    return Pairs(
        ends[:, ::-1] if lists.side == TARGET else ends, np.full(len(ends), lists.relation)
    )


def in_blocks(
    work: Callable[[slice], Found], rows: int, width: int, threads: int
) -> Iterator[Found]:
    """Yield the work on each block of so many lists of this width, in order."""
    step = max(_CELLS // max(width, 1), 1)
    parts = [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
    return in_threads(work, parts, threads)


def new_links_of(links: Links, relation: int, side: int) -> Callable[..., None]:
    """Return a function that strikes from the lists of some anchors all that is no new link."""
    known = links.matrix(relation)
    known, own = known if side == SOURCE else known.T.tocsr(), links.places(relation, side)
    others = links.places(relation, 1 - side)

    def strike_known(block: Array, anchors: Array) -> None:
        if not links.has_repeats:
            block[known[own[anchors]].nonzero()] = -np.inf
        if not links.has_loops[relation]:
            rows = np.flatnonzero(others[anchors] >= 0)
            block[rows, others[anchors[rows]]] = -np.inf

    return strike_known
