"""What all charts share: the look, and intervals over seeds."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from seesaw.report.pictures import NOT_XML

# Okabe and Ito's palette, which stays distinct under colour blindness.
PALETTE = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#999999",
    "#882255",
]
WIDTH, NARROW, HEIGHT = 420, 340, 240
HOVER = "hover: "


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str  # how to read it
    chart: Any

    def specification(self) -> dict[str, Any]:
        labels = {"labelFontSize": 12, "titleFontSize": 12, "labelLimit": 170}
        styled = self.chart.configure(
            axis={**labels, "gridColor": "#e8e8e8", "titleFontWeight": "normal"},
            legend={**labels, "orient": "bottom", "columns": 3},
            header={"labelFontSize": 13, "labelFontWeight": "bold"},
            range={"category": PALETTE},
            view={"stroke": None},
        )
        specification: dict[str, Any] = styled.to_dict(validate=False)
        return specification


def chart_of(frame: pl.DataFrame) -> Any:
    """Start a chart of a table, whose column `hover` becomes each mark's tooltip."""
    if "hover" in frame.columns:
        frame = frame.with_columns(hover=HOVER + pl.col("hover").str.head(200))
    frame = frame.with_columns(pl.col(pl.String).str.replace_all(NOT_XML, " "))
    # As one string, which Altair neither checks nor copies row by row.
    chart = alt.Chart(alt.InlineData(frame.write_json(), format={"type": "json"}))
    return chart.encode(description="hover:N") if "hover" in frame.columns else chart


def heat(cells: Any, field: str, title: str | None = None, *, zero: bool = False) -> Any:
    # Light enough throughout for black text.
    scale = alt.Scale(zero=zero, range=["#f7fbff", "#5aa9dd"], interpolate="rgb")
    legend = alt.Legend(format=".0%", title=title) if title else None
    return cells.mark_rect().encode(alt.Color(f"{field}:Q", scale=scale, legend=legend))


def percent(
    channel: Any, field: str, title: str, *, zero: bool = False, is_fraction: bool = True
) -> Any:
    axis = alt.Axis(
        format=".1~%" if is_fraction else ",~r", tickCount=5, labelFlush=False, labelSeparation=6
    )
    return channel(f"{field}:Q", title=title, scale=alt.Scale(zero=zero), axis=axis)


def dots_with_spread(frame: pl.DataFrame, title: str) -> Any:
    """Draw a row for each `method`, in the frame's order: its `mean`, and one `std` either side."""
    frame = frame.with_columns(
        low=pl.col("mean") - pl.col("std"), high=pl.col("mean") + pl.col("std")
    )
    base = chart_of(frame).encode(
        y=alt.Y("method:N", sort=frame["method"].to_list(), title=None),
        color=alt.value(PALETTE[0]),
    )
    spread = base.mark_rule(strokeWidth=2).encode(x=percent(alt.X, "low", title), x2="high:Q")
    dots = base.mark_circle(size=90, opacity=1).encode(x=percent(alt.X, "mean", title))
    return (spread + dots).properties(width=WIDTH, height=alt.Step(26))
