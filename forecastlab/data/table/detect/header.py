"""Find a table among the first lines of a file: its separator, its row of names and its first row of values."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, replace

from forecastlab.data.table.detect.kinds import TIME_NAMES, Kind, folded, kind, usual_kind, without_flag

_JUDGED_COLUMNS = 60
_FIGURE = re.compile(r"(?<![\w^/-])(?!1,?000\b|000)\d|^-\d")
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


def find_separator(lines: list[str]) -> str | None:
    """The mark that splits most lines equally, or None for a single column."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    if stated := re.fullmatch(r'"?sep=(.)"?', lines[0].rstrip("\r\n")):
        return stated[1]
    scores: dict[str, int] = {}
    for mark in "\t;|, ":
        stripped = (line.strip() if mark == " " else line for line in lines)
        widths = [len(row) for row in csv.reader(stripped, delimiter=mark, skipinitialspace=True)]
        counts = Counter(width for width in widths if width > 1)
        if not counts:
            continue
        width, count = counts.most_common(1)[0]
        if widths[0] == 1 and all(re.fullmatch(r"-?[\d.]+(,\d+)?\s*", line) for line in lines[1:]):
            continue  # one name above numbers with decimal commas
        if mark == " " and (scores or not widths[0] == width == widths[-1]):
            # Spaces also occur inside values. They count below a title only if the table is plainly lined up by them.
            lined_up = sum(bool(re.search(r"\d {2,}[-\d].* {2,}[-\d]", line)) for line in lines)
            if max(scores.values(), default=0) > len(lines) / 4 or lined_up < len(lines) / 2:
                continue
        scores[mark] = count
    return max(scores, key=scores.__getitem__, default=None)


def find_header(rows: list[list[str]]) -> Header:
    """`rows` are of one width, and not all empty."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    lower = [rows[index] for index in filled[len(filled) // 3 :]]
    used = [column for column in range(len(rows[0])) if any(row[column] for row in lower)][:_JUDGED_COLUMNS]
    sample = lower[1:] if len(lower) > 1 else lower  # in a short file the first of them may be the names
    usual = {column: usual_kind(row[column] for row in sample) for column in used}
    value_kind: Kind = "date" if "date" in usual.values() else "number"  # what tells a row of values from names

    def is_full(index: int) -> bool:
        count = sum(bool(rows[index][column]) for column in used)
        return count > 0.6 * len(used) or (count == len(used) - 1 > 0 and not rows[index][used[0]])

    def holds_values(index: int) -> bool:
        return any(kind(rows[index][column]) == value_kind for column in used if usual[column] == value_kind)

    def holds_names(index: int) -> bool:
        worded = (kind(rows[index][column]) not in ("blank", usual[column]) for column in used)
        mistyped = any(_FIGURE.match(rows[index][column]) for column in used if usual[column] == "date")
        return is_full(index) and not holds_values(index) and any(worded) and not mistyped

    def likeliest(index: int) -> tuple[bool, int]:
        """A sort key: whether the row has a well-known column name, then how many different names it has."""
        cells = {folded(cell) for cell in rows[index] if cell}
        return len(cells) >= len(used) and not cells.isdisjoint(_KNOWN_NAMES), len(cells)

    first = next((index for index in filled if is_full(index)), filled[0])
    if sum(kind(cell) == "date" for cell in rows[first]) > max(2, len(used) / 2) and "date" not in usual.values():
        below = rows[min(first + 1, len(rows) - 1)]
        units = not below[used[0]] and all(kind(cell) in ("blank", "text") for cell in below)
        return Header(first, first + 1 + units)  # times across
    if value_kind not in usual.values():
        return Header(first, first + 1)
    # The body starts at two consecutive rows of values, because one line of export details may look like values.
    pairs = zip(filled, [*filled[1:], filled[-1]], strict=True)
    body = next((a for a, b in pairs if holds_values(a) and holds_values(b) and a >= first), filled[-1])
    above = [index for index in filled if index < body and holds_names(index)]
    if not above:
        return _names_or_values(rows, first, used, usual)
    run = [max(above, key=lambda index: (likeliest(index)[0], index))]
    while run[0] - 1 in above:
        run.insert(0, run[0] - 1)
    while run[-1] + 1 in above:
        run.append(run[-1] + 1)
    header = max(run, key=likeliest)
    start = header + 1
    for index in (index for index in filled if header < index < body):
        if not (_holds_units(rows[index], usual) or _holds_details(rows[index], usual)):
            break
        start = index + 1
    return _with_names_told_apart(rows, Header(header, start), run[0], used)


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
        whole = list(names)
        for column in (column for column in range(used[0] + 1, len(own)) if own[column]):
            whole[column] = "/".join(row[column] for row in filled if row[column])
        if not _repeats(whole):
            names, joined = whole, [*joined, *levels]
    return replace(header, names=names, joined=tuple(joined))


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
    cells = [row[column] for column in usual if usual[column] in ("number", "date")]
    return any(kind(cell) == "text" for cell in cells) and not any(_FIGURE.search(cell) for cell in cells)


def _holds_details(row: list[str], usual: dict[int, Kind]) -> bool:
    """A remark such as `Release date,17-01-2024` where times and numbers belong, or the columns' own numbers."""
    cells = [row[column] for column in usual]
    if len(cells) > 2 and [cell.strip("()") for cell in cells] == [str(at + 1) for at in range(len(cells))]:
        return True
    worded = next(iter(usual.values())) in ("date", "number") and re.fullmatch(r"\D+", cells[0])
    return bool(worded) and all(kind(cell) != "number" for cell in cells)


def _names_or_values(rows: list[list[str]], first: int, used: list[int], usual: dict[int, Kind]) -> Header:
    """Decide about a first row that holds numbers where the other rows do: sensor ids, years, or plain values."""
    cells = [without_flag(rows[first][column]) for column in used if usual[column] == "number"]
    if any(kind(rows[first][column]) == "date" for column in used if usual[column] == "date"):
        return Header(None, first)
    if any(kind(cell) in ("text", "date") for cell in cells):
        return Header(first, first + 1)
    if not all(cell.isdecimal() for cell in cells if cell) or len(set(cells)) < len(cells) or len(cells) < 2:
        return Header(None, first)
    below = [row[column] for row in rows[first + 1 :] for column in used if usual[column] == "number" and row[column]]
    numbers = [int(cell) for cell in cells if cell]
    counted = len(numbers) > 3 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    unlike = not all(cell.isdecimal() for cell in below) or min(numbers) > 3 * max(map(int, below), default=0)
    return Header(first, first + 1, ambiguous=not (counted or unlike))
