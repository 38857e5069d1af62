"""Which columns hold the time, where the settings do not say."""

import re

import numpy as np

from forecastlab.data.table.detect.kinds import (
    TIME_NAMES,
    TIME_PARTS,
    is_period_label,
    is_year,
    month_number,
    words,
)
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.detect.steps import holds_fiscal_years
from forecastlab.errors import UserError

STEP_NAMES = (
    *TIME_NAMES,
    *TIME_PARTS["year"],
    "time_period",
    "t",
    "step",
    "timestep",
    "time_idx",
    "hour",
    "epoch",
    "yyyymm",
    "yearmonth",
    "yearweek",
)
_PART_OF_A_TIME = re.compile(r"q[1-4]|he\d\d?|\d\d?:\d\d(:00)?", re.IGNORECASE)
_START, _END = {"start", "from", "begin", "von"}, {"end", "to", "until", "bis"}


def find_time(sheet: Sheet, free: list[int]) -> list[int]:
    """Among the `free` columns. Several are parts of one time."""
    if named := [column for column in sheet.called("ds") if column in free]:
        return named[:1]
    dated = [column for column in free if sheet.kind(column) == "date"]
    for column in sheet.called("time_period"):  # as SDMX calls it, beside the date of the last update
        if column in dated or (column in free and all(map(is_year, sheet.factors(column)[1]))):
            return [column]
    parts = {
        part: found[0] for part, names in TIME_PARTS.items() if (found := sheet.called(*names)) and found[0] in free
    }
    dated = _without_coarser_labels(sheet, dated, parts)
    if len(dated) > 1:
        named = [column for column in dated if column in sheet.called(*TIME_NAMES)]
        if len(dated) == 2 and _START & set(words(sheet.names[dated[0]])) and _END & set(words(sheet.names[dated[1]])):
            named = dated[:1]
        if len(named) != 1:
            raise UserError(f"Several columns hold dates: {sheet.listing(dated)}.", "Set data.time to one of them.")
        dated = named
    if dated:
        within = [parts[part] for part in ("week", "month", "quarter") if part in parts and parts[part] not in dated]
        if within and holds_fiscal_years(sheet, dated[0]):
            return [dated[0], within[0]]
        beside = [*sheet.called("time", "hour"), dated[0] + 1, dated[0] - 1]
        clocks = [column for column in beside if column in free and sheet.kind(column) == "clock"][:1]
        hours = [parts[part] for part in ("hour", "minute") if part in parts and "hour" in parts]
        sample = {0, min(1, len(sheet) - 1), len(sheet) - 1}
        timed = any(re.search(r"\d:\d", sheet.cell(row, dated[0]).replace("00:00:00", "")) for row in sample)
        return dated if timed else dated + (clocks or hours)
    if list(parts) == ["year"] and (
        periods := [c for c in sheet.called("period") if c in free and sheet.kind(c) == "text"]
    ):
        return [parts["year"], periods[0]]  # such as M01 or Q01
    if "year" in parts and len(parts) > 1:
        finer: tuple[str, ...]
        if "month" in parts:
            finer = ("month", "day")
        elif "week" in parts:
            finer = ("week",)
        else:
            finer = ("quarter", "day")
        return [
            parts[part]
            for part in ("year", *finer, "hour", "minute")
            if part in parts and (part != "minute" or "hour" in parts)
        ]
    named = [column for column in sheet.called(*STEP_NAMES) if column in free]
    named = named or [c for c in free if {"date", "datetime", "timestamp"} & set(words(sheet.names[c]))]
    named = named or [column for column in free[:20] if _holds_day_numbers(sheet, column)]
    return named[:1] or _unnamed_years(sheet, free)


def _without_coarser_labels(sheet: Sheet, dated: list[int], parts: dict[str, int]) -> list[int]:
    """A fiscal quarter or a campaign's span only describes the rows of a table that has finer times."""
    labels = [column for column in dated if is_period_label(sheet.cell(0, column))]
    if not labels:
        return dated
    times = [[column] for column in dated if column not in labels]
    if "year" in parts and parts["year"] not in dated:
        times.append([column for column in parts.values() if column not in dated])
    most = max((sheet.count_distinct(columns) for columns in times), default=0)
    return [column for column in dated if column not in labels or sheet.count_distinct([column]) >= most]


def _holds_day_numbers(sheet: Sheet, column: int) -> bool:
    """As a spreadsheet writes dates that have lost their format."""
    if {"period", "week", "month", "day", "time", "datum"}.isdisjoint(words(sheet.names[column])):
        return False
    texts = sheet.factors(column)[1]
    return all(re.fullmatch(r"[345]\d{4}([.,]\d+)?", text) for text in texts) and texts in (
        sorted(texts),
        sorted(texts)[::-1],
    )


def _unnamed_years(sheet: Sheet, free: list[int]) -> list[int]:
    """A first or nameless column that counts up in years; with a column of months or quarters, if it repeats."""
    years = next((c for c in free[:20] if (c == 0 or not sheet.names[c]) and is_year(sheet.cell(0, c))), None)
    if years is None or len(free) < 2:
        return []
    texts = sheet.factors(years)[1]
    if not all(map(is_year, texts)) or set(np.diff([float(text) for text in texts])) != {1}:
        return []
    if len(texts) == len(sheet):
        return [years]
    within = [c for c in free[:20] if sheet.kind(c) == "text" and are_parts_of_a_time(sheet.factors(c)[1])]
    return [years, within[0]] if within else []


def are_parts_of_a_time(names: list[str]) -> bool:
    """Most months of other European languages begin as the English ones do."""
    parts = [name for name in names[:12] if month_number(name[:3]) or _PART_OF_A_TIME.fullmatch(name)]
    return len(parts) > max(3, len(names[:12]) / 2)
