"""What a recipe will need, estimated before it is trained."""

from dataclasses import replace

from seesaw.catalogue.methods import NODE_DECODER
from seesaw.catalogue.recipes import (
    Grace,
    Linear,
    Neural,
    PairTrees,
    Recipe,
    SkipGram,
    Step,
    Trees,
    Walk,
)
from seesaw.catalogue.traits import is_supervised, steps_of
from seesaw.limits import shortfall
from seesaw.tasks.nodes import NodeSupervision
from seesaw.training.data import Data, Supervision

_FLOAT = 4
_COPIES_OF_A_WEIGHT = 5  # itself, its gradient, Adam's two moments, and the best so far
_COPIES_OF_A_LAYER = 6
_COPIES_OF_AN_EDGE = 8
_COPIES_IN_LBFGS = 20
_TABLE_WIDTH = 500


def least_parameters(recipe: Recipe, data: Data) -> int:
    """The large matrices alone. The exact count comes with the trained model."""
    return sum(_parameters(step, data) for step in steps_of(recipe))


def _parameters(step: Step, data: Data) -> int:
    if isinstance(step, SkipGram):
        return data.nodes * step.dim * (1 if step.tied else 2)
    if not isinstance(step, Neural):
        return 0
    shape = step.architecture
    last = shape.rank or shape.dim
    width = (shape.hidden or shape.dim) if shape.layers > 1 else last
    rows = {"attributes": data.columns, "adjacency": data.columns + data.nodes, "table": data.nodes}
    maps = 2 if shape.skip or shape.aggregation in ("sage", "gatv2") else 1
    inner = max(shape.layers - 1, 0) * width * min(width, last)
    return (rows.get(shape.prior, 0) * width + inner) * (maps if shape.prior == "attributes" else 1)


def too_large(recipe: Recipe, data: Data, known: Supervision | None) -> str | None:
    """Why the recipe would not fit in memory, if it wouldn't."""
    outputs = known.outputs if isinstance(known, NodeSupervision) else 0
    floats = max(_floats(step, data, outputs) for step in steps_of(recipe))
    if known is not None and not is_supervised(steps_of(recipe)[-1]):
        floats += _floats(NODE_DECODER, replace(data, attributes=None), outputs)
    return shortfall(_FLOAT * (floats + _COPIES_OF_AN_EDGE * data.adjacency.nnz))


def _floats(step: Step, data: Data, outputs: int) -> int:
    if isinstance(step, SkipGram):
        pilot = 3 * min(max(data.nodes, 20_000), 100_000) * step.length
        return 2 * _parameters(step, data) + max(pilot, 32 * step.window)
    if isinstance(step, Neural):
        return _network_floats(step, data) + 4 * data.nodes * outputs
    if isinstance(step, Linear):
        weights = data.columns * (step.hops + 1) * outputs
        return _COPIES_IN_LBFGS * weights + data.nodes * outputs * (4 * step.hops + 16)
    if isinstance(step, Trees | PairTrees):
        return (data.nodes + data.columns) * _TABLE_WIDTH + 16 * data.nodes * outputs
    return 6 * data.nodes * outputs


def _network_floats(step: Neural, data: Data) -> int:
    shape, objective = step.architecture, step.objective
    activations = data.nodes * max(shape.hidden, shape.dim) * max(shape.layers, 1)
    copies = _COPIES_OF_A_LAYER if step.schedule.batching == "full" else 2
    floats = _COPIES_OF_A_WEIGHT * _parameters(step, data) + copies * activations
    if shape.aggregation in ("gat", "gatv2"):
        floats += 4 * shape.heads * shape.layers * data.adjacency.nnz
    if isinstance(objective, Walk):
        floats += objective.length * (
            5 * objective.length + objective.walks * min(objective.batch, data.nodes)
        )
    if isinstance(objective, Grace):
        floats += 12 * min(objective.contrasted, data.nodes) ** 2
    return floats
