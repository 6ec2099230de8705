"""Named arrays with a little JSON, in one checksummed safetensors file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from seesaw.arrays import Array, Matrix
from seesaw.store.files import atomic
from seesaw.store.keys import content_key

_CSR_PARTS = ("data", "indices", "indptr")


class DamagedFileError(Exception):
    pass


@dataclass(frozen=True)
class Bundle:
    arrays: dict[str, Array]
    info: dict[str, Any] = field(default_factory=dict)

    def group(self, prefix: str) -> dict[str, Array]:
        """The arrays that `grouped` filed under this prefix."""
        start = f"{prefix}/"
        return {k.removeprefix(start): v for k, v in self.arrays.items() if k.startswith(start)}

    def matrix(self, name: str) -> Matrix | None:
        """The matrix that `matrix_arrays` filed under this name."""
        if parts := self.group(name):
            shape = tuple(parts["shape"].tolist())
            matrix = sp.csr_array(tuple(parts[part] for part in _CSR_PARTS), shape=shape)
            matrix.check_format(full_check=True)  # the kernels trust these indices
            return matrix
        return self.arrays.get(name)

    def write(self, path: Path) -> None:
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        info = json.dumps(self.info)
        # One entry, because safetensors writes several in an order that changes between runs.
        metadata = {"seesaw": f"{content_key(arrays, info)} {info}"}
        with atomic(path) as partial:
            partial.write_bytes(save(arrays, metadata))

    @classmethod
    def read(cls, path: Path) -> "Bundle":
        try:
            with safe_open(path, framework="numpy") as file:
                checksum, info = (file.metadata() or {})["seesaw"].split(" ", 1)
                names = file.keys()
                arrays = {name: file.get_tensor(name) for name in names}
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise DamagedFileError(f"{path} is missing or unreadable") from error
        if content_key(arrays, info) != checksum:
            raise DamagedFileError(f"{path} does not match its checksum")
        return cls(arrays, json.loads(info))


def grouped(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def matrix_arrays(name: str, matrix: Matrix | None) -> dict[str, Array]:
    if matrix is not None and sp.issparse(matrix):
        parts = {part: getattr(matrix, part) for part in _CSR_PARTS}
        return grouped(name, {**parts, "shape": np.array(matrix.shape, np.int64)})
    return {} if matrix is None else {name: matrix}
