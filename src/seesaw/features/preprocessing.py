"""How a graph became a method's data, so that another graph can be treated the same way."""

from dataclasses import dataclass, field

from seesaw.data.graph import Graph
from seesaw.features.attributes import Block, apply_blocks, require_columns
from seesaw.features.content import Kind, read_content
from seesaw.features.data import Data, Raw
from seesaw.features.layout import Layout
from seesaw.features.tables.plan import Plan
from seesaw.runtime import Runtime


@dataclass(frozen=True)
class RawColumn:
    name: str
    kind: Kind
    backbone: str


@dataclass(frozen=True)
class Preprocessing:
    blocks: list[Block]  # none if no method reads the attributes
    raw: RawColumn | None = None
    other_blocks: list[Block] = field(default_factory=list)  # what goes beside the raw column
    layout: Layout | None = None
    tables: Plan | None = None

    def transform(self, graph: Graph, runtime: Runtime) -> Data:
        attributes = apply_blocks(self.blocks, graph, runtime) if self.blocks else None
        view = self.layout.view(graph, runtime) if self.layout else None
        if self.raw is None:
            tables = (
                self.tables.tables(graph.examples, runtime)
                if self.tables and graph.examples
                else None
            )
            return Data(graph.adjacency, attributes, view=view, tables=tables)
        require_columns(graph, [self.raw.name])
        content = read_content(graph, self.raw.name, self.raw.kind)
        others = apply_blocks(self.other_blocks, graph, runtime) if self.other_blocks else None
        return Data(graph.adjacency, attributes, Raw(content, self.raw.backbone, others), view)

    def pretrained(self, backbones: list[str]) -> dict[str, Kind]:
        """Return the pretrained models in use, and what each reads.

        `backbones` are those that methods apply to the raw column, with "" for the run's own.
        """
        of_edges = self.layout.blocks if self.layout else []
        of_tables = [text.block for text in self.tables.texts.values()] if self.tables else []
        blocks = (
            block for block in self.blocks + self.other_blocks + of_edges + of_tables if block.model
        )
        found: dict[str, Kind] = {
            str(b.model): "image" if b.source == "image" else "text" for b in blocks
        }
        if self.raw:
            found |= {name or self.raw.backbone: self.raw.kind for name in backbones}
        return found
