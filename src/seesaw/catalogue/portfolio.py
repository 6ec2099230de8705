"""The order in which `compare` tries methods when it is given time and no names."""

from dataclasses import replace

from seesaw.catalogue.recipes import Enriched, Neural, Recipe, SkipGram, Smoothed
from seesaw.catalogue.settings import with_settings
from seesaw.catalogue.traits import aggregates, is_supervised

DEFAULT_SECONDS = 300.0
# Quick, and with nothing to download.
DEMO = ("mlp", "label-propagation", "deepwalk", "walk-gcn", "gcn", "graph-linear")

# Cheap ones first, and early on one of each kind that the verdict compares.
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
    "encoder-linear",
    "encoder-sage",
    "walk-gcn",
    "concat",
    "gatv2",
    "grace",
    "linkx",
    "granet",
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
LARGE_CORE = ("majority", "label-propagation", "mlp", "sage", "deepwalk", "linear", "graph-linear")
LARGE_FURTHER = ("deepwalk-sage", "gcn", "trees", "correct-smooth", "graph-trees")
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

# For images the attributes already come from the first encoder, so another one is tried.
SECOND_IMAGE_ENCODER = "resnet50"

_WALK_STEPS = 60_000_000  # about a minute of two cores


def field(nodes: int, links: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The core methods, and the further ones."""
    if links:
        return LINK_CORE, LINK_FURTHER
    return (LARGE_CORE, LARGE_FURTHER) if nodes > LARGE_NODES else (CORE, FURTHER)


def scaled(recipe: Recipe, nodes: int, links: bool) -> tuple[Recipe, dict[str, object]]:
    """On a large graph: fewer and shorter walks, and sampled batches. Also the changed settings."""
    settings: dict[str, object] = {}
    if nodes <= LARGE_NODES:
        return recipe, settings
    if isinstance(recipe, Enriched) and isinstance(recipe.extra, SkipGram):
        extra = scaled(recipe.extra, nodes, links)[0]
        assert isinstance(extra, SkipGram)
        recipe = replace(recipe, extra=extra)
    model = recipe.model if isinstance(recipe, Enriched | Smoothed) else recipe
    if isinstance(model, SkipGram):
        walks = min(max(_WALK_STEPS // (40 * nodes), 2), 10)
        settings = {"dim": 64, "length": 40, "window": 5, "walks": walks}
    elif isinstance(model, Neural) and is_supervised(model) and not links:
        # Validation reads the whole graph, so it has to be rare.
        settings = {"dim": 64, "layers": 2, "check_every": max(nodes // 10_000, 10), "patience": 3}
        settings |= (
            {"batching": "neighbours", "roots": 1024} if aggregates(model) else {"epochs": 3000}
        )
    return with_settings(recipe, settings), settings
