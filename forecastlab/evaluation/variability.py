"""How large and how variable each series has lately been, from the rows before each origin."""

from dataclasses import dataclass

import numpy as np

from forecastlab.data.blocks import by_blocks
from forecastlab.data.caching import per_panel
from forecastlab.data.panel import Panel, running_sums
from forecastlab.data.task import Task

_LEAST_ROWS, _SEASONS = 100, 4  # the window holds the larger of these many values
_ENOUGH_CHANGES = 8  # a series with fewer borrows the others' ratio of change to level
_LEAST_FAR_LAG = 3  # a short horizon too needs a drift, for series that report late
_BORROWED_CHANGES = 2  # the weight of what it borrows
_USUAL_VARIATION = 0.2  # change over level, where no series is long enough to tell


@dataclass(frozen=True, eq=False)
class Variability:
    """Each [origin, series]."""

    unit: np.ndarray  # the typical size of a change; 0 for a constant series
    level: np.ndarray  # the mean absolute value
    drift: np.ndarray  # the logarithm of how much larger a change over the horizon is than the unit
    zeros: np.ndarray  # the recent share of zeros
    values: np.ndarray  # how many the window holds

    @staticmethod
    def before(panel: Panel, task: Task, origins: np.ndarray) -> "Variability":
        return _before(panel, task.season, task.horizon, tuple(origins.tolist()))


@per_panel
def _before(panel: Panel, season: int, horizon: int, at: tuple[int, ...]) -> Variability:
    origins = np.array(at, int)
    width = max(_LEAST_ROWS, _SEASONS * season)
    far_lag = max(horizon, _LEAST_FAR_LAG)  # in whole seasons, unless that is much longer
    if season <= 2 * horizon:
        far_lag = -(-far_lag // season) * season
    first_values = panel.target[np.minimum(panel.first_observed, panel.rows - 1), np.arange(panel.series)]
    zeros_width = int(np.clip(2 * season, 24, _LEAST_ROWS))

    def means(target: np.ndarray, first_values: np.ndarray, first_rows: np.ndarray) -> np.ndarray:
        """[statistic, mean and count, origin, series]"""
        first = max(0, _window_start(target, first_rows, int(origins[0]), width) - max(season, far_lag))
        target, ends = target[first:], origins - first
        from_start, is_zero = target - first_values, np.where(np.isnan(target), np.nan, target == 0)
        return np.array(
            [
                *(_window_means(abs(target[lag:] - target[:-lag]), ends - lag, width) for lag in (1, season, far_lag)),
                *(_window_means(each, ends, width) for each in (abs(target), from_start, from_start**2)),
                _window_means(is_zero, ends, zeros_width),
            ]
        )

    found = by_blocks(means, panel.target, first_values, panel.first_observed)
    (by_row, changes), (by_season, seasonal_changes), (far, far_changes), (level, values) = found[:4]
    mean, mean_square, zeros = found[4:, 0]
    unit = np.where(seasonal_changes >= _ENOUGH_CHANGES / 2, np.clip(by_season, 0.05 * by_row, by_row), by_row)
    # Where values scatter around a level, the mean misses by less than any earlier value does.
    scatter = 0.8 * np.sqrt(np.maximum(mean_square - mean**2, 0) * values / np.maximum(values - 1, 1))
    unit = np.clip(scatter, 0.5 * unit, unit)
    long_enough = changes >= _ENOUGH_CHANGES
    borrowed = _typical_variation(unit, level, long_enough & (unit > 0)) * level
    unit = np.where(long_enough, unit, (changes * unit + _BORROWED_CHANGES * borrowed) / (changes + _BORROWED_CHANGES))

    ratio = far / np.where(unit > 0, unit, np.inf)
    drift = np.log((far_changes * ratio + 3 * 1.3) / (far_changes + 3))  # as if by three more changes of 1.3 units
    return Variability(unit, level.copy(), drift, zeros.copy(), values.astype(int))  # a view would keep all of `found`


def _window_start(target: np.ndarray, first_rows: np.ndarray, origin: int, width: int) -> int:
    """The first row that the window of any series holds, at this origin."""
    start = max(0, origin - width)
    reaches_further = np.isnan(target[start:origin]).any(axis=0) & (first_rows < start)
    return 0 if reaches_further.any() else start


def _typical_variation(unit: np.ndarray, level: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """[origin, 1]: the median of unit over level among the usable series."""
    medians = [
        np.median(units[chosen] / levels[chosen]) if chosen.any() else _USUAL_VARIATION
        for units, levels, chosen in zip(unit, level, usable & (level > 0), strict=True)
    ]
    return np.array(medians)[:, None]


def _window_means(values: np.ndarray, ends: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """[end, series] twice: the mean of the last `width` values before each end, 0 where there is none; and their count.

    A window reaches back across gaps, so that a series keeps its variability through a closed season.
    """
    missing = np.isnan(values)
    known = running_sums(~missing)[np.clip(ends, 0, len(values))].astype(int)
    if missing.any():
        values = np.take_along_axis(np.nan_to_num(values), np.argsort(missing, axis=0, kind="stable"), 0)
    sums, count = running_sums(values), np.minimum(known, width)
    total = np.take_along_axis(sums, known, 0) - np.take_along_axis(sums, known - count, 0)
    return total / np.maximum(count, 1), count
