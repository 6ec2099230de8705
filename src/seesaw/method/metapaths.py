"""Skip-gram on walks that follow the types of nodes and edges."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr
from seesaw.errors import SeesawError, unknown
from seesaw.features.data import Data
from seesaw.method.skipgram import SkipGram
from seesaw.method.traits import LABELS, Traits
from seesaw.settings import names_of


@dataclass(frozen=True)
class Metapath2vec(SkipGram):
    """Without a `path`, each step draws one of the node's relations, and then an edge of it."""

    step_name = "metapath2vec"

    path: str = ""  # kinds that a walk goes round, as in author/paper/venue/paper

    @property
    def traits(self) -> Traits:
        return replace(super().traits, predicts=LABELS, reads_types=True, follows_direction=False)

    @property
    def setting_names(self) -> list[str]:
        return names_of(self)

    def walked(self, data: Data) -> tuple[Sparse, Array]:
        view = data.view
        assert view is not None
        means = [view.mean_over(arcs) for arcs in view.arcs()]
        balanced = as_csr(sum(means, sp.csr_array(data.adjacency.shape, dtype=np.float32)))
        if not self.path:
            return balanced, np.arange(data.nodes)
        names = self.path.split("/")
        names = names[:-1] if names[1:] and names[0] == names[-1] else names
        if strange := [name for name in names if name not in view.kinds]:
            raise unknown("kind of node", strange[0], view.kinds)
        members = [view.node_kinds == view.kinds.index(name) for name in names]
        # A copy of the nodes for each place in the path, whose edges lead to the next copy.
        grid: list[list[Sparse | None]] = [[None] * len(names) for _ in names]
        for place, here in enumerate(members):
            following = (place + 1) % len(names)
            step = sp.diags_array(here * 1.0) @ balanced @ sp.diags_array(members[following] * 1.0)
            if not step.count_nonzero():
                raise SeesawError(
                    f"No edge links {names[place]!r} to {names[following]!r}. Give a path whose "
                    "neighbouring kinds are linked, and its last to its first."
                )
            grid[place][following] = step
        return as_csr(sp.block_array(grid)), np.flatnonzero(np.concatenate(members))


METHODS = (
    Metapath2vec(
        length=40,
        window=5,
        name="metapath2vec",
        summary="Skip-gram on walks that draw a relation at each step, or follow a path of kinds",
        citation="Dong et al. 2017",
        search_space={"dim": (32, 64, 128), "window": (2, 5, 10)},
    ),
)
