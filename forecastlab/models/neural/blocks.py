"""A network on more series than memory holds features for: it trains on one block of them, and forecasts each in turn.

Of n blocks, each takes every n-th series, so that all are alike whatever the order of the ids.
"""

from collections.abc import Callable
from math import ceil

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.models.base import Forecaster, State, stored_notes
from forecastlab.support.memory import release_freed_memory

MOST_EMBEDDED = 2048  # series; with more, a network has no weights of its own for each
_CELLS_A_BLOCK = 2_000_000  # rows x series; it bounds a network's memory, whatever the panel's size
_BY_SERIES = (
    "scales",
    "effects",
    "in_cross_section",
    "scaler.target",
    "scaler.input",
    "scaler.past.",
    "scaler.future.",
)


def block_count(panel: Panel) -> int:
    if panel.series <= MOST_EMBEDDED or panel.graph is not None or panel.examples:
        return 1
    return min(ceil(panel.target.size / _CELLS_A_BLOCK), panel.series // 64)


def of_block(state: State, block: slice) -> State:
    own = {
        name: values[..., block]
        for name, values in state.arrays.items()
        if name.startswith(_BY_SERIES) and values.shape[-1] > 1
    }
    return State(state.arrays | own, state.facts)


class BlockForecaster(Forecaster):
    def __init__(self, state: State, load: Callable[[State], Forecaster]) -> None:
        count = state.facts["blocks"]
        self.state, self.notes = state, stored_notes(state)
        self._blocks = [slice(first, None, count) for first in range(count)]
        self._forecasters = [load(of_block(state, block)) for block in self._blocks]
        self.parameters = self._forecasters[0].parameters

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        mean = quantiles = None
        for block, forecaster in zip(self._blocks, self._forecasters, strict=True):
            release_freed_memory(panel.target.size)
            made = forecaster.forecast(panel.of_series(block), origins)
            if mean is None:
                mean = np.empty((*made.mean.shape[:2], panel.series))
                quantiles = None if made.quantiles is None else np.empty((*mean.shape, made.quantiles.shape[-1]))
            mean[:, :, block] = made.mean
            if quantiles is not None:
                quantiles[:, :, block] = made.quantiles
        assert mean is not None
        return Forecast(mean, quantiles, is_median=made.is_median)
