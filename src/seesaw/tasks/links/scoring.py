"""Is this pair linked? Each held-out edge stands beside a pair that is none.

On a plain, undirected graph this is the papers' question, with pairs split 85/5/10.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array, Sparse, undirected
from seesaw.data.columns import as_text
from seesaw.data.examples.graphs import PairExamples
from seesaw.data.graph import Graph
from seesaw.data.order import id_order, reordered
from seesaw.data.spellings import tidied
from seesaw.errors import SeesawError
from seesaw.features.attributes import attribute_columns
from seesaw.features.links.known import SOURCE, TARGET, Links, Pairs
from seesaw.features.structure import path_counts
from seesaw.kernels.paths import spreading_steps
from seesaw.notes import Message, Note
from seesaw.tasks.base import Question, StudiedTask
from seesaw.tasks.findings import Criterion
from seesaw.tasks.labels import label_codes, ordered_classes
from seesaw.tasks.links import records
from seesaw.tasks.links.base import label_of, left_out, split_for, target_for, training_supervision
from seesaw.tasks.links.pairs import MOST_HELD_OUT, PairTask, at_most, own_negatives
from seesaw.tasks.links.records import TEST, TRAIN, VAL
from seesaw.tasks.links.splits import LinkSplit, giveaway_warnings, repeats_note
from seesaw.tasks.links.supervision import NO_PAIRS, HeldOutPairs, LinkSupervision
from seesaw.tasks.links.targets import LinkTarget
from seesaw.tasks.links.unordered import near_non_edges, non_edges, only_pairs, two_sides
from seesaw.tasks.metrics import hits

_LEAST_HARD = 20
_DRAWS = 20
_SECONDS_PER_STEP = 6e-9  # to follow a path of two edges, which matters on a dense graph


@dataclass(frozen=True)
class LinkPrediction(PairTask, StudiedTask):
    study_metrics = ("hits@50", "roc_auc")
    targets = (LinkTarget,)
    criteria = (
        Criterion(
            "hard",
            "roc_auc",
            "hard negatives",
            "the ROC-AUC against unlinked pairs that look like links",
            "Against hard negatives, which are unlinked pairs that look like links, its ROC-AUC "
            "is {:.1%}, and a guess has 50%.",
        ),
    )

    @classmethod
    def build(cls, examples: PairExamples, question: Question, seed: int) -> Self:
        graph = examples.graph
        label, rng = label_of(graph, question), np.random.default_rng(seed)
        is_plain = not (graph.dataset or graph.directed or question.relation)
        if question.flattens or (is_plain and question.negatives is None):
            return cls._as_in_the_papers(examples, question, label, rng)
        target, split = split_for(target_for(LinkTarget, graph, label), graph, question, 0.05, rng)
        given, said = own_negatives(question, graph, target, split, rng)
        held = {}
        # Validation has its own random numbers, so that no test edge changes any of its draws.
        rng, for_test = rng.spawn(2)
        for (part, most), own in zip(MOST_HELD_OUT.items(), (rng, for_test), strict=True):
            edges = at_most(replace(split.new_in(part).records, times=None), most, own)
            held[part] = HeldOutPairs.of(
                edges, given.get(part) or negatives_of(edges, split.up_to(part), own)
            )
        val, test = held.values()
        supervision, edges = training_supervision(split), val.examples[val.linked]
        adjacency = records.flattened(supervision.links, graph)
        if split.links.is_unordered:
            known, is_bipartite = split.up_to(VAL).records.ends, split.links.is_bipartite
            hard = _nearby(undirected(adjacency), edges.ends, known, is_bipartite, rng)
        else:
            hard = _plausible(edges, supervision.links, split.up_to(VAL), rng)
        usual = "average_precision" if target.relations[1:] else "hits@50"
        metric = target.checked_metric(question.metric or usual)
        notes = [*_notes(len(supervision.train), val, test, metric), *split.notes, *said]
        notes += [*repeats_note(split), *giveaway_warnings(split, target.relations)]
        return cls(
            examples,
            target,
            replace(supervision, val=val, metric=metric),
            metric,
            adjacency,
            left_out(graph, label),
            tuple(notes),
            split,
            label,
            {"val": val, "hard": hard, "test": test},
        )

    @classmethod
    def _as_in_the_papers(
        cls, examples: PairExamples, question: Question, label: str | None, rng: np.random.Generator
    ) -> Self:
        graph = examples.graph
        # Drawn in the order of the ids, so that the order of a file's rows changes no split.
        ordered = reordered(graph, order := id_order(graph.ids))
        both_ways = undirected(ordered.adjacency)
        upper = sp.triu(both_ways, format="coo")
        edges = rng.permutation(np.column_stack([upper.row, upper.col]).astype(np.int64))
        if len(edges) < 3:
            raise SeesawError(
                f"Link prediction needs at least 3 edges, and there are {len(edges)}."
            )
        val_size = min(max(len(edges) // 20, 1), MOST_HELD_OUT[VAL])
        test_size = min(max(len(edges) // 10, 1), MOST_HELD_OUT[TEST])
        cuts, sides = [val_size, val_size + test_size], two_sides(both_ways, ordered.sides)
        if sides is not None and np.sum(sides == 0) * np.sum(sides == 1) < len(edges) + cuts[1]:
            sides = None  # as in a star, where no link across is missing
        val, test, train = np.split(edges, cuts)
        unlinked = np.split(non_edges(edges, graph.num_nodes, sides, cuts[1], rng), cuts[:1])
        hard = _nearby(only_pairs(both_ways, train), val, edges, sides is not None, rng)
        parts = {
            "val": HeldOutPairs.of(order[val], order[unlinked[0]]),
            "hard": replace(hard, examples=Pairs.of(order[hard.pairs])),
            "test": HeldOutPairs.of(order[test], order[unlinked[1]]),
        }
        sides, leave_out = (
            None if sides is None else sides[np.argsort(order)],
            left_out(graph, label),
        )
        target = LinkTarget(
            has_sides=sides is not None, attributes=attribute_columns(graph.node_table, leave_out)
        )
        links = target.links_of(graph)[0]
        marks = np.full(len(links.records), TRAIN)
        for part, own in ((VAL, val), (TEST, test)):
            held = links.codes(links.oriented(Pairs.of(order[own])))
            marks[np.isin(links.codes(links.records), held)] = part
        split, metric = (
            LinkSplit(links, marks, False, []),
            target.checked_metric(question.metric or "hits@50"),
        )
        stops_by = metric if metric == "average_precision" else "hits@50"
        notes = list(_notes(len(train), parts["val"], parts["test"], metric))
        return cls(
            examples,
            target,
            LinkSupervision(order[train], split.up_to(TRAIN), parts["val"], sides, stops_by),
            metric,
            only_pairs(graph.adjacency, order[train]),
            leave_out,
            (*notes, *_flattening_notes(graph, sides is not None)),
            split,
            label,
            parts,
        )

    def with_all_labels(self) -> LinkSupervision:
        if self.target.relations:
            return super().with_all_labels()
        held = (part.pairs[part.linked] for part in (self.supervision.val, self.test))
        train = np.vstack([self.supervision.train, *held])
        return replace(self.supervision, train=train, links=self.split.links)

    def with_validation_labels(self) -> LinkSupervision | None:
        # A split of Seesaw's own is scored as in the papers, without the validation edges.
        return super().with_validation_labels() if self.split.is_marked else None

    def delivery_seconds(self, threads: int) -> float:
        return _SECONDS_PER_STEP * spreading_steps(self.adjacency.indptr)

    def correct(self, scores: Array) -> Array:
        linked, rows = self.held_out("test")
        return hits(linked, scores[rows])

    def study_classes(self) -> Array:
        graph = self.examples.graph
        if self.label is None:
            return np.full(graph.num_nodes, -1)
        texts, _ = tidied(as_text(graph.column(self.label)), graph.unlabelled)
        return label_codes(texts, ordered_classes(texts))

    def per_example(self, per_node: Array) -> Array:
        return np.asarray(per_node[self.test.pairs[self.test.linked]].mean(axis=1))


def negatives_of(edges: Pairs, links: Links, rng: np.random.Generator) -> Pairs:
    """Return an unlinked pair of the same kinds and relation for each edge, as far as there are.

    Among several relations one end is kept, as most nodes could not be meant at all.
    """
    found, waiting = [edges[:0]], edges
    for _ in range(_DRAWS):
        if len(links.asked) > 1:
            drawn = links.corrupted(waiting, rng.integers(2, size=len(waiting)), rng)
        else:
            drawn = links.corrupted(links.corrupted(waiting, SOURCE, rng), TARGET, rng)
        is_free = links.is_possible(drawn) & ~links.holds(drawn)
        found, waiting = [*found, drawn[is_free]], waiting[~is_free]
    if len(waiting) == len(edges) > 0:
        template = (
            "Nearly every pair is linked, so there are none to score against. Drop the weakest "
            "edges first, or predict a `label`."
        )
        raise SeesawError(Message(template))
    return Pairs.joined(found)


def _nearby(
    visible: Sparse, val: Array, edges: Array, is_bipartite: bool, rng: np.random.Generator
) -> HeldOutPairs:
    """Return validation edges and non-edges whose ends are close, or none if they are too few."""
    near = near_non_edges(visible, val, edges, is_bipartite, rng)
    # Edges whose ends are far apart would be told from these by their distance alone.
    close = val[path_counts(visible, val, longer=is_bipartite)[:, 3 * is_bipartite] > 0]
    return NO_PAIRS if min(len(close), len(near)) < _LEAST_HARD else HeldOutPairs.of(close, near)


def _plausible(edges: Pairs, train: Links, every: Links, rng: np.random.Generator) -> HeldOutPairs:
    """Return the edges beside themselves turned round, or with a usual target of their relation."""
    order = np.argsort(train.records.relations, kind="stable")
    first, last = (
        np.searchsorted(train.records.relations[order], edges.relations, end)
        for end in ("left", "right")
    )
    drawn = order[np.minimum(rng.integers(first, np.maximum(last, first + 1)), len(order) - 1)]
    others = edges.with_ends(TARGET, train.records.ends[drawn, TARGET])
    if every.relations == 1:
        others = Pairs.joined([others, replace(edges, ends=edges.ends[:, ::-1])])
    others = others[every.is_possible(others) & ~every.holds(others)]
    return (
        NO_PAIRS if min(len(edges), len(others)) < _LEAST_HARD else HeldOutPairs.of(edges, others)
    )


def _notes(train: int, val: HeldOutPairs, test: HeldOutPairs, metric: str) -> Iterator[Note]:
    (edges, others), (test_edges, test_others) = (
        (int(part.linked.sum()), int(np.sum(~part.linked))) for part in (val, test)
    )
    if not edges:
        raise SeesawError("Every validation edge repeats a training edge. Hold out some new ones.")
    chance = Message(
        " Hits@50 is harder among more non-edges: a guess scores {val:.1%} on validation and "
        "{test:.1%} on test.",
        val=min(50 / (others + 1), 1),
        test=min(50 / (test_others + 1), 1),
    )
    yield Note(
        "task",
        "Predicting links: {train:,} training, {val:,} validation and {test:,} test edges, against "
        "{others:,} non-edges.{chance}",
        train=train,
        val=edges,
        test=test_edges,
        others=others + test_others,
        chance=chance if metric == "hits@50" else "",
    )
    if others <= 100 and metric == "hits@50":
        yield Note(
            "few-held-out", "With so few held-out edges, Hits@50 is easy. Read roc_auc beside it."
        )


def _flattening_notes(graph: Graph, is_bipartite: bool) -> Iterator[Note]:
    if is_bipartite:
        yield Note(
            "bipartite-pairs",
            "The graph is bipartite, so only pairs across its two sides are considered. To "
            "recommend, choose by the lists themselves, with `metric=ndcg@10`.",
        )
    if graph.directed:
        yield Note("undirected-links", "A link is predicted for a pair, without its direction.")
    if graph.dataset:
        future = " Edges are held out at random, so later ones help to predict earlier ones."
        template = "the studies use the flattened graph, without its types or edge columns.{more}"
        yield Note.warning("flattened", template, more=future * (graph.dataset.times is not None))
