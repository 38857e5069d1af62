"""A backtest's forecasts beside what happened, as arrays that sums over steps and series can be taken of."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.guard import guarded
from forecastlab.data.panel import Panel
from forecastlab.data.task import SCORED_SPLITS, Task
from forecastlab.evaluation.backtest import Backtest

_MOST_CELLS, _FEWEST_ORIGINS = 2_000_000, 8


@dataclass(frozen=True, eq=False)
class PastForecasts:
    origins: np.ndarray
    tested: np.ndarray  # [origin]: it lies in the test period
    # Each [origin, step, series].
    mean: np.ndarray  # 0 before a series starts
    sizes: np.ndarray  # the expected absolute error
    actual: np.ndarray  # NaN where it is not scored
    wild: np.ndarray  # the actual value is scored, but nothing is learnt from it

    @staticmethod
    def of(panel: Panel, task: Task, forecasts: Mapping[str, Forecast]) -> "PastForecasts":
        """From a run's stored forecasts by split, at evenly spread origins. Without a backtest, it has none."""
        splits = [split for split in SCORED_SPLITS if split in forecasts]
        every = np.concatenate([np.zeros(0, int), *(task.origins(panel, split) for split in splits)])
        count = min(len(every), max(_FEWEST_ORIGINS, _MOST_CELLS // (task.horizon * panel.series)))
        origins = np.unique(every[np.linspace(0, len(every) - 1, count).round().astype(int)])
        mean, sizes, actual = (np.zeros((len(origins), task.horizon, panel.series)) for _ in range(3))
        tested = np.zeros(len(origins), bool)
        for split, own, forecast in Backtest(panel, task).walk(forecasts) if splits else ():
            kept = np.isin(own, origins)
            at = np.searchsorted(origins, own[kept])
            mean[at], sizes[at], tested[at] = forecast.mean[kept], forecast.sizes[kept], split == "test"
            actual[at] = task.actuals(panel, split, own[kept])
        wild = np.isnan(guarded(panel, task, task.train_end).actuals(origins, task.horizon)) & ~np.isnan(actual)
        return PastForecasts(origins, tested, np.nan_to_num(mean), np.where(np.isnan(mean), 0, sizes), actual, wild)

    @cached_property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.actual)

    @cached_property
    def errors(self) -> np.ndarray:
        """Actual less forecast, and 0 where it is not scored."""
        return np.nan_to_num(self.actual - self.mean)

    def widened(self, series: int) -> "PastForecasts":
        """With more series, of which nothing is known."""
        more = ((0, 0), (0, 0), (0, series - self.mean.shape[2]))
        padded = {name: np.pad(getattr(self, name), more) for name in ("mean", "sizes", "wild")}
        return replace(self, actual=np.pad(self.actual, more, constant_values=np.nan), **padded)
