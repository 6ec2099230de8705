"""A column of raw text or images, and the names of the encoders that can read it."""

import hashlib
import io
import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from seesaw.arrays import Array
from seesaw.data.columns import as_text
from seesaw.data.table import Table
from seesaw.errors import SeesawError, a_few, counted, require_extra
from seesaw.limits import MOST_PIXELS
from seesaw.notes import Message, Note

Kind = Literal["text", "image"]

DEFAULT_IMAGE_ENCODER = "resnet18"
DEFAULT_TEXT_BACKBONE = "minilm@64"
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF")  # Pillow runs a program for some others


@dataclass(frozen=True)
class Encoders:
    """How text and images become attributes."""

    text: str = "tfidf"
    image: str = DEFAULT_IMAGE_ENCODER

    def backbone(self, kind: Kind) -> str:
        """Return the backbone that a method fine-tunes unless it names its own."""
        if kind == "image":
            return self.image
        return self.text if is_trainable(self.text) else DEFAULT_TEXT_BACKBONE


def is_trainable(encoder: str) -> bool:
    return encoder.partition("@")[0] not in ("tfidf", "bow", "bpe")


@dataclass(frozen=True)
class Content:
    kind: Kind
    digests: list[str]  # of each node's text or image file, and so all that a key needs
    items: list[str] = field(compare=False)  # texts or paths; "" where there is nothing to read
    column: str = field(compare=False)
    notes: tuple[Note, ...] = field(compare=False)

    @cached_property
    def numbers(self) -> Array:
        """Each digest as a number, which can be stored among a model's arrays."""
        return np.array([int(digest[:15] or "0", 16) for digest in self.digests], np.int64)


def raw_columns(table: Table, leave_out: Collection[str]) -> list[str]:
    """Return the columns of images and text, the likeliest to be worth fine-tuning first."""

    def bulk(column: str) -> tuple[bool, float]:
        size = as_text(table.frame[column]).str.len_bytes().sum()
        return table.roles[column] == "image", float(size)

    columns = [
        c for c, role in table.roles.items() if role in ("text", "image") and c not in leave_out
    ]
    return sorted(columns, key=bulk, reverse=True)


def read_content(table: Table, column: str, kind: Kind | None = None) -> Content:
    cells = as_text(table.column(column)).fill_null("").to_list()
    if (kind or table.roles[column]) != "image":
        return Content("text", [_digest(cell.encode()) for cell in cells], cells, column, ())
    needed_by = Message("Unless you `ignore` it, the image column {column!r}", column=column)
    images = require_extra("PIL.Image", "images", needed_by)
    paths = [table.folder / cell for cell in cells]
    digests = [_image_digest(images, path) for path in paths]
    unread = [
        cell or f"blank for {node}"
        for cell, node, d in zip(cells, table.ids, digests, strict=True)
        if not d
    ]
    if len(unread) == len(cells):
        raise SeesawError(
            Message(
                "No image in column {column!r} can be read ({paths}). Paths are relative to the "
                "node table. Correct them, or `ignore` the column.",
                column=column,
                paths=a_few(paths, 2),
            )
        )
    note = Note.warning(
        "broken-images",
        "{count} missing or broken (or over {most} megapixels), and taken as blank: {names}.",
        count=counted(len(unread), "image"),
        most=MOST_PIXELS // 10**6,
        names=a_few(unread),
    )
    items = [str(path) if digest else "" for path, digest in zip(paths, digests, strict=True)]
    return Content("image", digests, items, column, (note,) if unread else ())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _image_digest(images: Any, path: Path) -> str:
    """Empty if the file can't be decoded, or is too large to."""
    try:
        content = path.read_bytes() if path.is_file() else b""
        with (
            warnings.catch_warnings(action="ignore"),
            images.open(io.BytesIO(content), formats=_FORMATS) as image,
        ):
            if image.width * image.height > MOST_PIXELS:
                return ""
            image.draft("RGB", (64, 64))  # a JPEG then decodes at an eighth of its size
            image.load()
    except (OSError, ValueError, SyntaxError, images.DecompressionBombError):
        return ""
    return _digest(content)
