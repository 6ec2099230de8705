"""What the methods share that compute their scores from the training labels, with no weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.label_target import LabelSupervision


@dataclass(frozen=True)
class ClosedForm(Method):
    """Training only chooses among `options`, on validation."""

    learns_weights = False
    options: ClassVar[tuple[tuple[float, ...], ...]] = ((),)

    def streams(self, data: Data) -> bool:
        return True

    def scorer(
        self, data: Data, supervision: LabelSupervision, prior: Array
    ) -> Callable[..., Array]:
        """Return the function from an option to every node's scores. `prior` is the mean label."""
        raise NotImplementedError

    def train(
        self, data: Data, supervision: LabelSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        prior = supervision.train_targets.mean(axis=0)
        options = (supervision.choices["setting"],) if supervision.choices else self.options
        scorer = self.scorer(data, supervision, prior)
        best: dict[str, Array] = {}
        best_score, is_late = -np.inf, False
        for done, option in enumerate(options, 1):
            scores = scorer(*option)
            score = supervision.validation_score(scores[supervision.val])
            if score > best_score or not best:
                best, best_score = (
                    {"setting": np.array(option, np.float64), "scores": scores},
                    score,
                )
            if is_late := runtime.is_late and done < len(options):
                break
        choices = {"setting": best["setting"].tolist()}
        info = {"parameters": 0, "choices": choices, "cut_short": is_late}
        return Bundle(best | {"prior": prior}, info)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        with runtime.limit_threads():
            scorer = self.scorer(inputs.data, inputs.labels, weights.arrays["prior"])
            return {"scores": scorer(*weights.arrays["setting"].tolist())}
