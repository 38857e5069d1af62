"""What is known of a backtest's errors at each origin: those of the cells whose target row lies before it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np


def origin_weights(origins: np.ndarray, horizon: int) -> np.ndarray:
    """[origin]: the share of a horizon that each stands for, so that close origins do not count a row many times."""
    return np.minimum(np.diff(origins, prepend=origins[0] - horizon), horizon) / horizon


def fading_sums(values: np.ndarray, origins: np.ndarray, at: np.ndarray, half_life: float) -> np.ndarray:
    """[at, series]: the sum of values [origin, step, series] over the cells that are known at each row of `at`.

    A cell counts by its origin's weight, and by half as much for every `half_life` rows since that origin.
    """
    _, horizon, series = values.shape
    decay, weights = 0.5 ** (1 / half_life), origin_weights(origins, horizon)[:, None]
    first = int(origins[0])
    # Row i starts with what becomes known at row first + i, and then takes in the rows before it.
    sums = np.zeros((max(int(origins[-1]) + horizon, int(at.max())) - first + 1, series))
    for step in range(horizon):
        sums[origins - first + step + 1] += values[:, step] * (weights * decay**step)
    for above, row in pairwise(sums):
        row += decay * above
    return sums[np.maximum(at - first, 0)]


@dataclass(frozen=True, eq=False)
class CellSample:
    """Some cells of a backtest, each [cell]. They are drawn by its shape alone, so no value decides which."""

    place: np.ndarray  # among the origins
    step: np.ndarray
    series: np.ndarray
    row: np.ndarray  # of the target
    weight: np.ndarray  # how many rows of one series it stands for

    @staticmethod
    def draw(origins: np.ndarray, horizon: int, series: int, most: int) -> "CellSample":
        shares = origin_weights(origins, horizon)
        cells = horizon * series  # of one origin
        # Lone origins get more of the sample than those that overlap their neighbours.
        counts = np.minimum(np.ceil(most * shares / shares.sum()).astype(int), cells)
        if len(origins) * cells <= most:
            counts[:] = cells
        random = np.random.default_rng(0)
        drawn = np.concatenate([random.choice(cells, count, replace=False) for count in counts])
        place = np.repeat(np.arange(len(origins)), counts)
        step, which = np.divmod(drawn, series)
        return CellSample(place, step, which, origins[place] + step, (shares * cells / counts)[place])

    def of(self, values: np.ndarray) -> np.ndarray:
        """values [origin, step, series, ...] -> [cell, ...]"""
        return values[self.place, self.step, self.series]


def latest_updates(origins: np.ndarray, at: np.ndarray, most: int) -> np.ndarray:
    """[at]: the row at which a costly estimate was last renewed.

    That happens at `most` evenly spread origins, and at every row after the last origin.
    """
    updates = origins[np.unique(np.linspace(0, len(origins) - 1, most).round().astype(int))]
    latest = updates[np.maximum(np.searchsorted(updates, at, side="right") - 1, 0)]
    return np.where(at > origins[-1], at, np.minimum(latest, at))
