"""A log that is too long for memory, of which a graph holds only a sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from seesaw.arrays import Array
from seesaw.data.reading import Reading
from seesaw.limits import memory_allowed

_LIBRARIES = 6e8  # bytes
BYTES_OF_A_ROW = 700  # at the peak of learning from a log in memory


class Chunk(NamedTuple):
    rows: range
    read: Callable[[Reading], Any]  # returns them as a `Graph`, read as an earlier one was


@dataclass(frozen=True)
class LongLog:
    rows: int
    sampled: Array  # the rows that the graph holds, in order
    chunks: Callable[[], Iterator[Chunk]]  # all rows, in order


def rows_within(share: float, most: int) -> int:
    """Return how many rows take this share of the memory. It is the same in every run."""
    return int(min(max(share * (memory_allowed() - _LIBRARIES) / BYTES_OF_A_ROW, 20_000), most))
