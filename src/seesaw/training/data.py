"""What a training step is given."""

from dataclasses import dataclass
from typing import TypeAlias

from seesaw.arrays import Matrix, Sparse
from seesaw.tasks.links import LinkSupervision
from seesaw.tasks.nodes import NodeSupervision

Supervision: TypeAlias = NodeSupervision | LinkSupervision


@dataclass(frozen=True)
class Data:
    adjacency: Sparse
    attributes: Matrix | None

    @property
    def nodes(self) -> int:
        return int(self.adjacency.shape[0])

    @property
    def columns(self) -> int:
        return 0 if self.attributes is None else int(self.attributes.shape[1])
