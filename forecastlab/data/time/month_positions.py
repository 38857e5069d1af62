"""The ways to name a day by its position in the month."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MARGIN = 45  # days; a position is counted within whole months


class MonthPosition(NamedTuple):
    """The `number`th day of a kind in each month. A negative number counts from the month's end."""

    kind: str  # day, working_day, a weekday, or a day that is moved to the working day before or after it
    number: int
    with_those_before: bool = False  # in the order of counting, as in the last three days


# Of two that mark the same days, the earlier is chosen.
POSITIONS = (
    *(MonthPosition("day", number) for number in (*range(-1, -8, -1), *range(1, 31))),
    *(MonthPosition("working_day", number) for number in (*range(-1, -6, -1), *range(1, 11))),
    *(MonthPosition(kind, number) for kind in ("day_or_before", "day_or_after") for number in (5, 10, 15, 20, 25, 28)),
    *(MonthPosition(weekday, number) for weekday in _WEEKDAYS for number in (-1, 1, 2, 3, 4)),
    *(MonthPosition(kind, number, True) for kind in ("day", "working_day") for number in (-2, -3, -4, -5, 2, 3, 4, 5)),
)


def with_whole_months(first_day: np.datetime64, days: int) -> tuple[np.ndarray, slice]:
    """The dates that `on_positions` needs for those days, and where they lie among them."""
    return first_day + np.arange(-_MARGIN, days + _MARGIN), slice(_MARGIN, _MARGIN + days)


def on_positions(positions: tuple[MonthPosition, ...], dates: np.ndarray, working: np.ndarray) -> np.ndarray:
    """[date, position], for consecutive dates, of which `working` [date] marks the working days."""
    months = dates.astype("datetime64[M]")
    first, last = np.searchsorted(months, months), np.searchsorted(months, months, side="right") - 1
    weekday = pd.DatetimeIndex(dates).day_of_week.to_numpy()
    kinds = {"day": np.ones(len(dates), bool), "working_day": working}
    kinds |= {name: weekday == number for number, name in enumerate(_WEEKDAYS)}

    def nth(of_kind: np.ndarray, number: int) -> np.ndarray:
        before = np.r_[0, of_kind.cumsum()]  # how many lie before each date
        counted = before[1:] - before[first] if number > 0 else before[:-1] - before[last + 1]
        return np.asarray(of_kind & (counted == number))

    def marks(kind: str, number: int, with_those_before: bool) -> np.ndarray:
        if with_those_before:
            return np.asarray(np.any([nth(kinds[kind], each) for each in range(number, 0, -np.sign(number))], axis=0))
        if kind in kinds:
            return nth(kinds[kind], number)
        due, working_days = np.flatnonzero(nth(kinds["day"], number)), np.flatnonzero(working)
        if kind == "day_or_after":
            nearest = np.searchsorted(working_days, due)
        else:
            nearest = np.searchsorted(working_days, due, side="right") - 1
        return np.isin(np.arange(len(dates)), working_days.take(nearest, mode="clip"))

    return np.stack([marks(*position) for position in positions], axis=1)
