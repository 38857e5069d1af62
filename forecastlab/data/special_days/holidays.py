"""Public holidays by country or subdivision, and the days that each step of a clock covers."""

import re
from dataclasses import dataclass
from functools import lru_cache
from inspect import signature
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from forecastlab.data.panel import Panel
from forecastlab.data.special_days.closed import within_span
from forecastlab.data.time.clock import DAY, WEEK, Clock
from forecastlab.errors import UserError
from forecastlab.messages.base import some

if TYPE_CHECKING:
    from holidays import HolidayBase

_CHANCE = 0.001  # that random gaps pass for a closure
_REMARK = re.compile(r" \((observed|estimated)[^)]*\)")


def region_code(text: str, where: str = "") -> str:
    """Such as DE or US-CA, from any letter case, a country's longer code or its English name.

    `where` says where the text stands, if not in data.holidays itself.
    """
    from holidays.registry import COUNTRIES

    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name).casefold()

    countries = {plain(name): names[1] for names in COUNTRIES.values() for name in names}
    if plain(text) in countries and not re.fullmatch(r"[A-Za-z]{2}[-_/ ].*", text.strip()):
        return countries[plain(text)]
    country, _, part = re.sub(r"[-_/ ]+", "-", text.strip(), count=1).partition("-")
    if plain(country) not in countries:
        raise UserError(
            f"{where or f'data.holidays={text}'} names no country whose holidays are known"
            + ("." if where else ", and no column of the data."),
            "Give an ISO 3166 code such as DE, or one with a subdivision such as US-CA.",
        )
    country = countries[plain(country)]
    calendar = _calendar(country)
    parts = {plain(alias): code for alias, code in calendar.subdivisions_aliases.items()}
    parts |= {plain(code): code for code in calendar.subdivisions}
    if plain(part) not in parts:
        choices = f", or one of {some(calendar.subdivisions, 60)} after it" if calendar.subdivisions else ""
        raise UserError(
            f"{where or f'data.holidays={text}'} names no subdivision of {country} whose holidays are known.",
            f"Give {country} alone{choices}.",
        )
    return f"{country}-{parts[plain(part)]}"


@dataclass(frozen=True, eq=False)
class HolidayDays:
    """A region's calendar over whole years. Each array is [day]."""

    first: np.datetime64
    named: dict[str, np.ndarray]  # true on that holiday
    holiday: np.ndarray  # true on any
    weekday: np.ndarray  # Monday is 0
    weekend: np.ndarray

    @staticmethod
    def around(region: str, days: np.ndarray) -> "HolidayDays":
        """From the year before those days to the year after them."""
        first, last = pd.DatetimeIndex([days.min(), days.max()]).year
        return _holiday_days(region, max(int(first) - 1, 1), min(int(last) + 2, 9998))

    def mean(self, values: np.ndarray, first_days: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """values [day] -> [step]: their mean over each step's days."""
        sums = np.concatenate([[0], np.cumsum(values)])
        start = (first_days - self.first).astype(int).clip(0, len(values))
        return (sums[np.minimum(start + lengths, len(values))] - sums[start]) / lengths


def days_of_steps(clock: Clock, low: int, high: int, labelled_by_end: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The first local day of steps low..high-1, and how many days each covers.

    A week's date may be its first day or, if `labelled_by_end`, its last. A month's frequency says which.
    """
    days = clock.dates(low - 1, high + 1).tz_localize(None).to_numpy().astype("datetime64[D]")
    if clock.seconds < 2 * DAY:
        return days[1:-1], np.ones(high - low, int)
    if clock.retail:
        edges = days[1:] if clock.retail.by_start else days[:-1] + 1
    elif clock.seconds > 4 * WEEK and not isinstance(offset := to_offset(clock.freq), offsets.Week | offsets.Day):
        months = days.astype("datetime64[M]")
        ends_it = type(offset).__name__.endswith("End")  # such as MonthEnd and BQuarterEnd
        edges = (months[:-1] + 1 if ends_it else months[1:]).astype("datetime64[D]")
    else:
        edges = days[:-1] + 1 if labelled_by_end else days[1:]
    return edges[:-1], np.diff(edges).astype(int)


def regions_of(panel: Panel) -> dict[str, np.ndarray]:
    """The series of each region."""
    regions = np.broadcast_to(np.array(panel.holidays), panel.series)
    return {region: np.flatnonzero(regions == region) for region in dict.fromkeys(panel.holidays)}


@lru_cache(maxsize=2)
def on_holiday(panel: Panel, ahead: int = 0) -> np.ndarray:
    """[time + ahead, series]: the step holds a holiday or, if it is no longer than a week, touches one."""
    steps = panel.clock.steps(np.arange(panel.rows + ahead)) - panel.clock.first_step
    first_days, lengths = days_of_steps(panel.clock, panel.clock.first_step, panel.clock.first_step + steps.max() + 1)
    if panel.clock.seconds < 2 * DAY:
        first_days, lengths = first_days - 1, lengths + 2
    elif panel.clock.seconds <= WEEK:  # its date may be its first day or its last
        first_days, lengths = first_days - lengths + 1, 2 * lengths - 1
    flags = np.zeros((len(steps), panel.series), bool)
    for region, series in regions_of(panel).items():
        days = HolidayDays.around(region, first_days)
        flags[:, series] = (days.mean(days.holiday, first_days, lengths) > 0)[steps[:, series % steps.shape[1]]]
    return flags


def closed_holidays(panel: Panel, closed: np.ndarray) -> np.ndarray:
    """[time + ahead, series]: the holidays on which a series has never had a value, too often for chance.

    `closed` marks the steps that are closed anyway.
    """
    found = np.zeros(closed.shape, bool)
    if not panel.holidays or panel.clock.seconds >= 2 * DAY or panel.observed.all():
        return found
    low = panel.clock.first_step
    steps = panel.clock.steps(np.arange(len(closed))) - low
    first_days, lengths = days_of_steps(panel.clock, low, low + steps.max() + 1)
    due, steps_a_day = within_span(panel.observed) & ~closed[: panel.rows], max(1, DAY / panel.clock.seconds)
    for region, series in regions_of(panel).items():
        days, own_steps = HolidayDays.around(region, first_days), steps[:, series % steps.shape[1]]
        own_due, seen = due[:, series], panel.observed[:, series]
        for index, flags in enumerate([days.holiday, *days.named.values()]):
            on = (days.mean(flags, first_days, lengths) > 0)[own_steps]
            if not index:  # how likely a gap is on any other day
                ordinary = own_due & ~on[: panel.rows]
                gap = ((ordinary & ~seen).sum(axis=0) + 1) / (ordinary.sum(axis=0) + 2)
            times = (on[: panel.rows] & own_due).sum(axis=0) / steps_a_day
            never = ~(on[: panel.rows] & seen).any(axis=0) & (times > 1.5) & (gap**times < _CHANCE)
            found[:, series] |= on & never
    return found


@lru_cache(maxsize=256)
def _holiday_days(region: str, first_year: int, last_year: int) -> HolidayDays:
    calendar = _calendar(region, range(first_year, last_year + 1))
    days = np.arange(f"{first_year:04}-01-01", f"{last_year + 1:04}-01-01", dtype="datetime64[D]")
    named: dict[str, np.ndarray] = {}
    for date in sorted(calendar):
        for name in calendar.get_list(date):
            flags = named.setdefault(_REMARK.sub("", name), np.zeros(len(days), bool))
            flags |= days == np.datetime64(date)
    weekday = pd.DatetimeIndex(days).day_of_week.to_numpy()
    holiday = np.any([np.zeros(len(days), bool), *named.values()], axis=0)
    return HolidayDays(days[0], named, holiday, weekday, np.isin(weekday, list(calendar.weekend)))


def _calendar(region: str, years: range | None = None) -> "HolidayBase":
    import holidays

    country, _, part = region.partition("-")
    plain = holidays.country_holidays(country)
    # A saved model knows holidays by name, and the package would otherwise take their language from the environment.
    language = "en_US" if "en_US" in plain.supported_languages else plain.default_language
    # Sweden lists every Sunday unless it is told not to.
    options = {"include_sundays": False} if "include_sundays" in signature(type(plain)).parameters else {}
    return type(plain)(subdiv=part or None, years=years, language=language, **options)  # type: ignore[arg-type]
