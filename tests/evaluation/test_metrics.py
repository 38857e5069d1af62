import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from utilsforecast import losses

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel, accumulate_rows
from forecastlab.data.task import Task
from forecastlab.evaluation.metrics import METRICS, Scorer, Tally, metric, scores

LEVELS = np.array([0.1, 0.5, 0.9])


def backtest(target, seed=0, **options):
    """A panel, its task at horizon 3, the test origins, and a forecast that is roughly right."""
    panel = Panel(np.array(target, float), tuple(map(str, range(target.shape[1]))))
    task = Task(4, 3, 4, 20, 26, len(target), **options)
    origins, random = task.origins(panel, "test"), np.random.default_rng(seed)
    mean = np.nan_to_num(panel.actuals(origins, 3)) + random.normal(size=(len(origins), 3, panel.series))
    return panel, task, origins, Forecast(mean, mean[..., None] + [-1, 0.1, 1.2])


def tallied(panel, task, origins, forecast, parts=1):
    tally, scorer = Tally(), Scorer(panel, task)
    for at in np.array_split(np.arange(len(origins)), parts):
        tally.add(scorer.losses("test", origins[at], forecast[at]))
    return tally.by_axis()


def walk(seed=0, series=3):
    return 10 + np.random.default_rng(seed).normal(size=(40, series)).cumsum(axis=0)


def long_table(panel, origins, forecast):
    at, step, series = np.indices(forecast.mean.shape).reshape(3, -1)
    rows = origins[at] + step
    table = {"unique_id": series, "cutoff": origins[at] - 1, "ds": rows, "step": step, "y": panel.target[rows, series]}
    quantiles = dict(zip(("m-lo-80", "median", "m-hi-80"), forecast.quantiles.reshape(-1, 3).T, strict=True))
    return pd.DataFrame(table | {"m": forecast.mean.ravel()} | quantiles)


@pytest.mark.parametrize(("axis", "column"), [("origin", "cutoff"), ("step", "step"), ("series", "unique_id")])
def test_scores_along_each_axis_equal_those_of_utilsforecast(axis, column):
    panel, task, origins, forecast = backtest(walk())
    table, sums = long_table(panel, origins, forecast), tallied(panel, task, origins, forecast)[axis]
    table = table.assign(unique_id=table[column]).drop(columns="cutoff")
    theirs = {
        "rmse": losses.rmse(table, ["m"]),
        "mse": losses.mse(table, ["m"]),
        "mae": losses.mae(table, ["m"]),
        "mape": 100 * losses.mape(table, ["m"]),
        "smape": 200 * losses.smape(table, ["m"]),
        "wape": 100 * losses.wape(table, ["m"]),
        "bias": losses.bias(table, ["m"]),
        "pinball": losses.mqloss(table, {"m": ["m-lo-80", "median", "m-hi-80"]}, LEVELS),
        "coverage": losses.coverage(table, ["m"], 80),
    }
    for name, expected in theirs.items():
        np.testing.assert_allclose(metric(name, sums), expected["m"], rtol=1e-6, err_msg=name)


def test_mase_equals_that_of_utilsforecast_with_the_history_before_each_origin():
    panel, task, origins, forecast = backtest(walk())
    rows, series = np.indices(panel.target.shape).reshape(2, -1)
    history = pd.DataFrame({"unique_id": series, "ds": rows, "y": panel.target.ravel()})
    expected = [
        losses.mase(part.drop(columns="cutoff"), ["m"], 4, history[history["ds"] <= cutoff])["m"].mean()
        for cutoff, part in long_table(panel, origins, forecast).groupby("cutoff")
    ]
    np.testing.assert_allclose(metric("mase", tallied(panel, task, origins, forecast)["origin"]), expected)


def test_r2_sign_and_direction_equal_a_loop():
    panel, task, origins, forecast = backtest(1e9 + walk())
    signs, directions, centre = [], [], panel.target[:20].mean(axis=0)
    for at, step, series in np.ndindex(forecast.mean.shape):
        row, ours = origins[at] + step, forecast.mean[at, step, series]
        actual, last = panel.target[row, series], panel.target[row - 1, series]
        signs.append((ours > centre[series]) == (actual > centre[series]))
        directions.append((ours > (forecast.mean[at, step - 1, series] if step else last)) == (actual > last))
    actual, found = panel.actuals(origins, 3), scores(tallied(panel, task, origins, forecast)["origin"])
    assert found["r2"] == pytest.approx(1 - np.mean((forecast.mean - actual) ** 2) / actual.var())
    assert (found["same_sign"], found["direction"]) == pytest.approx((np.mean(signs), np.mean(directions)))


def test_standardised_units_divide_by_each_series_training_deviation():
    panel, task, origins, forecast = backtest(walk() * [1, 10, 100], units="standardised")
    errors = (forecast.mean - panel.actuals(origins, 3)) / panel.target[:20].std(axis=0)
    found = scores(tallied(panel, task, origins, forecast)["origin"])
    assert (found["mse"], found["bias"]) == pytest.approx((np.mean(errors**2), np.mean(errors)))


@given(st.integers(0, 999), st.integers(2, 12))
def test_gaps_are_never_scored_and_neither_chunks_nor_axes_change_a_score(seed, parts):
    target = walk(seed)
    target[1:][np.random.default_rng(seed).random((39, 3)) < 0.3] = np.nan
    panel, task, origins, forecast = case = backtest(target, seed)
    whole, errors = scores(tallied(*case)["origin"]), forecast.mean - panel.actuals(origins, task.horizon)
    assert (whole["cells"], whole["mae"]) == pytest.approx((np.isfinite(errors).sum(), np.nanmean(abs(errors))))
    for sums in tallied(*case, parts).values():
        assert scores(sums) == pytest.approx(whole)


def test_zero_actuals_and_flat_series_are_skipped_and_counted():
    target = walk(series=2)
    target[:20, 0], target[30, 1] = 7, 0
    panel, _, origins, forecast = case = backtest(target)
    found, actual = scores(tallied(*case)["origin"]), panel.actuals(origins, 3)
    assert (found["cells"], found["mase_skipped_cells"], found["mape_skipped_cells"]) == (72, 36, 3)
    assert found["mape"] == pytest.approx(100 * np.mean(abs(forecast.mean[actual != 0] / actual[actual != 0] - 1)))


def test_an_undefined_metric_is_none():
    found = scores(tallied(*backtest(np.zeros((40, 1))))["origin"])
    assert {name for name in METRICS if found[name] is None} == {"mase", "mape", "wape", "r2"}


def test_a_forecast_of_another_shape_is_never_broadcast():
    panel, task, origins, forecast = backtest(walk())
    with pytest.raises(ValueError, match="cannot be scored"):
        Scorer(panel, task).losses("test", origins, Forecast(forecast.mean[..., :1]))


def test_a_wide_tables_running_sum_equals_numpys():
    values = np.random.default_rng(0).normal(size=(9, 600))
    np.testing.assert_array_equal(accumulate_rows(values.copy()), np.cumsum(values, axis=0))
