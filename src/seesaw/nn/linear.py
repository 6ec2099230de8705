"""A linear model on a matrix, its means over neighbourhoods, and further columns.

The means are never formed. The matrix is projected to the outputs first and averaged after, so
sparse text stays sparse. That, and one code path for every task, is why scikit-learn isn't used.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from seesaw.arrays import Array, Matrix, Sparse
from seesaw.errors import OutOfTimeError
from seesaw.kernels.products import times
from seesaw.nn.operations import SparseMatrix, laid_out, take_rows
from seesaw.runtime import Runtime

_STEPS = 15
_SMALL_WORK, _MOST_STEPS = 1e8, 100  # a small model may take more steps, within so many products
_MOST_AXES, _ROWS_FOR_AXES = 1024, 10_000
_CURVATURE = 0.1  # about that of the log loss, for each unit of an output


class _Lbfgs(torch.optim.LBFGS):
    def add_param_group(self, param_group: dict[str, Any]) -> None:
        # Torch's own imports its compiler, which takes longer than most fits.
        self.param_groups.append(self.defaults | param_group)


class LinearModel(nn.Module):
    """`mean` averages over a node's neighbours, and `blocks` hold the further columns."""

    def __init__(
        self, matrix: Matrix, mean: Sparse, hops: int, blocks: list[Array], outputs: int
    ) -> None:
        super().__init__()
        self.matrix, self.mean, self.blocks = matrix, mean, blocks
        self._matrix = SparseMatrix.of(matrix) if sp.issparse(matrix) else torch.as_tensor(matrix)
        self._mean = SparseMatrix.of(mean)
        self._side = torch.as_tensor(np.hstack([np.zeros((mean.shape[0], 0), np.float32), *blocks]))
        self.weight = nn.Parameter(torch.zeros(matrix.shape[1], (hops + 1) * outputs))
        self.side_weight = nn.Parameter(torch.zeros(self._side.shape[1], outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.centre = nn.Buffer(torch.zeros(matrix.shape[1]))
        self.scales = nn.Buffer(torch.ones(hops + 1))
        self.side_centre = nn.Buffer(torch.zeros(self._side.shape[1]))
        self.side_scale = nn.Buffer(torch.ones(self._side.shape[1]))
        self._axes: tuple[Tensor, Tensor] | None = None  # the columns' variances, and their axes

    def standardise(self, rows: Matrix) -> None:
        """Centre each block and make its rows about 1 long, so that one penalty suits all.

        `rows` are those of the matrix to go by, which must be all of them if there are hops.
        """
        self.centre[:] = torch.as_tensor(rows.mean(axis=0))
        self.scales[:] = torch.as_tensor(1 / _lengths(rows, self.mean, len(self.scales)))
        if not sp.issparse(rows) and len(self.scales) == 1 and rows.shape[1] <= _MOST_AXES:
            some = torch.as_tensor(rows[:: len(rows) // _ROWS_FOR_AXES + 1]).double()
            some = (some - self.centre) * self.scales[0]
            self._axes = torch.linalg.eigh(some.T @ some / len(some))
        if self.blocks:
            self.side_centre[:] = self._side.mean(dim=0)
            scales = [1 / (b.std(axis=0).clip(0.02) * b.shape[1] ** 0.5) for b in self.blocks]
            self.side_scale[:] = torch.as_tensor(np.concatenate(scales))

    def forward(self) -> Tensor:
        projected = self._matrix @ laid_out(self.weight, self._matrix) - self.centre @ self.weight
        hops = zip(projected.chunk(len(self.scales), dim=1), self.scales, strict=True)
        *nearer, outputs = (part * scale for part, scale in hops)
        for part in reversed(nearer):
            outputs = self._mean @ outputs + part
        side = self.side_weight * self.side_scale[:, None]
        side = laid_out(side, self._side)
        total: Tensor = outputs + self._side @ side + (self.bias - self.side_centre @ side)
        return total

    def descend(
        self, nodes: Array, loss_of: Callable[[Tensor], Tensor], penalty: float, runtime: Runtime
    ) -> None:
        """Minimise the loss of these nodes' outputs, with an L2 penalty, by L-BFGS.

        At the runtime's deadline it stops at the point that it was about to try.
        """
        # Columns of history nearly repeat one another. Along the columns themselves, the descent
        # would end far from the minimum, at a place that depends on the processor's rounding.
        basis = None
        if self._axes is not None:
            variances, axes = self._axes
            basis = (axes / (_CURVATURE * variances.clamp(0) + penalty).sqrt()).float()
        start, move = self.weight.detach().clone(), torch.zeros_like(self.weight)
        work = (self.matrix.size + self._side.numel()) * self.weight.shape[1]
        optimiser: Any = _Lbfgs(
            [self.weight if basis is None else move, self.side_weight, self.bias],
            max_iter=_STEPS if basis is None else np.clip(_SMALL_WORK // work, _STEPS, _MOST_STEPS),
            history_size=6,
            line_search_fn="strong_wolfe",
        )
        calls = count()

        def place() -> None:
            if basis is not None:
                self.weight.data = start + basis @ move

        def evaluate() -> Tensor:
            if next(calls) and runtime.is_late:
                raise OutOfTimeError
            place()
            self.zero_grad()
            loss = loss_of(take_rows(self(), nodes))
            loss = loss + penalty / 2 * (
                self.weight.square().sum() + self.side_weight.square().sum()
            )
            loss.backward()
            if basis is not None and self.weight.grad is not None:
                move.grad = basis.T @ self.weight.grad
            return loss.detach()

        with suppress(OutOfTimeError):
            optimiser.step(evaluate)
        place()


def _lengths(matrix: Array, mean: Sparse, count: int) -> Array:
    """Estimate the centred rows' length after 0, 1, ... means, from a random projection."""
    sketch = matrix @ np.random.default_rng(0).standard_normal((matrix.shape[1], 32), np.float32)
    lengths = []
    for hop in range(count):
        sketch = times(mean, sketch) if hop else sketch
        lengths.append(np.sqrt(sketch.var(axis=0).mean()))
    return np.maximum(lengths, 0.05 * lengths[0]) if lengths[0] > 1e-6 else np.ones(count)
