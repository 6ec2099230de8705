"""Tables 1 and 3: a shallow embedding against GNNs under each kind of objective."""

import numpy as np

from seesaw.method.base import Method
from seesaw.studies.findings import Finding, gap, untested
from seesaw.studies.lab import Arm, Lab

_CLAIM = "Section 4.2 (with all attributes, GNNs beat shallow embeddings)"


def paradigms(lab: Lab, methods: dict[str, Method]) -> list[Finding]:
    outcomes = lab.run(Arm(name, method) for name, method in methods.items())
    shallow = next((o for o in outcomes if o.arm.method.family == "shallow"), None)
    gnns = [outcome for outcome in outcomes if outcome.arm.method.family == "gnn"]
    if shallow is None or not gnns:
        return [untested(_CLAIM, "a shallow method and a GNN")]
    lead = gap(np.mean([gnn.correct for gnn in gnns], axis=0), shallow.correct)
    ahead = sum(gnn.score > shallow.score for gnn in gnns)
    evidence = f"{ahead} of {len(gnns)} score above {shallow.arm.name}, by {lead} on average"
    return [Finding(_CLAIM, lead.is_positive, evidence)]
