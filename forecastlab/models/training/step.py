"""One training step: the loss of a batch, its gradients and the update."""

import time
from functools import partial

import numpy as np
from tinygrad import Tensor

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.kernels.memory import owned, read, stored, write
from forecastlab.kernels.replay import Replay
from forecastlab.models.base import Context
from forecastlab.models.neural.network import Batch, Feed
from forecastlab.models.training.compiled import Engine, Pass
from forecastlab.nn.layers import Dropout, members
from forecastlab.nn.optimizer import Optimizer


class Examples:
    """The training examples, in time order: (origin, series) pairs, or origins with all their series."""

    def __init__(self, panel: Panel, task: Task, all_series: bool) -> None:
        self.origins, self.series = task.pairs(panel, "train")
        self.members: np.ndarray | None = None  # [example, series]
        if all_series:
            self.origins = np.unique(self.origins)
            self.series = np.zeros_like(self.origins)
            self.members = task.members(panel, "train", self.origins)

    def __len__(self) -> int:
        return len(self.origins)


class Learner:
    """Make it and use it inside `running_on(device, training=True)`.

    A batch too large for memory is run in parts, whose gradients are added in order.
    """

    def __init__(self, engine: Engine, feed: Feed, examples: Examples, batch_size: int, context: Context) -> None:
        self.engine, self.feed, self.examples = engine, feed, examples
        self.optimizer = Optimizer(engine.parameters, context.optimizer)
        self._part_size = min(batch_size, engine.most_examples)
        self._dropouts = [layer for _, layer in members(engine.network, Dropout) if layer.rate]
        self._backward = Pass(partial(_loss_and_gradients, engine, self._part_size < batch_size), context.jit)
        self._totals = None
        if self._part_size < batch_size:
            self._totals = [stored(np.zeros(tensor.shape)) for tensor in engine.parameters.values()]
        self._gradients: list[Tensor] = []
        self._update = Replay(partial(self.optimizer.update, self._gradients), context.jit)
        self._update_seconds = 0.0

    @property
    def compile_seconds(self) -> float:
        return self._backward.compile_seconds + self._update_seconds

    def step(self, chosen: np.ndarray, number: int, rate: float, random: np.random.Generator) -> float:
        """Learns from the examples at these positions, and returns their mean loss before the update."""
        loss, totals, weight = 0.0, None, 0.0
        for start in range(0, len(chosen), self._part_size):
            batch, share = self._batch(chosen[start : start + self._part_size])
            for layer in self._dropouts:
                layer.redraw(random)
            part_loss, *gradients = self._backward(batch)
            loss, weight = loss + share * float(read(part_loss)), weight + share
            if self._totals is not None:
                parts = [share * read(gradient) for gradient in gradients]
                totals = parts if totals is None else [a + b for a, b in zip(totals, parts, strict=True)]
        if self._totals is not None and totals is not None:
            for tensor, total in zip(self._totals, totals, strict=True):
                write(tensor, total / weight)
        self._gradients[:] = self._totals or gradients
        self.optimizer.prepare(number, rate)
        started = time.perf_counter()
        self._update()
        self._update_seconds = self._update_seconds or time.perf_counter() - started
        return loss / weight

    def _batch(self, chosen: np.ndarray) -> tuple[Columns, float]:
        """Filled up to a fixed size with examples of no weight; and the sum of its weights, which are divided by it."""
        padded = np.resize(chosen, self._part_size)
        address = self.engine.address(self.examples.origins[padded], self.examples.series[padded])
        inputs = self.feed.inputs(*address)
        target = self.feed.targets(*address, inputs)
        counted = ~np.isnan(target)
        counted[len(chosen) :] = False
        if self.examples.members is not None:
            counted &= self.examples.members[padded, :, None]
        weight = np.where(counted, self.feed.weights(*address, inputs), 0).astype(np.float32)
        total = max(float(weight.sum(dtype=np.float64)), 1e-30)
        return inputs | {"target": np.where(np.isnan(target), 0, target), "weight": weight / total}, total


def _loss_and_gradients(engine: Engine, readable: bool, batch: Batch) -> list[Tensor]:
    loss = (engine.model.loss(engine.network(batch), batch, engine.task) * batch["weight"]).sum()
    gradients = loss.gradient(*engine.parameters.values())
    return [owned(loss), *(owned(gradient) if readable else gradient.contiguous() for gradient in gradients)]
