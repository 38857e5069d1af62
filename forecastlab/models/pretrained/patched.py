"""Run a network that reads patches: scale and cut the windows, batch them, and continue past its own horizon."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from math import ceil
from statistics import NormalDist
from typing import ClassVar, NamedTuple

import numpy as np
from tinygrad import Tensor

from forecastlab.kernels.launching.launch import THREADS
from forecastlab.kernels.launching.memory import owned, read
from forecastlab.models.base import Context
from forecastlab.models.pretrained.checkpoint import Checkpoint
from forecastlab.nn.pretrained.blocks import Weights
from forecastlab.nn.pretrained.config import Config
from forecastlab.nn.traced import TracedFunction

_BATCH_TOKENS = 1536
_PASS_TOKENS = 32  # the fixed cost of a pass, reading every weight from memory, counted in tokens
_TRACING = 4e11  # the cost of tracing and compiling the network, counted in arithmetic operations
_KEPT_TRACES = 4
_LEAST_SCALE = 1e-5  # the makers' scale for a constant covariate


class BatchShape(NamedTuple):
    """Of a traced batch."""

    windows: int
    history: int  # rows, a whole number of patches
    ahead: int


class Patched(ABC):
    """Arrays are [window, variate, time], with NaN where nothing is known. The target is the first variate."""

    architecture: ClassVar[str]  # as config.json names it
    config: Config
    own_horizon: int
    path_levels: list[float]  # the quantiles that become history beyond its own horizon
    arcsinh = False

    def __init__(self, checkpoint: Checkpoint, variates: int) -> None:
        self.checkpoint, self.variates = checkpoint, variates
        patching = self.config.chronos_config
        self.patch, self.levels, self.longest_history = (
            patching.input_patch_size,
            patching.quantiles,
            patching.context_length,
        )
        self._traced: tuple[BatchShape, TracedFunction] | None = None

    @abstractmethod
    def build(self, weights: Weights) -> Callable[[Tensor, Tensor, int], Tensor]:
        """(patches [row, token, feature], present [row, token], future patches) -> [row, part, level * step]."""

    @abstractmethod
    def future_patches(self, horizon: int) -> int:
        """The tokens that follow the separator."""

    @abstractmethod
    def features(self, values: np.ndarray, known: np.ndarray, history: int) -> list[np.ndarray]:
        """Each [row, time] or [time], from scaled values and their mask over `history` rows and the future."""

    @abstractmethod
    def token_operations(self) -> int:
        """Nearly all of a pass's arithmetic, for one token."""

    @abstractmethod
    def pool(self, paths: np.ndarray) -> np.ndarray:
        """The quantiles of several continuations [..., path, level] -> [..., level]."""

    def tokens(self, history: int, horizon: int) -> int:
        """Of one variate, in the longest pass that such a forecast makes."""
        return ceil(self._longest(history, horizon) / self.patch) + 1 + self.future_patches(horizon)

    def operations(self, history: int, horizon: int) -> int:
        """For one window's forecast."""
        return self._passes(horizon) * self.variates * self.tokens(history, horizon) * self.token_operations()

    def _passes(self, horizon: int) -> int:
        return 1 + (horizon - 1) // self.own_horizon * len(self.path_levels)

    def _longest(self, history: int, horizon: int) -> int:
        return min(self.longest_history, history + (horizon - 1) // self.own_horizon * self.own_horizon)

    def prepare(self, rows: np.ndarray, likely: int, horizon: int, context: Context) -> int:
        """Choose the batch's shape for the first of the windows that are left, whose lengths `rows` descend.

        A new shape is traced only where padding them to a traced one would cost more. Later calls may need `likely`
        rows. Returns how many windows to give `predict`.
        """

        def fitting(history: int) -> BatchShape:
            most = max(1, _BATCH_TOKENS // (self.variates * self.tokens(history, horizon)))
            length = ceil(self._longest(history, horizon) / self.patch) * self.patch
            batches = ceil(len(rows) / most)
            return BatchShape(ceil(len(rows) / batches), length, self.future_patches(horizon) * self.patch)

        def cost(shape: BatchShape) -> float:
            tokens = shape.windows * self.variates * ((shape.history + shape.ahead) // self.patch + 1) + _PASS_TOKENS
            passes = ceil(len(rows) / shape.windows) * self._passes(horizon)
            return passes * tokens * self.token_operations() + _TRACING * (shape not in loaded.traces)

        loaded = _load(self, (context.device, context.jit, THREADS.get()))
        exact = fitting(int(rows[0]))
        usable = [shape for shape in loaded.traces if shape.history >= exact.history and shape.ahead == exact.ahead]
        shape = min([*usable, exact], key=cost)
        if shape not in loaded.traces:
            if cost(fitting(likely)) <= cost(exact) + _TRACING / 2 and not usable:
                shape = fitting(likely)
            network, ahead = loaded.network, shape.ahead // self.patch
            if len(loaded.traces) == _KEPT_TRACES:
                del loaded.traces[next(iter(loaded.traces))]
            loaded.traces[shape] = TracedFunction(
                lambda batch: [owned(network(batch["patches"], batch["present"], ahead))], context.jit
            )
        self._traced = shape, loaded.traces[shape]
        return shape.windows

    def predict(self, history: np.ndarray, future: np.ndarray) -> np.ndarray:
        """[window, variate, step, level] in the data's units, for as many steps as `future` has."""
        steps = self.own_horizon
        parts = [self._once(history, future[..., :steps])]
        paths = [history] * len(self.path_levels)
        for start in range(steps, future.shape[-1], steps):
            known, continued = future[..., start - steps : start], []
            for index, level in enumerate(self.path_levels):
                latest = np.where(np.isnan(known), parts[-1][..., self.levels.index(level)], known)
                paths[index] = np.concatenate([paths[index], latest], axis=-1)[..., -self.longest_history :]
                continued.append(self._once(paths[index], future[..., start : start + steps]))
            parts.append(self.pool(np.stack(continued, axis=-2)))
        return np.concatenate(parts, axis=2)

    def at_levels(self, values: np.ndarray, wanted: tuple[float, ...]) -> np.ndarray:
        """Quantiles [..., own level] -> [..., wanted level]: linear between its own, with normal tails outside."""
        own, score = self.levels, NormalDist().inv_cdf
        weights = np.array([np.interp(wanted, own, one) for one in np.eye(len(own))])  # [own, wanted]
        for index, level in enumerate(wanted):
            if not own[0] <= level <= own[-1]:
                edge = 0 if level < 0.5 else -1
                weights[edge, index] = score(level) / score(own[edge])
                weights[own.index(0.5), index] = 1 - weights[edge, index]
        return values @ weights

    def _once(self, history: np.ndarray, future: np.ndarray) -> np.ndarray:
        assert self._traced is not None
        (shape, forward), (windows, variates, length), steps = self._traced, history.shape, future.shape[-1]
        centre, scale = _centre_and_scale(history)
        scaled = np.full((shape.windows, variates, shape.history + shape.ahead), np.nan)
        given = np.concatenate([history, future[..., : shape.ahead]], axis=-1)
        scaled[:windows, :, shape.history - length :][..., : given.shape[-1]] = (given - centre) / scale
        made = read(forward(self._inputs(np.arcsinh(scaled) if self.arcsinh else scaled, shape, steps))[0])
        made = made.reshape(shape.windows, variates, made.shape[1], len(self.levels), -1)[:windows].swapaxes(3, 4)
        made = made.reshape(windows, variates, -1, len(self.levels))[:, :, :steps].astype(np.float64)
        return (np.sinh(made) if self.arcsinh else made) * scale[..., None] + centre[..., None]

    def _inputs(self, scaled: np.ndarray, shape: BatchShape, steps: int) -> dict[str, np.ndarray]:
        scaled = scaled.reshape(-1, scaled.shape[-1])
        known, separator, cut = ~np.isnan(scaled), shape.history // self.patch, (len(scaled), -1, self.patch)
        features = np.broadcast_arrays(*self.features(np.where(known, scaled, 0), known, shape.history))
        patches = np.concatenate([feature.reshape(cut) for feature in features], axis=-1, dtype=np.float32)
        present = np.insert(known.reshape(cut).any(axis=-1), separator, True, axis=1)
        present[:, separator : separator + 1 + self.future_patches(steps)] = True
        return {"patches": np.insert(patches, separator, 0, axis=1), "present": present}


class _Loaded(NamedTuple):
    network: Callable[[Tensor, Tensor, int], Tensor]
    traces: dict[BatchShape, TracedFunction]


_loaded: dict[type, tuple[Hashable, _Loaded]] = {}  # the latest of each architecture


def _load(model: Patched, device: Hashable) -> _Loaded:
    """Reading and tracing take longer than a forecast of a few series, so a process keeps what it last used."""
    key = (model.checkpoint.digest, model.variates, device)
    if type(model) not in _loaded or _loaded[type(model)][0] != key:
        _loaded.pop(type(model), None)  # frees its memory first
        with model.checkpoint.reading() as weights:
            _loaded[type(model)] = key, _Loaded(model.build(weights), {})
    return _loaded[type(model)][1]


def _centre_and_scale(history: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In 64 bits, so that small changes of a large value survive."""
    count = (~np.isnan(history)).sum(axis=-1, keepdims=True)
    least = np.nan_to_num(np.fmin.reduce(history, axis=-1, keepdims=True))  # a constant then has exactly no spread
    centre = least + np.nansum(history - least, axis=-1, keepdims=True) / np.maximum(count, 1)
    scale = np.sqrt(np.nansum((history - centre) ** 2, axis=-1, keepdims=True) / np.maximum(count, 1))
    return centre, np.where(count == 0, 1, np.where(scale == 0, _LEAST_SCALE, scale))
