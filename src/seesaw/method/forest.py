"""Prediction from LightGBM's model text, which gives LightGBM's numbers without loading it."""

import re
from collections.abc import Callable

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import SeesawError
from seesaw.kernels.jit import thread_count
from seesaw.kernels.trees import (
    ZERO_IS_MISSING,
    Forest,
    add_by_parting,
    add_leaf_values,
    add_until_hopeless,
    sigmoid_in_place,
    softmax_in_place,
)

_MANY_ROWS = 2000
_ACTIVATIONS: dict[str, Callable[[Array], object]] = {
    "binary": sigmoid_in_place,
    "multiclass": softmax_in_place,
    "tweedie": lambda sums: np.exp(sums, out=sums),
}


def tree_predictor(model: Array, floor: float | None = None) -> Callable[..., Array]:
    """Return a function from rows to predictions, or with `raw_score` to the sums of the leaves.

    With a `floor` it takes one thread and gives the sums, and a row whose sum has sunk below the
    floor is spared the later trees.
    """
    text = model.tobytes().decode().partition("\nend of trees")[0]
    header, *trees = (
        dict(line.split("=", 1) for line in section.splitlines() if "=" in line)
        for section in text.split("\nTree=")
    )
    forest, outputs = _forest(trees), int(header["num_tree_per_iteration"])
    activate = _ACTIVATIONS.get(header.get("objective", "").partition(" ")[0])

    is_plain = not np.any(forest.decision_types & ZERO_IS_MISSING)

    def predict(rows: Array, *, raw_score: bool = False) -> Array:
        if np.any(forest.columns >= rows.shape[1]):
            raise _damaged()
        if floor is not None:
            sums = np.zeros(len(rows))
            add_until_hopeless(forest, np.asfortranarray(rows, np.float32).T, 0, floor, sums)
            return sums
        scores = np.zeros((len(rows), outputs))
        if outputs == 1 and is_plain and len(rows) > _MANY_ROWS and not np.isnan(rows.sum()):
            add_by_parting(forest, np.ascontiguousarray(rows.T), scores[:, 0], thread_count())
        else:
            add_leaf_values(forest, np.ascontiguousarray(rows), scores)
        if activate and not raw_score:
            activate(scores)
        return scores if outputs > 1 else scores[:, 0]

    return predict


def column_gains(model: Array, columns: int) -> Array:
    """Return how much the splits on each column lowered the loss."""
    text = model.tobytes().decode()
    split, gains = (
        " ".join(re.findall(rf"(?m)^split_{name}=(.*)", text)).split()
        for name in ("feature", "gain")
    )
    return np.bincount(np.array(split, int), np.array(gains, float), columns).astype(float)


def _forest(trees: list[dict[str, str]]) -> Forest:
    def joined(field: str, kind: type) -> Array:
        return np.array(" ".join(tree[field] for tree in trees).split(), kind)

    leaves = joined("num_leaves", np.int64)
    first_leaf = np.cumsum(leaves) - leaves
    first_split = first_leaf - np.arange(len(trees))
    tree = np.repeat(np.arange(len(trees)), leaves - 1)[:, None]
    children = np.column_stack([joined(f"{side}_child", np.int64) for side in ("left", "right")])
    forest = Forest(
        np.where(leaves > 1, first_split, ~first_leaf),
        joined("split_feature", np.uint32),
        joined("threshold", np.float64),
        joined("decision_type", np.uint8),
        children + np.where(children < 0, -first_leaf[tree], first_split[tree]),
        joined("leaf_value", np.float64),
    )
    _check(forest)
    return forest


def _check(forest: Forest) -> None:
    """Refuse trees that would lead the kernel, which trusts its indices, astray or in a circle."""
    splits, nodes = len(forest.children), np.append(forest.roots, forest.children)
    goes_back = (forest.children >= 0) & (forest.children <= np.arange(splits)[:, None])
    if (
        {len(forest.columns), len(forest.thresholds), len(forest.decision_types)} != {splits}
        or np.any((nodes >= splits) | (~nodes >= len(forest.leaf_values)))
        or goes_back.any()
    ):
        raise _damaged()


def _damaged() -> SeesawError:
    return SeesawError("The model's trees are damaged. Copy the model again, or train it again.")
