"""Ids are text inside Seesaw, and come back as the whole numbers that they were."""

import polars as pl

from seesaw.data.columns import as_whole_numbers
from seesaw.data.reading import Reading


def with_own_ids(table: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    names = (name for name in reading.whole_ids if name in table)
    return table.with_columns(as_whole_numbers(table[name]) for name in names)
