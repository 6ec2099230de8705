"""Link prediction: unordered pairs split 85/5/10, each held-out edge beside a true non-edge."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, as_csr, row_of_entries, undirected
from seesaw.errors import SeesawError
from seesaw.graph import Graph
from seesaw.tasks.metrics import hits_at_50, ranking_auc


@dataclass(frozen=True)
class HeldOutPairs:
    pairs: Array  # m x 2
    linked: Array


@dataclass(frozen=True)
class LinkSupervision:
    """All that a step learns of a task. There is nothing of the test pairs in it."""

    train: Array
    val: HeldOutPairs

    def merit(self, scores: Array) -> float:
        """Hits@50 on the validation pairs, steadied by the AUC: it hangs on one negative."""
        return hits_at_50(self.val.linked, scores) + ranking_auc(self.val.linked, scores)


@dataclass(frozen=True)
class LinkTask:
    adjacency: Sparse  # the training edges, the only ones that anything may read
    test: HeldOutPairs
    known: LinkSupervision
    notes: tuple[str, ...]

    kind = "links"
    metric = "hits@50"


def link_task(graph: Graph, seed: int) -> LinkTask:
    rng = np.random.default_rng(seed)
    upper = sp.triu(undirected(graph.adjacency), format="coo")
    edges = rng.permutation(np.column_stack([upper.row, upper.col]).astype(np.int64))
    val_size, test_size = len(edges) // 20, len(edges) // 10
    if not val_size:
        raise SeesawError(f"Link prediction needs at least 20 edges, and there are {len(edges)}.")
    cuts = [val_size, val_size + test_size]
    val, test, train = np.split(edges, cuts)
    val_non, test_non = np.split(_non_edges(edges, graph.num_nodes, cuts[1], rng), cuts[:1])

    visible = graph.adjacency.copy()
    stored = np.column_stack([row_of_entries(visible), visible.indices])
    visible.data *= np.isin(_codes(stored, graph.num_nodes), _codes(train, graph.num_nodes))
    notes = [
        f"Predicting links: {len(train):,} training, {val_size:,} validation and {test_size:,} "
        "test edges, each held-out edge with one non-edge."
    ]
    if val_size <= 100:
        notes.append("With so few held-out edges, Hits@50 is easy. Read roc_auc beside it.")
    known = LinkSupervision(train, _held_out(val, val_non))
    return LinkTask(as_csr(visible), _held_out(test, test_non), known, tuple(notes))


def _held_out(edges: Array, non_edges: Array) -> HeldOutPairs:
    return HeldOutPairs(np.vstack([edges, non_edges]), np.arange(2 * len(edges)) < len(edges))


def _codes(pairs: Array, nodes: int) -> Array:
    """One number for each unordered pair."""
    codes: Array = pairs.min(axis=1).astype(np.int64) * nodes + pairs.max(axis=1)
    return codes


def _non_edges(edges: Array, nodes: int, count: int, rng: np.random.Generator) -> Array:
    """Distinct, uniformly drawn pairs that are not edges."""
    possible = nodes * (nodes - 1) // 2
    if possible - len(edges) < count:
        raise SeesawError(
            f"Link prediction needs {count:,} unlinked pairs to score against, and this graph has "
            f"{possible - len(edges):,}. Drop its weakest edges first, or predict a --label."
        )
    taken, found = _codes(edges, nodes), np.empty(0, np.int64)
    while len(found) < count:
        # Enough draws for the share of pairs that is still free, so dense graphs end quickly too.
        draws = 2 * (count - len(found)) * possible // (possible - len(edges) - len(found))
        pairs = rng.integers(nodes, size=(draws, 2))
        found = np.union1d(
            found, np.setdiff1d(_codes(pairs[pairs[:, 0] != pairs[:, 1]], nodes), taken)
        )
    return np.column_stack(np.divmod(rng.choice(found, count, replace=False), nodes))
