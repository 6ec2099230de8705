"""`embed` in scikit-learn's manner."""

from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from seesaw.api.embedding import Embedding
from seesaw.api.warning import AsWarnings
from seesaw.arrays import Array
from seesaw.data.graph import Graph, require_graph
from seesaw.data.memory import working_on
from seesaw.features.content import Encoders
from seesaw.model.embedder import fit_embedder
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question


class NodeEmbedder(BaseEstimator):  # type: ignore[misc]
    """Learns a vector for each node of a graph, and gives vectors for a grown or different one.

    Args:
        method: A name from `methods()`, perhaps with settings, as in "node2vec:q=2".
        dim: The vectors' width. By default, the method's own.
        label: The column that a supervised method learns from.

    The other arguments are those of `embed`. After `fit`, `embedding_` holds the `Embedding`.
    """

    def __init__(
        self,
        method: str = "deepwalk",
        *,
        dim: int | None = None,
        label: str | None = None,
        text_encoder: str = Encoders.text,
        image_encoder: str = Encoders.image,
        seed: int = 0,
        threads: int | None = None,
        device: str = "auto",
    ) -> None:
        self.method, self.dim, self.label = method, dim, label
        self.text_encoder, self.image_encoder = text_encoder, image_encoder
        self.seed, self.threads, self.device = seed, threads, device

    def fit(self, graph: Graph, y: Any = None) -> Self:
        """`y` is there for pipelines, and is not read: labels come from the column `label`."""
        runtime = Runtime.checked(self.threads, self.device, None)
        settings = {} if self.dim is None else {"dim": self.dim}
        encoders = Encoders(self.text_encoder, self.image_encoder)
        asked = self.method, settings, Question(self.label), encoders
        with working_on(graph):
            self._fitted = fit_embedder(require_graph(graph), *asked, self.seed, runtime)
        self.embedding_ = Embedding(self._fitted.ids, self._fitted.vectors)
        return self

    def transform(self, graph: Graph) -> Array:
        """Return a row for each of `graph.ids`. A shallow method keeps old nodes' vectors."""
        check_is_fitted(self)
        runtime = Runtime.checked(self.threads, self.device, AsWarnings())
        with working_on(graph), runtime.limit_threads():
            return self._fitted.vectors_of(require_graph(graph), runtime)

    def fit_transform(self, graph: Graph, y: Any = None) -> Array:
        """Train on the graph, and return a vector for each of its nodes."""
        return self.fit(graph).embedding_.vectors
