"""What each column is for: as the settings say, or else as far as the table makes it clear."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from forecastlab.data.table.detect.kinds import (
    FLAG,
    TIME_PARTS,
    folded,
    is_period_label,
    is_year,
    kind,
)
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.detect.time_columns import STEP_NAMES, are_parts_of_a_time, find_time
from forecastlab.errors import UserError
from forecastlab.messages.base import Names
from forecastlab.messages.data import ColumnMayBeId, ColumnRoles, ColumnsMayBeSteps, IdsMayBeSteps

COVARIATES = ("past", "future", "static")
_ID_NAMES = ("item_id", "series_id", "series", "id")
_YEAR_HEADING = re.compile(r"[XYF]?((?:1[6-9]|2[01])\d\d)(\.0)?", re.IGNORECASE)
_NO_STEP = re.compile(r"(?i)Y\d{4}[FN]|\d{4}-?W99")  # FAOSTAT's flags and notes; Eurostat's unknown week
_ROW_NUMBER = re.compile(r"|unnamed:\d+|index|idx|row|rownames?|no\.?|nr\.?|#|id|instant")


@dataclass
class Roles:
    layout: str
    time: list[int] = field(default_factory=list)  # in the layout `rows`, the columns that are steps
    id: list[int] = field(default_factory=list)
    target: list[int] = field(default_factory=list)
    past: list[int] = field(default_factory=list)
    future: list[int] = field(default_factory=list)
    static: list[int] = field(default_factory=list)
    # These may be id or static columns as well.
    hierarchy: list[int] = field(default_factory=list)
    holidays: list[int] = field(default_factory=list)  # empty where data.holidays names a region

    @property
    def labels(self) -> list[int]:
        return [*self.hierarchy, *self.holidays]

    def free(self, sheet: Sheet) -> list[int]:
        """The columns without a role, except those with neither a name nor a value."""
        taken = {*self.time, *self.id, *self.target, *self.past, *self.future, *self.static}
        return [c for c, name in enumerate(sheet.names) if c not in taken and (name or sheet.kind(c) != "blank")]

    def describe(self, sheet: Sheet) -> ColumnRoles:
        return ColumnRoles(
            self.layout,
            time=sheet.listing(self.time, 4),
            id=sheet.listing(self.id, 20),
            target=sheet.listing(self.target, 4),
            past=sheet.listing(self.past, 20),
            future=sheet.listing(self.future, 20),
            static=sheet.listing(self.static, 20),
            left_out=sheet.listing([column for column in self.free(sheet) if column not in self.labels], 20),
        )


def find_roles(sheet: Sheet, settings: TableSettings) -> Roles:
    stated = {
        role: sheet.find(getattr(settings, role), f"data.{role}") for role in ("time", "id", "target", *COVARIATES)
    }
    for column, count in Counter(column for columns in stated.values() for column in columns).items():
        both = [role for role, columns in stated.items() if column in columns]
        if count > 1 and not (both[0] in ("time", "id") and both[1] in COVARIATES and count == 2):
            raise UserError(f"{sheet.name(column)} is in both data.{both[0]} and data.{both[1]}.", "Give it one role.")
    roles = Roles(settings.layout or "", **stated, hierarchy=sheet.find(settings.hierarchy, "data.hierarchy"))
    if settings.holidays:  # in a wide table of countries, a column DE holds a series
        roles.holidays = [column for column in sheet.called(settings.holidays) if sheet.kind(column) != "number"][:1]
    if settings.layout == "rows" or (
        not settings.layout and not settings.time and not settings.target and _headed_by_times(sheet)
    ):
        roles = _roles_in_rows_layout(sheet, roles, settings)
        _warn_of_ids_like_steps(sheet, roles, settings)
        return roles
    if settings.time is None:
        taken = (*roles.target, *roles.id, *roles.static, *roles.labels)
        roles.time = find_time(sheet, [column for column in range(len(sheet.names)) if column not in taken])
    if settings.id is None and settings.layout != "wide":
        roles.id = _find_id(sheet, roles, settings)
    roles.target = roles.target or _find_target(sheet, roles, settings)
    roles.layout = "long" if roles.id or (settings.layout == "long") else "wide"
    for name, count in Counter(sheet.name(column) for column in roles.target).items():
        if count > 1:
            raise UserError(f"{sheet.source} has {count} columns called {name}.", "Give each series its own name.")
    names = [sheet.names[column] for column in roles.target]
    numbered_months = names == [str(month + 1) for month in range(12)] and sheet.called(*TIME_PARTS["year"])
    if numbered_months or are_parts_of_a_time(names):
        sheet.warnings.append(ColumnsMayBeSteps(sheet.listing(roles.target, 3)))
    _warn_of_ids_like_steps(sheet, roles, settings)
    return roles


def _warn_of_ids_like_steps(sheet: Sheet, roles: Roles, settings: TableSettings) -> None:
    for column in roles.id if settings.id is None else ():
        if len(ids := sheet.factors(column)[1]) <= 48 and are_parts_of_a_time(ids):
            sheet.warnings.append(IdsMayBeSteps(Names.of(ids, 3)))


def _headed_by_times(sheet: Sheet) -> bool:
    names = [name for name in sheet.names if name]
    years = [int(found[1]) for name in names if (found := _YEAR_HEADING.fullmatch(name))]
    apart = np.abs(np.diff(years))
    ends = [column for column in range(len(sheet.names)) if not 3 < column < len(sheet.names) - 4]
    labelled = any(sheet.kind(column) == "text" for column in ends)
    leading = range(next((c for c, name in enumerate(sheet.names) if _YEAR_HEADING.fullmatch(name)), 0))
    steps = sheet.called(*STEP_NAMES)
    in_time = any(sheet.kind(c) == "date" or (c in steps and sheet.kind(c) == "number") for c in {*leading, 0})
    yearly = len(years) > 3 and apart.min() > 0 and np.median(apart) == 1 and labelled and not in_time
    return yearly or sum(kind(name) == "date" for name in names) > max(2, len(names) / 2)


def _roles_in_rows_layout(sheet: Sheet, roles: Roles, settings: TableSettings) -> Roles:
    for key in ("time", "target", "past", "future"):
        if getattr(settings, key):
            raise UserError(f"A table with a series in each row has no use for data.{key}.", "Check data.layout.")
    roles.layout = "rows"
    free = roles.free(sheet)
    if len(free) > 1 and settings.id is None and _is_row_number(sheet, free[0]) and sheet.kind(free[1]) == "text":
        free = free[1:]
    dated = [column for column in free if kind(sheet.names[column]) == "date"]
    numbered = [c for c in free if sheet.names[c].isdecimal() or _YEAR_HEADING.fullmatch(sheet.names[c])]
    if settings.time_format:
        dated = [column for column in free if any(map(str.isdigit, sheet.names[column]))]
    if labelled := max((columns for columns in (dated, numbered) if len(columns) > 2), key=len, default=None):
        roles.time = [column for column in free if labelled[0] <= column <= labelled[-1]]
        # A total between two years is no step; a mistyped date is one, and is refused where it is read.
        roles.time = [column for column in roles.time if re.match(r"(?!total|sum).*\d", sheet.names[column].lower())]
        roles.time = [column for column in roles.time if not _NO_STEP.fullmatch(sheet.names[column])]
    else:
        if settings.id is None and (sheet.header_line or sheet.kind(free[0]) != "number" or any(sheet.names)):
            candidates = free[1:]  # the first column holds the ids
        else:
            candidates = free
        candidates = [column for column in candidates if column not in roles.labels]
        roles.time = [column for column in candidates if sheet.kind(column) in ("number", "blank")]
    if not roles.time:
        raise UserError(f"{sheet.source} has no columns of numbers.", "Check data.layout.")
    if settings.id is None:
        before = [column for column in free if column < roles.time[0]]
        before = before or [column for column in free if column > roles.time[-1] and sheet.kind(column) == "text"]
        distinct = (
            before[:count] for count in range(1, len(before)) if sheet.count_distinct(before[:count]) == len(sheet)
        )
        roles.id = next(distinct, before)
    return roles


def _find_id(sheet: Sheet, roles: Roles, settings: TableSettings) -> list[int]:
    free = [c for c in range(len(sheet.names)) if c not in (*roles.time, *roles.target, *roles.past, *roles.future)]
    if named := [column for column in sheet.called("unique_id") if column in free]:
        return named[:1]
    likely = [*sheet.called(*_ID_NAMES), *roles.hierarchy]
    repeating = [
        column
        for column in free
        if (column in likely or (sheet.kind(column) == "text" and column not in roles.static))
        and sheet.count_distinct([column]) <= len(sheet) / 2
    ]
    named = [column for column in sheet.called(*_ID_NAMES) if column in repeating][:1]
    if not roles.time:
        numbers = roles.target or [column for column in free if sheet.kind(column) == "number"]
        if len(numbers) > 1 and not settings.layout:
            return named
        if repeating and not named and not settings.layout:
            raise UserError(
                f"{sheet.source} has no time column, and {sheet.listing(repeating)} may tell its series apart.",
                "Set data.time and data.id; data.id=[] says that there is no id column.",
            )
        return named or (repeating if len(repeating) == 1 else [])
    repeating = repeating or _ids_like_values(sheet, roles, free)
    if not repeating or sheet.count_distinct(roles.time) > 0.95 * len(sheet):
        if repeating and not named:
            codes, texts = sheet.factors(repeating[0])
            in_blocks = np.count_nonzero(np.diff(codes)) < len(texts)  # each value's rows are consecutive
            if len(texts) > 1 and (settings.duplicates != "error" or in_blocks):
                sheet.warnings.append(ColumnMayBeId(sheet.name(repeating[0])))
        return named
    if len(repeating) == 1:
        return repeating
    most = sheet.count_distinct(roles.time + repeating)
    enough = [column for column in named + repeating if sheet.count_distinct([*roles.time, column]) == most]
    if enough:
        return enough[:1]
    needed = _needed_ids(sheet, roles.time, repeating[::-1], most)[::-1]
    if most < len(sheet):
        raise UserError(
            f"Times repeat in {sheet.source}, and any of {sheet.listing(repeating)} may tell its series apart.",
            f"Set data.id to those that do, such as data.id=[{','.join(map(sheet.name, needed))}].",
        )
    return needed


def _ids_like_values(sheet: Sheet, roles: Roles, free: list[int]) -> list[int]:
    """A column of names such as FY19 or `3*`, if times repeat without it and not with it."""
    firsts = {column: sheet.cell(0, column) for column in free[:40] if column not in roles.static}
    for column in (c for c, text in firsts.items() if is_period_label(text) or re.search(rf"\d{FLAG}$", text)):
        shared = max(sheet.count_distinct([column]), sheet.count_distinct(roles.time)) < 0.95 * len(sheet)
        if shared and sheet.count_distinct([*roles.time, column]) == len(sheet):
            return [column]
    return []


def _find_target(sheet: Sheet, roles: Roles, settings: TableSettings) -> list[int]:
    free = [column for column in roles.free(sheet) if column not in roles.labels and not _is_row_number(sheet, column)]
    numbers = [column for column in free if sheet.kind(column) == "number"]
    if roles.time:  # a year beside the date is no series
        years = [column for column in sheet.called("year") if all(map(is_year, sheet.factors(column)[1]))]
        numbers = [column for column in numbers if column not in years] or numbers
    if roles.id or settings.layout == "long" or (not settings.layout and sheet.called("ds")):
        names = ("y", "target", "value") if roles.id or settings.layout == "long" else ("y",)
        if named := [column for column in sheet.called(*names) if column in free]:
            return named[:1]
    if named := [column for column in sheet.called("obs_value") if column in free]:
        return named[:1]
    if not numbers:
        raise UserError(
            f"{sheet.source} has no column of numbers to forecast; it has {sheet.listing()}.",
            "Set data.target, or data.header to the line of the names.",
        )
    if len(numbers) > 1 and roles.id and not roles.time and not settings.layout:
        raise UserError(
            f"{sheet.source} has ids, several columns of numbers and no time column.",
            "Set data.layout=rows if each row is a series; else set data.target.",
        )
    if len(numbers) > 1 and (roles.id or settings.layout == "long"):
        raise UserError(
            f"Any of the columns {sheet.listing(numbers)} may be the one to forecast.",
            "Set data.target to it; name the others in data.id, data.past, data.future or data.static to use them.",
        )
    labels = [column for column in free if sheet.kind(column) in ("text", "clock") and column < numbers[0]]
    if labels and not roles.time and not roles.id and not settings.layout and settings.time is None:
        raise UserError(
            f"{sheet.quote(0, labels[0])}, which may name a series or a time.",
            "Set data.layout=rows if each row is a series; else data.time with data.time_format, or data.time=[].",
        )
    return numbers


def columns_that_tell_series_apart(sheet: Sheet, roles: Roles) -> list[int]:
    """Id columns with which no time would repeat, or none. Numbers are never taken for ids without being named."""
    known, taken = list(roles.id), {*roles.time, *roles.id, *roles.past, *roles.future}
    candidates = []
    for column in (column for column in range(min(len(sheet.names), 40)) if column not in taken):
        texts = sheet.factors(column)[1]
        whole = sheet.kind(column) == "text" or all(text.isdecimal() for text in texts[:1000])
        if whole and 1 < len(texts) <= len(sheet) / 3:
            candidates.append(column)
    rows = sheet.count_distinct([*roles.time, *known]) if roles.time else len(sheet)
    for column in candidates:
        if (more := sheet.count_distinct([*roles.time, *known, column])) > 1.5 * rows:
            known, rows = [*known, column], more
    if rows < len(sheet) or known == roles.id:
        return []
    return _needed_ids(sheet, roles.time, known, rows)


def _needed_ids(sheet: Sheet, time: list[int], ids: list[int], distinct: int) -> list[int]:
    """Without those that are not needed to tell `distinct` rows apart. The earlier ones are dropped first."""
    needed = list(ids)
    for column in ids:
        if sheet.count_distinct(time + [other for other in needed if other != column]) == distinct:
            needed.remove(column)
    return needed


def _is_row_number(sheet: Sheet, column: int) -> bool:
    """Such as the index that pandas and R write in front."""
    if sheet.kind(column) != "number" or not any(sheet.names) or not _ROW_NUMBER.fullmatch(folded(sheet.names[column])):
        return False
    texts = sheet.factors(column)[1]
    return len(texts) == len(sheet) and all(text.isdecimal() for text in texts)
