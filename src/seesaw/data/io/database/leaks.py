"""Warnings of what a database may know too early: untimed tables, and columns filled in later."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.database import DAY, Database, Examples
from seesaw.errors import examples
from seesaw.notes import Note

_LEAST_ENTITIES, _MOST_CATEGORIES = 30, 20
_TOTAL, _STATE, _LEAD = 0.97, 0.5, 0.15
_OFTEN_LATER = 0.5


def leak_warnings(asked: Examples) -> list[Note]:
    return [*_untimed(asked), *_later_dates(asked), *_hindsight(asked)]


def _untimed(asked: Examples) -> Iterator[Note]:
    database = asked.database
    if names := [name for name in database.tables if not database.schema[name].is_timed]:
        yield Note.warning(
            "untimed-tables",
            "{names} {have} no time at all, so every example reads those rows as they are today. "
            "If they are added or changed later, give them a time in the `schema`, or leave them "
            "out.",
            names=examples(names, 12),
            have="have" if names[1:] else "has",
        )
    for name, column in database.children(asked.entity):
        own = database.schema[name]
        # An order dates its items, but a customer and a product do not date a return.
        is_dated = any(
            database.chains(own.references[c], asked.entity) for c in own.time_from if c != column
        )
        is_whole = own.key == column and len(database.tables[name]) == len(
            database.keys(asked.entity)
        )
        if column in own.time_from and not (is_dated or is_whole):
            yield Note.warning(
                "untimed-events",
                "{table!r} has no time of its own, and takes that of its {entity!r}. If its rows "
                "come later than that, they give the future away: leave it out of the `schema`.",
                table=name,
                entity=asked.entity,
            )


def _later_dates(asked: Examples) -> Iterator[Note]:
    """Find dates that mostly lie after their row's time, or after the moments that read them."""
    database, found, own_tables = asked.database, [], dict(asked.own_tables())
    for name, frame in database.tables.items():
        for column in database.schema[name].named("date"):
            dates, times = frame[column].to_numpy(), database.times(name)
            if name in own_tables and not database.schema[name].is_timed:
                dates, times = (
                    np.append(dates, np.nan)[asked.own_rows(name, own_tables[name])],
                    asked.moments,
                )
            elif not database.schema[name].is_timed:
                continue
            if np.sum(dates > times + DAY) > _OFTEN_LATER * np.sum(~np.isnan(dates)):
                found.append(f"{name}.{column}")
    if found:
        yield Note.warning(
            "filled-in-later",
            "{names} may have been filled in afterwards, as those dates mostly lie ahead. An "
            "example reads such a date only once it has passed, but other columns of those rows "
            "may have changed with it. If so, ignore them in the `schema`.",
            names=examples(found, 8),
        )


def _hindsight(asked: Examples) -> Iterator[Note]:
    """Find columns of the entity that follow how its events turned out in the end."""
    database = asked.database
    events = [
        (t, c)
        for t, c in database.children(asked.entity)
        if database.schema[t].is_timed and c != database.schema[t].key
    ]
    outcomes = [
        _outcomes(database, *each)
        for each in sorted(events, key=lambda e: -len(database.tables[e[0]]))[:3]
    ]
    for name, by in asked.own_tables():
        own, rows = database.schema[name], database.rows_by_code(name, by)[:-1]
        for column in own.named("number", "category"):
            cells = database.tables[name][column]
            for table, frame in outcomes:
                frame = frame.filter(rows[frame["code"].to_numpy()] >= 0)
                if len(frame) >= _LEAST_ENTITIES and (
                    what := _follows(cells.gather(rows[frame["code"].to_numpy()]), frame)
                ):
                    yield Note.warning(
                        "filled-in-later",
                        "{table}.{column} seems to have been filled in afterwards: it follows "
                        "{what} of {events!r} at the end of the data. If so, ignore it in the "
                        "`schema`.",
                        table=name,
                        column=column,
                        what=what,
                        events=table,
                    )
                    break


def _outcomes(database: Database, table: str, column: str) -> tuple[str, pl.DataFrame]:
    """Return each entity's first and last time, count and sums, over all of a table's rows."""
    numbers = database.schema[table].named("number")[:10]
    frame = pl.DataFrame({"code": database.codes(table, column), "time": database.times(table)})
    frame = frame.with_columns(
        database.tables[table][n].alias(f"the sum of {n!r}") for n in numbers
    )
    frame = frame.filter(pl.col("code") >= 0, pl.col("time").is_finite())
    totals = pl.len().alias("the count"), pl.exclude("code", "time").sum()
    return table, frame.group_by("code").agg(*totals, first=pl.min("time"), last=pl.max("time"))


def _follows(cells: pl.Series, outcomes: pl.DataFrame) -> str | None:
    ranks: dict[str, Array] = {
        c.name: c.rank().to_numpy().astype(float) for c in outcomes.drop("code")
    }
    first, last = ranks.pop("first"), ranks.pop("last")
    is_few = cells.n_unique() <= min(_MOST_CATEGORIES, len(cells) // 10)
    if cells.dtype.is_numeric() and not is_few:
        own = cells.rank().to_numpy()
        for name, total in ranks.items():
            if _explained(own, total) > _TOTAL:
                return name
    elif is_few:
        groups = cells.rank("dense").fill_null(0).to_numpy()
        means = [
            (np.bincount(groups, t) / np.maximum(np.bincount(groups), 1))[groups]
            for t in (first, last)
        ]
        return (
            "the last time"
            if _explained(means[1], last) > max(_STATE, _explained(means[0], first) + _LEAD)
            else None
        )
    else:
        return None
    return (
        "the last time"
        if _explained(own, last) > max(_STATE, _explained(own, first) + _LEAD)
        else None
    )


def _explained(first: Array, second: Array) -> float:
    """Return the squared correlation, where the first is not missing."""
    kept = ~np.isnan(first)
    if kept.sum() < _LEAST_ENTITIES or not (np.ptp(first[kept]) and np.ptp(second[kept])):
        return 0.0
    return float(np.corrcoef(first[kept], second[kept])[0, 1] ** 2)
