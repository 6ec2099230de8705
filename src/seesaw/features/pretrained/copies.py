"""The copies of pretrained models that a saved model carries, so that it needs nothing else."""

import hashlib
from pathlib import Path

from seesaw.errors import SeesawError


def place_of(name: str, folder: Path) -> Path:
    """Return the copy's folder, which is named by a hash so that it is always inside `folder`."""
    return folder / hashlib.sha256(name.encode()).hexdigest()[:16]


def copy_of(name: str, folder: Path | None) -> str | None:
    """Return the checked path of the copy, or None if there is no saved model to hold one."""
    if folder is None:
        return None
    place = place_of(name, folder)
    is_inside = all(
        path.resolve().is_relative_to(folder.parent.resolve())
        for path in (place, *place.rglob("*"))
    )
    if not (place.is_dir() and is_inside):
        raise SeesawError(
            f"The model's copy of {name!r} is missing from {place}, or links to another place. "
            "Copy the model's whole folder again, with real files for any links."
        )
    return str(place)
