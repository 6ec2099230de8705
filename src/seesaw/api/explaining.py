"""The reasons for one prediction, and the data that they are found in."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from seesaw.api.calls import files_of
from seesaw.api.reading import read_like
from seesaw.data.reading import Reading
from seesaw.errors import SeesawError
from seesaw.explain.reasons import Reasons
from seesaw.model.saved import SavedModel
from seesaw.notes import Message, Note
from seesaw.report import reasons as pictures
from seesaw.runtime import Progress


class Explanation:
    """Why a model made one prediction. In a notebook, it shows as a picture."""

    def __init__(self, reasons: Reasons) -> None:
        self._reasons = reasons

    @property
    def summary(self) -> dict[str, Any]:
        """All of it as plain data, as `seesaw explain` prints it for programs."""
        return self._reasons.summary

    @property
    def prediction(self) -> str | float:
        """The class or the number that was predicted, or a link's score."""
        prediction: str | float = self.summary["prediction"]
        return prediction

    @property
    def reasons(self) -> pl.DataFrame:
        """A row for each reason, the strongest first, with `kind`, `name`, `effect` and `detail`.

        The kind is "attribute" or "neighbour"; events and a database's rows count as neighbours.
        For a fact, the first rows are of the kind "rule", each with the path that it followed.
        The effect is how much lower the predicted class's chance, or the number, is without it.
        """
        schema = {"kind": pl.String, "name": pl.String, "effect": pl.Float64, "detail": pl.String}
        return pl.DataFrame(self.summary["reasons"], schema)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a picture of the neighbourhood and the reasons, as .html, .svg or .png."""
        pictures.write_reasons(Path(path), self._reasons)

    def _repr_html_(self) -> str:
        return pictures.as_svg(self._reasons)

    def __str__(self) -> str:
        return "\n".join(pictures.as_lines(self._reasons))

    def __repr__(self) -> str:
        return f"<Explanation: {pictures.title(self.summary)}>"


@dataclass(frozen=True)
class Source:
    """Where the data of training is: still in memory, or in the files that a result names."""

    held: Any = None
    examples: Any = None
    folder: Path | None = None  # of a saved comparison, or of its model

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the data out of a pickled model."""
        return Source, (None, None, self.folder)

    def data(self, reading: Reading, examples: Any, progress: Progress) -> tuple[Any, Any]:
        """Return the graph or the database, and the `examples` or else those of training."""
        held, own = self.held, self.examples
        if held is None:
            sources = self._sources()
            held, own = sources.get("database"), sources.get("examples")
            try:
                held = held or read_like(reading, **sources)
            except SeesawError as error:
                template = "The data of training cannot be read again, so give it. {error}"
                raise SeesawError(Message(template, error=error.args[0])) from None
            first = sources.get("database") or sources["edges"]
            progress.note(Note("read-again", "Read the data again from {path}.", path=first))
        return held, own if examples is None else examples

    @property
    def files(self) -> list[str]:
        """The paths of the data of training, as far as the result recorded them."""
        return files_of(self._recorded())

    def _results(self) -> list[Path]:
        if self.folder is None:
            return []
        homes = [self.folder, self.folder.parent] if self.folder.name == "model" else [self.folder]
        return [path for home in homes if (path := home / "results.json").is_file()]

    def _recorded(self) -> dict[str, Any]:
        return next(filter(None, map(_recorded, self._results())), {})

    def promise(self, model: SavedModel) -> dict[str, Any]:
        """Return the promise of a model of format 1 or 2, which only its results hold."""
        for path in self._results():
            results = json.loads(path.read_text(encoding="utf-8"))
            found = {key: results["delivered"].get(key) for key in ("test", "test_margin")}
            ends = [history.end for history in model.profile.histories.values()]
            return found | {"metric": results["metric"]} | ({"until": max(ends)} if ends else {})
        raise SeesawError(
            "This model does not hold its test score. Name the folder with its results."
        )

    def _sources(self) -> dict[str, Any]:
        if sources := self._recorded():
            return sources
        raise SeesawError(
            "A model does not hold the data of training, and this one does not say which files it "
            "was in. Give the graph or the database, as you would to predict."
        )


def _recorded(path: Path) -> dict[str, Any]:
    try:
        sources = dict(json.loads(path.read_text(encoding="utf-8"))["sources"])
    except (ValueError, LookupError, TypeError):
        return {}
    names = ("database", "examples") if "database" in sources else ("edges", "nodes", "features")
    return {name: sources[name] for name in names if name in sources and names[0] in sources}
