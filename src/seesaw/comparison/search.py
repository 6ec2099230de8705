"""Choosing what to run next: a fixed plan, or a search within a time budget."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from seesaw.catalogue.recipes import Enriched, Neural, Smoothed
from seesaw.catalogue.traits import has_walks, networks_of, reads_edges, reads_raw
from seesaw.comparison.contest import NOT_REACHED, Contest
from seesaw.comparison.leaderboard import Entry
from seesaw.comparison.tuner import Tuner
from seesaw.delivery.serving import SUGGESTIONS
from seesaw.delivery.suggestions import pairs_to_score
from seesaw.tasks.links import LinkTask

_TRIAL_SHARE = 0.2  # of the budget, at most
_WALKING_SHARE = 0.35  # a skip-gram can't stop early, and several methods share it
_ENCODING_SHARE = 0.5
_LEADERS = 4
_SECONDS_PER_PAIR = 2e-5  # of one thread, to shortlist and score a suggested link


def run_plan(contest: Contest) -> None:
    """Every entry with every seed. The clock is never read."""
    seeds, runnable = contest.seeds, _runnable(contest, contest.entries)
    contest.start_ahead(runnable, seeds)
    for index, entry in enumerate(runnable):
        for done, seed in enumerate(seeds, index * len(seeds)):
            contest.runtime.progress.start(
                f"{entry.method}, seed {seed}", done, len(runnable) * len(seeds)
            )
            if not contest.add_seed(entry):
                break


def _runnable(contest: Contest, entries: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in entries if not contest.obstacle(entry.recipe)]


@dataclass(frozen=True)
class Budget:
    seconds: float
    started: float = field(default_factory=lambda: time.monotonic())

    @property
    def end(self) -> float:
        return self.started + self.seconds


class Search:
    """One seed of each core method; then tuning, in turns with further methods; then more seeds."""

    def __init__(self, contest: Contest, budget: Budget, *, refits: bool) -> None:
        self.contest, self.budget, self._refits = contest, budget, refits
        self._tuners: dict[str, Tuner] = {}

    def run(self, core: list[Entry], further: list[Entry], *, may_add: bool) -> None:
        if self.contest.setup.lacks_attributes:  # then networks have only degrees to go on
            core = sorted(core, key=lambda entry: bool(networks_of(entry.recipe)))
        halfway = self.budget.started + self.budget.seconds / 2
        self.contest.start_ahead(
            _runnable(self.contest, core + further), self.contest.seeds[:1], halfway
        )
        for entry in _runnable(self.contest, core):
            self._first_run(entry, self._left())
        # A first run may have lost its time to compiling and loading, so it gets another.
        again = [entry for entry in core if entry.status != "ok" and not entry.failed]
        waiting, lead = _runnable(self.contest, again[:3] + further), 0.0
        while (left := self._left() - self._seeding_time()) > 0:
            tuner, started = self._next_tuner(left), time.monotonic()
            if waiting and (lead <= 0 or tuner is None):
                self._first_run(waiting.pop(0), left)
                lead += time.monotonic() - started
            elif tuner:
                self._announce(f"tuning {tuner.entry.method}")
                tuner.try_once(self._deadline(left, _TRIAL_SHARE))
                lead -= time.monotonic() - started
            else:
                break
        self._add_seeds()
        if may_add:
            self._smooth_leader()
        for entry in waiting:
            if entry.notes == [NOT_REACHED]:
                entry.notes = ["no time was left"]

    def _first_run(self, entry: Entry, left: float) -> None:
        # However short the time, something better than a guess is delivered.
        is_needed = (
            len(self.contest.ranked()) < min(2, len(self.contest.entries) - 1)
            or not self.contest.ranked()
        )
        if left <= 0 and not is_needed:
            entry.notes = ["no time was left"]
            return
        self._announce(entry.method)
        share = _WALKING_SHARE if has_walks(entry.recipe) else _TRIAL_SHARE
        share = _ENCODING_SHARE if reads_raw(entry.recipe) else share
        share = max(share, 1 / len(self.contest.entries))
        earlier, notes, entry.runs = entry.runs, entry.notes, []
        try:
            self.contest.add_seed(entry, self._deadline(max(left, 1.0), share))
        finally:
            if earlier and entry.status != "ok" and earlier[0].merit >= entry.merit:
                entry.runs, entry.notes = earlier, notes

    def _left(self) -> float:
        """Less what delivering will take."""
        contest, ranked = self.contest, self.contest.ranked()
        nodes = contest.served.data.nodes
        reserve = 5 + 0.01 * self.budget.seconds + 5e-5 * nodes
        if isinstance(contest.task, LinkTask):
            reserve += (
                _SECONDS_PER_PAIR * pairs_to_score(nodes, SUGGESTIONS) / contest.runtime.threads
            )
            reserve += 1.2 * sum(entry.seconds for entry in ranked[:1])
        elif self._refits:
            reserve += sum(entry.seconds * len(entry.runs) for entry in ranked[: 2 * _LEADERS])
        return self.budget.end - time.monotonic() - reserve

    def _deadline(self, left: float, share: float) -> float:
        return time.monotonic() + min(left, max(share * self.budget.seconds, 1.0))

    def _seeding_time(self) -> float:
        seeds, leaders = len(self.contest.seeds), self.contest.ranked()[:_LEADERS]
        wanted = sum(entry.seconds * (seeds - len(entry.runs)) for entry in leaders)
        return min(wanted, 0.15 * self.budget.seconds)

    def _next_tuner(self, left: float) -> Tuner | None:
        """Of the leaders and their graph-free rival, the one that has had the least time."""
        for entry in self.contest.ranked():
            if entry.method not in self._tuners:
                patience = max(4, round(self.budget.seconds / 75))
                self._tuners[entry.method] = Tuner(self.contest, entry, patience)
        tunable = [t for e in self.contest.ranked() if (t := self._tuners[e.method]).space]
        rival = [tuner for tuner in tunable if not reads_edges(tuner.entry.recipe)][:1]
        ready = [t for t in tunable[:_LEADERS] + rival if t.is_hopeful and t.entry.seconds < left]
        return min(ready, key=lambda tuner: tuner.spent, default=None)

    def _add_seeds(self) -> None:
        """The leaders get all their seeds, and then the rest as far as the time goes."""
        ranked, stuck = self.contest.ranked(), set()
        end = time.monotonic() + self._left()
        self.contest.start_ahead(ranked[: 3 * _LEADERS], self.contest.seeds[1:], end)
        for group in (ranked[:_LEADERS], ranked[_LEADERS : 3 * _LEADERS]):
            for seed in self.contest.seeds[1:]:
                for entry in group:
                    cost = entry.seconds * (2 if self._refits else 1.1)
                    if entry.status != "ok" or entry.method in stuck or cost > self._left():
                        continue
                    self._announce(f"{entry.method}, seed {seed}")
                    if not self.contest.add_seed(entry, time.monotonic() + self._left()):
                        stuck.add(entry.method)

    def _smooth_leader(self) -> None:
        """Correct and Smooth on the best network, whose steps are in the cache."""
        for entry in self.contest.ranked():
            model = entry.recipe.model if isinstance(entry.recipe, Enriched) else entry.recipe
            if (
                entry.status == "ok"
                and isinstance(model, Neural)
                and not (model.tuning or model.module)
            ):
                recipe = Smoothed(entry.recipe)
                is_new = all(other.recipe != recipe for other in self.contest.ranked())
                if is_new and not self.contest.obstacle(recipe) and self._left() > -0.5:
                    smoothed = self.contest.enter(f"{entry.method}:smooth=true", recipe)
                    smoothed.settings = entry.settings
                    for _ in entry.runs:
                        self.contest.add_seed(smoothed, self.budget.end)
                return

    def _announce(self, title: str) -> None:
        total = round(self.budget.seconds)
        self.contest.runtime.progress.start(
            title, min(int(time.monotonic() - self.budget.started), total), total
        )
