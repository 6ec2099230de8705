"""Settling what is to be predicted: a column of the nodes, one of the edges, or links."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from seesaw.api.databases import tell
from seesaw.data.database import Database
from seesaw.data.examples.catalogue import Subject
from seesaw.data.graph import Graph, require_graph
from seesaw.data.io.options import ARGUMENTS
from seesaw.data.io.retyping import with_columns_as
from seesaw.data.names import is_main_time_name, is_other_date_name
from seesaw.data.questions.asking import DatabaseQuestion
from seesaw.data.questions.examples import training_examples
from seesaw.errors import SeesawError
from seesaw.notes import Message, Note
from seesaw.runtime import Progress
from seesaw.tasks.base import Question
from seesaw.tasks.splits import Splitting

_OF_DATABASES = "examples", "split", "forecast", "entity", "horizon", "where", "lookback", "outcome"


def asked(
    graph: Graph,
    question: Question,
    links: bool,
    edge_label: str | None,
    progress: Progress | None = None,
) -> tuple[Graph, Question]:
    """Return the graph as the question needs it to be read, and the question with what it asks."""
    graph = require_graph(graph, may_be_remote=not links and edge_label is None, may_be_long=True)
    splitting = question.splitting
    _require_links(question, links=links)
    if links and (splitting.label_delay is not None or splitting.label_time):
        raise SeesawError(
            Message("`label_delay` and `label_time` are about labels. Leave them out.")
        )
    if edge_label is None:
        if graph.reading.edge_split and not links:
            raise SeesawError(
                Message("`edge_split` splits edges. Predict their `edge_label`, or `links=True`.")
            )
        question = replace(question, predicts="links" if links else "labels")
    elif links or question.label:
        raise SeesawError(Message("Predict one of `label`, `edge_label` and `links=True`."))
    else:
        question = replace(question, label=edge_label, predicts="edge labels")
    times = _times(graph, question, links)
    template = "{name!r} is taken as the time of the {what}. If it is not, add `ignore={name}`."
    notes = [
        Note("evident-time", template, name=name, what=option.replace("_time", "s"))
        for option, name in times.items()
        if name != splitting.time
    ]
    has_unrated = links and any(note.code == "zero-ratings" for note in graph.notes)
    again = with_columns_as(graph, edge_label=edge_label, keeps_unrated=has_unrated, **times)
    if again is not graph:
        again = replace(again, notes=(*again.notes, *notes))
        tell((n for n in again.notes if n not in graph.notes and (times or has_unrated)), progress)
    return again, question


def _require_links(question: Question, *, links: bool) -> None:
    given = question.relation, question.negatives, question.holdout, question.repeats
    if not links and any(each is not None for each in given):
        template = (
            "`relation`, `negatives`, `holdout` and `repeats` are about links. Add `links=True`."
        )
        raise SeesawError(Message(template))
    if question.repeats not in (None, True, False):
        raise SeesawError(
            Message("`repeats` is {given!r}. Give True or False.", given=question.repeats)
        )


def _times(graph: Graph, question: Question, links: bool) -> dict[str, str]:
    """Return the columns that are to be read as times, though no option has named them so."""
    reading, stated, found = graph.reading, question.splitting.time, {}
    taken = question.label, question.splitting.label_time
    if graph.evident_time and graph.evident_time not in taken:
        found["edge_time"] = graph.evident_time
    if question.holdout and not (found or reading.edge_time) and graph.evident_position:
        found["edge_time"] = graph.evident_position
    if links:
        return found
    own = "edge_time" if question.predicts == "edge labels" else "node_time"
    if stated:
        name = graph.column(stated).name if own == "node_time" else stated
        if vars(reading)[own] and vars(reading)[own].casefold() != name.casefold():
            template = "`split_time` names another column than {option}. Leave one of them out."
            raise SeesawError(Message(template, option=ARGUMENTS[own]))
        return found if vars(reading)[own] else found | {own: name}
    if own == "edge_time" or reading.node_time:
        return found
    # Labels with no time of their own come after the whole log, whose order then hides nothing.
    dates = (name for name, role in graph.roles.items() if role == "date" and name not in taken)
    born = next((n for n in dates if is_main_time_name(n) and not is_other_date_name(n)), None)
    is_free = not (graph.split or question.splitting.groups)
    is_log = bool(found or reading.edge_time)
    return found | {own: born} if born and is_log and is_free else {}


def without_examples(database: Database, examples: Any) -> Database:
    """Return the database less the table that is only the file of these examples."""
    is_file = isinstance(examples, str | os.PathLike) and Path(examples).expanduser().is_file()
    other = is_file and database.without_file and database.without_file(Path(examples).expanduser())
    return (
        replace(other, arguments=database.arguments, memory=database.memory) if other else database
    )


def with_examples(
    given: Graph | Database, question: Question, more: DatabaseQuestion, progress: Progress | None
) -> tuple[Subject, Question]:
    """Return a database's examples, and the question of them. A graph stays as it is."""
    if not isinstance(given, Database):
        if any(vars(more)[name] is not None for name in _OF_DATABASES):
            template = (
                "`examples`, `split`, `forecast`, `entity`, `horizon`, `where`, `lookback` and "
                "`outcome` ask a database. Give one from `seesaw.read_database`."
            )
            raise SeesawError(Message(template))
        return given, question
    _require_links(question, links=False)
    if question.predicts != "labels" or question.splitting.time:
        template = "`links`, `edge_label` and `split_time` are for a graph. Leave them out."
        raise SeesawError(Message(template))
    rows = training_examples(without_examples(given, more.examples), more)
    tell((note for note in rows.notes if note not in given.notes), progress)
    splitting = Splitting(groups=rows.groups) if more.is_of_column else question.splitting
    return rows, replace(
        question, label=rows.label, kind=question.kind or rows.kind, splitting=splitting
    )
