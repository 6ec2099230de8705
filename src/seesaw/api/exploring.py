"""Looking at a graph that has no labels yet."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from seesaw.api.embedding import Embedding
from seesaw.arrays import Array
from seesaw.data.columns import as_text, rows_of
from seesaw.data.graph import Graph, require_graph
from seesaw.data.memory import working_on
from seesaw.errors import SeesawError, counted
from seesaw.explore.anomalies import strangeness
from seesaw.explore.communities import described, leiden, modularity
from seesaw.explore.portrait import Portrait
from seesaw.features.flattening import flattened
from seesaw.model.ids import with_own_ids
from seesaw.notes import Message
from seesaw.runtime import Progress, Runtime, seed_range
from seesaw.tasks.labels import holds_amounts


@dataclass(frozen=True, eq=False, repr=False)
class Communities:
    """What `communities` found.

    Attributes:
        members: Each node's `id` and `community`. They are numbered from 0, the largest first.
        summary: For each `community`, its number of `nodes`, the share of its edges that stay
            `inside` it, and a `description` of what sets it apart.
        modularity: How many more edges lie inside communities than chance would put there, as a
            share of all edges.
    """

    members: pl.DataFrame
    summary: pl.DataFrame
    modularity: float

    def __repr__(self) -> str:
        return f"<Communities: {len(self.summary):,}, with modularity {self.modularity:.3f}>"


@contextmanager
def _portrait(
    graph: Graph, label: str | None, seed: int, threads: int | None, progress: Progress | None
) -> Iterator[Portrait]:
    runtime = Runtime.checked(threads, "cpu", progress)
    with working_on(graph), runtime.limit_threads():
        yield Portrait(require_graph(graph), label, seed_range(seed, 1)[0], runtime)


def similar(
    graph: Graph,
    node: str | int,
    top: int = 10,
    *,
    label: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Return the `top` nodes that are most like this one, by their attributes and their place.

    Each row has an `id`, its cosine `similarity`, and whether it is `linked` to the node. A `label`
    is kept out of the attributes. To use the vectors of a method, see `Embedding.most_similar`.
    """
    with _portrait(graph, label, seed, threads, progress) as portrait:
        ids = portrait.graph.ids
        Embedding(ids, np.zeros((len(ids), 1))).most_similar(node, top)  # refuses before the work
        found = Embedding(ids, portrait.vectors).most_similar(str(node), top)
    around = portrait.neighbours.edges.both_ways[[ids.index(str(node))]].indices
    found = found.with_columns(linked=np.isin(rows_of(found["id"], ids), around))
    return with_own_ids(found, graph.reading)


def communities(
    graph: Graph,
    *,
    resolution: float = 1.0,
    label: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Communities:
    """Part the nodes into groups with many edges inside and few between, by Leiden.

    Edges count both ways, by their weights. A higher `resolution` gives smaller communities.
    The attributes, less any `label`, only describe them.
    """
    with _portrait(graph, label, seed, threads, progress) as portrait:
        both_ways = portrait.neighbours.edges.both_ways
        groups = leiden(both_ways, resolution, seed)
        members = pl.DataFrame({"id": graph.ids, "community": groups[portrait.given_order]})
        members = with_own_ids(members, graph.reading)
        return Communities(members, described(portrait, groups), modularity(both_ways, groups))


def anomalies(
    graph: Graph,
    *,
    label: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Return every node's `id`, `score` and `reason`, the strangest first.

    The score says by how many deviations the node stands out, in its attributes or in its links.
    A `label` is kept out of the attributes.
    """
    with _portrait(graph, label, seed, threads, progress) as portrait:
        return with_own_ids(strangeness(portrait), graph.reading)


def draw(
    graph: Graph,
    path: str | os.PathLike[str],
    label: str | None = None,
    *,
    embedding: Embedding | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> None:
    """Write a map on which nodes that are alike lie near each other.

    Args:
        graph: From `read`.
        path: Ends in .html, for a page to zoom, search and hover over, or in .png or .svg.
        label: The column to colour by, which is kept out of the attributes. Without one, the
            colours are the communities.
        embedding: The vectors to draw. By default, those that `similar` compares.
    """
    from seesaw.report.map import write_map
    from seesaw.report.pictures import check_picture_path

    check_picture_path(Path(path))
    with _portrait(graph, label, seed, threads, progress) as portrait:
        ids, groups = portrait.graph.ids, _colouring(portrait)
        vectors = portrait.vectors if embedding is None else _rows_for(ids, embedding)
        caption = (
            f"{counted(len(ids), 'node')}, near each other where they are alike, and coloured by "
            f"{portrait.label or 'community'}. Long distances mean little."
        )
        write_map(Path(path), graph.name, caption, ids, flattened(vectors), groups)


def _colouring(portrait: Portrait) -> pl.Series:
    if portrait.label is None:
        return "community " + pl.Series(
            leiden(portrait.neighbours.edges.both_ways, 1, portrait.seed)
        ).cast(pl.String)
    column, blanks = portrait.graph.column(portrait.label), portrait.graph.unlabelled
    texts = (
        column.cast(pl.List(pl.String)).list.join(" | ")
        if column.dtype == pl.List
        else as_text(column)
    )
    texts = texts.set(texts.is_in(blanks).fill_null(False), None)
    if not holds_amounts(column, blanks):
        return texts
    numbers = texts.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _rows_for(ids: list[str], embedding: Embedding) -> Array:
    if (rows := rows_of(pl.Series(ids), embedding.ids)).min() < 0:
        template = "`embedding` has no vector for {id!r}. Make it from this graph."
        raise SeesawError(Message(template, id=ids[rows.argmin()]))
    return np.asarray(embedding.vectors[rows])
