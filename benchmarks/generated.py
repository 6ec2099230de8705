"""Data of any size: a graph with hubs, five classes and 100 attributes, and a log of payments."""

from pathlib import Path

import numpy as np
import polars as pl

CLASSES, EDGES_PER_NODE, COLUMNS = 5, 10, 100
_EDGES_AT_ONCE = 10_000_000


def _ids(nodes: int) -> pl.Series:
    return "user_" + pl.Series(np.random.default_rng(1).permutation(nodes)).cast(pl.String)


def write_edges(nodes: int, path: Path) -> None:
    """Degrees follow a power law, and half of the edges are forced to stay inside a class."""
    rng, edges, ids = np.random.default_rng(0), EDGES_PER_NODE * nodes, _ids(nodes)
    sources = rng.integers(nodes, size=edges)
    targets = (nodes * rng.random(edges) ** 2.5).astype(int)
    inside = (targets - targets % CLASSES + sources % CLASSES) % nodes
    targets = np.where(rng.random(edges) < 0.5, inside, targets)
    with path.open("wb") as file:
        for first in range(0, edges, _EDGES_AT_ONCE):
            some = slice(first, first + _EDGES_AT_ONCE)
            ends = pl.DataFrame({"source": ids[sources[some]], "target": ids[targets[some]]})
            ends.write_csv(file, include_header=not first)


def write_nodes(nodes: int, table: Path, features: Path, columns: int = COLUMNS) -> None:
    rng, labels = np.random.default_rng(2), np.arange(nodes) % CLASSES
    values = rng.standard_normal((nodes, columns), np.float32)
    values += np.float32(0.25) * (np.arange(columns) % CLASSES == labels[:, None])
    order = rng.permutation(nodes)
    pl.DataFrame({"id": _ids(nodes), "label": labels})[order].write_csv(table)
    np.save(features, values[order])


def write_payments(events: int, path: Path) -> None:
    """A year's log. A fraud is large for its payer, and follows soon on its last payment."""
    rng, accounts = np.random.default_rng(0), events // 30
    usual, sources = rng.lognormal(3, 1, accounts), rng.integers(accounts, size=events)
    seconds, is_fraud = rng.integers(365 * 86400, size=events), rng.random(events) < 0.03
    copied = rng.integers(events, size=events)
    is_quick = is_fraud & (rng.random(events) < 0.6)
    sources = np.where(is_quick, sources[copied], sources)
    seconds = np.where(is_quick, seconds[copied] + rng.integers(60, 20_000, events), seconds)
    columns = {
        "source": _ids(accounts).gather(sources),
        "target": _ids(accounts).gather((accounts * rng.random(events) ** 2).astype(int)),
        "time": pl.from_epoch(pl.Series(1_700_000_000 + seconds)),
        "amount": (usual[sources] * rng.lognormal(1.2 * is_fraud, 0.4)).round(2),
        "fraud": is_fraud.astype(np.int8),
    }
    pl.DataFrame(columns).sort("time").write_parquet(path)
