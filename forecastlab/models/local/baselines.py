"""The simple forecasts that every other model has to beat."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from forecastlab.data.blocks import by_blocks, series_blocks
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel, forward_fill
from forecastlab.data.scaling import Scaler
from forecastlab.data.summary import named
from forecastlab.data.task import Rows, Task
from forecastlab.data.time.clock import DAY, WEEK
from forecastlab.errors import Unsuitable
from forecastlab.features.calendar import DAY_TYPES, day_type
from forecastlab.messages.base import to_stored
from forecastlab.messages.models import NoDayTypes, NoSeason, PeriodNotInRows, SeasonRunAlready, ShorterThanSeason
from forecastlab.models.base import Context, Solved, State


class Baseline(Solved):
    traits = replace(Solved.traits, baseline=True, new_series="fitted anew")


@dataclass(frozen=True)
class Zero(Baseline):
    traits = replace(Baseline.traits, per_series=False, adjusted=False)

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        # It is the median of sparse sales. Taken for their mean, it would lower every total of a blend.
        is_median = task.rolling or not task.wants_mean
        return Forecast(np.zeros((len(origins), task.horizon, panel.series)), is_median=is_median)


@dataclass(frozen=True)
class Persistence(Baseline):
    """The last observed value, however old."""

    traits = replace(Baseline.traits, per_series=False)

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        return Forecast(np.repeat(panel.last_values(origins)[:, None], task.horizon, axis=1))


@dataclass(frozen=True)
class _Seasonal(Baseline):
    season: Rows | Literal["day", "week"] | None = None  # None: the task's

    def period(self, panel: Panel, task: Task) -> int:
        if not isinstance(self.season, str):
            return self.season or task.season
        rows = panel.clock.rows_in({"day": DAY, "week": WEEK}[self.season])
        if rows is None:
            raise Unsuitable(PeriodNotInRows(self.season))
        return rows

    def check(self, panel: Panel, task: Task) -> None:
        self.period(panel, task)

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        period = self.period(panel, task)
        if period == 1:
            raise Unsuitable(NoSeason())
        if isinstance(self.season, str) and period == task.season:
            raise Unsuitable(SeasonRunAlready(self.season))


@dataclass(frozen=True)
class SeasonalNaive(_Seasonal):
    """The last value observed in the same phase, or the last value of all where that phase has none."""

    traits = replace(Baseline.traits, per_series=False)

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        short = panel.observed[: task.train_end].sum(axis=0) < self.period(panel, task)
        notes = [to_stored(ShorterThanSeason(named(panel, short)))] if short.any() else []
        return State(facts={"notes": notes})

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        period = min(self.period(panel, task), panel.rows + task.horizon)
        rows = origins[:, None] + np.arange(task.horizon) % period  # each one season too late
        mean = panel.target[np.maximum(rows - period, 0)]
        mean[rows < period] = np.nan
        gappy = np.flatnonzero((np.isnan(mean).any(axis=1) & (panel.first_observed < origins[:, None])).any(axis=0))
        for block in series_blocks(panel.rows, len(gappy)) if len(gappy) else ():
            series = gappy[block]
            # A blank season in front, and whole seasons in all, so that a reshape lines the phases up.
            padded = np.pad(panel.target[:, series], ((period, -panel.rows % period), (0, 0)), constant_values=np.nan)
            mean[..., series] = forward_fill(padded.reshape(-1, period * len(series))).reshape(-1, len(series))[rows]
        np.copyto(mean, panel.last_values(origins)[:, None], where=np.isnan(mean))
        return Forecast(mean)


class _PhaseMean(Baseline):
    """Each series' training mean by phase. A phase that training never saw gets the series' mean."""

    @abstractmethod
    def phases(self, panel: Panel, task: Task, rows: np.ndarray) -> tuple[np.ndarray, int]:
        """The phase of rows [...] as [..., series or 1], and the number of phases."""

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        values = task.training_rows(panel)
        phase, count = self.phases(panel, task, np.arange(task.train_start, task.train_end))

        def means(values: np.ndarray, phase: np.ndarray) -> np.ndarray:
            observed, series = ~np.isnan(values), values.shape[1]
            cell = (phase * series + np.arange(series))[observed]
            total = np.bincount(cell, values[observed], count * series).reshape(count, -1)
            seen = np.bincount(cell, None, count * series).reshape(count, -1)
            return np.where(seen > 0, total / np.maximum(seen, 1), Scaler.fit(values).mean)

        return State({"means": by_blocks(means, values, phase)})

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        phase, _ = self.phases(panel, task, origins[:, None] + np.arange(task.horizon))
        return Forecast(state.arrays["means"][phase, np.arange(panel.series)])


@dataclass(frozen=True)
class TrainMean(_PhaseMean):
    def phases(self, panel: Panel, task: Task, rows: np.ndarray) -> tuple[np.ndarray, int]:
        return np.zeros((*rows.shape, 1), np.int64), 1


@dataclass(frozen=True)
class SeasonalMean(_Seasonal, _PhaseMean):
    def phases(self, panel: Panel, task: Task, rows: np.ndarray) -> tuple[np.ndarray, int]:
        period = self.period(panel, task)
        return panel.clock.steps(rows) % period, period


@dataclass(frozen=True)
class DaytypeMean(_PhaseMean):
    """By time of day on weekdays, on Saturdays and on Sundays."""

    def check(self, panel: Panel, task: Task) -> None:
        if not panel.clock.dated or panel.clock.seconds >= WEEK:
            raise Unsuitable(NoDayTypes())

    def phases(self, panel: Panel, task: Task, rows: np.ndarray) -> tuple[np.ndarray, int]:
        steps = panel.clock.steps(rows)
        low = int(steps.min())
        dates = panel.clock.dates(low, int(steps.max()) + 1)
        slots = min(panel.clock.rows_in(DAY) or 1, 24 * 60)
        slot = np.asarray(dates.hour * 60 + dates.minute) * slots // (24 * 60)
        return (day_type(dates) * slots + slot)[steps - low], DAY_TYPES * slots
