"""Tables whose time runs both down and across, such as a row for each year and a column for each month."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecastlab.data.table.detect.kinds import TIME_PARTS, is_year, kind
from forecastlab.data.table.detect.months import month_number, quarter_number
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet, is_text
from forecastlab.messages.base import Names
from forecastlab.messages.data import ColumnsStacked


class _Crossing(NamedTuple):
    down: int  # the column with one part of the time
    across: list[int]  # the columns whose names are the other part
    names_first: bool  # in a time as it is written, such as `2020 Jan`


def stacked(sheet: Sheet, settings: TableSettings) -> Sheet:
    """With a row for each step, if it is such a table and the settings do not say how to read it."""
    if settings.layout or settings.time is not None or settings.target or not (crossing := _crossing(sheet)):
        return sheet
    if _has_own_time(sheet, crossing, settings):
        return sheet
    down, across, _ = crossing
    kept, dropped = _other_columns(sheet, crossing, settings)
    sheet.notes.append(ColumnsStacked(sheet.listing(across, 3), sheet.name(down), Names.of(map(sheet.name, dropped))))

    rows, place = np.divmod(np.arange(len(sheet) * len(across)), len(across))
    names = [sheet.names[column] for column in kept]
    columns = [sheet.columns[column].take(rows) for column in kept]
    times = _joined_times(sheet, crossing, rows, place)
    values = _end_to_end(sheet, across).take(place * len(sheet) + rows)
    return replace(sheet, names=[*names, "ds", "y"], columns=[*columns, times, values], lines=sheet.lines[rows])


def _has_own_time(sheet: Sheet, crossing: _Crossing, settings: TableSettings) -> bool:
    """Where the rows do, the columns are sensors, flags or questions."""
    covariates = sheet.called(*(settings.past or ()), *(settings.future or ()))
    dated = [column for column in range(crossing.across[0]) if sheet.kind(column) == "date"]
    years = sheet.called(*TIME_PARTS["year"]) if crossing.names_first else []
    return bool(covariates or {*dated, *years} - {crossing.down} or sheet.called("q5"))


def _other_columns(sheet: Sheet, crossing: _Crossing, settings: TableSettings) -> tuple[list[int], list[int]]:
    """Those that are kept as labels, and those that are dropped, such as a year's total or mean."""
    named = sheet.called(*(settings.id or ()), *(settings.static or ()), *(settings.hierarchy or ()))
    kept, dropped = [], []
    for column in range(len(sheet.names)):
        if column == crossing.down or column in crossing.across:
            continue
        if column in named or sheet.kind(column) == "text":
            kept.append(column)
        elif sheet.kind(column) != "blank":
            dropped.append(column)
    return kept, dropped


def _joined_times(sheet: Sheet, crossing: _Crossing, rows: np.ndarray, place: np.ndarray) -> pa.ChunkedArray:
    labels = pa.array([sheet.names[column] for column in crossing.across], pa.large_string()).take(place)
    parts = [pc.utf8_trim_whitespace(sheet.text(crossing.down)).take(rows), labels]
    parts = [pc.replace_substring_regex(part, r"^(\d{4})\.0$", r"\1") for part in parts]
    if crossing.names_first:
        parts.reverse()
    return pc.binary_join_element_wise(*parts, pa.scalar(" ", pa.large_string()))


def _end_to_end(sheet: Sheet, columns: list[int]) -> pa.ChunkedArray:
    as_text = any(is_text(sheet.columns[column]) for column in columns)
    cells = [sheet.text(column) if as_text else sheet.columns[column].cast(pa.float64()) for column in columns]
    return pa.chunked_array([chunk for column in cells for chunk in column.chunks])


def _crossing(sheet: Sheet) -> _Crossing | None:
    if len(sheet.names) > 1500:
        return None
    columns = range(len(sheet.names))
    candidates = [*sheet.called(*TIME_PARTS["year"]), *columns[:6]]

    def holding(test: Callable[[list[str]], bool]) -> int | None:
        """The first column whose cells pass."""
        return next((at for at in candidates if test(sheet.factors(at)[1])), None)

    if across := _whole_year(sheet.names):
        down = holding(lambda texts: all(map(is_year, texts)))
        return None if down is None or down in across else _Crossing(down, across, False)
    if len(years := [column for column in columns if is_year(sheet.names[column])]) > 1:
        down = holding(lambda texts: len(_whole_year(texts)) == len(texts))
        return None if down is None else _Crossing(down, years, True)
    hours = [column for column in columns if kind(sheet.names[column]) == "clock"]
    minutes = [
        60 * int(hour) + int(minute[:2]) for hour, minute, *_ in (sheet.names[column].split(":") for column in hours)
    ]
    if len(hours) > 3 and (np.diff(minutes) > 0).all():
        down = next((column for column in candidates if sheet.kind(column) == "date"), None)
        return None if down is None else _Crossing(down, hours, False)
    return None


def _whole_year(names: list[str]) -> list[int]:
    """The places of all twelve months, or all four quarters, if they are in order. A fiscal year's are not."""
    months = {at: month for at, name in enumerate(names) if (month := month_number(name))}
    quarters = {at: quarter for at, name in enumerate(names) if (quarter := quarter_number(name))}
    for parts, count in ((months, 12), (quarters, 4)):
        if [*range(1, count + 1)] in (list(parts.values()), list(parts.values())[::-1]):
            return list(parts)
    return []
