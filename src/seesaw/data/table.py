"""Rows with typed columns: a graph's nodes, its edges, or the examples of a database."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from seesaw import mapped
from seesaw.arrays import Array, Matrix
from seesaw.data.columns import find_column
from seesaw.data.reading import Role
from seesaw.notes import Message


@dataclass(frozen=True, eq=False)
class Table:
    """What encoders read, and where labels, times and splits are found."""

    frame: pl.DataFrame
    roles: Mapping[str, Role]
    height: int  # a frame with no columns has none
    _: KW_ONLY
    make_ids: Callable[[], list[str]] = list  # few callers need them, and edges are many
    kinds: pl.Series | None = None  # of the nodes, or the types of the edges
    times: Array | None = None
    features: Matrix | None = None
    indexed: bool = False  # the features came as lists of indices, so their width is open
    label: str | None = None  # the column to predict when none is named
    split: str | None = None
    unlabelled: tuple[str, ...] = ()  # values that stand for no label
    folder: Path = field(default_factory=Path.cwd)  # what image paths are relative to

    @cached_property
    def ids(self) -> list[str]:
        return self.make_ids()

    @property
    def has_kinds(self) -> bool:
        return self.kinds is not None and self.kinds.n_unique() > 1

    def column(self, name: str) -> pl.Series:
        no_table = Message(": give a node table with `nodes`")
        return find_column(self.frame, name, " in the node table" if self.frame.width else no_table)

    def __getitem__(self, rows: Array) -> Self:
        return replace(
            self,
            frame=mapped.rows_at(self.frame, rows),
            height=len(rows),
            make_ids=lambda: np.fromiter(self.ids, object, self.height)[rows].tolist(),
            kinds=None if self.kinds is None else self.kinds.gather(rows),
            times=None if self.times is None else self.times[rows],
            features=None if self.features is None else self.features[rows],
        )
