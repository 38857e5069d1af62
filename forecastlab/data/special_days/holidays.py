"""Public holidays by country or subdivision, and the days that each step of a clock covers."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from forecastlab.data.caching import per_panel
from forecastlab.data.panel import Panel
from forecastlab.data.special_days.closed import closed_steps, within_span
from forecastlab.data.special_days.holiday_names import calendar_of, dates_as_listed, dates_by_holiday
from forecastlab.data.time.clock import DAY, WEEK, Clock
from forecastlab.errors import UserError
from forecastlab.messages.base import some

_CHANCE = 0.001  # that random gaps pass for a closure


def region_code(text: str, where: str = "") -> str:
    """Such as DE or US-CA, from any letter case, a country's longer code or its English name.

    `where` says where the text stands, if not in data.holidays itself.
    """
    words = _words(text)
    # The longest name first: Guinea-Bissau is no part of Guinea.
    length = next((length for length in range(len(words), 0, -1) if _country(words[:length])), 0)
    if not (country := _country(words[:length])):
        raise UserError(
            f"{where or f'data.holidays={text}'} names no country whose holidays are known"
            + ("." if where else ", and no column of the data."),
            "Give an ISO 3166 code such as DE, or one with a subdivision such as US-CA.",
        )
    if not (part := "".join(words[length:])):
        return country
    calendar = calendar_of(country)
    parts = {"".join(_words(alias)): code for alias, code in calendar.subdivisions_aliases.items()}
    parts |= {"".join(_words(code)): code for code in calendar.subdivisions}
    if part not in parts:
        choices = f", or one of {some(calendar.subdivisions, 60)} after it" if calendar.subdivisions else ""
        raise UserError(
            f"{where or f'data.holidays={text}'} names no subdivision of {country} whose holidays are known.",
            f"Give {country} alone{choices}.",
        )
    return f"{country}-{parts[part]}"


def _words(text: str) -> list[str]:
    """In lower case and without accents."""
    letters = unicodedata.normalize("NFKD", text.casefold().replace("&", " and "))
    return re.findall(r"[^\W_]+", "".join(letter for letter in letters if not unicodedata.combining(letter)))


def _country(words: list[str]) -> str | None:
    """The code of the country that these words name, if they do."""
    from holidays.registry import COUNTRIES

    spelt_out = ["saint" if word == "st" else word for word in words]
    for key, names in COUNTRIES.items():
        if key.split("_") == spelt_out:
            return names[1]
    if len(words) > 1 and len(words[0]) == 2:
        return None  # DE-U is not DEU, nor CH-AD Chad
    return next((names[1] for names in COUNTRIES.values() if "".join(words) in map(str.casefold, names)), None)


@dataclass(frozen=True, eq=False)
class HolidayDays:
    """A region's calendar over whole years. Each array is [day]."""

    first: np.datetime64
    named: dict[str, np.ndarray]  # true on that holiday
    holiday: np.ndarray  # true on any
    weekday: np.ndarray  # Monday is 0
    weekend: np.ndarray  # but for the days that are worked
    worked: np.ndarray  # a weekend day that is worked in exchange for a day off

    @staticmethod
    def around(region: str, days: np.ndarray, as_listed: bool = False) -> "HolidayDays":
        """From the year before those days to the year after them.

        If `as_listed`, substitute days keep the package's own names, and no weekend day is worked.
        """
        first, last = pd.DatetimeIndex([days.min(), days.max()]).year
        return _holiday_days(region, max(int(first) - 1, 1), min(int(last) + 2, 9998), as_listed)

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


@per_panel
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


@per_panel
def worked_steps(panel: Panel, ahead: int = 0) -> np.ndarray:
    """[time + ahead, series]: the step lies within a weekend day that is worked in exchange for a day off."""
    flags = np.zeros((panel.rows + ahead, panel.series), bool)
    if not panel.holidays or panel.clock.seconds > DAY or not flags.size:
        return flags
    low = panel.clock.first_step
    steps = panel.clock.steps(np.arange(len(flags))) - low
    first_days, lengths = days_of_steps(panel.clock, low, low + steps.max() + 1)
    for region, series in regions_of(panel).items():
        days = HolidayDays.around(region, first_days)
        if days.worked.any():
            flags[:, series] = (days.mean(days.worked, first_days, lengths) > 0)[steps[:, series % steps.shape[1]]]
    return flags


def closed_by_calendar(panel: Panel, ahead: int) -> np.ndarray:
    """[time + ahead, series]: the weekdays, times of day and holidays on which a series has no value."""
    worked = worked_steps(panel, ahead)
    # A Saturday that was worked does not show that Saturdays are open.
    closed = closed_steps(panel.observed & ~worked[: panel.rows], panel.clock, ahead)
    if worked.any():
        # It is open at the times that a series ever is, unless the series has shown that it stays closed.
        low = panel.clock.first_step
        steps = panel.clock.steps(np.arange(len(closed))) - low
        time_of_day = pd.factorize(panel.clock.dates(low, low + steps.max() + 1).time)[0][steps]
        cells = np.broadcast_to(time_of_day, closed.shape), np.broadcast_to(np.arange(panel.series), closed.shape)
        ever_open = np.zeros((time_of_day.max() + 1, panel.series), bool)
        ever_open[cells[0][~closed], cells[1][~closed]] = True
        closed &= ~(worked & ever_open[cells])
    return np.asarray(closed | _closed_holidays(panel, closed))


def _closed_holidays(panel: Panel, closed: np.ndarray) -> np.ndarray:
    """[time + ahead, series]: holidays and worked days on which a series never has a value, too often for chance.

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
        for index, flags in enumerate([days.holiday, days.worked, *days.named.values()]):
            on = (days.mean(flags, first_days, lengths) > 0)[own_steps]
            if not index:  # how likely a gap is on any other day
                ordinary = own_due & ~on[: panel.rows]
                gap = ((ordinary & ~seen).sum(axis=0) + 1) / (ordinary.sum(axis=0) + 2)
            times = (on[: panel.rows] & own_due).sum(axis=0) / steps_a_day
            # `times` counts days, so the holiday must have been missed about twice.
            never = ~(on[: panel.rows] & seen).any(axis=0) & (times > 1.5) & (gap**times < _CHANCE)
            found[:, series] |= on & never
    return found


@lru_cache(maxsize=256)
def _holiday_days(region: str, first_year: int, last_year: int, as_listed: bool) -> HolidayDays:
    years = range(first_year, last_year + 1)
    calendar = calendar_of(region, years)
    days = np.arange(f"{first_year:04}-01-01", f"{last_year + 1:04}-01-01", dtype="datetime64[D]")
    dates = dates_as_listed(calendar) if as_listed else dates_by_holiday(region, years)
    named = {name: np.isin(days, np.array(own, days.dtype)) for name, own in dates.items()}
    holiday = np.any([np.zeros(len(days), bool), *named.values()], axis=0)
    weekday = pd.DatetimeIndex(days).day_of_week.to_numpy()
    weekend = np.isin(weekday, list(calendar.weekend))
    exchanged = np.array([] if as_listed else list(calendar.weekend_workdays), days.dtype)
    worked = np.isin(days, exchanged) & weekend & ~holiday
    return HolidayDays(days[0], named, holiday, weekday, weekend & ~worked, worked)
