"""Find a level shift in the last rows: an abrupt change by some factor that has lasted two periods or more.

No backtest has seen the models cope with it yet, and most would take many more rows to follow. So they read those
rows at the old level, and their forecast is multiplied by the factor.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecastlab.data.blocks import series_blocks
from forecastlab.data.caching import derived_panel, per_panel
from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Panel
from forecastlab.data.screening.spikes import longest_run
from forecastlab.data.special_days.holidays import on_holiday
from forecastlab.data.time.clock import WEEK, YEAR, Clock

_MOST_ROWS, _FEWEST_STEPS = 1200, 12  # that show how a series usually moves
_RECENT_HORIZONS, _RECENT_ROWS = 2, 8  # after so long, the blend has weighed its members on the new level
_SIDE, _OLD_ROWS = 6, 12  # rows on each side that measure a shift, and those that must show the old level
_SMALLEST = math.log(1.2)  # a smaller factor is no level shift
_DEVIATIONS = 6.0  # a shift must be this many times the series' usual step
_BEYOND_EARLIER = 2.0  # it must also be this many times any earlier change that lasted as long and then passed


@dataclass(frozen=True, eq=False)
class LevelShifts:
    """Each [series]."""

    start: np.ndarray  # the first row at the new level
    factor: np.ndarray  # 1 where there is no shift

    def undone(self, panel: Panel) -> Panel:
        return _undone(panel, self)

    def factors_at(self, origins: np.ndarray) -> np.ndarray:
        """[origin, 1, series]: 1 before two rows have shown the shift."""
        return np.where(origins[:, None, None] >= self.start + 2, self.factor, 1.0)


@derived_panel
def _undone(panel: Panel, shifts: LevelShifts) -> Panel:
    target, first = panel.target.copy(), int(shifts.start.min())
    target[first:] /= np.where(np.arange(first, panel.rows)[:, None] >= shifts.start, shifts.factor, 1.0)
    return replace(panel, target=target)


class _Shift(NamedTuple):
    rows: int  # that it has lasted
    size: float  # the logarithm of its factor


@per_panel
def level_shifts(panel: Panel, season: int, horizon: int) -> LevelShifts | None:
    values, cycles = panel.target[-_MOST_ROWS:], _cycles(panel.clock, season)
    recent = min(max(min(_RECENT_HORIZONS * horizon, cycles.year or _MOST_ROWS), _RECENT_ROWS), len(values) // 4)
    usable = np.flatnonzero((panel.first_negative >= panel.rows) & panel.observed[-2:].all(axis=0))
    if recent < 2 or not len(usable):
        return None
    found: dict[int, _Shift] = {}
    for part in chunks(len(usable), len(values), 1 << 18):
        found |= {usable[part][column]: shift for column, shift in _shifts(values[:, usable[part]], cycles, recent)}
    if len(usable) > 2 and not np.ptp(panel.clock.offsets):
        found = _shared(values, usable, np.setdiff1d(usable, list(found)), cycles, recent) | found

    start, factor = np.full(panel.series, panel.rows), np.ones(panel.series)
    holidays = on_holiday(panel) if found and panel.holidays and panel.clock.seconds <= WEEK else None
    for series, shift in found.items():
        is_holiday = holidays is not None and holidays[-shift.rows - 1 :, series].any()
        if not (is_holiday and shift.rows <= longest_run(panel.clock)) and not _covariate_moved(panel, series, shift):
            start[series], factor[series] = panel.rows - shift.rows, math.exp(shift.size)
    return LevelShifts(start, factor) if (factor != 1).any() else None


class _Cycles(NamedTuple):
    lengths: tuple[int, ...]  # in rows. 0 stands for none
    week: int
    year: int


def _cycles(clock: Clock, season: int) -> _Cycles:
    days = YEAR if clock.seconds > WEEK else 52 * WEEK  # whole weeks keep the weekday
    year = round(days / clock.seconds) if clock.seconds else 0
    year *= 1 < year < _MOST_ROWS
    return _Cycles(tuple({0, year, *clock.seasons, season} - {1}), clock.rows_in(WEEK) or 0, year)


def _shifts(values: np.ndarray, cycles: _Cycles, recent: int) -> list[tuple[int, _Shift]]:
    """Each with its column of values [time, series]."""
    adjusted = _adjusted(values, cycles, recent)  # [cycle, time, series]
    steps = _steps(adjusted)
    noise = _noise(steps[:, :-recent])  # [cycle, series]
    best = noise.argmin(axis=0)
    largest = np.nan_to_num(abs(np.take_along_axis(steps[:, -recent:], best[None, None], 0)[0])).max(axis=0)
    found = []
    for column in np.flatnonzero(largest > np.maximum(_DEVIATIONS * noise.min(axis=0), _SMALLEST / 2)):
        own = noise[:, column]
        shift = _lasting(adjusted[best[column], :, column], steps[best[column], :, column], recent)
        # It must stand out under every cycle that suits the series, and under the weekly and the yearly one.
        telling = (own <= 2 * own.min()) | np.isin(cycles.lengths, (cycles.week or -1, cycles.year or -1))
        if shift and not any(_is_ordinary(each, shift) for each in adjusted[telling, :, column]):
            found.append((int(column), shift))
    return found


def _shared(
    values: np.ndarray, usable: np.ndarray, others: np.ndarray, cycles: _Cycles, recent: int
) -> dict[int, _Shift]:
    """A shift of the total, for the `others`, which may be too noisy to show it by themselves."""
    if not len(others) or not (shifts := _shifts(_total(values, usable), cycles, recent)):
        return {}
    shift = shifts[0][1]

    def sizes_and_noise(own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        adjusted = _adjusted(own, cycles, recent)
        noise = _noise(_steps(adjusted)[:, :-recent])
        sizes = [_size(adjusted[cycle, :, column], shift.rows) for column, cycle in enumerate(noise.argmin(axis=0))]
        return np.array(sizes), noise.min(axis=0)

    if not sizes_and_noise(_total(values, others))[0][0] / shift.size > 0.5:
        return {}
    sizes, noise = sizes_and_noise(values[-6 * max(recent, _OLD_ROWS) :, others])
    unmoved = (sizes / shift.size < 0.5) & (abs(sizes - shift.size) > 3 * noise)
    return dict.fromkeys(others[~unmoved].tolist(), shift)


def _total(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    """[time, 1], of those series. Each counts by its usual size, so that a large one does not speak for all."""
    total, count = np.zeros((2, len(values), 1))
    for block in series_blocks(len(values), len(series)):
        own = values[:, series[block]]
        shares = np.minimum(own / np.maximum(np.nanmean(own, axis=0), 1e-300), 10)
        total += np.nansum(shares, axis=1, keepdims=True)
        count += (~np.isnan(shares)).sum(axis=1, keepdims=True)
    return np.asarray(total / np.where(count > 0, count, np.nan))


def _adjusted(values: np.ndarray, cycles: _Cycles, recent: int) -> np.ndarray:
    """[cycle, time, series]: logarithms, less the median of three earlier cycles that lie before the recent rows."""
    logs = np.log(np.where(values > 0, values, np.nan)).astype(np.float32)
    by_cycle = []
    for length in cycles.lengths:
        lags = [(math.ceil(recent / (length or 1)) + further) * length for further in range(3)]
        by_cycle.append(logs - _median_of_three(*(_lagged(logs, lag) for lag in lags)) if length else logs)
    return np.array(by_cycle)


def _steps(adjusted: np.ndarray) -> np.ndarray:
    """[cycle, time - 1, series]: the smaller change of a row and the next, from the three rows before them."""
    before = _median_of_three(*(_lagged(adjusted, lag) for lag in (1, 2, 3)))[:, :-1]
    first, second = adjusted[:, :-1] - before, adjusted[:, 1:] - before
    return np.where(abs(first) < abs(second), first, second) * np.heaviside(first * second, 0)


def _noise(steps: np.ndarray) -> np.ndarray:
    """[cycle, series]: a usual step. A third of them are zero, so it is their upper quartile."""
    sizes = np.sort(abs(steps[:, -200:]), axis=1)
    count = (~np.isnan(sizes)).sum(axis=1, keepdims=True)
    quartile = np.take_along_axis(sizes, 3 * count // 4, 1)
    return np.where(count >= _FEWEST_STEPS, quartile, np.inf)[:, 0]


def _lasting(adjusted: np.ndarray, steps: np.ndarray, recent: int) -> _Shift | None:
    """One series' largest recent step, if it leads from a settled level to another."""
    steps = np.nan_to_num(steps)
    largest = steps[-recent:][abs(steps[-recent:]).argmax()]
    rows = recent + 1 - int((steps[-recent:] / largest > 0.7).argmax())
    size = _size(adjusted, rows)
    if not abs(size) > _SMALLEST:
        return None
    share = (adjusted - _median(adjusted[-rows - _SIDE : -rows])) / size  # 0 at the old level, and 1 at the new
    old, new = share[-rows - max(recent, _OLD_ROWS) : -rows], share[-rows:]
    is_new = abs(new[~np.isnan(new)] - 1) < 0.5
    return _Shift(rows, size) if _median(old) < 0.4 and is_new.mean() > 0.8 and (new[-2:] > 0.5).all() else None


def _is_ordinary(adjusted: np.ndarray, shift: _Shift) -> bool:
    if _size(adjusted, shift.rows) / shift.size < 0.5:
        return True
    return abs(shift.size) < _BEYOND_EARLIER * _precedent(np.sign(shift.size) * adjusted[: -shift.rows], shift.rows)


def _precedent(adjusted: np.ndarray, rows: int) -> float:
    """The largest rise that lasted about so many rows, and was gone later, such as a holiday's or a promotion's."""
    values, rows = pd.Series(adjusted), min(rows, _OLD_ROWS)
    during = values.rolling(rows, min_periods=2).quantile(0.25, interpolation="lower")
    level = values.rolling(_OLD_ROWS, min_periods=3).median()
    lowest_later = values.rolling(3).median()[::-1].rolling(4 * _OLD_ROWS, min_periods=1).min()[::-1].shift(-3)
    return float(np.nan_to_num(np.minimum(during - level.shift(rows), during - lowest_later).max()))


def _size(adjusted: np.ndarray, rows: int) -> float:
    return _median(adjusted[-rows:][:_SIDE]) - _median(adjusted[-rows - _SIDE : -rows])


def _covariate_moved(panel: Panel, series: int, shift: _Shift) -> bool:
    """Then the models that read it know better how long the change will last."""
    start = panel.rows - shift.rows
    for values in (*panel.past.values(), *panel.future.values()):
        own = values[: panel.rows, series % values.shape[1]]
        before = own[max(0, start - 2 * _OLD_ROWS) : start]
        if abs(_size(own, shift.rows)) > 0.4 * (np.fmax.reduce(before) - np.fmin.reduce(before)):
            return True
    return False


def _lagged(values: np.ndarray, rows: int) -> np.ndarray:
    """Along the time axis of [..., time, series]."""
    lagged = np.full_like(values, np.nan)
    lagged[..., rows:, :] = values[..., : max(values.shape[-2] - rows, 0), :]
    return lagged


def _median_of_three(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    """Or the first, where another is NaN."""
    median = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
    return np.where(np.isnan(median), first, median)


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else math.nan
