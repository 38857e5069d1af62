"""Any tinygrad optimizer in a traced update, which runs no Python when it is replayed."""

import numpy as np
from tinygrad import Tensor
from tinygrad.nn import optim

from forecastlab.errors import UserError
from forecastlab.kernels.launching.memory import alias, owned, read, store, write
from forecastlab.kernels.runtime.randomness import InitialValues, Noise
from forecastlab.kernels.runtime.tracing import deferred, is_same
from forecastlab.nn.members import Snapshot, members
from forecastlab.nn.optimizer import clipping_factor
from forecastlab.nn.refusals import python_values
from forecastlab.support.imported import Target

_KEEP_IN_TENSORS = "Keep all its state, a count of steps too, in tensors that __init__ makes."


class OwnOptimizer:
    """It is used as the built-in `Optimizer` is. Its `moments` are all the tensors of its state."""

    def __init__(self, parameters: dict[str, Tensor], target: Target, rate: float, clip_norm: float, seed: int) -> None:
        self._first_rate, self._clip_norm, self._seed, self._noise = rate, clip_norm, seed, Noise()
        # Aliases keep the update out of the graph of the network's own tensors.
        self._weights = [alias(tensor).is_param_(True) for tensor in parameters.values()]
        make = target.imported("optimizer")
        target.check_call(make, "optimizer", "params", lr=rate)
        with InitialValues(seed).in_use():
            self._optimizer = make(list(self._weights), lr=rate, **target.keywords)
        seen = {id(weight) for weight in self._weights}
        tensors = {id(each): (name, each) for name, each in members(self._optimizer, Tensor) if id(each) not in seen}
        self.moments = dict(tensors.values())
        for tensor in self.moments.values():
            store(tensor)
        self._initial = {name: read(tensor) for name, tensor in self.moments.items()}
        self._rates = [name for name in self.moments if name.rpartition(".")[2] == "lr"]
        if not isinstance(self._optimizer, optim.Optimizer) or not self._rates:
            raise UserError(
                f"{target.path} gave no tinygrad optimizer with a tensor `lr`.",
                "Subclass tinygrad.nn.optim.Optimizer, and leave self.lr as its __init__ sets it.",
            )

    def reset(self) -> None:
        for name, tensor in self.moments.items():
            write(tensor, self._initial[name])

    def prepare(self, step: int, rate: float) -> None:
        """The optimizers of a group keep the ratios of their rates."""
        self._noise.reseed(self._seed, step)
        for name in self._rates:
            write(self.moments[name], self._initial[name] * np.float32(rate / self._first_rate))

    def update(self, gradients: list[Tensor]) -> list[Tensor]:
        clipping = clipping_factor(gradients, self._clip_norm)[0] if self._clip_norm else 1
        before, at_first = Snapshot(self._optimizer), python_values(self._optimizer)
        with deferred("optimizer"), self._noise.in_use():
            for weight, gradient in zip(self._weights, gradients, strict=True):
                weight.grad = alias(gradient) * clipping
            self._optimizer.step()
        changes = self._changes(before, at_first)
        before.restore()
        values = [owned(new.cast(old.dtype).reshape(old.shape)) for old, new in changes]
        Tensor.realize(*values)  # all are read before any is replaced
        Tensor.realize(*(alias(old).assign(new) for (old, _), new in zip(changes, values, strict=True)))
        return []

    def _changes(self, before: Snapshot, at_first: dict[str, bytes]) -> list[tuple[Tensor, Tensor]]:
        """The weights and moments that the step changed, each with its new value."""
        for name, value in python_values(self._optimizer).items():
            if at_first.get(name) != value:
                raise UserError(
                    f"The optimizer changes `{name}`, but its step is recorded once and then replayed.",
                    _KEEP_IN_TENSORS,
                )
        changes = {}
        for name, tensor in members(self._optimizer, Tensor):
            if name not in before.values:
                raise UserError(f"The optimizer makes `{name}` in its step, which is traced once.", _KEEP_IN_TENSORS)
            if not is_same(tensor, before.values[name]):
                changes[id(before.tensors[name])] = before.values[name], alias(tensor)
        return list(changes.values())
