"""The commands. Exit status: 0, 2 for a mistake in the input, 1 for anything else."""

import json
import re
import shlex
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import seesaw
from seesaw.cli import build, cache, databases, exploring, service, serving, summaries
from seesaw.cli.app import App
from seesaw.cli.display import console, printable, say, survive_narrow_consoles
from seesaw.cli.options import (
    AsJson,
    Cluster,
    DecisionOptions,
    EdgeLabel,
    EncoderOptions,
    Folder,
    GraphOptions,
    Label,
    Links,
    Methods,
    RunOptions,
    Seeds,
    TaskOptions,
    Verbatim,
    searching,
    with_option_groups,
)
from seesaw.cli.process import run_and_leave
from seesaw.cli.wording import in_flags
from seesaw.errors import SeesawError, message_of

app = App(
    help="Predict from a table, a database, a log or a graph, and learn what works and why.",
    epilog="Start with: seesaw demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(build.app, name="build")


def _show_version(asked: bool) -> None:
    if asked:
        say(f"seesaw {seesaw.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", is_eager=True, callback=_show_version, help="Show the version."),
    ] = False,
) -> None:
    pass


@app.command(epilog="Example: seesaw demo -o tour")
@with_option_groups
def demo(
    run: RunOptions,
    output: Folder = Path("seesaw-demo"),
    shop: Annotated[
        bool, typer.Option("--shop", help="Forecast from a made-up shop's tables instead.")
    ] = False,
) -> None:
    """Build a graph from Python's own source and a small shop, and compare methods on one."""
    with run.progress() as progress:
        if not shop:
            progress.note(
                f"Writing edges.csv and nodes.csv in {output}, from Python's standard library."
            )
        result = seesaw.demo(output, shop=shop, **run.arguments(progress))
    summaries.show_comparison(result, output, verbose=run.verbose)
    tables, question = (
        shlex.quote(str(output / "shop")),
        '--forecast "count(orders) = 0" --for customers --horizon 28d',
    )
    say(f"{tables} holds the tables of a made-up shop. To ask who will stop buying:")
    say(f"seesaw compare {tables} {question} -o churn")


@app.command(epilog="Example: seesaw compare edges.csv --nodes nodes.csv --label topic -o out")
@with_option_groups
def compare(
    *,
    output: Folder,
    verbatim: Verbatim = False,
    label: Label = None,
    edge_label: EdgeLabel = None,
    links: Links = False,
    task: TaskOptions,
    seconds: Annotated[
        float | None,
        searching("The budget: 300 unless methods are named.", "--time", metavar="SECONDS"),
    ] = None,
    methods: Methods = None,
    seeds: Seeds = 3,
    warm_start: Annotated[
        Path | None,
        searching("Train an earlier result's methods, and keep its vectors' space.", metavar="DIR"),
    ] = None,
    decisions: DecisionOptions,
    source: GraphOptions,
    asked: databases.DatabaseOptions,
    encoders: EncoderOptions,
    run: RunOptions,
    cluster: Cluster = None,
) -> None:
    """Train methods to predict a column, new links or a database's future, and deliver the best."""
    started = time.monotonic()
    from seesaw.automl.portfolio import DEFAULT_SECONDS
    from seesaw.data.io.typed.split_folder import split_files
    from seesaw.method.catalogue import resolve_all
    from seesaw.store.outputs import (
        COMPARISON_FILES,
        FORECAST_FILES,
        SCHEMA_FILE,
        part_names,
        require_free,
    )
    from seesaw.tasks.catalogue import TASKS

    if methods is not None:
        resolve_all(methods)
    elif seconds is None and warm_start is None:
        seconds = DEFAULT_SECONDS
    if task.task in TASKS and TASKS[task.task].has_list_labels and label and source.nodes:
        source = replace(source, lists=[*(source.lists or ()), label])
    policy = decisions.arguments()
    question, files = dict(vars(asked)), list(COMPARISON_FILES)
    is_of_rows = label and not (links or edge_label) and databases.is_flat_file(source)
    is_database = is_of_rows or databases.is_meant(source, *question.values())
    if is_database := is_database and not (links and split_files(source.graph)):
        is_own = asked.schema and asked.schema.resolve() == (output / SCHEMA_FILE).resolve()
        files += [*[SCHEMA_FILE] * (not is_own), *FORECAST_FILES * bool(asked.forecast)]
        question["split"] = source.split
    require_free(output, files, [*source.paths, task.negatives, asked.examples])
    with run.progress() as progress:
        graph: seesaw.Graph | seesaw.Database | str
        schema = question.pop("schema")
        if (
            is_of_rows
            and not (schema or asked.examples)
            and (options := databases.if_too_long(source))
        ):
            graph, question = source.graph, question | options
        elif is_database:
            graph = databases.read(source, schema, progress, "split", examples=asked.examples)
            if not run.quiet:
                databases.show_schema(seesaw.inspect(graph), stderr=True)
        else:
            may_spread = not (links or task.inductive or warm_start)
            # A question about edges reads them again with their time, and then says the rest.
            progress.muted = unused = {"ignored-columns", "unused-structure"}
            graph = source.read(progress, None, edge_label, cluster if may_spread else None)
            progress.muted = set()
            if not (graph.evident_time and (links or edge_label)):
                progress.notes(note for note in graph.notes if note.code in unused)
            from seesaw.remote import edges_of

            if not edges_of(graph.adjacency).is_whole:
                require_free(output, part_names(graph.num_nodes), source.paths)
        if seconds is not None and seconds > 0:  # reading counts too
            seconds = max(seconds - (time.monotonic() - started), 0.01)
        result = seesaw.compare(
            graph,
            label,
            links=links,
            edge_label=edge_label,
            time=seconds,
            methods=methods,
            **task.arguments(),
            **question,
            **policy,
            warm_start=warm_start,
            seeds=seeds,
            cluster=cluster,
            **encoders.arguments(),
            **run.arguments(progress),
        )
        result.summary.update(in_flags(result.summary), command=_as_typed())
        progress.notes(result.save(output, verbatim=verbatim))
    summaries.show_comparison(result, output, verbose=run.verbose)


@app.command(epilog="Example: seesaw embed edges.csv --method node2vec --set q=2 -o vectors.npz")
@with_option_groups
def embed(
    source: GraphOptions,
    encoders: EncoderOptions,
    run: RunOptions,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help=".npz, .parquet, .csv or word2vec .txt."
        ),
    ],
    method: Annotated[str, typer.Option(metavar="NAME", help="See `seesaw methods`.")] = "deepwalk",
    label: Label = None,
    edge_label: EdgeLabel = None,
    dim: Annotated[int | None, typer.Option(metavar="N", help="The vectors' width.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting. Repeatable.")
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the fine-tuned encoder here, for Hugging Face."),
    ] = None,
    warm_start: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Go on from these earlier vectors, and keep their space."
        ),
    ] = None,
    verbatim: Verbatim = False,
) -> None:
    """Write a vector for each node."""
    from seesaw.data.io.writers import VECTOR_ENDINGS, check_output
    from seesaw.method.catalogue import parse_settings, resolve
    from seesaw.method.smoothing import with_settings
    from seesaw.store.outputs import write_receipt

    settings: dict[str, Any] = parse_settings(assignments or [])
    if dim is not None:
        settings["dim"] = dim
    with_settings(resolve(method), settings)
    check_output(output, VECTOR_ENDINGS, source.paths)
    with run.progress() as progress:
        graph = source.read(progress, edge_label=edge_label)
        embedding = seesaw.embed(
            graph,
            method,
            label=label,
            edge_label=edge_label,
            export=export,
            warm_start=warm_start,
            **encoders.arguments(),
            **run.arguments(progress),
            **settings,
        )
        progress.notes(embedding.save(output, verbatim=verbatim))
        write_receipt(output)
    say(f"Wrote {len(embedding.ids):,} vectors of width {embedding.vectors.shape[1]} to {output}")
    if export:
        say(f"Wrote the encoder to {export}")


app.command(epilog="Example: seesaw predict out grown.csv --nodes nodes.csv -o predictions.csv")(
    serving.predict
)
app.command(epilog="Example: seesaw serve out payments.csv --port 8000")(service.serve)
app.command(epilog="Example: seesaw evaluate out payments.csv")(serving.evaluate)
app.command(epilog="Example: seesaw explain out --node 42 -o why.html")(serving.explain)
app.command(epilog="Example: seesaw features out shop --examples examples.csv -o features.parquet")(
    databases.features
)


@app.command(epilog="Example: seesaw inspect edges.csv --nodes nodes.csv --label topic")
@with_option_groups
def inspect(
    source: GraphOptions,
    run: RunOptions,
    label: Label = None,
    edge_label: EdgeLabel = None,
    as_json: AsJson = False,
    schema: databases.SchemaFile = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write a database's schema to this new file."
        ),
    ] = None,
) -> None:
    """Describe a graph and apply the paper's rules of thumb to it, or show a database's schema."""
    progress = run.progress()
    is_of_rows = label and not edge_label and databases.is_flat_file(source)
    if is_of_rows or databases.is_meant(source, schema, output):
        databases.inspect(databases.read(source, schema, progress), output, as_json=as_json)
        return
    graph = source.read(seesaw.Progress(), edge_label=edge_label)
    if databases.is_no_edge_list(source, graph):
        databases.inspect(databases.read(source, schema, progress), output, as_json=as_json)
        return
    progress.notes(graph.notes)
    facts = in_flags(seesaw.inspect(graph, label, edge_label=edge_label))
    progress.notes(facts["notes"][len(graph.notes) :])
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        summaries.show_inspection(facts)
        exploring.suggest(source, graph, label, edge_label)


app.command(epilog="Example: seesaw similar edges.csv --node 42 -o similar.csv")(exploring.similar)
app.command(epilog="Example: seesaw communities edges.csv -o groups.csv")(exploring.communities)
app.command(epilog="Example: seesaw anomalies edges.csv -o strange.csv")(exploring.anomalies)
app.command(epilog="Example: seesaw draw edges.csv -o map.html")(exploring.draw)


@app.command(epilog="Example: seesaw study attributes cora -o out")
@with_option_groups
def study(
    name: Annotated[
        str,
        typer.Argument(
            help="paradigms, attributes, rank, aggregation, degree, concat, augmentation, "
            "encoders or granet."
        ),
    ],
    source: GraphOptions,
    run: RunOptions,
    output: Folder,
    label: Label = None,
    links: Links = False,
    methods: Methods = None,
    seeds: Seeds = 3,
    cluster: Cluster = None,
    grid: Annotated[
        str | None, typer.Option(metavar="N,N", help="The rank study's widths and bounds.")
    ] = None,
    encoders: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Encoders for the encoders and granet studies."),
    ] = None,
) -> None:
    """Run one of the papers' experiments on a graph."""
    from seesaw.store.outputs import STUDY_FILES, require_free
    from seesaw.studies.run import Plan

    # What is not a whole number becomes 0, which the plan refuses with the right advice.
    sizes = (
        None if grid is None else [int(n) if n.strip().isdecimal() else 0 for n in grid.split(",")]
    )
    Plan.checked(name, methods, sizes, encoders)
    require_free(output, STUDY_FILES)
    with run.progress() as progress:
        choices: dict[str, Any] = {
            "links": links,
            "methods": methods,
            "grid": sizes,
            "encoders": encoders,
            "seeds": seeds,
            "cluster": cluster,
        }
        found = seesaw.study(
            name, source.read(progress), label, **choices, **run.arguments(progress)
        )
        found.summary.update(in_flags(found.summary), command=_as_typed())
        found.save(output)
    summaries.show_study(found, output)


@app.command()
@with_option_groups
def methods(run: RunOptions) -> None:
    """List the methods."""
    summaries.show_methods()


app.command(epilog="Example: seesaw cache --clear")(cache.cache)


def _as_typed() -> str:
    from seesaw.data.io.database.addresses import without_password

    return shlex.join(["seesaw", *map(without_password, sys.argv[1:])])


def _explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Try a smaller dim or fewer methods, or allow more memory."
    if isinstance(error, OSError) and re.search("No space left|quota|too large", str(error)):
        return f"{error}. Free some space and run the same command: finished trials are reused."
    return str(in_flags(message_of(error)))


def main() -> None:
    survive_narrow_consoles()
    try:
        app(prog_name="seesaw")
    except (SeesawError, OSError, ArithmeticError, MemoryError) as error:
        console(stderr=True).print(f"Error: {printable(_explained(error))}", style="red")
        sys.exit(2 if isinstance(error, SeesawError) else 1)


def script() -> None:
    """Run `main` as the whole of a process."""
    run_and_leave(main)
