"""Fitting the second level on held-out scores, and keeping it only if it helps.

The usual way to stack would read each neighbour's own out-of-fold scores. Those come from a model
that learned this node's label, so the label would return through them, and the level would learn
to trust its neighbours too much. Here all that a node's row holds, of its neighbours too, comes
from the one fold that held the node out. The same goes for the edges of a log.
"""

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.model.graph_stack import GraphStack, Surroundings
from seesaw.tasks.label_target import LabelSupervision, LabelTarget
from seesaw.tasks.metrics import METRICS

MOST_OUTPUTS, MOST_SCORES = 50, 5_000_000
_LEAST_EXAMPLES, _MOST_CELLS = 200, 100_000
_FOLDS = 5
_PENALTY, _MIXING_PENALTY = 10.0, 3.0
_DOUBT = 1.5  # the standard errors by which the level must lower the squared error


def fit_stack(
    folds: list[tuple[LabelSupervision, Array]], data: Data
) -> tuple[GraphStack, Array] | None:
    """Return the level, and its scores of the folds' held-out nodes, each fitted without that node.

    Each fold comes with the scores that the first level, as trained in it, gives to every node.
    """
    first = folds[0][0]
    target, prior = first.target, first.train_targets.mean(axis=0).astype(np.float64)
    truth = np.concatenate([fold.val_labels for fold, _ in folds])
    if len(truth) < _LEAST_EXAMPLES:
        return None

    read = Surroundings.joined(
        [Surroundings.of(scores, data, fold, prior)[fold.val] for fold, scores in folds]
    )
    targets, before = target.encode(truth), target.from_margins(read.own)
    order, after = np.random.default_rng(0).permutation(len(truth)), np.empty(before.shape)
    most = _MOST_CELLS // target.outputs
    for rows in np.array_split(order, _FOLDS):
        rest = order[~np.isin(order, rows)][:most]
        fitted = _fitted(read[rest], targets[rest], target)
        after[rows] = target.from_margins(read[rows].margins(*fitted))
    gains = (np.square(before - targets) - np.square(after - targets)).sum(axis=1)
    metric = METRICS[first.metric]
    lead = metric.sign * (metric.measure(truth, after) - metric.measure(truth, before))
    if not (gains.sum() > _DOUBT * gains.std() * len(gains) ** 0.5 and lead >= 0):
        return None
    weights, mixing = _fitted(read[order[:most]], targets[order[:most]], target)
    return GraphStack(prior, weights, mixing), after


def _fitted(read: Surroundings, targets: Array, target: LabelTarget) -> tuple[Array, Array]:
    """Return the weights and the mixing. Their penalty pulls the level towards changing nothing."""
    from scipy.optimize import minimize

    count, shape = read.terms.shape[2], (read.around.shape[1], targets.shape[1])
    penalty = np.repeat([_PENALTY, _MIXING_PENALTY], [count, np.prod(shape)])
    flat = read.terms.reshape(-1, count).astype(np.float64)

    def loss(point: Array) -> tuple[float, Array]:
        margins = (flat @ point[:count]).reshape(targets.shape) + read.own
        margins += read.around @ point[count:].reshape(shape)
        errors = target.from_margins(margins) - targets
        gradient = np.concatenate([errors.ravel() @ flat, (read.around.T @ errors).ravel()])
        total = target.deviance(margins, targets) + penalty @ point**2 / 2
        return total, gradient + penalty * point

    start, options = np.zeros(len(penalty)), {"maxiter": 60}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    return best[:count], best[count:].reshape(shape)
