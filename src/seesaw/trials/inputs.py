"""How a graph became a step's data, so that another graph can be treated the same way."""

from dataclasses import dataclass, field
from typing import Any

from seesaw.catalogue.recipes import Neural, Pretrained, Recipe
from seesaw.catalogue.traits import reads_matrix, reads_raw, steps_of, tuned_parts
from seesaw.data.graph import Graph
from seesaw.features.attributes import Block, apply_blocks, require_columns
from seesaw.features.content import Kind, read_content
from seesaw.runtime import Runtime
from seesaw.training.data import Data, Raw


@dataclass(frozen=True)
class RawColumn:
    name: str
    kind: Kind
    backbone: str


@dataclass(frozen=True)
class Inputs:
    blocks: list[Block]  # none if no method reads the attributes
    raw: RawColumn | None = None
    other_blocks: list[Block] = field(default_factory=list)  # what goes beside the raw column

    def data(self, graph: Graph, runtime: Runtime) -> Data:
        attributes = apply_blocks(self.blocks, graph, runtime) if self.blocks else None
        if self.raw is None:
            return Data(graph.adjacency, attributes)
        require_columns(graph, [self.raw.name])
        content = read_content(graph, self.raw.name, self.raw.kind)
        others = apply_blocks(self.other_blocks, graph, runtime) if self.other_blocks else None
        return Data(graph.adjacency, attributes, Raw(content, self.raw.backbone, others))

    def pretrained(self, recipes: list[Recipe]) -> dict[str, Kind]:
        """The pretrained models that these inputs and recipes use, and what each reads."""
        blocks = (block for block in self.blocks + self.other_blocks if block.model)
        found: dict[str, Kind] = {
            str(b.model): "image" if b.source == "image" else "text" for b in blocks
        }
        if self.raw:
            steps = [step for recipe in recipes for step in steps_of(recipe)]
            names = [step.encoder for step in steps if isinstance(step, Pretrained)]
            names += [
                step.tuning.backbone for step in steps if isinstance(step, Neural) and step.tuning
            ]
            found |= {name or self.raw.backbone: self.raw.kind for name in names}
        return found

    def to_json(self) -> dict[str, Any]:
        return {
            "blocks": [block.to_json() for block in self.blocks],
            "raw": self.raw and vars(self.raw),
            "other_blocks": [block.to_json() for block in self.other_blocks],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Inputs":
        blocks, others = (
            list(map(Block.from_json, stored[key])) for key in ("blocks", "other_blocks")
        )
        return cls(blocks, stored["raw"] and RawColumn(**stored["raw"]), others)

    def read_by(self, recipes: list[Recipe]) -> "Inputs":
        """Only what these recipes need, so that no other column is asked for."""
        return Inputs(
            self.blocks if any(map(reads_matrix, recipes)) else [],
            self.raw if any(map(reads_raw, recipes)) else None,
            self.other_blocks if any(map(tuned_parts, recipes)) else [],
        )
