"""The attention benchmark's networks: an LSTM with stages of attention, and an encoder-decoder transformer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.features.windows import Windows
from forecastlab.models.base import State
from forecastlab.models.neural.network import Network
from forecastlab.models.training.contract import Batch, Feed, Recipe, Shapes
from forecastlab.support.settings import Share

if TYPE_CHECKING:
    from tinygrad import Tensor


@dataclass(frozen=True)
class _Embedded(Network):
    embed_dim: Annotated[int, Field(ge=2, le=512)] = 48
    heads: Annotated[int, Field(gt=0, le=64)] = 4
    dropout: Share = 0.1
    calendar: bool = True

    def feed(self, panel: Panel, task: Task, state: State) -> Feed:
        return Feed(Windows(panel, task, state.arrays, self.calendar))

    def recipe(self, panel: Panel, task: Task, examples: int) -> Recipe:
        return Recipe(epochs=15, batch_size=32, steps_per_epoch=100, lr=0.003)

    def working_floats(self, shapes: Shapes, task: Task) -> int:
        numbers, steps = sum(int(np.prod(shape)) for shape in shapes.values()), task.lookback + task.horizon
        return 8 * numbers * self.embed_dim + steps * (32 * self.embed_dim + self.heads * (512 + 4 * steps))


@dataclass(frozen=True)
class Attentive(_Embedded):
    stages: tuple[Literal["cross", "hier", "memory"], ...] = ("cross",)
    memory_size: Annotated[int, Field(gt=0, le=4096)] = 32  # rows of the memory stage's table

    def __post_init__(self) -> None:
        if not {"cross", "hier"} & set(self.stages):
            raise UserError("No stage in model.stages reads the history.", "Add cross or hier to model.stages.")

    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn.networks.attentive import AttentiveNetwork

        return AttentiveNetwork(shapes, self.stages, self.embed_dim, self.heads, self.dropout, self.memory_size, random)

    def working_floats(self, shapes: Shapes, task: Task) -> int:
        memory = 4 * task.horizon * self.heads * self.memory_size if "memory" in self.stages else 0
        return super().working_floats(shapes, task) + memory


@dataclass(frozen=True)
class Transformer(_Embedded):
    def __post_init__(self) -> None:
        if self.embed_dim % self.heads:
            raise UserError(
                f"The transformer cannot divide model.embed_dim={self.embed_dim} among {self.heads} heads.",
                "Set model.embed_dim to a multiple of model.heads.",
            )

    def build(
        self, shapes: Shapes, panel: Panel, task: Task, state: State, random: np.random.Generator
    ) -> Callable[[Batch], "Tensor"]:
        from forecastlab.nn.networks.transformer import TransformerNetwork

        return TransformerNetwork(shapes, self.embed_dim, self.heads, self.dropout, random)
