"""Which time each row of each series stands for."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from forecastlab.data.time.retail_calendar import RetailCalendar
from forecastlab.errors import UserError

HOUR, DAY, WEEK, YEAR = 3600, 86400, 7 * 86400, 365.25 * 86400
_UNDATED_START = "2001-01-01"  # gives undated rows the phases of a calendar; never shown
_PERIOD_STARTS = (pd.offsets.MonthBegin, pd.offsets.QuarterBegin, pd.offsets.YearBegin)


@dataclass(frozen=True, eq=False)
class Clock:
    """Row r of series n is step `r + offsets[n]`, and step 0 falls on `start`.

    Without a start, step s is labelled by the number `first + s * interval`.
    """

    start: str | None = None  # ISO 8601; carries its UTC offset where there is a timezone
    freq: str | None = None  # a pandas frequency, or the name of a RetailCalendar
    timezone: str | None = None
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))  # [series], or [1] for all
    first: int = 0
    interval: int = 1

    @property
    def dated(self) -> bool:
        return self.start is not None

    @property
    def retail(self) -> RetailCalendar | None:
        return RetailCalendar.named(self.freq)

    @property
    def first_step(self) -> int:
        """Of row 0, in the earliest series."""
        return int(self.offsets.min())

    def steps(self, rows: np.ndarray) -> np.ndarray:
        """rows [...] -> steps [..., series or 1]."""
        return np.asarray(rows)[..., None] + self.offsets

    def stamps(self, steps: np.ndarray) -> pd.Index:
        """The label of each step in a flat array: dates, or whole numbers."""
        steps = np.asarray(steps, np.int64)
        if not self.dated:
            return pd.Index(self.first + steps * self.interval)
        low = int(steps.min(initial=0))
        return self.dates(low, int(steps.max(initial=0)) + 1)[steps - low]

    def label(self, row: int, series: int = 0) -> str:
        """One row's time, for a message."""
        stamp = self.stamps(np.array([row + self.offsets[series % len(self.offsets)]]))[0]
        return str(stamp.date() if self.dated and self.seconds >= DAY else stamp)

    def texts(self, dates: pd.Series) -> np.ndarray:
        """Dates in one form for a whole file. pandas alone drops the time from a part that has only midnights."""
        codes, distinct = pd.factorize(dates)
        daily = self.seconds >= DAY and not self.timezone and (distinct == distinct.normalize()).all()
        return np.array([str(date.date() if daily else date) for date in distinct], object)[codes]

    def dates(self, low: int, high: int) -> pd.DatetimeIndex:
        """The dates of steps low..high-1. Needs a frequency."""
        start = pd.Timestamp(self.start or _UNDATED_START)
        if self.timezone:
            start = start.tz_convert(self.timezone)
        if self.retail:
            return self.retail.dates(start, low, high)
        # pandas has no frequency for the 15th of each month: such steps are month starts, shifted.
        shift = pd.Timedelta(days=0)
        if isinstance(to_offset(self.freq), _PERIOD_STARTS):
            shift = pd.Timedelta(days=start.day - 1)
        start = start.as_unit("us") - shift
        if low < 0:
            start = pd.date_range(end=start, periods=1 - low, freq=self.freq, unit="us")[0]
        return pd.date_range(start, periods=high - min(low, 0), freq=self.freq, unit="us")[
            max(low, 0) :
        ] + shift.as_unit("us")

    def zoned(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """In this clock's timezone, or in none. A local time that a clock change repeats or skips becomes NaT."""
        if dates.tz is not None and self.timezone:
            return dates.tz_convert(self.timezone)
        return dates.tz_localize(self.timezone, ambiguous="NaT", nonexistent="NaT")

    def locate(self, stamps: pd.Index, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `stamps` for steps low..high-1: the step of each label, and whether it has one."""
        if not self.dated:
            steps, rest = np.divmod(stamps.to_numpy() - self.first, self.interval)
            return steps, (rest == 0) & (steps >= low) & (steps < high)
        stamps = self.zoned(stamps)
        reach = (stamps.max() - self.dates(0, 1)[0]).total_seconds() / self.seconds if stamps.notna().any() else 0
        places = self.dates(low, max(low, min(high, int(reach * 1.05) + 5))).get_indexer(stamps)
        return places + low, places >= 0

    @cached_property
    def seconds(self) -> float:
        """The average length of a step, or 0 without a frequency."""
        if self.freq is None:
            return 0.0
        if self.retail:
            return YEAR / 12
        offset = to_offset(self.freq)
        first = offset.rollforward(pd.Timestamp(_UNDATED_START).as_unit("us"))
        return (first + 60 * offset - first).total_seconds() / 60

    def rows_in(self, seconds: float) -> int | None:
        """How many rows make a period such as DAY, where that is a whole number above one."""
        if not self.seconds:
            return None
        rows = seconds / self.seconds
        return round(rows) if rows > 1.5 and abs(rows / round(rows) - 1) < 0.01 else None

    @cached_property
    def seasons(self) -> tuple[int, ...]:
        """The natural cycles in rows, shortest first: (24, 168) for hours, (7,) for days, (12,) for months."""
        periods: tuple[float, ...] = (YEAR,)
        if self.seconds < 60:
            periods = (60, HOUR)
        elif self.seconds < WEEK:
            periods = (DAY, WEEK)
        return tuple(rows for period in periods if (rows := self.rows_in(period)))


_FREQUENCY_WORDS = {
    "hourly": "h",
    "daily": "D",
    "weekly": "W",
    "monthly": "MS",
    "quarterly": "QS",
    "yearly": "YS",
    # Names that pandas has retired, and that people still type.
    "H": "h",
    "T": "min",
    "S": "s",
    "d": "D",
    "w": "W",
    "M": "ME",
    "Q": "QE",
    "Y": "YE",
    "A": "YE",
}


def frequency(text: str) -> pd.offsets.BaseOffset:
    """What `data.freq` names."""
    unit = text.lstrip("0123456789")
    try:
        offset = to_offset(text.removesuffix(unit) + _FREQUENCY_WORDS.get(unit, unit))
    except (ValueError, OverflowError):
        offset = None
    if offset is None or offset.n < 1:
        raise UserError(
            f"data.freq={text} is not a frequency.", "Set data.freq to a pandas one, such as 15min, h, D, B, W or MS."
        )
    return offset


def stated_clock(start: str | None, freq: str | None, timezone: str | None = None) -> Clock:
    """The clock of rows without stamps, from `data.start` and `data.freq`."""
    if start is None:
        return Clock(freq=frequency(freq).freqstr if freq else None)
    if freq is None:
        raise UserError("data.start needs a frequency.", "Set data.freq, such as 5min, h, D or MS.")
    try:
        first = pd.to_datetime(start, format="ISO8601")
        if timezone:
            first = first.tz_convert(timezone) if first.tz else first.tz_localize(timezone)
    except ValueError:
        first = pd.NaT
    if first is pd.NaT:
        raise UserError(f"data.start={start} is not a date.", "Write it as 2024-01-31 or 2024-01-31T08:00.")
    offset = frequency(freq)
    if isinstance(offset, pd.offsets.Week) and "-" not in freq:
        offset = pd.offsets.Week(offset.n, weekday=first.weekday())
    if not offset.is_on_offset(first):
        raise UserError(
            f"data.start={start} is not a step of data.freq={offset.freqstr}.",
            "Change either: MS, QS and YS start their periods, and ME, QE and YE end them.",
        )
    return Clock(first.isoformat(), offset.freqstr, timezone)
