"""What people hold in a notebook goes in as it is, and what comes back merges with it."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from conftest import edges_of, planted_tables
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torch_geometric.data import Data, HeteroData, TemporalData

import seesaw
from seesaw.data.datasets.samples import write_samples

QUICK = {"methods": "label-propagation", "seeds": 1}


@pytest.fixture(scope="module")
def numbered():
    """Pairs of the nodes 0 to 299 in no order, whose class is their number modulo 3."""
    edges, _, features = planted_tables(inside=1)
    pairs = edges.select(pl.all().str.slice(1).cast(int)).to_numpy()
    return np.random.default_rng(0).permutation(pairs), np.arange(300) % 3, features


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    write_samples(folder := tmp_path_factory.mktemp("samples"))
    return folder


def assert_right(result):
    found = result.predictions
    assert found["id"].dtype == pl.Int64
    assert (found["prediction"].cast(int) == found["id"] % 3).mean() > 0.97


@pytest.mark.parametrize("form", [np.asarray, np.transpose, lambda pairs: torch.tensor(pairs.T)])
@pytest.mark.parametrize("holder", [np.asarray, list, pd.Series, pl.Series, torch.tensor])
def test_arrays_of_edges_and_of_labels(numbered, form, holder):
    pairs, labels, _ = numbered
    assert_right(seesaw.compare(form(pairs), holder(labels), **QUICK))


def test_features_add_the_nodes_that_no_edge_names(numbered):
    pairs, _, features = numbered
    graph = seesaw.read(pairs[pairs.max(axis=1) < 290], features=features)
    assert graph.ids == list(map(str, range(300)))
    np.testing.assert_array_equal(graph.features, features)


def test_a_square_array_is_an_adjacency_matrix():
    assert edges_of(seesaw.read(np.eye(3)[[1, 0, 2]])) == {("0", "1"): 1}


def test_labels_by_id_need_no_order_and_may_be_few(numbered):
    edges = pd.DataFrame(numbered[0], columns=["source", "target"])
    some = pd.Series(numbered[1]).sample(200, random_state=0)
    assert_right(seesaw.compare(edges, some, **QUICK))
    assert_right(seesaw.compare(edges, some.to_dict(), **QUICK))


def test_labels_whose_order_is_in_doubt_are_refused(numbered):
    graph = seesaw.read(pd.DataFrame(numbered[0], columns=["source", "target"]))
    with pytest.raises(seesaw.SeesawError, match="dict from each id"):
        seesaw.compare(graph, numbered[1], **QUICK)
    with pytest.raises(seesaw.SeesawError, match="299 labels for 300 nodes"):
        seesaw.compare(graph, numbered[1][1:], **QUICK)


def test_the_column_that_labels_came_from_is_no_input(numbered):
    noise = np.random.default_rng(0).integers(2, size=300)
    nodes = pd.DataFrame({"id": range(300), "x": numbered[2][:, 0], "y": noise})
    nodes = nodes.sample(frac=1, random_state=0)
    for labels in (nodes["y"], nodes["y"].to_numpy()):
        result = seesaw.compare(numbered[0], labels, nodes=nodes, methods="trees", seeds=1)
        assert result.summary["delivered"]["test"] < 0.7
        both = nodes.merge(result.splits.to_pandas(), on="id")
        assert both["label"].astype(int).tolist() == nodes["y"].tolist()


@pytest.mark.parametrize(("kind", "expected"), [(int, pl.Int64), (str, pl.String)])
def test_ids_come_back_as_they_came(numbered, tmp_path, kind, expected):
    peer = nx.Graph(numbered[0].astype(kind).tolist())
    edges = pl.DataFrame(numbered[0].astype(kind), ["source", "target"])
    for given in (peer, edges):
        result = seesaw.compare(given, dict(enumerate(numbered[1])), **QUICK)
        result.save(tmp_path)
        graph = seesaw.read(given)
        tables = result.predictions, result.splits, seesaw.load(tmp_path).predict(given)
        tables += (
            seesaw.similar(graph, 3),
            seesaw.anomalies(graph),
            seesaw.communities(graph).members,
        )
        assert {table["id"].dtype for table in tables} == {expected}
    lists = seesaw.compare(edges, links=True, methods="popularity", seeds=1).predictions
    assert lists["source"].dtype == lists["target"].dtype == expected


def test_ids_with_leading_zeros_stay_text(numbered, tmp_path):
    (path := tmp_path / "edges.csv").write_text(
        "source,target\n" + "".join(f"{a:03},{b:03}\n" for a, b in numbered[0])
    )
    assert "007" in seesaw.anomalies(seesaw.read(path))["id"]


def test_a_frame_or_a_folder_is_a_database(samples):
    frame, quick = pd.read_csv(samples / "payments.csv"), {"methods": "table-linear", "seeds": 1}
    by_name = seesaw.compare(samples / "payments.csv", "fraud", **quick)
    by_values = seesaw.compare(frame.drop(columns="fraud"), frame["fraud"], **quick)
    assert by_name.summary["delivered"]["test"] > 0.9
    assert by_values.summary["delivered"]["test"] == pytest.approx(
        by_name.summary["delivered"]["test"], abs=0.01
    )
    asked = {"forecast": "count(orders) = 0", "entity": "customers", "horizon": "28d"}
    result = seesaw.compare(samples / "shop", **asked, ignore="tickets", **quick)
    customers = pl.read_csv(samples / "shop/customers.csv")
    assert len(result.forecast.join(customers, on="customer_id")) == len(result.forecast)
    assert "tickets" not in result.summary["database"]["shares"]


def test_a_mistyped_argument_gets_the_nearest(numbered):
    with pytest.raises(seesaw.SeesawError, match="Did you mean 'features'"):
        seesaw.compare(numbered[0], numbered[1], featurs=numbered[2])
    with pytest.raises(seesaw.SeesawError, match="read already"):
        seesaw.compare(seesaw.read(numbered[0]), numbered[1], features=numbered[2])


def test_pyg_types_attributes_and_times():
    index, values = torch.tensor([[0, 1, 2], [1, 2, 3]]), torch.tensor([[1.0, 2], [3, 4], [5, 7]])
    times, types = torch.tensor([30, 10, 20]), torch.tensor([1, 0, 1])
    data = Data(edge_index=index, edge_attr=values, edge_type=types, time=times, num_nodes=4)
    log = TemporalData(src=index[0], dst=index[1], t=times, msg=values, y=types)
    for given, name in ((data, "edge_attr"), (log, "msg")):
        dataset = seesaw.read(given).dataset
        assert dataset.edge_times.tolist() == [30, 10, 20]
        assert dataset.columns[f"{name}_0", f"{name}_1"].to_numpy().tolist() == values.tolist()
    assert seesaw.read(data).dataset.edge_types.to_list() == ["1", "0", "1"]
    of_nodes = seesaw.read(Data(edge_index=index, time=torch.arange(4), num_nodes=4)).dataset
    assert of_nodes.node_times.tolist() == [0, 1, 2, 3]


def test_a_kind_with_no_nodes():
    data = HeteroData()
    data["user"].x, data["shop"].x, data["item"].x = (
        torch.ones(2, 2),
        torch.ones(0, 3),
        torch.ones(2, 1),
    )
    data["user", "buys", "item"].edge_index = torch.tensor([[0, 1], [1, 0]])
    data["user", "buys", "item"].time = torch.tensor([5, 6])
    data["user", "visits", "shop"].edge_index = torch.empty(2, 0, dtype=torch.long)
    graph = seesaw.read(data)
    assert (graph.num_nodes, graph.features.shape[1]) == (4, 6)
    assert graph.dataset.edge_times.tolist() == [5, 6]


def assert_served_again(result, own, data, folder):
    result.save(folder)
    with pytest.raises(seesaw.SeesawError, match="code is not saved"):
        seesaw.load(folder).predict(data)
    with pytest.raises(seesaw.SeesawError, match="not the estimator"):
        seesaw.load(folder, own=dict.fromkeys(own, LogisticRegression(C=77)))
    floats = pl.selectors.float()
    served = seesaw.load(folder, own=own).predict(data).select(floats)
    np.testing.assert_allclose(served, result.model.predict(data).select(floats), atol=1e-6)


@pytest.mark.parametrize(
    "estimator",
    [make_pipeline(StandardScaler(), LinearSVC()), RandomForestClassifier(20)],
    ids=["margins", "chances"],
)
def test_an_estimator_on_a_graph(graph, tmp_path, estimator):
    own = {"mine": estimator}
    result = seesaw.compare(graph, "label", methods=[], own=own, seeds=2)
    assert result.summary["delivered"]["test"] > 0.9
    assert_served_again(result, own, graph, tmp_path)


def test_an_estimator_on_tables_and_on_a_log(samples, tmp_path):
    own, path = {"mine": RandomForestClassifier(20, min_samples_leaf=5)}, samples / "payments.csv"
    quick = {"methods": [], "own": own, "seeds": 1}
    log = seesaw.read(path, edge_time="time", edge_attributes="amount")
    for name, data, asked in (("table", path, "label"), ("log", log, "edge_label")):
        result = seesaw.compare(data, **{asked: "fraud"}, **quick)
        assert result.summary["delivered"]["test"] > 0.9  # the row alone gives 0.8
        assert_served_again(result, own, data, tmp_path / name)


def test_a_regressor_learns_the_labels_in_their_own_unit(numbered):
    pairs, _, features = numbered
    amounts = 1000 + 50 * features[:, 0].astype(float)
    own = {"ridge": Ridge(0.1), "wrong": LogisticRegression()}
    result = seesaw.compare(pairs, amounts, features=features, methods=[], own=own, seeds=1)
    np.testing.assert_allclose(result.predictions["prediction"], amounts, atol=1)
    assert result.summary["leaderboard"][1]["notes"] == ["these labels need a regressor"]


def test_schemas_show_as_html_and_names_stay_text():
    edges = pl.DataFrame({"source": [1, 2], "target": [2, 3]})
    graph = seesaw.read(edges, nodes=pl.DataFrame({"id": [1, 2, 3], "<b>": [0.5, 1.5, 2]}))
    assert "<td>&lt;b&gt;</td><td>nodes</td><td>number</td>" in graph._repr_html_()
    database = seesaw.read_database({"<i>": pl.DataFrame({"id": [1, 2, 3], "x": [4, 5, 5]})})
    assert "<td>&lt;i&gt;</td><td>3</td>" in database._repr_html_()


@pytest.mark.parametrize("classes", [(0, 1), (False, True), (2, 10, 300), ("0a", "1")])
def test_a_prediction_can_be_compared_with_the_labels_as_they_were_given(classes, tmp_path):
    places = np.arange(300) % len(classes)
    rows = pl.DataFrame({"x": places + 0.5, "y": [classes[place] for place in places]})
    result = seesaw.compare(rows, "y", methods="trees:rounds=20", keep="x", seeds=1)
    result.save(tmp_path)
    for found in (result.predictions, seesaw.load(tmp_path).predict(rows.drop("y"))):
        assert found["prediction"].to_list() == rows["y"].to_list()
        assert (found["prediction"] == rows["y"]).all()
