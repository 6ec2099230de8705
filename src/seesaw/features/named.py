"""Named blocks of columns, which a saved model finds again by their names and not their places.

A featurizer may therefore gain blocks, or order them anew, and earlier models read what they did.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import SeesawError

Columns: TypeAlias = dict[str, Array]

_OWN = "edge columns|edge channels|clock"
_ENDS = (
    f"{end}'s {what}"
    for end in ("source", "target")
    for what in ("events", "new partners", "shares", "latest partners")
)
# Models of formats 1 and 2 hold no names. They read those of these that are made, in this order.
_UNNAMED = {
    "history": f"{_OWN}|ends' attributes|unlabelled events|ends' events|ends' labels|pair's events|"
    "pair's labels|time since any label|all labels|neighbours' attributes|latest neighbours",
    "history/own": _OWN,
    "history/ends": "attributes|standing",
    "history/events": "is there|age|comes in|is with the other end|is labelled|label|channels|"
    "attributes|standing",
    "pairs": f"pair's events|shared partners|{'|'.join(_ENDS)}|attributes|relation's events|"
    "all events|relation|clock",
    "pairs/own": "pair's events|all events|relation|clock",
    "pairs/ends": "events and attributes",
    "pairs/events": "is there|age|comes in|is with the other end|is with a shared partner|value|"
    "is of the relation",
    "graph": "structure|neighbours' labels|labels each way|attributes|neighbours' means|"
    "neighbours' extremes|means each way",
    "link paths": "paths|source|target|relation|likeness",
    "shortlists": "source|target|popularity against taste|als|item-knn|ease|recent item-knn|"
    "target's attributes|source's attributes|agreement",
}


class Neighbourhoods(NamedTuple):
    """What a temporal GNN reads. An event's first columns say if there is one, and its age."""

    own: Columns  # examples x columns
    ends: Columns  # examples x ends x columns
    events: Columns  # examples x ends x events x columns


class Names:
    """The names of the blocks that a model reads, which lie among the arrays of its plan."""

    def __init__(self, plan: dict[str, Array], group: str, *, is_new: bool = False) -> None:
        """A plan that `is_new` takes down the names of the first blocks that it meets."""
        self._plan, self._group, self._is_new = plan, group, is_new

    def chosen(self, columns: Columns, part: str = "") -> list[Array]:
        """Return the blocks that the model reads, in its order."""
        key = f"names/{self._group}{part}"
        if self._is_new:
            self._plan.setdefault(key, np.frombuffer("|".join(columns).encode(), np.uint8))
        if key not in self._plan:
            return [columns[n] for n in _UNNAMED[self._group + part].split("|") if n in columns]
        names = filter(None, self._plan[key].tobytes().decode().split("|"))
        try:
            return [columns[name] for name in names]
        except KeyError as error:
            raise SeesawError(
                f"The model reads {error}, which this data does not give. Read it with the options "
                "of training, or train the model again."
            ) from None

    def matrix(self, columns: Columns | Neighbourhoods) -> Array:
        """Return a row for each example. A new plan also gets the `shape` of neighbourhoods."""
        if isinstance(columns, dict):
            return _flat(self.chosen(columns))
        own, ends, events = (
            np.concatenate(self.chosen(part, f"/{name}"), axis=-1, dtype=np.float32)
            for name, part in columns._asdict().items()
        )
        if self._is_new:
            self._plan["shape"] = np.array([own.shape[1], *ends.shape[1:], *events.shape[2:]])
        return _flat([own, ends, events])


def _flat(blocks: list[Array]) -> Array:
    return np.hstack(
        [block.reshape(len(block), math.prod(block.shape[1:])) for block in blocks],
        dtype=np.float32,
    )
