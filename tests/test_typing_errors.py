"""Wild covariates, short runs of wild values, and newer data that contradicts the old."""

import numpy as np
import pytest

import forecastlab
from tests.made_up import compare, dates, long, split, warnings_as_texts


@pytest.fixture
def random():
    return np.random.default_rng(0)


def ice_cream(random, rows=160):
    heat = random.normal(15, 6, rows)
    return long(dates(rows), [100 + 5 * heat + random.normal(0, 3, rows)], heat=heat)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("rows", "value"), [([60], 9999), ([60, 61], -999), ([140], 9999), ([145], 9999), ([0], 300)])
def test_a_mistyped_temperature_is_named_and_steers_nothing(random, rows, value):
    outcome = compare(
        ice_cream(random), 14, lambda past: past.assign(heat=past.heat.mask(past.index.isin(rows), value))
    )
    assert outcome.miss < 0.04 and outcome.width < 20 and "The column heat" in outcome.warned


def test_a_rare_large_discount_that_sales_follow_is_kept(random):
    discount = random.uniform(0, 2, 200) + 30 * np.isin(np.arange(200), [50, 195])
    table = long(dates(200), [100 + 5 * discount + random.normal(0, 1, 200)], discount=discount)
    outcome = compare(table, 7)
    assert outcome.rows["mean"].max() > 200 and "mistyped" not in outcome.warned


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("freq", "rows", "wrong", "factor"),
    [
        ("D", 414, [390, 391], 100),
        ("D", 414, range(200, 205), 100),
        ("W-MON", 150, [120, 121], 0.01),
        ("h", 900, range(850, 856), 1000),
    ],
)
def test_a_short_run_in_other_units_steers_neither_the_forecast_nor_its_width(random, freq, rows, wrong, factor):
    table = long(dates(rows, freq), random.normal(100, 3, (3, rows)))
    outcome = compare(table, 14, lambda past: past.assign(y=past.y.mask(past.index.isin(wrong), factor * past.y)))
    assert outcome.miss < 0.04 and outcome.width < 12 and "s0 at" in outcome.warned


@pytest.fixture(scope="module")
def fitted():
    table = long(dates(228), np.random.default_rng(0).poisson([[100], [120], [140]], (3, 228)))
    return table, compare(table, 14).comparison.winner


@pytest.mark.parametrize("factor", [0.001, 0.45, 1.19, 100])
def test_predict_stops_where_the_old_rows_have_changed_by_a_constant_factor(fitted, factor):
    table, winner = fitted
    with pytest.raises(forecastlab.UserError, match=f"other units: in 3 series.* {factor:g} times"):
        winner.predict(table.assign(y=table.y * factor))


@pytest.mark.parametrize("factor", [0.001, 1000])
@pytest.mark.parametrize("series", [["s1"], ["s0", "s1", "s2"]])
def test_predict_stops_where_the_new_rows_lie_orders_of_magnitude_from_the_old(fitted, factor, series):
    table, winner = fitted
    is_changed = table.index.isin(split(table, 14)[1].index) & table.unique_id.isin(series)
    with pytest.raises(forecastlab.UserError, match=f"other units: in {len(series)} series"):
        winner.predict(table.assign(y=table.y.mask(is_changed, table.y * factor)))


def test_revised_values_and_real_growth_are_no_other_units(fitted, random):
    table, winner = fitted
    revised = table.assign(y=table.y * random.normal(1.03, 0.05, len(table)))
    grown = table.assign(y=table.y.mask(table.index.isin(split(table, 14)[1].index), table.y * 3))
    with warnings_as_texts():
        means = [winner.predict(each)["mean"].mean() for each in (revised, grown)]
    assert means == pytest.approx([124, 360], rel=0.06)


def test_predict_stops_where_a_covariate_is_in_other_units(random):
    table = ice_cream(random)
    winner, (past, ahead) = compare(table, 14).comparison.winner, split(table.assign(heat=10 * table.heat), 14)
    with pytest.raises(forecastlab.UserError, match="values of heat are 10 times"):
        winner.predict(past, future=ahead.drop(columns="y"))


def test_data_that_ends_before_the_models_own_is_named(fitted):
    table, winner = fitted
    with warnings_as_texts() as warned:
        winner.predict(split(table, 44)[0])
    assert any("ends at 2024-11-17" in text and "2024-12-17" in text for text in warned)
