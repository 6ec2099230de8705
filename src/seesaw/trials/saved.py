"""The model that `compare` delivers, and its folder of JSON and safetensors."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.catalogue.recipes import Neural, Recipe, parts_of
from seesaw.catalogue.settings import from_json, to_json
from seesaw.errors import SeesawError
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle, DamagedFileError, grouped, matrix_arrays
from seesaw.store.files import write_text
from seesaw.tasks.nodes import NodeTask
from seesaw.training.data import Data
from seesaw.trials.setup import Setup
from seesaw.trials.steps import decoder_input
from seesaw.trials.trial import Trial, decoder_for, vectors_of

FORMAT = 1
_MANIFEST, _ARRAYS = "model.json", "arrays.safetensors"


@dataclass(frozen=True)
class SavedModel:
    """One method trained with several seeds, whose probabilities are averaged."""

    manifest: dict[str, Any]
    stored: Bundle

    @classmethod
    def of(
        cls, method: str, recipe: Recipe, setup: Setup, task: NodeTask, trials: list[Trial]
    ) -> "SavedModel":
        arrays = matrix_arrays("adjacency", setup.data.adjacency)
        arrays |= matrix_arrays("attributes", setup.data.attributes)
        for member, trial in enumerate(trials):
            for index, (part, step) in enumerate(zip(parts_of(recipe), trial.parts, strict=True)):
                arrays |= grouped(
                    f"member{member}/part{index}", _weights(step, isinstance(part, Neural))
                )
            if trial.decoder:
                arrays |= grouped(f"member{member}/decoder", _weights(trial.decoder, True))
        blocks = [
            asdict(block) | {"kind": type(block.encoder).__name__}
            for block in setup.attributes.blocks
        ]
        manifest = {
            "format": FORMAT,
            "task": task.kind,
            "label": task.label,
            "classes": task.classes,
            "method": method,
            "recipe": to_json(recipe),
            "decoder": to_json(decoder_for(task.known)) if trials[0].decoder else None,
            "members": len(trials),
            "directed": setup.graph.directed,
            "attributes": blocks,
            "raw": setup.data.raw
            and {"column": setup.data.raw.content.column, "backbone": setup.data.raw.backbone},
            "ids": setup.graph.ids,
        }
        return cls(manifest, Bundle(arrays, {"manifest": _fingerprint(manifest)}))

    def probabilities(self, runtime: Runtime) -> Array:
        members = range(self.manifest["members"])
        return average([self._probabilities(member, runtime) for member in members])

    def vectors(self, runtime: Runtime) -> Array:
        """Those of the first seed: vectors of different seeds have no common axes to average on."""
        return vectors_of(self._parts(0, runtime))

    def _parts(self, member: int, runtime: Runtime) -> list[Bundle]:
        data = Data(self.stored.matrix("adjacency"), self.stored.matrix("attributes"))
        return [
            self._apply(part, data, f"member{member}/part{index}", runtime)
            for index, part in enumerate(parts_of(from_json(self.manifest["recipe"])))
        ]

    def _probabilities(self, member: int, runtime: Runtime) -> Array:
        parts = self._parts(member, runtime)
        if decoder := from_json(self.manifest["decoder"]):
            parts = [self._apply(decoder, decoder_input(parts), f"member{member}/decoder", runtime)]
        return parts[0].arrays["probabilities"]

    def _apply(self, recipe: Recipe, data: Data, name: str, runtime: Runtime) -> Bundle:
        weights = Bundle(self.stored.group(name))
        if not isinstance(recipe, Neural):
            return weights
        from seesaw.training.neural import apply_neural

        with runtime.limit_threads():
            return Bundle(weights.arrays | apply_neural(recipe, data, weights))

    def write(self, folder: Path) -> None:
        self.stored.write(folder / _ARRAYS)
        write_text(folder / _MANIFEST, json.dumps(self.manifest))

    @classmethod
    def read(cls, folder: Path) -> "SavedModel":
        """`folder` is a `model` folder, or the output folder that holds one."""
        homes = [home for home in (folder / "model", folder) if (home / _MANIFEST).is_file()]
        if not homes:
            raise SeesawError(
                f"There is no saved model in {folder}. Name a folder that `seesaw compare` wrote."
            )
        try:
            manifest = json.loads((homes[0] / _MANIFEST).read_text(encoding="utf-8"))
            if manifest["format"] > FORMAT:
                raise SeesawError(
                    f"The model in {folder} has format {manifest['format']}, and this Seesaw reads "
                    f"up to {FORMAT}. Upgrade Seesaw."
                )
            stored = Bundle.read(homes[0] / _ARRAYS)
            if stored.info["manifest"] != _fingerprint(manifest):
                raise DamagedFileError(f"{_MANIFEST} does not belong to {_ARRAYS}")
        except SeesawError:
            raise
        except (DamagedFileError, OSError, ValueError, KeyError, TypeError) as error:
            raise SeesawError(
                f"The model in {folder} is damaged: {error}. "
                "Copy it again, or rerun `seesaw compare`."
            ) from None
        return cls(manifest, stored)


def average(probabilities: list[Array]) -> Array:
    return np.asarray(np.mean(probabilities, axis=0), np.float32)


def _weights(step: Bundle, recomputable: bool) -> dict[str, Array]:
    outputs = ("vectors", "probabilities") if recomputable else ()
    return {name: array for name, array in step.arrays.items() if name not in outputs}


def _fingerprint(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
