"""Weights for a sum of models' scores, where only the order of the examples is judged.

Every way of sharing the weight in sixths is tried on the validation examples. The weights are the
mean of the best ways on resamples of them, and are kept unless one model alone wins on examples
left out, by more than a standard error.
"""

from itertools import combinations_with_replacement

import numpy as np

from seesaw.arrays import Array
from seesaw.tasks.findings import Contest

_SHARES, _RESAMPLES, _FOLDS, _GROUPS = 6, 200, 5, 200
_LEAST_WEIGHT = 0.1
_FEW_EXAMPLES, _FEW_MEMBERS = 40, 3


def stacked_weights(contest: Contest) -> Array:
    """Return each model's weight, for its scores divided by their spread. The best comes first."""
    members = len(contest.scores)
    standard = (contest.scores / contest.spreads[:, None]).astype(np.float32)
    alone, rng = np.eye(1, members).ravel(), np.random.default_rng(0)

    def gains(weights: Array) -> Array:
        return contest.gains(weights.astype(np.float32) @ standard)

    if members == 1:
        return alone
    if len(own := gains(alone)) < _FEW_EXAMPLES:  # too few to choose by, so the best share equally
        return np.asarray((np.arange(members) < _FEW_MEMBERS) / min(members, _FEW_MEMBERS))
    picks = combinations_with_replacement(range(members), _SHARES)
    ways = np.array([np.bincount(pick, minlength=members) for pick in picks]) / _SHARES
    # Examples are summed in groups, so that a resample costs the same however many there are.
    count = min(len(own), _GROUPS)
    groups = rng.permutation(len(own)) % count
    table = np.array([np.bincount(groups, gains(way), count) for way in ways])

    def chosen(columns: Array) -> Array:
        drawn = rng.poisson(size=(len(columns), _RESAMPLES))
        weights = ways[(table[:, columns] @ drawn).argmax(axis=0)].mean(axis=0)
        weights[weights < _LEAST_WEIGHT] = 0
        return np.asarray(weights / weights.sum())

    leads, singles = np.zeros(count), np.flatnonzero(ways.max(axis=1) == 1)
    for fold in range(_FOLDS):
        rest = np.flatnonzero(np.arange(count) % _FOLDS != fold)
        # The best single model was also picked on these, so it is picked again without them.
        best = singles[table[singles][:, rest].sum(axis=1).argmax()]
        leads[fold::_FOLDS] = (table[best] - np.bincount(groups, gains(chosen(rest)), count))[
            fold::_FOLDS
        ]
    return alone if leads.sum() > leads.std() * count**0.5 else chosen(np.arange(count))
