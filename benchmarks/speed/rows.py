"""A line of the table: one piece of work, done by Seesaw and by a peer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float  # the peak of the whole process
    quality: float | None = None


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    ours: Measured
    theirs: Measured
