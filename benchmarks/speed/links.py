"""`als` beside implicit, `complex` beside PyKEEN, and lists for 100,000 users."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp

from benchmarks.common import SEESAW, THREADS, run_process, store
from benchmarks.links import ndcg
from benchmarks.speed.peers import command_of
from benchmarks.speed.rows import Measured, Row

OURS = sys.executable, "-m", "benchmarks.speed.our_links"
ALS = {"dim": 64, "epochs": 12, "alpha": 10, "penalty": 60}
COMPLEX_DIM, OUR_EPOCHS, THEIR_EPOCHS = 256, 15, 20
USERS, ITEMS, EDGES, TASTES = 100_000, 50_000, 2_000_000, 500


def purchases() -> pl.DataFrame:
    """Each user has two tastes, and within a taste some items are far more popular."""
    rng = np.random.default_rng(0)
    users = np.append(np.arange(USERS), (USERS * rng.random(EDGES - USERS) ** 1.5).astype(int))
    tastes = rng.integers(TASTES, size=(USERS, 2))[users, rng.integers(2, size=EDGES)]
    tastes = np.where(rng.random(EDGES) < 0.2, rng.integers(TASTES, size=EDGES), tastes)
    items = tastes + TASTES * (ITEMS // TASTES * rng.random(EDGES) ** 2).astype(int)
    return pl.DataFrame({"source": users, "target": items}).unique(maintain_order=True)


def als_rows(data: Path, scratch: Path):
    lastfm = pl.read_csv(data.parent / "events/lastfm/edges.csv").filter(pl.col("split") != "test")
    lastfm = lastfm.select(source="user", target="artist", is_held=pl.col("split") == "val")
    generated = purchases().with_columns(is_held=pl.int_range(pl.len()).shuffle(0) % 10 == 0)
    for name, edges in (("lastfm", lastfm), ("100,000 users", generated)):
        train = edges.filter(~pl.col("is_held"))
        for end in ("source", "target"):
            numbers = train[end].unique().sort()
            edges = edges.with_columns(
                pl.col(end).replace_strict(numbers, range(len(numbers)), default=-1)
            )
        held = edges.filter("is_held", pl.col("source").is_between(0, 1999))
        users, items = edges.filter(~pl.col("is_held"))[:, :2].to_numpy().T
        known = sp.csr_array(
            (np.ones(len(users), np.float32), (users.astype(np.int32), items.astype(np.int32)))
        )
        sp.save_npz(scratch / "matrix.npz", known)
        np.save(scratch / "edges.npy", np.column_stack([users, 0 * users, items + known.shape[0]]))
        out, method = scratch / "out.npz", "als" + "".join(f":{k}={v}" for k, v in ALS.items())
        measured = []
        for command in (
            (*OURS, scratch / "edges.npy", out, THREADS, method),
            (*command_of("implicit"), scratch / "matrix.npz", out, THREADS, *ALS.values()),
        ):
            process, found = run_process(*command), np.load(out)
            scores = found["sources"][:2000] @ found["targets"].T - 1e9 * known[:2000]
            best = np.argsort(-scores)[:, :10]
            lists = pl.DataFrame(
                {"source": np.arange(len(best)).repeat(10), "target": best.ravel()}
            )
            measured.append(
                Measured(process.report["seconds"], process.gigabytes, ndcg(lists, held))
            )
        yield Row(f"`als`, {name}", "implicit", *measured)


def filtered_mrr(nodes, relations, held, known) -> float:
    ranks = []
    for relation in np.unique(held[:, 1]):
        scores = ((nodes * relations[relation]) @ nodes.conj().T).real
        heads, tails = held[held[:, 1] == relation, ::2].T
        own = scores[heads, tails, None]
        scores[tuple(known[known[:, 1] == relation, ::2].T)] = -np.inf
        np.fill_diagonal(scores, -np.inf)
        ranks += [1 + (rivals > own).sum(axis=1) for rivals in (scores[heads], scores.T[tails])]
    return float(np.mean(1 / np.concatenate(ranks)))


def complex_rows(data: Path, scratch: Path):
    """PyKEEN's time is that of its first epoch that is as good as ours, or else of its best."""
    edges = pl.read_csv(data.parent / "typed/codex_s/edges.csv")
    ends = np.unique(edges["source", "target"].to_numpy().astype(str), return_inverse=True)[1]
    triples = np.column_stack([ends[:, 0], edges["type"].rank("dense").to_numpy() - 1, ends[:, 1]])
    train, val = (triples[(edges["split"] == part).to_numpy()] for part in ("train", "val"))
    np.save(path := scratch / "triples.npy", train)
    method = f"complex:dim={COMPLEX_DIM}:epochs={OUR_EPOCHS}"
    process, found = (
        run_process(*OURS, path, scratch / "out.npz", THREADS, method),
        np.load(scratch / "out.npz"),
    )
    tables = (found[name].view(np.complex64) for name in ("vectors", "relations"))
    ours = Measured(
        process.report["seconds"], process.gigabytes, filtered_mrr(*tables, val, triples)
    )
    process, theirs = (
        run_process(*command_of("pykeen"), path, scratch, THREADS, COMPLEX_DIM, THEIR_EPOCHS),
        [],
    )
    for epoch, seconds in enumerate(process.report["seconds"], 1):
        quality = filtered_mrr(*np.load(scratch / f"{epoch}.npz").values(), val, triples)
        theirs.append(Measured(seconds, process.gigabytes, quality))
        if quality >= ours.quality:
            break
    yield Row("`complex`, codex_s", "PyKEEN", ours, max(theirs, key=lambda each: each.quality))


def lists(scratch: Path) -> dict:
    """Time the top tens of the model that `compare` delivers by default."""
    purchases().rename({"source": "user", "target": "item"}).write_csv(scratch / "edges.csv")
    flags = "--links", "--bipartite", "--metric", "ndcg@10", "-q", "-o", scratch / "out"
    trained = run_process(*SEESAW, "compare", scratch / "edges.csv", *flags)
    flags = "--top", 10, "--for", "source", "-q", "-o", scratch / "top.parquet"
    served = run_process(*SEESAW, "predict", scratch / "out", *flags)
    found = {
        "members": json.loads((scratch / "out/results.json").read_bytes())["delivered"]["members"],
        "rows": len(pl.read_parquet(scratch / "top.parquet")),
        **{
            name: {"seconds": round(process.seconds, 1), "gigabytes": round(process.gigabytes, 1)}
            for name, process in (("compare", trained), ("predict", served))
        },
    }
    store("speed", {"lists for 100,000 users": found})
    return found
