"""When a model that is cheap to fit is fitted anew, as rows arrive after those that it learnt from."""

from typing import NamedTuple

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.models.base import Model

# Only a few long series are refitted: at least so many training rows, and at most so many values. A larger panel
# already holds enough to learn from.
_FEWEST_ROWS, _MOST_VALUES = 150, 30_000
_GROWTH = 0.25  # the rows between two fits, as a share of the first fit's rows


class Renewal(NamedTuple):
    """In steps of the clock, since newer data may start at another row."""

    end_step: int  # of the first fit's rows
    rows: int  # that it learnt from
    every: int

    @staticmethod
    def of(model: Model, panel: Panel, task: Task) -> "Renewal | None":
        rows = task.train_end - task.train_start
        if not (task.rolling and model.traits.renewed) or rows < _FEWEST_ROWS or rows * panel.series > _MOST_VALUES:
            return None
        return Renewal(panel.clock.first_step + task.train_end, rows, max(task.horizon, round(_GROWTH * rows)))

    def cutoffs(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """[origin]: the rows that its fit learns from; 0 where the first fit serves, as for a file of recent rows."""
        end = self.end_step - panel.clock.first_step
        cutoffs = origins - (origins - end) % self.every
        return np.where((cutoffs > end) & (cutoffs > self.rows), cutoffs, 0)
