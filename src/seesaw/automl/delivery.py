"""From a finished leaderboard to the model that is handed over."""

import time
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from seesaw import mapped
from seesaw.arrays import Array
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.gaps import HeldOut
from seesaw.automl.leaderboard import Entry, Leaderboard
from seesaw.automl.learning import Learning, predicting_share, refitted, seeds_within, with_labels
from seesaw.automl.members import Choice, averaged, recalibrated, spreads_labels, stacked
from seesaw.automl.size import LARGE_NODES
from seesaw.engine.budget import Budget
from seesaw.engine.setup import read_by
from seesaw.engine.trainer import TRIAL_FAILURES
from seesaw.errors import a_few, first_line
from seesaw.method.fitted import Inputs
from seesaw.model.contract import reading_of
from seesaw.model.drift import Profile
from seesaw.model.ensembles import Blend, Member
from seesaw.model.saved import SavedModel
from seesaw.notes import Note
from seesaw.tasks.base import Part, Task
from seesaw.tasks.decisions import DecisionPolicy
from seesaw.tasks.supervision import Supervision

# The standard errors by which one method must beat the blend to be delivered alone, as the best of
# many on a few examples is often only the luckiest.
_DOUBT = 2
_NO_TIME = "To save time, {methods} did not train again on {what}. `refit=True` always does."


@dataclass(frozen=True)
class Delivery:
    model: SavedModel
    facts: dict[str, Any]  # `delivered` in results.json
    scores: (
        Array  # the blend's, each from before it learned that example's label if there was a time
    )
    notes: list[Note]
    task: Task  # whose target has the threshold
    decision: dict[str, Any]  # `decision` in results.json, if any was wished
    inputs: Inputs  # that the delivered predictions come from


def delivery_seconds(evaluator: Evaluator, entries: int) -> float:
    """Estimate how long it takes to blend so many entries, to judge them and to write the files."""
    setup, nodes = evaluator.setup, evaluator.setup.scored.data.nodes
    columns = sum(len(block.columns) for block in setup.attributes.blocks)
    scores = setup.scored.data.num_examples * evaluator.supervision.outputs * (entries + 2)
    # Measured on two cores, by benchmarks/budgets.py. Most of the fixed part is the report.
    is_graph = setup.examples.graph is not None  # whose nodes also get vectors and a map
    sized = (3e-5 if is_graph else 2e-6) * nodes + 1e-4 * columns + 4e-8 * scores
    return (
        (3 if is_graph else 2)
        + sized
        + evaluator.task.delivery_seconds(evaluator.trainer.runtime.threads)
    )


class Finisher:
    """Chooses the blend, lets it learn the labels that it may, and scores it on the way."""

    def __init__(
        self,
        evaluator: Evaluator,
        board: Leaderboard,
        learning: Learning,
        budget: Budget | None,
    ) -> None:
        self._evaluator, self._board = evaluator, board
        self._learning, self._budget, self._task = learning, budget, board.task
        self._inputs = evaluator.setup.scored
        self._facts: dict[str, Any] = {}
        self._learned: set[str] = set()
        self._notes: list[Note] = []
        self._choice: Choice | None = None
        self._has_scored_all = False
        self._whole: tuple[Task, Array] | None = None  # and its scores, if trials got a sample
        self._blend: Blend
        self._entries: dict[str, Entry]
        self._scores: Array

    def deliver(self, policy: DecisionPolicy) -> Delivery:
        task, setup, notes = self._task, self._evaluator.setup, self._notes
        if task.stacks_scores:
            self._sum()
        else:
            self._average()
        scored = self._scores
        if setup.with_every_label:
            self._serve(self._blend, replace(self._inputs, data=setup.with_every_label))
        try:
            tested = self._inputs
            if self._learn_validation():
                scored, tested = self._scores, self._inputs
            elif history := task.history_of_the_test():
                self._facts["test_train_only"] = task.score(scored, "test")
                scored = self._timed(self._blend, tested := self._with(history), "test")
            self._score_every_example(tested)
            self._score_without_delay()
            if self._learning.test and self._learn(
                self._with(task.with_all_labels()), "all that is known"
            ):
                self._learned.add("all")
        except (KeyboardInterrupt, *TRIAL_FAILURES) as error:
            self._evaluator.trainer.executor.interrupt()
            template = "training again stopped ({reason}), so the model is as it was scored."
            notes.append(Note.warning("refit-stopped", template, reason=first_line(error)))
        if self._held_rows is not None:  # so far, only those were sure to have been scored
            if not self._has_scored_all:
                self._serve(self._blend, self._inputs)
            scored, tested_scores = mapped.copied(self._scores), scored[self._held_rows]
            scored[self._held_rows] = tested_scores
        if "predict_seconds" not in self._facts and self._has_time_to_predict():
            self._timed(self._blend, self._inputs)
        decision, facts = self._decide(policy, scored), self._described(scored)
        if self._choice:
            scored = mapped.copied(scored)
            scored[self._choice.rows] = self._choice.held_out
        model = replace(self._model(scored), promise=self._promise(facts))
        if model.pretrained:
            facts["pretrained"] = list(model.pretrained)
        return Delivery(model, facts, scored, notes, self._task, decision, self._inputs)

    @cached_property
    def _held_rows(self) -> Array | None:
        """The examples that do not train, if trials score only those, as they do in time."""
        return self._task.supervision.held_out_of(self._evaluator.setup.scored.data.num_examples)

    def _promise(self, facts: dict[str, Any]) -> dict[str, Any]:
        promise = {"metric": self._task.metric, **{k: facts[k] for k in ("test", "test_margin")}}
        table, target = self._task.examples.table, self._task.target
        labels = None if self._task.until is None else target.known_labels(table)
        if labels is not None and table.times is not None:
            promise["until"] = float(table.times[~np.isnan(labels[:, 0])].max())
        return promise

    def _score_every_example(self, inputs: Inputs) -> None:
        """Take the final figure from the whole test, if trials were scored on a sample of it."""
        if (whole := self._task.unsampled()) is None:
            return
        runtime = self._evaluator.trainer.runtime
        runtime.progress.start("scoring every test query", 0, 1)
        predictor = self._blend.predict(inputs, runtime)
        assert inputs.supervision is not None
        scores = whole.scored(lambda _: predictor, inputs.supervision, runtime, "test")
        self._whole = whole, scores
        self._facts["test"] = whole.score(scores, "test")
        self._facts["test_margin"] = HeldOut(whole, "test").margin_of(scores)

    def _score_without_delay(self) -> None:
        """Score the test with every label known at once, if their delay was only assumed."""
        task, data = self._task, self._inputs.data
        members = (member.method.traits for member in self._blend.predicting)
        if data.view is None or data.view.past:
            return
        if task.target.delay.periods and any(m.reads_history for m in members):
            data = replace(data, view=replace(data.view, label_times=None, memo={}))
            inputs = replace(self._inputs, data=data, explained=task.held_out("test")[1])
            predict = self._blend.predict(inputs, self._evaluator.trainer.runtime)
            self._facts["test_without_delay"] = task.score(predict(task.selection), "test")

    def _decide(self, policy: DecisionPolicy, scored: Array) -> dict[str, Any]:
        """Choose a threshold and bounds on held-out scores. Only then are they tried on test."""
        if not (self._choice and (policy.wants_threshold or policy.coverage)):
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
            "test": target.outcomes(truth, scored[rows]),
        }

    @property
    def _has_folds(self) -> bool:
        return bool(self._board.folds) and self._learning.validation is not None

    def _left(self) -> float:
        entries = len(self._board.ranked())
        return (
            self._budget.left - delivery_seconds(self._evaluator, entries)
            if self._budget
            else np.inf
        )

    def _sum(self) -> None:
        seconds, turns = self._left() if self._budget else 0.0, self._learning.turns
        self._blend, self._entries = stacked(self._evaluator, self._board, seconds, turns)
        self._serve(self._blend, self._inputs)
        self._facts["val"] = self._task.score(self._scores, "val")

    def _average(self) -> None:
        task, board, bound = self._task, self._board, self._evaluator.max_parameters
        choice = averaged(task, board.ranked(), bound, _DOUBT)
        self._facts["test_train_only"] = task.score(choice.scores(), "test")
        if self._has_folds:
            choice = averaged(task, board.ranked(), bound, _DOUBT, board.folds)
            self._facts["periods" if task.folds_follow_time else "folds"] = len(board.folds)
        if task.folds_follow_time:  # the latest is most like the future, and chose no feature
            choice = replace(
                choice, folds=choice.folds[:1], held_out=choice.held_out[: len(choice.folds[0].val)]
            )
        self._choice, self._blend, self._entries = choice, choice.blend, choice.entries
        self._scores = choice.scores()
        self._facts["val"] = task.measure(choice.truth, choice.held_out)

    def _learn_validation(self) -> bool:
        """Let the model learn the validation labels before it is scored. Return whether it did."""
        learning, task = self._learning, self._task
        if (labels := learning.validation) is None:
            return False
        if "folds" in self._facts:  # between them, they have learned those already
            self._serve(self._blend, replace(self._inputs, supervision=labels))
        elif learning.test and not learning.scores_latest:
            return False  # it is trained again once, on all labels
        else:
            # Only for links do more labels mean more edges. Otherwise the later ones must stay out.
            inputs = (
                self._with(labels)
                if task.stacks_scores
                else Inputs(self._evaluator.setup.data, labels)
            )
            is_passing = task.stacks_scores or (learning.test and self._held_rows is not None)
            if not self._learn(
                inputs, "the validation examples too", "test" if is_passing else None
            ):
                return False
        self._learned.add("val")
        return True

    def _with(self, labels: Supervision) -> Inputs:
        return with_labels(self._evaluator, labels)

    def _learn(self, inputs: Inputs, what: str, only: Part | None = None) -> bool:
        """Train the members again, and return whether there was time for most of their weight."""
        evaluator, blend = self._evaluator, self._blend
        counts = None if self._learning.is_thorough else self._affordable(blend.predicting)
        left_out = [member for member in blend.predicting if counts and not counts[member.name]]
        if 2 * sum(member.weight for member in left_out) > 1:
            self._note_left_out(blend.predicting, what)
            return False
        if self._choice and self._needs_recalibration():
            blend = recalibrated(self._choice, evaluator)
        blend = refitted(blend, self._entries, inputs, evaluator, what, counts)
        if left_out:  # the others stop where validation chose, and so often leave time over
            counts = self._affordable(left_out)
            blend = refitted(blend, self._entries, inputs, evaluator, what, counts)
            self._note_left_out([member for member in left_out if not counts[member.name]], what)
        if self._task.stacks_scores and only is None:  # nothing is left to be scored
            self._blend, self._inputs = blend, inputs
        else:
            self._serve(blend, inputs, only)
            self._calibrate_on_the_latest(inputs)
        return True

    def _calibrate_on_the_latest(self, inputs: Inputs) -> None:
        """Validation's shift made up for a drift that the model has now learned by itself."""
        task, blend = self._task, self._blend
        if task.until is None or task.stacks_scores:
            return
        truth, rows = task.held_out("test")
        if not (len(rows) and np.isin(rows, inputs.labels.train).all()):
            truth, rows = task.held_out("val")
        if further := blend.calibration.to_rate(self._scores[rows], task.target.encode(truth)):
            self._blend, self._scores = blend.shifted(further.shift), further.apply(self._scores)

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

    def _serve(self, blend: Blend, inputs: Inputs, only: Part | None = None) -> None:
        self._scores = self._timed(blend, inputs, only)
        self._blend, self._inputs, self._has_scored_all = blend, inputs, only is None

    def _has_time_to_predict(self) -> bool:
        entries = (self._entries[member.name] for member in self._blend.predicting)
        seconds = sum(entry.seconds * len(entry.trials) for entry in entries)
        seconds *= predicting_share(self._evaluator)
        return self._budget is not None and seconds < self._left()

    def _timed(self, blend: Blend, inputs: Inputs, only: Part | None = None) -> Array:
        runtime, started = self._evaluator.trainer.runtime, time.perf_counter()
        assert inputs.supervision is not None
        rows = self._held_rows if only else None
        scores = self._task.scored(
            lambda labels: blend.predict(
                replace(inputs, supervision=labels, explained=rows), runtime
            ),
            inputs.supervision,
            runtime,
            only,
        )
        if rows is None:
            self._facts["predict_seconds"] = round(time.perf_counter() - started, 3)
        return scores

    def _described(self, scored: Array) -> dict[str, Any]:
        blend, task, test = self._blend, self._task, self._task.score(scored, "test")
        facts = dict(self._facts)
        if "val" not in self._learned and not task.stacks_scores:
            facts.pop("test_train_only", None)
        return {
            "members": {member.name: round(member.weight, 3) for member in blend.predicting},
            "val": facts.pop("val"),
            "test": test,
            "test_margin": None if test is None else HeldOut(task, "test").margin_of(scored),
            "parameters": blend.parameters,
            "bytes": blend.size,
            "refitted": "all" in self._learned,
            **({"learned_validation": True} if "val" in self._learned else {}),
            "vectors": None if blend.embedder is None else blend.members[blend.embedder].name,
            **facts,
        }

    def _model(self, scored: Array) -> SavedModel:
        task, setup, examples = self._task, self._evaluator.setup, self._task.examples
        blend, inputs, runtime = self._blend, self._inputs, self._evaluator.trainer.runtime
        if blend.embedder is None:
            vectors = task.stand_in_vectors(self._scores, inputs.data)
        else:  # one that is kept only for its vectors was not trained again
            embedder = blend.members[blend.embedder]
            is_as_scored = self._learned and not embedder.weight
            vectors = embedder.embed(setup.scored if is_as_scored else inputs, runtime)
        preprocessing = read_by(setup.preprocessing, (member.method for member in blend.members))
        attributes = inputs.data.attributes if preprocessing.blocks else None
        assert inputs.supervision is not None
        scores = self._scores
        if not task.stacks_scores:  # a test example keeps the score by which it was judged
            rows, scores = task.unseen_by_the_test(), mapped.copied(scores)
            scores[rows] = scored[rows]
        tested, scores = self._whole or (task, scores)
        arrays = tested.saved_arrays(scores, inputs.supervision, attributes)
        arrays = {name: a for name, a in ({"vectors": vectors} | arrays).items() if a is not None}
        reads_edges = any(member.method.traits.reads_edges for member in blend.predicting)
        # In a log, the degrees grow as a matter of course.
        reads_edges &= not setup.is_timed
        profile = Profile.of(examples, preprocessing, task.target, reads_edges=reads_edges)
        contract = reading_of(examples, preprocessing), profile
        target = task.delivered_target(has_learned_all="all" in self._learned)
        ids, directed = examples.entities.ids, bool(examples.graph and examples.graph.directed)
        saved = SavedModel(target, blend, preprocessing, ids, directed, arrays, *contract)
        return replace(saved, ran_on_cpu=not saved.pretrained or runtime.torch_device == "cpu")
