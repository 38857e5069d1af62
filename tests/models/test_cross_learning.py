"""Which series are forecast together. test_pretrained.py holds one group's forecasts equal to the makers'."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab.data.categories import Categories
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Context, State
from forecastlab.models.pretrained import base
from forecastlab.models.pretrained.chronos import Chronos2
from forecastlab.models.pretrained.groups import related_groups
from forecastlab.runs.migrations.models import migrate_state
from forecastlab.support.settings import DeviceSettings
from tests.tiny_chronos import write_checkpoint

TASK, CONTEXT = Task(1, 4, 1, 30, 40, 40), Context(device=DeviceSettings(threads=1))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Chronos2(str(write_checkpoint("chronos2", tmp_path_factory.mktemp("weights"))))


def walks(series, **fields):
    target = 50 + np.random.default_rng(0).normal(size=(40, series)).cumsum(axis=0)
    return Panel(target, tuple(f"{index:03}" for index in range(series)), **fields)


def forecast(model, panel, origins=(40,)):
    """[origin, step, series, level]"""
    return model.fit(panel, TASK, CONTEXT).forecast(panel, np.array(origins)).quantiles


def groups(panel, size):
    return sorted(sorted(group.tolist()) for group in related_groups(panel, np.arange(panel.series), size))


def test_without_labels_like_ids_make_even_groups():
    panel = replace(walks(7), ids=("b1", "a1", "c1", "a3", "b2", "a2", "c2"))
    assert groups(panel, 3) == [[0, 4], [1, 3, 5], [2, 6]]


@pytest.mark.parametrize(
    "fields",
    [
        {"hierarchy": {"region": list("xyxyxy")}, "id_columns": {"shop": list("aaabbb")}},
        {"id_columns": {"shop": list("xyxyxy")}},
        {
            "static": {"area": np.arange(6.0), "kind=x": np.arange(6) % 2 * 1.0, "kind=y": np.arange(1, 7) % 2 * 1.0},
            "categories": Categories({"kind": ("x", "y")}),
        },
    ],
)
def test_labels_come_before_ids(fields):
    assert groups(walks(6, **fields), 4) == [[0, 2, 4], [1, 3, 5]]
    assert groups(walks(6, **fields), 6) == [list(range(6))]


def test_a_large_part_is_split_by_the_next_label_and_small_ones_are_joined():
    panel = walks(9, hierarchy={"region": list("aaaaaabcd"), "town": list("xyxyxyzzz")})
    assert groups(panel, 3) == [[0, 2, 4], [1, 3, 5], [6, 7, 8]]


def test_series_on_other_calendars_stay_apart():
    assert groups(walks(5, clock=Clock(offsets=np.array([0, 3, 0, 3, 1]))), 100) == [[0, 2], [1, 3], [4]]


def test_a_series_reads_its_own_group_alone_in_any_order(model):
    panel, order = walks(210), np.random.default_rng(1).permutation(210)
    made, middle = forecast(model, panel), slice(70, 140)
    np.testing.assert_allclose(forecast(model, panel.of_series(order)), made[:, :, order], rtol=1e-6)
    np.testing.assert_allclose(forecast(model, panel.of_series(middle)), made[:, :, middle], rtol=1e-6)
    assert abs(forecast(replace(model, cross_learning=False), panel) - made).max(axis=(0, 1, 3)).min() > 0.01


def test_long_windows_make_smaller_groups(model, monkeypatch):
    wanted = forecast(model, walks(6).of_series(slice(3)))
    monkeypatch.setattr(base, "_GROUP_TOKENS", 3 * 12)  # ten patches of history, the separator and one patch ahead
    np.testing.assert_allclose(forecast(model, walks(6))[:, :, :3], wanted, rtol=1e-6)


def test_no_later_row_and_no_other_origin_is_read(model):
    target = walks(102).target.copy()
    target[:25, :3], target[:25, 3] = np.nan, 7  # with these four, the others would make two groups
    panel = replace(walks(102), target=target)
    among_others = forecast(model, panel, (9, 20, 40))[1]
    np.testing.assert_allclose(among_others, forecast(model, panel.head(20), (20,))[0], rtol=1e-6)


def test_by_default_series_with_covariates_of_their_own_are_forecast_alone(model):
    def is_on(panel, chosen=None):
        recipe = replace(model, cross_learning=chosen)
        return recipe.filled_in(recipe.fit(panel, TASK, CONTEXT).state)["cross_learning"]

    own, shared = walks(3).target, np.arange(44.0)[:, None]
    own_after_training = np.vstack([shared[:30].repeat(3, axis=1), own[30:]])
    assert is_on(walks(3)) and is_on(walks(3, future={"x": shared})) and is_on(walks(3, past={"x": own_after_training}))
    assert not is_on(walks(1)) and not is_on(walks(3, past={"x": own})) and not is_on(walks(3), False)
    assert is_on(walks(3, past={"x": own}), True)


def test_a_model_saved_before_cross_learning_forecasts_and_refits_without_it(model):
    panel = walks(3)
    facts = {key: value for key, value in model.fit(panel, TASK, CONTEXT).state.facts.items() if key != "group_size"}
    member = migrate_state(State(facts={"members": {"chronos2": {"fits": [facts]}}}), 4, panel).facts["members"]
    old = State(facts=member["chronos2"]["fits"][0])
    alone = forecast(replace(model, cross_learning=False), panel)
    for forecaster in (model.load(old, panel, TASK, CONTEXT), model.fit(panel, TASK, replace(CONTEXT, chosen=old))):
        np.testing.assert_array_equal(forecaster.forecast(panel, np.array([40])).quantiles, alone)


@pytest.mark.filterwarnings("ignore:chronos2 loses to persistence")  # its weights are random
def test_new_series_are_forecast_and_change_no_other(model):
    wide = pd.DataFrame(walks(5).target, pd.date_range("2024-01-01", periods=40, name="ds"), list("abcde"))
    frame = wide.melt(var_name="unique_id", value_name="y", ignore_index=False).reset_index()
    known = frame[frame.unique_id < "d"]
    result = forecastlab.run(known, "chronos2", horizon=4, settings={"model.checkpoint": model.checkpoint})
    with_new = result.predict(frame).set_index("unique_id")["q0.5"]
    np.testing.assert_allclose(with_new[["a", "b", "c"]], result.predict(known)["q0.5"])
    assert np.isfinite(with_new[["d", "e"]]).all()
