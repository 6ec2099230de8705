"""The examples of a forecast, which see how the same question came out in earlier periods."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.data.examples.rows import RowExamples
from seesaw.data.questions.forecast import Forecast
from seesaw.data.times import DAY, MEAN_YEAR, Span
from seesaw.kernels.cutoffs import is_known

_LAGS, _SHOWN = 8, 4
_LAST, _MEAN = "in the last period", "in its usual period"
_SEASONAL, _YEAR = "in the last period, plus the change a year ago", 364 * DAY
_LEAST_FOR_SEASONS = 1.25 * _YEAR  # so that validation has a year before it
_USUAL = "in the last period and in its usual one"


@dataclass(frozen=True, eq=False)
class ForecastExamples(RowExamples):
    @cached_property
    def question(self) -> Forecast:
        return Forecast.parse(str(self.asking.forecast), self.database, self.entity)

    @property
    def question_reads(self) -> list[tuple[str, list[str]]]:
        known = self.question.measure.as_history()
        found = [(each.table, each.chain) for each in known.aggregates.values()] if known else []
        formulas = known.formulas if known else []
        return found + [(f.table, [*n.via, n.column]) for f in formulas for n in f.named]

    @property
    def rules(self) -> dict[str, list[str]]:
        title, has_seasons = self.question.title, self.question.duration > _LEAST_FOR_SEASONS
        return {
            "last-year": [f"{title} {_SEASONAL}", f"{title} a year ago"] if has_seasons else [],
            "last-period": [f"{title} {_LAST}"],
            "own-mean": [f"{title} {_MEAN}", f"{title} on average in 4 periods"],
            "recency": [self._recency],
            "scale": [f"{title} {_USUAL}"],
        }

    @property
    def _recency(self) -> str:
        main = self.question.main
        return f"time since the last in {main.table}" + (" that counts" if main.conditions else "")

    @cached_property
    def cells(self) -> pl.DataFrame:
        if (measure := self.question.measure.as_history()) is None:
            return pl.DataFrame()
        codes, now, span, title = self.codes, self.cutoffs, self.asking.span, self.question.title
        main = next(each for each in measure.aggregates.values() if each.function != "last")
        adds_up = measure.only_aggregate is not None and main.adds_up
        born = np.full(len(self.database.keys(self.entity)) + 1, np.inf)
        np.minimum.at(born, *(each[main.placed[0] >= 0] for each in main.placed))
        opening, born = born.min(), born[codes]

        def over(starts: Array, ends: Array) -> Array:
            """Return it for one period. One that began before the data did is scaled to a whole."""
            values = measure.values(codes, starts, ends).cast(pl.Float64, strict=False).to_numpy()
            covered = np.clip((ends - opening) / (ends - starts), 1 / 4, 1) if adds_up else 1
            return np.where(is_known(born, ends), values / covered, np.nan)

        starts = [span.after(now, -back) for back in range(_LAGS + 1)]
        lags = np.ma.masked_invalid([over(start, end) for end, start in pairwise(starts)])
        found = {_LAST: lags[0].filled(0 if adds_up else np.nan)}
        found |= {f"{back + 1} periods ago": lags[back] for back in range(1, _SHOWN)}
        found |= {f"on average in {n} periods": lags[:n].mean(axis=0) for n in (2, 4, _LAGS)}
        found["at the median of its periods"] = (
            pl.Series(lags.filled(np.nan).T)
            .arr.eval(pl.element().fill_nan(None))
            .arr.median()
            .to_numpy()
        )
        found["being above 0, as a share of its periods"] = (lags > 0).mean(axis=0)
        for name, share in (("half", 1 / 2), ("quarter", 1 / 4)):
            found[f"in the last {name} of a period"] = over(now - share * span.length, now)
        if self.database.has_dates and span.length < MEAN_YEAR / 2:
            year = Span(MEAN_YEAR, 12) if span.months else Span(_YEAR)  # keeping the weekday
            found["a year ago"] = ago = over(then := year.after(now, -1), span.after(then))
            before = over(span.after(then, -1), then)
            # A period that the data only partly covers says nothing of the season.
            change = np.where(is_known(opening - DAY, span.after(then, -1)), ago - before, np.nan)
            found[_SEASONAL] = found[_LAST] + np.nan_to_num(change)
            found["a year ago, against the period before"] = np.divide(
                change, np.abs(ago) + np.abs(before), where=np.abs(change) > 0, out=change.copy()
            )
        found[_MEAN] = lags.mean(axis=0)
        if adds_up:
            whole = measure.values(codes, np.full(len(now), -np.inf), now).to_numpy()
            least = np.clip((now - opening) / span.length, 1 / 4, 1)
            found[_MEAN] = whole / np.maximum((now - born) / span.length, least)
            found[_USUAL] = (found[_LAST] + found[_MEAN]) / 2
        columns = {f"{title} {name}": np.ma.filled(own, np.nan) for name, own in found.items()}
        index = main.events[0]
        latest = np.append(index.times, np.nan)[index.last(codes, now, 1)[:, 0]]
        columns[self._recency] = now - latest
        return pl.DataFrame(columns).cast(pl.Float32)
