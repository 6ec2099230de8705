"""Further splits of the training and validation links, each of which holds out others.

No test link is in any of them. Where time ordered the split, a fold holds out an earlier period.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from seesaw.arrays import Array
from seesaw.features.links.known import SOURCE, Links, Pairs
from seesaw.tasks.links.records import TRAIN, VAL
from seesaw.tasks.links.splits import LinkSplit

_MOST_FOLDS = 9  # beside validation
_EARLIER_PERIODS, _MOST_OF_A_PERIOD = 2, 0.25  # the second is a share of the training links


def further_splits(split: LinkSplit) -> list[Callable[[], LinkSplit]]:
    """Return what makes each split, as few of them may be needed."""
    is_known = split.parts <= VAL
    links, parts = split.links[is_known], split.parts[is_known]
    is_asked = np.isin(links.records.relations, links.asked)
    is_open = is_asked & (parts == TRAIN)
    share = np.sum(is_asked & (parts == VAL)) / np.sum(is_open)
    if split.holds_out == "random":
        count = int(np.clip(round(1 / share), 2, _MOST_FOLDS))
        # A link's repeats stay together, or the held-out one would be known.
        distinct, which = np.unique(links.codes(links.records), return_inverse=True)
        turns = np.random.default_rng(0).permutation(len(distinct))[which] % count
        return [partial(_holding_out, links, is_open & (turns == turn)) for turn in range(count)]
    links, share = links[parts == TRAIN], min(share, _MOST_OF_A_PERIOD)
    places = places_in_time(links.records, of_each=split.holds_out == "latest of each")
    ends = 1 - share * np.arange(_EARLIER_PERIODS)
    return [
        partial(_holding_out, links[places < end], places[places < end] >= end - share)
        for end in ends
    ]


def _holding_out(links: Links, is_held: Array) -> LinkSplit:
    return LinkSplit(links, np.where(is_held, VAL, TRAIN), False, [])


def places_in_time(records: Pairs, *, of_each: bool) -> Array:
    """Return the share of the records that are earlier than each: of all, or of its source's."""
    assert records.moments is not None
    groups = records.ends[:, SOURCE] * of_each
    keys = groups * len(records) + np.searchsorted(records.moments, records.moments)
    counts = np.bincount(groups)
    earlier = np.searchsorted(np.sort(keys), keys) - (np.cumsum(counts) - counts)[groups]
    return np.asarray(earlier / counts[groups])
