"""Serving new nodes against training again: python -m benchmarks.serving TASK_FOLDER

The new nodes are half of the test nodes. Everything runs on one thread.
"""

import argparse
from pathlib import Path

import numpy as np

import seesaw
from benchmarks.common import empty_cache, print_table, read_task, timed


def measure(graph: seesaw.Graph, new: np.ndarray, method: str) -> list[str]:
    def trained(on):
        return seesaw.compare(
            on, "label", methods=method, seeds=1, threads=1, train_only=True
        ).model

    def accuracy(predictions):
        return f"{100 * (predictions['prediction'] == graph.nodes['label'])[new].mean():.1f}"

    with empty_cache():
        model = trained(graph.subgraph(np.setdiff1d(np.arange(graph.num_nodes), new)))
        model.predict(graph, threads=1)  # loads the kernels
        served, serving = timed(lambda: model.predict(graph, threads=1))
        again, training = timed(lambda: trained(graph).predict())
    seconds = f"{serving:.2f}", f"{training:.1f}", f"{training / serving:.0f}x"
    return [f"`{method}`", *seconds, accuracy(served), accuracy(again)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    graph = read_task(parser.parse_args().task)
    new = (graph.nodes["split"] == "test").arg_true().to_numpy()[::2]
    print(f"{len(new):,} new nodes among {graph.num_nodes:,}")
    header = ["", "serving, s", "training again, s", "ratio", "accuracy served", "trained again"]
    print_table(header, (measure(graph, new, m) for m in ("deepwalk", "sage", "graph-trees")))


if __name__ == "__main__":
    main()
