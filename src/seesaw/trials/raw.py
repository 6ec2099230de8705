"""What a method that uses a pretrained model is given of the raw column."""

from dataclasses import replace

import numpy as np

from seesaw.arrays import Array
from seesaw.catalogue.recipes import Neural, Pretrained
from seesaw.features.encoders import Centred
from seesaw.features.reduction import fit_projection
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.training.data import Data, Raw

# They are copied beside the backbone's vectors at every update, so they must be few.
_MOST_OTHER_COLUMNS = 128


def pretrained_vectors(recipe: Pretrained, raw: Raw, runtime: Runtime) -> Array:
    from seesaw.features.pretrained.encoded import Encoded

    name = recipe.encoder or raw.backbone
    encoded = Encoded(raw.content, name, runtime, raw.blocks if name == raw.backbone else 0)
    return encoded.frozen()


def frozen_stage(recipe: Neural, data: Data, runtime: Runtime) -> tuple[Neural, Data, Bundle]:
    """The recipe with its backbone named, its frozen inputs, and how they are made."""
    from seesaw.features.pretrained.encoded import Encoded

    raw, tuning = data.raw, recipe.tuning
    assert raw is not None and tuning is not None
    tuning = replace(tuning, backbone=tuning.backbone or raw.backbone)
    encoded = Encoded(raw.content, tuning.backbone, runtime, tuning.blocks)
    vectors = encoded.frozen()
    maps = Centred.fit(vectors).arrays()
    if raw.others is not None:
        maps["projection"] = fit_projection(raw.others, _MOST_OTHER_COLUMNS)
    data = replace(data, attributes=_inputs(vectors, raw, maps))
    made = Bundle(maps, {"notes": encoded.backbone.notes(raw.content.items)})
    return replace(recipe, tuning=tuning), data, made


def tuned_inputs(recipe: Neural, raw: Raw, weights: Bundle, runtime: Runtime) -> Array:
    """Any graph's inputs from a fine-tuned backbone."""
    from seesaw.training.tuning import tuned_vectors

    assert recipe.tuning is not None
    tuning = replace(recipe.tuning, backbone=recipe.tuning.backbone or raw.backbone)
    return _inputs(tuned_vectors(tuning, raw, weights, runtime), raw, weights.group("input"))


def _inputs(vectors: Array, raw: Raw, maps: dict[str, Array]) -> Array:
    inputs: Array = (vectors - maps["centre"]) / maps["length"]
    return np.hstack([inputs, raw.others @ maps["projection"]]) if "projection" in maps else inputs
