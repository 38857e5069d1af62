"""Amazon's pretrained forecasters Chronos-Bolt and Chronos-2 (Ansari et al. 2024, 2025; weights under Apache-2.0)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from tinygrad import Tensor

from forecastlab.data.panel import Panel
from forecastlab.models.pretrained.base import Name, Pretrained
from forecastlab.models.pretrained.checkpoint import Checkpoint
from forecastlab.models.pretrained.patched import Patched
from forecastlab.nn.pretrained.blocks import Weights
from forecastlab.nn.pretrained.bolt import Bolt
from forecastlab.nn.pretrained.chronos2 import Encoder
from forecastlab.nn.pretrained.config import BoltConfig, Chronos2Config


class _PatchedBolt(Patched):
    architecture = "ChronosBoltModelForForecasting"
    config: BoltConfig

    def __init__(self, checkpoint: Checkpoint, variates: int) -> None:
        self.config = BoltConfig.model_validate(checkpoint.config)
        super().__init__(checkpoint, variates)
        self.own_horizon, self.path_levels = self.config.chronos_config.prediction_length, self.levels

    def build(self, weights: Weights) -> Callable[[Tensor, Tensor, int], Tensor]:
        network = Bolt(weights, self.config)
        return lambda patches, present, _: network(patches, present).unsqueeze(1)

    def future_patches(self, horizon: int) -> int:
        return 0

    def features(self, values: np.ndarray, known: np.ndarray, history: int) -> list[np.ndarray]:
        return [values, known]

    def token_operations(self) -> int:
        config = self.config
        return 2 * config.d_model * (config.num_layers * (4 * config.inner + 2 * config.d_ff) + config.d_ff)

    def pool(self, paths: np.ndarray) -> np.ndarray:
        return np.moveaxis(np.quantile(paths, self.levels, axis=(-2, -1)), 0, -1)

    def at_levels(self, values: np.ndarray, wanted: tuple[float, ...]) -> np.ndarray:
        """As its makers do, it puts quantiles that cross in order before it interpolates."""
        return super().at_levels(values if set(wanted) <= set(self.levels) else np.sort(values), wanted)


class _PatchedChronos2(Patched):
    architecture = "Chronos2Model"
    config: Chronos2Config

    def __init__(self, checkpoint: Checkpoint, variates: int) -> None:
        self.config = Chronos2Config.model_validate(checkpoint.config)
        super().__init__(checkpoint, variates)
        patching = self.config.chronos_config
        self.own_horizon, self.arcsinh = patching.max_output_patches * self.patch, patching.use_arcsinh
        self.path_levels = [tenths / 10 for tenths in range(1, 10) if tenths / 10 in self.levels]

    def build(self, weights: Weights) -> Callable[[Tensor, Tensor, int], Tensor]:
        return Encoder(weights, self.config, self.variates)

    def future_patches(self, horizon: int) -> int:
        return ceil(min(horizon, self.own_horizon) / self.patch)

    def features(self, values: np.ndarray, known: np.ndarray, history: int) -> list[np.ndarray]:
        steps = np.arange(values.shape[-1]) - history
        return [steps / (self.config.chronos_config.time_encoding_scale or self.longest_history), values, known]

    def token_operations(self) -> int:
        config = self.config
        attention = 8 * config.inner if self.variates > 1 else 4 * config.inner + config.d_model
        return 2 * config.d_model * (config.num_layers * (attention + 2 * config.d_ff) + config.d_ff)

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


@dataclass(frozen=True)
class ChronosBolt(Pretrained):
    checkpoint: Name = "amazon/chronos-bolt-small"

    family = _PatchedBolt
    traits = replace(Pretrained.traits, needs_covariate_effects=True)


@dataclass(frozen=True)
class Chronos2(Pretrained):
    checkpoint: Name = "amazon/chronos-2"

    family = _PatchedChronos2

    def covariates(self, panel: Panel) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return list(panel.past.values()), list(panel.future.values())
