"""Lines that start with #, % or //."""

import re

import numpy as np

from forecastlab.data.table.detect.header import Header
from forecastlab.data.table.detect.kinds import COMMENT, is_year, kind
from forecastlab.data.table.detect.sheet import Sheet, first_bytes

_MOST_COMMENTS = 5000  # more such rows than that are ids


def comment_rows(block: Sheet) -> list[int]:
    """`#12,5` and `# of orders,5` hold values. So a comment has none, unless a spaced mark opens the block with it."""
    firsts = first_bytes(block.columns[0])
    marked = np.flatnonzero((firsts == ord("#")) | (firsts == ord("%")) | (firsts == ord("/"))).tolist()
    if len(marked) > _MOST_COMMENTS:
        return []
    comments: list[int] = []
    for row in marked:
        label, *others = block.row(row)
        is_spaced = re.match(f"{COMMENT}+ ", label + " " * (block.separator == " "))
        opens_the_block = row == len(comments) and len(marked) < len(block) and is_spaced
        has_values = any(kind(cell) in ("number", "date") for cell in others)
        if (
            re.match(COMMENT, label)
            and kind(label) == "text"
            and (not has_values or (opens_the_block and not _heads_times(others)))
        ):
            comments.append(row)
    return comments


def names_in_comments(head: list[list[str]], comments: set[int], body: int) -> Header | None:
    """The comment above the values holds their names if it has one for each column. One of units may lie between."""
    above = [row for row in range(body) if row in comments and re.search(r"\w", "".join(head[row]))][-2:]
    width = max(_width(row) for row in head[body : body + 20])
    fitting = []
    for row in reversed(above):
        cells = list(head[row])
        if _width(cells) == 1 < width:  # in a file that is lined up with spaces
            cells = cells[0].split()
            if len(cells) > width or len(comments) > 1:
                cells = re.sub(f"^{COMMENT}+", "", head[row][0]).split()
            cells = [cell.rstrip(",") for cell in cells]
        if _width(cells) != width or (width == 1 and len(cells[0].split()) > 2):
            break
        fitting.append(Header(row, body, names=cells + [""] * (len(head[row]) - len(cells))))
    return fitting[-1] if fitting else None


def _heads_times(cells: list[str]) -> bool:
    return sum(kind(cell) == "date" or is_year(cell) for cell in cells) > 2


def _width(row: list[str]) -> int:
    return max((column + 1 for column, cell in enumerate(row) if cell), default=0)
