"""A function of named arrays that is compiled once and then replayed."""

import time
from collections.abc import Callable, Mapping
from functools import partial

from tinygrad import Tensor

from forecastlab.data.panel import Columns
from forecastlab.kernels.launching.memory import alias, stored, write
from forecastlab.kernels.runtime.replay import Replay


class TracedFunction:
    """A function of a batch of fixed shapes. It is traced at its first call and replayed after that."""

    def __init__(self, function: Callable[[Mapping[str, Tensor]], list[Tensor]], jit: bool) -> None:
        self._batch: dict[str, Tensor] = {}
        self._replay = Replay(partial(_on_a_copy, function, self._batch), jit)
        self.compile_seconds = 0.0

    def __call__(self, arrays: Columns) -> list[Tensor]:
        if self._batch:
            for name, tensor in self._batch.items():
                write(tensor, arrays[name])
            return self._replay()
        started = time.perf_counter()
        self._batch |= {name: stored(values).is_param_(False) for name, values in arrays.items()}
        results = self._replay()
        self.compile_seconds = time.perf_counter() - started
        return results


def _on_a_copy(function: Callable[[Mapping[str, Tensor]], list[Tensor]], batch: Mapping[str, Tensor]) -> list[Tensor]:
    """A user's network may change the dict and its tensors, through which later batches are written."""
    return function({name: alias(tensor).is_param_(False) for name, tensor in batch.items()})
