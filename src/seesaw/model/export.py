"""Writing a fine-tuned encoder in Hugging Face's layout, to be used without Seesaw."""

import json
from pathlib import Path

from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.method.base import Method, Trained
from seesaw.method.tuned import tuning_of
from seesaw.notes import Message, Note
from seesaw.runtime import Runtime
from seesaw.store.files import STAGE, require_writable, staged

_MARK = "seesaw.json"  # it lists the files, so that only an earlier export is ever replaced


def require_exportable(method: Method, name: str, folder: Path) -> None:
    """Fail now, and not after the training."""
    if sum(step.traits.fine_tunes for step in method.steps) != 1:
        raise SeesawError(
            Message(
                "`export` writes one fine-tuned encoder, and {name} does not make one. Use "
                "`method=granet`, or leave it out.",
                name=name,
            )
        )
    if (tuning := tuning_of(method)) and tuning.passes_messages:
        said = (
            "The encoder of {name} needs the graph, so it can't be exported. Use `method=granet`."
        )
        raise SeesawError(Message(said, name=name))
    if folder.is_file() or _files_in(folder) - _exported(folder):
        raise SeesawError(
            Message(
                "{folder} holds files that are not an exported encoder's. Give `export` a new or "
                "empty folder.",
                folder=folder,
            )
        )
    require_writable(folder)


def export_encoder(trained: Trained, data: Data, folder: Path, runtime: Runtime) -> None:
    tuning = tuning_of(trained.method)
    assert tuning is not None and data.raw is not None
    (weights,) = (step for step in trained.weights.values() if "stages" in step.info)
    if not weights.group("tuned"):
        said = "no stage of fine-tuning was kept, so the exported encoder is the pretrained one."
        runtime.progress.note(Note.warning("export-untuned", said))
    earlier = _exported(folder)
    with staged(folder) as scratch:
        tuning.restored(weights, data.raw, Runtime(1)).backbone.export(scratch)
        files = _files_in(scratch) | {_MARK}
        record = {"files": sorted(files), "stages": weights.info["stages"]}
        (scratch / _MARK).write_text(json.dumps(record, indent=2))
    for name in earlier - files:  # another model's files would be mistaken for this one's
        (folder / name).unlink()


def _files_in(folder: Path) -> set[str]:
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name for name in names if not name.startswith(STAGE)}


def _exported(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / _MARK).read_bytes())["files"]) & _files_in(folder)
    except (OSError, ValueError, LookupError, TypeError):
        return set()
