"""Sparse products and dropout, with gradients. They run in Numba on the CPU, else in torch."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from seesaw.arrays import Array, Sparse
from seesaw.kernels import dropout as dropout_kernels
from seesaw.kernels import products
from seesaw.kernels.activations import prelu_backward


class _Csr(NamedTuple):
    indptr: Array
    indices: Array
    values: Array


def uses_kernels(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu" and tensor.dtype == torch.float32


def call_function(function: Any, *arguments: Any) -> Tensor:
    """Call an autograd function's `apply`, and tell the type checker that it gives a tensor."""
    result: Tensor = function.apply(*arguments)
    return result


def draw_seed() -> int:
    """Draw a kernel's seed from torch's generator, so that one seed decides a whole training."""
    return int(torch.randint(2**31 - 1, ()))


class SparseMatrix:
    """A constant CSR matrix. Its transpose is built for the first backward pass, and kept."""

    def __init__(self, csr: _Csr, columns: int, transpose: Callable[[], _Csr]) -> None:
        self.csr = csr
        self.shape = (len(csr.indptr) - 1, columns)
        self._transpose = transpose
        self._on_device: tuple[Tensor, ...] | None = None

    @classmethod
    def of(cls, matrix: Sparse, *, symmetric: bool = False) -> "SparseMatrix":
        def arrays(source: Sparse) -> _Csr:
            indptr, indices = (np.asarray(a, np.int32) for a in (source.indptr, source.indices))
            return _Csr(indptr, indices, np.asarray(source.data, np.float32))

        csr = arrays(matrix)
        return cls(
            csr, matrix.shape[1], lambda: csr if symmetric else arrays(sp.csr_array(matrix.T))
        )

    @cached_property
    def transposed(self) -> "SparseMatrix":
        csr = self.csr  # not `self`, which would make a cycle that keeps large arrays alive
        return SparseMatrix(self._transpose(), self.shape[0], lambda: csr)

    def __matmul__(self, dense: Tensor) -> Tensor:
        if dense.shape[0] != self.shape[1]:
            raise ValueError(f"cannot multiply shapes {self.shape} and {tuple(dense.shape)}")
        return call_function(_SparseProduct, dense, self)

    def dropped(self, rate: float, *, whole_columns: bool = False) -> "SparseMatrix":
        """Drop entries at random and scale the rest up, or drop whole columns and scale nothing."""
        seed = draw_seed()
        scale, stride = (1.0, 0) if whole_columns else (1 / (1 - rate), self.shape[1])

        def drop(csr: _Csr, strides: tuple[int, int]) -> _Csr:
            return _Csr(*dropout_kernels.drop_entries(*csr, rate, scale, seed, strides))

        kept = drop(self.csr, (stride, 1))
        return SparseMatrix(kept, self.shape[1], lambda: drop(self.transposed.csr, (1, stride)))

    def multiply(self, dense: Tensor) -> Tensor:
        """Return this matrix times `dense`, without recording gradients."""
        dense = dense.detach().contiguous()
        if uses_kernels(dense):
            out = dense.new_empty(self.shape[0], dense.shape[1])
            products.sparse_times_dense(*self.csr, dense.numpy(), out.numpy())
            return out
        if self._on_device is None:
            self._on_device = tuple(torch.as_tensor(a, device=dense.device) for a in self.csr)
        indptr, indices, values = self._on_device
        return functional.embedding_bag(
            indices, dense, indptr[:-1], mode="sum", per_sample_weights=values.to(dense.dtype)
        )


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        return matrix.multiply(dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.transposed.multiply(gradient), None


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, vectors: Tensor, left: Array, right: Array) -> Tensor:
        ctx.save_for_backward(vectors)
        ctx.pairs = left, right
        out = vectors.new_empty(len(left))
        array = vectors.detach().numpy()
        products.pair_dots(array, array, left, right, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (vectors,), (left, right) = ctx.saved_tensors, ctx.pairs
        csr = products.pairs_as_csr(left, right, gradient.contiguous().numpy(), len(vectors))
        out = torch.empty_like(vectors)
        products.sparse_times_dense(*csr, vectors.detach().numpy(), out.numpy())
        return out, None, None


def pair_dots(vectors: Tensor, left: Array, right: Array) -> Tensor:
    """Return the dot product of rows left[i] and right[i], for each i."""
    if not uses_kernels(vectors):
        return (take_rows(vectors, left) * take_rows(vectors, right)).sum(dim=1)
    pairs = (np.ascontiguousarray(side, np.int32) for side in (left, right))
    return call_function(_PairDots, vectors.contiguous(), *pairs)


def take_rows(matrix: Tensor, rows: Array) -> Tensor:
    return matrix.index_select(0, torch.as_tensor(rows, dtype=torch.int64, device=matrix.device))


def first_rows(matrix: Tensor, count: int) -> Tensor:
    """Return the first `count` rows. A needless slice would cost a copy in the backward pass."""
    return matrix if count == len(matrix) else matrix[:count]


class _Prelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(values, slope)
        return functional.leaky_relu(values, slope.item())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        values, slope = ctx.saved_tensors
        out, shares = torch.empty_like(values), values.new_zeros(64, values.shape[1])
        inputs = values.detach().numpy(), gradient.contiguous().numpy(), slope.item()
        prelu_backward(*inputs, out.numpy(), shares.numpy())
        return out, shares.sum().view(1)


def prelu(values: Tensor, slope: Tensor) -> Tensor:
    """Apply PReLU to a matrix, with one learned slope for all columns."""
    if uses_kernels(values):
        return call_function(_Prelu, values.contiguous(), slope)
    return functional.prelu(values, slope)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rate: float, relu: bool) -> Tensor:
        ctx.rate, ctx.seed = rate, draw_seed()
        out = _Dropout.mask(ctx, values, values if relu else torch.empty(0))
        ctx.save_for_backward(out if relu else torch.empty(0))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Dropout.mask(ctx, gradient, *ctx.saved_tensors), None, None

    @staticmethod
    def mask(ctx: Any, values: Tensor, gate: Tensor) -> Tensor:
        out = values.new_empty(values.shape)
        flat, flat_gate, flat_out = (
            t.detach().contiguous().view(-1).numpy() for t in (values, gate, out)
        )
        dropout_kernels.drop_dense(flat, flat_gate, ctx.rate, ctx.seed, flat_out)
        return out


def dropout(values: Tensor, rate: float, *, relu: bool = False) -> Tensor:
    """Apply dropout, scaling up what is kept. With `relu`, apply a ReLU first in the same pass."""
    if rate and uses_kernels(values):
        return call_function(_Dropout, values, rate, relu)
    return functional.dropout(values.relu() if relu else values, rate, training=rate > 0)
