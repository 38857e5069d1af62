"""The ridge map, against least squares on windows laid out one by one."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Context
from forecastlab.models.regression.linear import Linear

TASK = Task(lookback=14, horizon=3, season=7, train_end=200, validation_end=260, test_end=300)
ORIGINS = np.arange(260, 298)


def weekly(noise=0.5, rows=300):
    wave = np.sin(np.arange(rows) * 2 * np.pi / 7)[:, None] + np.random.default_rng(0).normal(0, noise, (rows, 2))
    return Panel(wave * [1, 30] + [5, -200], ("a", "b"), Clock("2024-01-01", "D"))


def rmse(forecaster, panel):
    return np.sqrt(np.mean((forecaster.forecast(panel, ORIGINS).mean - panel.actuals(ORIGINS, 3)) ** 2))


def test_it_equals_ridge_regression_on_explicit_windows():
    panel, task = weekly(), replace(TASK, units="standardised")
    spread = panel.target[:200].std(axis=0)

    def example(origin, series):
        window = panel.target[origin - 14 : origin, series] / spread[series]
        return np.r_[window - window.mean(), window.std()], window.mean()

    pairs = [(origin, series) for origin in range(14, 198) for series in range(2)]
    x = np.array([example(*pair)[0] for pair in pairs])
    y = np.array([panel.target[o : o + 3, n] / spread[n] - example(o, n)[1] for o, n in pairs])
    penalty = np.sqrt(0.1 * np.mean(np.sum(x**2, axis=0))) * np.eye(15)
    weights = np.linalg.lstsq(np.vstack([x, penalty]), np.vstack([y, np.zeros((15, 3))]))[0]
    inputs, centre = example(280, 1)
    made = Linear(penalty=0.1).fit(panel, task, Context()).forecast(panel, np.array([280])).mean
    expected = (inputs @ weights + centre) * spread[1]
    assert made[0, :, 1] == pytest.approx(expected, abs=1e-3 * spread[1])  # the model keeps a deviation above zero


def test_validation_penalises_noise_more_than_signal_and_a_refit_keeps_the_choice():
    clean, noisy = (Linear().fit(weekly(noise), TASK, Context()).state for noise in (0.001, 30))
    assert 10 * clean.facts["penalty"] < noisy.facts["penalty"]
    refit = Linear().fit(weekly(0.001), TASK.on_all_rows(300), Context(chosen=noisy))
    assert refit.state.facts["penalty"] == noisy.facts["penalty"]


def test_a_known_covariate_is_used_unless_it_is_turned_off():
    price = np.random.default_rng(1).normal(size=(300, 1))
    plain = weekly(0.05)
    panel = replace(plain, target=plain.target + price * [2, 60], future={"price": price})
    with_it, without = (rmse(Linear(covariates=used).fit(panel, TASK, Context()), panel) for used in (True, False))
    assert with_it < without / 5


def test_gaps_in_the_targets_are_not_learnt_as_flat_stretches():
    whole = weekly(0.01)
    target = whole.target.copy()
    target[100:200, 1] = np.nan
    assert rmse(Linear().fit(replace(whole, target=target), TASK, Context()), whole) < 1


def test_memory_stays_far_below_that_of_the_windows():
    rows, lookback = 20_000, 200
    panel, task = weekly(rows=rows), Task(lookback, 3, 7, rows - 20, rows - 10, rows)
    tracemalloc.start()
    Linear().fit(panel, task, Context())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < panel.target.nbytes * lookback / 2
