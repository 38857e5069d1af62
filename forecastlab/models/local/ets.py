"""Exponential smoothing: every suitable form is fitted to each series, and the best few are averaged by AICc.

There are up to 15 forms: no, a damped or a full trend; no, an additive or a multiplicative season; and additive or
relative errors. A multiplicative season always has relative errors.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.screening.zeros import mostly_zero
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.decomposition import additive_season, multiplicative_season
from forecastlab.messages.models import TooManyZeros
from forecastlab.models.base import Context, Cost, Solved, State
from forecastlab.models.local.history import History, corrected_aic, fit_by_series, fitted_values, season_of
from forecastlab.models.local.smoothing import FREE, ONE, RATE, SEASON, WEIGHT, Bounds, Smoother, fit_form, with_period

_KEPT_FORMS = 3
# On short series, a level that never learns or a trend that follows each step fits well and forecasts badly.
NO_TREND = Bounds(alpha=(0.02, 0.9999))
DAMPED_TREND = Bounds(alpha=(0.1, 0.9999), trend_share=(1e-4, 0.2), phi=(0.8, 0.98), trend=FREE)
_TRENDS = (NO_TREND, DAMPED_TREND, replace(DAMPED_TREND, phi=ONE))


class SmoothSeriesModel(Solved):
    """A model of single series whose errors have a smooth distribution."""

    seconds_a_value: ClassVar[float]  # of its fit
    traits = replace(Solved.traits, new_series="fitted anew", needs_covariate_effects=True, renewed=True)

    def cost(self, panel: Panel, task: Task) -> Cost:
        return Cost(fit=self.seconds_a_value * fitted_values(panel, task))

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        if mostly_zero(task.training_rows(panel)).mean() > 0.9:
            raise Unsuitable(TooManyZeros())


class SmoothingModel(SmoothSeriesModel):
    """One whose fit is some forms of exponential smoothing for each series."""

    def forms(self, history: History, period: int) -> np.ndarray:
        """[series, form, column]"""
        return best_forms(history, period, _TRENDS)

    def learn(self, panel: Panel, task: Task, context: Context) -> State:
        forms = partial(self.forms, period=season_of(task))
        arrays = fit_by_series(lambda history: {"forms": forms(history)}, panel, task, context)
        smoother = Smoother.fitted(arrays, panel)
        return State(smoother.arrays() | {"unfitted": arrays["unfitted"]}, {"parameters": smoother.parameters})

    def predict(self, state: State, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
        return Forecast(Smoother.of(state.arrays).forecast(panel, origins, task.horizon))


@dataclass(frozen=True)
class Ets(SmoothingModel):
    seconds_a_value = 3e-6


def best_forms(history: History, period: int, trends: tuple[Bounds, ...]) -> np.ndarray:
    """[series, form, column], weighted by AICc."""
    scores = np.full((len(history), _KEPT_FORMS), np.inf)
    forms = np.zeros((*scores.shape, SEASON + period))
    for series, fitted, score in _fitted_forms(history, period, trends):
        worst = scores.argmax(axis=1)[series]
        better = score < scores[series, worst]
        scores[series[better], worst[better]] = score[better]
        forms[series[better], worst[better]] = with_period(fitted[better], period)
    weights = np.exp((scores.min(axis=1, keepdims=True) - scores) / 2)
    forms[..., WEIGHT] = weights / weights.sum(axis=1, keepdims=True)
    return forms


def _fitted_forms(
    history: History, period: int, trends: tuple[Bounds, ...]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each form: the series that it suits, their fitted forms, and their AICc."""
    positive, seasonal = history.positive, history.holds_seasons(period)
    kinds = [  # the series, their first season, and whether it multiplies
        (np.arange(len(history)), None, False),
        (np.flatnonzero(seasonal), additive_season, False),
        (np.flatnonzero(seasonal & positive), multiplicative_season, True),
    ]
    for series, first_season, multiplies in kinds:
        if first_season and not len(series):
            continue
        season = first_season(history.values[series], period) if first_season else np.zeros((len(series), 1))
        for relative_errors in (True,) if multiplies else (False, True):
            suited = positive[series] | (not relative_errors)
            own = history[series[suited]]
            for trend in trends:
                bounds = replace(trend, season_share=RATE) if first_season else trend
                forms, squares = fit_form(own, bounds, season[suited], multiplies, relative_errors)
                yield series[suited], forms, corrected_aic(squares, own.counts, bounds.free + season.shape[1] - 1)
