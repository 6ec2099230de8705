"""Attention over edges, with gradients. It runs in Numba on the CPU, and in torch elsewhere."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seesaw.arrays import Array, Sparse, row_of_entries
from seesaw.kernels import attention as kernels
from seesaw.kernels import products
from seesaw.kernels.simd import WIDE
from seesaw.nn import operations
from seesaw.nn.operations import call_function


class Pattern:
    """The edges that attention runs over. Edge i carries a message from `columns[i]` to `rows[i]`.

    They are the entries of a CSR matrix, which is padded with empty rows until it is square.
    """

    def __init__(self, matrix: Sparse) -> None:
        indptr = np.pad(matrix.indptr, (0, matrix.shape[1] - matrix.shape[0]), "edge")
        self.indptr, self.columns = (np.asarray(a, np.int32) for a in (indptr, matrix.indices))
        self.rows = row_of_entries(matrix)
        self.log_weights = torch.as_tensor(np.log(matrix.data), dtype=torch.float32)
        self._ends = torch.as_tensor(np.stack([self.rows, self.columns]), dtype=torch.int64)

    def ends(self, device: torch.device) -> Tensor:
        """Return `rows` and `columns` as one tensor on the device."""
        self._ends = self._ends.to(device)
        return self._ends

    @cached_property
    def transposed(self) -> tuple[Array, Array, Array]:
        """The transpose's indptr and indices, and the original position of each of its entries."""
        order = np.argsort(self.columns, kind="stable")
        indptr = np.searchsorted(self.columns[order], np.arange(len(self.indptr)))
        return indptr.astype(np.int32), self.rows[order], order


def static_scores(pattern: Pattern, centres: Tensor, neighbours: Tensor) -> Tensor:
    """Return GAT's score for each head and edge, given a number for each head and node."""
    rows, columns = pattern.ends(centres.device)
    sums = centres.index_select(1, rows) + neighbours.index_select(1, columns)
    return functional.leaky_relu(sums, kernels.NEGATIVE_SLOPE)


def dynamic_scores(pattern: Pattern, centres: Tensor, neighbours: Tensor, query: Tensor) -> Tensor:
    """Return GATv2's score for each head and edge.

    `centres` and `neighbours` are heads x nodes x width, and `query` is heads x width.
    """
    if operations.uses_kernels(centres):
        padding = (0, -centres.shape[2] % WIDE)
        padded = (
            functional.pad(t, padding) if padding[1] else t for t in (centres, neighbours, query)
        )
        return call_function(_DynamicScores, *padded, pattern)
    rows, columns = pattern.ends(centres.device)
    mixed = functional.leaky_relu(centres[:, rows] + neighbours[:, columns], kernels.NEGATIVE_SLOPE)
    return (mixed * query[:, None]).sum(dim=2)


def attend(pattern: Pattern, scores: Tensor, values: Tensor) -> Tensor:
    """Average the values of each node's neighbours, weighted by edge weight times exp(score)."""
    if operations.uses_kernels(values):
        return call_function(_Attend, scores, values.contiguous(), pattern)
    pattern.log_weights = pattern.log_weights.to(scores.device)
    scores = scores + pattern.log_weights
    rows, columns = pattern.ends(values.device)
    by_row = scores.new_zeros(values.shape[:2])
    top = by_row.scatter_reduce(
        1, rows.expand_as(scores), scores.detach(), "amax", include_self=False
    )
    shares = (scores - top[:, rows]).exp()
    shares = shares / by_row.index_add(1, rows, shares)[:, rows]
    messages = (shares[:, :, None] * values[:, columns]).to(values.dtype)
    return torch.zeros_like(values).index_add(1, rows, messages)


def _arrays(*tensors: Tensor) -> list[Array]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _DynamicScores(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, centres: Tensor, neighbours: Tensor, query: Tensor, pattern: Pattern
    ) -> Tensor:
        ctx.save_for_backward(centres, neighbours, query)
        ctx.pattern = pattern
        out = centres.new_empty(len(centres), len(pattern.rows))
        kernels.dynamic_scores(
            pattern.rows, pattern.columns, *_arrays(centres, neighbours, query, out)
        )
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        outs = [torch.zeros_like(tensor) for tensor in ctx.saved_tensors]
        arrays = _arrays(*ctx.saved_tensors, gradient, *outs)
        kernels.dynamic_scores_backward(ctx.pattern.rows, ctx.pattern.columns, *arrays)
        return *outs, None


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, values: Tensor, pattern: Pattern) -> Tensor:
        shares, out = (scores + pattern.log_weights).contiguous(), torch.empty_like(values)
        rows = pattern.indptr, products.even_cuts(pattern.indptr)
        kernels.less_row_tops(*rows, shares.numpy())
        kernels.over_row_sums(*rows, shares.exp_().numpy())
        for head in zip(*_arrays(shares, values, out), strict=True):
            products.sparse_times_dense(pattern.indptr, pattern.columns, *head)
        ctx.save_for_backward(shares, values)
        ctx.pattern = pattern
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (shares, values), pattern = ctx.saved_tensors, ctx.pattern
        indptr, indices, order = pattern.transposed
        d_scores, d_values = torch.empty_like(shares), torch.empty_like(values)
        heads = zip(*_arrays(shares, values, gradient, d_scores, d_values), strict=True)
        for share, value, upstream, d_share, d_value in heads:
            products.sparse_times_dense(
                indptr, indices, share.take(order, mode="wrap"), upstream, d_value
            )
            products.pair_dots(upstream, value, pattern.rows, pattern.columns, d_share)
        kernels.row_softmax_backward(
            pattern.indptr, products.even_cuts(pattern.indptr), *_arrays(shares, d_scores)
        )
        return d_scores, d_values, None
