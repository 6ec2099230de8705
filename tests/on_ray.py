"""Runs on a Ray head and two workers. test_cluster.py starts it where there is only loopback."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import polars as pl
import ray
import test_long_logs
from conftest import planted, planted_tables

import seesaw
from benchmarks.cluster import after_a_checkpoint, kill_one, local_cluster
from seesaw.data.io import bulk
from seesaw.engine.shards import rows
from seesaw.features.structure import degree_profile

folder, graph, killed, sent = Path(sys.argv[1]), planted(), [], []
GNN = "sage:batching=neighbours:roots=30:dim=16:max_updates=100:check_every=20"
MLP = "mlp:dim=16:epochs=30"


def compared(cache, methods, **options):
    os.environ["SEESAW_CACHE"] = str(folder / cache)
    return seesaw.compare(graph, "label", methods=methods, threads=1, train_only=True, **options)


def whole(cache, **options):
    """What steps give that each go to one machine."""
    found = compared(
        cache, "gcn:dim=8,concat:dim=16:epochs=1,graph-trees,gcn:lr=1e30", seeds=2, **options
    )
    study = seesaw.study(
        "degree", graph, "label", methods="gcn:dim=8", seeds=1, threads=1, **options
    )
    measured = study.results.filter(study.results["metric"] != "seconds")
    return [found.predictions.rows(), found.leaderboard.drop("seconds").rows(), measured.rows()]


def spread(cache, **options):
    """What methods give that hand a graph in memory to shards."""
    found = compared(cache, "sign-linear:labels=false", seeds=1, **options)
    return found.predictions.rows()


def write_files():
    """Edges with weights, loops, repeats, both directions, unlisted ends and an isolated node."""
    edges, nodes, features = planted_tables(nodes=600)
    rng, edges = np.random.default_rng(0), edges.cast(pl.String)
    source, target = edges.columns
    odd = [edges[:50], edges[20:90].select(**{source: target, target: source})]
    odd += [edges[:5].with_columns(**{target: source})]
    odd += [edges[-4:].with_columns(**{target: pl.format("new{}", pl.int_range(4))})]
    edges = pl.concat([edges, *odd]).filter(pl.all_horizontal(pl.all() != str(nodes["id"][7])))
    edges.with_columns(weight=rng.integers(4, size=len(edges))).write_csv(folder / "edges.csv")
    nodes.with_columns(colour=rng.choice(["red", "blue"], 600)).write_csv(folder / "nodes.csv")
    np.save(folder / "features.npy", features)


def from_files(cache, **options):
    """What comes of files that are read straight into shards, if they are too large."""
    os.environ["SEESAW_CACHE"] = str(folder / cache)
    more = {"nodes": folder / "nodes.csv", "features": folder / "features.npy"}
    read = seesaw.read(folder / "edges.csv", **more, **options)
    methods = f"sign-linear,fastrp:dim=12:hops=3,label-propagation:hops=2,{GNN},{MLP},gcn:epochs=2"
    result = seesaw.compare(read, "label", methods=methods, seeds=1, threads=1, train_only=True)
    result.save(folder / f"out-{cache}")
    try:
        refusal = read.to_scipy().shape
    except seesaw.SeesawError as error:
        refusal = str(error)
    return {
        "ids": read.ids,
        "degrees": read.degrees.tolist(),
        "notes": [note for note in read.notes if note.code != "spread"],
        "homophily": result.summary["homophily"],
        "board": {row.pop("method"): row for row in result.summary["leaderboard"]},
        "refusal": refusal,
    }


def with_kinds(**options):
    """What is read of two directed lists between kinds that share their ids."""
    nodes = pl.read_csv(folder / "nodes.csv")
    edges = {(kind, "names", "item"): folder / "edges.csv" for kind in ("user", "item")}
    read = seesaw.read(edges, nodes={"user": nodes, "item": nodes[:400]}, directed=True, **options)
    return {
        "is spread": any(note.code == "spread" for note in read.notes),
        "graph": [read.ids, degree_profile(read.adjacency).round(4).tolist()],
        "notes": [note for note in read.notes if note.code != "spread"],
    }


def long_log(cache, **options):
    """The predictions for a log that is shuffled in partitions."""
    os.environ["SEESAW_CACHE"] = str(folder / cache)
    test_long_logs.LOG.write_parquet(path := folder / "log.parquet")
    return test_long_logs.compared(path, threads=1, **options).predictions.rows()


os.environ["SEESAW_CACHE"] = str(folder / "workers")
with local_cluster() as cluster:
    try:
        refusal = whole("driver", cluster=cluster.address)
    except seesaw.SeesawError as error:
        refusal = [str(error), ray.is_initialized()]
    for _ in range(2):
        cluster.add_node(num_cpus=1, memory=10**8)
    ray.init(cluster.address, log_to_driver=False, logging_level="error")
    kill_one("_work", killed)
    put, ray.put = ray.put, lambda value: sent.append(value is graph.adjacency) or put(value)
    found = {"whole": [whole("driver", cluster=cluster.address)], "graph sent": sum(sent)}

    sent.clear()
    found["long log"] = [long_log("driver", cluster=cluster.address)]
    found["partitions sent"] = len(sent)

    seesaw.data.memory._BYTES_OF_A_NODE, rows.PIECE_BYTES = 10**6, 4000
    sent.clear()
    found["spread"] = [spread("driver", cluster=cluster.address)]
    found |= {"pieces sent": sent.count(False), "sent again": sum(sent)}

    seesaw.data.memory._BYTES_OF_A_NODE = 10**10
    bulk._LONG_BYTES, bulk._HEAD_BYTES, bulk._PIECE_BYTES = 1000, 2000, 5000
    write_files()
    kill_one("RayTrainWorker", killed, after_a_checkpoint())
    kill_one("Shard", killed, lambda: "RayTrainWorker" in killed)
    found["files"] = [from_files("driver", cluster=cluster.address)]
    found["kinds"] = [with_kinds(cluster=cluster.address)]
    ray.shutdown()
seesaw.data.memory._BYTES_OF_A_NODE = 0
found["whole"].append(whole("local"))
found["spread"].append(spread("local"))
found["files"].append(from_files("local"))
found["long log"].append(long_log("local"))
found["kinds"].append(with_kinds())
(folder / "found.json").write_text(json.dumps(found | {"killed": killed, "head alone": refusal}))
