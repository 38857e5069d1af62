"""Causal seasonal estimates: running means over the earlier rows that share a target row's phase."""

from collections.abc import Iterator

import numpy as np

from forecastlab.data.clock import DAY
from forecastlab.data.panel import Panel, forward_fill
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task

KEEPS = (0.97, 0.75, 0.0)  # what a running mean keeps of its weights at each new value
_FORGOTTEN = 1e-3
_MOST_FLAGS = 2
_LEAST_EXPLAINED = 0.02  # of the variance that the phase leaves


def seasons(panel: Panel, task: Task) -> list[int]:
    """The cycles that the training rows hold more than once, shortest first."""
    candidates = {task.season, *panel.clock.seasons}
    if (week := panel.clock.rows_in(7 * DAY)) and week <= 7:
        candidates.add(52 * week)  # a year that keeps the weekday
    return sorted(period for period in candidates if 1 < period <= task.train_end / 1.5)


def telling_flags(panel: Panel, task: Task, period: int) -> list[int]:
    """The positions of the 0/1 known-future columns, such as holidays, that most change a season's shape."""
    values = task.training_rows(panel)
    scaled, observed = Scaler.fit(values)(values), ~np.isnan(values)
    phase = panel.clock.steps(np.arange(task.train_start, task.train_end)) % period

    def unexplained(key: np.ndarray) -> float:
        key = np.broadcast_to(key, values.shape)[observed]
        count = np.bincount(key)
        means = np.bincount(key, scaled[observed]) / np.maximum(count, 1)
        return np.sum((scaled[observed] - means[key]) ** 2) / max(len(key) - np.count_nonzero(count), 1)

    left = {}
    for index, column in enumerate(panel.future.values()):
        flag = np.nan_to_num(column[task.train_start : task.train_end])
        if np.isin(flag, (0, 1)).all():
            left[index] = unexplained(2 * phase + (flag == 1))
    enough = (1 - _LEAST_EXPLAINED) * unexplained(phase)
    return sorted((index for index in left if left[index] < enough), key=left.__getitem__)[:_MOST_FLAGS]


class Cycle:
    """One way of sorting rows into phases. Positions are rows plus one: position 0 stands for no row."""

    def __init__(self, target: np.ndarray, phase: np.ndarray) -> None:
        """target [row, series]; phase [series or 1, row + horizon]."""
        order = np.argsort(phase, axis=1, kind="stable")
        ordered = np.take_along_axis(phase, order, axis=1)
        self._previous = np.zeros((len(phase), 1 + phase.shape[1]), np.int32)
        linked = np.where(ordered[:, 1:] == ordered[:, :-1], order[:, :-1] + 1, 0)
        np.put_along_axis(self._previous, order[:, 1:] + 1, linked, axis=1)

        values = np.pad(target.T.astype(np.float32), ((0, 0), (1, 0)), constant_values=np.nan)
        self._table = np.empty((*values.shape, 1 + len(KEEPS)), np.float32)
        mean = np.full(values.shape, np.nan, np.float32)
        for index, keep in enumerate(KEEPS, 1):
            total, weight = self._running_sums(values, keep)
            self._table[..., index] = np.divide(total, weight, out=mean, where=weight > 0)  # else the slower mean
            if index == 1:
                self._table[..., 0] = 1 / (1 + weight)

    def _running_sums(self, values: np.ndarray, keep: float) -> np.ndarray:
        """Of the values and of their weights. Each round doubles the number of earlier rows that a sum holds."""
        sums = np.stack([np.nan_to_num(values), ~np.isnan(values)], dtype=np.float32)
        earlier = self._previous[:, : values.shape[1]]
        while keep > _FORGOTTEN and earlier.any():
            sums += keep * (sums[..., earlier[0]] if len(earlier) == 1 else np.take_along_axis(sums, earlier[None], 2))
            keep, earlier = keep * keep, np.take_along_axis(earlier, earlier, axis=1)
        return sums

    def latest(self, origins: np.ndarray, series: np.ndarray, horizon: int) -> np.ndarray:
        """[example, step]: the position of the last row before the origin that has the step's phase."""
        start = (series % len(self._previous) * self._previous.shape[1])[:, None]
        position = origins[:, None] + np.arange(1, horizon + 1)
        while (unknown := position > origins[:, None]).any():
            position = np.where(unknown, self._previous.take(start + position), position)
        return position

    def at(self, position: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[example, step, 1 + mean]: how few values the first mean rests on, then the means, NaN without a value."""
        _, positions, width = self._table.shape
        return self._table.reshape(-1, width).take(series[:, None] * positions + position, axis=0)

    def expected(self) -> np.ndarray:
        """[series, row]: the first running mean of each row's phase, just before that row."""
        return np.take_along_axis(self._table[..., 1], self._previous[:, 1 : self._table.shape[1]], axis=1)


def phases(panel: Panel, horizon: int, periods: list[int], flags: list[int]) -> Iterator[np.ndarray]:
    """Each [series or 1, row + horizon]: in each season; the time of day by type of day; the first season by flag."""
    clock, rows = panel.clock, panel.rows + horizon
    steps = np.arange(rows) + (clock.offsets if np.ptp(clock.offsets) else clock.offsets[:1])[:, None]
    for period in periods or [1]:
        yield steps % period
    if clock.dated and (day := clock.rows_in(DAY)) and day in periods:
        weekday = np.asarray(clock.dates(int(steps.min()), int(steps.max()) + 1).day_of_week)[steps - steps.min()]
        yield 3 * (steps % day) + np.maximum(weekday - 4, 0)
    for index in flags:
        column = forward_fill(list(panel.future.values())[index][:rows])
        yield 2 * (steps % (*periods, 1)[0]) + np.pad(column == 1, ((0, rows - len(column)), (0, 0))).T
