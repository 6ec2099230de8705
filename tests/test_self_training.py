"""Students, which learn the predictions of teachers beside the labels."""

import numpy as np
import polars as pl
import pytest
from conftest import planted_tables, steps_run

import seesaw
from seesaw.method.self_training import _pseudo_labels
from seesaw.tasks.classification import Multiclass
from seesaw.tasks.label_target import LabelSupervision

RUN = {"seeds": 1, "threads": 1}
BRIEF = ":max_updates=60"


def few_labels(**columns):
    edges, nodes, features = planted_tables(nodes=900, inside=0.95, signal=0.35, columns=60)
    marks = np.repeat(["train", "val", "test"], [15, 150, 735])
    return seesaw.read(edges, nodes=nodes.with_columns(split=marks, **columns), features=features)


def test_each_class_gives_its_surest_share_and_no_training_node():
    first = np.array([0.99, 0.9, 0.95, 0.6, 0.7, 0.45, 0.4])
    told = LabelSupervision(np.array([0]), np.array([1]), None, None, Multiclass("y", [*"ab"]), "")
    nodes, labels = _pseudo_labels(np.column_stack([first, 1 - first]), told, 0.5, 0)
    assert (nodes.tolist(), labels.tolist()) == ([2, 1, 6], [0, 0, 1])


def test_an_mlp_learns_from_its_teachers_what_the_labels_alone_cannot_teach():
    methods = f"student-mlp{BRIEF},mlp:layers=1:dim=64:input_dropout=0.5{BRIEF}"
    result = seesaw.compare(few_labels(), "label", methods=methods, train_only=True, **RUN)
    scores = dict(result.leaderboard.select("method", "test_mean").rows())
    student, plain = map(scores.get, methods.split(","))
    assert student > plain + 0.1


def test_teachers_learn_only_the_given_labels_and_are_trained_again_on_further_ones(monkeypatch):
    steps, brief = steps_run(monkeypatch), ":max_updates=5"
    methods = f"student-gcn{brief},student-appnp{brief}"
    seesaw.compare(few_labels(), "label", methods=methods, **RUN)
    learned = [len(step.supervision.train) for step in steps]
    assert learned[:8] == pytest.approx([15, 15, 15, 15 + 0.6 * 885] * 2, abs=3)
    assert learned[8:11] == [165] * 3


@pytest.mark.parametrize("kind", ["regression", "multilabel"])
def test_numbers_and_sets_of_labels_are_taught_too(kind):
    value = pl.int_range(900) % 3 + 0.5
    label = value if kind == "regression" else pl.concat_list("label", (value > 1).cast(pl.String))
    run = {"methods": f"student-gcn{BRIEF}", "task": kind, "train_only": True, **RUN}
    result = seesaw.compare(few_labels(label=label), "label", **run)
    assert result.summary["delivered"]["test"] > (0.2 if kind == "regression" else 0.6)
