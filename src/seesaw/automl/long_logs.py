"""Comparing methods on a sample of a log that is too long for memory."""

from dataclasses import replace
from typing import cast

import numpy as np

from seesaw.data.times import are_dates
from seesaw.engine.long_logs import LongHistory
from seesaw.engine.setup import Setup
from seesaw.errors import SeesawError
from seesaw.features.view import View
from seesaw.method.history import HistoryFeatures, plan_of_totals
from seesaw.notes import Message
from seesaw.tasks.base import Task
from seesaw.tasks.label_target import LabelSupervision


def require_fit(task: Task, backtest: int | None) -> None:
    """The history is totalled once, and so with the labels of one split."""
    if backtest or not task.is_in_order:
        template = (
            "This log is too long for `memory`, so it takes no `backtest`, and a split must be in "
            "the order of time. Leave that out, or allow more memory."
        )
        raise SeesawError(Message(template))


def with_past(history: LongHistory, task: Task, setup: Setup) -> Setup:
    """Return the setup whose examples have their history in the whole log."""
    history.deal(setup.preprocessing)
    until = cast(float, task.until)
    unit, windows = history.windows(HistoryFeatures.windows, until)
    labels = cast(LabelSupervision, task.supervision)
    plan = plan_of_totals(labels, unit, windows, are_dates(np.array([until])))
    history.total(plan | {"is_local": np.array([True])})
    view = replace(cast(View, setup.data.view), past=history.of_sample())
    return replace(setup, data=replace(setup.data, view=view))
