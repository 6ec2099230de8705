"""Weights for a blend of methods, from their validation scores.

Greedy selection (Caruana et al. 2004) on the squared error, repeated on resamples that each see
only some of the methods. A few validation nodes then can't pile the weight on one lucky method.
"""

import numpy as np

from seesaw.arrays import Array

_RESAMPLES = 30
_PICKS = 12
_MOST_MEMBERS = 8
_FOLDS = 5
_TOLERANCE = 1.01  # validation flatters a single method, which was stopped and tuned on it
_FEW_CASES = 40
_CLOSE = 1.3  # times the winner's squared error


def choose_weights(scores: Array, targets: Array) -> tuple[Array, Array]:
    """`scores` is methods x cases x outputs, the best method first.

    Returns the weights, and the blend of each case under weights chosen without it. If those
    blends lose to one method chosen in the same way, the best method gets all the weight.
    """
    methods, cases = scores.shape[:2]
    if cases < _FEW_CASES:  # too few to choose by, so the leaders that are close share equally
        losses = np.square(scores - targets).sum(axis=(1, 2))
        is_close = (np.arange(methods) < 3) & (losses <= _CLOSE * losses[0])
        weights = is_close / is_close.sum()
        return weights, np.tensordot(weights, scores, 1)
    errors = (scores - targets).transpose(1, 0, 2)
    rng, blended = np.random.default_rng(0), np.empty(targets.shape)
    # Cases are summed in groups, so that a resample costs the same however many there are.
    groups = np.array_split(rng.permutation(cases), min(cases, 200))
    products = np.array([np.einsum("cao,cbo->ab", errors[rows], errors[rows]) for rows in groups])
    folds = np.arange(len(groups)) % _FOLDS
    alone = 0.0
    for fold in range(_FOLDS):
        rows = np.concatenate(groups[fold::_FOLDS])
        chosen = products[folds != fold].sum(axis=0).diagonal().argmin()
        alone += np.square(errors[rows, chosen]).sum()
        blended[rows] = np.tensordot(_bagged(products[folds != fold], rng), scores[:, rows], 1)
    if np.square(blended - targets).sum() >= _TOLERANCE * alone:
        return np.eye(methods)[0], scores[0]
    return _bagged(products, rng), blended


def _bagged(products: Array, rng: np.random.Generator) -> Array:
    methods = products.shape[1]
    picks = np.zeros(methods)
    for _ in range(_RESAMPLES):
        gram = products[rng.integers(len(products), size=len(products))].sum(axis=0)
        hidden = rng.permutation(methods)[: methods // 3 if methods > 3 else 0]
        counts = np.zeros(methods)
        for _ in range(_PICKS):
            cost = 2 * gram @ counts + gram.diagonal()
            cost[hidden] = np.inf
            counts[cost.argmin()] += 1
        picks += counts
    picks[np.argsort(-picks, kind="stable")[_MOST_MEMBERS:]] = 0
    picks[picks < 0.02 * picks.sum()] = 0
    weights: Array = picks / picks.sum()
    return weights
