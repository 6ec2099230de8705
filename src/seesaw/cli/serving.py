"""The commands that use a saved model."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import seesaw
from seesaw.cli import databases
from seesaw.cli.display import console, printable, say, show_table
from seesaw.cli.options import (
    AsJson,
    OptionalGraph,
    RunOptions,
    TableFile,
    Verbatim,
    with_option_groups,
)
from seesaw.cli.wording import in_flags

Saved = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `compare` wrote.")]
Force = Annotated[
    bool, typer.Option("--force", help="Predict in spite of data that would be refused.")
]


def data_for(model: "seesaw.Model", source: OptionalGraph, progress: seesaw.Progress) -> Any:
    if model._saved.reading.database:
        return databases.read_for(model, source, progress)
    if source.graph and not (model._saved.reading.has_edges or source.bipartite):
        source = replace(source, bipartite=False)  # the flags must say how training read it
    return source.read_if_given(progress, model._saved.reading)


@with_option_groups
def predict(
    folder: Saved,
    source: OptionalGraph,
    run: RunOptions,
    output: TableFile,
    examples: databases.ExamplesOption = None,
    pairs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score these pairs of nodes.")
    ] = None,
    top: Annotated[
        int | None, typer.Option(metavar="K", help="Suggest so many new links for each node.")
    ] = None,
    side: Annotated[
        str | None,
        typer.Option("--for", metavar="source|target", help="Give lists only to this side."),
    ] = None,
    relation: Annotated[
        str | None, typer.Option(metavar="NAME", help="The type of link to suggest or score.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also refuse what would only get a warning.")
    ] = False,
    force: Force = False,
    verbatim: Verbatim = False,
) -> None:
    """Apply a saved model to its own graph, or to a grown or different one."""
    from seesaw.data.io.writers import TABLE_ENDINGS, check_output, write_output
    from seesaw.model.contract import Gate
    from seesaw.runtime import Runtime
    from seesaw.tasks.target import Wanted

    model = seesaw.load(folder)
    check_output(output, TABLE_ENDINGS, [*source.paths, pairs, examples, *model._source.files])
    with run.progress() as progress:
        graph = data_for(model, source, progress)
        wanted, gate = Wanted(pairs, top, side, relation), Gate(progress, strict, force)
        runtime = Runtime.checked(run.threads, run.device, progress)
        predictions = model._predict(graph, examples, wanted, runtime, gate)
        progress.notes(write_output(predictions, output, verbatim=verbatim))
    say(f"Wrote {len(predictions):,} predictions to {output}")


@with_option_groups
def evaluate(
    folder: Saved,
    source: OptionalGraph,
    run: RunOptions,
    examples: databases.ExamplesOption = None,
    periods: Annotated[int, typer.Option(metavar="N", help="The most periods to score.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Score a saved model on the labels that have arrived since, beside the score it promised."""
    from seesaw.tasks.metrics import METRICS

    if not source.graph:
        raise seesaw.SeesawError("Name the data with the new labels after DIR.")
    model = seesaw.load(folder)
    with run.progress() as progress:
        data, options = data_for(model, source, progress), run.arguments(progress)
        del options["seed"]
        rows = model.evaluate(data, examples=examples, periods=periods, **options).to_dicts()
    if as_json:
        return console().print(json.dumps(rows, indent=2))
    metric, whole = METRICS[rows[0]["metric"]], rows[-1]

    def text(score: float | None, margin: float | None) -> str:
        return "-" if score is None else metric.with_margin(score, margin, unit="")

    lines = [
        [row["period"], f"{row['examples']:,}", text(row["score"], row["margin"])] for row in rows
    ]
    lines.append(["promised", "", text(whole["promised"], whole["promised_margin"])])
    show_table(["period", "examples", metric.title], lines)
    if None not in (whole["score"], whole["promised"]):
        lead = metric.sign * (whole["score"] - whole["promised"])
        if abs(lead) <= math.hypot(whole["margin"] or 0, whole["promised_margin"] or 0):
            say("\nThe model does as well as it promised, within the noise.")
        else:
            advice = (
                "better than it promised."
                if lead > 0
                else "worse than it promised. Train it again."
            )
            say(f"\nThe model does {advice}")
    return None


@with_option_groups
def explain(
    folder: Saved,
    source: OptionalGraph,
    run: RunOptions,
    node: Annotated[
        str | None, typer.Option(metavar="ID", help="The node, or the key of a database's entity.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="ID", help="The other end of an edge or a link.")
    ] = None,
    row: Annotated[
        int | None, typer.Option(metavar="N", help="Or the edge or example in this row, from 1.")
    ] = None,
    relation: Annotated[
        str | None, typer.Option(metavar="NAME", help="The type of that edge or link.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="K", help="The most reasons to give.")] = 10,
    examples: databases.ExamplesOption = None,
    as_json: AsJson = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Draw it too, as .html, .png or .svg."),
    ] = None,
) -> None:
    """Show the attributes and the neighbours, events or rows that moved one prediction."""
    from seesaw.report.pictures import check_picture_path

    if output:
        check_picture_path(output)
    model = seesaw.load(folder)
    with run.progress() as progress:
        found = model.explain(
            node,
            data_for(model, source, progress),
            to=to,
            row=row,
            relation=relation,
            examples=examples,
            top=top,
            threads=run.threads,
            device=run.device,
            progress=progress,
        )
        if output:
            found.save(output)
            progress.note(f"Drew it in {output}")
    text = json.dumps(in_flags(found.summary), indent=2) if as_json else printable(str(found))
    console().print(text)
