"""Weekend days that are worked in exchange for days off: gaps in the history, and working days in the forecast.

No factor could do that: a weekend may be zero, and a model may know nothing of weekends.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from forecastlab.data.caching import per_panel
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.special_days.holidays import HolidayDays, regions_of, worked_steps
from forecastlab.data.task import Task
from forecastlab.data.time.clock import DAY

_WORKING_DAYS_WITHIN = 12  # days; enough to reach across the longest break
_WEEKENDS_WITHIN = 21


@dataclass(frozen=True, eq=False)
class WorkedDays:
    """In its methods, `panel` says whose holidays each series keeps, and `plain` is that panel without effects."""

    share: np.ndarray  # [series]: how far such a day goes from a weekend's level to a working day's

    @staticmethod
    def learn(panel: Panel, plain: Panel, task: Task) -> "WorkedDays":
        """By least squares, with a prior of one more worked day that was fully like a working day."""
        moved, whole_way, steps = np.zeros((3, panel.series))
        for group in _groups(panel, task.horizon):
            target = plain.target[: task.train_end, group.series]
            target[: task.train_start] = np.nan
            for row in np.flatnonzero(group.worked[: len(target)]).tolist():
                working = _mean_of_rows(target, *group.like_working_steps(row))
                weekend = _mean_of_rows(target, *group.like_weekend_steps(row))
                product = (working - weekend) * (target[row] - weekend)
                known = ~np.isnan(product)
                moved[group.series] += np.where(known, product, 0)
                whole_way[group.series] += np.where(known, (working - weekend) ** 2, 0)
                steps[group.series] += known
        days = np.maximum(steps * panel.clock.seconds / DAY, 1)
        prior = whole_way / days + 1e-300
        return WorkedDays(((moved + prior) / (whole_way + prior)).clip(0, 1))

    def without(self, panel: Panel, plain: Panel) -> Panel:
        return _with_gaps(panel, plain)

    def added(self, forecast: Forecast, panel: Panel, plain: Callable[[], Panel], origins: np.ndarray) -> Forecast:
        """Each such step moves to the forecast of the working days near it or, if it has none, to the latest ones."""
        horizon = forecast.mean.shape[1]
        due = [
            (group, row, places)
            for group in _groups(panel, horizon)
            for row in np.flatnonzero(group.worked).tolist()
            if len(places := np.flatnonzero((origins <= row) & (row < origins + horizon)))
        ]
        if not due:
            return forecast
        history, arrays = plain().target, {name: values.astype(float) for name, values in forecast.arrays.items()}
        for group, row, places in due:
            cells = places[:, None], row - origins[places, None], group.series
            for name in arrays.keys() - {"quantiles"}:
                working = _working_level(forecast.arrays[name], history, origins, places, group, row)
                arrays[name][cells] += self.share[group.series] * np.nan_to_num(working - arrays[name][cells])
            if "quantiles" in arrays:
                arrays["quantiles"][cells] = np.nan  # the model's own are a weekend's; these are left to calibration
        return forecast.with_arrays(arrays)

    def of_typical_series(self, panel: Panel) -> "WorkedDays":
        return WorkedDays(np.full(panel.series, np.median(self.share)))


@lru_cache(maxsize=1)  # other caches know a panel by its identity
def _with_gaps(panel: Panel, plain: Panel) -> Panel:
    # A series must not start later for a model than it does in the data.
    hidden = worked_steps(panel) & (np.arange(panel.rows)[:, None] > plain.first_observed)
    return replace(plain, target=np.where(hidden, np.nan, plain.target)) if hidden.any() else plain


@dataclass(frozen=True, eq=False)
class _Group:
    """Series with the same region and dates. The other arrays are [time + horizon]."""

    series: np.ndarray
    day: np.ndarray  # counted from any one
    time_of_day: np.ndarray
    worked: np.ndarray
    working: np.ndarray  # an ordinary working day
    weekend: np.ndarray  # an ordinary weekend day

    def like_working_steps(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows at the same time on working days near it, and their weights."""
        return self._near(row, self.working, _WORKING_DAYS_WITHIN)

    def like_weekend_steps(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        return self._near(row, self.weekend & (self.day % 7 == self.day[row] % 7), _WEEKENDS_WITHIN)

    def _near(self, row: int, usable: np.ndarray, within: int) -> tuple[np.ndarray, np.ndarray]:
        apart = abs(self.day - self.day[row])
        rows = np.flatnonzero(usable & (apart <= within) & (self.time_of_day == self.time_of_day[row]))
        return rows, 1 / apart[rows]


@per_panel
def _groups(panel: Panel, horizon: int) -> list[_Group]:
    """Those that meet a worked day."""
    offsets, groups = np.broadcast_to(panel.clock.offsets, panel.series), []
    meets_one = np.asarray(worked_steps(panel, horizon).any(axis=0))
    for region, series in regions_of(panel).items():
        series = series[meets_one[series]]
        for offset in np.unique(offsets[series]).tolist():
            local = panel.clock.dates(offset, offset + panel.rows + horizon).tz_localize(None).to_numpy()
            dates = local.astype("datetime64[D]")
            days = HolidayDays.around(region, dates)
            day = (dates - days.first).astype(int)
            ordinary = ~days.holiday & ~days.worked
            flags = days.worked[day], (ordinary & ~days.weekend)[day], (ordinary & days.weekend)[day]
            groups.append(_Group(series[offsets[series] == offset], day, local - dates, *flags))
    return groups


def _working_level(
    forecast: np.ndarray, history: np.ndarray, origins: np.ndarray, places: np.ndarray, group: _Group, row: int
) -> np.ndarray:
    """[place, series], from the `places` of forecast [origin, step, series] and the rows before their origins."""
    ahead, before = _WeightedMean(len(places), len(group.series)), _WeightedMean(len(places), len(group.series))
    for other, weight in zip(*group.like_working_steps(row), strict=True):
        step = other - origins[places, None]
        within = step.clip(0, forecast.shape[1] - 1)
        ahead.add(forecast[places[:, None], within, group.series], weight * (step == within))
        if other < len(history):
            before.add(history[other, group.series], weight * (step < 0))
    return np.where(np.isnan(ahead.value), before.value, ahead.value)


def _mean_of_rows(values: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[series], of those rows that `values` has."""
    mean = _WeightedMean(values.shape[1])
    for row, weight in zip(rows, weights, strict=True):
        if row < len(values):
            mean.add(values[row], weight)
    return mean.value


class _WeightedMean:
    """It skips NaN, and is NaN where nothing was added."""

    def __init__(self, *shape: int) -> None:
        self._total, self._weight = np.zeros(shape), np.zeros(shape)

    def add(self, values: np.ndarray, weight: np.ndarray | float) -> None:
        self._total += weight * np.nan_to_num(values)
        self._weight += weight * ~np.isnan(values)

    @property
    def value(self) -> np.ndarray:
        return np.asarray(self._total / np.where(self._weight > 0, self._weight, np.nan))
