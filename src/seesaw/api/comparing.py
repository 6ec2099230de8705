"""Comparing methods, and loading the model that a comparison delivered."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from seesaw.api.calls import program, sources_of
from seesaw.api.databases import read_database
from seesaw.api.explaining import Source
from seesaw.api.long_tables import as_log
from seesaw.api.model import Model
from seesaw.api.own import own_methods
from seesaw.api.questions import asked, with_examples
from seesaw.api.reading import read
from seesaw.api.results import Result
from seesaw.api.subjects import with_label
from seesaw.automl.portfolio import DEFAULT_SECONDS, DEMO, SHOP_DEMO
from seesaw.automl.run import Request, run_comparison
from seesaw.data.database import Database
from seesaw.data.datasets.shop import QUESTION, write_shop
from seesaw.data.datasets.stdlib import write_demo_graph
from seesaw.data.examples.catalogue import examples_of
from seesaw.data.examples.rows import RowExamples
from seesaw.data.graph import require_graph
from seesaw.data.memory import reading_from, working_on
from seesaw.data.questions.asking import DatabaseQuestion
from seesaw.engine.budget import Budget, now
from seesaw.engine.cluster import executor_at
from seesaw.engine.trainer import Trainer
from seesaw.errors import SeesawError
from seesaw.features.content import DEFAULT_IMAGE_ENCODER, Encoders
from seesaw.model.saved import SavedModel
from seesaw.notes import Message
from seesaw.remote import edges_of
from seesaw.runtime import Progress, Runtime, seed_range
from seesaw.store.outputs import COMPARISON_FILES, require_free
from seesaw.tasks.base import Question
from seesaw.tasks.decisions import DecisionPolicy
from seesaw.tasks.splits import Splitting


def compare(
    graph: Any,
    label: Any = None,
    *,
    links: bool = False,
    relation: str | None = None,
    negatives: Any = None,
    holdout: str | None = None,
    repeats: bool | None = None,
    edge_label: str | None = None,
    examples: Any = None,
    split: str | None = None,
    forecast: str | None = None,
    entity: str | None = None,
    horizon: str | float | timedelta | None = None,
    where: str | None = None,
    lookback: str | float | timedelta | None = None,
    outcome: str | Iterable[str] | Mapping[str, str | None] | None = None,
    label_delay: str | float | timedelta | None = None,
    label_time: str | None = None,
    keep: str | Iterable[str] = (),
    backtest: int | None = None,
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
    train_only: bool = False,
    positive: str | None = None,
    precision: float | None = None,
    recall: float | None = None,
    costs: tuple[float, float] | None = None,
    coverage: float | None = None,
    warm_start: Result | Model | str | os.PathLike[str] | None = None,
    text_encoder: str = Encoders.text,
    image_encoder: str = DEFAULT_IMAGE_ENCODER,
    seeds: int = 3,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    cluster: str | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Result:
    """Train methods to predict a column or new links, and deliver what validates best.

    Args:
        graph: What `read` or `read_database` returns, or anything that they take. A table with no
            `nodes` is a database, unless its links or an `edge_label` are predicted.
        label: The column to predict. Nodes or rows where it is blank get a prediction too. For a
            database it is "TABLE.COLUMN", or an expression on a row such as "flights.delay > 15".
            It may also be the labels: an array in the order of `graph.ids` or of a table's rows,
            or a dict or a pandas Series by id.
        links: Predict links instead.
        relation: With `links`, the one type of edge to predict. The others are only inputs.
        negatives: With `links`, your own unlinked pairs to score held-out edges against: a file
            or a data frame, perhaps with the edges' columns of split, type and time.
        holdout: With `links`, "last" tests on each source's last link, and validates on the one
            before it. The time may then be a position in the source's own sequence.
        repeats: Whether a list may hold what its source already has. By default it may if over a
            tenth of a log's later links are repeats.
        edge_label: Predict this column of the edges instead. Those where it is blank get a
            prediction too.
        examples: For a database, a file or a data frame with a row for each example: a key of
            one table, a time, the `label` and perhaps a split.
        split: The column of `examples`, or of the label's table, that holds train, val, test or
            a blank.
        forecast: For a database, what to predict in place of a `label`, in SQL: an expression on
            count, sum, mean, min or max, each perhaps with "filter (where ...)", or "list(COLUMN)".
        entity: The table or the column whom the `forecast` is for.
        horizon: How far a label looks ahead of its cutoff, such as "28d" or "3mo".
        where: A condition in SQL that chooses a database's examples. Its aggregates look back.
        lookback: How far they look back. By default it is the `horizon`.
        outcome: Columns of a database that are filled in later, as "COLUMN", or as "COLUMN=TIME"
            or a dict if another column says when. From then on they are history for other examples.
        label_delay: How long after its own time a label becomes known, such as "14d", or 0 for at
            once. Until then it is no history, and is not trained on. By default the data decides,
            and if it shows nothing, no label of a period is known within that period.
        label_time: Or the column with the time at which each label became known.
        keep: Columns, or a database's tables and "TABLE.COLUMN", that seem to be filled in later
            and are to be inputs all the same.
        backtest: Where examples have times, train the delivered model again at so many earlier
            dates, and score each on the period that follows, beside the best simple rule.
        time: The seconds to spend: 300 unless `methods` are named, which then run untuned.
        methods: Names from `methods()`, each perhaps with settings, as in "gcn:layers=3".
        own: Entries of your own, by name: vectors (an `Embedding`, or a matrix in the order of
            `graph.ids`), a scikit-learn estimator, a `Method`, or a function from the number of
            attributes to a torch module that maps `(x, edge_index)` to a vector for each node.
        task: "binary", "multiclass", "multilabel" or "regression". By default it is inferred.
        metric: "accuracy", "macro_f1", "micro_f1", "roc_auc", "average_precision", "r2", "mae" or
            "rmse". For links, "hits@50", "roc_auc" or "average_precision" judge pairs, and
            "ndcg@K", "recall@K" or "mrr" judge lists against every candidate. By default, the one
            that suits the task.
        split_time: A column of numbers or dates. The earliest 60% of the nodes train, and the
            latest 20% test. It is read as their `node_time`, so none sees a later edge.
        split_groups: A column whose equal values stay in one part of the split.
        inductive: Score on nodes that were absent in training.
        max_parameters: A bound on the size of the delivered model.
        refit: Once it is scored, train the delivered model again on all labels, including those
            that you marked as test.
        train_only: Learn from the training labels alone, as papers do. By default the delivered
            model also learns the validation labels and, once it is scored, any test labels that
            Seesaw set aside itself.
        positive: Of two classes, the one to find. By default, a rare one or else the later.
        precision: Predict that class from the lowest chance at which this share of the flagged
            validation examples have it. The threshold is saved with the model.
        recall: Or from the highest chance that finds this share of it.
        costs: Or from the chance that costs least, given what a false alarm and a miss cost.
        coverage: Add to each prediction a set of classes, or an interval, that holds the label
            in this share of the examples, such as 0.9.
        warm_start: An earlier result, model or folder. The new vectors lie in the space of its
            vectors. Without `time` or `methods`, only its methods are trained, with one seed each.
        text_encoder: "tfidf", "bow", "minilm", or any Hugging Face encoder or folder.
        image_encoder: "resnet18", "resnet50", "clip", "vgg16", or any timm model.
        seeds: How many times a method is trained; within a time, only the leading ones.
        seed: Decides the split and every training.
        threads: By default, all cores. With 1, a run on a CPU repeats to the bit.
        device: "auto", "cpu", "cuda" or "mps".
        cluster: The address of a Ray cluster to train on. `threads` is then each step's, or 1.
        progress: Hears how the run goes. By default nothing is printed.
        reading: Arguments of `read` or `read_database`, such as `nodes`, if the data is not read.
    """
    arguments, started = dict(locals()), now()
    keep = (keep,) if isinstance(keep, str) else tuple(keep or ())
    more = DatabaseQuestion(
        examples, label, split, forecast, entity, horizon, where, lookback, outcome
    )
    more = replace(
        more, label_delay=label_delay, label_time=label_time, groups=split_groups, keep=keep
    )
    if not (links or edge_label) and (log := as_log(graph, more, reading, progress)):
        del arguments["reading"]
        return compare(**arguments | log[1], **log[0])
    if split and "nodes" in reading:
        reading["split"], split, arguments["split"] = split, None, None
    graph, label = with_label(graph, label, reading, progress, edge_label, links=links)
    command, given = program(compare, arguments | {"graph": graph}), graph
    runs, runtime = seed_range(seed, seeds), Runtime.checked(threads, device, progress)
    seconds, earlier = time, None if warm_start is None else _earlier(warm_start)
    if time is None and methods is None:
        seconds, runs = (None, runs[:1]) if earlier else (DEFAULT_SECONDS, runs)
    policy = DecisionPolicy(
        None if positive is None else str(positive), precision, recall, costs, coverage
    )
    splitting = Splitting(split_time, split_groups, label_delay, label_time)
    question = Question(
        label, task, metric, splitting, relation=relation, negatives=negatives, policy=policy
    )
    question = replace(question, holdout=holdout, repeats=repeats, keep=keep)
    budget = None if seconds is None else Budget(seconds, started)
    more = replace(more, label=label, split=split, seconds=seconds)
    if links or edge_label:
        question = replace(question, predicts="links" if links else "edge labels")
    subject, question = with_examples(graph, question, more, progress)
    if not isinstance(subject, RowExamples):
        subject, question = asked(subject, question, links, edge_label, progress)
        is_log = bool(edge_label and subject.reading.edge_time)
        require_graph(subject, may_be_remote=not (own or inductive or earlier), may_be_long=is_log)
        cluster = edges_of(subject.adjacency).address or cluster
    request = Request(
        question,
        methods,
        own_methods(own or {}, examples_of(subject).entities),
        budget,
        inductive,
        max_parameters,
        refit,
        train_only,
        Encoders(text_encoder, image_encoder),
        runs,
        earlier,
        backtest,
    )
    with (
        working_on(subject),
        runtime.limit_threads(),
        executor_at(cluster, threads, device) as executor,
    ):
        comparison = run_comparison(subject, request, Trainer(runtime, executor))
    comparison.summary.update(command=command, sources=sources_of(given, examples))
    return Result(comparison, Source(given if isinstance(given, Database) else subject, examples))


def _earlier(start: Result | Model | str | os.PathLike[str]) -> SavedModel:
    if isinstance(start, str | os.PathLike):
        return load(start)._saved
    if not isinstance(start, Result | Model):
        raise SeesawError(Message("Give `warm_start` an earlier result, its model or its folder."))
    return (start.model if isinstance(start, Result) else start)._saved


def load(folder: str | os.PathLike[str], *, own: Mapping[str, Any] | None = None) -> Model:
    """Return the model in a folder that `compare` wrote.

    No code is saved, so give a module, an estimator or a `Method` of your own in `own` again.
    """
    with reading_from(None, [folder, Path(folder, "model")]):
        saved = SavedModel.read(Path(folder))
    members = [member.with_code(own or {}) for member in saved.blend.members]
    saved = replace(saved, blend=replace(saved.blend, members=members))
    return Model(saved, Source(folder=Path(folder).absolute()))


def demo(
    folder: str | os.PathLike[str] = "seesaw-demo", *, shop: bool = False, **options: Any
) -> Result:
    """Write a graph of Python's standard library in `folder`, `compare` on it, and save there.

    It also writes the tables of a small made-up shop in `folder`/shop. With `shop`, it forecasts
    which of that shop's customers will stop buying instead. `options` go to `compare`.
    """
    require_free(Path(folder), COMPARISON_FILES)
    tables, progress = write_shop(Path(folder) / "shop"), options.get("progress")
    if shop:
        result = compare(
            read_database(tables, progress=progress),
            **{"methods": SHOP_DEMO, **QUESTION, **options},
        )
    else:
        edges, nodes = write_demo_graph(Path(folder))
        result = compare(
            read(edges, nodes=nodes, progress=progress), "package", **{"methods": DEMO, **options}
        )
    result.save(folder)
    return result
