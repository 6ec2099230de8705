"""The vectors of several methods side by side, under one decoder."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from seesaw.errors import SeesawError
from seesaw.features.data import Data
from seesaw.method.base import Method, Outputs, StepFunction, centred
from seesaw.method.self_supervised import WALK_GCN
from seesaw.method.skipgram import DEEPWALK, PAPER_DEEPWALK
from seesaw.method.traits import Traits
from seesaw.nn.settings import Architecture
from seesaw.settings import Settings, checked, refuse_unknown


@dataclass(frozen=True)
class Concat(Method):
    joined: tuple[Method, ...]

    @classmethod
    def of(cls, methods: Iterable[Method]) -> Self:
        return cls(tuple(part for method in methods for part in method.parts))

    @property
    def steps(self) -> tuple[Method, ...]:
        return self.joined

    @property
    def parts(self) -> tuple[Method, ...]:
        return self.joined

    @property
    def traits(self) -> Traits:
        return Traits.of_chain([part.traits for part in self.joined])

    @property
    def setting_names(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.joined for name in part.setting_names))

    def with_settings(self, settings: Settings) -> Self:
        refuse_unknown(settings, self.setting_names)
        parts = (part.with_settings(self._share(i, settings)) for i, part in enumerate(self.joined))
        return replace(self, joined=tuple(parts))

    def _share(self, index: int, settings: Settings) -> dict[str, object]:
        """Return the settings that one part has, with the whole's width and rank divided up."""
        names, count = self.joined[index].setting_names, len(self.joined)
        share = {name: value for name, value in settings.items() if name in names}
        for name in share.keys() & {"dim", "rank"}:
            whole = checked(Architecture(), name, share[name])
            if 0 < whole < count:
                raise SeesawError(f"{count} parts can't share {name}={whole}. Raise it.")
            share[name] = (whole + index) // count
        return share

    def chain(self, data: Data, decoder: Method | None, work: StepFunction) -> Outputs:
        steps = {f"part{i}": work(f"part{i}", part, data) for i, part in enumerate(self.joined)}
        predictor = partial(self.joined[0].predictor, data, steps["part0"])
        return Outputs(steps, centred(list(steps.values())), predictor).decoded(decoder, work)


METHODS = (
    Concat(
        (DEEPWALK, WALK_GCN),
        name="concat",
        summary="The vectors of deepwalk and walk-gcn side by side",
        citation="SEESAW",
        paper=Concat((PAPER_DEEPWALK, WALK_GCN)),
    ),
)
