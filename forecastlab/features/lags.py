"""Named columns at chosen rows, and their means over the rows just before an origin."""

import numpy as np

from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Columns, accumulate_rows
from forecastlab.features.named import Features


class ColumnLookup:
    """Columns [time, series or 1] side by side, so that one look-up reads them all. Shared ones are stored once."""

    def __init__(self, columns: Columns, summed: bool = False) -> None:
        """Where they are `summed`, row r holds the sum of a column's rows before r."""
        self._names, self._dtype = tuple(columns), np.float64 if summed else np.float32
        arrays = list(columns.values())
        self._groups = []  # of the shared columns and of the others: their positions, and a table [row, series, column]
        for width in {array.shape[1] for array in arrays}:
            positions = [position for position, array in enumerate(arrays) if array.shape[1] == width]
            table: np.ndarray = np.zeros((len(arrays[0]) + summed, width, len(positions)), self._dtype)
            for rows in chunks(len(arrays[0]), table[0].size):
                np.stack([arrays[position][rows] for position in positions], axis=-1, out=table[int(summed) :][rows])
            if summed:
                accumulate_rows(table.reshape(len(table), -1))
            self._groups.append((positions, table))

    def at(self, rows: np.ndarray, series: np.ndarray) -> Features:
        """rows [example, k] -> [example, k, column]. A row beyond either end stands for the nearest."""
        found: np.ndarray = np.empty((*rows.shape, len(self._names)), self._dtype)
        for positions, table in self._groups:
            length, width, _ = table.shape
            flat = np.clip(rows, 0, length - 1) * width + (series % width)[:, None]
            part = table.reshape(width * length, -1).take(flat, axis=0)
            if len(self._groups) == 1:  # spares a copy
                return Features(self._names, part)
            found[..., positions] = part
        return Features(self._names, found)


class RecentMeans:
    """The means of columns [time, series or 1] over the last few rows before an origin, for several spans."""

    def __init__(self, columns: Columns, spans: np.ndarray) -> None:
        self._spans, self._rows_back = spans, np.r_[0, spans]
        self._sums = ColumnLookup(columns, summed=True)

    def __call__(self, origins: np.ndarray, series: np.ndarray) -> Features:
        """[example, span, column]"""
        sums = self._sums.at(origins[:, None] - self._rows_back, series)
        at_origin, at_span_start = sums.values[:, :1], sums.values[:, 1:]
        rows = np.minimum(self._spans, origins[:, None])[..., None]
        return Features(sums.names, ((at_origin - at_span_start) / rows).astype(np.float32))
