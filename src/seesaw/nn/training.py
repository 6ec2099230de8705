"""What goes before and after the training loop: seeds, weights and outputs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.nn import settings
from seesaw.nn.batching import FullGraph
from seesaw.nn.checkpoints import arrays_of, tensors_of
from seesaw.nn.heads import NodeHead
from seesaw.nn.network import Network
from seesaw.nn.objectives.base import Loss
from seesaw.nn.objectives.views import BarlowLoss, BootstrapLoss, GraceLoss
from seesaw.nn.objectives.walks import MarginLoss, WalkLoss
from seesaw.store.bundles import Bundle, grouped

Module = TypeVar("Module", bound=nn.Module)

SELF_SUPERVISED: dict[type, Callable[..., Loss]] = {
    settings.Walk: WalkLoss,
    settings.Margin: MarginLoss,
    settings.Grace: GraceLoss,
    settings.Barlow: BarlowLoss,
    settings.Bootstrap: BootstrapLoss,
}


def kept_modules(loss: Loss) -> dict[str, nn.Module]:
    """Return the network and its head, without the parts that only the objective needs."""
    return {name: module for name, module in loss.named_children() if name in ("network", "head")}


def weights_of(loss: Loss) -> dict[str, Array]:
    groups = (
        grouped(name, arrays_of(module.state_dict())) for name, module in kept_modules(loss).items()
    )
    return {name: array for group in groups for name, array in group.items()}


def load_weights(loss: Loss, weights: Bundle) -> None:
    for name, module in kept_modules(loss).items():
        module.load_state_dict(tensors_of(weights.group(name)))


def restored(make: Callable[[], Module], weights: dict[str, Array]) -> Module:
    """Make a module with these weights, leaving the caller's random state alone."""
    with seeded(0, "cpu"):
        module = make()
    module.load_state_dict(tensors_of(weights))
    return module.eval()


def node_outputs(
    network: Network, head: nn.Module | None, batching: FullGraph, *, with_vectors: bool = True
) -> dict[str, Array]:
    """Return every node's `vectors`, and its `scores` if the head scores nodes."""
    blocks = map(network, batching.every_node())
    return gathered(blocks, head, batching.adjacency.shape[0], with_vectors=with_vectors)


@torch.no_grad()
def gathered(
    blocks: Iterable[Tensor], head: nn.Module | None, nodes: int, *, with_vectors: bool = True
) -> dict[str, Array]:
    """Return the `node_outputs` of vectors that come in blocks of rows."""
    outputs, first = dict[str, Array](), 0
    for vectors in map(Tensor.detach, blocks):
        own = {"vectors": vectors.cpu().numpy()} if with_vectors else {}
        if isinstance(head, NodeHead):
            own["scores"] = head.scores(vectors)
        if len(vectors) >= nodes:
            return own
        for name, rows in own.items():
            if not first:
                outputs[name] = mapped.zeros((nodes, rows.shape[1]), rows.dtype)
            outputs[name][first : first + len(rows)] = rows
        first += len(vectors)
    return outputs


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seed torch for a block, and give the caller's random state back afterwards."""
    accelerator: Any = None if device == "cpu" else getattr(torch, device)
    with torch.random.fork_rng([0] if accelerator else [], device_type=device):
        torch.default_generator.manual_seed(seed)
        if accelerator:
            accelerator.manual_seed(seed)
        yield
