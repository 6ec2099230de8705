"""A linear model on attributes, their means over neighbourhoods, and columns from the graph."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.structure import mean_operator
from seesaw.method.fitted import Inputs
from seesaw.method.tabular import Tabular
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.label_target import LabelSupervision

if TYPE_CHECKING:
    from seesaw.nn.linear import LinearModel

# From strong to weak, each starting where the last ended, until validation gets worse twice.
_PENALTIES = 100 / 3.0 ** np.arange(10)
_COPIES_IN_LBFGS = 20


@dataclass(frozen=True)
class Linear(Tabular):
    """Its penalty is chosen on validation."""

    step_name = "linear"
    version = 3
    uses_torch = True

    @property
    def learner(self) -> str:
        return "linear"

    def estimate_memory(self, data: Data, outputs: int) -> int:
        weights = data.columns * (self.hops + 1) * outputs
        return _COPIES_IN_LBFGS * weights + data.nodes * outputs * (4 * self.hops + 16)

    def train(
        self, data: Data, supervision: LabelSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        from seesaw.nn.checkpoints import arrays_of

        prior, choices = supervision.train_targets.mean(axis=0), supervision.choices
        model = self._model(data, supervision, prior, runtime)
        model.standardise(supervision.fitting_rows(model.matrix))
        shares = supervision.example_weights(self.balance)
        loss_of = partial(
            supervision.target.head.total_loss,
            labels=supervision.train_labels,
            weights=None if shares is None else shares / len(shares),
        )
        best: dict[str, Array] = {}
        best_score, kept, is_late = -np.inf, 0, False
        for stage, penalty in enumerate(_PENALTIES[: choices and choices["stages"]], 1):
            model.descend(supervision.train, loss_of, penalty / len(supervision.train), runtime)
            scores = _scores(model, supervision)
            score = stage if choices else _validation_score(scores[supervision.val], supervision)
            if score > best_score or not best:
                weights = {name: a.copy() for name, a in arrays_of(model.state_dict()).items()}
                best, best_score, kept = (
                    grouped("model", weights) | {"scores": scores},
                    score,
                    stage,
                )
            runtime.progress.advance(stage / len(_PENALTIES))
            if (is_late := runtime.is_late) or stage - kept >= 2:
                break
        parameters = sum(parameter.numel() for parameter in model.parameters())
        info = {"parameters": parameters, "choices": {"stages": kept}, "cut_short": is_late}
        return Bundle(best | {"prior": prior}, info)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        from seesaw.nn.checkpoints import tensors_of

        with runtime.limit_threads():
            model = self._model(inputs.data, inputs.labels, weights.arrays["prior"], runtime)
            model.load_state_dict(tensors_of(weights.group("model")))
            return {"scores": _scores(model, inputs.labels)}

    def _model(
        self, data: Data, supervision: LabelSupervision, prior: Array, runtime: Runtime
    ) -> "LinearModel":
        from seesaw.nn.linear import LinearModel

        matrix = data.attributes if self.attributes else np.zeros((data.nodes, 1), np.float32)
        blocks = list(self.graph_columns(data, supervision, prior, runtime).values())
        mean = mean_operator(data.adjacency)
        return LinearModel(matrix, mean, self.hops, blocks, supervision.outputs)


def _scores(model: "LinearModel", supervision: LabelSupervision) -> Array:
    return supervision.target.head.activate(model().detach()).numpy()


def _validation_score(scores: Array, supervision: LabelSupervision) -> float:
    # Under a strong penalty all nodes may get one class, and the metric would be flat.
    error = np.square(scores - supervision.target.encode(supervision.val_labels)).sum(axis=1).mean()
    return float(supervision.validation_score(scores) - 0.1 * error)


GRAPH_LINEAR = Linear(
    hops=2,
    structure=True,
    labels=True,
    name="graph-linear",
    summary="A linear model on neighbourhood means, structure and neighbours' labels",
    search_space={"hops": (1, 2, 4), "labels": ("true", "false")},
)

METHODS = (Linear(name="linear", summary="A linear model on the attributes alone"), GRAPH_LINEAR)
