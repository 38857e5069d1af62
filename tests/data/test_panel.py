import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.graphs.graph import Graph
from forecastlab.data.outlook.forecast_table import forecast_table
from forecastlab.data.outlook.future import continuing
from forecastlab.data.panel import Panel, forward_fill
from forecastlab.data.scaling import Scaler
from forecastlab.data.screening.leaks import target_leak
from forecastlab.data.summary import describe
from forecastlab.data.task_settings import TaskSettings
from forecastlab.data.time.clock import Clock

NAN = np.nan
GAPPY = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(-99, 99) | st.just(NAN))


@pytest.fixture
def panel():
    target = np.arange(40.0).reshape(20, 2)
    target[5, 0] = target[:3, 1] = NAN
    return Panel(
        target,
        ("a", "b"),
        Clock("2024-01-01", "D", offsets=np.array([0, 366])),
        past={"x": target * 2},
        future={"z": np.ones((23, 1))},
        static={"s": np.array([1.0, 2])},
        graph=Graph(np.array([0]), np.array([1]), np.array([3.0]), "distance"),
    )


@given(GAPPY, st.sampled_from([1, 300]))
def test_forward_fill_equals_pandas(values, copies):
    values = np.tile(values, copies)
    np.testing.assert_array_equal(forward_fill(values), pd.DataFrame(values).ffill())


@given(GAPPY)
def test_a_scaler_equals_pandas_and_never_divides_by_zero(values):
    scaler, frame = Scaler.fit(values), pd.DataFrame(values)
    np.testing.assert_allclose(scaler.mean, frame.mean().fillna(0), atol=1e-12)
    np.testing.assert_allclose(scaler.scale, frame.std(ddof=0).fillna(1).replace(0, 1))


def test_rounding_does_not_give_a_constant_series_a_scale():
    assert Scaler.fit(np.full((1000, 1), 0.1)).scale == 1


def test_a_stored_panel_is_the_same_panel(panel):
    stored, facts = panel.parts()
    back = Panel.from_parts(stored, json.loads(json.dumps(facts)))
    assert (back.fingerprint, back.graph.meaning, back.clock.label(0, 1)) == (
        panel.fingerprint,
        "distance",
        "2025-01-01",
    )


def test_the_fingerprint_follows_the_content_and_not_the_notes(panel):
    changes = [
        {"target": panel.target + 1},
        {"ids": ("b", "a")},
        {"clock": replace(panel.clock, freq="B")},
        {"past": {"y": panel.past["x"]}},
        {"graph": replace(panel.graph, meaning="affinity")},
    ]
    assert len({panel.fingerprint, *(replace(panel, **change).fingerprint for change in changes)}) == 6
    assert replace(panel, notes=("From another file.",)).fingerprint == panel.fingerprint


def test_a_panel_cannot_be_changed(panel):
    with pytest.raises(ValueError, match="read-only"):
        panel.target[0, 0] = 1


def test_only_a_series_that_was_never_negative_is_clipped():
    panel = Panel(np.array([[1.0, 1], [1, -1], [1, 1]]), ("a", "b"))
    clipped = Forecast(np.full((2, 1, 2), -5.0)).clipped(panel, np.array([1, 2]))
    assert clipped.mean[:, 0].tolist() == [[0, 0], [0, -5]]


@given(st.integers(0, 50), st.integers(0, 30), st.integers(1, 100))
def test_chunks_hold_every_origin_once(origins, per_origin, cells):
    assert [at for part in chunks(origins, per_origin, cells) for at in range(origins)[part]] == list(range(origins))


def test_a_forecast_table_has_each_series_own_dates(panel):
    task = TaskSettings(horizon=2).resolve(panel)[0]
    forecast = Forecast(np.array([[[1.0, 2], [3, 4]]]))
    table = forecast_table(panel, task, np.array([20]), forecast, continuing(panel, task))
    assert table.to_csv(index=False).split() == [
        "unique_id,ds,mean",
        "a,2024-01-21,1.0",
        "a,2024-01-22,3.0",
        "b,2025-01-21,2.0",
        "b,2025-01-22,4.0",
    ]


def test_a_series_that_has_ended_does_not_continue(panel):
    target = panel.target.copy()
    target[10:, 0] = target[-1, 1] = NAN
    assert continuing(replace(panel, target=target), TaskSettings(horizon=2).resolve(panel)[0]).tolist() == [
        False,
        True,
    ]


def test_the_summary_counts_gaps_but_not_a_late_start(panel):
    lines = describe(panel, TaskSettings(horizon=2).resolve(panel)[0])
    assert "36 values of y, 1 gaps" in lines[0]
    assert "test 2024-01-17 to 2024-01-20 (3 origins)" in lines[-1]


def test_parts_that_add_up_to_the_target_give_it_away_and_a_trend_does_not():
    one, other, noise = np.random.default_rng(0).normal(size=(3, 300, 1))
    trend = np.arange(300.0)[:, None]
    panel = Panel(one + other, ("a",), future={"one": one, "noise": noise, "other": other})
    task = TaskSettings().resolve(panel)[0]
    assert "one + other" in str(target_leak(panel, task))
    assert target_leak(Panel(trend + one, ("a",), future={"trend": trend}), task) is None
