"""The library's functions. The command line is a thin skin on them."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

import polars as pl

from seesaw.api.own import own_recipes, with_code
from seesaw.api.results import Embedding, Model, Result, Study
from seesaw.catalogue.methods import METHODS
from seesaw.catalogue.names import describe, resolve
from seesaw.catalogue.portfolio import DEFAULT_SECONDS, DEMO
from seesaw.catalogue.settings import with_settings
from seesaw.comparison.run import Request, run_comparison
from seesaw.comparison.search import Budget
from seesaw.delivery.saved import SavedModel
from seesaw.features.content import DEFAULT_IMAGE_ENCODER, Encoders
from seesaw.graph import Graph, require_graph
from seesaw.inspection import inspect_graph
from seesaw.io.builders import MOST_GROUP, amazon_tables, shared_value_edges
from seesaw.io.formats.detect import is_from
from seesaw.io.reader import ReadOptions, read_graph
from seesaw.io.stdlib import write_demo_graph
from seesaw.runtime import Progress, Runtime, seed_range
from seesaw.store.outputs import COMPARISON_FILES, require_free
from seesaw.studies.run import Plan, run_study
from seesaw.tasks.nodes import Question
from seesaw.tasks.splits import Splitting
from seesaw.trials.cluster import connected
from seesaw.trials.embedding import embed_graph
from seesaw.trials.setup import Needs


def read(
    edges: Any,
    *,
    nodes: Any = None,
    features: Any = None,
    id: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    text: str | Iterable[str] = (),
    image: str | None = None,
    ignore: str | Iterable[str] = (),
    split: str | None = None,
    directed: bool | None = None,
    lists: str | Iterable[str] = (),
    format: str | None = None,
    drop_unlisted: bool = False,
    bipartite: bool = False,
    progress: Progress | None = None,
) -> Graph:
    """Read a graph. Its `notes` say what was read, guessed, merged and dropped.

    Args:
        edges: A file or a data frame with a row for each edge, a graph file, a list of pairs, a
            NetworkX graph, a SciPy sparse matrix, a PyG Data, or a benchmark's name such as "cora".
        nodes: A file or a data frame with a row for each node; or a list of them, joined by id.
        features: A matrix, or a .npy or .npz file, in the order of `nodes`. Or by id: an
            `Embedding`, or a dict or JSON file with each node's attribute indices or vector.
        id: The column of `nodes` that holds the ids. By default, the one that matches the edges.
        source: The column of `edges` where an edge starts.
        target: The column of `edges` where an edge ends.
        weight: The column of `edges` with the weights. By default "weight", if there is one.
        text: Columns of `nodes` to treat as text, whatever they look like.
        image: The column of `nodes` with paths of images, relative to that file.
        ignore: Columns of `nodes` that are not attributes, or a weight that is not wanted.
        split: The column of `nodes` that holds train, val, test or a blank.
        directed: Keep the direction of the edges. By default only a NetworkX DiGraph does.
        lists: Columns in which a node's several rows hold its several values.
        format: "edges" or "adjlist", for a text file that could be either.
        drop_unlisted: Leave out the nodes that only the edges name. By default they are added.
        bipartite: Sources and targets are different nodes, with ids such as "user:7" and "item:7".
        progress: Hears the notes as they are made.
    """
    text, ignore, lists = (
        (names,) if isinstance(names, str) else tuple(names) for names in (text, ignore, lists)
    )
    tables = tuple(nodes) if isinstance(nodes, list | tuple) else () if nodes is None else (nodes,)
    if directed is None:
        directed = is_from(edges, "networkx") and edges.is_directed()
    columns = id, source, target, weight, text, image, ignore, split
    options = ReadOptions(
        tables, features, *columns, directed, lists, format, drop_unlisted, bipartite
    )
    return read_graph(edges, options, progress or Progress())


def compare(
    graph: Graph,
    label: str | None = None,
    *,
    links: bool = False,
    time: float | None = None,
    methods: str | Iterable[str] | None = None,
    own: Mapping[str, Any] | None = None,
    task: str | None = None,
    metric: str | None = None,
    split_time: str | None = None,
    split_groups: str | None = None,
    inductive: bool = False,
    max_parameters: int | None = None,
    refit: bool = False,
    text_encoder: str = Encoders.text,
    image_encoder: str = DEFAULT_IMAGE_ENCODER,
    seeds: int = 3,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Train methods to predict a column or new links, and deliver what validates best.

    Args:
        graph: From `read`.
        label: The column to predict. Nodes where it is blank get a prediction too.
        links: Predict links instead.
        time: The seconds to spend: 300 unless `methods` are named, which then run untuned.
        methods: Names from `methods()`, each perhaps with settings, as in "gcn:layers=3".
        own: Entries of your own, by name: vectors (an `Embedding`, or a matrix in the order of
            `graph.ids`), or a function from the number of attributes to a torch module that maps
            `(x, edge_index)` to a vector for each node.
        task: "binary", "multiclass", "multilabel" or "regression". By default it is inferred.
        metric: "accuracy", "macro_f1", "micro_f1", "roc_auc", "r2", "mae", "rmse" or "hits@50".
            By default, the one that suits the task.
        split_time: A column of numbers or dates. The earliest nodes train, and the latest test.
        split_groups: A column whose equal values stay in one part of the split.
        inductive: Score on nodes that were absent in training.
        max_parameters: A bound on the size of the delivered model.
        refit: Once it is scored, train the delivered model again on all labels.
        text_encoder: "tfidf", "bow", "minilm", or any Hugging Face encoder or folder.
        image_encoder: "resnet18", "resnet50", "vgg16", or any timm model.
        seeds: How many times a method is trained; within a time, only the leading ones.
        seed: Decides the split and every training.
        threads: By default, all cores. With 1, a run repeats to the bit.
        device: "auto", "cpu", "cuda" or "mps".
        cluster: The address of a Ray cluster to train on. `threads` is then each step's, or 1.
        progress: Hears how the run goes. By default nothing is printed.
    """
    command = _call(compare, locals())
    runs, runtime = seed_range(seed, seeds), Runtime.checked(threads, device, progress)
    seconds = DEFAULT_SECONDS if time is None and methods is None else time
    request = Request(
        Question(label, task, metric, Splitting(split_time, split_groups)),
        links,
        methods,
        own_recipes(own or {}, require_graph(graph)),
        None if seconds is None else Budget(seconds),
        inductive,
        max_parameters,
        refit,
        Encoders(text_encoder, image_encoder),
        runs,
    )
    with runtime.limit_threads(), connected(cluster, runtime, threads) as runtime:
        result = Result(run_comparison(graph, request, runtime))
    result.summary["command"] = command
    return result


def embed(
    graph: Graph,
    method: str = "deepwalk",
    *,
    label: str | None = None,
    text_encoder: str = Encoders.text,
    image_encoder: str = DEFAULT_IMAGE_ENCODER,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    **settings: object,
) -> Embedding:
    """A vector for each node, from one method.

    `settings` change the method, as in `embed(graph, "node2vec", dim=64, p=0.5)`. A `label` is
    kept out of the attributes. Supervised methods learn from it, and self-supervised GNNs use it
    to choose when to stop. The other arguments are those of `compare`.
    """
    seed_range(seed, 1)
    runtime = Runtime.checked(threads, device, progress)
    recipe = with_settings(resolve(method), settings)
    needs = Needs([recipe], Encoders(text_encoder, image_encoder), runtime)
    with runtime.limit_threads():
        fitted = embed_graph(require_graph(graph), method, label, seed, needs)
    return Embedding(fitted.ids, fitted.vectors)


def study(
    name: str,
    graph: Graph,
    label: str | None = None,
    *,
    links: bool = False,
    methods: str | Iterable[str] | None = None,
    grid: Sequence[int] | None = None,
    encoders: str | Iterable[str] | None = None,
    seeds: int = 3,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Study:
    """Run one of the papers' experiments on a graph.

    Args:
        name: paradigms, attributes, rank, aggregation, degree, concat or augmentation from
            SEESAW, with its architectures; encoders or granet from GraNet.
        links: Predict links. A `label` then only serves to measure homophily.
        grid: The widths and bounds of the rank study. By default 1, 2, 4, ... 512.
        encoders: Those that GraNet's studies compare. By default, the paper's.

    The other arguments are those of `compare`.
    """
    command = _call(study, locals())
    plan, runs = Plan.checked(name, methods, grid, encoders), seed_range(seed, seeds)
    runtime = Runtime.checked(threads, device, progress)
    with runtime.limit_threads(), connected(cluster, runtime, threads) as runtime:
        results, summary = run_study(plan, require_graph(graph), label, links, runs, runtime)
    return Study(results, summary | {"command": command})


def inspect(graph: Graph, label: str | None = None) -> dict[str, Any]:
    """Sizes, classes, homophily, the attributes' rank, and the paper's guide, as plain data."""
    return inspect_graph(require_graph(graph), label)


def methods() -> pl.DataFrame:
    """The catalogue: a row for each method, with what it is and what it can use."""
    return pl.DataFrame([describe(name) for name in METHODS])


def load(folder: str | os.PathLike[str], *, own: Mapping[str, Any] | None = None) -> Model:
    """The model in a folder that `compare` wrote.

    No code is saved, so to serve another graph with a module of your own, give it in `own` again.
    """
    saved = SavedModel.read(Path(folder))
    members = [replace(m, recipe=with_code(m.recipe, own or {})) for m in saved.members]
    return Model(replace(saved, members=members))


def demo(folder: str | os.PathLike[str] = "seesaw-demo", **options: Any) -> Result:
    """Write a graph of Python's standard library in `folder`, `compare` on it, and save there.

    `options` go to `compare`.
    """
    require_free(Path(folder), COMPARISON_FILES)
    edges, nodes = write_demo_graph(Path(folder))
    graph = read(edges, nodes=nodes, progress=options.get("progress"))
    result = compare(graph, "package", **{"methods": DEMO, **options})
    result.save(folder)
    return result


def amazon_graph(
    metadata: str | os.PathLike[str],
    reviews: str | os.PathLike[str] | None = None,
    *,
    also_viewed: bool = False,
    progress: Progress | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The edges and nodes of an Amazon review dump of 2014 or 2018, to give to `read`.

    Products are linked where one lists the other as also bought (or, with `also_viewed`, viewed).
    `label` is the category below the top one. `text` is the title and description, or with
    `reviews` the product's first reviews.
    """
    reviewed = None if reviews is None else Path(reviews)
    return amazon_tables(Path(metadata), reviewed, also_viewed, progress or Progress())


def shared_edges(
    table: Any,
    by: str | Iterable[str],
    *,
    id: str = "id",
    separator: str | None = None,
    max_group: int = MOST_GROUP,
    progress: Progress | None = None,
) -> pl.DataFrame:
    """Edges between the rows of a table that share a value in one of the columns `by`.

    A cell may hold a list, or several values parted by `separator`. A value that more than
    `max_group` rows share links nothing.
    """
    columns = [by] if isinstance(by, str) else list(by)
    return shared_value_edges(table, columns, id, separator, max_group, progress or Progress())


def _call(function: Callable[..., object], arguments: dict[str, Any]) -> str:
    """The call as Python text, with the arguments that are not at their defaults."""
    given = (
        f"{name}={'...' if name in ('graph', 'own') else repr(arguments[name])}"
        for name, parameter in signature(function).parameters.items()
        if name != "progress" and arguments[name] != parameter.default
    )
    return f"seesaw.{function.__name__}({', '.join(given)})"
