"""Reading kinds, edge columns and times, from files as people have them."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from conftest import assert_as_delivered
from planted_datasets import payments, shop
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected

import seesaw


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(**files):
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text.replace("/", "\n") + "\n", encoding="utf-8")


def records(graph):
    dataset = graph.dataset
    return [
        (graph.ids[source], name, graph.ids[target])
        for (source, target), name in zip(dataset.ends, dataset.edge_types, strict=True)
    ]


USERS, MOVIES = "id,age/1,30/2,40", "id,year/1,1999/2,2001"
EXPECTED = [("user:1", "rates", "movie:1"), ("user:2", "rates", "movie:1")]


@pytest.mark.parametrize(
    "edges",
    [
        "userId,movieId,type/1,1,rates/2,1,rates",
        "Users;Movies;TYPE/1;1;rates/;;/2;1;rates",
        "Ratings of 2024,,/user_id,movie_id,type/1,1,rates/2,1,rates",
        "type,source,source_type,target,target_type/rates,1,user,1,movie/rates,2,user,1,movie",
    ],
)
@pytest.mark.parametrize("nodes", [["user.csv", "movie.csv"], "all.csv"])
def test_kinds_may_share_ids(edges, nodes):
    write(edges=edges, user=USERS, movie=MOVIES)
    write(all="id,type,age,year/1,user,30,/2,user,40,/1,movie,,1999/2,movie,,2001")
    graph = seesaw.read("edges.csv", nodes=nodes, node_type="type", edge_type="type")
    assert records(graph) == EXPECTED
    assert graph.ids == ["user:1", "user:2", "movie:1", "movie:2"]
    assert graph.nodes["age", "year"].rows() == [
        ("30", None),
        ("40", None),
        (None, "1999"),
        (None, "2001"),
    ]


def test_the_kinds_of_ends_come_from_the_type_or_from_the_ids():
    write(user=USERS + "/3,50", movie=MOVIES + "/9,2020")
    write(edges="source,target,type/1,2,user-movie/3,9,likes/1,1,likes")
    graph = seesaw.read(
        "edges.csv", nodes=["user.csv", "movie.csv"], node_type="type", edge_type="type"
    )
    assert [(a, b) for a, _, b in records(graph)] == [
        ("user:1", "movie:2"),
        ("user:3", "movie:9"),
        ("user:1", "movie:1"),
    ]


def test_ends_of_an_unclear_kind_are_refused_with_the_cure():
    write(edges="source,target/1,2", user=USERS, movie=MOVIES)
    with pytest.raises(seesaw.SeesawError, match=r"'movie', 'user'.*source_type"):
        seesaw.read("edges.csv", nodes=["user.csv", "movie.csv"], node_type="type")


def test_ids_that_no_kinds_share_stay_as_they_are_and_features_follow_the_table():
    write(edges="source,target/a,x/b,x/x,y/a,stray", nodes="id,kind/x,item/a,user/b,user/y,item")
    graph = seesaw.read("edges.csv", nodes="nodes.csv", node_type="kind", features=np.eye(4) + 1)
    assert graph.ids == ["x", "a", "b", "y", "stray"]
    assert graph.dataset.node_types.to_list() == ["item", "user", "user", "item", "item"]
    np.testing.assert_array_equal(graph.features[:4], np.eye(4) + 1)


def test_several_edge_files_are_typed_by_their_names(run):
    write(rates="user,movie,time/1,1,5/2,1,6", knows="user1,user2/1,2", user=USERS, movie=MOVIES)
    nodes = ["user.csv", "movie.csv"]
    options = {"node_type": "type", "edge_type": "type", "edge_time": "time"}
    graph = seesaw.read(["rates.csv", "knows.csv"], nodes=nodes, **options)
    assert records(graph) == [*EXPECTED, ("user:1", "knows", "user:2")]
    assert graph.dataset.view(6).num_edges == 2, "the first rating, and the edge with no time"
    command = "inspect rates.csv --edges knows.csv --nodes user.csv --nodes movie.csv"
    status, out, _ = run(
        *command.split(), "--node-type", "type", "--edge-type", "type", "--edge-time", "time"
    )
    assert status == 0
    assert ["user", "(2)", "-[rates]->", "movie", "(2)", "2"] in [
        line.split() for line in out.splitlines()
    ]
    assert "####" in out


def test_columns_of_one_name_and_different_sorts_stay_apart():
    nodes = {"user": pl.DataFrame({"id": [1, 2], "code": [1.5, 2.5]})}
    nodes["movie"] = pl.DataFrame({"id": [1, 2], "code": ["x", "x"]})
    graph = seesaw.read({"rates": pl.DataFrame({"user": [1, 2], "movie": [1, 1]})}, nodes=nodes)
    assert records(graph) == EXPECTED
    assert graph.roles == {"node_type": "category", "user.code": "number", "movie.code": "category"}


def test_a_catalogue_joins_one_side_of_a_bipartite_log_by_its_raw_ids():
    write(log="userId,movieId,at/1,1,3/2,1,4", films="movieId,year/1,1999/2,2001")
    graph = seesaw.read("log.csv", nodes="films.csv", bipartite=True, edge_time="at")
    years = dict(zip(graph.ids, graph.nodes["year"], strict=True))
    assert years == {"movieId:1": "1999", "movieId:2": "2001", "userId:1": None, "userId:2": None}


def test_parallel_edges_and_loops_are_kept_and_the_flattened_graph_is_the_plain_one():
    write(edges="source;target;amount/a;b;-1,5/a;b;2,25/b;a;3/c;c;4")
    graph = seesaw.read("edges.csv", edge_attributes="amount")
    assert graph.dataset.columns["amount"].to_list() == [-1.5, 2.25, 3, 4]
    assert (graph.adjacency != seesaw.read("edges.csv").adjacency).nnz == 0


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-01-31 14:05", "2024-02-01 00:00"),
        ("2024-01-31T15:05:00+01:00", "2024-02-01T00:00:00Z"),
        ("31.01.2024 14:05", "01.02.2024 00:00"),
        ("1-31-2024 2:05 PM", "2-1-2024 12:00 AM"),
        ('"Jan 31, 2024 14:05"', "1 February 2024 0:00"),
        ("1706709900", "1706745600.0"),
        ("1706709900000", "1706745600000"),
        ("1706709900000000000", "1706745600000000000"),
    ],
)
def test_a_time_is_the_same_however_it_is_written(cells):
    write(edges=f"source,target,When/a,b,{cells[0]}/b,c,{cells[1]}")
    expected = [datetime(2024, *day, tzinfo=UTC).timestamp() for day in ((1, 31, 14, 5), (2, 1))]
    assert seesaw.read("edges.csv", edge_time="when").dataset.edge_times.tolist() == expected


def test_days_written_as_numbers_are_dates():
    write(edges="source,target,day/a,b,20240131/b,c,20240201")
    assert np.diff(seesaw.read("edges.csv", edge_time="day").dataset.edge_times) == 86400


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (("1", "", "3"), "line 3.*blank"),
        (("1", "soon", "3"), "line 3.*'soon'"),
        (("2024-01-31", "2024-02-30", "2024-03-01"), "line 3.*'2024-02-30'"),
        (("01-02-2024", "03-04-2024", "05-06-2024"), "its day or its month first"),
        (("1", "inf", "3"), "line 3"),
    ],
)
def test_a_bad_time_is_named(cells, words):
    write(edges="source,target,time/" + "/".join(f"a,b,{cell}" for cell in cells))
    with pytest.raises(seesaw.SeesawError, match=words):
        seesaw.read("edges.csv", edge_time="time")


def test_without_the_options_notes_name_them_and_the_graph_is_plain(run):
    write(
        edges="source,target,type,timestamp,amount/a,b,x,1,5",
        nodes="id,kind,created_at/a,u,1/b,u,2",
    )
    assert seesaw.read("edges.csv", nodes="nodes.csv").dataset is None
    said = " ".join(run("inspect", "edges.csv", "--nodes", "nodes.csv")[2].split())
    for flag in (
        "edge-type type",
        "edge-time timestamp",
        "edge-attribute amount",
        "node-type kind",
        "node-time created_at",
    ):
        assert f"--{flag}" in said


def test_hetero_data_gives_the_same_dataset_as_frames():
    (edges, nodes), data = shop(), HeteroData()
    data["user"].y = torch.as_tensor((nodes["user"]["taste"] == "fancy").to_numpy()).long()
    data["user"].x, data["item"].x = torch.ones(240, 1), torch.eye(2).repeat(20, 1)
    for key, frame in edges.items():
        data[key].edge_index = torch.as_tensor(frame.to_numpy().T)
        data[key].edge_attr = torch.arange(len(frame)).float()[:, None]
    graph = seesaw.read(ToUndirected()(data))
    assert records(graph) == records(seesaw.read(edges, nodes=nodes))
    assert (graph.features.shape, dict(graph.dataset.roles)) == ((280, 3), {"edge_attr": "number"})
    result = seesaw.compare(graph, methods="path-linear", seeds=1)
    assert result.summary["delivered"]["test"] > 0.97
    assert_as_delivered(result.model.predict(graph), result)


def test_the_command_line_remembers_how_a_log_was_read(run):
    log = payments(400).with_columns(pl.col("source", "target").str.slice(1))
    log.write_csv("log.csv")
    command = (
        "compare log.csv --bipartite --edge-time time --edge-attribute amount --edge-label fraud"
    )
    assert run(*command.split(), "--methods", "history-linear", "--seeds", "1", "-o", "out")[0] == 0
    delivered = pl.read_csv(
        "out/predictions.csv", schema_overrides={"source": pl.String, "target": pl.String}
    )
    assert delivered[:, :2].equals(log[:, :2])
    dates = pl.from_epoch("time").dt.strftime("%d %B %Y %H:%M:%S")
    log.with_columns(dates, pl.col("fraud").str.to_uppercase()).write_csv("new.csv", separator=";")
    assert run("predict", "out", "new.csv", "--strict", "-o", "p.csv")[0] == 0
    untested = delivered["split"] != "test"
    served, delivered = (
        each["p_yes"].filter(untested) for each in (pl.read_csv("p.csv"), delivered)
    )
    np.testing.assert_allclose(served, delivered, atol=1e-5)


def test_an_id_tells_its_kind_whichever_way_round_an_edge_is_written():
    write(
        edges="source,target,type/d,t,drug-target/t,e,drug-target",
        nodes="id,type/d,drug/e,drug/t,target",
    )
    graph = seesaw.read("edges.csv", nodes="nodes.csv", node_type="type", edge_type="type")
    assert (graph.ids, graph.dataset.ends.tolist()) == (["d", "e", "t"], [[0, 2], [2, 1]])


def test_a_stated_kind_finds_its_table_and_a_blank_one_goes_by_the_id():
    write(users=USERS + "/3,50", movies=MOVIES)
    write(edges="source,source_type,target,target_type/1,User,1,movie/3,,2,movie")
    graph = seesaw.read("edges.csv", nodes=["users.csv", "movies.csv"], node_type="type")
    assert records(graph) == [("users:1", "", "movies:1"), ("users:3", "", "movies:2")]


def test_one_unlisted_id_does_not_decide_the_kind_of_a_column():
    nodes = {"user": pl.DataFrame({"id": range(100)}), "movie": pl.DataFrame({"id": range(50)})}
    edges = pl.DataFrame({"source": range(49, 100), "target": range(51)})
    with pytest.raises(seesaw.SeesawError, match="target_type"):
        seesaw.read(edges, nodes=nodes)


def test_lists_may_differ_in_their_columns_types_and_weights():
    first = pl.DataFrame({"source": [1], "target": [2], "at": [datetime(2024, 1, 1)]})
    second = first.with_columns(pl.col("at").dt.replace_time_zone("Europe/Berlin"), weight=3)
    graph = seesaw.read([first, second], edge_time="at")
    assert np.diff(graph.dataset.edge_times) == -3600
    assert (graph.dataset.weights.tolist(), graph.reading.weight) == ([1, 3], "weight")
