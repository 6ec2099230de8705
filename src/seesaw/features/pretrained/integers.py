"""Products with a constant matrix in 8-bit integers, which take half the time of floats or less."""

import platform
from functools import cache

import numpy as np
import torch
from torch import Tensor

from seesaw.kernels.quantisation import quantise_rows, rescale_rows
from seesaw.kernels.simd import LANES

# Without VNNI, a processor adds two products in 16 bits, which weights of 8 bits would overflow.
_MOST_WEIGHT = 64
_ROWS = 32  # oneDNN compiles code for each number of rows, so it is given multiples of this


@cache
def has_integer_products(device: str) -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    if not (device == "cpu" and is_x86 and torch.backends.mkldnn.is_available()):
        return False
    return torch.backends.cpu.get_cpu_capability() != "DEFAULT"


class IntegerProduct:
    """Computes `rows @ weight.T + bias`. A row's result does not depend on the other rows.

    The input's columns are multiplied by `factors` and the weight's divided by them, so that a few
    columns with large values do not take up a row's whole range (Xiao et al. 2023).
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None = None, factors: Tensor | None = None
    ) -> None:
        outputs, inputs = weight.shape
        factors = torch.ones(inputs) if factors is None else factors
        weight = weight.detach() / factors
        self._steps = (weight.abs().amax(dim=1) / _MOST_WEIGHT).clamp(min=1e-30)
        codes = (weight / self._steps[:, None]).round()
        self._packed = torch.ops.onednn.qlinear_prepack(codes.to(torch.int8).contiguous(), None)
        self._factors, self._sums = factors.numpy(), (codes.sum(dim=1) * self._steps).numpy()
        self._bias = (torch.zeros(outputs) if bias is None else bias.detach()).numpy()
        self._zeros = torch.zeros(outputs, dtype=torch.int64)

    def __call__(self, rows: Tensor) -> Tensor:
        values, (count, width) = rows.detach().contiguous().numpy(), rows.shape
        codes = np.empty((-(-count // _ROWS) * _ROWS, width), np.uint8)
        ranges = np.empty((count, 2), np.float32)
        quantise_rows(values, self._factors, codes, ranges, np.empty(2 * LANES, np.float32))
        given = torch.from_numpy(codes), 1.0, 0, self._packed, self._steps, self._zeros, None
        products = torch.ops.onednn.qlinear_pointwise(*given, 1.0, 0, torch.float32, "none", [], "")
        products = products.numpy()[:count]
        rescale_rows(products, ranges, self._sums, self._bias)
        return torch.from_numpy(products)
