"""Means along paths of types, of attributes, of edge columns and of out-of-fold labels.

A path is a tuple of places in `View.arcs`, and starts at the node that is described. Training
labels choose the paths, by a beam search on the leave-one-out error of a ridge regression.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix
from seesaw.features.diffusion import out_of_fold, placed, weighted_means
from seesaw.features.reduction import fit_projection
from seesaw.features.view import ANY, View
from seesaw.kernels.products import times
from seesaw.store.bundles import Bundle, grouped

ATTRIBUTES, EDGES, LABELS = range(3)  # what is averaged at a path's end
Path = tuple[int, ...]

_BEAM = 8
_MOST_TO_CHOOSE_BY = 4000  # training nodes
_MOST_NAMED = 64  # nodes of a kind with no attributes, for each to get a column of its own
_LEAST_GAIN = 0.01


def fit_sources(view: View, attributes: Matrix, width: int) -> dict[str, Array]:
    """Return, for each kind, the map of its own columns to a few dense ones, or else its nodes."""
    arrays: dict[str, Array] = {}
    for kind in range(len(view.kinds)):
        rows = np.flatnonzero(view.node_kinds == kind)
        own = attributes[rows] if view.has_attributes and len(rows) else np.empty((1, 0))
        spread = own.max(axis=0) - own.min(axis=0)
        if len(varied := np.flatnonzero(spread.toarray() if sp.issparse(spread) else spread)):
            projection = fit_projection(own[:, varied], width)
            arrays |= grouped(str(kind), {"columns": varied, "projection": projection})
        elif len(rows) <= _MOST_NAMED and view.has_types:
            arrays |= grouped(str(kind), {"nodes": rows})
    return arrays


@dataclass(frozen=True)
class Walker:
    """Computes the block of columns for a path and what is averaged at its end."""

    view: View
    attributes: Matrix
    sources: Bundle  # from `fit_sources`
    origin: Array | None  # each node's row in training
    train: Array
    targets: Array
    prior: Array

    @cached_property
    def _arcs(self) -> list[tuple[int, int, Matrix]]:
        return [
            (a.destination_kind, a.source_kind, self.view.mean_over(a)) for a in self.view.arcs()
        ]

    def onward(self, kinds: set[int]) -> Iterator[tuple[int, int]]:
        """Yield each step that can leave nodes of these kinds, with the kind that it reaches."""
        for place, (destination, source_kind, _) in enumerate(self._arcs):
            if destination in kinds or ANY in (destination, *kinds):
                yield place, source_kind

    def block(self, path: Path, source: int, kind: int, rows: Array) -> Array:
        """Return the columns of these nodes, for a path that ends at nodes of this kind."""
        if source == LABELS:
            return self._labels(path, rows)
        values = self._edge_summaries[kind] if source == EDGES else self._attributes[kind]
        return self._along(path, values, rows) if values.shape[1] else values[rows]

    def _along(self, path: Path, values: Array, rows: Array) -> Array:
        for step in path[:0:-1]:
            values = times(self._arcs[step][2], values)
        return times(self._arcs[path[0]][2][rows], values) if path else values[rows]

    @cached_property
    def _attributes(self) -> dict[int, Array]:
        view, found = self.view, {}
        for kind in range(len(view.kinds)):
            own, rows = self.sources.group(str(kind)), np.flatnonzero(view.node_kinds == kind)
            if "projection" in own:
                values = self.attributes[rows][:, own["columns"]] @ own["projection"]
            else:
                old = rows if self.origin is None else self.origin[rows]
                values = old[:, None] == own.get("nodes", np.empty(0))
            found[kind] = np.zeros((view.nodes, values.shape[1]), np.float32)
            found[kind][rows] = values
        return found | {ANY: found[int(np.argmax([each.shape[1] for each in found.values()]))]}

    @cached_property
    def _edge_summaries(self) -> dict[int, Array]:
        """For each kind: the count of each relation's edges, and their columns' mean and range."""
        view, found = self.view, {kind: list[Array]() for kind in range(len(self.view.kinds))}
        for arcs in view.arcs():
            values, count = (
                view.channels[arcs.edges],
                np.bincount(arcs.destinations, None, view.nodes),
            )
            sums, low, high = (
                np.full((view.nodes, values.shape[1]), x) for x in (0.0, np.inf, -np.inf)
            )
            for combine, into in ((np.add, sums), (np.minimum, low), (np.maximum, high)):
                combine.at(into, arcs.destinations, values)
            means, amounts = sums / np.maximum(count, 1)[:, None], sums[:, ::-1][:, : view.amounts]
            summary = np.nan_to_num(
                np.column_stack([count, means, amounts, low, high]), posinf=0, neginf=0
            )
            summary = np.copysign(np.log1p(np.abs(summary)), summary).astype(np.float32)
            for kind in found if arcs.destination_kind == ANY else [arcs.destination_kind]:
                found[kind].append(summary)
        none = np.empty((view.nodes, 0), np.float32)
        return {kind: np.hstack([none, *parts]) for kind, parts in found.items()} | {ANY: none}

    def _labels(self, path: Path, rows: Array) -> Array:
        """Return the mean training label. A training node sees only those outside its own fold."""
        nodes, train, targets = self.view.nodes, self.train, self.targets
        found = np.empty((len(rows), targets.shape[1] + 1), np.float32)
        for asked, is_used in out_of_fold(rows, train):
            start = placed(targets[is_used], train[is_used], nodes) * (
                len(train) / max(is_used.sum(), 1)
            )
            reached = self._along(path, start, rows[asked])
            found[asked] = np.column_stack(
                [weighted_means(reached, self.prior, 0.01), reached[:, -1] > 0]
            )
        return found


def choose_paths(
    walker: Walker, hops: int, most: int, advance: Callable[[float], None]
) -> tuple[list[tuple[Path, int, int]], Array]:
    """Return each chosen block's path, source and last kind, and the share of error it explains.

    A node's own blocks and those one hop away are all kept, and the `most` best of the others.
    """
    some = np.sort(np.random.default_rng(0).permutation(len(walker.train))[:_MOST_TO_CHOOSE_BY])
    rows, targets = walker.train[some], walker.targets[some]
    labelled = set(walker.view.node_kinds[walker.train].tolist()) - {-1}
    gains: dict[tuple[Path, int, int], float] = {}

    def judged(path: Path, kind: int, inherited: float) -> float:
        sources = [ATTRIBUTES] + [EDGES] * (len(path) < 2)
        sources += [LABELS] * bool(path and kind in (*labelled, ANY))
        own = {}
        for source in sources:
            if (block := walker.block(path, source, kind, rows)).size and np.ptp(
                block, axis=0
            ).any():
                own[path, source, kind] = _gain(block, targets)
        gains.update(own)
        return (
            max(own.values(), default=inherited)
            if len(path) > 1
            else max([inherited, *own.values()])
        )

    beam = [(judged((), kind, 0.0), Path(), kind) for kind in sorted(labelled)]
    for hop in range(hops):
        longer = {
            (*path, step): (gain, source_kind)
            for gain, path, kind in beam
            for step, source_kind in walker.onward({kind})
        }
        beam = [(judged(path, kind, gain), path, kind) for path, (gain, kind) in longer.items()]
        beam = sorted(beam, key=lambda each: -each[0])[:_BEAM]
        advance((hop + 1) / (hops + 1))
    far = sorted((key for key in gains if len(key[0]) > 1), key=lambda key: -gains[key])[:most]
    chosen = [key for key in gains if len(key[0]) < 2 or (key in far and gains[key] > _LEAST_GAIN)]
    return chosen, np.array([gains[key] for key in chosen])


def _gain(block: Array, targets: Array) -> float:
    """Return the share of the targets' variance that a ridge regression explains, left one out."""
    centred, residuals = block - block.mean(axis=0), targets - targets.mean(axis=0)
    axes, sizes, _ = np.linalg.svd(centred.astype(np.float64), full_matrices=False)
    kept = sizes**2 / (sizes**2 + 0.1 * np.mean(sizes**2) + 1e-30)
    leverage = np.square(axes) @ kept + 1 / len(block)
    errors = (residuals - (axes * kept) @ (axes.T @ residuals)) / (1 - leverage).clip(1e-3)[:, None]
    return float(1 - np.square(errors).sum() / max(np.square(residuals).sum(), 1e-30))
