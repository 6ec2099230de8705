"""The options that several commands share, declared once."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import seesaw
from seesaw.cli.display import TerminalProgress
from seesaw.data.reading import Reading
from seesaw.limits import as_bytes, bound_by
from seesaw.runtime import Runtime


def _reading(text: str, metavar: str = "COL") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reading the graph")


def _structure(text: str, *names: str, metavar: str = "COL") -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Types and time")


def _switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="Reading the graph")


def _running(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Running", **settings)


@dataclass(frozen=True)
class GraphOptions:
    graph: Annotated[
        str,
        typer.Argument(
            metavar="GRAPH",
            help="A file of edges, a graph file, a benchmark such as cora, or a database.",
        ),
    ]
    nodes: Annotated[
        list[Path] | None,
        _reading("A table with a row for each node. Several are joined by id.", "FILE"),
    ] = None
    features: Annotated[
        Path | None,
        _reading("A .npy or .npz matrix in the node table's order, or JSON by id.", "FILE"),
    ] = None
    id: Annotated[str | None, _reading("The node table's column of ids.")] = None
    source: Annotated[str | None, _reading("The column where an edge starts.")] = None
    target: Annotated[str | None, _reading("The column where an edge ends.")] = None
    weight: Annotated[str | None, _reading("The column of edge weights.")] = None
    text: Annotated[list[str] | None, _reading("Treat a column as text. Repeatable.")] = None
    image: Annotated[str | None, _reading("The column of image paths.")] = None
    ignore: Annotated[
        list[str] | None, _reading("Leave out a column, a TABLE or a TABLE.COL. Repeatable.")
    ] = None
    split: Annotated[str | None, _reading("The column of train, val, test or blank.")] = None
    lists: Annotated[
        list[str] | None, _reading("A column with a row for each of a node's values.")
    ] = None
    directed: Annotated[bool, _switch("--directed", "Keep the edges' direction.")] = False
    format: Annotated[str | None, _reading("For a file that could be either.", "edges|adjlist")] = (
        None
    )
    drop_unlisted: Annotated[
        bool, _switch("--drop-unlisted", "Leave out nodes that only the edges name.")
    ] = False
    bipartite: Annotated[
        bool | None,
        _switch("--bipartite/--no-bipartite", "A source and a target with one id are two nodes."),
    ] = None
    encoding: Annotated[
        str | None, _reading("Of text files, if not UTF-8, UTF-16 or Windows-1252.", "NAME")
    ] = None
    unlabelled: Annotated[
        list[str] | None,
        _reading("A label such as -1 that means there is none. Repeatable.", "VALUE"),
    ] = None
    memory: Annotated[
        str | None,
        _reading("The most to hold, such as 4GB. The rest goes to mapped files.", "SIZE"),
    ] = None
    edges: Annotated[
        list[Path] | None, _structure("One more file of edges. Repeatable.", metavar="FILE")
    ] = None
    node_type: Annotated[
        str | None, _structure("Each node's kind. A table without it is one kind, by its name.")
    ] = None
    edge_type: Annotated[
        str | None, _structure("Each edge's type. A file without it is one type, by its name.")
    ] = None
    node_time: Annotated[str | None, _structure("Each node's time: a date or a number.")] = None
    edge_time: Annotated[str | None, _structure("Each edge's time: a date or a number.")] = None
    edge_attributes: Annotated[
        list[str] | None,
        _structure("A column of the edges that is an input. Repeatable.", "--edge-attribute"),
    ] = None
    edge_split: Annotated[
        str | None, _structure("The edges' column of train, val, test or blank.")
    ] = None

    @property
    def paths(self) -> list[Path | str | None]:
        return [self.graph, *(self.edges or ()), *(self.nodes or ()), self.features]

    def read(
        self,
        progress: seesaw.Progress,
        like: Reading | None = None,
        edge_label: str | None = None,
        cluster: str | None = None,
    ) -> "seesaw.Graph":
        """Read the graph. Whatever no flag decides follows `like`, or else is guessed."""
        from seesaw.api.reading import read_like

        given = {name: value for name, value in vars(self).items() if value and name != "graph"}
        given["bipartite"] = self.bipartite
        edges = [self.graph, *given.pop("edges")] if self.edges else self.graph
        like = like or Reading()
        return read_like(
            like, edges, **given, edge_label=edge_label, cluster=cluster, progress=progress
        )


@dataclass(frozen=True)
class OptionalGraph(GraphOptions):
    graph: Annotated[
        str,
        typer.Argument(
            metavar="GRAPH", help="A grown or different graph, or database.", show_default=False
        ),
    ] = ""

    def read_if_given(
        self, progress: seesaw.Progress, like: Reading | None = None
    ) -> "seesaw.Graph | None":
        if not self.graph and self != OptionalGraph(memory=self.memory):
            raise seesaw.SeesawError("Those options describe a graph. Name its edges after DIR.")
        return self.read(progress, like) if self.graph else None


def _asking(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="What to predict", **settings)


def searching(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="The search", **settings)


def _deciding(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="From scores to decisions")


def _encoding(text: str) -> Any:
    return typer.Option(help=text, metavar="NAME", rich_help_panel="Text and images")


@dataclass(frozen=True)
class DecisionOptions:
    positive: Annotated[
        str | None, _deciding("Of two classes, the one to find. By default a rare one.", "CLASS")
    ] = None
    precision: Annotated[
        float | None, _deciding("Choose the threshold for this precision, such as 0.9.", "SHARE")
    ] = None
    recall: Annotated[float | None, _deciding("Or for this recall.", "SHARE")] = None
    costs: Annotated[
        str | None, _deciding("Or by the costs of a false alarm and a miss, as in 1,20.", "A,B")
    ] = None
    coverage: Annotated[
        float | None, _deciding("Add sets or intervals that hold the label this often.", "SHARE")
    ] = None

    def arguments(self) -> dict[str, Any]:
        try:
            costs = None if self.costs is None else tuple(map(float, self.costs.split(",")))
        except ValueError:
            costs = ()  # which the library refuses with the right advice
        return vars(self) | {"costs": costs}


@dataclass(frozen=True)
class TaskOptions:
    task: Annotated[
        str | None, _asking("binary, multiclass, multilabel or regression.", metavar="KIND")
    ] = None
    metric: Annotated[
        str | None,
        _asking(
            "accuracy, macro_f1, micro_f1, roc_auc, average_precision, r2, mae or rmse. For links: "
            "ndcg@K, recall@K, mrr, average_precision, hits@50 or roc_auc.",
            metavar="NAME",
        ),
    ] = None
    relation: Annotated[
        str | None, _asking("Predict only the links of this type.", metavar="NAME")
    ] = None
    negatives: Annotated[
        Path | None, _asking("Your own unlinked pairs, to score links against.", metavar="FILE")
    ] = None
    holdout: Annotated[str | None, _asking("Test on each source's last link.", metavar="last")] = (
        None
    )
    repeats: Annotated[
        str | None, _asking("Whether a list may hold what its source has.", metavar="yes|no")
    ] = None
    label_delay: Annotated[
        str | None, _asking("How long until a label is known: 14d, or 0.", metavar="SPAN")
    ] = None
    label_time: Annotated[
        str | None, _asking("Or the time at which each label became known.", metavar="COL")
    ] = None
    keep: Annotated[
        list[str] | None,
        _asking("Use what was left out as filled in later. Repeatable.", metavar="COL"),
    ] = None
    backtest: Annotated[
        int | None, _asking("Train again at N earlier dates, and score each period.", metavar="N")
    ] = None
    split_time: Annotated[
        str | None, _asking("Train on the earliest nodes by this column.", metavar="COL")
    ] = None
    split_groups: Annotated[
        str | None, _asking("Keep equal values in one part of the split.", metavar="COL")
    ] = None
    inductive: Annotated[
        bool, _asking("Score on nodes that were absent in training.", "--inductive")
    ] = False
    max_parameters: Annotated[
        int | None, searching("Bound the delivered model's size.", metavar="N")
    ] = None
    refit: Annotated[
        bool, searching("Once it is scored, let the model learn your test labels too.", "--refit")
    ] = False
    train_only: Annotated[
        bool, searching("Learn from the training labels alone, as papers do.", "--train-only")
    ] = False

    def arguments(self) -> dict[str, Any]:
        answers = {None: None, "yes": True, "no": False}
        if (said := self.repeats and self.repeats.lower()) not in answers:
            raise seesaw.SeesawError(f"--repeats is {self.repeats!r}. Give yes or no.")
        return vars(self) | {"repeats": answers[said]}


@dataclass(frozen=True)
class RunOptions:
    seed: Annotated[int, _running("Decides the split and every training.", metavar="N")] = 0
    threads: Annotated[
        int | None,
        _running("All cores by default. With 1 and no GPU, a run repeats to the bit.", metavar="N"),
    ] = None
    device: Annotated[str, _running("Where torch trains.", metavar="auto|cpu|cuda|mps")] = "auto"
    quiet: Annotated[
        bool, _running("Show no notes or progress, only warnings.", "--quiet", "-q")
    ] = False

    verbose: Annotated[
        bool,
        _running("Show every note, trial and method, and the whole verdict.", "--verbose", "-v"),
    ] = False

    def __post_init__(self) -> None:
        Runtime.checked(self.threads, self.device, None)

    def progress(self) -> TerminalProgress:
        return TerminalProgress(self.quiet, verbose=self.verbose)

    def arguments(self, progress: seesaw.Progress) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "threads": self.threads,
            "device": self.device,
            "progress": progress,
        }


@dataclass(frozen=True)
class EncoderOptions:
    text_encoder: Annotated[
        str | None,
        _encoding("tfidf (default), bow, minilm, or a Hugging Face model."),
    ] = None
    image_encoder: Annotated[
        str | None,
        _encoding("resnet18 (default), resnet50, clip, or any timm model."),
    ] = None

    def arguments(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


Label = Annotated[
    str | None, _asking("The column of labels: the nodes', or a table's.", metavar="COL")
]
EdgeLabel = Annotated[
    str | None, _asking("The edges' column of labels, to predict those.", metavar="COL")
]
Links = Annotated[bool, _asking("Predict links, not labels.", "--links")]
Methods = Annotated[
    str | None, searching("Methods to run, each perhaps as NAME:KEY=VALUE.", metavar="A,B")
]
Cluster = Annotated[str | None, _running("Train on this Ray cluster.", metavar="ADDRESS")]
Seeds = Annotated[int, searching("How many times each method is trained.", metavar="N")]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")]
TableFile = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help=".csv or .parquet.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Verbatim = Annotated[
    bool, typer.Option("--verbatim", help="In CSV, don't guard text that looks like a formula.")
]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclass."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(parameter.annotation).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        made = {
            name: group(**{spec.name: arguments.pop(spec.name) for spec in fields(group)})
            for name, group in groups.items()
        }
        # For the whole command, so that it also holds for a saved model and for a database.
        sizes = (each.memory for each in made.values() if isinstance(each, GraphOptions))
        size = next(sizes, None)
        with bound_by(as_bytes(size) if size else math.inf):
            command(**arguments, **made)

    by_name = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
