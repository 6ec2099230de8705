"""A line of the table: one piece of work, done by Seesaw and by a peer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float  # the process's peak; for an epoch, less what importing torch takes
    quality: float | None = None


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    ours: Measured
    theirs: Measured
