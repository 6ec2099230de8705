"""A pretrained model whose top blocks pass messages between neighbours: GraNet's Equation 3."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seesaw.arrays import Array, Sparse
from seesaw.errors import SeesawError, counted
from seesaw.features.pretrained.encoded import Encoded, joined
from seesaw.features.structure import mean_operator
from seesaw.nn.checkpoints import arrays_of, tensors_of
from seesaw.nn.granet import Mailbox, connect
from seesaw.runtime import Runtime


class ConnectedEncoder(nn.Module):
    """Its parameters are the maps of the messages, and its buffers what each node last sent."""

    def __init__(self, encoded: Encoded, top: int, adjacency: Sparse) -> None:
        super().__init__()
        backbone = encoded.backbone
        if top > len(backbone.blocks):
            has = counted(len(backbone.blocks), "block")
            raise SeesawError(f"{backbone.name} has {has}, so connected={top} is too many.")
        names = {module: name for name, module in backbone.model.named_modules()}
        widths: dict[str, int] = {}

        def note(block: nn.Module, _: Any, output: Any) -> None:
            first = output[0] if isinstance(output, tuple) else output
            widths[names[block]] = first.shape[1 if first.ndim > 3 else -1]

        with torch.no_grad(), ExitStack() as hooks:
            for block in backbone.blocks[-top:]:
                hooks.enter_context(block.register_forward_hook(note))
            backbone.run(backbone.prepare(encoded.items[:1]))
        connected = connect(backbone.model, widths)
        self._encoded, self._attached = encoded, connected.attached
        self.connections, self.mailbox = connected.connections, Mailbox(mean_operator(adjacency))

    def weights(self) -> dict[str, Array]:
        return arrays_of(self.connections.state_dict())

    def load(self, weights: dict[str, Array]) -> None:
        self.connections.load_state_dict(tensors_of(weights))

    def forward(self, nodes: Array) -> Tensor:
        """Return these nodes' vectors, from what their neighbours last sent."""
        return joined(self._pieces(nodes), lambda rows: self._piece(nodes[rows]))

    @torch.no_grad()
    def sweep(self, times: int, runtime: Runtime) -> Array:
        """Pass every node through the model so many times, and return the last vectors.

        Each pass makes the messages of one more block exact, whatever the order of the nodes.
        """
        advance, pieces = runtime.pace(), self._pieces(np.arange(len(self._encoded.items)))
        with runtime.limit_threads():
            for turn in range(times):
                found = []
                for done, nodes in enumerate(pieces, turn * len(pieces) + 1):
                    found.append(self._piece(nodes).cpu().numpy())
                    advance(done / times / len(pieces))
        return np.concatenate(found)[np.argsort(np.concatenate(pieces))]

    def _pieces(self, nodes: Array) -> list[Array]:
        return self._encoded.backbone.pieces(self._encoded.sizes(nodes), may_pad=False)

    def _piece(self, nodes: Array) -> Tensor:
        self.mailbox.nodes = nodes
        with self._attached(self.mailbox):
            return self._encoded.piece(nodes)
