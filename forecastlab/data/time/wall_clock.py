"""How far a timezone's clocks stand from UTC, and which row shows which time on them."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from forecastlab.data.time.clock import Clock

NO_ROW = -1


@lru_cache(maxsize=4)
def utc_offsets(clock: Clock, rows: int) -> np.ndarray:
    """[row, series or 1], in seconds. The clock needs a timezone."""
    steps = clock.steps(np.arange(rows))
    if not np.ptp(clock.offsets):
        steps = steps[:, :1]
    dates = clock.dates(clock.first_step, int(steps.max()) + 1)
    seconds = (dates.tz_localize(None) - dates.tz_convert(None)).total_seconds().to_numpy(np.int32)
    return seconds[steps - clock.first_step]


def at_fixed_offset(clock: Clock, utc_offset: int) -> Clock:
    """The same steps without a timezone, as a clock shows them that stays so many seconds from UTC."""
    start = pd.Timestamp(clock.start).tz_convert(None) + pd.Timedelta(seconds=utc_offset)
    return replace(clock, start=start.isoformat(), timezone=None)


def rows_by_wall_time(moved: np.ndarray) -> np.ndarray:
    """[place]: the row that lands there if each row moves on by `moved` [row], or NO_ROW where the clocks skip it.

    Of two rows in an hour that the clocks repeat, one that does not move is taken, or else the first.
    """
    rows = np.arange(len(moved))
    places, first = np.unique(rows + moved, return_index=True)
    inside = (places >= 0) & (places < len(rows))
    source = np.full(len(rows), NO_ROW)
    source[places[inside]] = first[inside]
    return np.where(moved == 0, rows, source)
