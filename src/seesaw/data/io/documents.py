"""The reader of JSON and JSON Lines."""

import json
import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from seesaw.data.io.ends import named_ends
from seesaw.data.io.files import File
from seesaw.data.io.table import INDEX, Table, frame_of, series_of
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
    number = 0
    try:
        try:
            value = json.loads(file.text, object_pairs_hook=_without_conflicts)
            document = (
                Document([value], [1])
                if file.ends_in(".jsonl", ".ndjson") and _is_record(value)
                else Document(value)
            )
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            document = Document([], lines := [])
            for number, line in enumerate(file.text.split("\n"), 1):
                if line.strip():
                    document.value.append(json.loads(line))
                    lines.append(number)
        if _is_too_deep(document.value):
            raise RecursionError
    except json.JSONDecodeError as error:
        raise SeesawError(
            f"Line {number or error.lineno} of {file.name} is not JSON ({error.msg}). "
            "Mend it, or export the file again."
        ) from None
    except RecursionError:
        raise SeesawError(
            f"{file.name} nests more than {MOST_NESTING} deep. Give a flat record for each row."
        ) from None
    except ValueError as error:
        raise SeesawError(f"Cannot read {file.name}: {error}. Mend it.") from None
    return document


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and not all_are(value, dict | list))


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs) and (keys := [k for k, value in pairs if merged[k] != value]):
        raise ValueError(f"the key {keys[0]!r} has two different values")
    return merged


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_NESTING):
        nests = (
            v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)
        )
        level = [item for nest in nests for item in nest if isinstance(item, dict | list)]
    return bool(level)


def all_are(values: Any, kind: Any) -> bool:
    return all(isinstance(value, kind) for value in values)


def is_map_by_id(value: Any) -> bool:
    """Return whether a JSON value is keyed by node id, and is not a table written by pandas."""
    if (
        not isinstance(value, dict)
        or not value
        or ("data" in value and {"columns", "schema"} & value.keys())
    ):
        return False
    cells = list(value.values())
    if all_are(cells, dict):
        is_even = all(cell.keys() == cells[0].keys() for cell in cells) and not all_are(
            cells[0].values(), dict
        )
        # Keyed by rows inside, if they are numbers, or are more than the keys outside.
        return not (
            is_even and (all(key.isdecimal() for key in cells[0]) or len(cells[0]) > len(cells))
        )
    is_even = all_are(cells, list) and len(set(map(len, cells))) == 1
    return not (is_even and ("id" in value or named_ends(list(value))))


def document_table(document: Document, name: str) -> Table:
    value, lines = document.value, document.lines
    if not isinstance(value, dict | list) or not value:
        raise SeesawError(f"{name} has no rows. Check that it is the file you meant.")
    if isinstance(value, dict) and is_map_by_id(value):
        column = Table(name, pl.DataFrame()).stem.removesuffix("id") or "value"
        cells = (cell if isinstance(cell, dict) else {column: cell} for cell in value.values())
        return Table(name, frame_of(map(keyed, value, cells), name))
    if (
        isinstance(value, dict)
        and isinstance(value.get("data"), list)
        and {"columns", "schema"} & value.keys()
    ):
        rows = value["data"]
        if "columns" in value:
            index = value.get("index", range(len(rows)))
            rows = [
                {INDEX: i, **dict(zip(value["columns"], row, strict=False))}
                for i, row in zip(index, rows, strict=False)
            ]
        value = rows
    elif isinstance(value, dict):
        columns = {k: list(v.values()) if isinstance(v, dict) else v for k, v in value.items()}
        if isinstance(first := next(iter(value.values())), dict):
            columns = {INDEX: list(first)} | columns
        return Table(name, pl.DataFrame([series_of(*column) for column in columns.items()]))

    def place(row: int) -> str:
        return f"line {lines[row]}" if lines else f"record {row + 1}"

    if all_are(value, dict):
        return Table(name, frame_of(value, name), place=place)
    rows = [row if isinstance(row, list) else [row] for row in value]
    require_columns_within(max(map(len, rows)), name)
    frame = frame_of(({f"column_{i}": c for i, c in enumerate(row, 1)} for row in rows), name)
    texts = [c.cast(pl.String) for c in frame if not c.dtype.is_nested()]
    if len(texts) < frame.width or not texts:
        return Table(name, frame, place=place)
    return Table(name, pl.DataFrame(texts), is_text=True, place=place)


def keyed(node: Any, attributes: dict[Any, Any]) -> dict[Any, Any]:
    """Return a node's attributes with its id. An attribute named `id` becomes `own_id`."""
    own = {"own_id": attributes["id"]} if str(attributes.get("id", node)) != str(node) else {}
    return {"id": None, **attributes, **own} | {"id": node}
