"""The studies by name."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, cast

import polars as pl

from seesaw.data.graph import Graph
from seesaw.engine.setup import Needs, Setup, provenance
from seesaw.engine.trainer import Trainer
from seesaw.errors import SeesawError, unknown
from seesaw.features.content import Encoders
from seesaw.method.base import Method
from seesaw.method.catalogue import resolve_all, split_names
from seesaw.notes import Message
from seesaw.studies import encoders as encoder_studies
from seesaw.studies.aggregation import aggregation
from seesaw.studies.attributes import attributes, augmentation, concat, degree
from seesaw.studies.findings import Finding
from seesaw.studies.lab import Lab
from seesaw.studies.paradigms import paradigms
from seesaw.studies.rank import rank
from seesaw.tasks.base import Question, StudiedTask
from seesaw.tasks.catalogue import make_task
from seesaw.tasks.splits import Splitting

STUDY_FORMAT = 1


@dataclass(frozen=True)
class Design:
    run: Callable[..., list[Finding]]  # given a Lab and the methods by name
    methods: str
    question: str
    compares_encoders: bool = False  # GraNet's studies, which use Seesaw's own presets
    held_out: float = Splitting.held_out


STUDIES = {
    "paradigms": Design(
        paradigms,
        "deepwalk,walk-gcn,gbt,bgrl,ml-gcn,grace,gcn",
        "Do GNNs beat a shallow embedding, under each kind of objective?",
    ),
    "attributes": Design(
        attributes,
        "deepwalk,walk-gcn,walk-appnp,walk-linkx",
        "What happens to scores and to rank when attributes are few?",
    ),
    "rank": Design(rank, "deepwalk,walk-gcn", "Does the score follow the rank or the width?"),
    "aggregation": Design(
        aggregation, "deepwalk,walk-gcn,walk-sage", "Which nodes does aggregation help?"
    ),
    "degree": Design(degree, "walk-gcn", "Which nodes lose most when attributes are few?"),
    "concat": Design(concat, "deepwalk,walk-gcn", "Do two representations cover for each other?"),
    "augmentation": Design(
        augmentation, "walk-gcn", "Can random or degree attributes replace real ones?"
    ),
    "encoders": Design(
        encoder_studies.encoders,
        f"gcn,gat,gatv2,{encoder_studies.SAMPLED_SAGE}",
        "Does the encoder of the raw data matter more than the GNN?",
        compares_encoders=True,
    ),
    "granet": Design(
        encoder_studies.granet,
        f"gatv2,{encoder_studies.SAMPLED_SAGE}",
        "Does it pay to fine-tune a model through the graph?",
        compares_encoders=True,
        held_out=0.25,
    ),
}


@dataclass(frozen=True)
class Plan:
    """A study with its arguments checked, which can be done before the graph is read."""

    name: str
    design: Design
    methods: dict[str, Method]

    @classmethod
    def checked(
        cls,
        name: str,
        methods: str | Iterable[str] | None,
        grid: Sequence[int] | None,
        encoders: str | Iterable[str] | None,
    ) -> "Plan":
        if name not in STUDIES:
            raise unknown("study", name, STUDIES)
        design = STUDIES[name]
        if grid is not None:
            if name != "rank":
                raise SeesawError(Message("`grid` belongs to the rank study. Leave it out."))
            if not grid or min(grid) < 1:
                raise SeesawError(Message("`grid` takes sizes of 1 or more, such as 1,8,64,512."))
            design = replace(design, run=partial(rank, grid=grid))
        if encoders is not None:
            if not design.compares_encoders:
                raise SeesawError(
                    Message("`encoders` belongs to the encoders and granet studies. Leave it out.")
                )
            design = replace(design, run=partial(design.run, names=split_names(encoders)))
        listed = design.methods if methods is None else methods
        resolved = resolve_all(listed, "default" if design.compares_encoders else "paper")
        if odd := [key for key, method in resolved.items() if not method.traits.has_vectors]:
            raise SeesawError(f"Studies are about vectors, and {odd[0]} makes none. Use compare.")
        return cls(name, design, resolved)


def run_study(
    plan: Plan, graph: Graph, question: Question, seeds: range, trainer: Trainer
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the rows of results.csv, and the content of results.json."""
    # A study of encoders encodes for itself, one encoder at a time.
    methods = [] if plan.design.compares_encoders else list(plan.methods.values())
    splitting = replace(question.splitting, held_out=plan.design.held_out)
    task = make_task(graph, replace(question, splitting=splitting), seeds[0])
    setup = Setup.for_task(task, Needs(methods, Encoders(), trainer.runtime))
    lab = Lab(setup, cast(StudiedTask, task), seeds, trainer, splitting.held_out)
    notes = lab.setup.notes
    findings = plan.design.run(lab, plan.methods)
    return lab.results, {
        "format": STUDY_FORMAT,
        "study": plan.name,
        "question": plan.design.question,
        "task": task.target.kind,
        "metric": lab.metric,
        "findings": [asdict(finding) | {"sentence": str(finding)} for finding in findings],
        "notes": list(dict.fromkeys([*notes, *lab.notes])),
        **provenance(task.examples, seeds, trainer.runtime),
    }
