"""What `seasonal_mixer` and `dense` both read: each window's own scale, and seasonal estimates for every step."""

from dataclasses import dataclass

import numpy as np

from forecastlab.data.calendar import calendar_features
from forecastlab.data.clock import DAY
from forecastlab.data.panel import Columns, Panel, forward_fill
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task
from forecastlab.data.windows import fit_scalers
from forecastlab.models.base import State
from forecastlab.models.levels import Strip, gapless, importance, normalised, typical, wants_mean
from forecastlab.models.network import Feed
from forecastlab.models.profiles import cycles, seasons, telling_flags

_FARTHEST = 6.0  # deviations; an input beyond that is clipped
_FEWEST_FOR_CROWD = 8
_HARMONICS = 4
_RECENT_KEEPS = (0.0, 0.75, 0.95)
_LONGEST_LOOKBACK = 512


def default_lookback(panel: Panel, task: Task) -> int:
    """The longest season that is short enough to read whole, and at least two horizons."""
    longest = max((period for period in seasons(panel, task) if period <= _LONGEST_LOOKBACK), default=1)
    return max(1, min(max(longest, 2 * task.horizon, 48), 2 * _LONGEST_LOOKBACK, task.train_end // 3))


def learn_features(panel: Panel, task: Task, chosen: State | None) -> State:
    """All that a SeasonalFeed takes from the training rows. A refit keeps the inputs that were validated."""
    values, periods = task.training_rows(panel), seasons(panel, task)
    own_dates, positive = bool(np.ptp(panel.clock.offsets)), not (values < 0).any()
    layout = chosen.facts["layout"] if chosen else None
    layout = layout or {
        "periods": periods,
        "flags": telling_flags(panel, task, (*periods, 1)[0]),
        "calendar_rows": task.train_end // 2,  # a cycle seen only once would be learnt by heart
        "crowd": panel.series >= _FEWEST_FOR_CROWD and not own_dates,
    }
    counts = positive and not np.nansum(values % 1)
    facts = {"layout": layout, "positive": positive, "counts": bool(counts)}
    return State(fit_scalers(panel, task) | {"scales": typical(panel, task)}, facts)


def spans(lookback: int, season: int) -> np.ndarray:
    """[row, span]: a window times this gives the means of its last 1, 2, 4, ... rows, and of its last season."""
    lengths = np.unique(np.minimum([1, 2, 4, 8, 16, 64, season, lookback], lookback))
    return ((np.arange(lookback, 0, -1)[:, None] <= lengths) / lengths).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Reading:
    """A batch of examples. Values are in units of each series' training spread, from `SeasonalFeed.zero`."""

    window: np.ndarray  # [example, row], normalised
    centre: np.ndarray  # [example, 1]
    scale: np.ndarray  # [example, 1]
    estimates: np.ndarray  # [estimate, example, step]
    steps: np.ndarray  # [example, step, feature]
    summary: list[np.ndarray]  # each [example, feature]


class SeasonalFeed(Feed):
    def __init__(self, panel: Panel, task: Task, state: State) -> None:
        layout, lookback = state.facts["layout"], task.lookback
        self.task, self.positive, self.counts = task, state.facts["positive"], state.facts["counts"]
        mean, self.spread = state.arrays["scales"]
        # Ratios need a true zero. Far from it they are as good as differences, which 32 bits can still hold.
        self.zero = np.maximum(mean - 100 * self.spread, 0) if self.positive else mean
        self._mean = ((mean - self.zero) / self.spread).astype(np.float32)
        self._importance = importance(task, self.spread)
        target, values = ((source - self.zero) / self.spread for source in (panel.target, gapless(panel)))
        self._target = Strip(np.pad(target, ((0, task.horizon), (0, 0)), constant_values=np.nan), 0)
        self._history = Strip(values, lookback)
        self._gaps = Strip(np.pad(~panel.observed, ((lookback, 0), (0, 0)), constant_values=True), 0, kind=bool)
        self._spans = spans(lookback, (*layout["periods"], 1)[0])
        ages = np.arange(lookback)[::-1, None]
        recent = np.array([*_RECENT_KEEPS, 1.0]) ** ages
        self._recent = (recent / recent.sum(axis=0)).astype(np.float32)

        self._cycles = list(cycles(panel, target, task.horizon, layout["periods"], layout["flags"]))
        expected, self._expected = values, []
        for cycle in self._cycles:
            own = cycle.expected().T
            expected = np.where(np.isnan(own) | ~panel.observed, expected, own)
            self._expected.append(Strip(expected, lookback))
        self.scaled, self.surprise = values - self._mean, values - expected  # [time, series]
        self._crowd = self._crowd_strips(panel, values, expected) if layout["crowd"] else []

        def scaled(role: str, columns: Columns) -> list[np.ndarray]:
            scalers = (Scaler(*state.arrays[f"scaler.{role}{index}"]) for index in range(len(columns)))
            return [
                np.nan_to_num(scaler(column if role == "static" else forward_fill(column))).clip(-_FARTHEST, _FARTHEST)
                for scaler, column in zip(scalers, columns.values(), strict=True)
            ]

        self._past = [Strip(column, lookback) for column in scaled("past", panel.past)]
        self._known = [Strip(column, lookback, task.horizon) for column in scaled("future", panel.future)]
        size = np.log(self.spread / np.median(self.spread)) / 2
        self._static = np.stack([size, np.log1p(abs(self._mean)), *scaled("static", panel.static)], 1, dtype=np.float32)
        offsets = panel.clock.offsets
        self._shift = np.broadcast_to(offsets - offsets.min(), panel.series)
        self._calendar = _calendar(panel, task.horizon, layout["periods"], layout["calendar_rows"])
        ahead = np.arange(task.horizon, dtype=np.float32)
        self._ahead = np.stack([1 / (1 + ahead), np.exp(-ahead / 6), ahead / task.horizon])[:, None]

    def _crowd_strips(self, panel: Panel, values: np.ndarray, expected: np.ndarray) -> list[Strip]:
        """The mean of all series, and what their profiles expected of it."""
        weight = panel.observed * np.sqrt(self._importance)
        total = np.maximum(weight.sum(axis=1, keepdims=True), 1e-30)
        means = ((weight * table).sum(axis=1, keepdims=True) / total for table in (values, expected))
        return [Strip(mean, self.task.lookback) for mean in means]

    def recent(self, strip: Strip, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[example, span]."""
        return strip(origins - self.task.lookback, series, self.task.lookback) @ self._spans

    def read(self, origins: np.ndarray, series: np.ndarray) -> Reading:
        lookback, horizon = self.task.lookback, self.task.horizon
        values = self._history(origins - lookback, series, lookback)
        window, centre, scale = normalised(values, 1)
        level = values @ self._spans

        def excess(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
            """In deviations; for positive data as a ratio, which carries over from a quiet hour to a busy one."""
            if not self.positive:
                return (actual - expected) / scale
            usual = abs(centre) + 0.1 * scale
            return (
                (actual - expected) / (abs(actual) + abs(expected) + 0.3 * usual) * (2.3 * np.maximum(usual / scale, 1))
            )

        summary = [window @ self._spans, np.log(scale), np.arcsinh(centre - self._mean[series, None])]
        summary += [self._static[series], self._gaps(origins, series, lookback).astype(np.float32) @ self._spans]
        summary += [excess(level, self.recent(strip, origins, series)) for strip in self._expected]
        if self._crowd:
            actual, expected = (self.recent(strip, origins, series) for strip in self._crowd)
            size = abs(actual) + abs(expected) + 0.1 * abs(actual[:, -1:]) + 1e-6 if self.positive else 1
            summary.append(4 * (actual - expected) / size)
        summary += [self.recent(strip, origins, series) for strip in self._past]

        recent = (values @ self._recent).T[..., None]
        estimates, steps = [np.broadcast_to(one, (len(origins), horizon)) for one in recent], [*self._ahead]
        fallback, positions = estimates[-1], []
        for cycle in self._cycles:
            positions.append(cycle.latest(origins, series, horizon))
            scarcity, *means = np.moveaxis(cycle.at(positions[-1], series), -1, 0)
            steps.append(scarcity)
            for mean in means:
                fallback = np.where(np.isnan(mean), fallback, mean)
                estimates.append(fallback)
            fallback = estimates[-len(means)]
        steps += list((np.stack(estimates[len(recent) :] or estimates) - centre) / scale)

        for strip in self._known:
            known, before = strip(origins, series, horizon), self.recent(strip, origins, series)
            summary += [before[:, :: max(1, before.shape[1] // 3)], known.mean(axis=1, keepdims=True)]
            steps += [known, known - before[:, -1:]]
            steps += [
                known - strip(position.ravel() - 1, series.repeat(horizon), 1).reshape(known.shape)
                for position in positions[:2]
            ]

        calendar = self._calendar.take((origins + self._shift[series])[:, None] + np.arange(horizon), axis=0)
        summary.append(calendar[:, 0])
        by_feature = np.empty((len(steps), len(origins), horizon), np.float32)
        for index, feature in enumerate(steps):
            by_feature[index] = feature
        by_feature.clip(-_FARTHEST, _FARTHEST, out=by_feature)
        by_step = np.concatenate([np.moveaxis(by_feature, 0, -1), calendar], axis=-1)
        return Reading(window, centre, scale, np.stack(estimates), by_step, summary)

    def actual(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        return self._target(origins, series, self.task.horizon)

    def weights(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> np.ndarray:
        """For a loss in units of the window's deviation."""
        scale = inputs["scale"]
        if self.task.metric in ("mape", "smape"):
            return scale / (abs(inputs["centre"] + (self.zero / self.spread)[series, None]) + 0.1 * scale)
        return self._importance[series, None] * (scale**2 if wants_mean(self.task) else scale)

    def in_own_units(self, values: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[example, ...]."""
        return (values.T * self.spread[series] + self.zero[series]).T


def side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts, axis=1, dtype=np.float32).clip(-_FARTHEST, _FARTHEST)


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
