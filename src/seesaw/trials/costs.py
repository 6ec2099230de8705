"""What a recipe will need, estimated before it is trained."""

from seesaw.catalogue.recipes import Neural, Recipe, SkipGram, Step
from seesaw.catalogue.traits import steps_of
from seesaw.runtime import usable_memory
from seesaw.training.data import Data

_FLOAT = 4
_COPIES_OF_A_WEIGHT = 5  # itself, its gradient, Adam's two moments, and the best so far
_COPIES_OF_A_LAYER = 6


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


def too_large(recipe: Recipe, data: Data) -> str | None:
    """Why the recipe would not fit in memory, if it wouldn't."""
    needed = _FLOAT * max(_floats(step, data) for step in steps_of(recipe))
    if needed > (usable := usable_memory()):
        return f"it needs about {needed / 1e9:,.1f} GB, and there are {usable / 1e9:.1f}"
    return None


def _floats(step: Step, data: Data) -> int:
    if not isinstance(step, Neural):
        return 2 * _parameters(step, data)
    shape = step.architecture
    activations = data.nodes * max(shape.hidden, shape.dim) * max(shape.layers, 1)
    copies = _COPIES_OF_A_LAYER if step.schedule.batching == "full" else 2
    return _COPIES_OF_A_WEIGHT * _parameters(step, data) + copies * activations
