"""All that is believed about the steps after one origin. Every number that is delivered is read from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from forecastlab.data.forecast import Forecast, chunks
from forecastlab.data.hierarchy import Level
from forecastlab.evaluation.dependence import Dependence
from forecastlab.evaluation.marginals import Marginals, interpolation

_SCORES = np.linspace(-4, 4, 513)  # a path's value is looked up at the nearest of these normal scores
_VALUES_AT_ONCE = 1 << 19
# The quantiles of totals come from sample paths: as many as fit into _TABLE_VALUES, within the two limits. Thousands of
# groups would fill the memory, so _GROUP_VALUES may lower that to LEAST_PATHS.
_TABLE_VALUES, _FEWEST_PATHS, _MOST_PATHS = 30_000_000, 600, 20_000
_GROUP_VALUES, LEAST_PATHS = 20_000_000, 200


class Sums(NamedTuple):
    """Of each total of a level, from the origin."""

    by_step: Forecast
    running: Forecast  # from the first step through each


@dataclass(frozen=True, eq=False)
class Distribution:
    marginals: Marginals  # from one origin
    cells: np.ndarray  # [step, series]: those that are forecast. The others count as zero
    dependence: Dependence

    @property
    def mean(self) -> np.ndarray:
        """[step, series]"""
        return np.where(self.cells, self.marginals.mean[0], 0)

    def quantiles(self, levels: tuple[float, ...]) -> np.ndarray:
        """[step, series, level]"""
        return np.where(self.cells[..., None], self.marginals.quantiles(levels)[0], 0)

    def paths(self, count: int, seed: int = 0) -> np.ndarray:
        """[path, step, series]: joint futures."""
        paths = np.empty((count, *self.cells.shape))
        for series, values in self._path_blocks(count, seed):
            paths[..., series] = values.T
        return paths

    def sums(self, groupings: list[Level], levels: tuple[float, ...], count: int | None = None) -> list[Sums]:
        """For each grouping, which is one of the dependence's levels or has a total for each series.

        Means add exactly, and quantiles come from `count` paths.
        """
        count = count or self._paths_for_tables()
        ranks = (np.array(levels) * count).astype(int)
        found = [np.zeros((2, each.totals, len(self.cells), len(levels))) for each in groupings]
        unfinished: dict[Level, tuple[int, np.ndarray]] = {}  # the total that the last block ended in
        for series, values in self._path_blocks(count, seed=0):
            for grouping, quantiles in zip(groupings, found, strict=True):
                codes = grouping.codes[series]
                starts = np.flatnonzero(np.diff(codes, prepend=-1))
                sums = values.copy() if len(starts) == len(series) else _sums_of_runs(values, starts)
                if grouping in unfinished and unfinished[grouping][0] == codes[0]:
                    sums[0] += unfinished[grouping][1]
                unfinished[grouping] = codes[-1], sums[-1].copy()
                if len(starts) < len(series) or grouping.totals < self.cells.shape[1]:  # else `_exact` has them all
                    quantiles[0, codes[starts]] = np.sort(sums)[..., ranks]
                for step in range(1, len(self.cells)):
                    sums[:, step] += sums[:, step - 1]
                sums.sort()
                quantiles[1, codes[starts]] = sums[..., ranks]
        return [self._exact(*pair, levels) for pair in zip(groupings, found, strict=True)]

    def _exact(self, grouping: Level, sampled: np.ndarray, levels: tuple[float, ...]) -> Sums:
        """With the exact means, and with a cell's own quantiles where a sum has no other."""
        by_step, running = sampled.swapaxes(1, 2)  # each [step, total, level]
        parts, mean = grouping.sum(self.cells)[..., None], grouping.sum(self.mean)[None]
        added = np.moveaxis(grouping.sum(np.moveaxis(self.quantiles(levels), -1, 0)), 0, -1)
        by_step = np.where(parts <= 1, added, by_step)
        running = np.where(parts.cumsum(axis=0) <= 1, added.cumsum(axis=0), running)
        never_negative = grouping.sum(self.marginals.floor[0, 0] < 0) == 0
        running = np.where(never_negative[:, None], np.maximum.accumulate(running), running)
        return Sums(
            Forecast(mean, by_step[None], levels=levels), Forecast(mean.cumsum(axis=1), running[None], levels=levels)
        )

    def _paths_for_tables(self) -> int:
        count = np.clip(_TABLE_VALUES // self.cells.size, _FEWEST_PATHS, _MOST_PATHS)
        fitting = _GROUP_VALUES // (len(self.cells) * self.dependence.mixings[0].groups.totals)
        return int(min(count, max(fitting, LEAST_PATHS)))

    def _path_blocks(self, count: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some series, and their values [series, step, path]. The series of every group follow one another."""
        marginals, order = self.marginals, np.argsort(self.dependence.mixings[0].groups.codes, kind="stable")
        width = len(self.cells) * max(count, len(_SCORES))
        blocks = [order[part] for part in chunks(len(order), width, _VALUES_AT_ONCE)]
        lookup = interpolation(marginals.knots, ndtr(_SCORES))
        for series, scores in zip(blocks, self.dependence.normal_scores(blocks, -(-count // 2), seed), strict=True):
            values = np.where(self.cells[:, series, None], marginals.values[0][:, series], 0).swapaxes(0, 1)
            table = (values @ lookup).clip(values[..., :1], values[..., -1:])  # rounding must not pass a bound
            whole = marginals.whole[0, 0, series]
            table[whole] = table[whole].round() + 0.0
            place = (
                (scores.clip(_SCORES[0], _SCORES[-1]) / np.float32(_SCORES[1] - _SCORES[0])).round().astype(np.int32)
            )
            # Each path is followed by its mirror image, which halves the work and steadies the mean.
            place = np.stack([place, -place], axis=-1).reshape(*place.shape[:2], -1)[..., :count]
            middle = np.arange(len(_SCORES) // 2, table.size, len(_SCORES)).reshape(*place.shape[:2], 1)
            paths = table.ravel().take(place + middle)
            rising = marginals.never_falls[0, 0, series] & self.cells[:, series].all(axis=0)
            paths[rising] = np.sort(paths[rising], axis=1)
            yield series, paths


def _sums_of_runs(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """As np.add.reduceat along the first axis, which is several times as slow."""
    return np.array([run.sum(axis=0) for run in np.split(values, starts[1:])])
