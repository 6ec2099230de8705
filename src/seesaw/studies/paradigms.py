"""Tables 1 and 3: a shallow embedding against GNNs under each kind of objective."""

import numpy as np

from seesaw.catalogue.recipes import Recipe
from seesaw.catalogue.traits import family
from seesaw.studies.findings import Finding, gap, untested
from seesaw.studies.lab import Arm, Lab

_CLAIM = "Section 4.2 (with all attributes, GNNs beat shallow embeddings)"


def paradigms(lab: Lab, recipes: dict[str, Recipe]) -> list[Finding]:
    outcomes = lab.run(Arm(method, recipe) for method, recipe in recipes.items())
    shallow = next((o for o in outcomes if family(o.arm.recipe) == "shallow"), None)
    gnns = [outcome for outcome in outcomes if family(outcome.arm.recipe) == "gnn"]
    if shallow is None or not gnns:
        return [untested(_CLAIM, "a shallow method and a GNN")]
    lead = gap(np.mean([gnn.correct for gnn in gnns], axis=0), shallow.correct)
    ahead = sum(gnn.score > shallow.score for gnn in gnns)
    evidence = f"{ahead} of {len(gnns)} score above {shallow.arm.method}, by {lead} on average"
    return [Finding(_CLAIM, lead.is_positive, evidence)]
