"""The simple rules for a log of choices: what follows the latest ones, and the same again."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from seesaw.arrays import Array
from seesaw.features.links.factors import Factors
from seesaw.features.links.known import Links
from seesaw.features.links.pair_history import HABITS, OWN_HISTORY, PairHistory
from seesaw.features.links.sequences import Sequences
from seesaw.method.links.base import SCORES_LISTS, Recommender, needs_times
from seesaw.method.traits import Role, Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle
from seesaw.tasks.links.supervision import LinkSupervision

_VOTERS = 10


@dataclass(frozen=True)
class _Habit(Recommender):
    @property
    def setting_names(self) -> list[str]:
        return [name for name in super().setting_names if name not in ("attributes", "confidence")]

    @property
    def traits(self) -> Traits:
        return replace(SCORES_LISTS, reads_times=True, ignores_weights=True, role=Role.RULE)

    def unfit_for(self, links: Links) -> str | None:
        return needs_times(links)


@dataclass(frozen=True)
class Transitions(_Habit):
    """A source's latest targets vote for those that came near them in other sources' sequences."""

    step_name = "transitions"

    reach: int = within(5, 1, 50)  # places, within which two targets count as near
    backward: float = within(0.5, 0)  # what a target counts that came before, and not after
    decay: float = within(0.6, 0, 1)  # of a vote, with each later link of its source

    def factors(self, links: Links, relation: int, arrays: dict[str, Array]) -> Factors:
        sequences = Sequences.of(links, relation)
        follows = sequences.transitions(self.reach, 1, self.backward)
        return Factors(sequences.votes(_VOTERS, self.decay), follows.T)


@dataclass(frozen=True)
class OwnHistory(_Habit):
    """What a source chose before, in the order of one of the habits."""

    step_name = "own-history"

    rule: str = "own-history"

    @property
    def setting_names(self) -> list[str]:
        return []

    def unfit_for(self, links: Links) -> str | None:
        return needs_times(links) or (None if links.has_repeats else "lists leave out repeats")

    def learned(self, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        links, of_each = supervision.links, supervision.holds_out != "latest"
        period = Sequences.of(links, int(links.asked[0])).period(of_each=of_each)
        return Bundle({"clock": np.array([period, of_each])})

    def history(self, links: Links, relation: int, arrays: dict[str, Array]) -> PairHistory:
        period, of_each = arrays["clock"].tolist()
        return Sequences.of(links, relation).history(period, of_each=bool(of_each))

    def factors(self, links: Links, relation: int, arrays: dict[str, Array]) -> Factors:
        return own_factors(self.history(links, relation, arrays), HABITS[self.rule])


def own_factors(past: PairHistory, column: str = OWN_HISTORY) -> Factors:
    own = past.matrix(past.of_pairs[column])
    return Factors(own, sp.eye_array(own.shape[1], format="csr"))


TRANSITIONS = Transitions(
    name="transitions",
    summary="What most often follows a user's latest items, with decay",
    search_space={"reach": (2, 5, 10), "backward": (0.0, 0.5, 1.0), "decay": (0.3, 0.6, 0.9)},
)
METHODS = (
    TRANSITIONS,
    OwnHistory(
        name="own-history", summary="What a user chose before, the recent and popular first"
    ),
    OwnHistory(rule="favourites", name="favourites", summary="What a user chose most often"),
)
