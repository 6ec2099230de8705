"""What the methods for links share, and the base of those that multiply two matrices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from seesaw.arrays import Array
from seesaw.data.dataset import ALWAYS
from seesaw.features.data import Data
from seesaw.features.links.factors import Factors
from seesaw.features.links.interactions import known_attributes, trend, with_cold_start
from seesaw.features.links.known import SOURCE, TARGET, Links, Pairs
from seesaw.features.links.scorers import LinkScorer, by_relation
from seesaw.features.reduction import fit_projection
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.traits import LINKS, Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.supervision import Predictor, Supervision

SCORES_LISTS = Traits(
    predicts=LINKS,
    needs_labels=True,
    has_vectors=False,
    is_inductive=True,
    follows_direction=True,
    scores_lists=True,
)
AUTO = 0  # for a setting that validation chooses
_ATTRIBUTE_WIDTH = 48
_MOST_STEPS = 4
_TIE_BREAK = 1e-4  # for the most popular target, so that a source with no links gets those
_HIDDEN = 0.15  # of the links, in one fold
_LAST_TURNS = 8
_LATEST_CUTS = np.arange(0.85, 0.3, -0.05)


def links_of(supervision: Supervision | None) -> Links:
    return cast(LinkSupervision, supervision).links


def attribute_projection(
    data: Data, links: Links, width: int = _ATTRIBUTE_WIDTH
) -> dict[str, Array]:
    """Return the map to a few columns as weights, or none if no node has attributes yet."""
    if data.attributes is None or not len(rows := np.flatnonzero(links.is_known_so_far)):
        return {}
    return {"projection": fit_projection(data.attributes[rows], width)}


def projected(data: Data, arrays: dict[str, Array]) -> Array | None:
    if "projection" not in arrays:
        return None
    return np.asarray(data.attributes @ arrays["projection"], np.float32)


def vectors_of(links: Links, sources: Array, targets: Array) -> dict[str, Array]:
    """Return the outputs of a model with a vector for each candidate of the asked relation."""
    vectors, relation = np.zeros((links.nodes, sources.shape[1]), np.float32), int(links.asked[0])
    vectors[links.candidates(relation, SOURCE)] = sources
    vectors[links.candidates(relation, TARGET)] += targets
    return {"sources": sources, "targets": targets, "vectors": vectors}


def rows_for(nodes: Array, known: Array, table: Array) -> Array:
    """Return these nodes' rows of a table of the sorted `known` ones, and zeros for any other."""
    places = np.searchsorted(known, nodes).clip(max=len(known) - 1)
    return np.asarray(table[places] * (known[places] == nodes)[:, None])


def folds(
    supervision: LinkSupervision, rng: np.random.Generator, share: float = _HIDDEN
) -> Iterator[tuple[Links, Links]]:
    """Yield the links that stay and the new ones that are hidden, as validation hides its own."""
    links = supervision.links
    records, is_asked = links.records, np.isin(links.records.relations, links.asked)
    if supervision.holds_out == "random" or records.times is None:
        distinct, which = np.unique(links.codes(records), return_inverse=True)
        turns = (rng.permutation(len(distinct))[which] / (share * len(distinct))).astype(int)
        cuts = [((turns != turn) | ~is_asked, turns == turn) for turn in range(int(1 / share))]
    elif supervision.holds_out == "last":
        turns, sources = links.turns_from_the_end(), records.ends[:, SOURCE]
        has_more = [np.isin(sources, sources[turns > turn]) for turn in range(_LAST_TURNS)]
        cuts = [
            ((turns > turn) | ~own | ~is_asked, (turns == turn) & own)
            for turn, own in enumerate(has_more)
        ]
    else:
        places = _places_in_time(
            records, is_asked, of_each=supervision.holds_out == "latest of each"
        )
        cuts = [(places < cut, (places >= cut) & (places < cut + _HIDDEN)) for cut in _LATEST_CUTS]
    for stays, is_hidden in cuts:
        rest, hidden = links[stays], links[is_hidden & is_asked]
        if len(rest.records) and len((hidden := hidden[rest.is_new(hidden.records)]).records):
            yield rest, hidden


def _places_in_time(records: Pairs, is_asked: Array, *, of_each: bool) -> Array:
    """Return the share of the asked records that are earlier than each: of all, or of its source's.

    Those without a time do not count.
    """
    assert records.times is not None
    groups, counted = records.ends[:, SOURCE] * of_each, is_asked & (records.times > ALWAYS)
    keys = groups * len(records) + np.searchsorted(records.times, records.times)
    counts = np.bincount(groups[counted], minlength=groups.max() + 1)
    earlier = np.searchsorted(np.sort(keys[counted]), keys) - (np.cumsum(counts) - counts)[groups]
    return np.asarray(earlier / np.maximum(counts, 1)[groups])


def climbed(
    start: dict[str, float],
    moves: list[dict[str, float]],
    score: Callable[[dict[str, float]], float],
    runtime: Runtime,
) -> dict[str, float]:
    """Multiply the settings by each move, or else divide, for as long as their score rises."""
    best, found = start, score(start) if moves else 0.0
    for move in moves:
        before = best
        for power in (-1, 1):
            for _ in range(_MOST_STEPS * (best is before)):
                other = {name: value * move.get(name, 1) ** power for name, value in best.items()}
                if runtime.is_late or (own := score(other)) <= found:
                    break
                best, found = other, own
    return best


@dataclass(frozen=True)
class Recommender(Method):
    """Scores each relation from its own matrix of sources by targets.

    A node with no links borrows from the linked nodes whose attributes are most like its own.
    """

    attributes: bool = True
    confidence: float = within(0.5, 0, 4)  # the power to which a link's weight or count is raised

    @property
    def traits(self) -> Traits:
        return replace(SCORES_LISTS, reads_matrix=self.attributes, backs_off=self.attributes)

    def factors(self, links: Links, relation: int, arrays: dict[str, Array]) -> Factors:
        raise NotImplementedError

    def learned(self, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        """Return the weights. A method that has none works from the links whenever it is asked."""
        return Bundle({})

    def train(
        self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        found = self.learned(supervision, seed, runtime)
        arrays = attribute_projection(data, supervision.links) | found.arrays
        count = sum(array.size for name, array in arrays.items() if name not in self.recomputed)
        is_cut_short = runtime.is_late and "choices" in found.info  # so its search was
        return Bundle(arrays, {"cut_short": is_cut_short} | found.info | {"parameters": count})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {}

    def served(
        self, links: Links, relation: int, arrays: dict[str, Array], attributes: Array | None = None
    ) -> Factors:
        """Return the factors, completed for the nodes that have no links."""
        factors, shares = self.factors(links, relation, arrays), trend(links, relation, TARGET, 0.2)
        factors = with_cold_start(factors, links, relation, known_attributes(links, attributes))
        return replace(factors, bias=_TIE_BREAK * shares / max(shares.max(initial=0), 1e-30))

    def scorer(
        self, links: Links, arrays: dict[str, Array], attributes: Array | None = None
    ) -> LinkScorer:
        return by_relation(links, lambda relation: self.served(links, relation, arrays, attributes))

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        return self.scorer(links_of(supervision), step.arrays, projected(data, step.arrays))


def needs_one_relation(links: Links) -> str | None:
    return "it learns one relation, and several are asked" if len(links.asked) > 1 else None


def needs_times(links: Links) -> str | None:
    return "the edges have no times" if links.records.times is None else None
