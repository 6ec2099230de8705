"""The targets that an event is told from: random ones, and its source's past partners."""

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.features.links.known import SOURCE, TARGET, Links, Pairs

_DRAWS = 5


def random_targets(events: Pairs, links: Links, rng: np.random.Generator) -> tuple[Pairs, Array]:
    """Return the events with another node of their target's kind, and which events got one.

    It is any node with a record. Among targets alone, one that is not yet a target would be sure
    to become one, and a model would learn that.
    """
    pool = unique(links.records.ends)
    pool, kinds = (
        pool[np.argsort(links.kinds[pool], kind="stable")],
        links.kinds[events.ends[:, TARGET]],
    )
    first, last = (np.searchsorted(links.kinds[pool], kinds, end) for end in ("left", "right"))
    return _drawn(events, links, pool, first, last, rng)


def past_partners(events: Pairs, links: Links, rng: np.random.Generator) -> tuple[Pairs, Array]:
    """Likewise, with a target that the source has had before the event's cutoff."""
    firsts = _first_events(links)
    assert firsts.times is not None and events.times is not None
    times = unique(firsts.times)

    def keyed(pairs: Pairs, turns: Array | int) -> Array:
        group = pairs.relations * links.nodes + pairs.ends[:, SOURCE]
        return np.asarray(group * (len(times) + 1) + turns)

    order = np.argsort(keys := keyed(firsts, np.searchsorted(times, firsts.times)), kind="stable")
    bounds = (keyed(events, turns) for turns in (0, np.searchsorted(times, events.times)))
    first, last = (np.searchsorted(keys[order], bound) for bound in bounds)
    return _drawn(events, links, firsts.ends[order, TARGET], first, last, rng)


def is_repeat(events: Pairs, links: Links) -> Array:
    """Return whether each event's link has had an earlier one."""
    firsts = _first_events(links)
    assert firsts.times is not None and events.times is not None
    known, codes = links.codes(firsts), links.codes(events)
    places = np.searchsorted(known, codes).clip(max=len(known) - 1)
    return np.asarray((known[places] == codes) & (firsts.times[places] < events.times))


def _first_events(links: Links) -> Pairs:
    """Return each link's first record, in the order of their codes. Records are in time order."""
    return links.records[np.unique(links.codes(links.records), return_index=True)[1]]


def _drawn(
    events: Pairs, links: Links, pool: Array, first: Array, last: Array, rng: np.random.Generator
) -> tuple[Pairs, Array]:
    """Draw for each event from its stretch of the pool a target that is no event at its cutoff."""

    def hashed(pairs: Pairs) -> pl.Series:
        return pl.DataFrame({"link": links.codes(pairs), "moment": pairs.times}).hash_rows()

    targets, real = np.full(len(events), -1), hashed(links.records).implode()
    for _ in range(_DRAWS):
        rows = np.flatnonzero((targets < 0) & (last > first))
        drawn = events[rows].with_ends(TARGET, pool[rng.integers(first[rows], last[rows])])
        is_free = (drawn.ends[:, SOURCE] != drawn.ends[:, TARGET]) & ~hashed(drawn).is_in(
            real
        ).to_numpy()
        targets[rows[is_free]] = drawn.ends[is_free, TARGET]
    kept = targets >= 0
    return events[kept].with_ends(TARGET, targets[kept]), kept
