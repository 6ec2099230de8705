"""Recommendations, knowledge graphs and next events: python -m benchmarks.links DATA

DATA holds events/lastfm, events/movielens, events/uci_messages, typed/umls and typed/codex_s. Every
run is the command line with its defaults and an empty cache. What it delivers is scored here, by
code that shares nothing with Seesaw's. Finished runs are kept in benchmarks/results.
"""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import seesaw
from benchmarks.common import print_table, stored
from benchmarks.structure import compare, run_missing

PENALTIES = 30, 100, 300, 1000, 3000, 10000
SAMPLED_LISTS = 200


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
