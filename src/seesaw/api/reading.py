"""Getting a graph: from files, from other libraries, or from data that has no edge list."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from seesaw.api.calls import given_to
from seesaw.data.datasets.benchmarks import names_benchmark, read_benchmark
from seesaw.data.graph import Graph
from seesaw.data.io.builders import MOST_GROUP, amazon_tables, shared_value_edges
from seesaw.data.io.database.addresses import is_server
from seesaw.data.io.long_logs import read_long_log
from seesaw.data.io.messages import Noted
from seesaw.data.io.options import ReadOptions
from seesaw.data.io.tables import open_table
from seesaw.data.io.typed.edge_lists import is_several
from seesaw.data.io.typed.reader import read_any
from seesaw.data.memory import reading_from
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError, first_line
from seesaw.limits import as_bytes
from seesaw.notes import Message, Note
from seesaw.processes import require_unforked
from seesaw.runtime import Progress


def read(
    edges: Any,
    *,
    nodes: Any = None,
    features: Any = None,
    id: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    text: str | Iterable[str] = (),
    image: str | None = None,
    ignore: str | Iterable[str] = (),
    split: str | None = None,
    directed: bool | None = None,
    lists: str | Iterable[str] = (),
    format: str | None = None,
    drop_unlisted: bool = False,
    bipartite: bool | None = None,
    encoding: str | None = None,
    unlabelled: str | float | Iterable[str | float] = (),
    node_type: str | None = None,
    edge_type: str | None = None,
    node_time: str | None = None,
    edge_time: str | None = None,
    edge_attributes: str | Iterable[str] = (),
    edge_split: str | None = None,
    memory: str | float | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Graph:
    """Read a graph. Its `notes` say what was read, guessed, merged and dropped.

    Args:
        edges: A file or a data frame with a row for each edge, a graph file, a list, an array
            or a tensor of pairs, a NetworkX graph, a SciPy sparse matrix, a PyG Data, HeteroData
            or TemporalData, or a benchmark's name such as "cora".
            Several files or frames may come in a list, or in a dict by their type,
            which is a name such as "rates" or a triple such as ("user", "rates", "movie").
        nodes: A file or a data frame with a row for each node; or a list of them, joined by id; or
            a dict with one for each kind of node.
        features: A matrix, or a .npy or .npz file, in the order of `nodes`. Or by id: an
            `Embedding`, or a dict or JSON file with each node's attribute indices or vector.
        id: The column of `nodes` that holds the ids. By default, the one that matches the edges.
        source: The column of `edges` where an edge starts.
        target: The column of `edges` where an edge ends.
        weight: The column of `edges` with the weights. By default "weight", if there is one.
        text: Columns of `nodes` to treat as text, whatever they look like.
        image: The column of `nodes` with paths of images, relative to that file.
        ignore: Columns of `nodes` that are not attributes, or a weight or a time of the edges
            that is not wanted.
        split: The column of `nodes` that holds train, val, test or a blank.
        directed: Keep the direction of the edges. By default only a NetworkX DiGraph does.
        lists: Columns in which a node's several rows hold its several values.
        format: "edges" or "adjlist", for a text file that could be either.
        drop_unlisted: Leave out the nodes that only the edges name. By default they are added.
        bipartite: Sources and targets are different nodes, with ids such as "user:7" and "item:7".
            By default they are if their columns are named for different things and share ids.
        encoding: The encoding of the text files. By default UTF-8, UTF-16 or Windows-1252.
        unlabelled: Values such as -1 or "unknown" that stand for no label in a column of labels.
        node_type: The column of `nodes` with each node's kind. A table that lacks it holds one
            kind, which is named after its file.
        edge_type: The column of `edges` with each edge's type. Likewise.
        node_time: The column of `nodes` with the time of each node, as a date or a number.
        edge_time: The column of `edges` with the time of each edge.
        edge_attributes: Columns of `edges` that are inputs: numbers, categories or text.
        edge_split: The column of `edges` that holds train, val, test or a blank.
        memory: The most that reading this graph, and any later work on it, may hold, such as
            "4GB". By default, what the machine or container has. Past it, arrays go to mapped
            files, and methods that cannot work from those are skipped.
        cluster: The address of a Ray cluster. If no one machine can hold the graph, its edges
            are read straight into shards there, and it serves only `compare` with a label. That
            takes edge lists and `nodes`. A graph with times, or with attributes or a split of its
            edges, is read on this machine.
        progress: Hears the notes as they are made.
    """
    given = given_to(read, locals())
    columns = id, source, target, weight, text, image, ignore, split
    switches = directed, lists, format, drop_unlisted or None, bipartite, encoding
    structure = node_type, edge_type, node_time, edge_time, edge_attributes, edge_split
    options = ReadOptions(nodes, features, *columns, *switches, *structure)
    graph = _read(edges, options, Reading(), memory, progress, cluster)
    return replace(_with_marks(graph, unlabelled), arguments=given)


def read_like(
    reading: Reading, edges: Any, *, progress: Progress | None = None, **arguments: Any
) -> Graph:
    """Read a graph as an earlier one was read, whose `reading` is given.

    `arguments` are those of `read`, and win over the reading. A node column takes the earlier
    column's type, and a cell that does not fit it is missing, with a warning.
    """
    given = given_to(read, arguments | {"edges": edges})
    unlabelled, memory = arguments.pop("unlabelled", ()), arguments.pop("memory", None)
    cluster = arguments.pop("cluster", None)
    graph = _read(edges, ReadOptions(**arguments), reading, memory, progress, cluster)
    return replace(_with_marks(graph, unlabelled), arguments=given)


def _with_marks(graph: Graph, unlabelled: Any) -> Graph:
    marks = unlabelled if isinstance(unlabelled, Iterable) else [unlabelled]
    return replace(graph, unlabelled=(marks,) if isinstance(marks, str) else tuple(map(str, marks)))


def _read(
    edges: Any,
    options: ReadOptions,
    like: Reading,
    memory: str | float | None,
    progress: Progress | None,
    cluster: str | None,
) -> Graph:
    require_unforked()
    if is_server(edges):
        raise SeesawError(
            Message("A server holds a database. Read it with `seesaw.read_database`.")
        )
    most = None if memory is None else as_bytes(memory)
    if names_benchmark(edges):
        graph = read_benchmark(edges, options, progress or Progress())
    elif cluster is not None and (spread := _read_spread(most, edges, options, cluster)):
        graph = spread
    else:
        graph = _read_within(most, edges, options, like)
        edges, features, *nodes = sources = list(
            map(_kept, (edges, options.features, *options.nodes))
        )
        if not any(isinstance(source, Path) and source.is_fifo() for source in sources):
            options = replace(options, nodes=nodes, features=features)
            again = graph.reread or partial(_read_within, most, edges, options)
            graph = replace(graph, reread=again)
    _tell(graph.notes, progress)
    return replace(graph, memory=most)


def _read_within(most: int | None, edges: Any, options: ReadOptions, like: Reading) -> Graph:
    with reading_from(most, [edges, options.features, *options.nodes]):
        graph = read_long_log(edges, options, like) or read_any(edges, options, like)
        return replace(graph, memory=most)


def _read_spread(most: int | None, edges: Any, options: ReadOptions, address: str) -> Graph | None:
    from seesaw.data.io.spread.reader import read_spread
    from seesaw.engine.cluster import join

    ray, is_ours = join(address)
    from seesaw.engine.shards.reading import RayCluster

    graph, options = None, replace(options, features=_kept(options.features))
    try:
        with reading_from(most, [edges, options.features, *options.nodes]):
            graph = read_spread(_kept(edges), options, RayCluster(address))
    except RuntimeError as error:
        raise SeesawError(
            f"The graph could not be read into shards, because {first_line(error).rstrip('.')}. "
            "Check the cluster with ray status, and run this again."
        ) from None
    finally:
        if is_ours and graph is None:  # otherwise the shards live as long as this process stays
            ray.shutdown()
    return graph


def _kept(source: Any) -> Any:
    """Return a source in a form that outlasts a change of the working directory."""
    if isinstance(source, dict) and is_several(list(source.values())):
        return {key: _kept(each) for key, each in source.items()}
    if is_several(source) and not isinstance(source, dict):
        return list(map(_kept, source))
    return Path(source).expanduser().absolute() if isinstance(source, str | os.PathLike) else source


def _tell(notes: Iterable[Note], progress: Progress | None) -> None:
    for note in notes:
        (progress or Progress()).note(note)


def amazon_graph(
    metadata: str | os.PathLike[str],
    reviews: str | os.PathLike[str] | None = None,
    *,
    also_viewed: bool = False,
    progress: Progress | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the edges and nodes of an Amazon review dump of 2014 or 2018, to give to `read`.

    Products are linked where one lists the other as also bought (or, with `also_viewed`, viewed).
    `label` is the category below the top one. `text` is the title and description, or with
    `reviews` the product's first reviews.
    """
    reviewed = None if reviews is None else Path(reviews)
    log = Noted(Path(metadata).name)
    frames = amazon_tables(Path(metadata), reviewed, log, also_viewed=also_viewed)
    _tell(log.notes, progress)
    return frames


def shared_edges(
    table: Any,
    by: str | Iterable[str],
    *,
    id: str = "id",
    separator: str | None = None,
    max_group: int = MOST_GROUP,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Return edges between the rows of a table that share a value in one of the columns `by`.

    A cell may hold a list, or several values parted by `separator`. A value that more than
    `max_group` rows share links nothing.
    """
    columns = [by] if isinstance(by, str) else list(by)
    rows = replace(open_table(table, "the table", of_nodes=True).with_header(), notes=[])
    edges = shared_value_edges(rows, columns, id, separator, max_group)
    _tell(rows.notes, progress)
    return edges
