"""What a method that fine-tunes a backbone is given in place of the attributes."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix
from seesaw.catalogue.recipes import Neural
from seesaw.features.encoders import Centred
from seesaw.runtime import Runtime
from seesaw.training.data import Data

_MOST_OTHER_COLUMNS = 128


def frozen_stage(recipe: Neural, data: Data, runtime: Runtime) -> tuple[Neural, Data, list[str]]:
    """The recipe with its backbone named, the data with its frozen inputs, and notes."""
    from seesaw.features.pretrained.encoded import Encoded

    raw, tuning = data.raw, recipe.tuning
    assert raw is not None and tuning is not None
    tuning = replace(tuning, backbone=tuning.backbone or raw.backbone)
    encoded = Encoded(raw.content, tuning.backbone, runtime, tuning.blocks)
    vectors = encoded.frozen()
    notes = encoded.backbone.notes(raw.content.items)
    inputs = Centred.fit(vectors).transform(vectors)
    if raw.others is not None:
        inputs = np.hstack([inputs, _narrow(raw.others)])
    return replace(recipe, tuning=tuning), replace(data, attributes=inputs), notes


def _narrow(matrix: Matrix) -> Array:
    """Dense and at most so wide, because they are copied beside the vectors at every update."""
    if min(matrix.shape) > _MOST_OTHER_COLUMNS:
        from sklearn.decomposition import TruncatedSVD

        matrix = TruncatedSVD(_MOST_OTHER_COLUMNS, random_state=0).fit_transform(matrix)
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, np.float32)
