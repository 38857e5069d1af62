"""Seasonal estimates and recent means, against loops over the rows before the origin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.features.lags import RecentMeans
from forecastlab.features.profiles import DECAYS, SeasonalProfile, informative_flags, phases, seasons


@given(st.integers(0, 1000), st.integers(1, 9), st.sampled_from([1, 2]))
def test_estimates_are_running_means_of_the_phase_before_the_origin(seed, count, phase_columns):
    random = np.random.default_rng(seed)
    target, phase = random.normal(size=(30, 2)), random.integers(count, size=(phase_columns, 42))
    target[random.random(target.shape) < 0.2] = np.nan
    cycle, origins, series = SeasonalProfile(target, phase), np.array([1, 9, 30, 30]), np.array([0, 1, 0, 1])
    found = cycle.at(cycle.latest(origins, series, 12), series).select(*DECAYS)
    for example, step in np.ndindex(4, 12):
        own, origin = phase[series[example] % phase_columns], origins[example]
        values, expected = target[:origin, series[example]][own[:origin] == own[origin + step]][::-1], np.nan
        for index, keep in enumerate(DECAYS.values()):
            weights = keep ** np.arange(len(values)) * ~np.isnan(values)
            expected = np.nansum(weights * values) / weights.sum() if weights.any() else expected
            assert found[example, step, index] == pytest.approx(expected, abs=1e-4, nan_ok=True)


@given(st.integers(1, 20))
def test_recent_means_end_before_the_origin(origin):
    own, shared = np.random.default_rng(0).normal(size=(20, 3)), np.arange(20.0)[:, None]
    found = RecentMeans({"shared": shared, "own": own}, np.array([1, 6]))(np.array([origin]), np.array([2])).values[0]
    rows = [slice(max(0, origin - span), origin) for span in (1, 6)]
    assert found == pytest.approx(np.array([[shared[at].mean(), own[at, 2].mean()] for at in rows]), abs=1e-5)


@pytest.mark.parametrize(
    ("freq", "rows", "expected"),
    [("h", 1000, [24, 168]), ("h", 200, [24]), ("D", 400, [7]), ("D", 800, [7, 364]), ("MS", 40, [12]), (None, 99, [])],
)
def test_seasons_follow_from_the_frequency_and_the_length(freq, rows, expected):
    panel = Panel(np.zeros((rows, 1)), ("a",), Clock(freq=freq))
    assert seasons(panel, Task(1, 1, 1, rows, rows, rows)) == expected


def test_only_a_flag_that_moves_the_target_gets_a_profile():
    random = np.random.default_rng(0)
    idle, sale = (random.random((2, 400, 1)) < 0.2).astype(float)
    future = {"price": random.normal(size=(400, 1)), "idle": idle, "sale": sale}
    panel = Panel(random.normal(size=(400, 1)) + 3 * sale, ("a",), future=future)
    assert informative_flags(panel, Task(1, 1, 7, 400, 400, 400), 7) == ["sale"]


def test_weekdays_share_a_profile_and_saturdays_and_sundays_have_their_own():
    panel = Panel(np.zeros((168, 1)), ("a",), Clock("2024-01-01", "h"))
    at_nine = phases(panel, 0, [24], [])["day_type"][0, 9::24]
    assert np.unique(at_nine, return_counts=True)[1].tolist() == [5, 1, 1]
