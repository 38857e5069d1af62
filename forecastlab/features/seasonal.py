"""What `seasonal_mixer` and `dense` both read: each window's own scale, and seasonal estimates for every step."""

from dataclasses import dataclass

import numpy as np

from forecastlab.data.clock import DAY
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task
from forecastlab.features.calendar import calendar_features
from forecastlab.features.covariates import scaled_covariates, total_effect
from forecastlab.features.levels import ColumnLookup, RecentMeans, Strip, gapless, importance, normalised
from forecastlab.features.profiles import Cycle, phases
from forecastlab.models.base import State
from forecastlab.models.neural.network import Feed

_FARTHEST = 6.0  # deviations; an input beyond that is clipped
_HARMONICS = 4
_RECENT_KEEPS = (0.0, 0.75, 0.95, 1.0)


@dataclass(frozen=True, eq=False)
class SeasonalBatch:
    """A batch of examples. Values are in units of each series' training spread, from `SeasonalFeed.zero`."""

    window: np.ndarray  # [example, row], normalised
    centre: np.ndarray  # [example, 1]
    scale: np.ndarray  # [example, 1]
    estimates: np.ndarray  # [example, step, estimate], normalised like the window
    steps: np.ndarray  # [example, step, feature]
    summary: list[np.ndarray]  # each [example, ...]


class SeasonalFeed(Feed):
    def __init__(self, panel: Panel, task: Task, state: State) -> None:
        layout, arrays = state.facts["layout"], state.arrays
        self.task, self.positive, self.counts = task, state.facts["positive"], state.facts["counts"]
        mean, self.spread = arrays["scales"]
        # Ratios need a true zero. Far from it they are as good as differences, which 32 bits can still hold.
        self.zero = np.maximum(mean - 100 * self.spread, 0) if self.positive else mean
        self._mean = ((mean - self.zero) / self.spread).astype(np.float32)
        self._importance = importance(task, self.spread)
        target, values = ((source - self.zero) / self.spread for source in (panel.target, gapless(panel)))
        self.actual, self._history = Strip(target, task.horizon).after, Strip(values, task.lookback)
        self.spans = np.unique(np.minimum([1, 2, 4, 8, 16, 64, *layout["periods"][:1], task.lookback], task.lookback))
        fading = np.array(_RECENT_KEEPS) ** np.arange(task.lookback)[::-1, None]
        self._fading = (fading / fading.sum(axis=0)).astype(np.float32)

        by_phase = list(phases(panel, task.horizon, layout["periods"], layout["flags"]))
        self._cycles = [Cycle(target, phase) for phase in by_phase]
        expected = [values]
        for cycle in self._cycles:
            own = cycle.expected().T
            expected.append(np.where(np.isnan(own) | ~panel.observed, expected[-1], own))
        self.scaled, self.surprise = values - self._mean, values - expected[-1]  # [time, series]
        self._own = RecentMeans([~panel.observed, *expected], self.spans)

        self._crowd = None
        if layout["crowd"]:
            weight = panel.observed * np.sqrt(self._importance)
            total = np.maximum(weight.sum(axis=1, keepdims=True), 1e-30)
            crowd, usual = ((weight * table).sum(axis=1, keepdims=True) / total for table in (values, expected[-1]))
            self._crowd = RecentMeans([crowd, usual], self.spans)
            self._crowd_cycle = Cycle(np.where(total > 1e-30, crowd, np.nan), by_phase[-1][:1])

        known = scaled_covariates(panel, "future", arrays, panel.rows + task.horizon)
        self._known, self._known_before = (
            ColumnLookup(known),
            RecentMeans(known, self.spans[[0, len(self.spans) // 2, -1]]),
        )
        self._past = RecentMeans(scaled_covariates(panel, "past", arrays, panel.rows), self.spans)
        self._effect = None
        if known:
            effect = total_effect(known, arrays["effects"])
            self._effect, self._adjusted = ColumnLookup([effect]), Cycle(target - effect[: panel.rows], by_phase[0])

        static = [
            Scaler(*arrays[f"scaler.static{index}"])(column) for index, column in enumerate(panel.static.values())
        ]
        self._static = np.nan_to_num(np.reshape(static, (len(static), panel.series)).T)
        self._size, self._long = self.spread / np.median(self.spread), layout["long"]
        offsets = panel.clock.offsets
        self._shift = np.broadcast_to(offsets - offsets.min(), panel.series)
        self._calendar = _calendar(panel, task.horizon, layout["periods"], layout["calendar_rows"])
        ahead = np.arange(task.horizon, dtype=np.float32)
        self._ahead = np.stack([1 / (1 + ahead), np.exp(-ahead / 6), ahead / task.horizon], axis=1)

    def read(self, origins: np.ndarray, series: np.ndarray) -> SeasonalBatch:
        window, centre, scale = normalised(self._history.before(origins, series), 1)
        rows = origins[:, None] + np.arange(self.task.horizon)
        positions = [cycle.latest(origins, series, self.task.horizon) for cycle in self._cycles]
        found = [cycle.at(position, series) for cycle, position in zip(self._cycles, positions, strict=True)]
        means = [part[..., 1:] for part in found]
        steps = [np.broadcast_to(self._ahead, (*rows.shape, 3)), *(part[..., :1] for part in found)]
        summary = [*self._standing(window, centre, scale, series), self._static[series]]

        recent = self._own(origins, series)
        level = recent[..., 1:2]
        summary += [recent[..., 0], (level[..., 0] - centre) / scale]
        summary += [
            self._excess(level, recent[..., 2:], centre[..., None], scale[..., None]),
            self._past(origins, series),
        ]
        if self._crowd:
            crowd = self._crowd(origins, series)
            usual, own = crowd[:, -1:, :1], level[:, -1:]
            unit = np.maximum(abs(usual), 1e-6) if self.positive else np.ones_like(usual)
            summary.append(4 * self._excess(crowd[..., :1], crowd[..., 1:], usual, unit))
            # A series' share of the crowd's profile is steadier than its own profile, where counts are small.
            position = self._crowd_cycle.latest(origins, series, self.task.horizon)
            profile = self._crowd_cycle.at(position, np.zeros_like(series))[..., 1:2]
            means.append(profile * own / unit if self.positive else profile + own - usual)
        if self._effect:
            known, before = self._known.at(rows, series), self._known_before(origins, series)
            summary += [before, known.mean(axis=1)]
            steps += [known, known - before[:, -1:], known - self._known.at(positions[0] - 1, series)]
            means.append(self._adjusted.at(positions[0], series)[..., 1:] + self._effect.at(rows, series))

        seasonal = (np.concatenate(means, axis=-1) - centre[..., None]) / scale[..., None]
        if (unseen := np.isnan(seasonal)).any():
            np.copyto(seasonal, np.nan_to_num(seasonal[..., :1]), where=unseen)
        calendar = self._calendar.take(rows + self._shift[series, None], axis=0)
        by_step = np.concatenate([*steps, seasonal, calendar], axis=-1).clip(-_FARTHEST, _FARTHEST)
        latest = np.broadcast_to((window @ self._fading)[:, None], (*rows.shape, len(_RECENT_KEEPS)))
        estimates = np.concatenate([latest, seasonal], axis=-1)
        return SeasonalBatch(window, centre, scale, estimates, by_step, [*summary, calendar[:, 0]])

    def _standing(
        self, window: np.ndarray, centre: np.ndarray, scale: np.ndarray, series: np.ndarray
    ) -> list[np.ndarray]:
        """How high and how wide the window is.

        A short series' training mean and spread give away its training targets, so it is not measured against them.
        """
        size, mean = self._size[series, None], self._mean[series, None]
        if self._long:
            return [np.log(scale), np.arcsinh(centre - mean), np.log(size) / 2, np.log1p(abs(mean))]
        width = np.log(size * scale * window.std(axis=1, keepdims=True) + 0.1)
        return [width, np.log1p(abs(centre) / scale) * self.positive]

    def _excess(self, actual: np.ndarray, expected: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """In deviations; for positive data from a ratio, which carries over from a quiet hour to a busy one."""
        if not self.positive:
            return (actual - expected) / scale
        usual = abs(centre) + 0.1 * scale
        ratio = (actual - expected) / ((abs(actual) + abs(expected)) / 2 + 0.15 * usual)
        return ratio * np.maximum(usual / scale, 1)

    def weights(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> np.ndarray:
        """For a loss in units of the window's deviation. Its square would let a few wild windows decide the fit."""
        scale = inputs["scale"]
        if self.task.metric in ("mape", "smape"):
            return scale / (abs(inputs["centre"] + (self.zero / self.spread)[series, None]) + 0.1 * scale)
        return self._importance[series, None] * scale

    def in_own_units(self, values: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[example, ...]."""
        return (values.T * self.spread[series] + self.zero[series]).T


def side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    flat = [part.reshape(len(part), part[0].size) for part in parts]
    return np.concatenate(flat, axis=1, dtype=np.float32).clip(-_FARTHEST, _FARTHEST)


def _calendar(panel: Panel, horizon: int, periods: list[int], training_rows: int) -> np.ndarray:
    """[step, feature], from the earliest series' first row."""
    clock = panel.clock
    low, high = int(clock.offsets.min()), int(clock.offsets.max()) + panel.rows + horizon
    columns = list(calendar_features(clock, low, high, training_rows).T)
    for period in periods[:1]:
        turn = 2 * np.pi * (np.arange(low, high) % period) / period
        harmonics = range(1, min(_HARMONICS, period // 2) + 1)
        columns += [wave(harmonic * turn) for harmonic in harmonics for wave in (np.sin, np.cos)]
    if clock.dated and clock.seconds < DAY and clock.seconds * training_rows >= 7 * DAY:
        weekday = np.asarray(clock.dates(low, high).day_of_week)
        columns += [weekday == day for day in (0, 4, 5, 6)]
    return np.array(columns, np.float32).reshape(len(columns), high - low).T.copy()
