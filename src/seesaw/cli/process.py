"""Settings for the command line, which owns its process as a library does not."""

import atexit
import gc
import os
import sys
from collections.abc import Callable

from seesaw.limits import reuse_freed_memory

_YOUNG_OBJECTS = 50_000


def run_and_leave(command: Callable[[], None]) -> None:
    """Run the command, and end without taking the libraries apart, which takes torch a second."""
    has_succeeded = False

    def leave() -> None:
        if has_succeeded:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    atexit.register(leave)  # first, so that it runs after every library's own
    reuse_freed_memory()
    gc.set_threshold(_YOUNG_OBJECTS)  # walking over what imports make is much of a short run
    try:
        command()
    except SystemExit as stop:
        has_succeeded = not stop.code
        raise
