"""When each label becomes known. Until then it is no history, and nothing may learn from it."""

from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data import names
from seesaw.data.dataset import ALWAYS
from seesaw.data.io.hints import holds_dates
from seesaw.data.io.table import RawTable
from seesaw.data.io.times import read_times
from seesaw.data.reading import ColumnReading
from seesaw.data.times import DAY, END_OF_DAY, are_dates, are_days, shown_span, span_in
from seesaw.errors import SeesawError
from seesaw.notes import Message, Note

_LEAST_MISSED = 10  # labels that a log's end lacks, for that to be no chance
_MOST_COLUMNS = 50
_USUAL_DELAY, LONGEST_SHARE = 30 * DAY, 0.25  # the second is of the data's length of time


@dataclass(frozen=True)
class LabelDelay:
    """How long after its example a label is known. By default that is at once."""

    span: float = 0.0  # with a `column`, it is that of the labels whose cell there is blank
    column: str | None = None  # with each label's own time
    date_format: str | None = None
    # If nothing is known: the starts of validation and of the test, and the end of the data. No
    # label of such a period is known within it, and none sooner than the `span`.
    periods: list[float] = field(default_factory=list)

    @property
    def is_late(self) -> bool:
        return bool(self.span or self.column or self.periods)

    def known_at(self, times: Array, columns: pl.DataFrame, *, has_clocks: bool = False) -> Array:
        """Return when the label of each example becomes known, given the examples' times.

        With `has_clocks` they are a few of a log with times of day, in which midnight is one.
        """
        known = (times if has_clocks else _ended(times)) + self.span
        if self.periods:
            ends = np.nextafter([-np.inf, *self.periods[1:], -np.inf], -np.inf)
            known = np.maximum(known, ends[np.searchsorted(self.periods, times, "right")])
        if self.column in columns.columns:
            own = _ended(_times_in(columns[str(self.column)], self.date_format)[0])
            known = np.where(np.isnan(own), known, np.maximum(own, times))
        return np.where(times > ALWAYS, known, np.inf)

    def with_periods(self, times: Array, val: Array, test: Array) -> Self:
        """Return the cautious case for this split."""
        last = np.nextafter(times[np.concatenate([val, test])].max(), np.inf)
        starts = [times[part].min() for part in (val, test) if len(part)]
        return replace(self, periods=sorted(map(float, [*starts, last])))

    @property
    def longest(self) -> float:
        return float(max([self.span, *np.diff(self.periods)]))


def cautious_delay(times: Array, val: Array, test: Array) -> LabelDelay:
    """Return the delay of a log that shows none. A brief test must not make labels look prompt."""
    delay, least = LabelDelay().with_periods(times, val, test), least_assumed(times)
    return delay if delay.periods[-1] - delay.periods[-2] >= least else replace(delay, span=least)


def least_assumed(times: Array) -> float:
    """Return how late labels are taken to be if nothing tells: a month, where the data has room."""
    if not _are_dated(times):
        return 0.0
    return float(min(_USUAL_DELAY, LONGEST_SHARE * np.ptp(times[times > ALWAYS])))


def stated_delay(
    span: str | float | timedelta | None, column: pl.Series | None, times: Array
) -> tuple[LabelDelay, Note] | None:
    """Return the delay that the user gave, if they gave one, and a note that repeats it."""
    if span is not None and column is not None:
        raise SeesawError(Message("Give one of `label_delay` and `label_time`."))
    if column is not None:
        if not (delay := _of_column(column, times)):
            template = (
                "Column {name!r} is blank, or often lies before the example's own time. As "
                "`label_time`, name the time at which each label became known."
            )
            raise SeesawError(Message(template, name=column.name))
        return delay, Note(
            "label-delay", "A label is used only after its {name!r}.", name=column.name
        )
    if span is None:
        return None
    is_dated = _are_dated(times)
    delay = LabelDelay(
        span_in(span, Message("`label_delay`"), are_dates=is_dated, may_be_zero=True)
    )
    when = f"{shown_span(delay.span, is_dated)} after" if delay.span else "right after"
    return delay, Note("label-delay", "A label is used from {when} its own time on.", when=when)


def delay_in_columns(
    columns: pl.DataFrame, labels: pl.Series, times: Array
) -> tuple[LabelDelay, Note] | None:
    """Return the delay of a column that evidently holds the labels' own times, if there is one."""
    label, is_labelled = set(names.words_of(labels.name)) - {"is"}, labels.is_not_null()
    for column in columns[:, :_MOST_COLUMNS]:
        words = set(names.words_of(column.name))
        is_named = names.is_label_time_name(column.name) or bool(label & words)
        is_alike = labels.has_nulls() and (column.is_not_null() == is_labelled).all()
        is_step = is_named and not _are_dated(times) and names.is_time_name(column.name)
        if not (is_named or is_alike) or column.name == labels.name or column.dtype.is_nested():
            continue
        is_time = is_step or holds_dates(column.drop_nulls(), RawTable(column.name, columns))
        delay = _of_column(column, times) if is_time else None
        is_sure = is_alike or bool({"label", *label} & words)
        if delay and delay.span and (is_sure or not _is_brief(delay.span, times)):
            template = (
                "{name!r} is taken for the time at which each label became known, and a label is "
                "used only after that. If they are known at once, add `label_delay=0`."
            )
            return delay, Note("label-delay", template, name=column.name)
    return None


def delay_at_the_end(times: Array, is_labelled: Array) -> tuple[LabelDelay, Note] | None:
    """Return the delay that a log shows by ending in blank labels, if it does."""
    if _is_brief(span := blank_end(times, is_labelled), times):
        return None
    template = (
        "The labels stop {span} before the data does, so each is taken to be known that long after "
        "its own time. `label_delay` gives another length, or 0."
    )
    return LabelDelay(span), Note("label-delay", template, span=shown_span(span, _are_dated(times)))


def blank_end(times: Array, is_labelled: Array) -> float:
    """Return for how long the latest examples mostly lack the labels that the earlier ones have."""
    rows = np.flatnonzero(times > ALWAYS)
    rows = rows[np.argsort(times[rows], kind="stable")]
    if not (flags := is_labelled[rows]).any():
        return 0.0
    first, last = np.flatnonzero(flags)[[0, -1]]
    usual = flags[first : (first + last) // 2 + 1].mean()
    # A fraud may be reported early, while the other labels of its day are still to come.
    missed = np.cumsum(usual / 2 - flags[::-1])
    count = int(missed.argmax()) + 1
    if missed[count - 1] < _LEAST_MISSED / 2 or count == len(rows):
        return 0.0
    return float(times[rows[-1]] - times[rows[-count - 1]])


def _is_brief(span: float, times: Array) -> bool:
    """Return whether a delay is too short to be believed, as it may have some other cause."""
    return bool(span < DAY if _are_dated(times) else span <= 0.005 * np.ptp(times[times > ALWAYS]))


def _are_dated(times: Array) -> bool:
    return are_dates(times[times > ALWAYS]) or are_days(times)


def _ended(times: Array) -> Array:
    is_day = np.where(np.isfinite(times), times, np.nan) % DAY == 0
    are_mostly_days = 2 * is_day.sum() > np.isfinite(times).sum() and are_days(times[is_day])
    return times + END_OF_DAY * is_day if are_mostly_days else times


def _times_in(column: pl.Series, layout: str | None) -> tuple[Array, str | None]:
    usual = ColumnReading("time", date_format=layout) if layout else None
    times, how = read_times(column, RawTable("the labels' times", column.to_frame()), usual)
    return times, how.date_format


def _of_column(column: pl.Series, times: Array) -> LabelDelay | None:
    own, layout = _times_in(column, None)
    lags = (_ended(own) - times)[~np.isnan(own) & (times > ALWAYS)]
    if not len(lags) or np.mean(lags < 0) > 0.05:
        return None
    # Often only a fraud has a time. That a payment was none is known once few reports follow.
    return LabelDelay(float(np.quantile(lags, 0.95).clip(0)), column.name, layout)
