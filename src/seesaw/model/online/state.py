"""What every kind of growing data answers for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.io.table import RawTable
from seesaw.errors import SeesawError
from seesaw.model.contract import Gate
from seesaw.model.histories import History
from seesaw.model.saved import SavedModel
from seesaw.notes import Message
from seesaw.runtime import Runtime

_OF_NO_USE = {
    "top": Message("This model makes no lists. Leave `top` out."),
    "table": Message("This model reads no database. Leave `table` out."),
}


class State(ABC):
    def __init__(self, model: SavedModel, runtime: Runtime, gate: Gate) -> None:
        self.model, self.gate = model, gate
        self.runtime = replace(runtime, encoders=model.encoders, loaded={})

    @property
    @abstractmethod
    def size(self) -> int:
        """How many rows or edges it holds."""

    @abstractmethod
    def predict(self, rows: RawTable, table: str | None, top: int | None) -> pl.DataFrame:
        """Return what a batch would give these rows if they came after the data. Keep nothing."""

    @abstractmethod
    def appending(
        self, rows: RawTable, table: str | None, calls: Array | None = None
    ) -> Callable[[], None]:
        """Check the rows, and return what adds them. `calls` is as in `placed`."""

    @abstractmethod
    def to_explain(self, row: RawTable, table: str | None) -> dict[str, Any]:
        """Return the arguments with which `Model.explain` gives this row's reasons."""

    def require_no_gap(self, name: str, then: History | None, latest: float, times: Array) -> None:
        """Refuse times that come long after the latest, as the time between would seem quiet."""
        if then and then.patience and (last := times.max()) - latest > then.patience:
            self.gate.check(then.staleness(name, np.append(times, latest), last))


def refuse(**given: object) -> None:
    for name in (name for name, value in given.items() if value is not None):
        raise SeesawError(_OF_NO_USE[name])
