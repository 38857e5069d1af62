"""Trend and season of many series at once, by moving averages. Values are [series, time], with NaN for gaps."""

import numpy as np


def mean_of(values: np.ndarray, axis: int, keepdims: bool = False) -> np.ndarray:
    """Of the observed values; 0 where there is none."""
    seen = ~np.isnan(values)
    return np.sum(values, axis, where=seen, keepdims=keepdims) / np.maximum(seen.sum(axis, keepdims=keepdims), 1)


def bridged(values: np.ndarray) -> np.ndarray:
    """With straight lines across inner gaps."""
    seen = ~np.isnan(values)
    filled = values.copy()
    for series in np.flatnonzero((seen[:, 1:] & ~seen[:, :-1]).sum(axis=1) + seen[:, 0] > 1):
        rows = np.flatnonzero(seen[series])
        filled[series, rows[0] : rows[-1]] = np.interp(np.arange(rows[0], rows[-1]), rows, values[series, rows])
    return filled


def moving_average(values: np.ndarray, period: int) -> np.ndarray:
    """Centred, over exactly one period. NaN within half a period of a series' ends."""
    values, half = bridged(values), period // 2
    sums = np.pad(np.nan_to_num(values).cumsum(axis=1), ((0, 0), (1, 0)))
    means = (sums[:, period:] - sums[:, :-period]) / period
    if period % 2 == 0:
        means = (means[:, 1:] + means[:, :-1]) / 2
    average = np.full(values.shape, np.nan)
    if inner := means.shape[1]:
        whole = ~np.isnan(values[:, :inner] + values[:, -inner:])
        average[:, half : half + inner] = np.where(whole, means, np.nan)
    return average


def by_cycle(values: np.ndarray, period: int) -> np.ndarray:
    """[series, cycle, phase], where the first value has phase 0."""
    padded = np.pad(values, ((0, 0), (0, -values.shape[1] % period)), constant_values=np.nan)
    return padded.reshape(len(values), -1, period)


def additive_season(values: np.ndarray, period: int) -> np.ndarray:
    """[series, phase], around 0."""
    season = mean_of(by_cycle(values - moving_average(values, period), period), axis=1)
    return season - season.mean(axis=1, keepdims=True)


def multiplicative_season(values: np.ndarray, period: int) -> np.ndarray:
    """[series, phase], around 1. Meaningful for positive series only."""
    trend = moving_average(values, period)
    season = 1 + mean_of(by_cycle(values / np.where(trend > 0, trend, np.nan) - 1, period), axis=1)
    season = np.maximum(season, 0.01)
    return season / season.mean(axis=1, keepdims=True)


def repeated(season: np.ndarray, rows: int) -> np.ndarray:
    """[series, phase] -> [series, time]"""
    return season[:, np.arange(rows) % season.shape[1]]


def straight_line(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[series] twice: the least-squares line's value one row before the first, and its slope."""
    time = np.where(np.isnan(values), np.nan, np.arange(1.0, values.shape[1] + 1))
    centred = time - mean_of(time, 1, keepdims=True)
    slope = mean_of(centred * values, 1) / np.maximum(mean_of(centred**2, 1), 1e-12)
    return mean_of(values, 1) - slope * mean_of(time, 1), slope


def autocorrelations(values: np.ndarray, lags: int) -> np.ndarray:
    """[series, lag] for the lags 1 to `lags`; 0 for a constant series."""
    from scipy import fft

    centred = np.nan_to_num(values - mean_of(values, 1, keepdims=True))
    size = fft.next_fast_len(values.shape[1] + lags + 1, real=True)
    products = fft.irfft(abs(fft.rfft(centred, size)) ** 2, size)
    return products[:, 1 : lags + 1] / np.maximum(products[:, :1], 1e-20)
