"""Link prediction: unordered pairs split 85/5/10, each held-out edge beside a true non-edge."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from seesaw.arrays import Array, Matrix, undirected
from seesaw.data.columns import as_text
from seesaw.data.graph import Graph
from seesaw.data.order import id_order, reordered
from seesaw.data.spellings import tidied
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.features.reduction import fit_projection
from seesaw.features.structure import degree_profile, mean_operator, path_counts
from seesaw.kernels.paths import spreading_steps
from seesaw.nn.settings import Architecture
from seesaw.notes import Message, Note
from seesaw.store.bundles import Bundle
from seesaw.tasks import suggestions
from seesaw.tasks.base import (
    Criterion,
    Diagnosis,
    InductiveSplit,
    Predictor,
    Question,
    Server,
    Supervision,
    Target,
    Task,
    chart_sample,
)
from seesaw.tasks.calibration import Platt
from seesaw.tasks.labels import label_codes, ordered_classes
from seesaw.tasks.leaks import suspected_labels
from seesaw.tasks.metrics import hits, hits_at_50, roc_auc
from seesaw.tasks.pairs import (
    near_non_edges,
    non_edges,
    only_pairs,
    random_pairs,
    read_pairs,
    two_sides,
)

if TYPE_CHECKING:
    from torch import Tensor

    from seesaw.nn.batching import FullGraph
    from seesaw.nn.heads import LinkHead
    from seesaw.nn.network import Network
    from seesaw.nn.objectives.supervised import LinkLoss

_MOST_HELD_OUT = 50_000
_LEAST_HARD = 20
_MOST_MISTAKES = 15
_SUGGESTIONS = 10
_SECONDS_PER_PAIR = 2e-5  # of one thread, to shortlist and score a suggested link
_SECONDS_PER_STEP = 3e-9  # to follow a path of two edges, which matters on a dense graph
_PAIRS_AT_ONCE = 2**18
_NO_PAIRS: Array = np.empty(0, np.int64)


@dataclass(frozen=True)
class HeldOutPairs:
    pairs: Array  # m x 2
    linked: Array

    @classmethod
    def of(cls, edges: Array, unlinked: Array) -> Self:
        pairs = np.vstack([edges, unlinked])
        return cls(pairs, np.arange(len(pairs)) < len(edges))


@dataclass(frozen=True)
class LinkSupervision(Supervision):
    decoder = Architecture(layers=0)  # the head is an MLP already
    is_batched_by_node = False

    val: HeldOutPairs
    sides: Array | None = None  # each node's side, if the graph is bipartite

    def validation_score(self, scores: Array) -> float:
        # Hits@50 hangs on one negative, so the AUC steadies it.
        return hits_at_50(self.val.linked, scores) + roc_auc(self.val.linked, scores)

    def loss(
        self, network: "Network", batching: "FullGraph", rng: np.random.Generator
    ) -> "LinkLoss":
        from seesaw.nn.objectives.supervised import LinkLoss

        return LinkLoss(
            network,
            batching,
            rng,
            edges=self.train,
            negatives=partial(random_pairs, batching.adjacency.shape[0], self.sides),
            val_pairs=self.val.pairs,
            validation_score=self.validation_score,
        )

    def head(self, width: int) -> "LinkHead":
        from seesaw.nn.heads import LinkHead

        return LinkHead(width)

    def probe_scores(self, vectors: "Tensor") -> Array:
        from seesaw.nn.probes import cosines

        return cosines(vectors, self.val.pairs)

    def errors(self, scores: Array) -> Array:
        """Return the share of the other kind of pairs that is on the wrong side of each pair."""
        edges, others = np.sort(scores[self.val.linked]), np.sort(scores[~self.val.linked])
        above = 1 - np.searchsorted(others, scores) / max(len(others), 1)
        below = np.searchsorted(edges, scores, side="right") / max(len(edges), 1)
        return np.where(self.val.linked, above, below)

    def sampled(self, most: int) -> tuple[Array, Self]:
        some = np.random.default_rng(0).permutation(len(self.val.pairs))[: most // 2]
        nodes, rows = np.unique(self.val.pairs[some], return_inverse=True)
        return nodes, replace(self, val=HeldOutPairs(rows.reshape(-1, 2), self.val.linked[some]))

    def predictor(self, vectors: Array | None, network: Bundle) -> Predictor:
        import torch

        from seesaw.nn.training import restored

        given = torch.as_tensor(np.asarray(vectors))
        head = restored(lambda: self.head(given.shape[1]), network.group("head"))
        return partial(head.requires_grad_(False).scores, given)


class Links(Target):
    kind = "links"
    metrics = ("roc_auc", "hits@50")
    calibration = Platt

    def supervision(self, server: Server, old_ids: list[str]) -> LinkSupervision:
        return LinkSupervision(_NO_PAIRS, HeldOutPairs(_NO_PAIRS, _NO_PAIRS))

    def predictions(self, server: Server, pairs: Any, top: int | None) -> pl.DataFrame:
        if top is not None and (top < 1 or pairs is not None):
            raise SeesawError(Message("Give either `pairs`, or `top` with a number of 1 or more."))
        if pairs is None:
            asked, scores = self._suggestions(server, top or _SUGGESTIONS)
        else:
            asked, predictor = read_pairs(pairs, server.ids, server.reading), server.predictor()
            chunks = np.array_split(asked, len(asked) // _PAIRS_AT_ONCE + 1)
            scores = np.concatenate([predictor(chunk) for chunk in chunks])
        ids = pl.Series(server.ids)
        columns = {"source": ids[asked[:, 0]], "target": ids[asked[:, 1]], "score": scores}
        if server.origin is not None:
            columns["new"] = server.origin[asked].min(axis=1) < 0
        return pl.DataFrame(columns)

    @staticmethod
    def _suggestions(server: Server, top: int) -> tuple[Array, Array]:
        predictor, vectors, data = server.predictor(), server.predicting_vectors(), server.data
        if vectors is None and data.attributes is not None:
            vectors = data.attributes @ fit_projection(data.attributes, 64)
        sides = server.arrays.get("sides")
        if sides is not None and server.graph is not None:
            sides = two_sides(undirected(server.graph.adjacency), server.graph.sides)
        pairs, scores = suggestions.suggest(data.adjacency, sides, vectors, predictor, top)
        if not len(pairs):
            note = Note.warning("no-suggestions", "this graph has no unlinked pair to suggest.")
            server.runtime.progress.note(note)
        by_source = np.argsort(np.argsort(server.given_order)[pairs[:, 0]], kind="stable")
        return pairs[by_source], scores[by_source]


@dataclass(frozen=True)
class LinkPrediction(Task):
    predicts = "links"
    targets = (Links,)
    study_metrics = ("hits@50", "roc_auc")
    criteria = (
        Criterion(
            "hard",
            "roc_auc",
            "hard negatives",
            "the ROC-AUC among nearby pairs",
            "Against hard negatives, where linked and unlinked pairs both lie close, its ROC-AUC "
            "is {:.1%}, and a guess has 50%.",
        ),
    )
    trains_in_id_order = True
    blends = False
    always_refits = True  # held-out edges are the best evidence there is for new ones
    most_resampled = np.inf  # Hits@50 means something else among fewer non-edges

    supervision: LinkSupervision
    test: HeldOutPairs
    hard: HeldOutPairs  # validation edges and non-edges whose ends are close; none if too few
    label: str | None  # a column of labels, which is only kept out of the attributes

    @classmethod
    def build(cls, graph: Graph, question: Question, seed: int) -> Self:
        if question.kind or question.splitting.columns:
            raise SeesawError(
                Message("`task`, `split_time` and `split_groups` are about labels. Leave them out.")
            )
        label = graph.label if question.label is None else graph.column(question.label).name
        # Drawn in the order of the ids, so that the order of a file's rows changes no split.
        rng, order = np.random.default_rng(seed), id_order(graph.ids)
        ordered = reordered(graph, order)
        both_ways = undirected(ordered.adjacency)
        upper = sp.triu(both_ways, format="coo")
        edges = rng.permutation(np.column_stack([upper.row, upper.col]).astype(np.int64))
        if len(edges) < 3:
            raise SeesawError(
                f"Link prediction needs at least 3 edges, and there are {len(edges)}."
            )
        val_size = min(max(len(edges) // 20, 1), _MOST_HELD_OUT // 2)
        test_size = min(max(len(edges) // 10, 1), _MOST_HELD_OUT)
        cuts, sides = [val_size, val_size + test_size], two_sides(both_ways, ordered.sides)
        if sides is not None and np.sum(sides == 0) * np.sum(sides == 1) < len(edges) + cuts[1]:
            sides = None  # as in a star, where no link across is missing
        val, test, train = np.split(edges, cuts)
        unlinked = non_edges(edges, graph.num_nodes, sides, cuts[1], rng)
        val_non, test_non = np.split(unlinked, cuts[:1])
        visible, is_bipartite = only_pairs(both_ways, train), sides is not None
        near = near_non_edges(visible, val, edges, is_bipartite, rng)
        # Edges whose ends are far apart would be told from these by their distance alone.
        close = val[path_counts(visible, val, longer=is_bipartite)[:, 3 * is_bipartite] > 0]
        if min(len(close), len(near)) < _LEAST_HARD:
            close, near = close[:0], near[:0]
        return cls(
            Links(),
            LinkSupervision(
                order[train],
                HeldOutPairs.of(order[val], order[val_non]),
                None if sides is None else sides[np.argsort(order)],
            ),
            Links().checked_metric(question.metric or "hits@50"),
            only_pairs(graph.adjacency, order[train]),
            suspected_labels(graph, label)[0],
            tuple(_notes(graph, len(train), val_size, test_size, is_bipartite)),
            HeldOutPairs.of(order[test], order[test_non]),
            HeldOutPairs.of(order[close], order[near]),
            label,
        )

    @property
    def cases(self) -> Array:
        return np.vstack([self.supervision.val.pairs, self.hard.pairs, self.test.pairs])

    def held_out(self, part: str) -> tuple[Array, Array]:
        parts = [self.supervision.val, self.hard, self.test]
        index = ("val", "hard", "test").index(part)
        start, linked = sum(len(held.linked) for held in parts[:index]), parts[index].linked
        return linked, start + np.arange(len(linked))

    def with_all_labels(self) -> LinkSupervision:
        held = (part.pairs[part.linked] for part in (self.supervision.val, self.test))
        return replace(self.supervision, train=np.vstack([self.supervision.train, *held]))

    def without_held_out(self, seed: int) -> InductiveSplit:
        raise SeesawError(
            Message("`inductive=True` holds out labelled nodes. Leave it out with `links=True`.")
        )

    def leak_warnings(self, graph: Graph) -> list[Note]:
        return suspected_labels(graph, self.label)[1]

    def saved_arrays(
        self, graph: Graph, scores: Array, supervision: Supervision, attributes: Matrix | None
    ) -> dict[str, Matrix | None]:
        sides = self.supervision.sides
        return {"adjacency": graph.adjacency, "attributes": attributes, "sides": sides}

    def stand_in_vectors(self, scores: Array, data: Data) -> Array:
        attributes = degree_profile(data.adjacency) if data.attributes is None else data.attributes
        narrow = attributes @ fit_projection(attributes, 64)
        return np.asarray((narrow + mean_operator(data.adjacency) @ narrow) / 2, np.float32)

    def delivery_seconds(self, threads: int) -> float:
        pairs = suggestions.pairs_to_score(self.adjacency.shape[0], _SUGGESTIONS)
        steps = spreading_steps(self.adjacency.indptr)
        return _SECONDS_PER_PAIR * pairs / threads + _SECONDS_PER_STEP * steps

    def diagnose(self, graph: Graph, scores: Array) -> Diagnosis:
        linked, rows = self.held_out(self.reported_part)
        worst = rows[linked][np.argsort(scores[rows[linked]], kind="stable")[:_MOST_MISTAKES]]
        mistakes = pl.DataFrame(
            {"source": graph.ids[source], "target": graph.ids[target], "score": f"{score:.3f}"}
            for (source, target), score in zip(self.cases[worst], scores[worst], strict=True)
        )
        truth = np.where(linked, "an edge", "no edge")
        return Diagnosis(
            graph.degrees,
            "degree",
            mistakes,
            "Edges that the model least expects",
            "Held-out edges with the lowest scores: surprising, or mistaken.",
            shade_is_skewed=True,
            pairs=pl.DataFrame({"truth": truth, "score": scores[rows]})[chart_sample(len(rows))],
        )

    def correct(self, scores: Array) -> Array:
        linked, rows = self.held_out("test")
        return hits(linked, scores[rows])

    def per_case(self, per_node: Array) -> Array:
        return np.asarray(per_node[self.test.pairs[self.test.linked]].mean(axis=1))

    def study_classes(self, graph: Graph) -> Array:
        if self.label is None:
            return np.full(graph.num_nodes, -1)
        texts, _ = tidied(as_text(graph.column(self.label)), graph.unlabelled)
        return label_codes(texts, ordered_classes(texts))


def _notes(graph: Graph, train: int, val: int, test: int, is_bipartite: bool) -> Iterator[Note]:
    yield Note(
        "task",
        "Predicting links: {train:,} training, {val:,} validation and {test:,} test edges, each "
        "held-out edge with one non-edge. Hits@50 is harder among more non-edges: a guess scores "
        "{val_chance:.1%} on validation and {test_chance:.1%} on test.",
        train=train,
        val=val,
        test=test,
        val_chance=min(50 / (val + 1), 1),
        test_chance=min(50 / (test + 1), 1),
    )
    if is_bipartite:
        yield Note(
            "bipartite-pairs",
            "The graph is bipartite, so only pairs across its two sides are considered.",
        )
    if graph.directed:
        yield Note("undirected-links", "A link is predicted for a pair, without its direction.")
    if val <= 100:
        yield Note(
            "few-held-out", "With so few held-out edges, Hits@50 is easy. Read roc_auc beside it."
        )
