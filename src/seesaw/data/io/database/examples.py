"""Dated examples, read from a file or made from a forecast, as a graph with a node for each."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array, as_csr
from seesaw.data import names
from seesaw.data.columns import SPLIT_WORDS, as_text
from seesaw.data.database import Column, Database, Examples, schema_to_json
from seesaw.data.dataset import Dataset
from seesaw.data.graph import Graph
from seesaw.data.io.database.activity import Pace, pace_of
from seesaw.data.io.database.cells import as_keys, guessed, plain, read_column
from seesaw.data.io.database.derived import parts_of, with_derived
from seesaw.data.io.database.forecast import Forecast, entity_named
from seesaw.data.io.database.leaks import without_leaks
from seesaw.data.io.database.sources import with_header
from seesaw.data.io.table import Table
from seesaw.data.io.tables import open_table
from seesaw.data.io.typed.edge_lists import found
from seesaw.data.names import is_key_name, stem
from seesaw.data.reading import Reading
from seesaw.data.times import DAY, are_dates, cutoffs_of, shown_span, span_in
from seesaw.errors import SeesawError, counted, examples
from seesaw.notes import Message, Note

_AT = " at "
_MOST_AT_A_MOMENT, _FEW = 40_000, 10


@dataclass(frozen=True)
class Asking:
    """What was asked of a database, by which a saved model reads new examples."""

    entity: str
    key: str  # the examples' own names for their columns
    time: str
    date_format: str | None = None
    forecast: str | None = None
    horizon: float | None = None
    parts: list[str] = field(default_factory=list)  # of a key of several columns
    pace: dict[str, Any] | None = None  # by which entities are active, if some have left

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Asking":
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__ if name in stored})


def training_examples(
    database: Database,
    source: Any,
    label: str | None,
    *,
    split: str | None,
    forecast: str | None,
    entity: str | None,
    horizon: Any,
    label_time: str | None,
    keep: Iterable[str],
) -> Graph:
    """Return the examples with their labels, and a database less what they cannot know."""
    _require_question(source, label, forecast, entity, horizon)
    entity, notes = entity and entity_named(entity, database), list[Note]()
    span = horizon
    if horizon is not None:
        span = span_in(horizon, Message("`horizon`"), are_dates=database.has_dates)
    marks, more = None, list[pl.Series]()
    if source is None:
        assert forecast and entity and span
        question, asking = Forecast.parse(forecast, database, entity), _asking_for(database, entity)
        asked = _made(question, asking, question.moments(span), _MOST_AT_A_MOMENT)
        is_early = asked.moments < np.quantile(asked.moments, 0.85, method="lower")
        if pace := pace_of(asked[np.flatnonzero(is_early)], question, span):
            asked = replace(asked, is_active=pace.is_active(asked, question))
            asking = replace(asking, pace=asdict(pace))
            notes.append(_activity_note(asked, pace))
    else:
        table = _opened(source)
        marks, more = _split_column(table, split), [table.column(label_time)] if label_time else []
        used = [
            c.name for c in (marks, *more, table.column(label) if label else None) if c is not None
        ]
        asking, others = _found_columns(table, used, database, entity)
        asked, more = _read(table, database, asking), more + others
        used += [asking.key, asking.time, *asking.parts, *(column.name for column in others)]
        if unused := [c for c in table.frame.columns if c not in used]:
            table.note("ignored-columns", "Ignored in {file}: {names}.", names=examples(unused))
        notes += [*table.notes, *_strangers(asked, is_training=True)]
    if forecast:
        assert span is not None
        labels = Forecast.parse(forecast, database, asking.entity).labels(asked, span)
        if blanks := labels.null_count():
            template = "{count} have no label: the key is unknown, or the window is open or empty."
            notes.append(Note("open-windows", template, count=counted(blanks, "example")))
        asked, leaks = without_leaks(asked, None, keep)
    else:
        labels = table.column(str(label))
        asked, leaks = without_leaks(asked, _early_labels(asked, labels, marks), keep)
    template = (
        "Each of {count} is a key of {entity!r} at a moment, and reads only the rows before that."
    )
    told = Note("examples", template, count=counted(len(asked), "example"), entity=asked.entity)
    graph = _as_graph(
        asked, replace(asking, forecast=forecast, horizon=span), [told, *notes, *leaks]
    )
    if marks is not None and marks.name == labels.name:
        marks = marks.alias(marks.name + "_")
    columns = {"category": [labels], "split": [] if marks is None else [marks], "ignored": more}
    roles: Any = {column.name: role for role, own in columns.items() for column in own}
    return replace(
        graph,
        nodes=pl.DataFrame([*graph.nodes, *(column for own in columns.values() for column in own)]),
        roles={**graph.roles, **roles},
        label=labels.name,
        split=None if marks is None else marks.name,
    )


def _early_labels(asked: Examples, labels: pl.Series, marks: pl.Series | None) -> pl.Series:
    """Return the labels, less any that could be the test's."""
    if labels.dtype.is_nested():
        return pl.repeat(None, len(labels), dtype=pl.String, eager=True).alias(labels.name)
    labels = as_text(labels)
    if marks is not None:
        words = as_text(marks).str.to_lowercase().replace(SPLIT_WORDS)
        return labels.set(words.ne_missing("train"), None)
    times = pl.Series(asked.moments).filter(labels.is_not_null())
    return labels.set(pl.Series(asked.moments > (times.quantile(0.6, "lower") or 0)), None)


def _activity_note(asked: Examples, pace: Pace) -> Note:
    assert asked.is_active is not None
    return Note(
        "active",
        "Few {entity!r} come back after {span} without a row in {table!r}, so only those that had "
        "one within that time are scored: {share:.0%} at the last date.",
        entity=asked.entity,
        span=shown_span(pace.silence, asked.database.has_dates),
        table=pace.table,
        share=asked.is_active[asked.moments == asked.moments.max()].mean(),
    )


def new_examples(database: Database, source: Any, asking: Asking) -> Graph:
    """Return the examples for a saved model: those given, or every entity at the data's end."""
    if source is not None:
        table = _opened(source)
        own = asking
        if any(
            found(table, name) is None for name in (*(asking.parts or [asking.key]), asking.time)
        ):
            own = _found_columns(table, [], database, asking.entity)[0]
        asked = _read(table, database, own)
        return _as_graph(asked, asking, [*table.notes, *_strangers(asked, is_training=False)])
    if asking.forecast is None:
        raise SeesawError(Message("Name the keys and the moments to predict, with `examples`."))
    question = Forecast.parse(asking.forecast, database, asking.entity)
    asked = _made(question, asking, np.array([question.end]))
    is_active = np.ones(len(asked), bool)
    if asking.pace:
        is_active = Pace(**asking.pace).is_active(asked, question)
    return _as_graph(replace(asked, is_active=is_active), asking, [])


def _require_question(source: Any, label: Any, forecast: Any, entity: Any, horizon: Any) -> None:
    if forecast is None and (source is None or label is None):
        raise SeesawError(
            Message(
                "Ask the database a question: give `examples` and their `label`, or a `forecast` "
                "with `entity` and `horizon`."
            )
        )
    if forecast is not None and label is not None:
        raise SeesawError(Message("A `forecast` makes its own labels. Leave out `label`."))
    if forecast is not None and horizon is None:
        raise SeesawError(Message("Say how far the `forecast` looks ahead, as in `horizon=28d`."))
    if source is None and entity is None:
        raise SeesawError(
            Message("Say whom the `forecast` is for: name a table or a key with `entity`.")
        )


def _opened(source: Any) -> Table:
    table = with_header(open_table(source, "the examples"))
    if not table.frame.height:
        raise table.error(
            "{file} has no examples. Give a row for each: a key, a time and any label."
        )
    return table


def _split_column(table: Table, name: str | None) -> pl.Series | None:
    if name:
        return table.column(name)
    for column in table.frame.select(pl.col(pl.String, pl.Categorical)):
        words = set(as_text(column).drop_nulls().unique().str.to_lowercase())
        if words and words <= set(SPLIT_WORDS):
            table.note(
                "split-column", "Column {column!r} is taken as the split.", column=column.name
            )
            return column
    return None


def _found_columns(
    table: Table, used: list[str], database: Database, entity: str | None
) -> tuple[Asking, list[pl.Series]]:
    """Find which column of the examples is their time, and which is a key of what table.

    Also return any date that is named like the time at which the label became known.
    """
    free = [
        plain(c) for c in table.frame if not (c.name in used or names.is_row_number_name(c.name))
    ]
    looks = {column.name: guessed(column, replace(table, notes=[])) for column in free}
    times = [name for name, how in looks.items() if how.role == "date"]
    times = times or [
        name
        for name, how in looks.items()
        if how.role == "number" and (names.is_time_name(name) or names.is_step_name(name))
    ]
    later = [name for name in times if names.is_label_time_name(name)] if times[1:] else []
    times = [name for name in times if name not in later]
    if len(times) != 1:
        template = (
            "{file} needs one column with each example's moment, such as 2024-01-31, and has "
            "{found}. {cure}"
        )
        cure = "Keep one." if times else "Add one named date."
        raise table.error(template, found=examples(times) or "none", cure=cure)
    schema, free = database.schema, [c for c in free if c.name not in (*times, *later)]
    homes = (
        [entity]
        if entity
        else [t for t, own in schema.items() if own.key and own.key not in own.references]
    )
    time = times[0], looks[times[0]].date_format
    others = [table.column(name) for name in later]
    for home in homes:
        if parts := parts_of(key := str(schema[home].key), table.frame.columns):
            return Asking(home, key, *time, parts=parts), others
    pairs = [(column, home) for column in free for home in homes]
    named = [
        (c, t)
        for c, t in pairs
        if stem(c.name) and stem(c.name) in (stem(t), stem(str(schema[t].key)))
    ]
    likely = [
        (c, t) for c, t in pairs if is_key_name(c.name) or len(free) == 1 or c.dtype == pl.String
    ]
    fitting = named or [
        (c, t) for c, t in likely if np.mean(database.codes_among(t, as_keys(c)) >= 0) > 0.9
    ]
    if len(fitting) != 1:
        template = (
            "It is not clear which column of {file} is a key of which table{ways}. Name the "
            "column as in its table, or name the table with `entity`."
        )
        ways = ", ".join(f"{column.name!r} of {home!r}" for column, home in fitting[:5])
        raise table.error(template, ways=f": it could be {ways}" * bool(ways))
    return Asking(fitting[0][1], fitting[0][0].name, *time), others


def _read(table: Table, database: Database, asking: Asking) -> Examples:
    if asking.parts:
        parts = pl.DataFrame({name: plain(table.column(name)) for name in asking.parts})
        table = replace(table, frame=table.frame.hstack(with_derived(parts, [asking.key])[:, -1:]))
    written = pl.DataFrame([table.column(asking.key), table.column(asking.time)])
    keys, cells = as_keys(plain(written[:, 0])), plain(written[:, 1])
    moments = read_column(cells, Column("time", date_format=asking.date_format), table)
    if not database.has_dates and (asking.date_format or cells.dtype.is_temporal()):
        moments = _as_years(moments, table, database)
    for column in (keys, moments):
        if column.has_nulls():
            template = (
                "Column {column!r} is blank on {place} of {file}. Fill it in, or remove that row."
            )
            raise table.error(
                template, column=column.name, place=table.place(column.is_null().arg_true()[0])
            )
    if database.has_dates and not (are_dates(moments.to_numpy()) or (moments % DAY == 0).all()):
        raise table.error(
            "The tables have dates, and column {column!r} of {file} has none. Write it as "
            "2024-01-31.",
            column=cells.name,
        )
    return Examples(
        database,
        asking.entity,
        database.codes_among(asking.entity, keys),
        cutoffs_of(moments.to_numpy()),
        written,
    )


def _as_years(dates: pl.Series, table: Table, database: Database) -> pl.Series:
    """Return dates as their years, for a database whose times are plain numbers."""
    for name in (name for name, own in database.schema.items() if own.time):
        if not database.tables[name][str(database.schema[name].time)].is_between(1000, 3000).all():
            raise table.error(
                "Column {column!r} of {file} has dates, and the times of {other!r} are plain "
                "numbers. Write both alike.",
                column=dates.name,
                other=name,
            )
    return pl.from_epoch(dates.cast(pl.Int64)).dt.year().cast(pl.Float64)


def _strangers(asked: Examples, *, is_training: bool) -> list[Note]:
    if not len(rows := np.flatnonzero(asked.codes < 0)):
        return []
    keys = examples(asked.written[:, 0].gather(rows).unique(maintain_order=True), 3)
    if is_training and len(rows) == len(asked):
        raise SeesawError(
            f"No example's key is one of {asked.entity!r}: they are {keys}. Write them as that "
            "table does."
        )
    template = "{count} have a key that no table has, and so no history: {keys}."
    is_bare = asked.database.schema[asked.entity].is_bare  # then a newcomer is in no table either
    make: Callable[..., Note] = Note
    if 2 * len(rows) > len(asked):
        make = Note.warning if is_bare and len(rows) < _FEW else Note.fault
    return [make("unknown-keys", template, count=counted(len(rows), "example"), keys=keys)]


def _asking_for(database: Database, entity: str) -> Asking:
    own, time = database.schema[entity], "date" if database.has_dates else "time"
    key, parts = str(own.key), parts_of(str(own.key), set(own.columns) - {str(own.key)})
    return Asking(entity, key, time + "_" * (time in (key, *parts)), parts=parts)


def _made(question: Forecast, asking: Asking, moments: Array, most: int | None = None) -> Examples:
    """Return the entities that exist by each moment, or so many of them."""
    database, since, rng = question.database, question.since(), np.random.default_rng(0)
    keys = database.keys(asking.entity)
    order = np.lexsort((keys.rank().to_numpy(), keys.str.len_bytes().to_numpy()))
    parts = [order[since[order] < moment] for moment in moments]
    parts = [own[np.sort(rng.permutation(len(own))[:most])] for own in parts]
    codes, times = np.concatenate(parts).astype(np.int32), np.repeat(moments, list(map(len, parts)))
    written = pl.Series(asking.time, times.astype(np.int64) if np.all(times % 1 == 0) else times)
    if database.has_dates:
        written = (written * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
        written = written.dt.strftime("%Y-%m-%d %H:%M:%S" if np.any(times % DAY) else "%Y-%m-%d")
    return Examples(
        database,
        asking.entity,
        codes,
        times,
        pl.DataFrame([keys.gather(codes).rename(asking.key), written]),
    )


def own_columns(asked: Examples) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the entity's own row as each example could know it, and the role of each column."""
    columns, roles = [], {}
    for name, by in asked.own_tables():
        own, rows = (
            asked.database.schema[name],
            pl.Series(asked.own_rows(name, by)).replace(-1, None),
        )
        for column in own.inputs("number", "category", "text", "date", "time"):
            cells, role = (
                asked.database.tables[name][column].gather(rows).alias(f"{name}.{column}"),
                own.columns[column].role,
            )
            if role in ("date", "time"):  # a date says nothing until it has passed
                ages = asked.moments - cells.to_numpy()
                cells, role = (
                    pl.Series(cells.name, np.where(ages >= DAY * (role == "date"), ages, np.nan)),
                    "number",
                )
            columns.append(cells)
            roles[cells.name] = role
    return pl.DataFrame(columns), roles


def without_own_columns(asked: Examples, names: list[str]) -> Examples:
    """Return the examples with those of `own_columns` that have these names left out."""
    schema = asked.database.schema
    columns = (
        (table, column) for table, _ in asked.own_tables() for column in schema[table].columns
    )
    found = [own for own in columns if ".".join(own) in names]
    return replace(asked, database=asked.database.leaving_out(found))


def _as_graph(asked: Examples, asking: Asking, notes: list[Note]) -> Graph:
    count, database, (nodes, roles) = len(asked), asked.database, own_columns(asked)
    key, time = (column.cast(pl.String) for column in asked.written)
    turn = pl.int_range(pl.len()).over("id")
    ids = (
        (key + _AT + time)
        .rename("id")
        .to_frame()
        .select(pl.when(turn > 0).then(pl.format("{} ({})", "id", turn + 1)).otherwise("id"))
    )
    kinds, none = pl.repeat("", count, dtype=pl.String, eager=True), np.empty((0, 2), np.int32)
    return Graph(
        ids[:, 0].to_list(),
        as_csr((count, count)),
        nodes=nodes,
        roles=roles,
        name=database.name,
        notes=(*database.notes, *notes),
        reading=Reading(
            database={"schema": schema_to_json(database.schema), "asking": asdict(asking)}
        ),
        dataset=Dataset(kinds, none, pl.Series(dtype=pl.String), node_times=asked.moments),
        examples=asked,
    )


def written_lengths(asked: Examples) -> Array:
    """Return how many characters of each example's id are its key, and how many its time."""
    return asked.written.select(pl.all().cast(pl.String).str.len_chars()).to_numpy()


def written_again(ids: list[str], lengths: Array, asking: Asking) -> pl.DataFrame:
    frame = pl.DataFrame({"id": ids, "key": lengths[:, 0], "time": lengths[:, 1]})
    texts = pl.col("id").str
    return frame.select(
        texts.slice(0, "key").alias(asking.key),
        texts.slice(pl.col("key") + len(_AT), "time").alias(asking.time),
    )
