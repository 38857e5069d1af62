"""A last period that is still in progress is left out. A fall that has lasted two periods is followed."""

import numpy as np
import pandas as pd
import pytest

from forecastlab.data.panel import Panel
from forecastlab.data.screening.level_shifts import level_shifts
from forecastlab.data.table.source import Table
from forecastlab.data.time.clock import Clock
from tests.made_up import compare, dates, long, split, warnings_as_texts

SEASONS = {"h": 24, "D": 7, "W-MON": 52, "MS": 12, "QS": 4}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def sales(random, rows, freq, series=8, noise=0.03):
    season = 1 + 0.15 * np.sin(2 * np.pi * np.arange(rows) / SEASONS[freq])
    return 100 * np.arange(1, series + 1)[:, None] * season * random.lognormal(0, noise, (series, rows))


def cut_short(rows, share=0.3):
    return rows.assign(y=rows.y * np.where(rows.ds == rows.ds.max(), share, 1))


def read(table, **keys):
    return Table(path="-", **keys).read_frame(table)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("freq", "rows", "series"), [("MS", 68, 8), ("MS", 68, 1), ("QS", 40, 3), ("W-MON", 120, 2), ("D", 200, 8)]
)
def test_a_period_in_progress_is_named_left_out_and_forecast(random, freq, rows, series):
    times = dates(rows, freq)
    outcome = compare(long(times, sales(random, rows, freq, series)), 6, cut_short)
    assert outcome.miss < 0.06 and f"The last period, {times[-7].date()}," in outcome.warned
    assert outcome.comparison.forecast.ds.min() == times[-7]
    assert outcome.comparison.winner._run.config()["data"]["last_period"] == "partial"


def test_the_key_overrules_the_judgement(random):
    table = long(dates(60, "MS"), sales(random, 60, "MS"))
    assert [read(cut_short(table), last_period=word).rows for word in ("auto", "whole")] == [59, 60]
    assert [read(table, last_period=word).rows for word in ("auto", "partial")] == [60, 59]


@pytest.mark.parametrize(
    ("freq", "today", "rows"),
    [("MS", "2024-12-09", 59), ("MS", "2025-01-01", 60), ("ME", "2024-12-09", 59), ("D", "2024-12-31", 59)],
)
def test_a_period_that_has_not_ended_is_left_out_whatever_it_holds(random, monkeypatch, freq, today, rows):
    monkeypatch.setattr("forecastlab.data.screening.last_period.now", lambda zone: pd.Timestamp(today))
    assert read(long(dates(60, freq), random.normal(100, 3, (1, 60)))).rows == rows


def test_a_last_period_is_whole_where_it_is_low_every_year_or_in_a_few_series(random):
    times = dates(60, "MS")
    assert read(long(times, sales(random, 60, "MS") * np.where(times.month == 12, 0.3, 1))).rows == 60
    some = sales(random, 60, "MS")
    some[:3, -1] *= 0.3
    assert read(long(times, some)).rows == 60


def test_predict_and_score_leave_it_out_too_and_judge_each_file_anew(random):
    times = dates(70, "MS")
    table = long(times, sales(random, 70, "MS"))
    winner = compare(table, 6, cut_short).comparison.winner
    assert winner.predict(table[table.ds <= times[-4]]).ds.min() == times[-3]
    with warnings_as_texts() as warned:
        assert winner.predict(cut_short(table[table.ds <= times[-4]])).ds.min() == times[-4]
        scored = winner.score(cut_short(table[table.ds.between(times[-7], times[-4])]))
    assert scored.rows.ds.max() == times[-5] and sum(f"period, {times[-4].date()}" in text for text in warned) == 2


def orders(random, last_hour, per_day=60, resolution="s"):
    days = np.repeat(np.arange(63), per_day)
    times = pd.Timestamp("2024-03-04") + pd.to_timedelta(24 * days + random.uniform(8, 20, len(days)), "h")
    times = times[(times.day_of_week != 6) | (times.hour < last_hour) | (days < 62)].floor(resolution)
    return pd.DataFrame({"ds": times.sort_values(), "y": 1.0})


@pytest.mark.parametrize(("per_day", "resolution"), [(30, "s"), (400, "s"), (400, "min")])
def test_orders_whose_last_day_stops_at_noon(random, per_day, resolution):
    keys = {"freq": "D", "duplicates": "sum"}
    assert read(orders(random, 24, per_day, resolution), **keys).rows == 63
    until_noon = orders(random, 12, per_day, resolution)
    panel = read(until_noon, **keys)
    assert panel.rows == 62 and "The last period, 2024-05-05," in str(panel.warnings[-1])
    assert read(until_noon, **keys, last_period="whole").rows == 63
    assert read(until_noon, **keys, last_period="partial").rows == 62


def test_a_shop_that_always_closes_at_noon_on_sundays_has_a_whole_last_day(random):
    table = orders(random, 24)
    table = table[(table.ds.dt.day_of_week < 6) | (table.ds.dt.hour < 12)]
    assert read(table, freq="D", duplicates="sum").rows == 63


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("freq", "rows", "horizon", "periods", "factor"),
    [
        ("W-MON", 160, 6, 2, 0.5),
        ("W-MON", 160, 6, 3, 0.3),
        ("W-MON", 160, 6, 3, 2),
        ("D", 400, 14, 2, 0.3),
        ("D", 400, 14, 21, 0.5),
        ("MS", 80, 6, 2, 0.5),
    ],
)
def test_a_change_that_has_lasted_two_periods_is_followed(random, freq, rows, horizon, periods, factor):
    values = sales(random, rows, freq)
    values[:, -horizon - periods :] *= factor
    outcome = compare(long(dates(rows, freq), values), horizon)
    assert outcome.miss < 0.08 and "8 series changed level" in outcome.warned and "in progress" not in outcome.warned


def test_predict_follows_a_fall_that_came_after_the_fit(random):
    values = sales(random, 160, "W-MON")
    values[:, -9:] *= 0.4
    past, ahead = split(long(dates(160, "W-MON"), values), 6)
    with warnings_as_texts():
        again = compare(past, 6).comparison.winner.predict(past)
    assert again["mean"].sum() == pytest.approx(ahead.y.sum(), rel=0.08)


def factors(values, freq="D", **more):
    panel = Panel(values.T * 1.0, tuple(map(str, range(len(values)))), Clock("2022-01-03", freq), **more)
    shifts = level_shifts(panel, SEASONS[freq], 7)
    return shifts.factor if shifts else np.ones(len(values))


def test_small_counts_show_together_a_fall_that_none_shows_alone(random):
    counts = random.poisson(np.where(np.arange(200) < 197, 6, 3), (200, 200))
    assert np.median(factors(counts)) == pytest.approx(0.5, abs=0.08)


def test_only_the_series_that_fell_are_moved(random):
    values = sales(random, 200, "D")
    values[:3, -4:] *= 0.4
    assert factors(values) == pytest.approx([0.4] * 3 + [1] * 5, abs=0.04)


def test_no_shift_is_seen_in_a_dip_like_earlier_ones_in_a_promotion_or_in_its_end(random):
    values = sales(random, 200, "D", series=3)
    values[0, [60, 61, 130, 131, 132, 198, 199]] *= 0.4
    values[1, -3:] *= 2
    values[2, -7:-3] *= 2
    promoted = np.zeros((200, 3))
    promoted[-3:, 1] = 1
    assert factors(values, future={"promoted": promoted}).tolist() == [1, 1, 1]


@pytest.mark.parametrize("freq", SEASONS)
def test_noise_growth_and_seasons_hardly_ever_look_like_a_shift(random, freq):
    rows = 8 * SEASONS[freq]
    growing = sales(random, rows, freq, 300, noise=0.15) * np.linspace(1, 3, rows)
    walks = np.exp(random.normal(0, 0.05, (300, rows)).cumsum(axis=1))
    for values in (growing, walks, random.poisson(8, (300, rows))):
        assert (factors(values, freq) != 1).sum() <= 3
