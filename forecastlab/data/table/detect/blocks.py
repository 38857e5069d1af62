"""Split a file's cells into blocks: each a table with the titles above it and the remarks below it."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from forecastlab.data.table.detect.kinds import COMMENT, is_number, is_year, kind
from forecastlab.data.table.detect.sheet import Sheet, are_blank, cells_at, first_bytes

_JUDGED_COLUMNS = 40
_MOST_CANDIDATES = 1000  # more rows of words than that are the table's own
_MANY_ROWS = 5000
_MOST_DETAILS = 8  # lines such as `Start date,20240304` above a table's names
_LETTERS = r"A-Za-z\x{C0}-\x{1FFF}\x{3040}-\x{D7FF}"  # Unicode's own class takes milliseconds to compile
_FIGURE = rf"^[^{_LETTERS}]*\d([^{_LETTERS}]|[TZe])*[A-Za-z]?\s*$"  # a number, or a date in digits


def find_blocks(cells: Sheet) -> list[slice]:
    """Rows of `cells`. A row of names starts a new block where it is set apart from the values above, or repeats."""
    rows = _Rows(replace(cells, columns=cells.columns[:_JUDGED_COLUMNS]))
    starts = [0]
    known_names: list[list[str]] = []
    for row in rows.candidates():
        names = rows.cells.row(row)
        top = rows.top_of_heading(row)
        values_above = np.count_nonzero(rows.has_figures[starts[-1] : row if top is None else top])
        if names in known_names and top is None and values_above:
            starts.append(row)
        elif (top is not None or not known_names) and rows.holds_names(row):
            least = 1 if known_names else 2  # one line of figures above the first table is a detail of its export
            known_names.append(names)
            if top is not None and values_above >= least:
                starts.append(top)
    return [slice(start, stop) for start, stop in pairwise([*starts, len(cells)])]


class _Rows:
    """What is known of all rows at once, without a loop over them."""

    def __init__(self, cells: Sheet) -> None:
        self.cells = cells
        worded = _rows_without_figures(cells)
        self.has_figures = np.ones(len(cells), bool)
        self.has_figures[worded] = False
        filled = sum(~are_blank(cells_at(column, worded)) for column in cells.columns)
        self.is_gap = np.zeros(len(cells), bool)  # empty, or a title
        self.is_gap[worded[filled < 2]] = True

    def candidates(self) -> list[int]:
        """The rows of words, and those below a gap, since years and dates may be names too."""
        worded = ~self.has_figures & ~self.is_gap
        below_gap = np.r_[True, self.is_gap[:-1]] & ~self.is_gap
        for flags in (worded | below_gap, worded):
            if np.count_nonzero(flags) <= _MOST_CANDIDATES:
                return np.flatnonzero(flags).tolist()
        return []

    def top_of_heading(self, row: int) -> int | None:
        """The first of the titles and details above a row, or None if values adjoin it."""
        for above in range(row - 1, max(-1, row - _MOST_DETAILS), -1):
            if self.is_gap[above] or self._is_comment(above):
                while above and (not self.has_figures[above - 1] or self._is_comment(above - 1)):
                    above -= 1
                return above
            if self.has_figures[above] and not self._is_detail(above):
                return None
        return None

    def holds_names(self, row: int) -> bool:
        """Different words or times, above most figures of the next row that has any."""
        following = np.flatnonzero(self.has_figures[row + 1 : row + _MOST_DETAILS])
        if not len(following) or self._is_comment(row):
            return False
        pairs = zip(self.cells.row(row), self.cells.row(row + 1 + following[0]), strict=True)
        figures = [(name, below) for name, below in pairs if is_number(below) or kind(below) == "date"]
        if any(kind(name) == kind(below) == "date" for name, below in figures):
            return False
        words = {name for name, _ in figures if kind(name) == "text"}
        if not self.has_figures[row] and len(words) > len(figures) / 2:
            return True
        above_numbers = [name for name, below in figures if is_number(below) and name != below]
        dates = {name for name in above_numbers if kind(name) == "date"}
        years = [float(name) for name in above_numbers if is_year(name)]
        times = len(years) if set(np.diff(years)) in ({1}, {-1}) else len(dates)
        return times > max(2, len(above_numbers) / 2)

    def _is_comment(self, row: int) -> bool:
        return not self.has_figures[row] and bool(re.match(COMMENT, self.cells.cell(row, 0)))

    def _is_detail(self, row: int) -> bool:
        label, *others = self.cells.row(row)
        return kind(label) == "text" and not any(others[1:])


def _rows_without_figures(cells: Sheet) -> np.ndarray:
    rows = np.arange(len(cells))
    columns = list(cells.columns)
    if len(cells) > _MANY_ROWS:  # the first character of one column rules out nearly all, and much faster
        middle = cells.row(len(cells) // 2)
        telling = next((column for column, cell in zip(columns, middle, strict=True) if cell[:1].isdecimal()), None)
        if telling is not None:
            firsts = first_bytes(telling)
            rows = np.flatnonzero((firsts < ord("0")) | (firsts > ord("9")))
    for column in columns:
        rows = rows[~pc.match_substring_regex(cells_at(column, rows), _FIGURE).to_numpy()]
    return rows
