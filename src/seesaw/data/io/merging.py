"""Merging edge records into an adjacency matrix."""

from typing import LiteralString

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, undirected
from seesaw.data.io.numbering import MANY_EDGES
from seesaw.errors import SeesawError, counted
from seesaw.notes import Note

_MOST_RECORDS = 2**30 - 1  # so that both directions fit 32-bit indices


def build_adjacency(
    sources: Array, targets: Array, weights: Array | None, nodes: int, *, directed: bool
) -> tuple[Sparse, list[Note]]:
    """Return the adjacency matrix of edge records, and notes on what was dropped or merged.

    Repeats of a weighted record add up. An undirected pair given both ways takes the larger of
    its two weights, so that a file which lists each edge twice doesn't double them.
    """
    if len(sources) > _MOST_RECORDS:
        raise SeesawError(
            f"There are {len(sources):,} edges, and Seesaw holds {_MOST_RECORDS:,} at most. "
            "List each edge once, or take a part of the graph."
        )
    notes, kept = [], sources != targets

    def tell(code: str, template: LiteralString, count: int, noun: str, how: str = "") -> None:
        if count:
            how = "" if weights is None else how
            notes.append(Note(code, template, what=counted(count, noun), how=how, count=count))

    tell("self-loops", "Dropped {what}.", int(np.count_nonzero(~kept)), "self-loop")
    if weights is not None:
        zeros = int(np.sum(kept & (weights == 0)))
        tell("zero-weights", "Dropped {what} of weight 0.", zeros, "edge")
        kept &= weights != 0
    if weights is None:
        adjacency, arcs = _unweighted(sources, targets, kept, nodes, directed)
    else:
        entries = weights[kept].astype(np.float64), (sources[kept], targets[kept])
        adjacency = as_csr(sp.coo_array(entries, shape=(nodes, nodes)).tocsr())
        adjacency, arcs = adjacency if directed else undirected(adjacency), adjacency.nnz
    repeats, how = int(np.count_nonzero(kept)) - arcs, ", adding their weights"
    tell("repeated-edges", "Merged {what}{how}.", repeats, "repeated edge", how)
    mutual = 0 if directed else arcs - adjacency.nnz // 2
    template = "Merged {what} given in both directions{how}. `directed=True` keeps them apart."
    tell("both-directions", template, mutual, "pair", ", keeping the larger weight")
    return adjacency, notes


def _unweighted(
    sources: Array, targets: Array, kept: Array, nodes: int, directed: bool
) -> tuple[Sparse, int]:
    """Return the unweighted adjacency matrix and the number of distinct arcs.

    One sort of 64-bit entries is faster than SciPy's conversion. An entry has the row in its high
    half. Its low half has the column, and then one bit for whether it mirrors a record.
    """
    halves = np.empty((1 if directed else 2, len(sources), 2), "<u4")
    for mirrored, (rows, columns) in enumerate([(sources, targets), (targets, sources)]):
        if mirrored < len(halves):
            halves[mirrored, :, 1], halves[mirrored, :, 0] = rows, 2 * columns + mirrored
    entries = halves.view("<u8")[:, :, 0]
    entries[:, np.flatnonzero(~kept)] = nodes << 32  # so they sort last
    entries = _sorted(entries.ravel(), nodes)[: len(halves) * np.count_nonzero(kept)]
    arcs = (len(entries) - np.count_nonzero(entries[1:] == entries[:-1])) // len(halves)
    entries |= 1
    repeated = np.flatnonzero(entries[1:] == entries[:-1])
    indptr = np.searchsorted(entries, np.arange(nodes + 1, dtype="<u8") << 32)
    indptr -= np.searchsorted(repeated, indptr)
    indices = np.delete(entries.view("<u4")[::2], repeated)
    indices >>= 1
    arrays = np.ones(len(indices), np.float32), indices.view(np.int32), indptr.astype(np.int32)
    return sp.csr_array(arrays, shape=(nodes, nodes)), int(arcs)


def _sorted(entries: Array, nodes: int) -> Array:
    if len(entries) < 2 * MANY_EDGES:
        return np.sort(entries)
    from seesaw.kernels.sorting import DIGIT_BITS, radix_sorted

    shifts = np.arange(0, nodes.bit_length() + 1, DIGIT_BITS, dtype=np.uint64)
    return radix_sorted(entries, np.concatenate([shifts, 32 + shifts]))
