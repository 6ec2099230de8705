"""How examples became a method's data, so that others can be treated the same way."""

from dataclasses import dataclass, field, replace

from seesaw.arrays import Matrix
from seesaw.data.examples.base import Examples
from seesaw.data.examples.rows import RowExamples
from seesaw.features.attributes import Block, apply_blocks, require_columns
from seesaw.features.content import Kind, read_content
from seesaw.features.data import Data, Raw
from seesaw.features.tables.plan import Plan
from seesaw.features.view_encoder import ViewEncoder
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
    view_encoder: ViewEncoder | None = None
    tables: Plan | None = None

    def transform(self, examples: Examples, runtime: Runtime) -> Data:
        entities, adjacency, graph = (
            examples.entities,
            examples.adjacency_until(None),
            examples.graph,
        )

        def encoded(blocks: list[Block]) -> Matrix | None:
            return apply_blocks(blocks, entities, runtime, adjacency) if blocks else None

        data = Data(adjacency, encoded(self.blocks))
        if self.view_encoder and graph:
            data = replace(data, view=self.view_encoder.view(graph, runtime))
        if self.tables and isinstance(examples, RowExamples):
            data = replace(data, tables=self.tables.tables(examples, runtime))
        if self.raw:
            require_columns(entities, [self.raw.name])
            content = read_content(entities, self.raw.name, self.raw.kind)
            data = replace(data, raw=Raw(content, self.raw.backbone, encoded(self.other_blocks)))
        return data

    def pretrained(self, backbones: list[str]) -> dict[str, Kind]:
        """Return the pretrained models in use, and what each reads.

        `backbones` are those that methods apply to the raw column, with "" for the run's own.
        """
        of_edges = self.view_encoder.blocks if self.view_encoder else []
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
