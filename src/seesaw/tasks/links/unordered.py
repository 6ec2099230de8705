"""Unordered pairs of nodes: drawing unlinked ones, and the two sides of a bipartite graph."""

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, row_of_entries, unique
from seesaw.errors import SeesawError
from seesaw.features.links.known import ANY_KIND
from seesaw.kernels.walks import draw_walks, make_walker
from seesaw.notes import Message


def pair_codes(pairs: Array, nodes: int) -> Array:
    """Return one number for each unordered pair."""
    codes: Array = pairs.min(axis=1).astype(np.int64) * nodes + pairs.max(axis=1)
    return codes


def only_pairs(adjacency: Sparse, kept: Array) -> Sparse:
    visible, nodes = adjacency.copy(), adjacency.shape[0]
    stored = np.column_stack([row_of_entries(visible), visible.indices])
    visible.data *= np.isin(pair_codes(stored, nodes), pair_codes(kept, nodes))
    return as_csr(visible)


def two_sides(both_ways: Sparse, columns: Array | None) -> Array | None:
    """0 or 1 for each linked node of a bipartite graph.

    `columns` are the sides by the edge list, if its two columns share no id. Otherwise the edges
    must prove them: a tree, or a graph in pieces, has two colours by accident.
    """
    from scipy.sparse.csgraph import connected_components

    if columns is not None:
        return columns
    linked, nodes = np.diff(both_ways.indptr) > 0, both_ways.shape[0]
    # Two copies of the graph with the edges crossing over fall apart if it is bipartite.
    doubled = sp.block_array([[None, both_ways], [both_ways, None]])
    piece = connected_components(doubled, directed=False)[1]
    ours, first = piece[:nodes], int(linked.argmax())
    is_whole = np.isin(ours[linked], [piece[first], piece[nodes + first]]).all()
    if piece[first] == piece[nodes + first] or not is_whole or both_ways.nnz <= 2 * linked.sum():
        return None
    return np.where(linked, ours != piece[first], ANY_KIND).astype(np.int8)


def random_pairs(nodes: int, sides: Array | None, count: int, rng: np.random.Generator) -> Array:
    if sides is None:
        return rng.integers(nodes, size=(count, 2))
    return np.column_stack([rng.choice(np.flatnonzero(sides == side), count) for side in (0, 1)])


def non_edges(
    edges: Array, nodes: int, sides: Array | None, count: int, rng: np.random.Generator
) -> Array:
    """Distinct, uniformly drawn pairs that are not edges."""
    possible = nodes * (nodes - 1) // 2
    if sides is not None:
        possible = int(np.sum(sides == 0)) * int(np.sum(sides == 1))
    if possible - len(edges) < count:
        raise SeesawError(
            Message(
                "Link prediction needs {count:,} unlinked pairs to score against, and this graph "
                "has {free:,}. Drop its weakest edges first, or predict a `label`.",
                count=count,
                free=possible - len(edges),
            )
        )
    taken, found = pair_codes(edges, nodes), np.empty(0, np.int64)
    while len(found) < count:
        # Enough draws for the share of pairs that is still free, so dense graphs end quickly too.
        draws = 2 * (count - len(found)) * possible // (possible - len(edges) - len(found))
        pairs = unlinked(random_pairs(nodes, sides, draws, rng), taken, nodes)
        found = unique(found, pair_codes(pairs, nodes))
    return np.column_stack(np.divmod(rng.choice(found, count, replace=False), nodes))


def near_non_edges(
    both_ways: Sparse, beside: Array, edges: Array, is_bipartite: bool, rng: np.random.Generator
) -> Array:
    """Hard negatives: an end of each pair in `beside`, and where a short walk from it ends."""
    nodes, starts = both_ways.shape[0], rng.permuted(beside, axis=1)[:, 0]
    steps = 3 if is_bipartite else 2
    walks = draw_walks(
        make_walker(both_ways), np.tile(starts, 3), steps + 1, int(rng.integers(2**62))
    )
    pairs = walks[walks[:, -1] >= 0][:, [0, -1]].astype(np.int64)
    return unlinked(pairs, pair_codes(edges, nodes), nodes)[: len(beside)]


def unlinked(pairs: Array, taken: Array, nodes: int) -> Array:
    """Return those pairs of two different nodes whose codes are not `taken`."""
    kept: Array = pairs[(pairs[:, 0] != pairs[:, 1]) & ~np.isin(pair_codes(pairs, nodes), taken)]
    return kept
