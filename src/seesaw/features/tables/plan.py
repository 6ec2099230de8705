"""Which features a model reads of a database, so that one that has grown gives the same ones."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.examples.rows import RowExamples
from seesaw.data.io.database.cells import as_keys
from seesaw.features.tables.channels import Channel, Channels, Text
from seesaw.features.tables.paths import Feature, Path, in_words
from seesaw.features.tables.totals import latest_events, path_table
from seesaw.runtime import Runtime

EVENTS = 10  # the latest distinct times of each sequence


@dataclass(frozen=True)
class Tables:
    """A database as a method sees it: a row of features for each example."""

    matrix: Array  # with the most useful column first, and NaN where there is nothing to tell
    sources: list[list[str]]  # the tables that each column reads
    cutoffs: Array
    sequences: list[Array] = field(default_factory=list)  # from `latest_events`
    sequence_sources: list[list[str]] = field(default_factory=list)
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

    @property
    def names(self) -> list[str]:
        names: dict[str, None] = {}
        for feature in self.features:
            path = self.paths[feature.path]
            name = in_words(feature, path, has_dates=self.has_dates)
            if name in names:  # as for a sender's and a receiver's
                via = path.channels[feature.channel].via if feature.channel >= 0 else []
                name += f" (through {'.'.join([*path.by, *via])})"
            while name in names:
                name += "'"
            names[name] = None
        return list(names)

    def sources(self, feature: Feature) -> list[str]:
        """Return the table whose rows a feature totals, and then any that its column is in."""
        path = self.paths[feature.path]
        others = [path.channels[feature.channel].table] if feature.channel >= 0 else []
        return list(dict.fromkeys([path.table, *others]))

    def matrix(self, asked: RowExamples, channels: Channels) -> Array:
        out = np.empty((len(asked), len(self.features)), np.float32)
        for number, path in enumerate(self.paths):
            if places := [
                place for place, feature in enumerate(self.features) if feature.path == number
            ]:
                out[:, places] = path_table(
                    asked, path, [self.features[p] for p in places], channels
                )
        return out

    def tables(self, asked: RowExamples, runtime: Runtime, matrix: Array | None = None) -> Tables:
        channels = Channels(asked.database, self.texts, runtime)
        return Tables(
            self.matrix(asked, channels) if matrix is None else matrix,
            list(map(self.sources, self.features)),
            asked.cutoffs,
            [latest_events(asked, path, channels, EVENTS) for path in self.sequences],
            [
                [path.table, *(channel.table for channel in path.channels)]
                for path in self.sequences
            ],
            entities=entities_of(asked).to_numpy(),
        )

    def only(self, places: Array) -> Self:
        """Return the plan of these features, with no text encoder that they do not need."""
        features = [self.features[place] for place in places]
        used = (self.paths[f.path].channels[f.channel] for f in features if f.channel >= 0)
        names = {f"{channel.table}.{channel.column}" for channel in used}
        return replace(
            self, features=features, texts={n: t for n, t in self.texts.items() if n in names}
        )

    def to_json(self) -> dict[str, Any]:
        """Return all but the `texts`, whose encoders are stored as any others are."""
        return {
            **{name: list(map(asdict, vars(self)[name])) for name in ("paths", "sequences")},
            "features": list(map(list, self.features)),
            "has_dates": self.has_dates,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any], texts: dict[str, Text]) -> Self:
        paths, sequences = (
            [
                Path(**path | {"channels": [Channel(**c) for c in path["channels"]]})
                for path in stored[name]
            ]
            for name in ("paths", "sequences")
        )
        return cls(
            paths,
            [Feature(*each) for each in stored["features"]],
            texts,
            stored["has_dates"],
            sequences,
        )
