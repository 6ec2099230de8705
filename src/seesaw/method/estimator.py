"""A user's scikit-learn estimator, as the learner on the features that Seesaw builds.

A fitted estimator could only be stored as a pickle, which runs code when it is opened. So a model
keeps the rows that the estimator learned from, and fits it again once it is given back.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from seesaw.arrays import Array
from seesaw.errors import SeesawError, first_line
from seesaw.method.base import Method, RowScorer
from seesaw.method.history import HistoryFeatures
from seesaw.method.own import code_is_missing
from seesaw.method.pipeline import Pipeline
from seesaw.method.tables import TableFeatures, for_tables
from seesaw.method.traits import Traits
from seesaw.method.trees import Trees
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.store.keys import content_key
from seesaw.tasks.label_target import LabelSupervision


@dataclass(frozen=True)
class Estimator(Trees):
    """On a graph it reads the columns of `graph-trees`, standardised."""

    own_name: str = ""
    settings: str = ""  # a hash of the estimator's, which must be the same when it is given back
    code: Any = field(default=None, compare=False)
    fitted: dict[str, list[Any]] = field(default_factory=dict, compare=False)  # by their rows

    @classmethod
    def of(cls, name: str, code: Any) -> Self:
        return cls(
            hops=2, structure=True, labels=True, own_name=name, settings=_settings(code), code=code
        )

    @property
    def traits(self) -> Traits:
        return replace(super().traits, is_own=True)

    @property
    def learner(self) -> str:
        return "own"

    @property
    def setting_names(self) -> list[str]:
        return []

    def with_code(self, own: Mapping[str, Any]) -> Self:
        if (code := own.get(self.own_name)) is None:
            return self
        if not hasattr(code, "get_params") or _settings(code) != self.settings:
            raise SeesawError(
                f"{self.own_name!r} is not the estimator that was compared. Give it with the same "
                "settings."
            )
        return replace(self, code=code)

    def learn(
        self, matrix: Array, supervision: LabelSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        rows = np.asarray(matrix[supervision.train], np.float32)
        arrays = {"rows": rows, "labels": supervision.train_labels, "seed": np.array([seed])}
        arrays |= {"means": rows.mean(axis=0), "deviations": rows.std(axis=0).clip(1e-6)}
        weights = Bundle(arrays, {"parameters": 0})
        self._models(weights, supervision)
        return weights

    def row_scorer(self, weights: Bundle, supervision: Any, runtime: Runtime) -> RowScorer:
        models, target = self._models(weights, supervision), supervision.target

        def score(matrix: Array) -> Array:
            rows = _standard(matrix, weights)
            if not target.classes:
                amounts = np.reshape(models[0].predict(rows), (-1, 1))
                return np.asarray((amounts - target.centre) / target.unit, np.float32)
            if weights.arrays["labels"].ndim == 1:
                return _chances(models[0], rows, target.outputs)
            return np.column_stack([_chances(model, rows, 2)[:, 1] for model in models])

        return score

    def _models(self, weights: Bundle, supervision: LabelSupervision) -> list[Any]:
        """Return the estimator as fitted, or one for each class if an example may have several."""
        from sklearn.base import clone, is_classifier

        if self.code is None:
            raise code_is_missing(self.own_name)
        rows, labels, seed = (weights.arrays[name] for name in ("rows", "labels", "seed"))
        if (key := content_key(weights.arrays["means"], labels, seed)) in self.fitted:
            return self.fitted[key]
        target = supervision.target
        if is_classifier(self.code) != bool(target.classes):
            kind = "classifier" if target.classes else "regressor"
            raise SeesawError(f"these labels need a {kind}")
        labels = labels.astype(int) if target.classes else target.shown(labels)
        free = (
            k for k, v in self.code.get_params().items() if k.endswith("random_state") and v is None
        )
        seeded = clone(self.code).set_params(**dict.fromkeys(free, int(seed[0]) % 2**31))
        rows, columns = _standard(rows, weights), labels.reshape(len(labels), -1).T
        try:
            self.fitted[key] = [clone(seeded).fit(rows, column) for column in columns]
        except (ValueError, TypeError) as error:
            raise SeesawError(first_line(error)) from error
        return self.fitted[key]


@dataclass(frozen=True)
class OwnPipeline(Pipeline):
    """The estimator on the features of a database, or on the history of a log."""

    @property
    def traits(self) -> Traits:
        return replace(super().traits, is_own=True)

    @property
    def family(self) -> str:
        return "own"

    def with_code(self, own: Mapping[str, Any]) -> Self:
        return replace(self, model=self.model.with_code(own))


@singledispatch
def on_history(method: Method) -> Method:
    return method


@on_history.register
def _(method: Estimator) -> Method:
    return OwnPipeline(HistoryFeatures(), method)


@for_tables.register
def _(method: Estimator) -> Method:
    return OwnPipeline(TableFeatures(), method)


def _settings(code: Any) -> str:
    plain = {k: v for k, v in code.get_params().items() if isinstance(v, str | int | float | None)}
    return content_key(type(code).__name__, {k: v for k, v in plain.items() if "n_jobs" not in k})


def _standard(matrix: Array, weights: Bundle) -> Array:
    return np.asarray((matrix - weights.arrays["means"]) / weights.arrays["deviations"])


def _chances(model: Any, rows: Array, classes: int) -> Array:
    """Return a column for each class, even for one that the estimator never saw."""
    if hasattr(model, "predict_proba"):
        own = model.predict_proba(rows)
    elif hasattr(model, "decision_function"):
        margins = model.decision_function(rows)
        own = softmax(margins if margins.ndim == 2 else np.outer(margins, [0, 1]), axis=1)
    else:
        own = model.predict(rows)[:, None] == model.classes_
    chances = np.zeros((len(rows), classes), np.float32)
    chances[:, model.classes_] = own
    return chances
