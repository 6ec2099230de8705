"""The papers' experiments on any graph."""

from collections.abc import Iterable, Sequence

from seesaw.api.calls import program
from seesaw.api.results import Study
from seesaw.data.graph import Graph, require_graph
from seesaw.data.memory import working_on
from seesaw.engine.cluster import executor_at
from seesaw.engine.trainer import Trainer
from seesaw.runtime import Progress, Runtime, seed_range
from seesaw.studies.run import Plan, run_study
from seesaw.tasks.base import Question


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
    command = program(study, locals())
    plan, runs = Plan.checked(name, methods, grid, encoders), seed_range(seed, seeds)
    runtime = Runtime.checked(threads, device, progress)
    question = (
        Question(label, predicts="links", flattens=True) if links else Question(label, "multiclass")
    )
    with (
        working_on(graph),
        runtime.limit_threads(),
        executor_at(cluster, threads, device) as executor,
    ):
        trainer = Trainer(runtime, executor)
        results, summary = run_study(plan, require_graph(graph), question, runs, trainer)
    return Study(results, summary | {"command": command})
