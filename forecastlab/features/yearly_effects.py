"""Take the yearly cycle of weekly or finer data out of a model's history, and put it into its forecast.

Most models read too few rows to see a year, and a backtest seldom holds one, so it cannot teach them either.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecastlab.data.caching import derived_panel
from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Panel
from forecastlab.data.screening.closed_seasons import DENSE, SHORTEST_DAYS, in_long_run
from forecastlab.data.time.clock import DAY, WEEK, YEAR, Clock
from forecastlab.data.time.year_positions import DAYS, YearCalendar, phases_of
from forecastlab.features.adjusting import taken_out, with_target
from forecastlab.features.decomposition import mean_of, moving_average
from forecastlab.features.yearly_regression import event_bands, moving_mean, profile_of, smooth_bands

_MOST_YEARS = 12
_SHARED_PRIOR = 0.4  # the gain of what several series share, before any year has repeated it
_LOADING_DEVIATION = 0.4  # of a series' multiple of the shared profile, around 1
_NEGLIGIBLE = 0.01  # a profile that never reaches this size is dropped
_LEAST_FACTOR = 0.21
_CELLS_AT_ONCE = 1 << 19
_MOST_OWN_CELLS = 3_000_000  # a larger panel gets the shared profile alone


@dataclass(frozen=True, eq=False)
class YearlyEffects:
    """A series' profile is its multiple of the shared one, plus its own: shares of its level, or of its `unit`."""

    shared: np.ndarray  # [day of the year]
    events: np.ndarray  # [phase]: the shared profile's peaks and dips, which may move with Easter
    loading: np.ndarray  # [series]
    own: np.ndarray  # [day of the year or 1, series]
    unit: np.ndarray  # [series]: of a shift; 0 where it is multiplied
    counts: np.ndarray  # [series]: its values are whole numbers, and stay so

    @staticmethod
    def can_show(clock: Clock, rows: int) -> bool:
        """Series that end on different dates would show each other their future."""
        return clock.dated and clock.seconds <= WEEK and rows * clock.seconds >= YEAR and not np.ptp(clock.offsets)

    @staticmethod
    def learn(panel: Panel, start: int, end: int) -> "YearlyEffects | None":
        """From rows start..end-1. None where they show no cycle."""
        clock = panel.clock
        periods = _Periods(clock, np.arange(max(start, end - int(_MOST_YEARS * YEAR / clock.seconds)), end))
        calendar, blocks = periods.calendar, list(chunks(panel.series, len(periods.rows), _CELLS_AT_ONCE))
        multiplies = panel.first_negative >= end
        parts = [_deviations(periods.means(panel.target, block), calendar, multiplies[block]) for block in blocks]
        deviations, unit = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))

        common = _weighted_mean(deviations)
        odd, rest = event_bands(common, calendar)
        events = profile_of(odd, periods.event_calendar)[:, 0]
        shared = profile_of(smooth_bands(rest, calendar), calendar, _SHARED_PRIOR * (panel.series > 2))[:DAYS, 0]
        loading, own = np.ones(panel.series), np.zeros((1, panel.series), np.float32)
        if panel.series > 1:
            loading = np.concatenate([_loadings(deviations[:, block], common, calendar) for block in blocks])
        if panel.series > 1 and panel.series * max(len(deviations), DAYS) <= _MOST_OWN_CELLS:
            rests = (deviations[:, block] - loading[block] * common for block in blocks)
            profiles = np.hstack([profile_of(smooth_bands(rest, calendar), calendar)[:DAYS] for rest in rests])
            own = profiles.astype(np.float32) if abs(profiles).max() >= _NEGLIGIBLE else own
        if not own.any() and abs(shared).max() + abs(events).max() < _NEGLIGIBLE:
            return None
        return YearlyEffects(shared, events, loading, own, unit, panel.first_fractional >= end)

    def without(self, panel: Panel) -> Panel:
        return _without(panel, self)

    def added(self, forecast: Forecast, panel: Panel, origins: np.ndarray) -> Forecast:
        """To a forecast from `without(panel)`."""
        return forecast.rescaled(*self.at(panel.clock, origins[:, None] + np.arange(forecast.mean.shape[1])))

    def at(self, clock: Clock, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """rows [...] -> the factor and the shift, each [..., series]."""
        steps = clock.steps(rows)
        low = int(steps.min())
        dates = clock.dates(low, int(steps.max()) + 1)
        day, phase = (phases_of(dates, by_easter)[steps - low] for by_easter in (False, True))
        profile = (self.shared[day] + self.events[phase]) * self.loading
        profile += self.own[day % len(self.own), np.arange(len(self.loading))]
        return np.maximum(1 + profile * (self.unit == 0), _LEAST_FACTOR), profile * self.unit

    def typical_change(self, panel: Panel, horizon: int) -> np.ndarray:
        """[series]: the root mean square of the cycle's change over a horizon, in the series' present units."""
        apart = int(np.clip(round(horizon * panel.clock.seconds / DAY), 1, DAYS // 4))
        profile = (self.shared + self.events[:DAYS])[:, None] * self.loading + self.own
        size = np.where(self.unit == 0, mean_of(abs(panel.target[-4 * horizon :]), 0), self.unit)
        return np.asarray(size * np.sqrt(((profile - np.roll(profile, apart, axis=0)) ** 2).mean(axis=0)))

    def of_typical_series(self, panel: Panel) -> "YearlyEffects":
        """For other series, too young to show a cycle of their own. Only a factor carries over to another size."""
        loading = np.median(self.loading * (self.unit == 0)) * (panel.first_negative >= panel.rows)
        nothing = np.zeros((1, panel.series))
        return YearlyEffects(
            self.shared, self.events, loading, nothing, nothing[0], panel.first_fractional >= panel.rows
        )


@derived_panel
def _without(panel: Panel, effects: YearlyEffects) -> Panel:
    return with_target(panel, lambda rows, values: taken_out(values, *effects.at(panel.clock, rows)), effects.counts)


class _Periods:
    """Some rows by days or, in weekly data, by weeks."""

    def __init__(self, clock: Clock, rows: np.ndarray) -> None:
        self.rows = rows
        dates = clock.dates(clock.first_step + rows[0], clock.first_step + rows[-1] + 1).tz_localize(None).normalize()
        week = 1 if clock.seconds > 3 * DAY else 7
        days = pd.date_range(dates[0], dates[-1], freq=f"{7 // week}D")
        self._period = days.get_indexer(dates, method="pad")
        self.calendar, self.event_calendar = (YearCalendar.of(days, week, by_easter) for by_easter in (False, True))

    def means(self, target: np.ndarray, series: slice) -> np.ndarray:
        """[period, series]"""
        means = pd.DataFrame(target[self.rows, series]).groupby(self._period).mean()
        return means.reindex(range(len(self.calendar.phase))).to_numpy()


def _deviations(values: np.ndarray, calendar: YearCalendar, multiplies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[period, series]: from the trend and the weekdays' pattern, as shares of the trend or of a unit [series]."""
    values = np.where(_is_open(values, calendar), values, np.nan)
    trend = _trend(values, calendar.year)
    unit = np.sqrt(mean_of((values - trend) ** 2, 0)) * 5 * ~multiplies
    size = np.where(multiplies, trend, unit)
    deviations = (values - trend) / np.where(size > 0, size, np.nan)
    for weekday in range(7 if calendar.week > 1 else 0):
        own, usual = deviations[weekday::7], mean_of(deviations[weekday::7], 0)
        own[:] = (own - usual) / np.where(multiplies, np.where(usual > _LEAST_FACTOR - 1, 1 + usual, np.nan), 1)
    return deviations.astype(np.float32), unit


def _is_open(values: np.ndarray, calendar: YearCalendar) -> np.ndarray:
    """[period, series]: after the launch, and in no closure, whose sharp edges a smooth cycle cannot follow."""
    has_value = abs(values) > 0
    launched = np.maximum.accumulate(has_value)
    closed = in_long_run(values, SHORTEST_DAYS * calendar.week // 7)
    # A slow seller has long runs of zeros by chance.
    is_dense = has_value.sum(axis=0) >= DENSE * (launched & ~closed & ~np.isnan(values)).sum(axis=0)
    return np.asarray(launched & ~(closed & is_dense))


def _trend(values: np.ndarray, year: int) -> np.ndarray:
    """A centred average over a year, continued to both ends by its slope. NaN for a series without a whole year."""
    average = moving_average(values.T, year).T
    known, rows, series = ~np.isnan(average), np.arange(len(values))[:, None], np.arange(values.shape[1])
    first, last = known.argmax(axis=0), len(values) - 1 - known[::-1].argmax(axis=0)
    span = np.minimum(last - first, year)
    early, late = (
        (average[end + span, series] - average[end, series]) / (span + year / 10) for end in (first, last - span)
    )
    level = average[rows.clip(first, last), series]
    line = level + early * np.minimum(rows - first, 0) + late * np.maximum(rows - last, 0)
    return np.where(level > 0, line.clip(level / 2, None), line)


def _weighted_mean(deviations: np.ndarray) -> np.ndarray:
    """[period, 1]. A noisy series counts less."""
    noise = mean_of(np.diff(deviations, axis=0) ** 2, 0)
    weight = (1 / (noise + (np.median(noise[noise > 0]) if noise.any() else 1))).astype(np.float32)
    total = ~np.isnan(deviations) @ weight
    return np.asarray(np.nan_to_num(deviations) @ weight / np.where(total > 0, total, np.nan), float)[:, None]


def _loadings(deviations: np.ndarray, common: np.ndarray, calendar: YearCalendar) -> np.ndarray:
    """[series]: the slope of its quicker changes on the common ones, shrunk to 1."""
    own, common = (each - moving_mean(each, 17 * calendar.week) for each in (deviations, common))
    known = ~np.isnan(own + common)
    own, common = np.nan_to_num(own) * known, np.nan_to_num(common) * known
    squares, products = (common**2).sum(axis=0), (own * common).sum(axis=0)
    residual = ((own - common * products / np.maximum(squares, 1e-12)) ** 2).sum(axis=0) / np.maximum(
        known.sum(axis=0), 1
    )
    prior_weight = calendar.week * residual / _LOADING_DEVIATION**2 + 1e-12
    return np.asarray((products + prior_weight) / (squares + prior_weight))
