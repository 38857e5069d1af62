"""Windows of the target with their own level and spread, and what an error of one spread costs in the metric."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from forecastlab.data.panel import Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task

_LEAST_SPREAD = 0.05  # of the series' own, so that a flat window does not magnify what follows it


class Strip:
    """Values [time, series or 1] laid out so that each window is one run of memory."""

    def __init__(self, values: np.ndarray, before: int, after: int = 0, kind: type = np.float32) -> None:
        self._before = before
        self._table = np.pad(np.ascontiguousarray(values.T, kind), ((0, 0), (before, after)), mode="edge")
        self._views: dict[int, np.ndarray] = {}

    def __call__(self, rows: np.ndarray, series: np.ndarray, length: int) -> np.ndarray:
        """[example, length], from `rows` on. Beyond the data's ends, the first or last value repeats."""
        if length not in self._views:
            self._views[length] = sliding_window_view(self._table, length, axis=1)
        return self._views[length][series % len(self._table), rows + self._before]


def gapless(panel: Panel) -> np.ndarray:
    """[time, series]: a gap holds the last value before it, and the rows before a series starts hold its first."""
    first = panel.target[np.minimum(panel.first_observed, panel.rows - 1), np.arange(panel.series)]
    return np.where(np.isnan(panel.filled), np.nan_to_num(first), panel.filled)


def typical(panel: Panel, task: Task) -> np.ndarray:
    """[mean and spread, series] of the training rows. A constant series' spread is its size, or else the others'."""
    values = task.training_rows(panel)
    scaler = Scaler.fit(values)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    spread = np.where(varies, scaler.scale, abs(scaler.mean))
    return np.stack([scaler.mean, np.where(spread > 0, spread, np.min(scaler.scale[varies], initial=1.0))])


def normalised(window: np.ndarray, spread: np.ndarray | float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Windows [example, row] less their mean and over their deviation; and those two, as [example, 1]."""
    centre = window.mean(axis=1, keepdims=True)
    centred = window - centre
    variance = np.einsum("ij,ij->i", centred, centred) / window.shape[1]
    scale = np.sqrt(variance + (_LEAST_SPREAD * spread) ** 2).astype(window.dtype)[:, None]
    return centred / scale, centre, scale


def importance(task: Task, spread: np.ndarray) -> np.ndarray:
    """[series]: the weight of an error of one training spread.

    A metric in raw units counts large series more. Under a squared one they would leave the rest no say in a shared
    model, so the weight stays linear in the spread.
    """
    in_raw_units = task.metric == "wape" or (task.units == "raw" and task.metric not in ("mase", "mape", "smape"))
    return spread / spread.mean() if in_raw_units else np.ones_like(spread)


def wants_mean(task: Task) -> bool:
    """Whether the metric's best point forecast is a mean. Otherwise it is, or is close to, a median."""
    return task.metric in ("rmse", "mse")
