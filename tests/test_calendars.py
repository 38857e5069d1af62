"""Cycles follow the local calendar: the clock across its changes, and the days of the month."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab.cli.config import Composer
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.baselines import Persistence, SeasonalMean, SeasonalNaive
from forecastlab.workflows.audit import audit
from tests.helpers import spec_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BERLIN = "Europe/Berlin"
QUICK = ["persistence", "seasonal_naive", "weekly_naive", "seasonal_mean", "ets", "linear"]


def long(dates, **series):
    return pd.concat(pd.DataFrame({"unique_id": name, "ds": dates, "y": y}) for name, y in series.items())


def with_noise(table, deviation):
    return table.assign(y=table.y + np.random.default_rng(0).normal(0, deviation, len(table)))


def misses(forecast, truth):
    both = forecast.merge(truth, on=["unique_id", "ds"])
    assert len(both) == len(forecast) > 0
    return (both["mean"] - both.y).abs()


def run_misses(truth, horizon, model, noise, **settings):
    """Of a single run, on the last `horizon` dates."""
    past = with_noise(truth, noise)[truth.ds < truth.ds.unique()[-horizon]]
    return misses(forecastlab.run(past, model, horizon=horizon, settings=settings).forecast, truth)


def panel_of(times, *series, **more):
    clock = Clock(times[0].isoformat(), times.freqstr, times.tz and str(times.tz))
    return Panel(np.column_stack(series) * 1.0, tuple(map(str, range(len(series)))), clock, **more)


def fit(model, panel, horizon, season, train_end=None):
    end = train_end or panel.rows
    return Fitted.fit(model, panel, Task(season, horizon, season, end, end, end), Context())


# Clock changes


def office(times):
    return np.where((times.hour >= 8) & (times.hour < 17) & (times.day_of_week < 5), 100.0, 10.0)


def shop(times):
    """It gets busier by the minute from four in the morning."""
    return 10 + 5 * np.maximum(times.hour + times.minute / 60, 4).to_numpy()


def job(times):
    return np.where(times.tz_convert("UTC").hour == 12, 100.0, 10.0)


def test_a_comparison_keeps_office_hours_in_the_week_after_the_clocks_change():
    times = pd.date_range("2024-01-08", "2024-04-05 23:00", freq="h", tz=BERLIN)
    truth = long(times, office=office(times))
    past = with_noise(truth, 1)[truth.ds < times[-168]]
    assert misses(forecastlab.compare(past, horizon=168, models=QUICK).forecast, truth).max() < 10


@pytest.mark.parametrize(
    ("zone", "change", "freq"),
    [
        (BERLIN, "2024-03-31", "h"),
        (BERLIN, "2024-10-27", "15min"),
        ("America/New_York", "2024-03-10", "15min"),
        ("Australia/Sydney", "2024-04-07", "30min"),
        ("America/Santiago", "2024-09-08", "h"),
        ("Australia/Lord_Howe", "2024-10-06", "30min"),
    ],
)
@pytest.mark.parametrize("model", [SeasonalNaive("week"), SeasonalMean()])
def test_every_origin_around_a_change_forecasts_the_local_time(zone, change, freq, model):
    start = pd.Timestamp(change, tz="UTC") - pd.Timedelta(days=21)
    times = pd.date_range(start, start + pd.Timedelta(days=26), freq=freq).tz_convert(zone)
    times = pd.date_range(times[0], times[-1], freq=freq)
    panel, day = panel_of(times, shop(times)), pd.Timedelta(days=1) // pd.Timedelta(times.freq)
    origins = np.arange(18 * day, 24 * day)
    made = fit(model, panel, day, day, train_end=15 * day).forecast(panel, origins)
    assert made.mean == pytest.approx(panel.actuals(origins, day))


@pytest.mark.parametrize("model", ["seasonal_naive", "ets", "theta", "arima", "decomposition", "linear", "lightgbm"])
@pytest.mark.parametrize("end", ["2024-03-31 20:00", "2024-04-09", "2024-05-20", "2024-10-27 20:00"])
def test_a_single_run_follows_a_change_in_its_horizon_test_or_training(model, end):
    times = pd.date_range(end=end, periods=24 * 80, freq="h", tz=BERLIN)
    open_hours = np.where((times.hour >= 8) & (times.hour < 17), 100.0, 50.0)
    assert run_misses(long(times, shop=open_hours), 24, model, noise=1).max() < 10


@pytest.mark.parametrize("model", ["seasonal_naive", "ets", "linear"])
@pytest.mark.parametrize(
    ("start", "end"), [("2024-02-01", "2024-04-06"), ("2024-03-01", "2024-05-01"), ("2024-03-01", "2024-10-28")]
)
def test_a_job_that_keeps_to_utc_is_told_from_a_shop_beside_it(model, start, end):
    times = pd.date_range(start, end, freq="h", tz=BERLIN)
    open_hours = np.where((times.hour >= 8) & (times.hour < 17), 100.0, 50.0)
    assert run_misses(long(times, shop=open_hours, job=job(times)), 48, model, noise=1).max() < 10


def test_predict_judges_newer_rows_and_new_series_across_a_change():
    times = pd.date_range("2024-01-08", "2024-04-11", freq="h", tz=BERLIN)
    truth = long(times, shop=shop(times), job=job(times), new_shop=shop(times), new_job=job(times))
    table = with_noise(truth, 0.5)
    old = table[(table.ds < "2024-03-01") & ~table.unique_id.str.startswith("new")]
    result = forecastlab.run(old, "seasonal_mean", horizon=24)
    newer = table[(table.ds >= "2024-03-15") & (table.ds < times[-24])]
    assert misses(result.predict(newer), truth).max() < 3


def test_series_that_end_on_different_dates_each_follow_their_own_clock():
    times = pd.date_range("2024-03-01", "2024-04-20", freq="h", tz=BERLIN)
    offsets, rows = np.array([0, 24 * 9 + 5]), 24 * 30
    whole = np.column_stack([shop(times[offset:][: rows + 24]) for offset in offsets])
    panel = Panel(whole[:rows], ("a", "b"), Clock(times[0].isoformat(), "h", BERLIN, offsets))
    made = fit(SeasonalMean(), panel, 24, 24).forecast(panel, np.array([rows]))
    assert made.mean[0] == pytest.approx(whole[rows:])


def test_a_season_that_is_no_part_of_a_week_stays_a_count_of_rows():
    times = pd.date_range("2024-03-20", "2024-03-31 12:00", freq="h", tz=BERLIN)
    panel, origin = panel_of(times, np.arange(len(times)) % 5), np.array([len(times) - 20])
    made = fit(SeasonalNaive(), panel, 20, 5, train_end=100).forecast(panel, origin)
    assert made.mean == pytest.approx(panel.actuals(origin, 20))


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("model", ["linear", "lightgbm"])
@pytest.mark.parametrize("end", ["2024-04-02", "2024-04-12", "2024-10-29", "2024-11-08"])
def test_no_later_row_is_read_across_a_change(model, end):
    times, random = pd.date_range(end=end, periods=24 * 45, freq="h", tz=BERLIN), np.random.default_rng(0)
    noise = random.normal(size=(4, len(times)))
    covariates = {"past": {"rain": noise[2, :, None]}, "future": {"price": noise[2:].T ** 2}}
    panel = panel_of(times, shop(times) + noise[0], job(times) + noise[1], **covariates)
    findings = audit(spec_of(Composer().settings([f"model={model}", "task.horizon=6"]), panel))
    assert not [finding for finding in findings if finding.passed is False]


# Days of the month

DAYS_OF_THE_MONTH = {
    "last": lambda dates: dates.is_month_end,
    "first": lambda dates: dates.day == 1,
    "second to last": lambda dates: dates.days_in_month - dates.day == 1,
    "last three": lambda dates: dates.days_in_month - dates.day < 3,
    "15th and last": lambda dates: dates.is_month_end | (dates.day == 15),
    "last working": lambda dates: dates.isin(pd.date_range("2019", "2026", freq="BME")),
    "first working": lambda dates: dates.isin(pd.date_range("2019", "2026", freq="BMS")),
    "third Friday": lambda dates: dates.isin(pd.date_range("2019", "2026", freq="WOM-3FRI")),
    "25th or before": lambda dates: dates.isin(
        pd.date_range("2019", "2026", freq="MS").map(lambda first: pd.offsets.BDay().rollback(first.replace(day=25)))
    ),
}


def test_a_comparison_puts_the_month_end_on_29_february():
    dates = pd.date_range("2021-01-01", "2024-03-10")
    truth = long(dates, **dict.fromkeys("abc", 200.0 * (1 + dates.is_month_end)))
    past = with_noise(truth, 5)[truth.ds < dates[-21]]
    assert misses(forecastlab.compare(past, horizon=21, models=QUICK).forecast, truth).max() < 15


@pytest.mark.parametrize("day", DAYS_OF_THE_MONTH)
@pytest.mark.parametrize(("years", "freq"), [(1, "D"), (2, "D"), (2, "B")])
def test_a_day_of_the_month_is_found_beside_a_week_and_a_trend(day, years, freq):
    dates = pd.date_range(pd.Timestamp("2024-02-10") - pd.DateOffset(years=years), "2024-04-03", freq=freq)
    usual = np.linspace(180, 200, len(dates)) * np.where(dates.day_of_week < 5, 1, 0.6)
    truth = long(dates, a=usual * (1 + DAYS_OF_THE_MONTH[day](dates)))
    assert run_misses(truth, int((dates >= "2024-02-10").sum()), "ets", noise=3).max() < 25


def test_each_series_has_its_own_day_and_its_own_kind_of_effect():
    dates = pd.date_range("2022-03-01", "2024-04-03")
    last, working = (DAYS_OF_THE_MONTH[day](dates) for day in ("last", "last working"))
    plain = np.full(len(dates), 200.0)
    truth = long(dates, doubles=plain * (1 + last), closed=plain * ~last, balance=300 * working - 50.0, plain=plain)
    assert run_misses(truth, 50, "ets", noise=2).max() < 15


def test_customers_who_are_each_billed_on_their_own_day():
    dates = pd.date_range("2022-01-01", "2024-01-31")
    truth = np.column_stack([200.0 * (1 + (dates.day == day)) for day in range(1, 29)])
    panel = panel_of(dates[:-31], *np.random.default_rng(0).normal(truth[:-31], 5).T)
    made = fit(SeasonalMean(), panel, 31, 7).forecast(panel, np.array([panel.rows]))
    assert abs(made.mean[0] - truth[-31:]).mean() < 1


def test_a_payroll_that_is_zero_on_all_other_days():
    dates = pd.date_range("2022-03-01", "2024-04-03")
    truth = long(dates, pay=5000.0 * DAYS_OF_THE_MONTH["last working"](dates))
    assert run_misses(truth, 14, "seasonal_naive", noise=0, **{"task.rolling": True}).max() < 50


def test_the_last_working_day_comes_before_a_holiday():
    dates = pd.date_range("2021-01-01", "2024-04-03")
    easter_fridays = ["2021-04-02", "2022-04-15", "2023-04-07", "2024-03-29"]
    last = pd.date_range("2021", "2025", freq=pd.offsets.CustomBusinessMonthEnd(holidays=easter_fridays))
    truth = long(dates, a=200.0 * (1 + dates.isin(last)))
    assert run_misses(truth, 14, "ets", noise=2, **{"data.holidays": "DE"}).max() < 15


def test_the_month_end_is_not_counted_again_as_the_eve_of_new_year():
    dates = pd.date_range("2020-01-01", "2024-01-05")
    truth = long(dates, a=200.0 * (1 + dates.is_month_end))
    assert run_misses(truth, 14, "ets", noise=2, **{"data.holidays": "DE"}).max() < 15


@pytest.mark.parametrize("hours", [range(24), [22]])
def test_hourly_data_gets_the_effect_in_the_hours_that_have_it(hours):
    times = pd.date_range("2023-02-01", "2024-03-01 12:00", freq="h", tz=BERLIN)
    truth = long(times, a=(100 + shop(times)) * (1 + (times.is_month_end & times.hour.isin(hours))))
    assert run_misses(truth, 72, "seasonal_mean", noise=2).max() < 15


def test_many_small_counts_show_together_what_none_shows_alone():
    dates = pd.date_range("2023-01-01", "2024-02-27")
    rate = np.where(dates.is_month_end, 1.5, 1.0)
    panel = panel_of(dates, *np.random.default_rng(0).poisson(rate, (200, len(dates))))
    made = fit(SeasonalMean(), panel, 3, 7).forecast(panel, np.array([panel.rows]))
    assert made.mean[0].mean(axis=1) == pytest.approx([1, 1.5, 1], rel=0.07)


def test_predict_gives_the_month_end_to_old_and_new_series():
    dates = pd.date_range("2022-01-01", "2024-03-05")
    truth = long(dates, **dict.fromkeys(("old", "new"), 200.0 * (1 + dates.is_month_end)))
    table = with_noise(truth, 2)
    result = forecastlab.run(table[(table.unique_id == "old") & (table.ds < "2023-10-01")], "ets", horizon=14)
    newer = table[(table.ds >= "2023-12-01") & (table.ds < dates[-14])]
    assert misses(result.predict(newer), truth).max() < 15


def test_an_offer_on_each_first_keeps_its_effect_when_it_is_moved():
    dates = pd.date_range("2022-01-01", "2024-03-05")
    offer = np.where(dates < "2024-02-20", dates.day == 1, dates.day == 3) * 1.0
    panel = panel_of(dates, 200 * (1 + offer) + np.random.default_rng(0).normal(0, 2, len(dates)))
    panel, origin = replace(panel, future={"offer": offer[:, None]}), np.array([panel.rows - 7])
    task = Task(7, 7, 7, *[panel.rows - 7] * 3, covariate_effects=True)
    made = Fitted.fit(SeasonalMean(), panel, task, Context()).forecast(panel, origin)
    assert made.mean == pytest.approx(panel.actuals(origin, 7), abs=15)


WITHOUT_A_MONTH = {
    "noise": lambda random, dates: random.normal(100, 10, len(dates)),
    "heavy tails": lambda random, dates: random.lognormal(3, 1, len(dates)),
    "a walk": lambda random, dates: random.normal(size=len(dates)).cumsum(),
    "rare sales": lambda random, dates: random.poisson(0.1, len(dates)),
    "busy Saturdays": lambda random, dates: random.gamma(5, np.where(dates.day_of_week == 5, 20, 2)),
    "holidays": lambda random, dates: random.normal(100, 2, len(dates)) * ~((dates.day == 1) & (dates.month % 4 == 1)),
}


@pytest.mark.parametrize("kind", WITHOUT_A_MONTH)
@pytest.mark.parametrize(("days", "series"), [(200, 1), (1100, 1), (400, 30)])
def test_series_without_a_monthly_pattern_are_left_alone(kind, days, series):
    dates, random = pd.date_range("2021-01-01", periods=days), np.random.default_rng(0)

    def changed():
        panel = panel_of(dates, *(WITHOUT_A_MONTH[kind](random, dates) for _ in range(series)))
        return (fit(Persistence(), panel, 31, 7).forecast(panel, np.array([days])).mean != panel.target[-1]).any()

    assert sum(changed() for _ in range(20)) <= 1


def test_no_later_row_is_read_for_the_days_of_the_month():
    dates = pd.date_range("2022-01-01", "2024-03-05")
    panel = panel_of(dates, 200 * (1 + dates.is_month_end) + np.random.default_rng(0).normal(0, 5, len(dates)))
    findings = audit(spec_of(Composer().settings(["model=linear", "task.rolling=true"]), panel))
    assert not [finding for finding in findings if finding.passed is False]
