"""The file of known-future covariates and launches: which series and step each of its rows is for."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecastlab.data.table.assemble.grid import Grid, periods_of
from forecastlab.data.table.assemble.placing import Positions
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.parse.ids import RowIds, plain_id, read_ids
from forecastlab.data.table.parse.records import Records
from forecastlab.data.table.parse.timestamps import in_timezone, read_timestamps
from forecastlab.data.task import MAX_WINDOW
from forecastlab.errors import UserError
from forecastlab.messages.base import Names
from forecastlab.messages.data import UnknownFutureIds


@dataclass(frozen=True, eq=False)
class FutureRows:
    sheet: Sheet
    ids: RowIds
    known_rows: np.ndarray  # those to use for the data's own series
    positions: Positions | None  # of those, if there are any
    launch_rows: np.ndarray  # those of new ids, after the data's end
    launch_steps: np.ndarray  # of those, where 0 follows the data's end


def locate_future_rows(
    future_sheet: Sheet,
    time: list[str],
    ids: list[str],
    records: Records,
    grid: Grid,
    ends: np.ndarray,
    settings: TableSettings,
    launches: tuple[str, ...] = (),
) -> FutureRows:
    """`ends` [group] is the step after each group's last. Rows of the known `launches` are enough on their own.

    A file without the id columns holds values that all series share.
    """
    groups = len(records.groups.ids)
    own = read_ids(future_sheet, future_sheet.find(ids, "data.id") if future_sheet.called(*ids) else [])
    if time:
        step = _steps(future_sheet, future_sheet.find(time, "data.time"), own.codes, records, grid, settings)
    else:
        step = pd.Series(own.codes).groupby(own.codes).cumcount().to_numpy()
    ahead, launch_rows = step - ends.max() if time else step, np.zeros(0, int)
    if own.ids == [""]:
        group, rows = np.divmod(np.arange(groups * len(future_sheet)), len(future_sheet))
    else:
        place = pd.Index(records.groups.ids).get_indexer(own.ids)
        launch_rows = np.flatnonzero(_may_be_launch(own.ids, records)[own.codes] & (ahead >= 0))
        if len(unknown := np.setdiff1d(np.flatnonzero(place < 0), own.codes[launch_rows])):
            future_sheet.warnings.append(UnknownFutureIds(future_sheet.source, Names.of(np.array(own.ids)[unknown])))
        group = place[own.codes]
        rows = np.flatnonzero(group >= 0)
        group = group[rows]
    step = step[rows]
    if not time:  # the rows follow each series' last step
        step = step + ends[group]
    if not (step >= ends[group]).any():
        if len(launch_rows) and (not settings.future or set(launches) & set(own.ids)):
            return FutureRows(future_sheet, own, rows[:0], None, launch_rows, ahead[launch_rows])
        raise UserError(
            f"{future_sheet.source} has no row after the end of any series, such as {records.ids()[0]} at "
            f"{grid.clock.label(ends[0] - 1)}.",
            "Set data.future_path to a file with the same ids and the steps that follow.",
        )
    near = (step >= 0) & (step < ends[group] + MAX_WINDOW)
    rows, positions = rows[near], Positions.of(group[near], step[near])
    if positions.of_row is not None and settings.duplicates == "error":
        row = rows[pd.Series(positions.of_row).duplicated().argmax()]
        raise UserError(
            f"The series and time of {future_sheet.where(row)} occur earlier in that file too.",
            "Remove one, or set data.duplicates.",
        )
    return FutureRows(future_sheet, own, rows, positions, launch_rows, ahead[launch_rows])


def _may_be_launch(ids: list[str], records: Records) -> np.ndarray:
    """[id]: it is no spelling of one of the data's, and it stands for one series."""
    known = set(map(plain_id, records.groups.ids))
    return np.array([len(records.names) == 1 and plain_id(name) not in known for name in ids])


def _steps(
    future_sheet: Sheet, columns: list[int], groups: np.ndarray, records: Records, grid: Grid, settings: TableSettings
) -> np.ndarray:
    # A fortnight's dates seldom show whether the day comes first; the history's do.
    if settings.dayfirst is None:
        settings = replace(settings, dayfirst=records.timestamps.dayfirst)
    settings = replace(settings, weeks=settings.weeks or records.timestamps.weeks)
    timestamps = in_timezone(read_timestamps(future_sheet, columns, settings), settings.timezone, groups)
    if timestamps.dated != records.timestamps.dated:
        raise UserError(
            f"Only one of {future_sheet.source} and the data has dates.", "Write the times of both in one way."
        )
    if grid.binned:
        return periods_of(grid.clock, timestamps.values if grid.clock.timezone else timestamps.local)[timestamps.codes]
    if timestamps.dated:
        stamps = timestamps.values if grid.clock.timezone else timestamps.local
        steps, found = grid.clock.locate(stamps, 0, int(grid.steps.max()) + MAX_WINDOW)
        found |= grid.clock.zoned(stamps) < grid.clock.dates(0, 1)[0]
    else:
        steps, rest = np.divmod(timestamps.values.to_numpy() - records.timestamps.values.min(), grid.clock.interval)
        found = rest == 0
    if not found.all():
        code = int(found.argmin())
        raise UserError(
            f"The time {timestamps.name(code)} is not one of the data's steps.",
            f"Give data.future_path the steps that follow {grid.clock.label(int(grid.steps.max()))}.",
        )
    return steps[timestamps.codes]
