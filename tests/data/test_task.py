import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.data.time.clock import Clock
from forecastlab.errors import UserError


def ones(rows, freq=None):
    return Panel(np.ones((rows, 1)), ("a",), Clock(freq=freq))


@given(st.integers(2, 400), st.integers(1, 40), st.integers(1, 5))
def test_each_example_lies_in_the_split_that_holds_all_its_targets(rows, horizon, stride):
    panel = ones(rows)
    task, warnings = TaskSettings(horizon=horizon, stride=stride).resolve(panel)
    assert task.backtested == (rows > 3 * horizon)
    if not task.backtested:
        assert "Not backtested" in str(warnings[0])
        return
    assert 1 <= task.origins(panel, "train").min() <= task.origins(panel, "train").max() == task.train_end - horizon
    for split, start, end in (("validation", task.train_end, task.validation_end), ("test", task.validation_end, rows)):
        expected = [origin for origin in range(rows) if start <= origin and origin + horizon <= end]
        assert task.origins(panel, split).tolist() == expected[::stride] != []
    assert task.visible(panel).rows == task.validation_end


@given(st.integers(1, 90))
def test_the_test_period_does_not_depend_on_the_lookback(lookback):
    task = TaskSettings(horizon=3, lookback=lookback).resolve(ones(100))[0]
    assert task.origins(ones(100), "test").tolist() == list(range(80, 98))


def test_boundaries_are_fractions_rows_or_rows_from_the_end():
    task = TaskSettings(train_end=0.55, validation_end=-20, test_end=99).resolve(ones(101))[0]
    assert (task.train_end, task.validation_end, task.test_end) == (55, 81, 99)


def test_forty_months_at_horizon_twelve_move_the_boundaries_and_say_so():
    task, warnings = TaskSettings(horizon=12).resolve(ones(40, "MS"))
    assert (task.train_end, task.validation_end, task.season) == (16, 28, 12)
    assert "say little" in str(warnings[0])


@pytest.mark.parametrize("keys", [{"train_end": 0.9}, {"test_end": 500}, {"train_end": 1.5}, {"train_start": 70}])
def test_boundaries_that_a_user_set_are_never_moved(keys):
    with pytest.raises(UserError, match=f"task.{next(iter(keys))}"):
        TaskSettings(**keys).resolve(ones(100))


@given(st.integers(0, 999))
def test_pairs_are_those_with_a_past_and_an_observed_target(seed):
    target = np.where(np.random.default_rng(seed).random((40, 4)) < [0, 0.5, 0.8, 0.97], np.nan, 1)
    panel = Panel(target, tuple("abcd"))
    task = TaskSettings(horizon=2).resolve(panel)[0]
    expected = [
        (origin, series)
        for origin in range(32, 39)
        for series in range(4)
        if (target[:origin, series] == 1).any() and (target[origin : origin + 2, series] == 1).any()
    ]
    assert list(zip(*task.pairs(panel, "test"), strict=True)) == expected


def test_too_many_forecast_cells_name_a_stride_that_fits():
    panel = ones(200_000)
    with pytest.raises(UserError, match=r"task\.stride=2 "):
        TaskSettings(horizon=12_000).resolve(panel)
    assert TaskSettings(horizon=12_000, stride=2).resolve(panel)[0].backtested
