"""A question such as `list(product_id)`, as links from each entity to the values that it chose."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.columns import as_text, rows_of
from seesaw.data.dataset import Dataset
from seesaw.data.events import places_within
from seesaw.data.examples.rows import RowExamples
from seesaw.data.graph import Graph
from seesaw.data.io.database.cells import as_keys
from seesaw.data.merging import build_adjacency
from seesaw.data.questions.lags import ForecastExamples
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError
from seesaw.kernels.cutoffs import is_known
from seesaw.notes import Message, Note

_CUTOFFS = 24  # the latest, of which a backtest may use the earlier ones


class Answers(NamedTuple):
    """What some sources chose in the window after each of some cutoffs."""

    pairs: pl.DataFrame  # `cutoff`, and the ids of `source` and `target`
    end: float  # of the last window

    @property
    def cutoffs(self) -> Array:
        return self.pairs["cutoff"].unique().sort().to_numpy()

    def up_to(self, cutoff: float) -> Self:
        """Return the windows that start at this cutoff or before it."""
        kept, later = np.split(self.cutoffs, [self.cutoffs.searchsorted(cutoff, "right")])
        pairs = self.pairs.filter(pl.col("cutoff").is_in(kept))
        return type(self)(pairs, float(later.min(initial=self.end)))

    def ends(self, cutoff: float, ids: list[str]) -> Array:
        own = self.pairs.filter(cutoff=cutoff)
        return np.column_stack([rows_of(own[side], ids) for side in ("source", "target")])


@dataclass(frozen=True, eq=False)
class ListExamples(ForecastExamples):
    """Each is an entity at a cutoff, and any label is the list of the values that it then chose."""

    @classmethod
    def of(cls, asked: RowExamples) -> Self:
        return cls(**{spec.name: getattr(asked, spec.name) for spec in fields(asked)})

    @property
    def column(self) -> str:
        """The name under which the values are written."""
        assert self.question.main.value is not None
        named = self.question.main.value.named
        name = named[0].column if len(named) == 1 else "value"
        return name + "_" * (name in self.written.columns)

    @property
    def reading(self) -> Reading:
        return replace(super().reading, sides=(self.asking.key, self.column))

    @cached_property
    def sources(self) -> pl.Series:
        """The id of each example's node."""
        known = self.database.keys(self.entity).gather(pl.Series(self.codes).replace(-1, None))
        return f"{self.asking.key}:" + known.fill_null(as_keys(self.written[:, 0]))

    def labelled(self) -> Self:
        """Return the latest examples that chose anything, with what they chose."""
        chosen, ends = self.question.main, self.asking.span.after(self.cutoffs)
        first, last = chosen.bounds(self.codes, self.cutoffs, ends)
        if not len(cutoffs := np.unique(self.cutoffs[last > first])[-_CUTOFFS:]):
            raise SeesawError("No entity chose anything in any window, so no list can be judged.")
        rows = np.flatnonzero((last > first) & (self.cutoffs >= cutoffs[0]))
        lists, places = places_within(first[rows], last[rows])
        values = pl.DataFrame({"list": lists, "label": as_text(chosen.events[1].gather(places))})
        labels = values.unique().sort(pl.all()).group_by("list", maintain_order=True).all()
        template = (
            "Each list is of a key of {entity!r} at a cutoff, and is scored if it chose anything "
            "in its window."
        )
        notes = Note("examples", template, entity=self.entity), *self.notes
        return replace(self[rows], given=labels.select("label"), label="label", notes=notes)

    @cached_property
    def answers(self) -> Answers:
        pairs = self.given.select(cutoff=self.cutoffs, source=self.sources, target="label")
        pairs = pairs.explode("target").with_columns(target=f"{self.column}:" + pl.col("target"))
        return Answers(pairs, float(self.asking.span.after(self.cutoffs).max()))

    @cached_property
    def _choices(self) -> pl.DataFrame:
        """Who chose which value, and when that was known. A value counts once at each time."""
        main = self.question.main
        assert main.value is not None
        if (history := main.as_history()) is None:
            message = Message("its values seem to be filled in later. If not, `keep` them.")
            raise main.value.text.error(message)
        index, values = history.events
        keys = self.database.keys(self.entity).gather(np.repeat(index.keys, np.diff(index.starts)))
        ends = {
            "source": f"{self.asking.key}:" + keys,
            "target": f"{self.column}:" + as_text(values),
        }
        return pl.DataFrame({"time": index.times, **ends}).drop_nulls().unique().sort(pl.all())

    def links_before(self, cutoff: float) -> Graph:
        """Return the choices that are known by then, with nodes for all that is asked about."""
        known = self._choices.filter(is_known(self._choices["time"].to_numpy(), cutoff))
        if known.is_empty():
            raise SeesawError("No row comes before the cutoff, so there is nothing to list.")
        more = [self.answers.pairs["target"]] if self.label else []
        # With every entity there, a list does not depend on who else is asked about.
        there = self.database.keys(self.entity).filter(is_known(self.question.since(), cutoff))
        sources = pl.concat([known["source"], self.sources, f"{self.asking.key}:" + there])
        sides = sources, pl.concat([known["target"], *more])
        names = [side.unique().sort() for side in sides]
        ids, numbers = (
            pl.concat(names),
            np.repeat(np.arange(2, dtype=np.int8), list(map(len, names))),
        )
        ends = np.column_stack([rows_of(known[side], ids) for side in ("source", "target")])
        kinds, types = pl.Series(self.reading.sides)[numbers], pl.Series([""] * len(ends))
        return Graph(
            ids.to_list(),
            build_adjacency(ends[:, 0], ends[:, 1], None, len(ids), directed=False)[0],
            sides=numbers,
            name=self.name,
            notes=self.notes,
            reading=Reading(sides=self.reading.sides),
            dataset=Dataset(kinds, ends, types, edge_times=known["time"].to_numpy()),
        )

    def as_written(self, lists: pl.DataFrame, cutoff: float) -> pl.DataFrame:
        """Return a cutoff's lists in the examples' order and words, given the ids of their ends."""
        own = self.written.select(row=pl.int_range(pl.len()), source=self.sources)
        own = own.filter(self.cutoffs == cutoff).join(lists, "source", maintain_order="left_right")
        values = own["target"].str.slice(len(self.column) + 1).alias(self.column)
        more = (
            c.alias(c.name + "_" * (c.name in (*self.written.columns, self.column)))
            for c in own[:, 3:]
        )
        return self.written[own["row"]].hstack([values, *more])
