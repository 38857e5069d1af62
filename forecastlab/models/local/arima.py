"""Seasonal ARIMA up to (2, 2, 2)(1, 1, 1). Tests choose the differences, and AICc the other orders.

The strength of the season decides the seasonal difference, and the KPSS test the others. Coefficients are fitted by
conditional least squares.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.panel import Columns, Panel, first_true
from forecastlab.data.task import Task
from forecastlab.features.decomposition import additive_season, autocorrelations, mean_of, moving_average, repeated
from forecastlab.models.base import Context, State
from forecastlab.models.local.ets import SmoothSeriesModel
from forecastlab.models.local.history import CELLS_A_BLOCK, History, corrected_aic, fit_by_series, season_of

AR_1, AR_2, MA_1, MA_2, SEASONAL_AR, SEASONAL_MA, MEAN = range(7)  # as in kernels/statistical/arma.h
_STRONG_SEASON = 0.64  # the share of the variance around the trend, from which a season is differenced
_KPSS_CRITICAL_VALUE = 0.463  # at the 5% level
_FEWEST_FOR_TEST = 8
_BOUNDS = np.array([0.98] * MEAN + [np.inf])
# The search tries each choice of one group of terms in turn, and keeps the best so far of the others.
_FIRST_TERMS = (MA_1, MEAN)
_SEARCH = (
    ((), (SEASONAL_AR,), (SEASONAL_MA,), (SEASONAL_AR, SEASONAL_MA)),
    ((), (AR_1,), (AR_1, MA_1), (AR_1, AR_2), (MA_1, MA_2), (AR_1, AR_2, MA_1), (AR_1, AR_2, MA_1, MA_2)),
    ((), (MEAN,)),
)


@dataclass(frozen=True)
class Arima(SmoothSeriesModel):
    seconds_a_value = 3e-6

    def lookback(self, panel: Panel, task: Task) -> int:
        return min(max(task.lookback, 3 * season_of(task)), task.train_end)

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        arrays = fit_by_series(partial(_fit, period=season_of(task)), panel, task, context)
        return State(arrays, {"parameters": int(np.count_nonzero(arrays["coefficients"]))})

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        from forecastlab.kernels.statistical.by_series import run_by_series

        arrays, period, horizon = state.arrays, season_of(task), task.horizon
        start = (arrays["start"] - panel.clock.offsets).clip(0, origins[-1])
        low = int(start.min())
        rows = panel.target[low : origins[-1]]
        mean = np.repeat(panel.last_values(origins).T[..., None], horizon, axis=2)  # for origins before the fit
        for block in chunks(panel.series, len(rows) + period + horizon, CELLS_A_BLOCK):
            size = arrays["size"][block]
            values = np.ascontiguousarray((rows[:, block] / size).T)
            first = first_true(~np.isnan(values.T) & (np.arange(len(rows))[:, None] >= start[block] - low))
            at, made = np.tile(origins - low, (len(size), 1)), np.ascontiguousarray(mean[block] / size[:, None, None])
            scratch = np.zeros((len(size), 3, period + 2 + len(rows) + horizon))
            given = [values, first, at, arrays["coefficients"][block], arrays["differences"][block], made, scratch]
            run_by_series("arima_run", given, [len(rows), period, len(origins), horizon])
            mean[block] = made * size[:, None, None]
        return Forecast(mean.transpose(1, 2, 0))


def _fit(history: History, period: int) -> Columns:
    values, differences = _stationary(history, period)
    lengths = history.lengths - differences @ [1, period]
    counts = (~np.isnan(values)).sum(axis=1)
    allowed, needed = np.ones((len(history), MEAN + 1), bool), np.zeros((len(history), MEAN + 1), bool)
    allowed[:, [SEASONAL_AR, SEASONAL_MA]] = history.holds_seasons(period)[:, None]
    allowed[:, MEAN], needed[:, MEAN] = differences.sum(axis=1) < 2, differences.sum(axis=1) == 0

    # Where no model has values to spare, the mean or the differences alone stand.
    best = np.zeros((len(history), MEAN + 1))
    best[:, MEAN] = mean_of(values, axis=1) * needed[:, MEAN]
    scores, terms = np.full(len(history), np.inf), np.isin(np.arange(MEAN + 1), _FIRST_TERMS) & allowed
    for choices in _SEARCH:
        others = terms & ~np.isin(np.arange(MEAN + 1), sum(choices, ()))
        for choice in choices:
            tried = (others | np.isin(np.arange(MEAN + 1), choice)) & allowed | needed
            new = np.flatnonzero((tried != terms).any(axis=1) | np.isinf(scores))
            parameters, squares = fit_arma(values[new], lengths[new], tried[new], period)
            score = corrected_aic(squares, counts[new], tried[new].sum(axis=1))
            better = score < scores[new]
            chosen = new[better]
            scores[chosen], terms[chosen], best[chosen] = score[better], tried[chosen], parameters[better]
    return {"coefficients": best, "differences": differences}


def fit_arma(values: np.ndarray, lengths: np.ndarray, terms: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients [series, term] of the terms that are true, and the sum of squared errors."""
    from forecastlab.kernels.statistical.by_series import run_by_series

    high, squares = np.where(terms, _BOUNDS, 0), np.empty(len(values))
    parameters = np.zeros(terms.shape)
    parameters[:, MEAN] = mean_of(values, axis=1) * terms[:, MEAN]
    run_by_series("arima_fit", [values, lengths, parameters, -high, high, squares], [values.shape[1], period])
    parameters[:, AR_1] *= 1 - parameters[:, AR_2]
    parameters[:, MA_1] *= 1 + parameters[:, MA_2]
    return parameters, squares


def _stationary(history: History, period: int) -> tuple[np.ndarray, np.ndarray]:
    """The differenced values, moved left; and each series' numbers of plain and of seasonal differences."""
    values, differences = history.values.copy(), np.zeros((len(history), 2), np.int64)

    def difference(series: np.ndarray, lag: int) -> None:
        values[series, :-lag] = values[series, lag:] - values[series, :-lag]
        values[series, -lag:] = np.nan

    seasonal = history.holds_seasons(period)
    if seasonal.any():
        seasonal &= _seasonal_strength(values, period) > _STRONG_SEASON
        difference(seasonal, period)
        differences[:, 1] = seasonal
    for done in range(2):
        wanders = (differences[:, 0] == done) & (differences.sum(axis=1) < 2) & _wanders(values)
        difference(wanders, 1)
        differences[:, 0] += wanders
    return values, differences


def _seasonal_strength(values: np.ndarray, period: int) -> np.ndarray:
    around_trend = values - moving_average(values, period)
    rest = around_trend - repeated(additive_season(values, period), values.shape[1])
    counts = (~np.isnan(rest)).sum(axis=1)
    unexplained = mean_of(rest**2, axis=1) * counts / np.maximum(counts - period, 1)
    return np.where(counts > period, 1 - unexplained / np.maximum(mean_of(around_trend**2, axis=1), 1e-20), 0)


def _wanders(values: np.ndarray) -> np.ndarray:
    """[series]: the KPSS test rejects a constant level."""
    seen = ~np.isnan(values)
    counts, centred = np.maximum(seen.sum(axis=1), 1), values - mean_of(values, 1, keepdims=True)
    lags = (3 * np.sqrt(counts) / 13).astype(int)
    most = int(lags.max(initial=1))
    window = np.maximum(1 - np.arange(1, most + 1) / (lags[:, None] + 1), 0)
    variance = mean_of(centred**2, axis=1) * (1 + 2 * (window * autocorrelations(values, most)).sum(axis=1))
    statistic = (np.nan_to_num(centred).cumsum(axis=1) ** 2 * seen).sum(axis=1) / counts**2
    return (statistic > _KPSS_CRITICAL_VALUE * variance + 1e-20) & (counts >= _FEWEST_FOR_TEST)
