import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forecastlab import Table, UserError
from forecastlab.data.categories import Categories
from forecastlab.data.outlook.conform import PanelTail, conform, side_by_side, with_launch_series
from forecastlab.data.outlook.future import future_inputs_absent, range_warnings
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.features.inputs import at_usual_values, inputs_of
from forecastlab.features.tabular import Cells, TabularFeatures
from forecastlab.messages.base import Names
from forecastlab.models.what_if import changed_columns, with_coming

DAYS = pd.date_range("2024-01-01", periods=22)
TASK = Task(lookback=4, horizon=2, season=1, train_end=12, validation_end=16, test_end=20)
TABLE = Table(future=("price=net", "price=list", "size=eu"), static=("kind",))
LEVELS = {"size=eu": (">=large", "small"), "kind": ("mall", "street")}


@pytest.fixture
def sales():
    """Two numeric columns and a categorical one have an equals sign in their names. The last two days are a plan."""
    frame = pd.DataFrame({"unique_id": np.repeat(["a", "b"], len(DAYS)), "ds": np.tile(DAYS, 2)})
    random = np.random.default_rng(0)
    frame["y"] = np.where(frame["ds"] < DAYS[-2], random.normal(size=len(frame)), np.nan)
    frame["price=net"], frame["price=list"] = random.uniform(2, 4, (2, len(frame)))
    frame["size=eu"] = np.resize(["small", ">=large"], len(frame))
    frame["kind"] = np.repeat(["mall", "street"], len(DAYS))
    return frame


def test_a_table_says_which_covariates_are_indicators_of_which_column(sales):
    panel = TABLE.read_frame(sales)
    assert panel.categories.levels == LEVELS
    assert list(panel.future) == ["price=net", "price=list", "size=eu=>=large", "size=eu=small"]
    assert list(map(panel.categories.is_indicator, panel.future)) == [False, False, True, True]
    assert panel.categories.columns_of(panel.future) == list(TABLE.future)
    assert panel.categories.names_of("kind") == list(panel.static) == ["kind=mall", "kind=street"]


def test_numeric_columns_with_an_equals_sign_are_inputs_of_their_own(sales):
    panel = TABLE.read_frame(sales)
    inputs = inputs_of(panel)
    assert [each.column for each in inputs] == [*TABLE.future, "kind"]
    held = at_usual_values(panel, TASK, inputs[:1])
    assert not np.ptp(held.future["price=net"], axis=0).any()
    np.testing.assert_array_equal(held.future["price=list"], panel.future["price=list"])
    assert future_inputs_absent(panel.head(panel.rows), TASK).columns == Names.of(TABLE.future)


def test_a_numeric_column_with_an_equals_sign_gives_the_features_of_any_other(sales):
    def features(name):
        panel = Table(future=(name,), target=("y",)).read_frame(sales.rename(columns={"price=net": name}))
        cells = Cells(np.array([10, 12]), np.array([0, 1]), np.array([0, 1]))
        return TabularFeatures(panel, TASK, slice(None), [7], panel.ids).table(cells).features.values

    np.testing.assert_array_equal(features("price=net"), features("price"))


def test_a_plan_for_a_numeric_column_with_an_equals_sign_is_checked_under_its_own_name(sales):
    panel = TABLE.read_frame(sales)
    dear = with_coming(panel, {"price=net": np.full((2, 2), 99.0)})
    assert changed_columns(panel, dear, TASK.horizon) == ["price=net"]
    (warning,) = range_warnings(dear, TASK, panel, panel.rows)
    assert "price=net" in str(warning)


def test_an_absent_numeric_column_is_not_taken_for_a_level_that_does_not_occur(sales):
    newer = replace(TABLE, future=("price=list", "size=eu"), target=("y",)).read_frame(sales)
    with pytest.raises(UserError, match="lacks the column price=net"):
        conform(newer, TABLE.read_frame(sales))


def test_newer_data_gets_the_models_levels(sales):
    newer = sales.replace({"unique_id": {"b": "c"}, "size=eu": {"small": "huge"}, "kind": {"street": "kiosk"}})
    known, new = conform(TABLE.read_frame(newer), TABLE.read_frame(sales))
    assert known.categories.levels == new.categories.levels == side_by_side(known, new).categories.levels == LEVELS
    assert not new.future["size=eu=small"].any() and new.future["size=eu=>=large"].any()
    assert {name: values.tolist() for name, values in new.static.items()} == {"kind=mall": [0], "kind=street": [0]}
    assert "never saw size=eu=huge" in str(known.warnings[-1])


def test_categories_survive_slicing_launches_and_storing(sales):
    planned = sales["y"].isna()
    plan = pd.concat([sales[planned], sales[planned].tail(2).assign(unique_id="launch")]).drop(columns="y")
    panel = TABLE.read_frame(sales[~planned], future=plan)
    arrays, facts = panel.parts()
    stored = Panel.from_parts(arrays, json.loads(json.dumps(facts)))
    launched = with_launch_series(panel)
    assert launched.ids == ("a", "b", "launch")
    slices = (panel.head(3), PanelTail.of(panel.tail(), np.zeros(2, bool)), panel.of_series(np.array([1])))
    for made in (*slices, launched, stored):
        assert made.categories.levels == LEVELS
    assert stored.fingerprint == panel.fingerprint != replace(panel, categories=Categories()).fingerprint


@pytest.mark.parametrize("role", ["past", "static"])
def test_a_column_with_the_name_of_an_indicator_is_refused(sales, role):
    keys = {"static": ("kind",)}
    keys[role] = (*keys.get(role, ()), "kind=mall")
    with pytest.raises(UserError, match=r"columns kind\S* and kind\S* both give a covariate named kind=mall"):
        Table(target=("y",), **keys).read_frame(sales.assign(**{"kind=mall": 5.0}))
