"""Linear models, trees and a small network on what happened before each example.

Where examples have cutoffs, each reads every label that is known by then. Unless their delay is
known, each training example is also shown with the labels cut off some time before it. Where
examples have no times, the whole log comes before them, and they read the training labels out of
fold.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.data.times import are_dates
from seesaw.features.data import Data
from seesaw.features.diffusion import out_of_fold
from seesaw.features.history import Known, LogHistory
from seesaw.features.log import Log, LogExamples
from seesaw.features.named import Columns, Names, Neighbourhoods
from seesaw.features.reduction import fit_projection
from seesaw.kernels.cutoffs import is_known
from seesaw.kernels.jit import thread_count
from seesaw.kernels.threads import in_threads
from seesaw.method.base import Method
from seesaw.method.featurizer import Batches, FeaturePlan, Featurizer, TrainingSet
from seesaw.method.fitted import Inputs
from seesaw.method.linear import Linear
from seesaw.method.pipeline import Pipeline
from seesaw.method.supervised import MLP
from seesaw.method.traits import EDGE_LABELS, LABELS, Traits
from seesaw.method.trees import Trees
from seesaw.method.undersampling import undersampled
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.tasks.label_target import LabelSupervision

PAST_PLAN = "windows", "unit", "has_dates", "prior", "label_columns", "is_local"
_FOLDS = 5
_STRETCHES = 5  # of the training period, at whose starts the labels are cut off
_MOST_LABEL_COLUMNS = 12
_EDGE_WIDTH = 32
_AT_ONCE = 2048  # examples, so that a batch stays in the cache
_MOST_CELLS = 120_000_000  # of the table to learn from, which then holds the latest examples


@dataclass(frozen=True)
class HistoryFeatures(Featurizer):
    """With `events`, each brings its age, direction, columns, label and other end's standing."""

    step_name = "history"
    version = 5

    windows: int = within(4, 0, 9)  # how many; their lengths come from the data
    neighbours: int = within(5, 0, 200)  # the latest ones of each end, which are the second hop
    width: int = within(16, 1)  # of the nodes' attributes, once they are projected
    examples: int = within(0, 0)  # the most to learn from, which are the latest; 0 is all
    lag: bool = True  # it also learns to do without the latest labels

    @property
    def traits(self) -> Traits:
        return Traits(
            predicts=LABELS + EDGE_LABELS,
            reads_matrix=True,
            reads_labels=True,
            reads_types=True,
            reads_edge_columns=True,
            reads_history=True,
            needs_labels=True,
            has_vectors=self.events,
            has_network=self.events,
            aggregates=self.events,
            is_inductive=True,
            follows_direction=True,
            ignores_weights=True,
            time_share=0.3,
        )

    def estimate_memory(self, data: Data, outputs: int) -> int:
        edges = len(data.view.ends) if data.view else 0
        labels = min(outputs, _MOST_LABEL_COLUMNS)
        table = min(400 * labels * data.num_examples, _MOST_CELLS)
        return 2 * table + (60 + 10 * labels) * edges + 50 * (labels + 2) * data.nodes

    def _plan(self, log: Log, data: Data, supervision: LabelSupervision) -> FeaturePlan:
        """Choose the windows and the projections, from what was known to the training examples."""
        view, cutoffs = log.view, log.examples(supervision.train).cutoffs
        if view.past:
            plan = dict(view.past.plan)
        else:
            windows = log.windows(self.windows, cutoffs[-1])
            plan = plan_of_totals(supervision, *windows, view.is_timed and are_dates(cutoffs))
        if view.has_attributes and data.attributes is not None:
            nodes = unique(
                view.ends[supervision.train] if view.level == "edges" else supervision.train
            )
            nodes = unique(nodes, log.others[is_known(log.times, cutoffs[-1])])
            if view.known_at is not None:
                nodes = nodes[is_known(view.known_at[nodes], np.nextafter(cutoffs[-1], np.inf))]
            if len(nodes):
                plan["nodes"] = fit_projection(data.attributes[nodes], self.width)
        is_wide = (
            view.edge_columns is not None and view.edge_columns.shape[1] > view.channels.shape[1]
        )
        if is_wide and view.level == "edges" and view.edge_columns is not None:
            plan["edges"] = fit_projection(view.edge_columns[supervision.train], _EDGE_WIDTH)
        return plan

    def fit(
        self, data: Data, supervision: Any, learner: Method, seed: int, runtime: Runtime
    ) -> TrainingSet:
        assert data.view is not None
        log, inputs = Log.of(data.view, keep=True), Inputs(data, supervision)
        plan = self._plan(log, data, supervision)
        history = LogHistory(log, known_of(inputs, plan), self.neighbours)
        columns = self.columns(history, log.examples(supervision.train[:1]))
        first = Names(plan, "history", is_new=True).matrix(columns)
        is_fresh = data.view.is_timed and not (supervision.target.delay.span or data.view.past)
        lags = [False, True] if self.lag and is_fresh else [False]
        most = _MOST_CELLS // (first.shape[1] * len(lags))
        most = min(most, self.examples * 5 // 4 or most)
        train, val = undersampled(supervision, np.arange(len(supervision.train)), most, plan, seed)
        train = log.examples(supervision.train[train]).rows[-(most * 4 // 5) :]
        val = np.random.default_rng(0).permutation(supervision.val[val])[: most // 5]
        rows = unique(train, val)
        table, advance = (
            np.empty((len(lags) * len(rows), first.shape[1]), np.float32),
            runtime.unheard().pace(),
        )
        for copy, is_lagged in enumerate(lags):
            for found, part in self._batches(history, inputs, plan, rows, is_lagged=is_lagged):
                table[copy * len(rows) + np.searchsorted(rows, found)] = part
            advance((copy + 1) / (len(lags) + 1))

        def placed(chosen: Array, examples: Array, labels: Array) -> tuple[Array, Array]:
            is_chosen = np.isin(examples, chosen)
            places = np.searchsorted(rows, examples[is_chosen])
            copies = [places + copy * len(rows) for copy in range(len(lags))]
            return np.concatenate(copies), np.concatenate([labels[is_chosen]] * len(lags))

        train, train_labels = placed(train, supervision.train, supervision.train_labels)
        val, val_labels = placed(val, supervision.val, supervision.val_labels)
        labelled = replace(
            supervision, train=train, train_labels=train_labels, val=val, val_labels=val_labels
        )
        return TrainingSet(
            plan,
            table,
            labelled,
            lambda own: self._batches(history, inputs, plan, _asked(own, data)),
        )

    def transform(self, plan: FeaturePlan, inputs: Inputs, runtime: Runtime) -> Batches:
        rows = _asked(inputs.explained, inputs.data)
        return self._batches(self._history(plan, inputs), inputs, plan, rows)

    def node_rows(self, plan: FeaturePlan, inputs: Inputs) -> Batches:
        history, nodes = self._history(plan, inputs), np.arange(inputs.data.nodes)
        ends, cutoffs = (
            np.tile(nodes[:, None], plan["shape"][1]),
            np.full(len(nodes), history.log.end),
        )
        return self._matrices(
            history, LogExamples(np.zeros_like(nodes), ends, cutoffs, cutoffs), plan
        )

    def _history(self, plan: FeaturePlan, inputs: Inputs) -> LogHistory:
        assert inputs.data.view is not None
        return LogHistory(Log.of(inputs.data.view), known_of(inputs, plan), self.neighbours)

    def columns(self, history: LogHistory, examples: LogExamples) -> Columns | Neighbourhoods:
        return history.neighbourhoods(examples) if self.events else history.totals(examples)

    def _matrices(self, history: LogHistory, examples: LogExamples, plan: FeaturePlan) -> Batches:
        def matrix(first: int) -> tuple[Array, Array]:
            batch = examples[first : first + _AT_ONCE]
            return batch.rows, Names(plan, "history").matrix(self.columns(history, batch))

        return in_threads(matrix, range(0, len(examples.rows), _AT_ONCE), thread_count())

    def _batches(
        self,
        history: LogHistory,
        inputs: Inputs,
        plan: FeaturePlan,
        rows: Array,
        *,
        is_lagged: bool = False,
    ) -> Batches:
        log, train = history.log, inputs.labels.train
        examples = log.examples(rows)
        if is_lagged:
            cutoffs = log.examples(train).cutoffs
            starts = cutoffs[np.arange(_STRETCHES) * len(cutoffs) // _STRETCHES]
            starts = np.concatenate([[-np.inf], starts, np.nextafter(cutoffs[-1:], np.inf)])
            examples = replace(
                examples,
                label_cutoffs=starts[np.searchsorted(starts, examples.cutoffs, "right") - 1],
            )
        if log.view.is_timed:
            yield from self._matrices(history, examples, plan)
            return
        for is_asked, is_used in out_of_fold(examples.rows, train, _FOLDS):
            labels = history.known.labels.copy()
            labels[train[~is_used]] = np.nan
            others = LogHistory(log, replace(history.known, labels=labels), self.neighbours)
            yield from self._matrices(others, examples[is_asked], plan)


def _asked(rows: Array | None, data: Data) -> Array:
    return np.arange(data.num_examples) if rows is None else rows


def known_of(inputs: Inputs, arrays: FeaturePlan) -> Known:
    data, view = inputs.data, inputs.data.view
    assert view is not None
    if (labels := view.labels) is None:
        labels = np.full((data.num_examples, len(arrays["prior"])), np.nan, np.float32)
        if not view.is_timed and inputs.supervision:
            labels[inputs.labels.train] = inputs.labels.train_targets

    def projected(matrix: Array | None, name: str, rows: int) -> Array:
        return np.asarray(
            matrix @ arrays[name] if name in arrays else np.empty((rows, 0)), np.float32
        )

    nodes = projected(data.attributes, "nodes", data.nodes)
    return Known.of(arrays, nodes, projected(view.edge_columns, "edges", len(view.ends)), labels)


def plan_of_totals(
    supervision: LabelSupervision, unit: float, windows: Array, has_dates: bool
) -> FeaturePlan:
    prior = supervision.train_targets.mean(axis=0)
    commonest = np.argsort(-prior, kind="stable")
    is_two_classes = len(prior) == 2 and np.allclose(supervision.train_targets.sum(axis=1), 1)
    return {
        "windows": windows,
        "unit": np.array([unit]),
        "has_dates": np.array([has_dates]),
        "prior": prior,
        "label_columns": np.array([1]) if is_two_classes else commonest[:_MOST_LABEL_COLUMNS],
    }


def for_timed_nodes(method: Method) -> Method:
    """Return trees or a linear model on the graph as the same learner on each node's history."""
    traits = method.traits
    is_static = traits.reads_edges and not (
        traits.reads_history or traits.reads_tables or method.steps[1:]
    )
    alike = (own for own in METHODS if is_static and own.name == f"history-{method.learner}")
    return next(alike, method)


IN_BATCHES = {"batching": "neighbours", "roots": 512, "epochs": 300, "max_updates": 4000}
IN_BATCHES |= {"lr": 0.002, "check_every": 50, "patience": 8}

METHODS = (
    Pipeline(
        HistoryFeatures(),
        Trees(rounds=1500, lr=0.04, leaves=31, min_leaf=50, column_share=0.2),
        name="history-trees",
        summary="Boosted trees on counts, sums, recency and labels of the earlier events",
        search_space={
            "leaves": (7, 15, 31, 63),
            "min_leaf": (20, 50, 200),
            "column_share": (0.1, 0.2, 0.4),
            "extra_random": ("false", "true"),
        },
    ),
    Pipeline(
        HistoryFeatures(), Linear(), name="history-linear", summary="A linear model on that history"
    ),
    Pipeline(
        HistoryFeatures(),
        MLP.with_settings(IN_BATCHES | {"dropout": 0.3, "input_dropout": 0.1}),
        name="history-mlp",
        summary="An MLP on that history",
        search_space={
            "dim": (64, 128, 256),
            "dropout": (0.1, 0.3, 0.5),
            "input_dropout": (0.0, 0.1, 0.3),
        },
    ),
)
