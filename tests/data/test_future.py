"""Which series and steps a forecast leaves out."""

import warnings

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab.data.outlook.future import coming_cells, continuing, future_inputs_absent, outlook_warnings
from forecastlab.data.panel import Panel
from forecastlab.data.special_days.closed import closed_steps
from forecastlab.data.table.assemble.target_warnings import target_warnings
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.task_settings import TaskSettings
from forecastlab.data.time.clock import Clock
from forecastlab.errors import UserError
from forecastlab.messages.base import Names
from forecastlab.messages.data import AbsentTotalsMayBeZeros, GapsMayBeZeros, StoppedSeriesLeftOut
from forecastlab.messages.planning import SeriesLate

DAYS = Clock("2024-01-01", "D")  # from a Monday


def weekly(silent, coming=None, earlier_gap=0):
    """Series a lacks its last `silent` rows, and has prices for `coming` of the next four weeks."""
    target, price = np.ones((150, 2)), np.ones((154, 2))
    target[150 - silent :, 0] = target[20 : 20 + earlier_gap, 0] = price[150 + (coming or 0) :, 0] = np.nan
    panel = Panel(target, ("a", "b"), Clock("2020-01-05", "W"), future={} if coming is None else {"price": price})
    return panel, TaskSettings(horizon=4).resolve(panel)[0]


@pytest.mark.parametrize(
    ("silent", "coming", "earlier_gap", "goes_on"),
    [
        (8, None, 0, True),
        (20, None, 0, False),
        (40, None, 35, True),
        (40, None, 5, False),
        (60, None, 60, False),
        (40, 4, 0, True),
        (60, 4, 0, False),
        (40, 2, 0, False),
        (40, 0, 35, False),
        (1, 0, 0, False),
    ],
)
def test_when_a_series_has_ended(silent, coming, earlier_gap, goes_on):
    panel, task = weekly(silent, coming, earlier_gap)
    assert continuing(panel, task).tolist() == [goes_on, True]
    assert future_inputs_absent(panel, task) is None
    assert list(outlook_warnings(panel, task)) == [(SeriesLate if goes_on else StoppedSeriesLeftOut)(Names.of("a"))]


@pytest.mark.parametrize(
    ("freq", "rows", "silent", "goes_on"),
    [
        ("h", 1400, 30, True),
        ("15min", 5000, 400, True),
        ("h", 1400, 200, False),
        ("h", 100, 40, False),
        ("D", 400, 12, True),
        ("D", 400, 30, False),
    ],
)
def test_a_feed_that_is_a_few_days_late_has_not_ended(freq, rows, silent, goes_on):
    target = np.ones((rows, 2))
    target[-silent:, 0] = np.nan
    panel = Panel(target, ("a", "b"), Clock("2024-01-01", freq))
    assert continuing(panel, TaskSettings().resolve(panel)[0]).tolist() == [goes_on, True]


@pytest.mark.parametrize(("silent", "coming"), [(0, 0), (0, 2), (1, 2)])
def test_a_living_series_needs_its_coming_covariates(silent, coming):
    with pytest.raises(UserError, match="series a"):
        future_inputs_absent(*weekly(silent, coming))


def test_opening_hours_follow_local_time_over_a_clock_change():
    clock = Clock("2024-03-04T00:00+01:00", "h", "Europe/Berlin")
    dates = clock.dates(0, 1100)
    is_open = np.array([date.weekday() < 6 and 8 <= date.hour < (13 if date.weekday() == 5 else 19) for date in dates])
    assert (closed_steps(is_open[:900, None], clock, 200)[:, 0] == ~is_open).all()


def test_each_series_has_its_own_closed_days_on_its_own_dates():
    clock = Clock("2024-01-01", "D", offsets=np.array([0, 3, 3, 1]))
    weekday = clock.steps(np.arange(107)) % 7
    expected = (weekday == 6) | (weekday == [0, 2, -1, -1])
    observed = ~expected[:100]
    observed[:95, 3] = False  # too young to show anything, so it closes when all others do
    assert (closed_steps(observed, clock, 7) == expected).all()


@pytest.mark.parametrize("freq", ["D", "h"])
@pytest.mark.parametrize("seed", range(10))
def test_random_gaps_and_outages_are_no_closure(freq, seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(10, 700 if freq == "h" else 100))
    observed = rng.random((rows, 50)) < rng.uniform(0.02, 1, 50)
    observed[rows // 3 : rows // 2] = False
    for part in (observed, *observed.T[:10, :, None]):
        assert not closed_steps(part, Clock("2024-01-01", freq), 24).any()


def test_a_closed_day_is_no_silence_and_needs_no_covariates():
    target, price = np.ones((70, 2)), np.ones((77, 2))
    target[6::7, 0] = price[6::7, 0] = np.nan
    panel = Panel(target, ("a", "b"), DAYS, future={"price": price})
    task = TaskSettings().resolve(panel)[0]
    assert np.argwhere(~coming_cells(panel, task)).tolist() == [[6, 0]]
    assert future_inputs_absent(panel, task) is None


def test_only_gaps_on_open_days_suggest_zeros():
    counts = np.full((70, 1), 5.0)
    counts[5::7] = np.nan
    assert not list(target_warnings(counts, DAYS, 0, TableSettings()))
    counts[[8, 30]] = np.nan
    assert list(target_warnings(counts, DAYS, 0, TableSettings())) == [GapsMayBeZeros(2)]
    assert not list(target_warnings(counts + 0.25, DAYS, 0, TableSettings()))
    summed = target_warnings(counts + 0.25, DAYS, 0, TableSettings(duplicates="sum"))
    assert list(summed) == [AbsentTotalsMayBeZeros(2, 2 / 60)]


@pytest.mark.parametrize("horizon", [1, 8])
def test_a_run_and_its_predictions_leave_out_sundays_and_a_delisted_item(horizon, tmp_path):
    dates = pd.bdate_range("2024-01-01", "2024-03-24", freq="C", weekmask="1111110")
    table = pd.concat(pd.DataFrame({"unique_id": name, "ds": dates, "y": 5.5 + dates.day}) for name in ("a", "gone"))
    table["price"] = np.random.default_rng(0).random(len(table))
    table = table[(table.unique_id == "a") | (table.ds < "2024-03-07")]
    past, ahead = table[table.ds < "2024-03-10"], table[table.ds >= "2024-03-10"].drop(columns="y")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run = forecastlab.run(
            past, model="persistence", horizon=horizon, future=ahead, out=tmp_path, settings={"data.future": ["price"]}
        )
        again = run.predict(past, future=ahead)
    for forecast in (run.forecast, again):
        assert forecast.ds.tolist() == list(pd.date_range("2024-03-11", "2024-03-16"))[: horizon - 1]
    assert any("gone" in str(warning.message) for warning in caught)
