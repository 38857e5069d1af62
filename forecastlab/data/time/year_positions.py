"""Where a day or a week lies in the year: by its date or, around Easter, by its distance from that."""

from typing import NamedTuple

import numpy as np
import pandas as pd

DAYS = 365
_BEFORE_EASTER, _EASTER_DAYS = 10, 14  # whole weeks, so that weekly data has two rows in them whatever its weekday
PHASES = DAYS + _EASTER_DAYS


def phases_of(dates: pd.DatetimeIndex, by_easter: bool = False) -> np.ndarray:
    """The day of a year without 29 February, from 0. With `by_easter`, the days around Easter count on from DAYS."""
    day = np.asarray(dates.day_of_year - 1 - (dates.is_leap_year & (dates.month > 2)))
    if not by_easter:
        return day
    moving = (dates.tz_localize(None).normalize() - _easters(dates.year)).days.to_numpy() + _BEFORE_EASTER
    return np.where((moving >= 0) & (moving < _EASTER_DAYS), DAYS + moving, day)


class YearCalendar(NamedTuple):
    """Of consecutive periods, which are days or weeks."""

    phase: np.ndarray  # [period]
    earlier: np.ndarray  # [years before, period]: the period that answers to it then, or -1
    week: int  # in periods

    @staticmethod
    def of(dates: pd.DatetimeIndex, week: int, by_easter: bool = False) -> "YearCalendar":
        phase, earlier = phases_of(dates, by_easter), []
        for years in range(1, 1 + int((dates[-1] - dates[0]).days / 364)):
            moved = dates + (_easters(dates.year - years) - _easters(dates.year))
            wanted = moved.where(phase >= DAYS, dates - pd.DateOffset(years=years))
            found = dates.get_indexer(wanted, method="nearest", tolerance=pd.Timedelta(days=3 // week))
            earlier.append(np.where((phase[found] >= DAYS) == (phase >= DAYS), found, -1))
        return YearCalendar(phase, np.array(earlier, int).reshape(-1, len(dates)), week)

    @property
    def year(self) -> int:
        """In periods."""
        return DAYS * self.week // 7

    @property
    def age(self) -> np.ndarray:
        """[period], in years."""
        return np.arange(len(self.phase))[::-1] / self.year

    def covers(self) -> np.ndarray:
        """[phase, period]. A week stands for the days around its date, which moves from year to year."""
        phases = np.arange(PHASES)[:, None]
        is_near = (phases - self.phase + 3 // self.week) % DAYS <= 6 // self.week
        return np.where((phases < DAYS) & (self.phase < DAYS), is_near, phases == self.phase)


def _easters(years: pd.Index) -> pd.DatetimeIndex:
    distinct, place = np.unique(years, return_inverse=True)
    return pd.DatetimeIndex([pd.Timestamp(int(year), 1, 1) + pd.offsets.Easter() for year in distinct])[place]
