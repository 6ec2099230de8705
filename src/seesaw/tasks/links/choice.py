"""Which of the questions about links is meant, by the metric or else by the graph."""

from seesaw.data.graph import Graph
from seesaw.errors import SeesawError
from seesaw.notes import Message
from seesaw.tasks.base import Question
from seesaw.tasks.links.base import LinkTask
from seesaw.tasks.links.next_links import NextLinks
from seesaw.tasks.links.ranking import Ranking
from seesaw.tasks.links.scoring import LinkPrediction
from seesaw.tasks.links.targets import PAIR_METRICS, LinkTarget

OF_LINKS: tuple[type[LinkTask], ...] = (LinkPrediction, Ranking, NextLinks)


def task_of_links(graph: Graph, question: Question) -> type[LinkTask]:
    if question.flattens:
        return LinkPrediction
    dataset = graph.dataset
    has_times = dataset is not None and dataset.times is not None
    of_pairs = NextLinks if has_times else LinkPrediction
    is_of_pairs = question.metric and LinkTarget().checked_metric(question.metric) in PAIR_METRICS
    if is_of_pairs and question.holdout:
        raise SeesawError(Message("`holdout` judges lists. Choose a `metric` such as ndcg@10."))
    if question.metric or question.holdout:
        return of_pairs if is_of_pairs else Ranking
    if dataset is None or question.negatives is not None:
        return of_pairs
    has_types, has_sides = dataset.edge_types.n_unique() > 1, graph.sides is not None
    if not has_times:
        return Ranking if has_types or has_sides else LinkPrediction
    return Ranking if has_sides else NextLinks
