"""What the library's functions return."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from seesaw.arrays import Array
from seesaw.comparison.run import Comparison
from seesaw.io.writers import write_table, write_vectors
from seesaw.runtime import Runtime
from seesaw.store.files import atomic, require_writable, write_text
from seesaw.trials.saved import SavedModel


@dataclass(frozen=True, eq=False, repr=False)
class Embedding:
    """Row i of `vectors`, a float32 matrix, belongs to `ids[i]`."""

    ids: list[str]
    vectors: Array

    def save(self, path: str | os.PathLike[str], *, verbatim: bool = False) -> list[str]:
        """Write .npz, .parquet, .csv or word2vec .txt, by the ending. Returns notes on the file."""
        return write_vectors(self.ids, self.vectors, Path(path), verbatim=verbatim)

    def __repr__(self) -> str:
        return f"<Embedding: {len(self.ids):,} nodes x {self.vectors.shape[1]}>"


class Model:
    """The winner of a comparison, with the graph that it was trained on."""

    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved

    @property
    def method(self) -> str:
        return str(self._saved.manifest["method"])

    @property
    def classes(self) -> list[str]:
        return list(self._saved.manifest["classes"])

    def predict(self, *, threads: int | None = None) -> pl.DataFrame:
        """For every node: `id`, `prediction`, and `p_<class>` for each class."""
        return _predictions(
            self._saved, self._saved.probabilities(Runtime.checked(threads, "cpu", None))
        )

    def embed(self, *, threads: int | None = None) -> Embedding:
        vectors = self._saved.vectors(Runtime.checked(threads, "cpu", None))
        return Embedding(self._saved.manifest["ids"], vectors)

    def save(self, folder: str | os.PathLike[str]) -> None:
        require_writable(Path(folder))
        self._saved.write(Path(folder))

    def __repr__(self) -> str:
        return f"<Model: {self.method} for {self._saved.manifest['label']!r}>"


class Result:
    """What `compare` found."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    @property
    def summary(self) -> dict[str, Any]:
        """The content of results.json."""
        return self._comparison.summary

    @property
    def winner(self) -> str:
        return str(self.summary["winner"])

    @property
    def verdict(self) -> list[str]:
        return list(self.summary["verdict"])

    @property
    def leaderboard(self) -> pl.DataFrame:
        """A row for each method, the best on validation first."""
        return pl.DataFrame(
            {key: entry[key] for key in ("method", "family", "status")}
            | {
                f"{part}_{key}": value
                for part in ("val", "test")
                for key, value in entry[part].items()
            }
            | {key: entry[key] for key in ("seconds", "effective_rank", "dim")}
            for entry in self.summary["leaderboard"]
        )

    @property
    def predictions(self) -> pl.DataFrame:
        """For every node: `id`, `prediction`, and `p_<class>` for each class."""
        return _predictions(self._comparison.model, self._comparison.probabilities)

    @property
    def embedding(self) -> Embedding:
        """The winner's vectors, from its first seed."""
        return Embedding(self._comparison.model.manifest["ids"], self._comparison.vectors)

    @property
    def model(self) -> Model:
        return Model(self._comparison.model)

    def save(self, folder: str | os.PathLike[str], *, verbatim: bool = False) -> list[str]:
        """Write report.html, results.json, predictions.csv, embeddings.npz and model/.

        In CSV, text that a spreadsheet would run gets a leading apostrophe unless `verbatim`.
        Returns notes on the files.
        """
        from seesaw.report.comparison import comparison_page

        folder = Path(folder)
        self.model.save(folder / "model")
        notes = write_table(self.predictions, folder / "predictions.csv", verbatim=verbatim)
        self.embedding.save(folder / "embeddings.npz")
        _write_summary(self.summary, folder)
        write_text(folder / "report.html", comparison_page(self.summary))
        return notes

    def __repr__(self) -> str:
        return f"<Result: {self.verdict[0]}>"


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """`results` has a row for each trial and metric; `summary` is the content of results.json."""

    results: pl.DataFrame
    summary: dict[str, Any]

    @property
    def findings(self) -> list[str]:
        """Whether each of the paper's observations holds on this graph."""
        return [finding["sentence"] for finding in self.summary["findings"]]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write results.csv, results.json, report.html, and each figure as SVG and PNG."""
        from seesaw.report.studies import study_figures, study_page

        folder = Path(folder)
        write_table(self.results, folder / "results.csv")
        _write_summary(self.summary, folder)
        figures = study_figures(self.results, self.summary)
        for figure in figures:
            write_text(folder / f"{figure.name}.svg", figure.svg())
            with atomic(folder / f"{figure.name}.png") as partial:
                partial.write_bytes(figure.png())
        write_text(folder / "report.html", study_page(self.results, self.summary, figures))

    def __repr__(self) -> str:
        return f"<Study: {' '.join(self.findings)}>"


def _predictions(model: SavedModel, probabilities: Array) -> pl.DataFrame:
    classes = model.manifest["classes"]
    likeliest = pl.Series(classes).gather(probabilities.argmax(axis=1))
    columns = {f"p_{name}": probabilities[:, index] for index, name in enumerate(classes)}
    return pl.DataFrame({"id": model.manifest["ids"], "prediction": likeliest, **columns})


def _write_summary(summary: dict[str, Any], folder: Path) -> None:
    write_text(folder / "results.json", json.dumps(summary, indent=2, allow_nan=False) + "\n")
