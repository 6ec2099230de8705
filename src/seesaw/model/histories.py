"""A summary of a table or a log as training saw it, and the faults that a later one may have."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.data.dataset import ALWAYS
from seesaw.data.times import DAY, are_dates, shown, shown_span
from seesaw.errors import a_few
from seesaw.kernels.cutoffs import is_known
from seesaw.notes import Note
from seesaw.numerals import written

_BLOCKS = 30, 100, 300, 1000, 3000  # of the newest rows, which are judged by themselves
_SAMPLE, _LEAST_ROWS, _MOST_CODES, _MOST_TRIALS = 20_000, 10, 2000, 100
GRAVE = 0.5  # a rise in the share of the cells that are blank, or that hold new codes
_UNIT = 5  # the least factor that is taken for another unit
_LOST_JOINS = 0.3  # a fall in the share of the keys that join
_GRACE = 0.05  # of the time that the data spans


def is_other_unit(now: Any, then: Any, *, is_precise: bool = False) -> bool:
    """Return whether quartiles are all larger, or all smaller, by much the same large factor.

    Those of many numbers also show a factor as small as that from pounds to kilograms.
    """
    with np.errstate(all="ignore"):
        factors = np.log(np.divide(now, then))
    least, spread = np.abs(factors).min(), np.ptp(factors)
    is_small = is_precise and least >= np.log(2) and spread < np.log(1.3) and then[0] < then[2]
    return bool(is_small or (least >= np.log(_UNIT) and spread < np.log(3)))


@dataclass(frozen=True)
class Rows:
    """A table's rows, each with its time."""

    columns: pl.DataFrame  # those that the model reads: numbers, and codes as text
    times: Array
    joins: dict[str, Array]  # by column of keys: 1 if a row's key is known, 0 if not, or else NaN
    # The same for keys that no table lists, which are known if they had an earlier row.
    returns: dict[str, Array]
    repeats: int = 0  # how many rows have the key of an earlier one

    def in_order(self) -> Array:
        rows = np.flatnonzero(np.isfinite(self.times))
        return rows[np.argsort(self.times[rows], kind="stable")]


@dataclass(frozen=True)
class Usual:
    """What a column usually holds."""

    blank: float
    quartiles: list[float]  # of the sizes of its numbers other than 0
    codes: list[str]
    signs: list[float]  # the shares of its numbers that are 0, and that are negative
    block: int = _SAMPLE  # so many rows in a row have always been like that

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        """Describe a column whose cells are in the order of time."""
        recent, codes = cells.tail(_SAMPLE), []
        if not cells.dtype.is_numeric() and cells.n_unique() <= _MOST_CODES:
            codes = cells.drop_nulls().unique().sort().to_list()
        usual = cls(recent.null_count() / len(recent), _quartiles(recent), codes, _signs(recent))
        firsts = cells.to_frame("cell").with_row_index().group_by("cell").min() if codes else None
        # A campaign's code or a pit stop's length changes by its nature, and that is no fault.
        for block in (*_BLOCKS, _SAMPLE):
            starts = np.arange(len(cells) - block, len(cells) // 3, -block)
            for start in starts[:: len(starts) // _MOST_TRIALS + 1]:
                known: Any = (
                    [] if firsts is None else firsts.filter(pl.col("index") < start)["cell"]
                )
                earlier = replace(usual, codes=list(known))
                if earlier.change(cells.slice(start, block)):
                    break
            else:
                return replace(usual, block=block)
        return cls(1.0, [], [], [])

    def change(self, cells: pl.Series) -> str | None:
        """Say how these cells are unlike the usual ones, if that is beyond doubt."""
        filled = cells.drop_nulls()
        if (blank := 1 - len(filled) / len(cells)) > self.blank + GRAVE:
            return f"is blank in {blank:.0%} of its cells, against {self.blank:.0%} in training"
        if len(filled) < _LEAST_ROWS:
            return None
        if self.codes and len(new := filled.filter(~filled.is_in(self.codes))) > GRAVE * len(
            filled
        ):
            some = a_few(new.unique(maintain_order=True), 3)
            return f"holds codes that the model does not know, such as {some}"
        for word, share, usual in zip(("0", "negative"), _signs(filled), self.signs, strict=False):
            if abs(share - usual) > 1.5 * GRAVE:
                return f"is {word} in {share:.0%} of its cells, against {usual:.0%} in training"
        now, is_many = _quartiles(filled), len(filled) >= _BLOCKS[1]
        if self.quartiles and now and is_other_unit(now, self.quartiles, is_precise=is_many):
            return (
                f"is typically {written(now[1])}, against {written(self.quartiles[1])} in "
                "training, as if its unit had changed"
            )
        return None


def _signs(cells: pl.Series) -> list[float]:
    if not (cells.dtype.is_numeric() and cells.count()):
        return []
    values = cells.drop_nulls().to_numpy()
    return [float(np.mean(values == 0)), float(np.mean(values < 0))]


def _quartiles(cells: pl.Series) -> list[float]:
    if not cells.dtype.is_numeric():
        return []
    sizes = np.abs(cells.drop_nulls().to_numpy())
    sizes = sizes[sizes > 0]
    return (
        np.sort(sizes)[len(sizes) * np.arange(1, 4) // 4].tolist()
        if len(sizes) >= _LEAST_ROWS
        else []
    )


@dataclass(frozen=True)
class History:
    """What training saw of a table."""

    rows: int
    first: float
    end: float
    patience: float | None  # the longest that it may go without a row, unless it had ended
    joins: dict[str, float] = field(default_factory=dict)  # the lowest share of its keys that join
    columns: dict[str, Usual] = field(default_factory=dict)
    repeats: int = 0

    @classmethod
    def of(cls, table: Rows, end: float) -> Self:
        """`end` is that of all the data."""
        if not len(order := table.in_order()):
            return cls(0, ALWAYS, ALWAYS, None)
        times, patience = table.times[order], None
        if len(own := unique(times[times > ALWAYS])) > _LEAST_ROWS:
            grace = min(_GRACE * np.ptp(own), 7 * DAY if are_dates(own) else np.inf)
            patience = float(max(3 * np.diff(own[len(own) // 2 :]).max(), grace))
        joins = {c: _least_share(own[order]) for c, own in (table.joins | table.returns).items()}
        columns = {cells.name: Usual.of(cells[order]) for cells in table.columns}
        has_ended = patience is None or end - times[-1] > patience
        patience = None if has_ended else patience
        return cls(len(order), times[0], times[-1], patience, joins, columns, table.repeats)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        columns = {name: Usual(**usual) for name, usual in stored["columns"].items()}
        return replace(cls(**stored), columns=columns)

    @property
    def grace(self) -> float:
        return _GRACE * (self.end - self.first) if self.first > ALWAYS else 0.0

    def faults(self, name: str, table: Rows) -> Iterator[Note]:
        """Yield what is wrong with the cells and the keys: of all rows, or of the newest."""
        order = table.in_order()
        if table.repeats >= _LEAST_ROWS + 2 * self.repeats * max(len(order) / max(self.rows, 1), 1):
            template = "{count:,} rows of {table} repeat a key, as if a batch was loaded twice."
            yield Note.fault("repeated-rows", template, count=table.repeats, table=name)
        new = (
            int(np.sum(table.times[order] > self.end))
            if self.end > ALWAYS
            else len(order) - self.rows
        )
        # An earlier state of the table may lack what came later.
        is_earlier = bool(len(order)) and table.times[order[-1]] < self.end
        sizes = dict.fromkeys(
            [_SAMPLE, *(min(size, new) for size in _BLOCKS if new >= _LEAST_ROWS)]
        )
        for column, least in () if is_earlier else self.joins.items():
            every = (table.joins | table.returns).get(column, np.full(len(table.times), np.nan))
            for size in sizes:
                flags = every[order[-size:] if size < _SAMPLE else slice(None)]
                if len(flags := flags[~np.isnan(flags)]) < _LEAST_ROWS:
                    continue
                # Newcomers may come in waves, but not in such numbers and all by themselves.
                is_lost = column in table.joins or (flags.mean() < 0.1 and len(flags) >= _BLOCKS[0])
                if is_lost and flags.mean() < least - _LOST_JOINS:
                    template = (
                        "only {share:.0%} of the {which}keys in {table}.{column} join, against at "
                        "least {least:.0%} in training."
                    )
                    facts = {"table": name, "column": column, "which": _which(size)}
                    yield Note.fault(
                        "lost-keys", template, share=flags.mean(), least=least, **facts
                    )
                    break
        for column, usual in self.columns.items() if len(order) >= _LEAST_ROWS else ():
            for size in (s for s in sizes if 3 * s >= usual.block and column in table.columns):
                change = usual.change(table.columns[column][order[-size:]])
                if change and not (is_earlier and change.startswith("is blank")):
                    where = ", in its newest rows," if size < _SAMPLE else ""
                    template = "{table}.{column}{where} {change}."
                    facts = {"table": name, "column": column, "where": where}
                    yield Note.fault("changed-column", template, change=change, **facts)
                    break

    def staleness(self, name: str, times: Array, cutoff: float) -> Iterator[Note]:
        """Yield a fault if these times leave a long gap between training and the cutoff."""
        times = np.sort(times[(times > ALWAYS) & is_known(times, cutoff)])
        if not (self.patience and cutoff >= self.end and len(times)):
            return
        is_dated = are_dates(times)
        since = np.append(times[max(np.searchsorted(times, self.end, "right") - 1, 0) :], cutoff)
        if (gaps := np.diff(since)).max() > self.patience:
            yield Note.fault(
                "stale-history",
                "{table} has no row from {last} to {cutoff}, so those {span} would count as quiet.",
                table=name,
                last=shown(since[gaps.argmax()], is_dated),
                cutoff=shown(since[gaps.argmax() + 1], is_dated),
                span=shown_span(gaps.max(), is_dated),
            )

    def shortness(self, name: str, times: Array) -> Note | None:
        """Return a fault if these times are only the newest of a history."""
        times, length = times[(times > ALWAYS) & np.isfinite(times)], self.end - self.first
        is_later = len(times) and self.first > ALWAYS and times.max() >= self.end
        if not (is_later and self.patience and np.ptp(times) < length / 2):
            return None
        return Note.fault(
            "short-history",
            "{table} goes back only {now}, against {then} in training. Give its earlier rows too.",
            table=name,
            now=shown_span(np.ptp(times), are_dates(times)),
            then=shown_span(length, are_dates(times)),
        )


def _which(size: int) -> str:
    return "newest " if size < _SAMPLE else ""


def _least_share(flags: Array) -> float:
    """Return the lowest share of set flags: in all, or in any few rows of the later half."""
    flags = flags[~np.isnan(flags)]
    later = flags[len(flags) // 2 :]
    blocks = later[len(later) % _BLOCKS[0] :].reshape(-1, _BLOCKS[0]).mean(axis=1)
    return float(blocks.min(initial=flags.mean())) if len(flags) else 0.0


def seen_before(codes: Array, times: Array, end: float) -> Array:
    """Return whether each row's key had a row before it, and by `end`.

    NaN stands for a newcomer's further rows.
    """
    first = np.full(codes.max(initial=0) + 2, np.inf)
    np.minimum.at(first, codes, times)
    is_old = (first[codes] < times) & (first[codes] <= end)
    return np.where((codes < 0) | is_old | (first[codes] == times), is_old & (codes >= 0), np.nan)
