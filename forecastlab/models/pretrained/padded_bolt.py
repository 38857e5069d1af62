"""Run Chronos-Bolt on batches of windows that are padded to one length."""

from math import ceil
from typing import NamedTuple

import numpy as np

from forecastlab.kernels.launching.memory import owned, read
from forecastlab.models.base import Context
from forecastlab.models.pretrained.checkpoint import Checkpoint
from forecastlab.models.pretrained.patched import BATCH_TOKENS, Patched, Queue, load
from forecastlab.nn.pretrained.bolt import Bolt
from forecastlab.nn.pretrained.config import BoltConfig
from forecastlab.nn.traced import TracedFunction

_PASS_TOKENS = 32  # the fixed cost of a pass, reading every weight from memory, counted in tokens
_TRACING = 4e11  # the cost of tracing and compiling the network, counted in arithmetic operations


class _BatchShape(NamedTuple):
    windows: int
    history: int  # rows, a whole number of patches


class PaddedBolt(Patched):
    architecture = "ChronosBoltModelForForecasting"
    config: BoltConfig
    _shape: _BatchShape  # as `prepare` chose it
    _trace: TracedFunction

    def __init__(self, checkpoint: Checkpoint, variates: int, grouped: bool) -> None:
        self.config = BoltConfig.model_validate(checkpoint.config)
        super().__init__(checkpoint, variates, grouped)
        self.own_horizon, self.path_levels = self.config.chronos_config.prediction_length, self.levels

    def prepare(self, queue: Queue, horizon: int, context: Context) -> int:
        """A new shape is traced only where padding the windows to a traced one would cost more."""
        left = len(queue.rows)

        def fitting(history: int) -> _BatchShape:
            batches = ceil(left / max(1, BATCH_TOKENS // self.tokens(history, horizon)))
            return _BatchShape(ceil(left / batches), ceil(self.longest(history, horizon) / self.patch) * self.patch)

        def cost(shape: _BatchShape) -> float:
            tokens = shape.windows * (shape.history // self.patch + 1) + _PASS_TOKENS
            passes = ceil(left / shape.windows) * self.passes(horizon)
            return passes * tokens * self.token_operations() + _TRACING * (shape not in loaded.traces)

        loaded = load(self, context, lambda weights: Bolt(weights, self.config))
        network, exact = loaded.network, fitting(int(queue.rows[0]))
        usable = [shape for shape in loaded.traces if shape.history >= exact.history]
        shape = min([*usable, exact], key=cost)
        if shape not in loaded.traces:
            if cost(fitting(queue.likely)) <= cost(exact) + _TRACING / 2 and not usable:
                shape = fitting(queue.likely)
            trace = TracedFunction(lambda batch: [owned(network(batch["patches"], batch["present"]))], context.jit)
            loaded.keep(shape, trace)
        self._shape, self._trace = shape, loaded.traces[shape]
        return shape.windows

    def forward(self, history: np.ndarray, future: np.ndarray, groups: np.ndarray) -> np.ndarray:
        (windows, _, length), shape = history.shape, self._shape
        padded = np.full((shape.windows, shape.history + self.patch), np.nan)  # the last patch is the separator's place
        padded[:windows, shape.history - length : shape.history] = history[:, 0]
        values = padded.reshape(shape.windows, -1, self.patch)
        known = ~np.isnan(values)
        patches = np.concatenate([np.where(known, values, 0), known], axis=-1, dtype=np.float32)
        present = known.any(axis=-1)
        present[:, -1] = True
        made = read(self._trace({"patches": patches, "present": present})[0])[:windows]
        return made.reshape(windows, 1, len(self.levels), -1).swapaxes(2, 3).astype(np.float64)

    def future_patches(self, horizon: int) -> int:
        return 0

    def token_operations(self) -> int:
        config = self.config
        return 2 * config.d_model * (config.num_layers * (4 * config.inner + 2 * config.d_ff) + config.d_ff)

    def pool(self, paths: np.ndarray) -> np.ndarray:
        return np.moveaxis(np.quantile(paths, self.levels, axis=(-2, -1)), 0, -1)

    def at_levels(self, values: np.ndarray, wanted: tuple[float, ...]) -> np.ndarray:
        """As its makers do, it puts quantiles that cross in order before it interpolates."""
        return super().at_levels(values if set(wanted) <= set(self.levels) else np.sort(values), wanted)
