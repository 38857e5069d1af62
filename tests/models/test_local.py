"""theta, arima, intermittent and decomposition, against statsmodels, hand-written loops and known truths."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma_generate_sample
from statsmodels.tsa.forecasting.theta import ThetaModel

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Context, State
from forecastlab.models.fitted import Fitted
from forecastlab.models.local import history
from forecastlab.models.local.arima import AR_1, MA_1, MEAN, SEASONAL_MA, Arima, fit_arma
from forecastlab.models.local.decomposition import Decomposition
from forecastlab.models.local.ets import Ets
from forecastlab.models.local.intermittent import Intermittent
from forecastlab.models.local.smoothing import ALPHA, LEVEL
from forecastlab.models.local.theta import Theta
from forecastlab.support.settings import DeviceSettings

MODELS = [Ets(), Theta(), Arima(), Intermittent(), Decomposition()]


def panel_of(values, clock=None):
    values = values.reshape(len(values), -1)
    return Panel(values, tuple(map(str, range(values.shape[1]))), clock or Clock())


def ahead(model, panel, horizon, season, **task):
    task = Task(8, horizon, season, *[panel.rows] * 3, **task)
    return Fitted.fit(model, panel, task, Context()).forecast(panel, np.array([panel.rows])).mean[0]


def test_theta_agrees_with_statsmodels():
    random, rows = np.random.default_rng(0), np.arange(96)
    values = (100 + rows + random.normal(0, 1.5, 96).cumsum()) * (1 + 0.2 * np.sin(2 * np.pi * rows / 12))
    expected = ThetaModel(values, period=12).fit().forecast(12)
    assert ahead(Theta(), panel_of(values), 12, 12)[:, 0] == pytest.approx(expected, rel=0.005)


def test_arma_coefficients_agree_with_maximum_likelihood():
    values = 3 + arma_generate_sample([1, -0.6], [1, 0.3], 400, distrvs=np.random.default_rng(0).standard_normal)
    terms = np.isin(np.arange(MEAN + 1), [AR_1, MA_1, MEAN])
    ours = fit_arma(values[None], np.array([400]), terms[None], 1)[0][0]
    assert ours[[MEAN, AR_1, MA_1]] == pytest.approx(ARIMA(values, order=(1, 0, 1)).fit().params[:3], abs=0.03)


def test_a_seasonal_arima_run_forward_equals_statsmodels():
    random, rows = np.random.default_rng(0), np.arange(240)
    values = 50 + random.normal(0, 1, 240).cumsum() + 8 * np.sin(2 * np.pi * rows / 4)
    coefficients = np.zeros((1, MEAN + 1))
    coefficients[0, [AR_1, MA_1, SEASONAL_MA]] = 0.3, -0.4, -0.6
    arrays = {"coefficients": coefficients, "differences": np.array([[1, 1]]), "start": np.array([0])}
    task, origins = Task(8, 6, 4, 200, 220, 240), np.array([200, 240])
    made = Arima().predict(State(arrays | {"size": np.ones(1)}), panel_of(values), task, origins).mean
    for origin, ours in zip(origins, made, strict=True):
        theirs = ARIMA(values[:origin], order=(1, 1, 1), seasonal_order=(0, 1, 1, 4)).filter([0.3, -0.4, -0.6, 1.0])
        assert ours[:, 0] == pytest.approx(theirs.forecast(6), rel=1e-5)


def test_intermittent_equals_a_plain_loop():
    random = np.random.default_rng(0)
    values = (random.random(150) < 0.3) * random.integers(1, 9, 150).astype(float)
    panel, task = panel_of(values), Task(8, 2, 1, 100, 120, 150)
    forecaster = Intermittent().fit(panel.head(120), task, Context())
    (chance_rate, chance), (size_rate, size) = (
        forecaster.state.arrays[f"{part}.forms"][0, 0, [ALPHA, LEVEL]] for part in ("chance", "sale")
    )
    size *= forecaster.state.arrays["sale.size"][0]
    for value in values:
        chance += chance_rate * ((value > 0) - chance)
        size += size_rate * (value - size) * (value > 0)
    assert forecaster.forecast(panel, np.array([150])).mean == pytest.approx(chance * size)


def test_under_an_absolute_metric_a_rare_sale_has_the_median_zero():
    values = np.tile([[0, 4.0], [0, 4], [0, 0], [5, 4]], (20, 1))
    assert ahead(Intermittent(), panel_of(values), 1, 1, metric="mae").tolist() == [[0, 4]]


def test_decomposition_keeps_a_day_and_a_week():
    hours = np.arange(24 * 7 * 6)
    truth = 100 + 20 * np.sin(2 * np.pi * hours / 24) - 30 * (hours // 24 % 7 >= 5)
    values = truth[:-168] + np.random.default_rng(0).normal(0, 1, len(truth) - 168)
    made = ahead(Decomposition(), panel_of(values, Clock("2024-01-01", "h")), 168, 24)[:, 0]
    assert abs(made / truth[-168:] - 1).mean() < 0.03


def test_decomposition_finds_a_yearly_peak_in_under_three_years_of_weeks():
    clock = Clock("2021-03-07", "W-SUN")
    dates = clock.dates(0, 152)
    truth = 100.0 * np.where((dates.month == 12) & (dates.day >= 10), 2, 1)[:, None] * np.ones(12)
    values = truth * np.random.default_rng(0).normal(1, 0.04, truth.shape)
    made = ahead(Decomposition(), panel_of(values[:140], clock), 12, 52)
    assert abs(made / truth[140:] - 1).mean() < 0.1 and made.max(axis=0).min() > 160


def ragged(seed, series=6, rows=70):
    random = np.random.default_rng(seed)
    values = (
        20 + random.normal(0, 1, (rows, series)).cumsum(axis=0) + 4 * np.sin(2 * np.pi * np.arange(rows) / 7)[:, None]
    )
    absent = (random.random(values.shape) < 0.1) | (np.arange(rows)[:, None] < random.integers(0, rows - 1, series))
    absent[-1] = False
    return np.where(absent, np.nan, values)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@given(st.integers(0, 1000), st.sampled_from([2.0**-20, 2.0**30]))
def test_with_gaps_and_unequal_lengths_the_forecast_is_finite_and_follows_the_unit(model, seed, unit):
    values = ragged(seed)
    made = ahead(model, panel_of(values), 5, 7)
    assert np.isfinite(made).all()
    assert ahead(model, panel_of(values * unit), 5, 7) / unit == pytest.approx(made, rel=0.02)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_blocks_on_several_threads_change_nothing(model, monkeypatch):
    panel, task = panel_of(ragged(0, series=20)), Task(8, 5, 7, 70, 70, 70)
    expected = ahead(model, panel, 5, 7)
    monkeypatch.setattr(history, "CELLS_A_BLOCK", 210)
    fitted = Fitted.fit(model, panel, task, replace(Context(), device=DeviceSettings(threads=2)))
    assert fitted.forecast(panel, np.array([70])).mean[0] == pytest.approx(expected, rel=1e-4)
