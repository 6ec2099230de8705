"""Target encoding: a value of a category stands for the mean label of its training rows."""

import numpy as np

from seesaw.arrays import Array
from seesaw.features.diffusion import out_of_fold, weighted_means

_PRIOR_WEIGHT, _MOST_OUTPUTS = 5, 5


def fit_means(codes: Array, targets: Array) -> tuple[Array, Array]:
    """Return the distinct codes, and a row of means for each and last for any other."""
    targets = targets[:, 1:] if targets.shape[1] == 2 else targets[:, :_MOST_OUTPUTS]
    known, which = np.unique(np.nan_to_num(codes, nan=-1), return_inverse=True)
    sums = np.zeros((len(known) + 1, targets.shape[1] + 1))
    np.add.at(sums, which, np.column_stack([targets, np.ones(len(targets))]))
    return known, weighted_means(sums, targets.mean(axis=0), _PRIOR_WEIGHT).astype(np.float32)


def means_of(codes: Array, known: Array, means: Array) -> Array:
    places = np.searchsorted(known, codes := np.nan_to_num(codes, nan=-1)).clip(max=len(known) - 1)
    return np.asarray(means[np.where(known[places] == codes, places, -1)])


def means_out_of_fold(codes: Array, targets: Array) -> Array:
    """Return the means for the training rows themselves, none of which may read its own label."""
    rows, found = np.arange(len(codes)), means_of(codes, *fit_means(codes, targets))
    for is_asked, is_used in out_of_fold(rows, rows) if len(rows) > 1 else ():
        found[is_asked] = means_of(codes[is_asked], *fit_means(codes[is_used], targets[is_used]))
    return found
