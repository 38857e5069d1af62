"""The seasonal networks on many series, on young ones, and with a trace that several fits share."""

from dataclasses import replace

import numpy as np
import pytest

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.neural import blocks
from forecastlab.models.neural.dense import Dense
from forecastlab.models.neural.mixer import SeasonalMixer
from forecastlab.models.training import compiled
from forecastlab.support.settings import TrainerSettings

TASK = Task(lookback=14, horizon=3, season=7, train_end=50, validation_end=60, test_end=70, metric="mase", rolling=True)
BRIEF = Context(trainer=TrainerSettings(epochs=2, steps_per_epoch=20, batch_size=32))
END = np.array([70])


def shops(series=200):
    """A panel whose sizes differ by a factor of 10,000, and its true next three days."""
    random = np.random.default_rng(0)
    truth = 10 ** random.uniform(0, 4, series) * (1 + 0.3 * np.sin(2 * np.pi * np.arange(73) / 7))[:, None]
    values = truth[:70] * random.normal(1, 0.02, (70, series))
    return Panel(values, tuple(map(str, range(series))), Clock("2024-01-01", "D")), truth[70:]


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("model", [SeasonalMixer(), Dense()], ids=repr)
def test_in_blocks_each_series_gets_its_own_forecast_also_once_saved(model, monkeypatch):
    monkeypatch.setattr(blocks, "MOST_EMBEDDED", 10)
    monkeypatch.setattr(blocks, "_CELLS_A_BLOCK", 4000)
    panel, truth = shops()
    fitted = Fitted.fit(model, panel, TASK, BRIEF)
    made = fitted.forecast(panel, END).mean
    assert fitted.state.facts["blocks"] > 1
    assert abs(made[0] / truth - 1).mean(axis=0).max() < 0.15
    loaded = Fitted.load(model, fitted.state, panel.head(0), TASK, Context())
    np.testing.assert_array_equal(loaded.forecast(panel, END).mean, made)


def test_a_huge_series_that_training_hardly_saw_leaves_the_others_alone():
    panel, truth = shops()
    target = panel.target.copy()
    target[:49, 0], target[:55, 1] = np.nan, np.nan
    target[50:, :2] *= 1e6
    panel = replace(panel, target=target)
    made = Fitted.fit(Dense(), panel, TASK, BRIEF).forecast(panel, END).mean[0]
    assert abs(made / truth - 1)[:, 2:].mean() < 0.05


def test_a_shared_trace_gives_what_a_fresh_one_gives():
    panel = shops()[0]

    def fit(seed):
        return Fitted.fit(Dense(), panel, TASK, replace(BRIEF, seed=seed))

    compiled._kept.clear()
    first = fit(0)
    before = first.forecast(panel, END).mean
    shared = fit(1).forecast(panel, END).mean
    assert len(compiled._kept) == 1 and (shared != before).any()
    np.testing.assert_array_equal(first.forecast(panel, END).mean, before)
    compiled._kept.clear()
    np.testing.assert_array_equal(fit(1).forecast(panel, END).mean, shared)
