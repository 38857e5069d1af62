"""The rules that size `seasonal_mixer` and `dense` by the data's length, frequency and horizon."""

from math import ceil
from typing import ClassVar

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.covariates import fit_effects
from forecastlab.features.levels import typical
from forecastlab.features.profiles import seasons, telling_flags
from forecastlab.features.windows import fit_scalers
from forecastlab.models.base import Context, State
from forecastlab.models.neural.network import Network, Recipe, Shapes

_FEWEST_VALUES = 500
_FEWEST_FOR_CROWD = 8
_LONGEST_READ_SEASON, _LONGEST_LOOKBACK = 512, 1024
_LONG_ROWS, _LONG_HORIZONS = 200, 12
_PLENTY = 12_000  # examples; with fewer, the rate is lower
_EPOCHS, _MOST_EPOCHS, _FEWEST_STEPS = 6, 15, 300


class SeasonalNetwork(Network):
    """A network whose feed is a SeasonalFeed."""

    rate: ClassVar[float]
    cells_per_batch: ClassVar[int]  # examples times horizon
    largest_batch: ClassVar[int]
    most_steps: ClassVar[int]  # of an epoch

    def lookback(self, panel: Panel, task: Task) -> int:
        longest = max((period for period in seasons(panel, task) if period <= _LONGEST_READ_SEASON), default=1)
        return max(1, min(max(longest, 2 * task.horizon, 48), _LONGEST_LOOKBACK, task.train_end // 3))

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        if (values := _training_values(panel, task)) < _FEWEST_VALUES:
            raise Unsuitable(f"{values} training values are too few for a network, which wants {_FEWEST_VALUES}.")

    def prepare(self, panel: Panel, task: Task, context: Context) -> State:
        values, periods = task.training_rows(panel), seasons(panel, task)
        layout = context.chosen.facts["layout"] if context.chosen else None  # a refit keeps what was validated
        layout = layout or {
            "periods": periods,
            "flags": telling_flags(panel, task, (*periods, 1)[0]),
            "calendar_rows": task.train_end // 2,  # a cycle seen only once would be learnt by heart
            "crowd": panel.series >= _FEWEST_FOR_CROWD and not np.ptp(panel.clock.offsets),
            "long": task.train_end >= max(_LONG_ROWS, _LONG_HORIZONS * task.horizon),
            "values": _training_values(panel, task),
        }
        positive = not (values < 0).any()
        facts = {"layout": layout, "positive": positive, "counts": positive and not np.nansum(values % 1)}
        arrays = fit_scalers(panel, task) | {"scales": typical(panel, task)}
        return State(arrays | {"effects": fit_effects(panel, task, arrays)}, facts)

    def recipe(self, panel: Panel, task: Task, examples: int) -> Recipe:
        batch_size = 16 * int(
            np.clip(min(self.cells_per_batch / task.horizon, examples / 20) // 16, 1, self.largest_batch // 16)
        )
        steps = min(ceil(1.3 * examples**0.5), ceil(examples / batch_size), self.most_steps)
        epochs = int(np.clip(_FEWEST_STEPS // steps, _EPOCHS, _MOST_EPOCHS))
        rate = self.rate * float(np.clip(examples / _PLENTY, 0.3, 1))
        return Recipe(epochs, batch_size, steps, patience=max(3, epochs // 3), lr=rate, averaged=True)

    def working_floats(self, shapes: Shapes, task: Task) -> int:
        return task.horizon * (4 * shapes["steps"][-1] + 512) + 16 * shapes["summary"][-1]


def _training_values(panel: Panel, task: Task) -> int:
    return int(panel.observed[task.train_start : task.train_end].sum())
