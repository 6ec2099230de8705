"""How far a model was wrong about the earlier examples at each end of an example."""

import numpy as np

from seesaw.arrays import Array
from seesaw.data.events import EventIndex
from seesaw.features.log import Log
from seesaw.features.view import View

_LATEST = (2, 10, None)  # how many cases each mean takes; None is all of them
_PRIOR_EXAMPLES = 2.0  # with no error, towards which a mean of few is drawn


def earlier_residuals(view: View, residuals: Array) -> Array:
    """Return examples x outputs x terms, given the residuals, with NaN where there is no label.

    A term is a mean over the latest examples that go out of one end, or that come into it. Without
    times, it is a mean over all such examples but this one.
    """
    log, count = Log.of(view), len(residuals)
    examples, is_of_edges = log.examples(np.arange(count)), view.level == "edges"
    own_cutoffs = examples.cutoffs[np.argsort(examples.rows)]
    carried = log.edges if is_of_edges else log.others
    events = np.flatnonzero(~np.isnan(residuals[carried, 0]))
    known_from = np.zeros(len(events))
    if view.is_timed:
        known_from = np.maximum(log.times[events], log.label_times(carried[events]))
    index = EventIndex(log.keys[events], known_from)
    values = residuals[carried[events[index.rows]]]
    sums = np.vstack([np.zeros(residuals.shape[1]), values.cumsum(axis=0, dtype=float)])
    cutoffs, terms = own_cutoffs if view.is_timed else np.ones(count), []
    for ends in view.ends.T if is_of_edges else [np.arange(count)]:
        for way in (0, 1):
            first, last = index.before(2 * ends + way, cutoffs)
            for latest in _LATEST if view.is_timed else (None,):
                start = first if latest is None else np.maximum(first, last - latest)
                total, taken = sums[last] - sums[start], last - start
                if not view.is_timed:
                    is_own = (ends == view.ends[:, way]) & ~np.isnan(residuals[:, 0])
                    total, taken = total - np.where(is_own[:, None], residuals, 0), taken - is_own
                terms.append((total / (taken[:, None] + _PRIOR_EXAMPLES)).astype(np.float32))
    return np.stack(terms, axis=2)
