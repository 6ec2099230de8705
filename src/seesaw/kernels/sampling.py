"""Subgraph samplers.

Each returns the subgraph's CSR `indptr` and `indices`, and `entries`, which gives the position of
each of its edges in the whole graph's CSR arrays. `place` is scratch space. It must hold -1 for
every node, and is left that way.
"""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.draws import advance, below, stream
from seesaw.kernels.jit import kernel


@kernel
def sample_neighbours(
    indptr: Array, indices: Array, roots: Array, hops: int, fanout: int, seed: int, place: Array
) -> tuple[Array, Array, Array, Array]:
    """Sample as GraphSAGE does, and return the nodes (roots first), indptr, indices and entries.

    Each node within `hops` - 1 of a root gets up to `fanout` of its edges, without replacement.
    """
    nodes = [np.int32(root) for root in roots]
    place[roots] = np.arange(len(roots))
    entries = [np.int32(0) for _ in range(0)]
    ends = [np.int32(0)]
    for _ in range(hops):
        for position in range(len(ends) - 1, len(nodes)):
            node = nodes[position]
            start, degree = indptr[node], indptr[node + 1] - indptr[node]
            state, first = stream(seed, int(node)), len(entries)
            # Floyd's algorithm, whose cost follows the fanout and not a hub's degree.
            for limit in range(max(degree - fanout, 0), degree):
                state = advance(state)
                entry = np.int32(start + (limit if degree <= fanout else below(state, limit + 1)))
                for earlier in range(first, len(entries) if degree > fanout else first):
                    if entries[earlier] == entry:
                        entry = np.int32(start + limit)
                        break
                entries.append(entry)
                if place[indices[entry]] < 0:
                    place[indices[entry]] = len(nodes)
                    nodes.append(indices[entry])
            ends.append(np.int32(len(entries)))
    sub_indptr = np.full(len(nodes) + 1, len(entries), np.int32)
    sub_indptr[: len(ends)] = np.array(ends)
    sampled, chosen = np.array(nodes), np.array(entries)
    sub_indices = place[indices[chosen]]
    place[sampled] = -1
    return sampled, sub_indptr, sub_indices, chosen


@kernel
def induced_subgraph(
    indptr: Array, indices: Array, nodes: Array, place: Array
) -> tuple[Array, Array, Array]:
    """Return the indptr, indices and entries of all the edges among these distinct nodes."""
    place[nodes] = np.arange(len(nodes))
    sub_indptr = np.zeros(len(nodes) + 1, np.int32)
    entries = [np.int32(0) for _ in range(0)]
    for position, node in enumerate(nodes):
        for entry in range(indptr[node], indptr[node + 1]):
            if place[indices[entry]] >= 0:
                entries.append(np.int32(entry))
        sub_indptr[position + 1] = len(entries)
    chosen = np.array(entries)
    sub_indices = place[indices[chosen]]
    place[nodes] = -1
    return sub_indptr, sub_indices, chosen
