"""The recurrent models of the Montevideo study: an LSTM that all series share, and a graph diffusion GRU."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from forecastlab.data.graphs.graph import Affinity, Edges, Graph
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.features.windows import Windows
from forecastlab.messages.models import NoGraph
from forecastlab.models.base import Context, State
from forecastlab.models.neural.network import Network
from forecastlab.models.training.contract import Batch, Feed, Recipe, Shapes

if TYPE_CHECKING:
    from tinygrad import Tensor

Width = Annotated[int, Field(gt=0, le=1024)]
_WINDOWS_PER_STEP = 2048
_WINDOWS_PER_EPOCH = 400_000


class _SequenceFeed(Feed):
    """Known inputs that all series share are given once."""

    def inputs(self, origins: np.ndarray, series: np.ndarray) -> Columns:
        windows = self.windows
        own_past, shared_past = windows.own_and_shared(origins - windows.lookback, series, windows.lookback)
        own_future, shared_future = windows.own_and_shared(origins, series, windows.horizon)
        history = windows.history(origins, series)
        return {
            "history": np.concatenate([history, own_past], axis=-1) if own_past.size else history,
            "shared_history": shared_past,
            "future": own_future,
            "shared_future": shared_future,
            "static": windows.static(origins, series),
        }


@dataclass(frozen=True)
class _Recurrent(Network):
    all_series = True
    hidden: Width = 16
    calendar: bool = True

    def lookback(self, panel: Panel, task: Task) -> int:
        """A short window: every row costs time, and a small state forgets the early ones anyway."""
        return min(task.lookback, int(np.clip(2 * task.horizon, 24, 48)))

    def feed(self, panel: Panel, task: Task, state: State) -> Feed:
        return _SequenceFeed(Windows(panel, task, state.arrays, self.calendar))

    def recipe(self, panel: Panel, task: Task, examples: int) -> Recipe:
        batch_size = 16 * int(np.clip(round(_WINDOWS_PER_STEP / panel.series / 16), 1, 4))
        steps = int(np.clip(_WINDOWS_PER_EPOCH / (batch_size * panel.series), 20, 100))
        return Recipe(epochs=20, batch_size=batch_size, steps_per_epoch=steps, lr=0.01)


@dataclass(frozen=True)
class Lstm(_Recurrent):
    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn.networks.sequence import LstmNetwork

        return LstmNetwork(shapes, self.hidden, random)

    def working_floats(self, shapes: Shapes, task: Task) -> int:
        series, steps, features = shapes["history"]
        return series * steps * (2 * (features + shapes["shared_history"][-1]) + self.hidden)


@dataclass(frozen=True)
class Diffusion(_Recurrent):
    affinity: Affinity = "road"
    edges: Edges = "real"

    def check(self, panel: Panel, task: Task) -> None:
        super().check(panel, task)
        self._graph(panel).affinity(self.affinity, panel.coordinates)

    def prepare(self, panel: Panel, task: Task, context: Context) -> State:
        graph = self._graph(panel)
        used = graph.rewired(self.edges, graph.affinity(self.affinity, panel.coordinates), context.seed)
        return State(super().prepare(panel, task, context).arrays | used.to_arrays())

    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn.networks.sequence import DiffusionNetwork

        return DiffusionNetwork(shapes, self.hidden, Graph.from_arrays(state.arrays), random)

    def working_floats(self, shapes: Shapes, task: Task) -> int:
        series, steps, features = shapes["history"]
        return series * steps * (3 * features + 4 * self.hidden)

    @staticmethod
    def _graph(panel: Panel) -> Graph:
        if panel.graph is None:
            raise Unsuitable(NoGraph())
        return panel.graph
