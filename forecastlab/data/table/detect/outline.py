"""Labels that stand only in the first row that they hold for, as in a printed table or a pivot table."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from forecastlab.data.table.detect.kinds import is_year, without_flag
from forecastlab.data.table.detect.sheet import Sheet, is_text, joint_codes
from forecastlab.data.table.detect.steps import MOST_LABELS
from forecastlab.data.table.detect.time_columns import holds_months, is_month_or_quarter
from forecastlab.messages.data import LabelsFilledDown

_JUDGED_COLUMNS = 4
_JUDGED_ROWS = 14  # more than a year of months


def filled_down(sheet: Sheet) -> Sheet:
    """The first rule that gives a column's labels for all rows decides. A row that gets none is a heading."""
    rules = (
        _years_beside_months,
        _years_among_months,
        _ids_beside_times,
    )
    for column in range(min(len(sheet.columns) - 1, _JUDGED_COLUMNS)):
        for rule in rules:
            if (labels := rule(sheet, column)) is not None:
                sheet.notes.append(LabelsFilledDown(sheet.name(column)))
                columns = list(sheet.columns)
                columns[column] = pa.chunked_array([pa.array(labels, pa.large_string())])
                sheet = replace(sheet, columns=columns).take(np.flatnonzero(labels != ""))
                break
    return sheet


def _years_beside_months(sheet: Sheet, column: int) -> np.ndarray | None:
    if not is_year(without_flag(sheet.cell(0, column))) or not _has_early_blank(sheet, column):
        return None
    years = (is_year(without_flag(text)) for text in sheet.factors(column)[1] if text)
    parts = sheet.factors(column + 1)[1]
    numbered = len(parts) <= 53 and all(re.fullmatch(r"[A-Za-z]?\d\d?(\.0)?", text) for text in parts)
    if not all(years) or not (numbered or holds_months(sheet, column + 1)):
        return None
    return _spread_if_it_tells_rows_apart(sheet, column, column + 1)


def _years_among_months(sheet: Sheet, column: int) -> np.ndarray | None:
    """Such as `2021 Jan`, `Feb`, `Mar`; or `2021` on a row of its own above them."""
    if not is_text(sheet.columns[column]) or len(sheet) > MOST_LABELS or not _year_and_part(sheet.cell(0, column))[0]:
        return None
    codes, texts = sheet.factors(column)
    years, parts = zip(*map(_year_and_part, texts), strict=True)
    if all(years) or not all(map(is_month_or_quarter, filter(None, parts))) or "" in texts:
        return None
    within = np.array(parts, object)[codes]
    return np.where(within == "", "", _spread(codes, list(years)) + " " + within)


def _ids_beside_times(sheet: Sheet, column: int) -> np.ndarray | None:
    if not sheet.cell(0, column) or not _has_early_blank(sheet, column) or sheet.kind(column + 1) != "date":
        return None
    codes, texts = sheet.factors(column)
    each_once = np.count_nonzero(codes != texts.index("")) == len(texts) - 1
    if not each_once or sheet.count_distinct([column + 1]) > 0.75 * len(sheet):
        return None
    return _spread_if_it_tells_rows_apart(sheet, column, column + 1)


def _year_and_part(text: str) -> tuple[str, str]:
    if is_year(text):
        return text[:4], ""
    found = re.fullmatch(r"(\d{4})[-: ]+(.+)|(.+?)[- ]+(\d{4})", text)
    return (found[1] or found[4], found[2] or found[3]) if found else ("", text)


def _has_early_blank(sheet: Sheet, column: int) -> bool:
    return any(not sheet.cell(row, column) for row in range(min(len(sheet), _JUDGED_ROWS)))


def _spread_if_it_tells_rows_apart(sheet: Sheet, column: int, within: int) -> np.ndarray | None:
    """A time that came twice under one label would show that a label is missing."""
    codes, texts = sheet.factors(column)
    labelled = np.cumsum(np.array(list(map(bool, texts)))[codes])
    if joint_codes([labelled, sheet.factors(within)[0]]).max() + 1 < len(sheet):
        return None
    return _spread(codes, texts)


def _spread(codes: np.ndarray, texts: list[str]) -> np.ndarray:
    labels = np.array(texts, object)[codes]
    return labels[np.maximum.accumulate(np.where(labels != "", np.arange(len(codes)), 0))]
