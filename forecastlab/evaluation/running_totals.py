"""Each series' total from the first step through each later one, with quantiles that set a safety stock."""

from functools import partial
from typing import NamedTuple

import numpy as np

from forecastlab.data.forecast import Calibrated, Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.past_forecasts import PastForecasts
from forecastlab.evaluation.sum_intervals import SumLearner, Summed, finished
from forecastlab.evaluation.variability import Variability

_LEAST_CORRELATION, _OF_A_RANDOM_WALK = 0.1, 0.7  # between the errors of two steps
_DRIFT_OF_NOISE = 1.4  # how much larger than the unit a far change is, where nothing persists
_running = partial(np.cumsum, axis=1, dtype=float)


class RunningTotals(NamedTuple):
    forecast: Forecast  # from the data's end
    held: np.ndarray  # [test origin, series]: whether the interval of the whole horizon's total held; NaN for no value


def running_totals(
    panel: Panel, task: Task, ahead: Calibrated, cells: np.ndarray, past: PastForecasts, history: Panel
) -> RunningTotals:
    """`cells` [step, series] are those that are forecast. `history` is the backtest's data, with the first series."""
    correlation = np.full(panel.series, (_LEAST_CORRELATION + _OF_A_RANDOM_WALK) / 2)
    drift = np.exp(Variability.before(history, task, np.array([task.train_end])).drift[0])
    lasting = np.clip(1 - (_DRIFT_OF_NOISE / drift) ** 2, 0, 1)
    correlation[: history.series] = _LEAST_CORRELATION + (_OF_A_RANDOM_WALK - _LEAST_CORRELATION) * lasting

    never_negative = panel.first_negative >= panel.rows
    finish = partial(finished, never_negative=never_negative, counts=panel.first_fractional >= panel.rows)
    learner = SumLearner(past, _running, correlation, task, running=True)
    sums = Summed.of(_running, np.where(cells, ahead.mean, 0), np.where(cells, ahead.sizes, 0), correlation)
    quantiles = finish(learner.calibration().quantiles(sums))

    # A total of one step is that step. A launch's steps are all high or all low together, so its quantiles do add up.
    added = _running(np.where(cells[..., None], ahead.quantiles, 0))
    as_added = (cells.cumsum(axis=0) <= 1) | (panel.first_observed >= panel.rows)
    quantiles = np.where(as_added[..., None], added, quantiles)
    quantiles = np.where(never_negative[:, None], np.maximum.accumulate(quantiles, axis=1), quantiles)
    return RunningTotals(Forecast(sums.mean, quantiles), learner.held(finish)[:, -1])
