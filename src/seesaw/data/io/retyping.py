"""Bringing a graph that was read by itself into line with the reading of another."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from seesaw.data.graph import Graph
from seesaw.data.io.cells import parsed
from seesaw.data.io.messages import Noted
from seesaw.data.io.options import ARGUMENTS
from seesaw.data.reading import STRUCTURE, Reading
from seesaw.errors import SeesawError, a_few
from seesaw.notes import Message, Note

_EDGES = (
    *("source", "target", "weight", "weight_decimal", "directed", "sides", "id", "drop_unlisted"),
    *(*STRUCTURE, "edge_columns", "is_prefixed", "keeps_unrated", "joins_clock"),
)


def read_as(graph: Graph, reading: Reading) -> Graph:
    """Return the graph as it would have been read by following `reading`.

    If its edges were read in another way, its sources are read again. Where they are gone or have
    changed, or the user's own arguments stand in the way, a warning names the difference.
    """
    log, own = Noted(graph.name), graph.reading
    if graph.reread and reading.has_edges and any(vars(own)[k] != vars(reading)[k] for k in _EDGES):
        is_same, is_plain = False, not any(vars(reading)[name] for name in STRUCTURE)
        with suppress(SeesawError):
            is_same = _is_same(graph.reread(own), graph)
        # Without its types or times a model could not answer, so that error is the user's to see.
        with suppress(*[SeesawError] * is_plain):
            if is_same:
                again = graph.reread(replace(reading, format=own.format, encoding=own.encoding))
                again = replace(again, unlabelled=graph.unlabelled, memory=graph.memory)
                return replace(again, features=graph.features) if again.ids == graph.ids else again
    columns, raw = graph.nodes.to_dict(), graph.raw.to_dict()
    free = columns.keys() - {*own.text, *own.ignore, own.image}  # the user's own choices stand
    wanted = {name: how for name, how in reading.columns.items() if name in free}
    for name, how in wanted.items():
        if how != (was := own.columns.get(name)):
            # The raw text is stale if someone has replaced the column since.
            fits = was and name in raw and parsed(raw[name], was, Noted("")).equals(columns[name])
            raw[name] = raw[name] if fits else columns[name]
            columns[name] = parsed(raw[name], how, log)
    warn_of_differences(own, reading, log)
    roles = {**graph.roles, **{name: how.role for name, how in wanted.items()}}
    graph = replace(graph, nodes=pl.DataFrame(columns), raw=pl.DataFrame(raw), roles=roles)
    notes = (*graph.notes, *(note for note in log.notes if note not in graph.notes))
    return replace(graph, notes=notes, reading=replace(own, columns={**own.columns, **wanted}))


def warn_of_differences(new: Reading, old: Reading, log: Noted, *, is_named: bool = False) -> None:
    """Warn where edges were read unlike the old. A weight that `is_named` may have a new name."""
    new = replace(new, weight=old.weight) if is_named and old.weight else new
    for (name, now), then in zip(_terms(new).items(), _terms(old).values(), strict=True):
        if now != then and old.has_edges and new.has_edges:
            template = "these edges are {now}, and those of training were {then}. Check {option}."
            facts = {"now": now, "then": then, "option": ARGUMENTS[name]}
            log.notes.append(Note.fault(f"other-{name}", template, **facts))


def _terms(reading: Reading) -> dict[str, str]:
    return {
        "weight": f"weighted by column {reading.weight!r}" if reading.weight else "not weighted",
        "directed": "directed" if reading.directed else "undirected",
        "bipartite": f"between {a_few(reading.sides)}" if reading.sides else "not bipartite",
    }


def _is_same(first: Graph, second: Graph) -> bool:
    is_alike = first.ids == second.ids and first.nodes.equals(second.nodes)
    if first.dataset and second.dataset:
        own, others = (each.dataset.columns for each in (first, second))  # type: ignore[union-attr]
        is_alike = is_alike and own[sorted(own.columns)].equals(others[sorted(others.columns)])
    return is_alike and not (first.adjacency != second.adjacency).nnz


def with_columns_as(graph: Graph, **columns: str | bool | None) -> Graph:
    """Return the graph read again, with these fields of its `Reading`, such as `edge_time`."""
    own = graph.reading
    named: dict[str, Any] = {
        k: name for k, name in columns.items() if name and name != vars(own)[k]
    }
    if not named:
        return graph
    wanted = Reading(**{name: vars(own)[name] for name in STRUCTURE} | named)
    again = graph.reread(wanted) if graph.reread else None
    # A new time or label leaves the rest as it was, which spares a long log a further reading.
    if not (
        graph.reread and again and (_is_same(again, graph) or _is_same(graph.reread(own), graph))
    ):
        raise SeesawError(
            Message(
                "This question needs the edge list to be read again, and the graph is not as it "
                "was read, or its files have changed or were a pipe. Call `seesaw.read` again, "
                "with any `edge_time`."
            )
        )
    again = replace(again, features=graph.features) if again.ids == graph.ids else again
    return replace(again, unlabelled=graph.unlabelled, memory=graph.memory)
