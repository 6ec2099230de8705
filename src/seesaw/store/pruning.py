"""Keeping the cache within its size. Only files of the forms that Seesaw writes are touched."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from seesaw.errors import SeesawError
from seesaw.limits import bytes_in

_DEFAULT_SIZE = "20GB"
_OURS = re.compile(r"[0-9a-f]{40}\.(safetensors|sqlite)")
_IN_USE_SECONDS = 24 * 3600  # another run may have a file of encodings open
_SLACK = 0.05  # of the limit: so much may be written before the folder is listed again
_unchecked: dict[Path, int] = {}


class Stored(NamedTuple):
    used: float  # when, by the wall clock
    size: int
    path: Path


def size_limit() -> int:
    size = os.environ.get("SEESAW_CACHE_SIZE") or _DEFAULT_SIZE
    if (limit := bytes_in(size)) is None:
        raise SeesawError(f"SEESAW_CACHE_SIZE is {size!r}. Write it like {_DEFAULT_SIZE}.")
    return limit


def stored_in(folder: Path) -> list[Stored]:
    """Return the cache's files, starting with the one that was used longest ago."""
    found = []
    for path in folder.glob("*/*"):
        with suppress(OSError):  # another run may be pruning too
            if _OURS.fullmatch(path.name):
                facts = path.stat()
                found.append(Stored(facts.st_mtime, facts.st_size, path))
    return sorted(found)


def make_room(folder: Path, written: int) -> None:
    """After so many bytes were written, remove the files used longest ago if there is too much."""
    limit = size_limit()
    _unchecked[folder] = _unchecked.get(folder, limit) + written
    if _unchecked[folder] < _SLACK * limit:
        return
    files, _unchecked[folder] = stored_in(folder), 0
    excess = sum(file.size for file in files) - (1 - _SLACK) * limit
    for file in files:
        if excess > 0 and (
            file.path.suffix != ".sqlite" or time.time() - file.used > _IN_USE_SECONDS
        ):
            with suppress(OSError):
                file.path.unlink()
                excess -= file.size
