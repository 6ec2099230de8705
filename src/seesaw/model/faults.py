"""What makes the answers of a model of a database or a log wrong, and is refused."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import as_text
from seesaw.data.database import Database
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.base import Examples
from seesaw.data.examples.rows import RowExamples
from seesaw.data.graph import Graph
from seesaw.data.label_times import blank_end, stated_delay
from seesaw.data.questions.lists import ListExamples
from seesaw.data.questions.table_rows import ColumnExamples
from seesaw.data.table import Table
from seesaw.data.times import are_dates, shown_span
from seesaw.errors import a_few
from seesaw.features.preprocessing import Preprocessing
from seesaw.features.tables.shared import LABEL, Shared
from seesaw.kernels.cutoffs import is_known
from seesaw.model.histories import History, Rows, seen_before
from seesaw.notes import Note
from seesaw.tasks.labels import as_lists
from seesaw.tasks.target import Target

LOG = "log"
_NEWEST_LABELS = 100
_LEAST_EXPECTED = 10  # rows, for a table with none to have been emptied


def histories_of(examples: Examples, preprocessing: Preprocessing) -> dict[str, History]:
    """Return a summary of each table that a model reads, or of its log."""
    tables = _tables(examples, preprocessing, {})
    end = max(
        (t.times[np.isfinite(t.times)].max(initial=ALWAYS) for t in tables.values()), default=0
    )
    return {name: History.of(rows, end) for name, rows in tables.items()}


def faults_of(
    examples: Examples, preprocessing: Preprocessing, histories: dict[str, History]
) -> Iterator[Note]:
    tables = _tables(examples, preprocessing, histories)
    missing, asked = set(), examples if isinstance(examples, RowExamples) else None
    if asked:
        used = _used(asked, preprocessing)
        for note in (note for note in asked.database.notes if note.code == "missing"):
            table, column = note.facts["table"], note.facts["column"]
            if table in used and (column is None or column in used[table]):
                missing.add(table)
                name = f"the table {table!r}" if column is None else f"{table}.{column}"
                yield Note.fault("missing", "{name} is missing.", name=name)
    for name, rows in tables.items():
        if name in missing or not (then := histories.get(name)):
            continue
        if asked and asked.sees_own_row and name == asked.entity:
            if not _reads_history(preprocessing, name):  # then any few rows will do
                yield from replace(then, rows=0, joins={}).faults(name, rows)
                continue
            yield from _faults_of_labels(asked, preprocessing, then)
        if asked and _is_emptied(asked, rows, then, histories):
            template = "{table!r} has {now:,} rows, and had {then:,} in training."
            yield Note.fault("emptied", template, table=name, now=len(rows.times), then=then.rows)
            continue
        if short := then.shortness(name, rows.times):
            yield short
            continue
        yield from then.faults(name, rows)
        if asked and name not in dict(asked.own_tables()) and not _is_catalogue(asked, name):
            yield from then.staleness(name, rows.times, asked.cutoffs.max())


def staleness_of(
    asked: RowExamples, preprocessing: Preprocessing, histories: dict[str, History]
) -> Iterator[Note]:
    """Yield a fault for each table that the model totals, and that ends long before a cutoff."""
    for name, then in histories.items():
        if _reads_history(preprocessing, name) and not _is_catalogue(asked, name):
            times, cutoff = asked.database.times(name), asked.cutoffs.max()
            latest = times[is_known(times, cutoff)].max(initial=ALWAYS)
            yield from then.staleness(name, np.array([latest]), cutoff)


def _reads_history(preprocessing: Preprocessing, table: str) -> bool:
    paths = preprocessing.tables.paths_in_use() if preprocessing.tables else []
    return any(path.table == table and path.spans for path in paths)


def _faults_of_labels(
    asked: RowExamples, preprocessing: Preprocessing, then: History
) -> Iterator[Note]:
    """Yield a fault if a column's labels are history, and come later than the score assumed."""
    if not _reads_labels(preprocessing):
        return
    times = np.nan_to_num(asked.database.times(asked.entity, of_events=True), posinf=ALWAYS)
    is_labelled = cast(ColumnExamples, asked).labels.is_not_null().to_numpy()
    lag = blank_end(times, is_labelled) if is_labelled.any() else np.ptp(times)
    if lag > 1.5 * asked.history_delay + then.grace:
        yield _late_labels(lag, asked.history_delay, asked.database.has_dates)


def faults_of_classes(
    examples: Examples, preprocessing: Preprocessing, target: Target
) -> Iterator[Note]:
    """Yield a fault if a column's newest labels are history, and are spelled in a new way."""
    if not (
        isinstance(examples, ColumnExamples) and target.classes and _reads_labels(preprocessing)
    ):
        return
    labels = examples.labels.gather(examples.rows[np.argsort(examples.cutoffs, kind="stable")])
    labels = as_text(labels).drop_nulls().tail(_NEWEST_LABELS)
    known = pl.Series(target.classes).str.to_lowercase().implode()
    strange = labels.filter(
        ~as_lists(labels).list.first().str.to_lowercase().is_in(known)
        & ~labels.str.to_lowercase().is_in(known)
    )
    if 2 * len(strange) > len(labels):
        yield _new_labels(strange)


def _new_labels(strange: pl.Series) -> Note:
    template = "the newest labels are none that the model knows, such as {some}."
    return Note.fault("new-labels", template, some=a_few(strange.unique(maintain_order=True), 3))


def _reads_labels(preprocessing: Preprocessing) -> bool:
    paths = preprocessing.tables.paths_in_use() if preprocessing.tables else []
    return any(isinstance(path, Shared) and path.outcome == LABEL for path in paths)


def _late_labels(now: float, then: float, are_dates: bool) -> Note:
    return Note.fault(
        "late-labels",
        "the labels trail the log by {now}, and the model was scored with labels that trail by "
        "{then}. If they now come so late, train it again with that `label_delay`.",
        now=shown_span(now, are_dates),
        then=shown_span(then, are_dates),
    )


def _is_catalogue(asked: RowExamples, name: str) -> bool:
    """Return whether a table is only looked up, so that its keys would show any rows it lacks."""
    return not asked.database.chains(name, asked.entity) and any(asked.database.children(name))


def _is_emptied(
    asked: RowExamples, rows: Rows, then: History, histories: dict[str, History]
) -> bool:
    """Return whether a table has next to no rows, though the others still have theirs."""
    tables = asked.database.tables
    growth = max(len(tables[name]) / max(own.rows, 1) for name, own in histories.items())
    expected = then.rows * min(growth, 1)
    is_due = asked.cutoffs.max() >= then.end
    return bool(is_due and expected >= _LEAST_EXPECTED and len(rows.times) < expected / 50)


def _tables(
    examples: Examples, preprocessing: Preprocessing, then: dict[str, History]
) -> dict[str, Rows]:
    def end_of(name: str) -> float:
        return then[name].end if name in then else np.inf

    if isinstance(examples, RowExamples):
        used, database = _used(examples, preprocessing), examples.database
        return {name: _rows(database, name, own, end_of(name)) for name, own in used.items()}
    if (dataset := cast(Graph, examples.graph).dataset) is None or (
        times := dataset.edge_times
    ) is None:
        return {}
    view_encoder = preprocessing.view_encoder
    read = {
        name for block in (view_encoder.blocks if view_encoder else ()) for name in block.columns
    }
    columns = [
        dataset.columns[name].cast(pl.Float64, strict=False).fill_nan(None)
        if role == "number"
        else as_text(dataset.columns[name])
        for name, role in dataset.roles.items()
        if name in read and role in ("number", "category")
    ]
    if dataset.weights is not None:
        columns.append(pl.Series("weight", dataset.weights))
    ends = zip(("source", "target"), dataset.ends.T, strict=True)
    joins = {side: seen_before(nodes, times, end_of(LOG)) for side, nodes in ends}
    return {LOG: Rows(pl.DataFrame(columns), times, {}, joins)}


def _used(asked: RowExamples, preprocessing: Preprocessing) -> dict[str, set[str]]:
    """Return the tables that a model reads, each with the columns and references that it reads."""
    database, used = asked.database, defaultdict[str, set[str]](set)

    def follow(table: str, chain: list[str]) -> None:
        own = database.schema[table]
        if own.is_bare:
            return
        used[table] |= {*chain[:1], *own.time_from}
        for column in own.time_from:
            follow(own.references[column], [])
        if chain and chain[0] in own.references:
            follow(own.references[chain[0]], chain[1:])

    encoded = {name for block in preprocessing.blocks for name in block.columns}
    for table, _ in asked.own_tables():
        follow(table, [])
        used[table] |= {c for c in database.schema[table].columns if f"{table}.{c}" in encoded}
    plan, is_list = preprocessing.tables, isinstance(asked, ListExamples)
    for table, way in plan.reads(asked) if plan else asked.question_reads if is_list else ():
        follow(table, way)
    return dict(used)


def _rows(database: Database, table: str, columns: set[str], end: float) -> Rows:
    own, times, joins, returns = database.schema[table], database.times(table), {}, {}
    for column in sorted(columns & own.references.keys()):
        codes = database.codes(table, column)
        if not database.schema[own.references[column]].is_bare:
            joins[column] = (database.parents(table, column) >= 0).astype(float)
        elif column != own.key and own.is_timed:
            returns[column] = seen_before(codes, times, end)
        elif others := [
            each for each in database.children(own.references[column]) if each[0] != table
        ]:
            joins[column] = 1.0 * ((codes >= 0) & np.isin(codes, database.codes(*others[0])))
    read = [name for name in own.inputs("number", "category") if name in columns]
    frame = database.tables[table]
    repeats = frame[own.key].count() - frame[own.key].drop_nulls().n_unique() if own.key else 0
    return Rows(frame.select(read), times, joins, returns, repeats)


def label_lag(table: Table, target: Target) -> float | None:
    """Return how far the labels of a log trail it, or None if it has none."""
    if (times := table.times) is None or not (is_labelled := _are_labelled(table, target)).any():
        return None
    lag, frame = blank_end(times, is_labelled), table.frame
    if (column := target.delay.column) in frame.columns and frame[str(column)].count():
        stated = stated_delay(None, frame[str(column)], times)
        lag = max(lag, stated[0].span if stated else 0)
    return lag


def _are_labelled(table: Table, target: Target) -> Array:
    labels = target.known_labels(table)
    return np.zeros(0, bool) if labels is None else ~np.isnan(labels[:, 0])


def faults_of_labels(
    table: Table, target: Target, usual: float | None, log: History | None
) -> Iterator[Note]:
    """Yield what is wrong with the labels of a log, which a model reads as its history."""
    if (times := table.times) is None or target.label is None:
        return
    if (lag := label_lag(table, target)) is None:
        template = (
            "these {cases} have no label in a column {label!r}, so the model has no history to "
            "read. Give the earlier rows too, with the labels that are known."
        )
        yield Note.fault("no-history", template, cases=target.level, label=target.label)
        return
    if usual is None:
        return
    delay, dated = target.delay, times[times > ALWAYS]
    grace = log.grace if log else 0.05 * np.ptp(dated)
    allowed = max(1.5 * max(usual, delay.span), delay.longest) + grace
    is_known = _are_labelled(table, target)
    cells = as_text(table.frame[str(target.label)]).filter(~is_known & (times > dated.max() - lag))
    strange = cells.filter(~cells.is_in(table.unlabelled)).drop_nulls()
    if lag > allowed and 2 * len(strange) > len(cells):
        yield _new_labels(strange)
    elif lag > allowed:
        yield _late_labels(lag, max(usual, delay.longest), are_dates(dated))
    elif log and target.level == "edges":
        labelled = times[is_known]
        if len(asked := times[times > labelled.max()]):
            yield from log.staleness("the log", times, asked.min())
