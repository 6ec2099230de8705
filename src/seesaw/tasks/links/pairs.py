"""What the questions share that tell held-out edges from pairs that are none."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.graph import Graph
from seesaw.errors import SeesawError, counted
from seesaw.features.links.known import Pairs
from seesaw.notes import Message, Note
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.calibration import LogOdds
from seesaw.tasks.findings import Contest, Diagnosis, chart_sample
from seesaw.tasks.links.asking import read_pairs
from seesaw.tasks.links.base import SECONDS_PER_CELL, LinkTask
from seesaw.tasks.links.records import TEST, VAL, marks_of
from seesaw.tasks.links.splits import LinkSplit
from seesaw.tasks.links.supervision import HeldOutPairs
from seesaw.tasks.links.targets import LinkTarget
from seesaw.tasks.metrics import hits, precisions, shares_beaten
from seesaw.tasks.supervision import Predictor, Selection

_SECONDS_PER_PAIR = 1.5e-6
MOST_HELD_OUT = {VAL: 25_000, TEST: 50_000}


@dataclass(frozen=True)
class PairTask(LinkTask):
    most_resampled = np.inf  # Hits@50 means something else among fewer non-edges

    parts: dict[str, HeldOutPairs]  # "val", then those of the criteria, and then the test's

    @property
    def test(self) -> HeldOutPairs:
        return self.parts["test"]

    @property
    def selection(self) -> Selection:
        pairs = Pairs.joined([part.examples for part in self.parts.values()])
        return pairs if self.target.relations[1:] or self.target.is_timed else pairs.ends

    def held_out(self, part: str) -> tuple[Array, Array]:
        earlier = list(self.parts.values())[: list(self.parts).index(part)]
        linked = self.parts[part].linked
        return linked, sum(len(held.linked) for held in earlier) + np.arange(len(linked))

    def serving_seconds(self, scoring: float, *, scores_lists: bool) -> float:
        examples = sum(len(part.linked) for part in self.parts.values())
        pairs = self.suggested_pairs(is_exact=scores_lists)
        if scores_lists:
            return scoring + SECONDS_PER_CELL * pairs
        # For a few held-out pairs, most of the time goes into getting ready.
        return scoring + pairs * min(scoring / examples, _SECONDS_PER_PAIR)

    def contest(
        self, scores: list[Array], predictors: Callable[[], list[Predictor]], runtime: Runtime
    ) -> Contest:
        judged = [("val", self.metric), *[("val", "roc_auc")] * (self.metric == "hits@50")]
        judged += [(criterion.part, criterion.metric) for criterion in self.criteria]
        parts = [(*self.held_out(part), _GAINS[metric]) for part, metric in judged]
        parts = [part for part in parts if 0 < part[0].sum() < len(part[0])]
        table = np.array(scores)[:, : self.held_out("test")[1][:1].sum() or None]
        linked, rows = self.held_out("val")

        def gains(blended: Array) -> Array:
            found = (gain(truth, blended[own]) / truth.sum() for truth, own, gain in parts)
            return np.concatenate(list(found))

        def calibration(blended: Array) -> LogOdds:
            return LogOdds.fit(blended[rows], linked)

        return Contest(table, table[:, rows].std(axis=1), gains, calibration)

    def _held_out_links(self, scores: Array) -> tuple[Pairs, Array]:
        linked, rows = self.held_out(self.reported_part)
        return self.parts[self.reported_part].examples[linked], self.target.shown(
            scores[rows[linked]]
        )

    def diagnose(self, scores: Array) -> Diagnosis:
        linked, rows = self.held_out(self.reported_part)
        columns = {
            "truth": np.where(linked, "an edge", "no edge"),
            "score": self.target.shown(scores[rows]),
        }
        pairs = pl.DataFrame(columns)[chart_sample(len(rows))]
        return replace(super().diagnose(scores), pairs=pairs)


_GAINS: dict[str, Callable[[Array, Array], Array]] = {
    "hits@50": hits,
    "roc_auc": shares_beaten,
    "average_precision": precisions,
}


def at_most(pairs: Pairs, count: int, rng: np.random.Generator) -> Pairs:
    return pairs[np.sort(rng.permutation(len(pairs))[:count])]


def own_negatives(
    question: Question, graph: Graph, target: LinkTarget, split: LinkSplit, rng: np.random.Generator
) -> tuple[dict[int, Pairs], list[Note]]:
    """Return the user's negatives of each held-out part that has any, and notes."""
    if question.negatives is None:
        return {}, []
    links, notes = split.links, []
    asked = read_pairs(question.negatives, graph.ids, graph.reading, links, target.relations, None)
    asked.refuse_strangers()
    pairs, times = links.oriented(asked.pairs), links.records.times
    if target.is_timed and (pairs.times is None or np.isinf(pairs.times).any()):
        template = "Each of the `negatives` needs a time, in a column {column!r}."
        raise SeesawError(Message(template, column=graph.reading.edge_time))
    if asked.split is not None:
        parts = marks_of(asked.split)
    elif target.is_timed and times is not None and pairs.times is not None:
        starts = [times[split.parts == part].min(initial=np.inf) for part in (VAL, TEST)]
        parts = np.searchsorted(starts, pairs.times, "right")
    else:
        share = np.sum(split.parts == VAL) / np.sum(split.parts >= VAL)
        parts = np.where(rng.permutation(len(pairs)) < share * len(pairs), VAL, TEST)
    if not target.is_timed:
        pairs, is_edge = replace(pairs, times=None), links.holds(pairs)
        if is_edge.any():
            template = "the `negatives` hold {edges} of the graph, which are left out of them."
            notes.append(
                Note.warning("linked-negatives", template, edges=counted(is_edge.sum(), "edge"))
            )
            parts = np.where(is_edge, -1, parts)
    if (is_idle := ~(links.is_possible(pairs) & np.isin(pairs.relations, links.asked))).any():
        template = "the `negatives` hold {pairs} that are never asked about, which are left out."
        notes.append(Note.warning("idle-negatives", template, pairs=counted(is_idle.sum(), "pair")))
        parts = np.where(is_idle, -1, parts)
    found = {part: pairs[parts == part] for part in (VAL, TEST) if np.any(parts == part)}
    template = (
        "Of your {count:,} negatives, {val:,} validate and {test:,} test. The rest are drawn."
    )
    val, test = (int(np.sum(parts == part)) for part in (VAL, TEST))
    said = template if len(found) < 2 else template.removesuffix(" The rest are drawn.")
    return found, [Note("own-negatives", said, count=len(pairs), val=val, test=test), *notes]
