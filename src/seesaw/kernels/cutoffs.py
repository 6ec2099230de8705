"""The time rule. Kernels compile it, and other code calls it on whole arrays."""

from typing import Any


def is_known(known_at: Any, cutoff: Any) -> Any:
    """Return whether an example with this cutoff may see what becomes known at that time."""
    return known_at < cutoff
