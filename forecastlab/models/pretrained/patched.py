"""Run a network that reads patches: scale the windows, and continue past its own horizon."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from math import ceil
from statistics import NormalDist
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from forecastlab.kernels.launching.launch import THREADS
from forecastlab.models.base import Context
from forecastlab.models.pretrained.checkpoint import Checkpoint
from forecastlab.nn.pretrained.blocks import Weights
from forecastlab.nn.pretrained.config import Config
from forecastlab.nn.traced import TracedFunction

BATCH_TOKENS = 1536  # in one pass, however many series there are; a token is one patch of one variate
_KEPT_TRACES = 4
_LEAST_SCALE = 1e-5  # the makers' scale for a constant covariate

Network = TypeVar("Network")
Shape = TypeVar("Shape")


class Queue(NamedTuple):
    """The windows that are left to forecast. Those of one group stand together, and long ones come first."""

    rows: np.ndarray  # [window]: its length
    groups: np.ndarray  # [window], ascending: windows with equal numbers are forecast together
    likely: int  # the length that later calls may need


class Patched(ABC):
    """Arrays are [window, variate, time], with NaN where nothing is known. The target is the first variate."""

    architecture: ClassVar[str]  # as config.json names it
    config: Config
    own_horizon: int
    path_levels: list[float]  # the quantiles that become history beyond its own horizon

    def __init__(self, checkpoint: Checkpoint, variates: int, grouped: bool) -> None:
        """If `grouped`, a group may have more than one window."""
        self.checkpoint, self.variates, self.grouped = checkpoint, variates, grouped
        patching = self.config.chronos_config
        self.patch, self.levels, self.longest_history = (
            patching.input_patch_size,
            patching.quantiles,
            patching.context_length,
        )

    @abstractmethod
    def prepare(self, queue: Queue, horizon: int, context: Context) -> int:
        """Get ready for the first windows of the queue. Returns how many of them to give `predict`."""

    @abstractmethod
    def forward(self, history: np.ndarray, future: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """One pass over standardised values -> [window, variate, step, level], for at least `future`'s steps."""

    @abstractmethod
    def future_patches(self, horizon: int) -> int:
        """The tokens that follow the separator."""

    @abstractmethod
    def token_operations(self) -> int:
        """Nearly all of a pass's arithmetic, for one token."""

    @abstractmethod
    def pool(self, paths: np.ndarray) -> np.ndarray:
        """The quantiles of several continuations [..., path, level] -> [..., level]."""

    def tokens(self, history: int, horizon: int) -> int:
        """Of one variate, in the longest pass that such a forecast makes."""
        return ceil(self.longest(history, horizon) / self.patch) + 1 + self.future_patches(horizon)

    def operations(self, history: int, horizon: int) -> int:
        """For one window's forecast."""
        return self.passes(horizon) * self.variates * self.tokens(history, horizon) * self.token_operations()

    def passes(self, horizon: int) -> int:
        return 1 + (horizon - 1) // self.own_horizon * len(self.path_levels)

    def longest(self, history: int, horizon: int) -> int:
        """The rows of history in the last pass."""
        return min(self.longest_history, history + (horizon - 1) // self.own_horizon * self.own_horizon)

    def predict(self, history: np.ndarray, future: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """[window, variate, step, level] in the data's units, for as many steps as `future` has.

        Beyond its own horizon it does as the makers' code does: each of the `path_levels` quantiles continues the
        history, and the forecasts from those paths are pooled.
        """
        steps = self.own_horizon
        parts = [self._once(history, future[..., :steps], groups)]
        paths = [history] * len(self.path_levels)
        for start in range(steps, future.shape[-1], steps):
            known, continued = future[..., start - steps : start], []
            for index, level in enumerate(self.path_levels):
                latest = np.where(np.isnan(known), parts[-1][..., self.levels.index(level)], known)
                paths[index] = np.concatenate([paths[index], latest], axis=-1)[..., -self.longest_history :]
                continued.append(self._once(paths[index], future[..., start : start + steps], groups))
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

    def _once(self, history: np.ndarray, future: np.ndarray, groups: np.ndarray) -> np.ndarray:
        centre, scale = _centre_and_scale(history)
        made = self.forward((history - centre) / scale, (future - centre) / scale, groups)
        return np.asarray(made[:, :, : future.shape[-1]] * scale[..., None] + centre[..., None])


class Loaded(NamedTuple, Generic[Network, Shape]):
    network: Network
    traces: dict[Shape, TracedFunction]

    def keep(self, shape: Shape, trace: TracedFunction) -> None:
        if len(self.traces) == _KEPT_TRACES:
            del self.traces[next(iter(self.traces))]
        self.traces[shape] = trace


_loaded: dict[type, tuple[Hashable, Loaded[Any, Any]]] = {}  # the latest of each architecture


def load(
    model: Patched, context: Context, build: Callable[[Weights], Network], form: Hashable = None
) -> Loaded[Network, Any]:
    """Reading and tracing take longer than a forecast of a few series, so a process keeps what it last used.

    `form` tells apart the networks that `build` may make of one checkpoint.
    """
    key = (model.checkpoint.digest, form, context.device, context.jit, THREADS.get())
    if type(model) not in _loaded or _loaded[type(model)][0] != key:
        _loaded.pop(type(model), None)  # frees its memory first
        with model.checkpoint.reading() as weights:
            _loaded[type(model)] = key, Loaded(build(weights), {})
    return _loaded[type(model)][1]


def _centre_and_scale(history: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In 64 bits, so that small changes of a large value survive."""
    count = (~np.isnan(history)).sum(axis=-1, keepdims=True)
    least = np.nan_to_num(np.fmin.reduce(history, axis=-1, keepdims=True))  # a constant then has exactly no spread
    centre = least + np.nansum(history - least, axis=-1, keepdims=True) / np.maximum(count, 1)
    scale = np.sqrt(np.nansum((history - centre) ** 2, axis=-1, keepdims=True) / np.maximum(count, 1))
    return centre, np.where(count == 0, 1, np.where(scale == 0, _LEAST_SCALE, scale))
