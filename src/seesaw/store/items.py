"""A cache with an array for each text or image, keyed by content, so none is encoded twice."""

import io
import os
import sqlite3
import tempfile
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from seesaw.arrays import Array
from seesaw.store.cache import cache_folder

_WAIT_FOR_OTHER_RUNS = 600  # seconds


class ItemCache:
    """One encoder's arrays in a SQLite file, which several runs can use at the same time."""

    def __init__(self, key: str, *, lasts: bool = True) -> None:
        """Unless it `lasts`, the file is a temporary one that goes with this object."""
        self._path = cache_folder() / "encodings" / f"{key}.sqlite"
        if not lasts:
            self._move_to_scratch()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._open()
            with suppress(OSError):
                os.utime(self._path)  # so that it is not pruned while in use
        except (OSError, sqlite3.OperationalError):  # the cache can't be written
            self._move_to_scratch()
            self._open()
        except sqlite3.DatabaseError:
            self._start_again()

    def _move_to_scratch(self) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self._path = Path(self._scratch.name) / self._path.name

    def _open(self) -> None:
        # On a GPU, torch runs the backward pass in a thread of its own while the caller waits.
        self._database = sqlite3.connect(
            self._path, timeout=_WAIT_FOR_OTHER_RUNS, check_same_thread=False
        )
        self._database.execute("PRAGMA page_size = 65536")
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, crc INTEGER, npy BLOB)"
        )

    def _start_again(self) -> None:
        self._database.close()
        self._path.unlink(missing_ok=True)
        self._open()

    def _row(self, key: str) -> tuple[int, bytes]:
        query = "SELECT crc, npy FROM items WHERE key = ?"
        row: tuple[int, bytes] = self._database.execute(query, (key,)).fetchone() or (-1, b"")
        return row

    def missing(self, keys: Iterable[str]) -> set[str]:
        """Return the keys whose arrays are absent or damaged."""
        wanted = set(keys)
        try:
            rows = ((key, *self._row(key)) for key in wanted)
            return {key for key, crc, npy in rows if crc != zlib.crc32(npy)}
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            self._start_again()
            return wanted

    def get(self, keys: Iterable[str]) -> list[Array]:
        return [np.load(io.BytesIO(self._row(key)[1]), allow_pickle=False) for key in keys]

    def put(self, arrays: Mapping[str, Array]) -> None:
        try:
            with self._database:
                for key, array in arrays.items():
                    np.save(npy := io.BytesIO(), array)
                    row = key, zlib.crc32(npy.getvalue()), npy.getvalue()
                    self._database.execute("INSERT OR REPLACE INTO items VALUES (?, ?, ?)", row)
        except sqlite3.OperationalError as error:
            raise OSError(
                f"Cannot write the encodings in {self._path.parent}: {error}. Free some space, or "
                "set SEESAW_CACHE to another folder."
            ) from None

    def __del__(self) -> None:
        if hasattr(self, "_database"):
            self._database.close()
