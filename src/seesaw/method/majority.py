"""The baseline that gives every node the same answer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.method.closed_form import ClosedForm
from seesaw.method.traits import LABELS, Role, Traits
from seesaw.tasks.label_target import LabelSupervision


@dataclass(frozen=True)
class Majority(ClosedForm):
    step_name = "majority"

    @property
    def traits(self) -> Traits:
        return Traits(
            predicts=LABELS,
            reads_edges=False,
            needs_labels=True,
            has_vectors=False,
            is_inductive=True,
            role=Role.GUESS,
        )

    @property
    def family(self) -> str:
        return "baseline"

    def scorer(
        self, data: Data, supervision: LabelSupervision, prior: Array
    ) -> Callable[..., Array]:
        return lambda: mapped.copied(np.broadcast_to(prior, (data.nodes, len(prior))))


METHODS = (Majority(name="majority", summary="The commonest class, or the mean, for every node"),)
