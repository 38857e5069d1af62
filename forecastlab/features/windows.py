"""Scaled model inputs, gathered a batch at a time."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from forecastlab.data.panel import Columns, Panel, forward_fill
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task
from forecastlab.features.calendar import calendar_features


def fit_scalers(panel: Panel, task: Task) -> Columns:
    """Every scaler that Windows needs, from training rows alone, as arrays that can be stored."""
    # Rows before train_start are read but never predicted, so inputs span as many rows as targets, from row 0.
    input_rows = task.train_end - task.train_start
    fitted = {"target": task.training_rows(panel), "input": panel.target[:input_rows]}
    for role, columns in (("past", panel.past), ("future", panel.future)):
        fitted |= {f"{role}{index}": values[: task.train_end] for index, values in enumerate(columns.values())}
    fitted |= {f"static{index}": values[:, None] for index, values in enumerate(panel.static.values())}
    scalers = {name: Scaler.fit(values) for name, values in fitted.items()}
    stored = {f"scaler.{name}": np.stack([scaler.mean, scaler.scale]) for name, scaler in scalers.items()}
    own_dates = np.ptp(panel.clock.offsets) > 0
    return stored | {"scaler.rows": np.array([task.train_end]), "scaler.own_dates": np.array([own_dates], np.int64)}


class Windows:
    """`origins` and `series` are index arrays that broadcast to one shape, written [...] below.

    A gap in the history holds the last value before it; any other missing input is 0, the training mean.
    """

    def __init__(self, panel: Panel, task: Task, scalers: Columns, calendar: bool) -> None:
        def scaler(name: str) -> Scaler:
            return Scaler(*scalers[f"scaler.{name}"])

        self.lookback, self.horizon = task.lookback, task.horizon
        self.target_scaler = scaler("target")
        self._rows = panel.rows
        self._target = self._lay_out(self.target_scaler(panel.target), np.nan)
        self._history = [self._lay_out(scaler("input")(panel.filled))] + [
            self._lay_out(scaler(f"past{index}")(forward_fill(values)))
            for index, values in enumerate(panel.past.values())
        ]
        self._future = [
            self._lay_out(scaler(f"future{index}")(values)) for index, values in enumerate(panel.future.values())
        ]
        static = [scaler(f"static{index}")(values) for index, values in enumerate(panel.static.values())]
        self._static = np.nan_to_num(np.array(static, np.float32).reshape(len(static), panel.series).T)
        offsets = panel.clock.offsets
        self._shift = np.broadcast_to(offsets - offsets.min(), panel.series)
        self._own_dates = bool(scalers["scaler.own_dates"][0])
        low, high = int(offsets.min()) - self.lookback, int(offsets.max()) + panel.rows + self.horizon
        self._calendar = np.zeros((high - low, 0), np.float32)
        if calendar:
            self._calendar = calendar_features(panel.clock, low, high, int(scalers["scaler.rows"][0]))

    def _lay_out(self, values: np.ndarray, missing: float = 0.0) -> np.ndarray:
        """[time, series] -> [series, lookback + time + horizon], so that every window is one run of memory."""
        values = values[: self._rows + self.horizon]
        table = np.full((values.shape[1], self.lookback + self._rows + self.horizon), missing, np.float32)
        np.copyto(table[:, self.lookback : self.lookback + len(values)], values.T, where=~np.isnan(values.T))
        return table

    @staticmethod
    def _gather(tables: list[np.ndarray], starts: np.ndarray, series: np.ndarray, length: int) -> np.ndarray:
        if len(tables) == 1:  # spares a copy
            return _runs(tables[0], series, starts, length)[..., None]
        windows = np.empty((*np.broadcast_shapes(starts.shape, series.shape), length, len(tables)), np.float32)
        for index, table in enumerate(tables):
            windows[..., index] = _runs(table, series, starts, length)
        return windows

    def history(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., lookback, 1 + past]: the target first."""
        return self._gather(self._history, origins, series, self.lookback)

    def observed(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., lookback]: where the history's target was observed and not filled."""
        return ~np.isnan(self._gather([self._target], origins, series, self.lookback)[..., 0])

    def future(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., horizon, known-future + calendar]."""
        return self._known(origins + self.lookback, series, self.horizon)

    def known_apart(
        self, origins: np.ndarray, series: np.ndarray, first: int, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Known inputs from row origin + first, for origins [example, 1] and series [1, series]: those of
        each series [example, series, length, input], and those that all share [example, length, input]."""
        starts = origins + self.lookback + first
        own = self._gather([table for table in self._future if len(table) > 1], starts, series, length)
        shared = self._gather([table for table in self._future if len(table) == 1], starts[:, 0], series[:, 0], length)
        calendar = sliding_window_view(self._calendar, length, axis=0).swapaxes(1, 2)
        if self._own_dates:
            return np.concatenate([own, calendar[starts + self._shift[series]]], axis=-1), shared
        return own, np.concatenate([shared, calendar[starts[:, 0]]], axis=-1)

    def _known(self, starts: np.ndarray, series: np.ndarray, length: int) -> np.ndarray:
        calendar = sliding_window_view(self._calendar, length, axis=0).swapaxes(1, 2)[starts + self._shift[series]]
        return np.concatenate([self._gather(self._future, starts, series, length), calendar], axis=-1)

    def static(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., static]."""
        return self._static[np.broadcast_arrays(origins, series)[1]]

    def flat(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[example, input]."""
        parts = self.static(origins, series), self.history(origins, series), self.future(origins, series)
        return np.concatenate([part.reshape(len(origins), -1) for part in parts], axis=1)

    def targets(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., horizon], scaled, NaN where not observed."""
        return self._gather([self._target], origins + self.lookback, series, self.horizon)[..., 0]

    def unscale(self, values: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[..., horizon] in the target's own units."""
        return values * self.target_scaler.scale[series, None] + self.target_scaler.mean[series, None]


def _runs(table: np.ndarray, series: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """[..., length] from a table [series or 1, time]. NumPy gathers a window far faster if it is one opaque item."""
    size = table.itemsize
    items: np.ndarray = np.ndarray(table.size - length + 1, f"V{size * length}", table, strides=(size,))
    at = series % len(table) * table.shape[1] + starts
    return items[at.ravel()].view(table.dtype).reshape(*at.shape, length)
