"""What a model of holidays reads: for each day, or each longer step, which holidays fall in it or near it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forecastlab.data.special_days.holidays import HolidayDays, days_of_steps
from forecastlab.data.time.clock import DAY, Clock

# The days around a holiday that have an effect of their own, counted from it.
_AROUND_A_DAY = {"day": (0, 0), "eve": (-1, -1), "morrow": (1, 1), "week before": (-7, -2), "week after": (2, 7)}
_AROUND_A_LONGER_STEP = {"day": (0, 0), "week before": (-7, -1), "two weeks before": (-14, -8), "week after": (1, 7)}
_HOURS = 24


class HolidayFeature(NamedTuple):
    kind: str  # features of one kind are taken to have effects of a like size
    name: str


@dataclass(frozen=True, eq=False)
class Periods:
    """Steps as cells [period, part]. A period is a day or a longer step, and the parts of a day are its hours."""

    first_step: int
    period: np.ndarray  # [step]
    part: np.ndarray  # [step]
    parts: int
    first_days: np.ndarray  # [period]
    lengths: np.ndarray  # [period], in days

    @staticmethod
    def of(clock: Clock, rows: int, labelled_by_end: bool) -> "Periods":
        low, high = clock.first_step, int(clock.offsets.max()) + rows
        days, lengths = days_of_steps(clock, low, high, labelled_by_end)
        part = np.zeros(len(days), int)
        if clock.seconds >= 2 * DAY:
            return Periods(low, np.arange(len(days)), part, 1, days, lengths)
        parts = int(np.clip(round(DAY / clock.seconds), 1, _HOURS))
        part = clock.dates(low, high).hour.to_numpy() * parts // _HOURS
        every_day = np.arange(days[0], days[-1] + 1)
        return Periods(low, (days - days[0]).astype(int), part, parts, every_day, np.ones(len(every_day), int))

    def cells(self, clock: Clock, rows: np.ndarray, series: np.ndarray) -> np.ndarray:
        """[row, series]: places in a flat table [period, series, part] of these series."""
        steps = rows[:, None] + clock.offsets[series % len(clock.offsets)] - self.first_step
        return (self.period[steps] * len(series) + np.arange(len(series))) * self.parts + self.part[steps]

    def features(self, region: str, as_listed: bool = False) -> dict[HolidayFeature, np.ndarray]:
        """Each [period], from 0 to 1, or below 0 where a longer step gains working days."""
        days = HolidayDays.around(region, self.first_days, as_listed)
        daily = self.lengths.max() == 1
        days_lost = (days.holiday & ~days.weekend).astype(int) - days.worked
        flags = _of_any_holiday(days) if daily else {HolidayFeature("any", "working day"): days_lost}
        widths = dict.fromkeys(flags, 1)
        for name, on_the_day in days.named.items():
            for kind, (first, last) in (_AROUND_A_DAY if daily else _AROUND_A_LONGER_STEP).items():
                near = np.any([np.roll(on_the_day, shift) for shift in range(first, last + 1)], axis=0)
                feature = HolidayFeature(kind, name)
                flags[feature], widths[feature] = near & ~days.holiday if daily and first else near, last + 1 - first
        length = float(np.median(self.lengths))
        return {
            feature: days.mean(on, self.first_days, self.lengths) * max(length / widths[feature], 1)
            for feature, on in flags.items()
        }


def _of_any_holiday(days: HolidayDays) -> dict[HolidayFeature, np.ndarray]:
    holiday, weekend = days.holiday, days.weekend
    off, lost = holiday | weekend, holiday & ~weekend
    before, after = np.roll(holiday, -1), np.roll(holiday, 1)
    near_a_lost_day = np.any([np.roll(lost, shift) for shift in (-2, -1, 1, 2)], axis=0)
    around = {
        "eve": before & ~off,
        "morrow": after & ~off,
        "bridge": ~off & np.roll(off, 1) & np.roll(off, -1) & (before | after),
        "long weekend": weekend & ~holiday & near_a_lost_day,
    }
    flags = {HolidayFeature("any", "day"): holiday, HolidayFeature("any", "working day"): lost}
    flags |= {HolidayFeature("weekday", str(day)): holiday & (days.weekday == day) for day in range(7)}
    return flags | {HolidayFeature("around any", name): on for name, on in around.items()}
