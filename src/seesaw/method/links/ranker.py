"""Boosted trees that tell links from other candidates, whatever features describe them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.method.booster import SOFTMAX
from seesaw.method.boosting import Boosting
from seesaw.method.fitted import Inputs
from seesaw.runtime import Runtime
from seesaw.store.bundles import Bundle
from seesaw.tasks.links.supervision import LinkSupervision

_MARGIN = 1.0  # below the score of no evidence, after which a list need not ask the later trees
_GOING_ON = 0.3  # of the first training's time
_HELD_OUT = 7  # one in so many groups decides when to stop


class Candidates(NamedTuple):
    """Some pairs, described as they would be if their links were still to come."""

    matrix: Array
    is_linked: Array
    weights: Array
    groups: Array | None = None  # those that are ranked against one another share one
    # If each group is one list, the trees learn a softmax within it, and add to these scores.
    starts: Array | None = None


@dataclass(frozen=True)
class LinkRanker(Boosting):
    """A subclass gives the features: its `plan` chooses them, for its pairs and its `predictor`."""

    def plan(self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        """Return what the features need as weights, with any `choices` that validation made."""
        raise NotImplementedError

    def training_pairs(
        self, data: Data, supervision: LinkSupervision, plan: Bundle, seed: int, runtime: Runtime
    ) -> Iterator[Candidates]:
        raise NotImplementedError

    def validation(self, data: Data, supervision: LinkSupervision, plan: Bundle) -> Any:
        """Return the matrix and the truth to stop by, if the candidates come in no groups."""
        raise NotImplementedError

    def train(
        self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime
    ) -> Bundle:
        has_baskets = supervision.links.has_repeats and supervision.holds_out == "latest"
        plan, choices = self.plan(data, supervision, seed, runtime), supervision.choices
        if start := supervision.start:  # the trees hold, and only what they read is made anew
            facts = {"choices": choices, "parameters": (choices or {})["parameters"]}
            return Bundle(
                start | plan.arrays, facts | {"cut_short": plan.info.get("cut_short", False)}
            )
        parts = list(self.training_pairs(data, supervision, plan, seed, runtime))
        if not parts:
            raise _too_few()
        is_grouped = parts[0].groups is not None
        matrix, truth, weights = (np.concatenate([own[k] for own in parts]) for k in range(3))
        truth, objective = truth.astype(np.float32), dict[str, Any](objective="binary")
        train: Any = matrix, truth, weights
        stop: Any = None
        if is_grouped and has_baskets and parts[0].starts is None:
            groups = np.concatenate([own.groups for own in parts])
            lists = np.cumsum(np.diff(groups, prepend=groups[0]) != 0)
            train, stop = (matrix, truth, None, lists), self.rounds // 2
            objective = {"objective": "lambdarank", "lambdarank_truncation_level": 15}
        elif is_grouped:
            groups = np.concatenate([own.groups for own in parts])
            is_held = groups % _HELD_OUT == 0
            objective["max_delta_step"] = 4  # where links are rare, the first steps would leap
            if parts[0].starts is not None:
                starts = np.concatenate([own.starts for own in parts]) + np.log(weights)
                lists = np.cumsum(np.diff(groups, prepend=groups[0]) != 0)
                train = matrix, truth, np.ones(len(truth)), lists, starts
                objective |= {"objective": SOFTMAX, "lambda_l2": 20.0}
            parts.clear()
            if len(unique(truth[~is_held])) < 2 or not is_held.any():
                raise _too_few()
            train, stop = ([a[rows] for a in train] for rows in (~is_held | bool(choices), is_held))
        elif not choices:
            stop = self.validation(data, supervision, plan)
        model, facts = self.boost(
            objective, train, choices["rounds"] if choices else stop, seed, runtime
        )
        kept = (name for name in plan.arrays if name not in self.recomputed)
        facts["parameters"] += sum(plan.arrays[n].size for n in kept if not n.startswith("names/"))
        facts["choices"] = {"rounds": facts["rounds"], **plan.info.get("choices", {})}
        if self.continues:
            facts["choices"]["parameters"], facts["share_to_go_on"] = facts["parameters"], _GOING_ON
        facts["cut_short"] |= plan.info.get("cut_short", False)
        facts["cut_short"] |= bool(plan.info.get("choices")) and runtime.is_late
        floor = np.log(np.average(truth, weights=weights.astype(float))) - _MARGIN
        return Bundle(plan.arrays | {"trees": model, "floor": np.array([floor])}, facts)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {}


def _too_few() -> SeesawError:
    return SeesawError("there are too few links to learn from")
