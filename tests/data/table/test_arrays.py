"""NumPy's and HDF5's files, as the traffic data sets are published."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import sparse

from forecastlab.data import limits
from forecastlab.data.table.source import Table
from forecastlab.errors import UserError

HDF5 = Path(__file__).with_name("hdf5")  # make.py there wrote the files
FLOWS = np.random.default_rng(0).uniform(1, 99, size=(30, 12, 3)).astype(np.float32)
SPEEDS = np.arange(18.0).reshape(6, 3) + 0.5


def load(path, **settings):
    return Table(path=str(path), **settings).load()


def in_order(panel, values, ids):
    return values[:, [panel.ids.index(str(name)) for name in ids]]


def test_the_first_feature_is_the_target_and_series_are_numbered_as_in_the_edge_list(tmp_path):
    np.savez(tmp_path / "PEMS.npz", data=FLOWS)
    (tmp_path / "distance.csv").write_text("from,to,cost\n9,10,310.6\n2,11,55.0\n")
    settings = {"edges": str(tmp_path / "distance.csv"), "start": "2018-01-01", "freq": "5min", "past": ("feature2",)}
    panel = load(tmp_path / "PEMS.npz", **settings)
    np.testing.assert_array_equal(in_order(panel, panel.target, range(12)), FLOWS[..., 0])
    np.testing.assert_array_equal(in_order(panel, panel.past["feature2"], range(12)), FLOWS[..., 2])
    edges = {(panel.ids[a], panel.ids[b]) for a, b in zip(panel.graph.source, panel.graph.target, strict=True)}
    assert edges == {("9", "10"), ("2", "11")} and str(panel.clock.label(1)).startswith("2018-01-01 00:05")
    other = load(tmp_path / "PEMS.npz", target=("feature1",))
    np.testing.assert_array_equal(in_order(other, other.target, range(12)), FLOWS[..., 1])


def as_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["group/values"] = values


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npz", lambda path, values: np.savez_compressed(path, values[..., None], np.arange(3))),
        ("a.npy", np.save),
        ("a.H5", as_hdf5),
    ],
)
def test_an_array_of_one_feature_is_a_wide_table_even_if_a_series_counts_up(tmp_path, name, save):
    values = FLOWS[..., 0].copy()
    values[:, 0], values[3, 4] = np.arange(30), np.nan
    save(tmp_path / name, values)
    panel = load(tmp_path / name)
    np.testing.assert_array_equal(in_order(panel, panel.target, range(12)), values)


@pytest.mark.parametrize("save", [np.savez, lambda path, matrix: sparse.save_npz(path, sparse.csr_array(matrix))])
@pytest.mark.parametrize("features", [1, 3])
def test_an_adjacency_matrix_follows_the_series_order(tmp_path, save, features):
    np.save(tmp_path / "flows.npy", FLOWS[..., :features])
    matrix = np.zeros((12, 12))
    matrix[2, 10] = 0.5
    save(tmp_path / "adjacency.npz", matrix)
    panel = load(tmp_path / "flows.npy", edges=str(tmp_path / "adjacency.npz"))
    assert (panel.ids[panel.graph.source[0]], panel.ids[panel.graph.target[0]], *panel.graph.weight) == ("2", "10", 0.5)


@pytest.mark.parametrize("table", [None, "zoned", "/tables/wide", "tables/zoned", "tables/long"])
def test_a_dataframe_in_hdf5(table):
    zone = "America/Los_Angeles" if table == "tables/zoned" else None
    panel = load(HDF5 / ("several.h5" if table else "one.h5"), sheet=table, timezone=zone)
    np.testing.assert_array_equal(in_order(panel, panel.target, ["773869", "767541", "é"]), SPEEDS)
    assert str(panel.clock.label(5)).startswith("2012-03-01 00:25")
    assert panel.clock.timezone == ("America/Los_Angeles" if "zoned" in str(table) else None)


def test_columns_of_several_types_keep_their_names():
    panel = load(HDF5 / "several.h5", sheet="whole")
    np.testing.assert_array_equal(in_order(panel, panel.target, [400001, 400017, 400030]), SPEEDS - [0, 0.5, 0])


def test_a_marker_of_missing_values_applies_to_numbers():
    assert np.isnan(load(HDF5 / "one.h5", missing=("4.5",)).target).sum() == 1


def test_an_index_of_dates_places_the_rows():
    panel = load(HDF5 / "several.h5", sheet="days")  # stored newest first
    np.testing.assert_array_equal(in_order(panel, panel.target, ["773869", "767541", "é"]), SPEEDS)
    assert str(panel.clock.label(5)).startswith("2012-03-06")


class Marker:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_pickle_is_ever_opened(tmp_path):
    marker = Marker(tmp_path / "unpickled")
    np.savez(tmp_path / "objects.npz", data=np.array([[marker]], object))
    (tmp_path / "adj_mx.pkl").write_bytes(pickle.dumps(marker))
    (tmp_path / "copy.h5").write_bytes((HDF5 / "several.h5").read_bytes())
    with h5py.File(tmp_path / "copy.h5", "r+") as file:
        file["whole/axis1"].attrs["freq"] = np.bytes_(pickle.dumps(marker, 0))
        file["tables/wide/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(marker, 0))
        del file["zoned/block0_values"]  # pandas stores text as one pickle, in a row of varying length
        text = file.create_dataset("zoned/block0_values", (1,), h5py.vlen_dtype(np.uint8))
        text[0] = np.frombuffer(pickle.dumps(marker), np.uint8)
    assert load(tmp_path / "copy.h5", sheet="whole").rows == 6
    for name, table in [("objects.npz", None), ("adj_mx.pkl", None), ("copy.h5", "zoned"), ("copy.h5", "tables/wide")]:
        with pytest.raises(UserError, match="is pickled"):
            load(tmp_path / name, sheet=table)
    assert not marker.path.exists()


def test_what_cannot_be_read_is_named(tmp_path, monkeypatch):
    np.savez(tmp_path / "train.npz", x=np.zeros((5, 12, 3, 2)), y=np.zeros((5, 12, 3, 2)))
    for name in ("cut.npz", "cut.h5", "cut.npy"):
        (tmp_path / name).write_bytes((tmp_path / "train.npz").read_bytes()[:90])
    cases = [
        (tmp_path / "train.npz", None, r"several arrays(.|\n)*x \[5, 12, 3, 2\]"),
        (tmp_path / "train.npz", "x", "not cut into windows"),
        (HDF5 / "several.h5", "speed", "no array speed"),
        (HDF5 / "several.h5", "series", "a Series"),
        (HDF5 / "several.h5", "periods", "periods"),
        (HDF5 / "several.h5", "tables/periods", "periods"),
        *((tmp_path / name, None, "cannot be read") for name in ("cut.npz", "cut.h5", "cut.npy")),
    ]
    for path, table, message in cases:
        with pytest.raises(UserError, match=message):
            load(path, sheet=table)
    monkeypatch.setattr(limits, "MAX_CELLS", 10)
    for path in (tmp_path / "train.npz", HDF5 / "one.h5"):
        with pytest.raises(UserError, match="the limit is 10"):
            load(path)
