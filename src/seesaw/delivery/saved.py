"""The delivered model, and its folder of JSON and safetensors."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seesaw.arrays import Array, Matrix
from seesaw.catalogue.settings import from_json, to_json
from seesaw.delivery.blend import Member
from seesaw.delivery.calibration import Calibration
from seesaw.errors import SeesawError
from seesaw.features.pretrained.copies import copy_of, place_of
from seesaw.store.bundles import Bundle, DamagedFileError, grouped, matrix_arrays
from seesaw.store.files import write_text
from seesaw.store.keys import content_key
from seesaw.store.outputs import MODEL_FILES
from seesaw.tasks.metrics import Kind
from seesaw.trials.inputs import Inputs

FORMAT = 1
(_MANIFEST, _ARRAYS), _ENCODERS = MODEL_FILES, "encoders"
_PLAIN = ("kind", "label", "classes", "centre", "unit", "directed", "embedder", "ids")


@dataclass(frozen=True)
class SavedModel:
    kind: Kind
    directed: bool
    embedder: int | None  # the member whose first seed gives the vectors
    ids: list[str]
    inputs: Inputs
    members: list[Member]
    calibration: Calibration
    # Always `vectors`. For labels: the delivered `scores`, `train`, `train_labels`, some `edges`.
    # For links: `adjacency`, and perhaps `attributes` and `sides`.
    arrays: dict[str, Matrix]
    label: str | None = None
    classes: list[str] = field(default_factory=list)
    centre: float = 0.0  # a regression target is centre + unit * score
    unit: float = 1.0
    encoders: Path | None = None  # the copies of pretrained models, once it is read from a folder

    def write(self, folder: Path) -> None:
        self._write_encoders(folder / _ENCODERS)
        arrays: dict[str, Array] = {}
        for name, matrix in self.arrays.items():
            arrays |= matrix_arrays(name, matrix)

        def stored(step: Bundle) -> str:
            """By content, so that a step which several members share is there once."""
            key = f"step-{content_key(step.arrays)[:16]}"
            arrays.update(grouped(key, step.arrays))
            return key

        members = [
            {
                "method": member.method,
                "weight": member.weight,
                "calibration": vars(member.calibration),
                "recipe": to_json(member.recipe),
                "decoder": to_json(member.decoder),
                "seeds": [{n: stored(step) for n, step in seed.items()} for seed in member.seeds],
            }
            for member in self.members
        ]
        manifest = {
            "format": FORMAT,
            "members": members,
            "calibration": vars(self.calibration),
            "arrays": list(self.arrays),
            **{name: getattr(self, name) for name in _PLAIN},
            "inputs": self.inputs.to_json(),
        }
        Bundle(arrays, {"manifest": _fingerprint(manifest)}).write(folder / _ARRAYS)
        write_text(folder / _MANIFEST, json.dumps(manifest))

    def _write_encoders(self, folder: Path) -> None:
        for name, kind in self.inputs.pretrained(
            [member.recipe for member in self.members]
        ).items():
            if copy := copy_of(name, self.encoders):
                shutil.copytree(copy, place_of(name, folder))
            else:
                from seesaw.features.pretrained.encoded import write_copy

                write_copy(name, kind, folder)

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
            return cls(
                **{name: manifest[name] for name in _PLAIN},
                inputs=Inputs.from_json(manifest["inputs"]),
                members=[_member(member, stored) for member in manifest["members"]],
                calibration=Calibration(**manifest["calibration"]),
                arrays={name: stored.matrix(name) for name in manifest["arrays"]},
                encoders=homes[0].absolute() / _ENCODERS,
            )
        except SeesawError:
            raise
        except (
            DamagedFileError,
            OSError,
            ValueError,
            KeyError,
            TypeError,
            RecursionError,
        ) as error:
            raise SeesawError(
                f"The model in {folder} is damaged: {error}. "
                "Copy it again, or rerun `seesaw compare`."
            ) from None


def _member(entry: dict[str, Any], stored: Bundle) -> Member:
    seeds = [
        {name: Bundle(stored.group(key)) for name, key in seed.items()} for seed in entry["seeds"]
    ]
    recipe, decoder = from_json(entry["recipe"]), from_json(entry["decoder"])
    return Member(
        entry["method"],
        recipe,
        decoder,
        seeds,
        Calibration(**entry["calibration"]),
        entry["weight"],
    )


def _fingerprint(manifest: dict[str, Any]) -> str:
    return content_key(json.dumps(manifest, sort_keys=True))
