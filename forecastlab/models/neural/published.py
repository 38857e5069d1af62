"""PatchTST and Graph WaveNet, the usual baselines of papers. They use only the public interface."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Unsuitable, UserError
from forecastlab.messages.models import TooManySeriesForLearntGraph
from forecastlab.models.base import Cost, State
from forecastlab.models.neural.network import Network
from forecastlab.models.neural.recurrent import Width
from forecastlab.models.training.contract import Batch, Recipe, Shapes
from forecastlab.models.training.heads import NAMED_HEADS
from forecastlab.support.settings import Share

if TYPE_CHECKING:
    from tinygrad import Tensor

Few = Annotated[int, Field(gt=0, le=64)]
_MOST_SERIES_IN_LEARNT_GRAPH = 5000  # it has a weight for each pair


def _outputs(task: Task, state: State) -> tuple[int, ...]:
    """Under trainer.loss=quantile they give the quantiles themselves, and under a distribution its parameters."""
    if head := NAMED_HEADS.get(state.facts["recipe"]["loss"]):
        return task.horizon, head.parameters
    if state.facts["recipe"]["loss"] == "quantile" and min(task.quantiles) <= 0.5 <= max(task.quantiles):
        return task.horizon, len(task.quantiles)
    return (task.horizon,)


@dataclass(frozen=True)
class PatchTst(Network):
    """Nie et al., 2023. The default sizes are the paper's for small data. It reads no covariates."""

    patch: Width = 16
    stride: Width = 8
    embed_dim: Width = 16
    heads: Few = 4
    hidden: Width = 128
    layers: Few = 3
    dropout: Share = 0.3

    def __post_init__(self) -> None:
        if self.embed_dim % self.heads:
            raise UserError(
                f"patchtst cannot divide model.embed_dim={self.embed_dim} among {self.heads} heads.",
                "Set model.embed_dim to a multiple of model.heads.",
            )
        if self.stride > self.patch:
            raise UserError("With model.stride above model.patch, rows would go unread.", "Lower model.stride.")

    def lookback(self, panel: Panel, task: Task) -> int:
        return max(task.lookback, min(336, task.train_end // 4))

    def recipe(self, panel: Panel, task: Task, examples: int) -> Recipe:
        return Recipe(epochs=15, batch_size=128, steps_per_epoch=200, patience=4, lr=0.001, averaged=True)

    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn.networks.patchtst import PatchNetwork

        patch = min(self.patch, task.lookback)
        return PatchNetwork(
            task.lookback,
            _outputs(task, state),
            head.restore if (head := self.head(state.facts["recipe"]["loss"])) else None,
            patch=patch,
            stride=min(self.stride, patch),
            width=self.embed_dim,
            heads=self.heads,
            hidden=self.hidden,
            layers=self.layers,
            dropout=self.dropout,
        )

    def cost(self, panel: Panel, task: Task) -> Cost:
        patches = task.lookback / self.stride + 1
        return Cost(fit=5 + 2.5 * patches, origin=2e-6 * patches * panel.series)


@dataclass(frozen=True)
class GraphWaveNet(Network):
    all_series = True
    hidden: Width = 32
    hops: Annotated[int, Field(gt=0, le=8)] = 2
    adaptive: bool = True
    dropout: Share = 0.3

    def check(self, panel: Panel, task: Task) -> None:
        super().check(panel, task)
        if panel.graph is not None:
            panel.graph.affinity("road")  # raises where it is not known what the weights mean
        if self.adaptive and panel.series > _MOST_SERIES_IN_LEARNT_GRAPH:
            raise Unsuitable(TooManySeriesForLearntGraph(panel.series, _MOST_SERIES_IN_LEARNT_GRAPH))

    def lookback(self, panel: Panel, task: Task) -> int:
        return min(task.lookback, 12 if task.horizon <= 12 else 28)

    def recipe(self, panel: Panel, task: Task, examples: int) -> Recipe:
        batch_size = int(np.clip(2048 // panel.series, 2, 64))
        return Recipe(epochs=15, batch_size=batch_size, steps_per_epoch=100, lr=0.002, loss="mae", clip_norm=5.0)

    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn import GraphDiffusion
        from forecastlab.nn.networks.wavenet import WaveNetwork

        diffuse = None if panel.graph is None else GraphDiffusion(panel.graph, panel.series, self.hops)
        outputs = _outputs(task, state)
        return WaveNetwork(
            shapes, outputs, diffuse, width=self.hidden, hops=self.hops, adaptive=self.adaptive, dropout=self.dropout
        )

    def working_floats(self, shapes: Shapes, task: Task) -> int:
        return 100 * self.hidden * shapes["history"][0] * task.lookback

    def cost(self, panel: Panel, task: Task) -> Cost:
        return Cost(fit=30.0 * task.lookback, origin=4e-6 * task.lookback * panel.series)
