"""Typed decorators for Numba, with the options that every kernel shares."""

import hashlib
import re
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial, wraps
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

prange = numba.prange
_IMPORT = re.compile(rb"(?m)^from (\w+\.kernels\.\w+) import")
_LOCK = threading.RLock()


@cache
def _stamp(module: str) -> str:
    """Return a digest of the files of kernels that this module imports, and that those import."""
    imported = {name.decode() for name in _IMPORT.findall(_source(module))} - {__name__}
    parts = (_source(other) + _stamp(other).encode() for other in sorted(imported))
    return hashlib.sha256(b"".join(parts)).hexdigest()[:8]


def _source(name: str) -> bytes:
    module: Any = sys.modules[name]
    return bytes(module.__loader__.get_data(module.__file__))


def _compiled(function: Function, **options: Any) -> Function:
    # Numba looks only at a kernel's own file, but it names the cached code after the function.
    function.__qualname__ = f"{function.__name__}_{_stamp(function.__module__)}"
    jit = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return cast(Function, jit(cache=True)(function))
    except RuntimeError:  # Numba can write to no folder, so each process compiles for itself
        return cast(Function, jit()(function))


def kernel(function: Function) -> Function:
    return _compiled(function)


def inner_kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and so need not count references to its arrays.

    Those counts are atomic and shared between threads, and can cost more than the work.
    """
    return _compiled(function, _nrt=False)


def parallel_kernel(function: Function) -> Function:
    """Compile a kernel whose `prange` loops use threads. Nothing else in it is parallelised."""
    only_prange = dict.fromkeys(
        ("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"),
        False,
    )
    compiled = _compiled(function, parallel=numba.core.cpu.ParallelOptions(only_prange))

    @wraps(function)
    def in_turn(*arguments: Any) -> Any:
        with _turns():
            return compiled(*arguments)

    return cast(Function, in_turn)


@cache
def _turns() -> AbstractContextManager[Any]:
    """Numba's own pool, which is all that pip gives on macOS, aborts if two threads start it."""
    numba.get_num_threads()  # which chooses the pool
    return _LOCK if numba.threading_layer() == "workqueue" else nullcontext()


def thread_count() -> int:
    return int(numba.get_num_threads())
