"""Choosing the features of a database: what its paths offer, pruned on the training examples."""

import time
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.examples.rows import RowExamples
from seesaw.data.times import are_dates
from seesaw.errors import counted
from seesaw.features.content import Encoders
from seesaw.features.tables.channels import Channels
from seesaw.features.tables.paths import Feature, Path, RuleRole
from seesaw.features.tables.plan import Plan, Rule, Tables
from seesaw.features.tables.routes import paths_of
from seesaw.features.tables.shared import LABEL
from seesaw.features.tables.totals import Totals
from seesaw.method.boosting import Boosting
from seesaw.method.forest import column_gains
from seesaw.notes import Note
from seesaw.runtime import Runtime
from seesaw.tasks.label_target import LabelSupervision
from seesaw.tasks.supervision import Supervision

_MOST_TO_CHOOSE_BY = 12_000  # training examples
_MOST_CANDIDATES, _MOST_FEATURES, _LEAST_FEATURES = 6000, 400, 60
_MOST_CELLS, _CELLS_A_SECOND, _FEWEST_IN_HASTE = 50_000_000, 2_000_000, 40  # a second of budget
_TIME_SHARE = 0.15  # of what is left, after which no further path is begun
_FIRST = 15
_SEQUENCES, _SEQUENCE_CHANNELS = 3, 10
_RANDOM_TREES = Boosting(
    rounds=120, lr=0.08, min_leaf=30, column_share=0.1, extra_random=True, bins=31
)
_SEARCHING_TREES, _PROMISING = Boosting(rounds=100, lr=0.1, min_leaf=30, column_share=0.5), 250


def chosen_tables(
    asked: RowExamples,
    supervision: Supervision,
    encoders: Encoders,
    runtime: Runtime,
    *,
    has_sequences: bool,
) -> tuple[Plan, Tables, list[Note]]:
    """Return the plan, its features of every example, and notes."""
    labelled = cast(LabelSupervision, supervision)
    rows = _sample(labelled)
    sample, labels = asked[labelled.train[rows]], labelled.train_labels[rows]
    channels, until = Channels.of(asked, {}, runtime), float(sample.cutoffs.max())
    paths, features, columns, seen, notes = list[Path](), list[Feature](), list[Array](), set(), []
    end: float | None = None
    offered, roles = 0, dict[int, RuleRole]()
    chooser = sample if asked.rules else asked[labelled.train]
    for path in paths_of(chooser, until, channels, encoders):
        own = list(path.features(len(paths)))
        paths.append(path)
        offered += len(own)
        table: Array = path.matrix(sample, own, channels).T.copy() if own else np.empty(0)
        for feature, column in zip(own, table, strict=True):
            filled = np.nan_to_num(column, nan=-1e30)
            key, role = hash(filled.tobytes()), path.rule(feature, sample)
            if np.ptp(filled) and (key not in seen or (role and role.is_answer)):
                seen.add(key)
                roles |= {len(features): role} if role else {}
                features.append(feature)
                columns.append(column)
        is_late = end is not None and time.monotonic() > end
        # Neither what the rules may go by counts, nor the first other path, which loads kernels.
        is_of_labels = any(channel.column == LABEL for channel in path.channels)
        if path.spans and end is None and not is_of_labels:
            end = runtime.within(_TIME_SHARE).deadline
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
        if runtime.deadline:
            cells = _CELLS_A_SECOND * (runtime.deadline - time.monotonic())
            count = min(count, max(int(cells / len(asked)), _FEWEST_IN_HASTE))
        rules = _rules(features, roles, columns, labelled.target.encode(labels))
        order = _by_use(columns, labels, labelled, runtime)
        columns.clear()
        # What a rule goes by is among the first, and so are codes, whose order means nothing.
        favoured = [place for rule in rules.values() for place in rule.places] + plan.codes
        if asked.sees_own_row:  # its few cells would lose to the many totals that stand in for them
            plain = {place for place in plan.own_row if plan.channel(place).kind != "is"}
            favoured += [place for place in order if place in plain][:_FIRST]
        turns = np.argsort(order).astype(float)
        turns[favoured] = np.minimum(turns[favoured], _FIRST - 1.5)
        plan = replace(plan, rules=rules).only(order[np.argsort(turns[order], stable=True)][:count])
    if has_sequences:
        plan = replace(plan, sequences=_sequences(plan))
    template = "Of {offered} along {paths}, the training examples chose {kept:,}."
    facts = {"offered": counted(offered, "feature"), "paths": counted(len(paths), "path")}
    return (
        plan,
        plan.tables(asked, runtime),
        [Note("table-features", template, **facts, kept=len(plan.features)), *notes],
    )


def _sample(labels: LabelSupervision) -> Array:
    """Return the training examples to choose by. A rare class gets up to a third of them."""
    order = np.random.default_rng(0).permutation(len(labels.train))
    if (is_rare := labels.rare_class()) is not None:
        rare = order[is_rare[order]][: _MOST_TO_CHOOSE_BY // 3]
        order = np.append(rare, order[~is_rare[order]])
    return np.sort(order[:_MOST_TO_CHOOSE_BY])


def _rules(
    features: list[Feature], roles: dict[int, RuleRole], columns: list[Array], targets: Array
) -> dict[str, Rule]:
    """Return for each simple rule the candidate that goes best with the labels."""
    groups: dict[tuple[Any, ...], list[int]] = {}
    for place, role in roles.items():
        is_by_class = (
            role.is_answer and targets.shape[1] > 2 and features[place].statistic == "mean"
        )
        own = features[place]._replace(channel=0) if is_by_class else features[place]
        groups.setdefault((role, own), []).append(place)

    def standard(matrix: Array) -> Array:
        ranks = pl.DataFrame(matrix, nan_to_null=True).select(pl.all().rank()).to_numpy()
        centred = np.nan_to_num(ranks - np.nanmean(ranks, axis=0))
        return np.asarray(centred / np.linalg.norm(centred, axis=0).clip(1e-9))

    truth, best = standard(targets), dict[str, tuple[float, Rule]]()
    for (role, _), places in groups.items():
        ranks = standard(np.column_stack([columns[place] for place in places]))
        fit = float(np.square(ranks.T @ truth).max(axis=0).sum())
        if fit > best.get(role.name, (-1,))[0]:
            best[role.name] = fit, Rule(places, role.is_answer)
    return {name: rule for name, (_, rule) in best.items()}


def _by_use(
    columns: list[Array], labels: Array, supervision: LabelSupervision, runtime: Runtime
) -> Array:
    """Return the columns' places, the most useful first.

    Random trees quickly find the promising ones, but share the gain out among any that are alike.
    Trees that search then favour one of each kind.
    """
    objective = supervision.target.boosting_objective | {"bin_construct_sample_cnt": 3000}
    quiet, order = replace(runtime.unheard(), deadline=None), np.arange(len(columns))
    for chooser, count in ((_RANDOM_TREES, len(order)), (_SEARCHING_TREES, _PROMISING)):
        table = np.array([columns[place] for place in order[:count]]).T
        rounds = max(chooser.rounds // objective.get("num_class", 1), chooser.rounds // 10)
        examples = table, labels.reshape(len(labels), -1)[:, 0], None
        gains = column_gains(chooser.boost(objective, examples, rounds, 0, quiet)[0], len(table.T))
        order[:count] = order[np.argsort(-gains, kind="stable")]
    return order


def _sequences(plan: Plan) -> list[Path]:
    """Return the entity's own paths through time that did best, each with its best channels."""
    best: dict[int, list[int]] = {}
    for feature in plan.features:
        path = plan.paths[feature.path]
        if isinstance(path, Totals) and path.turns and not path.start:
            own = best.setdefault(feature.path, [])
            own += [feature.channel] * (feature.channel not in (-1, *own))
    return [
        replace(
            plan.paths[number],
            channels=[plan.paths[number].channels[c] for c in own[:_SEQUENCE_CHANNELS]],
        )
        for number, own in list(best.items())[:_SEQUENCES]
    ]
