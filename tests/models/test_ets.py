"""Exponential smoothing run forward, against statsmodels' own filter."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from forecastlab.data.clock import Clock
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.local import ets
from forecastlab.models.local.ets import Ets

TASK = Task(lookback=8, horizon=6, season=4, train_end=40, validation_end=50, test_end=60)


def quarterly():
    random = np.random.default_rng(0)
    season = np.array([0.8, 1.3, 1.0, 0.9]) + random.normal(0, 0.04, (15, 4)).cumsum(axis=0)
    level = 100 + random.normal(3, 2, 60).cumsum()
    return Panel((level * season.ravel())[:, None], ("a",), Clock("2010-01-01", "QS"))


@pytest.fixture(scope="module")
def fitted():
    return Ets().fit(quarterly(), TASK, Context())


@pytest.mark.filterwarnings("ignore:Maximum Likelihood")
@pytest.mark.parametrize("seasonal", [None, "add", "mul"])
@pytest.mark.parametrize("trend", [False, True])
def test_a_form_run_forward_equals_statsmodels_on_the_longer_series(monkeypatch, trend, seasonal):
    panel = quarterly()
    monkeypatch.setattr(ets, "_candidates", lambda values, period: [(trend, seasonal)])
    forecaster = Ets().fit(panel, TASK, Context())
    values = pd.Series(panel.target[:, 0])
    size = values[:40].mean()
    form = {"trend": "add" if trend else None, "damped_trend": trend, "seasonal": seasonal, "seasonal_periods": 4}
    form["error"] = "mul" if seasonal == "mul" else "add"
    parameters = ETSModel(values[:40] / size, **form).fit(disp=False, maxiter=50).params
    for origin in (40, 47, 60):
        expected = ETSModel(values[:origin] / size, **form).smooth(parameters).forecast(3) * size
        assert forecaster.forecast(panel, np.array([origin])).mean[0, :3, 0] == pytest.approx(expected, rel=1e-5)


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


def test_it_is_no_candidate_for_hourly_or_intermittent_data():
    panel = quarterly()
    Ets().check_worthwhile(panel, TASK)
    with pytest.raises(Unsuitable, match="finer"):
        Ets().check_worthwhile(replace(panel, clock=Clock("2024-01-01", "h")), TASK)
    with pytest.raises(Unsuitable, match="zero"):
        Ets().check_worthwhile(replace(panel, target=panel.target * (np.arange(60) % 3 == 0)[:, None]), TASK)
