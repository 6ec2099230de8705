"""Label propagation: the training labels spread along the edges, as far as validation likes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.diffusion import averaging, diffuse, placed, weighted_means
from seesaw.method.base import Method
from seesaw.method.closed_form import ClosedForm
from seesaw.method.traits import LABELS, Role, Traits
from seesaw.settings import within
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.supervision import Supervision

SPREADS_LABELS = Traits(
    predicts=LABELS, needs_labels=True, reads_labels=True, has_vectors=False, is_inductive=True
)


@dataclass(frozen=True)
class Propagation(ClosedForm):
    step_name = "propagation"
    options = ((0.1,), (0.5,), (0.9,), (0.99,))

    hops: int = within(20, 1)

    @property
    def traits(self) -> Traits:
        return replace(SPREADS_LABELS, role=Role.VOTE)

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        # The more nodes have a label, the fewer hops it takes to reach one.
        settings: dict[str, object] = {"hops": min(4 + nodes // len(supervision.train), self.hops)}
        return self.with_settings(settings), settings

    def scorer(
        self, data: Data, supervision: LabelSupervision, prior: Array
    ) -> Callable[..., Array]:
        mean = averaging(data.adjacency)
        start = placed(supervision.train_targets, supervision.train, data.nodes)
        return lambda spread: weighted_means(diffuse(mean, start, spread, self.hops), prior, 1e-12)


METHODS = (
    Propagation(
        name="label-propagation",
        summary="Training labels spread along the edges",
        citation="Zhou et al. 2004",
    ),
)
