"""Planted holiday effects must be found at every frequency, and reach the forecast of any model."""

import re
from dataclasses import replace

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter
from holidays.registry import COUNTRIES

import forecastlab
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.screening.guard import wild_values
from forecastlab.data.special_days.holiday_warnings import holiday_warnings
from forecastlab.data.special_days.holidays import HolidayDays, days_of_steps, region_code
from forecastlab.data.task_settings import TaskSettings
from forecastlab.data.time.clock import Clock
from forecastlab.errors import UserError
from forecastlab.features.effects import Effects
from forecastlab.features.holiday_effects import HolidayEffects
from forecastlab.features.holidays import HolidayFeature
from forecastlab.messages.planning import (
    HolidayDatesRunOut,
    HolidaysNeedSubdivision,
    HolidayYearsUnknown,
    WorkedDaysUnknown,
)
from forecastlab.models.base import Context, State
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.baselines import SeasonalMean, TrainMean
from forecastlab.runs.migrations.models import migrate_state

DAYS = pd.date_range("2017-01-02", "2024-12-31")
FROM_EASTER = np.array([(day.date() - easter(day.year)).days for day in DAYS])


def off(country, part=None):
    return DAYS.isin(pd.to_datetime(list(holidays.country_holidays(country, part, years=range(2017, 2025)))))


def forecast(values, end, horizon, model, regions=("DE",), noise=0.03):
    """Of a table of expected values, from noisy ones before `end`. Also returns the expected values that follow."""
    past = values[values.index < end]
    target = past.to_numpy() + noise * values.abs().mean().to_numpy() * np.random.default_rng(0).normal(size=past.shape)
    target = np.where(past == 0, 0, target)
    clock = Clock(values.index[0].isoformat(), values.index.freqstr)
    panel = Panel(target, tuple(map(str, values)), clock, holidays=regions)
    task = TaskSettings(horizon=horizon).resolve(panel)[0].on_all_rows(panel.rows)
    fitted = Fitted.fit(model, panel, task, Context())
    loaded = Fitted.load(model, fitted.state, panel.head(0), task, Context())
    return loaded.forecast(panel, np.array([panel.rows])).mean[0], values[len(past) :][:horizon].to_numpy()


def test_each_series_keeps_its_own_regions_holidays_and_the_days_around_them():
    german = 100 * np.where(off("DE"), 0, 1 + 0.5 * (FROM_EASTER == -3) + 0.3 * (DAYS.day_of_week == 5))
    american = 50 * np.where(off("US"), 1.8, 1)
    values = pd.DataFrame({"de": german, "us": american, "signed": -5 - 20 * off("DE")}, DAYS)
    made, expected = forecast(values, "2024-03-25", 70, SeasonalMean(), ("DE", "US", "DE"))
    assert (expected[:, 0] == 0).sum() == 5 and expected[3, 0] == 150 and expected[:, 1].max() == 90
    assert (abs(made - expected).max(axis=0) < [9, 5, 2]).all()


@pytest.mark.parametrize(("freq", "label"), [("W-MON", "left"), ("W-SUN", "right"), ("MS", "left"), ("ME", "right")])
def test_a_moving_feast_is_found_within_weeks_and_months(freq, label):
    daily = pd.DataFrame({"y": 100 + 200 * ((FROM_EASTER >= -6) & (FROM_EASTER <= -1))}, DAYS)
    values = daily.resample(freq, label=label, closed=label).mean()
    made, expected = forecast(values, "2024-02-20", 12 if "W" in freq else 3, TrainMean(), noise=0.01)
    assert abs(made - expected).max() < 0.15 * np.ptp(expected)


def test_a_holiday_changes_the_hours_of_its_day_differently():
    hours = pd.date_range("2022-01-01", "2024-05-03", freq="h")
    rush = hours.hour.isin([7, 8, 17]) & (hours.day_of_week < 5) & ~hours.normalize().isin(DAYS[off("DE")])
    made, expected = forecast(pd.DataFrame({"y": 20 + 80 * rush}, hours), "2024-04-30", 72, SeasonalMean("week"))
    assert expected[24:48].max() == 20 and abs(made - expected).max() < 10


def test_holidays_that_do_nothing_change_nearly_nothing():
    values = pd.DataFrame(100.0, DAYS[-800:], range(5))
    with_them, _ = forecast(values, "2024-12-10", 21, TrainMean(), noise=0.2)
    without, _ = forecast(values, "2024-12-10", 21, TrainMean(), regions=(), noise=0.2)
    assert abs(with_them - without).mean() < 1.5


def test_a_peak_on_a_holiday_is_no_wild_value():
    target = np.random.default_rng(0).normal(100, 5, (200, 1))
    target[DAYS.get_loc("2017-05-01")] = 900
    panel = Panel(target, ("a",), Clock("2017-01-02", "D"))
    assert wild_values(panel, 7, 200).sum() == 1 and not wild_values(replace(panel, holidays=("DE",)), 7, 200).any()


@pytest.mark.parametrize(
    ("start", "freq", "first", "length"),
    [
        ("2024-02-29", "ME", "2024-02-01", 29),
        ("2024-02-15", "MS", "2024-02-01", 29),
        ("2024-03-31", "QE", "2024-01-01", 91),
    ],
)
def test_the_days_of_a_step(start, freq, first, length):
    days, lengths = days_of_steps(Clock(start, freq), 0, 1)
    assert (str(days[0]), lengths[0]) == (first, length)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("de", "DE"),
        ("Germany", "DE"),
        ("us_ca", "US-CA"),
        ("United States", "US"),
        ("UK", "GB"),
        ("ES-Madrid", "ES-MD"),
        ("El Salvador", "SV"),
        ("DR Congo", "CD"),
        ("El Salvador-SS", "SV-SS"),
        ("United Kingdom England", "GB-ENG"),
        ("Guinea-Bissau", "GW"),
        ("Curaçao", "CW"),
        ("St. Kitts & Nevis", "KN"),
    ],
)
def test_a_region_may_be_spelt_in_many_ways(text, code):
    assert region_code(text) == code


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("XX", "XX names no country"),
        ("", "no country"),
        ("CH-AD", "no subdivision of CH"),
        ("DE-U", "no subdivision of DE.*\n.*BY"),
    ],
)
def test_an_unknown_region_is_named(text, cause):
    with pytest.raises(UserError, match=cause):
        region_code(text)


def test_every_country_is_known_by_its_name_and_codes_and_every_subdivision_by_its_code():
    for key, (name, code, *others) in COUNTRIES.items():
        assert {region_code(text) for text in (key.replace("_", " ").title(), name, code, *others)} == {code}
        for part in holidays.country_holidays(code).subdivisions:
            assert region_code(f"{code}-{part}") == f"{code}-{part}"


def names_on(region, day):
    days = HolidayDays.around(region, np.array([day], "datetime64[D]"))
    return {name for name, on in days.named.items() if on[(np.datetime64(day) - days.first).astype(int)]}


@pytest.mark.parametrize(
    ("region", "substitute", "holiday"),
    [
        ("US", "2021-07-05", "2021-07-04"),
        ("JP", "2024-02-12", "2024-02-11"),
        ("JP", "2020-05-06", "2020-05-03"),  # across two other holidays
        ("KR", "2024-05-06", "2024-05-05"),
        ("TH", "2024-04-08", "2024-04-06"),
        ("CN", "2024-10-04", "2024-10-01"),
        ("RU", "2024-05-10", "2024-05-09"),
        ("HU", "2024-08-19", "2024-08-20"),
    ],
)
def test_a_substitute_day_counts_under_its_holidays_name(region, substitute, holiday):
    assert names_on(region, substitute) == names_on(region, holiday) != set()


@pytest.mark.parametrize(
    ("region", "day", "beside"), [("DE", "2021-12-26", "2021-12-25"), ("JP", "2015-09-22", "2015-09-21")]
)
def test_a_holiday_beside_another_keeps_its_own_name(region, day, beside):
    assert names_on(region, day) and names_on(region, day).isdisjoint(names_on(region, beside))


@pytest.mark.long
def test_no_country_loses_a_day_or_keeps_a_substitutes_label():
    label = re.compile(r"observed|estimated|in lieu\)|substitute|alternative holiday|day off for", re.IGNORECASE)
    for _, code, *_ in COUNTRIES.values():
        days = HolidayDays.around(code, np.array(["2022-01-01"], "datetime64[D]"))
        assert not list(filter(label.search, days.named)), code
        listed = HolidayDays.around(code, np.array(["2022-01-01"], "datetime64[D]"), as_listed=True)
        assert (days.holiday == listed.holiday).all(), code


def office(country, times, weekend=30.0):
    """Expected values, by the package's own word on which days are worked."""
    calendar = holidays.country_holidays(country, years=range(times.year[0], times.year[-1] + 2))
    return pd.Series([100.0 if calendar.is_working_day(day) else weekend for day in times.date], times)


def run(expected, end, model, horizon, country):
    """The result, and its forecast by date."""
    past = expected[:end].dropna()
    noise = 1 + 0.03 * np.random.default_rng(0).normal(size=len(past))
    frame = pd.DataFrame({"ds": past.index, "y": past.to_numpy() * noise})
    result = forecastlab.run(frame, model, horizon=horizon, settings={"data.holidays": country})
    return result, result.forecast.set_index("ds")


@pytest.mark.parametrize("model", ["seasonal_naive", "persistence", "ets", "ridge"])
@pytest.mark.parametrize(
    ("country", "start", "end", "worked", "weekend"),
    [
        ("CN", "2021-01-01", "2024-09-06", "2024-09-14", 30.0),
        ("HU", "2023-01-01", "2024-07-26", "2024-08-03", 30.0),  # the history holds no such day
        ("HU", "2023-01-01", "2024-07-26", "2024-08-03", 0.0),
    ],
)
def test_a_worked_weekend_day_is_forecast_as_a_working_day(model, country, start, end, worked, weekend):
    expected = office(country, pd.date_range(start, "2024-12-31"), weekend)
    _, made = run(expected, end, model, 14, country)
    assert made.loc[worked, "mean"] == pytest.approx(100, abs=10)
    assert made.loc[worked, "q0.1"] < 103 and made.loc[worked, "q0.9"] > 97
    if model != "persistence":
        assert made.loc[pd.Timestamp(worked) - pd.Timedelta(days=7), "mean"] == pytest.approx(weekend, abs=8)


def test_a_worked_day_needs_no_working_day_in_the_horizon_and_keeps_its_hours():
    hours = pd.date_range("2024-03-01", "2024-08-05", freq="h")
    values = office("HU", hours, 20).where(hours.hour.isin(range(9, 17)), 20).to_frame()
    made, expected = forecast(values, "2024-08-03", 48, SeasonalMean("week"), ("HU",))
    assert expected[:24].max() == 100 and expected[24:].max() == 20 and abs(made - expected).max() < 8


def test_a_worked_day_is_not_repeated_a_week_later():
    _, made = run(office("HU", pd.date_range("2023-01-01", "2024-12-31")), "2024-08-04", "seasonal_naive", 7, "HU")
    assert made.loc["2024-08-10", "mean"] == pytest.approx(30, abs=5)


def test_each_series_shows_whether_it_follows_the_exchange():
    follows = office("CN", DAYS)
    values = pd.DataFrame(
        {"follows": follows, "ignores": follows.where(DAYS.day_of_week < 5, 30), "de": office("DE", DAYS)}
    )
    made, expected = forecast(values, "2024-09-09", 7, SeasonalMean(), ("CN", "CN", "DE"))
    assert list(expected[5]) == [100, 30, 30] and abs(made - expected).max() < 8


@pytest.mark.parametrize("follows", [True, False])
def test_a_series_without_weekends_gets_a_worked_day_unless_it_has_stayed_closed_on_them(follows):
    expected = office("CN", DAYS[-1200:], np.nan)
    expected = expected if follows else expected[expected.index.day_of_week < 5].reindex(expected.index)
    past = expected[:"2024-09-06"]
    frame = pd.DataFrame({"ds": past.index, "y": past + np.random.default_rng(0).normal(size=len(past))})
    settings = {"data.holidays": "CN", "data.freq": "D"}
    with pytest.warns(UserWarning, match="closed"):
        made = forecastlab.run(frame, "seasonal_naive", horizon=14, settings=settings).forecast.set_index("ds")["mean"]
    weekend = made[made.index.day_of_week > 4]
    assert weekend.to_dict() == ({pd.Timestamp("2024-09-14"): pytest.approx(100, abs=8)} if follows else {})


def test_a_backtest_of_a_worked_day_reads_no_later_row():
    target = office("HU", DAYS[-700:]).to_numpy()[:, None] + np.random.default_rng(0).normal(size=(700, 1))
    panel, origin = (
        Panel(target, ("a",), Clock(str(DAYS[-700].date()), "D"), holidays=("HU",)),
        DAYS[-700:].get_loc("2024-08-03"),
    )
    task = replace(TaskSettings(horizon=2).resolve(panel)[0], train_end=origin - 30)
    changed = replace(panel, target=np.where(np.arange(700)[:, None] < origin, target, 2 * target))
    made = [
        Fitted.fit(SeasonalMean(), each, task, Context()).forecast(each, np.array([origin])).mean
        for each in (panel, changed)
    ]
    assert made[0][0, 0, 0] > 90 and (made[0] == made[1]).all()


def test_an_earlier_model_keeps_the_names_that_it_learnt():
    halved = np.full((1, 1, 1), np.log(0.5))
    learnt = HolidayEffects(
        (HolidayFeature("day", "Substitute Holiday"),), False, halved, np.zeros((1, 1)), np.zeros(1), np.zeros(1, bool)
    )
    arrays, facts = Effects(learnt).to_stored()
    panel = Panel(np.ones((10, 1)), ("a",), Clock("2024-02-01", "D"), holidays=("JP",))

    def on_11_and_12_february():
        state = migrate_state(State(arrays, {"members": [facts]}), 4, panel)
        effects = Effects.from_stored(state.arrays, state.facts["members"][0])
        return effects.added(Forecast(np.ones((1, 2, 1))), panel, np.array([10])).mean.ravel()

    assert on_11_and_12_february() == pytest.approx([1, 1])
    del facts["_holidays"]["as_listed"]
    assert on_11_and_12_february() == pytest.approx([1, 0.5])


def warned(region, first, last):
    """Of yearly data that ends a year before `last`."""
    panel = Panel(np.ones((last - first, 1)), ("a",), Clock(f"{first}-01-01", "YS"), holidays=(region,))
    return {type(warning): warning for warning in holiday_warnings(panel, 1)}


def test_years_without_dates_are_named():
    first, last = holidays.Germany.start_year, holidays.SriLanka.end_year
    assert warned("DE-BY", first - 3, first + 5)[HolidayYearsUnknown].years == f"{first - 3} to {first - 1}"
    assert warned("LK", last - 3, last + 1)[HolidayYearsUnknown].years == str(last + 1)
    assert HolidayYearsUnknown not in warned("LK", last - 3, last)


@pytest.mark.filterwarnings("ignore:Requested Holidays")
def test_lunar_holidays_that_run_out_are_named():
    years = [day.year for day in holidays.India(years=range(1990, 2100), language="en_US").get_named("Diwali")]
    first, last = min(years), max(years)
    assert warned("IN", last - 4, last + 1)[HolidayDatesRunOut].years == str(last + 1)
    assert warned("IN", first - 2, first + 9)[HolidayDatesRunOut].years == f"{first - 2} to {first - 1}"
    assert HolidayDatesRunOut not in warned("IN", last - 4, last)


def test_exchanges_that_are_not_yet_announced_are_named():
    last = max(holidays.China(years=range(2020, 2060)).weekend_workdays).year
    assert warned("CN", last - 3, last + 1)[WorkedDaysUnknown].last_year == last
    assert not warned("CN", last - 3, last)


@pytest.mark.parametrize("region", ["GB-ENG", "US", "FR", "DK", "JP", "NZ"])  # DK and NZ have lost a holiday
def test_a_whole_calendar_gets_no_warning(region):
    assert not warned(region, 2015, 2025)


def test_a_country_that_needs_a_subdivision_says_so_and_its_advice_works():
    warning = warned("GB", 2022, 2024)[HolidaysNeedSubdivision]
    assert "Easter Monday" in warning.holidays.first and names_on(warning.example, "2024-04-01") == {"Easter Monday"}
    assert "Good Friday" in warned("CH", 2022, 2024)[HolidaysNeedSubdivision].holidays.first
    expected = office("GB", DAYS[-400:])
    with pytest.warns(UserWarning, match="Easter Monday"):
        result, _ = run(expected, "2024-11-01", "seasonal_naive", 7, "United Kingdom")
    assert str(warning) in result.warnings
    newer = pd.DataFrame({"ds": expected.index[:-20], "y": expected.to_numpy()[:-20]})
    with pytest.warns(UserWarning, match="Easter Monday"):
        result.predict(newer)
