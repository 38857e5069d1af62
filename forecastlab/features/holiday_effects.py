"""Take the holidays out of the history that a model sees, and put them into its forecast."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from forecastlab.data.caching import per_panel
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.special_days.holidays import regions_of, worked_steps
from forecastlab.data.task import Task
from forecastlab.data.time.clock import DAY, WEEK
from forecastlab.features.holidays import HolidayFeature, Periods

_LEAST_CUSHION = 0.1  # of the level; it is added before the logarithm, so that a closed day is not minus infinity
_CLOSED = 0.25  # a step with a lower factor says too little of ordinary demand, and becomes a gap
_LEAST_EFFECT, _MOST_FACTOR = 0.002, 30.0


@dataclass(frozen=True, eq=False)
class HolidayEffects:
    """A series that was never negative is multiplied by a factor, and any other is shifted."""

    names: tuple[HolidayFeature, ...]
    labelled_by_end: bool  # a week's date is its last day
    effects: np.ndarray  # [feature, series, part of the day]: small ones are shares of the level, or of `unit`
    cushion: np.ndarray  # [series, part of the day], as a share of the level
    unit: np.ndarray  # [series]: of a shift; 0 where it is multiplied
    counts: np.ndarray  # [series]: its values are whole numbers, and stay so
    as_listed: bool = False  # it knows substitute days by the package's own names: see `HolidayDays.around`

    @staticmethod
    def learn(panel: Panel, task: Task) -> "HolidayEffects":
        return _learn(panel, task.train_start, task.train_end)

    def without(self, panel: Panel, horizon: int) -> Panel:
        """The panel as it would have been with no holidays."""
        return _applied(self, panel, horizon)[0]

    def added(self, forecast: Forecast, panel: Panel, origins: np.ndarray) -> Forecast:
        """To a forecast from `without(panel)`."""
        horizon = forecast.mean.shape[1]
        change = _applied(self, panel, horizon)[1][origins[:, None] + np.arange(horizon)]
        if not panel.holidays_ahead:
            change[origins >= panel.rows] = 0
        return forecast.rescaled(np.where(self.unit > 0, 1, 1 + change), self.unit * change)

    def of_typical_series(self, panel: Panel) -> "HolidayEffects":
        """For other series, too young to have met the holidays."""
        multiplied = (self.unit == 0) if (self.unit == 0).any() else slice(None)
        typical = np.median(self.effects[:, multiplied], axis=1, keepdims=True)
        cushion = np.median(self.cushion[multiplied], axis=0, keepdims=True)
        return replace(
            self,
            effects=typical * (panel.first_negative >= panel.rows)[:, None],
            cushion=cushion.repeat(panel.series, axis=0),
            unit=np.zeros(panel.series),
            counts=panel.first_fractional >= panel.rows,
        )


@lru_cache(maxsize=1)
def _applied(holidays: HolidayEffects, panel: Panel, horizon: int) -> tuple[Panel, np.ndarray]:
    """The panel without holidays, and their change [time + horizon, series] as a share of the level or the unit."""
    rows = np.arange(panel.rows + horizon)
    periods = Periods.of(panel.clock, len(rows), holidays.labelled_by_end)
    change = np.zeros((len(rows), panel.series), np.float32)
    for region, series in regions_of(panel).items():
        features, absent = periods.features(region, holidays.as_listed), np.zeros(len(periods.lengths))
        table = np.array([features.get(name, absent) for name in holidays.names], np.float32).reshape(-1, len(absent))
        effect = np.tensordot(table, holidays.effects[:, series], (0, 0))  # [period, series, part]
        stretch = (1 + holidays.cushion[series]).astype(np.float32)
        share = (stretch * np.expm1(np.minimum(effect / stretch, 10))).clip(-1, _MOST_FACTOR)
        effect = np.where(holidays.unit[series, None] > 0, effect, share)
        change[:, series] = effect.ravel()[periods.cells(panel.clock, rows, series)]
    change[abs(change) < _LEAST_EFFECT] = 0

    past = change[: panel.rows].astype(float)
    divided = panel.target / np.where(1 + past < _CLOSED, np.nan, 1 + past)
    target = np.where(holidays.unit > 0, panel.target - holidays.unit * past, divided)
    target = np.where(holidays.counts & (panel.target == panel.target.round()), target.round(), target)
    # A series must not start later for a model than it does in the data.
    first = np.minimum(panel.first_observed, panel.rows - 1), np.arange(panel.series)
    target[first] = np.where(np.isnan(target[first]), panel.target[first], target[first])
    return replace(panel, target=target, holidays=()), change


@per_panel
def _learn(panel: Panel, start: int, end: int) -> HolidayEffects:
    weeks = 2 * DAY <= panel.clock.seconds <= 4 * WEEK
    fits = [_fit(panel, start, end, labelled_by_end) for labelled_by_end in ((False, True) if weeks else (False,))]
    return min(fits, key=lambda fit: fit[0])[1]


def _fit(panel: Panel, start: int, end: int, labelled_by_end: bool) -> tuple[float, HolidayEffects]:
    """Also returns how much is left unexplained."""
    from forecastlab.features.holiday_regression import against_neighbours, regress  # SciPy is slow to import

    clock, periods = panel.clock, Periods.of(panel.clock, end, labelled_by_end)
    effects: dict[HolidayFeature, np.ndarray] = {}
    cushion, unit, unexplained = np.zeros((panel.series, periods.parts)), np.zeros(panel.series), 0.0
    for region, series in regions_of(panel).items():
        values = _by_period(panel, periods, np.arange(start, end), series)  # [period, series, part]
        signed = panel.first_negative[series] < end
        level, noise = _mean(abs(values)), _mean(abs(against_neighbours(values.reshape(len(values), -1), clock)))
        level, noise = np.where(level > 0, level, np.inf), noise.reshape(level.shape)
        cushion[series] = np.maximum(_LEAST_CUSHION, 2 * (noise / level) ** 2)
        unit[series] = signed * (10 * noise.mean(axis=1) + 1e-12)
        logarithm = (1 + cushion[series]) * np.log(abs(values) / level + cushion[series])
        scaled = np.where(signed[:, None], values / np.where(signed, unit[series], 1)[:, None], logarithm)
        scaled[:, (noise == 0) & ~signed[:, None]] = np.nan  # one that never varies would outweigh the others

        features = {name: column for name, column in periods.features(region).items() if column.any()}
        if not features:
            continue
        fit = regress(
            against_neighbours(np.stack(list(features.values()), axis=1), clock),
            [feature.kind for feature in features],
            against_neighbours(scaled.reshape(len(scaled), -1), clock),
        )
        unexplained += fit.unexplained * len(series)
        for name, effect in zip(features, fit.effects, strict=True):
            effects.setdefault(name, np.zeros(cushion.shape, np.float32))[series] = effect.reshape(len(series), -1)
    table = np.array(list(effects.values()), np.float32).reshape(len(effects), *cushion.shape)
    counts = panel.first_fractional >= end
    return unexplained, HolidayEffects(tuple(effects), labelled_by_end, table, cushion, unit, counts)


def _by_period(panel: Panel, periods: Periods, rows: np.ndarray, series: np.ndarray) -> np.ndarray:
    """[period, series, part]: the mean of those rows' values, or NaN. Worked weekend days are left out."""
    shape = (len(periods.lengths), len(series), periods.parts)
    cells, block = periods.cells(panel.clock, rows, series).ravel(), np.ix_(rows, series)
    values = np.where(worked_steps(panel)[block], np.nan, panel.target[block]).ravel()
    total, count = (np.bincount(cells, each, np.prod(shape)) for each in (np.nan_to_num(values), ~np.isnan(values)))
    return (total / np.where(count > 0, count, np.nan)).reshape(shape)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the first axis, and 0 where all are NaN."""
    return np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
