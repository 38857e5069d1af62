"""Awkward values, from a file through a trained model to its scores."""

import numpy as np
import pytest

from forecastlab.core.spec import RunSpec
from forecastlab.data.forecast import Forecast
from forecastlab.data.task_settings import TaskSettings
from forecastlab.models.base import Context, Solved
from forecastlab.models.fitted import Fitted

BRIEF = ("model=mlp", "task.horizon=1", "task.lookback=4", "trainer.epochs=2", "trainer.steps_per_epoch=3")
WAVE = 9 + np.sin(np.arange(50))


@pytest.fixture
def series(read):
    return lambda values: read("ds,y,x\n" + "".join(f"{t},{y},7\n" for t, y in enumerate(values)), past="x")


@pytest.fixture
def trained(settings):
    def fit(panel):
        plan = RunSpec.of(settings(*BRIEF), panel)
        return Fitted.fit(plan.model, panel, plan.task, plan.context)

    return fit


def test_test_values_times_100_change_neither_the_fit_nor_the_first_forecast(series, trained):
    panels = series(WAVE), series(np.where(np.arange(50) < 40, WAVE, 100 * WAVE))
    one, other = map(trained, panels)
    np.testing.assert_equal(one.state.arrays, other.state.arrays)
    ours, theirs = one.backtest(panels[0], "test").mean, other.backtest(panels[1], "test").mean
    assert (ours[0] == theirs[0]).all()
    assert (ours[1:] != theirs[1:]).all()


def test_ten_test_windows_give_the_same_in_batches_of_any_size(series, trained):
    panel = series(WAVE)
    fitted, origins = trained(panel), np.arange(40, 50)
    whole = fitted.backtest(panel, "test").mean
    for size in (1, 4, 32):
        parts = [fitted.forecast(panel, origins[first : first + size]).mean for first in range(0, 10, size)]
        np.testing.assert_allclose(np.concatenate(parts), whole, rtol=1e-5)


def test_one_spike_among_zeros_and_a_constant_covariate_stay_finite(series, trained):
    panel = series([0] * 60 + [50_000] + [0] * 10)
    fitted = trained(panel)
    assert np.isfinite([epoch["train_loss"] for epoch in fitted.forecaster.curve if "train_loss" in epoch]).all()
    assert np.isfinite(fitted.forecast(panel, np.arange(50, 72)).mean).all()


def test_quantiles_that_cross_are_sorted(series):
    class Crossing(Solved):
        def predict(self, state, panel, task, origins):
            return Forecast(np.ones((1, 1, 1)), np.array([[[[3.0, 1, 2]]]]))

    panel = series(WAVE)
    fitted = Fitted.fit(Crossing(), panel, TaskSettings().resolve(panel)[0], Context())
    assert fitted.forecast(panel, np.array([50])).quantiles.ravel().tolist() == [1, 2, 3]
