"""Charts of a dataset: its kinds of nodes with the relations between them, and its timeline."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from seesaw.report.charts import HEIGHT, NARROW, PALETTE, WIDTH, Figure, chart_of
from seesaw.report.tables import TextTable, relations_table

_MOST_KINDS, _MOST_NAMES = 10, 2


def schema_sections(schema: dict[str, Any] | None) -> Iterator[Figure | TextTable]:
    if schema is None:
        return
    if schema["node_types"][1:]:
        yield _diagram(schema)
    if schema["edge_types"][1:]:
        yield relations_table(schema)
    if schema["timeline"] and schema["timeline"]["counts"][1:]:
        yield _timeline(schema["timeline"])


def _diagram(schema: dict[str, Any]) -> Figure:
    kinds = schema["node_types"][:_MOST_KINDS]
    angles = np.pi + 2 * np.pi * np.arange(len(kinds)) / len(kinds)
    circle = np.column_stack([np.cos(angles), np.sin(angles)]) * (len(kinds) > 1)
    places = {kind["name"]: place for kind, place in zip(kinds, circle, strict=True)}
    between: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for relation in schema["edge_types"]:
        if {relation["source"], relation["target"]} <= places.keys():
            between.setdefault((relation["source"], relation["target"]), []).append(relation)
    points, arrows = [], []
    for line, ((source, target), relations) in enumerate(between.items()):
        curve = _curve(places[source], places[target])
        points += [{"x": x, "y": y, "line": line, "step": i} for i, (x, y) in enumerate(curve)]
        (x, y), (dx, dy) = (
            curve[len(curve) // 2],
            curve[len(curve) // 2 + 1] - curve[len(curve) // 2 - 1],
        )
        names = [f"{r['type'][:24] or 'edges'} ({r['edges']:,})" for r in relations[:_MOST_NAMES]]
        text = ", ".join(names) + f", {len(relations) - _MOST_NAMES} more" * bool(
            relations[_MOST_NAMES:]
        )
        arrows.append({"x": x, "y": y, "angle": np.degrees(np.arctan2(dx, dy)) % 360, "text": text})
    nodes = pl.DataFrame(
        {"x": x, "y": y, "name": kind["name"][:14] or "nodes", "count": f"{kind['nodes']:,}"}
        for kind, (x, y) in zip(kinds, circle, strict=True)
    )
    reach = {"x": 2.0, "y": 1.7 if kinds[2:] else 1.0}
    at = {
        k: c(f"{k}:Q", axis=None, scale=alt.Scale(domain=[-reach[k], reach[k]]))
        for k, c in (("x", alt.X), ("y", alt.Y))
    }
    layers = []
    if arrows:
        middles = chart_of(pl.DataFrame(arrows)).encode(**at)
        layers += [
            chart_of(pl.DataFrame(points))
            .mark_line(color="#999999")
            .encode(**at, detail="line:N", order="step:Q"),
            middles.mark_point(
                shape="triangle", filled=True, size=110, color="#566070", opacity=1
            ).encode(angle=alt.Angle("angle:Q", scale=None)),
            middles.mark_text(dy=-13, fontSize=11).encode(text="text:N"),
        ]
    base = chart_of(nodes).encode(**at)
    layers += [
        base.mark_circle(size=4200, color="#dcebf7", stroke=PALETTE[0], opacity=1),
        base.mark_text(dy=-6, fontWeight="bold").encode(text="name:N"),
        base.mark_text(dy=8, fontSize=10).encode(text="count:N"),
    ]
    caption = "Each kind of node with its count, and the edges from one kind to another."
    if columns := schema["edge_columns"]:
        caption += f" The edges carry {', '.join(columns)}."
    chart = alt.layer(*layers).properties(width=WIDTH + 40, height=round(110 * 2 * reach["y"]))
    return Figure("schema", "The schema", caption, chart)


def _curve(start: Any, end: Any) -> Any:
    """Return a line that bends a little, so that the way back is another, or else a loop."""
    steps = np.linspace(0, 1, 21)[:, None]
    if np.array_equal(start, end):
        outward = start if start.any() else np.array([0.0, 1.0])
        turn = 2 * np.pi * steps
        return start + 0.32 * (
            (1 - np.cos(turn)) * outward + 0.8 * np.sin(turn) * outward[::-1] * [1, -1]
        )
    return start + steps * (end - start) + 0.4 * steps * (1 - steps) * (end - start)[::-1] * [-1, 1]


def _timeline(line: dict[str, Any]) -> Figure:
    borders = np.array(line["borders"]) * (1000 if line["are_dates"] else 1)
    frame = pl.DataFrame({"from": borders[:-1], "to": borders[1:], "count": line["counts"]})
    across = alt.X(
        "from:Q", title="time", scale=alt.Scale(zero=False, nice=False), axis=alt.Axis(format=",~r")
    )
    if line["are_dates"]:
        across = alt.X(
            "from:T", title=None, scale=alt.Scale(type="utc"), axis=alt.Axis(tickCount=6)
        )
    chart = chart_of(frame.with_columns(zero=0)).mark_rect(
        color=PALETTE[0], stroke="white", strokeWidth=0.5
    )
    chart = chart.encode(x=across, x2="to", y=alt.Y("count:Q", title=line["of"]), y2="zero")
    caption = f"How many {line['of']} fall in each period, from {line['first']} to {line['last']}."
    return Figure(
        "timeline",
        "Events over time",
        caption,
        chart.properties(width=NARROW + 40, height=HEIGHT - 40),
    )
