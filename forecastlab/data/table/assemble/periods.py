"""Totals by period are only comparable where the data covers the whole period."""

import numpy as np
import pandas as pd

from forecastlab.data.table.assemble.grid import Grid, periods_of
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.parse.records import Records
from forecastlab.data.time.clock import DAY, WEEK, Clock

_READINGS_FILL = 0.9  # of the times that are due. Rows that fill fewer are events, such as orders
_LIKE_PERIODS = 12  # that show when in a period the rows usually come
_FEWEST_MISSING, _SMALLEST_SHARE = 5.0, 0.03  # of the rows that such a period has beyond the file's end


def whole_periods(records: Records, grid: Grid, settings: TableSettings) -> tuple[np.ndarray, list[int], int]:
    """Values [row, column] without those of a partial first or last period.

    Also gives the steps of those periods, and how many of the other totals lack some rows.
    """
    if settings.duplicates != "sum" or not grid.binned:
        return records.values, [], 0
    timestamps, group = records.timestamps, records.groups.codes
    stamps = grid.clock.zoned(timestamps.values if grid.clock.timezone else timestamps.local)
    step, expected = grid.steps[timestamps.codes], _expected(records, grid, grid.native)
    are_readings = expected is not None and _are_readings(stamps, expected, grid)

    due = expected if are_readings else _expected(records, grid, None)
    cut = (
        np.zeros(records.values.shape, bool) if due is None else _beside_due_times(records, grid, settings, stamps, due)
    )
    if not are_readings:
        cut |= np.isin(step, _cut_short(grid, stamps, np.bincount(timestamps.codes, minlength=len(stamps))))[:, None]
    if settings.last_period == "whole":
        cut[step == step.max()] = False
    values = np.where(cut, np.nan, records.values)

    incomplete = 0
    if expected is not None and grid.native and settings.gaps != "zero":
        period = periods_of(grid.clock, expected)
        counts = pd.DataFrame(~np.isnan(values)).groupby([group, step]).sum()
        needed = np.bincount(period[period >= 0])[counts.index.get_level_values(1), None]
        incomplete = int(((counts > 0) & (counts < needed)).to_numpy().sum())
    return values, np.unique(step[cut.any(axis=1)]).tolist(), incomplete


def _are_readings(stamps: pd.DatetimeIndex, expected: pd.DatetimeIndex, grid: Grid) -> bool:
    if grid.native is None or grid.native.seconds >= DAY:
        return grid.native is not None
    return bool(stamps.nunique() >= _READINGS_FILL * ((expected >= stamps.min()) & (expected <= stamps.max())).sum())


def _beside_due_times(
    records: Records, grid: Grid, settings: TableSettings, stamps: pd.DatetimeIndex, due: pd.DatetimeIndex
) -> np.ndarray:
    """[row, column]: its period holds a time that is due, but lies before its series' start or after its end."""
    codes, group = records.timestamps.codes, records.groups.codes
    period, place = periods_of(grid.clock, due), (due.searchsorted(stamps, "right") - 1)[codes]
    places = pd.DataFrame(np.where(np.isnan(records.values) & ~records.marked, np.nan, place[:, None])).groupby(group)
    cut = np.zeros(records.values.shape, bool)
    for side, ends in ((-1, places.min().to_numpy()), (1, places.max().to_numpy())):
        if settings.gaps == "zero" and settings.align == "calendar":  # every series lasts as long as the file
            ends = np.full_like(ends, np.nanmin(ends) if side < 0 else np.nanmax(ends))
        ends = np.nan_to_num(ends, nan=1).astype(int)  # [group, column]
        partial = period[np.clip(ends + side, 0, len(period) - 1)] == period[ends]
        cut |= partial[group] & (grid.steps[codes, None] == period[ends][group])
    return cut


def _cut_short(grid: Grid, stamps: pd.DatetimeIndex, rows: np.ndarray) -> list[int]:
    """The first step, if its events start much later than those of like periods; the last, if they stop much earlier.

    `rows` [stamp] counts the events at each time.
    """
    if grid.clock.seconds > WEEK:  # a few hours are too small a part of a month to matter
        return []
    last, week = int(grid.steps.max()), grid.clock.rows_in(WEEK) or 1
    elapsed = np.asarray((stamps.tz_localize(None) - grid.clock.stamps(grid.steps).tz_localize(None)).total_seconds())
    steps = []
    for side, end in ((-1, 0), (1, last)):
        # A shop may close early on Saturdays, so a day is compared with the same weekday.
        like = end - side * (week if last > 2 * week else 1) * np.arange(1, _LIKE_PERIODS + 1)
        like = like[(like > 0) & (like < last)]
        beyond = side * elapsed > (side * elapsed[grid.steps == end]).max()
        missing, whole = (np.bincount(grid.steps, rows * each)[like] for each in (beyond, True))
        enough = np.maximum(_FEWEST_MISSING, _SMALLEST_SHARE * whole)
        if len(like) and (missing > 0).mean() > 0.9 and missing.mean() >= enough.mean():
            steps.append(end)
    return steps


def _expected(records: Records, grid: Grid, native: Clock | None) -> pd.DatetimeIndex | None:
    """The times at which rows are due, daily or by their `native` clock, with a margin at both ends.

    Weekdays and hours that were never seen are not due.
    """
    native = native or Clock(records.timestamps.local.min().normalize().isoformat(), "D")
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
    return grid.clock.zoned(due)
