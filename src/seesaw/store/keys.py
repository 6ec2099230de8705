"""Keys that change whenever anything that went into a result changes."""

import hashlib
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp


def content_key(*values: Any) -> str:
    """Return a hash of plain data: scalars, arrays, CSR matrices, containers and dataclasses."""
    digest = hashlib.sha256()
    _feed(digest, values)
    return digest.hexdigest()[:40]


def _feed(digest: Any, value: Any) -> None:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        digest.update(f"{value!r};".encode())
    elif isinstance(value, np.ndarray) and value.dtype != object:
        digest.update(f"{value.dtype.str}{value.shape}".encode())
        digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
    elif sp.issparse(value):
        _feed(digest, ("csr", value.shape, value.indptr, value.indices, value.data))
    elif is_dataclass(value):
        named = {spec.name: getattr(value, spec.name) for spec in fields(value) if spec.compare}
        _feed(digest, (type(value).__name__, named))
    elif isinstance(value, dict):
        _feed(digest, sorted(value.items()))
    elif isinstance(value, tuple | list):
        digest.update(f"[{len(value)}".encode())
        for item in value:
            _feed(digest, item)
    else:
        raise TypeError(f"{type(value).__name__} is not plain data, so it cannot be in a key")
