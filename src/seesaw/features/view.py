"""A dataset as a method sees it: numbered kinds and relations, encoded edge columns, and times."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, Sparse, as_csr
from seesaw.data.examples.base import Level

ANY = -1  # in place of a kind, for the relation that pools the rarest ones
LABEL_TOTALS = "label totals"  # of a `Past`: each end's count of known labels, and their sums


class Arcs(NamedTuple):
    """One relation in one direction. Its `edges` run from `sources` to `destinations`."""

    destination_kind: int
    source_kind: int
    destinations: Array
    sources: Array
    edges: Array


@dataclass(frozen=True)
class Past:
    """The history of each edge's ends, totalled beforehand in a log that has many more edges."""

    plan: dict[str, Array]  # the windows and the prior that it was totalled with
    columns: dict[str, Array]


@dataclass(frozen=True)
class View:
    kinds: tuple[str, ...]
    node_kinds: Array  # each node's place in `kinds`, or -1 for one that training did not know
    schema: tuple[tuple[int, int], ...]  # the kinds of each relation's sources and targets
    relations: Array  # each edge's place in `schema`, or -1
    ends: Array
    weights: Array | None
    directed: bool
    edge_columns: Matrix | None  # the edges' attributes
    channels: Array  # a few dense columns of those, which end with `amounts` plain numbers
    amounts: int
    node_times: Array | None
    edge_times: Array | None
    # From when each node's attributes are known, if that matters. For a node that no table lists
    # it is never, so that it looks like one whose row is still to come.
    known_at: Array | None
    has_attributes: bool  # whether the nodes have any; if not, degrees stand in
    level: Level = "nodes"
    is_timed: bool = False  # whether each example has a cutoff, and may see only what came before
    # Then these are the examples' labels as perfect scores, with NaN where there is none. A method
    # may read those that are known before an example's cutoff, whatever their split.
    labels: Array | None = None
    label_times: Array | None = None  # when each is known, if that is later than its own time
    past: Past | None = None
    # What a run's methods share. A view that is made of this one starts with none of it.
    memo: dict[str, Any] = field(default_factory=dict, compare=False, init=False, repr=False)

    @property
    def nodes(self) -> int:
        return len(self.node_kinds)

    @property
    def has_types(self) -> bool:
        return len(self.kinds) > 1 or len(self.schema) > 1

    def arcs(self) -> list[Arcs]:
        """Return each relation out and in. They are one if nothing tells its two ends apart."""
        found = []
        for relation, (source, target) in enumerate(self.schema):
            edges = np.flatnonzero(self.relations == relation)
            ends = self.ends[edges]
            if source == target != ANY and not self.directed and self.edge_columns is None:
                found.append(
                    Arcs(source, source, ends.ravel(), ends[:, ::-1].ravel(), edges.repeat(2))
                )
            else:
                found.append(Arcs(source, target, ends[:, 0], ends[:, 1], edges))
                found.append(Arcs(target, source, ends[:, 1], ends[:, 0], edges))
        return found

    def shares(self, arcs: Arcs) -> Array:
        """Return each arc's share of the weight of all those into its destination."""
        weights = np.ones(len(arcs.edges)) if self.weights is None else self.weights[arcs.edges]
        totals = np.bincount(arcs.destinations, weights, self.nodes)
        return np.asarray(weights / np.where(totals > 0, totals, 1)[arcs.destinations])

    def mean_over(self, arcs: Arcs) -> Sparse:
        """Return the matrix that averages over the sources of each node."""
        entries = self.shares(arcs), (arcs.destinations, arcs.sources)
        return as_csr(sp.coo_array(entries, shape=(self.nodes, self.nodes)))

    def with_edges(self, rows: Array) -> Self:
        chosen = ("relations", "ends", "weights", "edge_columns", "channels", "edge_times")
        parts = {name: vars(self)[name][rows] for name in chosen if vars(self)[name] is not None}
        return replace(self, **parts, labels=None, label_times=None, past=None)

    def without_types(self) -> Self:
        one = np.zeros_like(self.node_kinds), ((0, 0),), np.zeros_like(self.relations)
        return replace(self, kinds=("",), node_kinds=one[0], schema=one[1], relations=one[2])

    def without_edge_columns(self) -> Self:
        return replace(self, edge_columns=None, channels=self.channels[:, :0], amounts=0)
