"""One training step: the loss of a batch, its gradients and the update."""

import time
from collections.abc import Iterable
from functools import partial

import numpy as np
from tinygrad import Tensor

from forecastlab.data.panel import Columns
from forecastlab.kernels.launching.memory import alias, owned, read, stored, write
from forecastlab.kernels.runtime.randomness import Noise
from forecastlab.kernels.runtime.replay import Replay
from forecastlab.models.base import Context
from forecastlab.models.training.batches import Batches, Examples
from forecastlab.models.training.compiled import CompiledNetwork
from forecastlab.models.training.contract import Batch, Feed, Recipe, Trainable
from forecastlab.models.training.divergence import check_finite
from forecastlab.models.training.outputs import check_losses, check_outputs, check_unambiguous
from forecastlab.nn.layers import Dropout
from forecastlab.nn.members import members
from forecastlab.nn.optimizer import Optimizer
from forecastlab.nn.own_optimizer import OwnOptimizer
from forecastlab.nn.traced import TracedFunction
from forecastlab.support.settings import LossName


class _TracedStep:
    """The two traced halves of a step, for one size of batch. With `accumulates`, gradients pass through NumPy."""

    def __init__(
        self,
        compiled: CompiledNetwork,
        feed: Feed,
        optimizer: Optimizer | OwnOptimizer,
        loss: LossName | None,
        accumulates: bool,
        jit: bool,
    ) -> None:
        self.compiled, self.optimizer, self.loss, self.accumulates = compiled, optimizer, loss, accumulates
        self.noise, self.changes_buffers, self.checks_outputs = Noise(), False, not feed.has_own_outputs
        self.gradients: list[Tensor] = []  # what the update reads
        if accumulates:
            self.gradients += [stored(np.zeros(tensor.shape)) for tensor in compiled.parameters.values()]
        self.backward = TracedFunction(self._loss_and_gradients, jit)
        self.outputs = TracedFunction(self._outputs, jit)  # traced only to explain a loss that is not finite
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
        outputs, targets = self.compiled.network(batch), weight.max_shape
        if self.checks_outputs:
            if model.predicts is None and not self.loss and type(model).loss is not Trainable.loss:
                check_unambiguous(outputs.max_shape, targets)
            check_outputs(outputs.max_shape, targets, task.quantiles, self.compiled.head or model.predicts)
        losses = model.named_loss(self.loss, outputs, batch, task) if self.loss else model.loss(outputs, batch, task)
        check_losses(losses.max_shape if isinstance(losses, Tensor) else (), targets)
        return (losses * weight).sum()

    def _outputs(self, batch: Batch) -> list[Tensor]:
        """As in the step, with the same dropout."""
        return [owned(self.compiled.built.trace(lambda: self.compiled.network(dict(batch)), batch, self.noise).result)]


class TrainingStep:
    """Calling it takes one step. Make it and use it inside `running_on(device, training=True)`."""

    def __init__(
        self, compiled: CompiledNetwork, feed: Feed, examples: Examples, recipe: Recipe, context: Context
    ) -> None:
        self.compiled, self.batches = compiled, Batches(compiled, feed, examples)
        self._feed, self._loss, self._context = feed, recipe.loss, context
        self.checked = False  # slow: each stage of a step raises Diverged where it is not finite
        self._dropouts = [layer for _, layer in members(compiled.network, Dropout) if layer.rate]
        # A batch too large for memory is run in parts, whose gradients are accumulated. A batch norm needs it whole.
        batch_size = min(recipe.batch_size, len(examples))
        self._part_size = batch_size if compiled.built.batch_norms else min(batch_size, compiled.most_examples)
        own = context.optimizer.target
        key = (batch_size, recipe.loss, recipe.clip_norm, context.optimizer)
        full = compiled.traced_steps.pop(key, None)
        if full is None:
            optimizer: Optimizer | OwnOptimizer = (
                OwnOptimizer(compiled.parameters, own, recipe.lr, recipe.clip_norm, context.seed)
                if own
                else Optimizer(compiled.parameters, context.optimizer, recipe.clip_norm)
            )
            full = _TracedStep(compiled, feed, optimizer, recipe.loss, self._part_size < batch_size, context.jit)
        compiled.traced_steps = {key: full} if compiled.model.fixed_by_shapes and not own else {}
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
        weights = self._named(self.compiled.parameters.values()) if self.checked else {}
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
            if self.checked:
                check_finite(
                    "inputs", {name: values.astype(np.float32) for name, values in batch.items()}, number, weights
                )
                if not np.isfinite(read(loss)):
                    check_finite("output", {"": read(traced.outputs(batch)[0])}, number, weights)
                check_finite("loss", {"": read(loss)}, number, weights)
                check_finite("gradients", self._named(gradients), number, weights)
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
        if self.checked:
            check_finite("weights", self._named(self.compiled.parameters.values()), number, weights)
        return total_loss / total_weight

    def arrays(self) -> Columns:
        """The weights and the optimizer's moments: all that a step changes."""
        moments = {f"moments.{name}": read(tensor) for name, tensor in self.optimizer.moments.items()}
        return self.compiled.weights() | moments

    def restore(self, arrays: Columns) -> None:
        self.compiled.restore(arrays)
        for name, tensor in self.optimizer.moments.items():
            write(tensor, arrays[f"moments.{name}"])

    def _named(self, tensors: Iterable[Tensor]) -> Columns:
        """One for each parameter."""
        return dict(zip(self.compiled.parameters, (each.numpy() for each in map(alias, tensors)), strict=True))

    def _traced_for(self, count: int) -> tuple[int, _TracedStep]:
        """A short batch is filled up with examples of no weight, unless those would count in running statistics."""
        full = self._by_size[self._part_size]
        if full.accumulates or not (self.compiled.built.batch_norms or full.changes_buffers):
            return self._part_size, full
        size = min(max(count, 2), self._part_size)  # one example has no variance
        if size not in self._by_size:
            self._by_size[size] = _TracedStep(
                self.compiled, self._feed, self.optimizer, self._loss, False, self._context.jit
            )
        return size, self._by_size[size]
