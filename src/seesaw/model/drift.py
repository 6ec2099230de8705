"""A summary of the data of training, and warnings where new data is unlike it."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, cast

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, unique
from seesaw.data.columns import as_text
from seesaw.data.examples.base import Examples
from seesaw.data.graph import Graph
from seesaw.data.table import Table
from seesaw.errors import a_few
from seesaw.features.attributes import Block, block_values, require_columns
from seesaw.features.preprocessing import Preprocessing
from seesaw.model.faults import histories_of, label_lag
from seesaw.model.histories import GRAVE, History, is_other_unit
from seesaw.notes import Note
from seesaw.numerals import written
from seesaw.remote import edges_of
from seesaw.tasks.target import Target

_MOST_ROWS, _MOST_CELLS = 5000, 5_000_000
_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_LEAST_CHANGE = 0.25  # in a share of the cells; less is taken for ordinary change over time
_SURPRISE = 2.5  # Kolmogorov and Smirnov's statistic, which chance passes once in 100,000 columns
_MOST_WARNINGS = 10
_LEAST_NEW_NODES = 10  # fewer may differ from the old ones by chance
_FEATURES, _WEIGHTS = "the features", "the edge weights"


@dataclass(frozen=True)
class Summary:
    """One column, in a few numbers."""

    cells: int
    blank: float  # the share of the cells
    unseen: float = 0.0  # the share of the filled cells of which the encoder knows nothing
    # Quantiles of the numbers other than 0, and the share of those numbers up to each.
    points: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    numbers: int = 0


@dataclass(frozen=True)
class _Column:
    """A sample of one column of a graph."""

    name: str  # as a message shows it
    is_blank: Array
    numbers: Array = field(default_factory=lambda: np.empty(0))  # sorted, finite and not 0
    unseen: pl.Series = field(default_factory=pl.Series)
    may_be_blank: bool = False  # as for new nodes, which no table may list yet

    def summary(self) -> Summary:
        count, filled = len(self.numbers), max(int(np.sum(~self.is_blank)), 1)
        points = self.numbers[[int(level * count) for level in _LEVELS] if count else []]
        blank, unseen = float(self.is_blank.mean()), len(self.unseen) / filled
        shares = self.shares_up_to(points).tolist()
        return Summary(len(self.is_blank), blank, unseen, points.tolist(), shares, count)

    def shares_up_to(self, points: Any) -> Array:
        # A little above each point, so that rounding in a file moves no tie across it.
        above = points + 1e-6 * np.abs(points)
        return np.asarray(np.searchsorted(self.numbers, above, "right") / max(len(self.numbers), 1))


@dataclass(frozen=True)
class Profile:
    """What the data of training looked like."""

    columns: dict[str, Summary] = field(default_factory=dict)
    mean_degree: float | None = None  # None if no method reads the edges
    is_recorded: bool = True  # a model that was first saved in format 1 has no profile
    edge_columns: dict[str, Summary] = field(default_factory=dict)
    types: list[str] = field(default_factory=list)  # the kinds of nodes and types of edges
    histories: dict[str, History] = field(default_factory=dict)  # of a database's tables, or a log
    label_lag: float | None = None  # how far a log's labels trailed it

    @classmethod
    def of(
        cls,
        examples: Examples,
        preprocessing: Preprocessing,
        target: Target | None,
        *,
        reads_edges: bool,
    ) -> "Profile":
        histories = histories_of(examples, preprocessing)
        if (graph := examples.graph) is None:
            return cls(histories=histories)
        sampled = _columns(graph, preprocessing, np.arange(graph.num_nodes), reads_edges)
        columns = {column.name: column.summary() for column in sampled}
        of_edges = {column.name: column.summary() for column in _of_edges(graph, preprocessing)}
        degree = float(graph.degrees.mean()) if reads_edges else None
        lag = label_lag(examples.table, target) if target else None
        return cls(columns, degree, True, of_edges, _types(graph), histories, lag)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Profile":
        columns, of_edges = (
            {name: Summary(**summary) for name, summary in stored.get(key, {}).items()}
            for key in ("columns", "edge_columns")
        )
        histories = {n: History.from_json(own) for n, own in stored.get("histories", {}).items()}
        parts: dict[str, Any] = {
            "columns": columns,
            "edge_columns": of_edges,
            "histories": histories,
        }
        return cls(**stored | parts)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def warnings(self, graph: Graph, preprocessing: Preprocessing, origin: Array) -> list[Note]:
        """Return a warning for each way in which the graph is unlike the graph of training.

        `origin` has -1 for each new node. Those are also judged apart, as the old could hide them.
        """
        if not self.is_recorded:
            return []
        every, new, changes = np.arange(graph.num_nodes), np.flatnonzero(origin < 0), {}
        for column in _columns(graph, preprocessing, every, self.mean_degree is not None):
            changes[column.name] = _change(self.columns.get(column.name), column)
        if _LEAST_NEW_NODES <= len(new) < len(every):
            for column in _columns(graph, preprocessing, new, reads_edges=False):
                then = self.columns.get(column.name)
                apart = replace(
                    column, name=f"{column.name}, among the new nodes,", may_be_blank=True
                )
                both = filter(None, (changes[column.name], _change(then, apart)))
                changes[column.name] = max(both, key=lambda note: note.is_fault, default=None)
        for column in _of_edges(graph, preprocessing):
            changes[column.name] = _change(self.edge_columns.get(column.name), column)
        found = sorted(filter(None, changes.values()), key=lambda note: not note.is_fault)
        if more := found[_MOST_WARNINGS:]:
            template = "{count:,} more columns are unlike those of training."
            found[_MOST_WARNINGS:] = [Note.warning("more-drift", template, count=len(more))]
        if self.types and (strange := sorted(set(_types(graph)) - set(self.types))):
            template = (
                "training had no type {names}, so those nodes or edges count for little. If a "
                "file's name gives its type, give it the name that it had in training."
            )
            assert graph.dataset is not None
            kinds = graph.dataset.node_types, graph.dataset.edge_types
            is_grave = any(own.is_in(strange).sum() > _LEAST_CHANGE * len(own) for own in kinds)
            found.append(_maker(is_grave)("unseen-types", template, names=a_few(strange)))
        degree = float(graph.degrees.mean())
        if self.mean_degree and not 0.5 <= degree / self.mean_degree <= 2:
            found.append(
                Note.warning(
                    "other-degrees",
                    "the mean degree is {now}, and in training it was {then}. Check that "
                    "these are all the edges, and of the same kind.",
                    now=written(degree, 3),
                    then=written(self.mean_degree, 3),
                )
            )
        return found


def _is_clear(change: float, first: int, second: int) -> bool:
    """Return whether a share differs much between samples of these sizes, and not by chance."""
    noise = _SURPRISE * np.sqrt(1 / max(first, 1) + 1 / max(second, 1))
    return bool(change > max(_LEAST_CHANGE, min(noise, 0.9)))


def _maker(is_grave: bool) -> Callable[..., Note]:
    """A small change may be real, and the model's answers still right."""
    return Note.fault if is_grave else Note.warning


def _change(then: Summary | None, column: _Column) -> Note | None:
    if then is None:
        return None
    now, name = column.summary(), column.name
    # One share needs far less evidence than the largest gap between two distributions.
    sizes = 16 * now.cells, 16 * then.cells
    if _is_clear(now.blank - then.blank, *sizes):
        template = "{name} is blank for {now:.0%} of its cells, against {then:.0%} in training."
        make = _maker(now.blank - then.blank > GRAVE and not column.may_be_blank)
        return make("went-blank", template, name=name, now=now.blank, then=then.blank)
    if _is_clear(now.unseen - then.unseen, *sizes):
        return _maker(now.unseen - then.unseen > GRAVE)(
            "unseen-values",
            "{now:.0%} of {name} is values that the model does not know, such as {some}.",
            name=name,
            now=now.unseen,
            some=a_few(column.unseen.unique(maintain_order=True), 3),
        )
    if then.numbers and not now.numbers and _is_clear(then.numbers / then.cells, *sizes):
        template = "{name} holds nothing but zeros and blanks, unlike in training."
        return Note.warning("went-blank", template, name=name)
    if now.numbers and then.numbers:
        distance = np.abs(column.shares_up_to(np.array(then.points)) - then.shares).max()
        # Below the lowest point, a column of one value has no share to lose.
        below = column.shares_up_to(np.array(then.points[0] - 1e-3 * abs(then.points[0])))
        if _is_clear(max(distance, float(below) - _LEVELS[0]), now.numbers, then.numbers):
            return _maker(is_other_unit(now.points[1:4], then.points[1:4]))(
                "other-scale",
                "the typical value of {name} is {now[2]} (most from {now[0]} to "
                "{now[4]}), and in training it was {then[2]} (from {then[0]} to "
                "{then[4]}). Check its unit.",
                name=name,
                now=list(map(written, now.points)),
                then=list(map(written, then.points)),
            )
    return None


def _columns(
    graph: Graph, preprocessing: Preprocessing, rows: Array, reads_edges: bool
) -> Iterator[_Column]:
    yield from _of_table(graph.node_table, preprocessing, rows[_sample(len(rows), _MOST_ROWS)])
    if reads_edges and (weights := edges_of(graph.adjacency).sample.data).size:
        yield _numbers(_WEIGHTS, weights[_sample(len(weights), _MOST_ROWS)])


def _of_table(table: Table, preprocessing: Preprocessing, rows: Array) -> Iterator[_Column]:
    for block in preprocessing.blocks or preprocessing.other_blocks:
        if block.model:
            yield _cells(table, block.columns[0], rows)
        elif block.source != "degrees":
            yield from _block_columns(block, table, rows)
    encoded = [column for block in preprocessing.blocks for column in block.columns]
    if preprocessing.raw and preprocessing.raw.name not in encoded:
        yield _cells(table, preprocessing.raw.name, rows)


def _types(graph: Graph) -> list[str]:
    if (dataset := graph.dataset) is None:
        return []
    return sorted({*dataset.node_types.unique(), *dataset.edge_types.unique()} - {""})


def _of_edges(graph: Graph, preprocessing: Preprocessing) -> Iterator[_Column]:
    if (view_encoder := preprocessing.view_encoder) and view_encoder.blocks and graph.dataset:
        rows = unique(_sample(graph.dataset.num_edges, _MOST_ROWS))
        for column in _of_table(graph.edge_table, Preprocessing(view_encoder.blocks), rows):
            yield replace(column, name=f"the edges' {column.name}")


def _sample(count: int, most: int) -> Array:
    return np.arange(count) if count <= most else np.random.default_rng(0).choice(count, most)


def _rows_for(columns: int) -> int:
    return max(_MOST_CELLS // columns, 100)


def _block_columns(block: Block, table: Table, rows: Array) -> Iterator[_Column]:
    if block.source == "number":  # only the sample is parsed, since the table may be wide
        require_columns(table, block.columns)
        rows = rows[_sample(len(rows), _rows_for(len(block.columns)))]
        table, rows = replace(table, frame=table.frame[rows]), np.arange(len(rows))
    values, encoder = block_values(block, table), cast(Any, block.encoder)
    if isinstance(values, pl.Series):
        cells = values.gather(rows)
        if block.source == "text":  # long texts are slow to encode, so fewer stand for them
            share = _MOST_CELLS / 2 / float(cells.str.len_bytes().sum() or 1)
            cells = cells.gather(_sample(len(cells), max(int(share * len(cells)), 100)))
        is_blank = cells.is_null().to_numpy()
        is_known = np.diff(sp.csr_array(encoder.transform(cells)).indptr) > 0
        if cells.dtype == pl.List:
            cells = cells.list.join("|")
        unseen = cells.filter(~is_blank & ~is_known)
        yield _Column(f"column {block.columns[0]!r}", is_blank, unseen=unseen)
        return
    values = values[rows[_sample(len(rows), _rows_for(values.shape[1]))]]
    if block.source == "features":
        # Its columns have no names, so each node's largest value stands for them.
        sizes = abs(values).max(axis=1)
        yield _numbers(_FEATURES, sizes.toarray() if sp.issparse(sizes) else sizes)
        return
    for name, numbers in zip(block.columns, values.T, strict=True):
        column = _numbers(f"column {name!r}", numbers)
        # Dates move on as a matter of course.
        yield _Column(column.name, column.is_blank) if name in block.dates else column


def _cells(table: Table, name: str, rows: Array) -> _Column:
    require_columns(table, [name])
    return _Column(f"column {name!r}", as_text(table.column(name)[rows]).is_null().to_numpy())


def _numbers(name: str, values: Array) -> _Column:
    is_blank = ~np.isfinite(values)
    return _Column(name, is_blank, np.sort(values[~is_blank & (values != 0)]).astype(np.float64))
