"""The order in which `compare` tries methods when it is given time and no names."""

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
LINK_CORE = (
    "common-neighbours",
    "adamic-adar",
    "resource-allocation",
    "pair-trees",
    "pair-trees:attributes=false",
    "mlp",
    "deepwalk",
    "walk-gcn",
)
LINK_FURTHER = ("gcn", "concat", "grace", "gbt", "sage", "bgrl")

# For images the attributes already come from the first encoder, so another one is tried.
SECOND_IMAGE_ENCODER = "resnet50"
