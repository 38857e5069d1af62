"""Windows of consecutive rows, gathered a batch at a time.

`origins`, `starts` and `series` are index arrays that broadcast to one shape, written [...] below.
"""

from collections.abc import Collection, Iterator
from copy import copy
from itertools import chain

import numpy as np

from forecastlab.data.panel import Columns, Panel, forward_fill
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.features.calendar import Calendar
from forecastlab.features.scaling import scaled_static, stored_scaler


class WindowTable:
    """Rows first..end-1 of values [time, series or 1], laid out so that every window is one run of memory.

    `fill` stands for a gap and for a row outside the data. Without it, gaps stay and the first and last rows repeat.
    """

    def __init__(
        self, values: np.ndarray, first: int, end: int, fill: float | None = None, dtype: type = np.float32
    ) -> None:
        values = values[:end]
        table: np.ndarray = np.empty((values.shape[1], end - first), dtype)
        start, stop = -first, len(values) - first
        table[:, start:stop] = values.T
        if fill is None:
            table[:, :start], table[:, stop:] = table[:, start, None], table[:, stop - 1, None]
        else:
            table[:, :start] = table[:, stop:] = fill
            np.copyto(table, fill, where=np.isnan(table))
        self._table, self._first = table, first
        self.shared = len(table) == 1  # by all series

    @staticmethod
    def side_by_side(parts: Iterator["WindowTable"], series: int) -> "WindowTable":
        """Of consecutive blocks of so many series in all, which are never held at once."""
        first = next(parts)
        whole, start = copy(first), 0
        whole._table, whole.shared = np.empty((series, first._table.shape[1]), first._table.dtype), series == 1
        for part in chain([first], parts):
            whole._table[start : start + len(part._table)] = part._table
            start += len(part._table)
        return whole

    def take(self, starts: np.ndarray, series: np.ndarray, length: int) -> np.ndarray:
        """[..., length]"""
        table = self._table
        # NumPy gathers a window far faster as one opaque item than as `length` numbers.
        item = f"V{table.itemsize * length}"
        windows: np.ndarray = np.ndarray(table.size - length + 1, item, table, strides=(table.itemsize,))
        at = series % len(table) * table.shape[1] + (starts - self._first)
        return windows[at.ravel()].view(table.dtype).reshape(*at.shape, length)


def without_gaps(panel: Panel) -> np.ndarray:
    """[time, series]: a gap holds the last value before it, and the rows before a series starts hold its first."""
    first = panel.target[np.minimum(panel.first_observed, panel.rows - 1), np.arange(panel.series)]
    filled = forward_fill(panel.target)
    return np.where(np.isnan(filled), np.nan_to_num(first), filled)


class Windows:
    """A panel's standardised inputs and targets, by the scalers of `fit_scalers`.

    A gap in the history holds the last value before it; any other missing input is 0, the training mean.
    """

    def __init__(self, panel: Panel, task: Task, scalers: Columns, calendar: bool) -> None:
        first, end = -task.lookback, panel.rows + task.horizon

        def table(scaler: str, values: np.ndarray, fill: float = 0.0) -> WindowTable:
            return WindowTable(stored_scaler(scalers, scaler)(values), first, end, fill)

        self.lookback, self.horizon, self.levels = task.lookback, task.horizon, task.quantiles
        self.target_scaler = stored_scaler(scalers, "target")
        self._target = table("target", panel.target, np.nan)
        self._history = {"target": table("input", panel.filled)}
        for name, values in panel.past.items():
            self._history[f"past.{name}"] = table(f"past.{name}", forward_fill(values))
        self._future = {name: table(f"future.{name}", values) for name, values in panel.future.items()}
        self._static = scaled_static(panel, scalers).astype(np.float32)
        self._own_dates = bool(scalers["scaler.own_dates"][0])
        clock = panel.clock if calendar else Clock()  # a clock without a frequency has no calendar features
        self._calendar = Calendar(clock, first, end, int(scalers["scaler.rows"][0]))

    def history(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., lookback, the target and then each past covariate]"""
        return _stacked(self._history.values(), origins - self.lookback, series, self.lookback)

    def future(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., horizon, each known-future covariate and then the calendar]"""
        known = _stacked(self._future.values(), origins, series, self.horizon)
        calendar = self._calendar.windows(origins, series, self.horizon).values
        return np.concatenate([known, calendar], axis=-1) if self._future else calendar

    def own_and_shared(self, starts: np.ndarray, series: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The known-future inputs from the rows `starts` [example, 1], for `series` [1, series], in two parts.

        Those that differ by series are [example, series, length, input], and the rest [example, length, input].
        """
        tables = self._future.values()
        own = _stacked([table for table in tables if not table.shared], starts, series, length)
        shared = _stacked([table for table in tables if table.shared], starts[:, 0], series[:, 0], length)
        if self._own_dates:
            return np.concatenate([own, self._calendar.windows(starts, series, length).values], axis=-1), shared
        return own, np.concatenate([shared, self._calendar.windows(starts[:, 0], None, length).values], axis=-1)

    def static(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., static covariate]"""
        return self._static[np.broadcast_arrays(origins, series)[1]]

    def flat(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[example, input]: all inputs of an example as one row."""
        parts = self.static(origins, series), self.history(origins, series), self.future(origins, series)
        return np.concatenate([part.reshape(len(origins), -1) for part in parts], axis=1)

    def targets(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., horizon], scaled, NaN where not observed."""
        return self._target.take(origins, series, self.horizon)

    def unscale(self, values: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., horizon] in the target's own units."""
        return values * self.target_scaler.scale[series, None] + self.target_scaler.mean[series, None]


def _stacked(tables: Collection[WindowTable], starts: np.ndarray, series: np.ndarray, length: int) -> np.ndarray:
    """[..., length, table]"""
    if len(tables) == 1:  # spares a copy
        (table,) = tables
        return table.take(starts, series, length)[..., None]
    windows = np.empty((*np.broadcast_shapes(starts.shape, series.shape), length, len(tables)), np.float32)
    for index, table in enumerate(tables):
        windows[..., index] = table.take(starts, series, length)
    return windows
