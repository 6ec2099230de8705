"""The cache of steps. A step is a function from plain data to a bundle of arrays."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from seesaw.notes import Note
from seesaw.runtime import Progress
from seesaw.store.bundles import Bundle, DamagedFileError
from seesaw.store.keys import content_key
from seesaw.store.pruning import make_room


def cache_folder() -> Path:
    return Path(os.environ.get("SEESAW_CACHE") or user_cache_path("seesaw")).expanduser()


class CacheEntry:
    """The place of one bundle in the cache. Its key holds all that the bundle was made from."""

    def __init__(self, step: str, version: int, inputs: Any, progress: Progress) -> None:
        self._path = cache_folder() / step / f"{content_key(step, version, inputs)}.safetensors"
        self._progress = progress

    def read(self) -> Bundle | None:
        """None if it is absent or damaged."""
        with suppress(OSError):
            os.utime(self._path)  # so that it is among the last to be pruned
        with suppress(DamagedFileError):
            return Bundle.read(self._path)
        return None

    def write(self, bundle: Bundle) -> None:
        try:
            bundle.write(self._path, is_durable=False)  # its checksum shows any damage
            make_room(cache_folder(), sum(array.nbytes for array in bundle.arrays.values()))
        except OSError as error:
            self._progress.note(
                Note(
                    "cache-unwritable",
                    "Cannot write the cache in {folder} ({reason}), so this step cannot be "
                    "reused. Free some space, or set SEESAW_CACHE to another folder.",
                    folder=cache_folder(),
                    reason=error.strerror,
                )
            )

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def cached(
    step: str, version: int, inputs: Any, compute: Callable[[], Bundle], progress: Progress
) -> Bundle:
    """Return this step's stored result for these inputs, or else compute it and store it.

    `inputs` must hold all that `compute` reads. Raise `version` when its results change.
    """
    entry = CacheEntry(step, version, inputs, progress)
    if (stored := entry.read()) is not None:
        return stored
    result = compute()
    if not result.info.get("cut_short"):  # by the clock, which is in no key
        entry.write(result)
    return result
