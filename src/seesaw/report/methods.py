"""Charts that set a comparison's methods side by side."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl

from seesaw.automl.evidence import Evidence
from seesaw.numerals import written
from seesaw.report.charts import HEIGHT, NARROW, PALETTE, Figure, chart_of, heat, percent
from seesaw.report.tables import TextTable, backtest_table
from seesaw.tasks.metrics import Metric

_FAMILIES = ["gnn", "shallow", "graph-free", "hybrid", "classic", "own", "baseline"]
_FAMILY_COLOURS = [*PALETTE[:6], "#999999"]


def backtest_section(summary: dict[str, Any], metric: Metric) -> Iterator[Figure | TextTable]:
    if not (found := summary.get("backtest")):
        return
    names = {"model": "the model", "rival": found["rival"]}
    points = pl.DataFrame(
        {"period": row["start"], "who": name, "value": row[key]}
        for row in found["periods"]
        for key, name in names.items()
        if row[key] is not None
    )
    table = backtest_table(summary)
    if len(found["periods"]) > 1 and len(points):
        chart = (
            chart_of(points)
            .mark_line(point=True)
            .encode(
                x=alt.X(
                    "period:O",
                    sort=None,
                    title="the period's start",
                    axis=alt.Axis(labelAngle=-45, labelOverlap=True),
                ),
                y=_score(alt.Y, "value", metric, ""),
                color=alt.Color("who:N", sort=None, title=None),
            )
        )
        yield Figure(
            "backtest",
            "Scores by period",
            table.caption,
            chart.properties(width=NARROW, height=HEIGHT),
        )
    yield table


_SHAPES = ["circle", "square", "triangle-up", "diamond", "triangle-down", "triangle-right", "cross"]


def _score(channel: Any, field: str, metric: Metric, part: str = "validation") -> Any:
    return percent(
        channel, field, f"{part} {metric.title}".strip(), is_fraction=not metric.is_error
    )


def _by_family(board: pl.DataFrame) -> dict[str, Any]:
    """Give each family the colour and the shape that it has in every report."""
    shown = [index for index, name in enumerate(_FAMILIES) if name in board["family"]]
    names, colours, shapes = (
        [row[i] for i in shown] for row in (_FAMILIES, _FAMILY_COLOURS, _SHAPES)
    )
    return {
        "color": alt.Color("family:N", title=None, scale=alt.Scale(domain=names, range=colours)),
        "shape": alt.Shape("family:N", title=None, scale=alt.Scale(domain=names, range=shapes)),
    }


def _contenders(board: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """Return the methods less the guess, which would squeeze all the others into a corner."""
    board = board.drop_nulls("val")
    others = board.filter(~pl.col("is_guess"))
    board = others if len(others) > 1 and board["is_guess"][-1] else board
    rows = board["method", "val", "seconds"].rows()
    return board.with_columns(
        hover=pl.Series([f"{m}: {metric.text(v)} in {written(s, 2)} s" for m, v, s in rows])
    )


def leaderboard(evidence: Evidence, metric: Metric) -> Figure | None:
    if len(board := _contenders(evidence.board, metric)) < 2:
        return None
    high = pl.col("val") + pl.col("margin")
    board = board.with_columns(
        low=(pl.col("val") - pl.col("margin")).clip(metric.least),
        high=high if metric.is_error else high.clip(upper_bound=1),
    )
    base = chart_of(board).encode(y=alt.Y("method:N", sort=None, title=None))
    looks = _by_family(board)
    lines = base.mark_rule(strokeWidth=2, opacity=0.6).encode(
        x=_score(alt.X, "low", metric, ""), x2="high:Q", color=looks["color"]
    )
    dots = base.mark_point(filled=True, size=75, opacity=1).encode(
        x=_score(alt.X, "val", metric, ""), **looks
    )
    tests = base.mark_tick(color="black", size=11, thickness=1.5).encode(
        x=_score(alt.X, "test", metric, "")
    )
    caption = (
        f"Further {'left' if metric.is_error else 'right'} is better. A mark is the validation "
        "score, which makes every choice, and its line the 95% interval."
    )
    caption += " The black tick is the test score." * (evidence.part == "test")
    caption += " Hits@50 is harder there." * (evidence.part == "test" and metric.title == "Hits@50")
    chart = (lines + dots + tests).properties(
        width=NARROW - 50, height=alt.Step(20 if len(board) > 12 else 28)
    )
    return Figure("leaderboard", "Leaderboard", caption, chart)


def further_figures(evidence: Evidence, metric: Metric) -> Iterator[Figure]:
    if len(evidence.board) > 2:
        yield _cost(_contenders(evidence.board, metric), metric)
    if len(evidence.spectra):
        yield _spectra(evidence.spectra)
    if len(evidence.groups):
        for (by,), groups in evidence.groups.group_by("by", maintain_order=True):
            if groups["group"].n_unique() > 1:
                yield _groups(groups, str(by), metric, evidence.part)
    if len(evidence.encoders) and evidence.encoders["encoder"].n_unique() > 1:
        yield _encoders(evidence.encoders, metric)


def _cost(board: pl.DataFrame, metric: Metric) -> Figure:
    by_time, goodness = board.sort("seconds"), metric.sign * pl.col("val")
    frontier = by_time.filter(goodness == goodness.cum_max()).unique(
        "val", keep="first", maintain_order=True
    )
    place = {
        "x": alt.X(
            "seconds:Q",
            title="seconds to train one seed",
            scale=alt.Scale(type="log"),
            axis=alt.Axis(format="~g", tickCount=3),
        ),
        "y": _score(alt.Y, "val", metric),
    }
    steps = chart_of(frontier.drop("hover")).encode(**place)
    ends = [(frontier[-1], "right"), (frontier[0], "left")][: len(frontier)]
    names = alt.layer(
        *(
            chart_of(end.drop("hover"))
            .mark_text(align=side, dy=-12)
            .encode(**place, text="method:N")
            for end, side in ends
        )
    )
    dots = (
        chart_of(board)
        .mark_point(filled=True, size=75, opacity=0.9)
        .encode(**place, **_by_family(board))
    )
    chart = steps.mark_line(interpolate="step-after", color="#bbbbbb") + dots + names
    caption = (
        "The grey line joins the methods that nothing quicker beats. Point at a mark for its name."
    )
    return Figure(
        "cost", "Score against time", caption, chart.properties(width=NARROW, height=HEIGHT)
    )


def _spectra(spectra: pl.DataFrame) -> Figure:
    chart = (
        chart_of(spectra)
        .mark_line()
        .encode(
            x=percent(alt.X, "place", "share of the dimensions", zero=True),
            y=alt.Y(
                "value:Q",
                title="singular value over the largest",
                scale=alt.Scale(type="log"),
                axis=alt.Axis(format="~g", tickCount=5),
            ),
            color=alt.Color("method:N", sort=None, title=None),
        )
    )
    caption = (
        "A line that falls off a cliff shows collapse: the dimensions to its right hold nothing. "
        "Methods that learn from labels fall early by design."
    )
    return Figure(
        "spectra", "Dimensions in use", caption, chart.properties(width=NARROW, height=HEIGHT)
    )


def _groups(groups: pl.DataFrame, by: str, metric: Metric, part: str) -> Figure:
    named = groups.with_columns(group=pl.format("{}|{} nodes", "group", "nodes"))
    title = "share of neighbours with the node's label" if by == "homophily" else "degree"
    chart = (
        chart_of(named)
        .mark_line(point=alt.OverlayMarkDef(size=60))
        .encode(
            x=alt.X(
                "group:N",
                sort=None,
                title=title,
                axis=alt.Axis(labelAngle=0, labelExpr="split(datum.label, '|')", labelFontSize=11),
            ),
            y=_score(alt.Y, "value", metric, "test" if part == "test" else "validation"),
            color=alt.Color(
                "method:N", sort=None, title=None, scale=alt.Scale(range=[PALETTE[0], PALETTE[2]])
            ),
        )
    )
    caption = "Aggregation helps where the best GNN does better than the same network without it."
    caption += " Homophily is measured with all labels." * (by == "homophily")
    return Figure(
        by, f"Aggregation, by {by}", caption, chart.properties(width=NARROW, height=HEIGHT)
    )


def _encoders(cells: pl.DataFrame, metric: Metric) -> Figure:
    cells = cells.with_columns(
        text=pl.Series([metric.text(v) for v in cells["val"]]), goodness=metric.sign * pl.col("val")
    )
    lines = "split(replace(replace(datum.label, ' + ', '|+ '), ', ', ',|'), '|')"
    base = chart_of(cells).encode(
        x=alt.X(
            "encoder:N",
            title=None,
            axis=alt.Axis(
                labelAngle=0,
                orient="top",
                labelExpr=lines,
                labelLimit=90,
                labelBaseline="bottom",
                labelPadding=16,
            ),
        ),
        y=alt.Y("model:N", title=None),
    )
    chart = heat(base, "goodness") + base.mark_text().encode(text="text:N")
    caption = (
        f"The best validation {metric.title} of each kind of model. Read across a row for what the "
        "encoder adds, and down a column for the model. A blank was not tried."
    )
    return Figure(
        "encoders",
        "Encoder by model",
        caption,
        chart.properties(width=alt.Step(90), height=alt.Step(32)),
    )
