import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from backbones import texts_with, write_image_model, write_text_model

import seesaw
from seesaw.cli import main as cli
from seesaw.engine.setup import Needs, Setup
from seesaw.engine.suitability import obstacle, suited
from seesaw.engine.trainer import Trainer
from seesaw.features.content import Encoders
from seesaw.method.catalogue import METHODS
from seesaw.runtime import Runtime
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

SHARED = Path(__file__).parents[2] / "shared" / "data"
# These run the kernels and the searches on several threads.
ON_ALL_CORES = {
    f"test_{name}"
    for name in (
        *("boosting", "bulk", "compare", "events", "large_graphs", "layers", "machines", "memory"),
        *("ranking", "recovery", "sampling", "skipgram", "speed_benchmarks", "walks", "workers"),
    )
}
LONGEST = [
    f"test_{name}" for name in ("docs", "methods", "cluster", "devices", "leaks", "false_claims")
]


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test reads or writes the user's cache or data."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEESAW_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SEESAW_DATA", str(tmp_path_factory.mktemp("data")))
        home = tmp_path_factory.mktemp("home")
        patch.setattr("seesaw.data.datasets.benchmarks.user_data_path", lambda name: home)
        # Starting further processes would take longer than most searches here.
        patch.setattr("seesaw.automl.run._LEAST_SECONDS_FOR_WORKERS", float("inf"))
        yield


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache of the test's own."""
    monkeypatch.setenv("SEESAW_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module", autouse=True)
def one_core(request):
    """On tiny graphs, a second thread would only wait for the other worker of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.stem not in ON_ALL_CORES:
            patch.setattr("seesaw.runtime.usable_cores", lambda: 1)
        yield


def pytest_collection_modifyitems(items):
    """Start with the longest files, so that no worker is left alone with one at the end."""
    places = {name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real graphs in ../shared/data")
    return SHARED


def planted_tables(nodes=300, inside=0.9, signal=1.0, columns=24, seed=0):
    """Three classes. `inside` of the edges stay in a class; `signal` shifts its attributes."""
    rng = np.random.default_rng(seed)
    labels = np.arange(nodes) % 3
    sources = np.repeat(np.arange(nodes), 4)
    shift = np.where(rng.random(len(sources)) < inside, 0, rng.integers(1, 3, len(sources)))
    targets = 3 * rng.integers(nodes // 3, size=len(sources)) + (labels[sources] + shift) % 3
    features = rng.normal(size=(nodes, columns))
    features += signal * (np.arange(columns) % 3 == labels[:, None])
    ids = np.array([f"n{node}" for node in range(nodes)])
    table = {
        "id": ids,
        "label": np.array(["ant", "bee", "cat"])[labels],
        "split": rng.choice(["train", "val", "test"], nodes, p=[0.4, 0.25, 0.35]),
    }
    edges = pl.DataFrame({"source": ids[sources], "target": ids[targets]})
    return edges, pl.DataFrame(table), features.astype(np.float32)


def planted(**settings):
    edges, nodes, features = planted_tables(**settings)
    return seesaw.read(edges, nodes=nodes, features=features)


def assert_as_delivered(served, result, atol=1e-5):
    """A model that went on to learn its test labels keeps the tested scores for those rows."""
    delivered = result.predictions
    if result.summary["delivered"]["refitted"]:
        is_untested = delivered["split"].ne_missing("test")
        if "date" in delivered:  # and so it does for a forecast's inactive entities
            is_untested = delivered["date"] < delivered.filter(split="test")["date"].min()
        served, delivered = served.filter(is_untested), delivered.filter(is_untested)
    floats = (frame.select(pl.selectors.float()) for frame in (served, delivered))
    np.testing.assert_allclose(*floats, atol=atol)


def link_task(graph, seed):
    return make_task(graph, Question(predicts="links"), seed)


def runnable(subject, question):
    """Return the name of every method that may run for this question."""
    plain = [method for method in METHODS.values() if not method.traits.reads_raw]
    setup = Setup.for_task(make_task(subject, question, 0), Needs(plain, Encoders(), Runtime(1)))
    return {name for name, method in METHODS.items() if not obstacle(setup, suited(setup, method))}


def steps_run(monkeypatch):
    """Return a list that fills with every step that a method asks for."""
    steps, run = [], Trainer.run
    monkeypatch.setattr(Trainer, "run", lambda self, step: steps.append(step) or run(self, step))
    return steps


def edges_of(graph):
    coo = graph.adjacency.tocoo()
    arcs = {(graph.ids[a], graph.ids[b]): w for a, b, w in zip(*coo.coords, coo.data, strict=True)}
    return {pair: w for pair, w in arcs.items() if graph.directed or pair[0] < pair[1]}


def said(graph):
    return " ".join(graph.notes)


def nearby_points(count=300, radius=0.11):
    """Points in a square, linked where they are close. Their places are the attributes."""
    points = np.random.default_rng(0).random((count, 2))
    near = np.linalg.norm(points[:, None] - points, axis=2) < radius
    edges = pl.DataFrame(np.argwhere(near), ["source", "target"])
    return seesaw.read(edges, nodes=pl.DataFrame({"id": range(count)}), features=points)


@pytest.fixture(scope="session")
def graph():
    return planted()


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    return write_text_model(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    return write_image_model(tmp_path_factory.mktemp("resnet"))


@pytest.fixture(scope="session")
def text_graph():
    """The planted graph, with text that names the class in place of the features."""
    edges, nodes, _ = planted_tables()
    texts = texts_with(nodes["label"], 3, 5, np.random.default_rng(0))
    return seesaw.read(edges, nodes=nodes.with_columns(text=pl.Series(texts)), text="text")


@pytest.fixture
def files(tmp_path, monkeypatch):
    """The planted graph as files in the working directory, and the arguments that read it."""
    monkeypatch.chdir(tmp_path)
    edges, nodes, features = planted_tables()
    edges.write_csv("edges.csv")
    nodes.write_csv("nodes.csv")
    np.save("features.npy", features)
    return ["edges.csv", "--nodes", "nodes.csv", "--features", "features.npy"]


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command line in this process: its exit status, stdout and stderr."""

    def command(*arguments):
        monkeypatch.setattr("sys.argv", ["seesaw", *map(os.fspath, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return (stopped.value.code or 0, *capsys.readouterr())

    return command
