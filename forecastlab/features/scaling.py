"""The scales of a fit: of each series and covariate over the training rows, and of each window on its own."""

from typing import Literal

import numpy as np

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task

Role = Literal["past", "future", "static"]
_LEAST_DEVIATION = 0.05  # of the series' own, so that a flat window does not magnify what follows it
_VALUES_FOR_SPREAD = 16  # a series with no more training values than this may borrow its spread


def fit_scalers(panel: Panel, task: Task) -> Columns:
    """The scalers of the target and of each covariate, from training rows alone, as arrays that can be stored."""
    # Rows before train_start are read but never predicted, so inputs span as many rows as targets, from row 0.
    input_rows = task.train_end - task.train_start
    samples = {"target": task.training_rows(panel), "input": panel.target[:input_rows]}
    samples |= {f"past.{name}": values[: task.train_end] for name, values in panel.past.items()}
    samples |= {f"future.{name}": values[: task.train_end] for name, values in panel.future.items()}
    samples |= {f"static.{name}": values[:, None] for name, values in panel.static.items()}
    stored = {}
    for name, values in samples.items():
        scaler = Scaler.fit(values)
        stored[f"scaler.{name}"] = np.stack([scaler.mean, scaler.scale])
    own_dates = np.ptp(panel.clock.offsets) > 0
    return stored | {"scaler.rows": np.array([task.train_end]), "scaler.own_dates": np.array([own_dates], np.int64)}


def stored_scaler(arrays: Columns, name: str) -> Scaler:
    """One of those from `fit_scalers`: `target`, `input`, or a covariate's, such as `future.price`."""
    return Scaler(*arrays[f"scaler.{name}"])


def scaled_static(panel: Panel, arrays: Columns) -> np.ndarray:
    """[series, static covariate], standardised, with 0 for a missing value."""
    columns = [stored_scaler(arrays, f"static.{name}")(values) for name, values in panel.static.items()]
    return np.nan_to_num(np.reshape(columns, (len(columns), panel.series)).T)


def series_scales(panel: Panel, task: Task) -> np.ndarray:
    """[mean and spread, series] of the training rows.

    The spread is the standard deviation. A constant series takes its own size instead, and one of zeros the smallest
    deviation of the others.
    """
    values = task.training_rows(panel)
    scaler = Scaler.fit(values)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    spread = np.where(varies, scaler.scale, abs(scaler.mean))
    return np.stack([scaler.mean, np.where(spread > 0, spread, np.min(scaler.scale[varies], initial=1.0))])


def with_borrowed_spread(scales: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`series_scales`, where a series of few values [time, series] takes the others' ratio of spread to mean.

    The spread of two values may be tiny, and such a series would then swamp whatever is pooled over series.

    On short panels, scaling by the level did better than logarithms, in which growth compounds too fast.
    """
    mean, spread = scales
    count = (~np.isnan(values)).sum(axis=0)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    lenders = varies & (mean > 0) & (count >= np.median(count[varies] if varies.any() else 0))
    if not lenders.any():
        return scales
    borrowed = np.median(spread[lenders] / mean[lenders]) * mean
    trust = np.where(mean > 0, np.minimum((count - 1).clip(0) / _VALUES_FOR_SPREAD, 1), 1)
    return np.stack([mean, trust * spread + (1 - trust) * borrowed])


def series_weights(task: Task, spread: np.ndarray) -> np.ndarray:
    """[series]: how much each counts in a loss over scaled errors, so that the loss follows the task's metric."""
    in_raw_units = task.metric == "wape" or (task.units == "raw" and task.metric not in ("mase", "mape", "smape"))
    if not in_raw_units:
        return np.ones_like(spread)
    # A squared metric calls for the power 2, but then the largest series alone would decide a shared model.
    power = 1.5 if task.wants_mean else 1
    return (spread / spread.mean()) ** power


def normalised(window: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Windows [example, row] of a scaled series, standardised each on its own; and their means and deviations."""
    centre = window.mean(axis=1, keepdims=True)
    centred = window - centre
    variance = np.einsum("ij,ij->i", centred, centred) / window.shape[1]
    scale = np.sqrt(variance + _LEAST_DEVIATION**2).astype(window.dtype)[:, None]
    return centred / scale, centre, scale
