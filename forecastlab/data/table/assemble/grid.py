"""From timestamps to evenly spaced steps: the data's own, or the periods of data.freq."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from forecastlab.data.limits import MAX_ROWS
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.parse.timestamps import Timestamps
from forecastlab.data.time.clock import DAY, WEEK, Clock, frequency, stated_clock
from forecastlab.data.time.retail_calendar import RetailCalendar
from forecastlab.errors import UserError

_DAY = DAY * 10**6  # stamps count microseconds
_MONTH_ANCHORS = (
    (offsets.MonthBegin, offsets.QuarterBegin, offsets.YearBegin),
    (offsets.MonthEnd, offsets.QuarterEnd, offsets.YearEnd),
    (offsets.BMonthBegin, offsets.BQuarterBegin, offsets.BYearBegin),
    (offsets.BMonthEnd, offsets.BQuarterEnd, offsets.BYearEnd),
)
_LABELLED_BY_END = (offsets.Week, offsets.SemiMonthEnd, *_MONTH_ANCHORS[1], *_MONTH_ANCHORS[3])


class IrregularTimes(UserError):
    """The timestamps have no frequency of their own."""


@dataclass(frozen=True, eq=False)
class Grid:
    clock: Clock
    steps: np.ndarray  # [stamp]; the earliest is 0
    binned: bool = False  # a step is a period that holds timestamps, not a timestamp
    native: Clock | None = None  # if binned: the timestamps' own clock, where they have one


def find_grid(timestamps: Timestamps, settings: TableSettings) -> Grid:
    if len(timestamps.values) and timestamps.dated:
        if settings.start:
            raise UserError("data.start dates rows without dates, and these have them.", "Leave out data.start.")
        _refuse_outliers(timestamps)
        return _dated(timestamps, settings)
    _refuse_outliers(timestamps)
    numbers = timestamps.values.to_numpy()
    interval = _spacing(timestamps, numbers, 1)
    steps = (numbers - numbers.min()) // interval
    _check_span(timestamps, steps)
    clock = stated_clock(settings.start, settings.freq, settings.timezone)
    return Grid(clock if clock.dated else Clock(freq=clock.freq, first=int(numbers.min()), interval=interval), steps)


def periods_of(clock: Clock, stamps: pd.DatetimeIndex) -> np.ndarray:
    """The step whose period holds each timestamp; below 0 before the first."""
    offset, start = frequency(clock.freq or ""), clock.dates(0, 1)[0]
    if isinstance(offset, offsets.Tick):
        return np.asarray((clock.zoned(stamps) - start) // pd.Timedelta(offset))
    days = stamps.tz_localize(None).normalize()
    before = start - offset
    labels = pd.date_range(before, max(days.max(), start) + offset, freq=offset)
    if isinstance(offset, _LABELLED_BY_END):
        return labels.searchsorted(days, "left") - 1
    return labels.searchsorted(days, "right") - 2


def _dated(timestamps: Timestamps, settings: TableSettings) -> Grid:
    if not settings.freq:
        return _inferred_grid(timestamps)
    try:
        own = _inferred_grid(timestamps)
    except IrregularTimes:
        own = None
    offset = frequency(settings.freq)
    wanted = Clock(freq=offset.freqstr)
    tolerance = 0.02 * wanted.seconds if wanted.seconds >= WEEK else 0  # months and years differ in length
    if own and abs(own.clock.seconds - wanted.seconds) <= tolerance:
        return own

    stamps = timestamps.values if isinstance(offset, offsets.Tick) else timestamps.local
    first = stamps.min()
    if isinstance(offset, offsets.Tick):
        start = first - (first - first.normalize()) % pd.Timedelta(offset)
    elif isinstance(offset, _LABELLED_BY_END):
        start = offset.rollforward(first.normalize())
    else:
        start = offset.rollback(first.normalize())
    _check_span(timestamps, np.asarray((stamps - first).total_seconds()) // wanted.seconds)
    clock = Clock(start.isoformat(), offset.freqstr, str(start.tz) if start.tz else None)
    if isinstance(offset, offsets.BusinessDay) and settings.duplicates == "error":
        weekend = stamps.day_of_week > 4
        if weekend.any():
            code = int(weekend.argmax())
            raise UserError(
                f"{timestamps.name(code)} falls on a weekend, and data.freq={settings.freq} has none.",
                "Set data.freq=D, or data.duplicates to count weekends with the Friday before.",
            )
    steps = periods_of(clock, stamps)
    return Grid(clock, steps, bool((clock.stamps(steps) != stamps).any()), own.clock if own else None)


def _inferred_grid(timestamps: Timestamps) -> Grid:
    """Steps of a day or more follow the local calendar, and shorter ones elapsed time."""
    local = timestamps.local
    if timestamps.values.nunique() < 2:
        raise IrregularTimes("The data has only one time, and so no frequency.", "Check data.time, or set data.freq.")
    time_of_day = local.asi8 % _DAY
    usual, share = _mode(time_of_day)
    if share < 1 and _one_hour_apart(time_of_day) and np.diff(np.unique(local.asi8)).min() >= 23 * _DAY // 24:
        odd = int(np.argmax(time_of_day != usual))
        if share < 0.9 or timestamps.wall is not None:
            raise IrregularTimes(
                f"The hour shifts, as at {timestamps.name(odd)}: these may be local days, written in UTC.",
                "Set data.timezone to the local one, such as Europe/Berlin.",
            )
    if share < 0.9:
        return _within_days(timestamps)
    if share < 1:
        raise _out_of_step(timestamps, int(np.argmax(time_of_day != usual)))
    if uneven := _uneven_periods(local):
        return uneven
    offset, steps = _months(timestamps) or _days(timestamps)
    _check_span(timestamps, steps)
    return Grid(Clock(local.min().isoformat(), offset.freqstr), steps)


def _one_hour_apart(times_of_day: np.ndarray) -> bool:
    distinct = np.unique(times_of_day)
    return len(distinct) == 2 and np.ptp(distinct) in (_DAY // 24, 23 * _DAY // 24)


def _uneven_periods(local: pd.DatetimeIndex) -> Grid | None:
    """Twice a month, a month's nth weekday, or the periods of a retail calendar."""
    days = local.normalize().unique().sort_values()
    apart = np.diff(days.asi8) // _DAY
    if len(days) < 5 or apart.min() < 10 or len(set(apart)) == 1:
        return None
    names = []
    if np.median(apart) < 20 and np.gcd.reduce(apart) == 1:
        names = ["SMS-15", "SMS-16", "SME-15"]
    elif np.gcd.reduce(apart) == 7 and apart.min() == 28 and np.median(apart) <= 35:
        weekday = days[0].day_name()[:3].upper()
        names = [f"WOM-{min((days[0].day + 6) // 7, 4)}{weekday}"] if len(days) > 12 else []
        names += [calendar.name] if (calendar := RetailCalendar.fitting(days)) else []
    for name in names:
        clock = Clock(local.min().isoformat(), name)
        steps, found = clock.locate(local, 0, MAX_ROWS)
        if found.all():
            return Grid(clock, steps)
    return None


def _within_days(timestamps: Timestamps) -> Grid:
    stamps = timestamps.values
    if timestamps.wall is not None and timestamps.wall.nunique() == stamps.nunique():
        by_wall, elapsed = (np.gcd.reduce(np.diff(np.unique(times.asi8))) for times in (timestamps.wall, stamps))
        if by_wall > max(elapsed, _DAY // 24):  # such as 00, 06, 12 and 18 o'clock in summer and in winter
            stamps = timestamps.wall
    spacing = _spacing(timestamps, stamps.asi8, 0.25)
    steps = (stamps.asi8 - stamps.asi8.min()) // spacing
    _check_span(timestamps, steps)
    offset = to_offset(pd.Timedelta(spacing, "us"))
    return Grid(Clock(stamps.min().isoformat(), offset.freqstr, str(stamps.tz) if stamps.tz else None), steps)


def _months(timestamps: Timestamps) -> tuple[offsets.BaseOffset, np.ndarray] | None:
    days = timestamps.local.normalize()
    apart = np.diff(np.unique(days.asi8)) // _DAY
    if np.quantile(apart, 0.25) < 26 or (len(apart) > 2 and np.gcd.reduce(apart) % 7 == 0):
        return None
    month = np.asarray(days.year * 12 + days.month, np.int64)
    anchors = [(kinds, days == days - kinds[0]() + kinds[0]()) for kinds in _MONTH_ANCHORS]
    day = _mode(np.asarray(days.day))[0]
    if day <= 28:
        anchors.insert(2, (_MONTH_ANCHORS[0], days.day == day))
    kinds, fits = max(anchors, key=lambda anchor: anchor[1].sum())
    if not fits.all():
        if np.gcd.reduce(apart) > 1:
            return None
        if fits.mean() < 0.8 and not 28 <= np.median(apart) <= 31:
            return None
        raise _out_of_step(timestamps, int(np.argmin(fits)))
    spacing, first = _spacing(timestamps, month, 0), days.min().month
    if spacing == 13 and (days.month == (days.year + 1) % 100).all():
        raise UserError(
            f"The times, such as {timestamps.name(0)}, are 13 months apart: fiscal years such as 2000-01 that a "
            "spreadsheet has turned into dates.",
            "Write each as its first year, in a column called year.",
        )
    offset = kinds[0](spacing)
    if spacing % 12 == 0:
        offset = kinds[2](spacing // 12, month=first)
    elif spacing % 3 == 0:
        # pandas' usual names: QS-JAN for January, April and so on, but QE-DEC for March, June and so on.
        starting_month = first % 3 or 12
        offset = kinds[1](spacing // 3, startingMonth=starting_month)
    return offset, (month - month.min()) // spacing


def _days(timestamps: Timestamps) -> tuple[offsets.BaseOffset, np.ndarray]:
    local = timestamps.local
    day = local.asi8 // _DAY
    spacing = _spacing(timestamps, day, 0.02)
    if spacing % 7 == 0:
        return offsets.Week(spacing // 7, weekday=local[0].weekday()), (day - day.min()) // spacing
    weekdays = set(local.day_of_week)
    if spacing == 1 and weekdays == set(range(5)) and np.ptp(day) > 4:
        dates = day.astype("datetime64[D]")
        return offsets.BusinessDay(), np.busday_count(dates.min(), dates)
    return offsets.Day(spacing), (day - day.min()) // spacing


def _spacing(timestamps: Timestamps, values: np.ndarray, least_filled: float) -> int:
    """The step between values [stamp]. A few values off the others' grid are taken for mistakes, not a finer grid."""
    distinct = np.unique(values)
    apart = np.diff(distinct)
    if not len(apart):
        return 1
    finest, usual = int(np.gcd.reduce(apart)), _mode(apart)[0]
    if finest == usual:
        return finest
    phase, share = _mode(distinct % usual)
    if share >= 0.9:
        raise _out_of_step(timestamps, int(np.argmax(values % usual != phase)))
    if timestamps.dated and finest / np.median(apart) < least_filled:
        raise IrregularTimes(
            "The rows are not evenly spaced in time.",
            "To total or average them, set data.freq, such as h, D, W or MS, to put each row in its period, "
            "with data.duplicates=sum or mean.",
        )
    return finest


def _mode(values: np.ndarray) -> tuple[int, float]:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()]), counts.max() / len(values)


def _out_of_step(timestamps: Timestamps, code: int) -> IrregularTimes:
    return IrregularTimes(
        f"The time {timestamps.name(code)} is out of step with the others.",
        (
            "Mend it, or set data.freq, such as h, D, W or MS, to put each row in its period."
            if timestamps.dated
            else "Mend it, or check data.time."
        )
        + ("" if timestamps.wall is None else " If the rows follow a local clock, set data.timezone."),
    )


def _across_the_widest_gap(values: np.ndarray) -> tuple[int, int, float]:
    """The index of the value beside the gap on its smaller side, that side's size, and the gap's share of the span."""
    distinct = np.unique(values)
    before = int(np.diff(distinct).argmax()) + 1
    fewer = min(before, len(distinct) - before)
    beside = distinct[before - 1] if fewer < len(distinct) - before else distinct[before]
    gap = float(distinct[before]) - float(distinct[before - 1])
    return int(np.argmax(values == beside)), fewer, gap / (float(distinct[-1]) - float(distinct[0]))


def _refuse_outliers(timestamps: Timestamps) -> None:
    """A mistyped year would put the test period in an empty century."""
    values = timestamps.values.asi8 if timestamps.dated else timestamps.values.to_numpy()
    if (count := len(np.unique(values))) >= 10:
        code, fewer, share = _across_the_widest_gap(values)
        # One gap takes over three quarters of the span, and cuts off a single time or at most 2% of them.
        if share > 0.75 and fewer <= max(1, count // 50):
            raise UserError(
                f"The time {timestamps.name(code)} is far from nearly all others.",
                "If it is mistyped, mend it; if not, remove it.",
            )


def _check_span(timestamps: Timestamps, steps: np.ndarray) -> None:
    if steps.max() >= MAX_ROWS:
        raise IrregularTimes(
            f"The times span {int(steps.max()) + 1:,} steps, and the limit is {MAX_ROWS:,}. "
            f"The widest gap is beside {timestamps.name(_across_the_widest_gap(steps)[0])}.",
            "Mend that time, or set a coarser data.freq with data.duplicates.",
        )
