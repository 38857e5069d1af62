"""Per-series scalers that ignore gaps."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Scaler:
    mean: np.ndarray  # [series]
    scale: np.ndarray  # [series]

    @staticmethod
    def fit(values: np.ndarray) -> "Scaler":
        """Mean and population deviation down [time, series]. A constant or empty series gets scale 1."""
        observed = ~np.isnan(values)
        count = np.maximum(observed.sum(axis=0), 1)
        mean = np.sum(values, axis=0, where=observed, dtype=np.float64) / count
        deviation = np.sqrt(np.sum((values - mean) ** 2, axis=0, where=observed) / count)
        return Scaler(mean, np.where(deviation > 1e-12 * abs(mean), deviation, 1.0))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.scale
