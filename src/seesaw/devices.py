"""What PyTorch can do with this machine's accelerators. Each question here imports it."""

import warnings
from functools import cache
from typing import Any

from seesaw.errors import first_line


def _backend(device: str) -> Any:
    import torch

    return getattr(torch, device)


def is_present(device: str) -> bool:
    return bool(_backend(device).is_available())


@cache
def failure_on(device: str) -> str | None:
    """Return the error of a small computation on the device, or None if it works.

    PyTorch calls a card available even if it has no code for it, or the card is taken.
    """
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(2, 2, device=device)
            (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:  # a build without CUDA raises the second
        return first_line(error).rstrip(".")
    return None


def memory_left_on(device: str) -> float:
    """Return the bytes that tensors can still take on a card, including torch's idle pool."""
    if device in ("cpu", "mps"):  # these use the machine's own memory
        return float("inf")
    card = _backend(device)
    return float(card.mem_get_info()[0] + card.memory_reserved() - card.memory_allocated())


def has_bfloat16(device: str) -> bool:
    return device == "cuda" and _backend(device).is_bf16_supported(including_emulation=False)
