from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks.calibration import GAP, SHOCKS, FewOrigins, World
from forecastlab.evaluation.bootstrap import interval
from forecastlab.evaluation.paired import Pairing, SeedLosses, compare, holm, verdict
from forecastlab.evaluation.promotion import passes


def over_time(origins, overlap=1):
    return Pairing.of(np.ones(origins), np.ones(1), overlap)


def mae(design, losses):
    """From absolute errors [seed, unit] or [unit]."""
    return SeedLosses.of(
        "mae", design, [{"absolute": row, "cells": np.ones(len(row))} for row in np.atleast_2d(losses)]
    )


@pytest.mark.parametrize("horizon", [1, 24])
@pytest.mark.parametrize("seed_noise", [0.01, 0.1])
def test_equally_good_models_are_rarely_called_different(horizon, seed_noise):
    assert World(origins=300, horizon=horizon, series=3, seed_noise=seed_noise).called_different(300) <= 0.09


def test_a_gap_of_a_tenth_is_found():
    assert GAP.called_different(300) >= 0.8


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("horizon", [1, 3, 7])
def test_thirty_origins_of_persistent_errors_are_rarely_called_different(horizon):
    assert World(30, horizon, 4, 0.95, seeds=1, seed_noise=0).called_different(500) <= 0.09


@pytest.mark.parametrize("shock", SHOCKS)
@pytest.mark.parametrize(("origins", "stride"), [(1, 7), (3, 7), (8, 1)])
def test_a_shock_that_the_series_share_is_not_taken_for_a_difference(origins, stride, shock):
    assert FewOrigins(origins, 60, shock, stride=stride).called_different(150) <= 0.09


@pytest.mark.parametrize(("shock", "ratio"), [("none", 1.1), ("in the data", 1.3)])
def test_many_series_show_a_gap_that_three_origins_cannot(shock, ratio):
    assert FewOrigins(3, 100, shock, shock_size=0.5, ratio=ratio).called_different(100) >= 0.85


@pytest.mark.parametrize(("origins", "overlap"), [(1, 1), (3, 1), (20, 14), (12, 1), (42, 14)])
def test_a_hundred_times_the_error_is_worse_however_few_the_origins(origins, overlap):
    design, trend = over_time(origins, overlap), np.linspace(0.2, 1.8, origins) ** 3
    found = compare(mae(design, 100 * trend / trend.mean()), mae(design, np.ones(origins)), design)
    assert verdict(found.value, found.p) == "worse" and not found.low <= 0


def test_the_ratios_bound_holds_where_all_errors_are_one_draw():
    design, draws = over_time(1), abs(np.random.default_rng(0).normal(size=(2000, 2, 1)))
    assert 0.03 < np.mean([compare(mae(design, a), mae(design, b), design).p < 0.05 for a, b in draws]) < 0.065


def test_a_ratio_of_eight_counts_only_where_validation_showed_it_too():
    design = over_time(1)
    small = replace(mae(design, np.ones(1)), validation=1.0)
    large = [replace(mae(design, np.full(1, 8.0)), validation=earlier) for earlier in (8.0, 2.0, 0.1, np.nan)]
    assert [compare(small, each, design).p < 0.05 for each in large] == [True, False, False, False]


def test_a_few_exact_hits_prove_nothing():
    design = over_time(3)
    assert np.isnan(compare(mae(design, np.zeros(3)), mae(design, np.ones(3)), design).p)


def test_over_series_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).gamma(2, size=(2, 50))
    design = Pairing.of(np.ones(1), np.ones(50), 48)
    theirs = stats.ttest_rel(a, b)
    assert (design.axis, design.obstacle) == ("series", None)
    expected = (np.mean(a - b), *theirs.confidence_interval(), theirs.pvalue)
    assert compare(mae(design, a), mae(design, b), design) == pytest.approx(expected)


def test_over_time_it_is_the_cosine_estimate_written_out():
    a, b = np.random.default_rng(3).gamma(2, size=(2, 125))
    design, rows = over_time(125), np.arange(125)
    damping = design.damping(a - b - np.mean(a - b))
    waves = len(damping)
    weights = [np.sqrt(2 / 125) * np.cos(np.pi * k * (rows + 0.5) / 125) for k in range(1, waves + 1)]
    t = np.mean(a - b) / np.sqrt(np.mean([(w @ (a - b)) ** 2 for w in weights]) / damping.mean() / 125)
    assert waves > 5
    assert compare(mae(design, a), mae(design, b), design).p == pytest.approx(2 * stats.t.sf(abs(t), waves))


def test_overlap_damps_the_waves_as_a_moving_mean_does():
    uncorrelated_a_horizon_apart = np.eye(140)[0]
    damping = over_time(140, overlap=14).damping(uncorrelated_a_horizon_apart)
    gain = abs(np.fft.rfft(np.ones(14) / 14, 280)[1:]) ** 2
    assert len(damping) > 2 and damping == pytest.approx(gain[: len(damping)])


def test_a_large_gap_in_ten_horizons_survives_adjustment_for_many_pairs():
    world, random = World(origins=134, horizon=14, autocorrelation=0, seeds=1, ratio=2), np.random.default_rng(0)
    assert np.mean([compare(*world.evidence(random)).p < 0.05 / 25 for _ in range(100)]) > 0.7


@pytest.mark.parametrize("paired", [False, True])
def test_where_only_seeds_vary_it_is_welchs_or_the_paired_t_test(paired):
    a, b, design = np.array([1.0, 1.25, 1.5]), np.array([1.5, 2.0, 3.0]), over_time(64)
    theirs = stats.ttest_rel(a, b) if paired else stats.ttest_ind(a, b, equal_var=False)
    ours = compare(*(mae(design, np.outer(seeds, np.ones(64))) for seeds in (a, b)), design, paired)
    assert ours[1:] == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))


@given(st.integers(0, 999), st.sampled_from([1e-9, 1.0, 1e9]))
def test_neither_order_nor_units_change_p_and_the_interval_agrees_with_it(seed, unit):
    a, b = np.random.default_rng(seed).gamma(2, size=(2, 3, 80)) * [[[1]], [[1.2]]]
    design = over_time(80, 2)
    one, other = (compare(mae(design, x), mae(design, y), design) for x, y in ((a, b), (unit * b, unit * a)))
    assert (-other.high / unit, other.p) == pytest.approx((one.low, one.p))
    assert (one.p < 0.05) == (one.low > 0 or one.high < 0)


def test_forecasts_that_differ_by_rounding_are_not_told_apart():
    losses, design = np.random.default_rng(0).gamma(2, size=100), over_time(100)
    assert [compare(mae(design, losses), mae(design, k * losses), design).p for k in (1, 1 + 1e-9)] == [1, 1]


@pytest.mark.parametrize(("origins", "overlap", "needed"), [(11, 1, 12), (35, 12, 36), (1, 1, 12)])
def test_too_few_origins_give_no_verdict_and_the_reason(origins, overlap, needed):
    design = over_time(origins, overlap)
    found = compare(mae(design, np.ones(origins)), mae(design, np.full(origins, 3.0)), design)
    assert verdict(found.value, found.p) == "cannot tell"
    assert f"{origins}, where a test needs {needed}" in str(design.obstacle)
    assert np.isnan(interval(mae(design, np.ones(origins)), design)).all()


def test_a_long_backtest_is_merged_without_changing_its_score():
    losses = np.random.default_rng(0).gamma(2, size=70_001)
    cells = np.arange(70_001) % 10 > 0
    evidence = mae(Pairing.of(cells, np.ones(1), 1), losses)
    assert len(evidence.influence) < cells.sum() / 2
    assert evidence.score == pytest.approx(losses[cells].mean())


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_equals_statsmodels_and_ignores_untested_pairs(p):
    np.testing.assert_allclose(holm(np.array([np.nan, *p])), [np.nan, *multipletests(p, method="holm")[1]])


def test_a_models_own_interval_holds_its_true_error():
    world, random = World(series=2, autocorrelation=0.7, seed_noise=0.03), np.random.default_rng(0)
    truth = np.sqrt(1 / (1 - 0.7**2))
    ends = np.array([interval(a, design) for a, _, design in (world.evidence(random) for _ in range(200))])
    assert 0.9 <= np.mean((ends[:, 0] < truth) & (truth < ends[:, 1])) < 1


def test_over_series_the_own_interval_is_about_scipys_bootstrap():
    losses, design = np.random.default_rng(0).gamma(2, size=400), Pairing.of(np.ones(1), np.ones(400), 1)
    theirs = stats.bootstrap(
        [losses], np.mean, n_resamples=2000, method="percentile", random_state=0
    ).confidence_interval
    assert interval(mae(design, losses), design) == pytest.approx(theirs, abs=0.02)


@pytest.mark.parametrize(
    ("rmse", "passed"), [([-2, -1, 1], True), ([-9, 1, 1], False), ([-1, -1, 5], False), ([-1, 0, 0], False)]
)
def test_promotion_needs_a_lower_mean_and_two_wins_of_three_on_both_metrics(rmse, passed):
    assert passes({"mae": -np.ones(3), "rmse": np.array(rmse)}) is passed
