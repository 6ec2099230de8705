"""Finding an edge list's header, and the two columns that hold the ends."""

import re
from itertools import combinations

import polars as pl

from seesaw.data.io.dates import ISO_DATE
from seesaw.data.io.table import INDEX, RawTable
from seesaw.data.names import is_key_name
from seesaw.errors import a_few

_END_NAMES = (
    *(("source", "target"), ("src", "dst"), ("src", "dest"), ("src", "tgt")),
    *(("source", "destination"), ("origin", "destination"), ("from", "to"), ("start", "end")),
    *(("head", "tail"), ("citing", "cited"), ("sender", "receiver"), ("sender", "recipient")),
    *(("follower", "followee"), ("outv", "inv")),
)
_HEADER_WORD = re.compile(r"(node|vertex|id|user|item|name|parent|child)?[12ab]?")
_NUMBERINGS = ("column_1", "unnamed: 0", "id", "index", "#", INDEX)
_SAMPLE, _LEAST_RECORDS = 5000, 8


def named_ends(names: list[str]) -> tuple[str, str] | None:
    """Return the source and target columns if their names tell them, or else None.

    Names match whole, as src and dst do, or by one word, as from_user and to_user do.
    """
    by_plain = {_plain(name): name for name in reversed(names)}
    for first, second in _END_NAMES:
        if first in by_plain and second in by_plain:
            return by_plain[first], by_plain[second]
    by_words = {tuple(re.findall(r"[^\W_]+", name.lower())): name for name in names[:100]}
    for first, second in _END_NAMES:
        for words, name in by_words.items():
            twin = tuple(second if word == first else word for word in words)
            if twin != words and twin in by_words and not {"date", "time", "year"} & set(words):
                return name, by_words[twin]
    return None


def _plain(name: str) -> str:
    """Reduce a name such as `~from`, `Source ID` or `:START_ID(User)` to its one word."""
    letters = re.sub(r"\(.*\)$|[\W_]", "", name.lower())
    return re.sub(r"(?<=...)(node)?(id)?$|(?<=^to)(node)?(id)?$", "", letters, count=1)


def choose_ends(
    table: RawTable, source: str | None, target: str | None, weight: str | None
) -> tuple[str, str]:
    columns = table.frame.columns
    free = [column for column in columns if column not in (source, target, weight)]
    named = named_ends(columns) or (None, None)
    source = source or (named[0] if named[0] in free else None)
    target = target or (named[1] if named[1] in free else None)
    free = [column for column in free if column not in (source, target)]
    if len(free) > 2 and not (source and target):
        free = _likeliest_first(table, free)
    rest = iter(free)
    source, target = source or next(rest, None), target or next(rest, None)
    if source is None or target is None or source == target:
        template = "An edge needs two columns of {file} ({columns}). Name `source` and `target`."
        raise table.error(template, columns=a_few(columns))
    return source, target


def _likeliest_first(table: RawTable, free: list[str]) -> list[str]:
    """Return the candidate columns with the likeliest two ends first.

    Those are the first two after any row numbers, unless they share no value and two others do.
    """
    frame = table.frame
    undated = [name for name in free if name not in free[:3] or not _holds_dates(frame[name])]
    free = undated if undated[1:] else free
    # As in `payment_id`, `card_id` and `shop_id`.
    keys = [name for name in free[1:] if is_key_name(name) and frame[name].is_duplicated().any()]
    if keys[1:] and is_key_name(free[0]) and len(frame) >= _LEAST_RECORDS:
        free = keys if frame[free[0]].is_unique().all() else free
    if not free[2:]:
        return free
    plain = [name for name in free[:6] if not frame[name].dtype.is_nested()]
    values = {name: set(map(str, frame[name][:_SAMPLE].drop_nulls())) for name in plain}
    if table.is_text and frame.width == len(plain) == 3 and _are_triples(frame):
        template = (
            "{file} seems to hold a head, a relation and a tail, so column 2 is no end. If it is, "
            "add `target=column_2`."
        )
        table.note("triples", template)
        return [free[0], free[2]]
    # BioGRID has a record's number, and then "Interactor A" and "Interactor B".
    are_twins = re.fullmatch(
        r"(?i)(.*(?:interactor|node|gene).*)[a1]\n\1[b2]", "\n".join(free[1:3])
    )
    is_numbering = are_twins or (free[0].lower() in _NUMBERINGS and free[1] != "column_2")
    is_numbering = is_numbering or _numbers_records(frame, *free[:3])
    usual = free[1:] if is_numbering and frame[free[0]].is_unique().all() else free
    if values.get(usual[0], set()) & values.get(usual[1], set()):
        return usual
    for first, second in combinations(plain, 2):
        both = values[first] | values[second]
        # Small whole numbers overlap by accident, as an item's id and its rating do.
        are_names = not all(re.fullmatch(r"[-+]?[\d.]+", value) for value in both)
        is_telling = are_names or (first == free[0] and first.lower() == "id")
        if is_telling and len(values[first] & values[second]) > len(both) / 20:
            return [first, second]
    return usual


def _holds_dates(column: pl.Series) -> bool:
    is_text = column.dtype == pl.String and column.count() > 0
    return column.dtype.is_temporal() or (is_text and column[:_SAMPLE].str.contains(ISO_DATE).all())


def _distinct(column: pl.Series) -> pl.Series:
    return column.drop_nulls().unique().cast(pl.String)


def _shared(first: pl.Series, second: pl.Series) -> float:
    """Return the share of two columns' distinct values that are in both."""
    both = int(first.is_in(second.implode()).sum())
    return float(both / max(len(first) + len(second) - both, 1))


def _numbers_records(frame: pl.DataFrame, *names: str) -> bool:
    """Return whether no value of the first column repeats, beside two that share theirs."""
    first, *ends = (frame[name] for name in names)
    if len(frame) < _LEAST_RECORDS or any(c.dtype.is_nested() for c in (first, *ends)):
        return False
    # In a tree each child comes once too, and has a higher number than its parent or its values.
    child, parent = (column.cast(pl.Float64, strict=False) for column in (first, ends[0]))
    if child.count() and (parent < child).all():
        return False
    own, sources, targets = map(_distinct, (first, *ends))
    return len(own) == len(frame) and _shared(sources, targets) > max(_shared(own, sources), 0.3)


def _are_triples(frame: pl.DataFrame) -> bool:
    heads, middles, tails = map(_distinct, frame)
    is_few = 4 * len(middles) <= min(len(heads), len(tails))
    # The first rows of a large and sparse graph share few of their ends.
    are_words = not middles.str.contains(r"^[-+\d.,]+$").any() and _shared(middles, heads) == 0
    return is_few and _shared(heads, tails) > (0.01 if are_words else 0.2)


def has_header(table: RawTable, nodes: RawTable | None) -> bool:
    first, body = table.first_row, table.frame.slice(1)
    if named_ends(first) or (not first[0] and len(first) > 2):
        return True
    is_word = pl.Series(first).cast(pl.Float64, strict=False).is_null()
    ends = first[:2]
    if ends == ["0", "1"] and body.height:  # pandas' names for columns that have none
        return not any(column.cast(pl.Float64, strict=False).count() for column in body[:, :2])
    if not is_word[:2].all():
        return False
    for cell, word, column in zip(first, is_word, body, strict=True):
        above_numbers = len(column) > 2 and not column.cast(pl.Float64, strict=False).has_nulls()
        if cell and word and above_numbers:
            return True
    if _occur(ends, body[:, :2]):
        return False
    if nodes is not None:
        return not _occur([end for end in ends if end != "id"], nodes.frame)
    return all(len(end) > 1 and _HEADER_WORD.fullmatch(_plain(end)) for end in ends)


def _occur(cells: list[str], frame: pl.DataFrame) -> bool:
    return any(column.dtype == pl.String and column.is_in(cells).any() for column in frame)
