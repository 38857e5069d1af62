"""From NumPy's files to a Sheet. Nothing is unpickled, since that could run any code."""

import zipfile
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from forecastlab.data.limits import check_bytes, check_file_cells
from forecastlab.data.table.detect.kinds import folded
from forecastlab.data.table.detect.sheet import Sheet, sheet_of_frame
from forecastlab.errors import UserError
from forecastlab.messages.base import some
from forecastlab.messages.data import ArrayRead


def read_numpy(file: Path, wanted: str | None) -> Sheet:
    """A .npy file, or one array of a .npz file; or the sparse matrix that SciPy saved in one."""
    if file.suffix.lower() == ".npy":
        with file.open("rb") as stream:
            _shape(stream, file)
            stream.seek(0)
            return sheet_of_array(_numbers(stream, file), file)
    with zipfile.ZipFile(file) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), file)
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        shapes = {name.removesuffix(".npy"): _shape(archive.open(name), file) for name in names}
        if {"format", "shape", "data"} <= set(shapes):
            from scipy import sparse

            check_file_cells(prod(_numbers(archive.open("shape.npy"), file).tolist()), file)
            return sheet_of_array(sparse.load_npz(file).toarray(), file)
        return sheet_of_array(_numbers(archive.open(f"{chosen_array(shapes, wanted, file)}.npy"), file), file)


def chosen_array(shapes: Mapping[str, tuple[int, ...]], wanted: str | None, file: Path) -> str:
    """The one that data.sheet names; or the one called `data`, or the only one that can be a table."""
    found = [name for name in shapes if folded(name) == folded((wanted or "data").strip("/"))]
    if not found and not wanted:
        found = [name for name, shape in shapes.items() if len(shape) > 1] or list(shapes)
    if not shapes:
        raise UserError(f"{file.name} holds no array.", "Give an array [time, series] or [time, series, feature].")
    if len(found) != 1:
        problem = f"has no array {wanted}" if wanted else "holds several arrays"
        listed = [f"{name} {list(shape)}" for name, shape in shapes.items()]
        raise UserError(f"{file.name} {problem}.", f"Set data.sheet to one of {some(listed)}.")
    return found[0]


def sheet_of_array(values: np.ndarray, file: Path) -> Sheet:
    """Series are named by their position from 0. With several features the table is long, and the first is `y`."""
    if values.dtype.kind not in "fiub" or not 1 <= values.ndim <= 3:
        raise UserError(
            f"{file.name} holds an array of {values.dtype} with the shape {list(values.shape)}.",
            "Give numbers as [time, series] or [time, series, feature], not cut into windows.",
        )
    steps, series, features = (*values.shape, 1, 1)[:3]
    values = values.astype(np.float64)
    if features == 1:
        frame = pd.DataFrame(values.reshape(steps, series))
    else:
        names = ["y", *(f"feature{index}" for index in range(1, features))]
        frame = pd.DataFrame(values.swapaxes(0, 1).reshape(-1, features), columns=names)
        frame.insert(0, "unique_id", np.repeat(np.arange(series), steps))
    sheet = sheet_of_frame(frame, file.name)
    sheet.notes.append(ArrayRead(file.name, steps, series, features))
    return sheet


def refuse_pickle(file: Path, what: str) -> UserError:
    return UserError(
        f"{what} is pickled, and opening a pickle could run any code.",
        f"If you trust {file.name}, open it yourself and save it as CSV or Parquet.",
    )


def _numbers(stream: IO[bytes], file: Path) -> np.ndarray:
    try:
        return npy.read_array(stream, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" in str(error):
            raise refuse_pickle(file, f"The array in {file.name}") from None
        raise


def _shape(stream: IO[bytes], file: Path) -> tuple[int, ...]:
    """From an array's header, before any memory is taken for it."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    check_file_cells(prod(shape), file)
    check_bytes(prod(shape) * dtype.itemsize, file)
    return shape
