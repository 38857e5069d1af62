"""A small network that weights causal seasonal estimates and corrects their level."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.features.levels import wants_mean
from forecastlab.features.seasonal import SeasonalFeed, side_by_side
from forecastlab.models.base import State
from forecastlab.models.neural.network import Batch, Feed, Shapes
from forecastlab.models.neural.recurrent import Width
from forecastlab.models.neural.seasonal import SeasonalNetwork

if TYPE_CHECKING:
    from tinygrad import Tensor


class _MixerFeed(SeasonalFeed):
    """The network works in units of the window's deviation."""

    def inputs(self, origins: np.ndarray, series: np.ndarray) -> Columns:
        reading = self.read(origins, series)
        centre, scale = reading.centre, reading.scale
        estimates = reading.estimates + (centre / scale)[..., None]
        if self.counts:
            one = 1 / (scale * self.spread[series, None])
            estimates += 0.5 / self.task.lookback * one[..., None]  # a window of zeros still has a rate
        inputs = {
            "summary": side_by_side(reading.summary),
            "steps": reading.steps,
            "estimates": np.maximum(estimates, 0) if self.positive else estimates,
            "centre": centre,
            "scale": scale,
        }
        if self.positive:
            inputs["gain"] = scale / np.maximum(abs(centre), scale)
        if self.counts:
            inputs["count"] = one
        return inputs

    def targets(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> np.ndarray:
        target = self.actual(origins, series) / inputs["scale"]
        return np.maximum(target, 0) if self.counts else target  # an outlier can lie below a raised zero

    def finish(self, outputs: np.ndarray, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> Forecast:
        point = self.in_own_units(outputs[..., -1] * inputs["scale"], series)
        return Forecast(point.round() if self.counts and not wants_mean(self.task) else point)


@dataclass(frozen=True)
class SeasonalMixer(SeasonalNetwork):
    rate, cells_per_batch, largest_batch, most_steps = 0.005, 768, 512, 250
    hidden: Width = 32

    def feed(self, panel: Panel, task: Task, state: State) -> Feed:
        return _MixerFeed(panel, task, state)

    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn.networks.stepwise import MixingNetwork

        return MixingNetwork(shapes, self.hidden, "count" in shapes and not wants_mean(task), random)

    def loss(self, outputs: "Tensor", batch: Batch, task: Task) -> "Tensor":
        from forecastlab.nn.networks.stepwise import count_loss

        if "count" in batch:
            return count_loss(outputs, batch["target"], batch["count"])
        error = outputs[..., 0] - batch["target"]
        return error.square() if wants_mean(task) else error.abs()
