"""The result in a few sentences, each computed from this run.

Validation chooses the winner and calls ties. The best of many methods is flattered there, so what
each input adds is measured afterwards, on the test examples if there are any. No comparison rests
on a method that was cut short.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from seesaw.automl.ablation import READERS, inputs_of
from seesaw.automl.gaps import Gap, HeldOut
from seesaw.automl.leaderboard import Entry, Leaderboard, Stage, Status
from seesaw.automl.tables import table_sentences
from seesaw.engine.setup import Setup
from seesaw.features.diagnostics.guide import guide
from seesaw.features.diagnostics.homophily import Homophily, node_homophily
from seesaw.features.diagnostics.rank import measure_rank
from seesaw.method.traits import Role, Traits
from seesaw.remote import edges_of
from seesaw.tasks.metrics import METRICS

_Reads = Callable[[Traits], bool]
_EDGES, _ATTRIBUTES = attrgetter("reads_edges"), attrgetter("reads_attributes")
_HISTORY = attrgetter("reads_history")

_STAGES = {
    "edges": "tuning the encoder on the edges",
    "labels": "tuning the encoder on the labels",
    "joint": "training the encoder through the network",
}
_WHY_DROPPED = {
    "dropped": "by validation",
    "unpromising": "as a short trial did not help on validation",
    "late": "for want of time",
}
_LEAST_GROUP = 20
_RANK_SAMPLE = 400
_PERFECT, _MANY_EXAMPLES = 0.995, 200


class Verdict:
    def __init__(self, board: Leaderboard, setup: Setup, homophily: Homophily | None) -> None:
        self.board, self.task, self.winner = board, board.task, board.ranked()[0]
        self.setup, self.homophily = setup, homophily
        self.is_of_database = self.task.examples.graph is None
        self.part = self.task.reported_part
        self.where = "on test" if self.part == "test" else "on validation"
        self.held_out = HeldOut(self.task, self.part)

    def sentences(self, delivered: dict[str, Any]) -> list[str]:
        opening, gap = self._opening(delivered), self.lead_over_chance
        if gap is None:
            return [opening, *self._tie(), *self._collapse()]
        if not gap.is_ahead:
            guessing = f"No method is clearly better than guessing: {gap}."
            return [opening, *self._tie(), guessing, *self._collapse(only_if_found=True)]
        return [
            opening,
            *(self._tie() or self._lead()),
            *self.perfection(),
            *self._simple_rule(),
            *self._criteria(),
            *self.matters,
            *self._collapse(),
            *self._aggregation(),
            *self._guide(),
        ]

    @cached_property
    def matters(self) -> list[str]:
        """What each input adds. Of a winner that is no better than a guess, nothing is said."""
        if not (self.lead_over_chance and self.lead_over_chance.is_ahead):
            return []
        return [*self._inputs(), *self._structure(), *self._stages()]

    @cached_property
    def lead_over_chance(self) -> Gap | None:
        return self._over_chance(self.winner)

    def _over_chance(self, entry: Entry) -> Gap | None:
        # It may have won by the criteria alone, so validation must show a standard error's lead.
        if self.task.criteria:
            gap = HeldOut(self.task, "val", "roc_auc").gap_over_chance(entry)
            if gap is not None and 2 * gap.mean <= gap.margin:
                return gap
        # With no test, it is judged on those by which it was picked from all that was tried.
        tried = sum(max(other.tried, 1) for other in self.board.ranked())
        claims = 1 + len(self.task.criteria)  # passing this lets the verdict speak of each of them
        return self.held_out.gap_over_chance(entry, claims if self.part == "test" else 10 * tried)

    def score(self, value: float | None, margin: float | None = None) -> str:
        return "no score" if value is None else METRICS[self.task.metric].with_margin(value, margin)

    def _opening(self, delivered: dict[str, Any]) -> str:
        winner, count = self.winner, len(delivered["members"])
        title = METRICS[self.task.metric].title
        outcome = "is the best single method" if self.board.ranked()[1:] else "ran alone"
        outcome += ", though it was cut short" * (winner.status is Status.CUT_SHORT)
        val = self.score(winner.spread(self.task, "val")["mean"])
        text = f"{winner.title} {outcome}, with {title} {val} on validation."
        if delivered["test"] is None:
            return text
        first = self.board.title_of(next(iter(delivered["members"])))
        model = f"a blend of {count} methods" if count > 1 else first
        test = self.score(delivered["test"], delivered["test_margin"])
        learned = ""
        if "folds" in delivered:
            learned = f", from {delivered['folds']} folds of the training and validation labels"
        elif delivered.get("learned_validation"):
            what = "links" if self.task.stacks_scores else "labels"
            what = "period" if self.task.until is not None else what
            learned = f", after it was trained again with the validation {what}"
        then = " It was then trained again on all that is known." * delivered["refitted"]
        if delivered.get("periods") and count > 1:
            then += (
                f" The blend was chosen on the last {delivered['periods']} periods before the test."
            )
        return f"{text} The delivered model, {model}, scores {test} on test{learned}.{then}"

    @cached_property
    def _runners_up(self) -> list[tuple[Entry, list[Gap]]]:
        """The next entries, with the winner's lead on each score that orders the leaderboard."""
        parts = [HeldOut(self.task, "val")]
        parts += [HeldOut(self.task, each.part, each.metric) for each in self.task.criteria]
        rivals = self.board.complete()[1:9] if self.winner.status is Status.OK else []
        gaps = ([gap for part in parts if (gap := part.gap(self.winner, e))] for e in rivals)
        return [(entry, found) for entry, found in zip(rivals, gaps, strict=True) if found]

    def _tie(self) -> list[str]:
        tied = [(e, gaps[0]) for e, gaps in self._runners_up if not any(g.is_clear for g in gaps)]
        if not tied:
            return []
        # A method whose seeds scatter widely has a wide interval, but is no match for that.
        noise = 2 * HeldOut(self.task, "val").margin_of(self.winner.scores)
        near = [(entry, gap) for entry, gap in tied if gap.mean <= noise]
        rival, gap = min(near or tied[:1], key=lambda pair: pair[0].seconds)
        cheapest = min(self.winner, rival if near else self.winner, key=lambda e: e.seconds)
        names = [entry.title for entry, _ in near if entry is not rival]
        names[2:] = [f"{len(names) - 2} more"] if names[3:] else names[2:]
        more = f", and with {', '.join(names)}" if names else ""
        return [
            f"{self.winner.title} is in a tie on validation with {rival.title} ({gap}){more}. "
            f"If you want one method, take the cheapest: {cheapest.title}."
        ]

    def _lead(self) -> Iterator[str]:
        for rival, (gap, *further) in self._runners_up[:1]:
            pairs = zip(further, self.task.criteria, strict=False)
            if rest := "".join(
                f", and {other} on {criterion.subject}" for other, criterion in pairs
            ):
                yield (
                    f"Against {rival.title}, {self.winner.title} is {gap} on {gap.metric.title}"
                    f"{rest}. Both count in the choice."
                )
            else:
                yield f"{self.winner.title} is ahead of {rival.title} ({gap})."

    def perfection(self) -> Iterator[str]:
        score = self.winner.spread(self.task, "val")["mean"] or 0
        examples = len(self.task.held_out("val")[0])
        if (
            not METRICS[self.task.metric].is_error
            and score > _PERFECT
            and examples >= _MANY_EXAMPLES
        ):
            yield "A perfect score is often a leak: check that no column or edge tells the answer."

    def _simple_rule(self) -> Iterator[str]:
        winner, rule = self.winner, self.board.rival()
        if rule is None or rule is winner or rule.traits.role is Role.GUESS:
            return
        if winner.status is Status.OK and (gap := self.held_out.gap(winner, rule)):
            yield f"Against the best simple rule, {rule.title}, {self.where} the winner is {gap}."

    def _criteria(self) -> Iterator[str]:
        for criterion in self.task.criteria:
            score = self.winner.spread(self.task, criterion.part, criterion.metric)["mean"]
            if score is not None:
                yield criterion.sentence.format(score)

    def _inputs(self) -> Iterator[str]:
        """Compare the best method that has each input with the best that lacks it."""
        if self.is_of_database:
            if self.board.best(lambda t: not t.reads_edges and t.role is not Role.GUESS):
                yield from self._contrast("Reading beyond the entity's own row", _EDGES)
            yield from table_sentences(self.board, self.setup, self.held_out, self.where)
            return
        contrasts: dict[str, _Reads] = {} if self.setup.is_timed else {"The graph": _EDGES}
        if not self.setup.lacks_attributes:
            contrasts["What the nodes carry"] = _ATTRIBUTES
        contrasts["A pretrained encoder on top"] = attrgetter("reads_raw")
        if not self.board.stages:  # otherwise each stage is judged, against the very same network
            contrasts["Fine-tuning"] = attrgetter("fine_tunes")
        for subject, uses in contrasts.items():
            yield from self._contrast(subject, uses)

    def _contrast(self, subject: str, uses: _Reads) -> Iterator[str]:
        first, second = self.board.best(uses), self.board.best(lambda traits: not uses(traits))
        if not (first and second and (self.is_of_database or self._has_fair_rival(first, uses))):
            return
        if not (gap := self.held_out.gap(first, second)):
            return
        if first.traits.role is Role.RULE and not gap.is_ahead:  # which says little of the input
            return
        # Given its time, a method on the losing side might have changed the answer.
        losing = [e for e in self.board.ranked() if uses(e.traits) != (gap.mean > 0)]
        if gap.is_clear and losing[0].status is Status.CUT_SHORT:
            yield f"{subject} is not judged, as the strongest rival was cut short."
            return
        # The lead may be the method's own, if it does as well without the input.
        base = first.name.partition(":")[0]
        twins = (e for e in self.board.complete() if e.name.partition(":")[0] == base)
        twin = next((e for e in twins if not uses(e.traits)), None)
        if gap.is_ahead and twin and (own := self.held_out.gap(first, twin)) and not own.is_ahead:
            second, gap = twin, own
        rival, chance = second.title, self._over_chance(first) if gap.is_ahead else None
        if chance and (not chance.is_ahead or second.traits.role is Role.GUESS):
            gap, rival = chance, "the best guess"
        effect = gap.choose("helps", "does not help", "makes no clear difference")
        yield f"{subject} {effect}: {first.title} against {rival} {self.where} is {gap}."

    def _structure(self) -> Iterator[str]:
        """Say what the history, the types and the edge columns each add."""
        board, present = self.board, inputs_of(self.setup)
        if self.setup.data.view and (
            self.setup.is_timed or self.setup.data.view.edge_times is not None
        ):
            yield from self._contrast("The history of events", _HISTORY)
        for name in present:
            if (first := board.best(READERS[name])) is None:
                continue
            rivals = [
                e for e in board.complete() if not (READERS[name](e.traits) or e.traits.is_own)
            ]
            if name in board.without:
                first, twin = board.without[name]
                rivals.append(twin)
            elif present[1:] or self.setup.is_timed:  # another input could get the credit
                yield f"The {name} are not judged, as {first.title} was not trained without them."
                continue
            second = max(rivals, key=lambda entry: entry.validation_score, default=None)
            if second and (gap := self.held_out.gap(first, second)):
                effect = gap.choose("help", "do not help", "make no clear difference")
                both = f"{first.title} against {second.title}"
                yield f"The {name} {effect}: {both} {self.where} is {gap}."

    def _stages(self) -> Iterator[str]:
        said = [self._stage(stage) for stage in self.board.stages]
        if said:
            yield f"Within {self.board.stages[0].entry.title}, {'; '.join(said)}."

    def _stage(self, stage: Stage) -> str:
        subject, entry = _STAGES[stage.title], stage.entry
        if not (kept := entry.kept_stages.count(stage.title)):
            record = entry.stages[stage.title]
            said = f"{subject} was dropped {_WHY_DROPPED[record['outcome']]}"
            if scores := record.get("validation"):
                before, after = map(self.score, scores)
                said += f" ({after} with it, and {before} without)"
            return said
        subject += f", kept for {kept} of {len(entry.trials)} seeds," * (kept < len(entry.trials))
        if not (stage.contrast and (gap := self.held_out.gap(*stage.contrast))):
            return f"{subject} gained on validation, and was not measured by itself"
        effect = gap.choose("helps", "hurts", "makes no clear difference")
        return f"{subject} {effect} {self.where} ({gap})"

    def _has_own_rival(self) -> bool:
        """Return whether a method that lacks the past reads the example's own cells, if any."""
        view = self.setup.data.view
        is_bare = self.setup.lacks_attributes and (view is None or view.edge_columns is None)
        return is_bare or bool(
            self.board.best(
                lambda t: not t.reads_history and (t.reads_attributes or t.reads_edge_columns)
            )
        )

    def _has_fair_rival(self, first: Entry, uses: _Reads) -> bool:
        """Return whether a method lacks that input alone. If not, it gets the other's credit."""
        if uses is _HISTORY:
            return self._has_own_rival()
        inputs: list[_Reads] = [_EDGES] if self.setup.lacks_attributes else [_EDGES, _ATTRIBUTES]
        if uses is not _EDGES and self.setup.data.view:  # these are all part of the graph
            inputs += [_HISTORY, *(READERS[name] for name in inputs_of(self.setup))]
        kept = [reads for reads in inputs if reads is not uses and reads(first.traits)]
        # A rule learns nothing, so whatever does would beat it with or without the input.
        return bool(
            self.board.best(
                lambda t: (
                    not uses(t) and t.role is not Role.RULE and all(reads(t) for reads in kept)
                )
            )
        )

    def _collapse(self, *, only_if_found: bool = False) -> Iterator[str]:
        # Training on labels lowers the rank by itself, so only self-supervised vectors are judged.
        judged = [entry for entry in self.board.complete() if not entry.traits.needs_labels]
        collapsed = [
            f"{entry.title} into {rank.rank} of {rank.width} dimensions"
            for entry in judged
            if (rank := entry.trials[0].rank) and rank.collapsed
        ]
        if collapsed:
            yield f"Vectors collapsed, as few or poor attributes make them: {', '.join(collapsed)}."
        elif judged and not only_if_found:
            yield "No self-supervised vectors collapsed."

    def _aggregation(self) -> Iterator[str]:
        task, nodes = self.task, self.task.held_out_nodes(self.part)
        if self.board.ablation is None or nodes is None:
            return
        gnn, free = self.board.ablation
        degrees = edges_of(task.adjacency).degrees[nodes]
        middle = int(np.median(degrees))
        contrasts = [{f"at degree {middle} or less": degrees <= middle, "above": degrees > middle}]
        if (classes := task.node_classes) is not None:
            alike = node_homophily(task.adjacency, classes)[nodes]
            by_label = {
                "where most neighbours share the label": alike > 0.5,
                "elsewhere": alike <= 0.5,
            }
            contrasts.insert(0, by_label)
        opening = f"Aggregation ({gnn.title} against {free.title} {self.where})"
        for groups in contrasts:
            effects = [
                f"{gap.choose('helps', 'hurts', 'makes no clear difference')} {name} ({gap})"
                for name, examples in groups.items()
                if examples.sum() >= _LEAST_GROUP
                and (gap := HeldOut(task, self.part, examples=examples).gap(gnn, free))
            ]
            if len(effects) == len(groups):
                yield f"{opening} {' and '.join(effects)}."
                opening = "Aggregation"

    def _guide(self) -> Iterator[str]:
        gnn = self.board.best_of_family("gnn")
        shallow = self.board.best_of_family("shallow")
        # The guide is about nodes and plain links, and about GNNs that read attributes.
        if self.task.target.level == "edges" or not (gnn and gnn.traits.reads_attributes):
            return
        if not (gnn and shallow and (gap := self.held_out.gap(gnn, shallow))):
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
            f"{gnn.title} against {shallow.title} {self.where} is {gap}."
        )
