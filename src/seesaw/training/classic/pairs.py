"""Link prediction from the paths between two nodes and from how alike they are."""

from collections.abc import Callable

import numpy as np

from seesaw.arrays import Array, Sparse, degrees, undirected
from seesaw.catalogue.recipes import Heuristic, PairTrees
from seesaw.features.reduction import fit_projection
from seesaw.features.structure import mean_operator, path_counts
from seesaw.kernels.jit import thread_count
from seesaw.kernels.paths import likest_neighbour
from seesaw.kernels.products import pair_dots, times
from seesaw.kernels.simd import LANES
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.links import LinkSupervision
from seesaw.tasks.pairs import near_non_edges, only_pairs, pair_codes, random_pairs, unlinked
from seesaw.training.classic.boosting import boost, predictor
from seesaw.training.data import Data

_WIDTH = 128
_FOLDS = 10
_ENOUGH_EDGES = 30_000


class _Columns:
    """What the trees see of a pair, on one graph. Saved trees go by place, so add at the end."""

    def __init__(self, adjacency: Sparse, attributes: Array | None) -> None:
        self.both_ways, mean = undirected(adjacency), mean_operator(adjacency)
        self.degree = np.diff(self.both_ways.indptr).astype(np.float32)
        # Random vectors smoothed over the graph stay alike where long paths join two nodes.
        noise = np.random.default_rng(0).standard_normal((len(self.degree), 64), np.float32)
        self.views = _smoothed(noise, mean, (4, 12, 32))
        near_degree = mean @ np.log1p(self.degree)
        self.surroundings = np.column_stack(
            [near_degree, mean @ near_degree, mean @ (1 / (self.degree + 1))]
        )
        self.crossed = []
        if attributes is not None:
            padded = np.pad(attributes, ((0, 0), (0, -attributes.shape[1] % LANES)))
            own, near, *further = _smoothed(padded, mean, (0, 2, 6))
            self.views += [own, near, *further]
            self.crossed = [(own, near)]

    def of(self, pairs: Array) -> Array:
        paths = path_counts(self.both_ways, pairs, longer=True)
        low, high = np.sort(self.degree[pairs], axis=1).T
        overlaps = paths[:, 0] / np.maximum(low + high - paths[:, 0], 1), paths[:, 0] / (low + 1)
        columns = [paths, *overlaps, low, high, low * high, paths[:, 3] / np.sqrt(low * high + 1)]
        columns += [_dots(view, view, pairs) for view in self.views]
        for first, second in self.crossed:
            both = [_dots(first, second, pairs), _dots(second, first, pairs)]
            columns += list(np.sort(both, axis=0))
        pairs = np.sort(pairs, axis=1)
        is_swapped = self.degree[pairs[:, 0]] > self.degree[pairs[:, 1]]
        smaller, larger = np.where(is_swapped, pairs.T[::-1], pairs.T).astype(np.int64, order="C")
        columns += [self.surroundings[smaller], self.surroundings[larger]]
        for own, _ in self.crossed:
            columns += [self._likest(own, smaller, larger), self._likest(own, larger, smaller)]
        return np.column_stack(columns)

    def _likest(self, vectors: Array, nodes: Array, others: Array) -> Array:
        out = np.empty(len(nodes), np.float32)
        likest_neighbour(self.both_ways.indptr, self.both_ways.indices, vectors, nodes, others, out)
        return out


def _smoothed(vectors: Array, mean: Sparse, steps: tuple[int, ...]) -> list[Array]:
    """Centred unit vectors after so many steps of a lazy walk."""
    views = []
    for step in range(steps[-1] + 1):
        if step in steps:
            centred = vectors - vectors.mean(axis=0)
            views.append(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12))
        vectors = (vectors + times(mean, vectors)) / 2
    return [np.ascontiguousarray(view, np.float32) for view in views]


def _dots(first: Array, second: Array, pairs: Array) -> Array:
    dots = np.empty(len(pairs), np.float32)
    left, right = np.ascontiguousarray(pairs.T, np.int32)
    pair_dots(first, second, left, right, dots)
    return dots


def _reduced(data: Data, arrays: dict[str, Array]) -> Array | None:
    return data.attributes @ arrays["projection"] if "projection" in arrays else None


def fit(
    recipe: Heuristic | PairTrees, data: Data, known: LinkSupervision, seed: int, runtime: Runtime
) -> Bundle:
    if isinstance(recipe, Heuristic):
        return Bundle({}, {"parameters": 0})
    arrays = {"projection": fit_projection(data.attributes, _WIDTH)} if recipe.attributes else {}
    attributes = _reduced(data, arrays)
    train = _examples(recipe, data, attributes, known, np.random.default_rng(seed), runtime)
    stop = (
        known.choices["rounds"]
        if known.choices
        else (_Columns(data.adjacency, attributes).of(known.val.pairs), known.val.linked)
    )
    model, facts = boost(recipe, {"objective": "binary"}, train, stop, seed, runtime)
    facts["parameters"] += sum(array.size for array in arrays.values())
    return Bundle(arrays | {"trees": model}, facts | {"choices": {"rounds": facts["rounds"]}})


def _examples(
    recipe: PairTrees,
    data: Data,
    attributes: Array | None,
    known: LinkSupervision,
    rng: np.random.Generator,
    runtime: Runtime,
) -> tuple[Array, Array, Array]:
    """Each fold's edges as they look once they are taken out of the graph, and non-edges."""
    folds, taken = (
        np.array_split(rng.permutation(known.train), _FOLDS),
        pair_codes(known.train, data.nodes),
    )
    used, advance = min(_ENOUGH_EDGES // len(folds[0]) + 1, _FOLDS), runtime.pace()
    rows, labels, weights = [], [], []
    for index, hidden in enumerate(fold[:_ENOUGH_EDGES] for fold in folds[:used]):
        rest = np.vstack(folds[:index] + folds[index + 1 :])
        columns = _Columns(only_pairs(data.adjacency, rest), attributes)
        drawn = random_pairs(data.nodes, known.sides, 3 * len(hidden), rng)
        near = near_non_edges(columns.both_ways, hidden, known.train, known.sides is not None, rng)
        kinds = (
            (hidden, 1, 1.0),
            (unlinked(drawn, taken, data.nodes), 0, 1 / 3),
            (near, 0, recipe.hard_weight),
        )
        for pairs, label, weight in kinds:
            rows.append(columns.of(pairs))
            labels.append(np.full(len(pairs), label))
            weights.append(np.full(len(pairs), weight))
        advance((index + 1) / used)
    return np.vstack(rows), np.concatenate(labels), np.concatenate(weights)


def scorer(recipe: Heuristic | PairTrees, data: Data, weights: Bundle) -> Callable[[Array], Array]:
    if isinstance(recipe, Heuristic) and recipe.popularity:
        logs = np.log1p(degrees(data.adjacency), dtype=np.float32)
        return lambda pairs: logs[pairs].sum(axis=1)
    if isinstance(recipe, Heuristic):
        both_ways, column = (
            undirected(data.adjacency),
            ("one", "log", "degree").index(recipe.weight),
        )
        # A logarithm keeps the order, and suits the calibration that follows.
        return lambda pairs: np.log(path_counts(both_ways, pairs)[:, column] + 1e-4)
    columns = _Columns(data.adjacency, _reduced(data, weights.arrays))
    predict = predictor(weights.arrays["trees"], thread_count())
    return lambda pairs: predict(columns.of(pairs), raw_score=True)
