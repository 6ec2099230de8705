"""DeepWalk and node2vec, 128 wide, with 10 walks of 80 nodes, against gensim, PecanPy and GRAPE."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import seesaw
from benchmarks.common import SEESAW, THREADS, run_process
from benchmarks.speed import quality
from benchmarks.speed.peers import command_of
from benchmarks.speed.rows import Measured, Row
from seesaw.kernels.walks import draw_walks, make_walker
from seesaw.tasks.base import Question
from seesaw.tasks.catalogue import make_task

_GENSIM, _GENSIM_RUNS = "gensim, its training alone", 3
_GRAPE_EPOCHS = 3  # the best quality of the settings that were tried on BlogCatalog


@dataclass(frozen=True)
class Job:
    """An edge list that every tool is given, and how the vectors are judged."""

    ids: list[str]
    edges: Path
    judge: Callable[[np.ndarray], float]

    @classmethod
    def of(cls, ids: list[str], pairs: np.ndarray, path: Path, judge) -> "Job":
        ends = pl.DataFrame({str(side): pl.Series(ids)[pairs[:, side]] for side in (0, 1)})
        ends.write_csv(path, include_header=False, separator="\t")
        return cls(ids, path, judge)

    def ours(self, method: str) -> Measured:
        out = self.edges.with_suffix(".npz")
        return self._measured(*SEESAW, "embed", self.edges, "--method", method, "-q", "-o", out)

    def peer(self, name: str, *arguments, source: Path | None = None) -> Measured:
        out = self.edges.with_suffix(".npz")
        return self._measured(*command_of(name), source or self.edges, out, *arguments)

    def _measured(self, *command) -> Measured:
        """The whole process counts, unless it reports a time of its own."""
        process, out = run_process(*command), self.edges.with_suffix(".npz")
        seconds = process.report["seconds"] if process.output.endswith("}") else process.seconds
        return Measured(seconds, process.gigabytes, self.judge(quality.vectors_in(out, self.ids)))


def blogcatalog(data: Path, scratch: Path) -> Job:
    graph = seesaw.read(data / "blogcatalog" / "edges.csv")
    labels = quality.memberships(data / "blogcatalog" / "group-edges.csv", graph.ids)
    arcs = np.column_stack(graph.adjacency.nonzero())
    judge = partial(quality.micro_f1, labels=labels)
    return Job.of(graph.ids, arcs[arcs[:, 0] < arcs[:, 1]], scratch / "blogcatalog.tsv", judge)


def epinions(data: Path, scratch: Path) -> Job:
    graph = seesaw.read(data / "epinions" / "soc-Epinions1.txt.gz")
    task = make_task(graph, Question(predicts="links"), seed=0)
    judge = partial(quality.link_auc, pairs=task.test.pairs, linked=task.test.linked)
    return Job.of(graph.ids, task.supervision.train, scratch / "epinions.tsv", judge)


def _write_walks(job: Job, path: Path) -> None:
    graph, rng = seesaw.read(job.edges), np.random.default_rng(0)
    starts = np.concatenate([rng.permutation(graph.num_nodes) for _ in range(10)])
    np.save(path, np.array(graph.ids, int)[draw_walks(make_walker(graph.adjacency), starts, 80, 0)])


def deepwalk_rows(data: Path, scratch: Path) -> Iterator[Row]:
    job = blogcatalog(data, scratch)
    _write_walks(job, walks := scratch / "walks.npy")
    job.ours("deepwalk:walks=1")  # compiles the kernels
    peers = {
        _GENSIM: partial(job.peer, "gensim", THREADS, source=walks),
        "PecanPy": partial(job.peer, "pecanpy", THREADS),
        "GRAPE": partial(job.peer, "grape", 1, 1, _GRAPE_EPOCHS),
        "GRAPE, one epoch": partial(job.peer, "grape", 1, 1, 1),
    }
    # A shared machine's speed drifts, so ours is run before each peer, and gensim several times.
    turns = [*peers, *[_GENSIM] * (_GENSIM_RUNS - 1)]
    runs = [(name, job.ours("deepwalk"), peers[name]()) for name in turns]
    ours = _median(ours for _, ours, _ in runs)
    for name in peers:
        theirs = _median(theirs for peer, _, theirs in runs if peer == name)
        yield Row("DeepWalk, BlogCatalog", name, ours, theirs)


def _median(runs: Iterable[Measured]) -> Measured:
    return Measured(*np.median([astuple(run) for run in runs], axis=0))


def node2vec_rows(data: Path, scratch: Path) -> Iterator[Row]:
    job = epinions(data, scratch)
    ours = job.ours("node2vec:p=0.25:q=4:lr=0.01")  # GRAPE's rate, which suits links
    yield Row("node2vec, Epinions", "GRAPE", ours, job.peer("grape", 0.25, 4, _GRAPE_EPOCHS))
