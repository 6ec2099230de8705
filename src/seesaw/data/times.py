"""Telling dates from other times, writing a time, and cutting cases in the order of theirs."""

from datetime import UTC, datetime

import numpy as np

from seesaw.arrays import Array

_UNIX_TIMES = 1e8, 1e11  # from 1973 on; smaller numbers are taken for steps, years or the like


def are_dates(times: Array) -> bool:
    return bool(len(times) and _UNIX_TIMES[0] < abs(np.median(times)) < _UNIX_TIMES[1])


def shown(time: float, is_date: bool) -> str:
    if not is_date or not -6e10 < time < 2e11:
        return f"{time:.12g}"
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")


def in_order(nodes: Array, keys: Array, cuts: tuple[float, float] = (0.6, 0.8)) -> list[Array]:
    """Cut near these shares, never between two nodes with the same key."""
    _, position, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    middles = (np.cumsum(sizes) - sizes / 2) / len(nodes)
    first = max(min(int(np.searchsorted(middles, cuts[0])), len(sizes) - 2), 1)
    second = max(min(int(np.searchsorted(middles, cuts[1])), len(sizes) - 1), first + 1)
    part = np.searchsorted([first, second], position, "right")
    return [nodes[part == index] for index in range(3)]
