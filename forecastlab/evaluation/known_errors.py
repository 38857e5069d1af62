"""What is known of a backtest's errors at each origin: those of the cells whose target row lies before it."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task

_MOST_FIXED_CELLS = 2_000_000
_FEW_ROWS = 16


@dataclass(frozen=True, eq=False)
class LearningSet:
    """The origins that weights and widths learn from. A rolling task has all, and a fixed split stops at validation."""

    positions: dict[str, np.ndarray]  # by split, among its origins
    origins: np.ndarray

    @staticmethod
    def of(panel: Panel, task: Task, splits: Container[str]) -> "LearningSet":
        positions, origins = {}, [np.zeros(0, int)]
        for split in task.backtest_splits() if task.rolling else ("validation",):
            if split in splits:
                own = task.origins(panel, split)
                most = len(own) if task.rolling else max(8, _MOST_FIXED_CELLS // (task.horizon * panel.series))
                positions[split] = evenly_spread(len(own), most)
                origins.append(own[positions[split]])
        return LearningSet(positions, np.concatenate(origins))

    def gather(self, of_split: Callable[[str], Forecast]) -> Forecast:
        return Forecast.joined([of_split(split)[at] for split, at in self.positions.items()])


def evenly_spread(count: int, most: int) -> np.ndarray:
    """Up to `most` positions among `count`, with the last among them."""
    return np.unique(np.linspace(count - 1, 0, min(count, most)).round().astype(int))


def half_life(task: Task, horizons: float, least_rows: float) -> float:
    """In rows, of a memory of errors. What a fixed split has learnt must serve its whole test, so it never fades."""
    return max(horizons * task.horizon, least_rows) if task.rolling else np.inf


def shrink_to_prior(
    total: np.ndarray, count: np.ndarray, prior: np.ndarray | float, weight: np.ndarray | float
) -> np.ndarray:
    """The mean `total / count`, as if `weight` more values had equalled the prior."""
    return (total + weight * prior) / (count + weight)


def origin_weights(origins: np.ndarray, horizon: int) -> np.ndarray:
    """[origin]: the share of a horizon that each stands for, so that close origins do not count a row many times."""
    return np.minimum(np.diff(origins, prepend=-horizon), horizon) / horizon


def fading_sums(values: np.ndarray, origins: np.ndarray, at: np.ndarray, half_life: float) -> np.ndarray:
    """[at, series]: the sum of values [origin, step, series] over the cells that are known at each row of `at`.

    A cell counts by its origin's weight, and by half as much for every `half_life` rows since that origin.
    """
    _, horizon, series = values.shape
    decay, weights = 0.5 ** (1 / half_life), origin_weights(origins, horizon)
    if not len(origins):
        return np.zeros((len(at), series))
    if len(at) <= _FEW_ROWS:  # as in a large task: one product of matrices, with a weight for each cell
        age = at[:, None, None] - origins[:, None] - 1  # [at, origin, 1]
        by_cell = (np.arange(horizon) <= age) * weights[:, None] * decay ** np.maximum(age, 0)
        return np.asarray(np.tensordot(by_cell, values, 2))
    first = int(origins[0])
    # Row i starts with what becomes known at row first + i, and then takes in the rows before it.
    sums = np.zeros((int(origins[-1]) + horizon - first + 1, series))
    for step in range(horizon):
        sums[origins - first + step + 1] += values[:, step] * (weights * decay**step)[:, None]
    for above, row in pairwise(sums):
        row += decay * above
    beyond = np.maximum(at - first - len(sums) + 1, 0)
    return np.asarray(sums[(at - first).clip(0, len(sums) - 1)] * decay ** beyond[:, None])


def known_sums(values: np.ndarray, origins: np.ndarray, at: np.ndarray, life: float) -> tuple[np.ndarray, np.ndarray]:
    """[at, series] twice: the fading total of values [origin, step, series] that are not NaN, and their number."""
    known = ~np.isnan(values)
    return fading_sums(np.where(known, values, 0), origins, at, life), fading_sums(known, origins, at, life)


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
        drawn = np.concatenate([origins[:0], *(random.choice(cells, count, replace=False) for count in counts)])
        place = np.repeat(np.arange(len(origins)), counts)
        step, which = np.divmod(drawn, series)
        return CellSample(place, step, which, origins[place] + step, (shares * cells / counts)[place])

    def __getitem__(self, kept: np.ndarray) -> "CellSample":
        return CellSample(*(values[kept] for values in vars(self).values()))

    def of(self, values: np.ndarray) -> np.ndarray:
        """values [origin, step, series, ...] -> [cell, ...]"""
        return values[self.place, self.step, self.series]


def latest_updates(origins: np.ndarray, at: np.ndarray, most: int, horizon: int) -> np.ndarray:
    """[at]: the row at which a costly estimate was last renewed.

    That happens at `most` evenly spread origins, and once more after the last, when all errors that will be are known.
    """
    if not len(origins):
        return np.full(len(at), at[0])
    updates = np.append(origins[evenly_spread(len(origins), most)], min(origins[-1] + horizon, at[-1]))
    latest = updates[np.maximum(np.searchsorted(updates, at, side="right") - 1, 0)]
    return np.minimum(latest, at) if at[0] >= origins[0] else np.where(at < origins[0], at[0], latest)
