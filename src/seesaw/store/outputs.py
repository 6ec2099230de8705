"""Making sure that writing a result destroys nothing of the user's."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from seesaw.errors import SeesawError
from seesaw.notes import Message
from seesaw.store.files import STAGE, require_writable, write_text

MODEL_FILES = ("model.json", "arrays.safetensors")
COMPARISON_FILES = (
    *("results.json", "report.html", "predictions.csv", "embeddings.npz"),
    *(f"model/{name}" for name in MODEL_FILES),
)
SCHEMA_FILE, FORECAST_FILES = "schema.toml", ("examples.csv", "forecast.csv")
STUDY_FILES = ("results.json", "results.csv", "report.html", "table.md", "table.tex")

SPLITS_FILE = "splits.csv"
ROWS_OF_A_PART = 1_000_000
_PART = re.compile(r"predictions/part-\d+\.csv")
_OCCASIONAL = SPLITS_FILE, SCHEMA_FILE, *FORECAST_FILES
# How the files begin for which an earlier release recorded no checksum.
_BEGINNINGS = {
    "predictions.csv": rb"^(id,prediction|source,target,score)\b",
    "embeddings.npz": rb"ids\.npy",
    "report.html": rb"<title>Seesaw: ",
    "results.csv": rb"^graph,method,",
    "table.md": rb"^\| (encoder \| )?method \| .*validation \| test",
    "table.tex": rb"^\\begin\{table\}\s+\\caption\{Scores are ",
}


def require_free(
    folder: Path, names: Iterable[str], inputs: Sequence[Path | str | None] = ()
) -> None:
    """These files may be written in `folder`: they are absent, or an earlier run wrote them."""
    paths = [folder / name for name in names]
    for home in dict.fromkeys(path.parent for path in paths):
        require_writable(home)
    written = _written_in(folder)
    for path in paths:
        require_no_input(path, inputs)
        if (path.exists() or path.is_symlink()) and not (path in written or _has_receipt(path)):
            raise not_ours(path)


def require_replaceable(path: Path, inputs: Iterable[Path | str | None] = ()) -> None:
    """This file may be written: it is absent or empty, or it is still as Seesaw wrote it."""
    require_no_input(path, inputs)
    is_filled = path.exists() and path.stat().st_size
    if is_filled and not (_has_receipt(path) or path in _written_in(path.parent)):
        raise not_ours(path)


def write_receipt(path: Path) -> None:
    """Record beside a file what Seesaw wrote, by which a later run knows that it may replace it."""
    write_text(_receipt(path), _checksum(path))


def _has_receipt(path: Path) -> bool:
    try:
        return _receipt(path).read_text(encoding="utf-8") == _checksum(path)
    except (OSError, ValueError):
        return False


def is_free(folder: Path, name: str) -> bool:
    path = folder / name
    return not (path.exists() or path.is_symlink()) or path in _written_in(folder)


def is_output(path: Path) -> bool:
    """Return whether Seesaw wrote this file or folder, whatever has become of it since."""
    if path.is_dir() and (_holds_model(path) or _holds_model(path / "model")):
        return True
    checked = _json_in(path.parent / "results.json").get("checksums")
    return _receipt(path).exists() or (isinstance(checked, dict) and path.name in checked)


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.seesaw")


def remove_stale(folder: Path, names: Iterable[str]) -> None:
    """Remove those of these files that an earlier run wrote, and that this one has no use for."""
    for path in _written_in(folder) & {folder / name for name in names}:
        path.unlink()


def part_names(rows: int) -> list[str]:
    """Return the names of the files that hold so many predictions in parts."""
    return [f"predictions/part-{number:05}.csv" for number in range(-(-rows // ROWS_OF_A_PART))]


def parts_in(folder: Path) -> list[str]:
    """Return the names of the files that hold predictions in parts."""
    names = (f"predictions/{path.name}" for path in sorted(folder.glob("predictions/*")))
    return list(filter(_PART.fullmatch, names))


def not_ours(path: Path) -> SeesawError:
    return SeesawError(
        Message(
            "{path} is there already, and is not as an earlier run wrote it. Move or delete it, "
            "or choose another place with `folder`.",
            path=path,
        )
    )


def require_no_input(output: Path, inputs: Iterable[Path | str | None]) -> None:
    for source in (Path(name).expanduser() for name in inputs if name):
        if output.exists() and source.exists() and output.samefile(source):
            raise SeesawError(
                Message("{path} is also an input. Choose another place with `folder`.", path=output)
            )


def with_checksums(summary: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return the content of results.json, with a checksum of itself and of each file beside it."""
    names = [path.name for path in sorted(folder.iterdir()) if path.is_file()] + parts_in(folder)
    found = {name: _checksum(folder / name) for name in names}
    return summary | {"checksums": found | {"results.json": _own_checksum(summary)}}


def _own_checksum(summary: dict[str, Any]) -> str:
    content = {key: value for key, value in summary.items() if key != "checksums"}
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _written_in(folder: Path) -> set[Path]:
    names: list[str] = []
    if "seesaw-graph" in str((summary := _json_in(folder / "results.json")).get("versions")):
        listed: tuple[str, ...] = STUDY_FILES if "study" in summary else COMPARISON_FILES
        checked = summary.get("checksums")
        listed += tuple(
            name
            for name in (*_OCCASIONAL, *parts_in(folder))
            if isinstance(checked, dict) and name in checked
        )
        if isinstance(checked, dict) and part_names(1)[0] in checked:
            listed = tuple(name for name in listed if name != "predictions.csv")
        listed += tuple(path.name for path in folder.iterdir() if _is_figure(path, summary))
        names += [name for name in listed if _is_as_written(folder, name, summary)]
    if _holds_model(folder / "model"):
        names += [f"model/{name}" for name in MODEL_FILES]
    if _holds_model(folder):
        names += MODEL_FILES
    return {folder / name for name in names if not (folder / name).is_dir()}


def _is_as_written(folder: Path, name: str, summary: dict[str, Any]) -> bool:
    """Return whether a file beside a run's results.json is that run's, and not a replacement."""
    # A run that was killed while its files moved into place has left the earlier run's here.
    path, is_pending = folder / name, any(folder.glob(f"{STAGE}*/{name}"))
    try:
        if not is_pending and (checksum := summary.get("checksums", {}).get(name)):
            own = _own_checksum(summary) if name == "results.json" else _checksum(path)
            return bool(own == checksum)
        with path.open("rb") as file:
            return bool(re.search(_BEGINNINGS.get(path.name, b""), file.read(1000)))
    except OSError:
        return False


def _is_figure(path: Path, summary: dict[str, object]) -> bool:
    figures = summary.get("figures")
    return isinstance(figures, list) and path.stem in figures and path.suffix in (".svg", ".png")


def _holds_model(folder: Path) -> bool:
    try:
        with (folder / MODEL_FILES[1]).open("rb") as file:
            return b'"seesaw":' in file.read(64)
    except OSError:
        return False


def _json_in(path: Path) -> dict[str, object]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
