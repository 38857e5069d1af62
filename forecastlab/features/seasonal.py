"""What `seasonal_mixer` and `dense` read: a normalised window, its summary, and seasonal estimates for every step.

A saved network's weights follow the order of the features in `read`, so adding one for these models needs a migration.
"""

from dataclasses import dataclass

import numpy as np

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.features.calendar import Calendar
from forecastlab.features.covariates import scaled_covariates, total_effect
from forecastlab.features.lags import ColumnLookup, RecentMeans
from forecastlab.features.profiles import DECAYS, SeasonalProfile, informative_flags, phases, seasons
from forecastlab.features.scaling import normalised, scaled_static, series_weights
from forecastlab.features.windows import WindowTable, without_gaps

_FARTHEST = 6.0  # deviations; an input beyond that is clipped
_LEVEL_DECAYS = (0.0, 0.75, 0.95, 1.0)  # of weighted means over the window, from its last value to its plain mean
_FEWEST_FOR_CROSS_SECTION = 8  # series, from which the mean over all series is an input
_FEWEST_FOR_SCALE = 8  # training values, for a series to count in that mean
_LONG_ROWS, _LONG_HORIZONS = 200, 12  # training must span both for the layout to be `long`


@dataclass(frozen=True)
class SeasonalLayout:
    """Which features there are. It is chosen on the training rows, and saved with the model."""

    periods: list[int]
    flags: list[str]  # the known-future columns that get a profile of their own
    calendar_rows: int  # the longest calendar cycle
    cross_section: bool  # whether the mean over all series is read
    long: bool  # whether the series are long enough for their training mean and spread to be features
    values: int  # the number of observed training values

    @staticmethod
    def of(panel: Panel, task: Task) -> "SeasonalLayout":
        periods = seasons(panel, task)
        long = task.train_end >= max(_LONG_ROWS, _LONG_HORIZONS * task.horizon)
        many = well_known(panel, task).sum() >= _FEWEST_FOR_CROSS_SECTION
        return SeasonalLayout(
            periods=periods,
            flags=informative_flags(panel, task, min(periods, default=1)),
            calendar_rows=task.train_end // 2,  # a cycle seen only once would be learnt by heart
            cross_section=bool(many and (long or periods) and not np.ptp(panel.clock.offsets)),
            long=long,
            values=training_values(panel, task),
        )


def well_known(panel: Panel, task: Task) -> np.ndarray:
    """[series]: it has enough training values for its scale to be trusted."""
    return np.asarray(panel.observed[task.train_start : task.train_end].sum(axis=0) >= _FEWEST_FOR_SCALE)


def training_values(panel: Panel, task: Task) -> int:
    return int(np.count_nonzero(panel.observed[task.train_start : task.train_end]))


@dataclass(frozen=True, eq=False)
class SeasonalBatch:
    """Values are in units of each series' training spread, counted from `SeasonalFeatures.zero`."""

    window: np.ndarray  # [example, row], normalised
    centre: np.ndarray  # [example, 1]: the window's mean
    scale: np.ndarray  # [example, 1]: its deviation
    estimates: np.ndarray  # [example, step, estimate]: simple forecasts, normalised like the window
    steps: Columns  # features of each step, each [example, step, k]
    summary: Columns  # features of the example as a whole, each [example, ...]


def joined_by_step(features: Columns) -> np.ndarray:
    """[example, step, input]"""
    return np.concatenate(list(features.values()), axis=-1).clip(-_FARTHEST, _FARTHEST)


def joined_by_example(features: Columns) -> np.ndarray:
    """[example, input]"""
    flat = [values.reshape(len(values), values[0].size) for values in features.values()]
    return np.concatenate(flat, axis=1, dtype=np.float32).clip(-_FARTHEST, _FARTHEST)


class SeasonalFeatures:
    """`arrays` holds the scalers, the series' `scales` and the covariates' `effects`."""

    def __init__(self, panel: Panel, task: Task, arrays: Columns, layout: SeasonalLayout, positive: bool) -> None:
        self.task, self.layout, self.positive = task, layout, positive
        mean, self.spread = arrays["scales"]
        # Positive data keeps its true zero, so that ratios have a meaning. Where that is over 100 spreads away, it is
        # moved closer: ratios then act like differences, and 32 bits could not hold the detail otherwise.
        self.zero = np.maximum(mean - 100 * self.spread, 0) if positive else mean
        self.series_weights = series_weights(task, self.spread)
        self._mean = ((mean - self.zero) / self.spread).astype(np.float32)
        self._relative_size = self.spread / np.median(self.spread)

        target, filled = panel.target - self.zero, without_gaps(panel) - self.zero
        target /= self.spread
        filled /= self.spread
        self._targets = WindowTable(target, 0, panel.rows + task.horizon)
        self._history = WindowTable(filled, -task.lookback, panel.rows)
        season = min(layout.periods, default=None)
        self.spans = np.unique(np.minimum([1, 2, 4, 8, 16, 64, season or 1, task.lookback], task.lookback))
        fading = np.array(_LEVEL_DECAYS) ** np.arange(task.lookback)[::-1, None]
        self._level_weights = (fading / fading.sum(axis=0)).astype(np.float32)

        by_phase = phases(panel, task.horizon, layout.periods, layout.flags)
        self._profiles = {name: SeasonalProfile(target, phase) for name, phase in by_phase.items()}
        self._shortest_season, most_specific = next(iter(by_phase)), next(reversed(by_phase))
        self._has_known = bool(panel.future)
        if self._has_known:
            known = scaled_covariates(panel, "future", arrays, panel.rows + task.horizon)
            self._known = ColumnLookup(known)
            self._known_before = RecentMeans(known, self.spans[[0, len(self.spans) // 2, -1]])
            effect = total_effect(known, arrays["effects"])
            self._effect = ColumnLookup({"effect": effect})
            self._profile_less_effect = SeasonalProfile(target - effect[: panel.rows], by_phase[self._shortest_season])
        del target  # these tables set a large comparison's peak memory

        expected, usual, missing = {}, filled, ~panel.observed
        for name, profile in self._profiles.items():
            own = profile.expected()
            usual = expected[name] = np.where(np.isnan(own) | missing, usual, own)
        if panel.graph is not None or "graph.source" in arrays:  # only a series' neighbours read these
            self.centred, self.residuals = filled - self._mean, filled - usual  # [time, series]

        if layout.cross_section:
            # A series that training hardly saw has no scale to rely on, and could swamp the others.
            weight = np.sqrt(self.series_weights) * arrays.get("in_cross_section", True)
            total, level, expected_level = (
                np.where(missing, 0, table) @ weight[:, None] for table in (1.0, filled, usual)
            )
            total = np.maximum(total, 1e-30)
            level, expected_level = level / total, expected_level / total
            self._cross_section = RecentMeans({"level": level, "expected": expected_level}, self.spans)
            observed_level = np.where(total > 1e-30, level, np.nan)
            self._cross_section_profile = SeasonalProfile(observed_level, by_phase[most_specific][:1])

        self._recent = RecentMeans({"missing": missing, "level": filled} | expected, self.spans)
        self._past = RecentMeans(scaled_covariates(panel, "past", arrays, panel.rows), self.spans)

        self._static = scaled_static(panel, arrays)
        self._calendar = Calendar(
            panel.clock, 0, panel.rows + task.horizon, layout.calendar_rows, season, weekdays=True
        )
        steps = np.arange(task.horizon, dtype=np.float32)
        self._lead_time = np.stack([1 / (1 + steps), np.exp(-steps / 6), steps / task.horizon], axis=1)

    def targets(self, origins: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[example, step]"""
        return self._targets.take(origins, series, self.task.horizon)

    def in_own_units(self, values: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[example, ...]"""
        return (values.T * self.spread[series] + self.zero[series]).T

    def read(self, origins: np.ndarray, series: np.ndarray) -> SeasonalBatch:
        lookback, horizon = self.task.lookback, self.task.horizon
        window, centre, scale = normalised(self._history.take(origins - lookback, series, lookback))
        rows = origins[:, None] + np.arange(horizon)
        steps = {"lead_time": np.broadcast_to(self._lead_time, (*rows.shape, 3))}
        summary = self._level_and_spread(window, centre, scale, series) | {"static": self._static[series]}
        estimates, positions = {}, {}

        for name, profile in self._profiles.items():
            positions[name] = profile.latest(origins, series, horizon)
            found = profile.at(positions[name], series)
            steps[f"scarcity.{name}"] = found.select("scarcity")
            estimates[name] = found.select(*DECAYS)

        recent = self._recent(origins, series)
        level, expected = recent.select("level"), recent.select(*self._profiles)  # [example, span, k]
        summary["missing"] = recent["missing"]
        summary["recent_level"] = (recent["level"] - centre) / scale
        summary["above_profiles"] = self._excess(level, expected, centre[..., None], scale[..., None])
        summary["past"] = self._past(origins, series).values

        if self.layout.cross_section:
            summary["cross_section"], estimates["cross_section"] = self._of_cross_section(origins, series, level)

        if self._has_known:
            a_season_ago = positions[self._shortest_season]
            known, before = self._known.at(rows, series).values, self._known_before(origins, series).values
            summary["known_before"], summary["known_ahead"] = before, known.mean(axis=1)
            steps["known"] = known
            steps["known_above_window"] = known - before[:, -1:]  # the longest span is the window
            steps["known_above_last_season"] = known - self._known.at(a_season_ago - 1, series).values
            without_effect = self._profile_less_effect.at(a_season_ago, series).select(*DECAYS)
            estimates["with_effects"] = without_effect + self._effect.at(rows, series).values

        seasonal = (np.concatenate(list(estimates.values()), axis=-1) - centre[..., None]) / scale[..., None]
        if (unseen := np.isnan(seasonal)).any():  # the shortest season's slow mean stands in, or the window's mean
            np.copyto(seasonal, np.nan_to_num(seasonal[..., :1]), where=unseen)
        steps["estimates"] = seasonal
        steps["calendar"] = self._calendar.windows(origins, series, horizon).values
        summary["calendar_at_origin"] = steps["calendar"][:, 0]
        levels = np.broadcast_to((window @ self._level_weights)[:, None], (*rows.shape, len(_LEVEL_DECAYS)))
        return SeasonalBatch(window, centre, scale, np.concatenate([levels, seasonal], axis=-1), steps, summary)

    def _level_and_spread(
        self, window: np.ndarray, centre: np.ndarray, scale: np.ndarray, series: np.ndarray
    ) -> Columns:
        size, mean = self._relative_size[series, None], self._mean[series, None]
        if self.layout.long:
            return {
                "window_spread": np.log(scale),
                "window_level": np.arcsinh(centre - mean),
                "series_spread": np.log(size) / 2,
                "series_level": np.log1p(abs(mean)),
            }
        # A short series' training mean and spread would give away its training targets, so they are not used.
        spread = np.log(size * scale * window.std(axis=1, keepdims=True) + 0.1)
        level = np.log1p(abs(centre) / scale) if self.positive else np.zeros_like(centre)
        return {"window_spread": spread, "window_level": level}

    def _of_cross_section(
        self, origins: np.ndarray, series: np.ndarray, own_level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """How far the mean of all series lies above its profile, and that profile at each series' own level.

        Where counts are small, it is a steadier estimate than the series' own profile.
        """
        recent = self._cross_section(origins, series)
        level = recent.select("level")
        usual, own = level[:, -1:], own_level[:, -1:]  # over the longest span
        unit = np.maximum(abs(usual), 1e-6) if self.positive else np.ones_like(usual)
        excess = 4 * self._excess(level, recent.select("expected"), usual, unit)
        position = self._cross_section_profile.latest(origins, series, self.task.horizon)
        profile = self._cross_section_profile.at(position, np.zeros_like(series)).select("slow_mean")
        if self.positive:
            return excess, profile * own / unit
        return excess, profile + own - usual

    def _excess(self, actual: np.ndarray, expected: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """In deviations. For positive data it is a ratio, which carries over from a quiet hour to a busy one."""
        if not self.positive:
            return (actual - expected) / scale
        usual = abs(centre) + 0.1 * scale
        ratio = (actual - expected) / ((abs(actual) + abs(expected)) / 2 + 0.15 * usual)
        return ratio * np.maximum(usual / scale, 1)
