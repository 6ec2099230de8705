"""The order in which `compare` tries methods when it is given time and no names."""

from seesaw.automl.evaluation import Evaluator
from seesaw.automl.leaderboard import Entry
from seesaw.automl.order import learned_order
from seesaw.data.graph import Graph
from seesaw.features.links.known import Links
from seesaw.method.base import Method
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
# For a graph with types or edge columns: cheap ones first, and early on one of each kind that the
# verdict compares.
CORE = (
    "majority",
    "label-propagation",
    "linear",
    "graph-linear",
    "graph-trees",
    "sage",
    "mlp",
    "gcn",
    "correct-smooth",
    "deepwalk-linear",
    "deepwalk",
    "structure-trees",
    "trees",
    "deep-gnn",
    "deepwalk-sage",
)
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
# On a large graph few methods get a turn, so one of each family goes first.
LARGE_NODES = 50_000
LARGE_CORE = ("majority", "sign-linear", "label-propagation", "mlp", "sign-trees", "sign", "sage")
LARGE_FURTHER = (
    *(
        "deepwalk",
        "fastrp",
        "graph-linear",
        "gcn",
        "deepwalk-sage",
        "correct-smooth",
        "graph-trees",
    ),
    *("linear", "trees"),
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
# With types or columns on the edges, these join the others.
TYPED_CORE = ("path-linear", "path-mlp", "path-trees", "rgcn")
TYPED_FURTHER = ("metapath2vec",)
# With kinds of nodes, methods on the flattened graph seldom lead, and each is one more chance of a
# lucky validation score. These stay, as the verdict's rivals or to read text and images.
FLATTENED = (
    *("majority", "label-propagation", "linear", "trees", "mlp", "graph-linear", "graph-trees"),
    *("sage", "gcn", "deepwalk", "encoder-linear", "encoder-sage", "granet"),
)
# For the labels of edges, and of nodes that have moments.
HISTORY = ("history-trees", "history-linear", "temporal-gnn", "history-mlp")
HISTORY_CORE = ("majority", "linear", "trees", *HISTORY)
HISTORY_FURTHER = ("mlp",)
EDGE_FURTHER = ("fastrp", "sage", "deepwalk", "rgcn")

# For images the attributes already come from the first encoder, so another one is tried.
SECOND_IMAGE_ENCODER = "resnet50"


def to_try(task: Task, graph: Graph) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the core methods and the further ones."""
    if graph.examples:
        return TABLES_CORE, TABLES_FURTHER
    if links := task.supervision.known_links:
        return _for_links(links, ranks=task.metric not in PAIR_METRICS)
    is_large, dataset = graph.num_nodes > LARGE_NODES, graph.dataset
    core: tuple[str, ...]
    further: tuple[str, ...]
    core, further = (LARGE_CORE, LARGE_FURTHER) if is_large else (CORE, FURTHER)
    if not (is_large or dataset):
        order = learned_order(graph, task)
        core, further = (
            tuple(order[:_LEARNED_CORE]),
            (*PRETRAINED, *order[_LEARNED_CORE:], *FURTHER),
        )
        further = tuple(name for name in dict.fromkeys(further) if name not in core)
    if dataset and task.until is not None:
        core, further = HISTORY_CORE, HISTORY_FURTHER
    elif dataset:
        history = HISTORY[:1] * (dataset.edge_times is not None)
        core = (*core[:4], *TYPED_CORE, *history, *core[4:])
        further = (*TYPED_FURTHER, *further)
        if dataset.node_types.n_unique() > 1:
            typed = (*TYPED_CORE, *TYPED_FURTHER, *history, *FLATTENED)
            core, further = (tuple(n for n in names if n in typed) for names in (core, further))
    return {"labels": (core, further), "edge labels": (HISTORY_CORE, EDGE_FURTHER)}[task.predicts]


def _for_links(links: Links, *, ranks: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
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
    if data.nodes > LARGE_NODES:
        method, settings = method.scaled(data.nodes, evaluator.supervision)
    if bound and "dim" in method.setting_names:
        for dim in (64, 32, 16, 8, 4):
            if 1.2 * method.least_parameters(data) > bound:
                settings["dim"] = dim
                method = method.with_settings(settings)
    return evaluator.entry(name, method, settings)
