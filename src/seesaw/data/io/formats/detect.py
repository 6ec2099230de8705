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
from seesaw.data.io.formats.source import Source
from seesaw.data.io.matrices import load_matrix
from seesaw.data.io.spreadsheets import Workbook
from seesaw.data.io.table import Table
from seesaw.data.io.tables import file_table, is_from, open_table
from seesaw.errors import SeesawError, unknown
from seesaw.notes import Note

_FORMATS = ("edges", "adjlist")  # those that look alike; any other shows in a file's content
_ROLE = "the edge list"


def open_source(source: Any, format: str | None) -> Source:
    if format not in (None, *_FORMATS):
        raise unknown("format", str(format), _FORMATS)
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
    if is_from(source, "torch_geometric") and hasattr(source, "to_dict"):
        return objects.from_pyg(source)
    if (
        isinstance(source, list)
        and source
        and all(isinstance(pair, tuple | list) for pair in source)
    ):
        return Source(
            replace(document_table(Document(list(map(list, source))), _ROLE), is_text=False)
        )
    if not hasattr(source, "collect_schema") and not hasattr(source, "columns"):
        raise SeesawError(
            f"Cannot read a graph from a {type(source).__name__}. Give a path, a data frame, a "
            "list of pairs, a NetworkX graph, a SciPy sparse matrix or a PyG Data."
        )
    table = open_table(source, _ROLE)
    return Source(table) if format else _from_table(table)


def _from_file(file: File) -> Source:
    if file.ends_in(".npz", ".npy"):
        matrix = load_matrix(file)
        if isinstance(matrix, np.ndarray) and matrix.shape != matrix.shape[::-1]:
            raise SeesawError(f"{file.path} is no adjacency matrix. Save edges as CSV or Parquet.")
        return adjacency.from_matrix(matrix, file.name)
    if file.is_zip:
        book = Workbook(file)
        edges = book.table(of_nodes=False)
        return Source(edges, book.table(of_nodes=True)) if book.has_nodes else _from_table(edges)
    if file.content.startswith(b"PAR1"):
        return _from_table(file_table(file))
    head = file.text[:2000].lstrip()
    if re.match(r"<(\?xml|!--|!DOCTYPE|graphml|gexf)", head) or file.ends_in(".graphml", ".gexf"):
        return read_markup(file)
    if re.match(r"(?i)%+MatrixMarket", head) or file.ends_in(".mtx"):
        return adjacency.from_matrix(adjacency.read_matrix_market(file), file.name, first=1)
    # Possessive, or a block of comments that end in spaces would take exponential time.
    if re.match(r"((Creator|Version|#).*+\s++)*+graph\s*\[", head) or file.ends_in(".gml"):
        return read_gml(file)
    if _is_amazon_dump(file):
        return _from_amazon(file)
    if (document := read_document(file)) is not None:
        found = objects.from_document(document.value, file.name)
        return found or _from_table(document_table(document, file.name))
    if adjacency.is_adjacency_list(file):
        return adjacency.read_adjacency_list(file)
    return _from_table(file_table(file))


def _from_table(table: Table) -> Source:
    return adjacency.matrix_in(table) or objects.from_database_dump(table) or Source(table)


def _is_amazon_dump(file: File) -> bool:
    first = file.text[:1_000_000].partition("\n")[0]
    return first.startswith("{") and all(
        re.search(f"""['"]{key}['"]:""", first) for key in ("asin", "categor(y|ies)")
    )


def _from_amazon(file: File) -> Source:
    edges, nodes, notes = amazon_tables(file.path, None, also_viewed=True)
    notes.insert(
        0,
        Note(
            "amazon",
            "Read {file} as Amazon products, linked where also bought or viewed. "
            "`seesaw.amazon_graph` has other choices.",
            file=file.name,
        ),
    )
    return Source(
        Table(file.name, edges, notes=notes), Table(file.name, nodes), "id", label="label"
    )
