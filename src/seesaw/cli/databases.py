"""The options that ask a question of a database, and reading one for a command."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

import seesaw
from seesaw.cli.display import say, table_lines
from seesaw.cli.options import GraphOptions, RunOptions, TableFile, Verbatim, with_option_groups
from seesaw.cli.wording import as_flag, in_flags


def _option(text: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Asking a database")


ExamplesOption = Annotated[
    Path | None, _option("A row for each example: a key, a time, any label and any split.", "FILE")
]
SchemaFile = Annotated[Path | None, _option("A corrected schema.toml.", "FILE")]


@dataclass(frozen=True)
class DatabaseOptions:
    examples: ExamplesOption = None
    forecast: Annotated[
        str | None, _option('What to predict, such as "count(orders) = 0".', "QUESTION")
    ] = None
    entity: Annotated[
        str | None, _option("Whom to predict it for: a table, or a key.", "TABLE", "--for")
    ] = None
    horizon: Annotated[
        str | None, _option("How far a label looks ahead, such as 28d.", "LENGTH")
    ] = None
    where: Annotated[
        str | None, _option('Only such examples, as in "count(orders) > 0".', "CONDITION")
    ] = None
    lookback: Annotated[
        str | None, _option("How far --where looks back. By default one horizon.", "LENGTH")
    ] = None
    outcome: Annotated[
        list[str] | None,
        _option("A column that is filled in later, and when. Repeatable.", "COL[=TIME]"),
    ] = None
    schema: SchemaFile = None


def is_meant(source: GraphOptions, *asked: object) -> bool:
    """Return whether the command is about a database: it is one, or is asked as one."""
    from seesaw.data.io.database.sources import is_database

    return any(each is not None for each in asked) or is_database(source.graph)


def is_flat_file(source: GraphOptions) -> bool:
    """Return whether a `label` can only be a column of the file itself, as it has no nodes."""
    from seesaw.data.io.database.sources import is_one_table

    return not (source.nodes or source.features or source.edges) and is_one_table(source.graph)


def if_too_long(source: GraphOptions) -> dict[str, Any]:
    """Return the options with which `compare` reads a flat file itself, if that will not fit."""
    from seesaw.data.io.long_logs import is_too_long
    from seesaw.limits import as_bytes, bound_by

    require_no_graph_options(source, "ignore", "split")
    with bound_by(as_bytes(source.memory) if source.memory else None):
        if not is_too_long(source.graph, source.encoding):
            return {}
    return {"memory": source.memory, "encoding": source.encoding, "ignore": source.ignore or ()}


def is_no_edge_list(source: GraphOptions, graph: "seesaw.Graph") -> bool:
    """Return whether one of the columns that were guessed to be the ends is a time."""
    from seesaw.data.names import is_main_time_name

    ends = filter(None, (graph.reading.source, graph.reading.target))
    is_plain = source == GraphOptions(source.graph) and is_flat_file(source)
    return is_plain and any(map(is_main_time_name, ends))


def require_no_graph_options(source: GraphOptions, *allowed: str) -> None:
    names = (
        spec.name
        for spec in fields(source)
        if spec.name not in ("graph", "encoding", "memory", *allowed)
    )
    if given := [as_flag(name, None) for name in names if getattr(source, name)]:
        raise seesaw.SeesawError(
            f"{given[0]} describes a graph, and this is a database. Leave it out; --schema says "
            "how tables are read."
        )


def read(
    source: GraphOptions,
    schema: Path | None,
    progress: seesaw.Progress,
    *allowed: str,
    examples: Path | None = None,
) -> "seesaw.Database":
    from seesaw.api.databases import tell
    from seesaw.api.questions import without_examples

    require_no_graph_options(source, "ignore", *allowed)
    database = seesaw.read_database(
        source.graph,
        schema=schema,
        ignore=source.ignore or (),
        encoding=source.encoding,
        memory=source.memory,
    )
    database = without_examples(database, examples)
    tell(database.notes, progress)
    return database


def read_for(model: "seesaw.Model", source: GraphOptions, progress: seesaw.Progress) -> Any:
    """Return the database as a model reads it, or None if none is named."""
    from seesaw.data.io.database.reader import read_database_like
    from seesaw.data.table_schema import schema_from_json

    require_no_graph_options(source)
    if not source.graph:
        return None
    database = read_database_like(
        source.graph, schema_from_json(model._saved.reading.database["schema"]), source.encoding
    )
    for note in database.notes:
        progress.note(note)
    return database


def inspect(database: "seesaw.Database", output: Path | None, *, as_json: bool) -> None:
    from seesaw.data.io.database.schema_file import schema_text
    from seesaw.store.files import require_writable, write_text
    from seesaw.store.outputs import not_ours

    if output:
        text = schema_text(database.schema)
        require_writable(output.parent)
        if output.exists() and not (
            output.is_file() and output.read_bytes().splitlines() == text.encode().splitlines()
        ):
            raise not_ours(output)
        write_text(output, text)
    if as_json:
        print(json.dumps(in_flags(seesaw.inspect(database)), indent=2))
    else:
        show_schema(seesaw.inspect(database))


def show_schema(description: dict[str, Any], *, stderr: bool = False) -> None:
    from seesaw.report.tables import database_table

    table = database_table(description)
    say(*table_lines(table.header, table.rows), "", stderr=stderr)


@with_option_groups
def features(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `compare` wrote.")],
    database: Annotated[
        str, typer.Argument(help="A folder of tables, one table, or a SQLite or DuckDB file.")
    ],
    run: RunOptions,
    output: TableFile,
    examples: ExamplesOption = None,
    verbatim: Verbatim = False,
) -> None:
    """Write the features that a model of a database reads, for each example."""
    from seesaw.data.io.writers import TABLE_ENDINGS, check_output, write_output

    model = seesaw.load(folder)
    check_output(output, TABLE_ENDINGS, [database, examples, *model._source.files])
    with run.progress() as progress:
        table = model.features(database, examples, threads=run.threads, progress=progress)
        progress.notes(write_output(table, output, verbatim=verbatim))
    count = (
        len(model._saved.preprocessing.tables.features) if model._saved.preprocessing.tables else 0
    )
    say(f"Wrote {count:,} features of {len(table):,} examples to {output}")
