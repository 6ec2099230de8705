"""The base class of pretrained models. It can run a model's top blocks without the lower ones."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seesaw.arrays import Array
from seesaw.devices import has_bfloat16
from seesaw.features.pretrained.projections import Adapter, Projection, projections_in
from seesaw.notes import Note
from seesaw.runtime import shared_by_threads
from seesaw.store.keys import content_key

_MORE_ON_A_GPU = 8
_LEAST_FOR_BFLOAT16 = 1_000_000  # weights that learn


class Backbone:
    """A pretrained model. It stays in evaluation mode, with no dropout and fixed batch norms."""

    size_at_once = 768  # in the unit of `sizes`; more would fall out of a processor's cache

    def __init__(
        self, name: str, model: nn.Module, blocks: list[nn.Module], device: str, setup: Any
    ) -> None:
        """`setup` is whatever decides the output besides the weights, such as preprocessing."""
        self.name, self.blocks, self.device = name, blocks, device
        weights = {key: tensor.numpy() for key, tensor in model.float().state_dict().items()}
        self.key = content_key(weights, setup, device)
        self.model = model.eval().requires_grad_(False).to(device)
        self.projections: list[Projection] = []  # the layers that can take adapters

    def save(self, folder: Path) -> None:
        """Write the model to a folder, which a subclass's constructor can load as its `copy`."""
        raise NotImplementedError

    def export(self, folder: Path) -> None:
        """Write the model as Hugging Face's libraries read it, to give the same vectors there."""
        self.save(folder)

    def load(self, weights: Mapping[str, Array]) -> None:
        """Replace some weights by tuned ones, which are named as in the model. Training ends."""
        parameters = dict(self.model.requires_grad_(False).named_parameters())
        for layer in self.projections:
            layer.adapters.clear()
        for name, array in weights.items():
            parameters[name].detach().copy_(torch.as_tensor(array))

    def prepare(self, items: list[str]) -> dict[str, Tensor]:
        """Return the model's inputs for these texts or image paths."""
        raise NotImplementedError

    def prepare_to_learn(
        self, items: list[str], span: int, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        """Return inputs for training, which are cut to one of the `spans` and may be varied."""
        raise NotImplementedError

    @property
    def spans(self) -> list[int]:
        """How much of an item training may read, in tokens or pixels a side, the most first."""
        raise NotImplementedError

    def sizes(self, items: list[str], span: int) -> Array:
        """Return each item's tokens or pixels at a span. The work is in proportion to them."""
        raise NotImplementedError

    def pieces(self, sizes: Array, *, may_pad: bool = True) -> list[Array]:
        """Return the positions of the items that run together. On a CPU they need no padding."""
        order, is_cpu = np.argsort(sizes, kind="stable"), self.device == "cpu"
        kinds = np.log2(sizes) // 1 if may_pad and not is_cpu else sizes
        groups = np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1)
        most = self.size_at_once * (1 if is_cpu else _MORE_ON_A_GPU)
        return [
            piece
            for group in filter(len, groups)
            for piece in np.array_split(
                group, min(-(-len(group) * sizes[group[-1]] // most), len(group))
            )
        ]

    def placeholder(self, activations: list[Array]) -> tuple[dict[str, Tensor], Tensor]:
        """Return dummy inputs for the model, and these activations joined into one batch.

        `run_top` runs the model on the dummies, and swaps the batch in below the top blocks.
        """
        raise NotImplementedError

    def split_rows(self, inputs: dict[str, Tensor], activations: Tensor) -> list[Array]:
        """Split a batch of activations into one array for each item."""
        return list(activations.float().cpu().numpy())

    def _run(self, inputs: dict[str, Tensor]) -> Tensor:
        raise NotImplementedError

    def choose(self, pooled: Any) -> Any:
        """Return the columns of `run`'s output that this encoder uses.

        Encoders that pool one model in different ways share its output, and so its cache.
        """
        return pooled

    def notes(self, items: list[str]) -> list[Note]:
        return []

    def run(self, inputs: dict[str, Tensor]) -> Tensor:
        with self._precision():
            return self._run({key: value.to(self.device) for key, value in inputs.items()}).float()

    def run_and_keep(self, inputs: dict[str, Tensor], top: int) -> tuple[Tensor, list[Array]]:
        """Return the output, and each item's input to the lowest of the `top` blocks."""
        seen: list[Tensor] = []
        with self.blocks[-top].register_forward_pre_hook(
            lambda _, args: seen.append(args[0].clone())
        ):
            return self.run(inputs), self.split_rows(inputs, seen[0])

    def run_top(self, activations: list[Array], top: int) -> Tensor:
        """Compute the output from kept activations, by running only the `top` blocks."""
        inputs, batch = self.placeholder(activations)
        entry = self.blocks[-top].register_forward_pre_hook(
            lambda _, args: (batch.to(self.device), *args[1:])
        )
        with entry, self._passing_through(self.blocks[:-top]):
            return self.run(inputs)

    def trainable(self, top: int) -> nn.Module:
        """Return the `top` blocks, or the whole model if it has fewer blocks than that."""
        return self.model if top > len(self.blocks) else nn.ModuleList(self.blocks[-top:])

    def learning(self, top: int, rank: int = 0) -> nn.Module:
        """Return what learns for the `top` blocks: their adapters of this rank, or themselves."""
        if not rank:
            return self.trainable(top).requires_grad_()
        layers = projections_in(self.blocks[-top:])
        for layer in layers:
            layer.adapters[:] = [Adapter(layer, rank)]
        return nn.ModuleList(layer.adapters[0] for layer in layers)

    @torch.no_grad()
    def learned(self) -> dict[str, Array]:
        """Return the weights that training has changed, under the names that `load` takes."""
        found: dict[str, Tensor] = {
            name: weight for name, weight in self.model.named_parameters() if weight.requires_grad
        }
        for name, layer in self.model.named_modules():
            if isinstance(layer, Projection) and layer.adapters:
                found[f"{name}.weight"] = layer.weight + layer.adapters[0].change()
        return {name: weight.detach().cpu().numpy().copy() for name, weight in found.items()}

    @contextmanager
    def _passing_through(self, blocks: list[nn.Module]) -> Iterator[None]:
        # The model's own forward still runs, so it still handles masks, positions and pooling.
        for block in blocks:
            vars(block)["forward"] = self._passed
        try:
            yield
        finally:
            for block in blocks:
                del vars(block)["forward"]

    def _passed(self, first: Tensor, *rest: Any, **named: Any) -> Any:
        return first

    @property
    def _gains_by_bfloat16(self) -> bool:
        """On a CPU, adapters are faster beside integers, and a small model gains nothing."""
        learning = sum(w.numel() for w in self.model.parameters() if w.requires_grad)
        if self.device == "cpu":
            return learning >= _LEAST_FOR_BFLOAT16
        return bool(learning) or any(layer.adapters for layer in self.projections)

    @contextmanager
    def _precision(self) -> Iterator[None]:
        """Use bfloat16 only while training, so that delivered vectors agree between devices."""
        mixed = torch.is_grad_enabled() and has_bfloat16(self.device) and self._gains_by_bfloat16
        with (
            torch.autocast(self.device if mixed else "cpu", torch.bfloat16, enabled=mixed),
            _exact_convolutions() if self.device == "cuda" else nullcontext(),
        ):
            yield


@shared_by_threads
@contextmanager
def _exact_convolutions() -> Iterator[None]:
    """Keep cuDNN from rounding float32 inputs to 10 bits, and touch none of its other settings."""
    settings: Any = torch.backends.cudnn
    # Once the newer setting has been used, reading the older one is an error.
    owner, name, exact = settings, "allow_tf32", False
    if hasattr(settings, "conv"):
        owner, name, exact = settings.conv, "fp32_precision", "ieee"  # type: ignore[assignment]
    before = getattr(owner, name)
    setattr(owner, name, exact)
    try:
        yield
    finally:
        setattr(owner, name, before)
