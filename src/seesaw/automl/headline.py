"""The three lines that open a report, and what the verdict says of a threshold and a coverage."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from seesaw.automl.leaderboard import Status
from seesaw.automl.verdict import Verdict
from seesaw.data.examples.rows import RowExamples
from seesaw.data.times import are_dates, shown_span
from seesaw.errors import a_few, counted
from seesaw.method.traits import Role
from seesaw.notes import Message, Note
from seesaw.numerals import written
from seesaw.tasks.metrics import METRICS

_FEW_EXAMPLES = 200
# These are about a part of the data that the model does without, so its score holds all the same.
_LESSER_WARNINGS = (
    *("ambiguous-reference", "unfollowed-reference", "unused-edge-columns", "shared-column"),
    *("several-graphs", "similar-ids", "repeated-rows", "broken-images", "process-lost"),
    "repeated-keys",
)


def headline(
    verdict: Verdict, delivered: dict[str, Any], notes: list[Note], importance: list[dict[str, Any]]
) -> dict[str, str]:
    """Return what to `use`, its `quality`, and the gravest `caution`, which may be empty."""
    members, metric = delivered["members"], METRICS[verdict.task.metric]
    leader = verdict.board.title_of(max(members, key=members.get))
    use = f"a blend of {len(members)} methods, led by {leader}" if len(members) > 1 else leader
    if delivered["test"] is None:
        score = f"{verdict.score(delivered['val'])} on validation"
    else:
        score = f"{verdict.score(delivered['test'], delivered['test_margin'])} on test"
    if (rival := verdict.board.rival()) and [rival.name] != list(members):
        value = rival.spread(verdict.task, verdict.part)["mean"]
        name = (
            f"the best simple rule, {rival.title},"
            if rival.traits.role is not Role.GUESS
            else "guessing"
        )
        score += f", where {name} gets {verdict.score(value)}"
    if (at_once := delivered.get("test_without_delay")) is not None:
        template = "{score}. If each label is known at once (`label_delay=0`), it is about {other}"
        score = Message(template, score=score, other=verdict.score(at_once))
    return {
        "use": f"The saved model, which is {use}.",
        "quality": Message("Its {title} is {score}.", title=metric.title, score=score),
        "caution": next(_cautions(verdict, delivered, notes, importance), ""),
    }


def _cautions(
    verdict: Verdict, delivered: dict[str, Any], notes: list[Note], importance: list[dict[str, Any]]
) -> Iterator[str]:
    """Yield the gravest first: what makes the score wrong, the model useless, or either unsure."""
    task = verdict.task

    def warnings(*, are_lesser: bool) -> Iterator[str]:
        for note in notes:
            if note.is_warning and (note.code in _LESSER_WARNINGS) == are_lesser:
                yield Message("Seesaw warns that {warning}", warning=note.message)

    if (gap := verdict.lead_over_chance) and not gap.is_ahead:
        yield "No method is clearly better than guessing."
    yield from verdict.perfection()
    yield from warnings(are_lesser=False)
    if (
        task.examples.sees_own_row
        and task.until is not None
        and any(n.code == "left-out" for n in notes)
    ):
        table = f"{cast(RowExamples, task.examples).entity}."
        own = [row["name"] for row in importance if row["name"].startswith(table)]
        template = (
            "Some cells of a row are filled in later, and were left out. Of the rest, the model "
            "leans most on {names}. If any is not known by then either, name it with `outcome`."
        )
        yield from [Message(template, names=a_few(own[:3]))] if own else []
    if (periods := (delay := task.target.delay).periods) and verdict.winner.traits.reads_history:
        span = shown_span(max(delay.span, periods[-1] - periods[-2]), are_dates(np.array(periods)))
        template = "The score assumes that labels take under {span}. If not, give `label_delay`."
        yield Message(template, span=span)
    board = verdict.board
    learners = [e for e in board.complete() if e.traits.role in (Role.OTHER, Role.NETWORK)]
    if board.lacked_time and not learners[1:]:
        few = "Only one method" if learners else "No method"
        yield Message("{few} that learns had time to finish. Allow more `time`.", few=few)
    if learners and (rule := board.rival()) and rule.traits.role is not Role.GUESS:
        ours, theirs = delivered[verdict.part], rule.spread(task, verdict.part)["mean"]
        if None not in (ours, theirs) and METRICS[task.metric].sign * (ours - theirs) <= 0:
            yield f"The model is no better than the simple rule {rule.title}."
    if verdict.part != "test":
        yield "There is no test, and the examples that chose the model flatter its score."
    if not task.is_in_order:
        yield "The test examples are not later than the others, so the future may score lower."
    if (count := len(task.held_out("test")[0])) < _FEW_EXAMPLES:
        yield f"The score rests on only {counted(count, 'test example')}, so it may be far off."
    if verdict.winner.status is Status.CUT_SHORT:
        yield Message("The best method ran out of time. Allow more `time`.")
    yield from warnings(are_lesser=True)


def decision_sentences(decision: dict[str, Any], are_sets: bool) -> Iterator[str]:
    """Say how the threshold and the sets or intervals do, from their part of results.json."""
    parts = [(name, decision[key]) for key, name in (("val", "validation"), ("test", "test"))]
    parts = [(name, own) for name, own in parts if own]

    def share(value: float | None) -> str:
        return "none" if value is None else f"{value:.1%}"

    if decision["threshold"] is not None:
        said = (
            f"on {name} it flags {own['flagged']:,}, with precision {share(own['precision'])} and "
            f"recall {share(own['recall'])}"
            for name, own in parts
        )
        yield (
            f"The prediction is {decision['positive']} where its chance is at least "
            f"{written(decision['threshold'], 3)}: {'; '.join(said)}."
        )
    if decision["coverage"]:
        name, own = parts[-1]
        what, size = ("sets", "size") if are_sets else ("intervals", "width")
        yield (
            f"The prediction {what} are meant to hold the label "
            f"{share(decision['coverage'])} of the time. On {name} they do "
            f"{share(own['coverage'])}, with a mean {size} of {written(own['size'], 3)}."
        )
