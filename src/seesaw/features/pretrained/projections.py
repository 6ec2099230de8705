"""The linear layers of a pretrained model, which can run in integers and learn through adapters."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from seesaw.features.pretrained.integers import IntegerProduct
from seesaw.kernels.simd import LANES

_LEAST_WIDTH = 128  # narrower layers gain nothing from either
_SMOOTHING = 0.4  # how much of a column's excess moves from the inputs to the weights
_ADAPTER_RATE = 5  # times the learning rate that suits the weights themselves


class Adapter(nn.Module):
    """A change of low rank to a layer's weight, which starts as none (LoRA; Hu et al. 2022)."""

    # Adam's steps ignore a weight's scale, so both factors learn faster for being stored smaller.
    scale = _ADAPTER_RATE**2

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        outputs, inputs = layer.weight.shape
        self.down = nn.Parameter(torch.randn(inputs, rank) / inputs**0.5 / _ADAPTER_RATE)
        self.up = nn.Parameter(torch.zeros(rank, outputs))
        self.to(layer.weight.device)

    def change(self) -> Tensor:
        return self.scale * (self.down @ self.up).T


class Projection(nn.Linear):
    """Stands in for a linear layer, and shares its parameters."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight, self.bias = layer.weight, layer.bias
        self.adapters: list[Adapter] = []  # in a plain list, so as to be no part of the model
        self.product: IntegerProduct | None = None
        self._backward: IntegerProduct | None = None

    def use(self, product: IntegerProduct | None) -> None:
        self.product, self._backward = product, None

    def backward(self, gradient: Tensor) -> Tensor:
        self._backward = self._backward or IntegerProduct(self.weight.T)
        return self._backward(gradient)

    def forward(self, input: Tensor) -> Tensor:
        rows = input.flatten(0, -2)
        if self.product is None or self.weight.requires_grad:
            output = functional.linear(rows, self.weight, self.bias)
        else:
            output = _InIntegers.apply(rows.float(), self)
        for adapter in self.adapters:
            low = rows @ adapter.down
            output = output.addmm_(low, adapter.up.to(low.dtype), alpha=adapter.scale)
        return output.view(*input.shape[:-1], -1)


class _InIntegers(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, layer: Projection) -> Tensor:
        assert layer.product is not None
        context.layer = layer
        return layer.product(rows)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.layer.backward(gradients[0]), None


def projections_in(blocks: Iterable[nn.Module]) -> list[Projection]:
    return [layer for block in blocks for layer in block.modules() if type(layer) is Projection]


def put_projections_in(blocks: list[nn.Module]) -> None:
    for parent in [module for block in blocks for module in block.modules()]:
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear and all(
                side >= _LEAST_WIDTH and not side % LANES for side in layer.weight.shape
            ):
                setattr(parent, name, Projection(layer))


@contextmanager
def in_floats(layers: list[Projection]) -> Iterator[None]:
    products = [layer.product for layer in layers]
    for layer in layers:
        layer.use(None)
    try:
        yield
    finally:
        for layer, product in zip(layers, products, strict=True):
            layer.use(product)


@torch.no_grad()
def quantise(layers: list[Projection], run: Callable[[], Tensor]) -> Tensor:
    """Have the layers compute in integers, scaled for what `run` gives them.

    Return what `run` computed in floats.
    """
    peaks: dict[nn.Module, Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peaks[layer] = inputs[0].flatten(0, -2).abs().amax(dim=0)

    with in_floats(layers), ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(note))
        exact = run()
    for layer in filter(peaks.__contains__, layers):
        inputs = peaks[layer].clamp(min=max(float(peaks[layer].median()), 1e-6))
        weights = layer.weight.abs().amax(dim=0).clamp(min=1e-6)
        # In steps of a half power of two, so that another processor arrives at the same factors.
        factors = 2 ** ((2 * _SMOOTHING * (weights / inputs).log2()).round() / 2)
        layer.use(IntegerProduct(layer.weight, layer.bias, factors))
    return exact
