"""Link prediction: unordered pairs split 85/5/10, each held-out edge beside a true non-edge."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, undirected
from seesaw.data.graph import Graph
from seesaw.errors import SeesawError
from seesaw.tasks.metrics import Kind, checked_metric, hits_at_50, roc_auc
from seesaw.tasks.pairs import near_non_edges, non_edges, only_pairs, two_sides

_MOST_HELD_OUT = 50_000


@dataclass(frozen=True)
class HeldOutPairs:
    pairs: Array  # m x 2
    linked: Array


@dataclass(frozen=True)
class LinkSupervision:
    """All that a step learns of a task. There is nothing of the test pairs in it."""

    train: Array
    val: HeldOutPairs
    sides: Array | None = None  # each node's side, if the graph is bipartite
    choices: dict[str, Any] | None = None  # what validation chose before; it is not asked again

    def merit(self, scores: Array) -> float:
        """Hits@50 on the validation pairs, steadied by the AUC: it hangs on one negative."""
        return hits_at_50(self.val.linked, scores) + roc_auc(self.val.linked, scores)


@dataclass(frozen=True)
class LinkTask:
    adjacency: Sparse  # the training edges, the only ones that anything may read
    test: HeldOutPairs
    known: LinkSupervision
    hard: HeldOutPairs  # the validation edges beside non-edges whose ends are close
    notes: tuple[str, ...]
    metric: str = "hits@50"
    kind: Kind = "links"
    unit: float = 1.0

    @property
    def pairs(self) -> Array:
        """All that a model is asked to score."""
        return np.vstack([self.known.val.pairs, self.hard.pairs, self.test.pairs])

    def held_out(self, part: Literal["val", "hard", "test"]) -> tuple[Array, Array]:
        """The truth, and which of a model's scores of `pairs` belong to it."""
        parts = [self.known.val, self.hard, self.test]
        index = ("val", "hard", "test").index(part)
        start, linked = sum(len(held.linked) for held in parts[:index]), parts[index].linked
        return linked, start + np.arange(len(linked))

    def with_all_labels(self) -> LinkSupervision:
        """Every known edge, once every choice is made and the test score is taken."""
        held = (part.pairs[part.linked] for part in (self.known.val, self.test))
        return replace(self.known, train=np.vstack([self.known.train, *held]))


def link_task(graph: Graph, seed: int, metric: str | None = None) -> LinkTask:
    rng, both_ways = np.random.default_rng(seed), undirected(graph.adjacency)
    upper = sp.triu(both_ways, format="coo")
    edges = rng.permutation(np.column_stack([upper.row, upper.col]).astype(np.int64))
    if len(edges) < 3:
        raise SeesawError(f"Link prediction needs at least 3 edges, and there are {len(edges)}.")
    val_size = min(max(len(edges) // 20, 1), _MOST_HELD_OUT // 2)
    test_size = min(max(len(edges) // 10, 1), _MOST_HELD_OUT)
    cuts, sides = [val_size, val_size + test_size], two_sides(both_ways, graph.sides)
    if sides is not None and np.sum(sides == 0) * np.sum(sides == 1) < len(edges) + cuts[1]:
        sides = None  # as in a star, where no link across is missing
    val, test, train = np.split(edges, cuts)
    val_non, test_non = np.split(non_edges(edges, graph.num_nodes, sides, cuts[1], rng), cuts[:1])
    visible = only_pairs(graph.adjacency, train)
    near = near_non_edges(undirected(visible), val, edges, sides is not None, rng)
    notes = [
        f"Predicting links: {len(train):,} training, {val_size:,} validation and {test_size:,} "
        "test edges, each held-out edge with one non-edge. Hits@50 is harder among more non-edges: "
        f"a guess scores {_chance(val_size)} on validation and {_chance(test_size)} on test."
    ]
    if sides is not None:
        notes.append("The graph is bipartite, so only pairs across its two sides are considered.")
    if graph.directed:
        notes.append("A link is predicted for a pair, without its direction.")
    if val_size <= 100:
        notes.append("With so few held-out edges, Hits@50 is easy. Read roc_auc beside it.")
    return LinkTask(
        visible,
        _held_out(test, test_non),
        LinkSupervision(train, _held_out(val, val_non), sides),
        _held_out(val, near if len(near) else val_non),
        tuple(notes),
        checked_metric(metric or "hits@50", "links"),
    )


def _chance(non_edges: int) -> str:
    return f"{min(50 / (non_edges + 1), 1):.1%}"


def _held_out(edges: Array, unlinked: Array) -> HeldOutPairs:
    pairs = np.vstack([edges, unlinked])
    return HeldOutPairs(pairs, np.arange(len(pairs)) < len(edges))
