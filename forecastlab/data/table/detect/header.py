"""Find a table among the first lines of a file: its row of names and its first row of values."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from forecastlab.data.table.detect.kinds import (
    SUMMARY,
    TIME_NAMES,
    Kind,
    folded,
    is_number,
    is_year,
    kind,
    usual_kind,
    without_flag,
)

_JUDGED_COLUMNS = 60
_FIGURE = re.compile(r"(?<![\w^/-])(?!1,?000\b|000)\d|^-\d")
_BASE_YEAR = re.compile(r"\d[-\d/]* ?= ?100")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_KNOWN_NAMES = (*TIME_NAMES, "timeperiod", "yyyy", "uniqueid", "source", "from")


@dataclass(frozen=True)
class Header:
    row: int | None  # of the names, counted from 0
    body: int  # the first row of values
    ambiguous: bool = False  # the names might be values
    names: list[str] | None = None  # where they are joined from several rows
    joined: tuple[int, ...] = ()  # those rows

    @property
    def rows(self) -> tuple[int | None, ...]:
        return (self.row, *self.joined)


class _FirstRows:
    """The first rows of a file, and the kind of cell that each column usually holds further down."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.rows = rows
        self.filled = [index for index, row in enumerate(rows) if any(row)]
        lower = [rows[index] for index in self.filled[len(self.filled) // 3 :]]
        self.used = [column for column in range(len(rows[0])) if any(row[column] for row in lower)][:_JUDGED_COLUMNS]
        sample = lower[1:] or lower  # in a short file the first of them may be the names
        self.usual = {column: usual_kind(row[column] for row in sample) for column in self.used}
        # The kind that tells a row of values from one of names.
        self.value_kind: Kind = "date" if "date" in self.usual.values() else "number"

    @cached_property
    def first(self) -> int:
        """The first row that is too full for a title."""
        return next(filter(self.is_full, self.filled), self.filled[0])

    @cached_property
    def body(self) -> int:
        """The first of two consecutive rows of values, because one line of export details may look like values."""
        for index, following in zip(self.filled, self.filled[1:], strict=False):
            if index >= self.first and self.holds_values(index) and self.holds_values(following):
                return index
        return self.filled[-1]

    @cached_property
    def above_numbers(self) -> list[str]:
        """The first row's cells in the columns of numbers."""
        return [without_flag(cell) for cell in self.cells(self.first, "number")]

    def cells(self, index: int, usual: Kind) -> list[str]:
        """Those of a row in the columns that usually hold this kind."""
        return [self.rows[index][column] for column in self.used if self.usual[column] == usual]

    def is_full(self, index: int) -> bool:
        row, used = self.rows[index], self.used
        count = sum(bool(row[column]) for column in used)
        lacks_only_the_first = count == len(used) - 1 > 0 and not row[used[0]]
        return count > 0.6 * len(used) or lacks_only_the_first or self._names_all_numbers(row) or self.has_times(index)

    def has_times(self, index: int) -> bool:
        """Above all columns of numbers. Those of flags between them have no names."""
        cells = self.cells(index, "number")
        return len(set(cells)) > 2 and all(kind(cell) == "date" or is_year(cell) for cell in cells)

    def _names_all_numbers(self, row: list[str]) -> bool:
        """Statistics offices give no names to the year and the month in front, nor to the flags beside the values."""
        values = [column for column in self.used[2:] if self.usual[column] == "number"]
        unnamed_labels = not any(row[column] for column in self.used[:2])
        return unnamed_labels and bool(values) and all(kind(row[column]) == "text" for column in values)

    def holds_values(self, index: int) -> bool:
        cells = self.cells(index, self.value_kind)
        return "date" in map(kind, cells) if self.value_kind == "date" else any(map(is_number, cells))

    def holds_names(self, index: int) -> bool:
        worded = (kind(self.rows[index][column]) not in ("blank", self.usual[column]) for column in self.used)
        mistyped_date = any(map(_FIGURE.match, self.cells(index, "date")))
        is_total = any(map(SUMMARY.fullmatch, self.cells(index, "date"))) and self._has_numbers(index)
        return self.is_full(index) and not self.holds_values(index) and any(worded) and not (mistyped_date or is_total)

    def holds_only_figures(self, index: int) -> bool:
        """As a detail such as `Decimals,4` does."""
        kinds = set(map(kind, self.cells(index, "number")))
        return (
            bool(kinds)
            and "text" not in kinds
            and not self.has_known_name(index)
            and len(set(self.cells(index, "number"))) == 1
        )

    def _has_numbers(self, index: int) -> bool:
        return "number" in map(kind, self.cells(index, "number")) and not self.has_known_name(index)

    def has_known_name(self, index: int) -> bool:
        names = self.distinct_names(index)
        return len(names) >= len(self.used) and not names.isdisjoint(_KNOWN_NAMES)

    def distinct_names(self, index: int) -> set[str]:
        return {folded(cell) for cell in self.rows[index] if cell}


def find_header(rows: list[list[str]]) -> Header:
    """`rows` are of one width, and not all empty. The first rule that recognises them decides."""
    rules = (
        _span_of_years_above_months,
        _times_across,
        _only_text,
        _names_above_values,
        _first_row_of_dated_values,
        _words_above_numbers,
        _whole_numbers_as_names,
    )
    head = _FirstRows(rows)
    for rule in rules:
        if header := rule(head):
            return _below_axis_title(header, rows)
    return Header(None, head.first)


def _below_axis_title(header: Header, rows: list[list[str]]) -> Header:
    """Eurostat names the rows' labels on a row of their own, as in `GEO (Labels)`."""
    cells = list(filter(None, rows[header.body])) if header.body < len(rows) else []
    is_title = bool(cells) and all(cell.endswith(("(Labels)", "(Codes)")) for cell in cells)
    return replace(header, body=header.body + 1) if is_title else header


def _span_of_years_above_months(head: _FirstRows) -> Header | None:
    """Climate indices give their first and last year in place of names, and then twelve values for each year."""
    if len(head.filled) < 2 or len(head.rows[0]) < 13:
        return None
    span, below = (list(filter(None, head.rows[index])) for index in head.filled[:2])
    if len(span) != 2 or not all(map(is_year, span)) or len(below) != 13 or below[0] != span[0]:
        return None
    names = ["year", *_MONTHS, *[""] * (len(head.rows[0]) - 13)]
    return Header(head.filled[0], head.filled[1], names=names)


def _times_across(head: _FirstRows) -> Header | None:
    """Most names are dates, and no column holds any. A row of units may follow."""
    dates = sum(kind(cell) == "date" for cell in head.rows[head.first])
    if head.value_kind == "date" or (
        dates <= max(2, len(head.used) / 2) and not (dates and head.has_times(head.first))
    ):
        return None
    below = head.rows[min(head.first + 1, len(head.rows) - 1)]
    has_units = not below[head.used[0]] and all(kind(cell) in ("blank", "text") for cell in below)
    return Header(head.first, head.first + (2 if has_units else 1))


def _only_text(head: _FirstRows) -> Header | None:
    """Nothing tells names from values, so the first row is taken for the names."""
    return None if head.value_kind in head.usual.values() else Header(head.first, head.first + 1)


def _names_above_values(head: _FirstRows) -> Header | None:
    """The usual table, perhaps with titles above its names and units below them."""
    worded = [index for index in head.filled if index < head.body and head.holds_names(index)]
    if not worded:
        return None
    likeliest = max(worded, key=lambda index: (head.has_known_name(index), index))
    block = _consecutive_around(likeliest, worded)
    in_words = [index for index in block if not head.holds_only_figures(index)] or list(block)
    row = max(in_words, key=lambda index: (head.has_known_name(index), len(head.distinct_names(index))))
    return _with_names_told_apart(head.rows, Header(row, _below_units_and_details(head, row)), block[0], head.used)


def _first_row_of_dated_values(head: _FirstRows) -> Header | None:
    return Header(None, head.first) if "date" in map(kind, head.cells(head.first, "date")) else None


def _words_above_numbers(head: _FirstRows) -> Header | None:
    """Such as `Total` among years."""
    if any(kind(cell) in ("text", "date") for cell in head.above_numbers):
        return Header(head.first, head.first + 1)
    return None


def _whole_numbers_as_names(head: _FirstRows) -> Header | None:
    """Such as sensor ids or years. They might be values, unless they count up or are unlike those below."""
    cells = head.above_numbers
    given = list(filter(None, cells))
    if len(cells) < 2 or len(set(cells)) < len(cells) or not all(map(str.isdecimal, given)):
        return None
    numbers = list(map(int, given))
    below = [cell for index in range(head.first + 1, len(head.rows)) for cell in head.cells(index, "number") if cell]
    count_up = len(numbers) > 3 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    unlike = not all(map(str.isdecimal, below)) or min(numbers) > 3 * max(map(int, below), default=0)
    return Header(head.first, head.first + 1, ambiguous=not (count_up or unlike))


def _consecutive_around(index: int, among: list[int]) -> range:
    first = last = index
    while first - 1 in among:
        first -= 1
    while last + 1 in among:
        last += 1
    return range(first, last + 1)


def _below_units_and_details(head: _FirstRows, names_row: int) -> int:
    start = names_row + 1
    for index in (index for index in head.filled if names_row < index < head.body):
        if _holds_units(head.rows[index], head.usual) or _holds_details(head.rows[index], head.usual):
            start = index + 1
        elif not re.fullmatch(r"\D+", "".join(head.cells(index, "date"))):  # it may be a detail, if more follow
            break
    return start


def _with_names_told_apart(rows: list[list[str]], header: Header, top: int, used: list[int]) -> Header:
    """Names that repeat are joined with those of the rows around them, as for a price and a ticker."""
    assert header.row is not None
    levels, own = [index for index in range(top, header.body) if any(rows[index])], rows[header.row]
    names, joined = list(own), []
    if _repeats(own) and top and sum(map(bool, rows[top - 1])) > 1:  # merged cells leave that row too empty for names
        levels.insert(0, top - 1)
    # pandas writes the name of the index on a row of its own, below several rows of names.
    if len(levels) > 2 and rows[levels[-1]][used[0]] and not any(rows[levels[-1]][used[0] + 1 :]):
        joined.append(levels.pop())
        names[used[0]] = rows[joined[0]][used[0]]
    if _repeats(own):
        filled = [_spread(rows[index]) if index < header.row else rows[index] for index in levels]
        whole = _joined(names, filled, used[0] + 1)
        if not _repeats(whole):
            names, joined = whole, [*joined, *levels]
    return replace(header, names=names, joined=tuple(joined))


def _joined(names: list[str], levels: list[list[str]], first: int) -> list[str]:
    """From the column `first` on, each name becomes the column's cells on all levels, such as `Close/AAA`."""
    joined = list(names)
    for column in range(first, len(names)):
        if names[column]:
            joined[column] = "/".join(row[column] for row in levels if row[column])
    return joined


def _spread(cells: list[str]) -> list[str]:
    """With each empty one holding the last before it."""
    spread = cells[:1]
    for cell in cells[1:]:
        spread.append(cell or spread[-1])
    return spread


def _repeats(names: list[str]) -> bool:
    given = list(filter(None, names))
    return len(set(given)) < len(given)


def _holds_units(row: list[str], usual: dict[int, Kind]) -> bool:
    """Words above the numbers, such as kWh or m3. `about 12` is a value, and is refused where it is read."""
    cells = [_BASE_YEAR.sub("index", row[column]) for column in usual if usual[column] in ("number", "date")]
    return any(kind(cell) == "text" for cell in cells) and not any(_FIGURE.search(cell) for cell in cells)


def _holds_details(row: list[str], usual: dict[int, Kind]) -> bool:
    """A remark such as `Release date,17-01-2024` where times and numbers belong, or the columns' numbers."""
    cells = [row[column] for column in usual]
    if len(cells) > 2 and [cell.strip("()") for cell in cells] == [str(at + 1) for at in range(len(cells))]:
        return True
    if len(cells) > 2 and all(re.fullmatch(r"\d+[sdn]", cell) for cell in cells):  # widths and types, as in RDB files
        return True
    worded = next(iter(usual.values())) in ("date", "number") and re.fullmatch(r"\D+", cells[0])
    return bool(worded) and all(kind(cell) != "number" for cell in cells)
