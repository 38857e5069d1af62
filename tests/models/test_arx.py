"""The robust autoregression, and the refits of cheap models as rows arrive."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.regression.arx import Arx


def task_of(train_end, rows, rolling=False):
    return Task(1, 3, 1, train_end=train_end, validation_end=rows, test_end=rows, rolling=rolling)


def panel_of(values, **more):
    return Panel(values[:, None], ("a",), Clock(), **more)


def autoregression(random, coefficient, rows):
    return lfilter([1], [1, -coefficient], random.normal(0, 1, rows))


@pytest.mark.parametrize("spikes", [0, 40])
def test_it_finds_a_known_autoregression_and_covariate_despite_spikes(spikes):
    random, origins = np.random.default_rng(0), np.arange(2000, 2400)
    noise, load = autoregression(random, 0.8, 2410), random.normal(0, 1, 2410)
    values = 50 + noise + load
    values[random.choice(2000, spikes)] += 100
    panel = panel_of(values, future={"load": load[:, None]})
    made = Fitted.fit(Arx(), panel, task_of(2000, 2410), Context()).forecast(panel, origins)
    rows = origins[:, None] + np.arange(3)
    best = 50 + noise[origins - 1, None] * 0.8 ** np.arange(1, 4) + load[rows]
    assert abs(made.mean[..., 0] - values[rows]).mean() < 1.1 * abs(best - values[rows]).mean()
    inside = (made.quantiles[..., 0, 0] < values[rows]) & (values[rows] < made.quantiles[..., 0, -1])
    assert inside.mean() == pytest.approx(0.8, abs=0.07)


def test_it_follows_the_day_and_the_week_of_several_hourly_series():
    hours, origins = np.arange(1500)[:, None], np.arange(1300, 1476)
    usual = np.array([50, 80]) + 20 * np.sin(2 * np.pi * hours / 24) - 15 * (hours // 24 % 7 > 4)
    panel = Panel(usual + np.random.default_rng(0).normal(0, 1, usual.shape), ("a", "b"), Clock("2024-01-01", "h"))
    task = Task(1, 24, 24, train_end=1300, validation_end=1500, test_end=1500)
    made = Fitted.fit(Arx(), panel, task, Context()).forecast(panel, origins)
    assert abs(made.mean - usual[origins[:, None] + np.arange(24)]).mean() < 1.5


@pytest.fixture
def changing():
    """It alternates for 200 rows, and then persists."""
    random = np.random.default_rng(0)
    return panel_of(50 + np.r_[autoregression(random, -0.8, 200), autoregression(random, 0.9, 800)])


def test_a_rolling_task_fits_a_cheap_model_anew_from_the_rows_before_each_origin(changing):
    task, origins = task_of(200, 200, rolling=True), np.array([200, 249, 250, 990])
    first = Fitted.fit(Arx(), changing.head(200), task, Context())
    loaded = Fitted.load(Arx(), first.state, changing.head(0), task, Context())
    for origin, rows, made in zip(origins, (200, 200, 250, 950), loaded.forecast(changing, origins).mean, strict=True):
        by_hand = Fitted.fit(Arx(), changing.head(rows), task_of(rows, rows), Context())
        np.testing.assert_allclose(made, by_hand.forecast(changing.head(origin), np.array([origin])).mean[0], rtol=1e-5)


def test_a_file_of_recent_rows_keeps_the_saved_fit(changing):
    recent = replace(panel_of(changing.target[-100:, 0]), clock=Clock(offsets=np.array([900])))
    rolling, fixed = (
        Fitted.fit(Arx(), changing.head(200), task_of(200, 200, each), Context()).forecast(recent, np.array([100]))
        for each in (True, False)
    )
    np.testing.assert_array_equal(rolling.mean, fixed.mean)
