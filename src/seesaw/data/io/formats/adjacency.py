"""The readers of adjacency lists and adjacency matrices."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.data.io.ends import named_ends
from seesaw.data.io.files import File
from seesaw.data.io.formats.source import Source, from_frames
from seesaw.data.io.matrices import read_matrix_market, require_room
from seesaw.data.io.messages import Noted
from seesaw.data.io.numbers import as_numbers, decimal_mark
from seesaw.data.io.table import RawTable, series_of
from seesaw.errors import SeesawError

_SAMPLE_CHARACTERS = 1 << 18
_LEAST_LINES = 8


def _split_lines(text: str) -> list[list[str]]:
    has_tags = re.search(r"(?m)^[^#\n].*#", text)
    comment = re.compile(r"[#%](?:\W|$)" if has_tags else r"#|%(?:\W|$)")
    lines = [s.strip() for s in re.split(r"[\r\n]+", text) if s.strip() and not comment.match(s)]
    # "a: b c" and "a<tab>b c" have a mark after the node, and another between its neighbours.
    if all(re.fullmatch(r"[^:]+:[^:]*", line) for line in lines):
        headed = [line.split(":") for line in lines]
    elif any("\t" in line for line in lines) and all(line.count("\t") < 2 for line in lines):
        headed = [list(line.partition("\t")[::2]) for line in lines]
    else:
        headed = [["", line] for line in lines]
    mark = next((mark for mark in "\t,;" if any(mark in rest for _, rest in headed)), None)
    rows = ([c.strip() for c in (head, *rest.split(mark)) if c.strip()] for head, rest in headed)
    return [row for row in rows if row]


def is_adjacency_list(file: File) -> bool:
    """Return whether a file is named so, or its lines vary in length and start with new ids."""
    if file.ends_in(".adjlist", ".adj"):
        return True
    sample = file.text[:_SAMPLE_CHARACTERS]
    if re.search(r'[,;|"{\0]|\t\t', sample):
        return False
    if "\t" in sample and all(line.count("\t") == 1 for line in sample.splitlines()[:-1]):
        return False  # two columns, whose names have spaces
    rows = _split_lines(sample)
    heads, lengths = {row[0] for row in rows}, [len(row) for row in rows]
    is_varied = len(set(lengths)) > 2 and np.bincount(lengths).max() < 0.98 * len(rows)
    # Names with spaces vary in length too, but their later words don't start lines.
    is_linked = any(cell in heads for row in rows for cell in row[2:])
    return bool(is_varied and is_linked and len(heads) == len(rows) >= _LEAST_LINES)


def read_adjacency_list(file: File) -> Source:
    return from_neighbours(_split_lines(file.text), file)


def read_sif(file: File) -> Source:
    """Read Cytoscape's lines of a node, a relation and any number of targets."""
    mark = "\t" if "\t" in file.text else None
    lines = (re.sub(r"^# .*", "", line).split(mark) for line in re.split(r"[\r\n]+", file.text))
    rows = [[cell.strip() for cell in line[:1] + line[2:] if cell.strip()] for line in lines]
    return from_neighbours([row for row in rows if row], file)


def from_neighbours(rows: Sequence[Sequence[Any]], file: Noted) -> Source:
    """Build a source from rows that each hold a node and then its neighbours."""
    ids = series_of("id", [cell for row in rows for cell in row])
    lengths = np.array([len(row) for row in rows], np.int64)
    heads = np.repeat(np.cumsum(lengths) - lengths, lengths)
    others = np.flatnonzero(heads != np.arange(len(heads)))
    frame = pl.DataFrame({"source": ids[heads[others]], "target": ids[others]})
    template = "Read {file} as nodes and their neighbours. If it is a table, add `format=edges`."
    file.note("adjacency-list", template)
    return from_frames(file, frame, ids.unique(maintain_order=True).to_frame())


def from_matrix_market(file: File) -> Source:
    return from_matrix(read_matrix_market(file), file.name, first=1)


def from_matrix(matrix: Any, name: str, ids: Sequence[str] | None = None, first: int = 0) -> Source:
    """Build a source from an adjacency matrix. Without `ids`, nodes count from `first`."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise SeesawError(f"{name} is not a matrix of real numbers. Give an adjacency matrix.")
    (rows, columns), entries = matrix.shape, sp.coo_array(matrix)
    require_room(max(rows, columns), entries.nnz, name)
    names = pl.int_range(first, first + max(rows, columns), eager=True).cast(pl.String)
    names = names if ids is None else pl.Series(ids)
    file, shift = Noted(name), 0
    file.note("adjacency-matrix", "Read {file} as an adjacency matrix.")
    if rows != columns:
        names, shift = pl.concat(["row" + names[:rows], "column" + names[:columns]]), rows
        file.note("not-square", "It is not square, so its rows and columns are two kinds of node.")
    frame = pl.DataFrame({"source": names[entries.row], "target": names[entries.col + shift]})
    if np.any(entries.data != 1):
        frame = frame.with_columns(weight=entries.data.astype(np.float64))
    source = from_frames(file, frame, names.alias("id").to_frame())
    entry = replace(source.edges, place=lambda row: f"entry ({frame[row, 0]}, {frame[row, 1]})")
    return replace(source, edges=entry)


def matrix_in(table: RawTable) -> Source | None:
    """Read a table as an adjacency matrix, or return None if it is no square grid of numbers."""
    frame, ids = table.frame, None
    is_square = abs(frame.height - frame.width) <= 1 and frame.height >= 3
    if not is_square or any(kind.is_nested() for kind in frame.dtypes):
        return None
    along = table.names
    body = frame[1:] if table.is_text else frame
    is_named = len(set(along[1:])) == frame.width - 1 and list(map(str, body[:, 0])) == along[1:]
    if is_named:
        frame, ids = body[:, 1:], along[1:]
    elif body.height == body.width == len(set(along)):
        frame, ids = body, along
    grid = np.column_stack([as_numbers(c, decimal_mark(c, table)).to_numpy() for c in frame])
    if len(grid) != len(grid.T) or np.isnan(grid).sum() > sum(c.null_count() for c in frame):
        return None
    grid = np.nan_to_num(grid)
    is_plain = np.array_equal(grid, grid.T) and not grid.diagonal().any()
    is_likely = len(grid) >= _LEAST_LINES or (len(grid) > 3 and np.isin(grid, (0, 1)).all())
    if not (is_named or is_plain or is_likely) or (not is_named and named_ends(along)):
        return None
    return from_matrix(grid, table.name, ids)
