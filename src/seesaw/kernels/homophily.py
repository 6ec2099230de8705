"""Counting the labels at the two ends of every edge, in one pass and with no copy."""

from seesaw.arrays import Array
from seesaw.kernels.jit import inner_kernel


@inner_kernel
def count_label_pairs(
    indptr: Array, indices: Array, labels: Array, pairs: Array, shares: Array
) -> None:
    """Count each pair of labels, and set each node's share of neighbours that have its own.

    A label is -1 if it is missing. Nodes with no labelled neighbours keep the share that they have.
    """
    for node, own in enumerate(labels):
        alike = known = 0
        for entry in range(indptr[node], indptr[node + 1] if own >= 0 else 0):
            other = labels[indices[entry]]
            if other >= 0:
                pairs[own, other] += 1
                alike, known = alike + (other == own), known + 1
        if known:
            shares[node] = alike / known
