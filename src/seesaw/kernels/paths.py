"""What lies between two nodes, on an undirected graph with no weights."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel, kernel, parallel_kernel, prange
from seesaw.kernels.simd import LANES, first_lane, load, splat, totals

_HUB = 2000  # longer paths through a node of more neighbours cost much and say little
_FOLLOWED = 30


@kernel
def _spread(
    indptr: Array, indices: Array, node: int, mass: float, into: Array, met: Array, count: int
) -> int:
    """Share `mass` among a node's neighbours, and list in `met` those that had none."""
    degree = indptr[node + 1] - indptr[node]
    if degree <= _HUB:
        for other in indices[indptr[node] : indptr[node + 1]]:
            if not into[other]:
                met[count] = other
                count += 1
            into[other] += mass / degree
    return count


def spreading_steps(indptr: Array) -> float:
    """Return how many paths of two edges are followed if every node is a source once."""
    degree = np.diff(indptr)
    return float(np.square(degree[degree <= _HUB], dtype=np.float64).sum())


@parallel_kernel
def count_paths(
    indptr: Array, indices: Array, sources: Array, targets: Array, out: Array, parts: int
) -> None:
    """Fill a row for each pair; pairs with one source should stand together.

    The columns are shared neighbours, Adamic-Adar, resource allocation and, if there is a fourth,
    paths of three edges, each over the degrees of its two inner nodes.
    """
    for part in prange(parts):
        start, end = len(out) * np.int64(part) // parts, len(out) * (np.int64(part) + 1) // parts
        _count_paths(indptr, indices, sources[start:end], targets[start:end], out[start:end])


@kernel
def _count_paths(indptr: Array, indices: Array, sources: Array, targets: Array, out: Array) -> None:
    nodes, count = len(indptr) - 1, 0
    beside, second, met = np.full(nodes, -1), np.zeros(nodes), np.empty(nodes, np.int32)
    degrees, shared = indptr[1:] - indptr[:-1], np.empty(nodes + 1, np.int32)
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        if pair == 0 or source != sources[pair - 1]:
            for node in met[:count]:
                second[node] = 0
            count = 0
            for node in indices[indptr[source] : indptr[source + 1]]:
                beside[node] = source
                if out.shape[1] > 3:
                    count = _spread(indptr, indices, node, 1.0, second, met, count)
        neighbours, found = indices[indptr[target] : indptr[target + 1]], 0
        for node in neighbours:  # with no branch, which a dense graph would mispredict
            shared[found] = node
            found += beside[node] == source
        out[pair, 0] = found
        for node in shared[:found]:
            out[pair, 1] += 1 / np.log(max(degrees[node], 2))
            out[pair, 2] += 1 / degrees[node]
        if out.shape[1] > 3:
            for node in neighbours:
                if degrees[node] <= _HUB:
                    out[pair, 3] += second[node] / degrees[node]


@kernel
def _best(mass: Array, met: Array, most: int) -> Array:
    best: Array = met[np.argsort(-mass[met], kind="mergesort")[:most]]
    return best


@kernel
def nearby(indptr: Array, indices: Array, sides: Array, sources: Array, out: Array) -> None:
    """Find, for each source, the unlinked nodes that most two- or three-edge paths reach.

    `sides` is empty, or rules out the nodes on the same side. Spare places keep their value.
    """
    nodes = len(indptr) - 1
    mass, met = np.zeros(nodes), np.empty(nodes, np.int32)
    for row in range(len(out)):
        source, count = sources[row], 0
        neighbours = indices[indptr[source] : indptr[source + 1]]
        for node in neighbours:
            count = _spread(indptr, indices, node, 1.0, mass, met, count)
        for node in _best(mass, met[:count], _FOLLOWED):
            count = _spread(indptr, indices, node, mass[node] / 2, mass, met, count)
        for node in neighbours:
            mass[node] = 0
        for node in met[:count]:
            if node == source or (len(sides) and sides[node] == sides[source]):
                mass[node] = 0
        for place, node in enumerate(_best(mass, met[:count], out.shape[1])):
            if mass[node]:
                out[row, place] = node
        for node in met[:count]:
            mass[node] = 0


@inner_kernel
def likest_neighbour(
    indptr: Array, indices: Array, vectors: Array, nodes: Array, others: Array, out: Array
) -> None:
    """Find the largest dot product of each node's vector with those of the other's neighbours.

    Of many neighbours an even sample is read. The width is a multiple of LANES.
    """
    width = vectors.shape[1]
    for pair in range(len(nodes)):
        start, end = indptr[others[pair]], indptr[others[pair] + 1]
        out[pair] = -1
        for entry in range(start, end, (end - start) // _FOLLOWED + 1):
            own, theirs, total = nodes[pair] * width, indices[entry] * width, splat(0)
            for k in range(0, width, LANES):
                total += load(vectors, own + k) * load(vectors, theirs + k)
            out[pair] = max(out[pair], first_lane(totals((total,))))
