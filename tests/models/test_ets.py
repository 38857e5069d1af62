"""Exponential smoothing run forward, against statsmodels' own filter."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.errors import Unsuitable
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.ets import Ets
from forecastlab.models.local.history import History
from forecastlab.models.local.smoothing import (
    ALPHA,
    BETA,
    GAMMA,
    LEVEL,
    MULTIPLIES,
    PHI,
    SEASON,
    TREND,
    WEIGHT,
    Bounds,
    Smoother,
    fit_form,
)

TASK = Task(lookback=8, horizon=6, season=4, train_end=40, validation_end=50, test_end=60)


def quarterly():
    random = np.random.default_rng(0)
    season = np.array([0.8, 1.3, 1.0, 0.9]) + random.normal(0, 0.04, (15, 4)).cumsum(axis=0)
    level = 100 + random.normal(3, 2, 60).cumsum()
    return Panel((level * season.ravel())[:, None], ("a",), Clock("2010-01-01", "QS"))


@pytest.fixture(scope="module")
def fitted():
    return Ets().fit(quarterly(), TASK, Context())


def statsmodels_form(values, trend, seasonal):
    kind = {"trend": "add" if trend else None, "damped_trend": trend, "seasonal": seasonal, "seasonal_periods": 4}
    return ETSModel(pd.Series(values), error="mul" if seasonal == "mul" else "add", **kind)


@pytest.mark.filterwarnings("ignore:Maximum Likelihood")
@pytest.mark.parametrize("seasonal", [None, "add", "mul"])
@pytest.mark.parametrize("trend", [False, True])
def test_a_form_run_forward_equals_statsmodels_on_the_longer_series(trend, seasonal):
    panel = quarterly()
    values = panel.target[:, 0]
    theirs = statsmodels_form(values[:40], trend, seasonal).fit(disp=False, maxiter=50)
    form = np.zeros(SEASON + 4)
    form[[WEIGHT, ALPHA, LEVEL, MULTIPLIES]] = 1, theirs.smoothing_level, theirs.initial_level, seasonal == "mul"
    if trend:
        form[[BETA, PHI, TREND]] = theirs.smoothing_trend, theirs.damping_trend, theirs.initial_trend
    if seasonal:
        form[GAMMA], form[SEASON:] = theirs.smoothing_seasonal, theirs.initial_seasonal
    steps = {"start": np.array([0]), "end": np.array([40])}
    smoother = Smoother.fitted({"forms": form[None, None], "size": np.ones(1)} | steps, panel)
    for origin in (40, 47, 60):
        expected = statsmodels_form(values[:origin], trend, seasonal).smooth(theirs.params).forecast(3)
        assert smoother.forecast(panel, np.array([origin]), 3)[0, :, 0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_fit_of_simple_smoothing_finds_the_optimum_of_statsmodels(seed):
    random = np.random.default_rng(seed)
    values = 1 + random.normal(0, 0.02, 80).cumsum() + random.normal(0, 0.03, 80)
    theirs = ETSModel(pd.Series(values)).fit(disp=False)
    forms, squares = fit_form(History(values[None], np.array([80]), np.array([80])), Bounds())
    assert squares[0] == pytest.approx(theirs.sse, rel=2e-3)
    assert forms[0, ALPHA] == pytest.approx(theirs.smoothing_level, abs=0.03)


def test_it_finds_the_trend_and_the_season_of_each_series_that_has_them():
    rows, random = np.arange(66), np.random.default_rng(0)
    season = np.array([0.8, 1.3, 1.0, 0.9])[rows % 4]
    truth = np.stack([np.full(66, 50.0), 50 + 2.0 * rows, 50 * season, (50 + 2.0 * rows) * season], axis=1)
    panel = Panel((truth * random.normal(1, 0.005, truth.shape))[:60], tuple("abcd"))
    made = Ets().fit(panel, TASK, Context()).forecast(panel, np.array([60])).mean[0]
    assert made == pytest.approx(truth[60:], rel=0.02)


def test_data_that_starts_later_gives_the_same_forecast(fitted):
    panel = quarterly()
    later = replace(panel, target=panel.target[33:], clock=replace(panel.clock, offsets=np.array([33])))
    assert fitted.forecast(later, np.array([27])).mean == pytest.approx(fitted.forecast(panel, np.array([60])).mean)


def test_over_a_gap_the_forecast_stays_on_its_course(fitted):
    panel = quarterly()
    gap = replace(panel, target=np.where(np.arange(60)[:, None] >= 57, np.nan, panel.target))
    made = fitted.forecast(gap, np.array([57, 60])).mean
    assert made[1, :3] == pytest.approx(made[0, 3:])


def test_a_series_that_cannot_be_fitted_falls_back_and_a_constant_stays():
    young = np.where(np.arange(60) < 36, np.nan, np.arange(60) % 4)
    panel = Panel(np.stack([young, np.full(60, 7.0)], axis=1), ("young", "constant"))
    fitted = Fitted.fit(Ets(), panel, TASK, Context())
    made = fitted.forecast(panel, np.array([60])).mean[0]
    assert fitted.fallback[0]
    assert made[:, 0].tolist() == [0, 1, 2, 3, 0, 1]
    assert made[:, 1] == pytest.approx(7)


def test_it_is_no_candidate_for_intermittent_data():
    panel = quarterly()
    Ets().check_worthwhile(panel, TASK)
    with pytest.raises(Unsuitable, match="zero"):
        Ets().check_worthwhile(replace(panel, target=panel.target * (np.arange(60) % 3 == 0)[:, None]), TASK)
