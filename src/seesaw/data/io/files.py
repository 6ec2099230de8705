"""Reading a file's bytes and text, within the limits on size and memory."""

import gzip
import io
import math
import os
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from charset_normalizer import from_bytes

from seesaw.data.io.messages import Noted
from seesaw.errors import SeesawError, a_few, first_line
from seesaw.limits import most_unpacked, require_memory

MEMORY_PER_BYTE = 14  # of a file, at the peak of turning it into a graph
_CHUNK = 1 << 24
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class File(Noted):
    path: Path
    content: bytes  # unpacked
    encoding: str | None = None  # the one that the user named
    member: str = ""  # the sheet of a workbook, or the file of an archive, that the user named
    parts: tuple[bytes, ...] = ()  # of a table that Spark wrote as a folder

    @classmethod
    def open(cls, source: str | os.PathLike[str], encoding: str | None = None) -> "File":
        """Read a file, a folder of parts, or a member such as `book.xlsx#Sheet`."""
        path, member = Path(source).expanduser(), ""
        if "#" in path.name[1:] and not path.exists():
            whole, _, member = path.name.partition("#")
            path = path.with_name(whole) if path.with_name(whole).is_file() else path
        if parts := tuple(filter(None, map(_read, files_in(path, "part[-.]*")))):
            _require_room(path, sum(map(len, parts)))
            content = b"".join(part.removesuffix(b"\n") + b"\n" for part in parts)
            return cls(path.name, path, content, encoding, parts=parts)
        file = cls(path.name, path, _read(path), encoding, member)
        return file._unzipped() if file.ends_in(".zip") and file.is_zip else file

    def ends_in(self, *endings: str) -> bool:
        return self.name.lower().removesuffix(".gz").endswith(endings)

    @property
    def is_zip(self) -> bool:
        return self.content.startswith(b"PK\x03\x04")

    @cached_property
    def text(self) -> str:
        try:
            if self.encoding:
                return self.content.decode(self.encoding).removeprefix("\ufeff")
            # With one byte to look at, the library goes by what decodes and not by how it looks.
            # Otherwise it takes the UTF-8 "do bem™" of the Facebook pages graph for Windows-1252.
            match = from_bytes(
                self.content,
                steps=1,
                chunk_size=1,
                threshold=math.inf,
                cp_isolation=_ENCODINGS,
                preemptive_behaviour=False,
            ).best()
        except (LookupError, ValueError):
            match = None
        if match is None:
            raise self.error(
                "{file} is not text in {tried}. Name its encoding, such as cp1251 or shift_jis, "
                "with `encoding`, or if it is no text file, save it as CSV or Parquet.",
                tried=self.encoding or "UTF-8, UTF-16 or Windows-1252",
            )
        if match.encoding == "cp1252":
            self.note("encoding", "{file} was read as Windows-1252. `encoding` names another.")
        return str(match)

    def damaged(self, kind: str, cause: Exception) -> SeesawError:
        return SeesawError(f"{self.path} is damaged {kind} ({first_line(cause)}). Export it again.")

    def archive(self) -> zipfile.ZipFile:
        """Open the file as a zip archive, unless it declares that it unpacks past the limit."""
        try:
            archive = zipfile.ZipFile(io.BytesIO(self.content))
        except zipfile.BadZipFile as error:
            raise self.damaged("zip", error) from None
        _require_room(self.path, sum(m.file_size for m in archive.infolist()), len(self.content))
        return archive

    def _unzipped(self) -> "File":
        archive = self.archive()
        members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
        names = [Path(member.filename).name for member in members]
        if names.count(name := self.member or "".join(names)) != 1:
            raise self.error("{file} holds {all}. Name one as {file}#NAME.", all=a_few(names))
        try:
            content = _gunzipped(self.path, archive.read(members[names.index(name)]))
        except (zipfile.BadZipFile, RuntimeError, OSError, EOFError, zlib.error) as error:
            raise self.damaged("or locked", error) from None
        return replace(self, name=name, content=content, member="")


def files_in(folder: object, pattern: str) -> list[Path]:
    """Return the files of a folder that match a pattern. Anything else has none."""
    with suppress(OSError):
        if isinstance(folder, str | os.PathLike):
            return sorted(Path(folder).expanduser().glob(pattern))
    return []


def _read(path: Path) -> bytes:
    try:
        if path.is_char_device() and path != Path(os.devnull):
            raise SeesawError(f"{path} is a device, not a file. Check the path.")
        _require_room(path, path.stat().st_size)
        return _gunzipped(path, path.read_bytes())
    except FileNotFoundError:
        raise SeesawError(f"There is no file {path}. Check the path and its spelling.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise SeesawError(f"{path} is a damaged or unfinished gzip file. Copy it again.") from None
    except OSError as error:
        raise SeesawError(f"Cannot read {path}: {error.strerror}. Name a readable file.") from None


def _gunzipped(path: Path, content: bytes) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    with gzip.open(io.BytesIO(content)) as stream, io.BytesIO() as unpacked:
        while unpacked.write(stream.read(_CHUNK)):
            _require_room(path, unpacked.tell(), len(content))
        return unpacked.getvalue()


def _require_room(path: Path, size: int, packed: int | None = None) -> None:
    if packed and size > most_unpacked(packed):
        raise SeesawError(
            f"{path} unpacks to more than {most_unpacked(packed) / 1e6:,.0f} MB, the limit for a "
            "file of its size. If that is right, give it uncompressed."
        )
    factor = 3 if path.suffix.lower() in (".npy", ".npz") else MEMORY_PER_BYTE
    require_memory(factor * size, f"read {path}", "Give a part of it")
