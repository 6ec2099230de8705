"""The reader of delimited text, which finds the separator, the comments and the title.

Polars parses the rows, but no library finds these three. DuckDB's sniff_csv sees one column in
files separated by spaces, such as struc2vec's europe-airports.edgelist, and silently skips the rows
above a ragged line. csv.Sniffer gives up on a title or a comment, and on CiteSeer-M10's docs.txt.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import polars as pl

from seesaw.data.io.formulas import unguard_formulas
from seesaw.data.io.table import Table
from seesaw.errors import SeesawError, counted
from seesaw.limits import MOST_LINE_CHARACTERS, require_columns_within
from seesaw.notes import Message, Note

# In order of preference: a file with decimal commas splits evenly on commas too.
_SEPARATORS = "\t;|,"
_SAMPLE_CHARACTERS = 1 << 20
_SAMPLE_ROWS = 200
_MOST_TITLE_LINES = 5
# `#tag` and `%C3%85land` are ids. A comment's mark is followed by a space or another sign.
_COMMENT = re.compile(r"[#%](?:[^\w,;|]|$)")
_FIRST_UNMARKED = re.compile(r"(?m)^[^#%\n]")
_MARKED_ID = re.compile(r"[\s,;|]%\w")
_ID_AND_WORDS = re.compile(r"(?m)^[ \t]*(\S+)[ \t]*(.*)$")
_NETWORKX_NUMBER = re.compile(r"'(\w+)': (?:np\.\w+\()?([-+]?[\d.]+(?:e[-+]?\d+)?)")
_NETWORKX_DATA = re.compile(r"(?m) \{(?:'.*)?\}$")


def parse_table(
    text: str, name: str, *, separator: str | None = None, free_text: bool = False
) -> Table:
    """Parse text into a table of strings, with any header still as its first row.

    With `free_text`, a line may also be an id followed by a sentence.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    _require_short_lines(text, name)
    preamble = text[:200] if text.startswith(("#", "%")) else ""
    skipped, comments, text = _skip_comments(_with_plain_comments(text))
    if not text.strip():
        raise SeesawError(f"{name} has no rows. Check that it is the file you meant.")
    if _NETWORKX_DATA.search(text.partition("\n")[0]):
        text, skipped = _from_networkx(text), skipped - 1
    separator, width = _choose_separator(text[:_SAMPLE_CHARACTERS], separator or _SEPARATORS + " ")
    if free_text and width == 1 and _is_id_and_words(text[:_SAMPLE_CHARACTERS]):
        text, separator, width = _ID_AND_WORDS.sub(_quoted_pair, text), "\t", 2
    first_end = text.find("\n") % (len(text) + 1)
    require_columns_within(
        max(width, text.count(separator, 0, first_end) * (text.count('"', 0, first_end) == 0)), name
    )
    if separator == " " and any(odd in text for odd in ("  ", "\t", " \n", "\n ")):
        text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    text, notes = text.lstrip(" "), []
    for _ in range(_MOST_TITLE_LINES):
        first, _, rest = text.partition("\n")
        if not _is_title(first, separator, width) or not rest.strip():
            break
        if first.strip(separator + " "):
            notes.append(
                Note(
                    "title",
                    "Skipped line {line} of {file} as a title: {text!r}.",
                    line=skipped + 1,
                    file=name,
                    text=first[:60],
                )
            )
        text, skipped = rest, skipped + 1
    comment = next((mark for mark in ("# ", "% ") if f"\n{mark}" in text), None)
    if comment:
        comments += text.count(f"\n{comment}") - _quoted_comments(text, separator, comment)
    if comments:
        notes.append(
            Note(
                "comments",
                "Skipped {lines} in {file}.",
                lines=counted(comments, "comment line"),
                file=name,
            )
        )
    if text.startswith('"') and len(next(_records(text, separator), (0, []))[1]) == width - 1 > 1:
        text = f'""{separator}{text}'  # R's header has no cell above the row names
    frame = _parse(text, name, separator, comment, skipped)
    if not frame.height:
        raise SeesawError(f"{name} has no rows. Check that it is the file you meant.")

    def place(row: int) -> str:
        return f"line {skipped + next(islice(_records(text, separator, comment), row, None))[0]}"

    return Table(name, frame, True, separator != ",", notes, place, preamble, separator)


def _require_short_lines(text: str, name: str) -> None:
    start = 0
    while start + MOST_LINE_CHARACTERS < len(text):
        if (end := text.rfind("\n", start, start + MOST_LINE_CHARACTERS)) < 0:
            raise SeesawError(
                f"Line {text.count(chr(10), 0, start) + 1} of {name} is longer than "
                f"{MOST_LINE_CHARACTERS:,} characters. Give a line for each row."
            )
        start = end + 1


def _is_id_and_words(sample: str) -> bool:
    rows = [
        line.split() for line in sample.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS] if line.strip()
    ]
    return len({row[0] for row in rows}) == len(rows) and sum(map(len, rows)) >= 4 * len(rows)


def _quoted_pair(line: re.Match[str]) -> str:
    return "\t".join('"' + cell.replace('"', '""') + '"' for cell in line.groups())


def _skip_comments(text: str) -> tuple[int, int, str]:
    lines = comments = start = 0
    # `%3 4` is a comment too if it stands among the first lines, and no later id starts that way.
    first_row = _FIRST_UNMARKED.search(text)
    marks_ids = not first_row or _MARKED_ID.search(text, first_row.start(), _SAMPLE_CHARACTERS)
    while (end := text.find("\n", start)) >= 0:
        line = text[start:end].strip()
        is_marked = line.startswith("%") and not marks_ids and not re.match(r"%[0-9A-F]{2}", line)
        if line and not (is_marked or _COMMENT.match(line)):
            break
        lines, comments, start = lines + 1, comments + bool(line), end + 1
    return lines, comments, text[start:]


def _with_plain_comments(text: str) -> str:
    """Return the text with every comment line starting in "# ".

    In a file separated by spaces, `#3 4` is a comment, as in NetworkX, unless ids are hashtags.
    """
    if not (text.startswith("#") or "\n#" in text) or '"' in text:
        return text
    sample = text[:_SAMPLE_CHARACTERS]
    rows = [line for line in sample.split("\n") if line and line[0] not in "#%"]
    has_tags = 2 * len(rows) < len(re.findall(r"(?m)^#\w", sample)) or any(
        "#" in row for row in rows
    )
    if has_tags or any(re.search("[,;|\t]", row) for row in rows[:_SAMPLE_ROWS]):
        return text
    return re.sub(r"(?m)^(?:#|% )", "# ", text)


def _from_networkx(text: str) -> str:
    """Rewrite lines like `a b {'weight': 2}` as a table, with a column for each numeric key."""
    keys = list(dict.fromkeys(key for key, _ in _NETWORKX_NUMBER.findall(text)))
    keys += ["weight"] * ("'weight':" in text and "weight" not in keys)

    def cells(data: re.Match[str]) -> str:
        found = {"weight": "?" if "'weight':" in data[0] else "1"} | dict(
            _NETWORKX_NUMBER.findall(data[0])
        )
        return "".join(f" {found.get(key, 'NA')}" for key in keys)

    return " ".join(["source", "target", *keys]) + "\n" + _NETWORKX_DATA.sub(cells, text)


def _records(
    text: str, separator: str, comment: str | None = None
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row that is not blank or a comment.

    This is slow, so it serves only samples, messages and irregular files.
    """
    lines = enumerate(io.StringIO(text), 1)
    for number, line in lines:
        if comment and line.startswith(comment):
            continue
        while line.count('"') % 2 and re.search(f'(^|[{separator}])"', line):
            following = next(lines, None)
            if following is None:
                break
            line += following[1]
        # Long quoted cells are cut, to stay within the csv module's limit on a field.
        line = re.sub(r'([^"]{1000})[^"]{99000,}', r"\1", line) if '"' in line else line
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            cells = line.split(separator)
        if any(cell.strip() for cell in cells):
            yield number, cells


def _quoted_comments(text: str, separator: str, comment: str) -> int:
    """Count the lines that look like comments but lie inside a quoted cell."""
    if '"' not in text:
        return 0
    return sum(
        c.count(f"\n{comment}") for _, row in _records(text, separator, comment) for c in row
    )


def _choose_separator(sample: str, choices: str) -> tuple[str, int]:
    """Return the separator that gives the most rows one width, and that width."""
    best, best_share = ("," if "," in choices else choices, 1), 0.49
    for separator in choices:
        text = re.sub(r"(?m)[ \t]+$", "", sample).replace("\t", " ") if separator == " " else sample
        rows = [cells for _, cells in islice(_records(text, separator, "# "), _SAMPLE_ROWS)]
        width, count = max(
            Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(0, 0)
        )
        # Spaces also occur inside cells, so they must explain clearly more than a real separator.
        share = count / max(len(rows), 1) - (0.3 if separator == " " else 0)
        if width > 1 and share > best_share:
            best, best_share = (separator, width), share
    return best


def _is_title(line: str, separator: str, width: int) -> bool:
    _, cells = next(_records(line, separator), (0, []))
    if not cells:
        return True
    if separator == " ":
        return (len(cells) != width and len(cells) != width - 1) or len(cells) == 1
    return (width > 1 and not any(cell.strip() for cell in cells[1:])) or line.startswith("sep=")


def _parse(text: str, name: str, separator: str, comment: str | None, skipped: int) -> pl.DataFrame:
    quoted = re.search(f'(?m)(?:^|[{separator}]) ?"', text) if '"' in text else None
    if quoted and f'{separator} "' in text.partition("\n")[0] + text[:10_000] and separator != " ":
        text = _unpadded(text, separator)
    try:
        frame = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            comment_prefix=comment,
            quote_char='"' if quoted else None,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        frame = _parse_irregular(text, name, separator, comment, skipped)
    frame.columns = [f"column_{index + 1}" for index in range(frame.width)]
    frame = frame.select(unguard_formulas(pl.all().str.strip_chars()).replace("", None))
    return frame.filter(pl.any_horizontal(pl.all().is_not_null()))


def _unpadded(text: str, separator: str) -> str:
    """Remove the spaces after separators, except inside quoted cells."""
    return re.sub(f'("[^"]*")|([{separator}]) +', lambda found: found[1] or found[2], text)


def _parse_irregular(
    text: str, name: str, separator: str, comment: str | None, skipped: int
) -> pl.DataFrame:
    """Parse text that Polars refuses, such as stray quotes. Extra cells are an error."""
    rows: list[list[str]] = []
    for line, cells in _records(text, separator, comment):
        width = len(rows[0]) if rows else len(cells)
        if any(cell.strip() for cell in cells[width:]):
            raise SeesawError(
                Message(
                    "Line {line} of {file} has {cells} cells where the first row has {width}. Put "
                    "double quotes around any value that contains {separator!r}, or if a line is a "
                    "node and all its neighbours, add `format=adjlist`.",
                    line=skipped + line,
                    file=name,
                    cells=len(cells),
                    width=width,
                    separator=separator,
                )
            )
        if text.count('"') % 2 and any("\n" in cell for cell in cells):
            raise SeesawError(
                f"A double quote on line {skipped + line} of {name} is never closed. "
                "Close it, or remove it."
            )
        rows.append((cells + [""] * width)[:width])
    return pl.DataFrame(
        rows, schema=[(str(i), pl.String) for i in range(len(rows[0]))], orient="row"
    )
