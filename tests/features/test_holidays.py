"""Planted holiday effects must be found at every frequency, and reach the forecast of any model."""

from dataclasses import replace

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter

from forecastlab.data.panel import Panel
from forecastlab.data.screening.guard import wild_values
from forecastlab.data.special_days.holidays import days_of_steps, region_code
from forecastlab.data.task_settings import TaskSettings
from forecastlab.data.time.clock import Clock
from forecastlab.errors import UserError
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.baselines import SeasonalMean, TrainMean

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
    ],
)
def test_a_region_may_be_spelt_in_many_ways(text, code):
    assert region_code(text) == code


@pytest.mark.parametrize(("text", "cause"), [("XX", "XX names no country"), ("DE-U", "no subdivision of DE.*\n.*BY")])
def test_an_unknown_region_is_named(text, cause):
    with pytest.raises(UserError, match=cause):
        region_code(text)
