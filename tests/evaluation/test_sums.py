"""Joint paths, the sums that are read from them, and reconciliation, against known worlds and dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

from forecastlab.data.forecast import Forecast
from forecastlab.data.hierarchy import Level, levels_of
from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.past_forecasts import PastForecasts
from forecastlab.evaluation.reconciliation import adjustment, shares_to_take

HORIZON, ROWS, SERIES, PATHS = 6, 400, 12, 400
ENDS, EACH = (0.1, 0.9), Level.of_each(SERIES)


class World:
    """A backtest of the best forecast of a known process, its distribution, and many ways in which it really goes on.

    Shocks are correlated between all shops, or `within` each of three regions, and a share of each is `lasting`.
    """

    def __init__(self, seed, between=0.0, within=None, lasting=0.0, counts=False):
        random, region = np.random.default_rng(seed), np.arange(SERIES) % 3
        correlation = np.where(region == region[:, None], between if within is None else within, between)
        np.fill_diagonal(correlation, 1)
        sizes, lasting = random.lognormal(0, 0.5, SERIES), np.broadcast_to(lasting, SERIES)

        def process(*shape):
            shocks = random.multivariate_normal(np.zeros(SERIES), correlation, shape)
            return np.stack([lfilter([1], [1, -lasting[at]], shocks[..., at]) for at in range(SERIES)], axis=-1)

        def values(state):
            return stats.poisson.ppf(stats.norm.cdf(state), sizes) if counts else sizes * (200 + state)

        def carried(origins):
            return state[origins - 1, None] * lasting ** np.arange(1, HORIZON + 1)[:, None]

        def best(origins):
            return Forecast(sizes + 0 * carried(origins) if counts else values(carried(origins)))

        state, end = process(ROWS), np.array([ROWS])
        self.panel = Panel(values(state), tuple(map(str, range(SERIES))), hierarchy={"region": list(map(str, region))})
        task, _ = TaskSettings(horizon=HORIZON, rolling=True).resolve(self.panel)
        stored = {split: best(task.origins(self.panel, split)) for split in task.backtest_splits()}
        backtest = Backtest(self.panel, task)
        backtest.losses(stored)
        self.futures, self.levels = values(carried(end) + process(PATHS, HORIZON)), levels_of(self.panel)
        self.past = PastForecasts.of(self.panel, task, stored)
        self.ahead = backtest.calibration.marginals(best(end), self.panel, task, end)
        self.distribution = self.joined(self.past, ROWS)

    def joined(self, past, row):
        return past.distribution(self.ahead, np.ones((HORIZON, SERIES), bool), self.levels, row)

    def coverage(self):
        """Of the totals and their running totals at each level, and of the series' running totals."""
        found, groupings = [], [*self.levels, EACH]
        for level, sums in zip(groupings, self.distribution.sums(groupings, ENDS, 1000), strict=True):
            actual = level.sum(self.futures)
            found += [held(sums.by_step.quantiles, actual)] if level is not EACH else []
            found.append(held(sums.running.quantiles[:, -1], actual.sum(axis=1)))
        return found


def held(quantiles, values):
    return ((quantiles[..., 0] <= values) & (values <= quantiles[..., -1])).mean()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    "dependence",
    [
        {},
        {"between": 0.7},
        {"lasting": 0.95},
        {"between": 0.3, "within": 0.8, "lasting": 1},
        {"between": -0.08},
        {"within": -0.3, "lasting": 0.5},
        {"between": -0.15, "within": 0.4},
        {"between": 0.5, "lasting": -0.7},
        {"lasting": np.repeat([0, 1, -0.5], 4)},
    ],
    ids=str,
)
def test_every_kind_of_sum_holds_whatever_the_dependence(dependence):
    coverage = np.mean([World(seed, **dependence).coverage() for seed in range(5)], axis=0)
    assert coverage == pytest.approx(0.8, abs=0.08)


def test_totals_of_correlated_counts_hold_and_are_whole():
    worlds = [World(seed, between=0.4, counts=True) for seed in range(4)]
    assert np.mean([world.coverage()[:2] for world in worlds], axis=0) == pytest.approx(0.8, abs=0.08)
    distribution = worlds[0].distribution
    assert not (distribution.paths(50) % 1).any()
    assert not (distribution.sums([EACH], ENDS)[0].running.quantiles % 1).any()


@pytest.mark.parametrize("counts", [False, True])
def test_paths_have_the_means_and_the_quantiles_of_every_table(counts):
    world = World(0, between=0.3, within=0.6, lasting=0 if counts else 0.5, counts=counts)
    paths, groupings = world.distribution.paths(4000, seed=1), [*world.levels, EACH]
    for level, sums in zip(groupings, world.distribution.sums(groupings, ENDS), strict=True):
        for table, values in zip(sums, (level.sum(paths), level.sum(paths).cumsum(axis=1)), strict=True):
            assert (abs(values.mean(axis=0) - table.mean[0]) < 0.06 * values.std(axis=0)).all()
            for index, level_wanted in enumerate(ENDS):
                assert ((values < table.quantiles[..., index]).mean(axis=0) < level_wanted + 0.025).all()
                assert ((values <= table.quantiles[..., index]).mean(axis=0) > level_wanted - 0.025).all()


@pytest.mark.parametrize(("between", "lasting"), [(0.6, -0.6), (-0.08, 0.0)])
def test_paths_have_the_true_correlations(between, lasting):
    world = World(1, between=between, lasting=lasting)
    for axis in (1, 2):
        ours, true = (
            np.mean([np.corrcoef(*np.moveaxis(each, axis, 0)[1:3, :, at])[0, 1] for at in range(HORIZON)])
            for each in (world.distribution.paths(1000), world.futures)
        )
        assert ours == pytest.approx(true, abs=0.12)


def test_sums_made_in_blocks_equal_those_of_all_paths_at_once(monkeypatch):
    monkeypatch.setattr("forecastlab.evaluation.distribution._VALUES_AT_ONCE", 3 * HORIZON * 600)
    world = World(2, between=0.3)
    paths = world.distribution.paths(600)
    for level, sums in zip(world.levels, world.distribution.sums(world.levels, ENDS, 600), strict=True):
        expected = np.sort(level.sum(paths).cumsum(axis=1), axis=0)[[60, 540]]
        np.testing.assert_allclose(np.moveaxis(sums.running.quantiles[0], -1, 0), expected)


def test_a_running_total_starts_as_the_forecast_and_is_narrower_than_summed_quantiles():
    distribution = World(0).distribution
    own, totals = distribution.quantiles(ENDS), distribution.sums([EACH], ENDS)[0].running
    assert totals.mean[0] == pytest.approx(distribution.mean.cumsum(axis=0))
    assert np.array_equal(totals.quantiles[0, 0], own[0])
    ratio = np.ptp(totals.quantiles[0, -1], axis=-1) / np.ptp(own, axis=-1).sum(axis=0)
    assert ratio.mean() == pytest.approx(HORIZON**-0.5, rel=0.2)


def test_the_dependence_at_a_row_does_not_depend_on_a_later_error():
    world, cut = World(1, between=0.5, lasting=0.5), 350
    later = (world.past.origins[:, None] + np.arange(HORIZON) >= cut)[..., None]
    changed = replace(world.past, actual=world.past.actual + 5 * later)
    for row, same in ((cut, True), (cut + 1, False)):
        before, after = (world.joined(past, row).paths(10) for past in (world.past, changed))
        assert np.array_equal(before, after) == same


def test_a_levels_scores_equal_a_loop():
    world = World(2, between=0.5, lasting=0.5)
    world.past.actual[::3, :, 0] = np.nan
    past = replace(world.past)
    misses = [
        np.nansum(mean[step, region::3] - actual[step, region::3])
        for mean, actual in zip(past.mean[past.tested], past.actual[past.tested], strict=True)
        for step in range(HORIZON)
        for region in range(3)
    ]
    scores = past.scores(world.levels[1])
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
    world = World(3, between=0.7)
    past, levels = world.past, [*world.levels, EACH]
    noise = np.random.default_rng(0).normal(size=past.mean.shape)
    assert not shares_to_take(past, noise, levels)[HORIZON * 2 :].any()

    helps_late = past.errors * (past.origins >= past.origins[40])[:, None, None]
    shares = shares_to_take(past, helps_late, levels)
    assert not shares[:41].any() and shares[-1] == 1
