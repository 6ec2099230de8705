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

_FEW_OUTPUTS = 16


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

    _tensors: tuple[Tensor, ...] | None = None

    def __init__(self, csr: _Csr, columns: int, transpose: Callable[[], _Csr]) -> None:
        self.csr = csr
        self.shape = (len(csr.indptr) - 1, columns)
        self._transpose = transpose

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
        return _Dropped(self, rate, whole_columns, draw_seed())

    def on(self, device: torch.device) -> tuple[Tensor, ...]:
        """Return its CSR arrays on the device, where they then stay."""
        if self._tensors is None:
            self._tensors = tuple(torch.as_tensor(a, device=device) for a in self.csr)
        return self._tensors

    @cached_property
    def transposing_order(self) -> Tensor:
        """For each entry of the transpose, its place among these. It lies where they do."""
        assert self._tensors is not None
        return self._tensors[1].argsort(stable=True)

    def multiply(self, dense: Tensor) -> Tensor:
        """Return this matrix times `dense`, without recording gradients."""
        dense = dense.detach().contiguous()
        if uses_kernels(dense):
            out = dense.new_empty(self.shape[0], dense.shape[1])
            products.sparse_times_dense(*self.csr, dense.numpy(), out.numpy())
            return out
        indptr, indices, values = self.on(dense.device)
        return functional.embedding_bag(
            indices, dense, indptr[:-1], mode="sum", per_sample_weights=values.to(dense.dtype)
        )


class _Dropped(SparseMatrix):
    """Its entries are dropped where it is first used, so that nothing is copied to a GPU."""

    def __init__(
        self,
        whole: SparseMatrix,
        rate: float,
        whole_columns: bool,
        seed: int,
        of: "_Dropped | None" = None,
    ) -> None:
        """`of` is the matrix whose transpose this is."""
        self.shape, self._whole, self._of = whole.shape, whole, of
        self._draw, self._stride = (
            (rate, whole_columns, seed),
            0 if whole_columns else whole.shape[1],
        )

    @cached_property
    def csr(self) -> _Csr:  # type: ignore[override]
        return self._of._transposed_csr if self._of else self._kept(self._whole, (self._stride, 1))

    @cached_property
    def _transposed_csr(self) -> _Csr:
        """Kept here, as each product's backward pass gets a transpose of its own."""
        return self._kept(self._whole.transposed, (1, self._stride))

    def _kept(self, whole: SparseMatrix, strides: tuple[int, int]) -> _Csr:
        rate, whole_columns, seed = self._draw
        scale = 1.0 if whole_columns else 1 / (1 - rate)
        return _Csr(*dropout_kernels.drop_entries(*whole.csr, rate, scale, seed, strides))

    @property
    def transposed(self) -> SparseMatrix:
        return self._of or _Dropped(self._whole.transposed, *self._draw, of=self)

    def on(self, device: torch.device) -> tuple[Tensor, ...]:
        if self._tensors is None:
            (indptr, indices, values), (rate, whole_columns, _) = self._whole.on(device), self._draw
            if self._of:
                values = self._of.on(device)[2][self._of._whole.transposing_order]
            elif whole_columns:
                values = values * (torch.rand(self.shape[1], device=device) >= rate)[indices]
            else:
                values = functional.dropout(values, rate)
            self._tensors = indptr, indices, values
        return self._tensors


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


def laid_out(weight: Tensor, features: object) -> Tensor:
    """Return an inputs x outputs weight in the layout by which these features multiply it fastest.

    With few outputs, BLAS is several times faster on columns, and most of all for the gradient.
    """
    is_thin = isinstance(features, Tensor) and weight.shape[1] < _FEW_OUTPUTS
    return weight.T.contiguous().T if is_thin else weight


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
