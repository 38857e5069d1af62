"""From an HDF5 file to a Sheet: a DataFrame that pandas saved, or a plain array.

pandas' own reader unpickles parts of every such file, which could run any code. This one does not.
"""

import pickletools
import zoneinfo
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from forecastlab.data.limits import check_bytes, check_file_cells
from forecastlab.data.table.detect.arrays import chosen_array, refuse_pickle, sheet_of_array
from forecastlab.data.table.detect.sheet import Sheet, sheet_of_frame
from forecastlab.errors import UserError

_LITERALS = ("UNICODE", "STRING", "INT", "LONG")
_LIST_MARKS = ("MARK", "LIST", "APPEND", "STOP", "TUPLE")


def read_hdf5(file: Path, wanted: str | None) -> Sheet:
    with h5py.File(file, "r") as store:
        shapes: dict[str, tuple[int, ...]] = {}
        _list_tables(store, shapes, file)
        node = store[chosen_array(shapes, wanted, file)]
        if isinstance(node, h5py.Dataset):
            return sheet_of_array(_values(node, file), file)
        try:
            return sheet_of_frame((_table_frame if "table" in node else _fixed_frame)(node, file), file.name)
        except KeyError:  # for each of these
            raise UserError(
                f"{file.name} holds a Series, or a table with periods, durations, categories or several levels of "
                "labels, which are not read from HDF5.",
                "Save it as Parquet.",
            ) from None


def _list_tables(store: h5py.File, shapes: dict[str, tuple[int, ...]], file: Path) -> None:
    """Links to other files are not followed."""

    def visit(name: str, node: Any) -> None:
        if any(name.startswith(f"{table}/") for table in shapes):
            return
        if isinstance(node, h5py.Dataset):
            shapes[name] = node.shape or ()
        elif "pandas_type" in node.attrs:
            shapes[name] = (len(node.get("axis1", node.get("table", ()))), len(node.get("axis0", ())))

    store.visititems(visit)


def _fixed_frame(group: h5py.Group, file: Path) -> pd.DataFrame:
    """pandas' default format: the labels of both axes, and a block of values for each type."""
    columns: dict[Any, pd.Index] = {}
    for number in range(group.attrs["nblocks"]):
        names, stored = _labels(group[f"block{number}_items"], file), group[f"block{number}_values"]
        block = _values(stored, file).reshape(len(stored), -1)
        kind, zone = _text(stored.attrs.get("value_type")), _zone(stored)
        columns |= {name: _decoded(block[:, at], kind, zone) for at, name in enumerate(names)}
    return pd.DataFrame(columns, index=_labels(group["axis1"], file))[_labels(group["axis0"], file)]


def _table_frame(group: h5py.Group, file: Path) -> pd.DataFrame:
    """format="table": one array of records, whose fields are described in pickles."""
    table, attributes = _values(group["table"], file), group["table"].attrs
    zoned, columns = _zoned_fields(group.attrs["info"]), dict[Any, pd.Index]()
    for field in (table.dtype.names or ())[1:]:
        if _text(attributes.get(f"{field}_meta")) == "category":
            raise KeyError(field)
        names, kind = _listed(attributes[f"{field}_kind"], file), _text(attributes[f"{field}_dtype"])
        block, zone = table[field].reshape(len(table), len(names)), "UTC" if field in zoned else ""
        columns |= {name: _decoded(block[:, at], kind, zone) for at, name in enumerate(names)}
    if _text(attributes["index_kind"]) == "integer" and "offsets" in _text(group.attrs["info"]):
        raise KeyError("index")  # periods, whose frequency is pickled
    index = _decoded(table["index"], _text(attributes["index_kind"]), "UTC" if "index" in zoned else "")
    _axis, *order = _listed(group.attrs["non_index_axes"], file)
    return pd.DataFrame(columns, index=index)[order]


def _values(dataset: h5py.Dataset, file: Path) -> np.ndarray:
    if dataset.dtype.hasobject:
        raise refuse_pickle(file, f"A column of text in {file.name}")
    if dataset.external or dataset.is_virtual:
        raise UserError(f"{file.name} keeps its values in other files.", "Save it as one file.")
    settings = dataset.id.get_create_plist()
    if not all(h5py.h5z.filter_avail(settings.get_filter(at)[0]) for at in range(settings.get_nfilters())):
        raise UserError(f"{file.name} is compressed in a way that is not read.", "Save it with complib='zlib'.")
    check_file_cells(dataset.size, file)
    check_bytes(dataset.size * dataset.dtype.itemsize, file)
    return np.asarray(dataset[()])


def _labels(dataset: h5py.Dataset, file: Path) -> pd.Index:
    if _text(dataset.attrs.get("index_class")) == "period":
        raise KeyError(dataset.name)
    return _decoded(_values(dataset, file), _text(dataset.attrs.get("kind")), _zone(dataset))


def _decoded(values: np.ndarray, kind: str, zone: str = "") -> pd.Index:
    if values.dtype.kind == "S":
        return pd.Index(np.char.decode(values, "utf-8"))
    if kind == "date":  # days, of which the first of January of the year 1 is number 1
        return pd.DatetimeIndex(np.datetime64("0000-12-31") + values.astype("timedelta64[D]"))
    if kind.startswith(("timedelta", "period")):
        raise KeyError(kind)
    if not kind.startswith("datetime64"):
        return pd.Index(values)
    unit = kind.partition("[")[2].partition(",")[0].rstrip("]") or "ns"
    times = pd.DatetimeIndex(values.astype(np.int64).view(f"datetime64[{unit}]"))
    zone = zone or ("UTC" if "," in kind else "")
    return times.tz_localize("UTC").tz_convert(zone) if zone else times


def _zone(dataset: h5py.Dataset) -> str:
    """Times with a zone are stored in UTC, and are left so if the zone is a pickled object."""
    zone = _text(dataset.attrs.get("tz"))
    if zone in ("", "N."):  # a pickled None
        return ""
    return zone if zone in zoneinfo.available_timezones() else "UTC"


def _text(attribute: Any) -> str:
    return attribute.decode("utf-8", "replace") if isinstance(attribute, bytes) else str(attribute or "")


def _steps(pickled: bytes) -> list[tuple[str, Any]]:
    """A pickle's instructions with their arguments, read as text and never run. A repeated value is spelt out."""
    steps: list[tuple[str, Any]] = []
    remembered = {}
    for step, argument, _ in pickletools.genops(bytes(pickled)):
        if step.name == "PUT":
            remembered[argument] = steps[-1]
        else:
            steps.append(remembered[argument] if step.name == "GET" else (step.name, argument))
    return steps


def _listed(pickled: bytes, file: Path) -> list[str | int]:
    """The names in a pickled list."""
    steps = _steps(pickled)
    if any(name not in (*_LITERALS, *_LIST_MARKS) for name, _ in steps):
        raise refuse_pickle(file, f"The list of columns in {file.name}")
    return [argument for name, argument in steps if name in _LITERALS]


def _zoned_fields(info: bytes) -> set[str]:
    """`info` is a pickled dict, which has a dict for each field, with a zone under `tz`."""
    steps, zoned, field = _steps(info), set(), ""
    for (_, argument), following, third in zip(steps, steps[1:], steps[2:], strict=False):
        if (following[0], third[0]) == ("MARK", "DICT"):
            field = argument
        elif argument == "tz" and following[0] != "NONE":
            zoned.add(field)
    return zoned
