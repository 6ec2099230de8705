"""A vector of eight floats for kernels, with arithmetic operators.

LLVM vectorises a simple loop by itself, but keeps several accumulators in registers only when
the row width is a constant. Explicit vectors do that for any width, so each kernel compiles once.
They are portable: LLVM maps them to whatever registers the processor has.

Offsets count items from the start of a C-contiguous array, and are not bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from seesaw.arrays import Array

LANES = 8

_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_typed_intrinsic: Callable[[Any], Any] = intrinsic


class _VectorType(types.Type):  # type: ignore[misc]
    pass


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


register_model(_VectorType)(_VectorModel)
_vector = _VectorType("float32x8")


def aligned_zeros(rows: int, columns: int) -> Array:
    """A float32 matrix that starts on a cache line, so that no vector straddles two."""
    buffer = np.zeros(rows * columns + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + rows * columns].reshape(rows, columns)


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _LLVM_VECTOR.as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT, LANES), lanes))


@_typed_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4, typ=_LLVM_VECTOR)

    return (_vector(array, types.intp), generate) if _is_floats(array) else None


@_typed_intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)
        return context.get_dummy_value()

    return (types.void(array, types.intp, _vector), generate) if _is_floats(array) else None


@_typed_intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start bringing this offset's cache line in, for a read that will come soon."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT(0), _INT(2), _INT(1)])
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@_typed_intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_LLVM_VECTOR, None), args[0], _INT(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return _vector(types.float32), generate


@_typed_intrinsic
def clamp(_: Any, value: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        raised = builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[0], args[1])
        return builder.select(builder.fcmp_ordered("<", raised, args[2]), raised, args[2])

    return _vector(_vector, _vector, _vector), generate


@_typed_intrinsic
def totals(_: Any, vectors: Any) -> Any:
    """For a tuple of up to eight vectors, a vector whose lane i is the sum of the i-th."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fold(left: Any, right: Any, first: list[int], step: int) -> Any:
            second = [lane + step for lane in first]
            return builder.fadd(
                _shuffle(builder, left, right, first), _shuffle(builder, left, right, second)
            )

        level = [builder.extract_value(args[0], i) for i in range(vectors.count)]
        level += [ir.Constant(_LLVM_VECTOR, None)] * (LANES - vectors.count)
        while len(level) > 2:
            pairs = zip(level[::2], level[1::2], strict=True)
            level = [fold(a, b, [0, 2, 8, 10, 4, 6, 12, 14], 1) for a, b in pairs]
        return fold(level[0], level[1], [0, 1, 2, 3, 8, 9, 10, 11], 4)

    return _vector(vectors), generate


@_typed_intrinsic
def first_lane(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(args[0], _INT(0))

    return types.float32(_vector), generate


def _define(operation: Any, instruction: str) -> None:
    @_typed_intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            # "contract" lets a product and a sum become one fused instruction.
            return getattr(builder, instruction)(*args, flags=("contract",))

        return _vector(_vector, _vector), generate

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        return (lambda left, right: apply(left, right)) if left == right == _vector else None

    overload(operation)(choose)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
