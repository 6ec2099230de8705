"""The cells of an example's own row that may be outcomes, and tests that they share."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from seesaw.data import names
from seesaw.data.database import Database
from seesaw.data.dataset import ALWAYS
from seesaw.data.questions.suspects import FEW, FEW_ROWS, open_columns
from seesaw.data.questions.table_rows import ColumnExamples, row_cutoffs

NEARLY_ALL, EXACT = 0.95, 0.995
ENDINGS = re.compile(
    r"status|outcome|resolution|result|actual|final|"
    r"(churn|cancel|clos|delet|bann|block|suspend|terminat|refund|return|chargeback|disput)\w*"
)


def following_dates(asked: ColumnExamples) -> list[str]:
    """Return the dates that come after their row's time, and are not named like plans."""
    database, own = asked.database, asked.database.schema[asked.entity]
    times, found = row_cutoffs(database, asked.entity), []
    for name in own.named("date") if asked.is_timed else ():
        lags = database.tables[asked.entity][name].to_numpy() - times
        is_later = np.sum(lags[times > ALWAYS] > 1) > FEW * np.sum(~np.isnan(lags))
        if is_later and not names.is_plan_name(name):
            found.append(name)
    return found


def own_cells(asked: ColumnExamples, *roles: str) -> Iterator[pl.Series]:
    own = asked.database.schema[asked.entity]
    columns = open_columns(asked.database, asked.entity, *roles)
    return (cells for cells in columns if cells.name not in (own.key, *own.time_from))


def named_kinds(database: Database, table: str) -> Iterator[pl.Series]:
    """Yield the categories that count as things only because they have many values."""
    own = database.schema[table]
    for column, to in own.references.items():
        is_id = names.is_key_name(column) or names.is_code_name(column)
        is_id &= not names.has_word(column, ENDINGS)
        if database.schema[to].is_bare and not is_id and column not in (own.key, *own.left_out):
            yield database.tables[table][column]


def is_function_of(cells: pl.Series, other: pl.Series, least: float = NEARLY_ALL) -> bool:
    """Return whether rows that agree in the other column agree in this one, far beyond chance."""
    pairs = (
        pl.DataFrame({"other": other, "cell": cells})
        .drop_nulls()
        .sample(fraction=1, shuffle=True, seed=0)
    )
    alike = (
        pairs.sort("other", maintain_order=True)
        .select(pl.all() == pl.all().shift())
        .filter("other")["cell"]
    )
    if len(alike) < max(5 * FEW_ROWS, len(pairs) / 100):
        return False
    by_chance = (pairs["cell"] != pairs["cell"].shift()).to_numpy()[1:].mean()
    return bool((~alike).to_numpy().mean() < (1 - least) * by_chance)
