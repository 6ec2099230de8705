"""The shortcuts that make wide tables quick give the answers of the plain way."""

import numpy as np
import polars as pl
import pytest

import seesaw
from seesaw.tasks.leaks import class_copies, value_copies

NODES = 400
CHAIN = [(node, node + 1) for node in range(NODES - 1)]
TRAIN, VAL = np.arange(300), np.arange(300, NODES)
CELLS = {
    "whole": ["1", "20", "-3"],
    "fractions": ["0.5", "1.25", "7"],
    "thousands": ["1.200", "950", "3.400"],
    "three_places": ["1.234", "2.345", "3.456"],
    "late_fraction": ["1"] * 399 + ["2.5"],
    "late_code": ["1.5"] * 399 + ["007"],
    "codes": ["00501", "10001"],
    "gaps": ["1.5", "", "NA"],
    "powers": ["1e3", "2E-2", "inf", "nan"],
    "blank": [""],
    "row_id": [str(node) for node in range(1000, 1000 + NODES)],
    "size:IGNORE": ["1", "2"],
}


@pytest.mark.parametrize("separator", [",", ";"])
def test_columns_read_together_are_read_as_they_are_one_by_one(separator, tmp_path, monkeypatch):
    columns = {"id": range(NODES)} | {name: np.resize(c, NODES) for name, c in CELLS.items()}
    pl.DataFrame(columns).write_csv(tmp_path / "n.csv", separator=separator, quote_style="never")
    together = seesaw.read(CHAIN, nodes=tmp_path / "n.csv")
    monkeypatch.setattr("seesaw.data.io.roles.plain_numbers", lambda frame: {})
    singly = seesaw.read(CHAIN, nodes=tmp_path / "n.csv")
    assert together.reading == singly.reading
    assert together.notes == singly.notes
    assert together.nodes.equals(singly.nodes)
    assert [together.roles[name] for name in ("whole", "codes", "row_id")] == [
        *("number", "category", "id")
    ]


def with_noise(rng, **planted):
    noise = {f"n{index}": rng.integers(2 + index**2, size=NODES) for index in range(30)}
    return seesaw.read(
        CHAIN, nodes=pl.DataFrame({"id": range(NODES), **noise, **planted})
    ).node_table


def named(warnings):
    return [warning.split("'")[1] for warning in warnings]


def test_only_planted_copies_of_the_classes_are_named():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=NODES)
    nearly, partly = labels.copy(), labels.copy()
    nearly[-1], partly[-10:] = (labels[-1] + 1) % 4, (labels[-10:] + 1) % 4
    finer = 10 * labels + rng.integers(3, size=NODES)
    table = with_noise(rng, nearly=nearly, partly=partly, finer=finer)
    assert named(class_copies(table, "y", labels, TRAIN, VAL)) == ["nearly", "finer"]


def test_only_planted_copies_of_the_values_are_named():
    rng = np.random.default_rng(0)
    labels = rng.normal(size=NODES)
    table = with_noise(
        rng,
        logged=-np.exp(labels),
        gappy=np.where(rng.random(NODES) < 0.5, np.nan, labels),
        related=labels + 0.2 * rng.normal(size=NODES),
    )
    assert named(value_copies(table, "y", labels, TRAIN)) == ["logged", "gappy"]
