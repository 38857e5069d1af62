"""A region's calendar from the `holidays` package, and the holiday that each of its days counts under."""

import re
import warnings
from datetime import date, timedelta
from inspect import signature
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from holidays import HolidayBase

DatesByName = dict[str, list[date]]

_REMARK = re.compile(r" \((observed|estimated)[^)]*\)")
# A calendar's own patterns around a holiday's name, such as "Alternative holiday for %s".
_LABELS = ("estimated_label", "observed_label", "observed_label_before")
_LONE_DAY_OFF = "Day off"  # given in exchange for a weekend day, and beside no holiday


def calendar_of(region: str, years: range | None = None, substitutes: bool = True) -> "HolidayBase":
    import holidays

    country, _, part = region.partition("-")
    plain = holidays.country_holidays(country)
    # A saved model knows holidays by name, and the package would otherwise take their language from the environment.
    language = "en_US" if "en_US" in plain.supported_languages else plain.default_language
    # Sweden lists every Sunday unless it is told not to.
    options = {"include_sundays": False} if "include_sundays" in signature(type(plain)).parameters else {}
    if not substitutes:
        options["observed"] = False
    with warnings.catch_warnings():
        # India warns of any year beyond its tables, and we ask for more years than the data has.
        warnings.filterwarnings("ignore", "Requested Holidays are available only")
        return type(plain)(subdiv=part or None, years=years, language=language, expand=False, **options)  # type: ignore[arg-type]


def dates_as_listed(calendar: "HolidayBase") -> DatesByName:
    """By the package's names, less a remark that the day is observed or estimated."""
    dates: DatesByName = {}
    for day in sorted(calendar):
        for name in calendar.get_list(day):
            dates.setdefault(_REMARK.sub("", name), []).append(day)
    return dates


def dates_by_holiday(region: str, years: range) -> DatesByName:
    """With each substitute day under the name of the holiday that it stands for, or whose break it lengthens."""
    calendar = calendar_of(region, years)
    regular = dates_as_listed(calendar_of(region, years, substitutes=False))
    in_its_year = {(name, day.year) for name, days in regular.items() for day in days}
    labels, exchanged = _patterns(calendar, *_LABELS), _patterns(calendar, "substituted_label")

    names: dict[date, list[str]] = {}
    nameless: list[tuple[date, str, bool]] = []  # the day, its name if no holiday is found, and whether it is exchanged
    for day in sorted(calendar):
        for listed in calendar.get_list(day):
            name = _unlabelled(listed, labels)
            if any(pattern.fullmatch(name) for pattern in exchanged):
                nameless.append((day, _LONE_DAY_OFF, True))
            elif name == listed and (name, day.year) not in in_its_year:  # such as Japan's Substitute Holiday
                nameless.append((day, name, False))
            else:
                names.setdefault(day, []).append(name)

    dates: DatesByName = {}
    for day, of_day in names.items():
        for name in of_day:
            dates.setdefault(name, []).append(day)
    for day, otherwise, is_exchanged in nameless:
        near = [other for other in _break_around(day, calendar) if other in names]
        if not is_exchanged:  # it makes up for a holiday that fell on a weekend
            near = [other for other in near if other.weekday() in calendar.weekend]
        dates.setdefault(names[near[0]][0] if near else otherwise, []).append(day)
    return dates


def _patterns(calendar: "HolidayBase", *attributes: str) -> list[re.Pattern[str]]:
    labels = [calendar.tr(label) for attribute in attributes if (label := getattr(calendar, attribute, None))]
    return [re.compile(re.escape(label).replace("%s", "(.+)")) for label in labels if label != "%s"]


def _unlabelled(name: str, labels: list[re.Pattern[str]]) -> str:
    name = _REMARK.sub("", name)
    for label in labels:
        if found := label.fullmatch(name):
            name = found[1]
    return name


def _break_around(day: date, calendar: "HolidayBase") -> list[date]:
    """The unbroken run of days off that holds `day`, nearest first and then earliest."""
    run = [day]
    for step in (timedelta(-1), timedelta(1)):
        other = day + step
        while other in calendar or other.weekday() in calendar.weekend:
            run.append(other)
            other += step
    return sorted(run, key=lambda other: (abs(other - day), other))
