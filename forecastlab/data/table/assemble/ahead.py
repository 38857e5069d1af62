"""The file of known-future covariates: which series and step each of its rows is for."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecastlab.data.table.assemble.grid import Grid, periods_of
from forecastlab.data.table.assemble.placing import Slots
from forecastlab.data.table.detect.settings import Keys
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.parse.ids import read_ids
from forecastlab.data.table.parse.records import Records
from forecastlab.data.table.parse.timestamps import in_timezone, read_moments
from forecastlab.data.task import MAX_WINDOW
from forecastlab.errors import UserError
from forecastlab.messages.base import some


def locate_ahead(
    ahead: Sheet, time: list[str], ids: list[str], records: Records, grid: Grid, ends: np.ndarray, keys: Keys
) -> tuple[np.ndarray, Slots]:
    """The rows that are of use, and their slots. `ends` [group] is the step after each group's last.

    A file without the id columns holds values that all series share.
    """
    groups = len(records.groups.ids)
    own = read_ids(ahead, ahead.find(ids, "data.id") if ahead.called(*ids) else [])
    if time:
        step = _steps(ahead, ahead.find(time, "data.time"), own.codes, records, grid, keys)
    else:
        step = pd.Series(own.codes).groupby(own.codes).cumcount().to_numpy()
    if own.ids == [""]:
        group, rows = np.divmod(np.arange(groups * len(ahead)), len(ahead))
    else:
        place = pd.Index(records.groups.ids).get_indexer(own.ids)
        if (place < 0).any():
            ahead.warnings.append(f"{ahead.source} has ids that the data lacks: {some(np.array(own.ids)[place < 0])}.")
        group = place[own.codes]
        rows = np.flatnonzero(group >= 0)
        group = group[rows]
    step = step[rows] + (0 if time else ends[group])
    if not (step >= ends[group]).any():
        raise UserError(
            f"{ahead.source} has no row after the end of any series, such as {records.ids()[0]} at "
            f"{grid.clock.label(ends[0] - 1)}.",
            "Set data.future_path to a file with the same ids and the steps that follow.",
        )
    near = (step >= 0) & (step < ends[group] + MAX_WINDOW)
    rows, slots = rows[near], Slots.of(group[near], step[near])
    if slots.of_row is not None and keys.duplicates == "error":
        row = rows[pd.Series(slots.of_row).duplicated().argmax()]
        raise UserError(
            f"The series and time of {ahead.where(row)} occur earlier in that file too.",
            "Remove one, or set data.duplicates.",
        )
    return rows, slots


def _steps(
    ahead: Sheet, columns: list[int], groups: np.ndarray, records: Records, grid: Grid, keys: Keys
) -> np.ndarray:
    # A fortnight's dates seldom show whether the day comes first; the history's do.
    keys = replace(keys, dayfirst=records.moments.dayfirst if keys.dayfirst is None else keys.dayfirst)
    moments = in_timezone(read_moments(ahead, columns, keys), keys.timezone, groups)
    if moments.dated != records.moments.dated:
        raise UserError(f"Only one of {ahead.source} and the data has dates.", "Write the times of both in one way.")
    if grid.binned:
        return periods_of(grid.clock, moments.stamps if grid.clock.timezone else moments.local)[moments.codes]
    if moments.dated:
        stamps = moments.stamps if grid.clock.timezone else moments.local
        steps, found = grid.clock.locate(stamps, 0, int(grid.steps.max()) + MAX_WINDOW)
        found |= grid.clock.zoned(stamps) < grid.clock.dates(0, 1)[0]
    else:
        steps, rest = np.divmod(moments.stamps.to_numpy() - records.moments.stamps.min(), grid.clock.interval)
        found = rest == 0
    for code in np.flatnonzero(~found)[:1]:
        raise UserError(
            f"The time {moments.name(code)} is not one of the data's steps.",
            f"Give data.future_path the steps that follow {grid.clock.label(int(grid.steps.max()))}.",
        )
    return steps[moments.codes]
