"""Tables with a series in each row, and a step in each column."""

import re

import numpy as np

from forecastlab.data.table.detect.column_roles import Roles, is_row_number
from forecastlab.data.table.detect.kinds import kind
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.detect.time_columns import STEP_NAMES
from forecastlab.errors import UserError

_YEAR_HEADING = re.compile(r"[XYF]?((?:1[6-9]|2[01])\d\d)(\.0)?", re.IGNORECASE)
_NO_STEP = re.compile(r"(?i)Y\d{4}[FN]|\d{4}-?W99")  # FAOSTAT's flags and notes; Eurostat's unknown week


def has_rows_layout(sheet: Sheet, settings: TableSettings) -> bool:
    if settings.layout:
        return settings.layout == "rows"
    if settings.time or settings.target:
        return False
    return _is_headed_by_dates(sheet) or _is_headed_by_years(sheet)


def _is_headed_by_dates(sheet: Sheet) -> bool:
    names = [name for name in sheet.names if name]
    return sum(kind(name) == "date" for name in names) > max(2, len(names) / 2)


def _is_headed_by_years(sheet: Sheet) -> bool:
    """Sensors may be numbered like years, so the rows must also have a label and no time of their own."""
    headings = map(_YEAR_HEADING.fullmatch, sheet.names)
    years = {column: int(heading[1]) for column, heading in enumerate(headings) if heading}
    apart = np.abs(np.diff(list(years.values())))
    if len(years) <= 3 or apart.min() == 0 or np.median(apart) != 1:
        return False
    leading = {0, *range(min(years))}
    return _has_text_at_either_end(sheet) and not any(_holds_times(sheet, column) for column in leading)


def _has_text_at_either_end(sheet: Sheet) -> bool:
    columns = range(len(sheet.names))
    return any(sheet.kind(column) == "text" for column in (*columns[:4], *columns[-4:]))


def _holds_times(sheet: Sheet, column: int) -> bool:
    return sheet.kind(column) == "date" or (sheet.kind(column) == "number" and column in sheet.called(*STEP_NAMES))


def assign_steps_and_ids(sheet: Sheet, roles: Roles, settings: TableSettings) -> None:
    for key in ("time", "target", "past", "future"):
        if getattr(settings, key):
            raise UserError(f"A table with a series in each row has no use for data.{key}.", "Check data.layout.")
    free = roles.free(sheet)
    if settings.id is None and _starts_with_row_numbers(sheet, free):
        free = free[1:]
    if headed := _headed_by_times(sheet, free, settings):
        roles.time = [column for column in free if headed[0] <= column <= headed[-1] and _is_step(sheet.names[column])]
    else:
        roles.time = _columns_of_numbers(sheet, free, roles, settings)
    if not roles.time:
        raise UserError(f"{sheet.source} has no columns of numbers.", "Check data.layout.")
    if settings.id is None:
        roles.id = _ids_beside_steps(sheet, free, roles.time)


def _starts_with_row_numbers(sheet: Sheet, free: list[int]) -> bool:
    return len(free) > 1 and is_row_number(sheet, free[0]) and sheet.kind(free[1]) == "text"


def _headed_by_times(sheet: Sheet, free: list[int], settings: TableSettings) -> list[int]:
    """The columns whose names are dates, or those whose names are numbers: whichever are more, and three at least."""
    names = {column: sheet.names[column] for column in free}
    if settings.time_format:
        dated = [column for column, name in names.items() if any(map(str.isdigit, name))]
    else:
        dated = [column for column, name in names.items() if kind(name) == "date"]
    numbered = [column for column, name in names.items() if name.isdecimal() or _YEAR_HEADING.fullmatch(name)]
    headed = max(dated, numbered, key=len)
    return headed if len(headed) > 2 else []


def _is_step(name: str) -> bool:
    """A total between two years is no step; a mistyped date is one, and is refused where it is read."""
    return bool(re.match(r"(?!total|sum).*\d", name.lower())) and not _NO_STEP.fullmatch(name)


def _columns_of_numbers(sheet: Sheet, free: list[int], roles: Roles, settings: TableSettings) -> list[int]:
    if settings.id is None and (sheet.header_line or sheet.kind(free[0]) != "number" or any(sheet.names)):
        free = free[1:]  # the first column holds the ids
    return [column for column in free if column not in roles.labels and sheet.kind(column) in ("number", "blank")]


def _ids_beside_steps(sheet: Sheet, free: list[int], steps: list[int]) -> list[int]:
    """As many of the columns before the steps, or else of the text after them, as tell the rows apart."""
    labels = [column for column in free if column < steps[0]]
    labels = labels or [column for column in free if column > steps[-1] and sheet.kind(column) == "text"]
    for count in range(1, len(labels)):
        if sheet.count_distinct(labels[:count]) == len(sheet):
            return labels[:count]
    return labels
