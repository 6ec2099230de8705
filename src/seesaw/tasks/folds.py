"""The training and validation examples parted into folds, so that each is held out once.

Where time orders the examples, a fold learns only from those before it, so the earliest are in
none.
"""

import numpy as np

from seesaw.arrays import Array, unique

Folding = list[tuple[Array, Array]]  # for each fold, the examples that train and those held out

_COUNTS = (5, 8)
_LEAST_IN_FOLD = 10
# With such a share of the examples, validation can be the first fold, which is done already.
_LEAST_SHARE, _MOST_SHARE = 0.15, 0.42
_EARLIER_PERIODS, _MOST_OF_A_PERIOD = 2, 0.25  # the second is a share of the training examples
_PLENTY = 100_000  # validation examples, beyond which the time is better spent on a larger model


def foldings(train: Array, val: Array, groups: Array, classes: Array | None) -> list[Folding]:
    """Return ways to fold the examples, the cheapest first.

    The folds have like sizes and like shares of the `classes`, and keep each of the `groups` whole.
    """
    pool = np.concatenate([train, val])
    share, found = len(val) / len(pool), []
    if _LEAST_SHARE <= share <= _MOST_SHARE:
        found.append([val, *_dealt(train, max(round(1 / share) - 1, 2), groups, classes)])
    else:
        found.append(_dealt(pool, 4, groups, classes))
    found += [_dealt(pool, count, groups, classes) for count in _COUNTS if count > len(found[0])]
    return [
        [(pool[~np.isin(pool, held)], held) for held in parts]
        for parts in found
        if all(_can_validate(held, pool, classes) for held in parts)
    ]


def folding_in_time(train: Array, val: Array, times: Array, classes: Array | None) -> list[Folding]:
    """Return the validation period and the periods before it as folds, if there are any such.

    Each period keeps the distance from its training examples that validation has, as a label may
    look that far ahead.
    """
    pool, rest, found = np.concatenate([train, val]), train, [(train, val)]
    gap, size = times[val].min() - times[train].max(), min(len(val), _MOST_OF_A_PERIOD * len(train))
    for _ in range(_EARLIER_PERIODS if gap >= 0 and len(val) < _PLENTY else 0):
        start = np.sort(times[rest])[-max(int(size), 1)]
        held = rest[times[rest] >= start]
        rest = rest[(times[rest] < start) & (times[rest] <= start - gap)]
        lacks_a_class = classes is not None and not np.isin(classes[held], classes[rest]).all()
        if len(rest) < len(held) or lacks_a_class or not _can_validate(held, pool, classes):
            break
        found.append((rest, held))
    return [found] if found[1:] else []


def _dealt(examples: Array, count: int, groups: Array, classes: Array | None) -> list[Array]:
    """Deal the groups out in turn, the largest first and one class after another."""
    _, first, group, sizes = np.unique(groups[examples], True, True, True)
    draw = np.random.default_rng(0).permutation(len(sizes))
    order = np.lexsort((draw, draw * 0 if classes is None else classes[examples[first]], -sizes))
    turn = np.argsort(order) % (2 * count)
    fold = np.minimum(turn, 2 * count - 1 - turn)[group]  # there and back, which evens the sizes
    return [examples[fold == each] for each in range(count)]


def _can_validate(held: Array, pool: Array, classes: Array | None) -> bool:
    is_mixed = classes is None or len(unique(classes[held])) > 1
    return is_mixed and _LEAST_IN_FOLD <= len(held) <= len(pool) / 2
