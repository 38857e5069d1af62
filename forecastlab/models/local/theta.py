"""The Theta method: simple smoothing with half of the series' linear trend, on seasonally adjusted values."""

from dataclasses import dataclass, replace

import numpy as np

from forecastlab.features.decomposition import (
    additive_season,
    autocorrelations,
    multiplicative_season,
    repeated,
    straight_line,
)
from forecastlab.models.local.ets import SmoothingModel
from forecastlab.models.local.history import History
from forecastlab.models.local.smoothing import MULTIPLIES, PHI, SEASON, TREND, Bounds, fit_form, with_period

_CRITICAL_VALUE = 1.645  # of the test for a season, at the 90% level
_ALPHA = (0.1, 0.99)


@dataclass(frozen=True)
class Theta(SmoothingModel):
    seconds_a_value = 3e-7

    def forms(self, history: History, period: int) -> np.ndarray:
        values, rows = history.values, history.values.shape[1]
        seasonal = history.holds_seasons(period)
        season, multiplies = np.zeros((len(history), period)), np.zeros(len(history), bool)
        if seasonal.any():
            seasonal &= _season_is_significant(history, period)
            multiplies = seasonal & history.positive
            season[seasonal] = additive_season(values, period)[seasonal]
            season[multiplies] = multiplicative_season(values, period)[multiplies]
        effect = repeated(season, rows)
        adjusted = np.divide(values, effect, out=values - effect, where=multiplies[:, None])

        # Smoothing with a fixed drift is simple smoothing of the values less that drift.
        drift = straight_line(adjusted)[1] / 2
        without_drift = np.ascontiguousarray(adjusted - drift[:, None] * np.arange(1, rows + 1))
        forms = with_period(fit_form(replace(history, values=without_drift), Bounds(alpha=_ALPHA))[0], period)
        forms[:, PHI], forms[:, TREND], forms[:, MULTIPLIES], forms[:, SEASON:] = 1, drift, multiplies, season
        return forms[:, None]


def _season_is_significant(history: History, period: int) -> np.ndarray:
    """The autocorrelation at one season, against Bartlett's standard error."""
    correlations = autocorrelations(history.values, period)
    error = np.sqrt((1 + 2 * (correlations[:, :-1] ** 2).sum(axis=1)) / history.counts)
    return np.asarray(abs(correlations[:, -1]) > _CRITICAL_VALUE * error)
