"""Reading a file's bytes and text, within the limits on size and memory."""

import gzip
import io
import math
import os
import zipfile
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from charset_normalizer import from_bytes

from seesaw.errors import SeesawError, first_line
from seesaw.limits import most_unpacked, require_memory
from seesaw.notes import Message, Note

_MEMORY_PER_BYTE = 14  # of a file, at the peak of turning it into a graph
_CHUNK = 1 << 24
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference


@dataclass
class File:
    path: Path
    content: bytes  # unzipped, if the file is gzip
    sheet: str | None = None
    encoding: str | None = None  # the one that the user named
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def open(cls, source: str | os.PathLike[str], encoding: str | None = None) -> "File":
        """Read the file at a path. A path such as `book.xlsx#Sheet` also names a sheet."""
        path = Path(source).expanduser()
        book, _, sheet = path.name.partition("#")
        if sheet and book and not path.exists() and path.with_name(book).is_file():
            return cls(path.with_name(book), _read(path.with_name(book)), sheet, encoding)
        return cls(path, _read(path), None, encoding)

    @property
    def name(self) -> str:
        return self.path.name

    def ends_in(self, *endings: str) -> bool:
        return self.name.lower().removesuffix(".gz").endswith(endings)

    @property
    def is_zip(self) -> bool:
        return self.content.startswith(b"PK\x03\x04")

    @cached_property
    def text(self) -> str:
        if self.encoding:
            return self._decoded(self.encoding)
        # Every encoding that fits is kept, because ids look like noise to the library's ranking:
        # it prefers Windows-1252 for the UTF-8 line "a,€".
        fitting = from_bytes(
            self.content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
        )
        if not fitting:
            raise SeesawError(
                Message(
                    "{path} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with "
                    "`encoding`, or if it is no text file, save it as CSV or Parquet.",
                    path=str(self.path),
                )
            )
        match = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding))
        if match.encoding == "cp1252":
            self.notes.append(
                Note(
                    "encoding",
                    "{file} is not UTF-8, so it was read as Windows-1252. `encoding` names "
                    "another.",
                    file=self.name,
                )
            )
        return str(match)

    def _decoded(self, encoding: str) -> str:
        try:
            return self.content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise SeesawError(
                Message(
                    "Cannot read {path} with `encoding={encoding}`: {cause}. Name another, such as "
                    "cp1251 or shift_jis, or leave it out.",
                    path=str(self.path),
                    encoding=encoding,
                    cause=first_line(error),
                )
            ) from None

    def archive(self) -> zipfile.ZipFile:
        """Open the file as a zip archive, and refuse one that would unpack past the limit.

        No member can give more bytes than it declares, so the declared sizes are checked.
        """
        try:
            archive = zipfile.ZipFile(io.BytesIO(self.content))
        except zipfile.BadZipFile:
            raise SeesawError(f"{self.path} is damaged or unfinished. Copy it again.") from None
        size = sum(member.file_size for member in archive.infolist())
        _require_unpackable(self.path, len(self.content), size)
        return archive


def _read(path: Path) -> bytes:
    try:
        if path.is_char_device() and path != Path(os.devnull):
            raise SeesawError(f"{path} is a device, not a file. Check the path.")
        _require_room(path, path.stat().st_size)
        content = path.read_bytes()
    except FileNotFoundError:
        raise SeesawError(f"There is no file {path}. Check the path and its spelling.") from None
    except OSError as error:
        raise SeesawError(
            f"Cannot read {path}: {error.strerror}. Name a file that you can read."
        ) from None
    if not content.startswith(b"\x1f\x8b"):
        return content
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            while unpacked.write(stream.read(_CHUNK)):
                _require_unpackable(path, len(content), unpacked.tell())
    except (OSError, EOFError, zlib.error):
        raise SeesawError(f"{path} is a damaged or unfinished gzip file. Copy it again.") from None
    return unpacked.getvalue()


def _require_unpackable(path: Path, packed: int, size: int) -> None:
    if size > most_unpacked(packed):
        raise SeesawError(
            f"{path} unpacks to more than {most_unpacked(packed) / 1e6:,.0f} MB, the limit for a "
            "file of its size. If that is right, give it uncompressed."
        )
    _require_room(path, size)


def _require_room(path: Path, size: int) -> None:
    factor = 3 if path.suffix.lower() in (".npy", ".npz") else _MEMORY_PER_BYTE
    require_memory(factor * size, f"read {path}", "Give a part of it")
