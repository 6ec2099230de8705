"""Parting the records of links into training, validation and test, and finding leaks across."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from seesaw.arrays import Array, unique
from seesaw.data.dataset import ALWAYS
from seesaw.data.questions.lists import Answers
from seesaw.data.times import in_order
from seesaw.errors import SeesawError, a_few, counted, unknown
from seesaw.features.links.known import SOURCE, Links
from seesaw.notes import Message, Note
from seesaw.tasks.base import Question
from seesaw.tasks.links.records import BLANK, TEST, TRAIN, VAL
from seesaw.tasks.links.supervision import Holdout

_GIVEN_AWAY = 0.8  # of a relation's links, for another to count as its inverse or copy
_LEAST_TO_SUSPECT = 10
_MOSTLY = 0.9
_LAST = Note(
    "split",
    "Each source's last link tests, and the one before it validates. Other sources' later links "
    "are trained on, so a split by time says better what the future will score.",
)
_RULE = ["own", "other", "is_inverse"]


@dataclass(frozen=True)
class LinkSplit:
    links: Links  # every record
    parts: Array  # of each
    is_marked: bool  # by the user
    notes: list[Note]

    @property
    def has_marked_test(self) -> bool:
        return self.is_marked and bool(np.any(self.parts == TEST))

    def up_to(self, part: int) -> Links:
        return self.links[self.parts <= part]

    def new_in(self, part: int) -> Links:
        """Return the part's links that are asked about and may be suggested, each once."""
        own = self.links[
            (self.parts == part) & np.isin(self.links.records.relations, self.links.asked)
        ]
        own = own[np.sort(np.unique(own.codes(own.records), return_index=True)[1])]
        return own[self.up_to(part - 1).is_new(own.records)]

    @cached_property
    def holds_out(self) -> Holdout:
        is_asked = np.isin(self.links.records.relations, self.links.asked)
        train, val = (self.links.records[is_asked & (self.parts == part)] for part in (TRAIN, VAL))
        if train.times is None or val.times is None:
            return "random"
        if np.mean(val.times >= train.times.max()) > _MOSTLY:
            return "latest"
        last = np.full(self.links.nodes, ALWAYS)
        np.maximum.at(last, train.ends[:, 0], train.times)
        is_later = np.mean(val.times >= last[val.ends[:, 0]]) > _MOSTLY
        occasions = np.unique(np.column_stack([val.ends[:, 0], val.times]), axis=0)
        is_single = len(occasions) == len(unique(occasions[:, 0]))
        return ("last" if is_single else "latest of each") if is_later else "random"


def split_links(
    links: Links,
    marks: Array,
    names: list[str],
    question: Question,
    val_share: float,
    rng: np.random.Generator,
) -> LinkSplit:
    """Follow the user's marks, or else the times, or else draw. Only its `relation` is held out."""
    relations, times, relation = links.records.relations, links.records.times, question.relation
    if relation is not None and relation not in names:
        raise no_such_relation(relation, names)
    is_open = relations == names.index(relation) if relation else np.ones(len(marks), bool)
    is_marked, parts, notes = (
        bool(np.any(marks != BLANK)),
        np.where(marks == BLANK, TRAIN, marks),
        [],
    )
    if times is not None and not is_marked:
        is_open &= times > ALWAYS
    if blanks := int(np.sum(marks == BLANK)) * is_marked:
        template = "{edges} with a blank in the split are used in training."
        notes.append(Note("split-blanks", template, edges=counted(blanks, "edge")))
    if question.holdout:
        _require_sequences(links, question.holdout, is_marked=is_marked)
        parts[is_open], notes = _last_held_out(links[is_open]), [_LAST]
    elif not np.any((parts == VAL) & is_open):
        if np.any(is_open & (parts == TEST)):
            is_open &= np.isin(relations, relations[parts == TEST])
        rows = np.flatnonzero(is_open & (parts == TRAIN))
        parts[rows] = _drawn(links[rows], val_share, rng, has_test=not is_marked)
        notes.append(_drawn_note(times is not None, is_marked, val_share))
        if times is None and not (is_marked or links.is_unordered):
            notes += _hold_twins_together(links, parts, is_open)
    held = unique(relations[is_open & (parts > TRAIN)])
    links = replace(links, asked=held if len(held) == 1 else links.asked)
    split = LinkSplit(links, parts, is_marked, notes)
    if not np.any(is_open & (parts == TRAIN)) or not np.any(is_open & (parts == VAL)):
        raise SeesawError(
            Message(
                "Link prediction needs edges to train on and edges to validate on, and there are "
                "{train:,} and {val:,}. Give more, at more than one time if they have an "
                "`edge_time`, and check any `edge_split`.",
                train=int(np.sum(is_open & (parts == TRAIN))),
                val=int(np.sum(is_open & (parts == VAL))),
            )
        )
    if times is not None and len(held) == 1 and split.holds_out == "latest":
        # What other relations tell of a later period is as much the future as its own links.
        starts = [times[is_open & (parts >= part)].min(initial=np.inf) for part in (VAL, TEST)]
        is_input = (relations != held[0]) & (parts == TRAIN)
        parts[is_input] = np.searchsorted(starts, times[is_input], "right")
    return split


def split_by_windows(links: Links, answers: Answers) -> LinkSplit:
    """The last window tests, and the one before it validates."""
    times, starts = cast(Array, links.records.times), answers.cutoffs[-2:]
    links, parts = (
        links[times < answers.end],
        starts.searchsorted(times[times < answers.end], "right"),
    )
    if len(starts) < 2 or not all(np.any(parts == part) for part in (TRAIN, VAL)):
        template = "Lists need choices in two windows, and before them. Give a shorter `horizon`."
        raise SeesawError(Message(template))
    return LinkSplit(links, parts, False, [])


def _require_sequences(links: Links, holdout: str, *, is_marked: bool) -> None:
    if holdout != "last":
        raise unknown("holdout", holdout, ["last"])
    if is_marked:
        raise SeesawError(Message("`holdout` and `edge_split` both split the links. Give one."))
    if links.records.times is None or links.is_symmetric:
        raise SeesawError(
            Message(
                "`holdout` needs each source's links in order. Name their time or position as "
                "`edge_time`, and add `directed=True` or `bipartite=True`."
            )
        )


def _last_held_out(links: Links) -> Array:
    """Links at one time stay together, and a source with under three times only trains."""
    turns, sources = links.turns_from_the_end(), links.records.ends[:, SOURCE]
    is_long = np.isin(sources, sources[turns > 1])
    return np.where(is_long, np.maximum(TEST - turns, TRAIN), TRAIN)


def repeat_share(links: Links) -> float:
    """Return the share of a log's later half of links that their source has had before."""
    frame = pl.DataFrame({"link": links.codes(links.records), "time": links.records.times})
    frame = frame.filter(np.isin(links.records.relations, links.asked)).unique(maintain_order=True)
    return float(np.mean(~frame["link"].is_first_distinct().to_numpy()[len(frame) // 2 :]))


def no_such_relation(relation: str, names: list[str]) -> SeesawError:
    if not any(names):
        template = (
            "`relation` names a type of edge, and these have none. Read them with `edge_type`."
        )
        return SeesawError(Message(template))
    return unknown("relation", relation, names)


def _drawn(links: Links, val_share: float, rng: np.random.Generator, *, has_test: bool) -> Array:
    rows, times = np.arange(len(links.records)), links.records.times
    if not len(rows):
        return rows
    if times is not None:
        parts = np.zeros_like(rows)
        for part, own in enumerate(in_order(rows, times, (0.7, 0.85) if has_test else (0.82, 1))):
            parts[own] = min(part, TEST if has_test else VAL)
        return parts
    # A link's repeats stay together, or the held-out one would be known.
    distinct, which = np.unique(links.codes(links.records), return_inverse=True)
    val, test = (max(int(share * len(distinct)), 1) for share in (val_share, 0.1))
    turns = rng.permutation(len(distinct))[which]
    return np.select([turns < val, turns < val + test * has_test], [VAL, TEST], TRAIN)


def _drawn_note(is_timed: bool, is_marked: bool, val_share: float) -> Note:
    if is_marked:
        template = "No edge is marked val, so {which} training edges validate."
        return Note("split", template, which="the latest" if is_timed else "some")
    if is_timed:
        return Note(
            "split", "Split the edges 70/15/15 by time: the earliest train, the latest test."
        )
    val = round(100 * val_share)
    return Note("split", "Split the links {train}/{val}/10 at random.", train=90 - val, val=val)


def _frame_of(links: Links) -> pl.DataFrame:
    (sources, targets), relations = links.records.ends.T, links.records.relations
    return pl.DataFrame({"a": sources, "b": targets, "own": relations})


def _twins_in(frame: pl.DataFrame) -> pl.DataFrame:
    turned = frame.select(a="b", b="a", other="own", is_inverse=True)
    same = frame.select("a", "b", other="own", is_inverse=False)
    return pl.concat([same, turned]).filter(pl.col("a") != pl.col("b"))


def _twin_rules(links: Links) -> pl.DataFrame:
    """Return each relation, `own`, of which an `other` is a duplicate or the inverse."""
    known = _frame_of(links).unique()
    shared = known.join(_twins_in(known), on=["a", "b"]).filter(
        pl.col("is_inverse") | (pl.col("own") != pl.col("other"))
    )
    counts = np.bincount(known["own"].to_numpy(), minlength=links.relations)
    rules = shared.group_by(_RULE).len().sort(["len", *_RULE], descending=True)
    # Each relation must nearly imply the other, or the twin is only a hint.
    larger = np.maximum(counts[rules["own"].to_numpy()], counts[rules["other"].to_numpy()])
    return rules.filter(
        rules["len"].to_numpy() >= np.maximum(_GIVEN_AWAY * larger, _LEAST_TO_SUSPECT)
    )


def _hold_twins_together(links: Links, parts: Array, is_open: Array) -> list[Note]:
    """Move each link into the part of its twins, one of which would otherwise give it away."""
    if (rules := _twin_rules(links)).is_empty():
        return []
    families = np.arange(links.relations)
    for own, other in rules.select("own", "other").rows():
        families[families == families[other]] = families[own]
    relations, (low, high) = links.records.relations, np.sort(links.records.ends, axis=1).T
    rows = np.flatnonzero(np.isin(relations, rules["own"].to_numpy()))
    rows = rows[np.argsort(~is_open[rows], kind="stable")]  # a link that was drawn decides
    keys = np.column_stack([families[relations], low, high])[rows]
    _, first, group = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    parts[rows] = parts[rows[first]][group]
    template = "A link is held out together with its inverse or its duplicate, where it has one."
    return [Note("twins", template)]


def repeats_note(split: LinkSplit) -> list[Note]:
    """Say how many held-out records are not scored, as their link was known before."""
    is_asked = np.isin(split.links.records.relations, split.links.asked)
    if split.links.has_repeats:
        return []
    new = sum(len(split.new_in(part).records) for part in (VAL, TEST))
    count = int(np.sum(is_asked & (split.parts > TRAIN))) - new
    template = "Not scored, as only new links are: {edges} that repeat an earlier one."
    return [Note("repeated-links", template, edges=counted(count, "held-out edge"))] * (count > 0)


def giveaway_warnings(split: LinkSplit, names: list[str]) -> list[Note]:
    """Say how many links of the user's own split are known under an inverse or a duplicate."""
    if split.links.is_unordered or not split.is_marked:
        return []
    train, part = split.up_to(TRAIN), TEST if np.any(split.parts == TEST) else VAL

    held, rules = _frame_of(split.new_in(part)).unique(), _twin_rules(split.links)
    given = held.join(_twins_in(_frame_of(train).unique()), on=["a", "b"]).join(rules, on=_RULE)
    if given.is_empty():
        return []

    def said(own: int, other: int, is_inverse: bool) -> str:
        if own == other:
            subject = a_few([names[own]]) if names[own] else "nearly every edge"
            return f"{subject} is listed both ways"
        how = "the inverse" if is_inverse else "a duplicate"
        return f"{a_few([names[own]])} is {how} of {a_few([names[other]])}"

    found = rules.join(given, on=_RULE, how="semi", maintain_order="left").select(_RULE).rows()
    return [
        Note.warning(
            "inverse-relations",
            "in your split, {share:.1%} of the {part} links have a twin in training: {reasons}. "
            "To score links that are wholly unknown, give the links without a split.",
            share=given.n_unique(["a", "b", "own"]) / len(held),
            part="test" if part == TEST else "validation",
            reasons="; ".join(
                [*(said(*each) for each in found[:3]), *["and more"] * bool(found[3:])]
            ),
        )
    ]
