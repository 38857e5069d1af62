"""Known-future features that follow from the time index."""

import numpy as np
import pandas as pd

from forecastlab.data.panel import Columns
from forecastlab.data.time.clock import DAY, WEEK, YEAR, Clock
from forecastlab.features.named import Features

DAY_TYPES = 3
_HARMONICS = 4
_MARKED_WEEKDAYS = {"monday": 0, "friday": 4, "saturday": 5, "sunday": 6}


def day_type(dates: pd.DatetimeIndex) -> np.ndarray:
    """0 from Monday to Friday, 1 on Saturday and 2 on Sunday."""
    return np.maximum(np.asarray(dates.day_of_week) - 4, 0)


def calendar_features(
    clock: Clock, low: int, high: int, training_rows: int, season: int | None = None, weekdays: bool = False
) -> Columns:
    """By name, each [steps low..high-1] and within [-1, 1].

    A cycle that training has not seen whole is left out: a model would take it for a trend. `season` adds the harmonics
    of that many rows, and `weekdays` marks the days around a weekend in data finer than a day.
    """
    features: Columns = {}
    training_seconds = clock.seconds * training_rows
    if clock.freq is not None:
        dates = clock.dates(low, high)
        day = np.asarray(dates.hour * 3600 + dates.minute * 60 + dates.second) / DAY
        weekday = np.asarray(dates.day_of_week)
        year = (np.asarray(dates.day_of_year) - 1 + day) / 365.25
        for name, seconds, turn in (("day", DAY, day), ("week", WEEK, (weekday + day) / 7), ("year", YEAR, year)):
            if 1.5 * clock.seconds < seconds <= training_seconds:
                features |= _waves(name, 2 * np.pi * turn)
        if clock.dated and clock.seconds <= DAY:
            features["weekend"] = weekday >= 5
    if season is not None:
        angle = 2 * np.pi * (np.arange(low, high) % season) / season
        for harmonic in range(1, min(_HARMONICS, season // 2) + 1):
            features |= _waves(f"harmonic{harmonic}", harmonic * angle)
    if weekdays and clock.dated and clock.seconds < DAY and training_seconds >= WEEK:
        features |= {name: weekday == number for name, number in _MARKED_WEEKDAYS.items()}
    return features


def _waves(name: str, angle: np.ndarray) -> Columns:
    return {f"{name}_sin": np.sin(angle), f"{name}_cos": np.cos(angle)}


class Calendar:
    """The calendar features of rows first..end-1. Series may differ in the dates of their rows."""

    def __init__(
        self, clock: Clock, first: int, end: int, training_rows: int, season: int | None = None, weekdays: bool = False
    ) -> None:
        low, high = int(clock.offsets.min()) + first, int(clock.offsets.max()) + end
        features = calendar_features(clock, low, high, training_rows, season, weekdays)
        self._names = tuple(features)
        self._table = np.array(list(features.values()), np.float32).reshape(len(features), high - low).T.copy()
        self._first, self._shifts = first, clock.offsets - clock.offsets.min()

    def windows(self, starts: np.ndarray, series: np.ndarray | None, length: int) -> Features:
        """[..., length, feature] from the rows `starts` [...]. Without `series`, at the earliest series' dates."""
        positions = starts - self._first
        if series is not None:
            positions = positions + self._shifts[series % len(self._shifts)]
        return Features(self._names, self._table.take(positions[..., None] + np.arange(length), axis=0))
