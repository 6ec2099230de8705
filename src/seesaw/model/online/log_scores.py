"""The scores of a few edges of a live log, by each member of a model."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from seesaw.arrays import Array
from seesaw.data.live_events import LiveIndex
from seesaw.features.live import LiveHistory, LiveKnown, LiveLog, written
from seesaw.features.named import Columns, Names, Neighbourhoods
from seesaw.method.base import Trained
from seesaw.method.featurizer import FeaturePlan
from seesaw.method.fitted import Inputs
from seesaw.method.history import HistoryFeatures, known_of
from seesaw.method.pipeline import Pipeline
from seesaw.method.rules import own_means
from seesaw.method.traits import Role
from seesaw.model.ensembles import Blend
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.store.keys import content_key

# From the edges' places in the log, their own inputs, and the columns that were made for them.
_Scorer = Callable[[Array, Inputs, dict[str, Columns | Neighbourhoods]], Array]
# The parts of a plan that its indexes depend on.
_INDEXED = "prior", "label_columns", "nodes", "edges", "is_local"


class LogScores:
    """Members that read the history find it in live indexes. The others need only the edges."""

    def __init__(self, blend: Blend, log: LiveLog, inputs: Inputs, runtime: Runtime) -> None:
        self._blend, self.log, self._runtime = blend, log, runtime
        self._known: dict[str, tuple[FeaturePlan, LiveKnown]] = {}
        self._of_sides: dict[int, LiveIndex] = {}
        self._labels = np.zeros((0, inputs.labels.outputs), np.float32)
        self._scorers = [[self._scorer(seed, inputs) for seed in m.seeds] for m in blend.predicting]

    def _scorer(self, seed: Trained, inputs: Inputs) -> _Scorer:
        traits = seed.method.traits
        if not traits.reads_history:
            return lambda edges, own, _: seed.predict(own, self._runtime)(np.arange(len(edges)))
        weights = next(iter(seed.weights.values()))
        if traits.role is Role.RULE:
            return self._of_rule(weights)
        return self._of_history(cast(Pipeline, seed.method), weights, inputs)

    def _of_rule(self, weights: Bundle) -> _Scorer:
        side, usual = int(weights.arrays["side"][0]), weights.arrays["usual"]
        index = self._of_sides.setdefault(side, LiveIndex(len(usual)))

        def means(edges: Array, *_: object) -> Array:
            examples = self.log.examples(edges)
            found = own_means(
                index.counts_and_sums(examples.ends[:, side], examples.cutoffs), usual
            )
            return _as_asked(found, examples.rows, edges).astype(np.float32)

        return means

    def _of_history(self, method: Pipeline, weights: Bundle, inputs: Inputs) -> _Scorer:
        plan, featurizer = weights.group("plan"), cast(HistoryFeatures, method.featurizer)
        indexed = content_key({name: plan[name] for name in _INDEXED if name in plan})
        like, names = known_of(inputs, plan), Names(plan, "history")
        like = replace(
            like,
            nodes=like.nodes[:0].copy(),
            edges=like.edges[:0].copy(),
            labels=like.labels[:0].copy(),
        )
        live = self._known.setdefault(indexed, (plan, LiveKnown(self.log, like)))[1]
        key = f"{indexed}{featurizer}{like.unit}{like.windows.tolist()}"
        score = method.row_scorer(weights, inputs.supervision, self._runtime)

        def scores(edges: Array, _: Inputs, made: dict[str, Columns | Neighbourhoods]) -> Array:
            examples = self.log.examples(edges)
            if key not in made:
                history = LiveHistory(live, like, featurizer.neighbours)
                made[key] = featurizer.columns(history, examples)
            return _as_asked(score(names.matrix(made[key])), examples.rows, edges)

        return scores

    def write(self, edges: Array, nodes: Array, own: Inputs) -> None:
        """Set these edges and nodes of the log to those of the inputs."""
        view = own.data.view
        assert view is not None and view.labels is not None
        self.log.write(edges, nodes, view)
        self._labels = written(self._labels, edges, view.labels)
        for plan, live in self._known.values():
            live.write(edges, nodes, known_of(own, plan))

    def labels(self, edges: Array) -> Array:
        return np.asarray(self._labels[edges])

    def rewrite(self, edges: Array, *, are_there: bool = True) -> None:
        """Make edges that are written part of the history, or take them out of it."""
        self.log.rewrite(edges, are_there=are_there)
        for _, live in self._known.values():
            live.rewrite(edges, are_there=are_there)
        for side, index in self._of_sides.items():
            labels = self._labels[edges]
            keys = np.where(
                are_there & ~np.isnan(labels[:, 0]), self.log.view.ends[edges, side], -1
            )
            index.rewrite(edges, keys, self.log.label_times(edges), labels)

    def of(self, edges: Array, own: Inputs) -> Array:
        made: dict[str, Columns | Neighbourhoods] = {}
        pairs = zip(self._blend.predicting, self._scorers, strict=True)
        return self._blend.combine(
            member.calibrated(*(score(edges, own, made) for score in scorers))
            for member, scorers in pairs
        )


def _as_asked(scores: Array, rows: Array, edges: Array) -> Array:
    """Bring scores from the order of time into that of the edges."""
    order = np.argsort(rows)
    return np.asarray(scores[order[np.searchsorted(rows, edges, sorter=order)]], np.float32)
