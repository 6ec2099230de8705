"""The studies by name."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from seesaw.catalogue.names import resolve_all, split_names
from seesaw.catalogue.recipes import Recipe
from seesaw.catalogue.traits import has_vectors
from seesaw.data.graph import Graph
from seesaw.errors import SeesawError, unknown
from seesaw.features.content import Encoders
from seesaw.runtime import Runtime
from seesaw.studies import encoders as encoder_studies
from seesaw.studies.aggregation import aggregation
from seesaw.studies.attributes import attributes, augmentation, concat, degree
from seesaw.studies.findings import Finding
from seesaw.studies.lab import Lab
from seesaw.studies.paradigms import paradigms
from seesaw.studies.rank import rank
from seesaw.tasks.nodes import Question
from seesaw.trials.setup import Needs, for_links, for_nodes, provenance

STUDY_FORMAT = 1


@dataclass(frozen=True)
class Design:
    run: Callable[..., list[Finding]]  # given a Lab and the recipes by name
    methods: str
    question: str
    compares_encoders: bool = False  # GraNet's studies, which use Seesaw's own presets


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
    ),
}


@dataclass(frozen=True)
class Plan:
    """A study with its arguments checked, which can be done before the graph is read."""

    name: str
    design: Design
    recipes: dict[str, Recipe]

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
                raise SeesawError("--grid belongs to the rank study. Leave it out.")
            if not grid or min(grid) < 1:
                raise SeesawError("--grid takes sizes of 1 or more, such as 1,8,64,512.")
            design = replace(design, run=partial(rank, grid=grid))
        if encoders is not None:
            if not design.compares_encoders:
                raise SeesawError(
                    "--encoders belongs to the encoders and granet studies. Leave it out."
                )
            design = replace(design, run=partial(design.run, names=split_names(encoders)))
        listed = design.methods if methods is None else methods
        recipes = resolve_all(listed, "default" if design.compares_encoders else "paper")
        if odd := [method for method, recipe in recipes.items() if not has_vectors(recipe)]:
            raise SeesawError(f"Studies are about vectors, and {odd[0]} makes none. Use compare.")
        return cls(name, design, recipes)


def run_study(
    plan: Plan, graph: Graph, label: str | None, links: bool, seeds: range, runtime: Runtime
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The rows of results.csv, and the content of results.json."""
    # A study of encoders encodes for itself, one encoder at a time.
    recipes = [] if plan.design.compares_encoders else list(plan.recipes.values())
    needs = Needs(recipes, Encoders(), runtime)
    if links:
        lab = Lab(*for_links(graph, Question(label), seeds[0], needs), seeds, runtime)
    else:
        lab = Lab(*for_nodes(graph, Question(label, "multiclass"), seeds[0], needs), seeds, runtime)
    notes = lab.setup.notes
    findings = plan.design.run(lab, plan.recipes)
    return lab.results, {
        "format": STUDY_FORMAT,
        "study": plan.name,
        "question": plan.design.question,
        "task": lab.task.kind,
        "metric": lab.metric,
        "findings": [asdict(finding) | {"sentence": str(finding)} for finding in findings],
        "notes": list(dict.fromkeys([*notes, *lab.notes])),
        **provenance(graph, seeds, runtime),
    }
