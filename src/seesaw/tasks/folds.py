"""The training and validation cases parted into folds, so that each is held out once."""

import numpy as np

from seesaw.arrays import Array

Folding = list[tuple[Array, Array]]  # for each fold, the cases that train and those held out

_COUNTS = (5, 8)
_LEAST_IN_FOLD = 10
# With such a share of the cases, the validation set can be the first fold, which is done already.
_LEAST_SHARE, _MOST_SHARE = 0.15, 0.42


def foldings(train: Array, val: Array, groups: Array, classes: Array | None) -> list[Folding]:
    """Return ways to fold the cases, the cheapest first.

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


def _dealt(cases: Array, count: int, groups: Array, classes: Array | None) -> list[Array]:
    """Deal the groups out in turn, the largest first and one class after another."""
    _, first, group, sizes = np.unique(groups[cases], True, True, True)
    draw = np.random.default_rng(0).permutation(len(sizes))
    order = np.lexsort((draw, draw * 0 if classes is None else classes[cases[first]], -sizes))
    turn = np.argsort(order) % (2 * count)
    fold = np.minimum(turn, 2 * count - 1 - turn)[group]  # there and back, which evens the sizes
    return [cases[fold == each] for each in range(count)]


def _can_validate(held: Array, pool: Array, classes: Array | None) -> bool:
    is_mixed = classes is None or len(np.unique(classes[held])) > 1
    return is_mixed and _LEAST_IN_FOLD <= len(held) <= len(pool) / 2
