from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.data.categories import Categories
from forecastlab.data.graphs.graph import Graph
from forecastlab.data.outlook.conform import conform, side_by_side
from forecastlab.data.panel import Panel
from forecastlab.data.time.clock import Clock
from forecastlab.errors import UserError

VALUES = np.random.default_rng(0).normal(size=(90, 3))


def panel(clock, first=0, last=40, ids="abc", **more):
    return Panel(VALUES[first:last, ["abc".find(name) for name in ids]], tuple(ids), clock, **more)


def test_series_are_joined_by_id_and_keep_the_models_graph():
    graph = Graph(np.array([0]), np.array([1]))
    known, new = conform(panel(Clock("2024-01-01", "D"), ids="cza"), panel(Clock("2024-01-01", "D"), graph=graph))
    assert known.ids == ("a", "b", "c") and known.graph is graph and new.ids == ("z",)
    np.testing.assert_array_equal(known.target, VALUES[:40] * [1, np.nan, 1])
    assert side_by_side(known, new).ids == ("a", "b", "c", "z")


@pytest.mark.parametrize(
    "clock",
    [
        Clock("2024-01-01", "D"),
        Clock("2024-01-01", "B"),
        Clock("2024-01-31", "ME"),
        Clock("2024-01-15", "MS"),
        Clock("2024-01-07", "2W-SUN"),
        Clock("2024-03-30T00:00:00+01:00", "h", "Europe/Berlin"),
        Clock("2024-03-20T00:00:00+01:00", "D", "Europe/Berlin"),
    ],
)
@given(shift=st.integers(-50, 50))
def test_newer_rows_keep_their_dates_and_get_the_models_steps(clock, shift):
    later = replace(clock, start=clock.stamps(np.array([shift]))[0].isoformat())
    known, _ = conform(panel(later), panel(clock))
    assert known.clock.offsets.tolist() == [shift]
    assert [known.clock.label(row) for row in (0, 40)] == [later.label(row) for row in (0, 40)]


def test_series_aligned_at_their_ends_keep_their_own_dates():
    newer = panel(Clock("2024-01-11", "D", offsets=np.array([0, 5, 9])), ids="cab")
    known, _ = conform(newer, panel(Clock("2024-01-01", "D", offsets=np.array([3, 2, 0]))))
    assert [known.clock.label(0, series) for series in range(3)] == ["2024-01-16", "2024-01-20", "2024-01-11"]


def test_undated_rows_are_placed_by_the_rows_that_they_repeat():
    schema = panel(Clock(offsets=np.array([30])), 30, 40)
    known, _ = conform(panel(Clock(), 17, 60), schema)
    assert known.clock.offsets.tolist() == [17] and not known.warnings
    assert "do not include the last rows" in str(conform(panel(Clock(), 50, 90), schema)[0].warnings[0])
    dated = Clock("2024-01-01", "D")
    with pytest.raises(UserError, match=r"data\.start"):
        conform(panel(dated, 50, 90), replace(schema, clock=replace(dated, offsets=np.array([30]))), old_start=True)


@pytest.mark.parametrize(
    ("clock", "message"),
    [
        (Clock("2024-02-01", "h"), "frequency h, and the model was fitted on frequency D"),
        (Clock(), "undated"),
        (Clock("2024-02-01T12:00", "D"), "fall between"),
        (Clock("2024-02-01T00:00+00:00", "D", "UTC"), "timezone"),
    ],
)
def test_other_steps_are_refused(clock, message):
    with pytest.raises(UserError, match=message):
        conform(panel(clock), panel(Clock("2024-01-01", "D")))


def test_a_start_far_from_the_models_is_refused():
    with pytest.raises(UserError, match="starts at 2202"):
        conform(panel(Clock("2202-01-01", "min")), panel(Clock("2022-01-01", "min")))


def test_a_coarser_file_read_at_the_old_frequency_is_refused():
    daily = panel(Clock("2024-01-01", "D"))
    weekly = replace(daily, target=np.where(np.arange(40)[:, None] % 7, np.nan, daily.target))
    with pytest.raises(UserError, match="7 steps apart"):
        conform(weekly, daily)


def test_covariates_are_joined_by_name_and_level():
    clock, ones = Clock("2024-01-01", "D"), np.ones((40, 1))
    schema = panel(clock, past={"price": VALUES[:40], "sky=rain": ones, "sky=sun": 0 * ones})
    newer = panel(clock, ids="cba", past={"sky=sun": ones, "sky=snow": 0 * ones, "price": VALUES[:40, ::-1]})
    schema = replace(schema, categories=Categories({"sky": ("rain", "sun")}))
    known, _ = conform(replace(newer, categories=Categories({"sky": ("sun", "snow")})), schema)
    assert list(known.past) == list(schema.past)
    np.testing.assert_array_equal(known.past["price"], VALUES[:40])
    assert known.past["sky=sun"].all() and not known.past["sky=rain"].any()
    assert "never saw sky=snow" in str(known.warnings[0])
    with pytest.raises(UserError, match="lacks the column price"):
        conform(panel(clock), schema)
    with pytest.raises(UserError, match="price holds numbers in one"):
        conform(panel(clock, past={"price=high": ones}, categories=Categories({"price": ("high",)})), schema)
