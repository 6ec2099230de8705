"""Recipes: the complete settings of a method, as frozen plain data.

A neural recipe is a cell of the grid: a prior and an aggregation (its `Architecture`), an
objective, and a `Schedule` with its batching. Saved models store recipes by these class and field
names, so a field may be added with a default, but never renamed or given another default.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias


def _within(default: float, low: float, high: float = float("inf"), *, above: bool = False) -> Any:
    """A number from `low` (or from just `above` it) up to but not including `high`."""
    return field(default=default, metadata={"low": low, "high": high, "above": above})


@dataclass(frozen=True)
class Architecture:
    # "adjacency" is LINKX's prior: a node's adjacency row, joined with its attributes.
    prior: Literal["attributes", "table", "adjacency", "backbone"] = "attributes"
    # "mean" and "appnp" have no weights and act at the end; the others act in every layer.
    aggregation: Literal["none", "mean", "appnp", "gcn", "sage", "gat", "gatv2", "granet"] = "none"
    layers: int = _within(2, 0)
    dim: int = _within(128, 1)
    hidden: int = _within(0, 0)  # the width of inner layers; 0 means `dim`
    rank: int = _within(0, 0)  # the bound r of Z = CF; 0 means none
    norm: Literal["none", "batch", "layer", "graph"] = "none"
    activation: Literal["relu", "prelu"] = "relu"
    plain_last: bool = False  # no norm or activation after the last layer
    skip: bool = False  # a learned linear map around each GCN or attention layer
    residual: bool = False  # a layer's input is added to its output, where the widths agree
    dropout: float = _within(0.0, 0, 1)
    input_dropout: float = _within(0.0, 0, 1)
    hops: int = _within(10, 1)  # APPNP
    teleport: float = _within(0.1, 0, 1)  # APPNP
    heads: int = _within(4, 1)  # of attention; fewer where they don't divide a layer's width

    @property
    def reach(self) -> int:
        """How many hops away a node can still affect a vector."""
        return {"none": 0, "mean": 1, "appnp": self.hops}.get(self.aggregation, self.layers)


@dataclass(frozen=True)
class Schedule:
    epochs: int = _within(200, 0)
    max_updates: int = _within(0, 0)  # 0 means no cap
    lr: float = _within(0.01, 0, above=True)
    weight_decay: float = _within(0.0, 0)
    warmup: float = _within(0.0, 0, 1)  # the share of updates that warm up; cosine decay follows
    check_every: int = _within(1, 1)  # updates between validations
    patience: int = _within(0, 0)  # validations without a gain before stopping; 0 means never
    least_validation: int = _within(0, 0)  # with fewer validation nodes, patience never ends
    batching: Literal["full", "neighbours", "saint"] = "full"
    roots: int = _within(512, 1)  # the nodes that a sampled batch grows from
    fanout: int = _within(10, 1)  # neighbours sampled for each node


@dataclass(frozen=True)
class Supervised:
    """Cross-entropy on the training labels, or on edges against sampled non-edges."""

    # A prior on the weights that labels outweigh: this over their number is added to the decay.
    shrinkage: float = _within(0.0, 0)


@dataclass(frozen=True)
class Walk:
    """SEESAW's Equation 2: nodes that meet on a walk against uniformly drawn ones."""

    walks: int = _within(10, 1)
    length: int = _within(20, 2)
    window: int = _within(10, 1)
    negatives: int = _within(1, 1)
    p: float = _within(1.0, 0, above=True)
    q: float = _within(1.0, 0, above=True)
    batch: int = _within(128, 1)  # start nodes for each update
    pairs: int = _within(32768, 1)  # positives sampled from an update's walks
    scale: float = _within(0.1, 0, above=True)  # the loss sees the vectors times this


@dataclass(frozen=True)
class Margin:
    """A hinge between a node's walk neighbours and random nodes."""

    samples: int = _within(3, 1)
    margin: float = _within(0.5, 0)


@dataclass(frozen=True)
class TwoViews:
    """How the two corrupted views of a graph are made."""

    drop_edges: float = _within(0.3, 0, 1)
    drop_columns: float = _within(0.3, 0, 1)


@dataclass(frozen=True)
class Grace(TwoViews):
    temperature: float = _within(0.7, 0, above=True)
    contrasted: int = _within(1024, 2)  # nodes sampled for each update, so nothing is n x n


@dataclass(frozen=True)
class Barlow(TwoViews):
    pass


@dataclass(frozen=True)
class Bootstrap(TwoViews):
    predictor: int = _within(512, 1)
    momentum: float = _within(0.99, 0, 1)


Objective: TypeAlias = Supervised | Walk | Margin | Grace | Barlow | Bootstrap

OBJECTIVES: dict[str, type[Objective]] = {
    "supervised": Supervised,
    "walk": Walk,
    "margin": Margin,
    "grace": Grace,
    "barlow": Barlow,
    "bgrl": Bootstrap,
}


@dataclass(frozen=True)
class Tuning:
    """The second stage of the prior "backbone", after the network has learned on frozen vectors."""

    backbone: str = ""  # an encoder's name; by default the run's own
    blocks: int = _within(1, 1)  # how many of its top blocks train; "all" trains all of it
    mode: Literal["fast", "exact"] = "fast"
    tune_epochs: int = _within(1, 0)
    tune_lr: float = _within(3e-5, 0, above=True)
    tune_batch: int = _within(32, 1)  # the nodes that go through the backbone together


@dataclass(frozen=True)
class OwnModule:
    """A user's torch module in place of the architecture's layers. Only its name is stored."""

    name: str
    make: Any = field(default=None, compare=False)


@dataclass(frozen=True)
class Given:
    """A user's vectors. They are stored as the step's weights."""

    name: str
    vectors: Any = field(default=None, compare=False)


@dataclass(frozen=True)
class Neural:
    architecture: Architecture
    objective: Objective
    schedule: Schedule
    tuning: Tuning | None = None
    module: OwnModule | None = None


@dataclass(frozen=True)
class SkipGram:
    """The cell table + none + walk, on word2vec's trainer."""

    dim: int = _within(128, 1)
    walks: int = _within(10, 1)
    length: int = _within(80, 2)
    window: int = _within(10, 1)
    negatives: int = _within(5, 1)
    epochs: int = _within(1, 0)
    p: float = _within(1.0, 0, above=True)
    q: float = _within(1.0, 0, above=True)
    lr: float = _within(0.025, 0, 1, above=True)
    subsample: float = _within(1e-3, 0, 1)  # word2vec's threshold; 0 trains on every visit
    noise_power: float = _within(0.75, 0)  # negatives follow visits to this power
    tied: bool = False  # one table for both ends of a pair


@dataclass(frozen=True)
class Majority:
    """The same answer for every node: the training labels' mean."""


@dataclass(frozen=True)
class Propagation:
    """Training labels spread along the edges, as far as validation likes."""

    hops: int = _within(20, 1)


@dataclass(frozen=True)
class Tabular:
    """The columns that a model with no layers is given."""

    attributes: bool = True
    hops: int = _within(0, 0, 9)  # the attributes' means over neighbourhoods up to this far
    structure: bool = False  # degrees, clustering and PageRank
    labels: bool = False  # the neighbours' training labels, out of fold


@dataclass(frozen=True)
class Linear(Tabular):
    """Its penalty is chosen on validation."""


@dataclass(frozen=True)
class Boosting:
    rounds: int = _within(500, 1)  # at most; validation stops it
    lr: float = _within(0.06, 0, 1, above=True)
    leaves: int = _within(15, 2, 1024)
    min_leaf: int = _within(10, 1)
    column_share: float = _within(0.3, 0, 1, above=True)
    extra_random: bool = False  # thresholds are drawn, not searched


@dataclass(frozen=True)
class Trees(Tabular, Boosting):
    pass


@dataclass(frozen=True)
class Heuristic:
    """A pair's shared neighbours, each counted as 1, 1 / log degree or 1 / degree."""

    weight: Literal["one", "log", "degree"] = "one"
    popularity: bool = False  # the product of the two degrees instead


@dataclass(frozen=True)
class PairTrees(Boosting):
    """Boosted trees on a pair's heuristics, longer paths and likeness."""

    attributes: bool = True
    # Of non-edges whose ends are close: it orders near pairs better, and all pairs worse.
    hard_weight: float = _within(0.1, 0)


@dataclass(frozen=True)
class Pretrained:
    """A pretrained model's frozen vectors of the raw column."""

    encoder: str = ""  # by default the run's own


@dataclass(frozen=True)
class Smoothing:
    """Correct and Smooth's two passes over another model's scores."""

    hops: int = _within(10, 1)


NodeClassic: TypeAlias = Majority | Propagation | Linear | Trees
LinkClassic: TypeAlias = Heuristic | PairTrees
Single: TypeAlias = Neural | SkipGram
Step: TypeAlias = Single | NodeClassic | LinkClassic | Given | Pretrained | Smoothing


@dataclass(frozen=True)
class Concat:
    parts: tuple[Single, ...]


@dataclass(frozen=True)
class Enriched:
    """A model whose attributes are joined by the vectors of `extra`."""

    extra: SkipGram | Pretrained
    model: Neural | Linear


@dataclass(frozen=True)
class Smoothed:
    model: "Recipe"
    smoothing: Smoothing = Smoothing()


Recipe: TypeAlias = Single | NodeClassic | LinkClassic | Given | Concat | Enriched | Smoothed
