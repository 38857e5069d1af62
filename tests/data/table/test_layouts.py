import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from forecastlab.data import limits
from forecastlab.data.outlook.future import future_inputs_absent
from forecastlab.data.table import Table
from forecastlab.data.task_settings import TaskSettings
from forecastlab.errors import UserError

NAN = np.nan


@given(arrays(float, (8, 3), elements=st.floats(-1e9, 1e9) | st.just(NAN)), st.integers(0, 99))
def test_long_wide_and_rows_hold_the_same_values(read, values, seed):
    values[:, 0] = np.arange(8) + 0.25
    values[3] = 1
    wide = pd.DataFrame(values, pd.date_range("2024-01-01", periods=8, name="ds"), ["a", "b", "c"])
    long = wide.reset_index().melt("ds", var_name="unique_id", value_name="y").dropna()
    for frame in (wide.reset_index(), long.sample(frac=1, random_state=seed), wide.T.reset_index()):
        panel = read(frame)
        np.testing.assert_array_equal(panel.target, values)
        assert (panel.ids, panel.clock.label(0)) == (("a", "b", "c"), "2024-01-01")


def test_ids_stay_as_typed(read):
    ids = ["001", "01", "1", "NA", "=1+1", "a", "A", "Total", "x,y"]
    frame = pd.DataFrame({"unique_id": np.repeat(ids, 3), "ds": [1, 2, 3] * 9, "y": np.repeat(range(9), 3)})
    panel = read(frame)
    assert dict(zip(panel.ids, panel.target[0], strict=True)) == {name: n for n, name in enumerate(ids)}


def test_ids_that_may_be_one_mistyped_are_asked_about(read, sales):
    typo = sales.assign(unique_id=["North", *sales.unique_id[1:]])
    with pytest.raises(UserError, match=r"(?s)'North' in line 2.*data\.similar_ids"):
        read(typo)
    assert read(typo, similar_ids="merge").fingerprint == read(sales).fingerprint
    assert read(typo, similar_ids="keep").series == 3


def test_one_date_twice_in_the_last_of_120_series_is_named(read):
    days = pd.date_range("2024-01-01", periods=5)
    frame = pd.DataFrame({"unique_id": np.repeat(range(120), 5), "ds": np.tile(days, 120), "y": 2.0})
    frame = pd.concat([frame, frame.iloc[[-2]].assign(y=6.0)])
    with pytest.raises(UserError, match=r"(?s)Series 119 has 2024-01-04 twice.*data\.duplicates"):
        read(frame)
    for how, value in {"sum": 8, "mean": 4, "min": 2, "max": 6, "first": 2, "last": 6}.items():
        assert read(frame, duplicates=how).target[3, -1] == value


TILL = "date,store,item,quantity\n" + "".join(
    f"2024-01-0{day},{store},{item},{day}\n"
    for store, item, days in [("A", "tea", "1245"), ("A", "jam", "23"), ("B", "tea", "12345")]
    for day in days
)


def test_a_till_export_has_zeros_only_on_request(read):
    panel = read(TILL)
    assert (panel.ids, panel.id_columns["item"]) == (("A/jam", "A/tea", "B/tea"), ["jam", "tea", "tea"])
    assert "data.gaps=zero" in str(panel.warnings[0])
    filled = read(TILL, id=["store", "item"], gaps="zero")
    assert filled.target.T.tolist() == [[0, 2, 3, 0, 0], [1, 2, 0, 4, 5], [1, 2, 3, 4, 5]]
    assert not filled.warnings


def test_what_is_unclear_names_its_key(read, sales):
    for frame, key in (
        (sales.rename(columns={"y": "units"}).assign(price=1.5), "data.target"),
        (sales.rename(columns={"ds": "ordered"}).assign(shipped=sales.ds), "data.time"),
        (sales.assign(unique_id=sales.index // 40).rename(columns={"unique_id": "shop"}), "data.id"),
        (pd.DataFrame({"V1": ["H1", "H2"], "V2": [1.5, 2], "V3": [3, 4]}), "data.layout=rows"),
    ):
        with pytest.raises(UserError, match=key):
            read(frame)
    with pytest.raises(UserError, match="Did you mean unique_id"):
        read(sales, id="uniq_id")
    with pytest.raises(UserError, match=r"data\.target and data\.future"):
        read(sales, target="y", future="y")
    with pytest.raises(UserError, match="2 columns called a"):
        read("ds,a,a\n1,2,3\n2,3,4")


def test_other_columns_are_left_out_and_listed(read, sales):
    panel = read(sales.rename(columns={"unique_id": "shop"}).assign(price=1.5, promo=["yes", "no"] * 40))
    assert (panel.ids, panel.future, panel.past) == (("north", "south"), {}, {})
    assert "left out: price, promo" in str(panel.notes[0])


def test_several_targets_of_a_long_table_are_series_of_their_own(read, sales):
    panel = read(sales.assign(z=-sales.y, size=sales.index // 40), target=["y", "z"], static="size")
    assert (panel.ids, panel.static["size"].tolist()) == (("north/y", "north/z", "south/y", "south/z"), [0, 0, 1, 1])
    assert panel.target[0, 3] == -sales.y[40]


@pytest.mark.parametrize("wide", [False, True])
def test_series_aligned_at_their_ends_keep_their_dates(read, wide):
    frame = pd.DataFrame({"unique_id": list("aaabb"), "ds": [1, 2, 3, 7, 8], "y": [1, 2, 3, 7, 8.5]})
    panel = read(frame.pivot(index="ds", columns="unique_id", values="y").reset_index() if wide else frame, align="end")
    np.testing.assert_array_equal(panel.target.T, [[1, 2, 3], [NAN, 7, 8.5]])
    assert [panel.clock.label(3, series) for series in (0, 1)] == ["4", "9"]


def test_rows_of_unequal_length_with_a_static_column(read):
    panel = read("id,kind,t1,t2,t3\np,x,1,2,3\nq,z,4,5\n", layout="rows", align="end", static="kind")
    np.testing.assert_array_equal(panel.target.T, [[1, 2, 3], [NAN, 4, 5]])
    assert panel.static["kind=z"].tolist() == [0, 1]


def test_years_as_columns_with_a_total(read):
    panel = read("country,2019,2020,2021,2022,Total\nPeru,1,2,3,4,10\nChad,5,6,7,8,26\nTotal,6,8,10,12,36\n")
    assert (panel.ids, panel.target.shape, panel.clock.label(4)) == (("Peru", "Chad"), (4, 2), "2023-01-01")


def test_a_long_table_without_times_is_in_row_order(read):
    panel = read("unique_id,y\na,1\nb,5\na,2\na,3\nb,6\n")
    np.testing.assert_array_equal(panel.target.T, [[1, 2, 3], [NAN, 5, 6]])


def test_too_many_cells_are_refused(read, sales, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    assert read(sales).target.size == 80
    with pytest.raises(UserError, match="160 cells, and the limit is 100"):
        read(sales.assign(x=1), past="x")


@pytest.fixture
def rich(sales):
    day = sales.index % 40
    return sales.assign(price=sales.index * 1.5, fair=np.where(day % 9 == 0, "May", ""), region=sales.unique_id + "ern")


def test_covariates_of_each_role_and_kind(read, rich):
    panel = read(
        rich.assign(code=rich.index % 2), past=["price", "code"], future="fair", static="region", categorical="code"
    )
    np.testing.assert_array_equal(panel.past["price"].T.ravel(), rich.price)
    assert panel.past["code=1"][:3].tolist() == [[0], [1], [0]]
    assert np.flatnonzero(panel.future["fair=May"]).tolist() == [0, 9, 18, 27, 36]
    assert {name: values.tolist() for name, values in panel.static.items()} == {
        "region=northern": [1, 0],
        "region=southern": [0, 1],
    }
    with pytest.raises(UserError, match=r"(?s)line 3.*data\.past"):
        read(rich, static="price")


def test_future_values_come_from_a_file_or_from_rows_without_a_target(read, write, rich):
    later = rich.ds > "2024-02-02"
    keys = {"future": ["price", "fair"]}
    ahead = rich[later].drop(columns="y")
    apart = read(rich[~later], future_path=write(ahead[::-1], "future.csv"), **keys)
    np.testing.assert_array_equal(apart.future["price"].T.ravel(), rich.price)
    assert apart.rows == 33
    assert read(rich.assign(y=rich.y.mask(later)), **keys).fingerprint == apart.fingerprint
    assert Table(future=("price", "fair")).read_frame(rich[~later], future=ahead).fingerprint == apart.fingerprint
    with pytest.raises(UserError, match=r"data\.future to"):
        read(rich[~later], future_path=write(ahead, "future.csv"))
    with pytest.raises(UserError, match="no row after the end"):
        read(rich, future_path=write(ahead, "future.csv"), **keys)


def test_a_future_file_follows_the_historys_date_order_and_may_be_shared(read, write, rich):
    rich = rich.assign(ds=rich.ds.dt.strftime("%d/%m/%Y"))
    panel = read(rich, future="price", future_path=write("ds,price\n10/02/2024,7\n11/02/2024,8\n", "future.csv"))
    assert panel.future["price"][40:].tolist() == [[7, 7], [8, 8]]


def test_a_missing_future_step_names_series_time_and_column(read, write, rich):
    later = rich.ds > "2024-02-06"
    panel = read(rich[~later], future="price", future_path=write(rich[later].drop(78), "future.csv"))
    task = TaskSettings(horizon=3).resolve(panel)[0]
    with pytest.raises(UserError, match="price has no value for series south at 2024-02-08"):
        future_inputs_absent(panel, task)
    assert "no forecast.csv" in str(future_inputs_absent(read(rich[~later], future="price"), task))


def test_rows_whose_ids_have_an_empty_part(read):
    panel = read(
        "State,Country,Lat,1/22/20,1/23/20,1/24/20,1/25/20\n,Peru,-9.1,1,2,3,4\nOhio,US,40.4,5,6,7,8\n,US,37,1,1,1,1\n"
    )
    assert (panel.ids, panel.clock.label(0)) == (("/Peru", "Ohio/US", "/US"), "2020-01-22")


def test_a_left_out_column_that_may_be_the_id_gets_a_warning(read, sales):
    one_after_the_other = pd.DataFrame(
        {"shop": sales.unique_id, "day": pd.date_range("2024", periods=80), "y": sales.y}
    )
    assert "If shop tells series apart" in str(read(one_after_the_other).warnings[0])


def test_months_as_columns_get_a_warning(read):
    rows = "2020,1,2,3,4,5,6,7,8\n2021,9,8,7,6,5,4,3,2\n"
    assert "steps of one series" in str(read("Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug\n" + rows).warnings[0])
    assert not read("Year,Jan,Ute,Ida,Tom,Eva,Ben,Liv,Kim\n" + rows).warnings
