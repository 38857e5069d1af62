"""Rows with more values than their table has names."""

import re
from itertools import pairwise

from forecastlab.data.table.detect.kinds import TIME_PARTS, is_year
from forecastlab.data.table.detect.sheet import Sheet, are_blank
from forecastlab.data.table.detect.time_columns import STEP_NAMES
from forecastlab.errors import UserError
from forecastlab.messages.data import ColumnsWithoutNames

_JUDGED_ROWS = 100


def check_unnamed_values(sheet: Sheet) -> None:
    """They are last columns without names, unless a value may have been split or the names may belong further right."""
    if not sheet.header_line or sheet.cells_in_line is None or sheet.header_line > len(sheet.cells_in_line):
        return
    named = max(sheet.cells_in_line[sheet.header_line - 1], *(at + 1 for at, name in enumerate(sheet.names) if name), 0)
    filled = {column: ~are_blank(sheet.columns[column]) for column in range(named, len(sheet.columns))}
    filled = {column: rows for column, rows in filled.items() if rows.any()}
    if not filled:
        return
    in_every_row = all(rows.all() for rows in filled.values())
    if not in_every_row or not _time_is_under_its_name(sheet) or _may_be_split(sheet):
        row = min(int(rows.argmax()) for rows in filled.values())
        raise UserError(
            f"There are more values in {sheet.where(row)} than names in line {sheet.header_line}.",
            "Put values that hold the separator in quotes, or give each column a name.",
        )
    sheet.warnings.append(ColumnsWithoutNames(sheet.source, sheet.header_line, sheet.listing(list(filled))))


def _time_is_under_its_name(sheet: Sheet) -> bool:
    return any(sheet.kind(column) == "date" or is_year(sheet.cell(0, column)) for column in sheet.called(*STEP_NAMES))


def _may_be_split(sheet: Sheet) -> bool:
    """As are `Smith, Ann`, `1,234.5` and `12,5` without quotes, or a date and its time of day between spaces."""
    times = sheet.called(*(name for names in TIME_PARTS.values() for name in names))
    rows = [sheet.row(row) for row in range(min(len(sheet), _JUDGED_ROWS))]
    has_points = any(re.fullmatch(r"-?\d+\.\d+", cell) for row in rows for cell in row)
    number = r"\W*\d{1,3},\d{3}(\.\d+)?\W*" if has_points else r"\W*\d+,\d+\W*"
    for left, right in pairwise(range(len(sheet.columns))):
        if (sheet.kind(left), sheet.kind(right)) in (("text", "text"), ("date", "clock")):
            return True
        if left not in times and all(re.fullmatch(number, f"{row[left]},{row[right]}") for row in rows):
            return sheet.separator in (",", " ")
    return False
