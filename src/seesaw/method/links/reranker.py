"""Boosted trees that put the recommenders' best candidates in a better order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.links.factors import Factors, scaled, sizes, strike, take_best
from seesaw.features.links.interactions import faded, interactions, known_attributes, trend
from seesaw.features.links.known import SOURCE, TARGET, Links
from seesaw.features.links.scorers import by_relation, in_blocks, new_links_of
from seesaw.features.named import Names
from seesaw.kernels.jit import thread_count
from seesaw.method.fitted import Inputs
from seesaw.method.forest import tree_predictor
from seesaw.method.links.als import ALS
from seesaw.method.links.base import (
    SCORES_LISTS,
    Recommender,
    attribute_projection,
    fold_count,
    folds,
    links_of,
    needs_one_relation,
    projected,
)
from seesaw.method.links.item_based import EASE, ITEM_KNN
from seesaw.method.links.ranker import Candidates, LinkRanker
from seesaw.method.traits import Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.supervision import Predictor, Supervision

_FLOOR = -8.0  # no candidate scores less, and all else does
_MOST_ROWS = 600_000
_OWN_COLUMNS = 8  # of each end's attributes
_HALF_LIVES = (0.01, 0.04, 0.2)


class _Shortlists:
    """The recommenders on one relation: each source's candidates, and their columns."""

    def __init__(
        self, links: Links, weights: Bundle, attributes: Array | None, count: int, names: Names
    ) -> None:
        relation, self._names = int(links.asked[0]), names
        self.links, self.count, self.has_times = links, count, links.records.times is not None
        self.first = ALS.served(links, relation, weights.group("als"), attributes)
        self.knn = ITEM_KNN.served(links, relation, {}, attributes)
        self.models = {"als": self.first, "item-knn": self.knn}
        if weights.group("ease"):
            self.models["ease"] = EASE.served(links, relation, weights.group("ease"), attributes)
        self.finders = list(self.models.values())
        self.sources, self._strike = (
            links.candidates(relation, SOURCE),
            new_links_of(links, relation, SOURCE),
        )
        matrix, known = interactions(links, relation, 1), links.matrix(relation)
        degrees = [np.maximum(sizes(known, side), 1) for side in (0, 1)]
        mean = scaled(known, 1 / degrees[0])
        # Degrees are told as shares, so that they mean the same once more links are known.
        self.popularity = np.log((sizes(known, 1) + 0.5) / max(known.nnz, 1))
        taste = mean @ self.popularity
        of_sources = [
            np.log((sizes(known, 0) + 0.5) / max(known.nnz, 1)),
            taste,
            mean @ self.popularity**2 - taste**2,
        ]
        of_targets = [
            self.popularity,
            matrix.sum(axis=0) / degrees[1],
            known.T @ taste / degrees[1],
            known.T @ of_sources[0] / degrees[1],
        ]
        if self.has_times:
            trends = [
                [trend(links, relation, side, life) for life in _HALF_LIVES] for side in (0, 1)
            ]
            of_sources += trends[SOURCE]
            of_targets += [
                *trends[TARGET],
                *(each / np.exp(self.popularity) for each in trends[TARGET]),
            ]
            self.trending = trends[TARGET][1]
            recent = faded(known, links, relation, 2)
            self.models["recent item-knn"] = Factors(recent, self.knn.targets)
        if (unit := known_attributes(links, attributes)) is not None:
            own, theirs = (unit[links.candidates(relation, side)] for side in (0, 1))
            self.models["target's attributes"] = Factors(mean @ theirs, theirs)
            self.models["source's attributes"] = Factors(own, known.T @ own / degrees[1][:, None])
            of_sources += list(own[:, :_OWN_COLUMNS].T)
            of_targets += list(theirs[:, :_OWN_COLUMNS].T)
        self.own = [np.column_stack(each).astype(np.float32) for each in (of_sources, of_targets)]

    def of(self, rows: Array) -> tuple[Array, Array]:
        """Return ALS's score of every target for these sources, and their candidates' places."""
        first, *others = (model.lists(SOURCE, rows) for model in self.finders)
        blocks = [
            (first.copy(), self.count // 2),
            *((each, self.count // 2 // len(others)) for each in others),
        ]
        if self.has_times:
            blocks.append((np.tile(self.trending, (len(rows), 1)), self.count * 4 // 10))
        picks: list[Array] = []
        for block, count in blocks:
            self._strike(block, self.sources[rows])
            for places in picks:
                strike(block, places)
            picks.append(take_best(block, count))
        return first, np.hstack(picks)

    def table(self, rows: Array, places: Array) -> Array:
        """Return a row for each candidate, which also says how it stands among its source's."""
        sources, targets = np.repeat(rows, places.shape[1]), places.ravel().clip(0)
        columns = {"source": self.own[SOURCE][sources], "target": self.own[TARGET][targets]}
        columns["popularity against taste"] = self.popularity[targets] - columns["source"][:, 1]
        standards = []
        for name, model in self.models.items():
            scores = np.where(places < 0, 0, model.pairs(sources, targets).reshape(places.shape))
            spread = scores.std(axis=1, keepdims=True) + np.float32(1e-9)
            best = np.abs(scores.max(axis=1, keepdims=True)) + np.float32(1e-9)
            relative = scores / best, (scores - scores.mean(axis=1, keepdims=True)) / spread
            columns[name] = np.column_stack([each.ravel() for each in (scores, *relative)])
            standards.append(relative[1].reshape(-1, 1))
        # With few examples, this is what the trees have time to find.
        counts = len(self.finders), len(standards)
        columns["agreement"] = np.hstack([np.mean(standards[:n], axis=0) for n in counts])
        return self._names.matrix(columns)


class _Reranked:
    """The trees' scores for each source's candidates, and below those ALS's for all the rest."""

    def __init__(self, shortlists: _Shortlists, predict: Callable[..., Array]) -> None:
        self.shortlists, self._predict = shortlists, predict

    def _candidates(self, rows: Array) -> tuple[Array, Array, Array]:
        first, places = self.shortlists.of(rows)
        scores = self._predict(self.shortlists.table(rows, places)).reshape(places.shape)
        return first, places, np.maximum(scores, _FLOOR, dtype=np.float32)

    def _of_sources(self, rows: Array) -> tuple[Array, Array]:
        width = len(self.shortlists.popularity)
        found = in_blocks(
            lambda part: self._candidates(rows[part])[1:], len(rows), width, thread_count()
        )
        places, scores = map(np.vstack, zip(*found, strict=True))
        return places, scores

    @cached_property
    def _of_all(self) -> tuple[Array, Array]:
        return self._of_sources(np.arange(len(self.shortlists.sources)))

    def lists(self, side: int, rows: Array) -> Array:
        if side == SOURCE:
            block, places, scores = self._candidates(rows)
            is_listed = places >= 0
            cells: tuple[Array, Array] = np.nonzero(is_listed)[0], places[is_listed]
        else:
            block, (places, scores) = self.shortlists.first.lists(TARGET, rows), self._of_all
            turns = np.full(len(self.shortlists.popularity) + 1, -1, np.int32)
            turns[rows] = np.arange(len(rows))
            is_listed = (own := turns[places]) >= 0
            cells = own[is_listed], np.nonzero(is_listed)[0]
        _below(block)[cells] = scores[is_listed]
        return block

    def pairs(self, sources: Array, targets: Array) -> Array:
        rows, which = np.unique(sources, return_inverse=True)
        (places, scores), width = self._of_sources(rows), len(self.shortlists.popularity) + 1
        codes = (np.arange(len(rows))[:, None] * width + places % width).ravel()
        order = np.argsort(codes)
        found = order[
            np.searchsorted(codes, which * width + targets, sorter=order).clip(max=len(order) - 1)
        ]
        rest = _below(self.shortlists.first.pairs(sources, targets))
        return np.where(codes[found] == which * width + targets, scores.ravel()[found], rest)


def _below(scores: Array) -> Array:
    """Move ALS's scores, in their place, under the floor."""
    np.minimum(scores, 1, out=scores)
    scores += _FLOOR - 1.5
    return scores


@dataclass(frozen=True)
class Reranker(LinkRanker):
    """It learns on links that are hidden from the recommenders, fold by fold."""

    step_name = "reranker"
    version = 2
    recomputed = ("als/vectors", "als/sources", "als/targets")

    attributes: bool = True
    dim: int = within(128, 1)  # of ALS's vectors
    candidates: int = within(80, 10)  # for each source; with times, two fifths more are trending

    @property
    def traits(self) -> Traits:
        return replace(
            SCORES_LISTS,
            reads_matrix=self.attributes,
            reads_times=True,
            is_inductive=False,
            time_share=0.3,
        )

    def unfit_for(self, links: Links) -> str | None:
        return needs_one_relation(links)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return (
            EASE.estimate_memory(data, outputs)
            + ALS.estimate_memory(data, outputs)
            + 100 * _MOST_ROWS
        )

    def scaled(self, nodes: int, supervision: Supervision) -> tuple["Reranker", dict[str, object]]:
        return replace(self, candidates=40, dim=64), {"candidates": 40, "dim": 64}

    def _bases(self, links: Links) -> dict[str, Recommender]:
        bases: dict[str, Recommender] = {"als": replace(ALS, dim=self.dim)}
        if EASE.is_exact(links.matrix(int(links.asked[0]))):  # otherwise it would slow the lists
            bases["ease"] = EASE
        return bases

    def _recommenders(
        self, supervision: LinkSupervision, links: Links, choices: Any, seed: int, runtime: Runtime
    ) -> Bundle:
        """Train the recommenders on these links, with the settings that `choices` has for them."""
        found = Bundle({}, {"choices": {}})
        for name, base in self._bases(supervision.links).items():
            given = replace(supervision, links=links, choices=choices.get(name))
            learned = base.learned(given, seed, runtime.unheard())
            found.arrays.update(grouped(name, learned.arrays))
            found.info["choices"][name] = learned.info["choices"]
        return found

    def plan(self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        links = supervision.links
        whole = self._recommenders(supervision, links, supervision.choices or {}, seed, runtime)
        return Bundle(attribute_projection(data, links) | whole.arrays, whole.info)

    def training_pairs(
        self, data: Data, supervision: LinkSupervision, plan: Bundle, seed: int, runtime: Runtime
    ) -> Iterator[Candidates]:
        rng, attributes = np.random.default_rng(seed), projected(data, plan.arrays)
        names, advance, count = Names(plan.arrays, "shortlists", is_new=True), runtime.pace(), 0
        for turn, (rest, hidden) in enumerate(folds(supervision, rng), 1):
            weights = self._recommenders(supervision, rest, plan.info["choices"], seed, runtime)
            shortlists = _Shortlists(rest, weights, attributes, self.candidates, names)
            answers, known = (each.matrix(int(rest.asked[0])) for each in (hidden, rest))
            is_asked = sizes(answers, 0) > 0
            if supervision.holds_out == "latest":  # a source that is yet to come gets no list
                is_asked &= sizes(known, 0) > 0
            room = (_MOST_ROWS - count) // self.candidates
            rows = np.sort(rng.permutation(np.flatnonzero(is_asked))[:room])

            def examples(
                part: slice, own: _Shortlists = shortlists, rows: Array = rows
            ) -> tuple[Array, ...]:
                places = own.of(rows[part])[1]
                sources, is_there = np.repeat(rows[part], places.shape[1]), places.ravel() >= 0
                return (
                    own.table(rows[part], places)[is_there],
                    sources[is_there],
                    places.ravel()[is_there],
                )

            for table, sources, targets in in_blocks(
                examples, len(rows), answers.shape[1], runtime.threads
            ):
                is_linked = answers[sources, targets] if len(sources) else np.empty(0)
                yield Candidates(table, is_linked, np.ones(len(table)), sources)
                count += len(table)
            done = count / _MOST_ROWS
            advance(max(done, turn / fold_count(supervision)) / 2)
            if done > 0.8:
                break

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return grouped(
            "als", replace(ALS, dim=self.dim).apply(Bundle(weights.group("als")), inputs, runtime)
        )

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        links, attributes = links_of(supervision), projected(data, step.arrays)
        predict = tree_predictor(step.arrays["trees"], floor=-np.inf)
        given = links, step, attributes, self.candidates, Names(step.arrays, "shortlists")
        return by_relation(links, lambda _: _Reranked(_Shortlists(*given), predict))


METHODS = (
    Reranker(
        rounds=300,
        lr=0.07,
        leaves=15,
        min_leaf=200,
        column_share=0.5,
        name="reranker",
        summary="Boosted trees on the recommenders' candidates, with attributes and recency",
        search_space={"leaves": (7, 15, 31), "extra_random": ("false", "true")},
    ),
)
