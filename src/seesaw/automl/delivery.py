"""From a finished leaderboard to the model that is handed over."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seesaw.arrays import Array, Matrix
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.gaps import HeldOut
from seesaw.automl.leaderboard import Entry, Leaderboard
from seesaw.automl.learning import Learning, predicting_share, with_labels
from seesaw.engine.budget import Budget
from seesaw.engine.setup import read_by
from seesaw.engine.trainer import TRIAL_FAILURES
from seesaw.errors import first_line
from seesaw.method.fitted import Inputs
from seesaw.model.contract import reading_of
from seesaw.model.drift import Profile
from seesaw.model.ensembles import Blend
from seesaw.model.saved import SavedModel
from seesaw.notes import Note
from seesaw.tasks.base import Part, Task
from seesaw.tasks.decisions import DecisionPolicy
from seesaw.tasks.supervision import Supervision
from seesaw.tasks.target import Target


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


class Finisher(ABC):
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
        self._has_scored_all = False
        # The examples that do not train, if trials score only those, as they do in time.
        self._held_rows = self._task.supervision.held_out_of(self._inputs.data.num_examples)
        self._blend: Blend
        self._entries: dict[str, Entry]
        self._scores: Array  # of the blend as it now is
        self._tested: Array  # and as it was when the test was scored

    @abstractmethod
    def _choose(self) -> None:
        """Set the blend, its entries and both its scores, from the finished trials."""

    @abstractmethod
    def _test(self) -> None:
        """Let the blend learn what it may know before the test, and score that."""

    @abstractmethod
    def _learn(self, inputs: Inputs, what: str, only: Part | None = None) -> bool:
        """Train the members again, and return whether there was time for most of their weight."""

    @abstractmethod
    def _saved(self, attributes: Matrix | None) -> tuple[Target, dict[str, Matrix | None]]:
        """Return the target of the model, and the arrays that this will need."""

    def _finish(self, policy: DecisionPolicy) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return `decision` and `delivered` of results.json, once all training is over."""
        if "predict_seconds" not in self._facts and self._has_time_to_predict():
            self._timed(self._blend, self._inputs)
        return {}, self._described()

    def deliver(self, policy: DecisionPolicy) -> Delivery:
        self._choose()
        try:
            self._test()
            if self._learning.test and self._learn(
                self._with(self._task.with_all_labels()), "all that is known"
            ):
                self._learned.add("all")
        except (KeyboardInterrupt, *TRIAL_FAILURES) as error:
            self._evaluator.trainer.executor.interrupt()
            template = "training again stopped ({reason}), so the model is as it was scored."
            self._notes.append(Note.warning("refit-stopped", template, reason=first_line(error)))
        decision, facts = self._finish(policy)
        model = replace(self._model(), promise=self._promise(facts))
        if model.pretrained:
            facts["pretrained"] = list(model.pretrained)
        return Delivery(model, facts, self._tested, self._notes, self._task, decision, self._inputs)

    def _promise(self, facts: dict[str, Any]) -> dict[str, Any]:
        promise = {"metric": self._task.metric, **{k: facts[k] for k in ("test", "test_margin")}}
        table, target = self._task.examples.table, self._task.target
        labels = None if self._task.until is None else target.known_labels(table)
        if labels is not None and table.times is not None:
            promise["until"] = float(table.times[~np.isnan(labels[:, 0])].max())
        return promise

    def _left(self) -> float:
        entries = len(self._board.ranked())
        return (
            self._budget.left - delivery_seconds(self._evaluator, entries)
            if self._budget
            else np.inf
        )

    def _with(self, labels: Supervision) -> Inputs:
        return with_labels(self._evaluator, labels)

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

    def _described(self) -> dict[str, Any]:
        blend, task, scored, facts = self._blend, self._task, self._tested, dict(self._facts)
        test = task.score(scored, "test")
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

    def _model(self) -> SavedModel:
        task, setup, examples = self._task, self._evaluator.setup, self._task.examples
        blend, inputs, runtime = self._blend, self._inputs, self._evaluator.trainer.runtime
        if blend.embedder is None:
            vectors = task.stand_in_vectors(self._scores, inputs.data)
        else:  # one that is kept only for its vectors was not trained again
            embedder = blend.members[blend.embedder]
            is_as_scored = self._learned and not embedder.weight
            vectors = embedder.embed(setup.scored if is_as_scored else inputs, runtime)
        preprocessing = read_by(setup.preprocessing, (member.method for member in blend.members))
        target, arrays = self._saved(inputs.data.attributes if preprocessing.blocks else None)
        arrays = {name: a for name, a in ({"vectors": vectors} | arrays).items() if a is not None}
        reads_edges = any(member.method.traits.reads_edges for member in blend.predicting)
        # In a log, the degrees grow as a matter of course.
        reads_edges &= not setup.is_timed
        profile = Profile.of(examples, preprocessing, task.target, reads_edges=reads_edges)
        contract = reading_of(examples, preprocessing), profile
        ids, directed = examples.entities.ids, bool(examples.graph and examples.graph.directed)
        saved = SavedModel(target, blend, preprocessing, ids, directed, arrays, *contract)
        return replace(saved, ran_on_cpu=not saved.pretrained or runtime.torch_device == "cpu")
