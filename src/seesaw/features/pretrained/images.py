"""timm image models, each with its own preprocessing."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from seesaw.arrays import Array
from seesaw.errors import SeesawError, first_line, require_extra
from seesaw.features.pretrained.backbone import Backbone
from seesaw.features.pretrained.hub import ModelFiles

_ALIASES = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "clip": "vit_base_patch32_clip_quickgelu_224.openai",
    "vgg16": "vgg16.tv_in1k",
}
_WEIGHTS, _OPEN_CLIP_WEIGHTS = "model.safetensors", "open_clip_model.safetensors"
_LEAST_CROP = 0.55  # of an image's side
_LOCATIONS = ("file", "url", "source", "hf_hub_id", "hf_hub_filename")


class ImageBackbone(Backbone):
    """An image model that gives the vector after its last pooling, before the classifier."""

    size_at_once = 8 * 224**2

    def __init__(self, name: str, device: str, copy: str | None = None) -> None:
        timm = require_extra("timm", "images", f"The image encoder {name!r}")
        folder = copy or (name if name not in _ALIASES and Path(name).is_dir() else None)
        source = f"local-dir:{folder}" if folder else _ALIASES.get(name, name.removeprefix("timm/"))
        if folder and not Path(folder, _WEIGHTS).is_file():
            raise SeesawError(f"{folder} has no {_WEIGHTS}. Save the model with safetensors.")
        try:
            # Left to choose among a folder's files, timm may take a pickle.
            file = Path(folder, _WEIGHTS) if folder else _weights_file(timm, source)
            weights = {"source": "", "file": str(file), "state_dict": None, "custom_load": False}
            model = timm.create_model(
                source, pretrained=True, pretrained_cfg_overlay=weights, num_classes=0
            )
        except Exception as error:  # timm passes on whatever its download raised
            raise SeesawError(
                f"Cannot load the image encoder {name!r}: {first_line(error).rstrip('.')}. Check "
                f"the network, or name {', '.join(_ALIASES)}, another timm model or its folder."
            ) from None
        stated = json.loads(Path(folder, "config.json").read_bytes()) if folder else {}
        self._arguments = {key: stated[key] for key in ("model_args",) if key in stated}
        config = timm.data.resolve_model_data_config(model)
        self._transform, self._shape = timm.data.create_transform(**config), config["input_size"]
        # VGG's two dense layers are part of its classifier, which timm keeps; stop before them.
        self._is_vgg = isinstance(model, timm.models.VGG)
        self._takes_any_size = not (self._is_vgg or model.pretrained_cfg.get("fixed_input_size"))
        self._weights = model.state_dict()
        if self._is_vgg:
            model.pre_logits = nn.Identity()
        model = model.to(memory_format=torch.channels_last)
        super().__init__(name, model, _blocks(model), device, repr(config))

    def save(self, folder: Path) -> None:
        model: Any = self.model
        present = self._weights | model.state_dict()
        weights = {name: tensor.cpu().contiguous() for name, tensor in present.items()}
        save_file(weights, folder / _WEIGHTS)
        loaded = {k: v for k, v in model.pretrained_cfg.items() if k not in _LOCATIONS}
        config = {
            "architecture": loaded["architecture"],
            "num_classes": 0,
            "pretrained_cfg": loaded | {"num_classes": 0},
        }
        (folder / "config.json").write_text(json.dumps(config | self._arguments))

    def prepare(self, items: list[str]) -> dict[str, Tensor]:
        # Zeros, after normalisation, are the mean colour of the model's training images.
        rows = [
            self._transform(open_rgb(item)) if item else torch.zeros(self._shape) for item in items
        ]
        return {"pixels": torch.stack(rows)}

    def prepare_to_learn(
        self, items: list[str], span: int, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        """Take a random square of each image, and mirror half of them."""
        views = []
        for pixels in self.prepare(items)["pixels"]:
            share = rng.uniform(_LEAST_CROP, 1)
            height, width = (max(round(share * side), 1) for side in pixels.shape[1:])
            top, left = rng.integers(np.subtract(pixels.shape[1:], (height, width)) + 1)
            view = pixels[None, :, top : top + height, left : left + width]
            size = span, span * self._shape[2] // self._shape[1]
            view = functional.interpolate(view, size, mode="bilinear", antialias=True)
            views.append(view.flip(3) if rng.random() < 0.5 else view)
        return {"pixels": torch.cat(views)}

    @property
    def spans(self) -> list[int]:
        side = self._shape[1]
        # A crop at four sevenths of the side shows things about as large as the whole image does.
        return [side, side * 4 // 7] if self._takes_any_size and side >= 128 else [side]

    def sizes(self, items: list[str], span: int) -> Array:
        return np.full(len(items), span**2)

    def placeholder(self, activations: list[Array]) -> tuple[dict[str, Tensor], Tensor]:
        # One blank image runs through the stem and whatever has no weights, and is then replaced.
        return {"pixels": torch.zeros(1, *self._shape)}, torch.as_tensor(np.stack(activations))

    def _run(self, inputs: dict[str, Tensor]) -> Tensor:
        model: Any = self.model
        pixels = inputs["pixels"].contiguous(memory_format=torch.channels_last)
        vectors: Tensor = (
            model.forward_features(pixels) if self._is_vgg else model(pixels)
        ).flatten(1)
        return vectors


def _weights_file(timm: Any, source: str) -> Path:
    """Return the safetensors of a model on the hub. Left to itself, timm may fetch a pickle."""
    place, name = timm.models.parse_model_name(source)
    if place is None:
        if not timm.is_model(name):
            raise ValueError("timm has no such model")
        name = timm.get_pretrained_cfg(name).hf_hub_id
    if place not in (None, "hf-hub") or not name or "@" in name:
        raise ValueError("it is not the main branch of a model on the hub")
    files, choices = ModelFiles(name), [_WEIGHTS, _OPEN_CLIP_WEIGHTS]
    if source == _ALIASES["clip"]:
        choices.reverse()
    files.require_downloaded(*choices)
    if not (found := next(filter(None, map(files.get, choices)), None)):
        raise ValueError(f"it has no {_WEIGHTS}")
    return found


def _blocks(model: nn.Module) -> list[nn.Module]:
    """Return the members of the model's layer sequences, and any layers between two of them."""
    children = list(model.children())
    rows = [i for i, part in enumerate(children) if isinstance(part, nn.Sequential | nn.ModuleList)]
    parts = [
        part
        for index in (range(rows[0], rows[-1] + 1) if rows else ())
        for part in (children[index].children() if index in rows else [children[index]])
    ]
    # Layers without weights, such as VGG's poolings, are no place to cut.
    return [part for part in parts if list(part.parameters())]


def open_rgb(path: str) -> Any:
    """Open an image as it is meant to be seen: upright, with anything transparent on white."""
    from PIL import Image, ImageOps

    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
