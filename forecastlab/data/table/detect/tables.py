"""From all cells of a text file or a workbook's sheet to the table that is to be read."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecastlab.data.table.advice import Choice, Unsettled
from forecastlab.data.table.detect.blocks import find_blocks
from forecastlab.data.table.detect.body import body_of
from forecastlab.data.table.detect.comments import comment_rows, names_in_comments
from forecastlab.data.table.detect.encoded import decoded
from forecastlab.data.table.detect.header import Header, find_header
from forecastlab.data.table.detect.kinds import PADDING, is_compact_date, is_year, kind, tidy
from forecastlab.data.table.detect.sheet import Sheet, are_blank
from forecastlab.data.table.detect.steps import stated_start
from forecastlab.data.table.detect.time_columns import STEP_NAMES
from forecastlab.data.table.detect.unnamed import check_unnamed_values
from forecastlab.errors import UserError
from forecastlab.messages.base import Names, some
from forecastlab.messages.data import AmbiguousHeader, LeadingLinesSkipped, OtherTablesIgnored, TablesJoined

HEAD_ROWS = 200  # the lines in which the column names are looked for
_MUCH_LONGER = 10  # a table this many times as long as another is preferred to it
_MOST_OFFERED = 6


@dataclass(frozen=True)
class Wanted:
    """What the settings say of the table."""

    header: int | None = None  # the line of its names, from 1; 0 for none
    number: int | None = None  # among the file's tables, from 1
    targets: tuple[str, ...] = ()


def find_table(cells: Sheet, wanted: Wanted) -> Sheet:
    """`cells` has a row for each line of the file, and no names."""
    if (wanted.header or 0) > len(cells):
        raise UserError(
            f"data.header={wanted.header} lies beyond the end of {cells.source}.", "Set it to the line of the names."
        )
    blocks = find_blocks(cells)
    if wanted.header == 0 and not wanted.number:
        blocks = [slice(0, len(cells))]
    elif wanted.header:
        blocks = [slice(0, next((block.stop for block in blocks if block.stop > wanted.header), len(cells)))]
    tables = _with_continuations([_cut(cells.take(block), wanted.header) for block in blocks])
    chosen = _choose(tables, wanted)
    for table in chosen:
        check_unnamed_values(table)
    sheet = _side_by_side(chosen) if len(chosen) > 1 else chosen[0]
    others = [table for table in tables if table not in chosen]
    if others and not wanted.number:
        may_be_meant = any(_may_be_meant(table, sheet) for table in others)
        remark = OtherTablesIgnored(sheet.source, Names.of(_described(table, tables) for table in others))
        (sheet.warnings if may_be_meant else sheet.notes).append(remark)
    return sheet


def _cut(block: Sheet, header: int | None) -> Sheet:
    """The block's names and its body."""
    comments = comment_rows(block)
    count = len(comments) + (header or 0) + HEAD_ROWS
    head = _first_rows(block, count)
    if not any(map(any, head)):
        raise UserError(f"{block.source} is empty.", "Give a table with a row of names and rows of values.")
    if header is None:
        found = _find_header_below_comments(head, set(comments))
    else:
        found = Header(row=header - 1 if header else None, body=header)
    names = [""] * len(block.columns) if found.row is None else list(map(tidy, found.names or head[found.row]))
    body = block.take(slice(found.body, None))
    if later := [row - found.body for row in comments if row >= found.body]:
        body = body.take(np.delete(np.arange(len(body)), later))
    header_line = 0 if found.row is None else int(block.lines[found.row])
    titles = {row: head[row] for row in range(found.body) if row not in found.rows and any(head[row])}
    above = [" ".join(filter(None, row)) for row in titles.values()]
    sheet = replace(body, names=names, header_line=header_line, titles=above, notes=[], warnings=[])
    if skipped := sorted({*titles, *comments} - set(found.rows)):
        sheet.notes.append(LeadingLinesSkipped(block.source, Names.of(block.lines[skipped])))
    if found.ambiguous:
        sheet.warnings.append(AmbiguousHeader(block.source, header_line, Names.of(names, 3)))
    return body_of(sheet)


def _first_rows(block: Sheet, count: int) -> list[list[str]]:
    heads = [decoded(column[:count]) for column in block.columns]
    cells = pa.chunked_array([chunk for column in heads for chunk in column.chunks], heads[0].type)
    trimmed = pc.utf8_trim(cells.combine_chunks(), PADDING).to_numpy(zero_copy_only=False)
    return trimmed.reshape(len(block.columns), -1).T.tolist()


def _find_header_below_comments(head: list[list[str]], comments: set[int]) -> Header:
    plain = [[""] * len(row) if index in comments else row for index, row in enumerate(head)]
    if not any(map(any, plain)):
        return Header(None, len(head))
    found = find_header(plain)
    if found.row is None or found.ambiguous:
        first = found.body if found.row is None else found.row
        return names_in_comments(head, comments, first) or found
    return found


def _with_continuations(blocks: list[Sheet]) -> list[Sheet]:
    """Names that repeat with no title of their own, as in files that were put end to end, continue the table."""
    tables = blocks[:1]
    for block in blocks[1:]:
        last = tables[-1]
        if block.names != last.names or block.titles not in ([], last.titles):
            tables.append(block)
            continue
        pairs = zip(last.columns, block.columns, strict=True)
        columns = [pa.chunked_array([*upper.chunks, *lower.chunks], upper.type) for upper, lower in pairs]
        tables[-1] = replace(last, columns=columns, lines=last.lines.append(block.lines))
    return tables


def _choose(tables: list[Sheet], wanted: Wanted) -> list[Sheet]:
    """Each rule narrows the choice, if it leaves any. Several tables are read if they have the same times."""
    if wanted.number:
        if wanted.number > len(tables):
            raise UserError(
                f"{tables[0].source} has no table {wanted.number}; it has {len(tables)}.", "Check data.table."
            )
        return [tables[wanted.number - 1]]
    rules = (
        _with_the_targets,
        _with_times,
        _not_lists,
        _much_longer,
    )
    chosen = tables
    for rule in rules:
        if len(chosen) == 1:
            return chosen
        chosen = rule(chosen, wanted) or chosen
    if len(chosen) == 1 or _have_the_same_times(chosen):
        return chosen
    listed = some((_described(table, tables) for table in chosen), _MOST_OFFERED)
    choices = [Choice("table", tables.index(table) + 1) for table in chosen[:_MOST_OFFERED]]
    raise Unsettled(f"{tables[0].source} holds several tables: {listed}.", choices=choices)


def _with_the_targets(tables: list[Sheet], wanted: Wanted) -> list[Sheet]:
    return [table for table in tables if table.called(*wanted.targets)]


def _with_times(tables: list[Sheet], wanted: Wanted) -> list[Sheet]:
    return list(filter(_has_times, tables))


def _not_lists(tables: list[Sheet], wanted: Wanted) -> list[Sheet]:
    """Such as of stations, or of a station's latitude and height: each row has a label of its own."""
    return [table for table in tables if _has_times_across(table) or not _is_list(table)]


def _is_list(table: Sheet) -> bool:
    return len(table) < 2 or (table.kind(0) == "text" and table.count_distinct([0]) == len(table))


def _has_times_across(table: Sheet) -> bool:
    return sum(kind(name) == "date" or is_year(name) for name in table.names) > 2


def _much_longer(tables: list[Sheet], wanted: Wanted) -> list[Sheet]:
    """Unless the tables are of one kind, such as one for each shop."""
    longest = max(tables, key=len)
    return [table for table in tables if _MUCH_LONGER * len(table) > len(longest) or table.names == longest.names]


def _has_times(table: Sheet) -> bool:
    if _has_times_across(table):
        return True
    if len(table) < 2:
        return False
    kinds = {table.kind(column) for column in range(len(table.columns))}
    numbered = is_year(table.cell(0, 0)) or is_compact_date(table.cell(0, 0))
    return "number" in kinds and ("date" in kinds or numbered or bool(table.called(*STEP_NAMES)))


def _may_be_meant(other: Sheet, read: Sheet) -> bool:
    """Or may be a part of the table that was read."""
    is_as_wide = len(other) > 1 and len(_used(other)) == len(_used(read)) > 3
    return _has_times(other) or len(other) > len(read) or is_as_wide


def _used(table: Sheet) -> list[int]:
    return [column for column, name in enumerate(table.names) if name or not are_blank(table.columns[column]).all()]


def _have_the_same_times(tables: list[Sheet]) -> bool:
    """In their first columns, with each time once, and with other names for all else."""
    first = tables[0]
    names = [table.name(column) for table in tables for column in _used(table)[1:]]
    is_time = first.kind(0) == "date" or 0 in first.called(*STEP_NAMES)
    same = all(
        table.names[0] == first.names[0]
        and stated_start(table) == stated_start(first)
        and table.text(0).equals(first.text(0))
        for table in tables
    )
    return is_time and same and len(set(names)) == len(names) and pc.count_distinct(first.text(0)).as_py() == len(first)


def _side_by_side(tables: list[Sheet]) -> Sheet:
    first = tables[0]
    names, columns, shifts = first.names[:1], first.columns[:1], {}
    for table in tables:
        for column in _used(table)[1:]:
            shifts[len(names)] = int(table.lines[0] - first.lines[0])
            names.append(table.names[column])
            columns.append(table.columns[column])
    first.notes.append(TablesJoined(first.source, len(tables), first.name(0)))
    return replace(first, names=names, columns=columns, line_shifts=shifts)


def _described(table: Sheet, tables: list[Sheet]) -> str:
    """Such as `2 (line 27: Date, Views)`."""
    titles = [title for title in table.titles if re.search(r"[^\W\d]{2}", title)]
    has_twin = sum(other.names == table.names for other in tables) > 1
    content = titles[-1][:40] if has_twin and titles else table.listing(_used(table), 3)
    line = table.header_line or (table.lines[0] if len(table) else 1)
    return f"{tables.index(table) + 1} ({table.unit} {line}: {content})"
