"""Self-training: a network also learns what three teachers predict for unlabelled nodes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from seesaw.arrays import Array, difference
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.method.base import Runner
from seesaw.method.network import Network
from seesaw.method.semi_supervised import GRAND
from seesaw.method.supervised import APPNP, GCN, MLP
from seesaw.method.traits import LABELS, Role, Traits
from seesaw.settings import Settings, changed, within
from seesaw.store.bundles import Bundle
from seesaw.tasks.label_target import LabelSupervision

_SMALL_GCN = GCN.with_settings({"dim": 64, "input_dropout": 0.7})
# A search on few labels tries these by themselves as well, so it finds them in the cache.
_TEACHERS = (
    GRAND,
    GRAND.with_settings({"hops": 2, "input_dropout": 0.2, "sharpening": 3}),
    _SMALL_GCN,
)


@dataclass(frozen=True)
class Student(Network):
    """Only the student is kept, so it costs no more to serve than any other network."""

    # The share of each predicted class's nodes, the surest first, whose predictions become labels.
    share: float = within(0.6, 0, 1.001, above=True)

    @property
    def traits(self) -> Traits:
        own = super().traits
        return replace(own, predicts=LABELS, reads_edges=True, role=Role.OTHER)

    @property
    def needs_whole_graph(self) -> bool:
        return True

    def streams(self, data: Data) -> bool:
        return False

    @property
    def setting_names(self) -> list[str]:
        fixed = "objective", "prior", "relations"
        return [*(name for name in super().setting_names if name not in fixed), "share"]

    def with_settings(self, settings: Settings) -> Self:
        own = {name: value for name, value in settings.items() if name == "share"}
        method = changed(super().with_settings(settings), own)
        if not method.objective.is_supervised or method.architecture.is_relational:
            raise SeesawError("This network learns from labels, on edges of one type.")
        return method

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return max(
            super().estimate_memory(data, outputs),
            *(t.estimate_memory(data, outputs) for t in _TEACHERS),
        )

    def fit_step(self, data: Data, supervision: Any, seed: int, runner: Runner) -> Bundle:
        earlier = (supervision.choices or {}).get("teachers", [None] * len(_TEACHERS))
        teachers = (t.with_settings({"max_updates": self.schedule.max_updates}) for t in _TEACHERS)
        taught = [
            teacher.fit_step(data, replace(supervision, choices=choices), seed, runner)
            for teacher, choices in zip(teachers, earlier, strict=True)
        ]
        scores = np.mean([_calibrated(step.arrays["scores"], supervision) for step in taught], 0)
        nodes, labels = _pseudo_labels(scores, supervision, self.share, seed)
        labelled = replace(
            supervision,
            train=np.concatenate([supervision.train, nodes]),
            train_labels=np.concatenate([supervision.train_labels, labels]),
        )
        student = Network(self.architecture, self.objective, self.schedule)
        step = student.fit_step(data, labelled, seed, runner)
        infos = [each.info for each in (step, *taught)]
        whole = {
            "seconds": sum(info["seconds"] for info in infos),
            "cut_short": any(info["cut_short"] for info in infos),
            "choices": step.info["choices"] | {"teachers": [info["choices"] for info in infos[1:]]},
        }
        return Bundle(step.arrays, step.info | whole)


def _calibrated(scores: Array, labels: LabelSupervision) -> Array:
    targets = labels.target.encode(labels.val_labels)
    return labels.target.calibration.fit(scores[labels.val], targets).apply(scores)


def _pseudo_labels(
    scores: Array, labels: LabelSupervision, share: float, seed: int
) -> tuple[Array, Array]:
    """Return some nodes outside training, and the labels that the teachers give them.

    Each class gives the same share of its nodes, or the easiest would crowd the others out.
    Numbers and sets of labels have no such confidence, so a random share of them is taken.
    """
    free, known = difference(np.arange(len(scores)), labels.train), labels.train_labels
    if known.dtype.kind == "f":
        nodes = np.random.default_rng(seed).permutation(free)[: int(share * len(free))]
        return nodes, scores[nodes].reshape(-1, *known.shape[1:]).astype(known.dtype)
    classes = scores.argmax(axis=1).astype(known.dtype)
    free = free[np.argsort(-scores[free].max(axis=1), kind="stable")]
    groups = (free[classes[free] == each] for each in range(scores.shape[1]))
    nodes = np.concatenate([own[: int(share * len(own))] for own in groups])
    return nodes, classes[nodes]


def _student(network: Network, name: str, summary: str, citation: str) -> Student:
    space = {
        "share": (0.4, 0.6, 0.8),
        "input_dropout": (0.3, 0.5, 0.7),
        "shrinkage": (0.07, 0.2, 0.6),
    }
    parts = network.architecture, network.objective, network.schedule
    return Student(*parts, name=name, summary=summary, citation=citation, search_space=space)


METHODS = (
    _student(
        _SMALL_GCN,
        "student-gcn",
        "A GCN that also learns the surest predictions of three teachers, for few labels",
        "Li et al. 2018",
    ),
    _student(APPNP, "student-appnp", "appnp, taught in the same way", "Li et al. 2018"),
    _student(
        MLP.with_settings({"layers": 1, "dim": 64, "input_dropout": 0.5}),
        "student-mlp",
        "An MLP, taught in the same way. It reads the edges only through its teachers",
        "Zhang et al. 2022",
    ),
)
