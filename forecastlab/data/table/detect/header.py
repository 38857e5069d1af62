"""Find a table among the first lines of a file: its separator, its row of names and its first row of values."""

import csv
import itertools
import re
from collections import Counter
from dataclasses import dataclass

from forecastlab.data.table.detect.kinds import TIME_NAMES, Kind, folded, kind, usual_kind

_JUDGED_COLUMNS = 60
_FIGURE = re.compile(r"(?<![\w^/-])(?!1,?000\b|000)\d|^-\d")
_KNOWN_NAMES = (*TIME_NAMES, "uniqueid", "source", "from")


@dataclass(frozen=True)
class Header:
    row: int | None  # of the names, counted from 0
    body: int  # the first row of values
    ambiguous: bool = False  # the names might be values


def find_separator(lines: list[str]) -> str | None:
    """The mark that splits most lines equally, or None for a single column."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    if stated := re.fullmatch(r'"?sep=(.)"?', lines[0].rstrip("\r\n")):
        return stated[1]
    scores: dict[str, int] = {}
    for mark in "\t;|, ":
        stripped = (line.strip() if mark == " " else line for line in lines)
        widths = [len(row) for row in csv.reader(stripped, delimiter=mark, skipinitialspace=True)]
        width, count = (Counter(width for width in widths if width > 1).most_common(1) or [(1, 0)])[0]
        numbers_under_a_name = widths[0] == 1 and all(re.fullmatch(r"-?[\d.]+(,\d+)?\s*", line) for line in lines[1:])
        if count and not numbers_under_a_name and (mark != " " or (not scores and widths[0] == width == widths[-1])):
            scores[mark] = count
    return max(scores, key=scores.__getitem__, default=None)


def find_header(rows: list[list[str]]) -> Header:
    """`rows` are of one width, and not all empty."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    lower = [rows[index] for index in filled[len(filled) // 3 :]]
    used = [column for column in range(len(rows[0])) if any(row[column] for row in lower)][:_JUDGED_COLUMNS]
    usual = {column: usual_kind(row[column] for row in lower[len(lower) > 1 :]) for column in used}
    telling: Kind = "date" if "date" in usual.values() else "number"

    def full(index: int) -> bool:
        count = sum(bool(rows[index][column]) for column in used)
        return count > 0.6 * len(used) or (count == len(used) - 1 > 0 and not rows[index][used[0]])

    def values(index: int) -> bool:
        return any(kind(rows[index][column]) == telling for column in used if usual[column] == telling)

    def names(index: int) -> bool:
        worded = (kind(rows[index][column]) not in ("blank", usual[column]) for column in used)
        mistyped = any(_FIGURE.match(rows[index][column]) for column in used if usual[column] == "date")
        return full(index) and not values(index) and any(worded) and not mistyped

    def likeliest(index: int) -> tuple[bool, int]:
        cells = {folded(cell) for cell in rows[index] if cell}
        return len(cells) >= len(used) and not cells.isdisjoint(_KNOWN_NAMES), len(cells)

    first = next((index for index in filled if full(index)), filled[0])
    if telling not in usual.values():
        return Header(first, first + 1)
    # Values begin with two rows of them in a row: a line of export details may look like one.
    pairs = zip(filled, [*filled[1:], filled[-1]], strict=True)
    body = next((a for a, b in pairs if values(a) and values(b) and a >= first), filled[-1])
    above = [index for index in filled if index < body and names(index)]
    if not above:
        return _names_or_values(rows, first, used, usual)
    run = [max(above, key=lambda index: (likeliest(index)[0], index))]
    while run[0] - 1 in above:
        run.insert(0, run[0] - 1)
    while run[-1] + 1 in above:
        run.append(run[-1] + 1)
    header = max(run, key=likeliest)
    below = itertools.takewhile(lambda index: index < body and _units(rows[index], usual), itertools.count(header + 1))
    return Header(header, max(below, default=header) + 1)


def _units(row: list[str], usual: dict[int, Kind]) -> bool:
    """Words above the numbers, such as kWh or m3. `about 12` is a value, and is refused where it is read."""
    cells = [row[column] for column in usual if usual[column] in ("number", "date")]
    return any(kind(cell) == "text" for cell in cells) and not any(_FIGURE.search(cell) for cell in cells)


def _names_or_values(rows: list[list[str]], first: int, used: list[int], usual: dict[int, Kind]) -> Header:
    """Decide about a first row that holds numbers where the other rows do: sensor ids, years, or plain values."""
    cells = [rows[first][column] for column in used if usual[column] == "number"]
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
