"""The mark between the cells of a text file."""

import csv
import re
from collections import Counter

from forecastlab.data.table.detect.kinds import COMMENT


def find_separator(lines: list[str]) -> str | None:
    """The mark that splits most lines equally, or None for a single column."""
    lines = [line for line in lines if line.strip() and not re.match(COMMENT, line)] or lines
    if stated := re.fullmatch(r'"?sep=(.)"?', lines[0].rstrip("\r\n")):
        return stated[1]
    scores: dict[str, int] = {}
    for mark in "\t;|, ":
        widths = _widths(lines, mark)
        counts = Counter(width for width in widths if width > 1)
        if not counts or (widths[0] == 1 and _are_single_numbers(lines[1:])):
            continue
        width, count = counts.most_common(1)[0]
        # Spaces also occur inside values. They count below a title only if the table is plainly lined up by them.
        doubtful = mark == " " and (scores or not widths[0] == width == widths[-1])
        if not doubtful or _are_lined_up_by_spaces(lines, scores):
            scores[mark] = count
    return max(scores, key=scores.__getitem__, default=None)


def _widths(lines: list[str], mark: str) -> list[int]:
    stripped = (line.strip() if mark == " " else line for line in lines)
    return [len(row) for row in csv.reader(stripped, delimiter=mark, skipinitialspace=True)]


def _are_single_numbers(lines: list[str]) -> bool:
    """Any comma in them is a decimal one."""
    return all(re.fullmatch(r"-?[\d.]+(,\d+)?\s*", line) for line in lines)


def _are_lined_up_by_spaces(lines: list[str], other_scores: dict[str, int]) -> bool:
    lined_up = sum(bool(re.search(r"\d {2,}[-\d].* {2,}[-\d]", line)) for line in lines)
    return lined_up >= len(lines) / 2 and max(other_scores.values(), default=0) <= len(lines) / 4
