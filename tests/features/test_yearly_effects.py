"""The yearly cycle: pooled where it was seen once, learnt from the last years of a long series, and never made up."""

import numpy as np
import pandas as pd
import pytest

from forecastlab.data.panel import Panel
from forecastlab.data.time.clock import Clock
from forecastlab.features.yearly_effects import YearlyEffects
from tests.made_up import compare, long, split


@pytest.fixture
def random():
    return np.random.default_rng(0)


def shops(random, end, start="2022-02-04", series=40):
    """Weekly sales that rise by half in the two weeks before Christmas."""
    weeks = pd.date_range(start, end, freq="W-FRI")
    peak = 0.5 * weeks.isocalendar().week.isin([50, 51]).to_numpy() * random.uniform(0.6, 1.4, (series, 1))
    return long(weeks, random.lognormal(8, 0.5, (series, 1)) * (1 + peak) * random.lognormal(0, 0.04, peak.shape))


def summer(days):
    return -np.cos(2 * np.pi * days.day_of_year.to_numpy() / 365.25)


def learnt(values, freq, start="2015-01-01"):
    panel = Panel(np.array(values, float).T, tuple(map(str, range(len(values)))), Clock(start, freq))
    return panel, YearlyEffects.learn(panel, 0, panel.rows)


def next_year(panel, effects, rows):
    return effects.at(panel.clock, panel.rows + np.arange(rows))


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("start", ["2022-02-04", "2022-09-02"])
def test_a_peak_that_many_shops_saw_once_is_forecast(random, start):
    rows = compare(shops(random, "2023-12-29", start), 6).rows
    peak = rows[rows.ds.isin(pd.to_datetime(["2023-12-15", "2023-12-22"]))]
    assert peak["mean"].sum() / peak.y.sum() == pytest.approx(1, abs=0.07)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("start", "end"), [("2022-02-04", "2024-04-05"), ("2022-02-04", "2023-04-07")])
def test_the_peak_does_not_keep_the_intervals_wide_after_it(random, start, end):
    rows = compare(shops(random, end, start, 100), 6).rows
    assert 0.7 < rows.y.between(rows["q0.1"], rows["q0.9"]).mean() < 0.88


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("end", ["2024-05-15", "2024-10-15"])
def test_a_long_daily_series_does_not_lag_its_year(random, end):
    days = pd.date_range("2020-06-01", end)
    rows = compare(long(days, [100 * np.exp(0.6 * summer(days) + random.normal(0, 0.05, len(days)))]), 45).rows
    assert rows["mean"][-15:].sum() / rows.y[-15:].sum() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("freq", ["D", "W-FRI"])
def test_a_dip_on_good_friday_moves_with_easter(random, freq):
    times = pd.date_range("2022-01-07", "2024-02-09", freq=freq)
    values = random.lognormal(5, 0.02, (5, len(times))) * np.where(
        times.isin(pd.to_datetime(["2022-04-15", "2023-04-07"])), 0.5, 1
    )
    panel, effects = learnt(values, freq, "2022-01-07")
    coming = pd.date_range(times[-1], "2024-06-01", freq=freq)[1:]
    assert next_year(panel, effects, len(coming))[0][:, 0] == pytest.approx(
        np.where(coming == "2024-03-29", 0.5, 1), abs=0.05
    )


@pytest.mark.parametrize("week", range(20, 27))
def test_a_weekly_peak_returns_52_weeks_later_though_its_date_moves(random, week):
    for start in ("2015-01-01", "2015-01-05"):
        values = random.lognormal(5, 0.02, (5, 66)) * np.where(np.arange(66) == week, 1.5, 1)
        panel, effects = learnt(values, "7D", start)
        assert 66 + next_year(panel, effects, 30)[0][:, 0].argmax() == week + 52


def test_recent_years_count_most(random):
    days = pd.date_range("2015-01-01", periods=8 * 365)
    size = np.where(days.year < 2019, 0.1, 0.5)
    panel, effects = learnt([100 * (1 + size * summer(days) + random.normal(0, 0.03, len(days)))], "D")
    assert 0.4 < np.ptp(next_year(panel, effects, 365)[0]) / 2 < 0.56  # the mean of all years is 0.3


def test_a_series_with_negative_values_is_shifted(random):
    days = pd.date_range("2015-01-01", periods=4 * 365)
    panel, effects = learnt([5 + 12 * summer(days) + random.normal(0, 2, len(days))], "D")
    factor, shift = next_year(panel, effects, 365)
    assert (factor == 1).all() and abs(shift[:, 0] - 12 * summer(days[:365])).mean() < 1


def test_each_series_keeps_its_own_season(random):
    weeks = pd.date_range("2015-01-01", periods=4 * 52, freq="W-THU")
    signs = np.repeat([1, -1, 0], 5)[:, None]
    panel, effects = learnt(100 * (1 + 0.3 * signs * summer(weeks) + random.normal(0, 0.03, (15, len(weeks)))), "W-THU")
    assert abs(next_year(panel, effects, 52)[0].T - 1 - 0.3 * signs * summer(weeks[:52])).mean() < 0.025


@pytest.mark.parametrize("years", [1.2, 2, 5])
@pytest.mark.parametrize("series", [1, 50])
def test_noise_and_growth_are_not_taken_for_a_cycle(random, years, series):
    rows = int(365 * years)
    panel, effects = learnt(np.linspace(100, 100 + 30 * years, rows) * random.lognormal(0, 0.1, (series, rows)), "D")
    assert effects is None or next_year(panel, effects, 365)[0].std() < 0.025  # a quarter of the noise


def test_shared_events_that_did_not_return_are_not_expected(random):
    values = random.lognormal(5, 0.03, (30, 130))
    values[:, [9, 36, 70, 85, 101, 118]] *= 1.5
    panel, effects = learnt(values, "W-THU")
    assert effects is None or next_year(panel, effects, 52)[0].max() < 1.05


def test_predict_keeps_the_cycle_for_recent_rows_and_lends_it_to_a_new_shop(random):
    table = shops(random, "2023-12-29")
    past, ahead = split(table, 6)
    winner = compare(table[table.unique_id != "s0"], 6).comparison.winner
    with pytest.warns(UserWarning):
        again = winner.predict(past.groupby("unique_id").tail(30)).merge(ahead[ahead.ds == "2023-12-15"])
    assert again["mean"].sum() / again.y.sum() == pytest.approx(1, abs=0.08)
    assert again.set_index("unique_id")["mean"]["s0"] > 1.3 * past[past.unique_id == "s0"].y.tail(10).mean()
