"""The greedy order, and what a search in some order would score, from stored predictions."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.portfolio.settings import FIRST, NO_LATER
from benchmarks.portfolio.table import place
from seesaw.automl.order import PLAIN
from seesaw.tasks.calibration import Calibration, PlattOnTwoClasses, Temperature
from seesaw.tasks.metrics import METRICS

# For each budget, the seconds of one core that go to first trials on two, and the most for one.
SECONDS = {30: (24, 6), 120: (100, 24)}
_PICKS = 12
_LEAST_GAIN = 1e-5
_WORTH_A_TURN = 3e-4  # the mean gain for which a further setting of a method is listed


@dataclass
class Stored:
    """What is kept of one task. Some of its cases choose a blend, and others judge it."""

    regime: str
    by_hand: list[str]
    core: list[str]  # the first of those, which run before any tuning
    seconds: dict[str, float]

    @staticmethod
    def read(folder: Path, task: str) -> "Stored":
        about = np.load(place(folder, task, "task"))
        own = str(about["regime"]), about["by_hand"].tolist(), about["core"].tolist()
        if "gains" in about:
            seconds = dict(zip(about["settings"].tolist(), about["seconds"].tolist(), strict=True))
            return OfLinks(*own, seconds, about["gains"])
        targets, seconds, errors, judged = about["targets"], {}, [], []
        kind = {1: Calibration, 2: PlattOnTwoClasses}.get(targets.shape[1], Temperature)
        for setting in about["settings"].tolist():
            if stored := dict(np.load(place(folder, task, setting))):
                calibration = kind.fit(stored["val"], targets)
                seconds[setting] = float(stored["seconds"])
                errors.append((calibration.apply(stored["val"]) - targets).ravel())
                judged.append(calibration.apply(stored["test"]))
        gram, rest = np.array(errors) @ np.array(errors).T, (about["test"], str(about["metric"]))
        return OfLabels(*own, seconds, gram, np.array(judged, np.float32), *rest)

    def scores(self, settings) -> tuple[float, float]:
        """Return the metric and the squared error of the blend that is chosen among these."""
        raise NotImplementedError

    def worth(self, settings) -> float:
        """The metric alone is too noisy to learn from, so the squared error counts too."""
        metric, error = self.scores(settings)
        return metric - error

    def searched(self, order, budget: int) -> float:
        """Return the metric, in points, of the settings that finish in time in this order."""
        (left, most), finished = SECONDS[budget], []
        for setting in (each for each in order if each in self.seconds):
            allowed = min(left, most)
            finished += [setting] * (self.seconds[setting] <= allowed)
            left -= min(self.seconds[setting], allowed)
        return 100 * self.scores(finished)[0]

    def _rows(self, settings) -> tuple[int, ...]:
        return tuple(row for row, name in enumerate(self.seconds) if name in settings)


@dataclass
class OfLinks(Stored):
    gains: np.ndarray  # settings x settings x cases, of two parts of one and a part of the other

    def scores(self, settings) -> tuple[float, float]:
        """Each half of the cases chooses two settings, which are then judged on the other half."""
        if not (rows := self._rows(settings)):
            return 0.0, 0.0
        gains = self.gains[np.ix_(rows, rows)].reshape(len(rows) ** 2, -1)
        first, second = gains[:, ::2].sum(axis=1), gains[:, 1::2].sum(axis=1)
        return (first[second.argmax()] + second[first.argmax()]) / self._whole, 0.0

    @property
    def _whole(self) -> float:
        """Tasks' gains are on different scales, so each counts as a share of the best."""
        return self.gains.sum(axis=2).max()


@dataclass
class OfLabels(Stored):
    gram: np.ndarray  # of the calibrated errors on the cases that choose
    judged: np.ndarray
    truth: np.ndarray
    metric: str
    known: dict = field(default_factory=dict)

    def scores(self, settings) -> tuple[float, float]:
        rows = self._rows(settings)
        gram, counts = self.gram[np.ix_(rows, rows)], np.zeros(len(rows))
        for _ in range(_PICKS):
            counts[(2 * gram @ counts + gram.diagonal()).argmin()] += 1
        key = tuple((row, count) for row, count in zip(rows, counts, strict=True) if count)
        if key not in self.known:
            blend = sum(self.judged[row] * count for row, count in key) / _PICKS
            is_number = blend.shape[1] == 1
            targets = self.truth[:, None] == np.arange(blend.shape[1])
            errors = np.square(blend - (self.truth[:, None] if is_number else targets)).sum(axis=1)
            self.known[key] = METRICS[self.metric].measure(self.truth, blend), errors.mean()
        return self.known[key]


def greedy_order(tasks: list[Stored], wanted: str) -> list[str]:
    """Take the setting with the most gain for each second, again and again.

    The tasks of another regime than the `wanted` one count a fifth as much.
    """
    settings = list(dict.fromkeys(each for task in tasks for each in task.seconds))
    listed = {each for task in tasks for each in task.by_hand}
    order = [each for each in FIRST if each in settings]
    weights = [1 if task.regime == wanted else 0.2 for task in tasks]

    def measured(setting: str) -> tuple[float, float]:
        """Return its mean gain and its mean seconds."""
        pairs = [(t, w) for t, w in zip(tasks, weights, strict=True) if setting in t.seconds]
        gain = sum(w * (t.worth([*order, setting]) - t.worth(order)) for t, w in pairs)
        return gain / len(pairs), sum(w * t.seconds[setting] for t, w in pairs) / len(pairs)

    while True:
        found = {each: measured(each) for each in settings if each not in order}
        if wanted not in PLAIN:
            found = {k: v for k, v in found.items() if k in listed or v[0] > _WORTH_A_TURN}
        if not found:
            return order
        latest = NO_LATER if wanted in (*PLAIN, "types") else {}
        due = [each for each in found if latest.get(each, np.inf) <= len(order)]
        best = max(found, key=lambda each: max(found[each][0], _LEAST_GAIN) / found[each][1])
        order.append(due[0] if due else best)
