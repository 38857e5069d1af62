"""Put the early rows of a few long series into cells of their own, beside the panel's."""

from dataclasses import dataclass

import numpy as np

from forecastlab.data.early_rows import could_be_ragged, rows_to_keep
from forecastlab.data.table.assemble.placing import Alignment, Positions


@dataclass(frozen=True, eq=False)
class EarlyCells:
    series: np.ndarray  # [long series]: among the panel's
    alignment: Alignment  # of the early rows, for the groups that have a long series
    chosen: np.ndarray  # [early position]: among all positions
    positions: Positions  # those, with the groups numbered as in `alignment`
    group: np.ndarray  # [long series]: in `alignment`
    column: np.ndarray  # [long series]

    @staticmethod
    def find(whole: Alignment, positions: Positions, present: np.ndarray) -> "EarlyCells | None":
        """None where one rectangle serves well. `present` is [position, column]."""
        if not could_be_ragged(whole.rows, len(whole.offsets) * present.shape[1]):
            return None
        lengths = whole.lengths(positions.group, positions.step, present)
        kept = rows_to_keep(lengths.ravel(), whole.rows)
        if kept == whole.rows:
            return None
        group, column = np.nonzero(lengths > kept)
        groups, renumbered = np.unique(group, return_inverse=True)
        chosen = np.flatnonzero(np.isin(positions.group, groups))
        own = Positions(np.searchsorted(groups, positions.group[chosen]), positions.step[chosen])
        alignment = Alignment(whole.rows - kept, whole.offsets[groups])
        return EarlyCells(np.flatnonzero(lengths > kept), alignment, chosen, own, renumbered, column)

    def place(self, values: np.ndarray) -> np.ndarray:
        """values [position, column or 1] -> [early row, long series]"""
        cells = self.alignment.place(self.positions.group, self.positions.step, values[self.chosen])
        cells = cells.reshape(len(cells), len(self.alignment.offsets), -1)
        return np.ascontiguousarray(cells[:, self.group, self.column % cells.shape[2]])
