"""How far a model was wrong about each entity's earlier examples, and about its neighbours'.

Two entities are neighbours if their latest rows in some table name the same row of a third one, as
two drivers name a team, or two customers a product.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse
from seesaw.data.columns import rows_of
from seesaw.data.database import Examples
from seesaw.features.tables.plan import entities_of

_LATEST = (2, 10, np.inf)  # how many examples each mean takes
_LATEST_ROWS, _MOST_WAYS = 20, 6
_PRIOR_CASES = 2.0  # with no error, towards which a mean of few is drawn


def entity_residuals(learned: Examples, residuals: Array) -> tuple[pl.Series, Array]:
    """Return the keys of the entities, and for them entities x outputs x terms.

    A term is the mean residual of an entity's latest examples, or that of its neighbours. No row
    of the database counts that is later than all these examples.
    """
    own = entities_of(learned)
    keys = pl.concat([learned.database.keys(learned.entity), own]).unique(maintain_order=True)
    codes = rows_of(own, keys)
    ages, totals = _ages(codes, learned.moments), []
    for latest in _LATEST:
        taken = np.flatnonzero(ages < latest)
        entries = np.ones(len(taken)), (codes[taken], taken)
        by_entity = sp.csr_array(entries, shape=(len(keys), len(codes)))
        totals.append(np.column_stack([by_entity @ residuals, by_entity.sum(axis=1)]))
    for named in _ways(learned, len(keys)):
        # Less what comes back from the entity itself.
        shared = named @ (named.T @ totals[0]) - named.power(2).sum(axis=1)[:, None] * totals[0]
        totals.append(shared)
    terms = [total[:, :-1] / (total[:, -1:] + _PRIOR_CASES) for total in totals]
    return keys, np.stack(terms, axis=2, dtype=np.float32)


def _ages(codes: Array, times: Array) -> Array:
    """Return how many later times each row's entity has."""
    frame = pl.DataFrame({"code": codes, "time": times})
    ranks = frame.select(pl.col("time").rank("min", descending=True).over("code"))
    return np.asarray(ranks.to_numpy()[:, 0] - 1)


def _ways(learned: Examples, entities: int) -> Iterator[Sparse]:
    """Yield matrices of the entities by what their latest rows name. Each row adds up to 1."""
    database, since = learned.database, learned.moments.max()
    ways = (
        (table, chain, column)
        for table, own in database.schema.items()
        for chain in database.chains(table, learned.entity)[:1]
        for column in own.references
        if column != chain[0]
    )
    for table, chain, column in sorted(ways, key=lambda way: len(way[1]))[:_MOST_WAYS]:
        (codes, times), others = database.followed(table, chain), database.codes(table, column)
        rows = np.flatnonzero((codes >= 0) & (others >= 0) & (times < since))
        rows = rows[_ages(codes[rows], times[rows]) < _LATEST_ROWS]
        shares = 1 / np.bincount(codes[rows])[codes[rows]]
        shape = entities, others.max(initial=0) + 1
        yield sp.csr_array((shares, (codes[rows], others[rows])), shape=shape)
