"""Models of the next link: rules, trees and the temporal GNN on the events before its cutoff."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from seesaw.arrays import Array
from seesaw.data.dataset import ALWAYS
from seesaw.data.times import are_dates
from seesaw.features.data import Data
from seesaw.features.links.factors import Factors
from seesaw.features.links.history import COUNT, LAST_AGE, PairHistory, time_scales
from seesaw.features.links.interactions import trend
from seesaw.features.links.known import SOURCE, TARGET, Links, Pairs
from seesaw.features.links.negatives import past_partners, random_targets
from seesaw.features.links.scorers import by_relation, pair_by_pair
from seesaw.features.named import Columns, Names, Neighbourhoods
from seesaw.method.base import Method
from seesaw.method.featurizer import FeaturePlan, TrainingSet
from seesaw.method.fitted import Inputs
from seesaw.method.history import HistoryFeatures
from seesaw.method.links.base import attribute_projection, links_of, needs_times, projected
from seesaw.method.traits import LINKS, Role, Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle
from seesaw.tasks.classification import Binary
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.supervision import Predictor, Supervision

_READS_HISTORY = Traits(
    predicts=LINKS,
    needs_labels=True,
    has_vectors=False,
    is_inductive=True,
    follows_direction=True,
    reads_history=True,
    reads_times=True,
)
_MOST_EVENTS, _MOST_TO_STOP_BY = 80_000, 8000
_RANDOM_NEGATIVES = 3  # for each event
_PAST_SHARE = 0.5  # of the events, which also get a past partner as a negative
_ROWS_AT_ONCE = 1 << 15
_TWO_CLASSES = Binary(classes=["no", "yes"])


@dataclass(frozen=True)
class HistoryRule(Method):
    """A simple rule, as of each pair's cutoff.

    `recency` adds up how lately the pair met, its target was linked to, and each end did anything.
    For lists it is each target's share of the latest links, which fade by `half_life` of the log.
    """

    step_name = "history-rule"

    rule: Literal["recency", "popularity", "shared"] = "recency"
    half_life: float = within(0.05, 0, above=True)

    @property
    def traits(self) -> Traits:
        return replace(_READS_HISTORY, role=Role.RULE, ignores_weights=True)

    def unfit_for(self, links: Links) -> str | None:
        return needs_times(links)

    def train(
        self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        records = supervision.links.records
        assert records.times is not None
        events = records[
            records.times > ALWAYS if supervision.learned is None else supervision.learned
        ]
        return Bundle({"unit": np.array([time_scales(events, 0)[0]])}, {"parameters": 0})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {}

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        links = links_of(supervision)
        if not links.is_timed:
            return by_relation(links, lambda relation: self._trending(links, relation))
        history = PairHistory(links, float(step.arrays["unit"][0]))
        return pair_by_pair(links, lambda pairs: self._scores(history, pairs))

    def _trending(self, links: Links, relation: int) -> Factors:
        shares = trend(links, relation, TARGET, self.half_life)
        return Factors(
            np.ones((len(links.candidates(relation, SOURCE)), 1)), np.log(shares[:, None] + 1e-9)
        )

    def _scores(self, history: PairHistory, pairs: Pairs) -> Array:
        if self.rule == "shared":
            return np.asarray(np.log(history.shared(pairs)[:, 0] + 0.1))
        source, target = (history.of_node(nodes, history.cutoffs(pairs)) for nodes in pairs.ends.T)
        if self.rule == "popularity":
            return np.asarray(np.log1p(source[0][:, COUNT]) + np.log1p(target[1][:, COUNT]))
        ages = (
            np.minimum(a[:, LAST_AGE], b[:, LAST_AGE])
            for a, b in (history.of_pair(pairs), source, target)
        )
        return np.asarray(-np.log1p([*ages, target[1][:, LAST_AGE]]).sum(axis=0))


@dataclass(frozen=True)
class PairFeatures(HistoryFeatures):
    """The learner tells each event from random targets and from its source's past partners."""

    step_name = "pair-history"

    @property
    def traits(self) -> Traits:
        return replace(
            _READS_HISTORY,
            reads_matrix=True,
            reads_types=True,
            has_network=self.events,
            time_share=0.3,
        )

    @property
    def setting_names(self) -> list[str]:
        return [name for name in super().setting_names if name != "lag"]

    def estimate_memory(self, data: Data, outputs: int) -> int:
        edges: int = data.adjacency.nnz
        return 1500 * min(edges, _MOST_EVENTS) + 100 * edges

    def _columns_of(
        self, data: Data, links: Links, arrays: FeaturePlan
    ) -> Callable[[Pairs], Columns | Neighbourhoods]:
        values, has_dates = None, bool(arrays["has_dates"][0])
        if arrays["has_values"][0]:  # a log without them must still give the same columns
            values = (
                np.ones(len(links.records), np.float32) if links.values is None else links.values
            )
        history = PairHistory(
            replace(links, values=values),
            float(arrays["unit"][0]),
            arrays["windows"],
            projected(data, arrays),
        )
        if self.events:
            return partial(history.neighbourhoods, count=self.neighbours, has_dates=has_dates)
        return partial(history.totals, has_dates=has_dates)

    def fit(
        self, data: Data, supervision: Any, learner: Method, seed: int, runtime: Runtime
    ) -> TrainingSet:
        links, rng, advance = (
            supervision.links,
            np.random.default_rng(seed),
            runtime.unheard().pace(),
        )
        events, past = (
            links.records[supervision.learned],
            links[np.arange(supervision.learned[-1] + 1)],
        )
        unit, windows = time_scales(events, self.windows + 1)
        arrays = attribute_projection(data, past, self.width) | {
            "unit": np.array([unit]),
            "windows": windows,
            "has_dates": np.array([are_dates(events.times)]),
            "has_values": np.array([past.values is not None]),
        }
        val = supervision.val.examples[supervision.val.linked]
        train = _with_negatives(events[-_MOST_EVENTS:], past, rng)
        val = _with_negatives(val[:: len(val) // _MOST_TO_STOP_BY + 1], links, rng)
        pairs, columns = Pairs.joined([train[0], val[0]]), self._columns_of(data, links, arrays)
        names = Names(arrays, "pairs", is_new=True)
        table = np.empty((len(pairs), names.matrix(columns(pairs[:1])).shape[1]), np.float32)
        for first in range(0, len(pairs), _ROWS_AT_ONCE):
            some = slice(first, first + _ROWS_AT_ONCE)
            table[some] = names.matrix(columns(pairs[some]))
            advance(first / len(pairs) / 3)
        rows = np.split(np.arange(len(pairs)), [len(train[1])])
        labels = LabelSupervision(
            rows[0],
            train[1],
            rows[1],
            val[1],
            _TWO_CLASSES,
            "roc_auc",
            True,
            choices=supervision.choices,
        )
        return TrainingSet(arrays, table, labels)

    def predictor(
        self, plan: FeaturePlan, data: Data, supervision: Any, score: Callable[[Array, Any], Array]
    ) -> Predictor:
        links, none = links_of(supervision), np.empty(0, int)
        columns, names = self._columns_of(data, links, plan), Names(plan, "pairs")
        labels = LabelSupervision(none, none, none, none, _TWO_CLASSES, "roc_auc", True)

        def log_odds(pairs: Pairs) -> Array:
            chances = score(names.matrix(columns(pairs)), labels)
            return np.asarray(np.log(chances[:, 1].clip(1e-30)) - np.log(chances[:, 0].clip(1e-7)))

        return pair_by_pair(links, log_odds)


def _with_negatives(events: Pairs, links: Links, rng: np.random.Generator) -> tuple[Pairs, Array]:
    """Return the events and their negatives, and a label that is 1 for the events."""
    negatives = [random_targets(events, links, rng)[0] for _ in range(_RANDOM_NEGATIVES)]
    negatives.append(past_partners(events[rng.random(len(events)) < _PAST_SHARE], links, rng)[0])
    pairs = Pairs.joined([events, *negatives])
    return pairs, (np.arange(len(pairs)) < len(events)).astype(np.int64)


METHODS = (
    HistoryRule(
        name="recency",
        summary="How lately a pair met and its ends were active; for lists, what is popular now",
    ),
)
