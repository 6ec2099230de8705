"""What a method reads and what it can do, as plain facts that other code may ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

LABELS, LINKS, EDGE_LABELS = ("labels",), ("links",), ("edge labels",)


class Role(StrEnum):
    """The part that a method plays in a verdict."""

    OTHER = "other"
    GUESS = "guess"  # it stands for chance
    RULE = "rule"  # a simple rule that learns nothing
    VOTE = "vote"  # the neighbours' vote, which is the simple rule of a graph's labels
    NETWORK = "network"  # one network, trained on the labels from the attributes


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a method reads and what it can do. The defaults describe a shallow embedding.

    Attributes:
        predicts: "labels", "links" or both. A method that only makes vectors serves both.
        reads_edges: Whether the edges reach its result.
        reads_matrix: Whether it reads the encoded attributes.
        needs_labels: Whether it learns from labels and gives scores by itself. Otherwise Seesaw
            trains a decoder on its vectors.
        has_vectors: Whether it gives a vector for each node.
        is_inductive: Whether no weight belongs to a particular node, so that it serves new ones.
    """

    predicts: tuple[str, ...] = LABELS + LINKS
    reads_edges: bool = True
    reads_matrix: bool = False
    needs_labels: bool = False
    has_vectors: bool = True
    is_inductive: bool = False

    reads_raw: bool = False  # the text or images themselves, through a pretrained model
    reads_labels: bool = False  # the training labels are among its inputs, even when serving
    reads_types: bool = False
    reads_edge_columns: bool = False
    reads_history: bool = False  # where examples have cutoffs, only what came before them
    reads_tables: bool = False  # the rows of a database that an example's keys lead to
    reads_times: bool = False  # of the known links, whether or not the examples have cutoffs
    backs_off: bool = False  # the attributes serve only the nodes that have no links
    scores_lists: bool = False  # all the candidates of a node at once, far faster than its pairs
    fine_tunes: bool = False
    aggregates: bool = False
    follows_direction: bool = False
    ignores_weights: bool = False
    has_network: bool = False
    is_sampled: bool = False
    is_own: bool = False  # it is the user's, so the verdict draws no conclusion from its inputs
    is_worth_smoothing: bool = False
    time_share: float = 0.2  # of a budget, at most, for one trial
    role: Role = Role.OTHER

    @property
    def reads_attributes(self) -> bool:
        return (self.reads_matrix and not self.backs_off) or self.reads_raw

    @property
    def reads_view(self) -> bool:
        """Whether it reads more than the flattened graph."""
        return self.reads_types or self.reads_edge_columns or self.reads_history

    @property
    def serves_other_graphs(self) -> bool:
        """Whether it needs none of the nodes that it was trained on, not even for their labels."""
        return self.is_inductive and not self.reads_labels

    @classmethod
    def of_chain(cls, steps: Sequence[Self]) -> Self:
        """Return the traits of a method that runs these steps one after the other."""
        on_edges = [step for step in steps if step.reads_edges]
        return cls(
            predicts=tuple(
                what for what in steps[0].predicts if all(what in s.predicts for s in steps)
            ),
            has_vectors=steps[-1].has_vectors,
            is_inductive=all(step.is_inductive for step in steps),
            follows_direction=bool(on_edges) and all(s.follows_direction for s in on_edges),
            time_share=max(step.time_share for step in steps),
            **{name: any(getattr(step, name) for step in steps) for name in _FROM_ANY_STEP},  # type: ignore[arg-type]
        )


_FROM_ANY_STEP = (
    *("reads_edges", "reads_matrix", "reads_raw", "reads_labels", "needs_labels", "fine_tunes"),
    *("aggregates", "ignores_weights", "has_network", "is_sampled", "is_own"),
    *("reads_types", "reads_edge_columns", "reads_history", "reads_tables"),
)
