"""Labels as people type them: several spellings of one class, and marks for "no label"."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from seesaw.data.columns import NO_NUMBER, as_text, plain_spelling
from seesaw.errors import a_few, counted
from seesaw.notes import Note

_NO_LABEL = (*NO_NUMBER, "unknown", "unlabelled", "unlabeled", "missing", "undefined", "<na>")
_SENTINELS = ("-1", "-9", "-99", "-100", "-999", "-9999")
_LEAST_TO_MERGE = 3  # letters; "M" and "m", or "CO" and "Co", may well be two classes


def tidied(column: pl.Series, unlabelled: Iterable[str]) -> tuple[pl.Series, list[Note]]:
    """Return labels with one spelling for each class and null for no label, and notes on that.

    `column` holds a label in each cell, or a list of them.
    """
    is_list = column.dtype == pl.List
    texts = column.cast(pl.List(pl.String)) if is_list else as_text(column)
    cells = (texts.explode() if is_list else texts).drop_nulls().rename("label")
    counts = dict(cells.value_counts().sort("count", "label", descending=[True, False]).rows())
    marks = {plain_spelling(mark) for mark in unlabelled}
    blank, notes = _blank(column.name, counts, marks)
    spellings = defaultdict(list)
    for label in counts:
        if label not in blank:
            spellings[plain_spelling(label)].append(label)
    renamed, merges = _merged(column.name, spellings)
    notes += merges + _doubts(column.name, spellings, counts)
    if not (changes := dict.fromkeys(blank) | renamed):
        return texts, notes
    change = pl.element().replace(changes).drop_nulls().unique(maintain_order=True)
    return (texts.list.eval(change) if is_list else texts.replace(changes)), notes


def _is_number(spelling: str) -> bool:
    return spelling.lstrip("-").replace(".", "", 1).isdecimal()


def _blank(column: str, counts: dict[str, int], marks: set[str]) -> tuple[list[str], list[Note]]:
    """Return the labels that stand for none: those named, and among numbers the likes of NA."""
    plain = {label: plain_spelling(label) for label in counts}
    others = {spelling for spelling in plain.values() if spelling not in (*marks, *NO_NUMBER)}
    has_no_words = others and (all(map(_is_number, others)) or others == {"true", "false"})
    absent = sorted(marks - set(plain.values()))
    marks = marks | set(NO_NUMBER if has_no_words else ())
    notes = []
    if blank := [label for label in counts if plain[label] in marks]:
        notes.append(
            Note(
                "unlabelled",
                "In {column!r}, {marks} means that there is no label, which holds for {nodes}.",
                column=column,
                marks=a_few(blank),
                nodes=counted(sum(counts[label] for label in blank), "node"),
            )
        )
    if absent:
        template = "no label in {column!r} is {marks}. Check `unlabelled`."
        notes.append(
            Note.warning("unlabelled-absent", template, column=column, marks=a_few(absent))
        )
    return blank, notes


def _merged(column: str, spellings: dict[str, list[str]]) -> tuple[dict[str, str], list[Note]]:
    """Return the new name of each label that gets one. Each list has its commonest first."""
    groups = {plain: labels for plain, labels in spellings.items() if labels[1:]}
    unsure = [g for p, g in groups.items() if len(p) < _LEAST_TO_MERGE and not _is_number(p)]
    sure = [labels for labels in groups.values() if labels not in unsure]
    renamed = {label: labels[0] for labels in sure for label in labels}
    if sure and all(map(_is_number, spellings)):
        renamed = {label: plain for plain, labels in spellings.items() for label in labels}
    notes = []
    if sure:
        template = "In {column!r}, these spellings are taken for one label: {groups}."
        notes.append(Note("labels-merged", template, column=column, groups=_listed(sure)))
    if unsure:
        template = (
            "in {column!r}, these labels differ only in letter case, and are kept apart: {groups}. "
            "If they are one class, spell them alike."
        )
        notes.append(Note.warning("labels-alike", template, column=column, groups=_listed(unsure)))
    return renamed, notes


def _listed(groups: list[list[str]]) -> str:
    shown = [" and ".join(map(repr, labels[:4])) for labels in groups[:3]]
    return "; ".join(shown) + "; ..." * bool(groups[3:])


def _doubts(column: str, spellings: dict[str, list[str]], counts: dict[str, int]) -> list[Note]:
    """Warn of labels that often mean "no label". They could be real, so they stay."""
    doubted = [plain for plain in spellings if plain in _NO_LABEL]
    negative = [plain for plain in spellings if plain.startswith("-") and _is_number(plain)]
    # -1 beside 1 alone is a common way to write two classes.
    if len(negative) == 1 and negative[0] in _SENTINELS and len(spellings) > 2:
        doubted += negative
    elif len(negative) > 1:
        lowest, following = heapq.nsmallest(2, negative, key=float)
        doubted += [lowest] * (lowest in _SENTINELS[1:] and float(lowest) < 3 * float(following))
    return [
        Note.warning(
            "doubtful-label",
            "{label!r} in {column!r} is taken for a real label, on {nodes}. If it means that the "
            "label is not known, add `unlabelled={label}`.",
            label=spellings[plain][0],
            column=column,
            nodes=counted(sum(counts[label] for label in spellings[plain]), "node"),
        )
        for plain in doubted
    ]
