"""What a region's calendar lacks: years without dates, and the holidays that only its subdivisions have."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from functools import lru_cache

import pandas as pd

from forecastlab.data.panel import Panel
from forecastlab.data.special_days.holiday_names import calendar_of, dates_as_listed, dates_by_holiday
from forecastlab.data.special_days.holidays import days_of_steps
from forecastlab.messages.base import Message, Names
from forecastlab.messages.planning import (
    HolidayDatesRunOut,
    HolidaysNeedSubdivision,
    HolidayYearsUnknown,
    WorkedDaysUnknown,
)

_REGULAR = 5  # years in a row, which tell a yearly holiday from a single event
_WELL_COVERED_YEAR = 2020  # every table of lunar dates holds it
_BEGIN_TOGETHER = 3  # so many lunar holidays begin in one year only where their table does
_MOST = 2 / 3  # a holiday that this share of a country's subdivisions keep is warned of, if the country lacks it
_ANNOUNCED_LATELY = 2  # years; a country with no exchange for longer has given them up


def holiday_warnings(panel: Panel, horizon: int) -> Iterator[Message]:
    if not panel.holidays:
        return
    end = int(panel.clock.offsets.max()) + panel.rows + horizon
    first_days, _ = days_of_steps(panel.clock, panel.clock.first_step, end)
    first, last = pd.DatetimeIndex(first_days[[0, -1]]).year
    for region in dict.fromkeys(panel.holidays):
        yield from _of_region(region, range(first, last + 1))


@lru_cache(maxsize=256)  # every run of a study asks for the same
def _of_region(region: str, years: range) -> tuple[Message, ...]:
    listed = {day.year for day in calendar_of(region, years)}
    known = [year for year in years if year in listed]
    found: list[Message] = []
    if unknown := [year for year in years if year not in listed]:
        found.append(HolidayYearsUnknown(region, _spans(unknown)))
    if known:
        found += _lunar_dates_lacking(region, known)
        found += _worked_days_lacking(region, known)
        found += _only_in_subdivisions(region, known[-1])
    return tuple(found)


def _lunar_dates_lacking(region: str, years: list[int]) -> Iterator[HolidayDatesRunOut]:
    """The package looks up such dates in tables, and beyond those it leaves the holiday out without a word."""
    searched = range(min(years[0], _WELL_COVERED_YEAR) - _REGULAR, max(years[-1], _WELL_COVERED_YEAR) + _REGULAR + 1)
    ending: dict[int, list[str]] = {}
    beginning: dict[int, list[str]] = {}
    for name, days in dates_as_listed(calendar_of(region, searched, substitutes=False)).items():
        of_year = {day.year: day for day in reversed(days)}
        first, last = min(of_year), max(of_year)
        if last < years[-1] and _is_lunar([of_year.get(last - back) for back in range(_REGULAR)]):
            ending.setdefault(last, []).append(name)
        if first > years[0] and _is_lunar([of_year.get(first + on) for on in range(_REGULAR)]):
            beginning.setdefault(first, []).append(name)
    for first, names in sorted(beginning.items()):
        if len(names) >= _BEGIN_TOGETHER:
            yield HolidayDatesRunOut(region, Names.of(names), _spans(year for year in years if year < first))
    for last, names in sorted(ending.items()):
        if last > _WELL_COVERED_YEAR:
            yield HolidayDatesRunOut(region, Names.of(names), _spans(year for year in years if year > last))


def _is_lunar(yearly: list[date | None]) -> bool:
    """It comes every year, and keeps neither its date nor, as those that follow Easter do, its weekday."""
    days = [day for day in yearly if day]
    if len(days) < len(yearly):
        return False
    days_of_year = [day.timetuple().tm_yday for day in days]
    # Two weekdays may be its own, and that of one year in which it was moved.
    return len({day.weekday() for day in days}) > 2 and max(days_of_year) - min(days_of_year) > 7


def _worked_days_lacking(region: str, years: list[int]) -> Iterator[WorkedDaysUnknown]:
    """Governments announce them a year at a time."""
    searched = range(years[-1] - _ANNOUNCED_LATELY - _REGULAR, years[-1] + _ANNOUNCED_LATELY + 1)
    announced = {day.year for day in calendar_of(region, searched).weekend_workdays}
    last = max(announced, default=years[-1])
    if 0 < years[-1] - last <= _ANNOUNCED_LATELY and announced.issuperset(range(last - _REGULAR + 1, last)):
        yield WorkedDaysUnknown(region, last)


def _only_in_subdivisions(region: str, year: int) -> Iterator[HolidaysNeedSubdivision]:
    """Of the days off that most of a country's subdivisions have, and the country alone has not."""
    if "-" in region:
        return
    years = range(year, year + 1)
    country, national = calendar_of(region, years), dates_by_holiday(region, years)
    extra: dict[str, dict[date, str]] = {}
    for part in country.subdivisions:
        extra[part] = {
            day: name
            for name, days in dates_by_holiday(f"{region}-{part}", years).items()
            for day in days
            if day not in country and name not in national
        }
    kept_by = Counter(day for days in extra.values() for day in days)
    if common := sorted(day for day, count in kept_by.items() if count >= _MOST * len(extra)):
        example = max(extra, key=lambda part: sum(day in extra[part] for day in common))
        names = [next(days[day] for days in extra.values() if day in days) for day in common]
        yield HolidaysNeedSubdivision(region, Names.of(dict.fromkeys(names)), f"{region}-{example}")


def _spans(years: Iterable[int]) -> str:
    """Such as `1998 to 2002, 2028`."""
    runs: list[list[int]] = []
    for year in years:
        if runs and runs[-1][-1] == year - 1:
            runs[-1].append(year)
        else:
            runs.append([year])
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
