"""Tables as an Excel workbook, in which a user's text stays text."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

MOST_ROWS = 1_048_575  # of a sheet, below its header
_MARK = b"Written by forecastlab"  # the archive's comment, which no program keeps when it saves the workbook again
_FIRST_DATE = pd.Timestamp("1900-03-01")  # Excel counts earlier ones wrongly, or not at all


def write_workbook(path: Path, sheets: dict[str, pd.DataFrame]) -> None:
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
    with xlsxwriter.Workbook(path, options) as book:
        bold = book.add_format({"bold": True})
        day, moment = (book.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        for name, table in sheets.items():
            sheet, columns = book.add_worksheet(name), []
            sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell))  # else {=...} is a formula
            for place, (heading, cells) in enumerate(table.items()):
                values, form, width = _cells(cells), None, 12
                if values.dtype.kind == "M":
                    form, width = (day, 12) if (values == values.dt.normalize()).all() else (moment, 20)
                elif values.dtype.kind not in "fiub":
                    width = max((len(str(value)) for value in values.dropna().unique()), default=0) + 2
                sheet.set_column(place, place, min(max(width, len(str(heading)) + 4), 50), form)
                columns.append(values.astype(object).where(values.notna() & (values != ""), None).tolist())
            sheet.write_row(0, 0, list(map(str, table.columns)), bold)
            for row, cells in enumerate(zip(*columns, strict=True), 1):
                sheet.write_row(row, 0, cells)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(table), len(columns) - 1)
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = _MARK


def is_untouched(path: Path) -> bool:
    """True for a workbook of ours that nobody has saved since."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _MARK
    except (OSError, zipfile.BadZipFile):
        return False


def _cells(column: pd.Series) -> pd.Series:
    """Excel has no zones and no infinity."""
    if column.dtype.kind == "M" and (column.dt.tz or (column < _FIRST_DATE).any()):
        return column.astype("str").where(column.notna())
    return column.replace([np.inf, -np.inf], np.nan) if column.dtype.kind == "f" else column
