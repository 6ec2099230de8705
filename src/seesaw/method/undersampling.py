"""Learning from a sample of a common class, most of whose examples teach little and take long."""

import numpy as np

from seesaw.arrays import Array
from seesaw.method.featurizer import FeaturePlan
from seesaw.tasks.label_target import LabelSupervision

_COMMON_PER_RARE, _LEAST_COMMON = 5, 60_000


def undersampled(
    supervision: LabelSupervision, train: Array, most: int, plan: FeaturePlan, seed: int
) -> tuple[Array, Array]:
    """Return which of these places in `train` to keep, and which in `val`.

    There is room for at `most` so many. The plan takes down each class's share, for `corrected`.
    """
    val, is_rare_in_val = np.arange(len(supervision.val)), supervision.rare_class("val")
    if (is_rare := supervision.rare_class()) is None or is_rare_in_val is None:
        return train, val
    wanted = max(_COMMON_PER_RARE * is_rare[train].sum(), min(_LEAST_COMMON, most // 2))
    share = min(wanted / max(np.sum(~is_rare[train]), 1), 1)
    # A stream of its own: data that was simulated with this seed would be sampled by a column.
    rng = np.random.default_rng([seed, len(train)])
    plan["kept"] = np.ones(2, np.float32)
    plan["kept"][supervision.train_labels[~is_rare][0]] = share
    train = train[is_rare[train] | (rng.random(len(train)) < share)]
    return train, val[is_rare_in_val | (rng.random(len(val)) < share)]


def corrected(chances: Array, plan: FeaturePlan) -> Array:
    """Return the chances as they are among all examples."""
    if "kept" not in plan:
        return chances
    odds = chances / plan["kept"]
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
