"""The value that a model gives and a score takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from forecastlab.data.panel import Panel

_CELLS_AT_ONCE = 1 << 17  # float64 temporaries of this size stay in cache


@dataclass(frozen=True, eq=False)
class Forecast:
    """In the target's own units."""

    mean: np.ndarray  # [origin, step, series]: the point forecast
    quantiles: np.ndarray | None = None  # [origin, step, series, level], at the task's levels

    def __getitem__(self, origins: slice | np.ndarray) -> "Forecast":
        return Forecast(self.mean[origins], None if self.quantiles is None else self.quantiles[origins])

    @staticmethod
    def joined(parts: list["Forecast"]) -> "Forecast":
        """Along the origins. Where only some have quantiles, the others' are NaN."""
        mean = np.concatenate([part.mean for part in parts])
        levels = [part.quantiles.shape[-1] for part in parts if part.quantiles is not None]
        if not levels:
            return Forecast(mean)
        absent = [np.broadcast_to(np.nan, (*part.mean.shape, levels[0])) for part in parts]
        given = [none if part.quantiles is None else part.quantiles for part, none in zip(parts, absent, strict=True)]
        return Forecast(mean, np.concatenate(given))

    def clipped(self, panel: Panel, origins: np.ndarray) -> Self:
        """No value below zero for a series that had none before the origin."""
        floor = np.where(panel.first_negative >= origins[:, None], 0.0, -np.inf)[:, None]
        quantiles = None if self.quantiles is None else np.maximum(self.quantiles, floor[..., None])
        return replace(self, mean=np.maximum(self.mean, floor), quantiles=quantiles)


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibrated(Forecast):
    """With every quantile, and with what the interval of a sum of its cells needs."""

    quantiles: np.ndarray
    sizes: np.ndarray  # [origin, step, series]: the expected absolute error


def chunks(origins: int, cells_per_origin: int, cells: int = _CELLS_AT_ONCE) -> Iterator[slice]:
    """Runs of origins of about `cells` cells, so that temporaries do not grow with the backtest."""
    size = max(1, cells // max(1, cells_per_origin))
    return (slice(start, min(start + size, origins)) for start in range(0, origins, size))
