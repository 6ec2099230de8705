"""Named arrays with a little JSON, in one checksummed safetensors file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from safetensors import SafetensorError, safe_open

from seesaw import mapped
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
        """Return the arrays that `grouped` filed under this prefix."""
        start = f"{prefix}/"
        return {k.removeprefix(start): v for k, v in self.arrays.items() if k.startswith(start)}

    def matrix(self, name: str) -> Matrix | None:
        """Return the matrix that `matrix_arrays` filed under this name."""
        if parts := self.group(name):
            shape = tuple(parts["shape"].tolist())
            matrix = sp.csr_array(tuple(parts[part] for part in _CSR_PARTS), shape=shape)
            matrix.check_format(full_check=True)  # the kernels trust these indices
            return matrix
        return self.arrays.get(name)

    def write(self, path: Path, *, is_durable: bool = True) -> None:
        arrays = {name: np.asarray(array, order="C") for name, array in self.arrays.items()}
        info = json.dumps(self.info)
        metadata = {"seesaw": f"{content_key(arrays, info)} {info}"}
        with atomic(path, is_durable=is_durable) as partial, partial.open("wb") as file:
            file.writelines(_serialised(arrays, metadata))

    @classmethod
    def read(cls, path: Path) -> "Bundle":
        try:
            with safe_open(path, framework="numpy") as file:
                checksum, info = (file.metadata() or {})["seesaw"].split(" ", 1)
            arrays = _arrays_in(path)
        except (OSError, SafetensorError, KeyError, ValueError, TypeError) as error:
            raise DamagedFileError(f"{path} is missing or unreadable") from error
        if content_key(arrays, info) != checksum:
            raise DamagedFileError(f"{path} does not match its checksum")
        return cls(arrays, json.loads(info))


def _arrays_in(path: Path) -> dict[str, Array]:
    """Read a checked file into NumPy's own arrays, which unlike the library's can be mapped."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__")
        start, arrays = file.tell(), {}
        for name, entry in sorted(header.items()):
            kind = entry["dtype"]
            kind = "?" if kind == "BOOL" else f"<{kind[0].lower()}{int(kind[1:]) // 8}"
            arrays[name] = mapped.zeros(tuple(entry["shape"]), kind)
            file.seek(start + entry["data_offsets"][0])
            file.readinto(arrays[name].reshape(-1).view(np.uint8).data)
    return arrays


def _serialised(arrays: dict[str, Array], metadata: dict[str, str]) -> Iterator[Any]:
    """Yield the safetensors format piece by piece, as that library would copy it all twice."""
    names = sorted(arrays, key=lambda name: (-arrays[name].itemsize, name))  # so each is aligned
    header: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name in names:
        array = arrays[name]
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        start, end = end, end + array.nbytes
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": (start, end)}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    yield len(text).to_bytes(8, "little") + text
    yield from (arrays[name].reshape(-1).view(np.uint8) for name in names)


def grouped(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def matrix_arrays(name: str, matrix: Matrix | None) -> dict[str, Array]:
    if matrix is not None and sp.issparse(matrix):
        parts = {part: getattr(matrix, part) for part in _CSR_PARTS}
        return grouped(name, {**parts, "shape": np.array(matrix.shape, np.int64)})
    return {} if matrix is None else {name: matrix}
