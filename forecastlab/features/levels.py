"""Windows of the target with their own level and spread, and what an error of one spread costs in the metric."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from forecastlab.data.panel import Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task

_LEAST_SPREAD = 0.05  # of the series' own, so that a flat window does not magnify what follows it


class Strip:
    """Values [time, series] laid out so that each window is one run of memory. The first and last rows repeat."""

    def __init__(self, values: np.ndarray, length: int, kind: type = np.float32) -> None:
        table: np.ndarray = np.pad(np.ascontiguousarray(values.T, kind), ((0, 0), (length, length)), mode="edge")
        self._windows, self._length = sliding_window_view(table, length, axis=1), length

    def before(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[example, length]."""
        return self._windows[series, origins]

    def after(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        return self._windows[series, origins + self._length]


class ColumnLookup:
    """Columns [time, series or 1] side by side, so that one look-up reads them all. Shared ones are stored once."""

    def __init__(self, columns: list[np.ndarray], kind: type = np.float32) -> None:
        self._kind, self._count = kind, len(columns)
        self._groups = []
        for width in {column.shape[1] for column in columns}:
            members = [index for index, column in enumerate(columns) if column.shape[1] == width]
            table: np.ndarray = np.empty((width, len(columns[0]), len(members)), kind)
            self._groups.append((members, np.stack([columns[index].T for index in members], axis=-1, out=table)))

    def at(self, rows: np.ndarray, series: np.ndarray) -> np.ndarray:
        """rows [example, k] -> [example, k, column]. A row beyond either end stands for the nearest."""
        found: np.ndarray = np.empty((*rows.shape, self._count), self._kind)
        for members, table in self._groups:
            width, length, _ = table.shape
            flat = (series % width * length)[:, None] + np.clip(rows, 0, length - 1)
            part = table.reshape(width * length, -1).take(flat, axis=0)
            if len(members) == self._count:
                return part
            found[..., members] = part
        return found


class RecentMeans:
    """The means of columns [time, series or 1] over the last few rows before an origin, for several spans."""

    def __init__(self, columns: list[np.ndarray], spans: np.ndarray) -> None:
        self._back = np.r_[0, spans]
        sums = [np.pad(column.cumsum(axis=0, dtype=np.float64), ((1, 0), (0, 0))) for column in columns]
        self._sums = ColumnLookup(sums, np.float64)

    def __call__(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[example, span, column]."""
        sums = self._sums.at(origins[:, None] - self._back, series)
        rows = np.minimum(self._back[1:], origins[:, None])[..., None]
        return ((sums[:, :1] - sums[:, 1:]) / rows).astype(np.float32)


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

    A metric in raw units counts large series more. The full square would leave the rest no say in a shared model.
    """
    in_raw_units = task.metric == "wape" or (task.units == "raw" and task.metric not in ("mase", "mape", "smape"))
    return (spread / spread.mean()) ** (in_raw_units * (1.5 if wants_mean(task) else 1))


def wants_mean(task: Task) -> bool:
    """Whether the metric's best point forecast is a mean. Otherwise it is, or is close to, a median."""
    return task.metric in ("rmse", "mse")
