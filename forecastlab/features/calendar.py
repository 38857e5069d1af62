"""Known-future features that follow from the time index."""

import numpy as np

from forecastlab.data.clock import DAY, WEEK, YEAR, Clock


def calendar_features(clock: Clock, low: int, high: int, training_rows: int) -> np.ndarray:
    """[steps low..high-1, feature], all within [-1, 1].

    A cycle that training has not seen whole is left out: a model would take it for a trend.
    """
    if clock.freq is None:
        return np.zeros((high - low, 0), np.float32)
    dates = clock.dates(low, high)
    day = np.asarray(dates.hour * 3600 + dates.minute * 60 + dates.second) / DAY
    weekday = np.asarray(dates.day_of_week)
    turns = {DAY: day, WEEK: (weekday + day) / 7, YEAR: (np.asarray(dates.day_of_year) - 1 + day) / 365.25}
    columns = []
    for period, turn in turns.items():
        if 1.5 * clock.seconds < period <= clock.seconds * training_rows:
            columns += [np.sin(2 * np.pi * turn), np.cos(2 * np.pi * turn)]
    if clock.dated and clock.seconds <= DAY:
        columns.append(weekday >= 5)
    return np.array(columns, np.float32).reshape(len(columns), high - low).T
