"""What linear models and trees share: the columns that they get from the graph."""

from dataclasses import dataclass

from seesaw.arrays import Array
from seesaw.errors import SeesawError
from seesaw.features import structure as structural
from seesaw.features.data import Data
from seesaw.features.diffusion import neighbour_labels
from seesaw.method.base import Method
from seesaw.method.traits import LABELS, Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.tasks.nodes import NodeSupervision


@dataclass(frozen=True)
class Tabular(Method):
    attributes: bool = True
    hops: int = within(0, 0, 9)  # the attributes' means over neighbourhoods up to this far
    structure: bool = False  # degrees, clustering and PageRank
    labels: bool = False  # the neighbours' training labels, out of fold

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
        )

    def graph_columns(
        self, data: Data, supervision: NodeSupervision, prior: Array, runtime: Runtime
    ) -> list[Array]:
        blocks = [structural.structure(data.adjacency)] if self.structure else []
        if self.labels:
            train, targets = supervision.train, supervision.train_targets
            advance = runtime.unheard().pace()
            blocks.append(neighbour_labels(data.adjacency, train, targets, prior, advance))
        return blocks
