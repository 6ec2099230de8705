"""The layers that a sentence model puts after its pooling, as its `Dense` modules state them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from seesaw.features.pretrained.hub import ModelFiles

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
# By name alone, as the configuration's own way is to import whatever it names.
_ACTIVATIONS: dict[str, Any] = {
    "Identity": lambda vectors: vectors,
    "Tanh": torch.tanh,
    "Sigmoid": torch.sigmoid,
    "ReLU": functional.relu,
    "GELU": functional.gelu,
    "SiLU": functional.silu,
}


@dataclass(frozen=True)
class Dense:
    config: dict[str, Any]
    weights: dict[str, Tensor]
    normalises_first: bool  # a `Normalize` module stands before it

    @classmethod
    def all_in(cls, files: ModelFiles, modules: list[dict[str, str]]) -> list[Self]:
        kinds, found = [module["type"].rpartition(".")[2] for module in modules], []
        if odd := set(kinds) - {"Transformer", "Pooling", "Dense", "Normalize", "Dropout"}:
            raise ValueError(f"it has a module {min(odd)}, which Seesaw cannot apply")
        for place, module in enumerate(modules):
            if kinds[place] != "Dense":
                continue
            config, weights = (files.get(f"{module['path']}/{n}") for n in (_CONFIG, _WEIGHTS))
            if not (config and weights):
                raise ValueError(f"its module {module['path']} has no {_WEIGHTS}")
            layer = cls(
                json.loads(config.read_bytes()), load_file(weights), kinds[place - 1] == "Normalize"
            )
            if layer._activation not in _ACTIVATIONS:
                raise ValueError(f"its activation {layer._activation} is not one that Seesaw knows")
            found.append(layer)
        return found

    @property
    def _activation(self) -> str:
        return str(self.config.get("activation_function", "Tanh")).rpartition(".")[2]

    def __call__(self, vectors: Tensor) -> Tensor:
        own = {name: weight.to(vectors) for name, weight in self.weights.items()}
        vectors = functional.normalize(vectors) if self.normalises_first else vectors
        projected = functional.linear(vectors, own["linear.weight"], own.get("linear.bias"))
        activated: Tensor = _ACTIVATIONS[self._activation](projected)
        return activated

    def save(self, folder: Path, number: int) -> list[tuple[str, str]]:
        """Write it as sentence-transformers does, and return the kind and path of its modules."""
        (home := folder / f"{number}_Dense").mkdir(exist_ok=True)
        (home / _CONFIG).write_text(json.dumps(self.config))
        save_file(self.weights, home / _WEIGHTS)
        before = [("Normalize", f"{number}_Normalize")] if self.normalises_first else []
        return [*before, ("Dense", home.name)]
