"""The reader of JSON and JSON Lines."""

import json
import re
from dataclasses import dataclass
from itertools import count
from typing import Any

import polars as pl

from seesaw.data.io.ends import named_ends
from seesaw.data.io.files import File
from seesaw.data.io.table import INDEX, RawTable, frame_of, series_of, stem_of
from seesaw.errors import SeesawError
from seesaw.limits import MOST_NESTING, require_columns_within


@dataclass(frozen=True)
class Document:
    value: Any
    lines: list[int] | None = None  # of each item, in JSON Lines


def read_document(file: File) -> Document | None:
    """Parse a JSON or JSON Lines file. Return None if the file is neither."""
    is_named = file.ends_in(".json", ".jsonl", ".ndjson")
    if not (is_named or re.match(r'\s*(\{\s*"|\[\s*[\[{]|\[.*,.*\]\s*\n\s*\[)', file.text[:1000])):
        return None
    number, lines = 0, []
    try:
        try:
            value = json.loads(file.text, object_pairs_hook=_without_conflicts)
            is_row = isinstance(value, list) and not all_are(value, dict | list)
            if file.ends_in(".jsonl", ".ndjson") and (is_row or isinstance(value, dict)):
                value, lines = [value], [1]
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            value = []
            for number, line in enumerate(file.text.split("\n"), 1):
                if line.strip():
                    value.append(json.loads(line))
                    lines.append(number)
        _require_shallow(value)
    except json.JSONDecodeError as error:
        template = "Line {line} of {file} is not JSON ({cause}). Mend it, or export the file again."
        raise file.error(template, line=number or error.lineno, cause=error.msg) from None
    except RecursionError:
        raise file.error("{file} nests more than {n} deep. Flatten it.", n=MOST_NESTING) from None
    except ValueError as error:
        raise file.damaged("JSON", error) from None
    return Document(value, lines)


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs) and (keys := [k for k, value in pairs if merged[k] != value]):
        raise ValueError(f"the key {keys[0]!r} has two different values")
    return merged


def _require_shallow(value: Any, depth: int = 0) -> None:
    for item in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        if isinstance(item, dict | list):
            if depth + 1 == MOST_NESTING:
                raise RecursionError
            _require_shallow(item, depth + 1)


def all_are(values: Any, kind: Any) -> bool:
    return all(isinstance(value, kind) for value in values)


def is_map_by_id(value: Any) -> bool:
    """Return whether a JSON value is keyed by node id, and is not a table written by pandas."""
    if not isinstance(value, dict) or not value or _is_split(value):
        return False
    if all_are(cells := list(value.values()), dict):
        inner = cells[0].keys()
        is_even = all(c.keys() == inner for c in cells) and not all_are(cells[0].values(), dict)
        # Keyed by rows inside, if they are numbers, or are more than the keys outside.
        return not (is_even and (all(map(str.isdecimal, inner)) or len(inner) > len(cells)))
    is_even = all_are(cells, list) and len(set(map(len, cells))) == 1
    return not (is_even and ("id" in value or named_ends(list(value))))


def _is_split(value: dict[str, Any]) -> bool:
    return isinstance(value.get("data"), list) and bool({"columns", "schema"} & value.keys())


def document_table(document: Document, name: str) -> RawTable:
    value, lines = document.value, document.lines
    if not isinstance(value, dict | list) or not value:
        raise SeesawError(f"{name} has no rows. Check that it is the file you meant.")
    if isinstance(value, dict) and is_map_by_id(value):
        column = stem_of(name).removesuffix("id") or "value"
        cells = (cell if isinstance(cell, dict) else {column: cell} for cell in value.values())
        return RawTable(name, frame_of(map(keyed, value, cells), name))
    if isinstance(value, dict) and _is_split(value) and "columns" in value:
        indexed = zip(value.get("index", count()), value["data"], strict=False)
        value = [{INDEX: i} | dict(zip(value["columns"], r, strict=False)) for i, r in indexed]
    elif isinstance(value, dict) and _is_split(value):
        value = value["data"]
    elif isinstance(value, dict):
        columns = {k: list(v.values()) if isinstance(v, dict) else v for k, v in value.items()}
        if isinstance(first := next(iter(value.values())), dict):
            columns = {INDEX: list(first)} | columns
        return RawTable(name, pl.DataFrame([series_of(*column) for column in columns.items()]))

    def place(row: int) -> str:
        return f"line {lines[row]}" if lines else f"record {row + 1}"

    if all_are(value, dict):
        return RawTable(name, frame_of(value, name), place=place)
    rows = [row if isinstance(row, list) else [row] for row in value]
    require_columns_within(max(map(len, rows)), name)
    frame = frame_of(({f"column_{i}": c for i, c in enumerate(row, 1)} for row in rows), name)
    is_text = bool(frame.width) and not any(kind.is_nested() for kind in frame.dtypes)
    return RawTable(name, frame.cast(pl.String) if is_text else frame, is_text, place)


def keyed(node: Any, attributes: dict[Any, Any]) -> dict[Any, Any]:
    """Return a node's attributes with its id. An attribute named `id` becomes `own_id`."""
    own = {"own_id": attributes["id"]} if str(attributes.get("id", node)) != str(node) else {}
    return {"id": None, **attributes, **own} | {"id": node}
