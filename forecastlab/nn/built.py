"""A network with its tensors in memory, and the state that it carries from one traced call to the next."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from tinygrad import Tensor, nn

from forecastlab.kernels.launching.memory import alias, is_stored, store
from forecastlab.kernels.runtime.device import is_training
from forecastlab.kernels.runtime.randomness import InitialValues, Noise
from forecastlab.kernels.runtime.routing import routed_to_kernels
from forecastlab.kernels.runtime.tracing import (
    deferred,
    depends_on,
    is_same,
    is_view_of,
    layers_made,
    live_tensors,
    memory_of,
)
from forecastlab.nn import refusals
from forecastlab.nn.layers import Batch
from forecastlab.nn.members import Snapshot, buffers, in_slots, members, parameters

log = logging.getLogger(__name__)


class Called(NamedTuple):
    result: Tensor
    changes: list[tuple[Tensor, Tensor]]  # buffers, each with its new value


class BuiltNetwork:
    """What `build` returned. Make it and use it inside `running_on`.

    With `checked`, what a replayed call would get wrong is refused. A saved model must open, so it is not checked.
    """

    def __init__(self, build: Callable[[], Callable[[Batch], Tensor]], seed: int, checked: bool = True) -> None:
        initial, self._checked = InitialValues(seed), checked
        with initial.in_use(), layers_made() as layers:
            self.network = build()
        self.parameters, self.buffers = parameters(self.network), buffers(self.network)
        self.batch_norms: dict[str, nn.BatchNorm] = dict(members(self.network, nn.BatchNorm))
        listed = {id(tensor) for _, tensor in members(self.network, Tensor)}
        drawn = [tensor for tensor in live_tensors() if initial.drawn and depends_on(tensor, initial.drawn)]
        weights = [*drawn, *parameters([layers, in_slots(self.network)]).values()]
        self._out_of_reach = [tensor for tensor in weights if tensor.is_param and id(tensor) not in listed]
        if checked:
            refusals.check_batch_norms(self.batch_norms)
            self._warn_of_views()
        self._store()

    def trace(self, function: Callable[[], Tensor], batch: Batch, noise: Noise) -> Called:
        """`function` calls the network on the batch. Afterwards the network is as it was before."""
        before, python_values = Snapshot(self.network), refusals.python_values(self.network)
        with routed_to_kernels(), deferred(), noise.in_use():
            try:
                with layers_made() as layers:
                    result = alias(function())
                changes = self._changes(before)
                if self._checked:
                    refusals.check_weights(result, self.parameters, before, self._out_of_reach, layers)
                    if not is_training():
                        refusals.check_forecast(result, changes, before, self.batch_norms)
                    sources = [*batch.values(), *noise.keys]
                    refusals.check_next_call(function, result, changes, before, python_values, sources)
            finally:
                before.restore()
        return Called(result, [(self.buffers[name], value) for name, value in changes.items() if is_training()])

    def _store(self) -> None:
        """Each tensor gets memory of its own. A copy of a layer begins by sharing the original's."""
        taken = set()
        for tensor in (*self.parameters.values(), *self.buffers.values()):
            if not is_stored(tensor) or memory_of(tensor) in taken:
                store(tensor)
            taken.add(memory_of(tensor))

    def _warn_of_views(self) -> None:
        for name, tensor in self.parameters.items():
            for other, original in self.parameters.items():
                if is_view_of(tensor, original):
                    log.warning("`%s` is trained apart from `%s`. To tie them, take the view in the call.", name, other)

    def _changes(self, before: Snapshot) -> dict[str, Tensor]:
        """The new values of the buffers that were assigned to or replaced, by name."""
        now, changes = dict(members(self.network, Tensor)), {}
        for name in self.buffers:
            old, new = before.values[name], now.get(name)
            if new is not None and not is_same(new, old) and new.shape == old.shape:
                changes[name] = alias(new).cast(old.dtype)
        return changes
