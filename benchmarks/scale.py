"""A graph with hubs, five classes and 100 attributes: python -m benchmarks.scale NODES DIR"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

CLASSES, EDGES_PER_NODE, COLUMNS = 5, 10, 100


def write_graph(nodes: int, folder: Path) -> None:
    """Degrees follow a power law, and half of the edges are forced to stay inside a class."""
    rng, edges = np.random.default_rng(0), EDGES_PER_NODE * nodes
    sources, targets = (
        rng.integers(nodes, size=edges),
        (nodes * rng.random(edges) ** 2.5).astype(int),
    )
    inside = (targets - targets % CLASSES + sources % CLASSES) % nodes
    targets = np.where(rng.random(edges) < 0.5, inside, targets)
    labels, ids = (
        np.arange(nodes) % CLASSES,
        "n" + pl.Series(rng.permutation(nodes)).cast(pl.String),
    )
    features = rng.standard_normal((nodes, COLUMNS), np.float32)
    features += np.float32(0.25) * (np.arange(COLUMNS) % CLASSES == labels[:, None])
    order = rng.permutation(nodes)
    folder.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"source": ids[sources], "target": ids[targets]}).write_csv(folder / "edges.csv")
    pl.DataFrame({"id": ids, "label": labels})[order].write_csv(folder / "nodes.csv")
    np.save(folder / "features.npy", features[order])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int)
    parser.add_argument("folder", type=Path)
    write_graph(**vars(parser.parse_args()))
