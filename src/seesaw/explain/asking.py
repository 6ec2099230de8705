"""Finding the node, the edge, the link or the example that the user asks about."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from seesaw.arrays import Array
from seesaw.data.columns import as_text
from seesaw.data.examples.rows import RowExamples
from seesaw.errors import SeesawError, a_few, counted
from seesaw.model.serving import Serving
from seesaw.notes import Message
from seesaw.tasks.links.asking import bare_ids
from seesaw.tasks.links.targets import LinkTarget
from seesaw.tasks.supervision import Selection


@dataclass(frozen=True)
class Asked:
    node: str | None
    to: str | None
    row: int | None  # of the edges or the examples, from 1
    relation: str | None

    def __post_init__(self) -> None:
        if (self.node is None) == (self.row is None):
            raise SeesawError(Message("Say what to explain, with either `node` or `row`."))

    def refuse(self, what: str, *, to: bool = False, row: bool = False, link: bool = False) -> None:
        """Refuse what is given and does not suit a model of `what`."""
        options = (
            (self.to, to, Message("`to`")),
            (self.row, row, Message("`row`")),
            (self.relation, link, Message("`relation`")),
        )
        for value, is_allowed, name in options:
            if value is not None and not is_allowed:
                template = "This model predicts {what}, so it has no use for {name}. Give `node`."
                raise SeesawError(Message(template, what=what, name=name))

    def checked_row(self, count: int, noun: str) -> int:
        if not (self.row and 1 <= self.row <= count):
            template = "`row` is {row}, and there are {rows}. The first is 1."
            raise SeesawError(Message(template, row=self.row, rows=counted(count, noun)))
        return self.row - 1


def example_of(examples: RowExamples, asked: Asked) -> int:
    """Return the row of a database's example. Of an entity's several, the latest is taken."""
    asked.refuse("for the entities of a database", row=True)
    if asked.node is None:
        if not examples.sees_own_row:
            return asked.checked_row(len(examples), "example")
        row = asked.checked_row(len(examples.database.tables[examples.entity]), "row")
        if not len(found := np.flatnonzero(examples.own_rows(examples.entity, None) == row)):
            raise SeesawError(
                Message("The model's `where` does not hold for row {row}.", row=row + 1)
            )
        return int(found[0])
    keys = as_text(examples.written[:, 0])
    if not len(rows := (keys == asked.node).arg_true().to_numpy()):
        template = (
            "No example is of {node!r}. Their keys look like {keys}. Name others with `examples`."
        )
        raise SeesawError(
            Message(template, node=asked.node, keys=a_few(keys.unique(maintain_order=True), 3))
        )
    return int(rows[examples.cutoffs[rows].argmax()])


def selection_of(serving: Serving, asked: Asked) -> Selection:
    """Return the one example, as the model's predictor takes it."""
    target, graph, labels = serving.model.target, serving.graph, serving.supervision
    if graph is None:  # the one example of a database
        return np.array([0])
    if labels and (links := labels.known_links):
        asked.refuse("links", to=True, link=True)
        source, to = (
            None if name is None else _node(serving, name, links.records.ends[:, side])
            for side, name in enumerate((asked.node, asked.to))
        )
        assert source is not None
        return cast(LinkTarget, target).selection_of(serving, source, to, asked.relation)
    if target.level == "edges":
        return np.array([_edge(serving, asked)])
    asked.refuse("a label of each node")
    if not (target.kinds and graph.dataset):
        return np.array([_node(serving, str(asked.node))])
    labelled = graph.dataset.node_types.is_in(target.kinds).arg_true().to_numpy()
    if (node := _node(serving, str(asked.node), labelled)) not in labelled:
        raise SeesawError(
            f"The model predicts only for {a_few(target.kinds)}, and {asked.node!r} is of "
            "another kind."
        )
    return np.array([node])


def _edge(serving: Serving, asked: Asked) -> int:
    """Return the edge in that row, or else the node's latest, to the other node if one is named."""
    assert serving.graph is not None and serving.graph.dataset is not None
    dataset = serving.graph.dataset
    asked.refuse("a label of each edge", to=True, row=True, link=True)
    if asked.node is None:
        return asked.checked_row(dataset.num_edges, "edge")
    for ends in (dataset.ends, dataset.ends[:, ::-1]):
        is_meant = ends[:, 0] == _node(serving, asked.node, ends[:, 0])
        if asked.to is not None:
            is_meant &= ends[:, 1] == _node(serving, asked.to, ends[:, 1])
        if asked.relation is not None:
            is_meant &= (dataset.edge_types == asked.relation).to_numpy()
        if len(rows := np.flatnonzero(is_meant)[::-1]):
            return int(rows[0 if dataset.times is None else dataset.times[rows].argmax()])
    raise SeesawError(
        "The graph has no such edge. To explain one that is yet to come, add it to the edges with "
        "a blank label, and give that graph."
    )


def _node(serving: Serving, name: str, likely: Array | None = None) -> int:
    """Return the row of an id, which may lack its kind if it fits only one of the `likely` rows."""
    if name in serving.ids:
        return serving.ids.index(name)
    rows = (bare_ids(serving.ids, serving.model.reading) == name).arg_true().to_numpy()
    if likely is not None and np.isin(rows, likely).any():
        rows = rows[np.isin(rows, likely)]
    if not len(rows):
        raise SeesawError(f"There is no node {name!r}. Ids look like {a_few(serving.ids, 3)}.")
    if len(rows) > 1:
        names = a_few(serving.ids[row] for row in rows)
        raise SeesawError(f"Several nodes have the id {name!r}. Name one of {names}.")
    return int(rows[0])
