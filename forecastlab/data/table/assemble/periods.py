"""Totals by period are only comparable where the data covers the whole period."""

import numpy as np
import pandas as pd

from forecastlab.data.table.assemble.grid import Grid, periods_of
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.parse.records import Records
from forecastlab.data.time.clock import DAY, WEEK, Clock


def whole_periods(records: Records, grid: Grid, settings: TableSettings) -> tuple[np.ndarray, list[int], int]:
    """Values [row, column] without those of a partial first or last period.

    Also gives the steps of those periods, and how many of the other totals lack some rows.
    """
    if settings.duplicates != "sum" or not grid.binned:
        return records.values, [], 0
    expected = _expected(records, grid)
    if expected is None:
        return records.values, [], 0
    timestamps, group = records.timestamps, records.groups.codes
    stamps = grid.clock.zoned(timestamps.values if grid.clock.timezone else timestamps.local)
    expected = grid.clock.zoned(expected)
    period = periods_of(grid.clock, expected)
    place, step = (expected.searchsorted(stamps, "right") - 1)[timestamps.codes], grid.steps[timestamps.codes]

    values, dropped = records.values.copy(), set()
    places = pd.DataFrame(np.where(np.isnan(values) & ~records.marked, np.nan, place[:, None])).groupby(group)
    for side, ends in ((-1, places.min().to_numpy()), (1, places.max().to_numpy())):
        if settings.gaps == "zero" and settings.align == "calendar":  # every series lasts as long as the file
            ends = np.full_like(ends, np.nanmin(ends) if side < 0 else np.nanmax(ends))
        ends = np.nan_to_num(ends, nan=1).astype(int)  # [group, column]
        partial = period[np.clip(ends + side, 0, len(period) - 1)] == period[ends]
        cut = partial[group] & (step[:, None] == period[ends][group])
        values[cut] = np.nan
        dropped |= set(step[cut.any(axis=1)].tolist())

    incomplete = 0
    if grid.native and settings.gaps != "zero":
        counts = pd.DataFrame(~np.isnan(values)).groupby([group, step]).sum()
        needed = np.bincount(period[period >= 0])[counts.index.get_level_values(1), None]
        incomplete = int(((counts > 0) & (counts < needed)).to_numpy().sum())
    return values, sorted(dropped), incomplete


def _expected(records: Records, grid: Grid) -> pd.DatetimeIndex | None:
    """The times at which rows are expected, with a margin at both ends. Weekdays and hours never seen are not."""
    native = grid.native or Clock(records.timestamps.local.min().normalize().isoformat(), "D")
    if native.seconds >= grid.clock.seconds:
        return None
    seen = records.timestamps.local
    margin = 1 + int(min(WEEK, 10 * grid.clock.seconds) // native.seconds)
    span = (seen.max() - seen.min()).total_seconds()
    due = native.dates(-margin, int(span / native.seconds * 1.05) + margin + 2)
    if native.seconds < WEEK and span > 2 * WEEK:
        due = due[due.day_of_week.isin(set(seen.day_of_week))]
    if native.seconds < DAY and span > 2 * DAY:
        due = due[due.hour.isin(set(seen.hour))]
    return due
