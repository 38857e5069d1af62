"""Work in blocks gives what work on the whole panel gives, and caches keep no panel alive."""

import tracemalloc
import weakref
from dataclasses import replace

import numpy as np
import pytest

from forecastlab.data import blocks, caching
from forecastlab.data.caching import derived_panel, per_panel
from forecastlab.data.panel import Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.screening.bounds import bounds_at
from forecastlab.data.screening.guard import guarded, screening_warnings
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.evaluation.known_errors import fading_sums
from forecastlab.evaluation.metrics import Scorer
from forecastlab.evaluation.naive_errors import naive_errors
from forecastlab.evaluation.variability import Variability

TASK = Task(lookback=14, horizon=7, season=7, train_end=340, validation_end=370, test_end=400, rolling=True, guard=True)
ORIGINS = np.array([1, 5, 130, 340, 341, 399, 400])


def gappy(series=50):
    """Counts with late starts, short gaps, one long gap and one typo."""
    random = np.random.default_rng(0)
    values = random.poisson(20, (400, series)).astype(float)
    values[random.random(values.shape) < 0.1] = np.nan
    values[np.arange(400)[:, None] < random.integers(-200, 380, series)] = np.nan
    values[:, :2] = 20 + np.arange(400)[:, None] % 3
    values[30:, 0], values[200, 1] = np.nan, 1e5
    return Panel(values, tuple(map(str, range(series))), Clock("2022-01-01", "D"))


@pytest.mark.parametrize("origins", [ORIGINS, ORIGINS[-2:], ORIGINS[:1]])
def test_last_values_are_those_of_the_filled_target(origins):
    np.testing.assert_array_equal(gappy().last_values(origins), gappy().filled[origins - 1])


@pytest.mark.parametrize("origins", [ORIGINS, ORIGINS[3:]])
def test_naive_errors_are_the_mean_changes_before_each_origin(origins):
    panel = gappy()
    for origin, found in zip(origins, naive_errors(panel, 7, origins), strict=True):
        changes = np.ma.masked_invalid(abs(panel.target[7:] - panel.target[:-7]))[: max(origin - 7, 0)]
        np.testing.assert_allclose(found, changes.mean(axis=0).filled(np.nan) if len(changes) else np.nan)


def test_fading_sums_at_a_few_rows_are_those_at_many():
    values, origins = np.random.default_rng(0).random((3, 7, 4)), np.array([10, 13, 30])
    rows = np.arange(5, 45)
    np.testing.assert_allclose(fading_sums(values, origins, rows[::4], 9), fading_sums(values, origins, rows, 9)[::4])


def findings(panel):
    return (
        vars(Scaler.fit(panel.target)),
        vars(Variability.before(panel, TASK, ORIGINS[3:])),
        bounds_at(panel, TASK, ORIGINS[3:]).ceiling,
        Scorer(panel, TASK).naive_error(ORIGINS),
        TASK.observed_targets(panel, "train"),
        screening_warnings(panel, 7, 7),
    )


def test_blocks_change_no_finding(monkeypatch):
    whole = findings(gappy())
    monkeypatch.setattr(blocks, "_CELLS_A_BLOCK", 1)
    assert len(blocks.series_blocks(400, 50)) == 4
    np.testing.assert_equal(findings(gappy()), whole)


def test_scoring_needs_less_memory_than_the_panel():
    panel = gappy(6000)
    tracemalloc.start()
    try:
        Scorer(panel, TASK), Variability.before(panel, TASK, ORIGINS[3:]), panel.last_values(ORIGINS[3:])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < panel.target.nbytes


def test_a_panel_and_what_was_derived_from_it_go_with_the_last_reference():
    panel = gappy()
    findings(panel)
    alive = [weakref.ref(each) for each in (panel, guarded(panel, TASK, 340))]
    assert alive[1]() not in (None, panel)
    del panel
    assert [each() for each in alive] == [None, None]


def test_a_derived_panel_that_was_let_go_keeps_its_results(monkeypatch):
    monkeypatch.setattr(caching, "_HELD_BYTES", 0)
    panel, calls = gappy(), []

    @derived_panel
    def plus(panel, number):
        return replace(panel, target=panel.target + number)

    @per_panel
    def highest(panel):
        calls.append(1)
        return np.nanmax(panel.target)

    first = weakref.ref(plus(panel, 0))
    assert [highest(plus(panel, number)) for number in range(3)] == [100_000, 100_001, 100_002]
    assert first() is None
    assert highest(plus(panel, 0)) == 100_000 and len(calls) == 3
