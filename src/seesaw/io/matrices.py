"""A feature matrix, from a .npy or .npz file or from memory."""

import io
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Matrix, compact
from seesaw.errors import SeesawError
from seesaw.io.tables import read_bytes


def read_matrix(source: Any) -> Matrix:
    is_file = isinstance(source, str | os.PathLike)
    content = read_bytes(Path(source).expanduser()) if is_file else b""
    try:
        matrix = _load(content) if is_file else source
        if sp.issparse(matrix):
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
        else:
            matrix = np.asarray(matrix, np.float32)
            matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if matrix.ndim == 2 and matrix.shape[1]:
            return compact(matrix)
    except (ValueError, TypeError, KeyError, OSError, EOFError, zipfile.BadZipFile):
        pass
    raise SeesawError(
        f"{source if is_file else 'The features'} is not a matrix of numbers with a row for each "
        "node. Save a dense one with numpy.save, or a sparse one with scipy.sparse.save_npz."
    )


def _load(content: bytes) -> Any:
    loaded = np.load(io.BytesIO(content), allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded
    return loaded[loaded.files[0]] if len(loaded.files) == 1 else sp.load_npz(io.BytesIO(content))
