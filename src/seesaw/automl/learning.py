"""Which labels the delivered model learns, and training its members again on more of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from seesaw.automl.bagging import PREDICTING
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.leaderboard import Entry
from seesaw.automl.size import is_large
from seesaw.engine.setup import Setup
from seesaw.engine.trainer import Training
from seesaw.features.attributes import apply_blocks
from seesaw.method.base import Trained
from seesaw.method.fitted import Inputs
from seesaw.model.ensembles import Blend, Member
from seesaw.tasks.base import Task
from seesaw.tasks.supervision import Supervision

_PREDICTING_IF_LARGE = 0.6  # there a method learns from a sample, and predicts every node


@dataclass(frozen=True)
class Learning:
    """What the delivered model learns beyond the training labels."""

    validation: Supervision | None  # the training and validation labels, if it learns those
    test: bool  # once it is scored
    # Whether every seed and step is trained again, whatever the time. Otherwise the steps that
    # need no labels are kept, and seeds are trained as far as the time goes.
    is_thorough: bool
    scores_latest: bool  # whether it must learn the validation labels before it is scored

    @classmethod
    def of(cls, task: Task, setup: Setup, *, refit: bool, train_only: bool) -> "Learning":
        # An inductive model must not have seen the held-out nodes, so it cannot learn their labels.
        learns = not train_only and setup.whole is None
        return cls(
            task.with_validation_labels() if learns else None,
            refit or task.always_refits or (learns and task.is_test_drawn),
            refit or task.stacks_scores or task.until is not None,
            # Scoring must not depend on `refit`. Only where Seesaw drew the test is a turn saved.
            task.stacks_scores or task.until is not None or not task.is_test_drawn,
        )

    def goes_beyond(self, task: Task) -> bool:
        """Return whether it learns more than a model of this task always does."""
        return self.validation is not None or self.test > task.always_refits

    def in_haste(self) -> "Learning":
        """Return it less the training that may be left out, for a user who will not wait."""
        return self if self.is_thorough else replace(self, validation=None, test=False)

    @property
    def turns(self) -> int:
        """How often the model is trained again, if it is not bagged."""
        return self.test + (self.validation is not None and (self.scores_latest or not self.test))


def with_labels(evaluator: Evaluator, supervision: Supervision) -> Inputs:
    """Return the inputs with these labels, and with every edge that goes with them."""
    task, setup = evaluator.task, evaluator.setup
    data = setup.with_every_label or setup.scored.data
    data = replace(data, adjacency=task.adjacency_for(supervision))
    if setup.attributes.is_stand_in and data.attributes is not None:  # which are made of the edges
        given = task.examples.entities, evaluator.trainer.runtime, data.adjacency
        data = replace(data, attributes=apply_blocks(setup.attributes.blocks, *given))
    return Inputs(data, supervision)


def relearning_seconds(entry: Entry) -> float:
    """Estimate one seed's time on other labels. A network that holds its encoder is left alone."""
    return np.inf if entry.holds_encoder else entry.relearning_seconds


def predicting_share(evaluator: Evaluator) -> float:
    """Return the time that a member takes to predict, as a share of its time to train."""
    return _PREDICTING_IF_LARGE if is_large(evaluator.setup.data.adjacency) else PREDICTING


def seeds_within(
    members: list[Member], entries: dict[str, Entry], seconds: float, most: int, workers: int
) -> dict[str, int]:
    """Share the time out: a seed for each member, the heaviest first, then a second, and so on."""
    members = sorted(members, key=lambda member: -member.weight)
    counts, left = {member.name: 0 for member in members}, seconds * workers
    for turn in range(most):
        for member in members:
            cost = relearning_seconds(entries[member.name])
            is_wanted = counts[member.name] == turn < len(member.seeds)
            if is_wanted and np.isfinite(cost) and cost <= min(left, seconds):
                counts[member.name], left = turn + 1, left - cost
    return counts


def refitted(
    blend: Blend,
    entries: dict[str, Entry],
    inputs: Inputs,
    evaluator: Evaluator,
    what: str,
    counts: dict[str, int] | None = None,
    *,
    afresh: bool = False,
) -> Blend:
    """Return the blend trained again. Each seed stops where validation stopped it before.

    With `counts`, each member gets so many seeds, and keeps the steps that need no labels.
    `afresh` is for labels that lack some of the first training's, whose weights must then go.
    """
    trainer, supervision = evaluator.trainer, inputs.supervision
    found: dict[str, dict[int, Trained]] = {member.name: {} for member in blend.members}
    assert supervision is not None

    def keep(
        member: Member, place: int, kept: Trained | None, outcome: Callable[[], Trained]
    ) -> None:
        found[member.name][place] = outcome().sharing(kept)

    for member in blend.predicting:
        most = min(len(member.seeds), len(evaluator.seeds))
        for place in range(most if counts is None else counts.get(member.name, 0)):
            entry = entries[member.name]
            trainer.runtime.progress.start(f"training {entry.title} on {what}", 0, 1)
            trial = entry.trials[place]
            kept = None if counts is None else trial.trained
            earlier = trial.trained.without_weights() if afresh else trial.trained
            training = Training(member.method, inputs.data, supervision, trial.seed, earlier, kept)
            trainer.submit(member.method, training.weights, partial(keep, member, place, kept))
    trainer.executor.wait()
    for index, member in enumerate(blend.members):
        if own := found[member.name]:
            again = replace(member, seeds=[own[place] for place in sorted(own)])
            grown = replace(
                blend, members=[*blend.members[:index], again, *blend.members[index + 1 :]]
            )
            # Trees grow more leaves on more labels.
            blend = grown if grown.parameters <= (evaluator.max_parameters or np.inf) else blend
    return blend
