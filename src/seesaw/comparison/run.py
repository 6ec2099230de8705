"""Train methods on the same split, and deliver what validates best."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from seesaw.catalogue import portfolio
from seesaw.catalogue.names import resolve_all, split_names
from seesaw.catalogue.recipes import Enriched, Pretrained, Recipe
from seesaw.catalogue.traits import is_sampled
from seesaw.comparison.contest import Contest
from seesaw.comparison.deliver import deliver
from seesaw.comparison.evidence import Evidence, gather_evidence
from seesaw.comparison.search import Budget, Search, run_plan
from seesaw.comparison.verdict import Verdict
from seesaw.data.graph import Graph
from seesaw.delivery.saved import SavedModel
from seesaw.diagnostics.homophily import measure_homophily
from seesaw.errors import SeesawError
from seesaw.features.content import Encoders
from seesaw.runtime import Runtime
from seesaw.tasks.nodes import NodeTask, Question
from seesaw.trials.setup import Needs, for_links, for_new_nodes, for_nodes, provenance

RESULTS_FORMAT = 1
_ENCODING_SHARE = 0.8  # of the budget, at most, before any method has run


@dataclass(frozen=True)
class Request:
    question: Question
    links: bool
    methods: str | Iterable[str] | None
    own: dict[str, Recipe]
    budget: Budget | None
    inductive: bool
    max_parameters: int | None
    refit: bool
    encoders: Encoders
    seeds: range

    def __post_init__(self) -> None:
        if self.budget and not 0 < self.budget.seconds < float("inf"):
            raise SeesawError(f"--time is {self.budget.seconds}. Give a number of seconds above 0.")
        if self.max_parameters is not None and self.max_parameters < 1:
            raise SeesawError(f"--max-parameters is {self.max_parameters}. Give 1 or more.")
        if self.links and self.inductive:
            raise SeesawError("--inductive holds out labelled nodes. Leave it out with --links.")


@dataclass(frozen=True)
class Comparison:
    summary: dict[str, Any]  # results.json
    model: SavedModel
    evidence: Evidence
    runtime: Runtime


def run_comparison(graph: Graph, request: Request, runtime: Runtime) -> Comparison:
    is_named, further = request.methods is not None, {}
    if request.methods is not None:
        names = [name for name in split_names(request.methods) if name not in request.own]
        core = resolve_all(names) if names or not request.own else {}
    else:
        core, further = map(resolve_all, portfolio.field(graph.num_nodes, request.links))
    contest = _contest(graph, request, [*(core | request.own | further).values()], runtime)
    first = [contest.enter(*item) for item in request.own.items()]
    first += [contest.enter(*item, may_adapt=not is_named) for item in core.items()]
    later = [contest.enter(m, _suited(r, contest), may_adapt=True) for m, r in further.items()]
    notes = list(contest.setup.notes)
    if not is_named and any(is_sampled(entry.recipe) for entry in contest.entries):
        notes.append(
            "The graph is large, so vectors are narrower, walks are fewer, and GNNs train on "
            "sampled neighbours and predict a layer at a time."
        )
        runtime.progress.note(notes[-1])
    try:
        if request.budget is None:
            run_plan(contest)
        else:
            runtime.progress.note(
                "Searching. The counter shows the seconds used; Ctrl-C delivers the best so far."
            )
            Search(contest, request.budget, refits=request.refit).run(
                first, later, may_add=not is_named
            )
    except KeyboardInterrupt:
        if not contest.ranked():
            raise
        notes.append("Warning: interrupted, so this is the best of the trials that had finished.")
        runtime.progress.note(notes[-1])
    if not contest.ranked():
        reasons = "; ".join(f"{entry.method} ({entry.notes[0]})" for entry in contest.entries)
        raise SeesawError(
            f"No method could run: {reasons}. Name others with --methods, or smaller ones as in "
            "gcn:dim=32."
        )

    task, delivery = contest.task, deliver(contest, graph, refit=request.refit)
    for note in delivery.notes:
        notes.append(note)
        runtime.progress.note(note)
    homophily = None
    if isinstance(task, NodeTask) and task.known.has_classes:
        homophily = measure_homophily(graph.adjacency, task.labels)
    summary = {
        "format": RESULTS_FORMAT,
        "task": task.kind,
        "label": delivery.model.label,
        "classes": delivery.model.classes,
        "metric": task.metric,
        "winner": contest.ranked()[0].method,
        "delivered": delivery.facts,
        "verdict": Verdict(contest, graph, homophily).sentences(delivery.facts),
        "leaderboard": [e.as_json(task) for e in sorted(contest.entries, key=lambda e: -e.merit)],
        "homophily": homophily and asdict(homophily),
        "inductive": request.inductive,
        "notes": notes,
        **provenance(graph, request.seeds, runtime),
    }
    return Comparison(summary, delivery.model, gather_evidence(contest, graph, delivery), runtime)


def _contest(graph: Graph, request: Request, recipes: list[Recipe], runtime: Runtime) -> Contest:
    budget, seeds = request.budget, request.seeds
    deadline = budget.started + _ENCODING_SHARE * budget.seconds if budget else None
    needs = Needs(recipes, request.encoders, replace(runtime, deadline=deadline))
    given = graph, request.question, seeds[0], needs
    if request.inductive:
        setup, task, known, whole = for_new_nodes(*given)
        return Contest(setup, task, known, seeds, runtime, whole, request.max_parameters)
    prepared, asked = for_links(*given) if request.links else for_nodes(*given)
    return Contest(prepared, asked, asked.known, seeds, runtime, None, request.max_parameters)


def _suited(recipe: Recipe, contest: Contest) -> Recipe:
    raw = contest.setup.data.raw
    if isinstance(recipe, Enriched) and raw and raw.content.kind == "image":
        return replace(recipe, extra=Pretrained(portfolio.SECOND_IMAGE_ENCODER))
    return recipe
