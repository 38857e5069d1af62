"""Per-series scalers that ignore gaps."""

from dataclasses import dataclass

import numpy as np

from forecastlab.data.blocks import by_blocks


@dataclass(frozen=True, eq=False)
class Scaler:
    mean: np.ndarray  # [series]
    scale: np.ndarray  # [series]

    @staticmethod
    def fit(values: np.ndarray) -> "Scaler":
        """Mean and population deviation down [time, series]. A constant or empty series gets scale 1."""
        mean, deviation = by_blocks(_mean_and_deviation, values)
        return Scaler(mean, np.where(deviation > 1e-12 * abs(mean), deviation, 1.0))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.scale


def _mean_and_deviation(values: np.ndarray) -> np.ndarray:
    missing, centred = np.isnan(values), values.astype(np.float64)
    count = np.maximum(len(values) - missing.sum(axis=0, dtype=np.int32), 1)
    np.putmask(centred, missing, 0)
    mean = centred.sum(axis=0) / count
    centred -= mean
    np.putmask(centred, missing, 0)
    return np.array([mean, np.sqrt(np.square(centred, out=centred).sum(axis=0) / count)])
