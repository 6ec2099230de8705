"""Predicting a column of a table: its labels, its split, and what its rows must not read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from sqlglot import exp

from seesaw.data.database import Database
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.rows import Asking
from seesaw.data.io.database.derived import parts_of
from seesaw.data.io.database.naming import named
from seesaw.data.label_times import blank_end
from seesaw.data.questions.aggregates import require_readable
from seesaw.data.questions.asking import DatabaseQuestion
from seesaw.data.questions.delays import with_label_delay
from seesaw.data.questions.example_files import early_labels
from seesaw.data.questions.formulas import Formula
from seesaw.data.questions.outcomes import with_outcomes, without_outcomes
from seesaw.data.questions.suspects import FEW
from seesaw.data.questions.table_rows import ColumnExamples, rows_of_table, target_of, where_of
from seesaw.errors import counted
from seesaw.kernels.cutoffs import is_known
from seesaw.notes import Message, Note

_LEAST_GROUPS = 30


def column_examples(database: Database, question: DatabaseQuestion) -> ColumnExamples:
    """Return a table's rows with their labels, and a database less what they cannot know."""
    target = target_of(str(question.label), database, None)
    target.require_values()
    name, table = str(question.label), target.table
    if isinstance(target.tree, exp.Column):
        name = target.named[0].column
        if database.schema[table].columns[name].role in ("date", "time"):
            raise target.text.error("this is a time. Compare it with another, or subtract one.")
    database = with_outcomes(database, question.outcome, table)
    own = database.schema[table]
    keys = database.tables[table][own.key] if own.key else None
    has_key = keys is not None and not keys.has_nulls() and keys.is_unique().all()
    key = str(own.key) if has_key else "row" + "_" * ("row" in own.columns)
    parts = parts_of(key, set(own.columns) - {key})
    asking = Asking(table, key, "", parts=parts, target=question.label, where=question.where)
    if asking.where:
        where_of(database, asking).require_values()
    asked = rows_of_table(database, asking)
    marks, groups = _split_columns(asked, question)
    labels = asked.labels.gather(asked.rows).alias(name)
    asked, notes = with_label_delay(asked, question, marks)
    hidden = [(table, column.name) for column in (marks, groups) if column is not None]
    asked = replace(asked, database=asked.database.leaving_out(hidden))
    labels, unsettled = _settled(asked, labels)
    labels, undated = _dated(asked, labels)
    is_ordered = asked.is_timed or marks is not None
    early = early_labels(asked.cutoffs, labels, marks) if is_ordered else labels
    asked, leaks = without_outcomes(asked, early, question.keep)
    if asked.asking.where:
        _check_where(where_of(asked.database, asked.asking), target)
    if groups is None and marks is None and not asked.is_timed:
        groups = _evident_groups(asked, labels)
    more = [
        own.alias(own.name + "_" * (own.name == name)) for own in (marks, groups) if own is not None
    ]
    template = (
        "Each row of {table!r} is an example. They have no time, so each reads all that is there."
    )
    if asked.is_timed:
        template = "Each row of {table!r} is an example, and reads what is known at its time."
    return replace(
        asked,
        given=pl.DataFrame([labels, *more]),
        label=name,
        split=None if marks is None else more[0].name,
        groups=None if groups is None else more[-1].name,
        kind="regression" if _holds_counts(labels.filter(early.is_not_null())) else None,
        notes=(
            Note("examples", template, table=table),
            *notes,
            *unsettled,
            *undated,
            *_early_notes(asked),
            *leaks,
        ),
    )


def _check_where(condition: Formula, target: Formula) -> None:
    for each in set(condition.named) & set(target.named):
        if each.column in condition.database.schema[each.table].left_out:
            template = (
                "the label is not known when the examples are chosen. To learn only from some "
                "labels, leave the others blank, as in `label={example}`."
            )
            example = f"case when {condition.text.words} then {target.text.words} end"
            raise condition.text.error(Message(template, example=example), each.column)
    require_readable(condition)


def _settled(asked: ColumnExamples, labels: pl.Series) -> tuple[pl.Series, list[Note]]:
    """Blank the newest labels if they only stand for something that has not happened yet."""
    frame, time = asked.database.tables[asked.entity], (asked.asking.delay or {}).get("column")
    sources = [each.column for each in asked.target.named if not each.via] + (
        [time] if time else []
    )
    if not (asked.is_timed and sources):
        return labels, []
    is_blank = np.any([frame[name].is_null().to_numpy() for name in sources], axis=0)[asked.rows]
    if not np.any(is_blank & labels.is_not_null().to_numpy()):
        return labels, []
    end = max(
        asked.cutoffs.max(), np.nanmax(frame[time].to_numpy(), initial=ALWAYS) if time else ALWAYS
    )
    span = max(asked.history_delay if time else 0, blank_end(asked.cutoffs, ~is_blank))
    if not (is_open := pl.Series(asked.cutoffs > end - span) & labels.is_not_null()).any():
        return labels, []
    template = "The newest {rows} are not scored or learned from, as their labels may still change."
    return labels.set(is_open, None), [
        Note("open-windows", template, rows=counted(int(is_open.sum()), "row"))
    ]


def _dated(asked: ColumnExamples, labels: pl.Series) -> tuple[pl.Series, list[Note]]:
    """Blank the labels of rows without a time, any of which may be later than the test."""
    is_undated = pl.Series(asked.cutoffs <= ALWAYS) & labels.is_not_null()
    if not (asked.is_timed and 0 < (count := int(is_undated.sum())) < labels.count() / 2):
        return labels, []
    template = "Nothing is learned from the {rows} with no time."
    return labels.set(is_undated, None), [Note("undated", template, rows=counted(count, "row"))]


def _early_notes(asked: ColumnExamples) -> Iterator[Note]:
    outcomes = asked.database.schema[asked.entity].outcomes
    for time, column in {outcomes[name]: name for name in asked.early_outcomes}.items():
        share = is_known(
            asked.database.known_at(asked.entity, column)[asked.rows], asked.cutoffs
        ).mean()
        if share > FEW:
            template = (
                "In {share:.0%} of the rows, {time!r} comes before the row's own time, so those "
                "examples read their own {column!r}. If you predict sooner, name it with no time."
            )
            yield Note("early-outcomes", template, share=share, time=time, column=column)


def _split_columns(
    asked: ColumnExamples, question: DatabaseQuestion
) -> tuple[pl.Series | None, pl.Series | None]:
    """Return the column that marks the parts of the split, and that of the groups to keep whole."""
    frame, own = asked.database.tables[asked.entity], asked.database.schema[asked.entity]

    def column(name: str | None) -> pl.Series | None:
        if name is None:
            return None
        name = name.removeprefix(f"{asked.entity}.")
        return frame[named(name, frame.columns, "column", f" in {asked.entity!r}")].gather(
            asked.rows
        )

    evident = None if question.groups else next(iter(own.named("split")), None)
    return column(question.split or evident), column(question.groups)


def _evident_groups(asked: ColumnExamples, labels: pl.Series) -> pl.Series | None:
    """Return a reference whose rows share their label, as one patient's scans do."""
    own, frame = asked.database.schema[asked.entity], asked.database.tables[asked.entity]
    for column in own.references:
        cells = frame[column].gather(asked.rows)
        pairs = pl.DataFrame({"key": cells, "label": labels}).drop_nulls().sort("key")
        alike = pairs.select(pl.all() == pl.all().shift()).filter("key")["label"]
        chance = (
            (pairs["label"] == pairs["label"].shuffle(0)).to_numpy().mean() if len(pairs) else 1
        )
        is_many = len(alike) > len(pairs) / 10 and cells.n_unique() >= _LEAST_GROUPS
        if is_many and (~alike).to_numpy().mean() < 0.05 * (1 - chance):
            return cells
    return None


def _holds_counts(labels: pl.Series) -> bool:
    """Return whether whole numbers thin out towards the largest, as goals do and classes do not."""
    if not labels.dtype.is_numeric() or (values := labels.drop_nulls().to_numpy()).size == 0:
        return False
    sizes = np.unique(values, return_counts=True)[1]
    return bool(len(sizes) > 5 and sizes[-2:].max() < sizes.max() / 10 and values.min() >= 0)
