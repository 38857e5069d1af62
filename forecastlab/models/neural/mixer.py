"""A small network that weights causal seasonal estimates and corrects their level."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.features.seasonal import joined_by_example, joined_by_step
from forecastlab.models.base import State
from forecastlab.models.neural.recurrent import Width
from forecastlab.models.neural.seasonal import SeasonalFeed, SeasonalNetwork
from forecastlab.models.training.contract import Batch, Feed, Shapes
from forecastlab.support.settings import LossName

if TYPE_CHECKING:
    from tinygrad import Tensor


class _MixerFeed(SeasonalFeed):
    """The network works in units of the window's deviation."""

    def inputs(self, origins: np.ndarray, series: np.ndarray) -> Columns:
        batch = self.features.read(origins, series)
        centre, scale = batch.centre, batch.scale
        estimates = batch.estimates + (centre / scale)[..., None]
        if self.counts:
            one_count = 1 / (scale * self.features.spread[series, None])
            estimates += 0.5 / self.task.lookback * one_count[..., None]  # a window of zeros still has a rate
        inputs = {
            "summary": joined_by_example(batch.summary),
            "steps": joined_by_step(batch.steps),
            "estimates": np.maximum(estimates, 0) if self.positive else estimates,
            "centre": centre,
            "scale": scale,
        }
        if self.positive:
            inputs["gain"] = scale / np.maximum(abs(centre), scale)
        if self.counts:
            inputs["count"] = one_count
        return inputs

    def targets(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> np.ndarray:
        target = self.features.targets(origins, series) / inputs["scale"]
        return np.maximum(target, 0) if self.counts else target  # the features' zero may lie above an outlier

    def finish(self, outputs: np.ndarray, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> Forecast:
        point = self.features.in_own_units(outputs[..., -1] * inputs["scale"], series)
        return self.point_forecast(point)


@dataclass(frozen=True)
class SeasonalMixer(SeasonalNetwork):
    rate, cells_per_batch, largest_batch, most_steps = 0.005, 768, 512, 250
    predicts = "point"
    hidden: Width = 32

    def feed(self, panel: Panel, task: Task, state: State) -> Feed:
        return _MixerFeed(panel, task, state)

    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn.networks.stepwise import MixingNetwork

        return MixingNetwork(shapes, self.hidden, "count" in shapes and not task.wants_mean, random)

    def loss(self, outputs: "Tensor", batch: Batch, task: Task) -> "Tensor":
        from forecastlab.nn.networks.stepwise import count_loss

        if "count" in batch:
            return count_loss(outputs, batch["target"], batch["count"])
        error = outputs[..., 0] - batch["target"]
        return error.square() if task.wants_mean else error.abs()

    def named_loss(self, name: LossName | None, outputs: "Tensor", batch: Batch, task: Task) -> "Tensor":
        return super().named_loss(name, outputs[..., -1], batch, task)
