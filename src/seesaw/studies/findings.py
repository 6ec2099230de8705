"""Whether an observation holds on this graph, from paired differences on the test examples."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from seesaw.arrays import Array
from seesaw.studies.lab import Outcome
from seesaw.tasks.intervals import Variance, margin

Answer = Literal["holds", "does not hold", "is not settled"]


@dataclass(frozen=True)
class Finding:
    claim: str
    answer: Answer
    evidence: str

    def __str__(self) -> str:
        return f"{self.claim} {self.answer} on this graph: {self.evidence}."


@dataclass(frozen=True)
class Gap:
    mean: float
    margin: float  # half of the 95% interval

    @property
    def is_positive(self) -> Answer:
        if abs(self.mean) <= self.margin:
            return "is not settled"
        return "holds" if self.mean > 0 else "does not hold"

    def __sub__(self, other: "Gap") -> "Gap":
        """Return the difference of two gaps that were measured on different examples."""
        return Gap(self.mean - other.mean, float(np.hypot(self.margin, other.margin)))

    def __str__(self) -> str:
        return f"{100 * self.mean:+.1f} ± {100 * self.margin:.1f} points"


def gap(first: Array, second: Array, examples: Array | slice = slice(None)) -> Gap:
    """Return first - second, both seeds x examples. The interval covers both."""
    difference = (first - second)[:, examples]
    by_example, by_seed = difference.mean(axis=0), difference.mean(axis=1)
    examples_part = Variance.of_mean(by_example) if len(by_example) > 1 else Variance(1.0)
    half = margin(
        examples_part, Variance.of_few_examples(len(by_example)), Variance.of_mean(by_seed)
    )
    return Gap(float(difference.mean()), half)


def gap_over_splits(first: Array, second: Array, tested: float = 0.2) -> Gap:
    """Like `gap`, where each seed has test examples of its own: that share of the same nodes.

    The splits overlap, so their mean is less sure than that of independent ones; Nadeau and Bengio
    allow for that by adding the ratio of test to other nodes.
    """
    difference = first - second
    splits, examples = difference.shape
    within = difference.var(axis=1).mean() / max(examples - 1, 1)
    between = difference.mean(axis=1).var(ddof=1) if splits > 1 else 0.0
    freedom = splits - 1 if between > within else examples - 1
    variance = Variance(max(within, between) * min(1 / splits + tested / (1 - tested), 1), freedom)
    return Gap(float(difference.mean()), margin(variance, Variance.of_few_examples(examples)))


def all_of(*answers: Answer) -> Answer:
    if "does not hold" in answers:
        return "does not hold"
    return "is not settled" if "is not settled" in answers or not answers else "holds"


def find(outcomes: list[Outcome], name: str, **columns: object) -> Outcome | None:
    matching = (
        o for o in outcomes if o.arm.name == name and columns.items() <= o.arm.columns.items()
    )
    return next(matching, None)


def untested(claim: str, missing: str) -> Finding:
    return Finding(claim, "is not settled", f"it takes {missing}")
