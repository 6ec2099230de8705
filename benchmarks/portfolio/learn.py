"""The greedy order, and what a search in some order would score, from stored predictions."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.portfolio.table import SETTINGS, place
from seesaw.automl.order import regime
from seesaw.tasks.calibration import Calibration, PlattOnTwoClasses, Temperature
from seesaw.tasks.metrics import METRICS

FIRST = ("majority", "label-propagation", "linear")  # quick, and the verdict's simplest rivals
# The verdict compares these, so each comes no later than at this place.
NO_LATER = {"mlp": 8, "sage": 10, "deepwalk": 13}
# For each budget, the seconds of one core that go to first trials on two, and the most for one.
SECONDS = {30: (24, 6), 120: (100, 24)}
_PICKS = 12
_LEAST_GAIN = 1e-5


@dataclass
class Stored:
    """One task's calibrated predictions, of cases that choose a blend and of others that judge."""

    regime: str
    seconds: dict[str, float]
    gram: np.ndarray  # of the errors on the cases that choose
    judged: np.ndarray
    truth: np.ndarray
    metric: str
    known: dict = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, task: str) -> "Stored":
        about = np.load(place(folder, task, "task"))
        targets, seconds, errors, judged = about["targets"], {}, [], []
        kind = {1: Calibration, 2: PlattOnTwoClasses}.get(targets.shape[1], Temperature)
        for setting in SETTINGS:
            if stored := dict(np.load(place(folder, task, setting))):
                calibration = kind.fit(stored["val"], targets)
                seconds[setting] = float(stored["seconds"])
                errors.append((calibration.apply(stored["val"]) - targets).ravel())
                judged.append(calibration.apply(stored["test"]))
        gram, rest = np.array(errors) @ np.array(errors).T, (about["test"], str(about["metric"]))
        return cls(regime(list(about["facts"])), seconds, gram, np.array(judged, np.float32), *rest)

    def scores(self, settings) -> tuple[float, float]:
        """Return the metric and the squared error of the blend that is chosen among these."""
        rows = tuple(row for row, name in enumerate(self.seconds) if name in settings)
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


def greedy_order(tasks: list[Stored], wanted: str) -> list[str]:
    """Take the setting with the most gain for each second, again and again.

    The tasks of another regime than the `wanted` one count a fifth as much.
    """
    order, weights = list(FIRST), [1 if task.regime == wanted else 0.2 for task in tasks]

    def rate(setting: str) -> float:
        pairs = [(t, w) for t, w in zip(tasks, weights, strict=True) if setting in t.seconds]
        gain = sum(w * (t.worth([*order, setting]) - t.worth(order)) for t, w in pairs)
        least = _LEAST_GAIN * len(pairs)
        return max(gain, least) / sum(w * t.seconds[setting] for t, w in pairs) if pairs else 0

    while rest := [setting for setting in SETTINGS if setting not in order]:
        due = [setting for setting in rest if NO_LATER.get(setting, np.inf) <= len(order)]
        order.append(due[0] if due else max(rest, key=rate))
    return order
