"""Which of the questions about links is meant, by the metric or else by the graph."""

import numpy as np

from seesaw.data.graph import Graph
from seesaw.tasks.base import Question
from seesaw.tasks.links.base import LinkTask
from seesaw.tasks.links.next_links import NextLinks
from seesaw.tasks.links.ranking import Ranking
from seesaw.tasks.links.scoring import LinkPrediction
from seesaw.tasks.links.targets import PAIR_METRICS, LinkTarget

OF_LINKS: tuple[type[LinkTask], ...] = (LinkPrediction, Ranking, NextLinks)
_FEW_REPEATS = 0.1  # of a bipartite log's events, for it to ask for recommendations


def task_of_links(graph: Graph, question: Question) -> type[LinkTask]:
    if question.flattens:
        return LinkPrediction
    dataset = graph.dataset
    has_times = dataset is not None and dataset.times is not None
    of_pairs = NextLinks if has_times else LinkPrediction
    if question.metric:
        return of_pairs if LinkTarget().checked_metric(question.metric) in PAIR_METRICS else Ranking
    if dataset is None or question.negatives is not None:
        return of_pairs
    has_types, has_sides = dataset.edge_types.n_unique() > 1, graph.sides is not None
    if not has_times:
        return Ranking if has_types or has_sides else LinkPrediction
    distinct = len(np.unique(dataset.ends.astype(np.int64) @ [graph.num_nodes, 1]))
    return Ranking if has_sides and distinct > (1 - _FEW_REPEATS) * dataset.num_edges else NextLinks
