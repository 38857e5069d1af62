"""Take the effects of days such as the month's last out of a model's history, and put them into its forecast."""

from dataclasses import dataclass, replace

import numpy as np

from forecastlab.data.caching import derived_panel
from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Panel
from forecastlab.data.special_days.holidays import HolidayDays, on_holiday, regions_of
from forecastlab.data.time.clock import DAY, Clock
from forecastlab.data.time.month_positions import POSITIONS, MonthPosition, on_positions, with_whole_months
from forecastlab.features.adjusting import taken_out, with_target
from forecastlab.features.holidays import Periods
from forecastlab.features.month_regression import MonthFit, choose_positions, fit_positions

_FEWEST_DAYS, _MOST_DAYS = 100, 3 * 365  # the training days that it needs, and the latest ones that it reads
_CELLS_AT_ONCE = 1 << 19  # a larger panel's positions are chosen on a sample of its series


@dataclass(frozen=True, eq=False)
class MonthEffects:
    """Factors or shifts on some positions in the month; in data finer than a day, for each hour."""

    positions: tuple[MonthPosition, ...]
    effects: np.ndarray  # [position, series, part of the day]: shares of the level, or of `unit`
    unit: np.ndarray  # [series, part of the day]: of a shift; 0 where it is multiplied
    counts: np.ndarray  # [series]: its values are whole numbers, and stay so
    never_negative: np.ndarray  # [series]: and stays so

    @staticmethod
    def can_show(clock: Clock, rows: int) -> bool:
        """Whether so many rows of that clock tell the days of several months apart."""
        return clock.dated and clock.seconds < 2 * DAY and rows * clock.seconds >= _FEWEST_DAYS * DAY

    @staticmethod
    def learn(panel: Panel, start: int, end: int) -> "MonthEffects | None":
        """From rows start..end-1. None where no position is shown to matter."""
        rows = np.arange(max(start, end - int(_MOST_DAYS * DAY / panel.clock.seconds)), end)
        days = _Days.of(panel.clock, rows)
        effects, unit = np.zeros((len(POSITIONS), panel.series, days.parts)), np.zeros((panel.series, days.parts))
        for region, series in _regions(panel).items():
            marks = days.marks(POSITIONS, region)
            blocks = [series[block] for block in chunks(len(series), days.count * days.parts, _CELLS_AT_ONCE)]
            chosen = choose_positions(days.means(panel, series[:: len(blocks)]), marks)
            for block in blocks if chosen else ():
                fit = fit_positions(days.means(panel, block), marks[:, chosen])
                effects[np.ix_(np.array(chosen), block)] = fit.effects.reshape(len(chosen), len(block), -1)
                unit[block] = fit.unit.reshape(len(block), -1)
        found = np.flatnonzero(effects.any(axis=(1, 2)))
        if not len(found):
            return None
        positions = tuple(POSITIONS[index] for index in found)
        return MonthEffects(positions, effects[found], unit, panel.first_fractional >= end, panel.first_negative >= end)

    def without(self, panel: Panel) -> Panel:
        """The panel as it would have been if all days of the month were alike."""
        return _without(panel, self)

    def added(self, forecast: Forecast, panel: Panel, origins: np.ndarray) -> Forecast:
        """To a forecast from `without(panel)`."""
        rows = origins[:, None] + np.arange(forecast.mean.shape[1])
        factor, shift = self.at(panel, np.arange(rows.min(), rows.max() + 1))
        return forecast.rescaled(factor[rows - rows.min()], shift[rows - rows.min()])

    def at(self, panel: Panel, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The factor and the shift, each [row, series]."""
        days = _Days.of(panel.clock, rows)
        factor, shift = np.empty((2, len(rows), panel.series))
        for region, series in _regions(panel).items():
            fit = MonthFit(self.effects[:, series].reshape(len(self.positions), -1), self.unit[series].ravel())
            cells = days.cells(series)
            factor[:, series], shift[:, series] = (
                each.take(cells) for each in fit.at(days.marks(self.positions, region))
            )
        return factor, shift

    def of_typical_series(self, panel: Panel) -> "MonthEffects":
        """For other series, too young to show effects of their own. Only a factor carries over to another size."""
        typical = np.median(self.effects * (self.unit == 0), axis=1, keepdims=True)
        never_negative = panel.first_negative >= panel.rows
        return replace(
            self,
            effects=typical * never_negative[:, None],
            unit=np.zeros((panel.series, self.unit.shape[1])),
            counts=panel.first_fractional >= panel.rows,
            never_negative=never_negative,
        )


@derived_panel
def _without(panel: Panel, effects: MonthEffects) -> Panel:
    def adjusted(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        target = taken_out(values, *effects.at(panel, rows))
        return np.where(effects.never_negative & (values >= 0), np.maximum(target, 0), target)

    return with_target(panel, adjusted, effects.counts)


def _regions(panel: Panel) -> dict[str, np.ndarray]:
    """The series that share their working days. A panel without holidays has one region, without a name."""
    return regions_of(panel) if panel.holidays else {"": np.arange(panel.series)}


@dataclass(frozen=True, eq=False)
class _Days:
    """Where some consecutive rows lie in a table [day, series, part of the day] of local dates."""

    rows: np.ndarray
    clock: Clock  # whose row 0 is the first of them
    periods: Periods

    @staticmethod
    def of(clock: Clock, rows: np.ndarray) -> "_Days":
        clock = replace(clock, offsets=clock.offsets + rows[0])
        return _Days(rows, clock, Periods.of(clock, len(rows), labelled_by_end=False))

    @property
    def count(self) -> int:
        return len(self.periods.first_days)

    @property
    def parts(self) -> int:
        return self.periods.parts

    def cells(self, series: np.ndarray) -> np.ndarray:
        """[row, series]: places in the flat table of those series."""
        return self.periods.cells(self.clock, self.rows - self.rows[0], series)

    def means(self, panel: Panel, series: np.ndarray) -> np.ndarray:
        """[day, series and part], with gaps around the holidays, which have effects of their own."""
        values = panel.target[np.ix_(self.rows, series)]
        known = ~np.isnan(values)
        if panel.holidays:
            known &= ~on_holiday(panel)[np.ix_(self.rows, series)]
        cells, size = self.cells(series)[known], self.count * len(series) * self.parts
        total, count = np.bincount(cells, values[known], size), np.bincount(cells, None, size)
        return (total / np.where(count > 0, count, np.nan)).reshape(self.count, -1)

    def marks(self, positions: tuple[MonthPosition, ...], region: str) -> np.ndarray:
        """[day, position]: 1 where the day has that position, and otherwise 0."""
        dates, own = with_whole_months(self.periods.first_days[0], self.count)
        working = np.is_busday(dates)
        if region:
            calendar, lengths = HolidayDays.around(region, dates), np.ones(len(dates), int)
            working = calendar.mean(calendar.holiday | calendar.weekend, dates, lengths) == 0
        return on_positions(positions, dates, working)[own].astype(float)
