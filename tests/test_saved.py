"""Saved models: every released format opens, and a damaged one is refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import seesaw

# Written by released versions. Add folders for a new format; never regenerate these.
RELEASED = sorted(path.parent for path in Path(__file__).parent.glob("saved/*/*/model.json"))


def test_each_family_has_a_released_model():
    assert {folder.name for folder in RELEASED} >= {
        "graph-free",
        "gnn",
        "shallow",
        "hybrid",
        "blend",
        "links",
        "regression",
        "multilabel",
    }


@pytest.mark.parametrize(
    "folder", RELEASED, ids=lambda folder: f"{folder.parent.name}-{folder.name}"
)
def test_a_released_model_gives_the_predictions_it_delivered(folder):
    model, delivered = seesaw.load(folder), pl.read_csv(folder / "predictions.csv")
    graph = seesaw.read(folder.parent / "edges.csv", nodes=folder.parent / "nodes.csv")
    asked = {"pairs": delivered[:, :2]} if folder.name == "links" else {}
    # Given the graph, it computes them again from its weights.
    for found in (model.predict(**asked), model.predict(graph, **asked).drop("new")):
        assert found.select(cs.string()).equals(delivered.select(cs.string()))
        np.testing.assert_allclose(
            found.select(cs.float()), delivered.select(cs.float()), atol=1e-3
        )


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(RELEASED[0], tmp_path / "model"))


@pytest.mark.parametrize(
    ("change", "message"), [({"format": 99}, "Upgrade"), ({"label": "other"}, "damaged")]
)
def test_a_newer_or_edited_manifest_is_refused(copy, change, message):
    manifest = copy / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(seesaw.SeesawError, match=message):
        seesaw.load(copy)


def test_cut_off_weights_are_refused(copy):
    arrays = copy / "arrays.safetensors"
    arrays.write_bytes(arrays.read_bytes()[:-8])
    with pytest.raises(seesaw.SeesawError, match="damaged"):
        seesaw.load(copy)
