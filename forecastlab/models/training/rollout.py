"""Forecasts of a network that feeds its own outputs back. One captured step serves any horizon."""

import time
from collections.abc import Callable
from functools import partial
from typing import Protocol, runtime_checkable

from tinygrad import Tensor

from forecastlab.data.panel import Columns
from forecastlab.kernels.launching.memory import alias, owned
from forecastlab.kernels.runtime.replay import Replay
from forecastlab.models.training.contract import Batch


@runtime_checkable
class Stepwise(Protocol):
    def begin(self, batch: Batch) -> list[Tensor]:
        """The state before the first step, each tensor `owned`. The first is the forecast [..., horizon]."""

    def advance(self, state: list[Tensor]) -> list[Tensor]:
        """New values for the state's first tensors, one step later."""


class Rollout:
    """A forward pass that advances once for each step. `begin` is the network's own `begin`, traced."""

    def __init__(self, begin: Callable[[Columns], list[Tensor]], network: Stepwise, jit: bool) -> None:
        self._begin = begin
        self._state: list[Tensor] = []
        self._advance = Replay(partial(_advance, network, self._state), jit)
        self.compile_seconds = 0.0

    def __call__(self, arrays: Columns) -> list[Tensor]:
        started = time.perf_counter()
        self._state[:] = self._begin(arrays)
        self._advance()
        self.compile_seconds = self.compile_seconds or time.perf_counter() - started
        for _ in range(1, self._state[0].shape[-1]):
            self._advance()
        return self._state[:1]


def _advance(network: Stepwise, state: list[Tensor]) -> list[Tensor]:
    following = [owned(tensor) for tensor in network.advance(state)]
    Tensor.realize(*following)  # all are read before any is replaced
    Tensor.realize(*(alias(old).assign(new) for old, new in zip(state, following, strict=False)))
    return []
