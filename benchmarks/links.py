"""Recommendations, knowledge graphs and next events: python -m benchmarks.links DATA

DATA holds the folders that `RUNS` names. Every run is the command line with its defaults and an
empty cache. What it delivers is scored here, by code that shares nothing with Seesaw's. Finished
runs are kept in benchmarks/results.
"""

from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.metrics import average_precision_score

import seesaw
from benchmarks.common import print_table, stored
from benchmarks.structure import compare, run_missing

PENALTIES = 30, 100, 300, 1000, 3000, 10000
SAMPLED_LISTS = 200
LAST_MONTH = datetime(2011, 11, 10)


def ndcg(lists: pl.DataFrame, truth: pl.DataFrame) -> float:
    """The mean NDCG@10 over the sources in `truth`. Both have `source` and `target`."""
    gain = 1 / (2 + pl.int_range(pl.len()).over("source")).log(2)
    found = lists.with_columns(gain=gain).join(truth, on=["source", "target"], how="semi")
    ideal = truth.group_by("source").head(10).with_columns(gain=gain)
    found, ideal = (each.group_by("source").agg(pl.sum("gain")) for each in (found, ideal))
    both = ideal.join(found, on="source", how="left").fill_null(0)
    return round((both["gain_right"] / both["gain"]).mean(), 4)


def ease_lists(edges: pl.DataFrame, penalty: float) -> pl.DataFrame:
    """Plain EASE, solved among the users, who are fewer than the items here."""
    (users, rows), (items, columns) = (
        np.unique(edges[end], return_inverse=True) for end in ("source", "target")
    )
    known = np.zeros((len(users), len(items)), np.float32)
    known[rows, columns] = 1
    gram = known @ known.T
    solved = np.linalg.solve(gram + penalty * np.eye(len(users), dtype=np.float32), known)
    scores = np.where(known, -np.inf, gram @ solved / (1 - (known * solved).sum(axis=0)))
    return pl.DataFrame(
        {"source": users.repeat(10), "target": items[np.argsort(-scores)[:, :10]].ravel()}
    )


def recommended(edges: pl.DataFrame, out: Path, *flags) -> dict:
    """Score the delivered lists, and EASE tuned on validation, on the users that both know."""
    edges.write_csv(out / "edges.csv")
    facts, lists = compare(
        out, out / "edges.csv", "--links", "--bipartite", "--edge-split", "split", *flags
    )
    edges = edges.select("split", source=pl.nth(0), target=pl.nth(1))
    train, val, test = (edges.filter(split=part) for part in ("train", "val", "test"))
    known = pl.concat([train, val])
    val, test = val.join(train, on="source", how="semi"), test.join(known, on="source", how="semi")
    penalty = max(PENALTIES, key=lambda each: ndcg(ease_lists(train, each), val))
    rival = ndcg(ease_lists(known, penalty), test)
    return facts | {"test": ndcg(lists, test), "rival": rival, "users": test["source"].n_unique()}


def lastfm(folder: Path, out: Path) -> dict:
    return recommended(pl.read_csv(folder / "edges.csv"), out)


def movielens(folder: Path, out: Path, *, by_time: bool) -> dict:
    log = pl.read_csv(folder / "ratings.csv").sort("timestamp", maintain_order=True)
    turns = np.arange(len(log)) if by_time else np.random.default_rng(0).permutation(len(log))
    parts = np.searchsorted((0.7, 0.85) if by_time else (0.8, 0.9), turns / len(log), "right")
    log = log.with_columns(split=np.array(["train", "val", "test"])[parts])
    flags = "--nodes", folder / "movies.csv", "--weight", "rating"
    if by_time:
        return recommended(log, out, *flags, "--edge-time", "timestamp")
    return recommended(log.drop("timestamp"), out, *flags)


def transition_lists(log: pl.DataFrame) -> pl.DataFrame:
    """Each user's last ten items vote for those that came up to five places from them."""
    log = log.sort("source", "position")
    users, items = log["source"].to_numpy(), log["target"].to_numpy()
    width = items.max() + 1
    near = sp.csr_array((width, width), dtype=np.float32)
    for gap in range(1, 6):
        rows = np.flatnonzero(users[gap:] == users[:-gap])
        near += sp.coo_array(
            (np.full(len(rows), 1 / gap), (items[rows], items[rows + gap])), near.shape
        )
    degrees = np.bincount(items).clip(1)
    near = ((near + near.T / 2) / degrees[:, None] ** 0.5 / degrees**0.2).tocsr()
    ages = np.searchsorted(users, users, "right") - 1 - np.arange(len(users))
    votes, best = sp.csr_array((0.6**ages * (ages < 10), (users, items))), []
    has = sp.csr_array((np.ones(len(users)), (users, items)))
    for some in np.array_split(everyone := np.unique(users), 50):
        scores = (votes[some] @ near).toarray() - 1e9 * has[some].toarray()
        tops = np.argpartition(-scores, 10)[:, :10]
        best.append(np.take_along_axis(tops, np.argsort(-np.take_along_axis(scores, tops, 1)), 1))
    return pl.DataFrame({"source": everyone.repeat(10), "target": np.vstack(best).ravel()})


def sequences(folder: Path, out: Path) -> dict:
    """Seesaw never sees each user's last purchase, which its lists of all items are to hold."""
    log = pl.read_parquet(folder / "purchases.parquet")
    is_last = pl.col("position") == pl.max("position").over("user")
    log.filter(~is_last).write_parquet(out / "log.parquet")
    facts, lists = compare(out, out / "log.parquet", "--links", "--holdout", "last")
    log = log.select("position", is_last.alias("is_last"), source="user", target="item")
    log = log.cast({"source": pl.Int64, "target": pl.Int64})
    truth, rival = log.filter("is_last"), transition_lists(log.filter(~pl.col("is_last")))
    hits = len(lists.join(truth, on=["source", "target"])) / len(truth)
    return facts | {"test": ndcg(lists, truth), "hits": round(hits, 4), "rival": ndcg(rival, truth)}


def repeats(folder: Path, out: Path) -> dict:
    """List what the earlier customers buy in the log's last 30 days, which Seesaw never sees."""
    log = pl.read_parquet(folder / "invoices.parquet").filter(pl.col("Quantity") > 0)
    customer = pl.col("CustomerID").cast(int)
    log = log.select(customer=customer, product="StockCode", time="InvoiceDate").drop_nulls()
    log.filter(pl.col("time") < LAST_MONTH).write_parquet(out / "log.parquet")
    facts, lists = compare(out, out / "log.parquet", "--links", "--bipartite")
    age = (LAST_MONTH - pl.col("time")).dt.total_seconds() / 86400
    log = log.select(source="customer", target="product", age=age)
    lists = lists.cast({end: log[end].dtype for end in ("source", "target")})
    past = log.filter(pl.col("age") > 0).unique()
    truth = log.filter(pl.col("age") <= 0).join(past, on="source", how="semi").drop("age").unique()
    past = past.with_columns(lift=(pl.col("age") < 30).sum().over("target").log1p())
    own = past.group_by("source", "target").agg(
        score=((-pl.col("age") / 90).exp() * pl.col("lift")).sum()
    )
    rival = (
        own.sort("score", "target", descending=True)
        .group_by("source", maintain_order=True)
        .head(10)
    )
    return facts | {"test": ndcg(lists, truth), "rival": ndcg(rival, truth)}


def published_facts(folder: Path, out: Path) -> dict:
    """Rank both ends from the training facts alone. An answer below the first 200 counts as 0."""
    facts, _ = compare(out, folder, "--links", "--train-only", seconds=600)
    read = {"separator": "\t", "has_header": False, "infer_schema": False}
    train, val, test = (
        pl.read_csv(folder / f"{part}.txt", new_columns=["source", "relation", "target"], **read)
        for part in ("train", "valid", "test")
    )
    live, every, total = seesaw.load(out / "out").online(train), pl.concat([train, val, test]), 0
    for side in ("source", "target"):
        lists = live.predict(test.select(side, "relation").unique(), top=200)
        is_wrong = pl.col("is_true").is_null()
        lists = lists.join(
            every.with_columns(is_true=True), every.columns, "left", maintain_order="left"
        )
        ranked = lists.with_columns(rank=1 + is_wrong.cum_sum().over(side, "relation"))
        total += (1 / ranked.join(test, test.columns)["rank"]).sum()
    return facts | {"reported": facts["test"], "test": round(total / len(test) / 2, 4)}


def knowledge(folder: Path, out: Path) -> dict:
    """Rank both ends of each test triple among all nodes, through the scores of pairs."""
    facts, _ = compare(
        out, folder / "edges.csv", "--links", "--edge-type", "type", "--edge-split", "split"
    )
    edges, model, ranks = pl.read_csv(folder / "edges.csv"), seesaw.load(out / "out"), []
    nodes = pl.concat([edges["source"], edges["target"]]).unique().rename("other").to_frame()
    for end, kept in (("target", "source"), ("source", "target")):
        test = edges.filter(split="test").select(kept, "type", other=end)
        asked = test.select(kept, "type").unique().join(nodes, how="cross")
        asked = asked.with_columns(model.predict(pairs=asked.rename({"other": end}))["score"])
        rivals = asked.join(edges.select(kept, "type", other=end), on=test.columns, how="anti")
        both = test.join(asked, on=test.columns).join(rivals, on=[kept, "type"])
        ahead = (pl.col("score_right") > pl.col("score")) + 0.5 * (
            pl.col("score_right") == pl.col("score")
        )
        ranks += list(both.group_by(test.columns).agg(rank=1 + ahead.sum())["rank"])
    return facts | {"test": round(float(np.mean(1 / np.array(ranks))), 4)}


def next_events(folder: Path, out: Path) -> dict:
    """The last 15% are marked test, so they are history and train nothing."""
    log = pl.read_csv(folder / "edges.csv")
    parts = np.searchsorted(np.quantile(log["time"], (0.7, 0.85)), log["time"])
    log.with_columns(split=np.array(["train", "val", "test"])[parts]).write_csv(out / "edges.csv")
    facts, _ = compare(
        out, out / "edges.csv", "--links", "--edge-time", "time", "--edge-split", "split"
    )
    test = log.filter(parts == 2)
    others = np.random.default_rng(0).choice(log["target"].unique().sort(), len(test))
    scores = seesaw.load(out / "out").predict(
        pairs=pl.concat([test, test.with_columns(target=others)])
    )
    found = average_precision_score(np.arange(len(scores)) < len(test), scores["score"])
    return facts | {"test": round(found, 4)}


def agreement(
    model: seesaw.Model, lists: pl.DataFrame, known: pl.DataFrame, targets: pl.Series
) -> float:
    """The share of some sources' true top tens, by scoring every pair, that their lists hold."""
    sources = lists["source"].unique().sort().sample(SAMPLED_LISTS, seed=1).to_frame()
    asked = sources.join(targets.rename("target").to_frame(), how="cross").join(
        known, on=["source", "target"], how="anti"
    )
    best = asked.with_columns(model.predict(pairs=asked)["score"]).sort("score", descending=True)
    best = best.group_by("source").head(10)
    return round(len(best.join(lists, on=["source", "target"])) / len(best), 4)


def plain(name: str, out: Path) -> dict:
    """The papers' question, in the two minutes that the other runs of it have."""
    facts, lists = compare(out, name, "--links", seconds=120)
    graph = seesaw.read(name)
    ids = pl.Series(graph.ids).cast(lists["source"].dtype)
    sources, targets = (np.append(side, range(len(ids))) for side in graph.adjacency.nonzero())
    known = pl.DataFrame({"source": ids[sources], "target": ids[targets]})
    return facts | {"agreement": agreement(seesaw.load(out / "out"), lists, known, ids)}


RUNS = {
    "beauty": (sequences, "events/beauty", {}),
    "sports": (sequences, "events/sports", {}),
    "gifts": (repeats, "databases/gifts", {}),
    "wn18rr": (published_facts, "typed/wn18rr", {}),
    "lastfm": (lastfm, "events/lastfm", {}),
    "movielens, at random": (movielens, "events/movielens", {"by_time": False}),
    "movielens, by time": (movielens, "events/movielens", {"by_time": True}),
    "umls": (knowledge, "typed/umls", {}),
    "codex_s": (knowledge, "typed/codex_s", {}),
    "uci_messages": (next_events, "events/uci_messages", {}),
    **{name: (plain, None, {}) for name in ("cora", "citeseer", "pubmed", "amazon-photo")},
}


def main() -> None:
    run_missing("links", RUNS, __doc__)
    columns = ["test", "rival", "agreement", "winner", "seconds", "gigabytes"]
    rows = ([name, *(row.get(key, "") for key in columns)] for name, row in stored("links").items())
    print_table(["run", *columns], rows)


if __name__ == "__main__":
    main()
