"""Cheap predictions from self-supervised vectors. Their scores decide when training stops."""

import torch
from torch import Tensor
from torch.nn import functional

from seesaw.arrays import Array
from seesaw.nn.operations import pair_dots, take_rows


def ridge_scores(vectors: Tensor, train: Array, targets: Array, asked: Array) -> Array:
    """Fit ridge regression on the `train` nodes, and return its scores of the `asked` ones."""
    vectors = _centred_units(vectors)
    inputs, goals = take_rows(vectors, train), torch.as_tensor(targets)
    centre, base_rates = inputs.mean(dim=0), goals.mean(dim=0)
    inputs = inputs - centre
    weights = torch.linalg.solve(inputs.T @ inputs + torch.eye(inputs.shape[1]), inputs.T @ goals)
    scores: Tensor = (take_rows(vectors, asked) - centre) @ weights + base_rates
    return scores.numpy()


def cosines(vectors: Tensor, pairs: Array) -> Array:
    return pair_dots(_centred_units(vectors), *pairs.T).numpy()


def _centred_units(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors.cpu() - vectors.mean(dim=0).cpu())
