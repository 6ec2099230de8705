"""Training the delivered model again at earlier dates, to see how its score holds up."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.automl.evaluation import FAILURES, Evaluator
from seesaw.automl.leaderboard import Leaderboard
from seesaw.automl.learning import refitted, with_labels
from seesaw.automl.verdict import Verdict
from seesaw.data.times import are_dates, shown
from seesaw.errors import SeesawError, counted, first_line
from seesaw.model.ensembles import Blend, Member
from seesaw.notes import Message
from seesaw.tasks.base import Question, Task
from seesaw.tasks.metrics import METRICS
from seesaw.tasks.supervision import Predictor, Supervision

MOST_PERIODS = 100


def periods_of(task: Task, count: int) -> list[tuple[float, float]]:
    """Return the periods, which follow one another up to the end of the test.

    They divide the user's own test if that has enough times. Otherwise each is as long as the test,
    or as much shorter as keeps them all within the later half of the examples.
    """
    if (found := task.scored_times()) is None:
        raise SeesawError(Message("`backtest` needs examples with times. Leave it out."))
    if not task.is_in_order:
        raise SeesawError(Message("`backtest` needs a split that is in the order of time."))
    times, test = np.sort(found[0]), np.sort(found[1])
    if task.is_test_drawn or len(unique(test)) < count:
        times = times[times <= test.max(initial=times[-1] if not len(test) else -np.inf)]
        size = min(count * (len(test) or len(times)), len(times) // 2)
        is_enough = len(unique(times[-size:])) > count
        test = times[-size:] if is_enough else times[times >= unique(times)[-count:][0]]
    distinct, sizes = np.unique(test, return_counts=True)
    if len(distinct) < count or distinct[0] == times[0]:
        template = "The examples lie at only {times}, so `backtest` must be under that."
        raise SeesawError(Message(template, times=counted(len(unique(times)), "time")))
    steps = np.arange(count)
    firsts = np.searchsorted(np.cumsum(sizes) - sizes / 2, steps * len(test) / count)
    firsts = np.maximum.accumulate(np.minimum(firsts - steps, len(distinct) - count)) + steps
    return list(pairwise([*distinct[firsts], np.nextafter(distinct[-1], np.inf)]))


def backtest(
    evaluator: Evaluator, board: Leaderboard, blend: Blend, question: Question, count: int
) -> dict[str, Any]:
    """Return `backtest` of results.json: the model's score in each period, and its rival's."""
    rival, rows, pooled = board.rival(), [], []
    members = [replace(member, seeds=member.seeds[:1]) for member in blend.predicting]
    blends = [replace(blend, members=members, embedder=None, stack=None)]
    if rival:
        plain = board.task.target.calibration()
        blends.append(Blend([Member(rival.name, [rival.trials[0].trained], plain, 1)], plain, None))
    periods = periods_of(board.task, count)
    is_dated = are_dates(np.array(periods).ravel())
    for start, end in periods:
        try:
            task = board.task.in_period(question, start, end)
            truth, *scores = _tested(
                replace(evaluator, task=task), board, blends, shown(start, is_dated)
            )
        except FAILURES as error:
            rows.append(
                {
                    "start": shown(start, is_dated),
                    "examples": 0,
                    "model": None,
                    "rival": None,
                    "note": first_line(error),
                }
            )
            continue
        pooled.append((truth, *scores))
        rows.append({"start": shown(start, is_dated)} | _scores(task, truth, scores))
    whole = [np.concatenate(each) for each in zip(*pooled, strict=True)]
    overall = _scores(board.task, whole[0], whole[1:]) if whole else None
    return {"rival": rival and rival.name, "periods": rows, "all": overall}


def _tested(
    evaluator: Evaluator, board: Leaderboard, blends: list[Blend], date: str
) -> Iterator[Array]:
    """Yield the truth of the task's test, and each blend's scores once it has learned the rest."""
    task, runtime = evaluator.task, evaluator.trainer.runtime
    if (labels := task.with_validation_labels()) is None:
        raise SeesawError("nothing can be scored in it")
    inputs, (truth, rows) = with_labels(evaluator, labels), task.held_out("test")
    if task.target.delay.periods:
        inputs = replace(inputs, data=task.target.with_history(inputs.data, task.examples.table))
    yield truth
    entries = {entry.name: entry for entry in board.entries}
    for blend in blends:
        again = refitted(
            blend, entries, inputs, evaluator, f"what was known by {date}", afresh=True
        )

        def predictor(labels: Supervision, own: Blend = again) -> Predictor:
            return own.predict(replace(inputs, supervision=labels), runtime)

        yield task.scored(predictor, labels, runtime, "test")[rows]


def _scores(task: Task, truth: Array, scores: list[Array]) -> dict[str, Any]:
    model, *rival = (task.measure(truth, each) for each in scores)
    return {"examples": len(truth), "model": model, "rival": rival[0] if rival else None}


def backtest_sentences(found: dict[str, Any], verdict: Verdict) -> Iterator[str]:
    metric = METRICS[verdict.task.metric]
    rows = [row for row in found["periods"] if row["model"] is not None]
    if not rows:
        return
    low, high = (verdict.score(pick(row["model"] for row in rows)) for pick in (min, max))
    text = f"Trained again before each of {counted(len(rows), 'period')}, it scores {low} to {high}"
    if found["rival"] and any(row["model"] != row["rival"] for row in rows):
        wins = sum(metric.sign * (row["model"] - (row["rival"] or 0)) > 0 for row in rows)
        text += f", and beats {found['rival']} in {wins} of them"
    yield f"{text}."
