"""Runs on a Ray head and two workers. test_cluster.py starts it where there is only loopback."""

import json
import os
import sys
from pathlib import Path

import ray
from conftest import planted

import seesaw
from benchmarks.cluster import after_a_checkpoint, kill_one, local_cluster
from seesaw.engine.shards import rows

folder, graph, killed, sent = Path(sys.argv[1]), planted(), [], []
GNN = "sage:batching=neighbours:roots=30:dim=16:max_updates=100:check_every=20"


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
    """What methods give that can work on shards."""
    found = compared(cache, f"sign-linear,fastrp:dim=12:hops=3,{GNN}", seeds=1, **options)
    scores = {row["method"]: row["val"]["mean"] for row in found.summary["leaderboard"]}
    return {"gnn": scores.pop(GNN), "others": scores}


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

    seesaw.data.memory._BYTES_OF_A_NODE, rows._PIECE_BYTES = 10**6, 4000
    sent.clear()
    kill_one("RayTrainWorker", killed, after_a_checkpoint())
    found["spread"] = [spread("driver", cluster=cluster.address)]
    found |= {"pieces sent": sent.count(False), "sent again": sum(sent)}
    ray.shutdown()
seesaw.data.memory._BYTES_OF_A_NODE = 0
found["whole"].append(whole("local"))
found["spread"].append(spread("local"))
(folder / "found.json").write_text(json.dumps(found | {"killed": killed, "head alone": refusal}))
