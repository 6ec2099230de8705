"""The methods that `compare` tries when it is given time and no names.

The lists here say which methods suit a question, and which of them must run before any is tuned.
The learned order, in `order.py`, arranges them and adds further settings of them.
"""

from collections.abc import Iterable

from seesaw.automl.evaluation import Evaluator
from seesaw.automl.leaderboard import Entry
from seesaw.automl.order import PLAIN, is_large, learned_order, regime, statistics
from seesaw.data.graph import Graph
from seesaw.features.links.known import Links
from seesaw.method.base import Method
from seesaw.method.catalogue import resolve
from seesaw.tasks.base import Task
from seesaw.tasks.links.targets import PAIR_METRICS

DEFAULT_SECONDS = 300.0
# Quick, and with nothing to download.
DEMO = ("mlp", "label-propagation", "deepwalk", "walk-gcn", "gcn", "graph-linear")
SHOP_DEMO = ("majority", "trees", "table-trees", "table-linear")

# On a plain graph, so many methods of the learned order run before anything is tuned.
_LEARNED_CORE = 16
# The turn of `granet` is also that of the leaders with a tuned encoder.
PRETRAINED = ("encoder-linear", "encoder-sage", "granet")
# They share their teachers with other methods, so their cost depends on what ran before, which a
# learned order cannot know.
STUDENTS = ("student-appnp", "student-mlp", "student-gcn")
# These take turns with tuning.
FURTHER = (
    "appnp",
    *PRETRAINED,
    "walk-gcn",
    "concat",
    "gatv2",
    "grace",
    "linkx",
    "finetune",
    "gbt",
    "granet-mlp",
    "node2vec",
    "gat",
    "bgrl",
    "ml-gcn",
    "walk-sage",
)
# On a large graph few methods get a turn. The first ones work from mapped files and from shards.
LARGE_CORE = ("majority", "sign-linear", "label-propagation", "mlp", "sign-trees", "sign", "sage")
LARGE_FURTHER = (
    *("deepwalk", "fastrp", "graph-linear", "gcn", "deepwalk-sage", "correct-smooth"),
    *("graph-trees", "linear", "trees"),
)
LINK_CORE = (
    "common-neighbours",
    "adamic-adar",
    "resource-allocation",
    "popularity",
    "pair-trees",
    "pair-trees:attributes=false",
    "mlp",
    "deepwalk",
    "walk-gcn",
)
LINK_FURTHER = ("gcn", "concat", "grace", "gbt", "sage", "bgrl")
RECOMMENDERS = ("popularity", "item-knn", "ease", "als", "reranker")
KNOWLEDGE_CORE = ("popularity", "item-knn", "complex", "path-trees")
NEXT_CORE = ("recency", "popularity", "common-neighbours", "history-trees", "temporal-gnn")
NEXT_FURTHER = ("history-mlp", "history-linear")
TABLES_CORE = ("majority", "linear", "trees", "table-trees", "table-linear", "table-mlp")
TABLES_FURTHER = ("table-trees:extra_random=true", "temporal-gnn")
# With kinds of nodes, methods on the flattened graph seldom lead, and each is one more chance of a
# lucky validation score. Those here are the verdict's rivals, or read text and images.
TYPED_CORE = (
    *("majority", "label-propagation", "linear", "graph-linear", "path-linear", "path-mlp"),
    *("path-trees", "rgcn", "graph-trees", "sage", "mlp", "gcn", "deepwalk", "trees"),
)
TYPED_FURTHER = ("metapath2vec", *PRETRAINED)
# For the labels of edges, and of nodes that have moments.
HISTORY = ("history-trees", "history-linear", "temporal-gnn", "history-mlp")
HISTORY_CORE = ("majority", "linear", "trees", *HISTORY)
HISTORY_FURTHER = ("mlp",)
EDGE_FURTHER = ("fastrp", "sage", "deepwalk", "rgcn")

# For images the attributes already come from the first encoder, so another one is tried. This one
# has learned from captions, and so knows more than the objects of ImageNet.
SECOND_IMAGE_ENCODER = "clip"


Names = tuple[str, ...]


def to_try(task: Task, graph: Graph) -> tuple[Names, Names]:
    """Return the core methods and the further ones."""
    facts, dataset = statistics(graph, task), graph.dataset
    if (kind := regime(facts)) in PLAIN:
        return _plain(facts)
    core, further = arranged(*suited(task, graph), learned_order(facts))
    if kind != "types":
        return core, further
    assert dataset is not None
    if "large" in facts:  # what was learned on small graphs does not hold where few get a turn
        first, rest = arranged(LARGE_CORE, LARGE_FURTHER, learned_order(facts - {"types"}))
        own = tuple(name for name in suited(task, graph)[0] if resolve(name).traits.reads_view)
        core, further = (*first[:4], *own, *first[4:]), (*further, *rest)
    elif dataset.node_types.n_unique() == 1:
        first, rest = _plain(facts - {"types"})
        further = (*first, *further, *rest)
    return core, _others(further, core)


def _plain(facts: set[str]) -> tuple[Names, Names]:
    order = learned_order(facts)
    core = tuple(order[:_LEARNED_CORE])
    students = STUDENTS * ("few labels" in facts)
    return core, _others((*students, *PRETRAINED, *order, *FURTHER), core)


def _others(names: Iterable[str], taken: Names) -> Names:
    return tuple(name for name in dict.fromkeys(names) if name not in taken)


def arranged(core: Names, further: Names, order: list[str]) -> tuple[Names, Names]:
    """Put both lists in the learned order, each with the further settings of its methods."""

    def with_settings(names: Names, others: Names) -> Names:
        own = (n for n in order if n in names or (n.partition(":")[0] in names and n not in others))
        return _others([*own, *names], ())

    first = with_settings(core, further)
    return first, _others(with_settings(further, core), first)


def suited(task: Task, graph: Graph) -> tuple[Names, Names]:
    """Return the core and the further methods of any task but a small, plain graph's labels."""
    if graph.examples:
        return TABLES_CORE, TABLES_FURTHER
    if links := task.supervision.known_links:
        return _for_links(links, ranks=task.metric not in PAIR_METRICS)
    if task.predicts == "edge labels":
        return HISTORY_CORE, EDGE_FURTHER
    if task.until is not None:
        return HISTORY_CORE, HISTORY_FURTHER
    if graph.dataset is None:
        return LARGE_CORE, LARGE_FURTHER
    has_times = graph.dataset.edge_times is not None
    return (*TYPED_CORE, *HISTORY[:has_times]), TYPED_FURTHER


def _for_links(links: Links, *, ranks: bool) -> tuple[Names, Names]:
    if links.is_timed:
        return NEXT_CORE, NEXT_FURTHER
    recency = ("recency",) * (links.records.moments is not None)
    twin = ("reranker:attributes=false",) * (links.described is not None)
    if links.relations > 1:
        one = ("als", "reranker") * (len(links.asked) == 1)
        return (*recency, *KNOWLEDGE_CORE), (*one, *("pair-trees",) * (not ranks and bool(one)))
    if links.is_bipartite and ranks:
        return (*recency, *RECOMMENDERS), ("lightgcn", *twin)
    if ranks:
        rules = ("adamic-adar", "resource-allocation")
        return (*recency, *rules, *RECOMMENDERS, "path-trees"), (
            *twin,
            "pair-trees",
            "lightgcn",
            "complex",
        )
    if links.is_bipartite:
        return ("popularity", "item-knn", "als", *LINK_CORE[4:]), ("ease", *LINK_FURTHER)
    return LINK_CORE, (*("complex",) * (not links.is_symmetric), *LINK_FURTHER)


def adapted(name: str, method: Method, evaluator: Evaluator) -> Entry:
    """Return an entry whose settings suit the graph's size and the bound on parameters."""
    data, bound = evaluator.setup.data, evaluator.max_parameters
    method = evaluator.setup.suited(method)
    settings: dict[str, object] = {}
    if data.raw and data.raw.content.kind == "image" and "encoder" in method.setting_names:
        method = method.with_settings({"encoder": SECOND_IMAGE_ENCODER})
    if is_large(data.adjacency):
        method, settings = method.scaled(data.nodes, evaluator.supervision)
    if bound and "dim" in method.setting_names:
        for dim in (64, 32, 16, 8, 4):
            if 1.2 * method.least_parameters(data) > bound:
                settings["dim"] = dim
                method = method.with_settings(settings)
    return evaluator.entry(name, method, settings)
