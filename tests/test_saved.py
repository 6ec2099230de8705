"""Saved models: every released format opens, and a damaged one is refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from backbones import Convolution
from test_own_method import Logistic

import seesaw

# Written by released versions. Add folders for a new format; never regenerate these.
RELEASED = sorted(path.parent for path in Path(__file__).parent.glob("saved/*/*/predictions.csv"))
WITH_RESULTS = [folder for folder in RELEASED if (folder / "results.json").exists()]
OWN = {"mine": Convolution, "logistic": Logistic()}


def name_of(folder):
    return f"{folder.parent.name}-{folder.name}"


def graph_of(folder):
    return seesaw.read(folder.parent / "edges.csv", nodes=folder.parent / "nodes.csv")


def test_each_family_has_a_released_model():
    assert {folder.name for folder in RELEASED} >= {
        *("baseline", "graph-free", "gnn", "shallow", "hybrid", "propagation", "trees", "grid"),
        *("enriched", "pretrained", "fine-tuned", "own-vectors", "own-module", "blend"),
        *("links", "links-rule", "links-trees", "links-gnn", "regression", "multilabel"),
    }


@pytest.mark.parametrize("folder", RELEASED, ids=name_of)
def test_a_released_model_gives_the_predictions_it_delivered(folder, tmp_path):
    model = seesaw.load(folder, own=OWN)
    delivered = pl.read_csv(folder / "predictions.csv", schema_overrides={"id": pl.String})
    model.save(tmp_path)
    asked = {"pairs": delivered.drop("score")} if folder.name.startswith("links") else {}
    for found in (
        model.predict(**asked),
        # Given the graph, it computes them again from its weights.
        model.predict(graph_of(folder), **asked).drop("new", strict=False),
        seesaw.load(tmp_path, own=OWN).predict(graph_of(folder), **asked).drop("new", strict=False),
    ):
        assert found.select(cs.string()).equals(delivered.select(cs.string()))
        np.testing.assert_allclose(
            found.select(cs.float()), delivered.select(cs.float()), atol=1e-3
        )


@pytest.mark.parametrize("name", ["table-trees", "temporal-gnn"])
def test_a_released_model_of_a_database_gives_the_forecast_it_delivered(name):
    folder = Path(__file__).parent / "saved" / "format-2-database"
    found = seesaw.load(folder / name).predict(folder / "shop")
    delivered = pl.read_csv(folder / name / "forecast.csv")
    np.testing.assert_allclose(found["p_1"], delivered["p_1"], atol=1e-3)


@pytest.mark.parametrize("name", ["second-level", "table-mlp"])
def test_a_released_model_of_examples_gives_the_predictions_it_delivered(name, tmp_path):
    folder = Path(__file__).parent / "saved" / "format-2-firm"
    delivered = pl.read_csv(folder / name / "delivered.csv")
    seesaw.load(folder / name).save(tmp_path)
    for saved in (folder / name, tmp_path):
        asked = delivered.select("worker_id", "date")
        found = seesaw.load(saved).predict(folder / "tables", examples=asked)
        np.testing.assert_allclose(found["prediction"], delivered["prediction"], atol=1e-3)


@pytest.mark.parametrize("folder", WITH_RESULTS, ids=name_of)
def test_a_released_model_gives_the_vectors_it_delivered(folder):
    found, delivered = seesaw.load(folder).embed(), np.load(folder / "embeddings.npz")
    assert found.ids == delivered["ids"].tolist()
    assert np.array_equal(found.vectors, delivered["vectors"])


def keys_of(value, path=""):
    """Return the path of every key in nested JSON."""
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, path)}
    items = value.items() if isinstance(value, dict) else ()
    return {path, *(found for key, item in items for found in keys_of(item, f"{path}/{key}"))}


@pytest.mark.parametrize("name", ["enriched", "links-trees"])
def test_a_new_run_replaces_released_results_and_keeps_their_keys(name, tmp_path):
    (released,) = (folder for folder in WITH_RESULTS if name_of(folder) == f"format-1-{name}")
    old = json.loads((released / "results.json").read_text())
    folder = Path(shutil.copytree(released, tmp_path / "out"))
    links = old["task"] == "links"
    result = seesaw.compare(graph_of(released), "label", links=links, methods=[old["winner"]])
    result.save(folder)
    new = json.loads((folder / "results.json").read_text())
    assert keys_of(old) <= keys_of(new)
    assert new["leaderboard"][0]["recipe"] == old["leaderboard"][0]["recipe"]


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "saved/format-1/blend", tmp_path / "model"))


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
