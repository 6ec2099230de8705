"""The tasks that the order is learned on. No test label of a public split is ever read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import seesaw
from benchmarks import planted
from benchmarks.common import read_task
from seesaw.api.questions import asked, with_examples
from seesaw.data.datasets.shop import QUESTION, shop_tables
from seesaw.tasks.base import Question

_BEFORE_TEST = 0.85  # of a log


@dataclass(frozen=True)
class Task:
    graph: str  # tasks on one graph are left out together
    read: Callable[[Path], "seesaw.Graph"]
    label: str = "label"
    train: float = 0.5  # a share of the labels, or a count
    val: float = 0.2

    def asked(self, data: Path, seed: int) -> tuple["seesaw.Graph", Question]:
        return redrawn(self, data, seed), Question(self.label)


@dataclass(frozen=True)
class OfEdges:
    """Their labels, or else links. Of a task of links, only the validation cases are read."""

    graph: str
    read: Callable[[Path], "seesaw.Graph"]
    label: str | None = None
    metric: str | None = None

    def asked(self, data: Path, seed: int) -> tuple["seesaw.Graph", Question]:
        return asked(self.read(data), Question(metric=self.metric), not self.label, self.label)


@dataclass(frozen=True)
class OfTables:
    """The examples before the test period, split anew by time, or else those of a forecast."""

    graph: str
    examples: str | None = None
    label: str | None = None
    forecast: dict | None = None

    def asked(self, data: Path, seed: int) -> tuple["seesaw.Graph", Question]:
        folder, examples = data / "databases" / self.graph, None
        if self.examples:
            examples = pl.read_csv(folder / "examples" / f"{self.examples}.csv")
            examples = examples.filter(pl.col("split") != "test")
            examples = examples.drop("split", *[self.examples] * bool(self.forecast))
        tables = seesaw.read_database(folder / "tables" if self.examples else shop_tables(1500))
        more = dict.fromkeys(("split", "forecast", "entity", "horizon")) | (self.forecast or {})
        return with_examples(tables, Question(self.label), examples, more, False, None)


def _shared(name: str, **more) -> Task:
    return Task(name, lambda data: read_task(data / "tasks" / name), **more)


def _named(name: str, **more) -> Task:
    return Task(name, lambda _: seesaw.read(name), **more)


def _directed_wiki(data: Path) -> "seesaw.Graph":
    folder = data / "tasks" / "wikispeedia"
    nodes = pl.read_csv(folder / "nodes.csv").drop("text")
    return seesaw.read(folder / "edges.csv", nodes=nodes, directed=True)


def _blogs(data: Path) -> "seesaw.Graph":
    path = data / "as-found" / "formats" / "polblogs.gml"
    return seesaw.read(path, directed=True, ignore=["label", "source"])


def _planted(name: str, _: Path, nodes: int = 3000) -> "seesaw.Graph":
    return planted.graph(name, nodes, seed=0)


def _trusted(data: Path) -> "seesaw.Graph":
    """A third of the edges are hidden, and the label says whether one of those leads to a node."""
    path = data / "as-found" / "epinions" / "soc-Epinions1.txt.gz"
    edges = pl.read_csv(path, separator="\t", comment_prefix="#", has_header=False)
    edges = edges.select(source=pl.nth(0), target=pl.nth(1))
    edges = edges.sample(fraction=1, shuffle=True, seed=0)
    hidden, shown = edges[: len(edges) // 3], edges[len(edges) // 3 :]
    ids = pl.concat([shown["source"], shown["target"]]).unique().sort()
    nodes = pl.DataFrame({"id": ids, "label": ids.is_in(hidden["target"].implode())})
    return seesaw.read(shown, nodes=nodes, directed=True)


def _typed(name: str, data: Path) -> "seesaw.Graph":
    folder = data / "typed" / name
    more = {"nodes": folder / "nodes.csv", "features": folder / "features.npz"}
    return seesaw.read(folder / "edges.csv", node_type="type", edge_type="type", **more)


def _genres(data: Path) -> "seesaw.Graph":
    folder = data / "events" / "movielens"
    ratings, movies = (pl.read_csv(folder / f"{name}.csv") for name in ("ratings", "movies"))
    movies = movies.select(
        id="movieId",
        year=pl.col("title").str.extract(r"\((\d{4})\)").cast(int),
        label=pl.col("genres").str.contains("Drama"),
    )
    edges = {
        ("user", name, "movie"): ratings.filter(chosen).select("userId", "movieId")
        for name, chosen in (("likes", pl.col("rating") >= 4), ("dislikes", pl.col("rating") < 4))
    }
    return seesaw.read(edges, nodes={"movie": movies})


def _log(name: str, data: Path) -> pl.DataFrame:
    """Return the events before the test period, as source, target, time and perhaps rating."""
    if name == "magazines":
        path = data / "as-found" / "amazon_magazines" / "Magazine_Subscriptions_5.json.gz"
        log = pl.read_ndjson(path).select(
            source="reviewerID", target="asin", time="unixReviewTime", rating="overall"
        )
    elif name == "movielens":
        log = pl.read_csv(data / "events" / name / "ratings.csv")
        log = log.select(source="userId", target="movieId", time="timestamp", rating="rating")
    else:
        log = pl.read_csv(data / "events" / name / "edges.csv")
    return log.sort("time", maintain_order=True).head(int(_BEFORE_TEST * len(log)))


def _events(name: str, *columns: str | pl.Expr, is_timed: bool = True, **asking) -> OfEdges:
    def read(data: Path) -> "seesaw.Graph":
        log = _log(name, data).select("source", "target", *["time"] * is_timed, *columns)
        is_bipartite = name in ("movielens", "magazines")
        return seesaw.read(log, edge_time="time" if is_timed else None, bipartite=is_bipartite)

    return OfEdges(name, read, **asking)


def _links(name: str, **asking) -> OfEdges:
    return OfEdges(name, lambda data: read_task(data / "tasks" / name), **asking)


def _marked(folder: str, **reading) -> OfEdges:
    def read(data: Path) -> "seesaw.Graph":
        return seesaw.read(data / folder / "edges.csv", edge_split="split", **reading)

    return OfEdges(Path(folder).name, read)


def _routes(data: Path) -> "seesaw.Graph":
    edges = pl.read_csv(data / "as-found" / "air_routes" / "air-routes-latest-edges.csv")
    edges = edges.select(source="~from", target="~to", type="~label")
    return seesaw.read(edges, edge_type="type", directed=True)


OF_PLAIN_GRAPHS = {
    "cora, few": _named("cora", train=140, val=500),
    "cora": _named("cora"),
    "citeseer, few": _named("citeseer", train=120, val=500),
    "citeseer": _named("citeseer"),
    "pubmed, few": _named("pubmed", train=60, val=500),
    "cora-ml, 10%": _named("cora-ml", train=0.1, val=0.1),
    "amazon_photo": _shared("amazon_photo"),
    "actor": _shared("actor"),
    "squirrel_filtered": _shared("squirrel_filtered"),
    "squirrel_filtered, 10%": _shared("squirrel_filtered", train=0.1, val=0.1),
    "tolokers": _shared("tolokers"),
    "airports_europe": _shared("airports_europe"),
    "twitch_engb": _shared("twitch_engb"),
    "twitch_engb, days": _shared("twitch_engb", label="days"),
    "facebook_pages": _shared("facebook_pages"),
    "wikispeedia": _shared("wikispeedia"),
    "wikispeedia, arrows alone": Task("wikispeedia", _directed_wiki, train=0.2),
    "polblogs": Task("polblogs", _blogs, "value", train=0.1),
    **{f"planted {name}": Task(name, partial(_planted, name)) for name in planted.KINDS},
    "planted communities, few": Task("communities", partial(_planted, "communities"), train=60),
}
# Orders are learned for a kind of task at a time.
KINDS = {
    "plain": OF_PLAIN_GRAPHS,
    # Few real graphs with labels are at hand at this size, so the next smaller ones stand in.
    "large": {
        "coauthor-physics, large": _named("coauthor-physics", train=0.05),
        "pubmed, large": _named("pubmed"),
        "facebook_pages, large": _shared("facebook_pages"),
        "tolokers, large": _shared("tolokers"),
        "epinions, trusted": Task("epinions", _trusted),
        **{
            f"planted {name}, large": Task(name, partial(_planted, name, nodes=60_000))
            for name in planted.KINDS
        },
    },
    "types": {
        "dblp": Task("dblp", partial(_typed, "dblp"), train=0.4, val=0.2),
        "acm": Task("acm", partial(_typed, "acm"), train=0.4, val=0.2),
        "movielens, dramas": Task("movielens", _genres),
    },
    "history": {
        "bitcoin_otc, negative": _events("bitcoin_otc", pl.col("rating") < 0, label="rating"),
        "bitcoin_otc, rating": _events("bitcoin_otc", pl.col("rating") + 0.5, label="rating"),
        "movielens, rating": _events("movielens", "rating", label="rating"),
        "magazines, five stars": _events("magazines", pl.col("rating") == 5, label="rating"),
    },
    "tables": {
        "f1, driver-dnf": OfTables("f1", "driver-dnf", "did_not_finish"),
        "f1, driver-top3": OfTables("f1", "driver-top3", "qualifying"),
        "f1, driver-position": OfTables("f1", "driver-position", "position"),
        "retail, churn": OfTables("retail", "churn", "churn"),
        "planted shop": OfTables("shop", forecast=QUESTION),
    },
    "pairs": {
        "cora, pairs": _links("cora"),
        "airports_europe, pairs": _links("airports_europe"),
        "actor, pairs": _links("actor"),
        "polblogs, pairs": OfEdges("polblogs", _blogs),
    },
    "lists": {
        "lastfm": _marked("events/lastfm", bipartite=True),
        "movielens, lists": _events("movielens", is_timed=False, metric="ndcg@10"),
        "magazines, lists": _events("magazines", is_timed=False, metric="ndcg@10"),
        "cora, lists": _links("cora", metric="ndcg@10"),
    },
    "relations": {
        "umls": _marked("typed/umls", edge_type="type"),
        "codex_s": _marked("typed/codex_s", edge_type="type"),
        "air_routes": OfEdges("air_routes", _routes),
    },
    "next links": {
        "uci_messages": _events("uci_messages"),
        "bitcoin_otc, next": _events("bitcoin_otc"),
        "magazines, next": _events("magazines", metric="average_precision"),
    },
}
TASKS = {name: task for tasks in KINDS.values() for name, task in tasks.items()}


def redrawn(task: Task, data: Path, seed: int = 0) -> "seesaw.Graph":
    """Return the graph with a new split of the cases outside its own test set."""
    graph = task.read(data)
    is_free = graph.nodes[task.label].is_not_null()
    if graph.split:
        is_free &= graph.nodes[graph.split].ne_missing("test")
    free = np.random.default_rng(seed).permutation(is_free.arg_true())
    train, val = (int(n if n > 1 else n * len(free)) for n in (task.train, task.val))
    marks = np.full(graph.num_nodes, None)
    marks[free], marks[free[: train + val]], marks[free[:train]] = "test", "val", "train"
    column = graph.split or "split"
    nodes = graph.nodes.with_columns(pl.Series(column, marks.tolist(), pl.String))
    return replace(graph, nodes=nodes, split=column, roles={**graph.roles, column: "split"})
