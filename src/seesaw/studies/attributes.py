"""The studies that take attributes away: what happens, to which nodes, and what repairs it."""

from collections.abc import Iterator

import numpy as np

from seesaw.arrays import degrees
from seesaw.errors import SeesawError
from seesaw.method.base import Method
from seesaw.method.concat import Concat
from seesaw.notes import Message
from seesaw.studies.findings import Answer, Finding, all_of, find, gap, untested
from seesaw.studies.lab import RATIOS, Arm, Lab, Outcome

_FULL, _SCARCE, _LEAST = RATIOS
_NEEDS_GNN = "a method that reads attributes"


def _at_ratios(methods: dict[str, Method], ratios: tuple[float, ...] = RATIOS) -> Iterator[Arm]:
    for name, method in methods.items():
        for ratio in ratios:
            yield Arm(name, method, ratio, columns={"ratio": ratio})


def _starved(outcomes: list[Outcome], ratio: float) -> tuple[Outcome, Outcome] | None:
    """Find the first method that reads attributes, with all of them and with this share."""
    for full in outcomes:
        if full.arm.ratio == _FULL and full.arm.method.traits.reads_attributes:
            poor = find(outcomes, full.arm.name, **{**full.arm.columns, "ratio": ratio})
            return (full, poor) if poor else None
    return None


def attributes(lab: Lab, methods: dict[str, Method]) -> list[Finding]:
    drop = "Observation 1 (a GNN's score drops with few attributes)"
    collapse = "Observation 2 (few attributes collapse a GNN's vectors)"
    pair = _starved(lab.run(_at_ratios(methods)), _LEAST)
    if pair is None:
        return [untested(drop, _NEEDS_GNN), untested(collapse, _NEEDS_GNN)]
    full, poor = pair
    loss, method = gap(full.correct, poor.correct), full.arm.name
    return [
        Finding(
            drop,
            loss.is_positive,
            f"{method} scores {full.score:.1%} with all attributes and {poor.score:.1%} with "
            f"0.01% of them, a difference of {loss}",
        ),
        Finding(
            collapse,
            "holds" if 2 * poor.dimension_ratio < full.dimension_ratio else "does not hold",
            f"{method} uses {full.dimension_ratio:.1%} of its dimensions with all attributes and "
            f"{poor.dimension_ratio:.1%} with 0.01% of them",
        ),
    ]


def degree(lab: Lab, methods: dict[str, Method]) -> list[Finding]:
    claim = "Table 4 (low-degree nodes lose more when attributes are few)"
    outcomes = lab.run(_at_ratios(methods, (_FULL, _SCARCE)))
    by_example = lab.task.per_example(degrees(lab.setup.data.adjacency))
    if len(by_example) < 2:
        return [untested(claim, "at least two test examples")]
    low, high = np.array_split(np.argsort(by_example, kind="stable"), 2)
    for outcome in outcomes:
        lab.record_group(outcome, f"group_{lab.metric}", high, group="high degree")
        lab.record_group(outcome, f"group_{lab.metric}", low, group="low degree")
    pair = _starved(outcomes, _SCARCE)
    if pair is None:
        return [untested(claim, _NEEDS_GNN)]
    full, poor = pair
    # The paper compares losses relative to each half's own score.
    bases = [max(float(full.correct[:, half].mean()), 1e-9) for half in (low, high)]
    low_loss, high_loss = (
        gap(full.correct / base, poor.correct / base, half)
        for base, half in zip(bases, (low, high), strict=True)
    )
    evidence = (
        f"with 1% of the attributes {full.arm.name} loses {low_loss.mean:.1%} of its score on "
        f"the low-degree half and {high_loss.mean:.1%} on the other, a difference of "
        f"{low_loss - high_loss}"
    )
    return [Finding(claim, (low_loss - high_loss).is_positive, evidence)]


def concat(lab: Lab, methods: dict[str, Method]) -> list[Finding]:
    claim = "Figure 8 (joining a shallow embedding steadies a GNN when attributes are few)"
    if not any(method.family == "hybrid" for method in methods.values()):
        if len(methods) < 2:
            raise SeesawError(
                Message("The concat study joins two methods. Name both: `methods=deepwalk,grace`.")
            )
        methods = {**methods, "concat": Concat.of(methods.values())}
    outcomes = lab.run(_at_ratios(methods))
    alone = _starved([o for o in outcomes if o.arm.method.family != "hybrid"], _LEAST)
    together = _starved([o for o in outcomes if o.arm.method.family == "hybrid"], _LEAST)
    if alone is None or together is None:
        return [untested(claim, f"{_NEEDS_GNN}, alone and joined with another")]
    steadier = gap(alone[0].correct - alone[1].correct, together[0].correct - together[1].correct)
    moves = [
        f"{full.arm.name} goes from {full.score:.1%} to {poor.score:.1%}"
        for full, poor in (alone, together)
    ]
    evidence = (
        f"from all attributes to 0.01% of them, {' and '.join(moves)}, which saves {steadier}"
    )
    return [Finding(claim, steadier.is_positive, evidence)]


def augmentation(lab: Lab, methods: dict[str, Method]) -> list[Finding]:
    claim = "Table 8 (neither random nor degree attributes make up for lost ones)"
    outcomes = lab.run(
        Arm(name, method, ratio, kind, {"augmentation": kind, "ratio": ratio})
        for name, method in methods.items()
        for kind in ("none", "random", "degree")
        for ratio in RATIOS
    )
    pair = _starved(outcomes, _LEAST)
    if pair is None:
        return [untested(claim, _NEEDS_GNN)]
    full, poor = pair
    answers: list[Answer] = []
    evidence = (
        f"{full.arm.name} scores {full.score:.1%} with all attributes and {poor.score:.1%} with "
        "0.01% of them"
    )
    for kind in ("random", "degree"):
        if patched := find(outcomes, full.arm.name, augmentation=kind, ratio=_LEAST):
            answers.append(gap(full.correct, patched.correct).is_positive)
            evidence += f", or {patched.score:.1%} with {kind} attributes added"
    return [Finding(claim, all_of(*answers), evidence)]
