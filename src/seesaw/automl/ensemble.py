"""Weights for a blend of methods, from their validation scores.

They come from greedy selection (Caruana et al. 2004), repeated on resamples that each see only
some of the methods. A few validation nodes then can't pile the weight on one lucky method. The
selection is on the squared error, which is steadier than most metrics. Where that blend does badly
by the task's own metric, the selection is made again on the metric.
"""

from collections.abc import Callable

import numpy as np

from seesaw.arrays import Array, difference, row_blocks
from seesaw.tasks.metrics import Metric

_RESAMPLES = 30
_PICKS = 12
_MOST_MEMBERS = 8
_FOLDS = 5
_TOLERANCE = 1.01  # validation flatters a single method, which was stopped and tuned on it
_WORTH_KEEPING = 1.001  # times the squared error, which pruning may reach in all
_LARGE_WEIGHT = 0.1
_FEW_EXAMPLES = 40
_CLOSE = 1.3  # times the winner's squared error
# Selecting on a metric scores every candidate afresh, so it gets fewer of everything.
_METRIC_RESAMPLES, _METRIC_PICKS, _METRIC_CELLS = 5, 6, 50_000


def choose_weights(
    scores: Array,
    targets: Array,
    truth: Array | None = None,
    metric: Metric | None = None,
    *,
    doubt: float = 0,
) -> tuple[Array, Array]:
    """Return the weights, and the blend of each example under weights chosen without it.

    `scores` is methods x examples x outputs, with the best method by `metric` first. If no blend
    beats that method, it gets all the weight, provided that it leads by `doubt` standard errors.
    """
    weights, blended = _on_squared_error(scores, targets, doubt)
    if truth is None or metric is None or len(scores) == 1:
        return weights, blended

    def goodness(found: Array, rows: Array | slice = slice(None)) -> float:
        return metric.sign * float(np.nan_to_num(metric.measure(truth[rows], found)))

    # A metric that follows the squared error overrules it only by more than its own noise.
    allowance = len(truth) ** -0.5 if metric.follows_squared_error else 0.0
    if goodness(blended) >= goodness(scores[0]) - allowance:
        return weights, blended
    options = [(np.eye(len(scores))[0], scores[0])]
    if len(truth) >= _FEW_EXAMPLES:
        options.append(_on_metric(scores, goodness))
    return max(options, key=lambda option: goodness(option[1]))


def pruned(weights: Array, scores: Array, targets: Array, sizes: Array) -> Array:
    """Return the weights less the members that add nothing. The largest are the first to go."""
    members = np.flatnonzero(weights)
    if len(targets) < _FEW_EXAMPLES:
        return weights
    gram = sum(
        _products(scores[members, rows], targets[rows])
        for rows in row_blocks(len(targets), scores[:, 0].size)
    )
    kept = weights[members]
    most = _WORTH_KEEPING * (kept @ gram @ kept)
    for index in np.argsort(-sizes[members], kind="stable"):
        fewer = np.where(np.arange(len(kept)) == index, 0, kept)
        # A large weight is no accident, even where the others could stand in for it.
        if kept[index] < _LARGE_WEIGHT and (fewer := fewer / fewer.sum()) @ gram @ fewer <= most:
            kept = fewer
    return np.bincount(members, kept, len(weights))


def _on_squared_error(scores: Array, targets: Array, doubt: float) -> tuple[Array, Array]:
    methods, examples = scores.shape[:2]
    if (
        examples < _FEW_EXAMPLES
    ):  # too few to choose by, so the leaders that are close share equally
        losses = np.square(scores - targets).sum(axis=(1, 2))
        is_close = (np.arange(methods) < 3) & (losses <= _CLOSE * losses[0])
        weights = is_close / is_close.sum()
        return weights, np.tensordot(weights, scores, 1)
    rng, blended = np.random.default_rng(0), np.empty(targets.shape)
    # Examples are summed in groups, so that a resample costs the same however many there are.
    groups = np.array_split(rng.permutation(examples), min(examples, 200))
    products = np.array([_products(scores[:, rows], targets[rows]) for rows in groups])
    folds = np.arange(len(groups)) % _FOLDS
    alone = np.empty(examples)
    for fold in range(_FOLDS):
        chosen = products[folds != fold].sum(axis=0).diagonal().argmin()
        weights = _bagged(products[folds != fold], rng)
        for rows in groups[fold::_FOLDS]:
            alone[rows] = np.square(scores[chosen, rows] - targets[rows]).sum(axis=1)
            blended[rows] = np.tensordot(weights, scores[:, rows], 1)
    together = np.square(blended - targets).sum(axis=1)
    noise = np.std(together - alone) * examples**0.5
    if together.sum() >= _TOLERANCE * alone.sum() + doubt * noise:
        return np.eye(methods)[0], scores[0]
    return _bagged(products, rng), blended


def _products(scores: Array, targets: Array) -> Array:
    """Return the inner product of each two methods' errors."""
    errors = (scores - targets).reshape(len(scores), -1)
    return np.asarray(errors @ errors.T)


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


def _on_metric(scores: Array, goodness: Callable[[Array, Array], float]) -> tuple[Array, Array]:
    rng, (methods, examples, outputs) = np.random.default_rng(0), scores.shape

    def selected(pool: Array) -> Array:
        picks = np.zeros(methods)
        for _ in range(_METRIC_RESAMPLES):
            rows = rng.choice(pool, min(len(pool), max(_METRIC_CELLS // outputs, _FEW_EXAMPLES)))
            leaders = scores[:_MOST_MEMBERS, rows]
            total = np.zeros_like(leaders[0])
            for count in range(1, _METRIC_PICKS + 1):
                best = np.argmax([goodness((total + each) / count, rows) for each in leaders])
                total += leaders[best]
                picks[best] += 1
        return np.asarray(picks / picks.sum())

    order, blended = rng.permutation(examples), np.empty(scores.shape[1:])
    for rows in np.array_split(order, _FOLDS):
        blended[rows] = np.tensordot(selected(difference(order, rows)), scores[:, rows], 1)
    return selected(order), blended
