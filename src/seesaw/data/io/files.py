"""A file's bytes and text, within the limits."""

import codecs
import gzip
import io
import os
import zipfile
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from seesaw.errors import SeesawError
from seesaw.limits import most_unpacked, require_memory

_MEMORY_PER_BYTE = 14  # of a file, at the peak of turning it into a graph
_CHUNK = 1 << 24


@dataclass
class File:
    path: Path
    content: bytes  # unzipped, if the file is gzip
    sheet: str | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, source: str | os.PathLike[str]) -> "File":
        """`book.xlsx#Sheet` names a sheet."""
        path = Path(source).expanduser()
        book, _, sheet = path.name.partition("#")
        if sheet and book and not path.exists() and path.with_name(book).is_file():
            return cls(path.with_name(book), _read(path.with_name(book)), sheet)
        return cls(path, _read(path))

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
        wide = self.content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            return self.content.decode("utf-16" if wide else "utf-8-sig")
        except UnicodeDecodeError:
            self.notes.append(f"{self.name} is not UTF-8, so it was read as Windows-1252.")
            return self.content.decode("cp1252", errors="backslashreplace")

    def archive(self) -> zipfile.ZipFile:
        """The zip file. No member can give more bytes than it declares, so those are checked."""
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
