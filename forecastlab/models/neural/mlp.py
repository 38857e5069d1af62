"""A multilayer perceptron that reads a window as one flat row of numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.features.windows import Windows
from forecastlab.models.base import State
from forecastlab.models.neural.network import Network
from forecastlab.models.training.contract import Batch, Feed, Recipe, Shapes
from forecastlab.support.settings import Share

if TYPE_CHECKING:
    from tinygrad import Tensor


class _FlatFeed(Feed):
    def inputs(self, origins: np.ndarray, series: np.ndarray) -> Columns:
        return {"window": self.windows.flat(origins, series)}


@dataclass(frozen=True)
class Mlp(Network):
    dropout: Share = 0.1
    calendar: bool = True

    def feed(self, panel: Panel, task: Task, state: State) -> Feed:
        return _FlatFeed(Windows(panel, task, state.arrays, self.calendar))

    def recipe(self, panel: Panel, task: Task, examples: int) -> Recipe:
        return Recipe(steps_per_epoch=200)

    def working_floats(self, shapes: Shapes, task: Task) -> int:
        return 2 * shapes["window"][0] + 4 * task.horizon + 2048

    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn.networks.perceptron import Perceptron

        return Perceptron(shapes["window"][0], task.horizon, self.dropout, random)
