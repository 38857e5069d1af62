from dataclasses import replace

import numpy as np
import pytest

from forecastlab.data.outlook.conform import PanelTail
from forecastlab.data.panel import Panel
from forecastlab.data.screening.guard import wild_value_warning, wild_values, without_wild_values
from forecastlab.data.time.clock import Clock


def panel_of(values, freq="D", **covariates):
    target = np.array(values, float).reshape(len(values), -1)
    ids = tuple(f"s{index}" for index in range(target.shape[1]))
    return Panel(target, ids, Clock("2020-01-01", freq), **covariates)


def flagged(values, season=7, freq="D", cutoff=None, **covariates):
    panel = panel_of(values, freq, **covariates)
    return np.nonzero(wild_values(panel, season, panel.rows if cutoff is None else cutoff))[0].tolist()


def steady(rows, season=7, seed=0):
    return 100 + 10 * np.sin(2 * np.pi * np.arange(rows) / season) + np.random.default_rng(seed).normal(0, 3, rows)


@pytest.mark.parametrize("typo", [100_000, 1000, 0, -100])
@pytest.mark.parametrize(("rows", "season", "freq"), [(400, 7, "D"), (30, 12, "MS"), (900, 24, "h"), (20, 4, "QS")])
def test_a_typo_is_found_anywhere(typo, rows, season, freq):
    for row in (0, 1, rows // 2, rows - 2, rows - 1):
        values = steady(rows, season, seed=row)
        values[row] = typo
        assert flagged(values, season, freq) == [row]
        assert flagged(values, season, freq, cutoff=0) == [row] or row < 0.9 * rows


@pytest.mark.parametrize("typos", [(1e5, 1e5, 1e5), (1e5, 1000, 0), (0, 0, 0), (0, 1e5, 1000)])
@pytest.mark.parametrize("cutoff", [None, 100])
def test_typos_do_not_hide_each_other(typos, cutoff):
    values = steady(300)
    values[[200, 203, 219]] = typos
    assert flagged(values, cutoff=cutoff) == [200, 203, 219]


@pytest.mark.parametrize("factor", [0, 10, 1000])
def test_a_typo_is_found_in_trends_wide_seasons_and_gaps(factor):
    rows = np.arange(120)
    gappy = np.where((np.random.default_rng(0).random(120) < 0.5) & (rows != 70), np.nan, steady(120))
    for values in (steady(120) * 1.02**rows, steady(120) + 3 * rows, steady(120) + 30 * np.sin(rows / 1.91), gappy):
        values[70] *= factor
        assert flagged(values, 12, "MS") == flagged(values, 12, "MS", cutoff=50) == [70]


@pytest.mark.parametrize("rate", [0.03, 0.2, 1])
def test_a_typo_is_found_among_sparse_counts(rate):
    values = np.random.default_rng(0).poisson(rate, 400)
    values[[250, 399]] = 50_000
    assert flagged(values) == [250, 399]


@pytest.mark.parametrize("peaks", [range(3, 800, 7), range(3, 800, 30), [100, 468], [50, 170, 333, 600, 710]])
@pytest.mark.parametrize("value", [1000, 0])
def test_peaks_that_recur_are_kept_and_a_typo_among_them_is_not(peaks, value):
    values = steady(800)
    values[list(peaks)] = value
    assert flagged(values) == []
    values[405] = 100_000
    assert flagged(values) == [405]


def test_a_december_peak_in_a_short_history_is_kept():
    values = steady(30, 12)
    values[[11, 23]] = 700, 900
    assert flagged(values, 12, "MS") == []
    assert 23 not in flagged(values, 12, "MS", cutoff=0)


def test_a_covariate_explains_a_peak():
    values, deal, price = steady(200), np.zeros((200, 1)), np.random.default_rng(0).uniform(2, 3, (200, 1))
    values[150] = 1000
    assert flagged(values, future={"deal": deal.copy(), "price": price.copy()}) == [150]
    assert flagged(values, cutoff=0, future={"day": np.arange(200.0)[:, None]}) == [150]
    deal[150], price[150] = 1, 1
    assert flagged(values, future={"deal": deal}) == flagged(values, past={"price": price}) == []


def test_a_date_that_many_series_share_is_kept():
    values = np.column_stack([steady(200, seed=seed) for seed in range(10)])
    values[150, :5] = values[90, 0] = 1000
    assert flagged(values) == flagged(values, cutoff=50) == [90]


@pytest.mark.parametrize("factor", [0, 0.05, 2, 10, 1000])
@pytest.mark.parametrize("start", [100, 198])
def test_a_lasting_shift_is_kept(factor, start):
    values = steady(200)
    values[start:] *= factor
    assert flagged(values) == []
    assert set(flagged(values, cutoff=50)) <= set(range(start, start + (7 if factor == 1000 else 1)))


def test_a_launch_is_kept():
    values = np.r_[np.zeros(100), 900, steady(50)]
    assert flagged(values) == flagged(values, cutoff=0) == flagged(values[:101]) == []


@pytest.mark.parametrize("cutoff", [0, 300])
def test_ordinary_noise_is_hardly_ever_flagged(cutoff):
    rng, shape = np.random.default_rng(0), (300, 200)
    for values in (
        rng.normal(0, 1, shape),
        rng.poisson(0.1, shape),
        rng.poisson(8, shape),
        rng.lognormal(3, 0.3, shape),
        rng.lognormal(3, 1, shape),
        np.ceil(rng.lognormal(1, 1, shape)) * (rng.random(shape) < 0.1),
        rng.normal(0, 1, shape).cumsum(axis=0),
    ):
        assert len(flagged(values, cutoff=cutoff)) <= 3


@pytest.mark.parametrize("seed", range(25))
def test_no_flag_depends_on_a_later_row(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(2, 150))

    def dirty():
        values = rng.normal(100, 5, (rows, 8)) * (rng.random((rows, 8)) < rng.choice([0.3, 1], 8))
        return values * rng.choice([1, 0, 10, 1000, np.nan], values.shape, p=[0.87, 0.01, 0.01, 0.01, 0.1])

    target, price = dirty(), rng.lognormal(0, 1, (rows, 8))
    cutoff = int(rng.integers(rows))
    panel = panel_of(target, past={"price": price})
    flags = wild_values(panel, 7, cutoff)
    for origin in range(cutoff, rows, 5):
        later = np.arange(rows)[:, None] >= origin
        changed = panel_of(np.where(later, dirty(), target), past={"price": np.where(later, 99, price)})
        assert (wild_values(changed, 7, cutoff)[:origin] == flags[:origin]).all()
        assert (wild_values(panel.head(origin), 7, cutoff) == flags[:origin]).all()


def test_wild_values_become_gaps_and_are_named_worst_first():
    values = np.column_stack([steady(100), steady(100, seed=1)])
    clean = panel_of(values)
    assert without_wild_values(clean, 7, 100) is clean and wild_value_warning(clean, 7) is None
    values[40, 0], values[60, 1] = 1000, 100_000
    tail = PanelTail.of(replace(clean, target=values), np.array([True, False]))
    guarded = without_wild_values(tail, 7, 100)
    assert isinstance(guarded, PanelTail) and np.argwhere(~guarded.observed).tolist() == [[40, 0], [60, 1]]
    assert wild_value_warning(tail, 7).cells.first == ("s1 at 2020-03-01 (100,000)", "s0 at 2020-02-10 (1,000)")
