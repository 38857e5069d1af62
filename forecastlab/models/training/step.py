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
from forecastlab.models.training.compiled import CompiledNetwork
from forecastlab.models.training.contract import Batch, Feed
from forecastlab.nn.layers import Dropout, members
from forecastlab.nn.optimizer import Optimizer
from forecastlab.nn.traced import TracedFunction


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


class _TracedStep:
    """The optimizer and the two traced halves of a step. With `accumulates`, the gradients pass through NumPy."""

    def __init__(self, compiled: CompiledNetwork, accumulates: bool, context: Context) -> None:
        self.optimizer = Optimizer(compiled.parameters, context.optimizer)
        self.gradients: list[Tensor] = []  # what the update reads
        if accumulates:
            self.gradients += [stored(np.zeros(tensor.shape)) for tensor in compiled.parameters.values()]
        self.backward = TracedFunction(partial(_loss_and_gradients, compiled, accumulates), context.jit)
        self.update = Replay(partial(self.optimizer.update, self.gradients), context.jit)


class TrainingStep:
    """Calling it takes one step. Make it and use it inside `running_on(device, training=True)`."""

    def __init__(
        self, compiled: CompiledNetwork, feed: Feed, examples: Examples, batch_size: int, context: Context
    ) -> None:
        self.compiled, self.feed, self.examples = compiled, feed, examples
        self._dropouts = [layer for _, layer in members(compiled.network, Dropout) if layer.rate]
        # A batch too large for memory is run in parts, whose gradients are accumulated.
        self._part_size = min(batch_size, compiled.most_examples)
        self._accumulates = self._part_size < batch_size
        key = (batch_size, context.optimizer)
        traced = compiled.traced_steps.pop(key, None) or _TracedStep(compiled, self._accumulates, context)
        compiled.traced_steps = {key: traced} if compiled.model.fixed_by_shapes else {}
        self.optimizer, self._gradients = traced.optimizer, traced.gradients
        self._backward, self._update = traced.backward, traced.update
        self.optimizer.reset()
        self._backward.compile_seconds = self._first_update_seconds = 0.0

    @property
    def compile_seconds(self) -> float:
        return self._backward.compile_seconds + self._first_update_seconds

    def __call__(self, chosen: np.ndarray, number: int, rate: float, random: np.random.Generator) -> float:
        """Learn from the examples at the positions `chosen`, and return their mean loss. `number` counts from 1."""
        total_loss, total_weight = 0.0, 0.0
        sums: list[np.ndarray | float] = [0.0] * len(self.compiled.parameters)
        for start in range(0, len(chosen), self._part_size):
            # 1. Gather the inputs and targets.
            batch, weight = self._batch(chosen[start : start + self._part_size])
            for layer in self._dropouts:
                layer.redraw(random)
            # 2. Run forward and backward.
            loss, *gradients = self._backward(batch)
            total_loss += weight * float(read(loss))
            total_weight += weight
            if self._accumulates:
                sums = [so_far + weight * read(gradient) for so_far, gradient in zip(sums, gradients, strict=True)]

        if self._accumulates:
            for tensor, summed in zip(self._gradients, sums, strict=True):
                write(tensor, np.asarray(summed) / total_weight)
        else:
            self._gradients[:] = gradients

        # 3. Update the weights, by the formulas of nn/optimizer.py.
        self.optimizer.prepare(number, rate)
        started = time.perf_counter()
        self._update()
        if not self._first_update_seconds:
            self._first_update_seconds = time.perf_counter() - started
        return total_loss / total_weight

    def _batch(self, chosen: np.ndarray) -> tuple[Columns, float]:
        """The arrays of these examples, with loss weights that add up to 1; and what the weights added up to before.

        A traced function takes one size only, so a short batch is filled up with examples of no weight.
        """
        padded = np.resize(chosen, self._part_size)
        origins, series = self.compiled.address(self.examples.origins[padded], self.examples.series[padded])
        inputs = self.feed.inputs(origins, series)
        target = self.feed.targets(origins, series, inputs)
        counted = ~np.isnan(target)
        counted[len(chosen) :] = False
        if self.examples.members is not None:
            counted &= self.examples.members[padded, :, None]
        weight = np.where(counted, self.feed.weights(origins, series, inputs), 0).astype(np.float32)
        total = max(float(weight.sum(dtype=np.float64)), 1e-30)
        return inputs | {"target": np.where(np.isnan(target), 0, target), "weight": weight / total}, total


def _loss_and_gradients(compiled: CompiledNetwork, readable: bool, batch: Batch) -> list[Tensor]:
    """With `readable`, the gradients can be copied out of the device."""
    outputs = compiled.network(batch)
    losses = compiled.model.loss(outputs, batch, compiled.task)
    loss = (losses * batch["weight"]).sum()
    gradients = loss.gradient(*compiled.parameters.values())
    return [owned(loss), *(owned(gradient) if readable else gradient.contiguous() for gradient in gradients)]
