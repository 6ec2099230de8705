"""LightGBM, stopped by validation or the deadline, and stored as its own text."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.method import booster
from seesaw.method.base import Method
from seesaw.method.booster import Job, train_booster
from seesaw.runtime import Runtime
from seesaw.settings import within

_TABLE_WIDTH = 500
_MOST_TO_BUNDLE = 1000  # columns; the search for sparse ones that fit together is quadratic


@dataclass(frozen=True)
class Boosting(Method):
    rounds: int = within(500, 1)  # at most; validation stops it
    lr: float = within(0.06, 0, 1, above=True)
    leaves: int = within(15, 2, 1024)
    min_leaf: int = within(10, 1)
    column_share: float = within(0.3, 0, 1, above=True)
    extra_random: bool = False  # thresholds are drawn, not searched
    bins: int = within(63, 2, 1024)  # into which a column's values are cut

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return (data.nodes + data.columns) * _TABLE_WIDTH + 16 * data.nodes * outputs

    def load_libraries(self) -> None:
        super().load_libraries()
        if not booster.NEEDS_OWN_PROCESS:
            booster.library()

    def boost(
        self,
        objective: dict[str, Any],
        train: tuple[Any, ...],
        val: tuple[Any, ...] | int,
        seed: int,
        runtime: Runtime,
    ) -> tuple[Array, dict[str, Any]]:
        """Return the model's text as bytes, and facts about it.

        `train` and `val` are as in `Job`, or else `val` counts rounds.
        """
        settings = {
            "learning_rate": self.lr,
            "num_leaves": self.leaves,
            "min_data_in_leaf": min(self.min_leaf, len(train[1]) // 10 + 1),
            "feature_fraction": max(self.column_share, min(4 / train[0].shape[1], 1)),
            "extra_trees": self.extra_random,
            "bagging_fraction": 0.7,
            "bagging_freq": 1,
            "lambda_l2": 2.0,
            "max_bin": self.bins,
            "bin_construct_sample_cnt": max(
                20_000, 50 * self.bins
            ),  # the default is ten times slower
            "enable_bundle": train[0].shape[1] < _MOST_TO_BUNDLE,
            "seed": seed % 2**31,
            "num_threads": runtime.threads,
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        } | objective
        held_out, rounds = (None, val) if isinstance(val, int) else (val, self.rounds)
        text, kept, is_cut_short = train_booster(Job(settings, train, held_out, rounds), runtime)
        leaves = sum(int(line[11:]) for line in text.splitlines() if line.startswith("num_leaves="))
        facts = {"rounds": kept, "parameters": 2 * leaves, "cut_short": is_cut_short}
        return np.frombuffer(text.encode(), np.uint8), facts
