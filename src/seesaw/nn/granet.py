"""GraNet's layer, which adds message passing to any layer, and `connect` for whole models."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional

from seesaw.arrays import Array, Sparse, as_csr
from seesaw.errors import SeesawError, unknown
from seesaw.kernels.attention import NEGATIVE_SLOPE
from seesaw.nn.edges import Messages
from seesaw.nn.operations import SparseMatrix

# Below exp(-60) a neighbour's share is floored, so that no denominator underflows to zero.
_LEAST_SCORE = -60.0


class GraNetLayer(nn.Module):
    """A layer f, with each node's output adjusted by its neighbours' (GraNet's Equation 3).

    The output is f(x_i) + W * aggregate(f(x_j)), and W starts at zero, so a wrapped pretrained
    layer at first computes exactly what it did. Row i of the input is node i. f may put out

    - vectors, nodes x width;
    - token sequences, nodes x tokens x width: neighbours' tokens don't line up, so each sends
      its mean token, and the message is added to every token;
    - feature maps, nodes x width x height x breadth, which are aggregated position by position.

    Args:
        layer: Any module. If it returns a tuple, the first item is the one that is adjusted.
        width: The number of channels that it puts out.
        attention: Weigh neighbours, channel by channel, by the paper's Section 4.2 attention and
            not equally. That is a softmax of Linear(LeakyReLU([f(x_i), f(x_j)])); the half of the
            map that reads f(x_i) cancels in the softmax, so only the other half is kept.
    """

    def __init__(self, layer: nn.Module, width: int, *, attention: bool = False) -> None:
        super().__init__()
        self.layer = layer
        self.message = nn.Parameter(torch.zeros(width, width))
        self.score = nn.Linear(width, width, bias=False) if attention else None

    def forward(self, x: Any, edges: Any, mask: Tensor | None = None) -> Any:
        """`edges` is a 2 x E tensor of sources and targets, or a SciPy matrix with rows as sources.

        `mask`, nodes x tokens, is 0 at padding.
        """
        return self.adjust(self.layer(x), edges, mask)

    def adjust(self, output: Any, edges: Any, mask: Tensor | None = None) -> Any:
        """Add the neighbours' messages to an output of the wrapped layer."""
        if isinstance(output, tuple):
            return self.adjust(output[0], edges, mask), *output[1:]
        sent = output.movedim(1, -1) if output.ndim > 3 else output
        if sent.shape[-1] != len(self.message):
            raise SeesawError(
                f"The layer puts out {sent.shape[-1]} channels, and width is {len(self.message)}. "
                f"Pass width={sent.shape[-1]}."
            )
        if output.ndim == 3:
            real = (
                torch.ones_like(sent[..., :1]) if mask is None else mask[..., None].to(sent.dtype)
            )
            sent = (sent * real).sum(dim=1, keepdim=True) / real.sum(dim=1, keepdim=True).clamp(
                min=1
            )
        received = self._aggregate(sent, edges) @ self.message
        return output + (received.movedim(-1, 1) if output.ndim > 3 else received)

    def _aggregate(self, sent: Tensor, edges: Any) -> Tensor:
        if isinstance(edges, Mailbox):
            return edges.exchange(self, sent)
        operator = as_edges(edges, len(sent)).neighbour_mean

        def mean(values: Tensor) -> Tensor:
            return (operator @ values.flatten(1)).view(values.shape)

        if self.score is None:
            return mean(sent)
        scores = self.score(functional.leaky_relu(sent, NEGATIVE_SLOPE)).float()
        shares = (scores - scores.detach().amax(dim=0)).clamp(min=_LEAST_SCORE).exp()
        total = mean(shares)
        return mean(shares * sent) / total.masked_fill(total == 0, 1)


class Mailbox(nn.Module):
    """Stands in for the edges where only a few `nodes` pass through a model at a time.

    It holds what each node last sent at each connected layer, and their neighbours read that.
    """

    def __init__(self, mean: Sparse) -> None:
        """`mean` averages over a node's neighbours."""
        super().__init__()
        self.nodes: Array = np.empty(0, np.int64)
        self._mean, self._names = mean, dict[nn.Module, str]()

    def exchange(self, layer: nn.Module, sent: Tensor) -> Tensor:
        """Keep what the nodes send, and return the mean of what their neighbours sent."""
        rows = sent.detach().flatten(1).float()
        if layer not in self._names:
            self._names[layer] = f"sent{len(self._names)}"
            table = rows.new_zeros(self._mean.shape[0], rows.shape[1])
            self.register_buffer(self._names[layer], table)
        table = self.get_buffer(self._names[layer])
        table[self.nodes] = rows
        return SparseMatrix.of(self._mean[self.nodes]).multiply(table).view(sent.shape)


def as_edges(edges: Any, nodes: int) -> Messages:
    """Check and convert a user's edges. Messages run from source to target, as in PyG."""
    if isinstance(edges, Messages):
        return edges
    if not sp.issparse(edges):
        index = torch.as_tensor(edges).cpu().numpy()
        if index.ndim != 2 or len(index) != 2 or np.any((index < 0) | (index >= nodes)):
            raise SeesawError(
                f"edges must be 2 x E, with row numbers from 0 to {nodes - 1}. "
                "In a batch, number the nodes by their rows in that batch."
            )
        edges = sp.coo_array((np.ones(index.shape[1]), tuple(index)), (nodes, nodes))
    if edges.shape != (nodes, nodes):
        raise SeesawError(
            f"edges is {edges.shape}, and there are {nodes} rows. Pass their subgraph."
        )
    return Messages(as_csr(edges.T))


class Connected(nn.Module):
    """The model that `connect` returns. Call it like the original, adding the keyword `edges`."""

    def __init__(self, model: nn.Module, widths: Mapping[str, int], attention: bool) -> None:
        super().__init__()
        self.model = model
        self._names = list(widths)
        # Hooks attach these for the length of a call, so the model itself is never changed.
        self.connections = nn.ModuleList(
            GraNetLayer(nn.Identity(), width, attention=attention) for width in widths.values()
        )

    def forward(self, *args: Any, edges: Any, **kwargs: Any) -> Any:
        with self.attached(edges, kwargs.get("attention_mask")):
            return self.model(*args, **kwargs)

    @contextmanager
    def attached(self, edges: Any, mask: Tensor | None = None) -> Iterator[None]:
        """Have the model itself pass messages along these edges, within a block."""
        with ExitStack() as hooks:
            for name, connection in zip(self._names, self.connections, strict=True):
                hook = lambda _, __, output, layer=connection: layer(output, edges, mask)  # noqa: E731
                hooks.enter_context(self.model.get_submodule(name).register_forward_hook(hook))
            yield


def connect(model: nn.Module, layers: Mapping[str, int], *, attention: bool = False) -> Connected:
    """Graph-connect some layers of a model. Until it is trained, it computes what `model` does.

    `layers` maps names from `model.named_modules()` to the number of channels that each puts
    out. The result shares the model's weights, and is called as `connected(x, edges=edges)`.
    An `attention_mask` keyword, as Hugging Face models take, keeps padding out of the messages.
    """
    names = [name for name, _ in model.named_modules() if name]
    for name in layers:
        if name not in names:
            raise unknown("layer", name, names, " in the model")
    connected = Connected(model, layers, attention)
    connected.connections.to(next(model.parameters(), torch.empty(0)).device)
    return connected
