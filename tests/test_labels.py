"""Labels as people type them."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import seesaw
from seesaw.data.columns import plain_spelling
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

INPUTS = Path(__file__).parent / "inputs" / "labels"


def task_of(nodes, **options):
    if not isinstance(nodes, Path):
        nodes = pl.DataFrame({"id": [f"n{row}" for row in range(150)], "label": nodes})
    graph = seesaw.read(INPUTS / "edges.csv", nodes=nodes, **options)
    return make_task(graph, Question("label"), 0)


def codes(task):
    return [note.code for note in task.notes if note.code not in ("task", "split")]


@pytest.mark.parametrize(
    ("name", "classes", "code"),
    [
        ("na-among-numbers", ["0", "1"], "unlabelled"),
        ("two-spellings-of-one", ["0", "1"], "labels-merged"),
        ("letter-case", ["ham", "spam"], "labels-merged"),
    ],
)
def test_each_file_has_two_classes(name, classes, code):
    task = task_of(INPUTS / f"{name}.csv")
    assert sorted(name.lower() for name in task.target.classes) == classes
    assert codes(task) == [code]


@pytest.mark.parametrize(("name", "mark"), [("minus-one", "-1"), ("unknown", "unknown")])
def test_what_could_be_a_class_stays_until_it_is_named(name, mark, run, tmp_path):
    graph = INPUTS / "edges.csv", "--nodes", INPUTS / f"{name}.csv", "--label", "label"
    status, out, err = run("inspect", *graph, "--json")
    assert (status, len(json.loads(out)["classes"])) == (0, 3)
    assert f"add --unlabelled {mark}" in err
    more = "--methods", "majority", "--unlabelled", mark, "-o", tmp_path
    assert "Warning" not in run("compare", *graph, *more)[2]
    assert len(json.loads((tmp_path / "results.json").read_text())["classes"]) == 2
    assert len(pl.read_csv(tmp_path / "predictions.csv")) == 150


@pytest.mark.parametrize(
    ("labels", "options", "classes", "said"),
    [
        (["NA", "ZA", "BW"], {}, ["BW", "NA", "ZA"], ["doubtful-label"]),
        (["a", "b", "?"], {}, ["?", "a", "b"], ["doubtful-label"]),
        (["a", "b", "?"], {"unlabelled": "?"}, ["a", "b"], ["unlabelled"]),
        (["a", "b", "Unknown"], {"unlabelled": ["unknown"]}, ["a", "b"], ["unlabelled"]),
        ([0.0, 1.0, -1.0], {"unlabelled": -1}, ["0", "1"], ["unlabelled"]),
        (["a", "b", "b"], {"unlabelled": "c"}, ["a", "b"], ["unlabelled-absent"]),
        (["True", "False", "N/A"], {}, ["False", "True"], ["unlabelled"]),
        ([-1, 1, 1], {}, ["-1", "1"], []),
        (["1.0", "2.0", "3.0"], {}, ["1.0", "2.0", "3.0"], []),
        (["M", "m", "k"], {}, ["M", "k", "m"], ["labels-alike"]),
        (["Red|blue", "red", "BLUE|red|?"], {"unlabelled": "?"}, ["BLUE", "red"], None),
    ],
)
def test_marks_and_spellings(labels, options, classes, said):
    task = task_of(labels * 50, **options)
    assert task.target.classes == classes
    assert codes(task) == (["unlabelled", "labels-merged"] if said is None else said)


def test_a_sentinel_among_quantities_is_named_and_can_be_left_out():
    values = np.where(np.arange(150) % 5, np.arange(150) / 7, -999)
    assert codes(task_of(values)) == ["doubtful-label"]
    task = task_of(values, unlabelled=-999)
    assert np.array_equal(np.isnan(task.labels), values == -999)


@pytest.mark.parametrize(
    ("text", "plain"),
    [("02.50", "2.5"), ("-0.0", "0"), ("100", "100"), ("+.5", "0.5"), ("TRUE", "true"), (".", ".")],
)
def test_the_plain_spelling_of_a_value(text, plain):
    assert plain_spelling(text) == plain


@pytest.mark.parametrize(("step", "doubts"), [(0.1, ["doubtful-label"]), (10, [])])
def test_a_sentinel_is_named_if_it_is_far_below_the_other_negatives(step, doubts):
    values = np.where(np.arange(150) % 5, (np.arange(150) - 90) * step, -999)
    assert codes(task_of(values)) == doubts


@pytest.mark.parametrize(
    ("labels", "mark", "y"),
    [(["Spam", "spam", "ham", "?"], "?", [0, 0, 1, -1]), ([3, 0, -9, 2], -9, [3, 0, -1, 2])],
)
def test_pyg_gets_the_labels_that_training_gets(labels, mark, y):
    nodes = pl.DataFrame({"id": [*"abcd"], "y": labels})
    graph = seesaw.read([("a", "b"), ("c", "d")], nodes=nodes, unlabelled=mark)
    assert graph.to_pyg("y").y.tolist() == y
