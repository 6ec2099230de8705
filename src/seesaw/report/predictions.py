"""Charts and tables of the delivered model's vectors and predictions."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl

from seesaw.automl.evidence import Evidence
from seesaw.features.flattening import flattened
from seesaw.report.charts import HEIGHT, NARROW, PALETTE, Figure, chart_of, heat, percent
from seesaw.report.pictures import NOT_XML
from seesaw.report.tables import TextTable

_COLOURS = [*PALETTE[:7], PALETTE[8]]  # less the grey, which is for the other classes
_OTHERS = "(the others)"
_MOST_INPUTS = 15


def _examples(evidence: Evidence) -> str:
    return f"{'test' if evidence.part == 'test' else 'validation'} {evidence.diagnosis.level}"


def score_sections(evidence: Evidence) -> Iterator[Figure | TextTable]:
    """Yield what shows how good the delivered predictions are."""
    diagnosis, examples = evidence.diagnosis, _examples(evidence)
    charts = (
        (_numbers, diagnosis.numbers, examples),
        (_pairs, diagnosis.pairs, examples.split()[0]),
        (_lift, diagnosis.lift, examples),
        (_curve, diagnosis.curve, examples),
        (_calibration, diagnosis.calibration, examples),
        (_confusion, diagnosis.confusion, examples),
    )
    yield from (chart(table, words) for chart, table, words in charts if len(table) > 1)
    if findings := diagnosis.findings:
        table = findings.table
        yield TextTable(
            findings.title, findings.caption, table.columns, list(map(list, table.rows()))
        )


def example_sections(evidence: Evidence, embedder: str | None) -> Iterator[Figure | TextTable]:
    diagnosis, examples = evidence.diagnosis, _examples(evidence)
    # Examples have no vectors but their predictions, and a single number makes no map.
    if diagnosis.level != "examples" and evidence.vectors.shape[1] > 1:
        yield _map(evidence, embedder)
    if len(classes := diagnosis.classes):
        rows = [
            [name, f"{size:,}", *("-" if x is None else f"{100 * x:.1f}" for x in scores)]
            for name, size, *scores in classes.rows()
        ]
        caption = f"In percent, on the {examples}. The largest classes come first."
        yield TextTable("Scores by class", caption, classes.columns, rows)
    if len(mistakes := diagnosis.mistakes):
        words = diagnosis.mistakes_title, diagnosis.mistakes_caption
        yield TextTable(*words, mistakes.columns, list(map(list, mistakes.rows())), is_wide=True)


def importance_section(summary: dict[str, Any]) -> Iterator[Figure]:
    if len(rows := [row for row in summary["importance"][:_MOST_INPUTS] if row["value"]]) < 2:
        return
    frame, is_chance = pl.DataFrame(rows), bool(summary["classes"])
    # A column may have the name of a table or of a type of edge.
    name = pl.col("name")
    frame = frame.with_columns(
        name=pl.when(name.is_unique()).then(name).otherwise(pl.format("{} ({})", name, "kind"))
    )
    legend = alt.Legend() if frame["kind"].n_unique() > 1 else None
    chart = (
        chart_of(frame)
        .mark_bar()
        .encode(
            y=alt.Y("name:N", sort=None, title=None),
            x=percent(
                alt.X, "value", "mean change of a prediction", zero=True, is_fraction=is_chance
            ),
            color=alt.Color("kind:N", title=None, legend=legend),
        )
    )
    caption = (
        "How far the delivered predictions move when a column or a table is shuffled, or the edges "
        "of a type are dropped. Inputs that tell the same can each look small. The verdict says "
        "what the edges add as a whole."
    )
    chart = chart.properties(width=NARROW - 40, height=alt.Step(22))
    yield Figure("importance", "What the model rests on", caption, chart)


def _map(evidence: Evidence, embedder: str | None) -> Figure:
    points = evidence.points.with_columns(pl.col(pl.String).str.replace_all(NOT_XML, " "))
    x, y = flattened(evidence.vectors).round(3).T
    shade, title = pl.col("shade"), evidence.diagnosis.shade_title
    shown = shade.round_sig_figs(4) if points["shade"].dtype.is_float() else shade
    points = points.with_columns(
        x=x, y=y, hover=pl.format("{} ({} {})", "id", pl.lit(title), shown)
    )
    if points["shade"].dtype == pl.String:
        sizes = points["shade"].value_counts().sort("count", "shade", descending=[True, False])
        names = sorted(sizes["shade"][: len(_COLOURS)])
        points = points.with_columns(
            shade=pl.when(shade.is_in(names)).then(shade).otherwise(pl.lit(_OTHERS))
        )
        colours = [*_COLOURS[: len(names)], "#cccccc"]
        scale = alt.Scale(domain=names + [_OTHERS] * (len(sizes) > len(names)), range=colours)
        colour = alt.Color("shade:N", title=None, scale=scale, legend=alt.Legend(labelLimit=105))
    else:
        scale = alt.Scale(
            scheme="viridis", type="symlog" if evidence.diagnosis.shade_is_skewed else "linear"
        )
        colour = alt.Color(
            "shade:Q", title=title, scale=scale, legend=alt.Legend(padding=20, tickCount=3)
        )
    chart = chart_of(points.drop("id")).mark_circle(
        size=28 if len(points) > 200 else 70, opacity=0.8
    )
    chart = chart.encode(
        x=alt.X("x:Q", axis=None, scale=alt.Scale(zero=False, nice=False, padding=6)),
        y=alt.Y("y:Q", axis=None, scale=alt.Scale(zero=False, nice=False, padding=6)),
        color=colour,
    )
    whose = f"{embedder}'s" if embedder else "their"
    caption = (
        f"{len(points):,} nodes, near each other where {whose} vectors are alike, and coloured by "
        f"{title}. Long distances mean little. Point at a node for its id."
    )
    return Figure(
        "map",
        "A map of the vectors",
        caption,
        chart.properties(width=NARROW + 60, height=NARROW - 20),
    )


def _confusion(cells: pl.DataFrame, part: str) -> Figure:
    count = cells["truth"].n_unique()
    is_short = cells["truth"].str.len_chars().max() in range(4) or count < 4
    base = chart_of(cells).encode(
        x=alt.X(
            "predicted:N",
            sort=None,
            axis=alt.Axis(labelAngle=0 if is_short else -45, labelLimit=90),
        ),
        y=alt.Y("truth:N", sort=None, title="label", axis=alt.Axis(labelLimit=110)),
    )
    counts = base.transform_filter("datum.nodes > 0").mark_text(fontSize=10 if count > 8 else 12)
    chart = heat(base, "share", zero=True) + counts.encode(text="nodes:Q")
    caption = (
        f"Counts of {part}, shaded by their share of the row. A dark cell off the diagonal "
        "is a class that is taken for another."
    )
    return Figure(
        "confusion", "Confusion", caption, chart.properties(width=NARROW - 20, height=NARROW - 60)
    )


def _numbers(examples: pl.DataFrame, part: str) -> Figure:
    place = {
        "x": alt.X("truth:Q", title="label", scale=alt.Scale(zero=False)),
        "y": alt.Y("score:Q", title="prediction", scale=alt.Scale(zero=False)),
    }
    ends = examples["truth"].sort()[[0, -1]]
    line = chart_of(pl.DataFrame({"truth": ends, "score": ends})).mark_line(color="#999999")
    dots = chart_of(examples).mark_circle(size=22, opacity=0.5, color=PALETTE[0])
    caption = f"A dot for each of {len(examples):,} {part}. Perfect predictions lie on the line."
    chart = (line.encode(**place) + dots.encode(**place)).properties(
        width=NARROW, height=NARROW - 40
    )
    return Figure("fit", "Predictions against labels", caption, chart)


def _curve(points: pl.DataFrame, part: str) -> Figure:
    hover = pl.format("from a chance of {}", pl.col("threshold").round_sig_figs(3))
    whole = {"scale": alt.Scale(domain=[0, 1]), "axis": alt.Axis(format="%", tickCount=5)}
    place = {"x": alt.X("recall:Q", **whole), "y": alt.Y("precision:Q", **whole)}  # type: ignore[arg-type]
    guess = chart_of(points[:1].select(precision="guess")).mark_rule(
        color="#999999", strokeDash=[4, 4]
    )
    line = chart_of(points).mark_line(color=PALETTE[0], interpolate="step-before")
    dots = chart_of(points.with_columns(hover=hover)).mark_circle(size=14, color=PALETTE[0])
    chart = guess.encode(y=place["y"]) + line.encode(**place) + dots.encode(**place)
    caption = (
        f"Each dot is a threshold, tried on the {part}. A lower one finds more of the class, with "
        "more false alarms. The dashed line is a guess. Point at a dot for its threshold."
    )
    return Figure(
        "curve", "Precision against recall", caption, chart.properties(width=NARROW, height=HEIGHT)
    )


def _lift(tenths: pl.DataFrame, part: str) -> Figure:
    hover = [f"{lift:.1f} times the usual rate" for lift in tenths["lift"]]
    bars = chart_of(tenths.with_columns(hover=pl.Series(hover))).mark_bar(color=PALETTE[0])
    place = {
        "x": alt.X("tenth:O", title="tenth, from the highest chance", axis=alt.Axis(labelAngle=0)),
        "y": alt.Y("lift:Q", title="lift"),
    }
    usual = chart_of(pl.DataFrame({"lift": [1]})).mark_rule(color="#999999", strokeDash=[4, 4])
    caption = (
        f"How many times commoner the class is in each tenth of the {part} than in all. The "
        f"first tenth holds {tenths['found'][0]:.0%} of it."
    )
    chart = bars.encode(**place) + usual.encode(y=place["y"])
    return Figure("lift", "Lift", caption, chart.properties(width=NARROW, height=HEIGHT))


def _calibration(groups: pl.DataFrame, part: str) -> Figure:
    place = {
        "x": percent(alt.X, "chance", "predicted chance"),
        "y": percent(alt.Y, "share", "how often it came true"),
    }
    ends = groups["chance"][[0, -1]]
    ideal = chart_of(pl.DataFrame({"chance": ends, "share": ends})).mark_line(color="#999999")
    hover = pl.format("{} examples", "count")
    dots = chart_of(groups.with_columns(hover=hover)).mark_circle(size=60, color=PALETTE[0])
    caption = (
        f"Each dot is a group of {part} with a similar chance. The chances mean what they say "
        "where the dots lie near the line."
    )
    chart = (ideal.encode(**place) + dots.encode(**place)).properties(width=NARROW, height=HEIGHT)
    return Figure("calibration", "Calibration", caption, chart)


def _pairs(examples: pl.DataFrame, part: str) -> Figure:
    chart = (
        chart_of(examples)
        .mark_bar(opacity=0.6)
        .encode(
            x=alt.X("score:Q", bin=alt.Bin(extent=[0, 1], step=0.05), title="score"),
            y=alt.Y("count()", stack=None, title="pairs"),
            color=alt.Color("truth:N", title=None),
        )
    )
    caption = f"{len(examples):,} {part} pairs. The less the two overlap, the better the model."
    return Figure(
        "pairs",
        "Scores of edges and non-edges",
        caption,
        chart.properties(width=NARROW, height=HEIGHT),
    )
