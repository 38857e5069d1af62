"""The inputs of an autoregression with covariates, for each origin and step of one series."""

import numpy as np

from forecastlab.data.panel import Panel, forward_fill, running_sums
from forecastlab.features.profiles import DECAYS, SeasonalProfile, phases

_LAGS = (1, 2, 3)
_SPAN_WITHOUT_SEASON = 4
_LONGER_SPANS = (2, 7, 28)  # in seasons


class AutoregressiveInputs:
    """The target's inputs are measured from its recent level, which is its mean over the shortest season."""

    def __init__(self, panel: Panel, horizon: int, periods: list[int]) -> None:
        """The panel's target and known-future covariates are scaled already."""
        self._horizon, self._span = horizon, periods[0] if periods else _SPAN_WITHOUT_SEASON
        self._target, self._filled = _Means(panel.target), np.nan_to_num(forward_fill(panel.target))
        self._profiles = [SeasonalProfile(panel.target, each) for each in phases(panel, horizon, periods, []).values()]
        self._surprises = [_Means(panel.target - profile.expected()) for profile in self._profiles]
        rows = np.arange(panel.rows + horizon)
        self._covariates = [_Means(forward_fill(each)[rows.clip(max=len(each) - 1)]) for each in panel.future.values()]

    def at(self, origins: np.ndarray, series: int) -> tuple[np.ndarray, np.ndarray]:
        """The inputs [step, origin, input], and the level [origin]."""
        span, steps = self._span, np.arange(self._horizon)[:, None]
        level = self._target.before(origins, series, span)
        level = np.where(np.isnan(level), self._filled[origins - 1, series], level)

        values = [self._filled[(origins - lag).clip(0), series] for lag in (*_LAGS, span + 1)]
        values.append(self._target.before(origins, series, max(span // 4, 3)))
        values += [self._target.before(origins, series, seasons * span) for seasons in _LONGER_SPANS]
        for profile in self._profiles:
            own = np.full(len(origins), series)
            means = profile.at(profile.latest(origins, own, self._horizon), own)
            values += [means[name].T for name in DECAYS]
        columns = [each - level for each in values]
        columns += [surprises.before(origins, series, rows) for surprises in self._surprises for rows in (1, span)]
        for covariate in self._covariates:
            # At the step, a season before it, at the origin, and over the season that ends with the step.
            ends = (origins + steps + 1, origins + steps % span - span + 1, origins)
            values = [*(covariate.before(end, series, 1) for end in ends), covariate.before(ends[0], series, span)]
            columns += [each - covariate.before(origins, series, span) for each in values]

        inputs = np.empty((self._horizon, len(columns), len(origins)), np.float32)
        for index, column in enumerate(columns):
            inputs[:, index] = np.nan_to_num(column)
        return inputs.swapaxes(1, 2), level


class _Means:
    def __init__(self, values: np.ndarray) -> None:
        """values [time, series or 1]"""
        self._sums, self._counts = running_sums(np.nan_to_num(values)).T, running_sums(~np.isnan(values)).T

    def before(self, ends: np.ndarray, series: int, rows: int) -> np.ndarray:
        """Of so many rows before each end; NaN where they hold no value."""
        sums, counts = self._sums[series % len(self._sums)], self._counts[series % len(self._sums)]
        ends, starts = ends.clip(0), (ends - rows).clip(0)
        count = counts[ends] - counts[starts]
        return np.asarray((sums[ends] - sums[starts]) / np.where(count > 0, count, np.nan))
