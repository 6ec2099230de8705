"""Totals over the rows of a key that lie in several windows before a time."""

import numpy as np

from seesaw.arrays import Array
from seesaw.kernels.jit import kernel, parallel_kernel, prange

ROWS, TIMES, OLDEST, LONGEST_GAP = range(4)  # what is told of a window's rows
COUNT, SUM, SQUARES, LEAST, MOST = range(5)  # and of each channel in it


@parallel_kernel
def total_windows(
    times: Array,
    values: Array,
    bounds: Array,
    cutoffs: Array,
    windows: tuple[Array, Array, int],
    of_rows: Array,
    of_channels: Array,
    parts: int,
) -> None:
    """Fill queries x windows x 4, and queries x windows x 5 x channels.

    A query's rows lie between its `bounds` in the order of time, and all are before its cutoff.
    `windows` has lengths of time, counts of the latest distinct times, and the most rows to read.
    """
    for part in prange(parts):
        for first in range(64 * np.int64(part), len(cutoffs), 64 * parts):
            own = slice(first, first + 64)
            _total(
                times, values, bounds[own], cutoffs[own], windows, of_rows[own], of_channels[own]
            )


@kernel
def _total(
    times: Array,
    values: Array,
    bounds: Array,
    cutoffs: Array,
    windows: tuple[Array, Array, int],
    of_rows: Array,
    of_channels: Array,
) -> None:
    spans, turns, most = windows
    totals = np.empty((5, values.shape[1]))
    counts, sums, squares, lows, highs = totals[0], totals[1], totals[2], totals[3], totals[4]
    for query in range(len(cutoffs)):
        first, end, now = bounds[query, 0], bounds[query, 1], cutoffs[query]
        totals[:3], lows[:], highs[:] = 0, np.inf, -np.inf
        row, span, turn, seen, gap = end, 0, 0, 0, 0.0
        while span < len(spans) or turn < len(turns):
            is_over = row == first or end - row >= most
            is_new = is_over or row == end or times[row - 1] < times[row]
            if span < len(spans) and (is_over or times[row - 1] < now - spans[span]):
                window, span = span, span + 1
                start = (
                    first + np.searchsorted(times[first:row], now - spans[window])
                    if is_over
                    else row
                )
            elif turn < len(turns) and (is_over or (is_new and seen == turns[turn])):
                window, turn, start = len(spans) + turn, turn + 1, row
            else:
                row -= 1
                seen += is_new
                gap = max(gap, times[row + 1] - times[row]) if row + 1 < end else 0.0
                cells = values[row]
                for channel in range(len(cells)):
                    value = np.float64(cells[channel])
                    is_there = value == value
                    filled = value if is_there else 0.0
                    counts[channel] += 1.0 if is_there else 0.0
                    sums[channel] += filled
                    squares[channel] += filled * filled
                    lows[channel] = value if value < lows[channel] else lows[channel]
                    highs[channel] = value if value > highs[channel] else highs[channel]
                continue
            # Rows beyond the most are counted, and taken to be like those that were read.
            scale, statistics = (end - start) / max(end - row, 1), of_rows[query, window]
            statistics[ROWS], statistics[TIMES], statistics[LONGEST_GAP] = (
                end - start,
                seen * scale,
                gap,
            )
            statistics[OLDEST] = now - times[start] if start < end else np.nan
            for channel in range(values.shape[1]):
                for total in range(5):
                    of_channels[query, window, total, channel] = totals[total, channel] * (
                        scale if total < LEAST else 1
                    )


@kernel
def raise_to_powers(cells: Array, terms: Array, out: Array) -> None:
    """Fill rows x terms from channels x rows. A term is a channel, and a power up to 2."""
    for row in range(len(out)):
        for term in range(len(terms)):
            value, power = np.float64(cells[terms[term, 0], row]), terms[term, 1]
            raised = 1.0 if power == 0 else value if power == 1 else value * value
            out[row, term] = raised if value == value else 0.0


@kernel
def place_columns(values: Array, places: Array, out: Array) -> None:
    """Set `out[:, places]`, which NumPy does a column at a time and ten times more slowly."""
    for row in range(len(out)):
        for column in range(len(places)):
            out[row, places[column]] = values[row, column]
