"""From a Sheet to a Panel, top to bottom."""

from dataclasses import replace

import numpy as np

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.table.assemble.ahead import locate_ahead
from forecastlab.data.table.assemble.grid import find_grid
from forecastlab.data.table.assemble.periods import whole_periods
from forecastlab.data.table.assemble.placing import Frame, Slots, refuse_repeats
from forecastlab.data.table.assemble.warnings import doubts
from forecastlab.data.table.detect.roles import COVARIATES, find_roles
from forecastlab.data.table.detect.settings import Keys
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.parse.covariates import Covariate
from forecastlab.data.table.parse.records import read_records
from forecastlab.errors import UserError


class Assembly:
    def __init__(self, sheet: Sheet, keys: Keys) -> None:
        sheet = sheet.without_empty_rows().without_footer()
        if not len(sheet):
            raise UserError(f"{sheet.source} has no rows of values.", "Check the file, and data.header.")
        self.sheet, self.roles = sheet, find_roles(sheet, keys)
        sheet.notes.insert(0, self.roles.describe(sheet))
        if self.roles.id and not self.roles.time:
            keys = replace(keys, align="end")  # there is no calendar to align them by
        self.keys = keys
        self.records = records = read_records(sheet, self.roles, keys)
        self.grid = find_grid(records.moments, keys)
        step = self.grid.steps.astype(np.int32)[records.moments.codes]
        self.slots = Slots.of(records.groups.codes, step)
        if keys.duplicates == "error":
            refuse_repeats(self.slots, records, self.grid)
        self.covariates = {
            role: {column: Covariate.of(sheet, column, keys) for column in getattr(self.roles, role)}
            for role in COVARIATES
        }

    def panel(self, ahead: Sheet | None) -> Panel:
        frame, target = self._target()
        offsets = np.broadcast_to(frame.offsets, (len(frame.offsets), len(self.records.names))).ravel()
        past = self._placed("past", frame, frame.rows)
        future, static = self._future(frame, ahead), self._static()
        single = len(self.records.names) == 1 and self.roles.layout != "rows"
        clock = replace(self.grid.clock, offsets=offsets.copy() if np.ptp(offsets) else offsets[:1].copy())
        moments = self.records.moments
        if clock.timezone and (moments.stamps.tz_localize(None) != moments.local).any():
            self.sheet.notes.append(f"Times are in the last row's {clock.timezone}; data.timezone keeps local time.")
        warnings = [*self.sheet.warnings, *doubts(target, clock, int(self.records.marked.sum()), self.keys)]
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
            warnings=(*warnings, *(() if ahead is None else ahead.warnings)),
        )

    def _target(self) -> tuple[Frame, np.ndarray]:
        keys, records, slots, notes = self.keys, self.records, self.slots, self.sheet.notes
        values, partial, warnings = whole_periods(records, self.grid, keys)
        notes += partial
        self.sheet.warnings += warnings
        if self.grid.binned:
            notes.append(f"Each row counts for its period of data.freq={self.grid.clock.freq}.")
        order = None
        if keys.duplicates in ("first", "last"):
            order = np.argsort(records.moments.stamps[records.moments.codes], kind="stable")
        if slots.of_row is not None:
            notes.append(f"Combined by {keys.duplicates}: {len(values):,} rows into {len(slots.step):,}.")
        values, marked = slots.combine(values, keys.duplicates, order), slots.combine(records.marked, "max")
        known = ~np.isnan(values)
        if not known.any():
            raise UserError(
                f"{self.sheet.source} has no {'whole period' if partial else 'value'} to forecast from.",
                "Check data.target, data.missing and data.freq.",
            )
        first = int(slots.step[known.any(axis=1)].min()) if partial else 0
        frame = Frame.around(slots.group, slots.step, known if partial else known | marked, keys.align == "end", first)
        layers = sum(len(covariate.names) for role in COVARIATES[:2] for covariate in self.covariates[role].values())
        frame.check_size(len(records.names), 1 + layers)
        target = frame.place(slots.group, slots.step, values)
        if count := int(records.marked.sum()):
            notes.append(f"Masked as data.missing says: {count:,} values.")
        if keys.gaps == "zero":
            gaps = np.isnan(target) & (frame.place(slots.group, slots.step, marked) != 1)
            if keys.align == "end":
                gaps &= np.maximum.accumulate(~np.isnan(target), axis=0)
            target[gaps] = 0
            notes.append(f"Filled with zeros: {gaps.sum():,} gaps.")
        return frame, target

    def _placed(self, role: str, frame: Frame, rows: int) -> Columns:
        columns = {}
        for column, covariate in self.covariates[role].items():
            values = self.slots.combine(covariate.read(self.sheet, column, self.keys), "mean")
            for name, level in zip(covariate.names, values.T, strict=True):
                columns[name] = frame.place(self.slots.group, self.slots.step, level[:, None], rows)
        return columns if role == "future" else self._by_series(columns)

    def _future(self, frame: Frame, ahead: Sheet | None) -> Columns:
        """Values beyond the target's end come from the data's own last rows, or from a file of their own."""
        sheet, roles, covariates = self.sheet, self.roles, self.covariates["future"]
        if not covariates:
            if ahead is not None:
                raise UserError(
                    f"{ahead.source} gives future values, but no column is declared to be known in advance.",
                    f"Set data.future to those that are, from: {ahead.listing(most=20)}.",
                )
            return {}
        sources = [self.slots]
        if ahead is not None:
            ahead = ahead.without_empty_rows().without_footer()
            if not len(ahead):
                raise UserError(f"{ahead.source} has no rows of values.", "Check data.future_path.")
            ahead.decimal = sheet.decimal
            time, ids = ([sheet.name(column) for column in columns] for columns in (roles.time, roles.id))
            ends = frame.offsets.min(axis=1) + frame.rows
            used, slots = locate_ahead(ahead, time, ids, self.records, self.grid, ends, self.keys)
            sources.append(slots)
        rows = max(frame.rows, *(int((s.step - frame.offsets.min(axis=1)[s.group]).max()) + 1 for s in sources))
        frame.check_size(frame.offsets.shape[1], sum(len(covariate.names) for covariate in covariates.values()), rows)
        columns = self._placed("future", frame, rows)
        for covariate in covariates.values() if ahead is not None else ():
            assert ahead is not None
            values = covariate.read(ahead, ahead.find([covariate.name], "data.future")[0], self.keys)
            for name, level in zip(covariate.names, slots.combine(values[used], "mean").T, strict=True):
                later = frame.place(slots.group, slots.step, level[:, None], rows)
                beyond = (np.arange(rows) >= frame.rows)[:, None] & ~np.isnan(later)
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
            values = covariate.by_group(self.sheet, column, self.keys, groups, ids)
            columns |= {name: np.repeat(level, repeats) for name, level in zip(covariate.names, values.T, strict=True)}
        return columns
