"""The inputs of the gamma regression that predicts the size of each cell's error."""

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.screening.zeros import gone_to_zero
from forecastlab.data.special_days.holidays import on_holiday
from forecastlab.data.task import Task
from forecastlab.evaluation.known_errors import half_life

LARGEST_RATIO = 10.0  # an error counts for at most this many times its predicted size
# Its coefficients before any error is known. Those that are not listed are 0.
PRIORS = {
    "step": 0.15,
    "drift_by_step": 0.6,
    "level": 0.5,
    "slow_errors": 0.4,
    "fast_errors": 0.2,
    "width": 0.2,
    "holiday": 0.3,
    "youth": 0.15,  # a quarter wider at three values, whose level and spread are both uncertain
}


def gone_at(panel: Panel, task: Task, rows: np.ndarray) -> np.ndarray:
    return gone_to_zero(panel, task.season, rows) if task.guard else np.zeros((len(rows), panel.series), bool)


def error_half_lives(task: Task) -> tuple[float, float]:
    """Of a series' slow and fast memory of its errors, in rows."""
    return half_life(task, 6.0, 20), half_life(task, 0.7, 3)


def lead_term(lead: np.ndarray, horizon: int) -> np.ndarray:
    """The logarithm of the lead time, counted from 0, scaled to rise from 0 to about 1 over the horizon."""
    return np.asarray(np.log1p(lead) / max(np.log(horizon), 1))


def own_width(forecast: Forecast) -> np.ndarray:
    """[origin, step, series]: of the model's own interval, NaN where it has none."""
    if forecast.quantiles is None or forecast.quantiles.shape[-1] < 2:
        return np.broadcast_to(np.nan, forecast.mean.shape)
    return forecast.quantiles[..., -1] - forecast.quantiles[..., 0]


def cell_terms(
    mean: np.ndarray, width: np.ndarray, unit: np.ndarray, level: np.ndarray, covariates: Columns
) -> Columns:
    """The regression's inputs that differ by step."""
    unit = np.where(unit > 0, unit, 1)
    relative_width = np.log((width / unit + 0.3) / 3)  # 0 for an interval of the usual width
    return {"level": np.log((abs(mean) + unit) / (level + unit)), "width": np.nan_to_num(relative_width)} | covariates


def covariate_scalers(panel: Panel, task: Task) -> np.ndarray:
    scalers = np.empty((2, len(panel.future), panel.series))
    for index, values in enumerate(panel.future.values()):
        scaler = Scaler.fit(values[: task.train_end])
        unseen = np.isnan(values[: task.train_end]).all(axis=0)  # as for a series that starts later
        scalers[0, index], scalers[1, index] = np.where(unseen, np.nan, scaler.mean), scaler.scale
    return scalers


def covariate_terms(panel: Panel, task: Task, scalers: np.ndarray, rows: np.ndarray, series: np.ndarray) -> Columns:
    """The known-future covariates at cells whose `rows` and `series` broadcast, standardised, with 0 for a gap."""
    terms = {"holiday": on_holiday(panel, task.horizon)[rows, series]} if panel.holidays else {}
    for (name, values), centre, scale in zip(panel.future.items(), *scalers, strict=True):
        at_cells = values[np.minimum(rows, len(values) - 1), series % values.shape[1]]
        terms[f"future.{name}"] = np.nan_to_num((at_cells - centre[series]) / scale[series]).clip(-3, 3) / 2
    return terms
