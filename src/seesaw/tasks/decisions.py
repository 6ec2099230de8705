"""From scores to decisions: a threshold for two classes, and sets or intervals with a coverage."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import SeesawError
from seesaw.notes import Message, Note

_LEAST_FLAGGED = 5  # examples, for their precision to be worth anything


@dataclass(frozen=True)
class DecisionPolicy:
    """What the user wants of the decisions. The first four are for two classes."""

    positive: str | None = None
    precision: float | None = None
    recall: float | None = None
    costs: tuple[float, ...] | None = None  # of a false alarm, and of a miss
    coverage: float | None = None

    def __post_init__(self) -> None:
        if sum(goal is not None for goal in (self.precision, self.recall, self.costs)) > 1:
            raise SeesawError(Message("Give only one of `precision`, `recall` and `costs`."))
        shares = self.precision, self.recall, self.coverage
        names = Message("`precision`"), Message("`recall`"), Message("`coverage`")
        for name, share in zip(names, shares, strict=True):
            if share is not None and not (0 < share <= 1 and self.coverage != 1):
                template = "{name} is {share}. Give a share between 0 and 1, such as 0.9."
                raise SeesawError(Message(template, name=name, share=share))
        costs = (1, 1) if self.costs is None else self.costs
        if len(costs) != 2 or not all(0 < cost < math.inf for cost in costs):
            raise SeesawError(
                Message("Give `costs` as two numbers above 0: that of a false alarm, then a miss.")
            )

    @property
    def wants_threshold(self) -> bool:
        return bool(self.precision or self.recall or self.costs)

    def refuse_threshold(self, what: str) -> None:
        if self.wants_threshold or self.positive is not None:
            template = (
                "`positive`, `precision`, `recall` and `costs` are for a label with two classes, "
                "and this task is {what}. Leave them out."
            )
            raise SeesawError(Message(template, what=what))


@dataclass(frozen=True)
class Curve:
    """What is flagged at each distinct score, from the highest down."""

    scores: Array
    flagged: Array
    found: Array  # the positives among those

    @classmethod
    def of(cls, is_positive: Array, scores: Array) -> Self:
        order = np.argsort(-scores, kind="stable")
        last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        return cls(scores[order[last]], last + 1, is_positive[order].cumsum()[last])

    @property
    def precision(self) -> Array:
        return np.asarray(self.found / self.flagged)

    @property
    def recall(self) -> Array:
        return np.asarray(self.found / max(self.found[-1], 1))

    def found_among(self, top: float) -> float:
        """Return the positives among the `top` examples, with ties counted by their share."""
        return float(np.interp(top, np.append(0, self.flagged), np.append(0, self.found)))

    def threshold(self, policy: DecisionPolicy) -> tuple[float, list[Note]]:
        """Return the lowest score that is flagged, and a warning if the policy can't be met."""
        notes = []
        if policy.costs:
            losses = policy.costs[0] * (self.flagged - self.found) - policy.costs[1] * self.found
            point = int(losses.argmin()) if losses.min() < 0 else -1
        elif policy.recall:
            point = int(np.argmax(self.recall >= policy.recall))
        else:
            is_enough = self.flagged >= min(_LEAST_FLAGGED, self.found[-1])
            best = float(self.precision[is_enough].max())
            is_met = is_enough & (self.precision >= min(policy.precision or 1, best))
            point = int(np.argmax(self.found * is_met))
            template = (
                "no threshold reaches `precision={wanted}` on validation, so the most precise one "
                "is taken, with {best:.0%}."
            )
            if best < (policy.precision or 1):
                notes = [Note.warning("unmet", template, wanted=policy.precision, best=best)]
        if point < 0:  # flagging nothing costs least
            return max((1 + float(self.scores[0])) / 2, math.nextafter(self.scores[0], 2)), notes
        # Halfway to the next score, as nothing is known of the gap.
        return float(np.append(self.scores, 0)[point : point + 2].mean()), notes


def conformal_bound(errors: Array, coverage: float) -> float | None:
    """Return what a new example's error stays within that often, or None if these are too few."""
    rank = math.ceil(round((len(errors) + 1) * coverage, 9))
    return float(np.sort(errors)[rank - 1]) if rank <= len(errors) else None


def too_few_for(coverage: float, outcome: str) -> Note:
    template = (
        "`coverage={coverage}` takes {least} validation examples, of each class if there are two, "
        "and there are fewer. So {outcome}."
    )
    least = math.ceil(round(coverage / (1 - coverage), 9))
    return Note.warning("few-to-cover", template, coverage=coverage, least=least, outcome=outcome)
