"""The CRPS, and a user's own metrics."""

import numpy as np
import pytest
import scoringrules
from hypothesis import given
from hypothesis import strategies as st

import forecastlab
from forecastlab import UserError
from forecastlab.evaluation.crps import crps
from forecastlab.evaluation.marginals import Marginals, knot_levels
from tests.made_up import dates, long

TABLE = long(dates(300), 50 + np.random.default_rng(0).normal(0, 5, (2, 300)))


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([0.0, 0.02, 0.3, 40.0]))
def test_the_crps_is_that_of_a_dense_sample_by_scoringrules(seed, whole, spread):
    random, knots = np.random.default_rng(seed), knot_levels((0.1, 0.9))
    rises = spread * random.exponential(1, (6, len(knots))) * (random.random((6, len(knots))) < 0.8)
    values = random.normal(0, 2, (6, 1)) + rises.cumsum(axis=1)
    actual = values[:, 9] + random.normal(0, 1 + 8 * spread, 6)
    sample = np.array([np.interp((np.arange(20_000) + 0.5) / 20_000, knots, row) for row in values])
    if whole:
        actual, sample = actual.round(), sample.round()
    one = np.ones((1, 1, 6))
    marginals = Marginals(knots, values[None, None], one, -np.inf * one, one * whole > 0, np.inf * one, one < 0)
    wanted = scoringrules.crps_ensemble(actual, sample, estimator="qd")
    np.testing.assert_allclose(
        crps(marginals, actual[None, None])[0, 0], wanted, rtol=2e-2 if whole else 1e-4, atol=3e-4
    )


def test_the_crps_of_noise_is_that_of_its_normal_distribution():
    result = forecastlab.run(TABLE, "train_mean", horizon=2, settings={"task.metric": "crps"})
    actual = result.backtest.query("split == 'test'").y
    assert result.scores.loc["test", "crps"] == pytest.approx(scoringrules.crps_normal(actual, 50, 5).mean(), rel=0.03)


def shortfall(actual, forecast, cost=1):
    return cost * np.maximum(actual - forecast.mean, 0)


def excess(actual, forecast):
    return np.maximum(forecast.mean - actual, 0)


def averaged(actual, forecast):
    return abs(actual - forecast.mean).mean()


def signed(actual, forecast):
    return actual - forecast.mean


def test_own_metrics_rank_and_reach_the_leaderboard_and_the_paired_tests(tmp_path):
    metrics = [{"_target_": f"{__name__}.shortfall", "cost": 3}, excess, "crps"]
    settings = {"task.metrics": metrics, "task.metric": "excess", "task.rolling": False, "study.select": False}
    comparison = forecastlab.compare(TABLE, horizon=2, models=["train_mean", "zero"], settings=settings)
    board = comparison.leaderboard.set_index("model")
    assert board["rank"].to_dict()["zero"] == 1 and board.test_excess["zero"] == 0
    assert board.test_shortfall["zero"] == pytest.approx(3 * board.test_mae["zero"])
    verdicts = comparison.comparisons.query("model_a == 'zero' and model_b == 'train_mean'").set_index("metric").verdict
    assert verdicts.to_dict() == {"excess": "better", "shortfall": "worse", "crps": "worse"}


def test_a_stored_run_keeps_its_own_metric(tmp_path):
    result = forecastlab.run(TABLE, "train_mean", horizon=2, settings={"task.metrics": {"over": excess}}, out=tmp_path)
    rows, loaded = result.backtest.query("split == 'test'"), forecastlab.load(result.folder)
    assert loaded.scores.loc["test", "over"] == pytest.approx((rows["mean"] - rows.y).clip(0).mean())
    assert len(loaded.predict(TABLE)) == 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task.metrics": [averaged]}, "a loss for each actual value"),
        ({"task.metrics": [signed]}, "0 or more"),
        ({"task.metrics": {"mae": excess}}, "cannot be called mae"),
        ({"task.metrics": ["crsp"]}, "Did you mean crps"),
        ({"task.metric": "excess"}, r"set task\.metrics="),
    ],
)
def test_a_metric_that_cannot_be_scored_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        forecastlab.run(TABLE, "train_mean", horizon=2, settings=settings)
