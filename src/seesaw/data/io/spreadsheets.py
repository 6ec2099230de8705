"""The reader of xlsx workbooks. Formulas are never run: their stored values are read.

The library is openpyxl. fastexcel gives no number formats, so the id shown as 007 would become 7,
and below a header it rounds numbers to nine decimals, so the weight 1e-12 would become 0.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from seesaw.data.io.delimited import parse_table
from seesaw.data.io.files import File
from seesaw.data.io.table import RawTable
from seesaw.errors import SeesawError, a_few, first_line, unknown

_EDGE_SHEETS = ("edges", "links", "connections", "relationships")
_NODE_SHEETS = ("nodes", "vertices", "elements")
_UNCOMPUTED = re.compile(rb'<c (?:(?!t="str")[^>])*><f>[^<]*</f>(?:<v ?/>|<v></v>|</c>)')


class Workbook:
    def __init__(self, file: File) -> None:
        from openpyxl import load_workbook

        self._file, archive = file, file.archive()
        with self._parsing():
            parts = [archive.read(n) for n in archive.namelist() if n.endswith((".xml", ".rels"))]
            if any(b"<!ENTITY" in part.replace(b"\0", b"") for part in parts):
                raise ValueError("it declares XML entities")
            self._book = load_workbook(io.BytesIO(file.content), read_only=True, data_only=True)
        self._shown = [s.title for s in self._book.worksheets if s.sheet_state == "visible"]
        if any(map(_UNCOMPUTED.search, parts)):
            file.warn(
                "uncomputed-formulas",
                "formulas in {file} have no stored value, so they are blank. Open it in a "
                "spreadsheet and save it again.",
            )

    @property
    def has_nodes(self) -> bool:
        """Whether the workbook has one sheet named for edges and another named for nodes."""
        return not self._file.member and all(map(self._named, (_EDGE_SHEETS, _NODE_SHEETS)))

    def table(self, *, of_nodes: bool) -> RawTable:
        file, names = self._file, self._book.sheetnames
        asked = file.member or self._named(_NODE_SHEETS if of_nodes else _EDGE_SHEETS)
        if asked and asked not in names:
            raise unknown("sheet", asked, names, f" in {file.name}")
        texts = ((name, self._text(name)) for name in ([asked] if asked else self._shown))
        name, text = next((pair for pair in texts if pair[1].strip()), ("", ""))
        table = parse_table(text, file.name, separator="\t")
        if names[1:]:
            template = "Read sheet {sheet!r} of {file}, which has {sheets}. {file}#SHEET names one."
            table.note("sheet", template, sheet=name, sheets=a_few(names))
        return table

    def _named(self, choices: tuple[str, ...]) -> str | None:
        return next((n for n in self._book.sheetnames if n.strip().lower() in choices), None)

    def _text(self, name: str) -> str:
        """Return a sheet as tab-separated text, so that titles are found as in any other file."""
        with self._parsing():
            (sheet := self._book[name]).reset_dimensions()  # the stated size may be wrong
            rows = [{c.column: _shown(c) for c in row if c.value is not None} for row in sheet.rows]
        used, text = sorted({index for row in rows for index in row}), io.StringIO()
        for row in rows:
            cells = [row.get(index, "") for index in used] if row else []
            # Only a cell that stands alone can be a comment, so others are quoted, as "unix" does.
            is_marked = len(row) > 1 and cells[0].startswith(("#", "%"))
            csv.writer(text, "unix" if is_marked else "excel", delimiter="\t").writerow(cells)
        return text.getvalue()

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except Exception as error:  # openpyxl passes on whatever its parsers raised
            raise SeesawError(
                f"{self._file.path} is not a workbook that Seesaw reads ({first_line(error)}). "
                "Save it as xlsx or CSV."
            ) from None


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # 007, kept as 7 with a format
    return str(value)
