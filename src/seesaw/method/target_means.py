"""Target encoding: a value of a category stands for the mean label of its training rows."""

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.features.diffusion import out_of_fold, weighted_means

_PRIOR_WEIGHT, _MOST_OUTPUTS = 5, 5


class TargetMeans:
    """The means of some training rows' labels, for any columns of codes."""

    def __init__(self, targets: Array, learned: Array) -> None:
        """The `learned` rows get means of their own, as none of them may read its own label."""
        targets = targets[:, 1:] if targets.shape[1] == 2 else targets[:, :_MOST_OUTPUTS]
        self._columns = [*targets.T.astype(float), np.ones(len(targets))]
        self._prior, self._learned = targets.mean(axis=0), learned
        self._folds = [
            (np.flatnonzero(is_asked), np.flatnonzero(~is_used))
            for is_asked, is_used in out_of_fold(learned, np.arange(len(targets)))
        ]

    def fit(self, codes: Array) -> tuple[Array, Array, Array]:
        """Return the distinct codes, the means of each and of any other, and the learned rows'."""

        def sums(rows: Array | slice) -> Array:
            own, size = which[rows], len(known) + 1
            return np.column_stack([np.bincount(own, c[rows], size) for c in self._columns])

        def means(totals: Array) -> Array:
            return weighted_means(totals, self._prior, _PRIOR_WEIGHT).astype(np.float32)

        known = unique(codes := np.nan_to_num(codes, nan=-1))
        which = np.searchsorted(known, codes)
        every, held_out = sums(slice(None)), np.empty((len(self._learned), len(self._prior)))
        for asked, unused in self._folds:
            held_out[asked] = means(every - sums(unused))[which[self._learned[asked]]]
        return known, means(every), held_out


def means_of(codes: Array, known: Array, means: Array) -> Array:
    places = np.searchsorted(known, codes := np.nan_to_num(codes, nan=-1)).clip(max=len(known) - 1)
    return np.asarray(means[np.where(known[places] == codes, places, -1)])
