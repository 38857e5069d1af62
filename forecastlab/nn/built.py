"""A network whose call is traced once and then replayed, and the state that it carries from one call to the next.

A replay runs no Python. So it can follow a change to one of the network's untrained tensors, and no other.
"""

import pickle
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from tinygrad import Tensor, dtypes, nn

from forecastlab.errors import UserError
from forecastlab.kernels.device import is_training
from forecastlab.kernels.memory import alias, is_stored, store
from forecastlab.kernels.randomness import InitialValues, Noise
from forecastlab.kernels.routing import routed_to_kernels
from forecastlab.kernels.tracing import deferred, depends_on, is_same, live_tensors
from forecastlab.nn.layers import Batch
from forecastlab.nn.members import buffers, children, members, parameters

_MOST_COMPARED_VALUES = 100_000  # of a NumPy array among the attributes


class Called(NamedTuple):
    result: Tensor
    changes: list[tuple[Tensor, Tensor]]  # buffers, each with its new value


class BuiltNetwork:
    """What `build` returned, with its tensors in memory. Make it and use it inside `running_on`."""

    def __init__(self, build: Callable[[], Callable[[Batch], Tensor]], seed: int) -> None:
        initial = InitialValues(seed)
        with initial.in_use():
            self.network = build()
        self.parameters, self.buffers = parameters(self.network), buffers(self.network)
        for tensor in (*self.parameters.values(), *self.buffers.values()):
            if not is_stored(tensor):
                store(tensor)
        listed = {id(tensor) for _, tensor in members(self.network, Tensor)}
        unlisted = [tensor for tensor in live_tensors() if tensor.is_param and id(tensor) not in listed]
        drawn = [tensor for tensor in initial.drawn if not any(is_same(tensor, x) for x in self.parameters.values())]
        self._out_of_reach = [tensor for tensor in unlisted if drawn and depends_on(tensor, drawn)]
        self.batch_norms: dict[str, nn.BatchNorm] = dict(members(self.network, nn.BatchNorm))
        for name, layer in self.batch_norms.items():
            if not layer.track_running_stats:
                raise UserError(
                    f"The BatchNorm `{name}` has no running statistics, so a forecast would read later origins' data.",
                    "Leave track_running_stats at True.",
                )

    def trace(self, function: Callable[[], Tensor], batch: Batch, noise: Noise) -> Called:
        """`function` calls the network on the batch. Afterwards the network is as it was before."""
        with routed_to_kernels(), deferred(), noise.in_use(), self._restored() as before:
            values = _python_values(self.network)
            result = function()
            after = dict(members(self.network, Tensor))
            changes = self._changes(result, before, after)
            changed = {id(buffer) for buffer, _ in changes}
            sources = [*batch.values(), *noise.keys, *(value for _, value in before.values())]
            left = {
                name: tensor
                for name, tensor in after.items()
                if name not in before or (tensor is not before[name][0] and id(before[name][0]) not in changed)
                if depends_on(tensor, sources)
            }
            result = alias(result)
            if left or _python_values(self.network) != values:
                self._check_next_call(function, left, values)
        for tensor in self._out_of_reach:
            if depends_on(result, [tensor]):
                raise UserError(
                    f"The network uses weights of shape {tensor.shape} that are not among its attributes.",
                    "Keep every layer in an attribute, a list or a dict of what `build` returns, or it is not trained.",
                )
        return Called(result, changes if is_training() else [])

    @contextmanager
    def _restored(self) -> Iterator[dict[str, tuple[Tensor, Tensor]]]:
        """Yields each of the network's tensors with its present value, by name."""
        before = {name: (tensor, alias(tensor)) for name, tensor in members(self.network, Tensor)}
        holders = {path: (holder, dict(children(holder))) for path, holder in members(self.network, object)}
        try:
            yield before
        finally:
            for tensor, value in before.values():
                tensor.replace(value)
            for holder, held in holders.values():
                _put_back(holder, held)

    def _changes(
        self, result: Tensor, before: dict[str, tuple[Tensor, Tensor]], after: dict[str, Tensor]
    ) -> list[tuple[Tensor, Tensor]]:
        for name, tensor in self.parameters.items():
            if not is_same(tensor, before[name][1]):
                raise UserError(
                    f"The network assigns to `{name}`, which is trained.",
                    "Mark a tensor that holds state with .is_param_(False).",
                )
        changes = []
        for name, buffer in self.buffers.items():
            old, new = before[name][1], after.get(name)
            if new is None or is_same(new, old) or new.shape != old.shape:
                continue
            if not is_training() and depends_on(new, [old]) and depends_on(result, [new]):
                raise UserError(
                    f"The network changes `{name}` while it forecasts, so one forecast would depend on others.",
                    "Change it only `if forecastlab.nn.is_training()`.",
                )
            changes.append((buffer, new.cast(old.dtype) if new.dtype != old.dtype else alias(new)))
        return changes

    def _check_next_call(self, function: Callable[[], Tensor], left: dict[str, Tensor], values: dict[str, Any]) -> None:
        """The first call left tensors or other values behind. That is harmless unless a second call builds on them."""
        for tensor in left.values():
            tensor.replace(
                Tensor.empty(*tensor.shape, dtype=dtypes.float32 if tensor.is_floating_point() else dtypes.int32)
            )
        markers = {name: alias(tensor) for name, tensor in left.items()}
        once = _python_values(self.network)
        result = function()
        for name, marker in markers.items():
            if depends_on(result, [marker]):
                raise UserError(
                    f"The network keeps `{name}` from one call to the next, which a traced call cannot do.",
                    "Make it in `build` with its final shape, and mark it with .is_param_(False) if it is not trained.",
                )
        for name, value in _python_values(self.network).items():
            if name in once and values.get(name) != once[name] != value:
                raise UserError(
                    f"The network changes `{name}` in every call, but its Python code runs only once.",
                    "Keep state in a tensor marked with .is_param_(False), and draw random numbers with Tensor.rand.",
                )


def _put_back(holder: Any, held: dict[Any, Any]) -> None:
    """Undo what was done to the entries that hold tensors."""
    now = children(holder)
    if isinstance(holder, tuple):
        return
    moved = [key for key in {*now, *held} if now.get(key) is not held.get(key)]
    moved = [key for key in moved if any(members([now.get(key), held.get(key)], Tensor))]
    if moved and isinstance(holder, list):
        holder[:] = held.values()
        return
    for key in moved:
        if key in held:
            now[key] = held[key]
        else:
            del now[key]


def _python_values(network: Any) -> dict[str, Any]:
    """What a call could change outside of tensors, in a form that can be compared."""
    values = {"numpy.random": pickle.dumps(np.random.get_state()), "random": random.getstate()}
    for name, value in members(network, int | float | np.number | np.ndarray | np.random.Generator):
        if isinstance(value, np.random.Generator):
            values[name] = repr(value.bit_generator.state)
        elif np.size(value) <= _MOST_COMPARED_VALUES:
            values[name] = np.asarray(value).tobytes()
    return values
