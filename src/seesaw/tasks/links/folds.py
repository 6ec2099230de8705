"""Further splits of the training and validation links, each of which holds out others.

No test link is in any of them. Where time ordered the split, a fold holds out an earlier period.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from seesaw.arrays import Array
from seesaw.data.dataset import ALWAYS
from seesaw.features.links.known import SOURCE, Links, Pairs
from seesaw.tasks.links.records import TRAIN, VAL
from seesaw.tasks.links.splits import LinkSplit

_MOST_FOLDS = 9  # beside validation
_EARLIER_PERIODS, _MOST_OF_A_PERIOD = 2, 0.25  # the second is a share of the training links
_MOST_COLD = 0.5  # the share of the user's validation links that may have a new node

Masks = Iterator[tuple[Array, Array]]  # for each fold, the records that it keeps and holds out


def further_splits(split: LinkSplit) -> list[Callable[[], LinkSplit]]:
    """Return what makes each split, as few of them may be needed."""
    is_known = split.parts <= VAL
    links, parts = split.links[is_known], split.parts[is_known]
    is_asked = np.isin(links.records.relations, links.asked)
    is_open, is_val = is_asked & (parts == TRAIN), is_asked & (parts == VAL)
    if split.holds_out == "latest":
        masks = _earlier_periods(links.records, is_open, is_val)
    elif split.holds_out == "latest of each":
        masks = _earlier_of_each(links.records, is_open, is_val)
    elif split.is_marked and _is_cold(links, parts == TRAIN, is_val):
        return []  # random folds would ask another question than the user's own
    else:
        masks = _at_random(links, is_open, is_val)
    return [
        partial(_holding_out, links, kept, held)
        for kept, held in masks
        if np.any(is_open & kept & held) and np.any(is_open & kept & ~held)
    ]


def _is_cold(links: Links, is_train: Array, is_val: Array) -> bool:
    is_seen = np.bincount(links.records.ends[is_train].ravel(), minlength=links.nodes) > 0
    return bool(np.mean(~is_seen[links.records.ends[is_val]].all(axis=1)) > _MOST_COLD)


def _at_random(links: Links, is_open: Array, is_val: Array) -> Masks:
    count = int(np.clip(round(is_open.sum() / is_val.sum()), 2, _MOST_FOLDS))
    # A link's repeats stay together, or the held-out one would be known.
    distinct, which = np.unique(links.codes(links.records), return_inverse=True)
    turns = np.random.default_rng(0).permutation(len(distinct))[which] % count
    every = np.ones_like(is_open)
    return ((every, is_open & (turns == turn)) for turn in range(count))


def _earlier_periods(records: Pairs, is_open: Array, is_val: Array) -> Masks:
    """The links that are asked about set the periods, and any other relation follows them."""
    assert records.moments is not None
    moments = records.moments
    if not len(times := np.sort(moments[is_open & (moments > ALWAYS)])):
        return
    size = max(int(min(is_val.sum(), _MOST_OF_A_PERIOD * len(times))), 1)
    starts = times[::-1][size - 1 :: size][:_EARLIER_PERIODS]
    for end, start in pairwise([np.nextafter(times[-1], np.inf), *starts]):
        yield (moments < end) & ~is_val, moments >= start


def _earlier_of_each(records: Pairs, is_open: Array, is_val: Array) -> Masks:
    """Each source holds out as many of its latest links as it has in validation."""
    sources, nodes = records.ends[:, SOURCE], records.ends.max() + 1
    counts, wanted = (np.bincount(sources[m], minlength=nodes)[sources] for m in (is_open, is_val))
    sizes = np.minimum(wanted, np.ceil(_MOST_OF_A_PERIOD * counts))
    earlier = np.round(places_in_time(records, is_open, of_each=True) * counts)
    may_leave = is_open & (earlier > 0)
    for ends in (counts - sizes * period for period in range(_EARLIER_PERIODS)):
        yield ~(is_val | (may_leave & (earlier >= ends))), may_leave & (earlier >= ends - sizes)


def _holding_out(links: Links, is_kept: Array, is_held: Array) -> LinkSplit:
    return LinkSplit(links[is_kept], np.where(is_held[is_kept], VAL, TRAIN), False, [])


def places_in_time(records: Pairs, is_asked: Array, *, of_each: bool) -> Array:
    """Return the share of the asked records that are earlier than each: of all, or of its source's.

    Those without a time do not count.
    """
    assert records.moments is not None
    groups, counted = records.ends[:, SOURCE] * of_each, is_asked & (records.moments > ALWAYS)
    keys = groups * len(records) + np.searchsorted(records.moments, records.moments)
    counts = np.bincount(groups[counted], minlength=groups.max() + 1)
    earlier = np.searchsorted(np.sort(keys[counted]), keys) - (np.cumsum(counts) - counts)[groups]
    return np.asarray(earlier / np.maximum(counts, 1)[groups])
