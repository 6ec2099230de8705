"""The delivered model, and its folder of JSON and safetensors."""

import json
import shutil
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from seesaw.arrays import Matrix
from seesaw.data.label_times import LabelDelay
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError
from seesaw.features.content import Kind
from seesaw.features.preprocessing import Preprocessing
from seesaw.features.pretrained.copies import copy_of, place_of
from seesaw.method.network import Decoder
from seesaw.model import format as names
from seesaw.model.contract import inferred_reading
from seesaw.model.drift import Profile
from seesaw.model.ensembles import Blend
from seesaw.notes import Message
from seesaw.store.bundles import Bundle, DamagedFileError, grouped, matrix_arrays
from seesaw.store.files import write_text
from seesaw.store.keys import content_key
from seesaw.store.outputs import MODEL_FILES
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.catalogue import TARGETS
from seesaw.tasks.target import Target

FORMAT = 3
(_MANIFEST, _ARRAYS), _ENCODERS = MODEL_FILES, "encoders"
_DAMAGE = (DamagedFileError, OSError, ValueError, LookupError, TypeError, RecursionError)


@dataclass(frozen=True)
class _Archive:
    stored: Bundle
    calibration: type[Calibration]

    def save_method(self, method: Any) -> Any:
        return names.to_json(method)

    def load_method(self, stored: Any) -> Any:
        return names.from_json(stored)

    def load_decoder(self, stored: Any) -> Any:
        return names.from_json(stored, Decoder)

    def save_steps(self, steps: dict[str, Bundle]) -> dict[str, str]:
        keys = {}
        for name, step in steps.items():
            # By content, so that a step which several members share is there once.
            key = keys[names.stored_step(name)] = f"step-{content_key(step.arrays)[:16]}"
            self.stored.arrays.update(grouped(key, step.arrays))
        return keys

    def load_steps(self, stored: dict[str, str]) -> dict[str, Bundle]:
        return {names.loaded_step(n): Bundle(self.stored.group(key)) for n, key in stored.items()}


@dataclass(frozen=True)
class SavedModel:
    target: Target
    blend: Blend
    preprocessing: Preprocessing
    ids: list[str]
    directed: bool
    arrays: dict[str, Matrix]  # `vectors`, the task's `saved_arrays`, perhaps `order`
    reading: Reading
    profile: Profile
    encoders: Path | None = None  # the copies of pretrained models, once it is read from a folder
    ran_on_cpu: bool = True  # elsewhere a text model runs in floats, and so must its copy
    # The `metric`, its `test` score and `test_margin`, and the time of the last label, as `until`.
    promise: dict[str, Any] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        self._write_encoders(folder / _ENCODERS)
        archive = _Archive(Bundle({}), self.target.calibration)
        for name, matrix in self.arrays.items():
            archive.stored.arrays.update(matrix_arrays(name, matrix))
        manifest = {
            "format": FORMAT,
            **self.blend.save(archive),
            "arrays": list(self.arrays),
            "kind": self.target.kind,
            **names.stored_fields(asdict(self.target)),
            "directed": self.directed,
            "ids": self.ids,
            "inputs": names.preprocessing_to_json(self.preprocessing),
            "reading": self.reading.to_json(),
            "profile": self.profile.to_json(),
            "promise": self.promise,
        }
        Bundle(archive.stored.arrays, {"manifest": _fingerprint(manifest)}).write(folder / _ARRAYS)
        write_text(folder / _MANIFEST, json.dumps(manifest))

    @property
    def pretrained(self) -> dict[str, Kind]:
        """The pretrained models that it runs, and what each reads."""
        backbones = [name for member in self.blend.members for name in member.method.backbones]
        return self.preprocessing.pretrained(backbones)

    def _write_encoders(self, folder: Path) -> None:
        for name, kind in self.pretrained.items():
            if copy := copy_of(name, self.encoders):
                shutil.copytree(copy, place_of(name, folder))
            else:
                from seesaw.features.pretrained.encoded import write_copy

                write_copy(name, kind, folder, ran_on_cpu=self.ran_on_cpu)

    @classmethod
    def read(cls, folder: Path) -> "SavedModel":
        """Read a `model` folder, or the output folder that holds one."""
        homes = [home for home in (folder / "model", folder) if (home / _MANIFEST).is_file()]
        if not homes:
            raise SeesawError(
                Message(
                    "There is no saved model in {folder}. Name a folder that `seesaw.compare` "
                    "wrote.",
                    folder=folder,
                )
            )
        try:
            return cls._read(homes[0], folder)
        except SeesawError:
            raise
        except _DAMAGE as error:
            raise SeesawError(
                Message(
                    "The model in {folder} is damaged: {error}. Copy it again, or rerun "
                    "`seesaw.compare`.",
                    folder=folder,
                    error=str(error),
                )
            ) from None

    @classmethod
    def _read(cls, home: Path, folder: Path) -> "SavedModel":
        manifest = json.loads((home / _MANIFEST).read_text(encoding="utf-8"))
        if manifest["format"] > FORMAT:
            raise SeesawError(
                f"The model in {folder} has format {manifest['format']}, and this Seesaw reads "
                f"up to {FORMAT}. Upgrade Seesaw."
            )
        stored = Bundle.read(home / _ARRAYS)
        if stored.info["manifest"] != _fingerprint(manifest):
            raise DamagedFileError(f"{_MANIFEST} does not belong to {_ARRAYS}")
        kind = TARGETS[manifest["kind"]]
        preprocessing = names.preprocessing_from_json(manifest["inputs"])
        reading, profile = inferred_reading(preprocessing), Profile(is_recorded=False)
        if manifest["format"] >= 2:
            reading = Reading.from_json(manifest["reading"])
            profile = Profile.from_json(manifest["profile"])
        given = names.loaded_fields(manifest)
        target = {spec.name: given[spec.name] for spec in fields(kind) if spec.name in given}
        target["delay"] = LabelDelay(**target.get("delay", {}))
        return cls(
            kind(**target),
            Blend.load(manifest, _Archive(stored, kind.calibration)),
            preprocessing,
            manifest["ids"],
            manifest["directed"],
            {name: stored.matrix(name) for name in manifest["arrays"]},
            reading,
            profile,
            home.absolute() / _ENCODERS,
            promise=manifest.get("promise", {}),
        )


def _fingerprint(manifest: dict[str, Any]) -> str:
    return content_key(json.dumps(manifest, sort_keys=True))
