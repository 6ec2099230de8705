"""Fitting the tuning of a pretrained model to an amount of work, and work to an amount of time."""

import math
import time

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from seesaw.arrays import Array
from seesaw.features.pretrained.backbone import Backbone
from seesaw.features.pretrained.projections import in_floats
from seesaw.nn.settings import AUTO, StageBudget, Stages, StageSchedule
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.store.cache import CacheEntry

TERA = 1e12
_WORK_ON_CPU, _WORK_ON_GPU = 24.0, 1000.0  # a few minutes of two cores, or of a modest card
_RATE, _WIDTH_AT_RATE = 2e-4, 384  # wider models take smaller steps
_LEAST_BATCH, _MOST_SIZE_OF_A_BATCH = 32, 4096  # items, and tokens
_RANK = 32
_TIMED_SECONDS = 1.0
_SAME_SPEED = 1.25


class Costs:
    """The arithmetic that a backbone needs for some items. A pass encodes each of them once."""

    def __init__(self, backbone: Backbone, items: list[str], settings: Stages) -> None:
        self.backbone, self.items, self._settings = backbone, items, settings
        self.depth, self._sizes = max(len(backbone.blocks), 1), dict[int, Array]()
        longest = int(self.sizes(backbone.spans[0]).argmax())
        counter = FlopCounterMode(display=False)
        with torch.no_grad(), in_floats(backbone.projections), counter:
            self.width = backbone.choose(backbone.run(backbone.prepare([items[longest]]))).shape[1]
        self._per_size = max(counter.get_total_flops(), 1) / self.sizes(backbone.spans[0])[longest]
        rank = settings.adapters
        if rank == AUTO:
            rank = _RANK if settings.blocks <= self.depth else 0
        self._rank = rank if backbone.projections else 0
        # In forward passes. Adapters spare it the gradients of the weights, which are half of it.
        self._backward = 1 if self._rank else 2

    def sizes(self, span: int) -> Array:
        if span not in self._sizes:
            self._sizes[span] = self.backbone.sizes(self.items, span)
        return self._sizes[span]

    def of_pass(self, span: int = 0) -> float:
        """Return the TFLOP of a pass at this span, or at the whole one."""
        return float(self._per_size * self.sizes(span or self.backbone.spans[0]).sum() / TERA)

    def of_epoch(self, blocks: int, span: int, *, reads_cache: bool) -> float:
        trained = min(blocks / self.depth, 1)
        return self.of_pass(span) * ((trained if reads_cache else 1) + self._backward * trained)

    def stage_schedule(
        self, epochs: float, stage_budget: StageBudget, work: float = AUTO
    ) -> StageSchedule:
        """Fill in whatever is `auto`: as many blocks and tokens as the work allows, then epochs."""
        usual = _WORK_ON_CPU if self.backbone.device == "cpu" else _WORK_ON_GPU
        settings = self._settings
        work = stage_budget.share * next(w for w in (work, settings.work, usual) if w != AUTO)
        spans = self.backbone.spans[: 1 if stage_budget.reads_cache else None]
        depths = range(self.depth, 0, -1) if settings.blocks == AUTO else [settings.blocks]
        options = [(depths[0], span) for span in spans] + [(d, spans[-1]) for d in depths[1:]]
        for blocks, span in options:
            affordable = work / self.of_epoch(blocks, span, reads_cache=stage_budget.reads_cache)
            if affordable >= (stage_budget.least_epochs if epochs == AUTO else epochs):
                break
        if epochs == AUTO:
            epochs = min(affordable, stage_budget.most_epochs)
            epochs = math.floor(2 * epochs) / 2 if epochs >= 1 else float(f"{epochs:.1g}")
        rate = settings.tune_lr
        if rate == AUTO:
            rate = stage_budget.rate * _RATE * min(max(_WIDTH_AT_RATE / self.width, 0.25), 1)
        batch = (
            self._batch(span, stage_budget) if settings.tune_batch == AUTO else settings.tune_batch
        )
        return StageSchedule(blocks, span, epochs, rate, batch, self._rank)

    def _batch(self, span: int, stage_budget: StageBudget) -> int:
        fitting = max(int(_MOST_SIZE_OF_A_BATCH / self.sizes(span).mean()), _LEAST_BATCH)
        return min(max(len(self.items) // stage_budget.most_batches, _LEAST_BATCH), fitting)

    def speed(self, runtime: Runtime) -> float:
        """Return the TFLOP a second at which this machine trains the backbone.

        An earlier measurement is kept if this one is near it, so that a run which is started again
        makes the same schedule, and finds its steps in the cache.
        """
        with runtime.limit_threads(), torch.random.fork_rng([]):
            measured = self._timed()
        key = self.backbone.key, self._rank, runtime.threads
        entry = CacheEntry("speed", 1, key, runtime.progress)
        if (stored := entry.read()) and 1 / _SAME_SPEED < stored.info[
            "speed"
        ] / measured < _SAME_SPEED:
            return float(stored.info["speed"])
        entry.write(Bundle({}, {"speed": measured}))
        return measured

    def _timed(self) -> float:
        backbone, span, rng = self.backbone, self.backbone.spans[-1], np.random.default_rng(0)
        sizes, blocks = self.sizes(span), backbone.learning(self.depth, self._rank)
        middle = np.argsort(sizes)[len(sizes) // 2 :]
        middle = middle[: max(backbone.size_at_once // sizes[middle[0]], 4)]
        items, spent = [self.items[row] for row in middle], list[float]()
        while len(spent) < 2 or (sum(spent[1:]) < _TIMED_SECONDS and len(spent) < 10):
            started = time.perf_counter()
            total = backbone.run(backbone.prepare_to_learn(items, span, rng)).sum()
            torch.autograd.grad(total, list(blocks.parameters()), allow_unused=True)
            total.item()  # waits for a GPU
            spent.append(time.perf_counter() - started)
        backbone.load({})
        work = (1 + self._backward) * self._per_size * sizes[middle].sum() / TERA
        return float(work / np.median(spent[1:]))  # the first includes warming up
