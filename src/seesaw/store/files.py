"""Files that appear whole or not at all."""

import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seesaw.errors import SeesawError
from seesaw.notes import Message

STAGE = ".seesaw-partial-"
_STALE_SECONDS = 3600


@contextmanager
def atomic(path: Path, *, is_durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block ends without an error.

    Unless it `is_durable`, a power cut may leave it damaged.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield partial
        if is_durable:
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def require_writable(folder: Path) -> None:
    """Fail now, and not after the training, if results could not be written in `folder`."""
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        with tempfile.TemporaryFile(dir=existing):
            pass
    except OSError as error:
        raise SeesawError(
            Message(
                "Cannot write in {folder}: {reason}. Choose another place with `folder`.",
                folder=folder,
                reason=error.strerror,
            )
        ) from None


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all are written.

    So a full disk leaves the earlier results whole, and never a mixture of two runs.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob(f"{STAGE}*"):  # what a killed run left
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _STALE_SECONDS:
                shutil.rmtree(old)
    with tempfile.TemporaryDirectory(prefix=STAGE, dir=folder) as scratch:
        yield Path(scratch)
        files = (path for path in Path(scratch).rglob("*") if path.is_file())
        # First the files that show a later run whose the others are, should this one be killed.
        for file in sorted(files, key=lambda path: (path.name != "results.json", path)):
            target = folder / file.relative_to(scratch)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, target)
