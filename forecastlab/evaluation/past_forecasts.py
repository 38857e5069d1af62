"""A backtest's forecasts beside what happened, which show how errors move together and how good totals are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.hierarchy import Level
from forecastlab.data.panel import Panel
from forecastlab.data.screening.guard import guarded
from forecastlab.data.task import SCORED_SPLITS, Task
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.dependence import Dependence, Errors, Nodes
from forecastlab.evaluation.distribution import LEAST_PATHS, Distribution
from forecastlab.evaluation.known_errors import evenly_spread, origin_weights
from forecastlab.evaluation.marginals import Marginals
from forecastlab.evaluation.variance_ratios import windows

# A large backtest is thinned to evenly spread origins: to _MOST_CELLS for the scores of totals, and to
# _MOST_LEARNT_CELLS for the copula.
_MOST_CELLS, _MOST_LEARNT_CELLS, _FEWEST_ORIGINS = 2_000_000, 300_000, 8
_CHECKED_VALUES, _MOST_CHECKED_ORIGINS = 10_000_000, 24  # of the paths that check the sums' intervals on test
_LARGEST_ERROR = 8.0  # standard deviations; larger errors are clipped before correlations are estimated
_CHANGE_ROWS = 100


class LevelScores(NamedTuple):
    """On test, in the target's own units. A total is scored on those of its series that have a value."""

    cells: int
    rmse: float
    mae: float
    wape: float
    bias: float


class Hits(NamedTuple):
    """Each [origin, step, total]: 1 where the sum lay within its interval, 0 outside, NaN where no part has a value."""

    by_step: np.ndarray
    running: np.ndarray


@dataclass(frozen=True, eq=False)
class PastForecasts:
    panel: Panel
    task: Task
    origins: np.ndarray
    tested: np.ndarray  # [origin]: it lies in the test period
    # Each [origin, step, series].
    mean: np.ndarray  # 0 before a series starts
    deviation: np.ndarray
    actual: np.ndarray  # NaN where it is not scored
    wild: np.ndarray  # the actual value is scored, but nothing is learnt from it
    checked: dict[int, Marginals]  # at a few test origins, by their position

    @staticmethod
    def of(panel: Panel, task: Task, forecasts: Mapping[str, Forecast]) -> "PastForecasts":
        """From a run's stored forecasts by split, at evenly spread origins. Without a backtest, it has none."""
        cells, by_split = task.horizon * panel.series, {split: task.origins(panel, split) for split in forecasts}
        every = np.unique(np.concatenate([np.zeros(0, int), *(by_split.get(each, []) for each in SCORED_SPLITS)]))
        origins = every[evenly_spread(len(every), max(_FEWEST_ORIGINS, _MOST_CELLS // cells))].astype(int)
        tested = np.isin(origins, by_split.get("test", []))
        affordable = int(np.clip(_CHECKED_VALUES // (cells * LEAST_PATHS), 1, _MOST_CHECKED_ORIGINS))
        to_check = np.flatnonzero(tested)[evenly_spread(tested.sum(), affordable)]
        checked: dict[int, Marginals] = {}
        mean, deviation, actual = (np.zeros((len(origins), task.horizon, panel.series)) for _ in range(3))
        for split, own, marginals in Backtest(panel, task).walk(forecasts, origins):
            at = np.searchsorted(origins, own)
            mean[at], deviation[at], actual[at] = marginals.mean, marginals.deviation(), task.actuals(panel, split, own)
            checked |= {place: marginals[np.array([index])] for index, place in enumerate(at) if place in to_check}
        wild = np.isnan(guarded(panel, task, task.train_end).actuals(origins, task.horizon)) & ~np.isnan(actual)
        mean, deviation = np.nan_to_num(mean, copy=False), np.nan_to_num(deviation, copy=False)
        return PastForecasts(panel, task, origins, tested, mean, deviation, actual, wild, checked)

    @cached_property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.actual)

    @cached_property
    def errors(self) -> np.ndarray:
        """Actual less forecast, and 0 where it is not scored."""
        return np.nan_to_num(self.actual - self.mean)

    def moved(self, change: np.ndarray) -> "PastForecasts":
        """With its means changed by so much, as far as the floor allows."""
        mean = Forecast(self.mean + change)
        mean = mean.clipped(self.panel, self.origins) if self.task.clip else mean
        checked = {at: marginals.moved(change[at : at + 1]) for at, marginals in self.checked.items()}
        return replace(self, mean=mean.mean, checked=checked)

    def distribution(self, marginals: Marginals, cells: np.ndarray, levels: list[Level], row: int) -> Distribution:
        """Those marginals from one origin, joined by the dependence of the errors known before that row.

        They may have more series than the backtest, of which nothing is known.
        """
        deviation = np.nan_to_num(marginals.deviation()[0]) * cells
        variance = np.mean(deviation**2, axis=0)
        variance += 1e-12 * (variance.max() or 1)
        linearity = np.mean(deviation**2 * np.nan_to_num(marginals.linearity()[0]), axis=0) / variance
        # The prior: where the spread grows with the lead time, errors accumulate, and so steps are correlated.
        lasting = (1 - deviation[0] ** 2 / variance).clip(0.1, 0.9)
        ratios = 1 + lasting[:, None] * (windows(len(cells)) - 1)
        series = Nodes(np.sqrt(variance), linearity.clip(0.2, 1), ratios)
        errors, changes = (_widened(each, len(variance)) for each in (self._known_errors(row), self._changes()))
        return Distribution(marginals, cells, Dependence.learn(errors, changes, series, levels))

    def coverage(self, levels: list[Level], groupings: list[Level]) -> dict[Level, Hits]:
        """Of each grouping's sums on test. Both may have more series than the backtest."""
        hits = {each: np.full((2, len(self.checked), self.task.horizon, each.totals), np.nan) for each in groupings}
        outer, series = (self.task.quantiles[0], self.task.quantiles[-1]), len(levels[0].codes)
        for index, (at, marginals) in enumerate(self.checked.items()):
            cells = np.pad(self.scored[at], ((0, 0), (0, series - self.panel.series)))
            distribution = self.distribution(marginals.widened(series), cells, levels, self.origins[at])
            for grouping, sums in zip(groupings, distribution.sums(groupings, outer, LEAST_PATHS), strict=True):
                by_step = grouping.sum(np.array([np.nan_to_num(self.actual[at]), self.scored[at]]))
                for kind, (actual, parts) in enumerate((by_step, by_step.cumsum(axis=1))):
                    low, high = np.moveaxis(sums[kind].arrays["quantiles"][0], -1, 0)
                    hits[grouping][kind, index] = np.where(parts > 0, (low <= actual) & (actual <= high), np.nan)
        return {grouping: Hits(*both) for grouping, both in hits.items()}

    def scores(self, level: Level) -> LevelScores:
        scored = level.sum(self.scored[self.tested]) > 0
        if not scored.any():
            return LevelScores(0, np.nan, np.nan, np.nan, np.nan)
        errors, actual = (level.sum(np.nan_to_num(each[self.tested]))[scored] for each in (self.errors, self.actual))
        mae, size = abs(errors).mean(), abs(actual).mean()
        wape = 100 * mae / size if size else np.nan
        return LevelScores(len(errors), np.sqrt(np.mean(errors**2)), mae, wape, -errors.mean())

    def scores_by_total(self, level: Level) -> np.ndarray:
        """[total, 3] on test: the MAE, and the absolute error and the bias as shares of the actual values."""
        cells = (level.sum(self.scored[self.tested]) > 0).sum(axis=(0, 1))
        errors, actual = (level.sum(np.nan_to_num(each[self.tested])) for each in (self.errors, self.actual))
        missed, size = abs(errors).sum(axis=(0, 1)), abs(actual).sum(axis=(0, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.column_stack([missed / cells, missed / size, -errors.sum(axis=(0, 1)) / size])

    def _known_errors(self, row: int) -> Errors:
        earlier, horizon = np.flatnonzero(self.origins < row), self.task.horizon
        at = earlier[
            evenly_spread(len(earlier), max(_FEWEST_ORIGINS, _MOST_LEARNT_CELLS // (horizon * self.panel.series)))
        ]
        before = (self.origins[at, None] + np.arange(horizon) < row)[..., None]
        known = before & self.scored[at] & ~self.wild[at] & (self.deviation[at] > 0)
        values = self.errors[at] / np.where(known, self.deviation[at], np.inf)
        return Errors(values.clip(-_LARGEST_ERROR, _LARGEST_ERROR), known, origin_weights(self.origins[at], horizon))

    def _changes(self) -> Errors:
        """The last training rows' changes over a season, as if they were errors one step ahead."""
        task = self.task
        lag = task.season if 3 * task.season <= task.train_end else 1
        rows = guarded(self.panel, task, task.train_end).target[: task.train_end][-_CHANGE_ROWS - lag :]
        changes = (rows[lag:] - rows[:-lag])[:, None]
        known, changes = ~np.isnan(changes), np.nan_to_num(changes)
        size = np.sqrt(np.square(changes).sum(axis=0) / np.maximum(known.sum(axis=0), 1))
        return Errors(changes / np.where(size > 0, size, 1), known & (size > 0), np.ones(len(changes)))


def _widened(errors: Errors, series: int) -> Errors:
    more = ((0, 0), (0, 0), (0, series - errors.values.shape[2]))
    return Errors(np.pad(errors.values, more), np.pad(errors.known, more), errors.weights)
