"""A table of forecasts made elsewhere, in the cross-validation format: unique_id, ds, cutoff, a column a model."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecastlab.data.forecast import Forecast
from forecastlab.data.outlook.forecast_table import as_typed, quantile_column
from forecastlab.data.panel import Panel
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.parse.ids import read_ids
from forecastlab.data.table.parse.numbers import read_numbers
from forecastlab.data.table.parse.timestamps import read_timestamps
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.messages.data import ActualsDiffer

_NOT_A_MODEL = re.compile(r"|unique_id|ds|cutoff|split|y|index|unnamed: \d+|q0\.\d+|.*-(lo-[\d.]+|hi-[\d.]+|median)")


@dataclass(frozen=True, eq=False)
class ForecastTable:
    """The rows of a sheet that fall on a panel's series and a task's steps."""

    sheet: Sheet
    rows: np.ndarray  # [cell]: in the sheet
    origin: np.ndarray  # [cell]
    step: np.ndarray  # [cell]
    series: np.ndarray  # [cell]
    values: np.ndarray  # [cell, the point forecast and then any quantiles]
    horizon: int
    width: int

    @staticmethod
    def of(sheet: Sheet, column: str | None, panel: Panel, task: Task) -> "ForecastTable":
        sheet = sheet.without_empty_rows()
        required = ("ds", "cutoff") if panel.series == 1 else ("unique_id", "ds", "cutoff")
        for name in required:
            if not sheet.called(name) or not len(sheet):
                raise _error_with_export_hint(f"{sheet.source} has no column {name} with values.")
        point = _point_column(sheet, column)
        ids = read_ids(sheet, sheet.called("unique_id")[:1])
        if panel.series == len(ids.ids) == 1:  # a single series needs no matching id
            series = np.zeros(len(sheet), int)
        else:
            series = _positions(ids.ids, panel)[ids.codes]
        target, on_step = _steps(sheet, "ds", panel, task)
        cutoff, on_origin = _steps(sheet, "cutoff", panel, task)
        origin = cutoff + 1 - np.broadcast_to(panel.clock.offsets, panel.series)[series]
        step = target - cutoff - 1
        known = on_step & on_origin & (series >= 0)
        too_early = known & (step < 0)
        if too_early.any():
            row = int(too_early.argmax())
            raise UserError(
                f"In {sheet.where(row)}, ds is not after cutoff.",
                "cutoff is the last row that the model read, and ds one of the steps after it.",
            )
        rows = np.flatnonzero(known & (step < task.horizon) & (origin > 0))
        cell = (origin[rows] * task.horizon + step[rows]) * panel.series + series[rows]
        repeated = pd.Index(cell).duplicated()
        if repeated.any():
            row = rows[repeated.argmax()]
            raise UserError(f"The unique_id, ds and cutoff of {sheet.where(row)} occur twice.", "Keep one of the rows.")
        values = read_numbers(sheet, [point, *_quantile_columns(sheet, point, task.quantiles)], TableSettings())[0][
            rows
        ]
        return ForecastTable(sheet, rows, origin[rows], step[rows], series[rows], values, task.horizon, panel.series)

    def at(self, origins: np.ndarray) -> Forecast:
        """NaN in the cells that the table lacks."""
        place = pd.Index(origins).get_indexer(self.origin)
        used = place >= 0
        cells = np.full((len(origins), self.horizon, self.width, self.values.shape[1]), np.nan)
        cells[place[used], self.step[used], self.series[used]] = self.values[used]
        cells[np.isnan(cells).any(axis=-1), 1:] = np.nan
        return Forecast(cells[..., 0], cells[..., 1:] if cells.shape[-1] > 1 else None)

    def touches(self, panel: Panel, task: Task, split: str) -> bool:
        origins = task.origins(panel, split)
        return bool((~np.isnan(self.at(origins).mean + task.actuals(panel, split, origins))).any())

    def check_covers(self, panel: Panel, task: Task, split: str) -> None:
        origins = task.origins(panel, split)
        scored = ~np.isnan(task.actuals(panel, split, origins))
        absent = scored & np.isnan(self.at(origins).mean)
        if absent.any():
            at, step, series = np.unravel_index(absent.argmax(), absent.shape)
            raise _error_with_export_hint(
                f"{self.sheet.source} misses {absent.sum():,} of the {scored.sum():,} cells of the {split} split, "
                f"such as unique_id {panel.ids[series]}, ds {panel.clock.label(origins[at] + step, int(series))}, "
                f"cutoff {panel.clock.label(origins[at] - 1, int(series))}.",
                "Add them, or match the table with task.horizon, task.stride and task.validation_end.",
            )

    def disagreement(self, panel: Panel) -> ActualsDiffer | None:
        """A warning where the table's own actuals are not the data's: its dates or units probably differ."""
        inside = self.origin + self.step < panel.rows
        if not self.sheet.called("y") or not inside.any():
            return None
        theirs = read_numbers(self.sheet, self.sheet.called("y")[:1], TableSettings())[0][self.rows[inside], 0]
        ours = panel.target[(self.origin + self.step)[inside], self.series[inside]]
        differ = abs(theirs - ours) > 1e-3 * np.nanmean(abs(panel.target))
        if not differ.any():
            return None
        first = differ.argmax()
        return ActualsDiffer(
            count=int(differ.sum()),
            in_table=float(theirs[first]),
            in_data=float(ours[first]),
            source=self.sheet.source,
            unit=self.sheet.unit,
            line=int(self.sheet.lines[self.rows[inside][first]]),
        )


def _positions(ids: list[str], panel: Panel) -> np.ndarray:
    """Among the panel's, or -1. Our own CSV export has an apostrophe before an id that looks like a formula."""
    known, unmarked = pd.Index(panel.ids), as_typed(pd.DataFrame({"id": ids}, dtype="str"))["id"]
    positions = known.get_indexer(unmarked)
    return np.where(positions >= 0, positions, known.get_indexer(ids))


def _error_with_export_hint(cause: str, remedy: str = "") -> UserError:
    return UserError(
        cause,
        f"{remedy} python -m forecastlab.export RUN_FOLDER FILE writes a table with every row that is needed.".lstrip(),
    )


def _point_column(sheet: Sheet, column: str | None) -> int:
    if column is not None:
        found = sheet.find([column], "model.column")[0]
        if found in sheet.called("y", "ds", "cutoff", "unique_id"):
            raise UserError(f"The column {column} holds no forecasts.", "Set model.column to a model's column.")
        return found
    models = [c for c, name in enumerate(sheet.names) if not _NOT_A_MODEL.fullmatch(name.lower())]
    models = sheet.called("mean") or [column for column in models if sheet.kind(column) == "number"]
    if len(models) != 1:
        raise UserError(
            f"{sheet.source} has {len(models)} columns of forecasts.",
            f"Set model.column to one of: {sheet.listing(models or None, 20)}.",
        )
    return models[0]


def _quantile_columns(sheet: Sheet, point: int, levels: tuple[float, ...]) -> list[int]:
    """Those of all the levels, or none: `q0.1` beside `mean`, or `NAME-lo-80` and `NAME-hi-80` beside `NAME`."""
    model, columns = sheet.name(point), []
    for level in levels:
        names = [quantile_column(level)] if model == "mean" else []
        width = round(abs(200 * level - 100), 6)
        side = "lo" if level < 0.5 else "hi"
        if width:
            names += [f"{model}-{side}-{width:g}", f"{model}-{side}-{width}"]
        else:
            names += [f"{model}-median", model]
        columns += sheet.called(*names)[:1]
    return columns if len(columns) == len(levels) and set(columns) != {point} else []


def _steps(sheet: Sheet, name: str, panel: Panel, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """[row]: the step, and whether the time is one."""
    clock = panel.clock
    try:
        timestamps = read_timestamps(
            sheet, sheet.called(name)[:1], TableSettings(time_format=None if clock.dated else "steps")
        )
    except UserError as error:
        raise UserError(error.cause, f"Write times as the data's, such as {clock.label(0)}.") from None
    if timestamps.dated != clock.dated:
        raise _error_with_export_hint(f"{sheet.quote(0, sheet.called(name)[0])}, unlike the data's {clock.label(0)}.")
    stamps = timestamps.values if clock.timezone else timestamps.local
    steps, found = clock.locate(stamps, int(clock.offsets.min()), int(clock.offsets.max()) + task.test_end)
    return steps[timestamps.codes], found[timestamps.codes]
