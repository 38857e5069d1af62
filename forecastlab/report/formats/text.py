"""Tables as CSV, Markdown and terminal text. In each, a user's text stays text."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from forecastlab.data.outlook.forecast_table import spreadsheet_safe
from forecastlab.report.formats.sheets import TEXT_COLUMNS, Best, Rows, headings_of

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is no markup


def write_csv(path: Path, table: pd.DataFrame) -> None:
    spreadsheet_safe(table).to_csv(path, index=False, lineterminator="\n")


def markdown(rows: Rows, bold: bool = False) -> str:
    """With `bold`, the best cells are marked."""

    def shown(cell: str) -> str:
        return f"**{markdown_text(cell)}**" if bold and isinstance(cell, Best) else markdown_text(cell)

    return _table(rows, "pipe", shown)


def markdown_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text).replace("&", "&amp;").replace("<", "&lt;")


def terminal(rows: Rows) -> str:
    return _table(rows, "simple", str)


def _table(rows: Rows, style: str, shown: Callable[[str], str]) -> str:
    headings = headings_of(rows)
    lines = [headings, *([row.get(heading, "") for heading in headings] for row in rows)]
    header, *cells = ([" ".join(shown(cell).split()) for cell in line] for line in lines)
    sides = ["left" if heading in TEXT_COLUMNS else "right" for heading in headings]
    return tabulate(cells, header, style, disable_numparse=True, colalign=sides)
