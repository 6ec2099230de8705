"""A neural recipe assembled from the grid: trained, or applied again from its weights."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from seesaw.arrays import Array
from seesaw.catalogue import recipes
from seesaw.catalogue.recipes import Neural
from seesaw.nn.batching import BATCHINGS, FullGraph
from seesaw.nn.network import Network
from seesaw.nn.objectives.base import Loss
from seesaw.nn.objectives.supervised import LinkHead, LinkLoss, NodeHead, NodeLoss
from seesaw.nn.objectives.views import BarlowLoss, BootstrapLoss, GraceLoss
from seesaw.nn.objectives.walks import MarginLoss, WalkLoss
from seesaw.nn.own import OwnNetwork
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.links import LinkSupervision
from seesaw.tasks.nodes import NodeSupervision
from seesaw.training.checkpoints import arrays_of, tensors_of
from seesaw.training.data import Data, Supervision
from seesaw.training.loop import optimise
from seesaw.training.probe import probe

_SELF_SUPERVISED: dict[type, Callable[..., Loss]] = {
    recipes.Walk: WalkLoss,
    recipes.Margin: MarginLoss,
    recipes.Grace: GraceLoss,
    recipes.Barlow: BarlowLoss,
    recipes.Bootstrap: BootstrapLoss,
}


def train_neural(
    recipe: Neural,
    data: Data,
    known: Supervision | None,
    seed: int,
    runtime: Runtime,
    *,
    with_vectors: bool = True,
) -> Bundle:
    """The vectors, the weights, and scores if the recipe learns labels."""
    schedule = recipe.schedule
    if isinstance(known, NodeSupervision) and len(known.val) < schedule.least_validation:
        schedule = replace(schedule, patience=0)
    with seeded(seed, runtime.torch_device):
        loss = build_loss(recipe, data, known, seed, runtime.torch_device)
        choices = known.choices if known else None
        info = optimise(loss, schedule, _validation(loss, known), runtime, choices=choices)
    modules = _kept_modules(loss)
    info["parameters"] = sum(p.numel() for module in modules.values() for p in module.parameters())
    outputs = _outputs(loss.network, modules.get("head"), loss.batching, with_vectors)
    return Bundle(weights_of(loss) | outputs, info)


def build_loss(
    recipe: Neural, data: Data, known: Supervision | None, seed: int, device: str
) -> Loss:
    parts = (*_assemble(recipe, data, device), np.random.default_rng(seed))
    if kind := _SELF_SUPERVISED.get(type(recipe.objective)):
        return kind(*parts, recipe.objective).to(device)
    assert known is not None and isinstance(recipe.objective, recipes.Supervised)
    loss = (
        LinkLoss(*parts, known) if isinstance(known, LinkSupervision) else NodeLoss(*parts, known)
    )
    loss.extra_decay = recipe.objective.shrinkage / len(known.train)
    return loss.to(device)


def _kept_modules(loss: Loss) -> dict[str, nn.Module]:
    """What is needed after training; an objective's projector or target network is not."""
    return {name: module for name, module in loss.named_children() if name in ("network", "head")}


def weights_of(loss: Loss) -> dict[str, Array]:
    groups = (
        grouped(name, arrays_of(module.state_dict()))
        for name, module in _kept_modules(loss).items()
    )
    return {name: array for group in groups for name, array in group.items()}


def load_weights(loss: Loss, weights: Bundle) -> None:
    for name, module in _kept_modules(loss).items():
        module.load_state_dict(tensors_of(weights.group(name)))


def apply_neural(
    recipe: Neural, data: Data, known: Supervision | None, weights: Bundle
) -> dict[str, Array]:
    """What `train_neural` put out, computed again on the CPU from the weights alone."""
    with seeded(0, "cpu"):
        network, batching = _assemble(recipe, data, "cpu")
        network.load_state_dict(tensors_of(weights.group("network")))
        head = None
        if isinstance(known, NodeSupervision) and (stored := tensors_of(weights.group("head"))):
            head = NodeHead(network.width, known)
            head.load_state_dict(stored)
    return _outputs(network.eval(), head, batching, with_vectors=True)


@torch.no_grad()
def score_pairs(vectors: Array, weights: Bundle, pairs: Array) -> Array:
    with seeded(0, "cpu"):
        head = LinkHead(vectors.shape[1])
    head.load_state_dict(tensors_of(weights.group("head")))
    return head.scores(torch.as_tensor(vectors), pairs)


def _assemble(recipe: Neural, data: Data, device: str) -> tuple[Network, FullGraph]:
    batching = BATCHINGS[recipe.schedule.batching](data.adjacency, data.attributes, recipe, device)
    if recipe.module:
        return OwnNetwork(
            recipe.module, recipe.architecture, data.adjacency, data.attributes
        ), batching
    return Network(recipe.architecture, data.nodes, data.columns), batching


def _validation(loss: Loss, known: Supervision | None) -> Callable[[], float] | None:
    if isinstance(loss, NodeLoss | LinkLoss):
        return loss.validate
    if known is None:
        return None
    return lambda: probe(loss.network(loss.batching.batch()), known)


@torch.no_grad()
def _outputs(
    network: Network, head: nn.Module | None, batching: FullGraph, with_vectors: bool
) -> dict[str, Array]:
    parts = defaultdict(list)
    for batch in batching.every_node():
        vectors = network(batch).detach()
        if with_vectors:
            parts["vectors"].append(vectors.cpu().numpy())
        if isinstance(head, NodeHead):
            parts["scores"].append(head.scores(vectors))
    return {name: np.vstack(rows) if rows[1:] else rows[0] for name, rows in parts.items()}


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seed torch for a block, and give the caller's random state back afterwards."""
    accelerator: Any = None if device == "cpu" else getattr(torch, device)
    with torch.random.fork_rng([0] if accelerator else [], device_type=device):
        torch.default_generator.manual_seed(seed)
        if accelerator:
            accelerator.manual_seed(seed)
        yield
