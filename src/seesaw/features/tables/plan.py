"""Which features a model reads of a database, so that one that has grown gives the same ones."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.examples.rows import RowExamples
from seesaw.data.io.database.cells import as_keys
from seesaw.features.tables.channels import Channel, Channels, Text
from seesaw.features.tables.own import Calendar, Given, OwnOutcomes, OwnRow
from seesaw.features.tables.paths import Feature, Path
from seesaw.features.tables.shared import Shared
from seesaw.features.tables.totals import Totals, latest_events
from seesaw.kernels.jit import thread_count
from seesaw.kernels.threads import in_threads
from seesaw.kernels.windows import place_columns
from seesaw.runtime import Runtime

_MANY_EXAMPLES, _MOST_THREADS = 20_000, 4  # each thread holds an index of its own
EVENTS = 10  # the latest distinct times of each sequence


_KINDS = {kind.kind: kind for kind in (OwnRow, OwnOutcomes, Given, Calendar, Shared, Totals)}
_OF_OWN_ROW = OwnRow, OwnOutcomes, Calendar


@dataclass(frozen=True)
class Rule:
    """The features that a simple rule goes by: one, or one for each class."""

    places: list[int]
    is_answer: bool  # they are in the label's own unit


@dataclass(frozen=True)
class Tables:
    """A database as a method sees it: a row of features for each example."""

    matrix: Array  # with the most useful column first, and NaN where there is nothing to tell
    sources: list[list[str]]  # the tables that each column reads
    cutoffs: Array
    sequences: list[Array] = field(default_factory=list)  # from `latest_events`
    sequence_sources: list[list[str]] = field(default_factory=list)
    rules: dict[str, Rule] = field(default_factory=dict)
    codes: list[int] = field(default_factory=list)  # the columns that stand for categories
    own_row: list[int] = field(default_factory=list)  # and those that no other row reaches
    least_spans: list[float] = field(default_factory=list)  # of each column, as a `Path` has them
    entities: Array = field(compare=False, kw_only=True)  # each example's key; no method reads it


def entities_of(asked: RowExamples) -> pl.Series:
    """Return each example's key, whether or not the database has it."""
    return as_keys(asked.written[:, 0]).alias("key")


@dataclass(frozen=True)
class Plan:
    paths: list[Path]
    features: list[Feature]
    texts: dict[str, Text]
    has_dates: bool
    sequences: list[Path] = field(default_factory=list)  # whose latest rows a network attends to
    rules: dict[str, Rule] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        names: dict[str, None] = {}
        for feature in self.features:
            path = self.paths[feature.path]
            name = path.in_words(feature, has_dates=self.has_dates)
            if name in names:  # as for a sender's and a receiver's
                via = path.channels[feature.channel].via if feature.channel >= 0 else []
                name += f" (through {'.'.join([*path.by, *via])})"
            while name in names:
                name += "'"
            names[name] = None
        return list(names)

    def channel(self, place: int) -> Channel:
        """Return the channel of a feature that has one."""
        feature = self.features[place]
        return self.paths[feature.path].channels[feature.channel]

    @property
    def codes(self) -> list[int]:
        places = (place for place, feature in enumerate(self.features) if feature.channel >= 0)
        return [place for place in places if self.channel(place).kind == "code"]

    @property
    def own_row(self) -> list[int]:
        own = (isinstance(self.paths[f.path], _OF_OWN_ROW) for f in self.features)
        return [place for place, is_own in enumerate(own) if is_own and not self.channel(place).via]

    def sources(self, feature: Feature) -> list[str]:
        """Return the table whose rows a feature totals, and then any that its column is in."""
        path = self.paths[feature.path]
        others = [path.channels[feature.channel].table] if feature.channel >= 0 else []
        return list(dict.fromkeys([path.table, *others]))

    def matrix(self, asked: RowExamples, channels: Channels) -> Array:
        out = np.empty((len(asked), len(self.features)), np.float32)

        def fill(number: int) -> None:
            places = [place for place, own in enumerate(self.features) if own.path == number]
            if places:
                own = self.paths[number].matrix(asked, [self.features[p] for p in places], channels)
                place_columns(np.ascontiguousarray(own, np.float32), np.array(places), out)

        # The first path is the entity's own row, which is soon done.
        threads = thread_count() if len(asked) > _MANY_EXAMPLES and not self.texts else 1
        list(in_threads(fill, range(len(self.paths)), min(threads, _MOST_THREADS)))
        return out

    def tables(self, asked: RowExamples, runtime: Runtime, matrix: Array | None = None) -> Tables:
        channels = Channels.of(asked, self.texts, runtime)
        return Tables(
            self.matrix(asked, channels) if matrix is None else matrix,
            list(map(self.sources, self.features)),
            asked.cutoffs,
            [latest_events(asked, path, channels, EVENTS) for path in self.sequences],
            [
                [path.table, *(channel.table for channel in path.channels)]
                for path in self.sequences
            ],
            self.rules,
            self.codes,
            self.own_row,
            [self.paths[feature.path].least_span(feature) for feature in self.features],
            entities=entities_of(asked).to_numpy(),
        )

    def only(self, places: Array) -> Self:
        """Return the plan of these features, with no text encoder that they do not need."""
        features = [self.features[place] for place in places]
        used = (self.paths[f.path].channels[f.channel] for f in features if f.channel >= 0)
        names = {f"{channel.table}.{channel.column}" for channel in used}
        texts, moved = {n: t for n, t in self.texts.items() if n in names}, list(places).index
        rules = {n: replace(r, places=list(map(moved, r.places))) for n, r in self.rules.items()}
        return replace(self, features=features, texts=texts, rules=rules)

    def reads(self, asked: RowExamples) -> Iterator[tuple[str, list[str]]]:
        """Yield the tables that it reads, each with a way to a column."""
        for number, path in enumerate(self.paths):
            if own := [feature for feature in self.features if feature.path == number]:
                yield from path.reads(asked, own)
        for path in self.sequences:
            yield from path.reads(asked, list(path.features(0)))

    def paths_in_use(self) -> list[Path]:
        return [self.paths[number] for number in dict.fromkeys(f.path for f in self.features)]

    def to_json(self) -> dict[str, Any]:
        """Return all but the `texts`, whose encoders are stored as any others are."""
        return {
            **{
                name: [asdict(path) | {"kind": path.kind} for path in vars(self)[name]]
                for name in ("paths", "sequences")
            },
            "rules": {name: asdict(rule) for name, rule in self.rules.items()},
            "features": list(map(list, self.features)),
            "has_dates": self.has_dates,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any], texts: dict[str, Text]) -> Self:
        def path(own: dict[str, Any]) -> Path:
            own = own | {"channels": [Channel(**channel) for channel in own["channels"]]}
            before_kinds = OwnRow if own.pop("is_own", False) else Totals
            return _KINDS.get(own.pop("kind", ""), before_kinds)(**own)

        return cls(
            list(map(path, stored["paths"])),
            [Feature(*each) for each in stored["features"]],
            texts,
            stored["has_dates"],
            list(map(path, stored["sequences"])),
            {name: Rule(**rule) for name, rule in stored.get("rules", {}).items()},
        )
