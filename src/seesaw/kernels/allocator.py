"""An allocator for NumPy that puts large arrays in mapped files once memory is short.

NumPy lets a program replace the functions that allocate its arrays (NEP 49). An array from these
ones is an ordinary array, so SciPy, the kernels and torch read it unchanged, and the system pages
it out to its file when it needs the room. The functions are compiled, because NumPy may call them
without the interpreter's lock, or while an exception is on its way. They need Linux.
"""

import ctypes
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from seesaw.kernels.jit import callback, inner_kernel

LARGE_BYTES = 1 << 22  # smaller arrays always stay in memory
# Before each array stand two words: its size, and the length of its mapping if it has one.
_HEADER = 64
_PAGE, _READ_WRITE = mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE
_SHARED, _ANONYMOUS = mmap.MAP_SHARED, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
_HUGE_PAGES, _READ_ONLY = mmap.MADV_HUGEPAGE, os.O_RDONLY
_SPACE, _ZERO = b" 0"
_SET_HANDLER = 304  # the place of PyDataMem_SetHandler in NumPy's table of C functions


def _libc(name: str, arguments: int, result: Any = types.intp) -> Any:
    return types.ExternalFunction(name, result(*[types.intp] * arguments))


_malloc, _free = _libc("malloc", 1), _libc("free", 1, types.void)
_memcpy, _memset, _strdup = _libc("memcpy", 3), _libc("memset", 3), _libc("strdup", 1)
_open, _read, _close = _libc("open", 2, types.intc), _libc("read", 3), _libc("close", 1, types.intc)
_mkstemp, _unlink = _libc("mkstemp", 1, types.intc), _libc("unlink", 1, types.intc)
_reserve, _madvise = _libc("posix_fallocate", 3, types.intc), _libc("madvise", 3, types.intc)
_mmap, _munmap = _libc("mmap", 6), _libc("munmap", 2, types.intc)


def _pointer_to(kind: Any) -> Any:
    """Make a function that takes an address for a pointer, which can then be indexed."""
    pointer = types.CPointer(kind)

    def cast(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(pointer))

        return pointer(types.intp), generate

    return intrinsic(cast)


_words, _bytes = _pointer_to(types.intp), _pointer_to(types.uint8)


@inner_kernel
def _held(statm: int) -> int:
    """Return the bytes that the process holds outside mapped files, from /proc/self/statm."""
    file, text = _open(statm, _READ_ONLY), _malloc(128)
    field = resident = shared = 0
    for place in range(_read(file, text, 128)):
        byte = _bytes(text)[place]
        if byte == _SPACE:
            field += 1
        elif field == 1:
            resident = 10 * resident + byte - _ZERO
        elif field == 2:
            shared = 10 * shared + byte - _ZERO
    _close(file)
    _free(text)
    return (resident - shared) * _PAGE


@inner_kernel
def _in_file(template: int, length: int) -> Any:
    """Map a new file, which has no name and so goes with the process. Return -1 on failure."""
    name, start = _strdup(template), -1
    file = _mkstemp(name)
    if file >= 0:
        _unlink(name)
        # Reserved now, because a full disk would otherwise kill the process at some later write.
        if not _reserve(file, 0, length):
            start = _mmap(0, length, _READ_WRITE, _SHARED, file, 0)
        _close(file)
    _free(name)
    return start


@inner_kernel
def _allocated(settings: int, size: int) -> Any:
    ceiling, statm, template = _words(settings)[0], _words(settings)[1], _words(settings)[2]
    length = size + _HEADER
    if size < LARGE_BYTES:
        start, length = _malloc(length), 0
    elif 4 * size > ceiling or _held(statm) + size > ceiling:
        start = _in_file(template, length)
    else:
        start = _mmap(0, length, _READ_WRITE, _ANONYMOUS, -1, 0)
    if start in (0, -1):
        return 0
    if length:
        _madvise(start, length, _HUGE_PAGES)
    _words(start)[0], _words(start)[1] = size, length
    return start + _HEADER


@inner_kernel
def _released(address: int) -> None:
    start = address - _HEADER
    if address and _words(start)[1]:
        _munmap(start, _words(start)[1])
    elif address:
        _free(start)


def _allocate(settings: int, size: int) -> Any:
    return _allocated(settings, size)


def _allocate_zeros(settings: int, count: int, each: int) -> Any:
    address = _allocated(settings, count * each)
    if address and count * each < LARGE_BYTES:  # a new mapping is zero already
        _memset(address, 0, count * each)
    return address


def _resize(settings: int, old: int, size: int) -> Any:
    address = _allocated(settings, size)
    if address and old:
        _memcpy(address, old, min(size, _words(old - _HEADER)[0]))
        _released(old)
    return address


def _release(settings: int, address: int, size: int) -> None:
    _released(address)


class _Handler(ctypes.Structure):
    """NumPy's PyDataMem_Handler."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("settings", ctypes.c_void_p),
        ("functions", ctypes.c_void_p * 4),
    )


class _Settings(ctypes.Structure):
    _fields_ = (
        ("ceiling", ctypes.c_ssize_t),
        ("statm", ctypes.c_char_p),
        ("template", ctypes.c_char_p),
    )


def _python(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


@cache
def _functions() -> list[Any]:
    return [
        callback(_allocate, "intp(intp, intp)"),
        callback(_allocate_zeros, "intp(intp, intp, intp)"),
        callback(_resize, "intp(intp, intp, intp)"),
        callback(_release, "void(intp, intp, intp)"),
    ]


@cache
def _handler(ceiling: int, folder: Path) -> object:
    settings = _Settings(ceiling, b"/proc/self/statm", os.fsencode(folder / "array-XXXXXX"))
    addresses = tuple(function.address for function in _functions())
    handler, name = _Handler(b"seesaw", 1, ctypes.addressof(settings), addresses), b"mem_handler"
    # Arrays may be freed while the interpreter shuts down, so these must never be.
    _python("Py_IncRef", None, ctypes.py_object)((settings, handler, name, _functions()))
    make = _python("PyCapsule_New", ctypes.py_object, *[ctypes.c_void_p] * 3)
    return make(ctypes.addressof(handler), name, None)


@contextmanager
def spilling(ceiling: int, folder: Path) -> Iterator[None]:
    """Put this thread's new arrays in files in `folder`, if memory would pass `ceiling` bytes."""
    unwrap = _python("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    numpy: Any = np
    table = unwrap(numpy._core._multiarray_umath._ARRAY_API, None)
    place = ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))[_SET_HANDLER]
    set_handler = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(place)
    earlier = set_handler(_handler(ceiling, folder))
    try:
        yield
    finally:
        set_handler(earlier)
