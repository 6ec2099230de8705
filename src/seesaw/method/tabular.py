"""What linear models and trees share: the columns that they get from the graph."""

from dataclasses import dataclass

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import SeesawError
from seesaw.features import structure as structural
from seesaw.features.data import Data
from seesaw.features.diffusion import neighbour_labels, placed, weighted_means
from seesaw.features.named import Columns
from seesaw.method.base import Method
from seesaw.method.traits import LABELS, Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.tasks.label_target import LabelSupervision


@dataclass(frozen=True)
class Tabular(Method):
    attributes: bool = True
    hops: int = within(0, 0, 9)  # the attributes' means over neighbourhoods up to this far
    structure: bool = False  # degrees, clustering and PageRank
    labels: bool = False  # the neighbours' training labels, out of fold
    directed: bool = False  # the outgoing and the incoming neighbours are also summed up apart
    # An example weighs its class's size to the power of minus this, so 1 makes all classes equal.
    balance: float = within(0.0, 0, 2)

    def __post_init__(self) -> None:
        if not (self.attributes or self.structure or self.labels):
            raise SeesawError("That leaves no columns. Keep attributes, structure or labels true.")

    @property
    def traits(self) -> Traits:
        return Traits(
            predicts=LABELS,
            reads_edges=bool(self.hops) or self.structure or self.labels,
            reads_matrix=self.attributes,
            reads_labels=self.labels,
            needs_labels=True,
            has_vectors=False,
            is_inductive=True,
            follows_direction=self.directed,
        )

    def graph_columns(
        self, data: Data, supervision: LabelSupervision, prior: Array, runtime: Runtime
    ) -> Columns:
        columns = {"structure": structural.structure(data.adjacency)} if self.structure else {}
        if self.labels:
            train, targets = supervision.train, supervision.train_targets
            advance = runtime.unheard().pace()
            columns["neighbours' labels"] = neighbour_labels(
                data.adjacency, train, targets, prior, advance
            )
        if self.labels and self.directed:
            known = placed(supervision.train_targets, supervision.train, data.nodes)
            ways = data.adjacency.astype(bool), data.adjacency.astype(bool).T
            means = [weighted_means(way @ known, prior, 0.5) for way in ways]
            columns["labels each way"] = np.hstack(means, dtype=np.float32)
        return columns
