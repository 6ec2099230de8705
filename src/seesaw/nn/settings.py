"""The settings of a neural method, as frozen plain data. Nothing here imports torch.

A neural method has a prior and an aggregation (its `Architecture`), an objective, and a `Schedule`
with its batching. Saved models store these fields, so a field may be added with a default, but no
default may change.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from seesaw.settings import within

AUTO = -1  # in place of a number that is chosen when the method runs
_MORE_BLOCKS_THAN_ANY_MODEL = 10_000


MOST_COPIED_EDGES = 4_000_000  # with more, a sampled network never reads the whole graph at once


@dataclass(frozen=True)
class Architecture:
    # "adjacency" is LINKX's prior: a node's adjacency row, joined with its attributes.
    prior: Literal["attributes", "table", "adjacency", "backbone"] = "attributes"
    # "mean" and "appnp" have no weights and act at the end, "grand" acts in the first layer, and
    # the others act in every layer.
    aggregation: Literal[
        "none", "mean", "appnp", "gcn", "sage", "gat", "gatv2", "granet", "dir-sage", "grand"
    ] = "none"
    layers: int = within(2, 0)
    dim: int = within(128, 1)
    hidden: int = within(0, 0)  # the width of inner layers; 0 means `dim`
    rank: int = within(0, 0)  # the bound r of Z = CF; 0 means none
    norm: Literal["none", "batch", "layer", "graph"] = "none"
    activation: Literal["relu", "prelu"] = "relu"
    plain_last: bool = False  # no norm or activation after the last layer
    skip: bool = False  # a learned linear map around each GCN or attention layer
    residual: bool = False  # a layer's input is added to its output, where the widths agree
    dropout: float = within(0.0, 0, 1)
    input_dropout: float = within(0.0, 0, 1)
    hops: int = within(10, 1)  # APPNP and GRAND
    teleport: float = within(0.1, 0, 1)  # APPNP
    heads: int = within(4, 1)  # of attention; fewer where they don't divide a layer's width
    relations: bool = False  # each type of edge, out and in, has its own copy of every layer

    @property
    def has_node_weights(self) -> bool:
        """Whether some weights belong to particular nodes."""
        return self.prior in ("table", "adjacency")

    @property
    def is_relational(self) -> bool:
        """Whether its layers tell the relations apart, which not every aggregation can."""
        return self.relations and self.aggregation in ("gcn", "sage", "gat", "gatv2", "granet")

    @property
    def needs_whole_graph(self) -> bool:
        """Whether its aggregation has no form for a sampled batch."""
        return self.is_relational or self.aggregation in ("dir-sage", "grand")

    @property
    def reach(self) -> int:
        """How many hops away a node can still affect a vector."""
        hops = {"none": 0, "mean": 1, "appnp": self.hops, "grand": self.hops}
        return hops.get(self.aggregation, self.layers)


@dataclass(frozen=True)
class Schedule:
    epochs: int = within(200, 0)
    max_updates: int = within(0, 0)  # 0 means no cap
    lr: float = within(0.01, 0, above=True)
    weight_decay: float = within(0.0, 0)
    warmup: float = within(0.0, 0, 1)  # the share of updates that warm up; cosine decay follows
    check_every: int = within(1, 1)  # updates between validations
    patience: int = within(0, 0)  # validations without a gain before stopping; 0 means never
    least_validation: int = within(0, 0)  # with fewer validation nodes, it never stops early
    batching: Literal["full", "neighbours", "saint"] = "full"
    roots: int = within(512, 1)  # the nodes that a sampled batch grows from
    fanout: int = within(10, 1)  # neighbours sampled for each node


@dataclass(frozen=True)
class Objective:
    """What a network is trained to do."""

    is_supervised: ClassVar[bool] = False

    def estimate_memory(self, nodes: int) -> int:
        """Estimate how many numbers one update holds, beyond the network's own."""
        return 0


@dataclass(frozen=True)
class Supervised(Objective):
    """The task's own loss: on the training labels, or on edges against sampled non-edges."""

    is_supervised = True

    # Extra weight decay for small training sets: this is divided by their size, and added.
    shrinkage: float = within(0.0, 0)
    # An example weighs its class's size to the power of minus this, so 1 makes all classes equal.
    balance: float = within(0.0, 0, 2)


@dataclass(frozen=True)
class Walk(Objective):
    """SEESAW's Equation 2, which scores nodes that meet on a walk above uniformly drawn ones."""

    walks: int = within(10, 1)
    length: int = within(20, 2)
    window: int = within(10, 1)
    negatives: int = within(1, 1)
    p: float = within(1.0, 0, above=True)
    q: float = within(1.0, 0, above=True)
    batch: int = within(128, 1)  # start nodes for each update
    pairs: int = within(32768, 1)  # positives sampled from an update's walks
    scale: float = within(0.1, 0, above=True)  # the loss sees the vectors times this

    def estimate_memory(self, nodes: int) -> int:
        return self.length * (5 * self.length + self.walks * min(self.batch, nodes))


@dataclass(frozen=True)
class Margin(Objective):
    """A hinge loss that wants a node closer to the nodes on its walk than to random nodes."""

    samples: int = within(3, 1)
    margin: float = within(0.5, 0)


@dataclass(frozen=True)
class TwoViews(Objective):
    """How the two corrupted views of a graph are made."""

    drop_edges: float = within(0.3, 0, 1)
    drop_columns: float = within(0.3, 0, 1)


@dataclass(frozen=True)
class Grace(TwoViews):
    temperature: float = within(0.7, 0, above=True)
    contrasted: int = within(1024, 2)  # nodes sampled for each update, so nothing is n x n

    def estimate_memory(self, nodes: int) -> int:
        return 12 * min(self.contrasted, nodes) ** 2


@dataclass(frozen=True)
class Barlow(TwoViews):
    pass


@dataclass(frozen=True)
class Bootstrap(TwoViews):
    predictor: int = within(512, 1)
    momentum: float = within(0.99, 0, 1)


OBJECTIVES: dict[str, type[Objective]] = {
    "supervised": Supervised,
    "walk": Walk,
    "margin": Margin,
    "grace": Grace,
    "barlow": Barlow,
    "bgrl": Bootstrap,
}


@dataclass(frozen=True)
class Stages:
    """How a pretrained model is tuned on the edges and on the labels, before a network reads it."""

    backbone: str = ""  # an encoder's name; by default the run's own
    # How many top blocks train.
    blocks: int = within(1, 1, all=_MORE_BLOCKS_THAN_ANY_MODEL, auto=AUTO)
    # The rank of the adapters that learn in place of the blocks' own weights; 0 means none.
    adapters: int = within(0, 0, auto=AUTO)
    tune_lr: float = within(3e-5, 0, above=True, auto=AUTO)
    tune_batch: int = within(32, 1, auto=AUTO)  # the nodes that pass the backbone together
    edge_epochs: float = within(0.0, 0, auto=AUTO)
    label_epochs: float = within(0.0, 0, auto=AUTO)
    work: float = within(AUTO, 0, above=True, auto=AUTO)  # in TFLOP, to which `auto` is fitted
    tune_seed: int = within(AUTO, 0, auto=AUTO)  # the seed of these two stages, which seeds share


@dataclass(frozen=True)
class FineTuning(Stages):
    """The stages, and then the joint one, which trains the pretrained model and a network."""

    mode: Literal["fast", "exact"] = "fast"
    tune_epochs: float = within(1, 0, auto=AUTO)  # 0 also leaves out any stage that is `auto`
    joint: bool = True
    # In fast mode, the weight of the loss by which each vector learns the network's prediction.
    self_training: float = within(0.0, 0)
    connected: int = within(0, 0)  # how many top blocks pass messages between neighbours
    augment: bool = False  # without a graph, it learns from random crops and from shorter texts
    words: bool = False  # where texts are longer than the backbone reads, TF-IDF goes beside it


@dataclass(frozen=True)
class StageBudget:
    """What a stage asks of its schedule."""

    share: float  # of the work
    least_epochs: float  # rather than have fewer, it reads less or trains fewer blocks
    most_epochs: float
    rate: float = 1.0  # times the usual learning rate
    most_batches: int = 350  # in an epoch; with more items than that serves, batches grow
    reads_cache: bool = False  # the blocks below those that train are run only once


@dataclass(frozen=True)
class StageSchedule:
    """The schedule of one stage, with nothing left to choose."""

    blocks: int
    span: int  # the tokens of a text, or the side of an image, that it learns from
    epochs: float
    lr: float
    batch: int
    adapters: int = 0

    def schedule(self, updates_per_epoch: int) -> Schedule:
        return Schedule(
            epochs=math.ceil(self.epochs),
            max_updates=math.ceil(self.epochs * updates_per_epoch),
            lr=self.lr,
            warmup=0.1,
        )
