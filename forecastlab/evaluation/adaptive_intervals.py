"""Quantiles for a rolling backtest, from the errors known at each origin.

A log-linear regression predicts the size of each cell's error. The quantiles of the past errors, each divided by its
predicted size, then give the interval's shape.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from forecastlab.data.forecast import Calibrated, Forecast
from forecastlab.data.guard import guarded
from forecastlab.data.holidays import on_holiday
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task
from forecastlab.evaluation.known_errors import CellSample, fading_sums, latest_updates
from forecastlab.evaluation.metrics import wants_mean
from forecastlab.evaluation.variability import Variability

_MOST_CELLS = 20_000
_UPDATES = 8  # of the regression and the shape
_ITERATIONS = 8
_CELL_WORTH = 0.3  # of an independent observation, since neighbouring rows and series err together
_PANEL_HORIZONS, _SLOW_HORIZONS, _FAST_HORIZONS = 4.0, 6.0, 0.7  # half-lives: of all errors, and of a series' own
_LARGEST_RATIO = 10.0  # an error counts for at most this many times its predicted size
_PENALTY, _INTERCEPT_PENALTY = 8.0, 0.5  # the weight of the priors below, or of 0, in observations
_PRIORS = {
    "step": 0.15,
    "drift_by_step": 0.6,
    "level": 0.5,
    "slow_errors": 0.4,
    "fast_errors": 0.2,
    "width": 0.2,
    "holiday": 0.3,
    "youth": 0.15,  # a quarter wider at three values, whose level and spread are both uncertain
}
_PRIOR_SHAPE_WEIGHT = 40.0  # observations
_SAVED_HORIZONS = 3.0  # what a saved calibration is worth beside the errors on newer data
_REFERENCE_LEVELS = np.array([0.1, 0.5, 0.9])
# Series with many zeros have errors of another shape, so each class between these shares of zeros has its own.
_ZERO_CLASSES = (0.15, 0.4, 0.6, 0.8)


@dataclass(frozen=True, eq=False)
class AdaptiveCalibration:
    """All that turns point forecasts from some origins into quantiles. A saved one is that of the data's end."""

    # Each [origin, series].
    scale: np.ndarray  # the error's size, before the terms that differ by step
    lately: np.ndarray  # the factor in `scale` that is owed to the very latest errors
    step_slope: np.ndarray
    unit: np.ndarray
    level: np.ndarray
    zeros: np.ndarray
    counts: np.ndarray  # true where all values so far were whole numbers

    coefficients: np.ndarray  # of the terms that differ by cell, in the order of `_cell_terms`
    covariate_scalers: np.ndarray  # [mean and scale, known-future covariate, series]
    shapes: np.ndarray  # [class of zeros, level]: quantiles in units of the error's size

    def complete(self, forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray) -> Calibrated:
        """The forecast with calibrated quantiles. A model's own only say where its intervals are to be wider."""
        mean, size = forecast.mean, self._sizes(forecast, panel, task, origins)
        shape = self.shapes[np.searchsorted(_ZERO_CLASSES, self.zeros)]  # [origin, series, level]
        quantiles = mean[..., None] + size[..., None] * shape[:, None]

        levels = np.array(task.quantiles)
        if not wants_mean(task):  # the point forecast is the median, and the other quantiles lie on their side of it
            quantiles[..., levels <= 0.5] = np.minimum(quantiles[..., levels <= 0.5], mean[..., None])
            quantiles[..., levels >= 0.5] = np.maximum(quantiles[..., levels >= 0.5], mean[..., None])
        if self.counts.any():
            quantiles = np.where(self.counts[:, None, :, None], self._whole(quantiles, levels), quantiles)
        return Calibrated(mean, quantiles=quantiles, sizes=size)

    def updated(self, forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray) -> "AdaptiveCalibration":
        """A saved calibration at the end of newer data, from the model's forecasts at some origins in the new rows."""
        panel, end = guarded(panel, task, panel.rows), np.array([panel.rows])
        now, was_constant = Variability.before(panel, task, end), self.unit == 0
        usual = replace(
            self,
            scale=np.where(was_constant, now.unit, self.scale / self.lately),
            unit=np.where(was_constant, now.unit, self.unit),
            level=np.where(was_constant, now.level, self.level),
            zeros=now.zeros,
            counts=self.counts & (panel.first_fractional >= panel.rows),
        )
        sizes = usual._sizes(forecast, panel, task, origins)
        ratios = abs(panel.actuals(origins, task.horizon) - forecast.mean) / np.where(sizes > 0, sizes, np.nan)
        (slow_total, slow_count), (fast_total, fast_count) = (
            _known_sums(np.minimum(ratios, _LARGEST_RATIO), origins, end, life) for life in _half_lives(task)
        )
        # Series share their hard days, so many of them count for less than as much more time.
        stretch = max(task.horizon, 4)
        saved = _SAVED_HORIZONS * stretch
        of_all = _drawn_towards(1.0, saved * np.sqrt(panel.series), slow_total.sum(), slow_count.sum())
        slow = _drawn_towards(of_all, saved, slow_total, slow_count)
        fast = _drawn_towards(slow, stretch, fast_total, fast_count)
        left = 0.5 ** ((panel.rows - origins[0]) / _half_lives(task)[1])
        lately = self.lately**left * (fast / slow) ** _PRIORS["fast_errors"]
        return replace(usual, scale=usual.scale * slow * lately, lately=lately)

    def _sizes(self, forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray) -> np.ndarray:
        """[origin, step, series]: the expected absolute error."""
        rows = origins[:, None, None] + np.arange(task.horizon)[:, None]
        covariates = _covariates(panel, task, self.covariate_scalers, rows, np.arange(panel.series))
        terms = _cell_terms(forecast.mean, _width(forecast), self.unit[:, None], self.level[:, None], covariates)
        exponent = self.step_slope[:, None] * _step_term(task.horizon)[:, None]
        for coefficient, term in zip(self.coefficients, terms.values(), strict=True):
            exponent = exponent + coefficient * term
        return self.scale[:, None] * np.exp(exponent)

    def _whole(self, quantiles: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Rounding must not close the interval of counts that vary, unless zero really is that likely."""
        whole = quantiles.round() + 0.0  # which turns -0 into 0
        if len(levels) > 1:
            varies = ((self.unit > 0) & (self.zeros < levels[-1]))[:, None]
            lowest, highest = whole[..., 0], whole[..., -1]
            floor = np.where(highest <= 0, np.maximum(lowest, 0), lowest)  # as it will be once clipped at zero
            whole[..., -1] = np.where(varies & (highest <= floor), floor + 1, highest)
        return whole


class IntervalLearner:
    """Holds one model's errors over a backtest, and gives the calibration that could be had at any of its origins."""

    def __init__(self, panel: Panel, task: Task, origins: np.ndarray, forecasts: list[Forecast]) -> None:
        """`forecasts`, end to end, are from `origins`. The last row of `at` is the data's end."""
        panel = guarded(panel, task, task.train_end)
        self.task, self.at = task, np.append(origins, panel.rows)
        self._variability = variability = Variability.before(panel, task, self.at)
        self._counts = panel.first_fractional >= self.at[:, None]
        self._scalers = _covariate_scalers(panel, task)
        self._updated = latest_updates(origins, self.at, _UPDATES)
        self._fits: dict[int, tuple[Columns, np.ndarray]] = {}

        mean = np.concatenate([forecast.mean for forecast in forecasts])
        unit = np.where(variability.unit > 0, variability.unit, np.nan)
        errors = (panel.actuals(origins, task.horizon) - mean) / unit[:-1, None]
        self._origin_terms = self._terms_by_origin(errors, origins)

        cells = CellSample.draw(origins, task.horizon, panel.series, _MOST_CELLS)
        known = ~np.isnan(cells.of(errors))
        place, series, step = cells.place[known], cells.series[known], _step_term(task.horizon)[cells.step[known]]
        width = cells.of(np.concatenate([_width(forecast) for forecast in forecasts]))[known]
        covariates = _covariates(panel, task, self._scalers, cells.row[known], series)
        by_cell = _cell_terms(
            cells.of(mean)[known], width, unit[place, series], variability.level[place, series], covariates
        )
        terms = {name: values[place, series] for name, values in self._origin_terms.items()}
        terms |= {"step": step, "drift_by_step": variability.drift[place, series] * step} | by_cell
        self._names, self._cell_names = list(terms), list(by_cell)
        self._inputs = np.stack(list(terms.values()), axis=1)
        self._errors, self._rows, self._weights = cells.of(errors)[known], cells.row[known], cells.weight[known]
        self._classes = np.searchsorted(_ZERO_CLASSES, variability.zeros[place, series])

    def stretches(self) -> np.ndarray:
        """[at]: equal for the rows that share one regression."""
        return self._updated

    def calibration(self, places: np.ndarray) -> AdaptiveCalibration:
        """For some positions in `at` that lie in one stretch."""
        row = int(self._updated[places[0]])
        if row not in self._fits:
            self._fits[row] = self._fit(row)
        coefficients, shapes = self._fits[row]
        variability = self._variability
        exponent = sum(coefficients[name] * values[places] for name, values in self._origin_terms.items())
        return AdaptiveCalibration(
            scale=variability.unit[places] * np.exp(exponent),
            lately=np.exp(coefficients["fast_errors"] * self._origin_terms["fast_errors"][places]),
            step_slope=coefficients["step"] + coefficients["drift_by_step"] * variability.drift[places],
            unit=variability.unit[places],
            level=variability.level[places],
            zeros=variability.zeros[places],
            counts=self._counts[places],
            coefficients=np.array([coefficients[name] for name in self._cell_names]),
            covariate_scalers=self._scalers,
            shapes=shapes,
        )

    def _terms_by_origin(self, errors: np.ndarray, origins: np.ndarray) -> Columns:
        """The regression's inputs that all steps share, each [at, series]."""
        horizon, variability = self.task.horizon, self._variability
        growth = np.exp(variability.drift[:-1, None] * _step_term(horizon)[:, None])
        (slow_total, slow_count), (fast_total, fast_count) = (
            _known_sums(np.minimum(abs(errors) / growth, 20), origins, self.at, life) for life in _half_lives(self.task)
        )
        of_all = _drawn_towards(1.0, 1, slow_total.sum(axis=1, keepdims=True), slow_count.sum(axis=1, keepdims=True))
        slow = _drawn_towards(of_all, max(horizon, 4), slow_total, slow_count)
        fast = _drawn_towards(slow, max(horizon, 4), fast_total, fast_count)
        varies = variability.unit > 0
        noise = np.log(
            np.where(varies, variability.unit, 1) / np.where(varies, variability.level + variability.unit, 1)
        )
        usual_noise = np.median(noise[0, varies[0]]) if varies[0].any() else np.log(0.2)
        return {
            "intercept": np.ones_like(slow),
            "noise": noise - usual_noise,
            "youth": 3 / np.sqrt(variability.values + 1),
            "slow_errors": np.log(slow / of_all),
            "fast_errors": np.log(fast / slow),
        }

    def _fit(self, row: int) -> tuple[Columns, np.ndarray]:
        """The coefficients by name, and the shapes, from the cells before that row."""
        known = self._rows < row
        inputs, errors, rows = self._inputs[known], self._errors[known], self._rows[known]
        age = rows.max(initial=0) - rows
        weights = _CELL_WORTH * self._weights[known] * 0.5 ** (age / max(_PANEL_HORIZONS * self.task.horizon, 50))

        # Fisher scoring for a gamma regression with a logarithmic link.
        prior = np.array([_PRIORS.get(name, 0.0) for name in self._names])
        penalty = np.array([_INTERCEPT_PENALTY if name == "intercept" else _PENALTY for name in self._names])
        information, fitted = (inputs.T * weights) @ inputs + np.diag(penalty), prior.copy()
        for _ in range(_ITERATIONS):
            excess = np.minimum(abs(errors) * np.exp(-inputs @ fitted), _LARGEST_RATIO) - 1
            fitted += np.linalg.solve(information, inputs.T @ (weights * excess) - penalty * (fitted - prior))

        standardised, classes = errors * np.exp(-inputs @ fitted), self._classes[known]
        shapes = [
            error_shape(standardised[classes == index], weights[classes == index], self.task, centred=index == 0)
            for index in range(len(_ZERO_CLASSES) + 1)
        ]
        return dict(zip(self._names, fitted, strict=True)), np.array(shapes)


def _half_lives(task: Task) -> tuple[float, float]:
    """Of a series' slow and fast memory of its errors, in rows."""
    return max(_SLOW_HORIZONS * task.horizon, 20), max(_FAST_HORIZONS * task.horizon, 3)


def _known_sums(sizes: np.ndarray, origins: np.ndarray, at: np.ndarray, life: float) -> tuple[np.ndarray, np.ndarray]:
    """[at, series] twice: the fading total of sizes [origin, step, series] that are not NaN, and their number."""
    return fading_sums(np.nan_to_num(sizes), origins, at, life), fading_sums(~np.isnan(sizes), origins, at, life)


def _drawn_towards(usual: np.ndarray | float, weight: float, total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return (total + weight * usual) / (count + weight)


def error_shape(errors: np.ndarray, weights: np.ndarray, task: Task, centred: bool) -> np.ndarray:
    """[level]: the quantiles of standardised errors, drawn towards Student's t where they are few."""
    levels = np.concatenate([_REFERENCE_LEVELS, task.quantiles])
    prior = stdtrit(6, levels) / 0.918  # with a mean absolute value of 1
    trust = weights.sum() / (weights.sum() + _PRIOR_SHAPE_WEIGHT)
    if not len(errors):
        return prior[len(_REFERENCE_LEVELS) :]
    shape = trust * _weighted_quantiles(errors, weights, levels) + (1 - trust) * prior
    if centred:
        # A past bias seldom returns with the same sign, so it widens the interval and does not move it.
        low, median, high = shape[: len(_REFERENCE_LEVELS)]
        centre = trust * np.average(errors.clip(-10, 10), weights=weights) if wants_mean(task) else median
        centre = np.clip(centre, low + 0.1 * (high - low), high - 0.1 * (high - low))
        shape -= centre
        reach = np.maximum(errors / (low - centre), errors / (high - centre))
        needed = _weighted_quantiles(reach, weights, _REFERENCE_LEVELS[-1] - _REFERENCE_LEVELS[0])
        shape *= max(1.0, float(needed))
    return shape[len(_REFERENCE_LEVELS) :]


def _weighted_quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    order = np.argsort(values)
    below = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return np.interp(levels, below, values[order])


def _step_term(horizon: int) -> np.ndarray:
    """[step]: the logarithm of the step, scaled to rise from 0 to about 1."""
    return np.log1p(np.arange(horizon)) / max(np.log(horizon), 1)


def _width(forecast: Forecast) -> np.ndarray:
    """[origin, step, series]: of the model's own interval, NaN where it has none."""
    if forecast.quantiles is None or forecast.quantiles.shape[-1] < 2:
        return np.broadcast_to(np.nan, forecast.mean.shape)
    return forecast.quantiles[..., -1] - forecast.quantiles[..., 0]


def _cell_terms(
    mean: np.ndarray, width: np.ndarray, unit: np.ndarray, level: np.ndarray, covariates: Columns
) -> Columns:
    """The regression's inputs that differ by step."""
    unit = np.where(unit > 0, unit, 1)
    relative_width = np.log((width / unit + 0.3) / 3)  # 0 for an interval of the usual width
    return {"level": np.log((abs(mean) + unit) / (level + unit)), "width": np.nan_to_num(relative_width)} | covariates


def _covariate_scalers(panel: Panel, task: Task) -> np.ndarray:
    scalers = np.empty((2, len(panel.future), panel.series))
    for index, values in enumerate(panel.future.values()):
        scaler = Scaler.fit(values[: task.train_end])
        unseen = np.isnan(values[: task.train_end]).all(axis=0)  # as for a series that starts later
        scalers[0, index], scalers[1, index] = np.where(unseen, np.nan, scaler.mean), scaler.scale
    return scalers


def _covariates(panel: Panel, task: Task, scalers: np.ndarray, rows: np.ndarray, series: np.ndarray) -> Columns:
    """The known-future covariates at cells whose `rows` and `series` broadcast, standardised, with 0 for a gap."""
    terms = {"holiday": on_holiday(panel, task.horizon)[rows, series]} if panel.holidays else {}
    for (name, values), centre, scale in zip(panel.future.items(), *scalers, strict=True):
        at_cells = values[np.minimum(rows, len(values) - 1), series % values.shape[1]]
        terms[f"future.{name}"] = np.nan_to_num((at_cells - centre[series]) / scale[series]).clip(-3, 3) / 2
    return terms
