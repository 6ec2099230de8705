"""What PyTorch can do with this machine's accelerators. Most questions here import it."""

import sys
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from seesaw.errors import first_line

# NVIDIA's, that of its boards, that of Windows' Linux, and AMD's.
_DRIVERS = [Path("/dev", name) for name in ("nvidiactl", "nvmap", "dxg", "kfd")]


def _backend(device: str) -> Any:
    import torch

    return getattr(torch, device)


def is_present(device: str) -> bool:
    # Importing torch takes two seconds, and on Linux no card works without its driver's file.
    if (
        sys.platform == "linux"
        and "torch" not in sys.modules
        and not any(map(Path.exists, _DRIVERS))
    ):
        return False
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
    """Return whether the device computes in bfloat16 by itself, and so faster than in floats."""
    if device == "cpu":
        return bool(_backend(device)._is_avx512_bf16_supported())
    return device == "cuda" and _backend(device).is_bf16_supported(including_emulation=False)
