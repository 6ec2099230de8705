"""Typed decorators for Numba, with the options that every kernel shares."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

prange = numba.prange


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inner_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, so it need not count references to its arrays.

    Those counts are atomic and shared between threads, and can cost more than the work.
    """
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
    return cast(Function, jit(function))


def parallel_kernel(function: Function) -> Function:
    """A kernel whose `prange` loops use threads. Nothing else in it is parallelised."""
    only_prange = dict.fromkeys(
        ("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"),
        False,
    )
    options = numba.core.cpu.ParallelOptions(only_prange)
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", parallel=options)
    return cast(Function, jit(function))


def thread_count() -> int:
    return int(numba.get_num_threads())
