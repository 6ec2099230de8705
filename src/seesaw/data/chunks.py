"""Pieces of work that wait on the disk, as they would not all fit in memory."""

import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import polars as pl

from seesaw.data.memory import spill_folder
from seesaw.limits import require_memory


class _Stored(NamedTuple):
    offset: int
    size: int


class OnDisk:
    """Its file has no name, so no other program can reach it, and it ends with this object."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(dir=spill_folder(), buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()

    def __del__(self) -> None:
        if file := vars(self).get("_file"):
            file.close()

    def share(self, value: Any) -> _Stored:
        content = memoryview(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
        with self._lock:
            stored = _Stored(self._file.seek(0, os.SEEK_END), len(content))
            while content:
                content = content[self._file.write(content) :]
        return stored

    def start_parts(self, count: int, work: Callable[..., Any], *arguments: Any) -> list[Any]:
        return list(map(self.share, work(*self.fetch(arguments))))

    def fetch(self, held: Iterable[Any]) -> list[Any]:
        return [self._loaded(each) if isinstance(each, _Stored) else each for each in held]

    def _loaded(self, stored: _Stored) -> Any:
        with self._lock:
            self._file.seek(stored.offset)
            content = self._file.read(stored.size)
        return pickle.loads(content)


class Chunks:
    """A table that is written and read a frame at a time."""

    def __init__(self) -> None:
        self._disk, self._held = OnDisk(), list[_Stored]()
        self._rows, self._bytes, self.schema = 0, 0.0, pl.Schema()

    def append(self, frame: pl.DataFrame) -> None:
        both = [pl.DataFrame(schema=self.schema), frame.clear()]
        self.schema = pl.concat(both, how="diagonal_relaxed").schema
        self._held.append(self._disk.share(frame))
        self._rows, self._bytes = self._rows + len(frame), self._bytes + frame.estimated_size()

    def __len__(self) -> int:
        return self._rows

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (self._disk.fetch([held])[0].cast(self.schema) for held in self._held)

    def whole(self) -> pl.DataFrame:
        require_memory(self._bytes, f"hold {len(self):,} predictions", "Write them to a file")
        return pl.concat(self)
