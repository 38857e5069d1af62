"""Which columns tell the series of a long table apart, where the settings do not say."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecastlab.data.table.advice import Choice, Unsettled
from forecastlab.data.table.detect.column_roles import Roles
from forecastlab.data.table.detect.kinds import FLAG, is_period_label
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.messages.data import ColumnMayBeId

_ID_NAMES = ("item_id", "series_id", "series", "id")


@dataclass
class _IdCandidates:
    """The columns that may hold ids."""

    sheet: Sheet
    roles: Roles
    settings: TableSettings

    @cached_property
    def free(self) -> list[int]:
        taken = {*self.roles.time, *self.roles.target, *self.roles.past, *self.roles.future}
        return [column for column in range(len(self.sheet.names)) if column not in taken]

    @cached_property
    def repeating(self) -> list[int]:
        """Those whose values repeat, and that hold text, are called like an id or are in the hierarchy."""
        sheet = self.sheet
        likely = {*sheet.called(*_ID_NAMES), *self.roles.hierarchy}
        likely |= {column for column in self.free if sheet.kind(column) == "text" and column not in self.roles.static}
        return [column for column in self.free if column in likely and sheet.count_distinct([column]) <= len(sheet) / 2]

    @cached_property
    def named(self) -> list[int]:
        """The first repeating one that is called like an id, if any."""
        return [column for column in self.sheet.called(*_ID_NAMES) if column in self.repeating][:1]

    @cached_property
    def possible(self) -> list[int]:
        """For a table with times."""
        return self.repeating or _ids_like_values(self.sheet, self.roles, self.free)

    @cached_property
    def most_distinct(self) -> int:
        """How many rows the time and all possible ids tell apart."""
        return self.sheet.count_distinct(self.roles.time + self.possible)


def find_id(sheet: Sheet, roles: Roles, settings: TableSettings) -> list[int]:
    """The first rule that applies decides. One that does not apply gives None; [] means that there is no id."""
    rules = (
        _called_unique_id,
        _no_time_column,
        _one_row_for_each_time,
        _at_most_one_candidate,
        _one_candidate_is_enough,
    )
    candidates = _IdCandidates(sheet, roles, settings)
    for rule in rules:
        columns = rule(candidates)
        if columns is not None:
            return columns
    return _several_candidates_together(candidates)


def _called_unique_id(candidates: _IdCandidates) -> list[int] | None:
    named = [column for column in candidates.sheet.called("unique_id") if column in candidates.free]
    return named[:1] or None


def _no_time_column(candidates: _IdCandidates) -> list[int] | None:
    """No repeated time can confirm an id, so it takes a telling name or data.layout."""
    sheet, roles, repeating = candidates.sheet, candidates.roles, candidates.repeating
    if roles.time:
        return None
    if candidates.named:
        return candidates.named
    if candidates.settings.layout:
        return repeating if len(repeating) == 1 else []
    numbers = roles.target or [column for column in candidates.free if sheet.kind(column) == "number"]
    if repeating and len(numbers) <= 1:
        raise Unsettled(
            f"{sheet.source} has no time column, and {sheet.listing(repeating)} may tell its series apart.",
            "If a column holds the time, set data.time.",
            [Choice("id", tuple(map(sheet.name, repeating)), "if so"), Choice("id", (), "if not")],
        )
    return []


def _one_row_for_each_time(candidates: _IdCandidates) -> list[int] | None:
    """Times hardly repeat, so no id is needed. Only one that is called so is taken."""
    sheet = candidates.sheet
    if not candidates.possible or sheet.count_distinct(candidates.roles.time) <= 0.95 * len(sheet):
        return None
    if not candidates.named:
        _warn_of_possible_id(sheet, candidates.possible[0], candidates.settings)
    return candidates.named


def _at_most_one_candidate(candidates: _IdCandidates) -> list[int] | None:
    return candidates.possible if len(candidates.possible) <= 1 else None


def _one_candidate_is_enough(candidates: _IdCandidates) -> list[int] | None:
    """It tells as many rows apart as all together do, like a shop beside its region."""
    for column in candidates.named + candidates.possible:
        if candidates.sheet.count_distinct([*candidates.roles.time, column]) == candidates.most_distinct:
            return [column]
    return None


def _several_candidates_together(candidates: _IdCandidates) -> list[int]:
    """Such as a store and an item."""
    sheet, possible = candidates.sheet, candidates.possible
    needed = _needed_ids(sheet, candidates.roles.time, possible[::-1], candidates.most_distinct)[::-1]
    if candidates.most_distinct < len(sheet):
        raise Unsettled(
            f"Times repeat in {sheet.source}, and any of {sheet.listing(possible)} may tell its series apart.",
            "data.id may name any of them.",
            [Choice("id", tuple(map(sheet.name, needed)))],
        )
    return needed


def _warn_of_possible_id(sheet: Sheet, column: int, settings: TableSettings) -> None:
    codes, texts = sheet.factors(column)
    in_blocks = np.count_nonzero(np.diff(codes)) < len(texts)  # each value's rows are consecutive
    are_flags = any(sheet.names) and not sheet.names[column] and max(map(len, texts)) < 2
    if len(texts) > 1 and not are_flags and (settings.duplicates != "error" or in_blocks):
        sheet.warnings.append(ColumnMayBeId(sheet.name(column)))


def _ids_like_values(sheet: Sheet, roles: Roles, free: list[int]) -> list[int]:
    """A column of names such as FY19 or `3*`, if times repeat without it and not with it."""
    firsts = {column: sheet.cell(0, column) for column in free[:40] if column not in roles.static}
    for column in (c for c, text in firsts.items() if is_period_label(text) or re.search(rf"\d{FLAG}$", text)):
        shared = max(sheet.count_distinct([column]), sheet.count_distinct(roles.time)) < 0.95 * len(sheet)
        if shared and sheet.count_distinct([*roles.time, column]) == len(sheet):
            return [column]
    return []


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
