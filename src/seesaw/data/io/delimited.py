"""The reader of delimited text, which finds the separator, the comments and the title.

Polars parses the rows, but no library finds these three. DuckDB's sniff_csv sees one column in
struc2vec's europe-airports.edgelist, and csv.Sniffer gives up on BlogCatalog's nodes.csv. Both fail
on CiteSeer-M10's docs.txt.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import polars as pl

from seesaw.data.io.formulas import unguard_formulas
from seesaw.data.io.messages import Noted
from seesaw.data.io.table import RawTable
from seesaw.errors import SeesawError, a_few, counted
from seesaw.limits import MOST_LINE_CHARACTERS, require_columns_within

_SEPARATORS = "\t;|, "  # in order of preference: decimal commas split a file evenly too
_SAMPLE_CHARACTERS = 1 << 20
_SAMPLE_ROWS = 200
_MOST_TITLE_LINES = 5
# `#tag` and `%C3%85land` are ids. A comment's mark is followed by a space or another sign.
_COMMENT = re.compile(r"[#%](?:[^\w,;|]|$)")
_NUMBER = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?")
_MARKED_ID = re.compile(r"[\s,;|]%\w")
_ID_AND_WORDS = re.compile(r"(?m)^[ \t]*(\S+)[ \t]*(.*)$")
_NETWORKX_NUMBER = re.compile(r"'(\w+)': (?:np\.\w+\()?([-+]?[\d.]+(?:e[-+]?\d+)?)")
_NETWORKX_DATA = re.compile(r"(?m) \{(?:'.*)?\}$")

csv.field_size_limit(2**31 - 1)  # a cell may hold a whole article


def parse_table(
    text: str, name: str, *, separator: str | None = None, free_text: bool = False
) -> RawTable:
    """Parse text into a table of strings, with any header still as its first row.

    With `free_text`, a line may also be an id followed by a sentence.
    """
    file, text = Noted(name), text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    _require_short_lines(text, name)
    preamble = text[:200] if text.startswith(("#", "%")) else ""
    skipped, comments, text = _skip_comments(_with_plain_comments(text))
    if _NETWORKX_DATA.search(text.partition("\n")[0]):
        text, skipped = _from_networkx(text), skipped - 1
    text, separator, width = _separated(text, name, separator or _SEPARATORS, free_text)
    for _ in range(_MOST_TITLE_LINES):
        first, _, rest = text.partition("\n")
        if not _is_title(first, separator, width) or not rest.strip():
            break
        text, skipped = rest, skipped + 1
        if first.strip(separator + " "):
            template = "Skipped line {line} of {file} as a title: {text!r}."
            file.note("title", template, line=skipped, text=first[:60])
    comment = next((mark for mark in ("# ", "% ") if f"\n{mark}" in text), None)
    if comments := comments + (re.sub('"[^"]*"', "", text).count(f"\n{comment}") if comment else 0):
        file.note("comments", "Skipped {lines} in {file}.", lines=counted(comments, "comment line"))
    if text.startswith('"') and len(_first_cells(text, separator)) == width - 1 > 1:
        text = f'""{separator}{text}'  # R's header has no cell above the row names

    def records() -> Iterator[tuple[int, list[str]]]:
        return _records(text, separator, comment, skipped + 1)

    def place(row: int) -> str:
        return f"line {next(islice(records(), row, None))[0]}"

    text = _with_whole_header(text, separator, width, file)
    frame = _parse(text, separator, comment)
    if frame is None:
        frame = _parse_irregular(records(), file, separator, is_open=bool(text.count('"') % 2))
    if not frame.is_empty():
        frame.columns = [f"column_{index + 1}" for index in range(frame.width)]
        frame = _tidied(frame.rechunk(), text, separator)
    if frame.is_empty():
        raise SeesawError(f"{name} has no rows. Check that it is the file you meant.")
    return RawTable(name, frame, True, place, preamble, separator, notes=file.notes)


def _with_whole_header(text: str, separator: str, width: int, file: Noted) -> str:
    """Name the numbers that end every row, if the header's last name stands for them all."""
    first, _, rest = text.partition("\n")
    names = _first_cells(first, separator)
    if not 2 < len(names) < width or any(map(_NUMBER.fullmatch, names)):
        return text
    rows = [cells for _, cells in islice(_records(rest[:_SAMPLE_CHARACTERS], separator), 20)]
    ends = (cell for cells in rows for cell in cells[len(names) - 1 :])
    # Decimal commas between commas would make rows longer too, but never with a point or a sign.
    is_sure = any(re.search(r"[-.]", cell) for cells in rows for cell in cells[len(names) :])
    if {len(cells) for cells in rows} != {width} or not (
        is_sure and all(map(_NUMBER.fullmatch, ends))
    ):
        return text
    more = [f"{names[-1]}_{number + 2}" for number in range(width - len(names))]
    template = (
        "Each row of {file} ends in {count} numbers under one name, so they are called {names}."
    )
    file.note("short-header", template, count=len(more) + 1, names=a_few([names[-1], *more], 3))
    return separator.join([first, *more]) + "\n" + rest


def parse_rows(text: str, separator: str) -> pl.DataFrame | None:
    """Parse some rows from the middle of a table. Return None unless they are regular."""
    if text.count('"') % 2:
        return None
    text = re.sub(r"(?m)^(?:[#%] .*)?\n", "", text)
    frame = _parse(_single_spaced(text) if separator == " " else text, separator, None)
    return None if frame is None else _tidied(frame, text, separator)


def _tidied(frame: pl.DataFrame, text: str, separator: str) -> pl.DataFrame:
    """Strip the cells and drop empty rows. A wide table of bare numbers skips the slow steps."""
    cells = pl.all().str.strip_chars()
    if not text.isascii() or any(odd in text for odd in set("' \t\v\f\"") - {separator}):
        frame = frame.select(cells)
        if (
            "'" in text
            and frame.select(pl.any_horizontal(pl.all().str.starts_with("'").any())).item()
        ):
            frame = frame.select(unguard_formulas(pl.all()))
        frame = frame.select(pl.when(pl.all() != "").then(pl.all()))
    if not frame[:, 0].has_nulls():
        return frame
    return frame.filter(pl.any_horizontal(pl.all().is_not_null()))


def _require_short_lines(text: str, name: str) -> None:
    start = 0
    while start + MOST_LINE_CHARACTERS < len(text):
        if (end := text.rfind("\n", start, start + MOST_LINE_CHARACTERS)) < 0:
            raise SeesawError(
                f"Line {text.count(chr(10), 0, start) + 1} of {name} is longer than "
                f"{MOST_LINE_CHARACTERS:,} characters. Give a line for each row."
            )
        start = end + 1


def _with_plain_comments(text: str) -> str:
    """Start every comment with "# ". Among spaces, `#3 4` is one, unless ids are hashtags."""
    if not (text.startswith("#") or "\n#" in text) or '"' in text:
        return text
    sample = text[:_SAMPLE_CHARACTERS]
    rows = [line for line in sample.split("\n") if line and line[0] not in "#%"]
    has_tags = 2 * len(rows) < len(re.findall(r"(?m)^#\w", sample)) or "#" in "".join(rows)
    if has_tags or re.search("[,;|\t]", "".join(rows[:_SAMPLE_ROWS])):
        return text
    return re.sub(r"(?m)^(?:#|% )", "# ", text)


def _skip_comments(text: str) -> tuple[int, int, str]:
    """Return how many lines stand above the table, how many are comments, and the rest."""
    lines = comments = start = 0
    # `%3 4` is a comment too if it stands among the first lines, and no later id starts that way.
    first_row = re.search(r"(?m)^[^#%\n]", text)
    marks_ids = not first_row or _MARKED_ID.search(text, first_row.start(), _SAMPLE_CHARACTERS)
    while (end := text.find("\n", start)) >= 0:
        line = text[start:end].strip()
        is_marked = not marks_ids and re.match(r"%(?![0-9A-F]{2})", line)
        if line and not (is_marked or _COMMENT.match(line)):
            break
        lines, comments, start = lines + 1, comments + bool(line), end + 1
    return lines, comments, text[start:]


def _from_networkx(text: str) -> str:
    """Rewrite lines like `a b {'weight': 2}` as a table, with a column for each numeric key."""
    keys = list(dict.fromkeys(key for key, _ in _NETWORKX_NUMBER.findall(text)))
    keys += ["weight"] * ("'weight':" in text and "weight" not in keys)

    def cells(data: re.Match[str]) -> str:
        found = dict(_NETWORKX_NUMBER.findall(data[0]))
        found.setdefault("weight", "?" if "'weight':" in data[0] else "1")
        return "".join(f" {found.get(key, 'NA')}" for key in keys)

    return " ".join(["source", "target", *keys]) + "\n" + _NETWORKX_DATA.sub(cells, text)


def _separated(text: str, name: str, choices: str, free_text: bool) -> tuple[str, str, int]:
    """Return the text with one character between cells, that character, and the rows' width."""
    if re.match(r"\w+::[^\s,;|]*(?:::|\n)|\d+::\S+ .*::", text) and ".dat" in name.lower():
        text, choices = text.replace("::", "\t"), "\t"  # MovieLens and its imitators
    sample = text[:_SAMPLE_CHARACTERS]
    separator, width = _choose_separator(sample, choices)
    if free_text and width == 1:
        rows = [words for line in sample.split("\n")[:_SAMPLE_ROWS] if (words := line.split())]
        if len({row[0] for row in rows}) == len(rows) <= sum(map(len, rows)) / 4:
            text, separator, width = _ID_AND_WORDS.sub(_quoted_pair, text), "\t", 2
    first = text.partition("\n")[0]
    require_columns_within(max(width, 0 if '"' in first else first.count(separator)), name)
    return (_single_spaced(text) if separator == " " else text).lstrip(" "), separator, width


def _single_spaced(text: str) -> str:
    if text.startswith(" ") or any(odd in text for odd in ("  ", "\t", " \n", "\n ")):
        return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    return text


def _quoted_pair(line: re.Match[str]) -> str:
    return "\t".join('"' + cell.replace('"', '""') + '"' for cell in line.groups())


def _choose_separator(sample: str, choices: str) -> tuple[str, int]:
    """Return the separator that gives the most rows one width, and that width."""
    best, best_share = ("," if "," in choices else choices, 1), 0.49
    for separator in choices:
        text = re.sub(r"(?m)[ \t]+$", "", sample).replace("\t", " ") if separator == " " else sample
        widths = Counter(len(r) for _, r in islice(_records(text, separator, "# "), _SAMPLE_ROWS))
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        # Spaces also occur inside cells, so they must explain clearly more than a real separator.
        share = count / max(widths.total(), 1) - (0.3 if separator == " " else 0)
        if width > 1 and share > best_share:
            best, best_share = (separator, width), share
    return best


def _records(
    text: str, separator: str, comment: str | None = None, number: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row. This is too slow for most whole files."""
    for line in (lines := io.StringIO(text)):
        reader = csv.reader(chain([line], lines), delimiter=separator, skipinitialspace=True)
        cells = [] if comment and line.startswith(comment) else next(reader)
        if any(cell.strip() for cell in cells):
            yield number, cells
        number += reader.line_num or 1


def _first_cells(text: str, separator: str) -> list[str]:
    return next((cells for _, cells in _records(text, separator)), [])


def _is_title(line: str, separator: str, width: int) -> bool:
    if not (cells := _first_cells(line, separator)):
        return True
    if separator == " ":
        return len(cells) not in (width, width - 1) or len(cells) == 1
    return (width > 1 and not any(cell.strip() for cell in cells[1:])) or line.startswith("sep=")


def _parse(text: str, separator: str, comment: str | None) -> pl.DataFrame | None:
    """Parse regular text. Return None for stray or padded quotes, and for ragged lines."""
    quoted = '"' in text and re.search(f'(?m)(?:^|[{separator}]) ?"', text)
    if quoted and f'{separator} "' in text.partition("\n")[0] + text[:10_000]:
        return None
    try:
        return pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            comment_prefix=comment,
            quote_char='"' if quoted else None,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        return None


def _parse_irregular(
    records: Iterator[tuple[int, list[str]]], file: Noted, separator: str, *, is_open: bool
) -> pl.DataFrame:
    """Pad short rows and refuse long ones. `is_open` says that a double quote has no partner."""
    rows: list[list[str]] = []
    for line, cells in records:
        width = len(rows[0] if rows else cells)
        if is_open and any("\n" in cell for cell in cells):
            template = (
                "A double quote on line {line} of {file} is never closed. Close or remove it."
            )
            raise file.error(template, line=line)
        if any(cell.strip() for cell in cells[width:]):
            template = (
                "Line {line} of {file} has {cells} cells where the first row has {width}. Put "
                "double quotes around any value that contains {mark!r}, or if a line is a node "
                "and all its neighbours, add `format=adjlist`."
            )
            raise file.error(template, line=line, cells=len(cells), width=width, mark=separator)
        rows.append((cells + [""] * width)[:width])
    return pl.DataFrame(rows, orient="row").select(pl.all().replace("", None))
