"""Columns that count the typed paths between two nodes, each type weighed by how well it tells.

A *slot* is a node together with one way of reaching it: a relation and a direction. A node's row
of slots says what it is linked to and how, so every count here is a product of two sparse rows.
"""

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, row_of_entries
from seesaw.features.links.factors import Factors, scaled, sizes
from seesaw.features.links.known import SOURCE, TARGET, Links

_PRIOR = 5  # paths that count against each type, so that a rare one is not trusted
_MOST_EXAMPLES = 3000  # links of a relation, from which the types' confidence is measured
_MOST_ENTRIES = 20_000_000
_POWERS = (1, 3)  # of the confidence; under the higher, only the best types count


class TypedPaths:
    """The paths of all types. Saved trees know each count by its place among them."""

    def __init__(self, links: Links) -> None:
        self.links, records, self.ways = links, links.both_ways().records, 2 * links.relations
        (sources, targets), ways = records.ends.T, 2 * records.relations
        codes = np.append(targets * self.ways + ways, sources * self.ways + ways + 1)
        slots, columns = np.unique(codes, return_inverse=True)
        self.slot_nodes, self.slot_ways = np.divmod(slots, self.ways)
        entries = np.ones(len(codes)), (np.append(sources, targets), columns)
        self.slots = as_csr(sp.coo_array(entries, shape=(links.nodes, len(slots))))
        self.slots.data[:] = 1
        self.degrees, self.slot_sizes = sizes(self.slots, 0), sizes(self.slots, 1)
        entries = self.slot_sizes, (self.slot_nodes, self.slot_ways)
        by_way = as_csr(sp.coo_array(entries, shape=(links.nodes, self.ways)))
        # How many paths of each type there are in all, less those that end where they began.
        self._all_paths = (by_way.T @ by_way).toarray() - np.diag(by_way.sum(axis=0))
        self._way_sizes = by_way.sum(axis=0)
        entries = np.ones(len(slots)), (np.arange(len(slots)), self.slot_nodes)
        at_node = as_csr(sp.coo_array(entries, shape=(len(slots), links.nodes)))
        self._meetings = as_csr(at_node @ at_node.T)  # the slots that share a node

    def columns(self, relation: int) -> tuple[list[Factors], list[Array]]:
        """Return a relation's counts of paths, and columns for its sources and for its targets."""
        links = self.links
        ends = [links.candidates(relation, side) for side in (SOURCE, TARGET)]
        known, (left, right) = links.matrix(relation), (self.slots[nodes] for nodes in ends)
        examples = np.random.default_rng(0).permutation(known.nnz)[:_MOST_EXAMPLES]
        pairs = row_of_entries(known)[examples], known.indices[examples]
        scale = known.nnz / max(len(examples), 1)
        paths = [
            *self._direct(relation, left, ends[TARGET], pairs, scale),
            *self._through_one(left, right, pairs, scale),
            *self._through_alike(relation, known, left, right),
        ]
        own = [
            np.column_stack([sizes(known, side), self.degrees[nodes], self._fit(known, side, rows)])
            for side, (nodes, rows) in enumerate(zip(ends, (left, right), strict=True))
        ]
        return paths, [np.asarray(each, np.float32) for each in own]

    def _direct(
        self, relation: int, left: Sparse, targets: Array, pairs: tuple[Array, Array], scale: float
    ) -> list[Factors]:
        """Count the pair's other links, such as the inverse of this one."""
        rows = left[pairs[0]]
        is_hit = self.slot_nodes[rows.indices] == targets[pairs[1]][row_of_entries(rows)]
        support = scale * np.bincount(self.slot_ways[rows.indices[is_hit]], minlength=self.ways)
        confidence = np.minimum(support / (self._way_sizes + _PRIOR), 1)
        confidence[2 * relation : 2 * relation + 1 + self.links.is_symmetric] = 0
        own = as_csr(sp.eye_array(self.links.nodes, format="csr")[targets])
        places = np.arange(len(self.slot_nodes)), self.slot_nodes
        shape = len(self.slot_nodes), self.links.nodes
        steps = (
            sp.csr_array((confidence[self.slot_ways] ** p, places), shape=shape) for p in _POWERS
        )
        return [Factors(left @ step, own) for step in steps]

    def _through_one(
        self, left: Sparse, right: Sparse, pairs: tuple[Array, Array], scale: float
    ) -> list[Factors]:
        """Count the paths of two links."""
        halves = [side[rows] for side, rows in zip((left, right), pairs, strict=True)]
        codes = [
            row_of_entries(h).astype(np.int64) * self.links.nodes + self.slot_nodes[h.indices]
            for h in halves
        ]
        middles, rows = np.unique(np.concatenate(codes), return_inverse=True)
        first, second = (
            sp.csr_array(
                (np.ones(len(own)), (own, self.slot_ways[half.indices])), (len(middles), self.ways)
            )
            for own, half in zip(np.split(rows, [len(codes[0])]), halves, strict=True)
        )
        support = scale * (first.T @ second).toarray()
        confidence = np.minimum(support / (self._all_paths + _PRIOR), 1)
        slots = row_of_entries(self._meetings), self._meetings.indices
        weights = confidence[self.slot_ways[slots[0]], self.slot_ways[slots[1]]]
        damping = self.degrees[self.slot_nodes[slots[0]]] ** -0.5  # a hub joins nearly everything
        found = []
        for values in (*(weights**power for power in _POWERS), weights * damping):
            step = sp.csr_array(
                (values, *(self._meetings.indices, self._meetings.indptr)), self._meetings.shape
            )
            found.append(Factors(left @ as_csr(step), right))
        return found

    def _through_alike(
        self, relation: int, known: Sparse, left: Sparse, right: Sparse
    ) -> list[Factors]:
        """Count the paths of three links on which one end is swapped for a node that is like it.

        Two nodes are alike by the slots that they share: those of this relation, or all others.
        """
        rarity, is_own = self.slot_sizes**-0.25, self.slot_ways // 2 == relation
        found = []
        for is_kept in (is_own, ~is_own):
            first, second = (
                _unit_rows(scaled(side, columns=rarity * is_kept)) for side in (left, right)
            )
            for power in (0, 1):
                shares = scaled(known, columns=np.maximum(sizes(known, 1), 1) ** -power)
                found.append(Factors(first, _bounded(as_csr(shares.T), first)))
                shares = scaled(known, rows=np.maximum(sizes(known, 0), 1) ** -power)
                found.append(Factors(_bounded(shares, second), second))
        return found

    def _fit(self, known: Sparse, side: int, slots: Sparse) -> Array:
        """Return how often nodes with a node's other ways of being linked stand on this side."""
        ways = as_csr(
            sp.coo_array(
                (slots.data, (row_of_entries(slots), self.slot_ways[slots.indices])),
                (slots.shape[0], self.ways),
            )
        )
        ways.data[:] = 1
        shares = ((sizes(known, side) > 0) @ ways) / (sizes(ways, 1) + _PRIOR)
        return np.asarray(ways @ shares / np.maximum(sizes(ways, 0), 1))


def _unit_rows(matrix: Sparse) -> Sparse:
    matrix = as_csr(matrix)
    return scaled(matrix, rows=(matrix**2).sum(axis=1).clip(1e-12) ** -0.5)


def _bounded(shares: Sparse, rows: Sparse) -> Sparse:
    """Return `shares @ rows`, from an even sample of the shares if that would be too large."""
    work = min(
        float(sizes(rows, 0)[shares.indices].sum(dtype=np.float64)), shares.shape[0] * rows.shape[1]
    )
    if (every := int(work // _MOST_ENTRIES) + 1) > 1:
        shares = shares.copy()
        shares.data *= every * (np.arange(shares.nnz) % every == 0)
        shares.eliminate_zeros()
    return as_csr(shares @ rows)
