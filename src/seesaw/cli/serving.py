"""The commands that use a saved model."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import seesaw
from seesaw.cli import databases
from seesaw.cli.display import TerminalProgress, console, printable, say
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


def _data(model: "seesaw.Model", source: OptionalGraph, progress: seesaw.Progress) -> Any:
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
    force: Annotated[
        bool, typer.Option("--force", help="Predict in spite of data that would be refused.")
    ] = False,
    verbatim: Verbatim = False,
) -> None:
    """Apply a saved model to its own graph, or to a grown or different one."""
    from seesaw.data.io.writers import TABLE_ENDINGS, check_output, write_output

    model = seesaw.load(folder)
    check_output(output, TABLE_ENDINGS, [*source.paths, pairs, examples, *model._source.files])
    with TerminalProgress(run.quiet) as progress:
        graph = _data(model, source, progress)
        asked: dict[str, Any] = {"pairs": pairs, "top": top, "side": side, "relation": relation}
        predictions = model.predict(
            graph,
            examples=examples,
            **asked,
            strict=strict,
            force=force,
            threads=run.threads,
            device=run.device,
            progress=progress,
        )
        progress.notes(write_output(predictions, output, verbatim=verbatim))
    say(f"Wrote {len(predictions):,} predictions to {output}")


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
    with TerminalProgress(run.quiet) as progress:
        found = model.explain(
            node,
            _data(model, source, progress),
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
