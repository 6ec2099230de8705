"""A quick validation score for self-supervised vectors, to choose when to stop."""

import torch
from torch import Tensor
from torch.nn import functional

from seesaw.nn.operations import pair_dots, take_rows
from seesaw.tasks.links import LinkSupervision
from seesaw.training.data import Supervision

_MOST_ROWS = 8192


def probe(vectors: Tensor, known: Supervision) -> float:
    """The merit of ridge regression on the training labels, or of cosines for links."""
    vectors = functional.normalize(vectors.cpu() - vectors.mean(dim=0).cpu())
    if isinstance(known, LinkSupervision):
        return known.merit(pair_dots(vectors, *known.val.pairs.T).numpy())
    every = len(known.train) // _MOST_ROWS + 1
    inputs = take_rows(vectors, known.train[::every])
    goals = torch.as_tensor(known.targets(known.train_labels[::every]))
    centre, base_rates = inputs.mean(dim=0), goals.mean(dim=0)
    inputs = inputs - centre
    weights = torch.linalg.solve(inputs.T @ inputs + torch.eye(inputs.shape[1]), inputs.T @ goals)
    return known.merit(((take_rows(vectors, known.val) - centre) @ weights + base_rates).numpy())
