"""Remembering a function's last result, which the folds and members of a model all ask for."""

from collections.abc import Callable
from typing import Any

from seesaw.arrays import Array
from seesaw.store.keys import content_key

_MOST_BYTES = 1 << 25


class Recent:
    def __init__(self) -> None:
        self._last: tuple[str, Array] | None = None

    def get(self, inputs: Any, compute: Callable[[], Array]) -> Array:
        """Return a copy of the last result if it came from equal `inputs`, and else compute it."""
        key, last = content_key(inputs), self._last
        if last and last[0] == key:
            return last[1].copy()
        result = compute()
        self._last = (key, result.copy()) if result.nbytes <= _MOST_BYTES else None
        return result
