"""The readers of adjacency lists and adjacency matrices."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.data.io.ends import named_ends
from seesaw.data.io.files import File
from seesaw.data.io.formats.source import Source
from seesaw.data.io.table import Table, series_of
from seesaw.errors import SeesawError, first_line
from seesaw.limits import require_memory
from seesaw.notes import Note

_SAMPLE_CHARACTERS = 1 << 18
_LEAST_LINES = 8
_BYTES_PER_NODE, _BYTES_PER_ENTRY = 300, 150
_COMMENT = re.compile(r"[#%](?:\W|$)")


def _split_lines(text: str) -> list[list[str]]:
    comment = (
        _COMMENT if re.search(r"(?m)^[^#\n].*#", text) else re.compile(r"#|%(?:\W|$)")
    )  # hashtags
    lines = [
        line.strip()
        for line in re.split(r"[\r\n]+", text)
        if line.strip() and not comment.match(line)
    ]
    # "a: b c" and "a<tab>b c" have a mark after the node, and another between its neighbours.
    if all(re.fullmatch(r"[^:]+:[^:]*", line) for line in lines):
        headed = [line.split(":") for line in lines]
    elif any("\t" in line for line in lines) and all(line.count("\t") < 2 for line in lines):
        headed = [list(line.partition("\t")[::2]) for line in lines]
    else:
        headed = [["", line] for line in lines]
    mark = next((mark for mark in "\t,;" if any(mark in rest for _, rest in headed)), None)
    rows = (
        [cell.strip() for cell in (head, *rest.split(mark)) if cell.strip()]
        for head, rest in headed
    )
    return [row for row in rows if row]


def is_adjacency_list(file: File) -> bool:
    """Return whether a file is an adjacency list.

    It is one if its ending says so, or if its lines vary in length and each starts with a new id.
    """
    if file.ends_in(".adjlist", ".adj"):
        return True
    sample = file.text[:_SAMPLE_CHARACTERS]
    if re.search(r'[,;|"{\0]|\t\t', sample):
        return False
    rows = _split_lines(sample)
    heads, lengths = {row[0] for row in rows}, [len(row) for row in rows]
    if "\t" in sample and all(line.count("\t") == 1 for line in sample.splitlines()[:-1]):
        return False  # two columns, whose names have spaces
    is_varied = len(set(lengths)) > 2 and np.bincount(lengths).max() < 0.98 * len(rows)
    # Names with spaces vary in length too, but their later words don't start lines.
    is_linked = any(cell in heads for row in rows for cell in row[2:])
    return bool(is_varied and is_linked and len(heads) == len(rows) >= _LEAST_LINES)


def read_adjacency_list(file: File) -> Source:
    return from_neighbours(_split_lines(file.text), file.name, file.notes)


def from_neighbours(rows: Sequence[Sequence[Any]], name: str, notes: list[Note]) -> Source:
    """Build a source from rows that each hold a node and then its neighbours."""
    ids = series_of("id", [cell for row in rows for cell in row])
    lengths = np.array([len(row) for row in rows], np.int64)
    heads = np.repeat(np.cumsum(lengths) - lengths, lengths)
    others = np.flatnonzero(heads != np.arange(len(heads)))
    frame = pl.DataFrame({"source": ids[heads[others]], "target": ids[others]})
    note = Note(
        "adjacency-list",
        "Read {file} as an adjacency list: a node, and then its neighbours. If it is a table "
        "of edges, add `format=edges`.",
        file=name,
    )
    nodes = Table(name, ids.unique(maintain_order=True).to_frame())
    return Source(Table(name, frame, notes=[*notes, note]), nodes, "id")


def read_matrix_market(file: File) -> Any:
    from scipy.io import mminfo, mmread

    content = re.sub(rb"^\s*%+", b"%%", file.text.encode(), count=1).rstrip() + b"\n"
    try:
        rows, columns, entries, *_ = mminfo(io.BytesIO(content))
        if re.search(rb"(?m)^[^%\n]*,", content):
            raise ValueError("a number has a comma")
        if entries > len(content):
            raise ValueError(f"it is too short for its {entries:,} entries")
        _require_room(max(rows, columns), entries, file.name)
        return sp.coo_array(mmread(io.BytesIO(content)))
    except SeesawError:
        raise
    except (ValueError, OverflowError, RuntimeError) as error:
        raise SeesawError(
            f"{file.path} is damaged Matrix Market ({first_line(error)}). Export it again."
        ) from None


def from_matrix(matrix: Any, name: str, ids: Sequence[str] | None = None, first: int = 0) -> Source:
    """Build a source from an adjacency matrix. Without `ids`, nodes count from `first`."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise SeesawError(f"{name} is not a matrix of real numbers. Give an adjacency matrix.")
    (rows, columns), entries = matrix.shape, sp.coo_array(matrix)
    _require_room(max(rows, columns), entries.nnz, name)
    names = pl.int_range(first, first + max(rows, columns), eager=True).cast(pl.String)
    names = names if ids is None else pl.Series(ids)
    note, shift = Note("adjacency-matrix", "Read {file} as an adjacency matrix.", file=name), 0
    if rows != columns:
        names, shift = pl.concat(["row" + names[:rows], "column" + names[:columns]]), rows
        note = Note(
            "not-square",
            "{file} is not square, so its rows and its columns are two kinds of node.",
            file=name,
        )
    frame = pl.DataFrame({"source": names[entries.row], "target": names[entries.col + shift]})
    if np.any(entries.data != 1):
        frame = frame.with_columns(weight=entries.data.astype(np.float64))

    def place(row: int) -> str:
        return f"entry ({frame[row, 0]}, {frame[row, 1]})"

    nodes = Table(name, names.alias("id").to_frame())
    return Source(Table(name, frame, notes=[note], place=place), nodes, "id")


def _require_room(nodes: int, entries: int, name: str) -> None:
    needed = _BYTES_PER_NODE * nodes + _BYTES_PER_ENTRY * entries
    require_memory(needed, f"read {name}, of {nodes:,} nodes", "Check the size that it states")


def matrix_in(table: Table) -> Source | None:
    """Read a table as an adjacency matrix, or return None if it is no square grid of numbers."""
    frame, ids = table.frame, None
    if (
        abs(frame.height - frame.width) > 1
        or frame.height < 3
        or any(d.is_nested() for d in frame.dtypes)
    ):
        return None
    along = table.first_row if table.is_text else frame.columns
    body = frame[1:] if table.is_text else frame
    is_named = len(set(along[1:])) == frame.width - 1 and list(map(str, body[:, 0])) == along[1:]
    if is_named:
        frame, ids = body[:, 1:], along[1:]
    elif body.height == body.width == len(set(along)):
        frame, ids = body, along
    cells = replace(table, frame=frame)
    grid = np.column_stack([cells.numbers(name).to_numpy() for name in frame.columns])
    if (
        len(grid) != len(grid.T)
        or np.isnan(grid).sum() > frame.null_count().sum_horizontal().item()
    ):
        return None
    grid = np.nan_to_num(grid)
    is_plain = np.array_equal(grid, grid.T) and not grid.diagonal().any()
    is_likely = len(grid) >= _LEAST_LINES or (len(grid) > 3 and np.isin(grid, (0, 1)).all())
    if not (is_named or is_plain or is_likely) or (not is_named and named_ends(along)):
        return None
    return from_matrix(grid, table.name, ids)
