"""The model that a comparison delivered."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seesaw.api.databases import served_database, served_examples
from seesaw.api.embedding import Embedding
from seesaw.api.explaining import Explanation, Source
from seesaw.api.online import Online
from seesaw.api.reading import read_like
from seesaw.api.warning import AsWarnings
from seesaw.data.chunks import Chunks
from seesaw.data.columns import in_parts
from seesaw.data.database import Database
from seesaw.data.examples.catalogue import Subject
from seesaw.data.examples.rows import Asking, RowExamples
from seesaw.data.graph import Graph, require_graph
from seesaw.data.memory import working_on
from seesaw.data.questions.examples import answered_examples
from seesaw.data.questions.lists import ListExamples
from seesaw.errors import SeesawError
from seesaw.explain.asking import Asked, example_of
from seesaw.explain.reasons import explain
from seesaw.model import lists
from seesaw.model.contract import Gate
from seesaw.model.evaluation import by_period, judged_lists, judged_news
from seesaw.model.ids import with_own_ids
from seesaw.model.long_logs import served_predictions
from seesaw.model.online.columns import ColumnState
from seesaw.model.online.links import LinkState
from seesaw.model.online.logs import LogState
from seesaw.model.online.tables import TableState
from seesaw.model.saved import SavedModel
from seesaw.model.serving import Serving
from seesaw.notes import Message
from seesaw.runtime import Progress, Runtime
from seesaw.store.files import staged
from seesaw.store.outputs import (
    MODEL_FILES,
    require_free,
)
from seesaw.tasks.target import Wanted


class Model:
    """What a comparison delivered: one method or a blend, ready for new data."""

    def __init__(self, saved: SavedModel, source: Source | None = None) -> None:
        self._saved, self._source = saved, source or Source()

    @property
    def methods(self) -> dict[str, float]:
        """The weight of each method in the predictions."""
        return {member.name: member.weight for member in self._saved.blend.predicting}

    @property
    def classes(self) -> list[str]:
        """The classes, in the order of their probabilities. It is empty if there are none."""
        return list(self._saved.target.classes)

    def predict(
        self,
        graph: Any = None,
        *,
        examples: Any = None,
        pairs: Any = None,
        top: int | None = None,
        side: str | None = None,
        relation: str | None = None,
        strict: bool = False,
        force: bool = False,
        threads: int | None = None,
        device: str = "auto",
        progress: Progress | None = None,
    ) -> pl.DataFrame:
        """Return predictions for the graph of training, or for a grown or different one.

        For labels, every node gets `id`, `prediction`, and `p_<class>` for each class. For links,
        `source`, `target` and `score` are given for each of `pairs` (a list, a file or a data
        frame), or else for each node's `top` likeliest new links, 10 by default. With a `graph`,
        the column `new` marks the nodes that the model has not seen. A model that was given a
        `coverage` adds a `set` of classes, or the `lower` and `upper` end of an interval.

        With `side` as "source" or "target", only the nodes of that side get lists. `relation`
        names the one type of link to suggest, or that of the `pairs` which name none. Pairs may
        hold the edges' columns of type and time, and are then scored from the events before it.

        A model of a database takes that, or its path, in place of the graph. Each of the
        `examples` gets its key, its time and the prediction. Without examples, a model of a
        forecast predicts for every entity from the end of the data on, and a model of a column
        for every row of its table.

        With no `graph`, it gives the predictions of predictions.csv, with their `split`. A `graph`
        is read again as the graph of training was. Data that would make the answers wrong, such as
        a missing table or a changed unit, is refused unless `force`. Lesser changes get a warning,
        which `strict` makes an error.
        """
        runtime = Runtime.checked(threads, device, progress or AsWarnings())
        gate = Gate(runtime.progress, strict, force)
        found = self._predict(graph, examples, Wanted(pairs, top, side, relation), runtime, gate)
        return found.whole() if isinstance(found, Chunks) else found

    def _predict(
        self, graph: Any, examples: Any, wanted: Wanted, runtime: Runtime, gate: Gate
    ) -> pl.DataFrame | Chunks:
        if examples is not None or (graph is not None and self._saved.reading.database):
            graph = self._examples(graph, examples, runtime)
        elif not isinstance(graph, Graph | Database | None):
            graph = read_like(self._saved.reading, graph, progress=runtime.progress)
        saved = self._saved
        with working_on(graph), runtime.limit_threads():
            if isinstance(graph, Graph) and graph.long and wanted == Wanted():
                return served_predictions(Serving(saved, graph, runtime, gate))
            if isinstance(graph, ListExamples):
                lists.check(saved, graph, gate)
                found = lists.predicted_lists(saved, graph, wanted, runtime)
            elif saved.reading.database and saved.target.makes_lists:
                found = lists.tested_lists(saved)
            else:
                found = saved.target.predictions(self._serving(graph, runtime, gate), wanted)
        return with_own_ids(found, saved.reading)

    def explain(
        self,
        node: str | int | None = None,
        graph: Any = None,
        *,
        to: str | int | None = None,
        row: int | None = None,
        relation: str | None = None,
        examples: Any = None,
        top: int = 10,
        threads: int | None = None,
        device: str = "auto",
        progress: Progress | None = None,
    ) -> Explanation:
        """Return the attributes and the neighbours that moved one prediction most.

        Each is taken away in turn, and this very model is asked again.

        Args:
            node: The id of a node, or the key of a database's entity.
            graph: A graph or a database, as in `predict`. By default it is that of training, which
                a loaded model reads again from its files.
            to: For a model of edges or links, the other end. By default it is that of the node's
                latest edge, or of its best suggestion.
            row: In place of `node`, the row of an edge or of an example, counted from 1.
            relation: The type of that edge or link.
            examples: For a database, as in `predict`. Of an entity's several, the latest is taken.
            top: The most reasons to give.
        """
        runtime = Runtime.checked(threads, device, progress or AsWarnings())
        if top < 1:
            raise SeesawError(Message("`top` is {top}. Give 1 or more.", top=top))
        node, to = (None if id is None else str(id) for id in (node, to))
        asked = Asked(node, to, row, relation)
        if graph is None:
            graph, examples = self._source.data(self._saved.reading, examples, runtime.progress)
        if examples is not None or self._saved.reading.database:
            graph = self._examples(graph, examples, runtime)
            is_list = isinstance(graph, ListExamples)
            graph = graph[np.array([example_of(graph, replace(asked, to=None if is_list else to))])]
            if isinstance(graph, ListExamples):
                asked = replace(asked, node=graph.sources[0], row=None)
                graph = graph.links_before(graph.cutoffs[0])
        with working_on(graph), runtime.limit_threads():
            return Explanation(explain(self._serving(graph, runtime), asked, top))

    def evaluate(
        self,
        data: Any,
        *,
        examples: Any = None,
        periods: int = 4,
        threads: int | None = None,
        device: str = "auto",
        progress: Progress | None = None,
    ) -> pl.DataFrame:
        """Score the model on the labels or the links in `data` that have come since its training.

        `data` and `examples` are as in `predict`. Each of up to so many `periods` gets a row, and
        the last row is for all. It has the `score`, half of its 95% interval as `margin`, and the
        test score that was `promised`. Drift is reported and not refused, as it is what is sought.
        """
        runtime, saved = Runtime.checked(threads, device, progress or AsWarnings()), self._saved
        if periods < 1:
            raise SeesawError(Message("`periods` is {periods}. Give 1 or more.", periods=periods))
        promise = saved.promise or self._source.promise(saved)
        if record := saved.reading.database:
            database, asking = (
                served_database(record, data, runtime.progress),
                Asking.from_json(record["asking"]),
            )
            data = answered_examples(database, examples, asking, promise.get("until", 0))
        with working_on(data), runtime.limit_threads():
            judged = (
                judged_lists(saved, data, promise, runtime)
                if isinstance(data, ListExamples)
                else judged_news(self._serving(data, runtime), promise)
            )
            return by_period(judged, saved.target, promise, periods)

    def online(
        self,
        data: Any,
        *,
        strict: bool = False,
        force: bool = False,
        threads: int | None = None,
        device: str = "auto",
        progress: Progress | None = None,
    ) -> Online:
        """Read the data once, and return what predicts single rows and takes in new ones.

        `data` is the log, the graph of links or the database so far, as in `predict`. A log may
        also be a file or a data frame. `strict` and `force` hold for it, and for all later rows.
        """
        runtime, saved = Runtime.checked(threads, device, progress or AsWarnings()), self._saved
        gate, view = Gate(runtime.progress, strict, force), saved.preprocessing.view_encoder
        kind: Any = LogState if saved.target.has_labels else LinkState
        if saved.reading.database:
            kind = ColumnState if saved.reading.database["asking"].get("target") else TableState
            data = served_database(saved.reading.database, data, runtime.progress)
        elif kind is LogState and not (saved.target.level == "edges" and view and view.is_timed):
            raise SeesawError(
                "Only models of logs, links and databases work online. In this one a new edge may "
                "change any prediction, so give the grown graph to predict."
            )
        elif not isinstance(data, Graph):
            data = read_like(saved.reading, data, progress=runtime.progress)
        if isinstance(data, Graph):
            require_graph(data)
        with runtime.limit_threads():
            state = kind(saved, data, runtime, gate)
        explain = partial(self.explain, threads=threads, device=device, progress=Progress())
        return Online(state, explain, saved.reading)

    def embed(
        self,
        graph: Graph | None = None,
        *,
        strict: bool = False,
        threads: int | None = None,
        device: str = "auto",
    ) -> Embedding:
        """Return the vectors of the best method that makes any, from its first seed."""
        runtime = Runtime.checked(threads, device, AsWarnings())
        with working_on(graph):
            gate = Gate(runtime.progress, strict, force=True)
            return Embedding(*self._serving(graph, runtime, gate).embedding())

    def features(
        self,
        database: Any,
        examples: Any = None,
        *,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> pl.DataFrame:
        """Return each example's key and time, and the features of a database, named in words.

        The arguments are as in `predict`. Lengths of time are in seconds.
        """
        runtime = Runtime.checked(threads, "auto", progress or AsWarnings())
        asked, plan = (
            self._examples(database, examples, runtime),
            self._saved.preprocessing.tables,
        )
        if plan is None:
            raise SeesawError(
                Message(
                    "This model has no features of tables. Train one with `methods=table-trees`."
                )
            )
        with runtime.limit_threads():
            matrix = (
                replace(plan, sequences=[])
                .tables(asked, replace(runtime, encoders=self._saved.encoders))
                .matrix
            )
        columns = (
            pl.Series(name, own, nan_to_null=True)
            for name, own in zip(plan.names, matrix.T, strict=True)
        )
        keys = in_parts(asked.written, asked.asking.parts)
        return with_own_ids(keys, self._saved.reading).hstack(list(columns))

    def _examples(self, database: Any, examples: Any, runtime: Runtime) -> RowExamples:
        if not (record := self._saved.reading.database):
            raise SeesawError(
                Message("This model reads a graph, and has no use for `examples` or a database.")
            )
        return served_examples(record, database, examples, runtime.progress)

    def _serving(
        self, graph: Subject | None, runtime: Runtime, gate: Gate | None = None
    ) -> Serving:
        given = graph if graph is None or isinstance(graph, RowExamples) else require_graph(graph)
        return Serving(self._saved, given, runtime, gate)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to a folder, which `seesaw.load` opens."""
        require_free(Path(folder), MODEL_FILES)
        with staged(Path(folder)) as stage:
            self._saved.write(stage)

    def __repr__(self) -> str:
        return f"<Model: {', '.join(self.methods)} for {self._saved.target.label or 'links'!r}>"
