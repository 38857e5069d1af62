"""Tables that are lined up with spaces, in which a missing value is a wider gap."""

import re
from collections import Counter

from forecastlab.data.table.detect.kinds import COMMENT


def spaced_cells(lines: list[str]) -> list[list[str]]:
    """The cells of a short line go under those of the last full line that end or start at the same places."""
    comments = [re.match(rf"{COMMENT}(?!\d).*\S", line) for line in lines]
    found = [
        [comment] if comment else list(re.finditer(r"\S+", line)) for line, comment in zip(lines, comments, strict=True)
    ]
    widths = Counter(len(cells) for cells, comment in zip(found, comments, strict=True) if cells and not comment)
    width = max(widths, key=widths.__getitem__, default=1)
    rows: list[list[str]] = []
    full: list[re.Match[str]] = []
    for cells in found:
        row = [cell[0] for cell in cells]
        if len(row) > width and row[-1].lower() == "provisional":
            row.pop()
        elif len(row) > width and not full:  # a title
            row = [" ".join(row)]
        elif len(row) == width:
            full = cells
        elif len(row) < width and not re.match(COMMENT, "".join(row)):
            for edge in (re.Match.end, re.Match.start):
                own = {edge(cell): cell[0] for cell in cells}
                if own.keys() <= set(map(edge, full)):
                    row = [own.get(edge(cell), "") for cell in full]
                    break
        rows.append(row)
    return rows
