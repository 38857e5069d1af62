"""Put rows into the cells of [time, series]."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecastlab.data.forecast import chunks
from forecastlab.data.limits import check_panel_cells
from forecastlab.data.table.advice import Choice, Unsettled
from forecastlab.data.table.assemble.grid import Grid
from forecastlab.data.table.parse.records import Records
from forecastlab.data.time.clock import HOUR


@dataclass(frozen=True, eq=False)
class Alignment:
    """Row r of a series is step `r + offsets[group, column]`."""

    rows: int
    offsets: np.ndarray  # [group, column or 1]

    @staticmethod
    def around(group: np.ndarray, step: np.ndarray, present: np.ndarray, at_end: bool, first: int) -> "Alignment":
        """Ends at the last step that is `present` [row, column]: with `at_end`, at each series' own last."""
        groups = int(group.max()) + 1
        last = int(step.max(where=present.any(axis=1), initial=0))
        if not at_end:
            return Alignment(last + 1 - first, np.full((groups, 1), first))
        steps = pd.DataFrame(np.where(present, step[:, None], np.nan)).groupby(group)
        low, high = (ends.fillna(last).to_numpy(np.int64) for ends in (steps.min(), steps.max()))
        rows = int((high - low).max()) + 1
        return Alignment(rows, high + 1 - rows)

    def lengths(self, group: np.ndarray, step: np.ndarray, present: np.ndarray) -> np.ndarray:
        """[group, column]: the rows from each series' first one that is `present` to the end."""
        end = np.broadcast_to(self.offsets + self.rows, (len(self.offsets), present.shape[1]))
        first = end.copy()
        for part in chunks(len(step), present.shape[1]):
            at, column = np.nonzero(present[part])
            np.minimum.at(first, (group[part][at], column), step[part][at].astype(first.dtype))
        return np.asarray(end - first)

    def last(self, rows: int) -> "Alignment":
        return Alignment(rows, self.offsets + self.rows - rows)

    def check_size(self, columns: int, variables: int, rows: int | None = None) -> None:
        check_panel_cells(rows or self.rows, len(self.offsets) * columns, variables)

    def place(self, group: np.ndarray, step: np.ndarray, values: np.ndarray, rows: int | None = None) -> np.ndarray:
        """values [position, column or 1] -> [time, group x column]. Steps outside the rows are dropped."""
        rows = rows or self.rows
        columns = max(values.shape[1], self.offsets.shape[1])
        cells, differ = np.full((rows + 1, len(self.offsets), columns), np.nan), np.ptp(self.offsets)
        for part in chunks(len(step), columns):
            row = step[part, None] - (self.offsets[group[part]] if differ else int(self.offsets[0, 0]))
            np.clip(row, -1, rows, out=row)  # -1 and `rows` both index a spare last row, which is cut off below
            cells[row, group[part, None], np.arange(columns)] = values[part]
        return cells[:rows].reshape(rows, -1)


@dataclass(frozen=True, eq=False)
class Positions:
    """The distinct (group, step) pairs of some rows."""

    group: np.ndarray  # [position]
    step: np.ndarray  # [position]
    of_row: np.ndarray | None = None  # [row]: its position; None where no two rows share one

    @staticmethod
    def of(group: np.ndarray, step: np.ndarray) -> "Positions":
        low = int(step.min())
        span = int(step.max()) + 1 - low
        cells = (int(group.max()) + 1) * span

        def keys(rows: slice) -> np.ndarray:
            return np.asarray(group[rows] * np.int64(span) + step[rows] - low)

        if cells <= 16 * len(step):  # a bitmap shows that nothing repeats much faster than hashing does
            seen = np.zeros(cells, bool)
            for part in chunks(len(step), 1):
                seen[keys(part)] = True
            if np.count_nonzero(seen) == len(step):
                return Positions(group, step)
        of_row, distinct = pd.factorize(keys(slice(None)))
        return Positions(distinct // span, distinct % span + low, of_row if len(distinct) < len(step) else None)

    def combine(self, values: np.ndarray, how: str, order: np.ndarray | None = None) -> np.ndarray:
        """[row, column] -> [position, column]. `order` sorts the rows in time, for `first` and `last`."""
        if self.of_row is None:
            return values
        rows = slice(None) if order is None else order
        grouped = pd.DataFrame(values[rows]).groupby(self.of_row[rows])
        return (grouped.sum(min_count=1) if how == "sum" else grouped.agg(how)).to_numpy()


def refuse_repeats(positions: Positions, records: Records, grid: Grid, ids: list[str]) -> None:
    """`ids` are the columns that would tell the rows apart, if any."""
    assert positions.of_row is not None
    repeats = pd.Series(positions.of_row).duplicated().to_numpy()
    row = int(repeats.argmax())
    timestamps, position = records.timestamps, positions.of_row[row]
    earlier = int(np.argmax(positions.of_row == position))
    name = records.groups.ids[positions.group[position]] or (records.names[0] if len(records.names) == 1 else "")
    many = repeats.mean() > 0.2 and not grid.binned
    maybe_clock_change = timestamps.dated and timestamps.wall is None and grid.clock.seconds <= HOUR
    choices = [Choice("duplicates", "sum", "to add them up")]
    otherwise = "data.duplicates also takes mean, min, max, first and last."
    if ids and many:
        choices.insert(0, Choice("id", tuple(ids), "if these are different series"))
    elif many:
        otherwise += " If a column tells them apart, add it to data.id or data.time."
    if maybe_clock_change:
        otherwise += " If the clocks went back then, set data.timezone."
    raise Unsettled(
        f"{f'Series {name}' if name else 'The data'} has {grid.clock.label(positions.step[position])} twice: in "
        f"{timestamps.sheet.line(earlier)} and {timestamps.sheet.where(row)} ({repeats.sum():,} in all).",
        otherwise,
        choices,
    )
