"""Reading vectors back from any file that Seesaw writes them to."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array
from seesaw.data.columns import as_text
from seesaw.data.io.features import read_features
from seesaw.data.io.tables import open_table
from seesaw.data.io.writers import TABLE_ENDINGS, VECTOR_ENDINGS
from seesaw.errors import SeesawError
from seesaw.notes import Message


def read_vectors(source: Any) -> tuple[list[str], Array]:
    """Return the ids and vectors of an `Embedding`, a file of one, or a comparison's folder."""
    try:
        ids, vectors = _read(source)
        vectors = np.asarray(vectors.toarray() if sp.issparse(vectors) else vectors, np.float32)
        if ids is not None and vectors.size and np.isfinite(vectors).all():
            return ids.to_list(), vectors
    except (SeesawError, OSError, ValueError, TypeError, pl.exceptions.PolarsError):
        pass
    template = (
        "There are no vectors with ids in {source}. Give `warm_start` a file that `seesaw.embed` "
        "wrote, or a folder that `seesaw.compare` wrote."
    )
    raise SeesawError(Message(template, source=str(source)[:200]))


def _read(source: Any) -> tuple[pl.Series | None, Any]:
    if not hasattr(source, "vectors"):
        source = Path(source).expanduser()
        source = source / "embeddings.npz" if source.is_dir() else source
        if (ending := source.suffix.lower()) in TABLE_ENDINGS:
            frame = open_table(source, "the vectors", of_nodes=True).with_header().frame
            return as_text(frame[:, 0]), frame[:, 1:].cast(pl.Float32).to_numpy()
        if ending in VECTOR_ENDINGS and ending != ".npz":
            rows = [line.split(" ") for line in source.read_text("utf-8").split("\n")[1:] if line]
            return pl.Series([unquote(row[0]) for row in rows]), [row[1:] for row in rows]
    found = read_features(source)
    return found.ids, found.matrix
