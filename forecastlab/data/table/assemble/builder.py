"""From a Sheet to a Panel, top to bottom."""

from dataclasses import replace

import numpy as np

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.table.assemble.future_file import locate_future_rows
from forecastlab.data.table.assemble.grid import find_grid
from forecastlab.data.table.assemble.periods import whole_periods
from forecastlab.data.table.assemble.placing import Alignment, Positions, refuse_repeats
from forecastlab.data.table.assemble.target_warnings import target_warnings
from forecastlab.data.table.detect.roles import COVARIATES, find_roles
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.parse.covariates import Covariate
from forecastlab.data.table.parse.records import read_records
from forecastlab.errors import UserError
from forecastlab.messages.base import Names
from forecastlab.messages.data import (
    DuplicatesCombined,
    GapsFilledWithZeros,
    IncompleteTotals,
    LastOffsetUsed,
    MissingValuesMasked,
    PartialPeriodsDropped,
    RowsBinned,
)


class PanelBuilder:
    """Making one parses the rows and finds the step of each. `panel` then fills the arrays."""

    def __init__(self, sheet: Sheet, settings: TableSettings) -> None:
        sheet = sheet.without_empty_rows().without_footer()
        if not len(sheet):
            raise UserError(f"{sheet.source} has no rows of values.", "Check the file, and data.header.")
        self.sheet, self.roles = sheet, find_roles(sheet, settings)
        sheet.notes.insert(0, self.roles.describe(sheet))
        if self.roles.id and not self.roles.time:
            settings = replace(settings, align="end")  # there is no calendar to align them by
        self.settings = settings
        self.records = records = read_records(sheet, self.roles, settings)
        self.grid = find_grid(records.timestamps, settings)
        step = self.grid.steps.astype(np.int32)[records.timestamps.codes]
        self.positions = Positions.of(records.groups.codes, step)
        if settings.duplicates == "error":
            refuse_repeats(self.positions, records, self.grid)
        self.covariates = {
            role: {column: Covariate.of(sheet, column, settings) for column in getattr(self.roles, role)}
            for role in COVARIATES
        }

    def panel(self, future_sheet: Sheet | None) -> Panel:
        alignment, target = self._target()
        offsets = np.broadcast_to(alignment.offsets, (len(alignment.offsets), len(self.records.names))).ravel()
        past = self._by_series(self._placed("past", alignment, alignment.rows))
        future = self._by_series(self._future(alignment, future_sheet))
        static = self._static()
        single = len(self.records.names) == 1 and self.roles.layout != "rows"
        clock = replace(self.grid.clock, offsets=offsets.copy() if np.ptp(offsets) else offsets[:1].copy())
        timestamps = self.records.timestamps
        if clock.timezone and (timestamps.values.tz_localize(None) != timestamps.local).any():
            self.sheet.notes.append(LastOffsetUsed(clock.timezone))
        warnings = [
            *self.sheet.warnings,
            *target_warnings(target, clock, int(self.records.marked.sum()), self.settings),
        ]
        if future_sheet is not None:
            warnings += future_sheet.warnings
        return Panel(
            target,
            tuple(self.records.ids()),
            clock,
            past,
            future,
            static,
            id_columns=self.records.id_columns,
            target_name=self.records.names[0] if single else "y",
            notes=tuple(self.sheet.notes),
            warnings=tuple(warnings),
        )

    def _target(self) -> tuple[Alignment, np.ndarray]:
        settings, records, positions, notes = self.settings, self.records, self.positions, self.sheet.notes
        values, dropped, incomplete = whole_periods(records, self.grid, settings)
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
        alignment.check_size(len(records.names), 1 + self._width("past") + self._width("future"))
        target = alignment.place(positions.group, positions.step, values)
        if count := int(records.marked.sum()):
            notes.append(MissingValuesMasked(count))
        if settings.gaps == "zero":
            gaps = np.isnan(target) & (alignment.place(positions.group, positions.step, marked) != 1)
            if settings.align == "end":
                gaps &= np.maximum.accumulate(~np.isnan(target), axis=0)
            target[gaps] = 0
            notes.append(GapsFilledWithZeros(int(gaps.sum())))
        return alignment, target

    def _width(self, role: str) -> int:
        """The number of covariates, counting each level of a category as one."""
        return sum(len(covariate.names) for covariate in self.covariates[role].values())

    def _placed(self, role: str, alignment: Alignment, rows: int) -> Columns:
        """Each [time, group or series]."""
        columns = {}
        for column, covariate in self.covariates[role].items():
            values = self.positions.combine(covariate.read(self.sheet, column, self.settings), "mean")
            for name, level in zip(covariate.names, values.T, strict=True):
                columns[name] = alignment.place(self.positions.group, self.positions.step, level[:, None], rows)
        return columns

    def _future(self, alignment: Alignment, future_sheet: Sheet | None) -> Columns:
        """Values beyond the target's end come from the data's own last rows, or from a file of their own."""
        if not self.covariates["future"]:
            if future_sheet is not None:
                raise UserError(
                    f"{future_sheet.source} gives future values, but no column is declared to be known in advance.",
                    f"Set data.future to those that are, from: {future_sheet.listing(most=20)}.",
                )
            return {}
        if future_sheet is None:
            return self._placed("future", alignment, self._future_rows(alignment, [self.positions]))
        return self._future_with_file(alignment, future_sheet.without_empty_rows().without_footer())

    def _future_with_file(self, alignment: Alignment, future_sheet: Sheet) -> Columns:
        """The file's values win after the target's end. Before it they only fill gaps."""
        if not len(future_sheet):
            raise UserError(f"{future_sheet.source} has no rows of values.", "Check data.future_path.")
        future_sheet.decimal = self.sheet.decimal
        time = [self.sheet.name(column) for column in self.roles.time]
        ids = [self.sheet.name(column) for column in self.roles.id]
        ends = alignment.offsets.min(axis=1) + alignment.rows
        used, positions = locate_future_rows(future_sheet, time, ids, self.records, self.grid, ends, self.settings)
        rows = self._future_rows(alignment, [self.positions, positions])
        columns = self._placed("future", alignment, rows)
        for covariate in self.covariates["future"].values():
            values = covariate.read(future_sheet, future_sheet.find([covariate.name], "data.future")[0], self.settings)
            for name, level in zip(covariate.names, positions.combine(values[used], "mean").T, strict=True):
                later = alignment.place(positions.group, positions.step, level[:, None], rows)
                beyond = (np.arange(rows) >= alignment.rows)[:, None] & ~np.isnan(later)
                np.copyto(columns[name], later, where=beyond | np.isnan(columns[name]))
        return columns

    def _future_rows(self, alignment: Alignment, sources: list[Positions]) -> int:
        """How many rows hold every known-future value. Too many are refused."""
        first_step = alignment.offsets.min(axis=1)  # [group]
        rows = alignment.rows
        for positions in sources:
            rows = max(rows, int((positions.step - first_step[positions.group]).max()) + 1)
        alignment.check_size(alignment.offsets.shape[1], self._width("future"), rows)
        return rows

    def _by_series(self, columns: Columns) -> Columns:
        """Each as [time, 1] where all series agree, and otherwise as [time, series]."""
        series = len(self.records.groups.ids) * len(self.records.names)
        for name, values in columns.items():
            if np.array_equal(values, np.broadcast_to(values[:, :1], values.shape), equal_nan=True):
                columns[name] = values[:, :1].copy()
            elif values.shape[1] < series:
                columns[name] = np.repeat(values, series // values.shape[1], axis=1)
        return columns

    def _static(self) -> Columns:
        records = self.records
        columns: Columns = {}
        groups, ids, repeats = records.groups.codes, records.ids()[:: len(records.names)], len(records.names)
        if self.roles.layout == "rows":
            groups, ids, repeats = np.arange(len(self.sheet)), records.names, 1
        for column, covariate in self.covariates["static"].items():
            values = covariate.by_group(self.sheet, column, self.settings, groups, ids)
            columns |= {name: np.repeat(level, repeats) for name, level in zip(covariate.names, values.T, strict=True)}
        return columns
