"""Dated examples, read from a file or made from a forecast, as a graph with a node for each."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array, as_csr
from seesaw.data.columns import SPLIT_WORDS, as_text
from seesaw.data.database import DAY, Column, Database, Examples, schema_to_json
from seesaw.data.dataset import Dataset
from seesaw.data.graph import Graph
from seesaw.data.io.database.cells import as_keys, guessed, plain, read_column
from seesaw.data.io.database.forecast import Forecast, entity_named, horizon_in
from seesaw.data.io.database.keys import is_key_name, stem
from seesaw.data.io.database.leaks import leak_warnings
from seesaw.data.io.database.times import is_step_name, is_time_name
from seesaw.data.io.table import Table
from seesaw.data.io.tables import open_table
from seesaw.data.io.typed.edge_lists import found
from seesaw.data.reading import Reading
from seesaw.data.times import are_dates, in_order
from seesaw.errors import SeesawError, counted, examples
from seesaw.notes import Message, Note

_AT = " at "
_MOST_AT_A_MOMENT = 40_000


@dataclass(frozen=True)
class Asking:
    """What was asked of a database, by which a saved model reads new examples."""

    entity: str
    key: str  # the examples' own names for their columns
    time: str
    date_format: str | None = None
    forecast: str | None = None
    horizon: float | None = None
    is_split_drawn: bool = False  # the split column is Seesaw's own


def training_examples(
    database: Database,
    source: Any,
    label: str | None,
    *,
    split: str | None,
    forecast: str | None,
    entity: str | None,
    horizon: Any,
) -> Graph:
    """Return the examples with their labels and their split."""
    _require_question(source, label, forecast, entity, horizon)
    entity, notes, marks = entity and entity_named(entity, database), list[Note](), None
    is_dated = _has_dates(database)
    span = None if horizon is None else horizon_in(horizon, are_dates=is_dated)
    if source is None:
        assert forecast and entity and span
        question, asking = (
            Forecast.parse(forecast, database, entity),
            _asking_for(database, entity, is_dated),
        )
        asked = _made(question, asking, question.moments(span), _MOST_AT_A_MOMENT)
    else:
        table = _opened(source)
        marks = _split_column(table, split)
        used = [c.name for c in (marks, table.column(label) if label else None) if c is not None]
        asking = _found_columns(table, used, database, entity)
        asked = _read(table, database, asking)
        if others := [c for c in table.frame.columns if c not in (*used, asking.key, asking.time)]:
            table.note("ignored-columns", "Ignored in {file}: {names}.", names=examples(others))
        notes += [*table.notes, *_strangers(asked, is_training=True)]
    if forecast:
        assert span is not None
        labels = Forecast.parse(forecast, database, asking.entity).labels(asked, span)
        if blanks := labels.null_count():
            template = "{count} have no label: the key is unknown, or the window is open or empty."
            notes.append(Note("open-windows", template, count=counted(blanks, "example")))
    else:
        labels = table.column(str(label))
    if span is not None:
        asking = replace(asking, is_split_drawn=marks is None)
        marks, told = _split_apart(asked.moments, labels.is_not_null().to_numpy(), marks, span)
        marks, notes = marks.alias("split" + "_" * (labels.name == "split")), notes + told
    template = (
        "Each of {count} is a key of {entity!r} at a moment, and reads only the rows before that."
    )
    notes = [
        Note("examples", template, count=counted(len(asked), "example"), entity=asked.entity),
        *notes,
    ]
    graph = _as_graph(
        asked, replace(asking, forecast=forecast, horizon=span), [*notes, *leak_warnings(asked)]
    )
    columns = [labels, *([] if marks is None else [marks])]
    roles: Any = {labels.name: "category"} | ({} if marks is None else {marks.name: "split"})
    nodes = pl.DataFrame([*graph.nodes, *columns])
    return replace(
        graph,
        nodes=nodes,
        roles={**graph.roles, **roles},
        label=labels.name,
        split=None if marks is None else marks.name,
    )


def new_examples(database: Database, source: Any, asking: Asking) -> Graph:
    """Return the examples for a saved model: those given, or every entity at the data's end."""
    if source is not None:
        table = _opened(source)
        own = asking
        if any(found(table, name) is None for name in (asking.key, asking.time)):
            own = _found_columns(table, [], database, asking.entity)
        asked = _read(table, database, own)
        return _as_graph(asked, asking, [*table.notes, *_strangers(asked, is_training=False)])
    if asking.forecast is None:
        raise SeesawError(Message("Name the keys and the moments to predict, with `examples`."))
    question = Forecast.parse(asking.forecast, database, asking.entity)
    return _as_graph(_made(question, asking, np.array([question.end])), asking, [])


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


def _has_dates(database: Database) -> bool:
    timed = [(database.times(name), own) for name, own in database.schema.items() if own.time]
    return not timed or any(own.is_daily or are_dates(t[np.isfinite(t)]) for t, own in timed)


def _opened(source: Any) -> Table:
    table = open_table(source, "the examples").below_banner(all).with_header()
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


def _found_columns(table: Table, used: list[str], database: Database, entity: str | None) -> Asking:
    """Find which column of the examples is their time, and which is a key of what table."""
    free = [plain(column) for column in table.frame if column.name not in used]
    looks = {column.name: guessed(column, replace(table, notes=[])) for column in free}
    times = [name for name, how in looks.items() if how.role == "date"]
    times = times or [
        name
        for name, how in looks.items()
        if how.role == "number" and (is_time_name(name) or is_step_name(name))
    ]
    if len(times) != 1:
        template = (
            "{file} needs one column with each example's moment, such as 2024-01-31, and has "
            "{found}. {cure}"
        )
        cure = "Keep one." if times else "Add one named date."
        raise table.error(template, found=examples(times) or "none", cure=cure)
    schema, free = database.schema, [column for column in free if column.name != times[0]]
    homes = (
        [entity]
        if entity
        else [t for t, own in schema.items() if own.key and own.key not in own.references]
    )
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
    return Asking(fitting[0][1], fitting[0][0].name, times[0], looks[times[0]].date_format)


def _read(table: Table, database: Database, asking: Asking) -> Examples:
    written = pl.DataFrame([table.column(asking.key), table.column(asking.time)])
    keys, cells = as_keys(plain(written[:, 0])), plain(written[:, 1])
    moments = read_column(cells, Column("time", date_format=asking.date_format), table)
    for column in (keys, moments):
        if column.has_nulls():
            template = (
                "Column {column!r} is blank on {place} of {file}. Fill it in, or remove that row."
            )
            raise table.error(
                template, column=column.name, place=table.place(column.is_null().arg_true()[0])
            )
    if _has_dates(database) and not (are_dates(moments.to_numpy()) or (moments % DAY == 0).all()):
        raise table.error(
            "The tables have dates, and column {column!r} of {file} has none. Write it as "
            "2024-01-31.",
            column=cells.name,
        )
    return Examples(
        database,
        asking.entity,
        database.codes_among(asking.entity, keys),
        moments.to_numpy(),
        written,
    )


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
    make = Note.warning if 2 * len(rows) > len(asked) else Note
    return [make("unknown-keys", template, count=counted(len(rows), "example"), keys=keys)]


def _asking_for(database: Database, entity: str, is_dated: bool) -> Asking:
    key = str(database.schema[entity].key)
    return Asking(entity, key, ("date" if is_dated else "time") + "_" * (key in ("date", "time")))


def _made(question: Forecast, asking: Asking, moments: Array, most: int | None = None) -> Examples:
    """Return the entities that exist by each moment, or so many of them."""
    database, since, rng = question.database, question.since(), np.random.default_rng(0)
    keys = database.keys(asking.entity)
    order = np.lexsort((keys.rank().to_numpy(), keys.str.len_bytes().to_numpy()))
    parts = [order[since[order] < moment] for moment in moments]
    parts = [own[np.sort(rng.permutation(len(own))[:most])] for own in parts]
    codes, times = np.concatenate(parts).astype(np.int32), np.repeat(moments, list(map(len, parts)))
    written = pl.Series(asking.time, times.astype(np.int64) if np.all(times % 1 == 0) else times)
    if _has_dates(database):
        written = (written * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
        written = written.dt.strftime("%Y-%m-%d %H:%M:%S" if np.any(times % DAY) else "%Y-%m-%d")
    return Examples(
        database,
        asking.entity,
        codes,
        times,
        pl.DataFrame([keys.gather(codes).rename(asking.key), written]),
    )


def _split_apart(
    moments: Array, is_labelled: Array, marks: pl.Series | None, horizon: float
) -> tuple[pl.Series, list[Note]]:
    """Return a split in which no label's window reaches into a later part."""
    notes, names = [], np.array(["train", "val", "test"])
    if marks is None:
        words, rows = np.full(len(moments), "", object), np.flatnonzero(is_labelled)
        for name, own in zip(
            names,
            in_order(rows, moments[rows], (0.7, 0.85)) if len(rows) else [rows] * 3,
            strict=True,
        ):
            words[own] = str(name)
        notes.append(
            Note(
                "split",
                "Split the examples about 70/15/15 by time: the earliest train, and the latest "
                "test.",
            )
        )
    else:
        words = as_text(marks).str.to_lowercase().replace(SPLIT_WORDS).fill_null("").to_numpy()
        if not np.any(words == "val") and np.any(is_train := (words == "train") & is_labelled):
            words[is_train & (moments >= np.quantile(moments[is_train], 0.85, method="higher"))] = (
                "val"
            )
    is_cut = np.zeros(len(moments), bool)
    for part in (0, 1):
        start = moments[np.isin(words, names[part + 1 :])].min(initial=np.inf)
        is_cut |= (words == names[part]) & is_labelled & (moments + horizon > start)
    if is_cut.any():
        template = "Left out of the split: {count} whose label's window reaches into a later part."
        notes.append(
            Note("overlapping-windows", template, count=counted(int(is_cut.sum()), "example"))
        )
    return pl.Series("split", np.where(is_cut, "", words).tolist(), pl.String).replace(
        "", None
    ), notes


def own_columns(asked: Examples) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the entity's own row as each example could know it, and the role of each column."""
    columns, roles = [], {}
    for name, by in asked.own_tables():
        own, rows = (
            asked.database.schema[name],
            pl.Series(asked.own_rows(name, by)).replace(-1, None),
        )
        for column in own.named("number", "category", "text", "date", "time"):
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
        nodes,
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
