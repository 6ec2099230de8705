"""The figures and the report of each study, drawn from its rows of results."""

from collections.abc import Callable
from typing import Any

import altair as alt
import polars as pl

from seesaw.report.charts import WIDTH, Figure, chart_of, dots_with_spread, heat, percent
from seesaw.report.drawing import Drawings
from seesaw.report.pages import render_page
from seesaw.report.tables import over_seeds, ratio_name, study_table
from seesaw.tasks.metrics import METRICS

_PANEL = 210
_EDR = "effective_dimension_ratio"


def study_figures(results: pl.DataFrame, summary: dict[str, Any]) -> list[Figure]:
    if "ratio" in results.columns:
        shares = pl.Series("attributes", [ratio_name(ratio) for ratio in results["ratio"]])
        results = results.with_columns(shares)
    return _FIGURES[summary["study"]](results, summary["metric"])


def study_page(
    results: pl.DataFrame, summary: dict[str, Any], figures: list[Figure], drawings: Drawings
) -> str:
    return render_page(
        title=f"Seesaw: the {summary['study']} study on {summary['graph']['name']}",
        subtitle=summary["question"],
        sentences=[finding["sentence"] for finding in summary["findings"]],
        lead=None,
        drawings=drawings,
        sections=[*figures, study_table(results, summary)],
        run=summary,
    )


def _test(metric: str) -> str:
    return f"test {METRICS[metric].title}"


def _bars(frame: pl.DataFrame, group: str, shade: str, title: str) -> Any:
    shades = frame[shade].unique(maintain_order=True).to_list()
    return (
        chart_of(frame)
        .mark_bar()
        .encode(
            x=alt.X(f"{group}:N", sort=None, title=None, axis=alt.Axis(labelAngle=0)),
            xOffset=alt.XOffset(f"{shade}:N", sort=shades),
            y=percent(alt.Y, "mean", title, zero=True),
            color=alt.Color(f"{shade}:N", sort=shades),
        )
        .properties(width=max(_PANEL, 85 * frame[group].n_unique()), height=_PANEL)
    )


def _panels(chart: Any) -> Any:
    return chart.facet(alt.Facet("method:N", sort=None, title=None), columns=3)


def _paradigms(results: pl.DataFrame, metric: str) -> list[Figure]:
    caption = "A dot is the mean over seeds, and its line one standard deviation either side."
    return [
        Figure(
            name.replace("@", "_at_"),
            f"Test {METRICS[name].title}",
            caption,
            dots_with_spread(over_seeds(results, name), _test(name)),
        )
        for name in (metric, "macro_f1")
        if name in results["metric"]
    ]


def _score_and_rank(results: pl.DataFrame, metric: str, group: str) -> list[Figure]:
    def bars(name: str, title: str) -> Any:
        chart = _bars(over_seeds(results, name), group, "attributes", title)
        return chart if group == "method" else _panels(chart)

    return [
        Figure(
            "score",
            "Score as attributes are taken away",
            "Bars that fall from left to right show a method that depends on the attributes.",
            bars(metric, _test(metric)),
        ),
        Figure(
            "effective_dimension_ratio",
            "Dimensions in use",
            "The rank of the vectors over their width. A short bar is dimensional collapse.",
            bars(_EDR, "effective dimension ratio"),
        ),
    ]


def _rank(results: pl.DataFrame, metric: str) -> list[Figure]:
    cells = chart_of(over_seeds(results, metric).filter(ratio=1.0)).encode(
        x=alt.X("dim:O", title="width", axis=alt.Axis(labelAngle=0)),
        y=alt.Y("rank:O", title="bound of the rank", sort="descending"),
    )
    grid = heat(cells, "mean", _test(metric)) + cells.mark_text(fontSize=11).encode(
        text=alt.Text("mean:Q", format=".0%")
    )
    widest = over_seeds(results, "effective_rank").filter(pl.col("dim") == pl.col("dim").max())
    doubling = alt.Scale(type="symlog")
    ticks = alt.Axis(values=widest["rank"].unique().to_list())
    lines = (
        chart_of(widest)
        .mark_line(point=True)
        .encode(
            x=alt.X("rank:Q", title="bound of the rank", scale=doubling, axis=ticks),
            y=alt.Y("mean:Q", title="effective rank", scale=doubling, axis=ticks),
            color=alt.Color("attributes:N", sort=None),
        )
    )
    return [
        Figure(
            "score_by_rank_and_width",
            "Score by rank and width",
            "Colour that changes from row to row, and not along a row, means that rank matters "
            "and width does not.",
            _panels(grid.properties(width=alt.Step(36), height=alt.Step(28))),
        ),
        Figure(
            "effective_rank",
            "Rank reached under each bound",
            "At the largest width. A line that leaves the diagonal shows vectors that cannot fill "
            "the space they are given.",
            _panels(lines.properties(width=_PANEL, height=_PANEL)),
        ),
    ]


def _aggregation(results: pl.DataFrame, metric: str) -> list[Figure]:
    overall = Figure(
        "score",
        "Score over all test examples",
        "Each pair differs in aggregation alone.",
        _bars(over_seeds(results, metric), "method", "aggregation", _test(metric)),
    )
    if "density" not in results["metric"]:
        return [overall]
    curves = over_seeds(results, f"cumulative_{metric}")
    density = over_seeds(results, "density").select("homophily", share="mean")
    density = density.join(curves.select("method").unique(maintain_order=True), how="cross")
    base = chart_of(pl.concat([curves, density], how="diagonal")).encode(
        x=alt.X("homophily:Q", title="node homophily")
    )
    title = f"cumulative {METRICS[metric].title}"
    lines = (
        base.transform_filter("isValid(datum.mean)")
        .mark_line()
        .encode(y=percent(alt.Y, "mean", title, zero=True), color="aggregation:N")
    )
    dashes = base.transform_filter("isValid(datum.share)").mark_line(
        strokeDash=[4, 3], color="gray"
    )
    dashes = dashes.encode(y=percent(alt.Y, "share", title, zero=True))
    return [
        Figure(
            "cumulative",
            "Score over homophily",
            "The score on all test examples up to each homophily. The dashed line is the share of "
            "examples in each tenth of the range. Homophily is measured with all labels.",
            _panels((lines + dashes).properties(width=_PANEL, height=_PANEL)),
        ),
        Figure(
            "extremes",
            "The most heterophilic and the most homophilic tenth",
            "Where the bar with aggregation is the lower one, aggregation hurts those nodes.",
            _panels(
                _bars(over_seeds(results, f"group_{metric}"), "group", "aggregation", _test(metric))
            ),
        ),
        overall,
    ]


def _degree(results: pl.DataFrame, metric: str) -> list[Figure]:
    if f"group_{metric}" not in results["metric"]:
        return _score_and_rank(results, metric, "method")
    bars = _bars(over_seeds(results, f"group_{metric}"), "group", "attributes", _test(metric))
    caption = (
        "Test examples are ranked by degree and cut in half. Compare the fall within each pair."
    )
    return [Figure("degree", "Score by degree", caption, _panels(bars))]


def _concat(results: pl.DataFrame, metric: str) -> list[Figure]:
    frame = over_seeds(results, metric).with_columns(used=over_seeds(results, _EDR)["mean"])
    base = chart_of(frame).encode(
        x=percent(alt.X, "used", "effective dimension ratio", zero=True),
        y=percent(alt.Y, "mean", _test(metric)),
        color=alt.Color("method:N", sort=None),
    )
    points = base.mark_point(filled=True, size=110, opacity=0.9).encode(
        shape=alt.Shape("attributes:N", sort=None, legend=alt.Legend(orient="right", columns=1))
    )
    chart = base.mark_line(opacity=0.5).encode(order="ratio:Q") + points
    caption = (
        "Up and right is better. A method whose points stay together does not need attributes."
    )
    return [
        Figure(
            "concat",
            "Score against dimensions in use",
            caption,
            chart.properties(width=WIDTH, height=280),
        )
    ]


def _encoders(results: pl.DataFrame, metric: str) -> list[Figure]:
    frame = over_seeds(results, "gain_over_graph_free").select("encoder", "method", gain="mean")
    frame = frame.join(over_seeds(results, metric), ["encoder", "method"], maintain_order="left")
    labels = [
        f"{100 * mean:.1f} ({100 * gain:+.1f})" for mean, gain in frame["mean", "gain"].rows()
    ]
    cells = chart_of(frame.with_columns(label=pl.Series(labels))).encode(
        x=alt.X(
            "encoder:N",
            sort=None,
            title=None,
            axis=alt.Axis(labelAngle=0, orient="top", labelLimit=105),
        ),
        y=alt.Y("method:N", sort=None, title=None),
    )
    chart = heat(cells, "mean", _test(metric)) + cells.mark_text().encode(text="label:N")
    caption = (
        "In brackets, the gain over the same encoder's graph-free model. Colour that changes from "
        "column to column more than from row to row means that the encoder matters more."
    )
    return [
        Figure(
            "encoder_by_model",
            "Encoder by model",
            caption,
            chart.properties(width=alt.Step(110), height=alt.Step(32)),
        )
    ]


_FIGURES: dict[str, Callable[[pl.DataFrame, str], list[Figure]]] = {
    "paradigms": _paradigms,
    "attributes": lambda results, metric: _score_and_rank(results, metric, "method"),
    "rank": _rank,
    "aggregation": _aggregation,
    "degree": _degree,
    "concat": _concat,
    "encoders": _encoders,
    "granet": _encoders,
    "augmentation": lambda results, metric: _score_and_rank(results, metric, "augmentation"),
}
