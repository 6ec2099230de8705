"""Keeping work on a graph within the memory that it may use."""

import math
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from seesaw import mapped
from seesaw.arrays import bytes_of
from seesaw.data.examples.rows import RowExamples
from seesaw.data.graph import Graph
from seesaw.errors import SeesawError
from seesaw.limits import bound_by, memory_allowed, memory_left, present_bound
from seesaw.notes import Message
from seesaw.remote import edges_of
from seesaw.store.cache import cache_folder

# Large arrays may fill this share of the memory. The rest is for ids, tables, torch and the
# temporaries of one column, which are not moved to a file.
_ARRAY_SHARE = 0.3
_COPIES_OF_A_FILE = 30  # which may be packed
_COPIES_OF_A_GRAPH, _BYTES_OF_A_NODE = 8, 1000  # at the peak of a comparison


@contextmanager
def within_memory(most: int | None, needed: float) -> Iterator[None]:
    """Hold at most so many bytes, or what the machine has, during work that needs `needed`.

    If it may not fit, large arrays go to mapped files. That needs Linux.
    """
    with bound_by(most), ExitStack() as stack:
        if sys.platform == "linux" and needed > memory_left() and (folder := spill_folder()):
            stack.enter_context(mapped.spilling(folder, _has_room))
        yield


def _has_room(size: int) -> bool:
    allowed = memory_allowed()
    return max(4 * size, allowed - memory_left() + size) <= _ARRAY_SHARE * allowed


def spill_folder() -> Path | None:
    """Return where mapped files go. With no such place and no bound, the work takes its chance."""
    folder = cache_folder().absolute()  # /tmp may itself be in memory
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if present_bound() == math.inf:
            return None
        template = (
            "This graph may not fit in `memory`, and {folder} cannot hold the rest ({reason}). Set "
            "SEESAW_CACHE to a folder on a disk with room."
        )
        raise SeesawError(Message(template, folder=folder, reason=error.strerror)) from None
    return folder


def reading_from(most: int | None, sources: Iterable[object]) -> AbstractContextManager[None]:
    """Return the context in which to read a graph from these files or folders."""
    size = 0
    for source in sources:
        with suppress(OSError, TypeError, ValueError):  # the reader will say what is wrong
            path = Path(source).expanduser()  # type: ignore[arg-type]
            size += sum(file.stat().st_size for file in (path, *path.glob("*")))
    return within_memory(most, _COPIES_OF_A_FILE * size)


def demands_of(graph: object) -> tuple[int | None, float]:
    """Return the arguments of `within_memory` for training on a graph, or serving it."""
    if isinstance(graph, RowExamples):
        return graph.database.memory, 0
    if not isinstance(graph, Graph):
        return None, 0
    arrays = bytes_of(edges_of(graph.adjacency).sample) + bytes_of(graph.features)
    arrays += int(graph.nodes.estimated_size())
    return graph.memory, bytes_to_compare(graph.num_nodes, arrays)


def bytes_to_compare(nodes: int, arrays: float) -> float:
    """Estimate the peak of a comparison, given the bytes of the graph's edges and features."""
    return _COPIES_OF_A_GRAPH * arrays + _BYTES_OF_A_NODE * nodes


def working_on(graph: object) -> AbstractContextManager[None]:
    return within_memory(*demands_of(graph))
