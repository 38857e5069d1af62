"""A residual network that encodes the window once, and decodes each step beside that step's own inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from forecastlab.data.forecast import Forecast
from forecastlab.data.graph import Edges, Graph
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable
from forecastlab.models.base import Context, State
from forecastlab.models.features import SeasonalFeed, default_lookback, learn_features, side_by_side
from forecastlab.models.levels import Strip, wants_mean
from forecastlab.models.network import Batch, Feed, Network, Recipe, Shapes
from forecastlab.models.recurrent import Width
from forecastlab.settings import Share

if TYPE_CHECKING:
    from tinygrad import Tensor

_FEWEST_VALUES = 500
_MOST_EMBEDDED = 2048
_DETAIL = 48
_STEP_WIDTH = 32
_BATCH, _EPOCHS, _STEPS, _LR = 64, 10, 100, 0.003


def pooling(lookback: int, detail: int) -> np.ndarray:
    """[row, bin]: the last `detail` rows stay apart, and the earlier ones are averaged in up to 12 bins."""
    age, size = np.arange(lookback)[::-1], max(1, -(-(lookback - detail) // 10))
    member = np.where(age < detail, age, detail + (age - detail) // size)
    matrix = member[:, None] == np.arange(member.max() + 1)
    return (matrix / matrix.sum(axis=0)).astype(np.float32)


class _DenseFeed(SeasonalFeed):
    def __init__(self, panel: Panel, task: Task, state: State) -> None:
        super().__init__(panel, task, state)
        self._pooling = pooling(task.lookback, max(_DETAIL, min(task.horizon, 192)))
        self._neighbours: list[Strip] = []
        if "graph.source" in state.arrays:
            graph, shape = Graph.from_arrays(state.arrays), (panel.series, panel.series)
            forward, reverse = graph.transitions(graph.affinity("road"))
            known = panel.first_observed <= np.arange(panel.rows)[:, None]
            tables = [self.scaled * known, self.surprise * known]
            self._neighbours.append(Strip(tables[0], task.lookback))
            for weight, ends in ((forward, (graph.source, graph.target)), (reverse, (graph.target, graph.source))):
                matrix = sparse.csr_array((weight, ends), shape)
                self._neighbours += [Strip(table @ matrix, task.lookback) for table in tables]

    def inputs(self, origins: np.ndarray, series: np.ndarray) -> Columns:
        reading = self.read(origins, series)
        neighbours = [self.recent(strip, origins, series) for strip in self._neighbours]
        window = reading.window @ self._pooling
        return {
            "window": window,
            "summary": side_by_side([window, *reading.summary, *neighbours]),
            "steps": reading.steps,
            "series": series,
            "centre": reading.centre,
            "scale": reading.scale,
        }

    def targets(self, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> np.ndarray:
        return (self.actual(origins, series) - inputs["centre"]) / inputs["scale"]

    def finish(self, outputs: np.ndarray, origins: np.ndarray, series: np.ndarray, inputs: Columns) -> Forecast:
        values = self.in_own_units(outputs * inputs["scale"][..., None] + inputs["centre"][..., None], series)
        point = values[..., 0]
        return Forecast(point.round() if self.counts and not wants_mean(self.task) else point, values[..., 1:])


@dataclass(frozen=True)
class Dense(Network):
    own_quantiles = True
    hidden: Width | None = None
    dropout: Share | None = None
    edges: Edges = "real"

    def lookback(self, panel: Panel, task: Task) -> int:
        return default_lookback(panel, task)

    def check_worthwhile(self, panel: Panel, task: Task) -> None:
        if (values := int(panel.observed[: task.train_end].sum())) < _FEWEST_VALUES:
            raise Unsuitable(f"{values} training values are too few for this network, which wants {_FEWEST_VALUES}.")

    def prepare(self, panel: Panel, task: Task, context: Context) -> State:
        state, graph = learn_features(panel, task, context.chosen), panel.graph
        if graph is None:
            return state
        used = graph.rewired(self.edges, graph.affinity("road"), context.seed)
        return State(state.arrays | used.to_arrays(), state.facts)

    def feed(self, panel: Panel, task: Task, state: State) -> Feed:
        return _DenseFeed(panel, task, state)

    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn.stepwise import ResidualNetwork

        embedded = panel.series if 1 < panel.series <= _MOST_EMBEDDED else 0
        dropout = 0.1 if self.dropout is None else self.dropout
        return ResidualNetwork(shapes, self.hidden or 128, _STEP_WIDTH, embedded, len(task.quantiles), dropout, random)

    def loss(self, outputs: "Tensor", batch: Batch, task: Task) -> "Tensor":
        from forecastlab.nn.stepwise import point_and_pinball

        return point_and_pinball(outputs, batch["target"], task.quantiles, wants_mean(task))

    def recipe(self, panel: Panel, task: Task, examples: int) -> Recipe:
        batch = _BATCH * int(np.clip(12 // task.horizon, 1, 4))
        return Recipe(epochs=_EPOCHS, batch_size=batch, steps_per_epoch=_STEPS, patience=4, lr=_LR)
