"""Seasonal profiles that use no later row: running means over the earlier rows that share a target row's phase."""

import numpy as np

from forecastlab.data.blocks import series_blocks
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
_MOST_FLAGS = 2  # known-future 0/1 columns that get a seasonal profile of their own
_LEAST_EXPLAINED = 0.02  # of the variance that the phase leaves


def seasons(panel: Panel, task: Task) -> list[int]:
    """The cycles that the training rows hold more than once, shortest first."""
    candidates = {task.season, *panel.clock.seasons}
    if (week := panel.clock.rows_in(WEEK)) and week <= 7:
        candidates.add(52 * week)  # a year that keeps the weekday
    return sorted(period for period in candidates if 1 < period <= task.train_end / 1.5)


def informative_flags(panel: Panel, task: Task, period: int) -> list[str]:
    """The names of the 0/1 known-future columns, such as holidays, that most change a season's shape."""
    values, rows = task.training_rows(panel), slice(task.train_start, task.train_end)
    flags = {
        name: column[rows] == 1
        for name, column in panel.future.items()
        if ((column[rows] == 0) | (column[rows] == 1) | np.isnan(column[rows])).all()
    }
    if not flags:
        return []
    phase, scaler = panel.clock.steps(np.arange(task.train_start, task.train_end)) % period, Scaler.fit(values)

    def variance_within(flag: np.ndarray) -> float:
        """Of the standardised values, within the groups of one phase and one state of the flag."""
        count, total, squares = np.zeros(2 * period), np.zeros(2 * period), 0.0
        for block in series_blocks(*values.shape):
            scaled = (values[:, block] - scaler.mean[block]) / scaler.scale[block]
            own_phase, own_flag = (np.broadcast_to(each, values.shape)[:, block] for each in (phase, flag))
            observed = ~np.isnan(scaled)
            groups, scaled = (2 * own_phase + own_flag)[observed], scaled[observed]
            count += np.bincount(groups, minlength=len(count))
            total += np.bincount(groups, scaled, len(count))
            squares += scaled @ scaled
        unexplained = squares - (total**2 / np.maximum(count, 1)).sum()
        # Rounding must not make one exact fit look better than another.
        return unexplained * (unexplained > 1e-9 * squares) / max(count.sum() - np.count_nonzero(count), 1)

    unexplained = {name: variance_within(flag) for name, flag in flags.items()}
    limit = (1 - _LEAST_EXPLAINED) * variance_within(np.zeros(1, bool))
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

        self._table = Features(_COLUMNS, np.empty((1 + len(target), target.shape[1], len(_COLUMNS)), np.float32))
        for block in series_blocks(*target.shape):
            values = np.pad(target[:, block].astype(np.float32), ((1, 0), (0, 0)), constant_values=np.nan)
            earlier = self._previous[block if len(phase) > 1 else slice(None), : len(values)].T
            known, mean = ~np.isnan(values), np.full(values.shape, np.nan, np.float32)
            summands = np.stack([np.where(known, values, 0), known], axis=1, dtype=np.float32)
            part = Features(_COLUMNS, np.empty((*values.shape, len(_COLUMNS)), np.float32))  # it fits into the cache
            for name, decay in DECAYS.items():
                total, weight = _running_sums(summands.copy(), earlier, decay).swapaxes(0, 1)
                # A mean that has no value keeps that of the slower one before it.
                part[name][:] = np.divide(total, weight, out=mean, where=weight > 0)
                if name == "slow_mean":
                    part["scarcity"][:] = 1 / (1 + weight)
            self._table.values[:, block] = part.values

    def latest(self, origins: np.ndarray, series: np.ndarray, horizon: int) -> np.ndarray:
        """[example, step]: the position of the last row before the origin that has the step's phase."""
        start = (series % len(self._previous) * self._previous.shape[1])[:, None]
        position = origins[:, None] + np.arange(1, horizon + 1)
        while (unknown := position > origins[:, None]).any():
            position = np.where(unknown, self._previous.take(start + position), position)
        return position

    def at(self, position: np.ndarray, series: np.ndarray) -> Features:
        """[example, step, feature]: the scarcity, and the means of DECAYS, which are NaN before the first value."""
        _, count, width = self._table.values.shape
        rows = position * count + series[:, None]
        return Features(_COLUMNS, self._table.values.reshape(-1, width).take(rows, axis=0))

    def expected(self) -> np.ndarray:
        """[row, series]: the slow mean of each row's phase, just before that row."""
        slow = self._table["slow_mean"]
        previous = self._previous[:, 1 : len(slow)]
        return slow[previous[0]] if len(previous) == 1 else np.take_along_axis(slow, previous.T, axis=0)


def _running_sums(sums: np.ndarray, earlier: np.ndarray, decay: float) -> np.ndarray:
    """In place, of [position, value and weight, series]. Each round doubles the number of rows that a sum holds.

    `earlier` [position, series or 1] is the last position of the same phase.
    """
    while decay > _NEGLIGIBLE_WEIGHT and earlier.any():
        shared = earlier.shape[1] == 1  # all series have the same phases
        before = sums.take(earlier[:, 0], axis=0) if shared else np.take_along_axis(sums, earlier[:, None], 0)
        sums += np.multiply(before, decay, out=before)
        decay, earlier = decay * decay, np.take_along_axis(earlier, earlier, axis=0)
    return sums
