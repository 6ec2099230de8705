"""The named methods. Each has Seesaw's own recipe and one with the paper's architecture."""

from dataclasses import dataclass, field, replace
from typing import Literal

from seesaw.catalogue.recipes import (
    Architecture,
    Barlow,
    Bootstrap,
    Concat,
    Enriched,
    Grace,
    Heuristic,
    Linear,
    Majority,
    Margin,
    Neural,
    PairTrees,
    Pretrained,
    Propagation,
    Recipe,
    Schedule,
    SkipGram,
    Smoothed,
    Supervised,
    Trees,
    Tuning,
    Walk,
)
from seesaw.catalogue.settings import WALK_SCHEDULE

Preset = Literal["default", "paper"]
Space = dict[str, tuple[str | float, ...]]  # the values that tuning may give each setting


@dataclass(frozen=True)
class Method:
    summary: str
    citation: str
    default: Recipe
    paper: Recipe | None = None  # None where the default is the paper's
    space: Space = field(default_factory=dict)

    def recipe(self, preset: Preset) -> Recipe:
        return self.paper if preset == "paper" and self.paper else self.default


def _supervised(architecture: Architecture) -> Neural:
    schedule = Schedule(epochs=300, check_every=2, patience=30)
    return Neural(architecture, Supervised(shrinkage=0.2), schedule)


def _walked(architecture: Architecture) -> Neural:
    return Neural(architecture, Walk(), WALK_SCHEDULE)


def _brief(lr: float, epochs: int = 100, warmup: float = 0.0) -> Schedule:
    return Schedule(epochs, lr=lr, warmup=warmup, check_every=5, patience=6)


# GRACE gains slowly, and on few validation nodes the probe's noise would stop it too soon.
_SLOW_GAINS = replace(_brief(0.002, 200), least_validation=1000)
# `mlp`, `gcn` and `sage` share one network, so that a difference between them is the graph's doing.
_PLAIN = Architecture(layers=2, dim=128, dropout=0.5, input_dropout=0.2)
_ON_BACKBONE = replace(_PLAIN, prior="backbone", layers=1)
_WALK_GCN = Architecture(aggregation="gcn", layers=1, dim=256, norm="graph", activation="prelu")
_TWO_GCN = Architecture(aggregation="gcn", hidden=256, dim=128, norm="batch", activation="prelu")
_APPNP = Architecture(aggregation="appnp", dim=64, plain_last=True, dropout=0.5, input_dropout=0.5)
_LINKX = Architecture(prior="adjacency", layers=1, dim=64, dropout=0.5)
_PAPER_WALKS = SkipGram(
    dim=256, length=20, negatives=1, epochs=3, lr=0.01, subsample=0.0, noise_power=0.0, tied=True
)

_DEEP = Neural(
    replace(
        _PLAIN,
        aggregation="sage",
        layers=4,
        dim=64,
        norm="layer",
        skip=True,
        residual=True,
        dropout=0.3,
    ),
    Supervised(shrinkage=0.05),
    Schedule(epochs=400, check_every=2, patience=30),
)
_SAGE = _supervised(replace(_PLAIN, aggregation="sage"))
_GRAPH_LINEAR = Linear(hops=2, structure=True, labels=True)

_NETWORKS: Space = {
    "layers": (1, 2, 3),
    "dim": (64, 128, 256),
    "dropout": (0.2, 0.5, 0.7),
    "input_dropout": (0.0, 0.2, 0.5, 0.7),
    "norm": ("none", "layer"),
    "shrinkage": (0.01, 0.05, 0.2, 0.6),
}
_WITH_SKIP: Space = _NETWORKS | {"skip": ("false", "true")}
_DEEP_NETWORKS: Space = {
    "aggregation": ("sage", "gcn"),
    "layers": (3, 4, 6, 10),
    "norm": ("layer", "batch"),
    "dropout": (0.1, 0.3, 0.5),
    "input_dropout": (0.0, 0.2, 0.5),
    "shrinkage": (0.0, 0.05, 0.5),
    "lr": (0.003, 0.01),
}
_BOOSTING: Space = {
    "leaves": (4, 8, 31, 63),
    "min_leaf": (3, 10, 30),
    "column_share": (0.1, 0.3, 0.6),
    "extra_random": ("false", "true"),
}
_VIEWS: Space = {"drop_edges": (0.2, 0.4, 0.6), "drop_columns": (0.1, 0.3, 0.5), "dim": (128, 256)}

METHODS = {
    "majority": Method("The commonest class, or the mean, for every node", "", Majority()),
    "linear": Method("A linear model on the attributes alone", "", Linear()),
    "trees": Method(
        "Boosted trees on the attributes alone", "Ke et al. 2017", Trees(), space=_BOOSTING
    ),
    "mlp": Method(
        "An MLP on the attributes alone: the score to beat",
        "Rumelhart et al. 1986",
        _supervised(_PLAIN),
        space=_NETWORKS,
    ),
    "deepwalk": Method(
        "Skip-gram on random walks",
        "Perozzi et al. 2014",
        SkipGram(),
        _PAPER_WALKS,
        space={"dim": (32, 64, 128), "window": (2, 5, 10), "q": (0.5, 1.0, 2.0)},
    ),
    "node2vec": Method(
        "Skip-gram on walks that lean outward (p = 1, q = 0.5)",
        "Grover and Leskovec 2016",
        SkipGram(q=0.5),
        replace(_PAPER_WALKS, q=0.5),
    ),
    "walk-gcn": Method("One GCN layer under the walk objective", "SEESAW", _walked(_WALK_GCN)),
    "walk-sage": Method(
        "One SAGE layer under the walk objective",
        "Hamilton et al. 2017",
        _walked(replace(_WALK_GCN, aggregation="sage")),
    ),
    "walk-appnp": Method(
        "APPNP under the walk objective",
        "SEESAW",
        _walked(replace(_WALK_GCN, aggregation="appnp")),
    ),
    "walk-linkx": Method(
        "LINKX under the walk objective",
        "SEESAW",
        _walked(replace(_WALK_GCN, prior="adjacency", aggregation="none")),
    ),
    "ml-gcn": Method(
        "A GCN under a max-margin loss on walks",
        "Ying et al. 2018",
        Neural(replace(_TWO_GCN, dim=256, plain_last=True), Margin(), _brief(0.001)),
    ),
    "grace": Method(
        "A GCN that contrasts two corrupted views",
        "Zhu et al. 2020",
        Neural(replace(_TWO_GCN, norm="none"), Grace(), _SLOW_GAINS),
        space=_VIEWS | {"temperature": (0.4, 0.7, 1.0)},
    ),
    "gbt": Method(
        "Graph Barlow Twins: two views, decorrelated",
        "Bielak et al. 2022",
        Neural(replace(_TWO_GCN, plain_last=True), Barlow(), _brief(0.002, warmup=0.1)),
        space=_VIEWS,
    ),
    "bgrl": Method(
        "A GCN that predicts its own slow copy",
        "Thakoor et al. 2022",
        Neural(_TWO_GCN, Bootstrap(drop_edges=0.5, drop_columns=0.5), _brief(0.005, warmup=0.1)),
        space=_VIEWS,
    ),
    "gcn": Method(
        "A GCN trained on the labels (SEESAW's E2E-GCN)",
        "Kipf and Welling 2017",
        _supervised(replace(_PLAIN, aggregation="gcn")),
        _supervised(replace(_PLAIN, aggregation="gcn", dim=64, input_dropout=0.5, plain_last=True)),
        space=_WITH_SKIP,
    ),
    "sage": Method(
        "GraphSAGE trained on the labels",
        "Hamilton et al. 2017",
        _SAGE,
        space=_NETWORKS,
    ),
    "deep-gnn": Method(
        "A deep, residual, normalised GNN", "Luo et al. 2024", _DEEP, space=_DEEP_NETWORKS
    ),
    "gat": Method(
        "Graph attention trained on the labels",
        "Veličković et al. 2018",
        _supervised(replace(_PLAIN, aggregation="gat")),
        space=_WITH_SKIP,
    ),
    "gatv2": Method(
        "Graph attention whose ranking depends on both ends",
        "Brody et al. 2022",
        _supervised(replace(_PLAIN, aggregation="gatv2")),
        space=_WITH_SKIP,
    ),
    "granet-mlp": Method(
        "An MLP with every layer connected by attention",
        "GraNet",
        _supervised(replace(_PLAIN, aggregation="granet")),
    ),
    "appnp": Method(
        "An MLP, then personalised PageRank",
        "Gasteiger et al. 2019",
        _supervised(_APPNP),
        space={
            "teleport": (0.05, 0.1, 0.2, 0.4),
            "dim": (32, 64, 128),
            "input_dropout": (0.2, 0.5, 0.8),
            "shrinkage": (0.02, 0.07, 0.2),
        },
    ),
    "linkx": Method(
        "An MLP on adjacency rows and attributes", "Lim et al. 2021", _supervised(_LINKX)
    ),
    "finetune": Method(
        "A pretrained text or image model fine-tuned with no graph",
        "GraNet",
        replace(_supervised(_ON_BACKBONE), tuning=Tuning()),
    ),
    "granet": Method(
        "A pretrained text or image model fine-tuned through SAGE",
        "GraNet",
        replace(_supervised(replace(_ON_BACKBONE, aggregation="sage")), tuning=Tuning()),
    ),
    "concat": Method(
        "The vectors of deepwalk and walk-gcn side by side",
        "SEESAW",
        Concat((SkipGram(), _walked(_WALK_GCN))),
        Concat((_PAPER_WALKS, _walked(_WALK_GCN))),
    ),
    "label-propagation": Method(
        "Training labels spread along the edges", "Zhou et al. 2004", Propagation()
    ),
    "correct-smooth": Method(
        "The MLP's predictions, corrected and smoothed over the graph",
        "Huang et al. 2021",
        Smoothed(_supervised(_PLAIN)),
    ),
    "graph-linear": Method(
        "A linear model on neighbourhood means, structure and neighbours' labels",
        "",
        _GRAPH_LINEAR,
        space={"hops": (1, 2, 4), "labels": ("true", "false")},
    ),
    "graph-trees": Method(
        "Boosted trees on neighbourhood means, structure and neighbours' labels",
        "",
        Trees(hops=2, structure=True, labels=True),
        space=_BOOSTING | {"hops": (0, 1, 2)},
    ),
    "structure-trees": Method(
        "Boosted trees on structure and neighbours' labels, with no attributes",
        "",
        Trees(attributes=False, structure=True, labels=True),
        space=_BOOSTING,
    ),
    "deepwalk-linear": Method(
        "graph-linear with DeepWalk's vectors among the attributes",
        "",
        Enriched(SkipGram(), replace(_GRAPH_LINEAR, hops=1)),
    ),
    "deepwalk-sage": Method(
        "sage with DeepWalk's vectors among the attributes, which guards against collapse",
        "",
        Enriched(SkipGram(), _SAGE),
        space=_NETWORKS,
    ),
    "encoder-linear": Method(
        "graph-linear with a pretrained model's vectors among the attributes",
        "",
        Enriched(Pretrained(), replace(_GRAPH_LINEAR, hops=1)),
    ),
    "encoder-sage": Method(
        "sage with a pretrained model's vectors among the attributes",
        "",
        Enriched(Pretrained(), _SAGE),
        space=_NETWORKS,
    ),
    "common-neighbours": Method(
        "How many neighbours a pair shares", "Liben-Nowell and Kleinberg 2003", Heuristic("one")
    ),
    "adamic-adar": Method(
        "Shared neighbours, each over the log of its degree",
        "Adamic and Adar 2003",
        Heuristic("log"),
    ),
    "resource-allocation": Method(
        "Shared neighbours, each over its degree", "Zhou et al. 2009", Heuristic("degree")
    ),
    "popularity": Method(
        "The product of a pair's degrees",
        "Liben-Nowell and Kleinberg 2003",
        Heuristic(popularity=True),
    ),
    "pair-trees": Method(
        "Boosted trees on those heuristics, longer paths and a pair's likeness",
        "",
        PairTrees(lr=0.1, min_leaf=30, column_share=0.5, hard_weight=0.03),
        space={"hard_weight": (0.01, 0.03, 0.1, 0.3), "leaves": (8, 15, 31)},
    ),
}

_DECODING = Schedule(epochs=300, lr=0.02, check_every=3, patience=20)
NODE_DECODER = Neural(Architecture(layers=1, dim=256, dropout=0.5), Supervised(), _DECODING)
LINK_DECODER = Neural(Architecture(layers=0), Supervised(), _DECODING)  # its head is the MLP
