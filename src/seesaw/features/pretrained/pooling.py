"""How a text model is meant to be used: the prefix of each text, and the pooling of its tokens."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from seesaw.features.pretrained.dense import Dense
from seesaw.features.pretrained.hub import ModelFiles

MODULES = "modules.json"
_IN_A_COPY = "pooling.json"
_PROMPTS_FILE = "config_sentence_transformers.json"
_PACKAGE = "sentence_transformers.models"
# The flags of sentence-transformers, in the order in which it joins their vectors.
_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
_OF_ARCHITECTURE = {"clip": "lasttoken", "clip_text_model": "lasttoken", "dpr": "cls"}
_PROMPTS = ("classification", "document", "passage")
# Only their model cards say that these models need "query: " before a text used as features.
_E5 = re.compile(r"(multilingual-)?e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)


@dataclass(frozen=True)
class Pooling:
    modes: tuple[str, ...] = ("mean",)
    prefix: str = ""
    pools_prefix: bool = True

    def __post_init__(self) -> None:
        if not self.modes or not set(self.modes) <= set(_FLAGS.values()):
            raise ValueError(f"its pooling, {list(self.modes)}, is not one that Seesaw knows")

    @classmethod
    def stated_in(cls, files: ModelFiles, architecture: str) -> Self:
        """Read what a model's sentence-transformers files say, or else go by its architecture."""
        pooling = cls((_OF_ARCHITECTURE.get(architecture, "mean"),), _prefix(files))
        for module in _read(files, MODULES) or []:
            if module["type"].endswith(".Pooling"):
                if (stated := _read(files, f"{module['path']}/config.json")) is None:
                    raise ValueError(f"its file {module['path']}/config.json is missing")
                pools_prefix = stated.get("include_prompt", True)
                pooling = replace(pooling, modes=_modes(stated), pools_prefix=pools_prefix)
        return pooling

    @classmethod
    def of_copy(cls, files: ModelFiles) -> Self:
        """Read what `save` wrote. A copy without that file was trained with the plain mean."""
        stated = _read(files, _IN_A_COPY)
        return cls(**stated | {"modes": tuple(stated["modes"])}) if stated else cls()

    def save(self, folder: Path, layers: list[Dense]) -> None:
        (folder / _IN_A_COPY).write_text(json.dumps(asdict(self)))
        if layers:
            (folder / MODULES).write_text(json.dumps(_listed([], layers, folder)))

    def export(self, folder: Path, width: int, tokens: int, layers: list[Dense]) -> None:
        """Write the files by which sentence-transformers, and `stated_in`, know the pooling."""
        files = {
            MODULES: _listed([("Transformer", ""), ("Pooling", "1_Pooling")], layers, folder),
            "1_Pooling/config.json": {
                "word_embedding_dimension": width,
                **{f"pooling_mode_{flag}": mode in self.modes for flag, mode in _FLAGS.items()},
                "include_prompt": self.pools_prefix,
            },
            "sentence_bert_config.json": {"max_seq_length": tokens, "do_lower_case": False},
            _PROMPTS_FILE: {"prompts": {"text": self.prefix}, "default_prompt_name": "text"},
        }
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(json.dumps(content, indent=2))

    def __call__(self, states: Tensor, mask: Tensor, prefix_tokens: int) -> Tensor:
        """Pool texts x tokens x width. `mask` is 0 at the padding, which is on the right."""
        mask = mask[..., None]
        places, lengths = mask.cumsum(dim=1), mask.sum(dim=1, keepdim=True)
        if not self.pools_prefix:
            mask = mask * ((places > prefix_tokens) | (places == lengths))
        vectors = []
        for mode in self.modes:
            if mode == "cls":
                vectors.append(states[:, 0])
            elif mode == "max":
                vectors.append(states.masked_fill(mask == 0, -torch.inf).amax(dim=1))
            else:
                by_place = {"weightedmean": places, "lasttoken": places == lengths}
                weights = mask * by_place.get(mode, 1)
                total = weights.sum(dim=1)
                divisor = total.sqrt() if mode == "mean_sqrt_len_tokens" else total
                vectors.append((states * weights).sum(dim=1) / divisor)
        return torch.cat(vectors, dim=1)


def layers_in(files: ModelFiles) -> list[Dense]:
    """Return the layers that follow a model's pooling."""
    return Dense.all_in(files, _read(files, MODULES) or [])


def _listed(
    first: list[tuple[str, str]], layers: list[Dense], folder: Path
) -> list[dict[str, Any]]:
    """Write the layers, and return the list of all the modules."""
    modules = first + [m for n, layer in enumerate(layers, 2) for m in layer.save(folder, n)]
    return [
        {"idx": i, "name": str(i), "path": path, "type": f"{_PACKAGE}.{kind}"}
        for i, (kind, path) in enumerate(modules)
    ]


def _read(files: ModelFiles, name: str) -> Any:
    return json.loads(path.read_bytes()) if (path := files.get(name)) else None


def _modes(stated: dict[str, Any]) -> tuple[str, ...]:
    if named := stated.get("pooling_mode"):
        return (named,) if isinstance(named, str) else tuple(named)
    return tuple(mode for flag, mode in _FLAGS.items() if stated.get(f"pooling_mode_{flag}"))


def _prefix(files: ModelFiles) -> str:
    stated = _read(files, _PROMPTS_FILE) or {}
    prompts: dict[str, str] = stated.get("prompts") or {}
    if default := stated.get("default_prompt_name"):
        return prompts[default]
    if _E5.match(Path(files.source).name):
        return "query: "
    return next(filter(None, map(prompts.get, _PROMPTS)), "")
