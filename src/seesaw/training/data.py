"""What a training step is given."""

from dataclasses import dataclass, field
from typing import TypeAlias

from seesaw.arrays import Matrix, Sparse
from seesaw.features.content import Content
from seesaw.tasks.links import LinkSupervision
from seesaw.tasks.nodes import NodeSupervision

Supervision: TypeAlias = NodeSupervision | LinkSupervision


@dataclass(frozen=True)
class Raw:
    """The text or images that a backbone is fine-tuned on."""

    content: Content
    backbone: str  # for a recipe that names none
    others: Matrix | None  # the attributes from every other column
    blocks: int = field(default=0, compare=False)  # of that backbone, that this run will train


@dataclass(frozen=True)
class Data:
    adjacency: Sparse
    attributes: Matrix | None
    raw: Raw | None = None

    @property
    def nodes(self) -> int:
        return int(self.adjacency.shape[0])

    @property
    def columns(self) -> int:
        return 0 if self.attributes is None else int(self.attributes.shape[1])
