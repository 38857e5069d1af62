"""Take a factor and a shift out of a panel's target."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Panel

_LEAST_FACTOR = 0.2  # a value with a lower one says too little of ordinary demand, and becomes a gap
_CELLS_AT_ONCE = 1 << 19
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def taken_out(values: np.ndarray, factor: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return np.asarray((values - shift) / np.where(factor < _LEAST_FACTOR, np.nan, factor))


def with_target(panel: Panel, adjusted: Callable[[np.ndarray, np.ndarray], np.ndarray], counts: np.ndarray) -> Panel:
    """With a target that is `adjusted(rows, their values)`. The whole numbers of the series `counts` stay whole."""
    target = np.empty(panel.target.shape)
    for part in chunks(panel.rows, panel.series, _CELLS_AT_ONCE):
        rows, values = np.arange(part.start, part.stop), panel.target[part]
        own = adjusted(rows, values)
        # Plain rounding would turn every single sale back into one. An offset that varies by step rounds without bias.
        rounded = np.floor(own + panel.clock.steps(rows) * _GOLDEN_RATIO % 1)
        target[part] = np.where(counts & (values == values.round()), rounded, own)
    return replace(panel, target=with_first_values(target, panel))


def with_first_values(target: np.ndarray, panel: Panel) -> np.ndarray:
    """In place. A series must not start later for a model than it does in the data."""
    first = np.minimum(panel.first_observed, panel.rows - 1), np.arange(panel.series)
    target[first] = np.where(np.isnan(target[first]), panel.target[first], target[first])
    return target
