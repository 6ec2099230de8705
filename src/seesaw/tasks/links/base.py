"""What every question about links shares: its records, their split, and training again on more."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, Sparse, undirected
from seesaw.data.dataset import ALWAYS
from seesaw.data.examples.graphs import PairExamples
from seesaw.data.graph import Graph
from seesaw.errors import SeesawError, a_few
from seesaw.features.attributes import attribute_columns
from seesaw.features.data import Data
from seesaw.features.links.known import TARGET, Links, Pairs
from seesaw.features.reduction import fit_projection
from seesaw.features.structure import degree_profile, mean_operator
from seesaw.notes import Message, Note
from seesaw.numerals import written
from seesaw.runtime import Runtime
from seesaw.tasks.base import InductiveSplit, Question, Task
from seesaw.tasks.findings import Contest, Diagnosis
from seesaw.tasks.leaks import suspected_labels, totals
from seesaw.tasks.links import records, suggestions
from seesaw.tasks.links.records import TEST, TRAIN, VAL
from seesaw.tasks.links.splits import LinkSplit, repeat_share, split_by_windows, split_links
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.links.targets import SUGGESTIONS, LinkTarget
from seesaw.tasks.links.unordered import two_sides
from seesaw.tasks.supervision import Predictor, Selection, Supervision

MOST_MISTAKES = 15
_TYPICAL = 200
_FEW_REPEATS = 0.1  # of the links, up to which lists leave them out
SECONDS_PER_CELL = 3e-9  # of a list


@dataclass(frozen=True)
class LinkTask(Task):
    stacks_scores = True
    # Whether the mean of several seeds' scores is what the mean of those models scores.
    averages_seeds: ClassVar[bool] = True

    examples: PairExamples
    target: LinkTarget
    supervision: LinkSupervision
    split: LinkSplit
    label: str | None  # a column of labels, which is only kept out of the attributes

    @property
    def always_refits(self) -> bool:
        """Held-out links are the best evidence for new ones, but the user's test stays theirs."""
        return not self.split.has_marked_test

    @property
    def most_members(self) -> int:
        """Each member adds its time to every list, so a large graph gets fewer."""
        cells = self.suggested_pairs(is_exact=True)
        return 4 if cells < 5e8 and self.split.links.nodes < 100_000 else 2 if cells < 2e9 else 1

    @abstractmethod
    def contest(
        self, scores: list[Array], predictors: Callable[[], list[Predictor]], runtime: Runtime
    ) -> Contest:
        """Return what a sum of these models is judged on, given their `scores`."""

    @abstractmethod
    def serving_seconds(self, scoring: float, *, scores_lists: bool) -> float:
        """Estimate the time of a model's delivered predictions, from that of scoring a trial."""

    def unsampled(self) -> Self | None:
        """Return the task with all its test examples, if trials are scored on a sample of them."""
        return None

    def history_of_the_test(self) -> Supervision | None:
        """Return what the delivered model will read, if that is more than it was trained on."""
        return None

    def typical_examples(self) -> Selection:
        """Return some known links, and as many pairs with a random target."""
        links, rng = self.split.links, np.random.default_rng(0)
        rows = np.flatnonzero(np.isin(links.records.relations, links.asked))
        known = links.records[rng.permutation(rows)[:_TYPICAL]]
        pairs = Pairs.joined([known, links.corrupted(known, TARGET, rng)])
        return pairs if self.target.relations else pairs.ends

    def scored_times(self) -> tuple[Array, Array] | None:
        times = self.split.links.records.times
        if times is None or self.until is None:
            return None
        return times[times > ALWAYS], times[self.split.parts == TEST]

    def in_period(self, question: Question, start: float, end: float) -> Self:
        return self.build(self.examples, replace(question, period=(start, end), negatives=None), 0)

    def with_all_labels(self) -> LinkSupervision:
        return self._learning(TEST)

    def with_validation_labels(self) -> LinkSupervision | None:
        return self._learning(VAL) if self.reported_part == "test" else None

    def _learning(self, part: int) -> LinkSupervision:
        links = self.split.up_to(part)
        return replace(self.supervision, train=ends_to_learn(links), links=links)

    def adjacency_for(self, supervision: Supervision) -> Sparse:
        links, graph = supervision.known_links, self.examples.graph
        if links is None or len(links.records) == len(self.split.parts):
            return graph.adjacency
        return records.flattened(links, graph)

    def delivered_target(self, *, has_learned_all: bool) -> LinkTarget:
        holds_back = self.split.has_marked_test and not (has_learned_all or self.target.is_timed)
        return replace(self.target, holds_back_test=holds_back)

    def without_held_out(self, seed: int) -> InductiveSplit:
        raise SeesawError(
            Message("`inductive=True` holds out labelled nodes. Leave it out with `links=True`.")
        )

    def leaks(self) -> list[Note]:
        later = [] if self.split.links.records.times is None else totals(self.examples.graph)
        return suspected_labels(self.examples.entities, self.label)[1] + later

    def saved_arrays(
        self, scores: Array, supervision: Supervision, attributes: Matrix | None
    ) -> dict[str, Matrix | None]:
        graph = self.examples.graph
        links, arrays = self.split.links, {"attributes": attributes, "adjacency": graph.adjacency}
        if not self.target.relations:
            return arrays | {"sides": self.supervision.sides, "link_described": links.known_at}
        learned = supervision.known_links
        has_learned_all = learned is not None and len(learned.records) == len(links.records)
        if self.delivered_target(has_learned_all=has_learned_all).holds_back_test:
            links = self.split.up_to(VAL)
        return arrays | records.as_arrays(links) | {"adjacency": records.flattened(links, graph)}

    def stand_in_vectors(self, scores: Array, data: Data) -> Array:
        attributes = degree_profile(data.adjacency) if data.attributes is None else data.attributes
        narrow = attributes @ fit_projection(attributes, 64)
        return np.asarray((narrow + mean_operator(data.adjacency) @ narrow) / 2, np.float32)

    def suggested_pairs(self, *, is_exact: bool) -> int:
        """Estimate how many pairs are scored for the delivered suggestions."""
        links, count = self.split.links, 0
        for lists in self.target.lists_of(links, None, None):
            size = len(lists.anchors), len(links.candidates(lists.relation, 1 - lists.side))
            count += (
                size[0] * size[1]
                if is_exact and size[0] * size[1] <= suggestions.MOST_CELLS
                else suggestions.pairs_to_score(*size, SUGGESTIONS)
            )
        return count

    @abstractmethod
    def _held_out_links(self, scores: Array) -> tuple[Pairs, Array]:
        """Return the reported part's links, and for each a number that is low if it was missed."""

    def _least_expected(self, scores: Array) -> tuple[Pairs, Array]:
        """Return the links that were missed worst, each once, though both its ends may ask."""
        pairs, values = self._held_out_links(scores)
        order = np.argsort(values, kind="stable")
        firsts = np.unique(self.split.links.codes(pairs[order]), return_index=True)[1]
        worst = order[np.sort(firsts)[:MOST_MISTAKES]]
        return pairs[worst], values[worst]

    def diagnose(self, scores: Array) -> Diagnosis:
        (pairs, scores), graph = self._least_expected(scores), self.examples.graph
        ids = pl.Series(graph.ids)
        columns = {"source": ids[pairs.ends[:, 0]], "target": ids[pairs.ends[:, 1]]}
        if self.target.relations[1:]:
            columns["type"] = pl.Series(self.target.relations)[pairs.relations]
        return Diagnosis(
            graph.degrees,
            "degree",
            pl.DataFrame(
                columns | {"score": pl.Series([written(s, 3) for s in scores], dtype=pl.String)}
            ),
            "Edges that the model least expects",
            "Held-out edges with the lowest scores: surprising, or mistaken.",
            shade_is_skewed=True,
        )


def ends_to_learn(links: Links) -> Array:
    """Return the ends of each link of the relations that are asked, once."""
    own = links.records[np.isin(links.records.relations, links.asked)]
    return np.asarray(own.ends[np.unique(links.codes(own), return_index=True)[1]])


def label_of(graph: Graph, question: Question) -> str | None:
    if question.kind or question.splitting.columns:
        raise SeesawError(
            Message("`task`, `split_time` and `split_groups` are about labels. Leave them out.")
        )
    return graph.label if question.label is None else graph.column(question.label).name


def left_out(graph: Graph, label: str | None) -> list[str]:
    return [*suspected_labels(graph.node_table, label)[0], *records.kind_columns(graph)]


def target_for(kind: Callable[..., LinkTarget], graph: Graph, label: str | None) -> LinkTarget:
    """Return the target that reads this graph's types, kinds and direction."""
    names = records.relation_names(graph)
    has_kinds = graph.dataset is not None and graph.dataset.node_types.n_unique() > 1
    is_open = not (has_kinds or names[1:]) and (
        graph.sides is not None or not (graph.directed or graph.dataset)
    )
    has_sides = is_open and two_sides(undirected(graph.adjacency), graph.sides) is not None
    attributes = attribute_columns(graph.node_table, left_out(graph, label))
    return kind(relations=names, has_sides=has_sides, attributes=attributes)


def split_for(
    target: LinkTarget, graph: Graph, question: Question, val_share: float, rng: np.random.Generator
) -> tuple[LinkTarget, LinkSplit]:
    """Return the target with the relations that are asked, and the split with its notes."""
    links, marks = target.links_of(graph)
    if question.period and (times := links.records.times) is not None:
        start, end = question.period
        links, marks = links[times < end], np.where(times < start, TRAIN, TEST)[times < end]
    repeats, said = _repeats(links, question) if target.relations else (False, [])
    links, target = replace(links, has_repeats=repeats), replace(target, has_repeats=repeats)
    if question.answers:
        split, said = split_by_windows(links, question.answers), []
    else:
        split = split_links(links, marks, target.relations, question, val_share, rng)
    target = replace(target, asked=[target.relations[number] for number in split.links.asked])
    return target, replace(split, notes=[*split.notes, *said, *_notes(graph, target, split)])


def _repeats(links: Links, question: Question) -> tuple[bool, list[Note]]:
    """Return whether a list may hold what its source has. Unless the user says, the log decides."""
    if links.records.times is None or not len(links.records):
        if question.repeats:
            raise SeesawError(Message("`repeats` needs the links' times. Name their `edge_time`."))
        return False, []
    share = repeat_share(links)
    repeats = share > _FEW_REPEATS if question.repeats is None else question.repeats
    template = (
        "Of the later links, {share:.0%} repeat an earlier one. Lists {do} what their source "
        "already has, and `repeats` says otherwise."
    )
    note = Note("repeats", template, share=share, do="may hold" if repeats else "leave out")
    return repeats, [note] * bool(share or repeats)


def training_supervision(split: LinkSplit) -> LinkSupervision:
    links = split.up_to(TRAIN)
    is_sided = links.is_unordered and links.is_bipartite
    is_target = links.fits(0, 1, np.arange(links.nodes)).astype(np.int8)
    is_source = links.fits(0, 0, np.arange(links.nodes))
    sides = np.where(is_source != is_target, is_target, -1).astype(np.int8) if is_sided else None
    return LinkSupervision(ends_to_learn(links), links, sides=sides, holds_out=split.holds_out)


def until_of(split: LinkSplit) -> float | None:
    """Return the time just after the last training record, if the split is by time."""
    times = split.up_to(TRAIN).records.times
    is_by_time = times is not None and split.holds_out == "latest"
    return float(np.nextafter(times.max(), np.inf)) if times is not None and is_by_time else None


def _notes(graph: Graph, target: LinkTarget, split: LinkSplit) -> Iterator[Note]:
    if target.relations[1:] and not target.asked[1:]:
        template = "Only links of the type {name!r} are predicted. The other types are inputs."
        yield Note("one-relation", template, name=target.asked[0])
    if split.has_marked_test:
        yield Note(
            "marked-test",
            "The edges marked test train nothing{more}. `refit=True` learns from them too.",
            more="" if target.is_timed else ", so the suggestions may name them",
        )
    used = records.value_column(graph)
    if used:
        yield Note("confidence", "Column {name!r} counts as each edge's strength.", name=used)
    if graph.dataset and (unused := [name for name in graph.dataset.roles if name != used]):
        template = "models of links read one number of each edge, so they ignore {names}."
        yield Note.warning("unused-edge-columns", template, names=a_few(unused))
