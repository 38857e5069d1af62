import numpy as np
import pytest

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import SCORED_SPLITS, Task
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.intervals import Calibration, ErrorMemory
from forecastlab.evaluation.metrics import metric

LEVELS = (0.1, 0.5, 0.9)


def persistence(target, horizon=3, **options):
    panel = Panel(target, tuple(map(str, range(target.shape[1]))))
    task = Task(1, horizon, 1, len(target) // 5, 2 * len(target) // 5, len(target), **options)
    last = {split: target[task.origins(panel, split) - 1, None] for split in SCORED_SPLITS}
    return Backtest(panel, task), {split: Forecast(np.repeat(rows, horizon, 1)) for split, rows in last.items()}


def finished(backtest, forecasts):
    parts = [(origins, forecast.quantiles) for split, origins, forecast in backtest.walk(forecasts) if split == "test"]
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def completed(calibration, forecast):
    return calibration.complete(forecast, panel=None, task=None, origins=None)


def calibrated(errors):
    memory = ErrorMemory(errors.shape[1], LEVELS, np.ones(1), len(errors))
    memory.add(np.arange(len(errors)), errors)
    return completed(memory.calibration(), Forecast(np.zeros_like(errors[:1]))).quantiles[0, :, 0]


def test_quantiles_are_the_conformal_order_statistics_of_each_step():
    errors = np.random.default_rng(0).normal(size=(199, 2, 1)) * [[1], [5]]
    np.testing.assert_allclose(calibrated(errors), np.sort(errors[..., 0], axis=0)[[19, 99, 179]].T)


def test_steps_with_few_errors_are_pooled():
    errors = np.random.default_rng(0).normal(size=(5, 4, 1))
    np.testing.assert_allclose(calibrated(errors), [np.quantile(errors, LEVELS, method="weibull")] * 4)


def test_intervals_hold_at_every_step_and_for_series_of_every_size():
    target = np.random.default_rng(0).normal(size=(3000, 3)).cumsum(axis=0) * [1e-3, 1, 1e4]
    backtest, forecasts = persistence(target, clip=False)
    sums = backtest.losses(forecasts)["test"]
    for axis in ("step", "series"):
        np.testing.assert_allclose(metric("coverage", sums[axis]), 0.8, atol=0.04)


def test_an_interval_learns_from_earlier_test_errors_and_from_no_later_one():
    target = np.random.default_rng(0).normal(size=(500, 2))
    _, forecasts = backtest_and_forecasts = persistence(target.copy(), clip=False)
    origins, plain = finished(*backtest_and_forecasts)
    for change in (299, 320, 350):
        _, louder = finished(persistence(np.vstack([target[:change], 50 * target[change:]]), clip=False)[0], forecasts)
        np.testing.assert_array_equal(louder[origins <= change], plain[origins <= change])
        assert np.ptp(louder[-1], axis=-1).min() > 3 * np.ptp(plain[-1], axis=-1).max()


def test_only_a_series_that_was_never_negative_is_clipped():
    target = np.random.default_rng(0).poisson(0.5, (300, 2)).astype(float)
    target[0, 1] = -1
    _, quantiles = finished(*persistence(target))
    assert quantiles[:, :, 0].min() == 0 > quantiles[:, :, 1].min()


def test_a_models_own_quantiles_are_kept():
    own = np.array([[1, 2, 3], [np.nan] * 3])[None, None]
    done = completed(Calibration(np.array([1, 2]), np.array([[-1, 0, 1]])), Forecast(np.full((1, 1, 2), 10.0), own))
    assert done.quantiles[0, 0].tolist() == [[1, 2, 3], [8, 10, 12]]


def test_a_choice_falls_back_on_mae_where_the_metric_is_undefined():
    backtest, forecasts = persistence(np.zeros((50, 1)), metric="mape")
    origins = backtest.task.origins(backtest.panel, "validation")
    assert backtest.score("validation", origins, Forecast(forecasts["validation"].mean + 2)) == pytest.approx(2)
