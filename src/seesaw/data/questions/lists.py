"""The examples of a question such as `list(product_id)`: a row for each candidate of each list."""

from dataclasses import dataclass, field, fields, replace

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix, unique
from seesaw.data.columns import as_text
from seesaw.data.events import places_within
from seesaw.data.examples.rows import RowExamples
from seesaw.data.pair_history import HABITS, POPULARITY
from seesaw.data.questions.candidates import Choices
from seesaw.data.questions.forecast import Forecast
from seesaw.data.questions.lags import ForecastExamples
from seesaw.errors import SeesawError
from seesaw.notes import Message, Note

_CUTOFFS, _MOST_LISTS, _MOST_TO_TEST = 8, 1000, 2000
_MOST_AT_ONCE = 100_000  # lists


@dataclass(frozen=True, eq=False)
class ListExamples(ForecastExamples):
    """`written` ends in the candidate. A list's rows follow one another."""

    numbers: pl.DataFrame = field(kw_only=True)
    lists: Array = field(kw_only=True)
    wanted: Array = field(kw_only=True)  # how many values the list should hold, candidates or not
    choices: int = field(kw_only=True)  # how many values there are

    @property
    def cells(self) -> pl.DataFrame:
        return self.numbers

    @property
    def rules(self) -> dict[str, list[str]]:
        return {name: [column] for name, column in HABITS.items()} | {"popularity": [POPULARITY]}

    def _ids(self) -> list[str]:
        return pl.int_range(len(self), eager=True).cast(pl.String).to_list()

    def saved_arrays(self) -> dict[str, Matrix]:
        return {}


def with_candidates(asked: RowExamples) -> ListExamples:
    """Return a row for each candidate of each of these examples."""
    question = Forecast.parse(str(asked.asking.forecast), asked.database, asked.entity)
    assert question.main.value is not None
    text = question.main.value.text
    if (history := question.main.as_history()) is None:
        raise text.error(Message("its values seem to be filled in later. If not, `keep` them."))
    if len(asked) > _MOST_AT_ONCE:
        template = "{count:,} lists are more than {most:,} at once. Choose fewer with {option}."
        option = Message("`where` or `examples`")
        raise SeesawError(Message(template, count=len(asked), most=_MOST_AT_ONCE, option=option))
    choices = Choices(history, len(asked.database.keys(asked.entity)))
    lists, items, numbers = [np.empty(0, int)], [np.empty(0, int)], []
    for cutoff in unique(asked.cutoffs) if len(choices.values) else ():
        rows = np.flatnonzero(asked.cutoffs == cutoff)
        for places, own, cells in choices.candidates(
            asked.codes[rows], cutoff, asked.asking.span.length
        ):
            lists.append(rows[places])
            items.append(own)
            numbers.append(pl.DataFrame({n: c.astype(np.float32) for n, c in cells.items()}))
    if not len(rows := np.concatenate(lists)):
        raise text.error("no row comes before the cutoffs, so there is nothing to list.")
    named, each = question.main.value.named, asked[rows]
    name = named[0].column if len(named) == 1 else "value"
    values = choices.values.gather(np.concatenate(items))
    values = as_text(values).alias(name + "_" * (name in asked.written.columns))
    each = replace(each, written=each.written.hstack([values]))
    return ListExamples(
        **{spec.name: getattr(each, spec.name) for spec in fields(each)},
        numbers=pl.concat(numbers),
        lists=rows,
        wanted=np.zeros(len(rows), np.int32),
        choices=len(choices.values),
    )


def lists_to_learn(asked: RowExamples) -> ListExamples:
    """Return the candidates of the latest lists that hold anything, with their labels."""
    chosen = Forecast.parse(str(asked.asking.forecast), asked.database, asked.entity).main
    first, last = chosen.bounds(asked.codes, asked.cutoffs, asked.asking.span.after(asked.cutoffs))
    rng, cutoffs = np.random.default_rng(0), unique(asked.cutoffs[last > first])[-_CUTOFFS:]
    rows = [np.flatnonzero((last > first) & (asked.cutoffs == cutoff)) for cutoff in cutoffs]
    most = [*[_MOST_LISTS] * (len(rows) - 1), _MOST_TO_TEST]
    rows = [rng.permutation(own)[:count] for own, count in zip(rows, most, strict=False)]
    drawn = np.sort(np.concatenate([np.empty(0, int), *rows]))
    found = with_candidates(asked[drawn])
    lists, places = places_within(first[drawn], last[drawn])
    truth = pl.DataFrame(
        {"list": lists, "value": as_text(chosen.events[1].gather(places))}
    ).unique()
    pairs = pl.DataFrame({"list": found.lists, "value": found.written[:, -1]})
    labels = pairs.join(
        truth.with_columns(label=1), ["list", "value"], "left", maintain_order="left"
    )
    template = (
        "Each list is of a key of {entity!r} at a cutoff, and is scored if it chose anything in "
        "its window. The candidates hold {share:.0%} of what was chosen."
    )
    note = Note(
        "examples", template, entity=asked.entity, share=labels["label"].count() / len(truth)
    )
    return replace(
        found,
        given=labels.select(pl.col("label").fill_null(0)),
        label="label",
        kind="lists",
        wanted=np.bincount(truth["list"], minlength=len(drawn))[found.lists],
        notes=(note, *asked.notes),
    )
