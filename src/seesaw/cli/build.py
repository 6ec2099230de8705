"""`seesaw build`: sample files, and graph files from data that has no edge list."""

from pathlib import Path
from typing import Annotated

import typer

import seesaw
from seesaw.cli.app import App
from seesaw.cli.display import say
from seesaw.cli.options import Folder, RunOptions, TableFile, with_option_groups

app = App(
    help="Write sample files, or make a graph from data that has no edge list.",
    no_args_is_help=True,
)


@app.command(epilog="Example: seesaw build samples -o samples")
def samples(output: Folder = Path("samples")) -> None:
    """Write the small files on which every example of the manual runs."""
    from seesaw.data.datasets.samples import write_samples

    names = {"".join(name.partition("/")[:2]) for name in write_samples(output)}
    say(f"Wrote {', '.join(sorted(names))} in {output}")


@app.command(epilog="Example: seesaw build amazon meta_Electronics.json.gz -o electronics")
@with_option_groups
def amazon(
    metadata: Annotated[Path, typer.Argument(help="A metadata dump of 2014 or 2018.")],
    run: RunOptions,
    output: Folder,
    reviews: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the text from these reviews.")
    ] = None,
    also_viewed: Annotated[
        bool, typer.Option("--also-viewed", help="Link products viewed together too.")
    ] = False,
) -> None:
    """Write edges.csv and nodes.csv: products, linked by co-purchase, with category and text."""
    from seesaw.data.io.writers import write_table
    from seesaw.store.files import staged
    from seesaw.store.outputs import require_free

    require_free(output, ("edges.csv", "nodes.csv"))
    progress = run.progress()
    edges, nodes = seesaw.amazon_graph(
        metadata, reviews, also_viewed=also_viewed, progress=progress
    )
    with staged(output) as stage:
        progress.notes(write_table(edges, stage / "edges.csv"))
        progress.notes(write_table(nodes, stage / "nodes.csv"))
    say(f"Wrote edges.csv ({len(edges):,} rows) and nodes.csv ({len(nodes):,}) in {output}")


@app.command(
    epilog="Example: seesaw build shared photos.csv --by tags --separator ';' -o edges.csv"
)
@with_option_groups
def shared(
    table: Annotated[Path, typer.Argument(help="A node table with a header.")],
    run: RunOptions,
    output: TableFile,
    by: Annotated[
        list[str],
        typer.Option(metavar="COL", help="Link rows that share a value here. Repeatable."),
    ],
    id: Annotated[str, typer.Option(metavar="COL", help="The column of ids.")] = "id",
    separator: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What parts several values in a cell.")
    ] = None,
    max_group: Annotated[
        int, typer.Option(metavar="N", help="A value on more rows than this links nothing.")
    ] = 100,
) -> None:
    """Write the edges between rows that share a value, such as photos with a tag or a place."""
    from seesaw.data.io.writers import TABLE_ENDINGS, check_output, write_output

    check_output(output, TABLE_ENDINGS, [table])
    progress = run.progress()
    edges = seesaw.shared_edges(
        table, by, id=id, separator=separator, max_group=max_group, progress=progress
    )
    progress.notes(write_output(edges, output))
    say(f"Wrote {len(edges):,} edges to {output}")
