"""The commands for a graph that has no labels yet."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

import seesaw
from seesaw.cli.databases import is_flat_file
from seesaw.cli.display import say, show_table
from seesaw.cli.options import GraphOptions, RunOptions, TableFile, Verbatim, with_option_groups
from seesaw.cli.wording import as_flag

_MOST_SHOWN = 15
Kept = Annotated[
    str | None,
    typer.Option("--label", metavar="COL", help="A column of labels, which is not read."),
]


def _read(source: GraphOptions, run: RunOptions) -> "tuple[seesaw.Graph, dict[str, Any]]":
    """Return the graph, and the arguments that all these commands share."""
    progress = run.progress()
    return source.read(progress), {"seed": run.seed, "threads": run.threads, "progress": progress}


@with_option_groups
def similar(
    source: GraphOptions,
    run: RunOptions,
    output: TableFile,
    node: Annotated[str, typer.Option(metavar="ID", help="The node to start from.")],
    top: Annotated[int, typer.Option(metavar="K", help="How many to list.")] = 10,
    label: Kept = None,
    verbatim: Verbatim = False,
) -> None:
    """List the nodes that are most like one, by their attributes and their place in the graph."""
    from seesaw.data.io.writers import TABLE_ENDINGS, check_output, write_output

    check_output(output, TABLE_ENDINGS, source.paths)
    graph, shared = _read(source, run)
    found = seesaw.similar(graph, node, top, label=label, **shared)
    shared["progress"].notes(write_output(found, output, verbatim=verbatim))
    rows = (
        [id, f"{cosine:.3f}", "yes" * linked]
        for id, cosine, linked in found.head(_MOST_SHOWN).rows()
    )
    show_table(found.columns, rows)
    say("", f"Wrote the {len(found):,} nodes that are most like {node} to {output}")


@with_option_groups
def communities(
    source: GraphOptions,
    run: RunOptions,
    output: TableFile,
    resolution: Annotated[
        float, typer.Option(metavar="R", help="More gives smaller communities.")
    ] = 1.0,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a row for each community here.")
    ] = None,
    label: Kept = None,
    verbatim: Verbatim = False,
) -> None:
    """Part the nodes into communities, and say what sets each apart."""
    from seesaw.data.io.writers import TABLE_ENDINGS, check_output, write_output

    check_output(output, TABLE_ENDINGS, source.paths)
    if summary and summary.resolve() == output.resolve():
        raise seesaw.SeesawError("--summary and -o name the same file. Give each its own.")
    if summary:
        check_output(summary, TABLE_ENDINGS, source.paths)
    graph, shared = _read(source, run)
    found = seesaw.communities(graph, resolution=resolution, label=label, **shared)
    for table, path in ((found.members, output), (found.summary, summary)):
        shared["progress"].notes(write_output(table, path, verbatim=verbatim) if path else ())
    rows = (
        [str(number), f"{nodes:,}", "-" if inside is None else f"{inside:.0%}", description]
        for number, nodes, inside, description in found.summary.head(_MOST_SHOWN).rows()
    )
    show_table(found.summary.columns, rows)
    say(
        "",
        f"Communities: {len(found.summary):,}, with modularity {found.modularity:.3f}.",
        "The largest come first. Inside is the share of a community's edges that stay in it.",
        f"Wrote each node's community to {output}",
    )


@with_option_groups
def anomalies(
    source: GraphOptions,
    run: RunOptions,
    output: TableFile,
    label: Kept = None,
    verbatim: Verbatim = False,
) -> None:
    """Score how strange each node is, by its attributes and its links, and say why."""
    from seesaw.data.io.writers import TABLE_ENDINGS, check_output, write_output

    check_output(output, TABLE_ENDINGS, source.paths)
    graph, shared = _read(source, run)
    found = seesaw.anomalies(graph, label=label, **shared)
    shared["progress"].notes(write_output(found, output, verbatim=verbatim))
    show_table(
        found.columns,
        ([id, f"{score:.1f}", why] for id, score, why in found.head(_MOST_SHOWN).rows()),
    )
    say("", f"Wrote the scores of {len(found):,} nodes, the strangest first, to {output}")


@with_option_groups
def draw(
    source: GraphOptions,
    run: RunOptions,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help=".html, .png or .svg.")
    ],
    label: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The column to colour by. By default, the communities."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="Draw the vectors of this method.")
    ] = None,
) -> None:
    """Draw a map on which nodes that are alike lie near each other."""
    from seesaw.report.pictures import check_picture_path

    check_picture_path(output)
    graph, shared = _read(source, run)
    with shared["progress"]:
        embedding = (
            seesaw.embed(graph, method, label=label, device=run.device, **shared)
            if method
            else None
        )
    seesaw.draw(graph, output, label, embedding=embedding, **shared)
    say(f"Wrote a map of {graph.num_nodes:,} nodes to {output}")


def suggest(
    source: GraphOptions, graph: "seesaw.Graph", label: str | None, edge_label: str | None
) -> None:
    """Print the commands that could follow `inspect`, with the flags that read this graph."""
    options = ((name, value) for name, value in vars(source).items() if value and name != "graph")
    flags = (
        as_flag(name, each)
        for name, value in options
        for each in (value if isinstance(value, list) else [value])
    )
    read = " ".join([shlex.quote(source.graph), *flags])
    if label or edge_label or graph.label:
        asked = (
            as_flag("edge_label", edge_label)
            if edge_label
            else as_flag("label", label or graph.label)
        )
        say(
            "",
            "Next, to find what predicts the labels best:",
            f"seesaw compare {read} {asked} -o out",
        )
        return
    say(
        "",
        "Next, to look around, and to find missing links:",
        f"seesaw draw {read} -o map.html",
        f"seesaw communities {read} -o communities.csv",
        f"seesaw compare {read} --links -o out",
    )
    if is_flat_file(source) and any(note.code == "ends" for note in graph.notes):
        say("", f"If its rows are not edges, read it as a table: seesaw inspect {read} --label COL")
    if graph.nodes.width:
        say("To predict a column instead, name it with --label.")
