"""data=table: a user's file or DataFrame, with its future covariates and its graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from forecastlab.data.launches import Launches
from forecastlab.data.panel import Panel, Source, stated_range
from forecastlab.data.screening.last_period import without_last_row, without_period_in_progress
from forecastlab.data.summary import named
from forecastlab.data.table.advice import Unsettled, with_tried_advice
from forecastlab.data.table.assemble.builder import PanelBuilder
from forecastlab.data.table.assemble.graph_files import read_coordinates, read_graph
from forecastlab.data.table.assemble.grid import IrregularTimes
from forecastlab.data.table.detect.files import read_sheet
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet, sheet_of_frame
from forecastlab.data.table.detect.tables import Wanted
from forecastlab.data.time.clock import DAY
from forecastlab.messages.data import LastPeriodLeftOut, OutsideBounds

T = TypeVar("T")
_MOST_BYTES_TRIED = 30_000_000  # advice on more data is not tried, since each trial reads it again


@dataclass(frozen=True)
class Table(TableSettings, Source):
    """Subclass it for a data source of your own. It takes all the keys of `data=table`."""

    def load(self) -> Panel:
        return self._advised(lambda table: table._panel(table._sheet()))

    def read_frame(
        self, frame: pd.DataFrame, future: pd.DataFrame | None = None, edges: pd.DataFrame | None = None
    ) -> Panel:
        """Read DataFrames in place of `data.path`, `data.future_path` and `data.edges`. Return this from `load`."""

        def read(table: Table) -> Panel:
            return table._panel(
                table._sheet(frame),
                None if future is None else sheet_of_frame(future, "the future DataFrame"),
                None if edges is None else sheet_of_frame(edges, "the edges' DataFrame"),
            )

        return self._advised(read, frame)

    def read_what_if(
        self,
        what_if: str | pd.DataFrame,
        launches: Launches | None,
        frame: pd.DataFrame | None = None,
        future: pd.DataFrame | None = None,
    ) -> tuple[Panel, Panel]:
        """The data, and the same with only those known-future values that the file or DataFrame `what_if` gives.

        It may name the `launches` of the run's own plan.
        """
        return self._advised(lambda table: table._what_if(what_if, launches, frame, future), frame)

    def read_actuals(self, like: Panel, frame: pd.DataFrame | None = None) -> Panel:
        """The targets alone, of what follows the data `like`. It may lack the covariates, and hold only one step."""
        return self._advised(lambda table: table._actuals(like, frame), frame)

    def _advised(self, read: Callable[["Table"], T], frame: pd.DataFrame | None = None) -> T:
        try:
            return read(self)
        except Unsettled as error:
            size = Path(self.path or "").expanduser().stat().st_size if frame is None else frame.memory_usage().sum()
            if size > _MOST_BYTES_TRIED:
                raise
            raise with_tried_advice(error, lambda keys: read(replace(self, **keys))) from None
        finally:
            pa.default_memory_pool().release_unused()  # Arrow would keep the memory of the file's cells

    def _what_if(
        self,
        what_if: str | pd.DataFrame,
        launches: Launches | None,
        frame: pd.DataFrame | None,
        future: pd.DataFrame | None,
    ) -> tuple[Panel, Panel]:
        builder = PanelBuilder(self._sheet(frame), self)
        given = None if future is None else sheet_of_frame(future, "the future DataFrame")
        panel = builder.panel(self._file("future_path", given))
        if isinstance(what_if, str):
            changes = builder.what_if(panel, read_sheet(what_if, "what_if", self.encoding), launches)
        else:
            changes = builder.what_if(panel, sheet_of_frame(what_if, "the what-if DataFrame"), launches)
        judged = self._judged(panel, builder)
        return judged, changes if judged.rows == panel.rows else without_last_row(changes)

    def _actuals(self, like: Panel, frame: pd.DataFrame | None) -> Panel:
        sheet = self._sheet(frame)
        keys: dict[str, Any] = {"hierarchy": None, "holidays": None, "future_path": None, "edges": None, "nodes": None}
        keys["long_series"] = "together"  # a forecast may be scored on any of the rows
        for key, names in like.source_columns.items():
            if names and getattr(self, key) is None and all(map(sheet.called, names)):
                keys[key] = tuple(names)
        if "steps" in like.source_columns:  # too few dates in a header do not show that by themselves
            keys["layout"] = self.layout or ("long" if sheet.called("ds") else "rows")
        for key in ("past", "future", "static", "categorical"):
            # They are named only so that none is taken for the target.
            named = () if self.target or "target" in keys else getattr(self, key) or ()
            keys[key] = tuple(filter(sheet.called, named))
        try:
            panel = replace(self, **keys)._panel(sheet, earlier=like)
        except IrregularTimes:
            if self.freq or not like.clock.dated:
                raise
            panel = replace(self, **keys, freq="D" if like.clock.seconds >= DAY else like.clock.freq)._panel(
                sheet, earlier=like
            )
        absent = pd.Index(like.ids).difference(panel.ids, sort=False)
        if self.gaps != "zero" or len(absent) == like.series or len(panel.clock.offsets) > 1:
            return panel
        sold = np.pad(panel.target, ((0, 0), (0, len(absent))))  # a series that sold nothing has no row
        return Panel(sold, (*panel.ids, *absent), panel.clock, source_columns=panel.source_columns)

    def _sheet(self, frame: pd.DataFrame | None = None) -> Sheet:
        if frame is not None:
            return sheet_of_frame(frame, "the DataFrame")
        wanted = Wanted(self.header, self.table, self.target or ())
        return read_sheet(self.path, "data.path", self.encoding, self.sheet, wanted)

    def _panel(
        self, sheet: Sheet, future_sheet: Sheet | None = None, edges: Sheet | None = None, earlier: Panel | None = None
    ) -> Panel:
        future_sheet = self._file("future_path", future_sheet)
        edges = self._file("edges", edges)
        nodes = self._file("nodes")
        # A network over a graph reads all series at once.
        builder = PanelBuilder(sheet, self if edges is None else replace(self, long_series="together"))
        panel = builder.panel(future_sheet)
        if edges is not None:
            graph, notes = read_graph(edges, panel.ids, builder.records.ids(builder.records.listed), self)
            panel = replace(panel, graph=graph, notes=(*panel.notes, *notes))
        if nodes is not None:
            coordinates, notes = read_coordinates(nodes, panel.ids, self)
            panel = replace(panel, coordinates=coordinates, notes=(*panel.notes, *notes))
        return self._judged(panel, builder, earlier)

    def _judged(self, panel: Panel, builder: PanelBuilder, earlier: Panel | None = None) -> Panel:
        """With its bounds, and without a last period that is in progress."""
        panel = replace(panel, bounds=self.bounds)
        low, high = stated_range(self.bounds)
        if (outside := ((panel.target < low) | (panel.target > high)).any(axis=0)).any():
            panel = replace(panel, warnings=(*panel.warnings, OutsideBounds(named(panel, np.asarray(outside)))))
        if builder.lacks_last_period:
            left_out = LastPeriodLeftOut(
                builder.grid.clock.label(int(builder.grid.steps.max())),
                "its rows stop before its end",
            )
            return replace(panel, warnings=(*panel.warnings, left_out))
        return without_period_in_progress(panel, self.last_period, earlier)

    def _file(self, key: str, given: Sheet | None = None) -> Sheet | None:
        path = getattr(self, key)
        if given is None and path:
            return read_sheet(path, f"data.{key}", self.encoding)
        return given
