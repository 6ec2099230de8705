"""Which columns, types of edge and tables a model's predictions rest on."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seesaw.arrays import Array, bytes_of, unique
from seesaw.data.graph import Graph
from seesaw.explain.fields import Field, edge_fields, node_fields, table_fields
from seesaw.explain.pieces import Piece, work_of
from seesaw.explain.scoring import Scorer
from seesaw.features.data import Data
from seesaw.method.fitted import Inputs
from seesaw.notes import Note
from seesaw.tasks.supervision import Selection

_AT_ONCE = 32  # inputs that are measured in one round; more are first measured in groups
_KEPT_GROUPS = 8
_MOST_EXAMPLES, _LEAST_EXAMPLES = 400, 20
_WORK_PER_CASE = 10  # so that an example keeps most of its neighbours
_BYTES_PER_NODE = 2000  # of attributes, which cost as much to copy as the node does to score

_PARTLY = (
    "This model reads its whole graph for each prediction, so there was time to measure the "
    "importance of only {some} of its {inputs} columns and types of edge."
)


class _Input(NamedTuple):
    name: str
    kind: str
    removed: Callable[[Piece], Piece]
    field: Field | None = None


def importance(
    scorer: Scorer, inputs: Inputs, graph: Graph | None, examples: Selection, work: float
) -> tuple[list[dict[str, Any]], list[Note]]:
    """Return how far the predictions move without each input, on average, the furthest first.

    Columns and tables are shuffled, and the edges of a type are dropped. A sample of the `cases` is
    scored, with about as much `work` in all as predicting on so many nodes.
    """
    data, notes = inputs.data, []
    if not (
        len(examples) and (found := _of_types(scorer, inputs, graph) + _of_columns(scorer, data))
    ):
        return [], []
    sample = np.random.default_rng(0).permutation(len(examples))[:_MOST_EXAMPLES]
    piece = Piece.whole(inputs, examples[np.sort(sample)])
    work /= 1 + bytes_of(data.attributes) / data.nodes / _BYTES_PER_NODE
    if not scorer.takes_pieces(piece.inputs):
        if (calls := max(int(work / scorer.work_of_call(inputs)) - 1, 0)) < len(found):
            notes = [Note("importance-partial", _PARTLY, some=calls, inputs=len(found))]
            found = found[:calls]
    elif work_of(data) > (share := work / (1 + min(len(found), 3 * _AT_ONCE))):
        count = max(int(share / (1 if data.tables else _WORK_PER_CASE)), _LEAST_EXAMPLES)
        piece = Piece.whole(inputs, examples[np.sort(sample[:count])]).around(share)

    def movements(groups: list[list[_Input]]) -> Array:
        scores = scorer.scores(piece, (_without(piece, group, data) for group in groups))
        return np.asarray(np.nan_to_num(np.abs(scores[1:] - scores[0]).max(axis=2).mean(axis=1)))

    columns = [each for each in found if each.kind == "column"]
    while len(columns) > _AT_ONCE and scorer.takes_pieces(piece.inputs):
        size = -(-len(columns) // _AT_ONCE)
        groups = [columns[first : first + size] for first in range(0, len(columns), size)]
        best = np.argsort(-movements(groups), kind="stable")[: max(_AT_ONCE // size, _KEPT_GROUPS)]
        columns = [each for place in best for each in groups[place]]
    found = columns + [each for each in found if each.kind != "column"]
    rows = list(zip(found, movements([[each] for each in found]) if found else [], strict=True))
    # A model that remembers each node's vector learned from the edges, but no longer reads them.
    if not any(value > 1e-6 for each, value in rows if each.kind == "edge type"):
        rows = [row for row in rows if row[0].kind != "edge type"]
    rows.sort(key=lambda row: -row[1])
    return [{"name": i.name, "value": float(f"{v:.3g}"), "kind": i.kind} for i, v in rows], notes


def _without(piece: Piece, group: list[_Input], whole: Data) -> Piece:
    """Remove the inputs. The nodes' columns go at once, as each swap copies the whole matrix."""
    plain = [each.field for each in group if each.field and type(each.field) is Field]
    for each in group:
        if type(each.field) is not Field:
            piece = each.removed(piece)
    return _shuffled(_merged("", plain), whole, piece) if plain else piece


def _merged(name: str, fields: list[Field]) -> Field:
    return Field(
        name,
        [column for each in fields for column in each.columns],
        others=[column for each in fields for column in each.others],
        is_raw=any(each.is_raw for each in fields),
    )


def _of_columns(scorer: Scorer, data: Data) -> list[_Input]:
    known = scorer.preprocessing
    fields = [*node_fields(known, data), *edge_fields(known, data)]
    if len(numbered := [each for each in fields if each.is_feature]) > 2 * _AT_ONCE:
        fields = [each for each in fields if not each.is_feature]
        fields.append(_merged("the feature matrix", numbered))

    def as_input(field: Field, kind: str = "column") -> _Input:
        return _Input(field.name, kind, partial(_shuffled, field, data), field)

    if not (known.tables and data.tables):
        return list(map(as_input, fields))
    tables, columns = table_fields(known.tables, by_column=False), dict[str, _Input]()
    names = {each.name for each in tables}
    fields += [f for f in table_fields(known.tables, by_column=True) if f.name not in names]
    for each in map(as_input, fields):
        # A column of an entity's row is both an attribute and a source of features.
        if twin := columns.get(each.name):
            each = _Input(each.name, each.kind, partial(_without, group=[twin, each], whole=data))
        columns[each.name] = each
    return [*columns.values(), *(as_input(each, "table") for each in tables)]


def _shuffled(field: Field, whole: Data, piece: Piece) -> Piece:
    """Give every row the value of a random one of its kind, from anywhere in the graph."""
    own, rng = field.kinds(piece.inputs.data), np.random.default_rng(0)
    kinds = field.kinds(whole)
    pool = np.sort(rng.integers(len(kinds), size=10 * len(own) + 1000))
    donors = np.zeros(len(own), int)
    for kind in unique(own):
        fitting = pool[kinds[pool] == kind]
        fitting = fitting if len(fitting) else np.flatnonzero(kinds == kind)
        donors[own == kind] = rng.choice(fitting, np.sum(own == kind))
    data = field.swapped(piece.inputs.data, np.arange(len(own)), whole, donors)
    return piece.with_data(**vars(data))


def _of_types(scorer: Scorer, inputs: Inputs, graph: Graph | None) -> list[_Input]:
    reads_edges = scorer.blend.stack or any(
        member.method.traits.reads_edges for member in scorer.blend.predicting
    )
    links = inputs.supervision and inputs.supervision.known_links
    if not (reads_edges and graph and graph.dataset):
        return []
    if links:
        names, codes = vars(scorer.target)["relations"], links.records.relations
    elif inputs.data.view and len(inputs.data.view.ends) == graph.dataset.num_edges:
        types = graph.dataset.edge_types
        names, codes = types.unique().sort().to_list(), types.rank("dense").to_numpy() - 1
    else:
        return []

    def dropped(code: int, piece: Piece) -> Piece:
        return piece.without((codes if links else codes[piece.edges]) == code)

    commonest = np.argsort(-np.bincount(codes), kind="stable")[: _AT_ONCE * bool(names[1:])]
    return [_Input(names[code], "edge type", partial(dropped, code)) for code in commonest]
