"""A vector for each node."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seesaw.api.questions import asked
from seesaw.api.reading import read
from seesaw.arrays import Array
from seesaw.data.columns import as_whole_numbers
from seesaw.data.database import Database
from seesaw.data.graph import Graph, require_graph
from seesaw.data.io.vectors import read_vectors
from seesaw.data.io.writers import write_vectors
from seesaw.data.memory import working_on
from seesaw.errors import SeesawError, a_few
from seesaw.features.content import DEFAULT_IMAGE_ENCODER, Encoders
from seesaw.model.alignment import LEAST_SHARED, EarlierVectors
from seesaw.model.embedder import fit_embedder
from seesaw.notes import Message
from seesaw.runtime import Progress, Runtime
from seesaw.tasks.base import Question


@dataclass(frozen=True, eq=False, repr=False)
class Embedding:
    """Row i of `vectors`, a float32 matrix, belongs to `ids[i]`."""

    ids: list[str]
    vectors: Array

    def save(self, path: str | os.PathLike[str], *, verbatim: bool = False) -> list[str]:
        """Write .npz, .parquet, .csv or word2vec .txt, by the ending. Returns notes on the file."""
        return write_vectors(self.ids, self.vectors, Path(path), verbatim=verbatim)

    def most_similar(self, id: str | int, top: int = 10) -> pl.DataFrame:
        """Return the `id` and cosine `similarity` of the `top` other nodes nearest to this one."""
        if str(id) not in self.ids:
            raise SeesawError(f"There is no node {str(id)!r}. Ids look like {a_few(self.ids, 3)}.")
        if top < 1:
            raise SeesawError(f"top is {top}. Give 1 or more.")
        row, lengths = self.ids.index(str(id)), np.linalg.norm(self.vectors, axis=1).clip(1e-18)
        cosines = self.vectors @ self.vectors[row] / (lengths * lengths[row])
        order = np.argsort(-cosines, kind="stable")
        order = order[order != row][:top]
        ids = pl.Series(self.ids, dtype=pl.String)
        ids = ids if isinstance(id, str) else as_whole_numbers(ids)
        return pl.DataFrame({"id": ids.gather(order), "similarity": cosines[order]})

    def __repr__(self) -> str:
        return f"<Embedding: {len(self.ids):,} nodes x {self.vectors.shape[1]}>"


def embed(
    graph: Any,
    method: str = "deepwalk",
    *,
    label: str | None = None,
    edge_label: str | None = None,
    text_encoder: str = Encoders.text,
    image_encoder: str = DEFAULT_IMAGE_ENCODER,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    export: str | os.PathLike[str] | None = None,
    warm_start: "Embedding | str | os.PathLike[str] | None" = None,
    **settings: object,
) -> Embedding:
    """Return a vector for each node, from one method. `graph` is from `read`, or for it.

    `settings` change the method, as in `embed(graph, "node2vec", dim=64, p=0.5)`. A `label` is
    kept out of the attributes. Supervised methods learn from it, and self-supervised GNNs use it
    to choose when to stop. `temporal-gnn` and the supervised networks can learn from an
    `edge_label` instead. `granet` also runs without labels, and then gives the vectors of a
    pretrained model that it has tuned on the edges. `export` names a folder for that model, in
    Hugging Face's layout.

    `warm_start` is an earlier `Embedding` by the same method, its file, or a comparison's folder.
    Training is then shorter, and the new vectors lie in the space of the earlier ones. The other
    arguments are those of `compare`.
    """
    encoders = Encoders(text_encoder, image_encoder)
    runtime = Runtime.checked(threads, device, progress)
    folder = None if export is None else Path(export).expanduser()
    graph = graph if isinstance(graph, Graph | Database) else read(graph, progress=progress)
    graph, question = asked(graph, Question(label), False, edge_label)
    earlier = None if warm_start is None else EarlierVectors(*read_vectors(warm_start))
    if earlier and (shared := int(np.sum(earlier.rows_for(graph.ids) >= 0))) < LEAST_SHARED:
        template = (
            "Only {shared} of these nodes have an earlier vector, too few to align to. The earlier "
            "ids look like {ids}. Read the graph as before, or leave out `warm_start`."
        )
        raise SeesawError(Message(template, shared=shared, ids=a_few(earlier.ids, 3)))
    with working_on(require_graph(graph)):
        fitted = fit_embedder(
            graph, method, settings, question, encoders, seed, runtime, folder, earlier
        )
    return Embedding(fitted.ids, fitted.vectors)
