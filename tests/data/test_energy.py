"""The figures are those that BaseAttentive's notebook prints, or that follow from its windows."""

from dataclasses import replace

import numpy as np
import pytest

from forecastlab.core.spec import RunSpec, data_source
from forecastlab.data.datasets.energy import Energy, PublishedEnergy
from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook.future import future_inputs_absent
from forecastlab.data.scaling import Scaler
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.metrics import scores
from forecastlab.models.fitted import Fitted


@pytest.fixture
def plan(settings):
    def make(*overrides):
        resolved = settings(*overrides)
        return RunSpec.of(resolved, data_source(resolved["data"]).load())

    return make


def on_test(plan, forecast=None):
    if forecast is None:
        forecast = Fitted.fit(plan.model, plan.panel, plan.task, plan.context).backtest(plan.panel, "test")
    return scores(Backtest(plan.panel, plan.task).sums("test", plan.task.origins(plan.panel, "test"), forecast))


def test_the_generator_gives_the_printed_statistics():
    _, demand, _, shuffle = Energy().simulate()
    assert [demand.min(), demand.max()] == pytest.approx([48.6, 242.7], abs=0.05)
    assert demand.mean(axis=0) == pytest.approx([111.2, 141.9, 171.0, 196.8], abs=0.05)
    assert demand.std(axis=0) == pytest.approx([25.7, 16.1, 16.2, 26.1], abs=0.05)
    assert shuffle[:3].tolist() == [56, 837, 954]


def test_persistence_scores_as_published(plan):
    found = on_test(plan("data=energy_published", "model=persistence"))
    assert found["cells"] == 200 * 8
    assert [found["rmse"], found["mae"]] == pytest.approx([1.1202, 0.9154], abs=5e-5)
    assert [found["r2"], found["same_sign"]] == pytest.approx([-0.320, 0.641], abs=1e-3)


def test_ridge_scores_as_published_when_it_is_given_the_validation_windows_too(plan):
    ridge = plan("data=energy_published", "model=ridge")
    examples = ridge.panel.examples
    assert len(examples["train"]) == 680
    assert on_test(ridge)["rmse"] == pytest.approx(0.1915, abs=0.001)
    both = examples | {"train": np.concatenate([examples["train"], examples["validation"]])}
    assert on_test(replace(ridge, panel=replace(ridge.panel, examples=both)))["rmse"] == pytest.approx(0.1876, abs=1e-3)


def test_the_oracle_scores_its_known_floor(plan):
    published = plan("data=energy_published", "model=persistence")
    _, demand, expected, _ = Energy().simulate()
    rows = published.task.origins(published.panel, "test")[:, None] + np.arange(8)
    assert on_test(published, Forecast(Scaler.fit(demand)(expected)[rows]))["rmse"] == pytest.approx(0.1532, abs=5e-5)


def test_only_the_published_split_leaks_and_it_says_so(plan):
    assert "This split leaks" in str(plan("data=energy_published", "model=ridge").warnings[0])
    honest = plan("data=energy", "model=ridge")
    assert not honest.warnings
    train, validation, test = (honest.task.origins(honest.panel, split) for split in ("train", "validation", "test"))
    assert train.max() + 8 <= validation.min() and validation.max() + 8 <= test.min()
    assert future_inputs_absent(honest.panel, honest.task) is None


@pytest.mark.parametrize("noise", [0.5, 6])
def test_noise_is_added_to_the_observations_alone(noise):
    clean, noisy = Energy().load(), Energy(noise=noise).load()
    error = noisy.target - clean.target
    assert error.std() == pytest.approx(noise, rel=0.02)
    assert abs(np.corrcoef(error[48:].ravel(), error[:-48].ravel())[0, 1]) < 0.03  # demand's echo is 0.3
    np.testing.assert_array_equal(noisy.past["demand_lag48"][48:], noisy.target[:-48])
    np.testing.assert_array_equal(noisy.past["temperature"], clean.past["temperature"])


def test_the_published_noise_levels_take_the_notebooks_draws():
    random = np.random.default_rng(42)
    random.normal(0, 2, 5000), random.normal(0, 3, (4, 5000)), random.shuffle(np.arange(1000))
    for level in (1, 3, 6, 10):
        noisy = Energy().simulate().demand + np.array([random.normal(0, level, 5000) for _ in range(4)]).T
        wanted = (noisy - noisy.mean(axis=0)) / noisy.std(axis=0)
        np.testing.assert_allclose(PublishedEnergy(noise=level).load().target, wanted, atol=1e-9)
