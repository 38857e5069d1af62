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


class PanelBuilder:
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
        past = self._placed("past", alignment, alignment.rows)
        future, static = self._future(alignment, future_sheet), self._static()
        single = len(self.records.names) == 1 and self.roles.layout != "rows"
        clock = replace(self.grid.clock, offsets=offsets.copy() if np.ptp(offsets) else offsets[:1].copy())
        timestamps = self.records.timestamps
        if clock.timezone and (timestamps.values.tz_localize(None) != timestamps.local).any():
            self.sheet.notes.append(f"Times are in the last row's {clock.timezone}; data.timezone keeps local time.")
        warnings = [
            *self.sheet.warnings,
            *target_warnings(target, clock, int(self.records.marked.sum()), self.settings),
        ]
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
            warnings=(*warnings, *(() if future_sheet is None else future_sheet.warnings)),
        )

    def _target(self) -> tuple[Alignment, np.ndarray]:
        settings, records, positions, notes = self.settings, self.records, self.positions, self.sheet.notes
        values, partial, warnings = whole_periods(records, self.grid, settings)
        notes += partial
        self.sheet.warnings += warnings
        if self.grid.binned:
            notes.append(f"Each row counts for its period of data.freq={self.grid.clock.freq}.")
        order = None
        if settings.duplicates in ("first", "last"):
            order = np.argsort(records.timestamps.values[records.timestamps.codes], kind="stable")
        if positions.of_row is not None:
            notes.append(f"Combined by {settings.duplicates}: {len(values):,} rows into {len(positions.step):,}.")
        values, marked = positions.combine(values, settings.duplicates, order), positions.combine(records.marked, "max")
        known = ~np.isnan(values)
        if not known.any():
            raise UserError(
                f"{self.sheet.source} has no {'whole period' if partial else 'value'} to forecast from.",
                "Check data.target, data.missing and data.freq.",
            )
        first = int(positions.step[known.any(axis=1)].min()) if partial else 0
        alignment = Alignment.around(
            positions.group, positions.step, known if partial else known | marked, settings.align == "end", first
        )
        layers = sum(len(covariate.names) for role in COVARIATES[:2] for covariate in self.covariates[role].values())
        alignment.check_size(len(records.names), 1 + layers)
        target = alignment.place(positions.group, positions.step, values)
        if count := int(records.marked.sum()):
            notes.append(f"Masked as data.missing says: {count:,} values.")
        if settings.gaps == "zero":
            gaps = np.isnan(target) & (alignment.place(positions.group, positions.step, marked) != 1)
            if settings.align == "end":
                gaps &= np.maximum.accumulate(~np.isnan(target), axis=0)
            target[gaps] = 0
            notes.append(f"Filled with zeros: {gaps.sum():,} gaps.")
        return alignment, target

    def _placed(self, role: str, alignment: Alignment, rows: int) -> Columns:
        columns = {}
        for column, covariate in self.covariates[role].items():
            values = self.positions.combine(covariate.read(self.sheet, column, self.settings), "mean")
            for name, level in zip(covariate.names, values.T, strict=True):
                columns[name] = alignment.place(self.positions.group, self.positions.step, level[:, None], rows)
        return columns if role == "future" else self._by_series(columns)

    def _future(self, alignment: Alignment, future_sheet: Sheet | None) -> Columns:
        """Values beyond the target's end come from the data's own last rows, or from a file of their own."""
        sheet, roles, covariates = self.sheet, self.roles, self.covariates["future"]
        if not covariates:
            if future_sheet is not None:
                raise UserError(
                    f"{future_sheet.source} gives future values, but no column is declared to be known in advance.",
                    f"Set data.future to those that are, from: {future_sheet.listing(most=20)}.",
                )
            return {}
        sources = [self.positions]
        if future_sheet is not None:
            future_sheet = future_sheet.without_empty_rows().without_footer()
            if not len(future_sheet):
                raise UserError(f"{future_sheet.source} has no rows of values.", "Check data.future_path.")
            future_sheet.decimal = sheet.decimal
            time, ids = ([sheet.name(column) for column in columns] for columns in (roles.time, roles.id))
            ends = alignment.offsets.min(axis=1) + alignment.rows
            used, positions = locate_future_rows(future_sheet, time, ids, self.records, self.grid, ends, self.settings)
            sources.append(positions)
        rows = max(alignment.rows, *(int((s.step - alignment.offsets.min(axis=1)[s.group]).max()) + 1 for s in sources))
        alignment.check_size(
            alignment.offsets.shape[1], sum(len(covariate.names) for covariate in covariates.values()), rows
        )
        columns = self._placed("future", alignment, rows)
        for covariate in covariates.values() if future_sheet is not None else ():
            assert future_sheet is not None
            values = covariate.read(future_sheet, future_sheet.find([covariate.name], "data.future")[0], self.settings)
            for name, level in zip(covariate.names, positions.combine(values[used], "mean").T, strict=True):
                later = alignment.place(positions.group, positions.step, level[:, None], rows)
                beyond = (np.arange(rows) >= alignment.rows)[:, None] & ~np.isnan(later)
                np.copyto(columns[name], later, where=beyond | np.isnan(columns[name]))
        return self._by_series(columns)

    def _by_series(self, columns: Columns) -> Columns:
        """One column where all series agree, and else one a series."""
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
