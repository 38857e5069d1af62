"""Which columns hold the time, where the settings do not say."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecastlab.data.table.advice import Choice, Unsettled
from forecastlab.data.table.detect.kinds import (
    TIME_NAMES,
    TIME_PARTS,
    is_compact_date,
    is_period_label,
    is_year,
    without_flag,
    words,
)
from forecastlab.data.table.detect.months import month_number, quarter_number
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.detect.steps import COUNTERS, holds_fiscal_years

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
    "yyyymmdd",
    "yearmonth",
    "yearweek",
    *COUNTERS,
)
_PART_OF_A_TIME = re.compile(r"q[1-4]|he\d\d?|\d\d?:\d\d(:00)?", re.IGNORECASE)
_DAY_NUMBER = re.compile(r"[345]\d{4}([.,]\d+)?")
_START, _END = {"start", "from", "begin", "von"}, {"end", "to", "until", "bis"}


@dataclass
class _TimeCandidates:
    """The columns that may hold the time."""

    sheet: Sheet
    free: list[int]

    def called(self, *names: str) -> list[int]:
        return [column for column in self.sheet.called(*names) if column in self.free]

    @cached_property
    def parts(self) -> dict[str, int]:
        """The column of the year, that of the month, and so on, as far as there are any."""
        found = {part: self.sheet.called(*names) for part, names in TIME_PARTS.items()}
        parts = {part: columns[0] for part, columns in found.items() if columns and columns[0] in self.free}
        if "day" in parts and self.sheet.kind(parts["day"]) == "text":  # a weekday, or an English `tag`
            del parts["day"]
        if parts.get("week") in self.sheet.called("kw") and not _counts_to(self.sheet, parts["week"], 52, 53):
            del parts["week"]  # kilowatts
        return parts

    @cached_property
    def hour_and_minute(self) -> list[int]:
        """Without hours, a column called `min` is more likely a minimum."""
        if "hour" not in self.parts:
            return []
        return [self.parts[part] for part in ("hour", "minute") if part in self.parts]

    @cached_property
    def date(self) -> int | None:
        """The column whose dates are those of the rows."""
        dated = [column for column in self.free if self.sheet.kind(column) == "date"]
        dated = _without_coarser_labels(self.sheet, dated, self.parts)
        return _main_date(self.sheet, dated) if dated else None


def find_time(sheet: Sheet, free: list[int]) -> list[int]:
    """Among the `free` columns. Several are parts of one time. The first rule that finds any decides."""
    rules = (
        _called_ds,
        _sdmx_time_period,
        _fiscal_year_and_period,
        _date_and_time_of_day,
        _year_and_period_code,
        _year_and_finer_parts,
        _year_and_month_by_their_values,
        _called_like_a_step,
        _date_in_its_name,
        _spreadsheet_day_numbers,
        _unnamed_years,
        _unnamed_compact_dates,
    )
    candidates = _TimeCandidates(sheet, free)
    for rule in rules:
        if columns := rule(candidates):
            return columns
    return []


def _called_ds(candidates: _TimeCandidates) -> list[int]:
    return candidates.called("ds")[:1]


def _sdmx_time_period(candidates: _TimeCandidates) -> list[int]:
    """SDMX files have it beside the date of the last update."""
    sheet = candidates.sheet
    for column in candidates.called("time_period"):
        if sheet.kind(column) == "date" or all(map(is_year, sheet.factors(column)[1])):
            return [column]
    return []


def _fiscal_year_and_period(candidates: _TimeCandidates) -> list[int]:
    """Such as FY18 beside Q1."""
    year, parts = candidates.date, candidates.parts
    periods = [parts[part] for part in ("week", "month", "quarter") if part in parts and parts[part] != year]
    if year is not None and periods and holds_fiscal_years(candidates.sheet, year):
        return [year, periods[0]]
    return []


def _date_and_time_of_day(candidates: _TimeCandidates) -> list[int]:
    """Dates, and where they have no time of day, any columns that do."""
    sheet, date = candidates.sheet, candidates.date
    if date is None:
        return []
    if _has_time_of_day(sheet, date):
        return [date]
    for column in (*sheet.called("time", "hour"), date + 1, date - 1):
        if column in candidates.free and sheet.kind(column) == "clock":
            return [date, column]
    return [date, *candidates.hour_and_minute]


def _year_and_period_code(candidates: _TimeCandidates) -> list[int]:
    """Such as 2023 beside M01 or Q01."""
    if list(candidates.parts) != ["year"]:
        return []
    codes = [column for column in candidates.called("period") if candidates.sheet.kind(column) == "text"]
    return [candidates.parts["year"], codes[0]] if codes else []


def _year_and_finer_parts(candidates: _TimeCandidates) -> list[int]:
    parts = candidates.parts
    if "year" not in parts or len(parts) == 1:
        return []
    if "month" in parts:
        wanted = ["year", "month", "day"]
    elif "week" in parts:
        wanted = ["year", "week"]
    else:
        wanted = ["year", "quarter", "day"]
    return [parts[part] for part in wanted if part in parts] + candidates.hour_and_minute


def _year_and_month_by_their_values(candidates: _TimeCandidates) -> list[int]:
    """Years that repeat, beside the names of months or quarters, or in front of nameless numbers of months and days."""
    sheet, leading = candidates.sheet, candidates.free[:20]
    unnamed = [column for column in leading if column == 0 or not sheet.names[column]]
    for year in (*candidates.called(*TIME_PARTS["year"]), *unnamed):
        if not is_year(sheet.cell(0, year)):
            continue
        years = sheet.factors(year)[1]
        if len(years) == len(sheet) or not all(is_year(without_flag(text)) for text in years):
            continue
        if months := [column for column in leading if holds_months(sheet, column)]:
            return [year, months[0]]
        if year + 1 in unnamed and _counts_to(sheet, year + 1, 12):
            has_days = year + 2 in unnamed and _counts_to(sheet, year + 2, 31)
            repeats = sheet.count_distinct([year, year + 1]) < len(sheet)
            return [year, year + 1, year + 2] if has_days and repeats else [year, year + 1]
    return []


def _counts_to(sheet: Sheet, column: int, *lasts: int) -> bool:
    texts = sheet.factors(column)[1]
    return all(map(str.isdecimal, texts)) and any(set(map(int, texts)) == set(range(1, n + 1)) for n in lasts)


def _called_like_a_step(candidates: _TimeCandidates) -> list[int]:
    return candidates.called(*STEP_NAMES)[:1]


def _date_in_its_name(candidates: _TimeCandidates) -> list[int]:
    """Such as `Order Date`."""
    for column in candidates.free:
        if {"date", "datetime", "timestamp"} & set(words(candidates.sheet.names[column])):
            return [column]
    return []


def _spreadsheet_day_numbers(candidates: _TimeCandidates) -> list[int]:
    """As a spreadsheet writes dates that have lost their format."""
    sheet = candidates.sheet
    for column in candidates.free[:20]:
        if {"period", "week", "month", "day", "time", "datum"}.isdisjoint(words(sheet.names[column])):
            continue
        texts = sheet.factors(column)[1]
        if all(map(_DAY_NUMBER.fullmatch, texts)) and texts in (sorted(texts), sorted(texts, reverse=True)):
            return [column]
    return []


def _unnamed_years(candidates: _TimeCandidates) -> list[int]:
    """A first or nameless column that counts up in years."""
    sheet, leading = candidates.sheet, candidates.free[:20]
    unnamed = [column for column in leading if column == 0 or not sheet.names[column]]
    years = next((column for column in unnamed if is_year(sheet.cell(0, column))), None)
    if years is None or len(leading) < 2:
        return []
    texts = sheet.factors(years)[1]
    return [years] if len(texts) == len(sheet) and _are_consecutive_years(texts) else []


def _unnamed_compact_dates(candidates: _TimeCandidates) -> list[int]:
    """A nameless first column of numbers such as 202401, in order."""
    sheet = candidates.sheet
    if 0 not in candidates.free or len(candidates.free) < 2 or sheet.names[0] or not is_compact_date(sheet.cell(0, 0)):
        return []
    texts = sheet.factors(0)[1]
    in_order = texts in (sorted(texts), sorted(texts, reverse=True))
    return [0] if in_order and all(map(is_compact_date, texts)) else []


def _are_consecutive_years(texts: list[str]) -> bool:
    return all(map(is_year, texts)) and set(np.diff([float(text) for text in texts])) == {1}


def _has_time_of_day(sheet: Sheet, column: int) -> bool:
    sample = {0, min(1, len(sheet) - 1), len(sheet) - 1}
    return any(re.search(r"\d:\d", sheet.cell(row, column).replace("00:00:00", "")) for row in sample)


def _main_date(sheet: Sheet, dated: list[int]) -> int:
    """The only one, the start of a span, or the only one that is called like a time."""
    if len(dated) == 1:
        return dated[0]
    first, second = (set(words(sheet.names[column])) for column in dated[:2])
    if len(dated) == 2 and _START & first and _END & second:
        return dated[0]
    named = [column for column in dated if column in sheet.called(*TIME_NAMES)]
    if len(named) != 1:
        choices = [Choice("time", (sheet.name(column),)) for column in dated[:4]]
        raise Unsettled(f"Several columns hold dates: {sheet.listing(dated)}.", choices=choices)
    return named[0]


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


def are_parts_of_a_time(names: list[str]) -> bool:
    parts = [name for name in names[:12] if month_number(name) or _PART_OF_A_TIME.fullmatch(name)]
    return len(parts) > max(3, len(names[:12]) / 2)


def is_month_or_quarter(text: str) -> bool:
    return bool(month_number(text) or quarter_number(text))


def holds_months(sheet: Sheet, column: int) -> bool:
    """Or quarters, by name. A few other labels may be among them, and are refused where they are read."""
    if not any(is_month_or_quarter(sheet.cell(row, column)) for row in range(min(len(sheet), 3))):
        return False
    texts = sheet.factors(column)[1]
    return sum(map(is_month_or_quarter, texts)) > max(2, len(texts) / 2)
