"""SIMD vectors of floats for Numba kernels, with arithmetic operators.

LLVM vectorises a simple loop by itself, but keeps several accumulators in registers only when the
row width is a constant. Explicit vectors do that for any width, so each kernel compiles once. They
are portable: LLVM maps them to whatever registers the processor has.

There are three sizes. A plain vector has LANES floats, a wide vector has WIDE, and a block, which
fills several registers, has BLOCK. Offsets count items from the start of a C-contiguous array, and
are not bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from seesaw import mapped
from seesaw.arrays import Array

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES, BLOCK = 8, 64
WIDE = 16 if "+avx512f" in _FEATURES else LANES  # Numba's cache is keyed by the same features

_INT = ir.IntType(32)
_typed_intrinsic: Callable[[Any], Any] = intrinsic


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        super().__init__(f"float32x{lanes}")
        self.lanes = lanes


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.lanes))


register_model(_Vector)(_VectorModel)


def aligned_zeros(rows: int, columns: int) -> Array:
    """Return a float32 matrix of zeros that starts on a cache line, where loads are fastest."""
    buffer = mapped.zeros(rows * columns + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + rows * columns].reshape(rows, columns)


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _makers(vector: _Vector) -> tuple[Any, Any]:
    """Make `load` and `splat` for one size of vector.

    `load(array, offset)` reads a vector, and `splat(number)` puts the number in every lane.
    """
    kind = ir.VectorType(ir.FloatType(), vector.lanes)

    def load(_: Any, array: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _address(context, builder, signature, args, kind)
            return builder.load(address, align=4, typ=kind)

        return (vector(array, types.intp), generate) if _is_floats(array) else None

    def splat(_: Any, number: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            first = builder.insert_element(ir.Constant(kind, None), args[0], _INT(0))
            return _shuffle(builder, first, first, [0] * vector.lanes)

        return vector(types.float32), generate

    return _typed_intrinsic(load), _typed_intrinsic(splat)


load, splat = _makers(_Vector(LANES))
wide_load, wide_splat = _makers(_Vector(WIDE))
block_load, block_splat = _makers(_Vector(BLOCK))


@_typed_intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)
        return context.get_dummy_value()

    return (types.void(array, types.intp, value), generate) if _is_floats(array) else None


def _prefetcher(to_write: bool) -> Any:
    """Make a function that asks the processor to fetch an array's item before it is needed."""

    def prefetch(_: Any, array: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _address(context, builder, signature, args, ir.IntType(8))
            shape = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
            hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
            builder.call(hint, [address, _INT(int(to_write)), _INT(3), _INT(1)])
            return context.get_dummy_value()

        return types.void(array, types.intp), generate

    return _typed_intrinsic(prefetch)


prefetch, prefetch_to_write = _prefetcher(False), _prefetcher(True)


def _picked(builder: Any, comparison: str, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, left, right), left, right)


def _chooser(comparison: str) -> Any:
    """Make a function that gives, in each lane, the first vector's value if it compares so."""

    def choose(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _picked(builder, comparison, *args)

        return left(left, left), generate

    return _typed_intrinsic(choose)


lesser, greater = _chooser("<"), _chooser(">")


@_typed_intrinsic
def clamp(_: Any, value: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _picked(builder, "<", _picked(builder, ">", args[0], args[1]), args[2])

    return value(value, value, value), generate


@_typed_intrinsic
def totals(_: Any, vectors: Any) -> Any:
    """Sum each of up to eight vectors, and return a vector whose lane i holds the i-th sum."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fold(left: Any, right: Any, first: list[int], step: int) -> Any:
            second = [lane + step for lane in first]
            return builder.fadd(
                _shuffle(builder, left, right, first), _shuffle(builder, left, right, second)
            )

        level = [builder.extract_value(args[0], i) for i in range(vectors.count)]
        while (half := level[0].type.count // 2) >= LANES:
            level = [fold(wide, wide, list(range(half)), half) for wide in level]
        level += [ir.Constant(level[0].type, None)] * (LANES - vectors.count)
        while len(level) > 2:
            pairs = zip(level[::2], level[1::2], strict=True)
            level = [fold(a, b, [0, 2, 8, 10, 4, 6, 12, 14], 1) for a, b in pairs]
        return fold(level[0], level[1], [0, 1, 2, 3, 8, 9, 10, 11], 4)

    return _Vector(LANES)(vectors), generate


@_typed_intrinsic
def first_lane(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(args[0], _INT(0))

    return types.float32(value), generate


def _define(operation: Any, instruction: str) -> None:
    @_typed_intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            # "contract" lets a product and a sum become one fused instruction.
            return getattr(builder, instruction)(*args, flags=("contract",))

        return left(left, right), generate

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        is_ours = isinstance(left, _Vector) and left == right
        return (lambda left, right: apply(left, right)) if is_ours else None

    overload(operation)(choose)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
