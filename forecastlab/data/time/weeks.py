"""Numbered weeks to dates. ISO weeks start on Monday and those of the US on Sunday, so their years differ in length."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

WeekCalendar = Literal["iso", "us"]
_FIRST_DAY: dict[WeekCalendar, int] = {"iso": 0, "us": 6}  # where Monday is 0


class Weeks(NamedTuple):
    starts: pd.DatetimeIndex  # NaT for a week that its year does not have
    calendar: WeekCalendar


def read_weeks(years: np.ndarray, weeks: np.ndarray, stated: WeekCalendar | None) -> Weeks:
    """Unless it is stated, the calendar is the one that has all these weeks and lacks the fewest between them."""

    def misfit(reading: Weeks) -> tuple[int, int]:
        days = np.unique(reading.starts.dropna().to_numpy().astype("datetime64[D]")).astype(int)
        return int(reading.starts.isna().sum()), int((np.diff(days) != 7).sum())

    calendars = [stated] if stated else list(_FIRST_DAY)
    return min((Weeks(_starts(years, weeks, _FIRST_DAY[each]), each) for each in calendars), key=misfit)


def _starts(years: np.ndarray, weeks: np.ndarray, first_day: int) -> pd.DatetimeIndex:
    def first_week(year: np.ndarray) -> np.ndarray:
        """In both calendars, it is the week of 4 January."""
        fourth = (year - 1970).astype("datetime64[Y]").astype("datetime64[D]") + 3
        return fourth - (fourth.astype(int) + 3 - first_day) % 7  # day 0 was a Thursday

    years, weeks = years.astype(int), weeks.astype(int)
    starts = first_week(years) + 7 * (weeks - 1)
    exists = (weeks >= 1) & (starts < first_week(years + 1))
    return pd.DatetimeIndex(np.where(exists, starts, np.datetime64("NaT", "D")).astype("datetime64[us]"))
