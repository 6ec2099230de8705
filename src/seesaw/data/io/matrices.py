"""The readers of matrix files: NumPy's, SciPy's and Matrix Market."""

import io
import re
from typing import Any
from zipfile import BadZipFile

import numpy as np
import scipy.sparse as sp

from seesaw.data.io.files import File
from seesaw.errors import SeesawError
from seesaw.limits import require_memory

UNREADABLE = ValueError, TypeError, LookupError, OSError, EOFError, MemoryError, OverflowError
_BYTES_PER_NODE, _BYTES_PER_ENTRY = 300, 150


def load_matrix(file: File) -> Any:
    try:
        if file.is_zip and len(file.archive().namelist()) > 1:
            return sp.load_npz(io.BytesIO(file.content))
        loaded = np.load(io.BytesIO(file.content), allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else loaded[loaded.files[0]]
    except SeesawError:
        raise
    except (*UNREADABLE, BadZipFile):
        raise file.error(
            "{file} is not a matrix of numbers. Save one with numpy.save or scipy.sparse.save_npz, "
            "or give a table with `nodes`."
        ) from None


def read_matrix_market(file: File) -> Any:
    from scipy.io import mminfo, mmread

    content = re.sub(rb"^\s*%+", b"%%", file.text.encode(), count=1).rstrip() + b"\n"
    try:
        rows, columns, entries, *_ = mminfo(io.BytesIO(content))
        if re.search(rb"(?m)^[^%\n]*,", content):
            raise ValueError("a number has a comma")
        if entries > len(content):
            raise ValueError(f"it is too short for its {entries:,} entries")
        require_room(max(rows, columns), entries, file.name)
        return sp.coo_array(mmread(io.BytesIO(content)))
    except SeesawError:
        raise
    except (ValueError, OverflowError, RuntimeError) as error:
        raise file.damaged("Matrix Market", error) from None


def require_room(nodes: int, entries: int, name: str) -> None:
    needed = _BYTES_PER_NODE * nodes + _BYTES_PER_ENTRY * entries
    require_memory(needed, f"read {name}, of {nodes:,} nodes", "Check the size that it states")
