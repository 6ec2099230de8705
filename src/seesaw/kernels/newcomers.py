"""Skip-gram training for nodes that were added later. The vectors of the old nodes stay fixed."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.draws import advance, below, draw_entry, stream
from seesaw.kernels.jit import kernel
from seesaw.kernels.skipgram import Tables
from seesaw.kernels.walks import Walker, numbered_walks

_WALKS = 200


@kernel
def _step(vector: Array, target: Array, goal: float, rate: float) -> None:
    dot = 0.0
    for k in range(len(vector)):
        dot += vector[k] * target[k]
    size = rate * (goal - 1 / (1 + np.exp(-dot)))
    for k in range(len(vector)):
        vector[k] += size * target[k]


@kernel
def train_new_rows(
    walker: Walker, tables: Tables, nodes: Array, reach: int, negatives: int, rate: float
) -> None:
    """Train the vectors of `nodes` on walks that start from them.

    `tables.retention` must be 0 for the nodes that have no target vector, so that they are skipped.
    """
    everyone = len(tables.retention)
    for node in nodes:
        paths = numbered_walks(walker, np.full(_WALKS, node, np.int32), reach + 1, node, _WALKS)
        for walk in range(_WALKS):
            state, now = stream(node, walk), rate * (1 - walk / _WALKS)
            for other in paths[walk, 1 : 2 + below(state, reach)]:
                if other >= 0 and tables.retention[other]:
                    _step(tables.contexts[node], tables.targets[other], 1.0, now)
                    for _ in range(negatives):
                        state = advance(state)
                        noise = draw_entry(
                            state, 0, everyone, tables.noise_keep, tables.noise_alias
                        )
                        _step(tables.contexts[node], tables.targets[noise], 0.0, now)
