"""Reading features: a matrix in the node table's order, or rows that carry their ids."""

import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw import mapped
from seesaw.arrays import Matrix, compact
from seesaw.data.columns import as_text
from seesaw.data.io.documents import Document, read_document
from seesaw.data.io.files import File
from seesaw.data.io.matrices import UNREADABLE, load_matrix, read_matrix_market
from seesaw.data.io.table import INDEX, series_of
from seesaw.data.io.tables import open_table
from seesaw.errors import SeesawError
from seesaw.limits import MOST_FEATURES
from seesaw.notes import Message


@dataclass(frozen=True)
class Features:
    matrix: Matrix
    ids: pl.Series | None = None
    are_indices: bool = False  # then the width is only the largest index that happened to occur


def read_features(source: Any, encoding: str | None = None) -> Features:
    if isinstance(source, Features):
        return source
    name = str(source) if isinstance(source, str | os.PathLike) else "The features"
    try:
        found = _features(source, encoding)
        matrix = found.matrix
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
        if not sp.issparse(matrix):
            matrix = np.asarray(matrix, np.float32)
            matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        (rows, columns), ids = matrix.shape, found.ids
        if not columns or (ids is not None and len(ids) != rows):
            raise ValueError
    except SeesawError:
        raise
    except (*UNREADABLE, BadZipFile):
        template = (
            "{file} is not a matrix of numbers with a row for each node. Save one with numpy.save "
            "or scipy.sparse.save_npz, give a JSON map from each id to its indices, or give a "
            "table as one more of `nodes`."
        )
        raise SeesawError(Message(template, file=name)) from None
    if max(columns, rows // 100) > MOST_FEATURES:
        raise SeesawError(
            f"{name} has {columns:,} columns, and the limit is {MOST_FEATURES:,}. "
            "Number the columns in use from 0."
        )
    return Features(compact(matrix), ids, found.are_indices)


def _features(source: Any, encoding: str | None = None) -> Features:
    if isinstance(source, Mapping):
        return _from_map(source)
    if hasattr(source, "columns"):
        return _from_frame(open_table(source, "the features", of_nodes=True).frame)
    if hasattr(source, "ids") and hasattr(source, "vectors"):
        return Features(source.vectors, series_of("id", source.ids))
    if not isinstance(source, str | os.PathLike):
        return Features(source)
    if (path := Path(source).expanduser()).suffix.lower() == ".npy" and path.is_file():
        return Features(
            mapped.copied(np.atleast_1d(np.load(path, mmap_mode="r")), np.float32)
        )  # mapping checks its length first
    file = File.open(source, encoding)
    if file.ends_in(".mtx"):
        return Features(read_matrix_market(file))
    if file.is_zip and {"ids.npy", "vectors.npy"} <= set(file.archive().namelist()):
        stored = np.load(io.BytesIO(file.content), allow_pickle=False)
        ids = stored["ids"]  # bytes of JSON, if padding them to one length took too much room
        ids = json.loads(ids.tobytes()) if ids.dtype == np.uint8 else ids
        return Features(stored["vectors"], series_of("id", ids))
    if file.ends_in(".json") or file.content[:100].lstrip().startswith(b"{"):
        value = (read_document(file) or Document(None)).value
        return _from_map(value) if isinstance(value, dict) else Features(value)
    if file.ends_in(".csv"):  # bare numbers, as OGB ships them
        return Features(np.loadtxt(io.StringIO(file.text), np.float32, delimiter=",", ndmin=2))
    return Features(load_matrix(file))


def _from_frame(frame: pl.DataFrame) -> Features:
    """Read features from a frame, keyed by its ids if it has more than row numbers."""
    if INDEX in frame.columns and frame[INDEX].equals(pl.int_range(len(frame), eager=True)):
        frame = frame.drop(INDEX)
    key = "id" if "id" in frame.columns else frame.columns[0]
    if key in ("id", INDEX) or not frame[key].dtype.is_numeric():
        return Features(frame.drop(key, INDEX, strict=False).to_numpy(), as_text(frame[key]))
    return Features(frame.to_numpy())


def _from_map(by_id: Mapping[Any, Any]) -> Features:
    """Read a map from each id to its attribute indices or its vector.

    The lists are vectors if all have one length and they cannot be sets of indices.
    """
    ids, rows = series_of("id", list(by_id)), [list(row) for row in by_id.values()]
    values, lengths = np.array([x for row in rows for x in row], np.float64), list(map(len, rows))
    are_indices = bool(np.all((values >= 0) & (values % 1 == 0)))
    is_vector = any(isinstance(x, float) for x in rows[0]) or values.max() < 2 <= lengths[0]
    repeats = sum(len(set(row)) < len(row) for row in rows)
    if len(set(lengths)) == 1 and (not are_indices or 2 * repeats > len(rows) or is_vector):
        return Features(values.reshape(len(rows), -1), ids)
    if not are_indices:
        raise ValueError
    entries = np.repeat(np.arange(len(rows)), lengths), values.astype(np.int64)
    # Booleans, so that an index given twice still counts once.
    matrix = sp.coo_array((np.ones(len(values), bool), entries), (len(rows), int(values.max()) + 1))
    return Features(matrix.tocsr(), ids, are_indices=True)
