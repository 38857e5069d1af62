"""data=table: a user's file or DataFrame, with its future covariates and its graph."""

from dataclasses import dataclass, replace

import pandas as pd

from forecastlab.data.panel import Panel, Source
from forecastlab.data.table.assemble.builder import PanelBuilder
from forecastlab.data.table.assemble.graph_files import read_coordinates, read_graph
from forecastlab.data.table.detect.files import read_sheet
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet, sheet_of_frame


@dataclass(frozen=True)
class Table(TableSettings, Source):
    def load(self) -> Panel:
        return self._panel(read_sheet(self.path, "data.path", self.encoding, self.sheet, self.header))

    def read_frame(
        self, frame: pd.DataFrame, future: pd.DataFrame | None = None, edges: pd.DataFrame | None = None
    ) -> Panel:
        """As `load`, with DataFrames in place of data.path, data.future_path and data.edges."""
        return self._panel(
            sheet_of_frame(frame, "the DataFrame"),
            None if future is None else sheet_of_frame(future, "the future DataFrame"),
            None if edges is None else sheet_of_frame(edges, "the edges' DataFrame"),
        )

    def _panel(self, sheet: Sheet, future_sheet: Sheet | None = None, edges: Sheet | None = None) -> Panel:
        future_sheet = self._file("future_path", future_sheet)
        edges = self._file("edges", edges)
        nodes = self._file("nodes")
        builder = PanelBuilder(sheet, self)
        panel = builder.panel(future_sheet)
        if edges is not None:
            graph, notes = read_graph(edges, panel.ids, builder.records.ids(builder.records.listed), self)
            panel = replace(panel, graph=graph, notes=(*panel.notes, *notes))
        if nodes is not None:
            coordinates, notes = read_coordinates(nodes, panel.ids, self)
            panel = replace(panel, coordinates=coordinates, notes=(*panel.notes, *notes))
        return panel

    def _file(self, key: str, given: Sheet | None = None) -> Sheet | None:
        path = getattr(self, key)
        if given is None and path:
            return read_sheet(path, f"data.{key}", self.encoding)
        return given
