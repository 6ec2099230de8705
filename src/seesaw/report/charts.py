"""What all charts share: the look, intervals over seeds, and rendering."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl
import vl_convert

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
WIDTH = 420


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str  # how to read it
    chart: Any

    def svg(self) -> str:
        return vl_convert.vegalite_to_svg(self._specification(), allowed_base_urls=[])

    def png(self) -> bytes:
        return vl_convert.vegalite_to_png(self._specification(), scale=2, allowed_base_urls=[])

    def _specification(self) -> dict[str, Any]:
        labels = {"labelFontSize": 12, "titleFontSize": 12, "labelLimit": 260}
        styled = self.chart.configure(
            axis={**labels, "gridColor": "#e8e8e8", "titleFontWeight": "normal"},
            legend={**labels, "orient": "bottom", "columns": 4},
            header={"labelFontSize": 13, "labelFontWeight": "bold"},
            range={"category": PALETTE},
            view={"stroke": None},
        )
        specification: dict[str, Any] = styled.to_dict()
        return specification


def chart_of(frame: pl.DataFrame) -> Any:
    return alt.Chart(alt.Data(values=frame.to_dicts()))


def percent(
    channel: Any, field: str, title: str, *, zero: bool = False, is_fraction: bool = True
) -> Any:
    axis = alt.Axis(format=".1~%" if is_fraction else "~g", tickCount=6)
    return channel(f"{field}:Q", title=title, scale=alt.Scale(zero=zero), axis=axis)


def dots_with_spread(
    frame: pl.DataFrame, title: str, colour: str | None = None, *, is_fraction: bool = True
) -> Any:
    """A row for each `method`, in the frame's order: its `mean`, and one `std` either side."""
    frame = frame.with_columns(
        low=pl.col("mean") - pl.col("std"), high=pl.col("mean") + pl.col("std")
    )
    base = chart_of(frame).encode(
        y=alt.Y("method:N", sort=frame["method"].to_list(), title=None),
        color=alt.Color(f"{colour}:N", title=None) if colour else alt.value(PALETTE[0]),
    )
    spread = base.mark_rule(strokeWidth=2).encode(
        x=percent(alt.X, "low", title, is_fraction=is_fraction), x2="high:Q"
    )
    dots = base.mark_circle(size=90, opacity=1).encode(
        x=percent(alt.X, "mean", title, is_fraction=is_fraction)
    )
    return (spread + dots).properties(width=WIDTH, height=alt.Step(26))
