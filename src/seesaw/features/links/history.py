"""Columns that describe a pair by the events before its cutoff, and by no others."""

from functools import cached_property

import numpy as np

from seesaw.arrays import Array
from seesaw.data.dataset import ALWAYS
from seesaw.data.events import NO_WINDOWS, EventIndex, usual_gap, windows_from
from seesaw.data.times import clock, cutoffs_of
from seesaw.features.encoders import quick_log
from seesaw.features.links.known import SOURCE, Links, Pairs
from seesaw.features.named import Columns, Neighbourhoods
from seesaw.kernels.cutoffs import is_known
from seesaw.kernels.events import NEVER, RECENT, describe_runs, describe_shared

COUNT, FIRST_AGE, LAST_AGE = range(3)  # the first columns that describe a run


_FADING = 1 / np.arange(1, 21)[:, None] ** np.array([0, 1, 3])  # over the latest partners


class Runs(EventIndex):
    """Links under keys, each with its other end and perhaps a value."""

    def __init__(
        self, keys: Array, times: Array, others: Array, values: Array | None = None
    ) -> None:
        super().__init__(keys, times, others)
        self.others = others[self.rows]
        self.values = None if values is None else np.append(values[self.rows], 0)

    def described(self, keys: Array, cutoffs: Array, unit: float, windows: Array) -> Array:
        """Return the columns of `describe_runs`, and any last value and mean of the latest."""
        out = np.empty((len(keys), 2 + len(RECENT) + len(windows)), np.float32)
        describe_runs(self.starts, self.times, self.runs(keys), cutoffs, unit, windows, out)
        if self.values is None:
            return out
        places = self.last(keys, cutoffs, 5)
        means = self.values[places].sum(axis=1) / np.maximum((places >= 0).sum(axis=1), 1)
        return np.column_stack([out, self.values[places[:, 0]], means]).astype(np.float32)


def time_scales(events: Pairs, count: int) -> tuple[float, Array]:
    """Return the usual time between a source's events, and windows from that up to months of it."""
    assert events.times is not None
    gap = usual_gap(events.ends[:, SOURCE], events.times) or 1.0
    return gap, windows_from(gap, events.times, count)


class PairHistory:
    """The events of pairs, of their ends and of their shared partners."""

    def __init__(
        self,
        links: Links,
        unit: float,
        windows: Array = NO_WINDOWS,
        attributes: Array | None = None,
    ) -> None:
        assert links.records.times is not None
        self.links, self.unit, self.windows, self.attributes = links, unit, windows, attributes
        self._times, (self._sources, self._targets) = links.records.times, links.records.ends.T
        self._now = np.nextafter(self._times.max(initial=ALWAYS), np.inf)

    def cutoffs(self, pairs: Pairs) -> Array:
        """Return each pair's cutoff. One that has none comes just after the last event."""
        given = np.full(len(pairs), np.inf) if pairs.times is None else cutoffs_of(pairs.times)
        return np.where(np.isinf(given), self._now, given)

    def _pair_keys(self, sources: Array, targets: Array) -> Array:
        return np.asarray(sources.astype(np.int64) * self.links.nodes + targets)

    @cached_property
    def _of_pairs(self) -> Runs:
        keys = self._pair_keys(self._sources, self._targets)
        return Runs(keys, self._times, self._targets, self.links.values)

    def _of_ends(self, rows: Array | slice, values: Array | None = None) -> Runs:
        """Return these records under twice each end's row, plus 1 where they come in."""
        sources, targets = self._sources[rows], self._targets[rows]
        keys, others = np.append(2 * sources, 2 * targets + 1), np.append(targets, sources)
        return Runs(
            keys,
            np.tile(self._times[rows], 2),
            others,
            None if values is None else np.tile(values, 2),
        )

    @cached_property
    def _of_nodes(self) -> Runs:
        return self._of_ends(slice(None), self.links.values)

    @cached_property
    def _of_new_partners(self) -> Runs:
        return self._of_ends(self._of_pairs.rows[self._of_pairs.starts[:-1]])

    @cached_property
    def _of_contacts(self) -> Runs:
        """Every event under each of its ends, whichever way it went."""
        ends, others = (
            np.append(self._sources, self._targets),
            np.append(self._targets, self._sources),
        )
        return Runs(ends, np.tile(self._times, 2), others)

    @cached_property
    def _partners(self) -> tuple[Array, Array, Array, Array, Array]:
        contacts, nodes = self._of_contacts, self.links.nodes
        ends = np.repeat(contacts.keys, np.diff(contacts.starts))
        runs = Runs(self._pair_keys(ends, contacts.others), contacts.times, contacts.others)
        (owners, partners), met = np.divmod(runs.keys, nodes), runs.times[runs.starts[:-1]]
        indptr = np.searchsorted(owners, np.arange(nodes + 1))
        return indptr, partners, runs.starts, runs.times, met[np.lexsort((met, owners))]

    @cached_property
    def _of_relations(self) -> list[Runs]:
        relations = self.links.records.relations
        return [
            Runs(self._typed(keys, relations), self._times, self._targets)
            for keys in self._keys(self.links.records)
        ]

    def _keys(self, pairs: Pairs) -> list[Array]:
        sources, targets = pairs.ends.T
        return [sources, targets, self._pair_keys(sources, targets)]

    def _typed(self, keys: Array, relations: Array) -> Array:
        return np.asarray(keys * self.links.relations + relations)

    def of_pair(self, pairs: Pairs, windows: Array = NO_WINDOWS) -> list[Array]:
        """Describe the events from each source to its target, and those back."""
        now, ways = self.cutoffs(pairs), (pairs.ends.T, pairs.ends.T[::-1])
        return [
            self._of_pairs.described(self._pair_keys(*way), now, self.unit, windows) for way in ways
        ]

    def of_node(self, nodes: Array, cutoffs: Array, windows: Array = NO_WINDOWS) -> list[Array]:
        """Describe each node's events out, and those in."""
        return [
            self._of_nodes.described(2 * nodes + way, cutoffs, self.unit, windows) for way in (0, 1)
        ]

    def shared(self, pairs: Pairs) -> Array:
        """Return the columns of `describe_shared`."""
        out, ends = np.zeros((len(pairs), 4)), np.ascontiguousarray(pairs.ends, np.int64)
        describe_shared(*self._partners, ends, self.cutoffs(pairs), self.unit, out)
        return out

    def _known(self, nodes: Array, cutoffs: Array) -> Array:
        """Return the nodes' attributes where they were known by then, and otherwise zeros."""
        known_at = self.links.known_at
        if self.attributes is None:
            return np.empty((len(nodes), 0), np.float32)
        seen = is_known(np.inf if known_at is None else known_at[nodes], cutoffs)
        return np.asarray(self.attributes[np.where(seen, nodes, 0)] * seen[:, None])

    def totals(self, pairs: Pairs, *, has_dates: bool) -> Columns:
        """Describe the pair both ways, each end, the partners that they share, and the clock."""
        now, windows, unit = self.cutoffs(pairs), self.windows, self.unit
        of_pair = self.of_pair(pairs, windows)
        columns = {"pair's events": np.hstack(of_pair), "shared partners": self.shared(pairs)}
        for side, end in enumerate(("source", "target")):
            nodes = pairs.ends[:, side]
            of_node = self.of_node(nodes, now, windows)
            new = [
                self._of_new_partners.described(2 * nodes + way, now, unit, windows[-2:])
                for way in (0, 1)
            ]
            # How much of what this end did lately was with the other end.
            counts, shares = [COUNT, *range(2 + len(RECENT), 2 + len(RECENT) + len(windows), 2)], []
            for way, together in enumerate(of_pair[:: -1 if side else 1]):
                shares.append(together[:, counts] / (1 + of_node[way][:, counts]))
                shares.append(new[way][:, :1] / (1 + of_node[way][:, :1]))
            recent = np.append(self._of_contacts.others, -1)[self._of_contacts.last(nodes, now, 20)]
            is_other = recent == pairs.ends[:, 1 - side, None]
            columns[f"{end}'s events"] = np.hstack(of_node)
            columns[f"{end}'s new partners"] = np.hstack(new)
            columns[f"{end}'s shares"] = np.hstack(shares)
            columns[f"{end}'s latest partners"] = is_other @ _FADING
        source, target = (self._known(nodes, now) for nodes in pairs.ends.T)
        alike = source * target
        columns["attributes"] = np.hstack([source, target, alike, alike.sum(axis=1, keepdims=True)])
        if self.links.relations > 1:
            keys = (self._typed(own, pairs.relations) for own in self._keys(pairs))
            typed = zip(self._of_relations, keys, strict=True)
            columns["relation's events"] = np.hstack(
                [runs.described(own, now, unit, windows[-2:]) for runs, own in typed]
            )
        return _logged(columns | self._context(pairs, has_dates=has_dates))

    def _context(self, pairs: Pairs, *, has_dates: bool) -> Columns:
        """Return how busy the log has just been, the relation, and the time of day and week."""
        now, times, relations = self.cutoffs(pairs)[:, None], self._times, self.links.relations
        busy = np.searchsorted(times, now) - np.searchsorted(times, now - self.windows[:3])
        columns = {"all events": busy}
        if relations > 1:
            columns["relation"] = pairs.relations[:, None] % 16 == np.arange(min(relations, 16))
        if has_dates:
            columns["clock"] = clock(now)
        return columns

    def neighbourhoods(self, pairs: Pairs, count: int, *, has_dates: bool) -> Neighbourhoods:
        now, contacts, edges = self.cutoffs(pairs), self._of_contacts, len(self._times)
        ends = [
            np.hstack([*self.of_node(nodes, now, self.windows[::2]), self._known(nodes, now)])
            for nodes in pairs.ends.T
        ]
        places = np.stack([contacts.last(nodes, now, count) for nodes in pairs.ends.T], axis=1)
        is_there = places >= 0
        others, times, order = (
            np.append(a, -1)[places] for a in (contacts.others, contacts.times, contacts.rows)
        )
        marks = {
            "is there": is_there,
            "age": np.log1p(np.clip((now[:, None, None] - times) / self.unit, 0, NEVER)),
            "comes in": order >= edges,
            "is with the other end": others == pairs.ends[:, ::-1, None],
            "is with a shared partner": (others[..., None] == others[:, ::-1, None]).any(axis=3),
        }
        if self.links.values is not None:
            marks["value"] = quick_log(np.append(self.links.values, 0)[order % max(edges, 1)])
        if self.links.relations > 1:
            relations = np.append(self.links.records.relations, 0)[order % max(edges, 1)]
            marks["is of the relation"] = relations == pairs.relations[:, None, None]
        own = {"pair's events": np.hstack(self.of_pair(pairs))}
        return Neighbourhoods(
            _logged(own | self._context(pairs, has_dates=has_dates)),
            _logged({"events and attributes": np.stack(ends, axis=1)}),
            {name: (mark.astype(np.float32) * is_there)[..., None] for name, mark in marks.items()},
        )


def _logged(columns: Columns) -> Columns:
    return {name: quick_log(np.asarray(own, np.float32)) for name, own in columns.items()}
