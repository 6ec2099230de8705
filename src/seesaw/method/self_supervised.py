"""The networks of the grid that learn vectors without labels."""

from dataclasses import replace
from typing import Any

from seesaw.method.network import WALK_SCHEDULE, Network
from seesaw.nn.settings import Architecture, Barlow, Bootstrap, Grace, Margin, Schedule, Walk
from seesaw.settings import SearchSpace

_ONE_LAYER = Architecture(aggregation="gcn", layers=1, dim=256, norm="graph", activation="prelu")
_TWO_LAYERS = Architecture(aggregation="gcn", hidden=256, dim=128, norm="batch", activation="prelu")
_VIEWS: SearchSpace = {
    "drop_edges": (0.2, 0.4, 0.6),
    "drop_columns": (0.1, 0.3, 0.5),
    "dim": (128, 256),
}


def _on_walks(architecture: Architecture, **listing: Any) -> Network:
    return Network(architecture, Walk(), WALK_SCHEDULE, **listing)


def _brief(lr: float, epochs: int = 100, warmup: float = 0.0) -> Schedule:
    return Schedule(epochs, lr=lr, warmup=warmup, check_every=5, patience=6)


WALK_GCN = _on_walks(
    _ONE_LAYER, name="walk-gcn", summary="One GCN layer under the walk objective", citation="SEESAW"
)

METHODS = (
    WALK_GCN,
    _on_walks(
        replace(_ONE_LAYER, aggregation="sage"),
        name="walk-sage",
        summary="One SAGE layer under the walk objective",
        citation="Hamilton et al. 2017",
    ),
    _on_walks(
        replace(_ONE_LAYER, aggregation="appnp"),
        name="walk-appnp",
        summary="APPNP under the walk objective",
        citation="SEESAW",
    ),
    _on_walks(
        replace(_ONE_LAYER, prior="adjacency", aggregation="none"),
        name="walk-linkx",
        summary="LINKX under the walk objective",
        citation="SEESAW",
    ),
    Network(
        replace(_TWO_LAYERS, dim=256, plain_last=True),
        Margin(),
        _brief(0.001),
        name="ml-gcn",
        summary="A GCN under a max-margin loss on walks",
        citation="Ying et al. 2018",
    ),
    Network(
        replace(_TWO_LAYERS, norm="none"),
        Grace(),
        # It gains slowly, and on few validation nodes the probe's noise would stop it too soon.
        replace(_brief(0.002, 200), least_validation=1000),
        name="grace",
        summary="A GCN that contrasts two corrupted views",
        citation="Zhu et al. 2020",
        search_space={**_VIEWS, "temperature": (0.4, 0.7, 1.0)},
    ),
    Network(
        replace(_TWO_LAYERS, plain_last=True),
        Barlow(),
        _brief(0.002, warmup=0.1),
        name="gbt",
        summary="Graph Barlow Twins: two views, decorrelated",
        citation="Bielak et al. 2022",
        search_space=_VIEWS,
    ),
    Network(
        _TWO_LAYERS,
        Bootstrap(drop_edges=0.5, drop_columns=0.5),
        _brief(0.005, warmup=0.1),
        name="bgrl",
        summary="A GCN that predicts its own slow copy",
        citation="Thakoor et al. 2022",
        search_space=_VIEWS,
    ),
)
