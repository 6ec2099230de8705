"""The reader of xlsx workbooks. Formulas are never run: their stored values are read.

The cells come from openpyxl. fastexcel gives no number formats, so the id 007 would become 7, and
in a column with a header it rounds numbers to nine decimals, so the weight 1e-12 would become 0.
tests/test_formats.py has such workbooks.
"""

import csv
import io
import re
import warnings
from dataclasses import replace
from typing import Any

from seesaw.data.io.delimited import parse_table
from seesaw.data.io.files import File
from seesaw.data.io.table import Table
from seesaw.errors import SeesawError, examples, first_line, unknown
from seesaw.notes import Note

_EDGE_SHEETS = ("edges", "links", "connections", "relationships")
_NODE_SHEETS = ("nodes", "vertices", "elements")
_UNCOMPUTED = re.compile(rb'<c (?:(?!t="str")[^>])*><f>[^<]*</f>(?:<v ?/>|<v></v>|</c>)')


class Workbook:
    def __init__(self, file: File) -> None:
        import openpyxl

        self._file, self._notes, archive = file, [], file.archive()
        try:
            parts = [archive.read(n) for n in archive.namelist() if n.endswith((".xml", ".rels"))]
            if any(b"<!ENTITY" in part.replace(b"\0", b"") for part in parts):
                raise ValueError("it declares XML entities")
            with warnings.catch_warnings(action="ignore"):
                self._book = openpyxl.load_workbook(
                    io.BytesIO(file.content), read_only=True, data_only=True
                )
        except Exception as error:  # openpyxl passes on whatever its parsers raised
            raise self._unreadable(error) from None
        self._names: list[str] = [sheet.title for sheet in self._book.worksheets]
        if any(map(_UNCOMPUTED.search, parts)):
            self._notes.append(
                Note.warning(
                    "uncomputed-formulas",
                    "formulas in {file} have no stored value, so they are blank. Open it in a "
                    "spreadsheet and save it again.",
                    file=file.name,
                )
            )

    @property
    def has_nodes(self) -> bool:
        """Whether the workbook has one sheet named for edges and another named for nodes."""
        return not self._file.sheet and all(map(self._named, (_EDGE_SHEETS, _NODE_SHEETS)))

    def table(self, *, of_nodes: bool) -> Table:
        asked = self._file.sheet or self._named(_NODE_SHEETS if of_nodes else _EDGE_SHEETS)
        if asked and asked not in self._names:
            raise unknown("sheet", asked, self._names, f" in {self._file.name}")
        texts = ((name, self._text(name)) for name in ([asked] if asked else self._names))
        name, text = next((pair for pair in texts if pair[1].strip()), ("", ""))
        table = parse_table(text, self._file.name, separator="\t")
        notes = list(self._notes)
        if self._names[1:]:
            notes.append(
                Note(
                    "sheet",
                    "Read sheet {sheet!r} of {file}, which has {sheets}. {file}#SHEET names "
                    "another.",
                    sheet=name,
                    file=self._file.name,
                    sheets=examples(self._names),
                )
            )
        return replace(table, notes=notes + table.notes, folder=self._file.path.absolute().parent)

    def _named(self, choices: tuple[str, ...]) -> str | None:
        return next((name for name in self._names if name.strip().lower() in choices), None)

    def _text(self, name: str) -> str:
        """Return a sheet as tab-separated text, so that titles are found as in any other file."""
        sheet = self._book[name]
        sheet.reset_dimensions()  # the stated size may be wrong, or the whole grid
        try:
            with warnings.catch_warnings(action="ignore"):
                rows = [
                    {
                        index: _shown(cell)
                        for index, cell in enumerate(row)
                        if cell.value is not None
                    }
                    for row in sheet.iter_rows()
                ]
        except Exception as error:
            raise self._unreadable(error) from None
        used, text = sorted({index for row in rows for index in row}), io.StringIO()
        lines = ([row.get(index, "") for index in used] if row else [] for row in rows)
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(lines)
        return text.getvalue()

    def _unreadable(self, error: Exception) -> SeesawError:
        return SeesawError(
            f"{self._file.path} is not a workbook that Seesaw reads ({first_line(error)}). "
            "Save it as xlsx or CSV; if it is an archive, unpack it."
        )


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # 007, kept as 7 with a format
    return str(value)
