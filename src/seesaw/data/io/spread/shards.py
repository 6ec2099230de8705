"""Building one shard from the records that have an end in it."""

from collections import Counter

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr
from seesaw.data.merging import build_adjacency
from seesaw.remote import ShardFacts
from seesaw.store.keys import content_key

_SAMPLED_ENTRIES = 5000


def built(
    first: int, last: int, nodes: int, directed: bool, pieces: list[Array]
) -> tuple[Sparse, ShardFacts]:
    """Return the rows from `first` up to `last`, with each edge both ways, and their facts."""
    records, sides, counts = np.concatenate(pieces), list[Sparse](), Counter[str]()
    pieces.clear()
    for near, far in (("source", "target"), ("target", "source")):
        part = records[(records[near] >= first) & (records[near] < last)]
        ends = (np.ascontiguousarray(part[end]) for end in (near, far))
        weights = part["weight"] if "weight" in (part.dtype.names or ()) else None
        matrix, notes = build_adjacency(next(ends), next(ends), weights, nodes, directed=True)
        counts = counts if sides else Counter({note.code: note.facts["count"] for note in notes})
        sides.append(matrix[first:last])
    del records, part, matrix
    both_ways = as_csr(sides[0].maximum(sides[1]))
    if not directed:  # each such pair is counted at its lower end
        mutual = sides[0].astype(bool).multiply(sides[1].astype(bool))
        counts["both-directions"] = sp.triu(mutual, first).nnz
        sides = [both_ways] * 2
    return both_ways, ShardFacts(
        content_key(both_ways, sides[0]),
        counts,
        np.diff(both_ways.indptr),
        np.array([matrix.sum(axis=1) for matrix in (*sides[::-1], both_ways)]),
        both_ways.data.sum(dtype=float),
        sides[0].nnz,
        bool(np.any(sides[0].data != 1)),
        _sample(sides[0], first),
    )


def _sample(rows: Sparse, first: int) -> sp.coo_array:
    entries = np.arange(0, rows.nnz, rows.nnz // _SAMPLED_ENTRIES + 1)
    sources = first + rows.indptr.searchsorted(entries, "right") - 1
    return sp.coo_array((rows.data[entries], (sources, rows.indices[entries])), rows.shape[1:] * 2)
