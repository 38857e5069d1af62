"""One training step: the loss of a batch, its gradients and the update."""

import logging
import time
from functools import partial

import numpy as np
from tinygrad import Tensor

from forecastlab.errors import UserError
from forecastlab.kernels.launching.memory import alias, owned, read, stored, write
from forecastlab.kernels.runtime.randomness import Noise
from forecastlab.kernels.runtime.replay import Replay
from forecastlab.models.base import Context
from forecastlab.models.training.batches import Batches, Examples
from forecastlab.models.training.compiled import CompiledNetwork
from forecastlab.models.training.contract import Batch, Feed, Recipe
from forecastlab.nn.layers import Dropout
from forecastlab.nn.members import members
from forecastlab.nn.optimizer import Optimizer
from forecastlab.nn.traced import TracedFunction
from forecastlab.support.settings import LossName

log = logging.getLogger(__name__)


class _TracedStep:
    """The two traced halves of a step, for one size of batch. With `accumulates`, gradients pass through NumPy."""

    def __init__(
        self, compiled: CompiledNetwork, optimizer: Optimizer, loss: LossName | None, accumulates: bool, jit: bool
    ) -> None:
        self.compiled, self.optimizer, self.loss, self.accumulates = compiled, optimizer, loss, accumulates
        self.noise, self.changes_buffers = Noise(), False
        self.gradients: list[Tensor] = []  # what the update reads
        if accumulates:
            self.gradients += [stored(np.zeros(tensor.shape)) for tensor in compiled.parameters.values()]
        self.backward = TracedFunction(self._loss_and_gradients, jit)
        self.update = Replay(partial(optimizer.update, self.gradients), jit)

    def _loss_and_gradients(self, batch: Batch) -> list[Tensor]:
        """It also gives the network's buffers their new values."""
        loss, changes = self.compiled.built.trace(partial(self._loss, batch), batch, self.noise)
        results = [owned(loss)]
        for gradient in loss.gradient(*self.compiled.parameters.values()):
            unused = gradient.device is None  # a constant zero
            results.append(owned(gradient) if self.accumulates or unused else gradient.contiguous())
        if changes:
            self.changes_buffers = True
            values = [owned(value) for _, value in changes]
            Tensor.realize(*results, *values)  # all are read before any is replaced
            Tensor.realize(*(alias(buffer).assign(value) for (buffer, _), value in zip(changes, values, strict=True)))
        return results

    def _loss(self, batch: Batch) -> Tensor:
        model, task, weight, batch = self.compiled.model, self.compiled.task, batch["weight"], dict(batch)
        outputs = self.compiled.network(batch)
        losses = model.named_loss(self.loss, outputs, batch, task) if self.loss else model.loss(outputs, batch, task)
        if not losses.ndim:
            log.warning("`loss` returns one number, so missing targets count as 0. Return a loss for each target.")
        try:
            return (losses * weight).sum()
        except IndexError:  # tinygrad's for shapes that do not broadcast
            raise UserError(f"`loss` gave the shape {losses.shape}.", f"It must be {weight.shape}.") from None


class TrainingStep:
    """Calling it takes one step. Make it and use it inside `running_on(device, training=True)`."""

    def __init__(
        self, compiled: CompiledNetwork, feed: Feed, examples: Examples, recipe: Recipe, context: Context
    ) -> None:
        self.compiled, self.batches = compiled, Batches(compiled, feed, examples)
        self._loss, self._context = recipe.loss, context
        self._dropouts = [layer for _, layer in members(compiled.network, Dropout) if layer.rate]
        # A batch too large for memory is run in parts, whose gradients are accumulated. A batch norm needs it whole.
        batch_size = min(recipe.batch_size, len(examples))
        self._part_size = batch_size if compiled.built.batch_norms else min(batch_size, compiled.most_examples)
        key = (batch_size, recipe.loss, recipe.clip_norm, context.optimizer)
        full = compiled.traced_steps.pop(key, None)
        if full is None:
            optimizer = Optimizer(compiled.parameters, context.optimizer, recipe.clip_norm)
            full = _TracedStep(compiled, optimizer, recipe.loss, self._part_size < batch_size, context.jit)
        compiled.traced_steps = {key: full} if compiled.model.fixed_by_shapes else {}
        self._by_size: dict[int, _TracedStep] = {self._part_size: full}
        self.optimizer = full.optimizer
        self.optimizer.reset()
        full.backward.compile_seconds = self._first_update_seconds = 0.0

    @property
    def compile_seconds(self) -> float:
        return sum(traced.backward.compile_seconds for traced in self._by_size.values()) + self._first_update_seconds

    def __call__(self, chosen: np.ndarray, number: int, rate: float, random: np.random.Generator) -> float:
        """Learn from the examples at the positions `chosen`, and return their mean loss. `number` counts from 1."""
        size, traced = self._traced_for(len(chosen))
        total_loss, total_weight = 0.0, 0.0
        sums: list[np.ndarray | float] = [0.0] * len(self.compiled.parameters)
        for start in range(0, len(chosen), size):
            # 1. Gather the inputs and targets.
            batch, weight = self.batches.take(chosen[start : start + size], size)
            traced.noise.reseed(self._context.seed, number, start)
            for layer in self._dropouts:
                layer.redraw(random)
            # 2. Run forward and backward.
            loss, *gradients = traced.backward(batch)
            total_loss += weight * float(read(loss))
            total_weight += weight
            if traced.accumulates:
                sums = [so_far + weight * read(gradient) for so_far, gradient in zip(sums, gradients, strict=True)]

        if traced.accumulates:
            for tensor, summed in zip(traced.gradients, sums, strict=True):
                write(tensor, np.asarray(summed) / total_weight)
        else:
            traced.gradients[:] = gradients

        # 3. Update the weights, by the formulas of nn/optimizer.py.
        self.optimizer.prepare(number, rate)
        started = time.perf_counter()
        traced.update()
        if not self._first_update_seconds:
            self._first_update_seconds = time.perf_counter() - started
        return total_loss / total_weight

    def _traced_for(self, count: int) -> tuple[int, _TracedStep]:
        """A short batch is filled up with examples of no weight, unless those would count in running statistics."""
        full = self._by_size[self._part_size]
        if full.accumulates or not (self.compiled.built.batch_norms or full.changes_buffers):
            return self._part_size, full
        size = min(max(count, 2), self._part_size)  # one example has no variance
        if size not in self._by_size:
            self._by_size[size] = _TracedStep(self.compiled, self.optimizer, self._loss, False, self._context.jit)
        return size, self._by_size[size]
