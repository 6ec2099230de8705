"""Memory settings for the command line, which owns its process as a library does not."""

import atexit
import contextlib
import ctypes
import gc
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES = 1 << 28
_YOUNG_OBJECTS = 50_000


def collect_less_often() -> None:
    """Collect garbage rarely: walking over what imports make is much of a short run."""
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # some of its extensions would report frozen objects as leaks
        gc.freeze()


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default each update faults its tensors in afresh."""
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError, OSError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
            mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
