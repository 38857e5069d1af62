"""What the values can be: ceilings, readings that never fall, steps that are always zero, and closed seasons."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab.cli.config import Composer
from forecastlab.data.panel import Panel
from forecastlab.data.screening.bounds import bounds_at
from forecastlab.data.screening.closed_seasons import closed_seasons
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.workflows.audit import audit
from tests.helpers import spec_of
from tests.made_up import compare, dates, long


@pytest.fixture
def random():
    return np.random.default_rng(0)


def rising(random, rows, series=3):
    """It reaches 100 after four fifths of the rows."""
    return [np.linspace(62, 110, rows) + random.normal(0, 4, rows) for _ in range(series)]


def pool(random, times):
    return times.month.isin(range(5, 10)) * random.poisson(250, len(times))


def panel_of(values, freq="D"):
    values = np.array(values, float).T
    return Panel(values, tuple(map(str, range(values.shape[1]))), Clock("2020-01-06", freq))


def bounds_at_end(panel, horizon=7):
    rows = panel.rows
    task = Task(1, horizon, 7, train_end=rows, validation_end=rows, test_end=rows, guard=True)
    return bounds_at(panel, task, np.array([rows]))


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("freq", "rows", "horizon"), [("D", 730, 60), ("W-MON", 200, 8), ("h", 900, 24)])
def test_nothing_is_forecast_above_a_ceiling_that_was_met_again_and_again(random, freq, rows, horizon):
    table = long(dates(rows, freq), np.minimum(rising(random, rows), 100).round(1))
    outcome = compare(table, horizon, **{"data.hierarchy": []})
    assert outcome.rows[["mean", "q0.9"]].max().max() <= 100 and outcome.miss < 0.02
    assert outcome.comparison.totals["q0.9"].max() <= 300 and outcome.comparison.winner.paths(50).y.max() <= 100


def test_sales_that_grow_through_100_have_no_ceiling(random):
    outcome = compare(long(dates(400), np.round(rising(random, 400))), 100)
    assert outcome.rows["q0.9"].max() > 105


def test_a_saved_model_remembers_the_ceiling_for_a_few_newer_rows(random):
    table = long(dates(400), np.minimum(rising(random, 400), 100).round(1))
    winner = compare(table, 14).comparison.winner
    latest = table.groupby("unique_id").tail(60).assign(y=lambda rows: 99.9 - random.exponential(3, len(rows)))
    assert winner.predict(latest)["q0.9"].max() <= 100


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("bounds", [[0, 90], [None, 90], [85, None]])
def test_stated_bounds_hold(random, bounds):
    outcome = compare(long(dates(200), random.normal(88, 4, (2, 200))), 7, **{"data.bounds": bounds})
    values = outcome.rows[["mean", "q0.1", "q0.9"]].to_numpy()
    assert values.min() >= (bounds[0] or 0) and values.max() <= (bounds[1] or np.inf)
    assert {values.min(), values.max()} & set(bounds) and "outside data.bounds" in outcome.warned


@pytest.mark.long
def test_without_bounds_a_falling_series_may_pass_zero(random):
    table = long(dates(120), [np.linspace(200, -25, 120) + random.normal(0, 1, 120)])
    assert compare(table, 20).rows["mean"].min() >= 0
    assert compare(table, 20, **{"data.bounds": "none"}).rows["mean"].min() < -10


@pytest.mark.parametrize("bounds", [[5, 5], [9, 1], [1], "low"])
def test_bounds_that_make_no_sense_are_refused(bounds):
    with pytest.raises(forecastlab.UserError, match=r"data\.bounds"):
        compare(long(dates(50), [np.arange(50)]), 5, **{"data.bounds": bounds})


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("freq", "rows", "horizon"), [("D", 300, 14), ("MS", 60, 6), ("h", 600, 24)])
def test_no_quantile_of_a_meter_lies_below_its_last_reading(random, freq, rows, horizon):
    readings = 5000 + np.cumsum(random.exponential(20, (4, rows)) * (random.random((4, rows)) < 0.4), axis=1)
    outcome = compare(long(dates(rows, freq), readings), horizon)
    low = outcome.rows.pivot(index="ds", columns="unique_id", values="q0.1")
    assert outcome.comparison.winner.paths(20).groupby(["path", "unique_id"]).y.diff().min() >= 0
    assert (np.diff(low, axis=0, prepend=readings[None, :, -horizon - 1]) >= -1e-6).all()


def test_a_series_that_has_fallen_once_is_no_meter(random):
    readings = np.cumsum(random.exponential(20, (2, 100)), axis=1)
    readings[1, 50:] -= 500
    assert bounds_at_end(panel_of(readings)).floor.ravel().tolist() == [readings[0, -1], 0]


def test_a_shop_sells_exactly_nothing_on_the_sundays_when_it_is_closed(random):
    times = dates(200)
    rows = compare(long(times, random.poisson(40, (3, 200)) * (times.day_of_week < 6)), 14).rows
    is_sunday = rows.ds.dt.day_of_week == 6
    assert not rows.loc[is_sunday, ["mean", "q0.9"]].to_numpy().any() and rows.loc[~is_sunday, "q0.1"].min() > 20


@pytest.mark.parametrize("mean", [0.05, 0.3, 1, 3, 30])
def test_free_counts_get_hardly_any_bound_by_chance(random, mean):
    bounds = bounds_at_end(panel_of(random.poisson(mean, (300, 400))))
    assert np.isfinite(bounds.ceiling).any(axis=1).sum() <= 3 and not bounds.floor.any()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("freq", "start", "end", "horizon"),
    [("D", "2020-01", "2024-05-28", 28), ("D", "2022-05", "2024-05-28", 28), ("MS", "2018-01", "2024-10", 6)],
)
def test_a_pool_opens_again_in_may_with_an_interval_to_match(random, freq, start, end, horizon):
    times = pd.date_range(start, end, freq=freq)
    outcome = compare(long(times, [pool(random, times)]), horizon)
    assert outcome.miss < 0.1 and 20 < outcome.width < 100 and "close for a season" in outcome.warned


@pytest.mark.long
def test_the_edges_of_a_season_do_not_set_the_width_within_it(random):
    times = pd.date_range("2020-01", "2024-06-10")
    assert 30 < compare(long(times, [pool(random, times)]), 28).width < 55  # Poisson's is 41


@pytest.mark.long
def test_a_pool_closes_again_in_october(random):
    times = pd.date_range("2020-01", "2024-10-14")
    assert compare(long(times, [pool(random, times)]), 28).miss < 0.08


def test_a_pool_that_has_missed_its_opening_is_not_forecast_to_sell(random):
    times = pd.date_range("2020-01", "2024-07-28")
    assert compare(long(times, [pool(random, times) * (times.year < 2024)]), 14).rows["mean"].max() < 25


def test_slow_sellers_have_no_closed_season_by_chance(random):
    seasons = closed_seasons(panel_of(random.poisson(0.7, (2000, 40)), "MS"))
    assert seasons is None or not seasons.sure.any()


@pytest.mark.parametrize("seed", range(8))
def test_no_bound_depends_on_a_later_row(seed):
    random, times = np.random.default_rng(seed), pd.date_range("2020-01-06", periods=900)
    closed_on_sundays = random.poisson(9, 900) * (times.day_of_week < 6)
    capped, meter = np.minimum(random.normal(98, 3, 900), 100), random.random(900).cumsum()
    panel = panel_of([capped, meter, closed_on_sundays, pool(random, times)])
    task, origins = Task(1, 30, 7, train_end=500, validation_end=700, test_end=900, guard=True), np.arange(500, 870, 10)
    cut = random.choice(origins)
    changed = replace(panel, target=np.vstack([panel.target[:cut], random.uniform(0, 300, (900 - cut, 4))]))
    clean, other = (bounds_at(each, task, origins) for each in (panel, changed))
    assert np.isfinite(clean.ceiling).any(axis=(0, 1)).tolist() == [True, False, True, True]
    for first, second in zip(clean, other, strict=True):
        np.testing.assert_array_equal(
            first[origins <= cut], (np.ones_like(first) if second is None else second)[origins <= cut]
        )


def test_the_audit_covers_the_bounds(random, monkeypatch):
    settings = Composer().settings(["model=persistence", "task.rolling=true", "task.horizon=5"])
    spec = spec_of(settings, panel_of(np.minimum(random.normal(98, 3, (2, 200)), 100)))
    assert not [found for found in audit(spec) if found.passed is False]

    def looking_ahead(panel, task, origins):
        honest = bounds_at(panel, task, origins)
        return honest._replace(ceiling=np.full_like(honest.floor, np.nanmax(panel.target)))

    monkeypatch.setattr("forecastlab.workflows.audit.bounds_at", looking_ahead)
    assert ["bounds" in found.text for found in audit(spec) if found.passed is False] == [True]
