"""Which values will each entity choose? Candidates are learned alone, and judged as lists."""

import io
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array, Matrix
from seesaw.data.columns import in_parts
from seesaw.data.examples.base import Examples
from seesaw.data.questions.lists import ListExamples
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.notes import Message, Note
from seesaw.runtime import Runtime
from seesaw.tasks.base import Part, Question
from seesaw.tasks.calibration import Calibration
from seesaw.tasks.classification import Binary, Classification
from seesaw.tasks.decisions import DecisionPolicy
from seesaw.tasks.findings import Contest, Diagnosis
from seesaw.tasks.label_target import EVERY_EXAMPLE
from seesaw.tasks.metrics import METRICS, k_of
from seesaw.tasks.supervision import Predictor, Selection, Supervision
from seesaw.tasks.target import Server, Target, Wanted

TOP = 10
_SECONDS_FOR_A_LIST = 7e-4  # of the forecast


def ranks_within(lists: Array, scores: Array) -> Array:
    """Return each candidate's place in its list, from 0. Those that tie keep their order."""
    frame = pl.DataFrame({"list": lists, "score": -np.asarray(scores, np.float32)})
    return frame.select(pl.col("score").rank("ordinal").over("list") - 1).to_series().to_numpy()


def _listed(written: pl.DataFrame, lists: Array, scores: Array, top: int) -> pl.DataFrame:
    ranks = ranks_within(lists, scores)
    rows = np.flatnonzero(ranks < top)
    rows = rows[np.lexsort((ranks[rows], lists[rows]))]
    return written[rows].with_columns(
        pl.Series("score" + "_" * ("score" in written.columns), scores[rows], pl.Float32)
    )


class ListTarget(Binary):
    kind = "lists"
    makes_lists = True
    metrics = ("ndcg@10", "recall@10")
    calibration = Calibration

    def checked_metric(self, name: str) -> str:
        return name if k_of(name) else super().checked_metric(name)

    def check(self, policy: DecisionPolicy) -> None:
        if policy != DecisionPolicy():
            template = "Lists take no `positive`, `precision`, `recall`, `costs` or `coverage`."
            raise SeesawError(Message(template))

    def predictions(self, server: Server, wanted: Wanted) -> pl.DataFrame:
        if replace(wanted, top=None) != Wanted() or (wanted.top is not None and wanted.top < 1):
            raise SeesawError(
                Message("This model takes only `examples`, and a `top` of 1 or more.")
            )
        if (examples := server.examples) is None:
            return pl.read_ipc(io.BytesIO(server.saved.arrays["listed"].tobytes()))
        assert isinstance(examples, ListExamples)
        scores = server.predictor()(EVERY_EXAMPLE)[:, 1]
        table = _listed(examples.written, examples.lists, scores, wanted.top or TOP)
        if examples.is_active is not None:  # they are all of the data's end
            table = table.drop(examples.asking.time)
        return in_parts(table, examples.asking.parts)


@dataclass(frozen=True)
class JudgedLists:
    """The lists of one part of the split."""

    rows: Array  # of the candidates
    lists: Array  # each candidate's, from 0
    is_chosen: Array
    wanted: Array  # by each list
    metric: str

    @cached_property
    def _gains(self) -> tuple[Array, Array]:
        """What a hit counts at each place, and what a perfect list gets."""
        k = k_of(self.metric) or TOP
        if self.metric.startswith("recall"):
            return np.ones(k), self.wanted
        gains = 1 / np.log2(np.arange(k) + 2)
        return gains, np.cumsum(gains)[np.minimum(self.wanted, k) - 1]

    def values(self, scores: Array) -> Array:
        """Return the metric of each list, given its candidates' scores."""
        (gains, best), ranks = self._gains, ranks_within(self.lists, scores)
        hits = np.flatnonzero(self.is_chosen & (ranks < len(gains)))
        return np.asarray(np.bincount(self.lists[hits], gains[ranks[hits]], len(best)) / best)

    def by_chance(self, choices: int) -> Array:
        gains, best = self._gains
        return np.asarray(np.minimum(self.wanted / choices, 1) * gains[:choices].sum() / best)


@dataclass(frozen=True)
class ListRanking(Classification):
    """Its scores have a row for each held-out list: its metric, its best candidates and theirs."""

    targets = (ListTarget,)  # type: ignore[assignment]
    stacks_scores = True
    averages_seeds = False

    examples: ListExamples

    @classmethod
    def build(cls, examples: Examples, question: Question, seed: int) -> Self:
        plain = super().build(
            examples, replace(question, kind=None, metric=None, policy=DecisionPolicy()), seed
        )
        target = ListTarget(
            **{spec.name: getattr(plain.target, spec.name) for spec in fields(Target)}
        )
        metric = target.checked_metric(question.metric or target.metrics[0])
        supervision = replace(plain.supervision, target=target, metric="average_precision")
        task = replace(plain, target=target, supervision=supervision, metric=metric)
        note = Note(
            "task",
            "Ranking candidates by {metric}, with {train:,} lists to train, {val:,} to validate "
            "and {test:,} to test.",
            metric=METRICS[metric].title,
            **{part: len(task._lists[part].wanted) for part in ("train", "val", "test")},
        )
        return replace(task, notes=(note, *(n for n in plain.notes if n.code != "task")))

    @cached_property
    def _lists(self) -> dict[str, JudgedLists]:
        found = {}
        for part, rows in self.parts.items():
            rows = np.sort(rows)
            _, first, lists = np.unique(self.examples.lists[rows], True, True)
            wanted = self.examples.wanted[rows[first]]
            found[part] = JudgedLists(rows, lists, self.labels[rows] == 1, wanted, self.metric)
        return found

    @property
    def most_members(self) -> int:
        return 3

    def held_out(self, part: str) -> tuple[Array, Array]:
        count, first = (
            len(self._lists[part].wanted),
            len(self._lists["val"].wanted) if part == "test" else 0,
        )
        return np.ones(count), first + np.arange(count)

    def scored(  # type: ignore[override]
        self,
        predictor_of: Callable[[Supervision], Predictor],
        supervision: Supervision,
        runtime: Runtime,
        only: Part | None = None,
    ) -> Array:
        predictor, found = predictor_of(supervision), []
        for own in (self._lists["val"], self._lists["test"]):
            scores, table = predictor(own.rows)[:, 1], np.full((len(own.wanted), 1 + 2 * TOP), -1.0)
            best = np.flatnonzero((ranks := ranks_within(own.lists, scores)) < TOP)
            table[:, 0] = own.values(scores)
            table[own.lists[best], 1 + ranks[best]] = own.rows[best]
            table[own.lists[best], 1 + TOP + ranks[best]] = scores[best]
            found.append(table)
        return np.vstack(found)

    def contest(
        self, scores: list[Array], predictors: Callable[[], list[Predictor]], runtime: Runtime
    ) -> Contest:
        own = self._lists["val"]
        chances = np.array([predictor(own.rows)[:, 1] for predictor in predictors()])
        return Contest(chances, np.ones(len(chances)), own.values, lambda _: Calibration())

    def delivery_seconds(self, threads: int) -> float:
        return _SECONDS_FOR_A_LIST * len(self.examples.database.keys(self.examples.entity))

    def by_chance(self, part: str) -> Array:
        return self._lists[part].by_chance(self.examples.choices)[:, None]

    def typical_examples(self) -> Selection:
        return self._lists[self.reported_part].rows

    def foldings(self) -> list[list[Supervision]]:
        return []

    def split_table(self) -> None:
        return None

    def saved_arrays(
        self, scores: Array, supervision: Supervision, attributes: Matrix | None
    ) -> dict[str, Matrix | None]:
        """Keep the lists of the test, and none of the candidates' labels."""
        own = scores[self.held_out(self.reported_part)[1]]
        rows, chances = own[:, 1 : 1 + TOP].ravel().astype(int), own[:, 1 + TOP :].ravel()
        examples = self.examples[rows[rows >= 0]]
        table = _listed(examples.written, examples.lists, chances[rows >= 0], TOP)
        table = in_parts(table, examples.asking.parts).with_columns(
            split=pl.lit(self.reported_part)
        )
        listed: Any = table.write_ipc(None)
        nothing = np.empty(0, np.int64)
        return {
            "listed": np.frombuffer(listed.getvalue(), np.uint8),
            "train": nothing,
            "train_labels": nothing,
        }

    def stand_in_vectors(self, scores: Array, data: Data) -> Array:
        return np.zeros((len(self.labels), 0), np.float32)

    def diagnose(self, scores: Array) -> Diagnosis:
        return Diagnosis(np.zeros(len(self.labels)), "", pl.DataFrame(), "", "", level="examples")
