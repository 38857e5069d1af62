"""The baselines, against loops written out and against the figures that the Montevideo study published."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.errors import Unsuitable
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.metrics import scores
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.baselines import DaytypeMean, Persistence, SeasonalMean, SeasonalNaive, TrainMean
from tests.helpers import spec_of


@pytest.mark.parametrize(
    ("model", "period", "published", "tolerance"),
    [
        ("train_mean", 1, (0.661758, 2.049604, 0.746667, 2.367824), 5e-5),
        ("seasonal_mean", 168, (0.394855, 1.134036, 0.453352, 1.224738), 1e-6),
    ],
)
def test_montevideo_means_are_exact_where_the_published_last_digits_differ(
    public, settings, model, period, published, tolerance
):
    """MAE and RMSE on validation, then on test. Summing in 32 bits moves the scores by as much as they differ."""
    counts = np.array([node["y"] for node in json.loads(public("montevideo_bus.json").read_text())["nodes"]], float).T
    config = settings("data=montevideo", f"model={model}")
    plan = spec_of(config)
    fitted, backtest = Fitted.fit(plan.model, plan.panel, plan.task, plan.context), Backtest(plan.panel, plan.task)
    found, exact, training = [], [], np.arange(1, 521)
    for split, rows in (("validation", np.arange(521, 595)), ("test", np.arange(595, 744))):
        made = scores(backtest.sums(split, rows, fitted.backtest(plan.panel, split)))
        errors = np.array([counts[row] - counts[training[(row - training) % period == 0]].mean(axis=0) for row in rows])
        found += [made["mae"], made["rmse"]]
        exact += [abs(errors).mean(), np.sqrt((errors**2).mean())]
    assert found == pytest.approx(exact, abs=1e-12)
    assert found == pytest.approx(published, abs=tolerance)


def gappy(seed, rows=60):
    random = np.random.default_rng(seed)
    target = random.normal(size=(rows, 2))
    target[1:][random.random((rows - 1, 2)) < 0.3] = np.nan
    return Panel(target, ("a", "b"), Clock("2024-01-01", "D", offsets=np.array([0, 3])))


def forecasts(model, panel, season=7, horizon=9):
    task, origins = Task(5, horizon, season, 30, 45, 60), np.array([1, 4, 31, 60])
    return origins, model.fit(panel, task, Context()).forecast(panel, origins).mean


@given(st.integers(0, 1000), st.integers(1, 70))
def test_naive_forecasts_take_the_last_value_seen_in_the_phase(seed, season):
    panel = gappy(seed)
    origins, seasonal = forecasts(SeasonalNaive(), panel, season)
    _, latest = forecasts(Persistence(), panel)
    for (at, step, series), value in np.ndenumerate(seasonal):
        seen = np.flatnonzero(panel.observed[: origins[at], series])
        in_phase = [row for row in seen if (origins[at] + step - row) % season == 0]
        assert value == panel.target[(in_phase or seen)[-1], series]
        assert latest[at, step, series] == panel.target[seen[-1], series]


@pytest.mark.parametrize(
    ("model", "phase"),
    [
        (TrainMean(), lambda date: 0),
        (SeasonalMean(), lambda date: date.day_of_week),
        (DaytypeMean(), lambda date: {5: "Saturday", 6: "Sunday"}.get(date.day_of_week)),
    ],
)
def test_means_use_the_training_rows_of_each_series_own_dates(model, phase):
    panel = gappy(0)
    origins, made = forecasts(model, panel)
    for (at, step, series), value in np.ndenumerate(made):
        dates = pd.date_range("2024-01-01", periods=80)[panel.clock.offsets[series] :]
        alike = [row for row in range(30) if phase(dates[row]) == phase(dates[origins[at] + step])]
        assert value == pytest.approx(np.nanmean(panel.target[alike, series]))


def test_a_baseline_that_lacks_a_calendar_says_so():
    panel, task = Panel(np.ones((60, 1)), ("a",)), Task(5, 1, 1, 30, 45, 60)
    with pytest.raises(Unsuitable, match="dated rows"):
        DaytypeMean().check(panel, task)
    with pytest.raises(Unsuitable, match="does not divide a week"):
        SeasonalNaive("week").check(panel, task)
    with pytest.raises(Unsuitable, match="no known season"):
        SeasonalMean().check_worthwhile(panel, task)
