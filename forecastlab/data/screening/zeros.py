"""Tell a series that has stopped selling from one that merely has many zeros."""

import math

import numpy as np

from forecastlab.data.caching import per_panel
from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Panel
from forecastlab.data.time.clock import DAY, Clock

_LONGER_BY = 1.5  # times the longest earlier run of zeros, since an off-season varies in length from year to year
_CHANCE = 0.001  # the run's probability, given the series' earlier share of zeros, must be below this
_FEWEST_SALES = 6  # fewer may be one burst of a slow seller


def gone_to_zero(panel: Panel, season: int, origins: np.ndarray) -> np.ndarray:
    """[origin, series]: it had sales, and the zeros just before the origin are many and unlike its past.

    Only rows before each origin are read. Gaps neither end a run of zeros nor add to it.
    """
    return _gone_to_zero(panel, season, tuple(origins.tolist())).copy()


@per_panel
def _gone_to_zero(panel: Panel, season: int, at: tuple[int, ...]) -> np.ndarray:
    origins = np.array(at, int)
    gone = np.zeros((len(origins), panel.series), bool)
    target = panel.target[: origins.max(initial=0)]
    last = np.clip(origins, 1, len(target)) - 1
    long_enough = _long_enough(panel.clock, season)
    # Most series had a sale in the last few rows before every origin, which rules them out at once.
    sold = np.zeros(gone.shape, bool)
    for back in range(long_enough if len(target) and len(origins) * long_enough < len(target) else 0):
        sold |= abs(target[np.maximum(last - back, 0)]) > 0
    with_zeros = np.flatnonzero(~sold.all(axis=0))
    with_zeros = with_zeros[(target == 0).sum(axis=0, dtype=np.int32)[with_zeros] >= 4]
    for part in chunks(len(with_zeros), len(target)):
        columns = with_zeros[part]
        gone[:, columns] = _gone(np.ascontiguousarray(target[:, columns].T), last, long_enough).T
    return gone


def _long_enough(clock: Clock, season: int) -> int:
    """The rows that a run of zeros must span to be more than a stock-out or a holiday."""
    if not clock.seconds:
        return max(2 * season, 12)
    days = 7 if clock.seconds < DAY else 28
    return max(4, math.ceil(days * DAY / clock.seconds))


def _gone(values: np.ndarray, last: np.ndarray, long_enough: int) -> np.ndarray:
    """[series, time] -> [series, origin], where `last` is the last row that each origin may read."""
    sale = (values != 0) & ~np.isnan(values)
    sales = np.cumsum(sale, axis=1, dtype=np.int32)
    zeros = np.cumsum((values == 0) & (sales > 0), axis=1, dtype=np.int32)  # those before a launch say nothing
    earlier_zeros = np.maximum.accumulate(zeros * sale, axis=1)  # up to the latest sale
    run = zeros - earlier_zeros
    longest = np.zeros_like(run)  # of the runs that a sale has ended
    longest[:, 1:] = np.maximum.accumulate(run[:, :-1] * sale[:, 1:], axis=1)
    row = np.arange(values.shape[1], dtype=np.int32)
    span = np.maximum.accumulate(row * (values == 0), axis=1) - np.maximum.accumulate(row * sale, axis=1)

    sales, earlier_zeros, run, longest, span = (each[:, last] for each in (sales, earlier_zeros, run, longest, span))
    long = (span >= long_enough) & (run >= max(4, long_enough / 4))
    unlike_its_past = (run > _LONGER_BY * longest) & (_chance(run, earlier_zeros, sales) < _CHANCE)
    return np.asarray(long & unlike_its_past & (sales >= _FEWEST_SALES))


def _chance(run: np.ndarray, zeros: np.ndarray, sales: np.ndarray) -> np.ndarray:
    """Of `run` zeros in a row, where each has the chance (zeros so far + 1) / (values so far + 1).

    Letting each zero raise the chance of the next allows for a share that a short past only roughly shows.
    """
    log_factorial = np.cumsum(np.log(np.maximum(1, np.arange((run + zeros + sales).max(initial=0) + 1))))
    above = log_factorial[zeros + run] - log_factorial[zeros]
    below = log_factorial[zeros + sales + run] - log_factorial[zeros + sales]
    return np.asarray(np.exp(above - below))


def mostly_zero(values: np.ndarray, share: float = 0.5) -> np.ndarray:
    """[time, series] -> [series]: more than that share of its values are zero."""
    return np.asarray((values == 0).sum(axis=0) > share * (~np.isnan(values)).sum(axis=0))
