"""Noticing a forked process, in which Polars and OpenMP would wait for threads that are gone."""

import os

from seesaw.errors import SeesawError

_worker: int | None = None  # the process in which Seesaw first set those to work


def require_unforked() -> None:
    """Refuse to work in a copy of a process that has worked already."""
    global _worker
    _worker = _worker or os.getpid()
    if _worker != os.getpid():
        raise SeesawError(
            "This process was forked after Seesaw had run, and would hang. Load the data and the "
            "model after the fork: do not let gunicorn preload, or start processes with "
            'multiprocessing.get_context("spawn").'
        )
