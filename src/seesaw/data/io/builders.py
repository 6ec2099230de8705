"""Building graphs of the kinds that GraNet uses. The paper gives no rules, so these are ours."""

import ast
import gzip
import html
import json
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from seesaw.data.columns import as_text
from seesaw.data.io.messages import Noted
from seesaw.data.io.table import RawTable
from seesaw.errors import SeesawError, a_few, counted
from seesaw.limits import MOST_LINE_CHARACTERS

MOST_GROUP = 100
_LINKS = {"buy": ("also_buy", "also_bought"), "view": ("also_view", "also_viewed")}
_REVIEW_CHARACTERS = 5000
_UNPARSED = ValueError, SyntaxError, KeyError, TypeError, RecursionError, MemoryError


def amazon_tables(
    metadata: Path, reviews: Path | None, log: Noted, *, also_viewed: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the edges and nodes of one of McAuley's Amazon dumps of 2014 or 2018."""
    products: dict[str, dict[str, Any]] = {}
    links: set[tuple[str, str]] = set()
    names, repeats = _LINKS["buy"] + (_LINKS["view"] if also_viewed else ()), 0
    for asin, (label, text, others) in _records(metadata, partial(_product, names=names)):
        repeats += asin in products
        links |= {(asin, other) for other in others}
        products.setdefault(asin, {"id": asin, "label": label, "text": text})
    if reviews is not None:
        said: dict[str, str] = {}
        for asin, review in _records(reviews, lambda record: record.get("reviewText")):
            if len(sofar := said.get(asin, "")) < _REVIEW_CHARACTERS:
                said[asin] = f"{sofar} {_plain(review)}".strip()
        for asin, product in products.items():
            product["text"] = said.get(asin, "")
        template = "{reviewed:,} of {products:,} products have a review."
        log.note("reviews", template, reviewed=len(said.keys() & products), products=len(products))
    inside = {(min(a, b), max(a, b)) for a, b in links if b in products and a != b}
    outside = counted(sum(other not in products for _, other in links), "link")
    template = "Merged {products}, and left out {links} to products that are not in the file."
    log.note("amazon-links", template, products=counted(repeats, "repeated product"), links=outside)
    edges = pl.DataFrame(sorted(inside), {"source": pl.String, "target": pl.String}, orient="row")
    return edges, pl.DataFrame(list(products.values())).select(pl.all().replace("", None))


def _product(record: dict[str, Any], names: Sequence[str]) -> tuple[str, str, list[str]]:
    """Return a product's label, its text, and the products that it links to."""
    related = record | (record.get("related") or {})
    path = record.get("category") or (record.get("categories") or [[]])[0]
    others = [str(other) for name in names for other in related.get(name) or ()]
    return _plain(path[1:2]), _plain([record.get("title"), record.get("description")]), others


def _records(path: Path, read: Callable[[dict[str, Any]], Any]) -> Iterator[tuple[str, Any]]:
    """Yield each product's id, and what `read` takes from its record.

    A line is JSON, or in the metadata of 2014 a Python literal, which is parsed and never run.
    """
    number = 0
    try:
        with path.open("rb") as file:
            lines = gzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file  # noqa: SIM115
            bounded = iter(partial(lines.readline, MOST_LINE_CHARACTERS), b"")
            for number, line in enumerate(bounded, 1):  # noqa: B007
                if text := line.decode("utf-8-sig").strip():
                    record = json.loads(text) if text.startswith('{"') else ast.literal_eval(text)
                    yield str(record["asin"]), read(record)
    except OSError as error:
        raise SeesawError(f"Cannot read {path}: {error.strerror or error}. Check it.") from None
    except (*_UNPARSED, EOFError, zlib.error):
        raise SeesawError(
            f"Line {number} of {path} is not an Amazon record with an 'asin'. "
            "Give the dump as it was published, with a record on each line."
        ) from None
    if not number:
        raise SeesawError(f"{path} is empty. Check that it is the file you meant.")


def _plain(value: Any) -> str:
    """Return text, or a list of texts, as one string without HTML."""
    if isinstance(value, list):
        return " ".join(filter(None, map(_plain, value)))
    text = re.sub(r"(?is)<(script|style)\b.*?(?:</\1>|$)|</?[a-z!][^<>]*>", " ", str(value or ""))
    return " ".join(html.unescape(text).split())


def shared_value_edges(
    table: RawTable, columns: Sequence[str], id_column: str, separator: str | None, most_group: int
) -> pl.DataFrame:
    """Link the rows that share a value. The weight is how many values a pair shares."""
    if not columns or most_group < 2:
        raise table.error("Name at least one column with `by`, and keep `max_group` at 2 or more.")
    memberships = []
    for name in columns:
        values = table.column(name)
        if values.dtype != pl.List:
            values = as_text(values).str.split(separator) if separator else as_text(values)
        members = pl.DataFrame({"node": table.ids(id_column), "value": values})
        members = members.explode("value") if values.dtype == pl.List else members
        members = members.with_columns(value=as_text(members["value"]), column=pl.lit(name))
        memberships.append(members.drop_nulls().unique())
    keys = ["column", "value"]
    members = pl.concat(memberships).with_columns(size=pl.len().over(keys))
    # A group of k rows makes k(k - 1)/2 edges, and a value that common says little.
    huge = members.filter(pl.col("size") > most_group).unique(keys)
    if len(huge):
        values = huge.sort("size", "value", descending=True)["value"]
        template = "Left out {count} shared by more than {most:,} rows (`max_group`): {values}."
        count = counted(len(values), "value")
        table.note("common-values", template, count=count, most=most_group, values=a_few(values))
    members = members.filter(pl.col("size") <= most_group)
    pairs = members.join(members, keys).filter(pl.col("node") < pl.col("node_right"))
    return pairs.group_by(source="node", target="node_right").len("weight").sort("source", "target")
