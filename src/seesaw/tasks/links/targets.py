"""What a model of links predicts, and the tables of pairs and of suggestions that it gives."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import ClassVar

import numpy as np
import polars as pl
from scipy.special import expit

from seesaw.arrays import Array, difference, undirected, unique
from seesaw.data.columns import rows_of
from seesaw.data.graph import Graph
from seesaw.errors import SeesawError, a_few, counted, unknown
from seesaw.features.links.known import SOURCE, TARGET, Links, Lists, Pairs
from seesaw.features.links.likeness import PairColumns, unit_rows
from seesaw.features.reduction import fit_projection
from seesaw.notes import Message, Note
from seesaw.tasks.calibration import LogOdds
from seesaw.tasks.links import records, suggestions
from seesaw.tasks.links.asking import bare_ids, read_pairs
from seesaw.tasks.links.splits import no_such_relation
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.links.unordered import two_sides
from seesaw.tasks.metrics import k_of
from seesaw.tasks.supervision import Selection
from seesaw.tasks.target import Server, Target, Wanted

SUGGESTIONS = 10
PAIR_METRICS = ("roc_auc", "hits@50", "average_precision")
_SIDES = ("source", "target")
_POOR_RECALL = 0.9


@dataclass(frozen=True)
class LinkTarget(Target):
    """The chance that a pair is linked, if as many pairs are as in validation."""

    kind = "links"
    metrics: ClassVar[tuple[str, ...]] = PAIR_METRICS
    calibration = LogOdds
    has_labels = False
    has_times: ClassVar[bool] = False

    # The types of edge, with "" for none. Empty if the graph was taken as plain and undirected.
    relations: list[str] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)  # those that are predicted
    has_sides: bool = False  # the two sides of a bipartite graph stand in for kinds
    attributes: list[str] = field(default_factory=list)  # the columns that describe a node
    holds_back_test: bool = False  # edges that are marked test are not known to the model
    has_repeats: bool = False  # a list may hold what its source already has

    @property
    def is_timed(self) -> bool:
        return self.has_times

    @property
    def _lists_every_node(self) -> bool:
        return not self.relations or (self.kind == LinkTarget.kind and self.has_sides)

    def checked_metric(self, name: str) -> str:
        """Return the name of any metric of links, which may be that of another question."""
        if not (k_of(name := name.lower()) or name in (*PAIR_METRICS, "mrr")):
            known = *PAIR_METRICS, *RankingTarget.metrics
            raise unknown("metric", name, known, " for links, where any number may follow the @")
        return name

    def links_of(self, graph: Graph) -> tuple[Links, Array]:
        """Return the graph's records as this model reads them, and the mark of each."""
        sides = two_sides(undirected(graph.adjacency), graph.sides) if self.has_sides else None
        if self.relations:
            is_untyped = len(self.relations) == 1 and not (graph.directed or self.has_times)
            links, marks = records.read_links(
                graph, self.relations, sides, may_be_symmetric=is_untyped
            )
        else:
            links = records.unordered_links(undirected(graph.adjacency), sides)
            marks = np.full(len(links.records), records.BLANK)
        return self._completed(links, records.attributes_known_at(graph, self.attributes)), marks

    def _completed(self, links: Links, known_at: Array | None) -> Links:
        asked = rows_of(pl.Series(self.asked), self.relations) if self.asked else links.asked
        links = replace(links, asked=asked, is_timed=self.has_times, known_at=known_at)
        return replace(links, has_repeats=self.has_repeats)

    def known_part(self, graph: Graph) -> Graph:
        if not self.holds_back_test:
            return graph
        links, marks = self.links_of(graph)
        return replace(graph, adjacency=records.flattened(links[marks != records.TEST], graph))

    def supervision(self, server: Server) -> LinkSupervision:
        arrays, graph = server.saved.arrays, server.graph
        if graph is not None:
            if self.has_times and records.dataset_of(graph).times is None:
                template = "The model reads times, and this graph has none. Name its `edge_time`."
                raise SeesawError(Message(template))
            # An earlier model says only by its arrays that its graph was bipartite.
            links, marks = replace(self, has_sides=self.has_sides or "sides" in arrays).links_of(
                graph
            )
            links = links[marks != records.TEST] if self.holds_back_test else links
            if self.has_sides and not links.is_bipartite:
                template = (
                    "the model learned on a graph with two sides, and this one has links within a "
                    "side, so any two nodes count as a possible link."
                )
                server.runtime.progress.note(Note.warning("no-sides", template))
        else:
            if self.relations:
                links = records.from_arrays(arrays)
            else:
                links = records.unordered_links(
                    undirected(arrays["adjacency"]), arrays.get("sides")
                )
            links = self._completed(links, arrays.get("link_described"))
        return LinkSupervision(np.empty((0, 2), np.int64), links)

    def shown(self, scores: Array) -> Array:
        return np.asarray(expit(scores.astype(np.float64)))

    def predictions(self, server: Server, wanted: Wanted) -> pl.DataFrame:
        if wanted.top is not None and (wanted.top < 1 or wanted.pairs is not None):
            raise SeesawError(Message("Give either `pairs`, or `top` with a number of 1 or more."))
        if wanted.side is not None and wanted.pairs is not None:
            raise SeesawError(
                Message("`side` says who gets the `top` links. Leave it out with `pairs`.")
            )
        if wanted.side not in (None, *_SIDES):
            raise unknown("side", str(wanted.side), _SIDES)
        if wanted.relation is not None and wanted.relation not in self.asked:
            raise no_such_relation(wanted.relation, self.asked)
        supervision = server.supervision
        assert isinstance(supervision, LinkSupervision)
        answer = self._suggested if wanted.pairs is None else self._scored
        table, ends = answer(server, supervision, wanted)
        if server.origin is None:
            return table
        is_new = np.append(server.origin < 0, True)[np.minimum(ends, len(server.ids))]
        return table.with_columns(new=is_new[:, 0] | is_new[:, 1])

    def _scored(
        self, server: Server, supervision: LinkSupervision, wanted: Wanted
    ) -> tuple[pl.DataFrame, Array]:
        links, names = supervision.links, self.relations or [""]
        asked = read_pairs(
            wanted.pairs, server.ids, server.saved.reading, links, names, wanted.relation
        )
        pairs, times = asked.pairs, links.records.times
        if len(others := difference(pairs.relations, links.asked)):
            raise no_such_relation(names[others[0]], self.asked)
        if not self.has_times:
            asked.refuse_strangers()
            if times is not None and pairs.times is not None and pairs.times.min() <= times.max():
                raise SeesawError(
                    Message(
                        "This model ranks as of the end of its log, so it cannot score a pair at "
                        "an earlier time. Leave the times out, or train it with "
                        "`metric=average_precision`."
                    )
                )
        elif len(asked.strangers):
            template = "The graph lacks {nodes}, which are scored as having no history: {ids}."
            nodes, ids = counted(len(asked.strangers), "node"), a_few(asked.strangers, 3)
            server.runtime.progress.note(Note("strangers", template, nodes=nodes, ids=ids))
            links = records.with_strangers(links, len(asked.strangers))
        if self.has_times and times is not None and pairs.times is not None:
            server.require_history(times, pairs.times[np.isfinite(pairs.times)].max(initial=0))
        is_same = links is supervision.links
        predictor = server.predictor(None if is_same else replace(supervision, links=links))
        scores = self.shown(predictor(pairs if self.relations else pairs.ends))
        if self.relations and not self.has_times:
            scores *= links.is_possible(links.oriented(pairs))
        return asked.written.with_columns(score=scores), pairs.ends

    def selection_of(
        self, server: Server, node: int, to: int | None, relation: str | None
    ) -> Selection:
        """Return one link as a predictor takes it. Without `to`, it is the best suggestion."""
        assert server.supervision is not None and server.supervision.known_links is not None
        links, threads = server.supervision.known_links, server.runtime.threads
        if relation is None and self.asked[1:]:
            template = (
                "The model predicts several types of link. Name one with `relation`: {names}."
            )
            raise SeesawError(Message(template, names=a_few(self.asked)))
        if relation is not None and relation not in self.asked:
            raise no_such_relation(relation, self.asked)
        number = int(links.asked[0]) if relation is None else self.relations.index(relation)
        if to is None:
            anchors = np.array([node])
            lists = Lists(
                number, SOURCE if links.fits(number, SOURCE, anchors) else TARGET, anchors
            )
            pairs = suggestions.exact(server.predictor(), links, lists, 1, threads).flat()[0]
        else:
            pairs = links.oriented(Pairs(np.array([[node, to]]), np.array([number])))
        if not (len(pairs) and links.is_possible(pairs).all()):
            raise SeesawError(
                Message("No such link is possible. Name other nodes with `node` and `to`.")
            )
        return pairs if self.relations else pairs.ends

    def lists_of(self, links: Links, side: str | None, relation: str | None) -> list[Lists]:
        """Return whose lists are made, and under which relations."""
        sides = [TARGET if side == "target" else SOURCE]
        if side is None and self._lists_every_node and links.is_bipartite:
            sides.append(TARGET)
        numbers = links.asked.tolist() if relation is None else [self.relations.index(relation)]
        found: list[Lists] = []
        for number, own in ((number, own) for number in numbers for own in sides):
            anchors = links.candidates(number, own)
            if numbers[1:]:
                anchors = unique(links.of_relation(number).records.ends[:, own])
            elif found:
                anchors = difference(anchors, found[0].anchors)
            found.append(Lists(number, own, anchors))
        return [lists for lists in found if len(lists.anchors)]

    def _suggested(
        self, server: Server, supervision: LinkSupervision, wanted: Wanted
    ) -> tuple[pl.DataFrame, Array]:
        links, top, threads = supervision.links, wanted.top or SUGGESTIONS, server.runtime.threads
        predictor, views, found = server.predictor(), cache(lambda: _views(server)), []
        if wanted.anchors is None:
            asked = self.lists_of(links, wanted.side, wanted.relation)
        else:
            (nodes, relations), side = wanted.anchors, _SIDES.index(str(wanted.side))
            fits = links.fits(relations, side, nodes)
            numbers = unique(relations[fits]).tolist()
            asked = [Lists(r, side, unique(nodes[fits & (relations == r)])) for r in numbers]
        for lists in asked:
            cells = len(lists.anchors) * len(links.candidates(lists.relation, 1 - lists.side))
            if server.scores_lists and cells <= suggestions.MOST_CELLS:
                found.append(suggestions.exact(predictor, links, lists, top, threads))
            else:
                found.append(suggestions.searched(predictor, links, lists, top, threads, views))
        parts, scores, anchors = [Pairs.of(np.empty((0, 2), np.int64))], [np.empty(0)], []
        for each in found:
            pairs, own = each.flat()
            anchors.append(pairs.ends[:, each.lists.side])
            if wanted.side is None and each.lists.side == TARGET:  # each node is named first
                pairs = replace(pairs, ends=pairs.ends[:, ::-1])
            parts, scores = [*parts, pairs], [*scores, own]
        for note in _notes(found, top):
            server.runtime.progress.note(note)
        places = np.argsort(server.given_order)[np.concatenate([*anchors, np.empty(0, int)])]
        pairs = Pairs.joined(parts)[order := np.argsort(places, kind="stable")]
        is_bare = bool(wanted.side) or not self._lists_every_node
        table = self._written(server, links, pairs, is_bare=is_bare)
        return table.with_columns(score=self.shown(np.concatenate(scores)[order])), pairs.ends

    def _written(
        self, server: Server, links: Links, pairs: Pairs, *, is_bare: bool
    ) -> pl.DataFrame:
        """Name the pairs' ends, without their kinds if the relation and the side tell those."""
        ids = pl.Series(server.ids)
        if is_bare and links.allowed[links.asked].sum(axis=2).max() == 1:
            ids = bare_ids(server.ids, server.saved.reading)
        columns = {name: ids.gather(side) for name, side in zip(_SIDES, pairs.ends.T, strict=True)}
        if self.relations[1:]:
            name = server.saved.reading.edge_type
            name = "type" if name in (None, "score", "new", *_SIDES) else name
            columns[str(name)] = pl.Series(self.relations).gather(pairs.relations)
        return pl.DataFrame(columns)


@dataclass(frozen=True)
class RankingTarget(LinkTarget):
    """An order of the candidates. A score says only which of two links is the likelier."""

    kind = "ranking"
    makes_lists = True
    metrics = ("ndcg@10", "recall@10", "mrr")

    def shown(self, scores: Array) -> Array:
        # The logistic function would round the best scores to 1, and so lose their order.
        return np.asarray(0.5 + np.arctan(scores.astype(np.float64)) / np.pi)


@dataclass(frozen=True)
class NextLinkTarget(LinkTarget):
    """The chance that a source's event at a cutoff goes to this target, and not to another."""

    kind = "next links"
    metrics = ("average_precision", "roc_auc", "hits@50")
    has_times = True


def _views(server: Server) -> list[Array]:
    """Return vectors of the nodes in which those that a model would link may be alike."""
    data, vectors = server.data, server.predicting_vectors()
    attributes = (
        None if data.attributes is None else data.attributes @ fit_projection(data.attributes, 128)
    )
    views = PairColumns(data.adjacency, attributes).views
    return views if vectors is None else [*views, unit_rows(vectors)]


def _notes(found: list[suggestions.Suggestions], top: int) -> list[Note]:
    if not any(np.any(each.others >= 0) for each in found):
        return [Note.warning("no-suggestions", "this graph has no unlinked pair to suggest.")]
    if not (measured := [each for each in found if each.recall is not None]):
        return []
    sizes = [len(each.others) for each in measured]
    recall = float(np.average([each.recall or 0 for each in measured], weights=sizes))
    template = (
        "{opening} pairs are too many for this model to score, so its lists come from candidates. "
        "Of {lists} that were also scored in full, they hold {recall:.1%} of the top {top}."
    )
    make, opening = (Note.warning, "the") if recall < _POOR_RECALL else (Note, "The")
    lists = counted(sum(each.sampled for each in measured), "list")
    return [
        make("candidate-recall", template, opening=opening, lists=lists, recall=recall, top=top)
    ]
