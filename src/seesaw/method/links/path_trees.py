"""Boosted trees on the counts of typed and directed paths between two nodes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from seesaw.arrays import Array, row_of_entries, unique
from seesaw.data.merging import build_adjacency
from seesaw.features.data import Data
from seesaw.features.links.factors import take_best
from seesaw.features.links.known import SOURCE, TARGET, Links, Pairs
from seesaw.features.links.likeness import PairColumns
from seesaw.features.links.scorers import by_relation, new_links_of, pair_by_pair
from seesaw.features.links.typed_paths import TypedPaths
from seesaw.features.named import Names
from seesaw.method.forest import tree_predictor
from seesaw.method.links.base import SCORES_LISTS, attribute_projection, folds, links_of, projected
from seesaw.method.links.ranker import Candidates, LinkRanker
from seesaw.method.traits import Traits
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.supervision import Predictor, Supervision

_ENOUGH_LINKS = 10_000
_STRATA, _DRAWN = (10, 90), 6  # negatives are drawn from the best by paths, the next, and the rest
_NEGATIVE_WEIGHT = 0.05
_CELLS = 1 << 19  # of a table of lists
_MOST_CELLS = 1 << 24  # of one relation's lists in a fold


class _Relation:
    """One relation's table for any pairs, and the trees' scores of it."""

    def __init__(
        self,
        paths: TypedPaths,
        relation: int,
        names: Names,
        predict: Callable[..., Array] | None = None,
    ) -> None:
        (self.paths, self.own), self._names, self._predict = paths.columns(relation), names, predict
        sizes = [own[:, 0] for own in self.own]
        linked = [max(np.count_nonzero(each), 1) for each in sizes]
        self.constants = np.array(
            [relation, *linked, *(sizes[0].sum() / n for n in linked)], np.float32
        )

    def table(
        self,
        sources: Array,
        targets: Array,
        counts: list[Array] | None = None,
        likeness: Array | None = None,
    ) -> Array:
        if counts is None:
            counts = [path.pairs(sources, targets) for path in self.paths]
        # Built by columns, which is several times faster than by rows.
        columns: dict[str, Any] = {
            "paths": counts,
            "source": self.own[SOURCE].T[:, sources],
            "target": self.own[TARGET].T[:, targets],
            "relation": np.broadcast_to(
                self.constants[:, None], (len(self.constants), len(sources))
            ),
        }
        if likeness is not None:
            columns["likeness"] = likeness.T
        rows = [row for block in self._names.chosen(columns) for row in block]
        return np.array(rows, np.float32).T

    def pairs(self, sources: Array, targets: Array) -> Array:
        assert self._predict is not None
        return self._predict(self.table(sources, targets))

    def lists(self, side: int, rows: Array) -> Array:
        assert self._predict is not None
        width = len(self.own[1 - side])
        block, step = np.empty((len(rows), width), np.float32), _CELLS // width + 1
        for first in range(0, len(rows), step):
            own = rows[first : first + step]
            ends = [np.repeat(own, width), np.tile(np.arange(width), len(own))][
                :: -1 if side else 1
            ]
            counts = [path.lists(side, own).ravel() for path in self.paths]
            block[first : first + step] = self._predict(
                self.table(ends[0], ends[1], counts)
            ).reshape(-1, width)
        return block

    def negatives(
        self, side: int, rows: Array, strike: Callable[[Array], None], rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return wrong ends for these rows, and how many each stands for.

        The more paths reach a node, the likelier it is to be drawn.
        """
        block = np.zeros((len(rows), len(self.own[1 - side])), np.float32)
        for path in self.paths:
            counts = path.lists(side, rows)
            block += counts / (counts.max(axis=1, keepdims=True) + np.float32(1e-9))
        strike(block)
        found, weights = [], []
        for size in _STRATA:
            best = take_best(block, size)
            found.append(rng.permuted(best, axis=1)[:, :_DRAWN])
            weights.append(np.full(found[-1].shape, best.shape[1] / found[-1].shape[1]))
        drawn = rng.integers(block.shape[1], size=(len(rows), _DRAWN))
        found.append(np.where(np.take_along_axis(block, drawn, 1) > -np.inf, drawn, -1))
        return np.hstack(found), np.hstack(
            [*weights, np.full(drawn.shape, block.shape[1] / _DRAWN)]
        )


@dataclass(frozen=True)
class PathTrees(LinkRanker):
    """With `likeness` it also reads what `pair-trees` does, and so scores pair by pair."""

    step_name = "path-trees"
    version = 2

    likeness: bool = False
    attributes: bool = False  # among the columns of likeness

    @property
    def traits(self) -> Traits:
        return replace(
            SCORES_LISTS,
            reads_types=True,
            reads_matrix=self.likeness and self.attributes,
            scores_lists=not self.likeness,
            ignores_weights=True,
            time_share=0.3,
        )

    def _likeness(self, links: Links, attributes: Array | None) -> PairColumns:
        sources, targets = links.records.ends.T
        return PairColumns(
            build_adjacency(sources, targets, None, links.nodes, directed=False)[0], attributes
        )

    def plan(self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        return Bundle(attribute_projection(data, supervision.links, 128))

    def training_pairs(
        self, data: Data, supervision: LinkSupervision, plan: Bundle, seed: int, runtime: Runtime
    ) -> Iterator[Candidates]:
        rng, advance, count = np.random.default_rng(seed), runtime.pace(), 0
        arrays, names = plan.arrays, Names(plan.arrays, "link paths", is_new=True)
        for rest, hidden in folds(supervision, rng, 0.1):
            hidden = hidden[np.sort(rng.permutation(len(hidden.records))[:_ENOUGH_LINKS])]
            paths, likeness = (
                TypedPaths(rest),
                self.likeness and self._likeness(rest, projected(data, arrays)),
            )
            for relation in unique(hidden.records.relations).tolist():
                own = _Relation(paths, relation, names)
                places, is_linked, links, stands_for = self._examples(
                    own, supervision.links, hidden, relation, rng
                )
                ends = [rest.candidates(relation, side)[places[:, side]] for side in (0, 1)]
                alike = likeness.of(np.column_stack(ends)) if likeness else None
                matrix = own.table(places[:, SOURCE], places[:, TARGET], likeness=alike)
                yield Candidates(matrix, is_linked, stands_for, count + links)
                count += int(links.max()) + 1
                advance(count / min(_ENOUGH_LINKS, len(supervision.train)) / 3)
            if count > 0.8 * _ENOUGH_LINKS:
                break

    def _examples(
        self, own: _Relation, links: Links, hidden: Links, relation: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Array, Array]:
        """Return the places of pairs' ends, which are links, each one's link, and its weight."""
        answers = hidden.matrix(relation)
        true = np.column_stack([row_of_entries(answers), answers.indices]).astype(np.int64)
        true = true[
            np.sort(rng.permutation(len(true))[: max(_MOST_CELLS // max(answers.shape), 200)])
        ]
        places, owners, weights = [true], [np.arange(len(true))], [np.ones(len(true))]
        for side in (SOURCE, TARGET)[: 1 if links.is_symmetric else 2]:
            strike, nodes = new_links_of(links, relation, side), links.candidates(relation, side)
            step = 8 * _CELLS // max(answers.shape) + 1
            for first in range(0, len(true), step):
                rows = true[first : first + step, side]
                others, stands_for = own.negatives(
                    side, rows, partial(strike, anchors=nodes[rows]), rng
                )
                which = np.nonzero(others >= 0)[0]
                places.append(
                    np.column_stack([rows[which], others[others >= 0]][:: -1 if side else 1])
                )
                owners.append(first + which)
                weights.append(_NEGATIVE_WEIGHT * stands_for[others >= 0])
        found = np.vstack(places)
        return (
            found,
            np.arange(len(found)) < len(true),
            np.concatenate(owners),
            np.concatenate(weights),
        )

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        links, trees = links_of(supervision), step.arrays["trees"]
        paths, names = TypedPaths(links), Names(step.arrays, "link paths")
        if not self.likeness:
            predict = tree_predictor(trees, floor=float(step.arrays["floor"][0]))
            return by_relation(links, lambda relation: _Relation(paths, relation, names, predict))
        likeness, predict = (
            self._likeness(links, projected(data, step.arrays)),
            tree_predictor(trees),
        )
        relations = {each: _Relation(paths, each, names) for each in links.asked.tolist()}

        def score(pairs: Pairs) -> Array:
            out, is_possible = (
                np.zeros(len(pairs)),
                links.is_possible(pairs := links.oriented(pairs)),
            )
            for relation, own in relations.items():
                ends = pairs.ends[rows := is_possible & (pairs.relations == relation)]
                sources, targets = (links.places(relation, side)[ends[:, side]] for side in (0, 1))
                matrix = own.table(sources, targets, likeness=likeness.of(ends))
                out[rows] = predict(matrix, raw_score=True)
            return out

        return pair_by_pair(links, score)


PATH_TREES = PathTrees(
    rounds=300,
    lr=0.1,
    leaves=31,
    min_leaf=50,
    column_share=0.5,
    search_space={"leaves": (15, 31, 63), "min_leaf": (20, 50, 200)},
)
