"""Seasonal profiles that use no later row: running means over the earlier rows that share a target row's phase."""

import numpy as np

from forecastlab.data.panel import Columns, Panel, forward_fill
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task
from forecastlab.data.time.clock import DAY, WEEK
from forecastlab.features.calendar import DAY_TYPES, day_type
from forecastlab.features.named import Features

# Exponentially weighted means, each with the factor by which a new value shrinks the weights of the earlier ones.
DECAYS = {"slow_mean": 0.97, "fast_mean": 0.75, "last_value": 0.0}
_COLUMNS = ("scarcity", *DECAYS)  # scarcity falls from 1 towards 0 as the slow mean gathers values
_NEGLIGIBLE_WEIGHT = 1e-3
_MOST_FLAGS = 2
_LEAST_EXPLAINED = 0.02  # of the variance that the phase leaves


def seasons(panel: Panel, task: Task) -> list[int]:
    """The cycles that the training rows hold more than once, shortest first."""
    candidates = {task.season, *panel.clock.seasons}
    if (week := panel.clock.rows_in(WEEK)) and week <= 7:
        candidates.add(52 * week)  # a year that keeps the weekday
    return sorted(period for period in candidates if 1 < period <= task.train_end / 1.5)


def informative_flags(panel: Panel, task: Task, period: int) -> list[str]:
    """The names of the 0/1 known-future columns, such as holidays, that most change a season's shape."""
    values = task.training_rows(panel)
    scaled, observed = Scaler.fit(values)(values), ~np.isnan(values)
    phase = panel.clock.steps(np.arange(task.train_start, task.train_end)) % period

    def variance_within(groups: np.ndarray) -> float:
        groups = np.broadcast_to(groups, values.shape)[observed]
        count = np.bincount(groups)
        means = np.bincount(groups, scaled[observed]) / np.maximum(count, 1)
        return np.sum((scaled[observed] - means[groups]) ** 2) / max(len(groups) - np.count_nonzero(count), 1)

    unexplained = {}
    for name, column in panel.future.items():
        flag = np.nan_to_num(column[task.train_start : task.train_end])
        if np.isin(flag, (0, 1)).all():
            unexplained[name] = variance_within(2 * phase + (flag == 1))
    limit = (1 - _LEAST_EXPLAINED) * variance_within(phase)
    informative = [name for name, variance in unexplained.items() if variance < limit]
    return sorted(informative, key=unexplained.__getitem__)[:_MOST_FLAGS]


def phases(panel: Panel, horizon: int, periods: list[int], flags: list[str]) -> Columns:
    """Ways to sort rows into phases, by name, each [series or 1, row + horizon].

    In order: each season; the time of day by type of day; and the shortest season, split by each flag.
    """
    clock, rows, periods = panel.clock, panel.rows + horizon, periods or [1]
    offsets = clock.offsets if np.ptp(clock.offsets) else clock.offsets[:1]
    steps = np.arange(rows) + offsets[:, None]
    found = {f"season{period}": steps % period for period in periods}
    if clock.dated and (day := clock.rows_in(DAY)) and day in periods:
        kinds = day_type(clock.dates(int(steps.min()), int(steps.max()) + 1))[steps - steps.min()]
        found["day_type"] = DAY_TYPES * (steps % day) + kinds
    for name in flags:
        column = forward_fill(panel.future[name][:rows])
        is_set = np.pad(column == 1, ((0, rows - len(column)), (0, 0))).T
        found[f"flag.{name}"] = 2 * (steps % periods[0]) + is_set
    return found


class SeasonalProfile:
    """The running means of one way to sort rows into phases. A position is a row plus one; 0 stands for no row."""

    def __init__(self, target: np.ndarray, phase: np.ndarray) -> None:
        """target [row, series]; phase [series or 1, row + horizon]."""
        order = np.argsort(phase, axis=1, kind="stable")
        ordered = np.take_along_axis(phase, order, axis=1)
        self._previous = np.zeros((len(phase), 1 + phase.shape[1]), np.int32)  # each position's last of its phase
        linked = np.where(ordered[:, 1:] == ordered[:, :-1], order[:, :-1] + 1, 0)
        np.put_along_axis(self._previous, order[:, 1:] + 1, linked, axis=1)

        values = np.pad(target.T.astype(np.float32), ((0, 0), (1, 0)), constant_values=np.nan)
        self._table = Features(_COLUMNS, np.empty((*values.shape, len(_COLUMNS)), np.float32))
        mean = np.full(values.shape, np.nan, np.float32)
        for name, decay in DECAYS.items():
            total, weight = self._running_sums(values, decay)
            # A mean that has no value keeps that of the slower one before it.
            self._table[name][:] = np.divide(total, weight, out=mean, where=weight > 0)
            if name == "slow_mean":
                self._table["scarcity"][:] = 1 / (1 + weight)

    def _running_sums(self, values: np.ndarray, decay: float) -> np.ndarray:
        """Of the values and of their weights. Each round doubles the number of earlier rows that a sum holds."""
        sums = np.stack([np.nan_to_num(values), ~np.isnan(values)], dtype=np.float32)
        earlier = self._previous[:, : values.shape[1]]
        while decay > _NEGLIGIBLE_WEIGHT and earlier.any():
            if len(earlier) == 1:  # all series share their phases
                sums += decay * sums[..., earlier[0]]
            else:
                sums += decay * np.take_along_axis(sums, earlier[None], 2)
            decay, earlier = decay * decay, np.take_along_axis(earlier, earlier, axis=1)
        return sums

    def latest(self, origins: np.ndarray, series: np.ndarray, horizon: int) -> np.ndarray:
        """[example, step]: the position of the last row before the origin that has the step's phase."""
        start = (series % len(self._previous) * self._previous.shape[1])[:, None]
        position = origins[:, None] + np.arange(1, horizon + 1)
        while (unknown := position > origins[:, None]).any():
            position = np.where(unknown, self._previous.take(start + position), position)
        return position

    def at(self, position: np.ndarray, series: np.ndarray) -> Features:
        """[example, step, feature]: the scarcity, and the means of DECAYS, which are NaN before the first value."""
        _, positions, width = self._table.values.shape
        rows = series[:, None] * positions + position
        return Features(_COLUMNS, self._table.values.reshape(-1, width).take(rows, axis=0))

    def expected(self) -> np.ndarray:
        """[series, row]: the slow mean of each row's phase, just before that row."""
        slow = self._table["slow_mean"]
        return np.take_along_axis(slow, self._previous[:, 1 : slow.shape[1]], axis=1)
