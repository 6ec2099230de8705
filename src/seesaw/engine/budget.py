"""The time that a run may take."""

import time
from dataclasses import dataclass, field

from seesaw.errors import SeesawError
from seesaw.notes import Message


def now() -> float:
    return time.monotonic()


@dataclass(frozen=True)
class Budget:
    seconds: float
    started: float = field(default_factory=now)

    def __post_init__(self) -> None:
        if not 0 < self.seconds < float("inf"):
            raise SeesawError(
                Message("`time` is {time}. Give a number of seconds above 0.", time=self.seconds)
            )

    @property
    def end(self) -> float:
        return self.started + self.seconds

    @property
    def left(self) -> float:
        return self.end - now()
