"""Fine-tuning within a comparison: its share of the time, and what each of its stages added."""

import math
from dataclasses import replace

from seesaw.automl.evaluation import FAILURES, Evaluator
from seesaw.automl.leaderboard import Entry, Leaderboard, Stage, Status
from seesaw.errors import first_line
from seesaw.method.smoothing import with_tuned
from seesaw.method.tuned import tuning_of
from seesaw.nn.settings import AUTO
from seesaw.settings import Settings

_SLACK = 0.75  # of the time; the rest is for probes, validation and the network
_LEAST_EPOCHS = 0.3  # with less work than this, a stage would not repay its encoding
_HEADS = 4
_SWEEPS = 2  # further passes that messages inside the encoder take, about


def share_between_seeds(evaluator: Evaluator, entry: Entry) -> None:
    """Have the encoder tuned once, as that costs many times what the rest of a seed does."""
    tuning = tuning_of(entry.method)
    if tuning and tuning.encoder.stage_budgets and tuning.encoder.stages.tune_seed == AUTO:
        change(entry, {"tune_seed": evaluator.seeds[0]})


def pace(evaluator: Evaluator, board: Leaderboard, entry: Entry, seconds: float) -> bool:
    """Fit the entry's fine-tuning to so many seconds. If it can't be, the entry says why."""
    from seesaw.method.schedule import Costs

    share_between_seeds(evaluator, entry)
    tuning, raw = tuning_of(entry.method), evaluator.setup.data.raw
    assert tuning is not None and raw is not None
    runtime, stage_budgets = evaluator.trainer.runtime, tuning.stage_budgets
    if tuning.encoder.stages.work == AUTO and stage_budgets:
        try:
            encoded = tuning.encoder.encoded(raw, runtime)
            costs = Costs(encoded.backbone, encoded.items, tuning.encoder.stages)
            speed = costs.speed(runtime)
        except FAILURES as error:
            entry.excuse(Status.FAILED, first_line(error))
            return False
        # Every node is encoded after each stage, and at the start unless this run has done that.
        # The cache is not asked, so that a run which is started again makes the same schedule.
        done = {name or raw.backbone for each in board.ranked() for name in each.method.backbones}
        is_encoded = (tuning.encoder.stages.backbone or raw.backbone) in done
        sweeps = _SWEEPS if tuning.passes_messages else 0
        passes = (len(stage_budgets) + (not is_encoded) + sweeps) * costs.of_pass()
        shares = sum(stage_budget.share for stage_budget in stage_budgets)
        least = _LEAST_EPOCHS * costs.of_epoch(1, costs.backbone.spans[-1], reads_cache=False)
        if (work := (_SLACK * seconds * speed - passes) / shares) < least:
            needed = (passes + shares * least) / speed / _SLACK
            entry.excuse(Status.SKIPPED, f"it would take at least {needed:.0f} s")
            return False
        # In coarse steps, so that a run which is started again arrives at the same work.
        work = float(f"{2 ** (math.floor(4 * math.log2(work)) / 4):.3g}")
        stage_schedule = costs.stage_schedule(AUTO, stage_budgets[0], work)
        weights = costs.backbone.trainable(stage_schedule.blocks).parameters()
        if excess := evaluator.excess(sum(weight.numel() for weight in weights)):
            entry.excuse(Status.SKIPPED, excess)
            return False
        change(entry, {"work": work})
    return True


def change(entry: Entry, settings: Settings) -> None:
    entry.method = entry.method.with_settings(settings)
    entry.settings = entry.settings | dict(settings)


def leaders_with_tuned_encoder(evaluator: Evaluator, board: Leaderboard) -> list[Entry]:
    """Return new entries: the best methods that read attributes, each with a tuned encoder."""
    suited = (
        entry
        for entry in board.complete()
        if entry.traits.reads_matrix and not (entry.traits.reads_raw or entry.traits.is_own)
    )
    entries = []
    for leader in list(suited)[:_HEADS]:
        # The leader's settings were not chosen for these vectors, so they are searched anew.
        space = leader.method.search_space
        method = replace(with_tuned(leader.method), search_space=space)
        name, title = f"{leader.name}:tuned=true", f"tuned {leader.title}"
        entries.append(evaluator.entry(name, method, dict(leader.settings), title))
    return evaluator.runnable(entries)


def best_tuned(board: Leaderboard) -> Entry | None:
    return next((entry for entry in board.complete() if entry.stages), None)


def ablation_seconds(board: Leaderboard) -> float:
    entry = best_tuned(board)
    return entry.repeat_seconds * len(entry.trials) * len({*entry.kept_stages}) if entry else 0.0


def ablate_stages(evaluator: Evaluator, board: Leaderboard, deadline: float | None = None) -> None:
    """Set the board's `stages`, by taking them off the best fine-tuned method, the last first.

    The stages that remain are in the cache, so only the network is trained again.
    """
    if (entry := best_tuned(board)) is None:
        return
    tuning, upper = tuning_of(entry.method), entry
    assert tuning is not None
    method = entry.method
    for title, switch in reversed(tuning.stage_switches.items()):
        method = method.with_settings(switch)
        if title not in entry.kept_stages:
            if title in entry.stages:
                board.stages.insert(0, Stage(title, entry, None))
            continue
        twin = evaluator.entry(entry.name, method)
        is_whole = all(evaluator.add_seed(twin, deadline) for _ in entry.trials)
        is_measured = is_whole and twin.status is upper.status is Status.OK
        board.stages.insert(0, Stage(title, entry, (upper, twin) if is_measured else None))
        upper = twin
