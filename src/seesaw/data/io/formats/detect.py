"""Detecting the format of a graph, and calling its reader."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from seesaw.data.io.builders import amazon_tables
from seesaw.data.io.documents import Document, document_table, read_document
from seesaw.data.io.files import File
from seesaw.data.io.formats import adjacency, objects
from seesaw.data.io.formats.gml import read_gml
from seesaw.data.io.formats.markup import read_markup
from seesaw.data.io.formats.pajek import read_pajek
from seesaw.data.io.formats.source import Source, from_frames
from seesaw.data.io.matrices import load_matrix
from seesaw.data.io.spreadsheets import Workbook
from seesaw.data.io.table import RawTable
from seesaw.data.io.tables import file_table, is_from, open_table
from seesaw.errors import SeesawError, unknown

_FORMATS = ("edges", "adjlist")  # those that look alike; any other shows in a file's content
_ROLE = "the edge list"
# How a format starts, its endings, and its reader.
_TEXT_FORMATS = (
    (r"<(\?xml|!--|!DOCTYPE|graphml|gexf)", (".graphml", ".gexf"), read_markup),
    (r"(?i)%+MatrixMarket", (".mtx",), adjacency.from_matrix_market),
    # Possessive, or a block of comments that end in spaces would take exponential time.
    (r"((Creator|Version|#).*+\s++)*+graph\s*\[", (".gml",), read_gml),
    (r"(?i)(%.*+\s++)*+\*(network|vertices)\s", (), read_pajek),
    (r"(?!)", (".sif",), adjacency.read_sif),
)


def open_source(source: Any, format: str | None) -> Source:
    if format not in (None, *_FORMATS):
        raise unknown("format", str(format), _FORMATS)
    if isinstance(source, Source):
        return source
    if isinstance(source, File):
        if format == "adjlist":
            return adjacency.read_adjacency_list(source)
        found = Source(file_table(source)) if format else _from_file(source)
        folder = source.path.absolute().parent
        return replace(found, nodes=found.nodes and replace(found.nodes, folder=folder))
    if sp.issparse(source):
        return adjacency.from_matrix(source, "the matrix")
    if is_from(source, "networkx"):
        return objects.from_networkx(source)
    if isinstance(source, list) and source and all(isinstance(p, tuple | list) for p in source):
        table = document_table(Document(list(map(list, source))), _ROLE)
        return Source(replace(table, is_text=False))
    if not hasattr(source, "collect_schema") and not hasattr(source, "columns"):
        raise SeesawError(
            f"Cannot read a graph from a {type(source).__name__}. Give a path, a data frame, a "
            "list or an array of pairs, a NetworkX graph, a SciPy sparse matrix or a PyG Data."
        )
    return (Source if format else _from_table)(open_table(source, _ROLE))


def _from_file(file: File) -> Source:
    if file.ends_in(".npz", ".npy"):
        matrix = load_matrix(file)
        if isinstance(matrix, np.ndarray) and matrix.shape != matrix.shape[::-1]:
            raise SeesawError(f"{file.path} is no adjacency matrix. Save edges as CSV or Parquet.")
        return adjacency.from_matrix(matrix, file.name)
    if file.is_zip:
        edges = (book := Workbook(file)).table(of_nodes=False)
        edges.notes[:0] = file.notes
        return Source(edges, book.table(of_nodes=True)) if book.has_nodes else _from_table(edges)
    if file.content.startswith(b"PAR1"):
        return _from_table(file_table(file))
    for start, endings, read in _TEXT_FORMATS:
        if re.match(start, file.text[:2000].lstrip()) or file.ends_in(*endings):
            return read(file)
    first = file.text[:1_000_000].partition("\n")[0]
    if re.match(r"""\{(?=.*['"]asin['"]:)(?=.*['"]categor(y|ies)['"]:)""", first):
        file.note(
            "amazon",
            "Read {file} as Amazon products, linked where also bought or viewed. "
            "`seesaw.amazon_graph` has other choices.",
        )
        frames = amazon_tables(file.path, None, file, also_viewed=True)
        return replace(from_frames(file, *frames), label="label")
    if (document := read_document(file)) is not None:
        found = objects.from_document(document.value, file)
        return found or _from_table(document_table(document, file.name))
    if adjacency.is_adjacency_list(file):
        return adjacency.read_adjacency_list(file)
    return _from_table(file_table(file))


def _from_table(table: RawTable) -> Source:
    return adjacency.matrix_in(table) or objects.from_database_dump(table) or Source(table)
