"""Real anomalies, beside PyGOD and an isolation forest: python -m benchmarks.anomalies DATA

DATA holds anomalies/books and anomalies/reddit.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import seesaw
from benchmarks.common import run_process, store
from benchmarks.speed.peers import command_of


def measured(folder: Path) -> dict[str, float]:
    nodes = pl.read_parquet(folder / "nodes.parquet").drop("split", strict=False)
    graph = seesaw.read(folder / "edges.parquet", nodes=nodes)
    ours = seesaw.anomalies(graph, label="y").cast({"id": nodes["id"].dtype})
    features = nodes.drop("id", "y").to_numpy()
    scores = {
        "Seesaw": nodes.join(ours, "id", maintain_order="left")["score"],
        "isolation forest": -IsolationForest(random_state=0).fit(features).score_samples(features),
    }
    with tempfile.TemporaryDirectory() as scratch:
        run_process(*command_of("pygod"), folder, out := Path(scratch, "scores.npz"))
        scores |= dict(np.load(out))
    found = {name: roc_auc_score(nodes["y"], own) for name, own in scores.items()}
    summary = seesaw.compare(graph, "y", metric="roc_auc", time=30).summary
    found["with labels"] = summary["delivered"]["test"]
    return {name: round(float(score), 3) for name, score in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for name in ("books", "reddit"):
        store("anomalies", {name: (row := measured(parser.parse_args().data / "anomalies" / name))})
        print(name, row)
