"""Quantiles for a fixed split: conformal, from a model's own past errors, by horizon step and scaled by series."""

from dataclasses import dataclass

import numpy as np

from forecastlab.data.forecast import Calibrated, Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task

_SAMPLED_WINDOWS = 4000  # about this many error windows a split set the quantiles
_ENOUGH_ERRORS = 100  # a step with fewer borrows from its neighbours
_PRIOR_WINDOWS = 5.0  # the weight of all series' experience in one series' scale


@dataclass(frozen=True, eq=False)
class Calibration:
    scale: np.ndarray  # [series]
    offsets: np.ndarray  # [step, level], in units of the scale

    def complete(self, forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray) -> Calibrated:
        """The forecast with quantiles wherever the model gave none. Only AdaptiveCalibration needs the rest."""
        own, width = forecast.quantiles, np.ptp(self.offsets, axis=1, keepdims=True)
        growth = width / width.mean() if width.all() else 1  # [step, 1]
        sizes = np.broadcast_to(growth * self.scale, forecast.mean.shape)
        if own is not None and not np.isnan(own).any():
            return Calibrated(forecast.mean, quantiles=own, sizes=sizes)
        spread = self.offsets.T[:, None, :, None] * self.scale  # [level, 1, step, series]
        quantiles = np.moveaxis(forecast.mean + spread, 0, -1)
        if own is not None:
            quantiles = np.where(np.isnan(own), quantiles, own)
        return Calibrated(forecast.mean, quantiles=quantiles, sizes=sizes)


class ErrorMemory:
    """Past errors, given in time order, from which a Calibration can be had for any moment."""

    def __init__(self, horizon: int, levels: tuple[float, ...], typical: np.ndarray, origins_a_split: int) -> None:
        """`typical` [series] is any measure of each series' variability, NaN where unknown."""
        self.horizon, self.levels, self.typical = horizon, levels, np.nan_to_num(typical)
        self._sampled = min(len(typical), max(1, _SAMPLED_WINDOWS // max(1, origins_a_split)))
        self._random = np.random.default_rng(0)
        self._waiting: list[tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray]] = []
        self._total, self._count = np.zeros(len(typical)), np.zeros(len(typical))
        self._series, self._errors = [np.zeros(0, np.int64)], [np.zeros((0, horizon))]

    def add(self, origins: np.ndarray, errors: np.ndarray) -> None:
        """errors [origin, step, series]: actual minus forecast, NaN where unknown."""
        known = ~np.isnan(errors)
        totals, counts = np.sum(abs(errors), axis=1, where=known), known.sum(axis=1, dtype=np.int32)
        for origin, error, total, count in zip(origins, errors, totals, counts, strict=True):
            series = np.flatnonzero(count)
            if len(series) > self._sampled:
                series = self._random.choice(series, self._sampled, replace=False)
            self._waiting.append((origin, total, count, series, error[:, series].T))

    def calibration(self, origin: float = np.inf) -> Calibration:
        """From the forecasts whose targets all precede `origin`. Calls must not go back in time."""
        ready = [entry for entry in self._waiting if entry[0] + self.horizon <= origin]
        self._waiting = self._waiting[len(ready) :]
        for _, total, count, series, errors in ready:
            self._total += total
            self._count += count
            self._series.append(series)
            self._errors.append(errors)
        self._series, self._errors = [np.concatenate(self._series)], [np.concatenate(self._errors)]
        scale = self._scale(self.typical)
        divisor = np.where(scale > 0, scale, np.nan)[self._series[0], None]
        return Calibration(scale, _offsets(self._errors[0] / divisor, self.levels))

    def final_calibration(self, unit: np.ndarray) -> Calibration:
        """From every error. A series too young to have a `typical` size takes one from `unit` [series] instead."""
        calibration = self.calibration()
        return Calibration(np.where(self.typical > 0, calibration.scale, self._scale(unit)), calibration.offsets)

    def _scale(self, typical: np.ndarray) -> np.ndarray:
        """Each series' mean absolute error, drawn towards what its variability suggests where errors are few."""
        comparable = (typical > 0) & (self._count > 0)
        ratio = 1.0
        if comparable.any():
            ratio = np.median(self._total[comparable] / self._count[comparable] / typical[comparable])
        prior = _PRIOR_WINDOWS * self.horizon * (typical > 0)
        return (self._total + prior * ratio * typical) / np.maximum(self._count + prior, 1)


def _offsets(errors: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """errors [window, step] -> [step, level], at the conformal ranks level * (n + 1)."""
    steps = errors.shape[1]
    before = np.concatenate([[0], np.cumsum((~np.isnan(errors)).sum(axis=0))])
    if not before[-1]:
        return np.zeros((steps, len(levels)))
    enough = min(before[-1], max(_ENOUGH_ERRORS, 2 / min(levels[0], 1 - levels[-1])))
    by_step, offsets = np.ascontiguousarray(errors.T), []
    for step in range(steps):
        low, high = step, step + 1
        while before[high] - before[low] < enough:
            low, high = max(low - 1, 0), min(high + 1, steps)
        pool = np.sort(by_step[low:high], axis=None)[: before[high] - before[low]]  # NaN sorts last
        offsets.append(np.interp(np.array(levels) * (len(pool) + 1) - 1, np.arange(len(pool)), pool))
    return np.array(offsets)
