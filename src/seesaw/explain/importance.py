"""Which columns, types of edge and tables a model's predictions rest on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seesaw.arrays import Array
from seesaw.data.graph import Graph
from seesaw.explain.fields import Field, edge_fields, node_fields, table_fields
from seesaw.explain.pieces import Piece, work_of
from seesaw.explain.scoring import Scorer
from seesaw.features.content import Encoders
from seesaw.features.data import Data
from seesaw.features.layout import Layout
from seesaw.method.fitted import Inputs
from seesaw.tasks.supervision import Cases

_AT_ONCE = 32  # inputs that are measured in one round; more are first measured in groups
_MOST_CASES, _LEAST_CASES = 400, 20
_WORK_PER_CASE = 10  # so that a case keeps most of its neighbours
_WORK_PER_CALL = 3000  # of loading the model's members, in nodes


class _Input(NamedTuple):
    name: str
    kind: str
    removed: Callable[[Piece], Piece]


def importance(
    scorer: Scorer, inputs: Inputs, graph: Graph, cases: Cases, work: float
) -> list[dict[str, Any]]:
    """Return how far the predictions move without each input, on average, the furthest first.

    Columns and tables are shuffled, and the edges of a type are dropped. A sample of the `cases` is
    scored, with about as much `work` in all as predicting on so many nodes. That may be too little
    for a model that needs its whole graph each time, and then nothing is returned.
    """
    if not len(cases):
        return []
    inputs = replace(inputs, data=_with_types(inputs.data, graph, scorer))
    found = [*_of_columns(scorer, inputs.data), *_of_types(scorer, inputs, graph)]
    share = work / (1 + min(len(found), 2 * _AT_ONCE))
    if not found:
        return []
    sample = np.random.default_rng(0).permutation(len(cases))[:_MOST_CASES]
    piece = Piece.whole(inputs, cases[np.sort(sample)])
    if not scorer.takes_pieces(piece):
        if work_of(inputs.data) + _WORK_PER_CALL > share:
            return []
    elif work_of(inputs.data) > share:
        count = max(int(share / (1 if inputs.data.tables else _WORK_PER_CASE)), _LEAST_CASES)
        piece = Piece.whole(inputs, cases[np.sort(sample[:count])]).around(share)

    def movements(groups: list[list[_Input]]) -> Array:
        scores = scorer.scores(piece, map(partial(_without, piece), groups))
        return np.asarray(np.abs(scores[1:] - scores[0]).max(axis=2).mean(axis=1))

    columns = [each for each in found if each.kind == "column"]
    if len(columns) > _AT_ONCE:
        size = -(-len(columns) // _AT_ONCE)
        groups = [columns[first : first + size] for first in range(0, len(columns), size)]
        best = np.argsort(-movements(groups), kind="stable")[: max(_AT_ONCE // size, 2)]
        found = [each for each in found if each.kind != "column"]
        found += [each for place in best for each in groups[place]]
    values = movements([[each] for each in found])
    rows = sorted(zip(found, values, strict=True), key=lambda row: -row[1])
    return [{"name": i.name, "value": float(f"{value:.3g}"), "kind": i.kind} for i, value in rows]


def _without(piece: Piece, group: list[_Input]) -> Piece:
    for each in group:
        piece = each.removed(piece)
    return piece


def _of_columns(scorer: Scorer, data: Data) -> list[_Input]:
    known = scorer.preprocessing
    fields, tables = [*node_fields(known, data), *edge_fields(known, data)], []
    if len(numbered := [each for each in fields if each.is_feature]) > 2 * _AT_ONCE:
        columns, others = ([c for f in numbered for c in vars(f)[k]] for k in ("columns", "others"))
        fields = [each for each in fields if not each.is_feature]
        fields.append(Field("the feature matrix", columns, others=others))
    if known.tables and data.tables:
        tables = table_fields(known.tables, by_column=False)
        names = {each.name for each in tables}
        fields += [f for f in table_fields(known.tables, by_column=True) if f.name not in names]
    return [
        _Input(each.name, kind, partial(_shuffled, each, data))
        for kind, own in (("column", fields), ("table", tables))
        for each in own
    ]


def _shuffled(field: Field, whole: Data, piece: Piece) -> Piece:
    """Give every row the value of a random one of its kind, from anywhere in the graph."""
    own, rng = field.kinds(piece.inputs.data), np.random.default_rng(0)
    kinds = field.kinds(whole)
    pool = np.sort(rng.integers(len(kinds), size=10 * len(own) + 1000))
    donors = np.zeros(len(own), int)
    for kind in np.unique(own):
        fitting = pool[kinds[pool] == kind]
        fitting = fitting if len(fitting) else np.flatnonzero(kinds == kind)
        donors[own == kind] = rng.choice(fitting, np.sum(own == kind))
    data = field.swapped(piece.inputs.data, np.arange(len(own)), whole, donors)
    return piece.with_data(**vars(data))


def _with_types(data: Data, graph: Graph, scorer: Scorer) -> Data:
    """Add the types of the edges, for a model that read the graph as a plain one."""
    if data.view or not graph.dataset or graph.dataset.edge_types.n_unique() < 2:
        return data
    bare = replace(graph, dataset=replace(graph.dataset, roles={}))
    layout, _ = Layout.fit(bare, None, "nodes", Encoders(), scorer.runtime, has_attributes=True)
    return replace(data, view=layout.view(bare, scorer.runtime))


def _of_types(scorer: Scorer, inputs: Inputs, graph: Graph) -> list[_Input]:
    reads_edges = scorer.blend.stack or any(
        member.method.traits.reads_edges for member in scorer.blend.predicting
    )
    links = inputs.supervision and inputs.supervision.known_links
    if not (reads_edges and graph.dataset):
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
