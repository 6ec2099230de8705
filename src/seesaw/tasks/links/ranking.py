"""What ranks first? Held-out links are ranked against every candidate, as a list is in use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, row_of_entries, unique
from seesaw.data.examples.graphs import PairExamples
from seesaw.data.questions.lists import Answers
from seesaw.errors import SeesawError, counted
from seesaw.features.links.factors import strike, take_best
from seesaw.features.links.known import SOURCE, TARGET, Links, Pairs
from seesaw.notes import Message, Note
from seesaw.runtime import Runtime
from seesaw.tasks.base import Part, Question
from seesaw.tasks.calibration import LogOdds
from seesaw.tasks.findings import Contest, Diagnosis, Findings
from seesaw.tasks.links import records
from seesaw.tasks.links.base import (
    SECONDS_PER_CELL,
    LinkTask,
    label_of,
    left_out,
    split_for,
    target_for,
    training_supervision,
    until_of,
)
from seesaw.tasks.links.pairs import at_most
from seesaw.tasks.links.queries import Block, Queries
from seesaw.tasks.links.records import TEST, VAL
from seesaw.tasks.links.scoring import negatives_of
from seesaw.tasks.links.splits import LinkSplit, giveaway_warnings, repeats_note
from seesaw.tasks.links.supervision import HeldOutPairs
from seesaw.tasks.links.targets import RankingTarget
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.supervision import Predictor, Supervision

# How many candidates are scored in all: for a part, while a method trains, and for a blend.
_CELLS, _CELLS_IN_TRAINING, _CELLS_TO_BLEND = 1e8, 2e7, 5e7
_VAL_PAIRS, _NEGATIVES = 5000, 20
_HEAD = 0.01  # of the targets, which count as popular
_MOST_RELATIONS_SHOWN = 15


@dataclass(frozen=True)
class Ranking(LinkTask):
    targets = (RankingTarget,)
    averages_seeds = False  # its scores are ranks

    queries: dict[str, Queries]  # of "val" and "test"
    whole_test: Queries  # of which trials may get a sample
    answers: Answers | None  # if the lists are a database's, whose links are only its history

    @classmethod
    def build(cls, examples: PairExamples, question: Question, seed: int) -> Self:
        graph = examples.graph
        if question.negatives is not None:
            raise SeesawError(
                Message(
                    "Lists are ranked against every candidate. To score against `negatives`, "
                    "choose `metric=average_precision`, roc_auc or hits@50."
                )
            )
        label, rng = label_of(graph, question), np.random.default_rng(seed)
        target, split = split_for(
            target_for(RankingTarget, graph, label), graph, question, 0.1, rng
        )
        usual = "mrr" if target.asked[1:] else "ndcg@10"
        metric, links = target.checked_metric(question.metric or usual), split.links
        held = [_listed(split, part) for part in (VAL, TEST)]
        if answers := question.answers:
            held = [with_ends(links, answers.ends(c, graph.ids)) for c in answers.cutoffs[-2:]]
        whole = [Queries.of(own, split.up_to(part), metric) for part, own in enumerate(held)]
        val, test = (each.sampled(links, _CELLS) for each in whole)
        if not len(val):
            raise SeesawError(
                "No validation edge is a new link of a node that training knows, so no list can be "
                "judged. Hold out other edges, or give a longer log."
            )
        supervision, edges = training_supervision(split), at_most(val.pairs, _VAL_PAIRS, rng)
        pairs = HeldOutPairs.of(edges, negatives_of(edges, split.up_to(VAL), rng))
        note = Note(
            "task",
            "Ranking links by {metric} against every candidate{less}: {train:,} training links, "
            "{val} to validate and {test:,} to test.",
            metric=METRICS[metric].title,
            train=len(supervision.train),
            val=counted(len(val), "list"),
            test=len(whole[1]),
            less="" if links.has_repeats else ", less the known links",
        )
        notes = (
            note,
            *split.notes,
            *repeats_note(split),
            *giveaway_warnings(split, target.relations),
        )
        return cls(
            examples,
            target,
            replace(
                supervision,
                val=pairs,
                metric="roc_auc",
                queries=val.sampled(links, _CELLS_IN_TRAINING),
            ),
            metric,
            records.flattened(supervision.links, graph),
            left_out(graph, label),
            notes,
            split,
            label,
            {"val": val, "test": test},
            whole[1],
            answers,
            until=until_of(split),
        )

    @property
    def selection(self) -> dict[str, Queries]:
        return self.queries

    def held_out(self, part: str) -> tuple[Array, Array]:
        count = self.queries[part].num_examples
        return np.ones(count), (part == "test") * self.queries["val"].num_examples + np.arange(
            count
        )

    def scored(
        self,
        predictor_of: Callable[[Supervision], Predictor],
        supervision: Supervision,
        runtime: Runtime,
        only: Part | None = None,
    ) -> Array:
        found, links, predictor = {}, self.split.links, None
        for part, queries in self.queries.items():
            if only not in (part, None):
                continue
            # In a log, every method is tested with the history that it would have by then.
            is_later = part == "test" and self.split.holds_out != "random"
            if is_later and supervision is self.supervision and len(queries):
                predictor = predictor_of(self._learning(VAL))
            predictor = predictor or predictor_of(supervision)
            found[part] = queries.scored(predictor, links, runtime)
        width = next(iter(found.values())).shape[1]
        return np.vstack(
            [found.get(p, np.zeros((q.num_examples, width))) for p, q in self.queries.items()]
        )

    def scored_times(self) -> tuple[Array, Array] | None:
        if self.answers is None:
            return super().scored_times()
        return self.answers.cutoffs[1:], self.answers.cutoffs[-1:]

    def in_period(self, question: Question, start: float, end: float) -> Self:
        if self.answers is None:
            return super().in_period(question, start, end)
        return self.build(self.examples, replace(question, answers=self.answers.up_to(start)), 0)

    def saved_arrays(
        self, scores: Array, supervision: Supervision, attributes: Matrix | None
    ) -> dict[str, Matrix | None]:
        arrays = super().saved_arrays(scores, supervision, attributes)
        if self.answers is None:
            return arrays
        lists = scores[self.held_out("test")[1], 1:].astype(np.int64)
        return arrays | {"tested": np.column_stack([self.queries["test"].keys[:, 2], lists])}

    def history_of_the_test(self) -> Supervision | None:
        return self.with_validation_labels()

    def unsampled(self) -> Self | None:
        if len(self.whole_test) == len(self.queries["test"]):
            return None
        return replace(self, queries=self.queries | {"test": self.whole_test})

    def by_chance(self, part: str) -> Array:
        return self.queries[part].by_chance(self.split.links)[:, None]

    def serving_seconds(self, scoring: float, *, scores_lists: bool) -> float:
        judged = sum(int(each.widths(self.split.links).sum()) for each in self.queries.values())
        pairs = self.suggested_pairs(is_exact=scores_lists)
        pairs += int(self.whole_test.widths(self.split.links).sum()) if self.unsampled() else 0
        if scores_lists and pairs > 5 * judged:  # then much of that time went into getting ready
            return min(scoring * pairs / judged, scoring + 3 * SECONDS_PER_CELL * pairs)
        return scoring * pairs / max(judged, 1)

    def contest(
        self, scores: list[Array], predictors: Callable[[], list[Predictor]], runtime: Runtime
    ) -> Contest:
        """Set each answer against the wrong candidates that any of the models puts first."""
        links, models = self.split.links, predictors()
        queries = self.queries["val"].sampled(links, _CELLS_TO_BLEND)
        k = queries.k
        count = max(_NEGATIVES, min(2 * (k or 0), 100))

        def pooled(block: Block) -> tuple[Array, Array]:
            blocks, picks = [block.scores(model) for model in models], list[Array]()
            for scores in blocks:
                free = scores.copy()
                free[block.struck] = free[block.answers] = -np.inf
                for places in picks:
                    strike(free, places)
                places = take_best(free, count)
                picks.append(
                    np.pad(places, ((0, 0), (0, count - places.shape[1])), constant_values=-1)
                )
            places = np.hstack(picks)
            negatives = [
                np.where(places < 0, np.nan, np.take_along_axis(b, places, 1)) for b in blocks
            ]
            return np.array([scores[block.answers] for scores in blocks]), np.array(negatives)

        found = zip(*queries.each_block(pooled, links, runtime), strict=True)
        own, negatives = (np.concatenate(parts, axis=1) for parts in found)
        rows, answers = row_of_entries(queries.answers), own.shape[1]
        flat = negatives.reshape(len(models), -1)
        is_there = ~np.isnan(flat[0])
        pool = np.hstack([flat[:, is_there], own])

        def gains(blended: Array) -> Array:
            mine, theirs = (
                blended[:answers, None],
                blended[answers:].reshape(len(queries), -1)[rows],
            )
            ahead = np.count_nonzero(theirs > mine, axis=1) + np.count_nonzero(
                theirs >= mine, axis=1
            )
            return queries.values(1 + ahead / 2)

        def calibration(blended: Array) -> LogOdds:
            spread = float(np.nanstd(blended)) or 1.0
            return LogOdds(1 / spread, -float(np.nanmean(blended)) / spread)

        return Contest(np.hstack([own, flat]), pool.std(axis=1), gains, calibration)

    def _held_out_links(self, scores: Array) -> tuple[Pairs, Array]:
        queries = self.queries[self.reported_part]
        values = scores[self.held_out(self.reported_part)[1], 0]
        return (queries.pairs[:0], values[:0]) if queries.k else (queries.pairs, values)

    def diagnose(self, scores: Array) -> Diagnosis:
        queries, found = self.queries[self.reported_part], super().diagnose(scores)
        own = scores[self.held_out(self.reported_part)[1]]
        if queries.k:
            known = self.split.up_to(VAL if self.reported_part == "test" else VAL - 1)
            return replace(found, findings=_of_lists(queries, own[:, 1:].astype(int), known))
        ranks = [f"{1 / value:,.0f}" for value in self._least_expected(scores)[1]]
        return replace(
            found,
            mistakes=found.mistakes.drop("score").with_columns(rank=pl.Series(ranks)),
            mistakes_caption="Held-out edges with the worst ranks: surprising, or mistaken.",
            findings=_of_ranks(queries, 1 / own[:, 0], self.target.relations),
        )


def with_ends(links: Links, ends: Array) -> Links:
    """Return other links between the same nodes."""
    return replace(links[:0], records=Pairs.of(ends.astype(np.int64)), values=None)


def _listed(split: LinkSplit, part: int) -> Links:
    """Return the part's new links. In a log, only a source that is there by then gets a list."""
    new = split.new_in(part)
    if split.holds_out != "latest":
        return new
    known = split.up_to(part - 1)
    is_there = np.isin(np.arange(new.nodes), known.records.ends) | known.is_known_so_far
    ends = new.records.ends
    return new[is_there[ends[:, SOURCE]] & (is_there[ends[:, TARGET]] | (not new.is_symmetric))]


def _of_lists(queries: Queries, listed: Array, known: Links) -> Findings:
    """Say how much of the catalogue the lists cover, and how much of them is mere popularity."""
    targets = unique(np.concatenate([known.candidates(r, TARGET) for r in known.asked]))
    records = known.both_ways().records
    degrees = np.bincount(
        records.ends[np.isin(records.relations, known.asked), TARGET], minlength=known.nodes
    )
    count = max(round(_HEAD * len(targets)), 1)
    head, listed = np.argsort(-degrees, kind="stable")[:count], listed[listed >= 0]
    facts = {
        "coverage": len(unique(listed)) / len(targets),
        "popular_share": float(np.isin(listed, head).mean()),
        "popular_share_of_truth": float(np.isin(queries.answers.indices, head).mean()),
    }
    shares = [f"{value:.1%}" for value in facts.values()]
    sentence = (
        f"Its {len(queries):,} lists of {queries.k} cover {shares[0]} of the {len(targets):,} "
        f"targets. The {count:,} most linked make up {shares[1]} of the suggestions, and "
        f"{shares[2]} of the held-out links."
    )
    measures = [
        "targets that are in some list",
        f"suggestions that are among the {count:,} most linked targets",
        "held-out links that go to those",
    ]
    caption = "If the second share is far above the third, the lists lean on popularity."
    table = pl.DataFrame({"of all": measures, "share": shares})
    return Findings(facts, [sentence], "Coverage and popularity", caption, table)


def _of_ranks(queries: Queries, ranks: Array, names: list[str]) -> Findings:
    """Give the shares of the first ranks, in all and for the commonest relations."""

    def measures(own: Array) -> dict[str, float]:
        return {"mrr": float(np.mean(1 / own))} | {
            f"hits@{k}": float(np.mean(own <= k)) for k in (1, 3, 10)
        }

    relations, facts = queries.pairs.relations, measures(ranks)
    counts = np.bincount(relations)
    commonest = np.argsort(-counts, kind="stable")[
        : min(_MOST_RELATIONS_SHOWN, np.count_nonzero(counts))
    ]
    groups = [("all", ranks), *((names[r], ranks[relations == r]) for r in commonest if names[1:])]
    table = pl.DataFrame(
        {"relation": name, "ranks": f"{len(own):,}"}
        | {
            key.replace("mrr", "MRR").replace("hits", "Hits"): f"{100 * v:.1f}"
            for key, v in measures(own).items()
        }
        for name, own in groups
    )
    sentence = (
        f"The delivered model ranks the true end first for {facts['hits@1']:.1%} of the held-out "
        f"links, and among the first ten for {facts['hits@10']:.1%}."
    )
    caption = "In percent, with the known links filtered out. The commonest relations come first."
    return Findings(facts, [sentence], "Ranks by relation", caption, table)
