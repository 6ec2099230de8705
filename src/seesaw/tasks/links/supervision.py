"""What training may know of a question about links."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import numpy as np

from seesaw.arrays import Array
from seesaw.features.links.known import Links, Pairs
from seesaw.features.links.scorers import LinkScorer, pair_by_pair
from seesaw.nn.settings import Architecture
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.links.queries import Queries
from seesaw.tasks.links.unordered import random_pairs
from seesaw.tasks.metrics import METRICS, roc_auc
from seesaw.tasks.supervision import Predictor, Supervision

if TYPE_CHECKING:
    from torch import Tensor

    from seesaw.nn.batching import FullGraph
    from seesaw.nn.heads import LinkHead
    from seesaw.nn.network import Network
    from seesaw.nn.objectives.supervised import LinkLoss


# At random, the latest of all, a share of each source's latest, or each source's very last.
Holdout: TypeAlias = Literal["random", "latest", "latest of each", "last"]


@dataclass(frozen=True)
class HeldOutPairs:
    """Edges, and then pairs that are none."""

    examples: Pairs
    linked: Array

    @classmethod
    def of(cls, edges: Array | Pairs, unlinked: Array | Pairs) -> Self:
        examples = Pairs.joined([Pairs.of(edges), Pairs.of(unlinked)])
        return cls(examples, np.arange(len(examples)) < len(edges))

    @property
    def pairs(self) -> Array:
        return self.examples.ends

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, examples=self.examples[rows], linked=self.linked[rows])


NO_PAIRS = HeldOutPairs.of(*[np.empty((0, 2), np.int64)] * 2)


@dataclass(frozen=True)
class LinkSupervision(Supervision):
    """`train` holds the ends of the links to learn from, and `links` all that may be read."""

    decoder = Architecture(layers=0)  # the head is an MLP already
    is_batched_by_node = False

    links: Links
    val: HeldOutPairs = NO_PAIRS
    sides: Array | None = None  # each node's side, if the graph is bipartite
    metric: str = "hits@50"  # of the validation pairs
    queries: Queries | None = None  # for validation, if lists are what is judged
    # How the held-out links were chosen, so that a method can hide its own in the same way.
    holds_out: Holdout = "random"
    learned: Array | None = None  # if pairs have cutoffs: the records that are not just history

    @property
    def known_links(self) -> Links:
        return self.links

    def judge(self, scorer: LinkScorer, runtime: Runtime) -> float:
        """Return how good a model is on validation, by its lists if those are asked for."""
        if self.queries is None:
            return self.validation_score(scorer(self.val.examples))
        unhurried = replace(runtime, deadline=None)
        return float(self.queries.scored(scorer, self.links, unhurried)[:, 0].mean())

    def validation_score(self, scores: Array) -> float:
        # Hits@50 hangs on one negative, so the AUC steadies it.
        linked = self.val.linked
        return METRICS[self.metric].measure(linked, scores) + roc_auc(linked, scores)

    def negatives(self, count: int, rng: np.random.Generator) -> Array:
        links = self.links
        if links.is_unordered:
            return random_pairs(links.nodes, self.sides, count, rng)
        edges = Pairs.of(self.train[rng.integers(len(self.train), size=count)])
        return links.corrupted(edges, rng.integers(2, size=count), rng).ends

    def loss(
        self, network: "Network", batching: "FullGraph", rng: np.random.Generator
    ) -> "LinkLoss":
        from seesaw.nn.objectives.supervised import LinkLoss

        return LinkLoss(
            network,
            batching,
            rng,
            edges=self.train,
            negatives=self.negatives,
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
        some = self.val[np.random.default_rng(0).permutation(len(self.val.pairs))[: most // 2]]
        nodes, rows = np.unique(some.pairs, return_inverse=True)
        return nodes, replace(self, val=replace(some, examples=Pairs.of(rows.reshape(-1, 2))))

    def predictor(self, vectors: Array | None, network: Bundle) -> Predictor:
        import torch

        from seesaw.nn.training import restored

        given = torch.as_tensor(np.asarray(vectors))
        head = restored(lambda: self.head(given.shape[1]), network.group("head"))
        head.requires_grad_(False)
        return pair_by_pair(self.links, lambda pairs: head.scores(given, pairs.ends))
