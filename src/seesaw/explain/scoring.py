"""Asking the delivered model about changed copies of its inputs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, as_csr, bytes_of
from seesaw.explain.pieces import Piece, stacked, work_of
from seesaw.features.data import Data
from seesaw.features.encoders import Numbers
from seesaw.features.preprocessing import Preprocessing
from seesaw.features.structure import degree_profile
from seesaw.method.fitted import Inputs
from seesaw.model.ensembles import Blend
from seesaw.runtime import Runtime
from seesaw.tasks.target import Target

_WORK_AT_ONCE, _BYTES_AT_ONCE = 60_000, 10**8
_WORK_PER_CALL = 3000  # of loading the members, in nodes, where each copy takes a call
_ENCODER_COST = 40  # of a node that passes through a fine-tuned encoder, in plain nodes


@dataclass(frozen=True)
class Scorer:
    blend: Blend
    target: Target
    preprocessing: Preprocessing
    runtime: Runtime

    def takes_pieces(self, inputs: Inputs) -> bool:
        """Return whether the model can score a part of a graph, or needs all its rows in place."""
        is_own = any(member.method.traits.is_own for member in self.blend.predicting)
        labels = inputs.supervision
        return not (is_own or (labels and labels.known_links))

    def work_of_call(self, inputs: Inputs) -> float:
        """Return the cost of one prediction on these inputs, in nodes."""
        return work_of(inputs.data) + _WORK_PER_CALL * (not self.takes_pieces(inputs))

    @property
    def cost(self) -> int:
        """What a node costs to score, in plain nodes."""
        is_tuned = any(member.method.traits.fine_tunes for member in self.blend.predicting)
        return _ENCODER_COST if is_tuned else 1

    def scores(self, base: Piece, copies: Iterable[Piece]) -> Array:
        """Return copies x examples x outputs, as users see scores. The `base` comes first."""
        found = []
        for batch in self._batches(base, copies):
            inputs, examples = batch[0].inputs, batch[0].examples
            if self.takes_pieces(base.inputs):
                inputs = stacked(batch)
                examples = inputs.explained
            if self.blend.stack:  # it reads the scores of the neighbours too
                inputs = replace(inputs, explained=np.arange(inputs.data.num_examples))
            scores = self.blend.predict(inputs, self.runtime.unheard())(examples)
            found.append(self.target.shown(scores).reshape(len(batch), len(base.examples), -1))
        return np.concatenate(found)

    def _batches(self, base: Piece, copies: Iterable[Piece]) -> Iterator[list[Piece]]:
        data, size = base.inputs.data, 1
        if self.takes_pieces(base.inputs):
            fitting = _BYTES_AT_ONCE / max(bytes_of(data.attributes), 1)
            size = max(int(min(_WORK_AT_ONCE / work_of(data), fitting)), 1)
        batch, before = [base], self._degrees(data)
        for piece in copies:
            if len(batch) == size:
                yield batch
                batch = []
            own = piece.inputs.data
            if before is not None and own.adjacency is not data.adjacency:
                attributes = own.attributes + (self._degrees(own) - before)
                is_sparse = sp.issparse(own.attributes)
                piece = piece.with_data(attributes=as_csr(attributes) if is_sparse else attributes)
            batch.append(piece)
        yield batch

    def _degrees(self, data: Data) -> Array | None:
        """Return the attributes that stand in where the nodes have none, which edges change."""
        blocks = self.preprocessing.blocks
        if not blocks or blocks[0].source != "degrees" or data.attributes is None:
            return None
        return np.asarray(
            cast(Numbers, blocks[0].encoder).transform(degree_profile(data.adjacency))
        )
