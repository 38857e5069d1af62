"""From a Sheet to a Panel, top to bottom."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forecastlab.data.early_rows import EarlyRows
from forecastlab.data.forecast import chunks
from forecastlab.data.launches import Labels, Launches
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.special_days.holidays import region_code
from forecastlab.data.table.assemble.future_file import FutureRows, locate_future_rows
from forecastlab.data.table.assemble.grid import find_grid
from forecastlab.data.table.assemble.launching import read_launch_values, read_launches
from forecastlab.data.table.assemble.long_series import EarlyCells
from forecastlab.data.table.assemble.periods import whole_periods
from forecastlab.data.table.assemble.placing import Alignment, Positions, refuse_repeats
from forecastlab.data.table.assemble.target_warnings import target_warnings
from forecastlab.data.table.assemble.what_if_file import with_a_row_for_each_series
from forecastlab.data.table.detect.crossed import stacked
from forecastlab.data.table.detect.id_columns import columns_that_tell_series_apart
from forecastlab.data.table.detect.outline import filled_down
from forecastlab.data.table.detect.roles import COVARIATES, find_roles
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.detect.steps import with_counters_dated, with_plain_headings, without_longer_periods
from forecastlab.data.table.parse.covariates import Covariate, categories_of
from forecastlab.data.table.parse.labels import read_labels, refuse_blanks, region_codes
from forecastlab.data.table.parse.records import read_records, without_skipped_hours
from forecastlab.data.table.parse.totals import without_sums
from forecastlab.errors import UserError
from forecastlab.messages.base import Names, some
from forecastlab.messages.data import (
    DuplicatesCombined,
    EarlyRowsApart,
    GapsFilledWithZeros,
    HolidaysKept,
    IncompleteTotals,
    LastOffsetUsed,
    MissingValuesMasked,
    PartialPeriodsDropped,
    RowsBinned,
    TotalledBy,
    UnknownFutureIds,
)
from forecastlab.messages.planning import WhatIfColumnsIgnored

_OWN_COLUMNS = re.compile(r"level|ds|mean|total|lacks|q0\.\d+")  # of totals.csv


class _Target(NamedTuple):
    alignment: Alignment
    values: np.ndarray  # [time, series]
    early_cells: EarlyCells | None
    early_values: np.ndarray  # [early row, long series]


class PanelBuilder:
    """Making one parses the rows and finds the step of each. `panel` then fills the arrays."""

    def __init__(self, sheet: Sheet, settings: TableSettings) -> None:
        sheet = sheet.without_empty_rows()
        if not len(sheet):
            raise UserError(f"{sheet.source} has no rows of values.", "Check the file, and data.header.")
        sheet = with_counters_dated(filled_down(sheet), settings)
        sheet = stacked(with_plain_headings(sheet), settings)
        self.sheet, self.roles = sheet, find_roles(sheet, settings)
        if sheet.own_ends or (self.roles.id and not self.roles.time):  # there is no calendar to align them by
            settings = replace(settings, align="end")
        self.settings = settings = replace(settings, freq=settings.freq or sheet.freq)
        if self.roles.layout != "rows":
            sheet = without_longer_periods(sheet, self.roles.time)
        sheet = without_skipped_hours(sheet, self.roles, settings)
        sheet, self.roles, records = without_sums(
            sheet, self.roles, read_records(sheet, self.roles, settings), settings
        )
        self.sheet, self.records = sheet, records
        sheet.notes.insert(0, self.roles.describe(sheet))
        self.grid = find_grid(records.timestamps, settings)
        step = self.grid.steps.astype(np.int32)[records.timestamps.codes]
        self.positions = Positions.of(records.groups.codes, step)
        self.hierarchy, self.holidays = self._hierarchy(), self._holidays()
        if settings.duplicates == "error" and self.positions.of_row is not None:
            ids = columns_that_tell_series_apart(sheet, self.roles) if self.roles.layout != "rows" else []
            refuse_repeats(self.positions, records, self.grid, list(map(sheet.name, ids)))
        self.covariates = {
            role: {column: Covariate.of(sheet, column, settings) for column in getattr(self.roles, role)}
            for role in COVARIATES
        }
        self.categories = categories_of([each for role in COVARIATES for each in self.covariates[role].values()])

    def panel(self, future_sheet: Sheet | None) -> Panel:
        alignment, target, early_cells, early_target = self._target
        offsets = np.broadcast_to(alignment.offsets, (len(alignment.offsets), len(self.records.names))).ravel()
        past = self._by_series(self._placed("past", alignment, alignment.rows))
        coming = None if future_sheet is None else self._located(future_sheet, alignment)
        future = self._by_series(self._future(alignment, coming))
        static = self._static()
        if self.hierarchy is not None and np.ptp(offsets) and self.grid.clock.dated:
            raise UserError(
                "data.hierarchy cannot add up series that end on different dates.", "Leave out data.align=end."
            )
        single = len(self.records.names) == 1 and self.roles.layout != "rows"
        clock = replace(self.grid.clock, offsets=offsets.copy() if np.ptp(offsets) else offsets[:1].copy())
        timestamps = self.records.timestamps
        if clock.timezone and (timestamps.values.tz_localize(None) != timestamps.local).any():
            self.sheet.notes.append(LastOffsetUsed(clock.timezone))
        early = None
        if early_cells:
            early = self._early_rows(early_cells, early_target)
            self.sheet.notes.append(EarlyRowsApart(Names.of(early.ids), clock.label(0, int(early_cells.series[0]))))
        named = {role: list(map(self.sheet.name, getattr(self.roles, role))) for role in ("time", "id", "target")}
        panel = Panel(
            target,
            tuple(self.records.ids()),
            clock,
            past,
            future,
            static,
            id_columns=self.records.id_columns,
            target_name=self.records.names[0] if single else "y",
            notes=tuple(self.sheet.notes),
            hierarchy=self.hierarchy,
            holidays=self.holidays,
            categories=self.categories,
            early=early,
            source_columns={"long": named, "wide": {"time": named["time"]}, "rows": {"steps": [], "id": named["id"]}}[
                self.roles.layout
            ],
        )
        warnings = [
            *self.sheet.warnings,
            *target_warnings(target, clock, int(self.records.marked.sum()), self.settings),
        ]
        if coming is None:
            return replace(panel, warnings=tuple(warnings))
        launches = None
        if len(coming.launch_rows):
            launches = read_launches(coming, panel, self.covariates, self.settings)
        return replace(panel, launches=launches, warnings=(*warnings, *coming.sheet.warnings))

    @cached_property
    def _whole_periods(self) -> tuple[np.ndarray, list[int], int]:
        return whole_periods(self.records, self.grid, self.settings)

    @cached_property
    def _target(self) -> _Target:
        settings, records, positions, notes = self.settings, self.records, self.positions, self.sheet.notes
        values, dropped, incomplete = self._whole_periods
        if dropped:
            notes.append(PartialPeriodsDropped(Names.of(map(self.grid.clock.label, dropped))))
        if incomplete:
            self.sheet.warnings.append(IncompleteTotals(incomplete))
        if self.grid.binned:
            notes.append(RowsBinned(str(self.grid.clock.freq)))
        order = None
        if settings.duplicates in ("first", "last"):
            order = np.argsort(records.timestamps.values[records.timestamps.codes], kind="stable")
        if positions.of_row is not None:
            notes.append(DuplicatesCombined(settings.duplicates, len(values), len(positions.step)))
        values, marked = positions.combine(values, settings.duplicates, order), positions.combine(records.marked, "max")
        known = ~np.isnan(values)
        if not known.any():
            raise UserError(
                f"{self.sheet.source} has no {'whole period' if dropped else 'value'} to forecast from.",
                "Check data.target, data.missing and data.freq.",
            )
        if dropped:
            first, present = int(positions.step[known.any(axis=1)].min()), known
        else:
            first, present = 0, known | marked
        alignment = Alignment.around(positions.group, positions.step, present, settings.align == "end", first)
        variables, early = 1 + self._width("past") + self._width("future"), None
        if settings.long_series == "auto" and settings.gaps != "zero":  # with those zeros, all series are long
            early = EarlyCells.find(alignment, positions, present)
        if early:
            alignment = alignment.last(alignment.rows - early.alignment.rows)
            early.alignment.check_size(len(records.names), variables)
        alignment.check_size(len(records.names), variables)
        target = alignment.place(positions.group, positions.step, values)
        if count := int(records.marked.sum()):
            notes.append(MissingValuesMasked(count))
        if settings.gaps == "zero":
            gaps = np.isnan(target) & (alignment.place(positions.group, positions.step, marked) != 1)
            if settings.align == "end":
                gaps &= np.maximum.accumulate(~np.isnan(target), axis=0)
            target[gaps] = 0
            notes.append(GapsFilledWithZeros(int(gaps.sum())))
        return _Target(alignment, target, early, early.place(values) if early else target[:0])

    def _early_rows(self, cells: EarlyCells, target: np.ndarray) -> EarlyRows:
        unremarked = replace(self.sheet, notes=[], warnings=[])  # the columns have been read once
        past, future = (
            {name: cells.place(values) for name, values in self._read(role, unremarked)} for role in ("past", "future")
        )
        ids = self.records.ids()
        return EarlyRows(tuple(ids[series] for series in cells.series), target, past, future)

    @property
    def lacks_last_period(self) -> bool:
        """Its rows stop within their last period, which has been dropped for that."""
        alignment, last = self._target.alignment, self.grid.steps.max()
        return last in self._whole_periods[1] and alignment.rows + alignment.offsets.max() <= last

    def _width(self, role: str) -> int:
        """The number of covariates, counting each level of a category as one."""
        return sum(len(covariate.names) for covariate in self.covariates[role].values())

    def _placed(self, role: str, alignment: Alignment, rows: int) -> Columns:
        """Each [time, group or series]."""
        group, step = self.positions.group, self.positions.step
        return {name: alignment.place(group, step, values, rows) for name, values in self._read(role, self.sheet)}

    def _read(self, role: str, sheet: Sheet) -> Iterator[tuple[str, np.ndarray]]:
        """Each covariate's name, and its values [position, 1]."""
        for column, covariate in self.covariates[role].items():
            values = self.positions.combine(covariate.read(sheet, column, self.settings), "mean")
            yield from zip(covariate.names, values.T[..., None], strict=True)

    def _located(self, future_sheet: Sheet, alignment: Alignment, launches: tuple[str, ...] = ()) -> FutureRows:
        future_sheet = future_sheet.without_empty_rows()
        if not len(future_sheet):
            raise UserError(f"{future_sheet.source} has no rows of values.", "Check data.future_path.")
        future_sheet.decimal = self.sheet.decimal
        time = [self.sheet.name(column) for column in self.roles.time]
        ids = [self.sheet.name(column) for column in self.roles.id]
        ends = alignment.offsets.min(axis=1) + alignment.rows
        if self.covariates["future"] or future_sheet.called(*ids):
            found = locate_future_rows(future_sheet, time, ids, self.records, self.grid, ends, self.settings, launches)
            if self.covariates["future"] or len(found.launch_rows):
                return found
        raise UserError(
            f"{future_sheet.source} gives future values, but no column is declared to be known in advance.",
            f"Set data.future to those that are, from: {future_sheet.listing(most=20)}.",
        )

    def _future(self, alignment: Alignment, coming: FutureRows | None) -> Columns:
        """Values beyond the target's end come from the data's own last rows, or from a file of their own.

        The file's values win after the target's end. Before it they only fill gaps.
        """
        if not self.covariates["future"]:
            return {}
        if coming is None or coming.positions is None:
            return self._placed("future", alignment, self._future_rows(alignment, [self.positions]))
        rows = self._future_rows(alignment, [self.positions, coming.positions])
        columns = self._placed("future", alignment, rows)
        for name, later in self._given(coming, list(self.covariates["future"].values()), alignment, rows).items():
            beyond = (np.arange(rows) >= alignment.rows)[:, None] & ~np.isnan(later)
            np.copyto(columns[name], later, where=beyond | np.isnan(columns[name]))
        return columns

    def _given(self, coming: FutureRows, covariates: list[Covariate], alignment: Alignment, rows: int) -> Columns:
        """Each [time, group]: what a file of future values holds, and NaN elsewhere."""
        columns, sheet, positions = {}, coming.sheet, coming.positions
        assert positions is not None
        for covariate in covariates:
            values = covariate.read(sheet, sheet.find([covariate.name], "data.future")[0], self.settings)
            combined = positions.combine(values[coming.known_rows], "mean")
            for name, level in zip(covariate.names, combined.T, strict=True):
                columns[name] = alignment.place(positions.group, positions.step, level[:, None], rows)
        return columns

    def what_if(self, panel: Panel, sheet: Sheet, launches: Launches | None) -> Panel:
        """The `panel` that it made, with only those known-future values that `sheet` gives, of any rows and columns.

        It may also change the panel's launches or, where it has none, those that are given.
        """
        covariates = [covariate for covariate in self.covariates["future"].values() if sheet.called(covariate.name)]
        if not covariates:
            known = some(covariate.name for covariate in self.covariates["future"].values())
            raise UserError(
                f"The model ignores all of {sheet.source}, which has none of its known-future columns.",
                f"Give it one of {known}." if known else "Compare again with data.future set to those to be changed.",
            )
        alignment = self._target.alignment
        launches = panel.launches or launches or Launches((), np.zeros(0, int))
        sheet = self._by_id(sheet.without_empty_rows(), launches)
        try:
            coming = self._located(sheet, alignment, launches.ids)
        except UserError as error:
            raise UserError(error.cause, error.remedy.replace("data.future_path", "what_if")) from None
        rows, given = alignment.rows, {}
        if coming.positions is not None:
            rows = self._future_rows(alignment, [coming.positions])
            given = self._by_series(self._given(coming, covariates, alignment, rows))

        warnings, changed = list(sheet.warnings), None
        if len(coming.launch_rows):
            ids = tuple(coming.ids.ids[code] for code in np.unique(coming.ids.codes[coming.launch_rows]))
            values = read_launch_values(coming, self.covariates, self.settings)
            changed = Launches(ids, np.zeros(len(ids), int), future=values)
            if unknown := [name for name in ids if name not in launches.ids]:
                warnings.append(UnknownFutureIds(sheet.source, Names.of(unknown)))
        roles = self.roles
        read = sheet.called(
            *map(self.sheet.name, [*roles.time, *roles.id, *roles.future, *roles.static, *roles.labels])
        )
        if others := [column for column, name in enumerate(sheet.names) if name and column not in read]:
            warnings.append(WhatIfColumnsIgnored(sheet.source, sheet.listing(others)))
        future = {name: given.get(name, np.full((rows, 1), np.nan)) for name in panel.future}
        return replace(panel, future=future, launches=changed, warnings=tuple(warnings))

    def _by_id(self, sheet: Sheet, launches: Launches) -> Sheet:
        """A what-if with the id columns, unless it is for all series and there is no launch."""
        groups, names = self.records.groups, list(map(self.sheet.name, self.roles.id))
        ids = groups.parts or dict.fromkeys(names[:1], groups.ids)
        labels = {"unique_id": groups.ids} | (self.hierarchy or {})
        of_launches = {name: list(launches.ids) for name in ("unique_id", *names[:1])}
        of_launches |= launches.id_columns | launches.hierarchy
        ids, labels = (
            {name: [*texts, *of_launches.get(name, [""] * len(launches.ids))] for name, texts in each.items()}
            for each in (ids, labels)
        )
        if names and len(sheet) and sheet.called(*ids, *labels):
            sheet = with_a_row_for_each_series(sheet, ids, labels)
        selecting = sheet.called("unique_id", *map(self.sheet.name, [*self.roles.static, *self.roles.labels]))
        if selecting and not sheet.called(*names):
            raise UserError(
                f"{sheet.source} would change all series, since {sheet.name(selecting[0])} cannot choose among them.",
                "Give it the columns of data.id or data.hierarchy, or leave that one out.",
            )
        return with_a_row_for_each_series(sheet, ids, {}) if launches.ids and names and len(sheet) else sheet

    def _future_rows(self, alignment: Alignment, sources: list[Positions]) -> int:
        """How many rows hold every known-future value. Too many are refused."""
        first_step = alignment.offsets.min(axis=1)  # [group]
        rows = alignment.rows
        for positions in sources:
            for part in chunks(len(positions.step), 1):
                rows = max(rows, int((positions.step[part] - first_step[positions.group[part]]).max()) + 1)
        alignment.check_size(alignment.offsets.shape[1], self._width("future"), rows)
        return rows

    def _by_series(self, columns: Columns) -> Columns:
        """Each as [time, 1] where all series agree, and otherwise as [time, series]."""
        series = len(self.records.groups.ids) * len(self.records.names)
        for name, values in columns.items():
            if ((values == values[:, :1]) | (np.isnan(values) & np.isnan(values[:, :1]))).all():
                columns[name] = values[:, :1].copy()
            elif values.shape[1] < series:
                columns[name] = np.repeat(values, series // values.shape[1], axis=1)
        return columns

    def _row_groups(self) -> tuple[np.ndarray, list[str], int]:
        """The group of each row, an id for each group, and how many series a group has."""
        records = self.records
        if self.roles.layout == "rows":
            return np.arange(len(self.sheet)), records.names, 1
        return records.groups.codes, records.ids()[:: len(records.names)], len(records.names)

    def _static(self) -> Columns:
        columns: Columns = {}
        groups, ids, repeats = self._row_groups()
        for column, covariate in self.covariates["static"].items():
            values = covariate.by_group(self.sheet, column, self.settings, groups, ids)
            columns |= {name: np.repeat(level, repeats) for name, level in zip(covariate.names, values.T, strict=True)}
        return columns

    def _labels(self, column: int, key: str) -> list[str]:
        """[series]"""
        groups, ids, repeats = self._row_groups()
        labels = read_labels(self.sheet, column, groups, ids, key, column in self.roles.id)
        refuse_blanks(labels, ids, self.sheet.name(column), key, self.sheet.source)
        return [label for label in labels for _ in range(repeats)]

    def _hierarchy(self) -> Labels | None:
        if self.settings.hierarchy is None:
            return None
        if self.roles.layout == "long" and len(self.roles.target) > 1:
            raise UserError(
                f"data.hierarchy would add up the different targets {self.sheet.listing(self.roles.target)}.",
                "Set data.target to one of them.",
            )
        names = list(map(self.sheet.name, self.roles.hierarchy))
        if taken := list(filter(_OWN_COLUMNS.fullmatch, names)):
            raise UserError(f"data.hierarchy names {taken[0]}, which totals.csv uses itself.", "Rename that column.")
        self.sheet.notes.append(TotalledBy(tuple(names)))
        return {self.sheet.name(column): self._labels(column, "data.hierarchy") for column in self.roles.hierarchy}

    def _holidays(self) -> tuple[str, ...]:
        if not self.settings.holidays:
            return ()
        if self.roles.holidays:
            (column,) = self.roles.holidays
            regions = region_codes(self._labels(column, "data.holidays"), self.records.ids(), self.sheet.name(column))
        else:
            regions = (region_code(self.settings.holidays),)
        if not self.grid.clock.dated:
            raise UserError("data.holidays needs dates, and the rows have none.", "Set data.start and data.freq.")
        self.sheet.notes.append(HolidaysKept(Names.of(dict.fromkeys(regions))))
        return regions
