"""What every model of single series shares: the rows that it is fitted on, and blocks of series on several threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Columns, Panel, first_true
from forecastlab.data.task import Task
from forecastlab.features.decomposition import mean_of
from forecastlab.models.base import Context
from forecastlab.support.cores import thread_count

FITTED_ROWS, _FITTED_SEASONS = 400, 6  # the larger of these, from the end of the training rows
_LONGEST_SEASON = 336  # rows; a longer season is ignored
_FEWEST_VALUES = 5  # a series with fewer training values gets seasonal_naive
CELLS_A_BLOCK = 1 << 18


def fitted_values(panel: Panel, task: Task) -> int:
    return panel.series * min(task.train_end, max(FITTED_ROWS, _FITTED_SEASONS * season_of(task)))


def season_of(task: Task) -> int:
    return task.season if task.season <= _LONGEST_SEASON else 1


@dataclass(frozen=True, eq=False)
class History:
    """Some series' training rows. Each is moved left to start with its first value, and divided by its size."""

    values: np.ndarray  # [series, time]
    lengths: np.ndarray  # [series]: up to its last value
    counts: np.ndarray  # [series]: of observed values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, series: np.ndarray) -> "History":
        return History(self.values[series], self.lengths[series], self.counts[series])

    @property
    def positive(self) -> np.ndarray:
        return np.asarray(~(self.values <= 0).any(axis=1))

    def holds_seasons(self, period: int) -> np.ndarray:
        """[series]: long enough to estimate a season."""
        return (period > 1) & (self.lengths >= max(2 * period, period + 6)) & (self.counts >= period + 6)


def fit_by_series(fit: Callable[[History], Columns], panel: Panel, task: Task, context: Context) -> Columns:
    """What `fit` gives, joined over blocks of series and 0 for those with too few values, which are `unfitted`.

    It adds each series' `size`, and the clock's steps of its first fitted row, `start`, and of training's `end`.
    """
    first = max(task.train_start, task.train_end - max(FITTED_ROWS, _FITTED_SEASONS * season_of(task)))
    rows = panel.target[first : task.train_end]
    offsets = np.broadcast_to(panel.clock.offsets, panel.series)

    def fit_block(block: slice) -> Columns:
        context.check_time()
        values = rows[:, block].T
        seen = ~np.isnan(values)
        start, end, counts = first_true(seen.T), len(rows) - first_true(seen.T[::-1]), seen.sum(axis=1)
        size = mean_of(abs(values), axis=1)
        size[size == 0] = 1
        padded = np.pad(values / size[:, None], ((0, 0), (0, len(rows))), constant_values=np.nan)
        moved = np.take_along_axis(padded, start[:, None] + np.arange(max(1, (end - start).max())), axis=1)
        unfitted = counts < _FEWEST_VALUES
        arrays = {"size": size, "start": offsets[block] + first + start, "unfitted": unfitted}
        for name, fitted in fit(History(moved, end - start, counts)[~unfitted]).items():
            arrays[name] = np.zeros((len(values), *fitted.shape[1:]), fitted.dtype)
            arrays[name][~unfitted] = fitted
        return arrays

    blocks = list(chunks(panel.series, len(rows), CELLS_A_BLOCK))
    parts = [fit_block(blocks[0])]  # on this thread, since tinygrad's cache of compiled code serves only one
    with ThreadPoolExecutor(thread_count(context.device) if len(blocks) > 2 else 1) as pool:
        parts += pool.map(fit_block, blocks[1:])
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return joined | {"end": offsets + task.train_end}


def corrected_aic(squares: np.ndarray, counts: np.ndarray, parameters: np.ndarray | int) -> np.ndarray:
    """[series]: AICc from the sum of squared errors; infinite where there are too few values, or the fit failed."""
    parameters = parameters + 1  # the variance
    spare = counts - parameters - 1
    fit = counts * np.log(np.maximum(squares / np.maximum(counts, 1), 1e-16))
    score = fit + 2 * parameters * counts / np.maximum(spare, 1)
    return np.where((spare > 0) & np.isfinite(score), score, np.inf)
