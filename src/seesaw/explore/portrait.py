"""A graph's attributes and default vectors, made without labels and without training."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from seesaw.arrays import Array, Matrix, compact
from seesaw.data.graph import Graph
from seesaw.data.order import id_order, reordered
from seesaw.features.attributes import Attributes, node_attributes
from seesaw.features.data import Data
from seesaw.features.neighbours import Neighbours
from seesaw.features.reduction import fit_projection
from seesaw.method.fastrp import FastRP
from seesaw.runtime import Runtime
from seesaw.tasks.leaks import suspected_labels

_WIDTH = 64
_STRUCTURE = FastRP(dim=128, first_hop=1, hops=4)


class Portrait:
    """Its nodes are in the order of their ids, so that the order of a file's rows changes nothing.

    `given_order` leads back to the user's order. A `label` is kept out of the attributes.
    """

    def __init__(self, graph: Graph, label: str | None, seed: int, runtime: Runtime) -> None:
        order = id_order(graph.ids)
        self.graph, self.given_order = reordered(graph, order), np.argsort(order)
        self.label = graph.column(label).name if label else graph.label
        self.seed, self.runtime = seed, runtime
        self.neighbours = Neighbours(self.graph.adjacency, runtime)

    @cached_property
    def _attributes(self) -> Attributes:
        leave_out, warnings = suspected_labels(self.graph.node_table, self.label)
        found = node_attributes(self.graph, leave_out)
        for note in (*warnings, *(() if found.is_stand_in else found.notes)):
            self.runtime.progress.note(note)
        return found

    @property
    def attributes(self) -> Matrix | None:
        return None if self._attributes.is_stand_in else self._attributes.matrix

    @cached_property
    def names(self) -> list[str]:
        return [name for block in self._attributes.blocks for name in block.names]

    @property
    def blocks(self) -> Iterator[tuple[list[str], Matrix]]:
        """The names and the columns of the features, of the numbers, and of each other column."""
        first, matrix = 0, self.attributes
        for block in self._attributes.blocks if matrix is not None else ():
            names = block.names
            yield names, compact(self._attributes.matrix[:, first : first + len(names)])
            first += len(names)

    @cached_property
    def places(self) -> Array:
        """Vectors of length 1 that are alike where nodes lie in the same part of the graph."""
        data = Data(self.graph.adjacency, None)
        return unit(_STRUCTURE.train(data, None, self.seed, self.runtime).arrays["vectors"])

    @cached_property
    def vectors(self) -> Array:
        """The places, beside the attributes of each node and of those up to two hops from it."""
        if self.attributes is None:
            return self.places
        near = self.neighbours.means(own := narrowed(self.attributes))
        return np.hstack([self.places, unit(own + near + self.neighbours.means(near))])


def narrowed(matrix: Matrix) -> Array:
    """Return attributes as a few centred columns."""
    narrow = np.asarray(matrix @ fit_projection(matrix, _WIDTH), np.float32)
    return np.asarray(narrow - narrow.mean(axis=0))


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12))
