"""Run Chronos-2 on one list of tokens, which leaves out empty patches and repeated variates."""

from math import ceil
from typing import NamedTuple

import numpy as np

from forecastlab.kernels.launching.launch import FUSED
from forecastlab.kernels.launching.memory import owned, read
from forecastlab.models.base import Context
from forecastlab.models.pretrained.checkpoint import Checkpoint
from forecastlab.models.pretrained.patched import BATCH_TOKENS, Patched, Queue, load
from forecastlab.nn.pretrained.chronos2 import Encoder, Tokens
from forecastlab.nn.pretrained.config import Chronos2Config
from forecastlab.nn.traced import TracedFunction

_FUSED_ROWS = 4096  # the fused kernels skip the rows that are not in use, so one roomy trace serves most data
_SPARSE_COST = 0.25  # of the feed-forward layers' second product, most of whose inputs are zero


class _ListShape(NamedTuple):
    """Each a power of two."""

    rows: int
    largest_set: int


class PackedChronos2(Patched):
    architecture = "Chronos2Model"
    config: Chronos2Config
    _context: Context  # as `prepare` was given it

    def __init__(self, checkpoint: Checkpoint, variates: int, grouped: bool) -> None:
        self.config = Chronos2Config.model_validate(checkpoint.config)
        super().__init__(checkpoint, variates, grouped)
        self.own_horizon = self.config.chronos_config.max_output_patches * self.patch
        self.path_levels = [tenths / 10 for tenths in range(1, 10) if tenths / 10 in self.levels]
        self.alone = variates == 1 and not grouped

    def prepare(self, queue: Queue, horizon: int, context: Context) -> int:
        """As many whole groups as make a batch, and at least one."""
        self._context = context
        tokens = np.cumsum([self.variates * self.tokens(rows, horizon) for rows in queue.rows[:BATCH_TOKENS]])
        too_many = int(np.searchsorted(tokens, BATCH_TOKENS, side="right"))
        if too_many == len(queue.rows):
            return too_many
        return int(np.searchsorted(queue.groups, max(queue.groups[too_many], queue.groups[0] + 1)))

    def forward(self, history: np.ndarray, future: np.ndarray, groups: np.ndarray) -> np.ndarray:
        (windows, variates, length), steps = history.shape, future.shape[-1]
        arcsinh = self.config.chronos_config.use_arcsinh
        values = np.concatenate([history, future], axis=-1).reshape(windows * variates, -1)
        values = np.pad(values, ((0, 0), (-length % self.patch, -steps % self.patch)), constant_values=np.nan)
        values, groups = np.arcsinh(values) if arcsinh else values, groups.repeat(variates)

        # Equal variates of a group, such as a holiday flag that all its series have, stay equal through the network.
        first_of: dict[tuple[int, bytes], int] = {}
        first = [first_of.setdefault((groups[at], row.tobytes()), at) for at, row in enumerate(values)]
        distinct, which, copies = np.unique(first, return_inverse=True, return_counts=True)

        ahead = self.future_patches(steps)
        made = self._encode(self._tokens(values[distinct], ahead, groups[distinct], copies))[: len(distinct) * ahead]
        made = made.reshape(len(distinct), ahead, len(self.levels), self.patch).swapaxes(2, 3).astype(np.float64)
        made = np.sinh(made) if arcsinh else made
        return made[which].reshape(windows, variates, -1, len(self.levels))

    def _tokens(self, values: np.ndarray, ahead: int, groups: np.ndarray, copies: np.ndarray) -> Tokens:
        """From values [variate, time], whose last `ahead` patches are the future."""
        before = values.shape[1] // self.patch - ahead
        known, cut = ~np.isnan(values), (len(values), -1, self.patch)
        time_scale = self.config.chronos_config.time_encoding_scale or self.longest_history
        time = (np.arange(values.shape[1]) - before * self.patch) / time_scale
        features = np.broadcast_arrays(time, np.where(known, values, 0), known)
        patches = np.concatenate([feature.reshape(cut) for feature in features], axis=-1, dtype=np.float32)
        patches = np.insert(patches, before, 0, axis=1)  # the separator's place
        present = np.ones(patches.shape[:2], bool)
        present[:, :before] = known.reshape(cut)[:, :before].any(axis=-1)
        variate, place = np.nonzero(present)
        future_first = np.argsort(place <= before, kind="stable")
        variate, place = variate[future_first], place[future_first]
        return Tokens(patches[variate, place], variate, groups[variate], place - before, copies[variate])

    def _encode(self, tokens: Tokens) -> np.ndarray:
        loaded = load(self, self._context, lambda weights: Encoder(weights, self.config, self.alone), self.alone)
        network, rows = loaded.network, _power_of_two(len(tokens.position))
        if FUSED.get():
            needed = _ListShape(max(rows, _FUSED_ROWS), max(rows, _FUSED_ROWS))
        else:
            needed = _ListShape(rows, _power_of_two(tokens.largest_set))
        usable = [old for old in loaded.traces if old.rows >= needed.rows and old.largest_set >= needed.largest_set]
        shape = min(usable, default=needed)
        if not usable:
            trace = TracedFunction(lambda batch: [owned(network(batch, shape.largest_set))], self._context.jit)
            loaded.keep(shape, trace)
        return read(loaded.traces[shape](network.batch(tokens, shape.rows))[0])

    def future_patches(self, horizon: int) -> int:
        return ceil(min(horizon, self.own_horizon) / self.patch)

    def token_operations(self) -> int:
        config = self.config
        attention = 4 * config.inner + config.d_model if self.alone else 8 * config.inner
        return int(2 * config.d_model * config.num_layers * (attention + (1 + _SPARSE_COST) * config.d_ff))

    def pool(self, paths: np.ndarray) -> np.ndarray:
        """Its levels are unevenly spaced, so each value weighs as much as the probability around its levels."""
        values = paths.reshape(-1, paths.shape[-2] * paths.shape[-1])
        weights = np.outer(_mass(self.path_levels), _mass(self.levels)).ravel()
        pooled = [
            np.interp(self.levels, weights[order].cumsum(), row[order])
            for row, order in zip(values, values.argsort(axis=1), strict=True)
        ]
        return np.reshape(pooled, (*paths.shape[:-2], -1))


def _mass(levels: list[float]) -> np.ndarray:
    edges = np.array([0, *levels, 1])
    return (widths := edges[2:] - edges[:-2]) / widths.sum()


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
