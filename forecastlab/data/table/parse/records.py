"""Every layout as one form: rows with a group, a timestamp and one value for each target column."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from forecastlab.data.table.advice import Choice, Unsettled
from forecastlab.data.table.detect.column_roles import Roles
from forecastlab.data.table.detect.kinds import is_year, kind
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.parse.ids import RowIds, read_ids, resolve_similar_ids
from forecastlab.data.table.parse.numbers import read_numbers
from forecastlab.data.table.parse.timestamps import Timestamps, in_timezone, read_timestamps
from forecastlab.errors import UserError


@dataclass(frozen=True, eq=False)
class Records:
    """Series `group * columns + column` is one target column of one group."""

    groups: RowIds
    timestamps: Timestamps
    values: np.ndarray  # [row, column]
    marked: np.ndarray  # [row, column]: holds a marker that data.missing lists
    names: list[str]  # [column]
    listed: list[str]  # the groups' ids in the file's order
    parts: dict[str, list[str]] = field(default_factory=dict)  # of the names, where they are made of several

    def ids(self, groups: list[str] | None = None) -> list[str]:
        groups = groups or self.groups.ids
        if groups == [""]:
            return self.names
        return groups if len(self.names) == 1 else [f"{group}/{name}" for group in groups for name in self.names]

    @property
    def id_columns(self) -> dict[str, list[str]]:
        repeated = {name: [text for text in texts for _ in self.names] for name, texts in self.groups.parts.items()}
        return self.parts | repeated


def read_records(sheet: Sheet, roles: Roles, settings: TableSettings) -> Records:
    if roles.layout == "rows":
        return _transposed(sheet, roles, settings)
    groups = read_ids(sheet, roles.id)
    if roles.time:
        timestamps = read_timestamps(sheet, roles.time, settings)
        groups = resolve_similar_ids(groups, timestamps.codes, settings.similar_ids, sheet)
    else:
        timestamps = _row_numbers(sheet, groups.codes, roles, settings)
    timestamps = in_timezone(timestamps, settings.timezone, groups.codes)
    names = [sheet.name(column) for column in roles.target]
    return Records(groups.ordered(), timestamps, *read_numbers(sheet, roles.target, settings), names, groups.ids)


def without_skipped_hours(sheet: Sheet, roles: Roles, settings: TableSettings) -> Sheet:
    """Grid operators list the hour that the clocks skip in spring, with no value."""
    if not settings.timezone or not roles.time or roles.layout == "rows":
        return sheet
    unremarked = replace(sheet, notes=[], warnings=[])
    rows = np.flatnonzero(np.isnan(read_numbers(unremarked, roles.target, settings)[0]).all(axis=1))
    if not len(rows) or not (times := read_timestamps(unremarked, roles.time, settings)).dated or times.values.tz:
        return sheet
    skipped = times.values.tz_localize(settings.timezone, np.ones(len(times.values), bool), "NaT").isna()
    skipped &= times.values != times.values.normalize()  # a day is there even if its midnight is not
    return sheet.take(np.delete(np.arange(len(sheet)), rows[skipped[times.codes[rows]]]))


def _row_numbers(sheet: Sheet, groups: np.ndarray, roles: Roles, settings: TableSettings) -> Timestamps:
    """Without a time column, a series' rows are its steps."""
    codes = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    if not roles.id and settings.empty_rows != "skip":
        lines = sheet.lines.to_numpy()
        if settings.empty_rows == "gap" or sheet.header_line is None:
            codes = lines - lines[0]
        elif (skips := np.flatnonzero(np.diff(lines) > 1)).size:
            raise Unsettled(
                f"The row after {sheet.where(skips[0])} is empty. With no time column, that may be a missing step.",
                choices=[Choice("empty_rows", "gap", "if it is one"), Choice("empty_rows", "skip")],
            )
    return Timestamps(codes, pd.Index(np.arange(codes.max() + 1)), sheet)


def _transposed(sheet: Sheet, roles: Roles, settings: TableSettings) -> Records:
    """The layout `rows`: the header holds the times, and each row becomes a target column."""
    if roles.id:
        series = read_ids(sheet, roles.id, blank_parts=True)
    else:
        series = RowIds(np.arange(len(sheet)), [str(n + 1) for n in range(len(sheet))])
    repeated = series.codes != np.arange(len(sheet))
    if repeated.any():
        row = int(repeated.argmax())
        raise UserError(
            f"The series {series.ids[series.codes[row]]} has a second row, in {sheet.where(row)}.",
            "Give each series one row, or add to data.id the column that tells them apart.",
        )
    labels = [sheet.names[column] for column in roles.time]
    numbers = pd.Index(roles.time) + 1
    if all(re.fullmatch(r"(?i)[XYF]?\d{4}(\.0)?", label) for label in labels):
        labels = [label.upper().lstrip("XYF")[:4] for label in labels]
    name = "year" if all(map(is_year, labels)) and len(labels) < 500 else "names"
    header = Sheet(sheet.source, [name], [pa.chunked_array([labels])], numbers, unit="the header's column")
    header.notes = sheet.notes
    steps = np.arange(len(labels))
    timestamps = Timestamps(steps, pd.Index(steps), header)
    if settings.time_format or kind(labels[0]) == "date" or all(label.isdecimal() for label in labels):
        timestamps = in_timezone(read_timestamps(header, [0], settings), settings.timezone, np.zeros_like(steps))
    values, marked = read_numbers(sheet, roles.time, settings)
    whole = read_ids(header, [])
    return Records(whole, timestamps, values.T, marked.T, series.ids, whole.ids, series.parts)
