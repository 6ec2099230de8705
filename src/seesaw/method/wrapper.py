"""The base of methods that wrap another, whose settings are theirs."""

from dataclasses import dataclass, replace
from typing import Self

from seesaw.method.base import Method
from seesaw.settings import Settings
from seesaw.tasks.supervision import Supervision


@dataclass(frozen=True)
class Wrapper(Method):
    model: Method

    @property
    def setting_names(self) -> list[str]:
        return self.model.setting_names

    def with_settings(self, settings: Settings) -> Self:
        return replace(self, model=self.model.with_settings(settings))

    def scaled(self, nodes: int, supervision: Supervision) -> tuple[Method, dict[str, object]]:
        model, settings = self.model.scaled(nodes, supervision)
        return replace(self, model=model), settings
