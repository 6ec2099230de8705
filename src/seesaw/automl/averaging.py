"""Delivering a model of labels: the weighted mean of calibrated predictions."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from seesaw import mapped
from seesaw.arrays import Matrix
from seesaw.automl.delivery import Finisher
from seesaw.automl.learning import predicting_share, refitted, seeds_within
from seesaw.automl.members import Choice, averaged, recalibrated, spreads_labels
from seesaw.automl.size import LARGE_NODES
from seesaw.errors import a_few
from seesaw.method.fitted import Inputs
from seesaw.model.ensembles import Member
from seesaw.notes import Note
from seesaw.tasks.base import Part
from seesaw.tasks.decisions import DecisionPolicy
from seesaw.tasks.label_task import LabelTask
from seesaw.tasks.target import Target

# The standard errors by which one method must beat the blend to be delivered alone, as the best of
# many on a few examples is often only the luckiest.
_DOUBT = 2
_NO_TIME = "To save time, {methods} did not train again on {what}. `refit=True` always does."


class Averager(Finisher):
    _task: LabelTask
    _choice: Choice

    def _choose(self) -> None:
        task, board, bound = self._task, self._board, self._evaluator.max_parameters
        choice, is_in_time = averaged(task, board.ranked(), bound, _DOUBT), task.until is not None
        self._facts["test_train_only"] = task.score(choice.scores(), "test")
        if self._has_folds:
            choice = averaged(task, board.ranked(), bound, _DOUBT, board.folds)
            self._facts["periods" if is_in_time else "folds"] = len(board.folds)
        if is_in_time:  # the latest is most like the future, and chose no feature
            choice = replace(
                choice, folds=choice.folds[:1], held_out=choice.held_out[: len(choice.folds[0].val)]
            )
        self._choice, self._blend, self._entries = choice, choice.blend, choice.entries
        self._tested = self._scores = choice.scores()
        self._facts["val"] = task.measure(choice.truth, choice.held_out)
        if whole := self._evaluator.setup.with_every_label:
            self._serve(self._blend, replace(self._inputs, data=whole))

    def _test(self) -> None:
        if self._learn_validation():
            self._tested = self._scores
        self._score_without_delay()

    def _finish(self, policy: DecisionPolicy) -> tuple[dict[str, Any], dict[str, Any]]:
        if (rows := self._held_rows) is not None:  # so far, only those were sure to be scored
            if not self._has_scored_all:
                self._serve(self._blend, self._inputs)
            self._tested, held_out = mapped.copied(self._scores), self._tested[rows]
            self._tested[rows] = held_out
        if "val" not in self._learned:
            del self._facts["test_train_only"]
        decision, facts = self._decide(policy), super()._finish(policy)[1]
        self._tested = mapped.copied(self._tested)
        self._tested[self._choice.rows] = self._choice.held_out
        return decision, facts

    def _saved(self, attributes: Matrix | None) -> tuple[Target, dict[str, Matrix | None]]:
        # A test example keeps the score by which it was judged.
        task, scores = self._task, mapped.copied(self._scores)
        rows = task.unseen_by_the_test()
        scores[rows] = self._tested[rows]
        return task.target, task.saved_arrays(scores, self._inputs.labels, attributes)

    @property
    def _has_folds(self) -> bool:
        return bool(self._board.folds) and self._learning.validation is not None

    def _learn_validation(self) -> bool:
        """Let the model learn the validation labels before it is scored. Return whether it did."""
        learning = self._learning
        if (labels := learning.validation) is None:
            return False
        if "folds" in self._facts:  # between them, they have learned those already
            self._serve(self._blend, replace(self._inputs, supervision=labels))
        elif learning.test and not learning.scores_latest:
            return False  # it is trained again once, on all labels
        else:
            inputs = Inputs(self._evaluator.setup.data, labels)  # whose later edges must stay out
            is_passing = learning.test and self._held_rows is not None
            if not self._learn(
                inputs, "the validation examples too", "test" if is_passing else None
            ):
                return False
        self._learned.add("val")
        return True

    def _learn(self, inputs: Inputs, what: str, only: Part | None = None) -> bool:
        evaluator, blend = self._evaluator, self._blend
        counts = None if self._learning.is_thorough else self._affordable(blend.predicting)
        left_out = [member for member in blend.predicting if counts and not counts[member.name]]
        if 2 * sum(member.weight for member in left_out) > 1:
            self._note_left_out(blend.predicting, what)
            return False
        if self._needs_recalibration():
            blend = recalibrated(self._choice, evaluator)
        blend = refitted(blend, self._entries, inputs, evaluator, what, counts)
        if left_out:  # the others stop where validation chose, and so often leave time over
            counts = self._affordable(left_out)
            blend = refitted(blend, self._entries, inputs, evaluator, what, counts)
            self._note_left_out([member for member in left_out if not counts[member.name]], what)
        self._serve(blend, inputs, only)
        self._calibrate_on_the_latest(inputs)
        return True

    def _affordable(self, members: list[Member]) -> dict[str, int]:
        """Return how many seeds of each member there is time to train again."""
        evaluator, spare = self._evaluator, self._left() / (1 + predicting_share(self._evaluator))
        return seeds_within(
            members, self._entries, spare, len(evaluator.seeds), evaluator.trainer.executor.workers
        )

    def _note_left_out(self, members: list[Member], what: str) -> None:
        if names := a_few(self._entries[member.name].title for member in members):
            self._notes.append(Note("not-refitted", _NO_TIME, methods=names, what=what))

    def _needs_recalibration(self) -> bool:
        members, nodes = self._blend.predicting, self._inputs.data.nodes
        is_first = not (self._learned or self._has_folds)
        is_first &= self._evaluator.setup.whole is None
        is_quick = nodes <= LARGE_NODES and self._left() > 0
        return (
            self._task.is_of_plain_nodes
            and is_first
            and is_quick
            and any(map(spreads_labels, members))
        )

    def _calibrate_on_the_latest(self, inputs: Inputs) -> None:
        """Validation's shift made up for a drift that the model has now learned by itself."""
        task, blend = self._task, self._blend
        if task.until is None:
            return
        truth, rows = task.held_out("test")
        if not (len(rows) and np.isin(rows, inputs.labels.train).all()):
            truth, rows = task.held_out("val")
        if further := blend.calibration.to_rate(self._scores[rows], task.target.encode(truth)):
            self._blend, self._scores = blend.shifted(further.shift), further.apply(self._scores)

    def _score_without_delay(self) -> None:
        """Score the test with every label known at once, if their delay was only assumed."""
        task, data = self._task, self._inputs.data
        members = (member.method.traits for member in self._blend.predicting)
        if data.view is None or data.view.past:
            return
        if task.target.delay.periods and any(m.reads_history for m in members):
            data = replace(data, view=replace(data.view, label_times=None))
            inputs = replace(self._inputs, data=data, explained=task.held_out("test")[1])
            predict = self._blend.predict(inputs, self._evaluator.trainer.runtime)
            self._facts["test_without_delay"] = task.score(predict(task.selection), "test")

    def _decide(self, policy: DecisionPolicy) -> dict[str, Any]:
        """Choose a threshold and bounds on held-out scores. Only then are they tried on test."""
        if not (policy.wants_threshold or policy.coverage):
            return {}
        held_out, (truth, rows) = (
            (self._choice.truth, self._choice.held_out),
            self._task.held_out("test"),
        )
        target, notes = self._task.target.decided(policy, *held_out)
        self._task = replace(self._task, target=target)
        self._notes += notes
        return {
            **asdict(policy),
            "costs": policy.costs and list(policy.costs),
            "positive": target.positive,
            "threshold": target.threshold,
            "val": target.outcomes(*held_out),
            "test": target.outcomes(truth, self._tested[rows]),
        }
