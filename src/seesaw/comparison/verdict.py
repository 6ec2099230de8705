"""The result in a few sentences, each computed from this run.

Validation chooses the winner and calls ties. The best of many methods is flattered there, so what
each input adds is measured afterwards, on the test cases if there are any.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from seesaw.catalogue import traits
from seesaw.catalogue.recipes import Heuristic, Majority, Recipe
from seesaw.comparison.contest import Contest
from seesaw.comparison.gaps import Gap, paired_gap
from seesaw.comparison.leaderboard import Entry
from seesaw.data.graph import Graph
from seesaw.diagnostics.guide import guide
from seesaw.diagnostics.homophily import Homophily, node_homophily
from seesaw.diagnostics.rank import measure_rank
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.nodes import NodeTask

_LEAST_GROUP = 20
_RANK_SAMPLE = 400
_PERFECT, _MANY_CASES = 0.999, 200


class Verdict:
    def __init__(self, contest: Contest, graph: Graph, homophily: Homophily | None) -> None:
        self.contest, self.task, self.ranked = contest, contest.task, contest.ranked()
        self.graph, self.homophily = graph, homophily
        self.part = contest.reported_part
        self.where = "on test" if self.part == "test" else "on validation"

    def sentences(self, delivered: dict[str, Any]) -> list[str]:
        sentences = [self._opening(delivered), *self._tie()]
        guess = self.contest.best(lambda recipe: isinstance(recipe, Majority))
        gap = self._gap(self.ranked[0], guess) if guess else None
        if gap and self.ranked[1:] and not gap.is_ahead:
            return [*sentences, f"No method is clearly better than guessing: {gap}."]
        return [
            *sentences,
            *self._perfection(),
            *self._links(),
            *self._inputs(),
            *self._collapse(),
            *self._aggregation(),
            *self._guide(),
        ]

    def _gap(self, first: Entry, second: Entry) -> Gap | None:
        return paired_gap(first, second, self.task, self.part)

    def _score(self, value: float | None) -> str:
        metric = METRICS[self.task.metric]
        return (
            "no score" if value is None else metric.text(value) + ("" if metric.is_error else "%")
        )

    def _opening(self, delivered: dict[str, Any]) -> str:
        winner, count = self.ranked[0], len(delivered["members"])
        title = METRICS[self.task.metric].title
        outcome = "is the best single method" if self.ranked[1:] else "ran alone"
        val = self._score(winner.spread(self.task, "val")["mean"])
        text = f"{winner.method} {outcome}, with {title} {val} on validation."
        if delivered["test"] is None:
            return text
        model = f"a blend of {count} methods" if count > 1 else next(iter(delivered["members"]))
        before = (
            ", before it was trained again on all that is known" if delivered["refitted"] else ""
        )
        test = self._score(delivered["test"])
        return f"{text} The delivered model, {model}, scores {test} on test{before}."

    def _tie(self) -> Iterator[str]:
        winner, *others = self.ranked
        gaps = [(entry, found) for entry in others[:8] if (found := self._choosing_gaps(entry))]
        tied = [(e, found[0]) for e, found in gaps if not any(gap.is_clear for gap in found)]
        if tied:
            rival, gap = min(tied, key=lambda pair: pair[0].seconds)
            cheapest = min(winner, rival, key=lambda entry: entry.seconds)
            names = [entry.method for entry, _ in tied if entry is not rival]
            names[2:] = [f"{len(names) - 2} more"] if names[3:] else names[2:]
            more = f", and with {', '.join(names)}" if names else ""
            yield (
                f"It is a tie with {rival.method} ({gap}){more}. If you want one method, take the "
                f"cheapest: {cheapest.method}."
            )
        elif gaps:
            rival, (gap, *hard) = gaps[0]
            if hard:
                yield (
                    f"Against {rival.method} it is {gap} on {gap.metric.title}, and {hard[0]} on "
                    "hard negatives. Both count in the choice."
                )
            else:
                yield f"It is ahead of {rival.method} ({gap})."

    def _choosing_gaps(self, rival: Entry) -> list[Gap]:
        """The winner's lead on each score that orders the leaderboard."""
        winner, task = self.ranked[0], self.task
        gaps = [paired_gap(winner, rival, task, "val")]
        if task.kind == "links":
            gaps.append(paired_gap(winner, rival, task, "hard", metric="roc_auc"))
        return [gap for gap in gaps if gap]

    def _perfection(self) -> Iterator[str]:
        score = self.ranked[0].spread(self.task, "val")["mean"] or 0
        cases = len(self.task.held_out("val")[0])
        if not METRICS[self.task.metric].is_error and score > _PERFECT and cases >= _MANY_CASES:
            yield "A perfect score is often a leak: check that no column or edge tells the answer."

    def _links(self) -> Iterator[str]:
        if self.task.kind != "links":
            return
        winner = self.ranked[0]
        rule = self.contest.best(lambda recipe: isinstance(recipe, Heuristic))
        if rule and rule is not winner and (gap := self._gap(winner, rule)):
            yield f"Against the best simple rule, {rule.method}, {self.where} it is {gap}."
        if (hard := winner.spread(self.task, "hard", "roc_auc")["mean"]) is not None:
            yield (
                f"Against hard negatives, which are unlinked pairs that lie close, its ROC-AUC is "
                f"{hard:.1%}, where a guess has 50%."
            )

    def _inputs(self) -> Iterator[str]:
        """The best method with each input, against the best without it."""
        contrasts: dict[str, Callable[[Recipe], Any]] = {"The graph": traits.reads_edges}
        if not self.contest.setup.lacks_attributes:
            contrasts["What the nodes carry"] = traits.reads_attributes
        contrasts |= {
            "A pretrained encoder on top": traits.reads_raw,
            "Fine-tuning": traits.tuned_parts,
        }
        for subject, uses in contrasts.items():
            first = self.contest.best(uses)
            second = self.contest.best(lambda recipe: not uses(recipe))  # noqa: B023
            if (
                first
                and second
                and self._has_fair_rival(first, uses)
                and (gap := self._gap(first, second))
            ):
                effect = gap.choose("helps", "does not help", "makes no clear difference")
                rivals = f"{first.method} against {second.method}"
                yield f"{subject} {effect}: {rivals} {self.where} is {gap}."

    def _has_fair_rival(self, first: Entry, uses: Callable[[Recipe], Any]) -> bool:
        """Whether some method lacks that input alone. Otherwise it gets the other's credit."""
        inputs = [
            traits.reads_edges,
            *[traits.reads_attributes] * (not self.contest.setup.lacks_attributes),
        ]
        kept = [reads for reads in inputs if reads is not uses and reads(first.recipe)]
        return bool(self.contest.best(lambda r: not uses(r) and all(reads(r) for reads in kept)))

    def _collapse(self) -> Iterator[str]:
        # Training on labels lowers the rank by itself, so only self-supervised vectors are judged.
        ranks = {e.method: e.runs[0].rank for e in self.ranked if not traits.needs_labels(e.recipe)}
        collapsed = [
            f"{method} into {rank.rank} of {rank.width} dimensions"
            for method, rank in ranks.items()
            if rank and rank.collapsed
        ]
        if collapsed:
            yield f"Vectors collapsed, as few or poor attributes make them: {', '.join(collapsed)}."
        elif ranks:
            yield "No self-supervised vectors collapsed."

    def _aggregation(self) -> Iterator[str]:
        task, pair = self.task, self.contest.with_and_without_aggregation()
        if not (pair and isinstance(task, NodeTask)):
            return
        gnn, free = pair
        nodes = task.test if self.part == "test" else task.known.val
        degrees, metric = self.graph.degrees[nodes], None
        middle = int(np.median(degrees))
        contrasts = [{f"at degree {middle} or less": degrees <= middle, "above": degrees > middle}]
        if task.known.has_classes:
            alike, metric = node_homophily(self.graph.adjacency, task.labels)[nodes], "accuracy"
            by_label = {
                "where most neighbours share the label": alike > 0.5,
                "elsewhere": alike <= 0.5,
            }
            contrasts.insert(0, by_label)
        measured = ", in accuracy" * (metric not in (None, task.metric))
        opening = f"Aggregation ({gnn.method} against {free.method} {self.where}{measured})"
        for groups in contrasts:
            effects = [
                f"{gap.choose('helps', 'hurts', 'makes no clear difference')} {name} ({gap})"
                for name, cases in groups.items()
                if cases.sum() >= _LEAST_GROUP
                and (gap := paired_gap(gnn, free, task, self.part, cases, metric))
            ]
            if len(effects) == len(groups):
                yield f"{opening} {' and '.join(effects)}."
                opening = "Aggregation"

    def _guide(self) -> Iterator[str]:
        gnn = self.contest.best(lambda recipe: traits.family(recipe) == "gnn")
        shallow = self.contest.best(lambda recipe: traits.family(recipe) == "shallow")
        if not (gnn and shallow and (gap := self._gap(gnn, shallow))):
            return
        attributes = self.contest.setup.attributes
        rank = None if attributes.is_stand_in else measure_rank(attributes.matrix, _RANK_SAMPLE)
        rules = guide(rank, self.homophily, *attributes.matrix.shape)[:2]
        advice = "shallow" if any(rule["favours"] == "shallow" for rule in rules) else "gnn"
        found = gap.choose("gnn", "shallow", "")
        outcome = "agrees" if found == advice else "disagrees" if found else "cannot tell"
        alike = (
            f" and adjusted homophily of {self.homophily.adjusted:.2f}" if self.homophily else ""
        )
        given = "no attributes" if self.contest.setup.lacks_attributes else "these attributes"
        order = ["a GNN", "a shallow embedding"][:: 1 if advice == "gnn" else -1]
        yield (
            f"With {given}{alike}, the paper's guide favours {' over '.join(order)}, and this run "
            f"{outcome}: "
            f"{gnn.method} against {shallow.method} {self.where} is {gap}."
        )
