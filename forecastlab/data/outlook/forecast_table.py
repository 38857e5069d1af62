"""Forecasts as tables with the user's ids and dates."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.hierarchy import Level
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.messages.base import some
from forecastlab.support.files import atomically

QUANTILE_COLUMN = re.compile(r"q(0\.\d+|[\d.]+e-\d+)")
_FORMULA = r"(?='*(\s*[=+\-@]|[\t\r]))"  # where a spreadsheet would start to calculate, or did before an apostrophe


def quantile_column(level: float) -> str:
    return f"q{level}"


def forecast_table(
    panel: Panel, task: Task, origins: np.ndarray, forecast: Forecast, keep: np.ndarray, cutoff: bool = False
) -> pd.DataFrame:
    """A row for each cell that `keep` [origin, step, series] marks, ordered by series, origin and step."""
    series, at, step = np.nonzero(np.broadcast_to(keep, forecast.mean.shape).transpose(2, 0, 1))
    first = origins[at] + np.broadcast_to(panel.clock.offsets, panel.series)[series]
    table = {"unique_id": pd.Index(panel.ids, dtype="str")[series], "ds": panel.clock.stamps(first + step)}
    if cutoff:
        table["cutoff"] = panel.clock.stamps(first - 1)
    table["mean"] = forecast.mean[at, step, series]
    if forecast.quantiles is not None:
        for index, level in enumerate(forecast.levels or task.quantiles):
            table[quantile_column(level)] = forecast.quantiles[at, step, series, index]
    for name, parts in panel.id_columns.items():
        table.setdefault(name, pd.Index(parts, dtype="str")[series])
    return pd.DataFrame(table)


def totals_table(
    panel: Panel, task: Task, by_level: dict[Level, Forecast], cells: np.ndarray, ended: np.ndarray
) -> pd.DataFrame:
    """`level`, the grouping columns, and then as forecast.csv, from the panel's end.

    `cells` [step, series] are those that are forecast. Where series have `ended`, a last column names them.
    """
    clock, tables = replace(panel.clock, offsets=panel.clock.offsets[:1]), []
    for level, totals in by_level.items():
        layout = Panel(np.zeros((0, level.totals)), tuple(map(str, range(level.totals))), clock)
        listed = level.sum(cells) > 0
        table = forecast_table(layout, task, np.array([panel.rows]), totals, listed).drop(columns="unique_id")
        labels = {name: level.labels.get(name, [""] * level.totals) for name in panel.hierarchy or {}}
        by_row = {name: np.repeat(texts, listed.sum(axis=0)) for name, texts in labels.items()}
        table = pd.concat([pd.DataFrame({"level": level.name} | by_row, table.index, dtype="str"), table], axis=1)
        if ended.any():
            lacking = pd.Series(np.array(panel.ids, object)[ended]).groupby(level.codes[ended]).agg(some)
            names = lacking.reindex(range(level.totals), fill_value="").to_numpy()
            table["lacks"] = pd.array(np.repeat(names, listed.sum(axis=0)), dtype="str")
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def paths_table(forecast: pd.DataFrame, paths: np.ndarray, cells: np.ndarray) -> pd.DataFrame:
    """The rows of a `forecast` table of those cells [step, series], once for each of the paths [path, step, series]."""
    rows = np.tile(np.arange(len(forecast)), len(paths))
    table = forecast[["unique_id", "ds"]].take(rows).reset_index(drop=True)
    table.insert(0, "path", np.arange(len(paths)).repeat(len(forecast)))
    return table.assign(y=paths.swapaxes(1, 2)[:, cells.T].ravel())


def with_dates(table: pd.DataFrame, clock: Clock) -> pd.DataFrame:
    """Of a table that was read from a file: with `ds` as the clock labels its steps, and not as text."""
    stamps = table["ds"]
    if clock.dated:
        stamps = pd.to_datetime(stamps, format="ISO8601", utc=bool(clock.timezone))
        stamps = stamps.dt.tz_convert(clock.timezone) if clock.timezone else stamps
    return table.assign(ds=stamps.astype(clock.stamps(np.zeros(1)).dtype))


def steps_ahead(table: pd.DataFrame, panel: Panel, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """Each [row] of a forecast from the panel's end, `with_dates`: its series and its step.

    The series is -1 where the panel lacks it, or the row's time is not one of the coming steps.
    """
    ids, clock = pd.Index(panel.ids), panel.clock
    series = ids.get_indexer(table["unique_id"])
    first, end = panel.rows + clock.first_step, panel.rows + int(clock.offsets.max()) + horizon
    steps, found = clock.locate(pd.Index(table["ds"]), first, end)
    step = steps - panel.rows - clock.offsets[series % len(clock.offsets)]
    return np.where(found & (step >= 0) & (step < horizon), series, -1), step.clip(0, horizon - 1)


def by_step(table: pd.DataFrame, columns: Sequence[str], panel: Panel, horizon: int) -> Columns:
    """Those columns of a forecast from the panel's end, each [step, series], with NaN where it has no row."""
    series, step = steps_ahead(with_dates(table[["unique_id", "ds"]], panel.clock), panel, horizon)
    arrays, known = {column: np.full((horizon, panel.series), np.nan) for column in columns}, series >= 0
    for column, values in arrays.items():
        values[step[known], series[known]] = table[column][known]
    return arrays


def is_text(cells: pd.Series) -> bool:
    """pandas 2 keeps text as objects, and pandas 3 in a type of its own."""
    return pd.api.types.infer_dtype(cells) == "string"


def spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before each text that a spreadsheet would take for a formula."""
    return _replaced(table, f"^{_FORMULA}", "'")


def as_typed(table: pd.DataFrame) -> pd.DataFrame:
    """The inverse of `spreadsheet_safe`."""
    return _replaced(table, f"^'{_FORMULA}", "")


def _replaced(table: pd.DataFrame, pattern: str, text: str) -> pd.DataFrame:
    columns = {}
    for name, cells in table.items():
        if is_text(cells) and name != "ds":
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
            columns[name] = distinct.str.replace(pattern, text, regex=True)[codes]
    return table.assign(**columns).rename(columns=lambda name: re.sub(pattern, text, name))


def write_forecast_table(path: Path, table: pd.DataFrame) -> None:
    """As `to_csv` writes it, but Arrow turns the numbers into text, which is ten times as fast."""
    with atomically(path) as scratch, scratch.open("wb") as file:
        file.write(table[:0].to_csv(index=False, lineterminator="\n").encode())
        columns = [_as_text(column) for _, column in table.items()]
        for part in chunks(len(table), 1):
            lines = compute.binary_join_element_wise(*(column[part] for column in columns), ",")
            text = compute.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
            file.writelines([text.as_buffer(), b"\n"])


def _as_text(column: pd.Series) -> pa.Array:
    """Each distinct value is turned into text once."""
    if column.dtype.kind == "f":
        encoded = pa.array(column.to_numpy(), from_pandas=True).dictionary_encode()
        text = compute.cast(encoded.dictionary, pa.string())
        whole = compute.utf8_is_digit(compute.utf8_ltrim(text, "-"))
        # Whole numbers keep a ".0", so that readers take the column as floats.
        text = compute.if_else(whole, compute.binary_join_element_wise(text, ".0", ""), text)
        return text.take(encoded.indices).fill_null("")
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    cells = pd.Series(distinct.astype("str")).mask(distinct.isna(), "")
    quoted = cells.mask(cells.str.contains('[,"\r\n]'), '"' + cells.str.replace('"', '""') + '"')
    return pa.array(quoted.tolist(), pa.string()).take(codes)
