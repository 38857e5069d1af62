"""Intervals for sums over steps and over series, and reconciliation, against known worlds and dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from forecastlab.data.forecast import Forecast
from forecastlab.data.hierarchy import Level, levels_of
from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.past_forecasts import PastForecasts
from forecastlab.evaluation.reconciliation import adjustment, shares_to_take
from forecastlab.evaluation.running_totals import running_totals
from forecastlab.evaluation.totals import LevelScores, level_totals

HORIZON, ROWS, SERIES, PATHS = 6, 300, 12, 400


def world(seed, shared, lasting, metric="rmse", bias=0.0):
    """A backtest of the best forecast of a known process, the forecast from its end, and many ways that it goes on."""
    random = np.random.default_rng(seed)

    def shocks(*shape):
        return shared**0.5 * random.normal(size=(*shape, 1)) + (1 - shared) ** 0.5 * random.normal(
            size=(*shape, SERIES)
        )

    state = lfilter([1], [1, -lasting], shocks(ROWS), axis=0)
    panel = Panel(200 + state, tuple(map(str, range(SERIES))), hierarchy={"half": ["a", "b"] * (SERIES // 2)})
    task, _ = TaskSettings(horizon=HORIZON, rolling=True, metric=metric).resolve(panel)

    def best(origins):
        return Forecast(200 + state[origins - 1, None] * lasting ** np.arange(1, HORIZON + 1)[:, None] - bias)

    stored = {split: best(task.origins(panel, split)) for split in task.backtest_splits()}
    backtest, end = Backtest(panel, task), np.array([ROWS])
    backtest.losses(stored)
    paths = best(end).mean + bias + lfilter([1], [1, -lasting], shocks(PATHS, HORIZON), axis=1)
    ahead = backtest.calibration.complete(best(end), panel, task, end)
    return (panel, task, ahead, np.ones((HORIZON, SERIES), bool), PastForecasts.of(panel, task, stored), panel), paths


def held(quantiles, values):
    return ((quantiles[..., 0] <= values) & (values <= quantiles[..., -1])).mean()


@pytest.mark.parametrize(
    ("shared", "lasting", "metric", "bias"),
    [(0, 0, "rmse", 0), (0.7, 0, "rmse", 0), (0, 0.95, "rmse", 0), (0.7, 0.9, "rmse", 0), (0.2, 0, "mae", 0.6)],
)
def test_both_kinds_of_interval_hold_whatever_the_dependence(shared, lasting, metric, bias):
    of_running, of_halves, of_all = [], [], []
    for seed in range(6):
        given, paths = world(seed, shared, lasting, metric, bias)
        of_running.append(held(running_totals(*given).forecast.quantiles[:, -1], paths.sum(axis=1)))
        for level, found in zip(levels_of(given[0]), (of_all, of_halves), strict=True):
            found.append(held(level_totals(level, *given).forecast.quantiles, level.sum(paths)))
    assert [np.mean(of_running), np.mean(of_halves), np.mean(of_all)] == pytest.approx([0.8] * 3, abs=0.08)


def test_a_running_total_starts_as_the_forecast_and_is_narrower_than_summed_quantiles():
    given, _ = world(0, 0, 0)
    ahead, totals = given[2], running_totals(*given).forecast
    assert totals.mean == pytest.approx(ahead.mean.cumsum(axis=1))
    assert np.array_equal(totals.quantiles[:, 0], ahead.quantiles[:, 0])
    ratio = np.ptp(totals.quantiles[0, -1], axis=-1) / np.ptp(ahead.quantiles[0], axis=-1).sum(axis=0)
    assert ratio.mean() == pytest.approx(HORIZON**-0.5, rel=0.2)


def test_no_interval_in_the_backtest_depends_on_a_later_error():
    (*start, past, history), _ = world(1, 0.5, 0.5)
    cut = past.origins[past.tested][20]
    later = (past.origins[:, None] + np.arange(HORIZON) >= cut)[..., None]
    changed = replace(past, actual=past.actual + 50 * later)
    before, after = (running_totals(*start, each, history).held for each in (past, changed))
    untouched = past.origins[past.tested] + HORIZON <= cut
    assert np.array_equal(before[untouched], after[untouched]) and not np.array_equal(before, after)


def test_a_levels_scores_equal_a_loop():
    (panel, *_, past, _), _ = world(2, 0.5, 0.5)
    past.actual[::3, :, 0] = np.nan
    misses = [
        np.nansum(mean[step, half::2] - actual[step, half::2])
        for mean, actual in zip(past.mean[past.tested], past.actual[past.tested], strict=True)
        for step in range(HORIZON)
        for half in (0, 1)
    ]
    scores = LevelScores.of(levels_of(panel)[1], past)
    assert (scores.cells, scores.mae, scores.bias) == pytest.approx(
        (len(misses), np.abs(misses).mean(), np.mean(misses))
    )


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xyz")), min_size=2, max_size=12), st.integers(0, 99))
def test_reconciliation_equals_dense_weighted_least_squares(labels, seed):
    random, count = np.random.default_rng(seed), len(labels)
    hierarchy = dict(zip(("region", "shop"), map(list, zip(*labels, strict=True)), strict=True))
    levels = levels_of(Panel(np.zeros((1, count)), tuple(map(str, range(count))), hierarchy=hierarchy))
    mean, sizes = random.normal(size=count), random.uniform(0.1, 3, count)
    of_totals = {level: random.normal(size=level.totals) for level in levels}

    summing = np.vstack([np.eye(count), *(np.arange(level.totals)[:, None] == level.codes for level in levels)])
    weighted = summing.T / (summing @ sizes)
    expected = np.linalg.solve(weighted @ summing, weighted @ np.concatenate([mean, *of_totals.values()]))
    assert mean + adjustment(mean, sizes, of_totals) == pytest.approx(expected)


def test_an_adjustment_is_made_only_once_known_errors_show_its_gain():
    (panel, task, _, _, past, _), _ = world(3, 0.7, 0)
    levels = [*levels_of(panel), Level("series", np.arange(SERIES), {})]
    noise = np.random.default_rng(0).normal(size=past.mean.shape)
    assert not shares_to_take(past, noise, levels, task)[HORIZON * 2 :].any()

    helps_late = past.errors * (past.origins >= past.origins[40])[:, None, None]
    shares = shares_to_take(past, helps_late, levels, task)
    assert not shares[:41].any() and shares[-1] == 1
