"""The totals of one level of a hierarchy: the sums of its series' forecasts, with intervals and test scores."""

from functools import partial
from typing import NamedTuple

import numpy as np

from forecastlab.data.forecast import Calibrated, Forecast
from forecastlab.data.guard import guarded
from forecastlab.data.hierarchy import Level
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.past_forecasts import PastForecasts
from forecastlab.evaluation.sum_intervals import SumLearner, Summed, finished

_LATEST_ROWS = 200
_USUAL_CORRELATION = 0.2  # where the history shows none
_FEWEST_CHANGES = 4


class LevelTotals(NamedTuple):
    forecast: Forecast  # from the data's end
    coverage: float  # on test


class LevelScores(NamedTuple):
    """On test, in the target's own units. A total is scored on those of its series that have a value."""

    cells: int
    rmse: float
    mae: float
    wape: float
    bias: float

    @staticmethod
    def of(level: Level, past: PastForecasts) -> "LevelScores":
        at = past.tested
        scored = level.sum(past.scored[at]) > 0
        if not scored.any():
            return LevelScores(0, np.nan, np.nan, np.nan, np.nan)
        errors, actual = level.sum(past.errors[at])[scored], level.sum(np.nan_to_num(past.actual[at]))[scored]
        mae, size = abs(errors).mean(), abs(actual).mean()
        wape = 100 * mae / size if size else np.nan
        return LevelScores(len(errors), np.sqrt(np.mean(errors**2)), mae, wape, -errors.mean())


def level_totals(
    level: Level, panel: Panel, task: Task, ahead: Calibrated, cells: np.ndarray, past: PastForecasts, history: Panel
) -> LevelTotals:
    """`cells` [step, series] are those that are forecast. `history` is the backtest's data, with the first series."""
    correlation = _correlation(level, history, task)
    never_negative, counts = (
        level.sum(first < panel.rows) == 0 for first in (panel.first_negative, panel.first_fractional)
    )
    finish = partial(finished, never_negative=never_negative, counts=counts)
    learner = SumLearner(past, level.sum, correlation, task, running=False)
    sums = Summed.of(level.sum, np.where(cells, ahead.mean, 0), np.where(cells, ahead.sizes, 0), correlation)
    quantiles = finish(learner.calibration().quantiles(sums))

    if (alone := level.sum(cells) == 1).any():  # a total of one series is that series
        by_level = np.moveaxis(np.where(cells[..., None], ahead.quantiles, 0), -1, 0)
        quantiles = np.where(alone[..., None], np.moveaxis(level.sum(by_level), 0, -1), quantiles)
    held = learner.held(finish)
    return LevelTotals(Forecast(sums.mean, quantiles), np.nan if np.isnan(held).all() else float(np.nanmean(held)))


def _correlation(level: Level, history: Panel, task: Task) -> np.ndarray:
    """[total]: between two of its series' changes over a season, in the training rows."""
    lag = task.season if 3 * task.season <= task.train_end else 1
    rows = guarded(history, task, task.train_end).target[max(0, task.train_end - _LATEST_ROWS - lag) : task.train_end]
    changes = np.pad(np.nan_to_num(rows[lag:] - rows[:-lag]), ((0, 0), (0, len(level.codes) - history.series)))
    if len(changes) < _FEWEST_CHANGES:
        return np.full(level.totals, _USUAL_CORRELATION)
    variance = np.mean(changes**2, axis=0)
    apart, together = level.sum(variance), level.sum(np.sqrt(variance)) ** 2
    shared = np.mean(level.sum(changes) ** 2, axis=0) - apart
    told = together > 1.001 * apart
    return np.where(told, shared / np.where(told, together - apart, 1), _USUAL_CORRELATION).clip(0, 1)
