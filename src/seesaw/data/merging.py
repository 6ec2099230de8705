"""Merging edge records into an adjacency matrix."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse as sp

from seesaw import mapped
from seesaw.arrays import Array, Sparse, as_csr, symmetric, undirected
from seesaw.errors import SeesawError, counted
from seesaw.limits import usable_cores
from seesaw.notes import Note

MANY_EDGES = 500_000  # from here on a kernel wins back the time that it takes to load
_MOST_RECORDS = 2**30 - 1  # so that both directions fit 32-bit indices
_BUCKET_BITS, _MOST_THREADS = 10, 8
_NOTES = {
    "dropped-edges": ("Dropped {edges} of nodes that no node table lists.", "edge", ""),
    "self-loops": ("Dropped {what}.", "self-loop", ""),
    "zero-weights": ("Dropped {what} of weight 0.", "edge", ""),
    "repeated-edges": ("Merged {what}{how}.", "repeated edge", ", adding their weights"),
    "both-directions": (
        "Merged {what} given in both directions{how}. `directed=True` keeps them apart.",
        "pair",
        ", keeping the larger weight",
    ),
}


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
    kept = sources != targets
    counts = {"self-loops": int(np.count_nonzero(~kept)), "zero-weights": 0}
    if weights is not None:
        counts["zero-weights"] = int(np.sum(kept & (weights == 0)))
        kept &= weights != 0
    if weights is None and len(sources) >= MANY_EDGES:
        adjacency, arcs = _unweighted(sources, targets, nodes, directed)
    else:

        def summed(rows: slice) -> Sparse:
            own = np.flatnonzero(kept & (rows.start <= sources) & (sources < rows.stop))
            # Repeats of True add up to True.
            values = kept[own] if weights is None else weights[own].astype(np.float64)
            entries = values, (sources[own] - rows.start, targets[own])
            return as_csr(sp.coo_array(entries, shape=(rows.stop - rows.start, nodes)).tocsr())

        adjacency = mapped.sparse_by_rows(summed, nodes, sources, len(sources))
        adjacency, arcs = adjacency if directed else undirected(adjacency), adjacency.nnz
    counts["repeated-edges"] = int(np.count_nonzero(kept)) - arcs
    counts["both-directions"] = 0 if directed else arcs - adjacency.nnz // 2
    notes = merging_notes(counts, is_weighted=weights is not None)
    return adjacency if directed else symmetric(adjacency), notes


def merging_notes(counts: Mapping[str, int], *, is_weighted: bool) -> list[Note]:
    """Return the notes on what was dropped or merged, given the count for each one's code."""
    notes = []
    for code, (template, noun, how) in _NOTES.items():
        if count := counts.get(code):
            what = {"edges" if "{edges}" in template else "what": counted(count, noun)}
            notes.append(Note(code, template, **what, how=how * is_weighted, count=count))
    return notes


def _unweighted(sources: Array, targets: Array, nodes: int, directed: bool) -> tuple[Sparse, int]:
    """Return the adjacency matrix of many unweighted records, and the number of distinct arcs."""
    from seesaw.kernels.adjacency import count_in_buckets, deal, merge_bucket

    bits, threads = max(nodes.bit_length() - _BUCKET_BITS, 0), min(usable_cores(), _MOST_THREADS)
    shares = np.array_split(sources, threads), np.array_split(targets, threads)
    how = [not directed] * threads, [bits] * threads
    sizes, indptr = (
        np.zeros((threads, (nodes >> bits) + 1), np.int64),
        np.zeros(nodes + 1, np.int32),
    )
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(count_in_buckets, *shares, *how, sizes))
        ends = sizes.T.cumsum().reshape(-1, threads).T
        entries = mapped.zeros(ends[-1, -1], np.int64)
        list(pool.map(deal, *shares, *how, (ends - sizes).copy("C"), [entries] * threads))
        buckets = np.split(entries, ends[-1, :-1])
        spares = np.empty((threads, max(map(len, buckets))), np.int64)

        def merge(turn: int) -> list[tuple[int, int]]:
            return [
                merge_bucket(own, spares[turn], bits, indptr[1:]) for own in buckets[turn::threads]
            ]

        counts = np.empty((len(buckets), 2), np.int64)
        for turn, found in enumerate(pool.map(merge, range(threads))):
            counts[turn::threads] = np.reshape(found, (-1, 2))
    indices = mapped.joined(
        [own.view(np.int32)[:kept] for own, kept in zip(buckets, counts[:, 0], strict=True)]
    )
    ones = mapped.zeros(len(indices), np.float32)
    ones.fill(1)
    arrays = ones, indices, indptr.cumsum(out=indptr)
    return sp.csr_array(arrays, shape=(nodes, nodes)), int(counts[:, 1].sum()) // (2 - directed)
