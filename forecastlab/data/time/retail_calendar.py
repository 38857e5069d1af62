"""Retail calendars, whose quarters of 13 weeks have periods of 4, 4 and 5 weeks in some order. pandas has none."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product

import numpy as np
import pandas as pd

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_NAME = re.compile(r"(\d)-(\d)-(\d) (starts|ends), year (nearest|within) ([A-Z]{3})")
_FEWEST_DATES = 6  # to recognise such a calendar


@dataclass(frozen=True)
class RetailCalendar:
    """A year ends on one weekday, so some have a 53rd week, which lengthens their last period."""

    weeks: tuple[int, ...]  # of a quarter's periods
    by_start: bool  # a period's date is its first day, not its last
    nearest: bool  # the year ends on the day nearest to the month's end; otherwise on the month's last such day
    month: int

    @property
    def name(self) -> str:
        """It stands in a Clock's `freq`."""
        dated, rule = "starts" if self.by_start else "ends", "nearest" if self.nearest else "within"
        return f"{'-'.join(map(str, self.weeks))} {dated}, year {rule} {_MONTHS[self.month - 1]}"

    @staticmethod
    def named(freq: str | None) -> "RetailCalendar | None":
        if not (found := _NAME.fullmatch(freq or "")):
            return None
        weeks = tuple(map(int, found.groups()[:3]))
        return RetailCalendar(weeks, found[4] == "starts", found[5] == "nearest", _MONTHS.index(found[6]) + 1)

    @staticmethod
    def fitting(days: pd.DatetimeIndex) -> "RetailCalendar | None":
        """One that has all these sorted days. Of several, the commonest in retail: a year to the end of January."""
        if len(days) < _FEWEST_DATES:
            return None
        sides = (True, False) if days[0].weekday() in (0, 6) else (False, True)  # few periods end on a Sunday or Monday
        patterns, periods = ((4, 4, 5), (4, 5, 4), (5, 4, 4)), (days[-1] - days[0]).days // 28 + 2
        for month, nearest, by_start, weeks in product((1, 12, *range(2, 12)), (True, False), sides, patterns):
            calendar = RetailCalendar(weeks, by_start, nearest, month)
            if days.isin(calendar.dates(days[0], 0, periods)).all():
                return calendar
        return None

    def dates(self, start: pd.Timestamp, low: int, high: int) -> pd.DatetimeIndex:
        """Of periods low..high-1, where period 0 is the first that is dated `start` or later."""
        first = start.date()
        weekday = (first.weekday() - self.by_start) % 7
        years = range(first.year + min(low, 0) // 12 - 2, min(first.year + max(high, 0) // 12 + 3, 9999))
        year_ends = np.array([self._year_end(year, weekday) for year in years], "datetime64[D]")
        days = (year_ends[:, None] + 7 * np.cumsum([0, *(self.weeks * 4)[:-1]])).ravel() + self.by_start
        at = int(np.searchsorted(days, np.datetime64(first)))
        return pd.DatetimeIndex(days[at + low : at + high].astype("datetime64[us]")) + (start - start.normalize())

    def _year_end(self, year: int, weekday: int) -> date:
        latest = date(year, self.month, monthrange(year, self.month)[1]) + timedelta(3 * self.nearest)
        return latest - timedelta((latest.weekday() - weekday) % 7)
