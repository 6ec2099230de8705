"""Reading the labels at the two ends of every edge, with no copy of the graph."""

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel


@inner_kernel
def fill_shares(indptr: Array, indices: Array, labels: Array, shares: Array) -> None:
    """Set the share of each node's labelled neighbours that have its label, if it has any.

    A label is -1 if it is missing.
    """
    for node, own in enumerate(labels):
        alike = known = 0
        for other in indices[indptr[node] : indptr[node + 1]]:
            alike, known = alike + (labels[other] == own), known + (labels[other] >= 0)
        if known and own >= 0:
            shares[node] = alike / known


@inner_kernel
def count_classes_around(
    indptr: Array, indices: Array, labels: Array, nodes: Array, counts: Array
) -> None:
    """Count each label among the neighbours of these nodes. The last count is of missing ones."""
    for node in nodes:
        for other in indices[indptr[node] : indptr[node + 1]]:
            counts[labels[other]] += 1
