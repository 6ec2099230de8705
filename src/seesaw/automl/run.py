"""Train methods on the same split, and deliver what validates best."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import polars as pl

from seesaw.automl import long_logs, portfolio, warm
from seesaw.automl.averaging import Averager
from seesaw.automl.backtest import MOST_PERIODS, backtest, backtest_sentences, periods_of
from seesaw.automl.evaluation import Evaluator
from seesaw.automl.evidence import Evidence, gather_evidence
from seesaw.automl.headline import decision_sentences, headline
from seesaw.automl.importance import measured_importance
from seesaw.automl.leaderboard import Leaderboard, give_titles
from seesaw.automl.learning import Learning
from seesaw.automl.search import Search, run_plan
from seesaw.automl.size import LARGE_NODES
from seesaw.automl.stacking import Stacker
from seesaw.automl.tables import feature_shares, table_shares
from seesaw.automl.verdict import Verdict
from seesaw.data.chunks import Chunks
from seesaw.data.database import describe_database
from seesaw.data.examples.base import Examples
from seesaw.data.examples.catalogue import Subject
from seesaw.data.examples.rows import RowExamples
from seesaw.data.graph import Graph
from seesaw.data.long_log import LongLog
from seesaw.data.memory import demands_of
from seesaw.data.order import id_order, reordered
from seesaw.data.questions.lists import ListExamples
from seesaw.data.schema import describe_schema
from seesaw.engine.budget import Budget, now
from seesaw.engine.executors import Executor
from seesaw.engine.long_logs import LongHistory
from seesaw.engine.setup import Needs, Setup, provenance
from seesaw.engine.trainer import Trainer
from seesaw.engine.workers import Workers, worker_count
from seesaw.errors import SeesawError, unknown
from seesaw.features.content import Encoders
from seesaw.features.diagnostics.homophily import measure_homophily
from seesaw.limits import require_memory
from seesaw.method.base import Method
from seesaw.method.catalogue import resolve, resolve_all, split_names
from seesaw.method.traits import EDGE_LABELS, LINKS, Role
from seesaw.model.lists import as_of_database
from seesaw.model.long_logs import every_prediction, with_plan
from seesaw.model.saved import SavedModel
from seesaw.notes import Message, Note, joined
from seesaw.remote import edges_of
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question, Task
from seesaw.tasks.catalogue import make_task
from seesaw.tasks.metrics import k_of

RESULTS_FORMAT = 1
_ENCODING_SHARE = 0.8  # of the budget, at most, before any method has run
_LEAST_SECONDS_FOR_WORKERS, _MOST_WORKER_EDGES, _MOST_WORKER_EVENTS = 25, 2_000_000, 200_000

_UNUSED_SHARE, _UNUSED_SECONDS = 0.25, 8  # less is what writing the files may take

_LARGE = Note(
    "large-graph",
    "The graph is large, so vectors are narrower, walks are fewer, and GNNs train on sampled "
    "neighbours and predict a layer at a time.",
)
_LEAST_BYTES_OF_A_ROW = 500  # it is 600 to 800 with trees on its history
_SEARCHING = Note(
    "searching", "Searching. The counter shows the seconds used; Ctrl-C delivers the best so far."
)
_INTERRUPTED = Note.warning(
    "interrupted", "interrupted, so this is the best of the trials that had finished."
)


@dataclass(frozen=True)
class Request:
    question: Question
    methods: str | Iterable[str] | None
    own: dict[str, Method]
    budget: Budget | None
    inductive: bool
    max_parameters: int | None
    refit: bool
    train_only: bool
    encoders: Encoders
    seeds: range
    earlier: SavedModel | None = None  # to start from
    backtest: int | None = None  # periods

    def __post_init__(self) -> None:
        if self.max_parameters is not None and self.max_parameters < 1:
            raise SeesawError(
                Message("`max_parameters` is {most}. Give 1 or more.", most=self.max_parameters)
            )
        if self.backtest is not None and not 1 <= self.backtest <= MOST_PERIODS:
            template = "`backtest` is {count}. Give from 1 to {most} periods."
            raise SeesawError(Message(template, count=self.backtest, most=MOST_PERIODS))


@dataclass(frozen=True)
class Comparison:
    summary: dict[str, Any]  # results.json
    model: SavedModel
    evidence: Evidence
    runtime: Runtime
    examples: Examples
    splits: pl.DataFrame | None  # the label and the part of each
    demands: tuple[int | None, float] = (None, 0)  # of the graph, on memory
    is_spread: bool = False  # over a cluster, so that its predictions are written in parts
    predictions: Chunks | None = None  # of a long log, whose model knows only a sample


def run_comparison(subject: Subject, request: Request, trainer: Trainer) -> Comparison:
    if isinstance(subject, ListExamples):
        return _of_lists(subject, request, trainer)
    if not isinstance(graph := subject, Graph):
        return _compared(subject, request, trainer)
    trainer = trainer.for_graph(graph)
    # Links are learned in the order of the ids, but a user's own entries may hold values by row.
    if request.own or request.question.predicts not in LINKS:
        return _compared(graph, request, trainer)
    order = id_order(graph.ids)
    found = _compared(reordered(graph, order), request, trainer)
    arrays = found.model.arrays | {"order": np.argsort(order)}
    return replace(found, model=replace(found.model, arrays=arrays))


def _of_lists(asked: ListExamples, request: Request, trainer: Trainer) -> Comparison:
    """Compare the rankers of links on the graph of who chose what."""
    question, answers = request.question, asked.answers
    metric = question.metric or "ndcg@10"
    if not k_of(metric.lower()):
        raise unknown("metric", metric, ["ndcg@10", "recall@10"], " for lists")
    question = Question(
        metric=metric, predicts="links", repeats=True, policy=question.policy, answers=answers
    )
    graph = asked.links_before(answers.end)
    found = run_comparison(graph, replace(request, question=question), trainer)
    found.summary["database"] = _described(asked) | {"shares": {}, "features": []}
    return replace(found, model=as_of_database(found.model, asked), examples=asked)


def _compared(subject: Subject, request: Request, trainer: Trainer) -> Comparison:
    _require_room(subject, request.question)
    task = make_task(subject, request.question, request.seeds[0])
    task.target.check(request.question.policy)
    if isinstance(subject, Graph) and subject.long:
        return _of_long_log(task, subject.long, request, trainer)
    if request.backtest:
        periods_of(task, request.backtest)
    wants_workers = type(trainer.executor) is Executor and _gains_from_workers(task, request)
    if not wants_workers or (workers := worker_count(trainer.runtime)) == 1:
        return _searched(task, request, trainer)
    try:
        executor = Workers(workers, trainer.runtime.threads)
    except (OSError, NotImplementedError):  # a system with no semaphores, or no room for a process
        return _searched(task, request, trainer)
    try:
        return _searched(task, request, replace(trainer, executor=executor))
    finally:
        executor.interrupt()


def _require_room(subject: Subject, question: Question) -> None:
    """Refuse at once the rows of a table or a log whose history will not fit."""
    if not isinstance(subject, Graph):
        count = len(subject)
    elif subject.dataset and question.predicts in EDGE_LABELS:
        count = subject.dataset.num_edges
    else:
        return
    require_memory(
        _LEAST_BYTES_OF_A_ROW * count, f"learn from {count:,} rows", "Give the latest of them"
    )


def _gains_from_workers(task: Task, request: Request) -> bool:
    """Return whether the trials are small, and the time repays starting more processes."""
    examples = task.examples
    is_small = max(examples.entities.height, len(task.supervision.train)) <= LARGE_NODES
    # Each process gets its own copy of what is made of these records.
    is_small &= examples.records <= (
        _MOST_WORKER_EDGES if task.is_of_plain_nodes else _MOST_WORKER_EVENTS
    )
    is_long = request.budget is not None and request.budget.seconds >= _LEAST_SECONDS_FOR_WORKERS
    # Models of links spend their time in large products, which fill the cores by themselves.
    return is_small and is_long and not task.stacks_scores


def _of_long_log(task: Task, long: LongLog, request: Request, trainer: Trainer) -> Comparison:
    long_logs.require_fit(task, request.backtest)
    history = LongHistory(
        cast(Graph, task.examples.graph), task.target, trainer.runtime, trainer.executor.exchange()
    )
    found = _searched(task, request, trainer, partial(long_logs.with_past, history, task))
    found.summary["long_log"] = {"rows": long.rows, "sampled": len(long.sampled)}
    model = with_plan(found.model, history.plan)
    every = every_prediction(model, history, trainer.runtime, long)
    return replace(found, model=model, splits=None, predictions=every)


def _searched(
    task: Task, request: Request, trainer: Trainer, past: Callable[[Setup], Setup] | None = None
) -> Comparison:
    def tell(note: Note) -> None:
        notes.append(note)
        trainer.runtime.progress.note(note)

    is_named, examples = request.methods is not None, task.examples
    kept, core, further = _methods(task, request)
    if request.earlier and task.is_of_plain_nodes and not request.inductive:
        # For any other task, the earlier walks have seen the examples that are now held out.
        trainer = replace(trainer, starts=warm.starts(request.earlier, examples.entities.ids))
    needs = _needs(request, [*(core | kept | further).values()], trainer.runtime)
    if request.inductive:
        setup = Setup.for_new_nodes(task, request.seeds[0], needs)
    else:
        setup = Setup.for_task(task, needs)
    if past:
        setup = past(setup)
        # Going through the log may take many times the budget, which is therefore the search's.
        request = replace(request, budget=request.budget and replace(request.budget, started=now()))
    notes = list(setup.notes)

    evaluator = Evaluator(setup, task, request.seeds, trainer, request.max_parameters)
    first = [evaluator.entry(*item) for item in kept.items()]
    for name, method in core.items():
        first.append(
            evaluator.entry(name, method)
            if is_named
            else portfolio.adapted(name, method, evaluator)
        )
    later = [portfolio.adapted(name, method, evaluator) for name, method in further.items()]
    board = Leaderboard(task, first + later)
    if not is_named:
        give_titles([entry for entry in board.entries if entry.name not in request.own])
    if request.earlier:
        for note in warm.lost_policy(request.earlier.target, request.question.policy):
            tell(note)
        if not (is_named or request.budget or evaluator.runnable(first[: len(kept)])):
            raise warm.nothing_to_train()
    if not is_named and any(entry.traits.is_sampled for entry in board.entries):
        tell(_LARGE)
    learning = Learning.of(task, setup, refit=request.refit, train_only=request.train_only)
    try:
        if request.budget is None:
            run_plan(evaluator, board)
        else:
            search = Search(evaluator, board, request.budget, learning)
            if warning := search.shortage():
                tell(warning)
            trainer.runtime.progress.note(_SEARCHING)
            search.run(first, later, may_add=not is_named)
    except KeyboardInterrupt:
        trainer.executor.interrupt()
        if not board.ranked():
            raise
        tell(_INTERRUPTED)
        learning = learning.in_haste()
    if not board.ranked():
        raise _nothing_ran(board)

    finisher = (Stacker if task.stacks_scores else Averager)(
        evaluator, board, learning, request.budget
    )
    delivery = finisher.deliver(request.question.policy)
    model, said = delivery.model, delivery.notes
    if request.earlier:
        model, more = warm.aligned(model, request.earlier)
        said = said + more
    importance: list[dict[str, Any]] = []
    if _INTERRUPTED not in notes:
        importance, more = measured_importance(delivery, request.budget, trainer.runtime)
        said = said + more
    for note in said:
        tell(note)
    if request.budget and _INTERRUPTED not in notes and (why := _unused(request.budget, board)):
        tell(why)
    evidence = gather_evidence(board, setup, delivery)
    findings, classes = evidence.diagnosis.findings, task.node_classes
    homophily = None if classes is None else measure_homophily(task.adjacency, classes)
    verdict = Verdict(board, setup, homophily)
    summary: dict[str, Any] = {
        "format": RESULTS_FORMAT,
        "task": task.target.kind,
        "label": task.target.label,
        **_structure(board, setup),
        "classes": task.target.classes,
        "metric": task.metric,
        "winner": board.ranked()[0].name,
        "rival": (rival := board.rival()) and rival.name,
        "delivered": delivery.facts,
        "headline": headline(verdict, delivery.facts, notes, importance),
        "verdict": verdict.sentences(delivery.facts),
        "matters": list(verdict.matters),
        "importance": importance,
        "leaderboard": board.as_json(),
        "homophily": homophily and asdict(homophily),
        "inductive": request.inductive,
        "notes": notes,
        **provenance(examples, request.seeds, trainer.runtime),
    }
    if request.backtest and _INTERRUPTED not in notes:
        with suppress(KeyboardInterrupt):  # which must not cost the finished model
            tested = backtest(evaluator, board, model.blend, request.question, request.backtest)
            summary["backtest"] = tested
            summary["verdict"][1:1] = backtest_sentences(tested, verdict)
    if findings:
        summary["findings"] = findings.facts
        summary["verdict"][1:1] = findings.sentences
    if delivery.decision:
        summary["decision"] = delivery.decision
        decided = list(decision_sentences(delivery.decision, bool(summary["classes"])))
        summary["verdict"][1:1] = summary["matters"][:0] = decided
    return Comparison(
        summary,
        model,
        evidence,
        trainer.runtime,
        examples,
        task.split_table(),
        demands_of(examples.graph),
        not edges_of(task.adjacency).is_whole,
    )


def _unused(budget: Budget, board: Leaderboard) -> Note | None:
    """Say why much of the budget is left, or why it was overrun."""
    slack = max(_UNUSED_SHARE * budget.seconds, _UNUSED_SECONDS)
    if budget.left < -slack:
        template = "This overruns `time`, as a first model is always trained, tested and applied."
        return Note("time-overrun", template)
    if budget.left < slack:
        return None
    template = (
        "The search ended early, as every method that can run here had its turn, and tuning gained "
        "no more. The report says why any was skipped."
    )
    if board.lacked_time:
        template = (
            "The search ended early, as it kept more time for training again than that took. More "
            "`time` gives further methods a turn."
        )
    return Note("time-unused", template)


def _methods(task: Task, request: Request) -> list[dict[str, Method]]:
    """Return the methods that run as they are, those that come first, and the further ones."""
    kept = dict(request.own)
    earlier = warm.earlier_methods(request.earlier, task.target) if request.earlier else {}
    if request.methods is not None:
        names = [name for name in split_names(request.methods) if name not in kept]
        return [kept, resolve_all(names) if names or not kept else {}, {}]
    kept = earlier | kept
    core, further = (
        {name: resolve(name) for name in names if name not in kept}
        for names in portfolio.to_try(task)
    )
    if request.budget is None:  # a warm start, which needs only something to be measured against
        return [kept, {n: m for n, m in core.items() if m.traits.role is Role.GUESS}, {}]
    return [kept, core, further]


def _structure(board: Leaderboard, setup: Setup) -> dict[str, Any]:
    """Return what results.json says of data that is more than a plain graph."""
    examples, level = board.task.examples, board.task.target.level
    if not isinstance(examples, RowExamples):
        schema = describe_schema(cast(Graph, examples.graph))
        return {"cases": level, "schema": schema} if schema else {}
    more = {"shares": table_shares(board, setup), "features": feature_shares(board, setup)}
    return {"cases": level, "database": _described(examples) | more}


def _described(asked: RowExamples) -> dict[str, Any]:
    question = {"entity": asked.entity, "forecast": asked.asking.forecast}
    return describe_database(asked.database) | question


def _needs(request: Request, methods: list[Method], runtime: Runtime) -> Needs:
    budget = request.budget
    deadline = budget.started + _ENCODING_SHARE * budget.seconds if budget else None
    return Needs(methods, request.encoders, replace(runtime, deadline=deadline))


def _nothing_ran(board: Leaderboard) -> SeesawError:
    reasons = (Message("{name} ({why})", name=e.title, why=e.notes[0]) for e in board.entries)
    return SeesawError(
        Message(
            "No method could run: {reasons}. Name others with `methods`, or smaller ones as in "
            "gcn:dim=32.",
            reasons=joined(reasons, "; "),
        )
    )
