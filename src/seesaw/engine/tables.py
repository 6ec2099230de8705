"""Choosing the features of a database: what its paths offer, pruned on the training examples."""

import time
from dataclasses import replace
from typing import cast

import numpy as np

from seesaw.arrays import Array
from seesaw.data.examples.rows import RowExamples
from seesaw.data.times import are_dates
from seesaw.errors import counted
from seesaw.features.content import Encoders
from seesaw.features.tables.channels import Channels
from seesaw.features.tables.paths import Feature, Path, features_of, paths_of
from seesaw.features.tables.plan import Plan, Tables
from seesaw.features.tables.totals import path_table
from seesaw.method.boosting import Boosting
from seesaw.method.forest import column_gains
from seesaw.notes import Note
from seesaw.runtime import Runtime
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.supervision import Supervision

_MOST_TO_CHOOSE_BY = 12_000  # training examples
_MOST_CANDIDATES, _MOST_FEATURES, _LEAST_FEATURES = 6000, 400, 60
_MOST_CELLS = 50_000_000
_TIME_SHARE = 0.15  # of what is left, after which no further path is begun
_SEQUENCES, _SEQUENCE_CHANNELS = 3, 10
_CHOOSER = Boosting(
    rounds=200, lr=0.05, leaves=15, min_leaf=30, column_share=0.1, extra_random=True
)


def chosen_tables(
    asked: RowExamples,
    supervision: Supervision,
    encoders: Encoders,
    runtime: Runtime,
    *,
    has_sequences: bool,
) -> tuple[Plan, Tables, list[Note]]:
    """Return the plan, its features of every example, and notes."""
    labelled, started = cast(LabelSupervision, supervision), time.monotonic()
    rows = np.sort(np.random.default_rng(0).permutation(len(labelled.train))[:_MOST_TO_CHOOSE_BY])
    sample, labels = asked[labelled.train[rows]], labelled.train_labels[rows]
    channels, until = Channels(asked.database, {}, runtime), float(sample.cutoffs.max())
    paths, features, columns, seen, notes = list[Path](), list[Feature](), list[Array](), set(), []
    end = runtime.deadline and started + _TIME_SHARE * (runtime.deadline - started)
    offered = 0
    for path in paths_of(asked[labelled.train], until, channels, encoders):
        own = list(features_of(len(paths), path))
        paths.append(path)
        offered += len(own)
        table: Array = path_table(sample, path, own, channels).T.copy() if own else np.empty(0)
        for feature, column in zip(own, table, strict=True):
            filled = np.nan_to_num(column, nan=-1e30)
            if np.ptp(filled) and (key := hash(filled.tobytes())) not in seen:
                seen.add(key)
                features.append(feature)
                columns.append(column)
        is_late = bool(end and time.monotonic() > end and not path.is_own)
        if is_late or len(features) > _MOST_CANDIDATES:
            template = "Paths beyond the nearest {count} were not followed, for want of {what}."
            notes.append(
                Note("paths-pruned", template, count=len(paths), what="time" if is_late else "room")
            )
            break
    has_dates = are_dates(sample.cutoffs) or any(
        own.is_daily for own in asked.database.schema.values()
    )
    plan = Plan(paths, features, channels.texts, has_dates)
    if features:
        count = int(np.clip(_MOST_CELLS // len(asked), _LEAST_FEATURES, _MOST_FEATURES))
        gains = _gains(np.array(columns).T, labels, labelled, runtime)
        columns.clear()
        plan = plan.only(np.argsort(-gains, kind="stable")[:count])
    if has_sequences:
        plan = replace(plan, sequences=_sequences(plan))
    template = "Of {offered} along {paths}, the training examples chose {kept:,}."
    facts = {"offered": counted(offered, "feature"), "paths": counted(len(paths), "path")}
    return (
        plan,
        plan.tables(asked, runtime),
        [Note("table-features", template, **facts, kept=len(plan.features)), *notes],
    )


def _gains(table: Array, labels: Array, supervision: LabelSupervision, runtime: Runtime) -> Array:
    """Return how much quick, random trees gain by each column."""
    examples = table, labels.reshape(len(labels), -1)[:, 0], None
    objective, quiet = (
        supervision.target.boosting_objective,
        replace(runtime.unheard(), deadline=None),
    )
    rounds = max(_CHOOSER.rounds // objective.get("num_class", 1), 20)
    return column_gains(_CHOOSER.boost(objective, examples, rounds, 0, quiet)[0], table.shape[1])


def _sequences(plan: Plan) -> list[Path]:
    """Return the entity's own paths through time that did best, each with its best channels."""
    best: dict[int, list[int]] = {}
    for feature in plan.features:
        path = plan.paths[feature.path]
        if path.turns and not path.start:
            own = best.setdefault(feature.path, [])
            own += [feature.channel] * (feature.channel not in (-1, *own))
    return [
        replace(
            plan.paths[number],
            channels=[plan.paths[number].channels[c] for c in own[:_SEQUENCE_CHANNELS]],
        )
        for number, own in list(best.items())[:_SEQUENCES]
    ]
