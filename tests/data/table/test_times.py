import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.errors import UserError


def following(panel):
    return panel.clock.label(panel.rows)


FREQUENCIES = ["s", "5min", "h", "6h", "D", "2D", "B", "W-MON", "2W-SUN", "MS", "ME", "BME", "QS", "QE", "YS", "YE-JUN"]


@given(st.sampled_from(FREQUENCIES), st.dates(pd.Timestamp("1900").date(), pd.Timestamp("2100").date()), st.data())
def test_any_frequency_with_gaps_and_in_any_order_continues_on_its_anchor(timed, freq, start, data):
    times = pd.date_range(start, periods=31, freq=freq)
    gaps = data.draw(st.sets(st.integers(1, 28), max_size=3))
    rows = data.draw(st.permutations([row for row in range(len(times) - 1) if row not in gaps]))
    panel = timed(times[rows])
    assert panel.clock.stamps(np.arange(panel.rows + 1)).tolist() == times.tolist()
    assert panel.target[rows, 0].tolist() == [place + 0.5 for place in range(len(rows))]


@pytest.mark.parametrize(
    ("times", "then"),
    [
        ("2023-01-01|2023-02-01|2023-03-01", "2023-04-01"),
        ("2023-01-31|2023-02-28|2023-03-31", "2023-04-30"),
        ("2023-01-15|2023-02-15|2023-03-15", "2023-04-15"),
        ("2023-01|2023-02", "2023-03-01"),
        ("202311|202312|202401", "2024-02-01"),
        ("20240130|20240131|20240201", "2024-02-02"),
        ("Nov-99|Dec-99|Jan-00", "2000-02-01"),
        ("Nov-60|Dec-60|Jan-61", "1961-02-01"),
        ("August 2023|Sept 2023", "2023-10-01"),
        ("2023M11|2023M12", "2024-01-01"),
        ("2023Q3|2023Q4", "2024-01-01"),
        ("Q3 2023|Q4 2023", "2024-01-01"),
        ("2020-W52|2020-W53", "2021-01-04"),
        ("202052|202053|202101", "2021-01-11"),
        ("12/01/2024|13/01/2024", "2024-01-14"),
        ("1/12/24|1/13/24", "2024-01-14"),
        ("01.02.2024|02.02.2024", "2024-02-03"),
        ("11/1/2023|12/1/2023|1/1/2024", "2024-02-01"),
        ("2024/1/9|2024/1/10", "2024-01-11"),
        ("Monday, 1st January 2024|Tuesday, 2nd January 2024", "2024-01-03"),
        ("Jan 1, 2024|Jan 2, 2024", "2024-01-03"),
        ("01JAN2024|02JAN2024", "2024-01-03"),
        ("1/13/2024 11:00 PM|1/14/2024 12:00 AM", "2024-01-14 01:00:00"),
        ("13.01.2024 23:00|13.01.2024 24:00", "2024-01-14 01:00:00"),
        ("2024-01-01|2024-01-01 01:00|2024-01-01T02:00:00", "2024-01-01 03:00:00"),
        ("2024-01-01T00:00:00.000Z|2024-01-01T01:00:00.000Z", "2024-01-01 02:00:00+00:00"),
        ("2024-01-01 00:00-03:30|2024-01-01 01:00-03:30", "2024-01-01 02:00:00-03:30"),
        ("2024-03-31 00:00+01:00|2024-04-01 00:00+02:00|2024-04-02 00:00+02:00", "2024-04-03"),
        ("1704067200|1704070800", "2024-01-01 02:00:00+00:00"),
        ("1704067200000|1704070800000", "2024-01-01 02:00:00+00:00"),
        ("10|20|40", "50"),
    ],
)
def test_times_as_people_write_them(timed, times, then):
    assert following(timed(times.split("|"))) == then


@pytest.mark.parametrize(
    ("times", "key", "choices"),
    [
        ("01/02/2024|01/03/2024", "dayfirst", {True: "2024-04-01", False: "2024-01-04"}),
        ("24/01/12|24/01/13|24/01/14", "time_format", {"%y/%m/%d": "2024-01-15", "%d/%m/%y": "2015-01-24"}),
        ("45292|45293", "time_format", {"excel": "2024-01-03", "steps": "45294"}),
    ],
)
def test_two_readings_are_asked_about(timed, times, key, choices):
    with pytest.raises(UserError, match=f"data.{key}"):
        timed(times.split("|"))
    assert {choice: following(timed(times.split("|"), **{key: choice})) for choice in choices} == choices


@pytest.mark.parametrize(
    "times",
    [
        "13/01/2024|14/01/2024|01/15/2024",
        "2024-01-13|2024-01-14|15/01/2024",
        "2024-01-01 00:00Z|2024-01-01 01:00Z|2024-01-01 02:00",
        "2024-01-01|2024-01-02|today",
    ],
)
def test_a_time_written_unlike_the_others_is_named(timed, times):
    with pytest.raises(UserError, match="line 4"):
        timed(times.split("|"))


def test_days_without_a_year_are_not_taken_for_months(timed):
    with pytest.raises(UserError, match=r"data\.time_format"):
        timed(pd.date_range("2023-01-01", periods=50).strftime("%b-%d"))


@pytest.mark.parametrize(
    ("text", "time", "then"),
    [
        ("d,h,v\n2024-01-01,23,5\n2024-01-02,0,6", ["d", "h"], "2024-01-02 01:00:00"),
        ("hr,day,v\n23,2024-01-01,5\n24,2024-01-01,6", ["hr", "day"], "2024-01-02 01:00:00"),
        ("Date,Time,v\n13/01/2024,08:00,5\n13/01/2024,08:15,6", None, "2024-01-13 08:30:00"),
        ("Date,Time,v\n13/01/2024,08.00.00,5\n13/01/2024,09.00.00,6", ["Date", "Time"], "2024-01-13 10:00:00"),
        ("Month,Year,v\nDec,2023,5\nJanuary,2024,6", None, "2024-02-01"),
        ("a,b,c,v\n2024,2,28,5\n2024,2,29,6", ["a", "b", "c"], "2024-03-01"),
        ("year,quarter,v\n2023,Q3,5\n2023,Q4,6", None, "2024-01-01"),
        ("year,week,v\n2023,52,5\n2024,1,6", None, "2024-01-08"),
        ("Year,v\n1999,5\n2000,6", None, "2001-01-01"),
    ],
)
def test_time_in_several_columns(read, text, time, then):
    panel = read(text, time=time)
    assert (following(panel), panel.target.tolist()) == (then, [[5], [6]])


def test_offsets_over_a_clock_change_are_consecutive_steps(timed):
    times = [f"2024-10-27T{time}" for time in ("01:00+02:00", "02:00+02:00", "02:00+01:00", "03:00+01:00")]
    for keys in ({}, {"timezone": "Europe/Berlin"}):
        panel = timed(times, **keys)
        assert (panel.target[:, 0].tolist(), following(panel)) == ([0.5, 1.5, 2.5, 3.5], "2024-10-27 04:00:00+01:00")


def test_a_repeated_local_hour_is_named_and_either_key_settles_it(timed):
    times = [f"2024-10-27 0{hour}:00" for hour in (1, 2, 2, 3)]
    with pytest.raises(UserError, match=r"(?s)2024-10-27 02:00.*data\.duplicates.*data\.timezone"):
        timed(times)
    assert timed(times, timezone="Europe/Berlin").target[:, 0].tolist() == [0.5, 1.5, 2.5, 3.5]
    assert timed(times[::-1], timezone="Europe/Berlin").target[:, 0].tolist() == [3.5, 2.5, 1.5, 0.5]
    assert timed(times, duplicates="mean").target[:, 0].tolist() == [0.5, 2, 3.5]
    with pytest.raises(UserError, match="does not exist"):
        timed(["2024-03-31 01:00", "2024-03-31 02:00"], timezone="Europe/Berlin")


@pytest.mark.parametrize("freq", ["15min", "h", "6h"])
def test_local_times_over_both_clock_changes_have_no_gap(timed, freq):
    times = pd.date_range("2024-03-29", "2024-10-29", freq=freq, tz=None if freq == "6h" else "Europe/Berlin")
    panel = timed(times.tz_localize(None), timezone="Europe/Berlin")
    assert (panel.rows, panel.observed.all()) == (len(times), True)


def test_weekdays_with_a_holiday_have_one_gap_and_no_weekend(timed):
    panel = timed(pd.bdate_range("2024-04-22", "2024-05-10").drop("2024-05-01"))
    assert (panel.rows, np.flatnonzero(~panel.observed).tolist(), following(panel)) == (15, [7], "2024-05-13")


@pytest.mark.parametrize(("freq", "by"), [("h", "7min"), ("D", "3h"), ("W", "1D"), ("MS", "1D"), ("QE", "-1D")])
def test_one_time_out_of_step_does_not_make_a_finer_frequency(timed, freq, by):
    times = pd.date_range("2020-01-01", periods=30, freq=freq).tolist()
    times[9] += pd.Timedelta(by)
    with pytest.raises(UserError, match=r"(?s)line 11 .*data\.freq"):
        timed(times)


@pytest.mark.parametrize("freq", ["min", "D"])
def test_a_mistyped_year_is_named(timed, freq):
    times = pd.date_range("2022-03-01", periods=500, freq=freq).tolist()
    times[99] = times[99].replace(year=2202)
    with pytest.raises(UserError, match=r"2202-.* line 101"):
        timed(times)


def test_a_long_silence_gets_a_warning(timed):
    times = [*pd.date_range("2022-01-01", periods=900), pd.Timestamp("2027-01-01")]
    assert "between 2024-06-18 and 2027-01-01" in str(timed(times).warnings[0])


def test_too_many_steps_are_refused_with_the_row(timed):
    with pytest.raises(UserError, match=r"limit is 20,000,000.* line 5"):
        timed(["2022-01-01 00:00", "2022-01-01 00:01", "2022-01-01 00:02", "2202-01-01 00:03"])


@pytest.mark.parametrize("freq", ["W", "W-WED", "MS", "ME", "QS"])
def test_totals_by_period_equal_pandas_without_the_partial_ends(read, freq):
    days = pd.Series(np.arange(400.0), pd.date_range("2023-01-03", periods=400))
    panel = read(days.rename_axis("ds").reset_index(name="y"), freq=freq, duplicates="sum")
    expected = days.resample(freq).sum().iloc[1:-1]
    assert panel.target[:, 0].tolist() == expected.tolist()
    assert panel.clock.label(0) == str(expected.index[0].date())
    assert any("partial" in note for note in map(str, panel.notes))


def test_closed_days_and_hours_do_not_make_a_period_partial(timed):
    assert timed(pd.bdate_range("2024-01-01", periods=20), freq="W", duplicates="sum").rows == 4
    hours = pd.date_range("2024-01-01", periods=24 * 5, freq="h")
    assert timed(hours[(hours.hour > 8) & (hours.hour < 18)], freq="D", duplicates="sum").rows == 5
    assert timed(hours[3:-1], freq="D", duplicates="sum").rows == 3


def test_a_series_that_starts_within_a_period_loses_that_period_alone(read, sales):
    panel = read(sales.drop([40, 41]).assign(y=1), freq="W", duplicates="sum")
    np.testing.assert_array_equal(panel.target[:2], [[7, np.nan], [7, 7]])


def test_a_total_that_lacks_rows_gets_a_warning(read, sales):
    assert "1 totals lack" in str(read(sales.drop(10), freq="W", duplicates="sum").warnings[0])


def test_single_events_need_a_frequency(timed):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 864_000, 300), "s")
    with pytest.raises(UserError, match=r"data\.freq"):
        timed(times)
    totals = pd.Series(np.arange(300) + 0.5, times).resample("D").sum()
    assert timed(times, freq="D", duplicates="sum").target[:, 0].tolist() == totals.tolist()


def test_a_stated_frequency_keeps_the_datas_own_anchor(timed):
    assert following(timed(pd.date_range("2024-01-01", periods=5, freq="W-MON"), freq="W")) == "2024-02-05"
    assert following(timed(pd.date_range("2024-01-01", periods=5, freq="MS"), freq="M")) == "2024-06-01"
    assert timed(pd.bdate_range("2024-01-01", periods=10), freq="D").rows == 12


def test_rows_without_times_take_a_start(read):
    assert following(read("a,b\n1.5,2\n3,4", start="2024-01-01", freq="5min")) == "2024-01-01 00:10:00"
