"""Boosted trees that put the recommenders' best candidates in a better order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from seesaw.arrays import Array, Sparse, unique
from seesaw.features.data import Data
from seesaw.features.links.factors import sizes
from seesaw.features.links.known import SOURCE, TARGET, Links
from seesaw.features.links.scorers import by_relation, in_blocks
from seesaw.features.named import Names
from seesaw.kernels.jit import thread_count
from seesaw.method.fitted import Inputs
from seesaw.method.forest import tree_predictor
from seesaw.method.links.als import ALS
from seesaw.method.links.base import (
    SCORES_LISTS,
    Recommender,
    attribute_projection,
    folds,
    links_of,
    needs_one_relation,
    projected,
)
from seesaw.method.links.habits import OwnHistory
from seesaw.method.links.item_based import EASE
from seesaw.method.links.ranker import Candidates, LinkRanker
from seesaw.method.links.sasrec import SASREC
from seesaw.method.links.shortlists import Shortlists
from seesaw.method.traits import Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.supervision import Predictor, Supervision

_FLOOR = -8.0  # no candidate scores less, and all else does
_MOST_ROWS, _ENOUGH_LISTS = 800_000, 15_000
_FOLDS_WITH_SASREC = 4
_NEGATIVES_KEPT = 0.3
_SASREC_SHARE, _FOLDS_SHARE = 0.5, 0.6  # of the time that is left
_EARLY = "early sasrec"


class _Reranked:
    """The trees' scores for each source's candidates, and below those one model's for the rest."""

    def __init__(self, shortlists: Shortlists, predict: Callable[..., Array]) -> None:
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
    """Move that model's scores, in their place, under the floor."""
    np.minimum(scores, 1, out=scores)
    scores += _FLOOR - 1.5
    return scores


def _examples(shortlists: Shortlists, answers: Sparse, every: Array, part: slice) -> Candidates:
    """Describe the candidates of some sources. A list with no hidden link teaches no order."""
    places = shortlists.of(rows := np.sort(every[part]))[1]
    sources = np.broadcast_to(rows[:, None], places.shape)
    is_linked = (answers[sources.ravel(), places.ravel()].reshape(places.shape) > 0) & (places >= 0)
    kept = is_linked.any(axis=1)
    is_there = places[kept].ravel() >= 0
    if shortlists.links.has_repeats:  # whose lists hold many links, so fewer negatives will do
        chances = np.random.default_rng(rows[0]).random(len(is_there))
        is_there &= is_linked[kept].ravel() | (chances < _NEGATIVES_KEPT)
    found = (own[kept].ravel()[is_there] for own in (is_linked, np.ones(places.shape), sources))
    return Candidates(shortlists.table(rows[kept], places[kept])[is_there], *found)


@dataclass(frozen=True)
class Reranker(LinkRanker):
    """It learns on links that are hidden from the recommenders, fold by fold."""

    step_name = "reranker"
    version = 5
    recomputed = tuple(f"{model}/{own}" for model in ("als", "sasrec") for own in ALS.recomputed)

    attributes: bool = True
    dim: int = within(128, 1)  # of ALS's vectors
    candidates: int = within(80, 10)  # for each source, and with times about half as many more
    # Without them it orders only what a source chose before and what is popular, and far sooner.
    recommenders: bool = True
    sasrec: bool = False  # whether it also trains that model, if the links have times

    @property
    def continues(self) -> bool:  # type: ignore[override]
        """Trees that are trained anew rank better, but they would need another early SASRec."""
        return self.sasrec

    @property
    def uses_torch(self) -> bool:  # type: ignore[override]
        return self.sasrec

    @property
    def uses_device(self) -> bool:  # type: ignore[override]
        return self.sasrec

    @property
    def traits(self) -> Traits:
        return replace(
            SCORES_LISTS,
            reads_matrix=self.attributes,
            reads_times=True,
            is_inductive=False,
            time_share=0.5 if self.sasrec else 0.3,
        )

    def unfit_for(self, links: Links) -> str | None:
        reason = needs_one_relation(links)
        return reason if self.recommenders else reason or OwnHistory().unfit_for(links)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return (
            EASE.estimate_memory(data, outputs)
            + ALS.estimate_memory(data, outputs)
            + 100 * _MOST_ROWS
        )

    def scaled(self, nodes: int, supervision: Supervision) -> tuple["Reranker", dict[str, object]]:
        return replace(self, candidates=40, dim=64), {"candidates": 40, "dim": 64}

    def _bases(self, links: Links) -> dict[str, Recommender]:
        if not self.recommenders:
            return {}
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
        links, start = supervision.links, Bundle(supervision.start or {})
        plan = self._recommenders(supervision, links, supervision.choices or {}, seed, runtime)
        if not start.arrays:
            plan.arrays.update(attribute_projection(data, links))
            if links.records.times is not None:
                plan.arrays.update(OwnHistory().learned(supervision, seed, runtime).arrays)
        if self.sasrec and self.recommenders and supervision.holds_out != "random":
            first = start.group("sasrec")
            if not first and (used := self._folds(supervision, seed)):
                # One that the trees learn from, which has seen none of the links that they find.
                early = replace(supervision, links=used[-1][0])
                found = SASREC.learned(early, seed, runtime.within(_SASREC_SHARE))
                first, plan.info["cut_short"] = found.arrays, found.info["cut_short"]
                plan.arrays.update(grouped(_EARLY, first))
            if first:
                found = SASREC.learned(replace(supervision, start=first), seed, runtime)
                plan.arrays.update(grouped("sasrec", found.arrays))
        return plan

    def _folds(self, supervision: LinkSupervision, seed: int) -> list[tuple[Links, Links]]:
        """Return as many folds as it takes to have enough lists, or a few with `sasrec`."""
        found, lists = [], 0
        for fold in folds(supervision, np.random.default_rng(seed)):
            found.append(fold)
            lists += len(unique(fold[1].records.ends[:, SOURCE]))
            if lists > _ENOUGH_LISTS or (self.sasrec and len(found) == _FOLDS_WITH_SASREC):
                break
        return found

    def training_pairs(
        self, data: Data, supervision: LinkSupervision, plan: Bundle, seed: int, runtime: Runtime
    ) -> Iterator[Candidates]:
        rng, attributes = np.random.default_rng(seed), projected(data, plan.arrays)
        names, count = Names(plan.arrays, "shortlists", is_new=True), 0
        early = {name: plan.arrays.pop(f"{_EARLY}/{name}") for name in plan.group(_EARLY)}
        used = self._folds(supervision, seed)[: (supervision.choices or {}).get("folds")]
        for_folds = runtime.within(_FOLDS_SHARE)
        for turn, (rest, hidden) in enumerate(used, 1):
            weights = self._recommenders(supervision, rest, plan.info["choices"], seed, runtime)
            if "clock" in plan.arrays:
                weights.arrays["clock"] = plan.arrays["clock"]
            if early:
                inputs = Inputs(data, replace(supervision, links=rest))
                weights.arrays.update(
                    grouped("sasrec", SASREC.apply(Bundle(early), inputs, runtime))
                )
            shortlists = Shortlists(rest, weights, attributes, self.candidates, names)
            answers, known = (each.matrix(int(rest.asked[0])) for each in (hidden, rest))
            is_asked = sizes(answers, 0) > 0
            if supervision.holds_out == "latest":  # a source that is yet to come gets no list
                is_asked &= sizes(known, 0) > 0
            rows = rng.permutation(np.flatnonzero(is_asked))
            work = partial(_examples, shortlists, answers, rows)
            for part in in_blocks(work, len(rows), answers.shape[1], runtime.threads):
                yield part
                if (count := count + len(part.matrix)) > _MOST_ROWS:
                    return
            runtime.progress.advance(max(count / _MOST_ROWS, turn / len(used)) / 2)
            if count and for_folds.is_late and used[turn:]:  # fewer folds still teach most of it
                plan.info["choices"]["folds"], plan.info["cut_short"] = turn, True
                return

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        models = {"als": replace(ALS, dim=self.dim), "sasrec": SASREC}
        found: dict[str, Array] = {}
        for name, model in models.items():
            if own := weights.group(name):
                found |= grouped(name, model.apply(Bundle(own), inputs, runtime))
        return found

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        links, attributes = links_of(supervision), projected(data, step.arrays)
        predict = tree_predictor(step.arrays["trees"], floor=-np.inf)
        given = links, step, attributes, self.candidates, Names(step.arrays, "shortlists")
        return by_relation(links, lambda _: _Reranked(Shortlists(*given), predict))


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
