"""What happens next? Each event is scored at its own time, from the events before it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.graphs import PairExamples
from seesaw.errors import SeesawError
from seesaw.features.links.known import Links
from seesaw.features.links.negatives import is_repeat, past_partners, random_targets
from seesaw.notes import Note
from seesaw.runtime import Runtime
from seesaw.tasks.base import Part, Question
from seesaw.tasks.findings import Criterion, Diagnosis, Findings
from seesaw.tasks.links import records
from seesaw.tasks.links.base import label_of, left_out, split_for, target_for, training_supervision
from seesaw.tasks.links.pairs import MOST_HELD_OUT, PairTask, at_most, own_negatives
from seesaw.tasks.links.records import TEST, TRAIN, VAL
from seesaw.tasks.links.splits import LinkSplit
from seesaw.tasks.links.supervision import HeldOutPairs, LinkSupervision
from seesaw.tasks.links.targets import NextLinkTarget
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.supervision import Predictor, Supervision

_LEAST_EXAMPLES = 20


@dataclass(frozen=True)
class NextLinks(PairTask):
    targets = (NextLinkTarget,)
    criteria = (
        Criterion(
            "past",
            "average_precision",
            "past partners",
            "the average precision against a source's past partners",
            "Against a past partner of the same source, its average precision on validation is "
            "{:.1%}, and a guess has 50%.",
        ),
    )

    @classmethod
    def build(cls, examples: PairExamples, question: Question, seed: int) -> Self:
        graph = examples.graph
        # A stream of its own: a log that was made from the same seed would get its own events back.
        label, rng = label_of(graph, question), np.random.default_rng([seed, 1])
        target, split = split_for(target_for(NextLinkTarget, graph, label), graph, question, 0, rng)
        given, notes = own_negatives(question, graph, target, split, rng)
        parts = {}
        for part, (name, past) in {VAL: ("val", "past"), TEST: ("test", "test past")}.items():
            known = split.up_to(part)
            events = at_most(
                split.links.records[_are_examples(split, part)], MOST_HELD_OUT[part], rng
            )
            others, kept = random_targets(events, known, rng)
            parts[name] = (
                HeldOutPairs.of(events, given[part])
                if part in given
                else HeldOutPairs.of(events[kept], others)
            )
            others, kept = past_partners(events, known, rng)
            count = len(others) * (len(others) >= _LEAST_EXAMPLES)
            parts[past] = HeldOutPairs.of(events[kept][:count], others[:count])
        times = split.links.records[_are_examples(split, TRAIN)].times
        if times is None or not len(times) or not len(parts["val"].linked):
            raise SeesawError(
                "The training and the validation edges need times, and more than one target "
                "among them. Give a longer log."
            )
        metric = target.checked_metric(question.metric or "average_precision")
        note = Note(
            "task",
            "Predicting the next links: {train:,} training, {val:,} validation and {test:,} test "
            "events. Each is scored from the events before it, against {rival}.",
            train=len(times),
            val=int(parts["val"].linked.sum()),
            test=int(parts["test"].linked.sum()),
            rival="your negatives" if given else "a random target for the same source",
        )
        supervision = replace(training_supervision(split), val=parts["val"], metric=metric)
        return cls(
            examples,
            target,
            _learning(supervision, split, TRAIN),
            metric,
            records.flattened(split.up_to(TRAIN), graph),
            left_out(graph, label),
            (note, *split.notes, *notes),
            split,
            label,
            parts,
            until=float(np.nextafter(times.max(), np.inf)),
        )

    def _learning(self, part: int) -> LinkSupervision:
        return _learning(self.supervision, self.split, part)

    def scored(
        self,
        predictor_of: Callable[[Supervision], Predictor],
        supervision: Supervision,
        runtime: Runtime,
        only: Part | None = None,
    ) -> Array:
        """Score with every event as history. Each example still sees only those before it."""
        return predictor_of(replace(self.supervision, links=self.split.links))(self.selection)

    def diagnose(self, scores: Array) -> Diagnosis:
        part, metric = self.reported_part, METRICS[self.metric]
        held, own = self.parts[part], scores[self.held_out(part)[1]]
        repeats = is_repeat(held.examples, self.split.links) & held.linked
        groups = {"all": held.linked, "repeated": repeats, "first_time": held.linked & ~repeats}
        sizes, facts = {name: int(rows.sum()) for name, rows in groups.items()}, {}
        for name, rows in groups.items():
            # Fewer events among as many negatives would lower a precision by themselves.
            negatives = np.flatnonzero(~held.linked)
            count = max(round(len(negatives) * sizes[name] / sizes["all"]), 1)
            rows = np.append(
                np.flatnonzero(rows), np.random.default_rng(0).permutation(negatives)[:count]
            )
            facts[name] = self.measure(held.linked[rows], own[rows]) if sizes[name] else None
        past = "test past" if part == "test" else "past"
        facts["past_partners"], sizes["past_partners"] = (
            self.score(scores, past),
            int(self.parts[past].linked.sum()),
        )
        words = {
            "all": "all links",
            "repeated": "repeated links",
            "first_time": "first-time links",
            "past_partners": "links against a past partner",
        }
        lines = [
            (words[k], f"{sizes[k]:,}", metric.text(v)) for k, v in facts.items() if v is not None
        ]
        said = ", ".join(f"{value}% on {size} {name}" for name, size, value in lines[1:])
        findings = Findings(
            facts | {"repeated_share": sizes["repeated"] / sizes["all"]},
            [f"The delivered model's {metric.title} is {said}."],
            "Repeated and first-time links",
            "In percent. A repeated link has had an earlier event from its source to its target. "
            "A past partner is one that the source has linked to before, and not at that moment.",
            pl.DataFrame(lines, ["links", "events", metric.title], orient="row"),
        )
        return replace(super().diagnose(scores), findings=findings)


def _are_examples(split: LinkSplit, part: int) -> Array:
    return np.asarray((split.parts == part) & _are_events(split.links))


def _are_events(links: Links) -> Array:
    """Return which records are to be predicted: those that are asked about, and have a time."""
    assert links.records.times is not None
    return np.isin(links.records.relations, links.asked) & (links.records.times > ALWAYS)


def _learning(supervision: LinkSupervision, split: LinkSplit, part: int) -> LinkSupervision:
    """Return the supervision that learns up to a part. Validation events are always history."""
    is_known = split.parts <= max(part, VAL)
    links = split.links[is_known]
    learned = np.flatnonzero((split.parts[is_known] <= part) & _are_events(links))
    return replace(supervision, train=links.records.ends[learned], links=links, learned=learned)
