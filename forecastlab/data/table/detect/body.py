"""A table's body: its like rows, without the totals among them and the remarks below them."""

import re
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecastlab.data.table.detect.kinds import (
    COMMENT,
    SUBTOTAL,
    SUMMARY,
    TOTAL,
    is_number,
    is_year,
    kind,
    without_flag,
)
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.detect.time_columns import STEP_NAMES, holds_months
from forecastlab.messages.base import Names
from forecastlab.messages.data import FooterSkipped, TotalRowsSkipped

_JUDGED_COLUMNS = 12
_LONGEST_FOOTER = 500
_REMARK = re.compile(r"(sources?|notes?|footnotes?|quelle|fuente|fonte) ?:|©|```|____|https?://", re.IGNORECASE)


def body_of(sheet: Sheet) -> Sheet:
    """A row that is unlike the others, and no total or remark either, stays. It is refused where it is read."""
    sheet = sheet.without_empty_rows()
    if len(sheet) < 3:
        return sheet
    end = _Table(sheet).end()
    if end < len(sheet):
        first = next(filter(None, sheet.row(end)), "")
        sheet.notes.append(FooterSkipped(sheet.source, sheet.unit, int(sheet.lines[end]), first[:40]))
        sheet = sheet.take(slice(end))
    totals = _Table(sheet).total_rows()
    if not totals:
        return sheet
    sheet.notes.append(TotalRowsSkipped(sheet.source, sheet.unit, Names.of(sheet.lines[totals])))
    return sheet.take(np.delete(np.arange(len(sheet)), totals))


class _Table:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.judged = range(min(len(sheet.columns), _JUDGED_COLUMNS))
        self.dates = [column for column in self.judged if sheet.kind(column) == "date"]

    @cached_property
    def times(self) -> list[int]:
        """The columns in which a word cannot name a series."""
        sheet = self.sheet
        if self.dates:
            return self.dates[:1]
        named = sheet.called(*STEP_NAMES)
        numbers = [column for column in self.judged if sheet.kind(column) == "number"]
        years = [0] if 0 in numbers and is_year(sheet.cell(len(sheet) // 2, 0)) else []
        counted = [column for column in numbers if column in named or column in years]
        return counted + [column for column in self.judged if holds_months(sheet, column)]

    def end(self) -> int:
        """The footer starts with the first total or remark below the last like row."""
        count = len(self.sheet)
        limit = max(2, count - _LONGEST_FOOTER)
        unlike = next((row + 1 for row in range(count - 1, limit - 1, -1) if self._is_like_the_others(row)), limit)
        return next(filter(self._starts_a_footer, range(unlike, count)), count)

    def total_rows(self) -> list[int]:
        """Those with a word such as `Total` for their time, or with no time and such a word or a sum elsewhere."""
        sheet, totals = self.sheet, set()
        for column in self.times:
            codes, texts = sheet.factors(column)
            are_stamps = pc.match_substring_regex(pa.array(texts, pa.large_string()), r"^\d.*\dZ?$")
            worded = pc.indices_nonzero(pc.invert(are_stamps)).to_pylist()
            if labels := [code for code in worded if SUMMARY.fullmatch(texts[code])]:
                totals.update(np.flatnonzero(np.isin(codes, labels)).tolist())
            blanks = [code for code in worded if not any(map(str.isalnum, texts[code]))]
            if blanks and column == self.times[-1]:
                untimed = np.flatnonzero(np.isin(codes, blanks))[:_LONGEST_FOOTER].tolist()
                totals.update(row for row in untimed if self._is_untimed_total(row))
        return sorted(totals) if len(totals) <= len(sheet) / 2 else []

    def _cells(self, row: int) -> dict[int, str]:
        return {column: cell for column, cell in enumerate(self.sheet.row(row)) if kind(cell) != "blank"}

    def _is_like_the_others(self, row: int) -> bool:
        if self.dates:
            times = [without_flag(self.sheet.cell(row, column)) for column in self.dates]
            return any(kind(time) == "date" or is_year(time) for time in times)
        cells = self._cells(row)
        if not cells or self._is_total(row, cells) or self._is_remark(cells):
            return False
        return len(self.sheet.columns) == 1 or self._has_values(cells)

    def _has_values(self, cells: dict[int, str]) -> bool:
        """After the first cell, which may be a footnote's number. Alone, it is a value if it is a number."""
        later = list(cells.values())[1:] or list(cells.values())
        return any(is_number(cell) or re.fullmatch(r"\W?[\d.,]+\w?", cell) for cell in later)

    def _starts_a_footer(self, row: int) -> bool:
        cells = self._cells(row)
        if not cells:
            return False
        if self._is_total(row, cells) or self._is_remark(cells):
            return True
        set_apart = self.sheet.lines[row] > self.sheet.lines[row - 1] + 1
        has_sentence = any(re.search(r"[^\W\d]{2} \w+ \w", cell) for cell in cells.values())
        return set_apart and not self._has_values(cells) and (bool(self.times) or has_sentence)

    def _is_total(self, row: int, cells: dict[int, str]) -> bool:
        column, first = next(iter(cells.items()))
        if column in self.times[:1]:
            return bool(SUMMARY.fullmatch(first))
        if not TOTAL.fullmatch(first):
            return False
        labels = self.sheet.columns[column]
        return pc.sum(pc.equal(labels, labels[row])).as_py() == 1  # else it is the id of a series

    def _is_remark(self, cells: dict[int, str]) -> bool:
        column, first = next(iter(cells.items()))
        width = len(self.sheet.columns)
        if len(cells) == 2 and width > 4 and len(first) < 3:  # a footnote after its number or letter
            return max(cells) == 1 and bool(re.search(r"[^\W\d]{4}", cells[1])) and self.sheet.kind(2) == "number"
        if kind(first) != "text":  # as the marker of missing values that follows a table of years
            return len(cells) == 1 and width > 4 and column in self.times[:1] and first.startswith("-9")
        if _REMARK.match(first):
            return True
        if self.times and column > self.times[0] and not self._has_values(cells):
            return len(first.split()) > 3
        if column in self.times[:1] and not self._has_values(cells):
            return not first[0].isdigit() or bool(re.search(r"[^\W\d]{4}", first))
        if column in self.times[:1]:
            return bool(re.search(r"^\D+:( |$)", first))
        return len(cells) == 1 < width and bool(re.search(f" |:$|^{COMMENT}", first))

    def _is_untimed_total(self, row: int) -> bool:
        cells = self._cells(row)
        if any(map(SUBTOTAL.fullmatch, cells.values())):
            return True
        if row not in (0, len(self.sheet) - 1) or any(kind(cell) == "text" for cell in cells.values()):
            return False
        return any(self._is_sum_of_the_others(row, column) for column in list(cells)[:_JUDGED_COLUMNS])

    def _is_sum_of_the_others(self, row: int, column: int) -> bool:
        plain = pc.replace_substring(self.sheet.text(column), ",", "").to_pandas()
        values = pd.to_numeric(plain, errors="coerce").to_numpy(float)
        return bool(np.count_nonzero(values > 0) > 3 and np.isclose(2 * values[row], np.nansum(values), rtol=1e-4))
