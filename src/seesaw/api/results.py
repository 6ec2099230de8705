"""What comparisons and studies return."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from seesaw.api.calls import files_of
from seesaw.api.embedding import Embedding
from seesaw.api.explaining import Source
from seesaw.api.model import Model
from seesaw.automl.run import Comparison
from seesaw.data.chunks import Chunks
from seesaw.data.columns import in_parts
from seesaw.data.examples.rows import RowExamples
from seesaw.data.io.database.schema_file import schema_text
from seesaw.data.io.writers import write_table
from seesaw.data.memory import within_memory
from seesaw.data.questions.lists import ListExamples
from seesaw.errors import SeesawError, message_of
from seesaw.model.ids import with_own_ids
from seesaw.notes import Note
from seesaw.report.renderer import Renderer
from seesaw.report.tables import closing_lines, leaderboard_table, study_table, what_is_predicted
from seesaw.runtime import Progress
from seesaw.store import outputs
from seesaw.store.files import staged, write_text
from seesaw.store.outputs import (
    COMPARISON_FILES,
    FORECAST_FILES,
    SCHEMA_FILE,
    SPLITS_FILE,
    STUDY_FILES,
    is_free,
    part_names,
    parts_in,
    remove_stale,
    require_free,
    with_checksums,
)


class _Sentences(list[str]):
    def __str__(self) -> str:
        return "\n".join(self)


class _Kept(Progress):
    """Adds the notes to a list, and passes them on."""

    def __init__(self, notes: list[str], progress: Progress) -> None:
        self._notes, self._progress = notes, progress

    def note(self, text: str) -> None:
        self._notes.append(text)
        self._progress.note(text)


class Result:
    """What `compare` found."""

    def __init__(self, comparison: Comparison, source: Source | None = None) -> None:
        self._comparison, self._source = comparison, source

    @property
    def summary(self) -> dict[str, Any]:
        """The content of results.json."""
        return self._comparison.summary

    @property
    def winner(self) -> str:
        """The best single method. The delivered model may blend it with others."""
        return str(self.summary["winner"])

    @property
    def verdict(self) -> list[str]:
        """The sentences, which print one to a line."""
        return _Sentences(self.summary["verdict"])

    @property
    def leaderboard(self) -> pl.DataFrame:
        """A row for each method, the best on validation first."""
        rows = (
            {key: entry[key] for key in ("method", "family", "status")}
            | {
                f"{part}_{key}": value
                for part in ("val", "test")
                for key, value in entry[part].items()
            }
            | {key: entry[key] for key in ("seconds", "effective_rank", "dim", "name")}
            for entry in self.summary["leaderboard"]
        )
        return pl.DataFrame(rows, infer_schema_length=None)

    @property
    def importance(self) -> pl.DataFrame:
        """How far the predictions move without each column, type of edge or table."""
        schema = {"name": pl.String, "value": pl.Float64, "kind": pl.String}
        return pl.DataFrame(self.summary["importance"], schema)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """The content of predictions.csv; see `Model.predict`."""
        if self._comparison.predictions is not None:
            return self._comparison.predictions.whole()
        runtime = self._comparison.runtime
        heard = _Kept(self.summary["notes"], runtime.progress)
        with within_memory(*self._comparison.demands):
            return self.model.predict(
                threads=runtime.threads, device=runtime.device, progress=heard
            )

    @cached_property
    def splits(self) -> pl.DataFrame | None:
        """The content of splits.csv: the `label` and `split` of each node or edge, or else None."""
        examples, splits = self._comparison.examples, self._comparison.splits
        if splits is None or examples.graph is None:
            return None
        return with_own_ids(examples.keys(), examples.reading).hstack(splits)

    @cached_property
    def forecast(self) -> pl.DataFrame | None:
        """The content of forecast.csv: every entity's prediction from the end of the data on."""
        examples, runtime = self._comparison.examples, self._comparison.runtime
        if not (isinstance(examples, RowExamples) and examples.asking.forecast):
            return None
        try:
            return self.model.predict(
                examples.database, force=True, threads=runtime.threads, device=runtime.device
            )
        except SeesawError as error:  # as when `where` now holds for none; the model is still good
            template = "there is no forecast from the end of the data. {reason}"
            note = Note.warning("no-forecast", template, reason=message_of(error))
            _Kept(self.summary["notes"], runtime.progress).note(note)
            return None

    def _database_files(self, folder: Path) -> dict[str, str | pl.DataFrame]:
        """Return the further files of a database, by name."""
        if not isinstance(examples := self._comparison.examples, RowExamples):
            return {}
        files: dict[str, str | pl.DataFrame] = {SCHEMA_FILE: schema_text(examples.database.schema)}
        if examples.database.stated_in == (folder / SCHEMA_FILE).resolve():
            files.clear()  # it is the user's own now
        if self.forecast is not None:
            made, splits = (
                in_parts(examples.written, examples.asking.parts),
                self._comparison.splits,
            )
            made = made.hstack(
                [examples.given["label"], *([] if splits is None else [splits["split"]])]
            )
            if isinstance(examples, ListExamples):
                made = made.explode("label").rename({"label": examples.column})
            files |= dict(zip(FORECAST_FILES, (made, self.forecast), strict=True))
        return files

    @property
    def embedding(self) -> Embedding:
        """A vector for each node, from the best method that makes vectors."""
        return self.model.embed()

    @property
    def model(self) -> Model:
        """The delivered model, which predicts for new data."""
        return Model(self._comparison.model, self._source)

    def save(self, folder: str | os.PathLike[str], *, verbatim: bool = False) -> list[str]:
        """Write report.html, results.json, predictions.csv, embeddings.npz and model/.

        For the labels of nodes or edges it adds splits.csv, for a database schema.toml, and for a
        forecast examples.csv and forecast.csv. If the graph was spread over a cluster, the
        predictions go to a folder of that name instead, a million rows to a file.
        In CSV, text that a spreadsheet would run gets a leading apostrophe unless `verbatim`.
        Returns notes on the files.
        """
        with Renderer() as renderer:
            return self._save(Path(folder), renderer, verbatim=verbatim)

    def _save(self, folder: Path, renderer: Renderer, *, verbatim: bool) -> list[str]:
        from seesaw.report.comparison import comparison_page

        more, notes = self._database_files(folder), list[str]()
        if self.splits is not None and is_free(folder, SPLITS_FILE):
            more[SPLITS_FILE] = self.splits
        elif self.splits is not None:
            notes.append(
                Note("splits-kept", "{name} is your own, so it is left as it is.", name=SPLITS_FILE)
            )
        parts = part_names(len(self._comparison.model.ids)) * self._comparison.is_spread
        require_free(folder, [*COMPARISON_FILES, *more, *parts], files_of(self.summary["sources"]))
        with within_memory(*self._comparison.demands), staged(folder) as stage:
            self._comparison.model.write(stage / "model")
            tables: Iterable[pl.DataFrame | Chunks] = (
                self.predictions.iter_slices(outputs.ROWS_OF_A_PART)
                if parts
                else [self._comparison.predictions or self.predictions]
            )
            names = parts or ["predictions.csv"]
            for name, table in zip(names, tables, strict=True):
                (stage / name).parent.mkdir(exist_ok=True)
                notes += write_table(table, stage / name, verbatim=verbatim)
            for name, content in more.items():
                if isinstance(content, str):
                    write_text(stage / name, content)
                else:
                    notes += write_table(content, stage / name, verbatim=verbatim)
            self.embedding.save(stage / "embeddings.npz")
            page = comparison_page(self.summary, self._comparison.evidence, renderer)
            write_text(stage / "report.html", page)
            _write_summary(self.summary, stage)
            earlier = {SPLITS_FILE, *FORECAST_FILES[1:], "predictions.csv", *parts_in(folder)}
            remove_stale(folder, earlier - {*more, *names})
        return notes

    def _repr_html_(self) -> str:
        from seesaw.report.pages import render_cell

        summary = self.summary
        lines = [what_is_predicted(summary), *closing_lines(summary["headline"])]
        return render_cell(lines, leaderboard_table(summary), self.verdict)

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
        return _Sentences(finding["sentence"] for finding in self.summary["findings"])

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write results.csv, results.json, report.html, table.md and .tex, and the figures."""
        from seesaw.report.drawing import drawn_or_excused
        from seesaw.report.studies import study_figures, study_page

        figures, drawings = drawn_or_excused(
            partial(study_figures, self.results, self.summary), with_png=True
        )
        table = study_table(self.results, self.summary)
        drawn = [f"{figure.name}.{ending}" for figure in figures for ending in ("svg", "png")]
        require_free(Path(folder), [*STUDY_FILES, *drawn])
        with staged(Path(folder)) as stage:
            write_table(self.results, stage / "results.csv")
            write_text(stage / "table.md", table.markdown())
            write_text(stage / "table.tex", table.latex())
            for name, svg in drawings.svg.items():
                write_text(stage / f"{name}.svg", svg)
                (stage / f"{name}.png").write_bytes(drawings.png[name])
            page = study_page(self.results, self.summary, figures, drawings)
            write_text(stage / "report.html", page)
            _write_summary(self.summary | {"figures": [figure.name for figure in figures]}, stage)

    def _repr_html_(self) -> str:
        from seesaw.report.pages import render_cell

        return render_cell(self.findings, study_table(self.results, self.summary))

    def __repr__(self) -> str:
        return f"<Study: {' '.join(self.findings)}>"


def _write_summary(summary: dict[str, Any], folder: Path) -> None:
    content = json.dumps(with_checksums(summary, folder), indent=2, allow_nan=False)
    write_text(folder / "results.json", content + "\n")
