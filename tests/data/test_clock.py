import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.data.time.clock import Clock, frequency, stated_clock
from forecastlab.errors import UserError
from forecastlab.features.calendar import calendar_features

CLOCKS = [
    Clock("2024-03-30T12:00:00+01:00", "h", "Europe/Berlin"),
    Clock("2024-01-31", "ME"),
    Clock("2024-01-15", "MS"),
    Clock("2024-01-05", "B"),
    Clock(first=10, interval=5),
]


@given(st.sampled_from(CLOCKS), st.lists(st.integers(-50, 300), min_size=1))
def test_locate_undoes_stamps(clock, steps):
    found, known = clock.locate(clock.stamps(np.array(steps)), -50, 301)
    assert known.all()
    assert found.tolist() == steps


def test_a_time_between_steps_or_outside_the_range_is_not_found():
    stamps = pd.to_datetime(["2024-01-06", "2024-01-08", "2024-01-04", "2030-01-01"])
    assert CLOCKS[3].locate(stamps, 0, 10)[1].tolist() == [False, True, False, False]


def test_labels_before_and_after_the_start():
    assert [CLOCKS[1].label(row) for row in (-2, 1)] == ["2023-11-30", "2024-02-29"]
    assert [CLOCKS[2].label(row) for row in (-2, 1)] == ["2023-11-15", "2024-02-15"]
    assert CLOCKS[0].label(14) == "2024-03-31 03:00:00+02:00"


@pytest.mark.parametrize(
    ("freq", "seasons"),
    [
        ("5min", (288, 2016)),
        ("h", (24, 168)),
        ("D", (7,)),
        ("B", (5,)),
        ("W", (52,)),
        ("ME", (12,)),
        ("YS", ()),
        (None, ()),
    ],
)
def test_seasons_follow_the_frequency(freq, seasons):
    assert Clock(freq=freq).seasons == seasons


def test_retired_and_spoken_frequencies_are_understood():
    assert [frequency(text).freqstr for text in ("15T", "H", "M", "monthly")] == ["15min", "h", "ME", "MS"]


@pytest.mark.parametrize(("start", "freq"), [("soon", "D"), ("2024-01-02", "MS"), ("2024-01-01", None), (None, "0h")])
def test_a_clock_that_cannot_be_names_its_key(start, freq):
    with pytest.raises(UserError, match=r"data\.(start|freq)"):
        stated_clock(start, freq)


def test_calendar_features_repeat_weekly_and_leave_out_an_unseen_year():
    named = calendar_features(Clock("2024-01-01", "h"), 0, 336, training_rows=200)
    assert list(named) == ["day_sin", "day_cos", "week_sin", "week_cos", "weekend"]
    features = np.transpose(list(named.values()))
    assert features.shape == (336, 5)
    np.testing.assert_allclose(features[:168], features[168:], atol=1e-6)
    assert np.flatnonzero(features[:168, -1]).tolist() == list(range(120, 168))
