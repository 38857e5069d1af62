"""Tables as CSV, Markdown, LaTeX and terminal text. In each, a user's text stays text."""

import re
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from forecastlab.data.forecast_table import spreadsheet_safe
from forecastlab.report.sheets import TEXT_COLUMNS, Rows

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is no markup


def write_csv(path: Path, table: pd.DataFrame) -> None:
    spreadsheet_safe(table).to_csv(path, index=False, lineterminator="\n")


def markdown(rows: Rows) -> str:
    def escaped(cell: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", cell).replace("&", "&amp;").replace("<", "&lt;")

    return _table([{heading: escaped(cell) for heading, cell in row.items()} for row in rows], "pipe")


def latex(rows: Rows) -> str:
    return _table(rows, "latex_booktabs").replace("±", r"$\pm$")


def terminal(rows: Rows) -> str:
    return _table(rows, "simple")


def _table(rows: Rows, style: str) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    cells = [[" ".join(row.get(heading, "").split()) for heading in headings] for row in rows]
    sides = ["left" if heading in TEXT_COLUMNS else "right" for heading in headings]
    return tabulate(cells, headings, style, disable_numparse=True, colalign=sides)
