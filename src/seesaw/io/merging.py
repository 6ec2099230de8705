"""Edge records merged into an adjacency matrix."""

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, undirected
from seesaw.errors import counted


def build_adjacency(
    sources: Array, targets: Array, weights: Array | None, nodes: int, *, directed: bool
) -> tuple[Sparse, list[str]]:
    """The adjacency matrix of some edge records, and notes on what was dropped or merged.

    Repeats of a weighted record add up. An undirected pair given both ways takes the larger of
    its two weights, so that a file which lists each edge twice doesn't double them.
    """
    notes = []
    kept = sources != targets
    if loops := len(kept) - int(kept.sum()):
        notes.append(f"Dropped {counted(loops, 'self-loop')}.")
    if weights is not None and (zeros := int(np.sum(kept & (weights == 0)))):
        notes.append(f"Dropped {counted(zeros, 'edge')} of weight 0.")
        kept &= weights != 0
    records = int(kept.sum())
    values = np.ones(records, np.float32) if weights is None else weights[kept].astype(np.float64)
    pairs = sp.coo_array((values, (sources[kept], targets[kept])), shape=(nodes, nodes))
    adjacency = as_csr(pairs.tocsr())
    if weights is None:
        adjacency.data[:] = 1
    if repeats := records - adjacency.nnz:
        how = "" if weights is None else ", adding their weights"
        notes.append(f"Merged {counted(repeats, 'repeated edge')}{how}.")
    if not directed:
        arcs, adjacency = adjacency.nnz, undirected(adjacency)
        if mutual := arcs - adjacency.nnz // 2:
            how = "" if weights is None else ", keeping the larger weight"
            notes.append(
                f"Merged {counted(mutual, 'pair')} given in both directions{how}. "
                "--directed keeps them apart."
            )
    return adjacency, notes
