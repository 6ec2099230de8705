"""The cache of steps. A step is a function from plain data to a bundle of arrays."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from seesaw.runtime import Progress
from seesaw.store.bundles import Bundle, DamagedFileError
from seesaw.store.keys import content_key


def cache_folder() -> Path:
    return Path(os.environ.get("SEESAW_CACHE") or user_cache_path("seesaw")).expanduser()


def cached(
    step: str, version: int, inputs: Any, compute: Callable[[], Bundle], progress: Progress
) -> Bundle:
    """The stored result of this step on these inputs, or else `compute()`, which is then stored.

    `inputs` must hold all that `compute` reads. Raise `version` when its results change.
    """
    path = cache_folder() / step / f"{content_key(step, version, inputs)}.safetensors"
    with suppress(DamagedFileError):
        return Bundle.read(path)
    result = compute()
    if result.info.get("cut_short"):  # by the clock, which is in no key
        return result
    try:
        result.write(path)
    except OSError as error:
        progress.note(
            f"Cannot write the cache in {cache_folder()} ({error.strerror}), so this run cannot "
            "be resumed. Free some space, or set SEESAW_CACHE to another folder."
        )
    return result
