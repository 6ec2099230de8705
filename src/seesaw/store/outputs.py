"""Making sure that writing a result destroys nothing of the user's."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from seesaw.errors import SeesawError
from seesaw.notes import Message
from seesaw.store.files import require_writable

MODEL_FILES = ("model.json", "arrays.safetensors")
COMPARISON_FILES = (
    *("results.json", "report.html", "predictions.csv", "embeddings.npz"),
    *(f"model/{name}" for name in MODEL_FILES),
)
STUDY_FILES = ("results.json", "results.csv", "report.html", "table.md", "table.tex")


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
        if (path.exists() or path.is_symlink()) and path not in written:
            raise not_ours(path)


def not_ours(path: Path) -> SeesawError:
    return SeesawError(
        Message(
            "{path} is there already, and no earlier run seems to have written it. Move it, or "
            "choose another place with `folder`.",
            path=path,
        )
    )


def require_no_input(output: Path, inputs: Iterable[Path | str | None]) -> None:
    for source in (Path(name).expanduser() for name in inputs if name):
        if output.exists() and source.exists() and output.samefile(source):
            raise SeesawError(
                Message("{path} is also an input. Choose another place with `folder`.", path=output)
            )


def _written_in(folder: Path) -> set[Path]:
    names: list[str] = []
    if "seesaw-graph" in str((summary := _json_in(folder / "results.json")).get("versions")):
        names += STUDY_FILES if "study" in summary else COMPARISON_FILES
        names += [path.name for path in folder.iterdir() if _is_figure(path, summary)]
    if _holds_model(folder / "model"):
        names += [f"model/{name}" for name in MODEL_FILES]
    if _holds_model(folder):
        names += MODEL_FILES
    return {folder / name for name in names if not (folder / name).is_dir()}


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
