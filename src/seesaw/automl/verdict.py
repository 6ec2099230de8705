"""The result in a few sentences, each computed from this run.

Validation chooses the winner and calls ties. The best of many methods is flattered there, so what
each input adds is measured afterwards, on the test cases if there are any.
"""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import numpy as np

from seesaw.automl.gaps import Gap, paired_gap
from seesaw.automl.leaderboard import Entry, Leaderboard
from seesaw.data.graph import Graph
from seesaw.engine.setup import Setup
from seesaw.features.diagnostics.guide import guide
from seesaw.features.diagnostics.homophily import Homophily, node_homophily
from seesaw.features.diagnostics.rank import measure_rank
from seesaw.method.traits import Role, Traits
from seesaw.tasks.metrics import METRICS

_Reads = Callable[[Traits], bool]
_EDGES, _ATTRIBUTES = attrgetter("reads_edges"), attrgetter("reads_attributes")

_LEAST_GROUP = 20
_RANK_SAMPLE = 400
_PERFECT, _MANY_CASES = 0.999, 200


class Verdict:
    def __init__(
        self, board: Leaderboard, setup: Setup, graph: Graph, homophily: Homophily | None
    ) -> None:
        self.board, self.task, self.ranked = board, board.task, board.ranked()
        self.setup, self.graph, self.homophily = setup, graph, homophily
        self.part = self.task.reported_part
        self.where = "on test" if self.part == "test" else "on validation"

    def sentences(self, delivered: dict[str, Any]) -> list[str]:
        sentences = [self._opening(delivered), *self._tie()]
        guess = self.board.best(lambda traits: traits.role is Role.GUESS)
        gap = self._gap(self.ranked[0], guess) if guess else None
        if gap and self.ranked[1:] and not gap.is_ahead:
            return [*sentences, f"No method is clearly better than guessing: {gap}."]
        return [
            *sentences,
            *self._perfection(),
            *self._simple_rule(),
            *self._criteria(),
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
        text = f"{winner.name} {outcome}, with {title} {val} on validation."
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
            names = [entry.name for entry, _ in tied if entry is not rival]
            names[2:] = [f"{len(names) - 2} more"] if names[3:] else names[2:]
            more = f", and with {', '.join(names)}" if names else ""
            yield (
                f"It is a tie with {rival.name} ({gap}){more}. If you want one method, take the "
                f"cheapest: {cheapest.name}."
            )
        elif gaps:
            rival, (gap, *further) = gaps[0]
            if further:
                pairs = zip(further, self.task.criteria, strict=False)
                rest = "".join(f", and {other} on {criterion.cases}" for other, criterion in pairs)
                yield (
                    f"Against {rival.name} it is {gap} on {gap.metric.title}{rest}. Both count in "
                    "the choice."
                )
            else:
                yield f"It is ahead of {rival.name} ({gap})."

    def _choosing_gaps(self, rival: Entry) -> list[Gap]:
        """The winner's lead on each score that orders the leaderboard."""
        winner, task = self.ranked[0], self.task
        gaps = [paired_gap(winner, rival, task, "val")]
        gaps += [paired_gap(winner, rival, task, c.part, metric=c.metric) for c in task.criteria]
        return [gap for gap in gaps if gap]

    def _perfection(self) -> Iterator[str]:
        score = self.ranked[0].spread(self.task, "val")["mean"] or 0
        cases = len(self.task.held_out("val")[0])
        if not METRICS[self.task.metric].is_error and score > _PERFECT and cases >= _MANY_CASES:
            yield "A perfect score is often a leak: check that no column or edge tells the answer."

    def _simple_rule(self) -> Iterator[str]:
        winner, rule = self.ranked[0], self.board.best(lambda traits: traits.role is Role.RULE)
        if rule and rule is not winner and (gap := self._gap(winner, rule)):
            yield f"Against the best simple rule, {rule.name}, {self.where} it is {gap}."

    def _criteria(self) -> Iterator[str]:
        for criterion in self.task.criteria:
            score = self.ranked[0].spread(self.task, criterion.part, criterion.metric)["mean"]
            if score is not None:
                yield criterion.sentence.format(score)

    def _inputs(self) -> Iterator[str]:
        """Compare the best method that has each input with the best that lacks it."""
        contrasts: dict[str, _Reads] = {"The graph": _EDGES}
        if not self.setup.lacks_attributes:
            contrasts["What the nodes carry"] = _ATTRIBUTES
        contrasts |= {
            "A pretrained encoder on top": attrgetter("reads_raw"),
            "Fine-tuning": attrgetter("fine_tunes"),
        }
        for subject, uses in contrasts.items():
            first = self.board.best(uses)
            second = self.board.best(lambda traits: not uses(traits))  # noqa: B023
            if (
                first
                and second
                and self._has_fair_rival(first, uses)
                and (gap := self._gap(first, second))
            ):
                effect = gap.choose("helps", "does not help", "makes no clear difference")
                rivals = f"{first.name} against {second.name}"
                yield f"{subject} {effect}: {rivals} {self.where} is {gap}."

    def _has_fair_rival(self, first: Entry, uses: _Reads) -> bool:
        """Whether some method lacks that input alone. Otherwise it gets the other's credit."""
        inputs = [_EDGES] if self.setup.lacks_attributes else [_EDGES, _ATTRIBUTES]
        kept = [reads for reads in inputs if reads is not uses and reads(first.traits)]
        return bool(self.board.best(lambda r: not uses(r) and all(reads(r) for reads in kept)))

    def _collapse(self) -> Iterator[str]:
        # Training on labels lowers the rank by itself, so only self-supervised vectors are judged.
        ranks = {e.name: e.trials[0].rank for e in self.ranked if not e.traits.needs_labels}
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
        task, pair = self.task, self.board.with_and_without_aggregation()
        nodes = task.held_out_nodes(self.part)
        if pair is None or nodes is None:
            return
        gnn, free = pair
        degrees, metric = self.graph.degrees[nodes], None
        middle = int(np.median(degrees))
        contrasts = [{f"at degree {middle} or less": degrees <= middle, "above": degrees > middle}]
        if (classes := task.node_classes) is not None:
            alike, metric = node_homophily(self.graph.adjacency, classes)[nodes], "accuracy"
            by_label = {
                "where most neighbours share the label": alike > 0.5,
                "elsewhere": alike <= 0.5,
            }
            contrasts.insert(0, by_label)
        measured = ", in accuracy" * (metric not in (None, task.metric))
        opening = f"Aggregation ({gnn.name} against {free.name} {self.where}{measured})"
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
        gnn = self.board.best_of_family("gnn")
        shallow = self.board.best_of_family("shallow")
        if not (gnn and shallow and (gap := self._gap(gnn, shallow))):
            return
        attributes = self.setup.attributes
        rank = None if attributes.is_stand_in else measure_rank(attributes.matrix, _RANK_SAMPLE)
        rules = guide(rank, self.homophily, *attributes.matrix.shape)[:2]
        advice = "shallow" if any(rule["favours"] == "shallow" for rule in rules) else "gnn"
        found = gap.choose("gnn", "shallow", "")
        outcome = "agrees" if found == advice else "disagrees" if found else "cannot tell"
        alike = (
            f" and adjusted homophily of {self.homophily.adjusted:.2f}" if self.homophily else ""
        )
        given = "no attributes" if self.setup.lacks_attributes else "these attributes"
        order = ["a GNN", "a shallow embedding"][:: 1 if advice == "gnn" else -1]
        yield (
            f"With {given}{alike}, the paper's guide favours {' over '.join(order)}, and this run "
            f"{outcome}: "
            f"{gnn.name} against {shallow.name} {self.where} is {gap}."
        )
