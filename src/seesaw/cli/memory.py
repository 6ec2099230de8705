"""Memory settings for the command line, which owns its process as a library does not."""

import atexit
import gc
import sys

_YOUNG_OBJECTS = 50_000


def collect_less_often() -> None:
    """Collect garbage rarely: walking over what imports make is much of a short run."""
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # some of its extensions would report frozen objects as leaks
        gc.freeze()
