"""A linear model on attributes, their means over neighbourhoods, and columns from the graph.

The means are never formed: attributes are projected to the outputs first and averaged after, so
sparse text stays sparse. That, and one code path for every task, is why scikit-learn isn't used.
"""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from seesaw.arrays import Array, Matrix, Sparse
from seesaw.catalogue.recipes import Linear
from seesaw.features.structure import mean_operator
from seesaw.kernels.products import times
from seesaw.nn.objectives.supervised import node_losses, node_scores
from seesaw.nn.operations import SparseMatrix, take_rows
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.nodes import NodeSupervision
from seesaw.training.checkpoints import arrays_of, tensors_of
from seesaw.training.classic.columns import graph_columns
from seesaw.training.data import Data

# From strong to weak, each starting where the last ended, until validation gets worse twice.
_PENALTIES = 100 / 3.0 ** np.arange(10)
_STEPS = 15


class _Model(nn.Module):
    def __init__(self, recipe: Linear, data: Data, known: NodeSupervision, prior: Array) -> None:
        super().__init__()
        matrix: Matrix = data.attributes if recipe.attributes else np.zeros((data.nodes, 1), "f")
        self.matrix, self.mean = matrix, mean_operator(data.adjacency)
        self._matrix = SparseMatrix.of(matrix) if sp.issparse(matrix) else torch.as_tensor(matrix)
        self._mean = SparseMatrix.of(self.mean)
        self.blocks = graph_columns(recipe, data, known, prior)
        self._side = torch.as_tensor(
            np.hstack([np.zeros((data.nodes, 0), np.float32), *self.blocks])
        )
        self.weight = nn.Parameter(torch.zeros(matrix.shape[1], (recipe.hops + 1) * known.outputs))
        self.side_weight = nn.Parameter(torch.zeros(self._side.shape[1], known.outputs))
        self.bias = nn.Parameter(torch.zeros(known.outputs))
        self.centre = nn.Buffer(torch.zeros(matrix.shape[1]))
        self.scales = nn.Buffer(torch.ones(recipe.hops + 1))
        self.side_centre = nn.Buffer(torch.zeros(self._side.shape[1]))
        self.side_scale = nn.Buffer(torch.ones(self._side.shape[1]))

    def standardise(self) -> None:
        """Centre each block and make its rows about 1 long, so that one penalty suits all."""
        self.centre[:] = torch.as_tensor(self.matrix.mean(axis=0))
        self.scales[:] = torch.as_tensor(1 / _lengths(self.matrix, self.mean, len(self.scales)))
        if self.blocks:
            self.side_centre[:] = self._side.mean(dim=0)
            scales = [1 / (b.std(axis=0).clip(0.02) * b.shape[1] ** 0.5) for b in self.blocks]
            self.side_scale[:] = torch.as_tensor(np.concatenate(scales))

    def forward(self) -> Tensor:
        projected = self._matrix @ self.weight - self.centre @ self.weight
        hops = zip(projected.chunk(len(self.scales), dim=1), self.scales, strict=True)
        *nearer, outputs = (part * scale for part, scale in hops)
        for part in reversed(nearer):
            outputs = self._mean @ outputs + part
        side = self.side_weight * self.side_scale[:, None]
        total: Tensor = outputs + self._side @ side + (self.bias - self.side_centre @ side)
        return total


def _lengths(matrix: Array, mean: Sparse, count: int) -> Array:
    """The centred rows' length after 0, 1, ... means, from a random projection."""
    sketch = matrix @ np.random.default_rng(0).standard_normal((matrix.shape[1], 32), np.float32)
    lengths = []
    for _ in range(count):
        lengths.append(np.sqrt(sketch.var(axis=0).mean()))
        sketch = times(mean, sketch)
    return np.maximum(lengths, 0.05 * lengths[0]) if lengths[0] > 1e-6 else np.ones(count)


def fit(recipe: Linear, data: Data, known: NodeSupervision, seed: int, runtime: Runtime) -> Bundle:
    prior = known.targets(known.train_labels).mean(axis=0)
    model = _Model(recipe, data, known, prior)
    model.standardise()
    best: dict[str, Array] = {}
    best_merit, kept, is_late = -np.inf, 0, False
    for stage, penalty in enumerate(_PENALTIES[: known.choices and known.choices["stages"]], 1):
        _descend(model, known, penalty / len(known.train))
        with torch.no_grad():
            scores = node_scores(model(), known.kind)
        # Under a strong penalty all nodes may get one class, and the metric would be flat.
        error = np.square(scores[known.val] - known.targets(known.val_labels)).sum(axis=1).mean()
        merit = stage if known.choices else known.merit(scores[known.val]) - 0.1 * error
        if merit > best_merit or not best:
            weights = {name: array.copy() for name, array in arrays_of(model.state_dict()).items()}
            best, best_merit, kept = grouped("model", weights) | {"scores": scores}, merit, stage
        runtime.progress.advance(stage / len(_PENALTIES))
        if stage - kept >= 2 or (is_late := runtime.is_late):
            break
    parameters = sum(parameter.numel() for parameter in model.parameters())
    info = {"parameters": parameters, "choices": {"stages": kept}, "cut_short": is_late}
    return Bundle(best | {"prior": prior}, info)


def _descend(model: _Model, known: NodeSupervision, penalty: float) -> None:
    optimiser = torch.optim.LBFGS(
        model.parameters(), max_iter=_STEPS, history_size=6, line_search_fn="strong_wolfe"
    )

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        loss = node_losses(take_rows(model(), known.train), known.train_labels, known.kind)
        loss = loss + penalty / 2 * (model.weight.square().sum() + model.side_weight.square().sum())
        loss.backward()
        return loss.detach()

    optimiser.step(evaluate)


@torch.no_grad()
def apply(recipe: Linear, data: Data, known: NodeSupervision, weights: Bundle) -> Array:
    model = _Model(recipe, data, known, weights.arrays["prior"])
    model.load_state_dict(tensors_of(weights.group("model")))
    return node_scores(model(), known.kind)
