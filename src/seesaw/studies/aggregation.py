"""Observation 4: each method with and without aggregation, over the nodes' homophily."""

import numpy as np

from seesaw.arrays import Array
from seesaw.features.diagnostics.homophily import node_homophily
from seesaw.method.base import Method
from seesaw.studies.findings import Answer, Finding, find, gap, untested
from seesaw.studies.lab import Arm, Lab

# Those of Tables 6 and 7, then even steps for the figures.
THRESHOLDS = (0.001, 0.005, 0.01, 0.05, *(step / 10 for step in range(1, 11)))
_CLAIM = "Observation 4 (aggregation serves heterophilic nodes worse than homophilic ones)"


def aggregation(lab: Lab, methods: dict[str, Method]) -> list[Finding]:
    outcomes = lab.run(arm for item in methods.items() for arm in _arms(*item))
    homophily = _homophily_of_examples(lab)
    if np.isnan(homophily).all():
        return [untested(_CLAIM, "linked nodes with a label to measure homophily")]
    # Often most nodes have a homophily of exactly 1. Chance, not row order, picks among such ties.
    shuffled = np.random.default_rng(lab.seeds[0]).permutation(np.flatnonzero(~np.isnan(homophily)))
    ranked = shuffled[np.argsort(homophily[shuffled], kind="stable")]
    tenth, measured = max(len(ranked) // 10, 1), homophily[ranked]
    groups = {"heterophilic": ranked[:tenth], "homophilic": ranked[-tenth:]}
    for outcome in outcomes:
        for name, examples in groups.items():
            lab.record_group(outcome, f"group_{lab.metric}", examples, group=name)
        for threshold in THRESHOLDS:
            if (examples := homophily <= threshold).any():
                lab.record_group(outcome, f"cumulative_{lab.metric}", examples, homophily=threshold)
    for step, share in enumerate(np.histogram(measured, 10, (0, 1))[0] / len(measured)):
        lab.record(outcomes[0].arm, lab.seeds[0], "density", share, homophily=(step + 0.5) / 10)

    findings = []
    for name in methods:
        on, off = (find(outcomes, name, aggregation=side) for side in ("with", "without"))
        if on and off:
            low, high = (gap(on.correct, off.correct, examples) for examples in groups.values())
            answer: Answer = (high - low).is_positive if np.ptp(measured) else "is not settled"
            evidence = (
                f"for {name}, aggregating gives {low} on the most heterophilic tenth and {high} "
                "on the most homophilic"
            )
            findings.append(Finding(_CLAIM, answer, evidence))
    return findings or [untested(_CLAIM, "a method that runs both with and without aggregation")]


def _arms(name: str, method: Method) -> list[Arm]:
    """Both arms name an aggregation, which puts DeepWalk on the torch trainer in both."""
    on = method if method.traits.aggregates else method.with_settings({"aggregation": "mean"})
    off = method.with_settings({"aggregation": "none"})
    return [
        Arm(name, on, columns={"aggregation": "with"}),
        Arm(name, off, columns={"aggregation": "without"}),
    ]


def _homophily_of_examples(lab: Lab) -> Array:
    """From all labels: it describes finished trials, and takes no part in them."""
    labels = lab.task.study_classes()
    return lab.task.per_example(node_homophily(lab.setup.data.adjacency, labels))
