"""The settings that each order is chosen among."""

# For the labels of a plain graph: an order written by hand, as far as a search gets in two minutes.
BY_HAND = (
    *("majority", "label-propagation", "linear", "graph-linear", "graph-trees", "sage", "mlp"),
    *("gcn", "correct-smooth", "deepwalk-linear", "deepwalk", "structure-trees", "trees"),
    *("deep-gnn", "deepwalk-sage", "appnp", "walk-gcn", "concat", "gatv2", "grace", "linkx"),
)
OF_PLAIN_GRAPHS = (
    *BY_HAND,
    *("narrow-gnn", "masked-gnn", "numeric-gnn", "grand", "dir-sage"),
    "narrow-gnn:aggregation=gcn",
    "masked-gnn:aggregation=gcn:norm=batch",
    "grand:hops=2:input_dropout=0.2:sharpening=3",
    "deep-gnn:aggregation=gcn:norm=batch:dropout=0.5",
    "deep-gnn:layers=6:dropout=0.2:lr=0.003",
    "gcn:dim=64:input_dropout=0.7",
    "sage:layers=1:dim=32:input_dropout=0.5",
    "mlp:layers=1:dim=64:input_dropout=0.5:shrinkage=0.6",
    "graph-trees:extra_random=true:leaves=8",
    "graph-trees:hops=1:leaves=4:min_leaf=30",
    "graph-linear:hops=1",
    "graph-linear:directed=true",
    "graph-trees:directed=true",
    "graph-linear:balance=0.5",
    "sage:dim=64:balance=0.5",
)

# Any other task tries the methods that suit it, and these settings of them.
VARIANTS = {
    "large": (
        "sign-linear:hops=1",
        "sign-linear:hops=3",
        "sign-trees:hops=1:leaves=15",
        "sign:hops=1:dim=64",
        "sign:hops=3",
        "graph-linear:directed=true",
        "graph-trees:directed=true",
        "graph-trees:hops=1:leaves=4:min_leaf=30",
    ),
    "types": (
        "path-linear:paths=32:width=64",
        "path-linear:paths=8:width=16",
        "path-trees:extra_random=true:leaves=8",
        "path-mlp:layers=1:input_dropout=0.7",
        "rgcn:dim=32:layers=3",
        "gcn:dim=64:input_dropout=0.7",
    ),
    "history": (
        "history-trees:extra_random=true:leaves=31",
        "history-trees:leaves=7:min_leaf=200:column_share=0.1",
        "history-mlp:dim=64:input_dropout=0.3",
        "temporal-gnn:dim=32:neighbours=5",
    ),
    "tables": (
        "table-trees:features=30:leaves=7",
        "table-trees:features=100:leaves=4:min_leaf=150",
        "table-trees:features=100:recent=0.5:extra_random=true",
        "table-trees:recent=0.25:leaves=7:extra_random=true",
        "table-linear:features=30",
        "table-linear:features=100:recent=0.5",
        "table-mlp:features=100:recent=0.5",
    ),
    "pairs": ("pair-trees:leaves=8:hard_weight=0.3",),
    "lists": (
        "item-knn:neighbours=30",
        "ease:activity=0.3:popularity=0.2",
        "als:dim=32",
        "reranker:extra_random=true",
    ),
    "relations": ("complex:dim=64",),
    "next links": (),
}

# Quick, and the verdict's simplest rivals.
FIRST = ("majority", "label-propagation", "linear", "recency", "popularity")
# The verdict compares these, so each comes no later than at this place.
NO_LATER = {"mlp": 8, "sage": 10, "deepwalk": 13}
