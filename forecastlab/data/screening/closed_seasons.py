"""Find series that close for a season each year, such as an outdoor pool, and tell when they will be open.

A closure must have been seen to repeat, so this needs more than a year of rows.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from forecastlab.data.caching import per_panel
from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Panel
from forecastlab.data.time.clock import DAY, YEAR, Clock

SHORTEST_DAYS = 28  # of a closed season; fewer zeros are a holiday or a stock-out
_AGREEMENT = 0.7  # with the year before, of the closed rows and of the open ones
DENSE = 0.6  # the share of open rows that have a sale. A slow seller has long runs of zeros by chance
_FEWEST_SALES = 3  # that repeat those of a year before; as many as a closed season has rows, where that is more
_SLOW_SALE, _FEWEST_SLOW_ROWS = 10, 24  # smaller sales must repeat the year before on so many rows
_YEARS = 3  # that vote on whether a date is closed
_SURE_ROWS = 7  # of zeros that repeat a closed season, before a forecast counts on its going on


@dataclass(frozen=True, eq=False)
class ClosedSeasons:
    """Of the series that ever look seasonal. Each array is [time, those series]."""

    clock: Clock
    series: np.ndarray
    shortest: int  # rows
    values: np.ndarray
    closed: np.ndarray  # within a long run of zeros
    expected: np.ndarray  # closed a year before
    seasonal: np.ndarray  # by the rows up to this one
    sure: np.ndarray  # the same, on enough rows to forecast by

    def closed_rows(self, cutoff: int) -> np.ndarray:
        """Rows before `cutoff` are judged by all rows before it, and a later row by the rows up to itself."""
        values = self.values
        found = (values == 0) & self.expected & self.seasonal
        if cutoff:
            found[:cutoff] = in_long_run(values[:cutoff], self.shortest) & self.seasonal[cutoff - 1]
        return np.asarray(found)

    def open_share(self, origins: np.ndarray, horizon: int) -> np.ndarray:
        """[origin, step, those series]: the share of the last few years in which it was open on that date."""
        values, rows = self.values, origins[:, None] + np.arange(horizon)
        closed, known = np.zeros((2, *rows.shape, len(self.series)))
        for years in range(1, _YEARS + 1):
            earlier = _rows_years_before(self.clock, self.series, len(values) + horizon, years)[rows]
            usable = (earlier >= 0) & (earlier + self.shortest <= origins[:, None, None])
            cells = earlier * usable, np.arange(len(self.series))
            known += usable & ~np.isnan(values[cells])
            closed += usable & self.closed[cells]
        # One that sells on a date when it used to be closed has changed its season, until that closure's end.
        last = origins - 1
        has_changed = self.expected[last] & (np.nan_to_num(values[last]) != 0)
        lifted = has_changed[:, None] & np.logical_and.accumulate(closed > 0, axis=1)
        return np.where(self.sure[last][:, None] & ~lifted, 1 - closed / np.maximum(known, 1), 1.0)


@per_panel
def closed_seasons(panel: Panel) -> ClosedSeasons | None:
    clock = panel.clock
    if not clock.dated or clock.seconds > YEAR / 3 or panel.rows * clock.seconds <= YEAR:
        return None
    shortest = max(2, math.ceil(SHORTEST_DAYS * DAY / clock.seconds))
    with_zeros = np.flatnonzero(((panel.target == 0).sum(axis=0) > shortest) & (panel.first_negative > 0))
    parts = [_judged(panel, with_zeros[part], shortest) for part in chunks(len(with_zeros), panel.rows, 1 << 18)]
    if not sum(len(series) for series, *_ in parts):
        return None
    series, *arrays = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    return ClosedSeasons(clock, series, shortest, panel.target[:, series], *arrays)


def _judged(panel: Panel, series: np.ndarray, shortest: int) -> tuple[np.ndarray, ...]:
    """The arrays of a ClosedSeasons."""
    values = panel.target[:, series]
    closed = in_long_run(values, shortest)
    series, values, closed = (each[..., closed.any(axis=0)] for each in (series, values, closed))
    zero, sale = values == 0, abs(values) > 0
    earlier = _rows_years_before(panel.clock, series, panel.rows, 1)
    expected, sold = (np.take_along_axis(each, earlier.clip(0), 0) & (earlier >= 0) for each in (closed, sale))

    def so_far(flags: np.ndarray) -> np.ndarray:
        return np.cumsum(flags, axis=0, dtype=np.int32)

    closed_again, sold_again = so_far(expected & zero), so_far(sold & sale)
    seasonal = (closed_again > 0) & (closed_again >= _AGREEMENT * so_far(expected & (zero | sale)))
    seasonal &= (sold_again >= max(_FEWEST_SALES, shortest)) & (sold_again >= DENSE * so_far(sold & (zero | sale)))
    # A year before, every row was known to be open or closed.
    open_zeros = np.take_along_axis(zero & ~closed, earlier.clip(0), 0) & (earlier >= 0)
    seasonal &= so_far(sold) >= DENSE * so_far(sold | open_zeros)
    seasonal &= np.minimum(closed_again, sold_again) >= 3 * so_far((expected & sale) | (sold & zero))
    # Among many slow sellers with few rows a year, some repeat themselves by luck.
    is_count = np.arange(panel.rows)[:, None] < panel.first_fractional[series]
    is_slow = is_count & (np.nancumsum(values, axis=0) < _SLOW_SALE * so_far(sale))
    seasonal &= ~is_slow | (closed_again + sold_again >= _FEWEST_SLOW_ROWS)
    sure, ever = seasonal & (closed_again >= min(shortest, _SURE_ROWS)), seasonal.any(axis=0)
    return tuple(each[..., ever] for each in (series, closed, expected, seasonal, sure))


def in_long_run(values: np.ndarray, shortest: int) -> np.ndarray:
    """[time, series]: within so many zeros in a row or more. A gap neither ends a run nor adds to it."""
    zero, sale = values == 0, abs(values) > 0

    def zeros_since_sale(zero: np.ndarray, sale: np.ndarray) -> np.ndarray:
        count = np.cumsum(zero, axis=0, dtype=np.int32)
        return count - np.maximum.accumulate(count * sale, axis=0)

    length = zeros_since_sale(zero, sale) + zeros_since_sale(zero[::-1], sale[::-1])[::-1] - 1
    return np.asarray(zero & (length >= shortest))


def _rows_years_before(clock: Clock, series: np.ndarray, rows: int, years: int) -> np.ndarray:
    """[row, series]: the row that is nearest to the same date so many years earlier, or a negative one."""
    offsets = np.broadcast_to(clock.offsets[series % len(clock.offsets)] - clock.first_step, len(series))
    earlier = _steps_years_before(clock, rows + int(np.ptp(clock.offsets)), years)
    return np.asarray(earlier[np.arange(rows)[:, None] + offsets] - offsets)


@lru_cache(maxsize=2 * _YEARS)
def _steps_years_before(clock: Clock, steps: int, years: int) -> np.ndarray:
    dates = clock.dates(clock.first_step, clock.first_step + steps)
    dates = dates.tz_convert(None) if dates.tz else dates
    wanted = dates - pd.DateOffset(years=years)
    return np.asarray(
        dates.get_indexer(
            wanted,
            method="nearest",
            tolerance=pd.Timedelta(seconds=2 * clock.seconds / 3 + DAY * (clock.seconds > DAY)),
        )
    )
