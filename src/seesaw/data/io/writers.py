"""Writing tables and vectors, in the format that the file's ending names."""

import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from seesaw.arrays import Array
from seesaw.data.chunks import Chunks
from seesaw.data.io.formulas import guard_formulas
from seesaw.errors import SeesawError
from seesaw.notes import Note
from seesaw.store.files import atomic, require_writable
from seesaw.store.outputs import require_replaceable, write_receipt

TABLE_ENDINGS = (".csv", ".parquet")
VECTOR_ENDINGS = (".npz", *TABLE_ENDINGS, ".txt", ".vec", ".emb", ".w2v")
_MOST_PADDED = 200e6  # bytes


def check_destination(path: Path, endings: tuple[str, ...]) -> None:
    if path.suffix.lower() not in endings or path.is_dir():
        raise SeesawError(f"Cannot write {path}. Name a file that ends in {', '.join(endings)}.")
    require_writable(path.parent)


def check_output(
    path: Path, endings: tuple[str, ...], inputs: Iterable[Path | str | None] = ()
) -> None:
    """Check that a path can be written, and holds no input and nothing of the user's."""
    check_destination(path, endings)
    require_replaceable(path, inputs)


def write_output(frame: pl.DataFrame | Chunks, path: Path, *, verbatim: bool = False) -> list[str]:
    """Write a command's table, which a later run may replace while it stays as it is."""
    notes = write_table(frame, path, verbatim=verbatim)
    write_receipt(path)
    return notes


def write_table(frame: pl.DataFrame | Chunks, path: Path, *, verbatim: bool = False) -> list[str]:
    """Write CSV or Parquet, and return notes for the user."""
    check_destination(path, TABLE_ENDINGS)
    is_guarded = False
    with atomic(path) as partial:
        if path.suffix.lower() == ".parquet":
            _write_parquet(frame, partial)
            return []
        with partial.open("wb") as file:
            for number, rows in enumerate(frame if isinstance(frame, Chunks) else [frame]):
                guarded = rows if verbatim else guard_formulas(rows)
                guarded.write_csv(file, include_header=not number)
                is_guarded = is_guarded or not guarded.equals(rows)
    template = (
        "In {file}, text that a spreadsheet would run as a formula has a leading apostrophe. "
        "Seesaw takes it off when reading, and `verbatim=True` leaves it out."
    )
    return [Note("guarded-formulas", template, file=path.name)] if is_guarded else []


def _write_parquet(frame: pl.DataFrame | Chunks, path: Path) -> None:
    if isinstance(frame, Chunks):
        register_io_source(lambda *_: iter(frame), schema=frame.schema).sink_parquet(path)
        return
    # Through memory, because Polars reports a full disk as an error of its own.
    frame.write_parquet(content := io.BytesIO())
    path.write_bytes(content.getbuffer())


def write_vectors(
    ids: list[str], vectors: Array, path: Path, *, verbatim: bool = False
) -> list[str]:
    """Write .npz, a table or word2vec text, and return notes for the user."""
    check_destination(path, VECTOR_ENDINGS)
    ending = path.suffix.lower()
    if ending in TABLE_ENDINGS:
        columns = pl.from_numpy(vectors, [f"v{i}" for i in range(vectors.shape[1])], orient="row")
        return write_table(columns.insert_column(0, pl.Series("id", ids)), path, verbatim=verbatim)
    return (_write_npz if ending == ".npz" else _write_word2vec)(ids, vectors, path)


def _write_npz(ids: list[str], vectors: Array, path: Path) -> list[str]:
    # NumPy pads every id to the longest. Compressing takes the padding out of the file, and JSON
    # serves where it would not even fit in memory.
    padded = 4 * len(ids) * max(map(len, ids), default=0)
    is_padding = padded > 1e6 + 20 * sum(map(len, ids))
    is_json = is_padding and padded > _MOST_PADDED
    names = np.frombuffer(json.dumps(ids).encode(), np.uint8) if is_json else np.array(ids, str)
    with atomic(path) as partial, partial.open("wb") as file:
        (np.savez_compressed if is_padding else np.savez)(file, ids=names, vectors=vectors)
    template = "An id is so long that 'ids' in {file} is the bytes of a JSON list."
    return [Note("json-ids", template, file=path.name)] if is_json else []


def _write_word2vec(ids: list[str], vectors: Array, path: Path) -> list[str]:
    if is_spaced := any(re.search(r"\s", name) for name in ids):
        # The percent sign is escaped too, so that no two ids become one.
        ids = [re.sub(r"[\s%]", lambda found: quote(found[0]), name) for name in ids]
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f"{len(ids)} {vectors.shape[1]}\n")
        for name, vector in zip(ids, vectors, strict=True):
            file.write(f"{name} {' '.join(map(str, vector))}\n")
    template = "word2vec text has no room for spaces in ids, so they are URL-escaped (%20)."
    return [Note("escaped-ids", template)] if is_spaced else []
