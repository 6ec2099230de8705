"""When a graph counts as large, so that the search samples it and saves time."""

from seesaw.arrays import Sparse
from seesaw.remote import edges_of

LARGE_NODES = 50_000


def is_large(adjacency: Sparse) -> bool:
    return adjacency.shape[0] > LARGE_NODES or not edges_of(adjacency).is_whole
