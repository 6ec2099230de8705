"""Finding what an example may share with earlier rows, and the windows in which to total those."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, combinations, islice, permutations
from typing import cast

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.data.columns import as_text
from seesaw.data.events import sorted_by, usual_gap, windows_from
from seesaw.data.examples.rows import RowExamples
from seesaw.data.names import is_code_name
from seesaw.data.questions.table_rows import ColumnExamples
from seesaw.data.times import DAY, END_OF_DAY
from seesaw.features.tables.channels import Channel, Channels
from seesaw.features.tables.paths import EVER
from seesaw.features.tables.shared import LABEL, Shared

_MOST_THINGS, _MOST_PAIRED = 12, 4
_MOST_CHANNELS, _MOST_OF_PAIRS, _MOST_CLASSES = 12, 3, 12
_LEAST_THINGS = 20
_MOST_SPANS, _SAMPLE = 7, 200_000
_FEW_ROWS, _ALIKE = 50_000, 0.99
_LEAST_CODES = 50  # distinct whole numbers, for them to be taken for things
_LENGTHS = (900, 3600, 4 * 3600, *(DAY * days for days in (1, 3, 7, 14, 28, 90, 365, 1095)))


def shared_paths(asked: RowExamples, until: float, channels: Channels) -> Iterator[Shared]:
    """Yield the paths that have rows before `until`, with their channels and windows.

    The labels of each single thing come first, as they are cheap and the rules go by them.
    """
    found = _of_rows(asked) if isinstance(asked, ColumnExamples) else _of_entities(asked)
    waiting: list[Iterator[Shared]] = []
    for path in found:
        is_single = path.table == asked.entity and path.keys == path.anchors and len(path.keys) == 1
        if not is_single:
            yield from chain(*waiting)
        keys, times, _ = replace(path, outcome=None).placed(asked)
        rows = np.flatnonzero((keys >= 0) & (times < until))
        if len(rows) > _SAMPLE:  # with all of the oldest time, as those have no order
            rows = rows[times[rows] >= np.partition(times[rows], -_SAMPLE)[-_SAMPLE]]
        rows = sorted_by(rows, keys, times)[-_SAMPLE:]
        if not len(rows) or (gap := usual_gap(keys[rows], times[rows])) is None:
            continue
        spans = _spans(gap, times[(keys >= 0) & (times < until)], asked.database.has_dates)
        path = replace(path, spans=[*spans, EVER], turns=[1, 3, 10])
        own = _with_channels(path, asked, rows, channels)
        if is_single:
            has_labels = cast(ColumnExamples, asked).label_times is not None
            yield from islice(own, int(has_labels))
            waiting.append(own)
        else:
            yield from own
    yield from chain(*waiting)


def _with_channels(
    path: Shared, asked: RowExamples, rows: Array, channels: Channels
) -> Iterator[Shared]:
    """Yield the path for its labels, for the outcomes of each time, and for the rows themselves."""
    own, is_own = asked.database.schema[path.table], path.table == asked.entity
    most = _MOST_OF_PAIRS if path.keys[1:] else _MOST_CHANNELS
    sources: list[str] = []
    if isinstance(asked, ColumnExamples):
        sources = [each.column for each in asked.target.named if each.table == path.table]
    if isinstance(asked, ColumnExamples) and is_own and asked.label_times is not None:
        numbers = [c for c in sources if own.columns[c].role == "number" and c != asked.label]
        chosen = _of_labels(asked) + [Channel([], path.table, c, "value") for c in numbers]
        yield replace(path, outcome=LABEL, channels=chosen, label=str(asked.label))
    for time in dict.fromkeys(filter(None, own.outcomes.values())):
        names = [c for c, when in own.outcomes.items() if when == time and c not in sources]
        if chosen := channels.of_columns(path.table, names, rows)[:_MOST_CHANNELS]:
            yield replace(path, outcome=time, channels=chosen)
    if not path.by:
        chosen = channels.chosen(path.table, rows, set(), 0, None)
        chosen = [c for c in chosen if [c.column] not in path.keys]
        chosen.sort(key=lambda channel: channel.kind != "value")
        if (
            is_own
        ):  # of a card's amounts the mean tells something, and of all payments' hours little
            chosen = chosen[: most if path.keys and _is_thing(path, asked) else 0]
        yield replace(path, channels=chosen[:most], is_comparable=is_own)


def _is_thing(path: Shared, asked: RowExamples) -> bool:
    """Return whether the path's keys have more values than a category has."""
    return all(asked.database.groups(path.table, way).max() >= _LEAST_THINGS for way in path.keys)


def _of_labels(asked: ColumnExamples) -> list[Channel]:
    """Return the channels of the labels: the number, or a flag for each common class."""
    labels, start = asked.given[str(asked.label)], Channel([], asked.entity, LABEL, "value")
    counts = labels.drop_nulls().rename("value").value_counts()
    counts = counts.with_columns(as_text(counts["value"]).str.to_lowercase()).drop_nulls()
    counts = counts.group_by("value").sum()
    classes = counts.sort("count", "value", descending=True)["value"].to_list()
    if len(classes) <= 2:
        return [replace(start, kind="is", value=value) for value in classes[-1:]]
    flags = [replace(start, kind="is", value=value) for value in classes[:_MOST_CLASSES]]
    if not labels.dtype.is_numeric():
        return flags
    return [start, *flags] if len(classes) <= _MOST_CLASSES and not asked.kind else [start]


def _of_entities(asked: RowExamples) -> Iterator[Shared]:
    """Yield the ways to an entity from the tables that have outcomes."""
    database = asked.database
    for table, own in database.schema.items():
        if any(own.outcomes.values()) and own.is_timed:
            yield from (Shared(table, way) for way in database.chains(table, asked.entity)[:1])


def _of_rows(asked: ColumnExamples) -> Iterator[Shared]:
    database, table = asked.database, asked.entity
    if not asked.is_timed:
        return
    things = _things(asked)
    yield from (Shared(table, keys=[way], anchors=[way]) for way in things)
    for way in things:
        own = database.schema[database.table_at(table, way[:-1])]
        for other, column in database.children(own.references.get(way[-1], "")):
            theirs = database.schema[other]
            is_open = theirs.is_timed and not theirs.is_left_out and column not in theirs.left_out
            if other != table and is_open:
                yield Shared(other, keys=[[column]], anchors=[way])
    yield Shared(table)
    sizes = {tuple(way): len(unique(database.groups(table, way)[asked.rows])) for way in things}
    for pair in map(list, combinations(things[:_MOST_PAIRED], 2)):
        both = pl.DataFrame([database.groups(table, way)[asked.rows] for way in pair]).n_unique()
        if both > 1.2 * max(sizes[tuple(way)] for way in pair):  # or one only repeats the other
            yield Shared(table, keys=pair, anchors=pair)
    # As the account that sent this payment may have received others.
    references = [
        way for way in things if not way[1:] and way[0] in database.schema[table].references
    ]
    for first, second in permutations(references, 2):
        if database.table_at(table, first) == database.table_at(table, second):
            yield Shared(table, keys=[first], anchors=[second])


def _things(asked: ColumnExamples) -> list[list[str]]:
    """Return the ways to the columns whose values come again at other times."""
    database, table = asked.database, asked.entity
    own, frame = database.schema[table], database.tables[table]
    references = [c for c in own.references if c not in (*own.left_out, own.key)]
    ways = [[column] for column in (*references, *filter(is_code_name, own.inputs("number")))]
    parents = [(c, database.schema[own.references[c]]) for c in references]
    ways += [
        [c, more]
        for c, to in parents
        for more in to.references
        if more not in (*to.left_out, *own.columns)
    ]
    ways += [[column] for column in own.inputs("category")]
    whole = (frame[c].gather(asked.rows) for c in own.inputs("number") if [c] not in ways)
    ways += [
        [c.name] for c in whole if (c % 1 == 0).all() and _LEAST_CODES <= c.n_unique() < len(c) / 3
    ]
    ways += [[c, more] for c, to in parents for more in to.inputs("category")]

    def comes_again(way: list[str]) -> bool:
        cells = pl.DataFrame(
            {"key": database.groups(table, way)[asked.rows], "time": asked.cutoffs}
        )
        distinct = cells.filter(pl.col("key") >= 0).unique()["key"]
        usual = np.diff(np.sort(asked.cutoffs)[[0, -1]])[0] / 200
        spans = (
            cells.filter(pl.col("key") >= 0)
            .group_by("key")
            .agg(pl.col("time").max() - pl.col("time").min())
        )
        return distinct.n_unique() > 1 and bool(
            (spans["time"] > usual).sum() > max(len(spans) / 50, 1)
        )

    def is_new(way: list[str]) -> bool:
        """Return whether it parts the rows otherwise than those before it, as no id's name does."""
        own = database.groups(table, way)[asked.rows[:: len(asked.rows) // _FEW_ROWS + 1]]
        firsts, places = np.unique(own, return_index=True, return_inverse=True)[1:]
        # Each row stands for its group by the first row of that, which no naming changes.
        own = np.where(own < 0, -1, firsts[places])
        if any(np.mean(own == other, where=(own >= 0) | (other >= 0)) > _ALIKE for other in seen):
            return False
        seen.append(own)
        return True

    seen: list[Array] = []
    return list(islice(filter(is_new, filter(comes_again, ways)), _MOST_THINGS))


def _spans(gap: float, times: Array, has_dates: bool) -> list[float]:
    """Return lengths from a part of the usual gap between a key's rows up to most of their span."""
    least = max(gap / 30, DAY if np.all(times % DAY == END_OF_DAY) else 0)
    spans = [float(length) for length in _LENGTHS if least <= length <= 0.7 * np.ptp(times)]
    if not (has_dates and spans[1:]):
        spans = unique([float(f"{s:.2g}") for s in windows_from(gap, times, 5, 1 / 2, 2)]).tolist()
    return [
        spans[place]
        for place in np.unique(np.linspace(0, len(spans) - 1, _MOST_SPANS).round().astype(int))
    ]
