"""A user's own model, which the stored study names by its import path."""

from dataclasses import dataclass

import numpy as np

from forecastlab import Forecast, Solved, State


@dataclass(frozen=True)
class Median(Solved):
    fails: bool = False

    def learn(self, panel, task, context):
        if self.fails:
            raise RuntimeError("out of order")
        return State({"median": np.nanmedian(task.training_rows(panel), axis=0)}, {"notes": ["A note of my own."]})

    def predict(self, state, panel, task, origins):
        return Forecast(np.tile(state.arrays["median"], (len(origins), task.horizon, 1)))
