"""The networks of the grid that are trained on the labels."""

from dataclasses import replace
from typing import Any

from seesaw.method.network import Network
from seesaw.nn.settings import Architecture, Schedule, Supervised
from seesaw.settings import SearchSpace

# `mlp`, `gcn` and `sage` share one network, so that a difference between them is the graph's doing.
PLAIN = Architecture(layers=2, dim=128, dropout=0.5, input_dropout=0.2)
OBJECTIVE = Supervised(shrinkage=0.2)
SCHEDULE = Schedule(epochs=300, check_every=2, patience=30)

SEARCH_SPACE: SearchSpace = {
    "layers": (1, 2, 3),
    "dim": (64, 128, 256),
    "dropout": (0.2, 0.5, 0.7),
    "input_dropout": (0.0, 0.2, 0.5, 0.7),
    "norm": ("none", "layer"),
    "shrinkage": (0.01, 0.05, 0.2, 0.6),
}
_WITH_SKIP: SearchSpace = {**SEARCH_SPACE, "skip": ("false", "true")}


def _supervised(architecture: Architecture, **listing: Any) -> Network:
    return Network(architecture, OBJECTIVE, SCHEDULE, **listing)


MLP = _supervised(
    PLAIN,
    name="mlp",
    summary="An MLP on the attributes alone: the score to beat",
    citation="Rumelhart et al. 1986",
    search_space=SEARCH_SPACE,
)
GCN = _supervised(
    replace(PLAIN, aggregation="gcn"),
    name="gcn",
    summary="A GCN trained on the labels (SEESAW's E2E-GCN)",
    citation="Kipf and Welling 2017",
    search_space=_WITH_SKIP,
    paper=_supervised(
        replace(PLAIN, aggregation="gcn", dim=64, input_dropout=0.5, plain_last=True)
    ),
)
SAGE = _supervised(
    replace(PLAIN, aggregation="sage"),
    name="sage",
    summary="GraphSAGE trained on the labels",
    citation="Hamilton et al. 2017",
    search_space=SEARCH_SPACE,
)
DEEP_GNN = Network(
    replace(
        SAGE.architecture, layers=4, dim=64, norm="layer", skip=True, residual=True, dropout=0.3
    ),
    Supervised(shrinkage=0.05),
    replace(SCHEDULE, epochs=400),
    name="deep-gnn",
    summary="A deep, residual, normalised GNN",
    citation="Luo et al. 2024",
    search_space={
        "aggregation": ("sage", "gcn"),
        "layers": (3, 4, 6, 10),
        "norm": ("layer", "batch"),
        "dropout": (0.1, 0.3, 0.5),
        "input_dropout": (0.0, 0.2, 0.5),
        "shrinkage": (0.0, 0.05, 0.5),
        "lr": (0.003, 0.01),
    },
)
NARROW_GNN = Network(
    replace(DEEP_GNN.architecture, layers=10, dim=32, norm="batch", dropout=0.2, input_dropout=0),
    Supervised(shrinkage=0.05),
    replace(SCHEDULE, epochs=500),
    name="narrow-gnn",
    summary="A residual GNN of ten narrow layers, for labels that depend on a wide surrounding",
    citation="Luo et al. 2024",
    search_space={**DEEP_GNN.search_space, "layers": (8, 10, 12, 15), "dim": (16, 32, 48)},
)
DIR_SAGE = _supervised(
    replace(PLAIN, aggregation="dir-sage", dim=64),
    name="dir-sage",
    summary="GraphSAGE that hears outgoing and incoming neighbours apart",
    citation="Rossi et al. 2023",
    search_space=SEARCH_SPACE,
)
GAT = _supervised(
    replace(PLAIN, aggregation="gat"),
    name="gat",
    summary="Graph attention trained on the labels",
    citation="Veličković et al. 2018",
    search_space=_WITH_SKIP,
)
GATV2 = _supervised(
    replace(PLAIN, aggregation="gatv2"),
    name="gatv2",
    summary="Graph attention whose ranking depends on both ends",
    citation="Brody et al. 2022",
    search_space=_WITH_SKIP,
)
GRANET_MLP = _supervised(
    replace(PLAIN, aggregation="granet"),
    name="granet-mlp",
    summary="An MLP with every layer connected by attention",
    citation="GraNet",
)
APPNP = _supervised(
    Architecture(aggregation="appnp", dim=64, plain_last=True, dropout=0.5, input_dropout=0.5),
    name="appnp",
    summary="An MLP, then personalised PageRank",
    citation="Gasteiger et al. 2019",
    search_space={
        "teleport": (0.05, 0.1, 0.2, 0.4),
        "dim": (32, 64, 128),
        "input_dropout": (0.2, 0.5, 0.8),
        "shrinkage": (0.02, 0.07, 0.2),
    },
)
LINKX = _supervised(
    Architecture(prior="adjacency", layers=1, dim=64, dropout=0.5),
    name="linkx",
    summary="An MLP on adjacency rows and attributes",
    citation="Lim et al. 2021",
)

RGCN = _supervised(
    replace(
        PLAIN, aggregation="sage", relations=True, dim=64, layers=3, norm="layer", residual=True
    ),
    name="rgcn",
    summary="GraphSAGE with weights for each type of edge, whose columns scale its messages",
    citation="Schlichtkrull et al. 2018",
    search_space={**SEARCH_SPACE, "layers": (2, 3, 4), "dim": (32, 64)},
)

METHODS = (
    MLP,
    GCN,
    SAGE,
    DEEP_GNN,
    NARROW_GNN,
    DIR_SAGE,
    GAT,
    GATV2,
    GRANET_MLP,
    APPNP,
    LINKX,
    RGCN,
)
