"""A database in a report: its tables and their keys, and the features that matter."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl

from seesaw.report.charts import NARROW, PALETTE, WIDTH, Figure, chart_of
from seesaw.report.tables import TextTable, database_table

_MOST_TABLES, _MOST_FEATURES = 30, 15
_BOX, _COLUMN, _ROW = 150, 190, 44  # in pixels


def database_sections(summary: dict[str, Any]) -> Iterator[Figure | TextTable]:
    if (database := summary.get("database")) is None:
        return
    if len(shares := database["shares"]) > 1:
        yield _shares(shares)
    if database["tables"][1:]:
        yield _diagram(database["tables"][:_MOST_TABLES], database["entity"])
    if rows := database["features"]:
        caption = (
            "Each feature's share of what the best trees gained. Features that tell the same "
            "share the credit."
        )
        lines = [[f"{row['value']:.1%}", row["name"]] for row in rows[:_MOST_FEATURES]]
        yield TextTable(
            "The features that matter", caption, ["share", "feature"], lines, is_wide=True
        )
    yield database_table(database)


def _shares(shares: dict[str, float]) -> Figure:
    frame = pl.DataFrame({"table": list(shares), "share": list(shares.values())})
    chart = chart_of(frame).mark_bar(color=PALETTE[0])
    chart = chart.encode(
        y=alt.Y("table:N", sort=None, title=None),
        x=alt.X("share:Q", axis=alt.Axis(format="%", tickCount=5)),
    )
    caption = "Each table's share of what the best trees gained."
    return Figure(
        "tables",
        "The tables that matter",
        caption,
        chart.properties(width=NARROW - 40, height=alt.Step(22)),
    )


def _places(tables: list[dict[str, Any]]) -> dict[str, tuple[float, float]]:
    """Put each table to the left of those that it refers to, and near their height."""
    names = [table["name"] for table in tables]
    parents = {t["name"]: set(t["references"].values()) & set(names) - {t["name"]} for t in tables}
    columns = dict.fromkeys(names, 0)
    for _ in range(3):
        for name in names:
            columns |= {
                parent: max(columns[parent], min(columns[name] + 1, 3)) for parent in parents[name]
            }
    tallest, places = (
        max(map(list(columns.values()).count, range(4))),
        dict[str, tuple[float, float]](),
    )

    def height(name: str) -> float:
        near = [y for other, (_, y) in places.items() if name in parents[other]]
        return sum(near) / len(near) if near else 0

    for column in range(4):
        own = sorted((name for name in names if columns[name] == column), key=height)
        places |= {
            n: (_COLUMN * column + _BOX / 2, _ROW * tallest * (row + 0.5) / len(own))
            for row, n in enumerate(own)
        }
    return places


def _diagram(tables: list[dict[str, Any]], entity: str) -> Figure:
    places, boxes, lines = _places(tables), [], []
    for table in tables:
        (x, y), is_timed = places[table["name"]], table["time"] or table["time_from"]
        size = "a key without a table" if table["rows"] is None else f"{table['rows']:,} rows"
        fill = "#fbe3cf" if table["name"] == entity else "#dcebf7" if is_timed else "#f1f2f4"
        edges = {"x": x - _BOX / 2, "x2": x + _BOX / 2, "y": y - 17, "y2": y + 17}
        boxes.append(
            edges | {"mx": x, "my": y, "name": table["name"][:22], "size": size, "fill": fill}
        )
        ends = (
            places[to]
            for to in table["references"].values()
            if to in places and to != table["name"]
        )
        lines += [
            {"x": x + _BOX / 2, "y": y, "x2": to_x - _BOX / 2, "y2": to_y} for to_x, to_y in ends
        ]
    at = {name: channel(f"{name}:Q", scale=None) for name, channel in (("x", alt.X), ("y", alt.Y))}
    base = chart_of(pl.DataFrame(boxes))
    middle = base.encode(x=alt.X("mx:Q", scale=None), y=alt.Y("my:Q", scale=None))
    layers = (
        [chart_of(pl.DataFrame(lines)).mark_rule(color="#8a94a3").encode(**at, x2="x2", y2="y2")]
        if lines
        else []
    )
    layers += [
        base.mark_rect(cornerRadius=5, stroke="#8a94a3").encode(
            **at, x2="x2", y2="y2", color=alt.Color("fill:N", scale=None)
        ),
        middle.mark_text(dy=-6, fontWeight="bold", fontSize=12).encode(text="name:N"),
        middle.mark_text(dy=8, fontSize=10).encode(text="size:N"),
    ]
    width, height = (max(box[edge] for box in boxes) for edge in ("x2", "y2"))
    caption = (
        "A line leads from a table on the left to one that it refers to. The examples' entity is "
        "orange, and the other tables with a time are blue."
    )
    return Figure(
        "schema",
        "The schema",
        caption,
        alt.layer(*layers).properties(width=max(width, WIDTH / 2), height=height),
    )
