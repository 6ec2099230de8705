"""One relation as a matrix of sources by targets, which is what recommenders read."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, difference, row_of_entries
from seesaw.data.dataset import ALWAYS
from seesaw.features.links.factors import Factors, best_of, parts_of, sizes
from seesaw.features.links.known import SOURCE, TARGET, Links
from seesaw.kernels.jit import thread_count
from seesaw.kernels.pruned_product import keep_largest

_WEAKEST = 0.05  # of the usual strength, for a link whose rating is zero or below
_FRESH_LINKS = 10  # of a source, after which an older link has begun to fade
_LENDERS = {SOURCE: 30, TARGET: 10}
_MOST_LENDERS = 20_000
_ENTRIES_AT_ONCE = 1 << 23


def interactions(links: Links, relation: int, confidence: float) -> Sparse:
    """Return each link's sum of weights, or its count, to the power `confidence`, around 1."""
    own = links.of_relation(relation)
    values = np.ones(len(own.records)) if own.values is None else own.values.astype(np.float64)
    usual = np.abs(values).mean() if values.any() else 1.0
    matrix = links.matrix(relation, np.maximum(values / usual, _WEAKEST))
    matrix.data **= confidence
    matrix.data /= matrix.data.mean() if matrix.nnz else 1
    return matrix


def faded(matrix: Sparse, links: Links, relation: int, recency: float) -> Sparse:
    """Return the matrix with each source's links the weaker, the more links came after them."""
    records = links.of_relation(relation).records
    if not recency or records.times is None or not matrix.nnz:
        return matrix
    rows, columns = (links.places(relation, side)[records.ends[:, side]] for side in (0, 1))
    stored, width = row_of_entries(matrix).astype(np.int64), matrix.shape[1]
    entries = np.searchsorted(
        stored * width + matrix.indices, rows.astype(np.int64) * width + columns
    )
    last = np.full(matrix.nnz, ALWAYS)
    np.maximum.at(last, entries, records.times)
    turns = np.unique(last, return_inverse=True)[1]
    keys = stored * (turns.max() + 1) + turns
    later = matrix.indptr[stored + 1] - np.searchsorted(np.sort(keys), keys, "right")
    result = matrix.copy()
    result.data *= ((1 + later / _FRESH_LINKS) ** -recency).astype(np.float32)
    return result


def trend(links: Links, relation: int, side: int, half_life: float) -> Array:
    """Return each candidate's share of the latest records, which fade by half in so many of all."""
    records, places = links.of_relation(relation).records, links.places(relation, side)
    weights = np.ones(len(records))
    if records.times is not None and len(records):
        weights = np.exp2(records.later / -(half_life * len(records)))
    counts = np.bincount(places[records.ends[:, side]], weights, places.max(initial=-1) + 1)
    return np.asarray(counts / max(weights.sum(), 1e-30), np.float32)


def co_occurrences(left: Sparse, right: Sparse, kept: int) -> Sparse:
    """Return `left @ right` without its diagonal, and with only the largest entries of each row.

    The product is square. Its rows are not sorted, as turning it sorts them.
    """
    work, width = left.astype(bool) @ sizes(right, 0).astype(np.float64), right.shape[1]
    kept = min(kept, width)
    starts = np.append(0, np.cumsum(work.clip(max=kept))).astype(np.int64)
    shares = np.linspace(0, work.sum(), thread_count() + 1)[1:-1]
    cuts = np.array([0, *np.searchsorted(np.cumsum(work), shares), len(work)], np.int64)
    columns, values = np.zeros(starts[-1], np.int32), np.zeros(starts[-1], np.float32)
    keep_largest(parts_of(left), parts_of(right), width, kept, cuts, (starts, columns, values))
    product = sp.csr_array((values, columns, starts.astype(np.int32)), shape=(len(work), width))
    product.eliminate_zeros()
    return product


def known_attributes(links: Links, attributes: Array | None) -> Array | None:
    """Return unit vectors, with zeros for a node that is not described by the last record."""
    if attributes is None:
        return None
    is_known = links.is_known_so_far
    lengths = np.linalg.norm(attributes, axis=1, keepdims=True).clip(1e-9)
    return np.asarray(attributes / lengths * is_known[:, None], np.float32)


def with_cold_start(
    factors: Factors, links: Links, relation: int, attributes: Array | None
) -> Factors:
    """Give each node without links the mean row of the linked nodes that are most like it."""
    if attributes is None:
        return factors
    known = links.matrix(relation)
    for side, name in enumerate(("sources", "targets")):
        own, degrees = attributes[links.candidates(relation, side)], sizes(known, side)
        is_described = own.any(axis=1)
        cold, warm = (
            np.flatnonzero(is_described & (is_linked == (degrees > 0)))
            for is_linked in (False, True)
        )
        if not (len(cold) and len(warm)):
            continue
        warm = np.random.default_rng(0).permutation(warm)[:_MOST_LENDERS]
        count, lenders = min(_LENDERS[side], len(warm) // 10 + 1), own[warm]
        chunks = np.array_split(cold, len(cold) * len(warm) // _ENTRIES_AT_ONCE + 1)
        nearest = warm[np.vstack([best_of(own[chunk] @ lenders.T, count)[0] for chunk in chunks])]
        shape, keeps = (len(own), len(own)), difference(np.arange(len(own)), cold)
        places = np.append(keeps, cold.repeat(count)), np.append(keeps, nearest)
        shares = np.append(np.ones(len(keeps)), np.full(nearest.size, 1 / count))
        factors = _lent(factors, name, as_csr(sp.coo_array((shares, places), shape=shape)))
    return factors


def _lent(factors: Factors, name: str, shares: Sparse) -> Factors:
    plus = factors.plus and _lent(factors.plus, name, shares)
    return replace(factors, plus=plus, **{name: shares @ getattr(factors, name)})
