"""What is forecast, from which origins, and how it is scored."""

from dataclasses import dataclass, replace
from math import gcd
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from forecastlab.data.blocks import by_blocks
from forecastlab.data.panel import Panel
from forecastlab.errors import TooLarge
from forecastlab.support.imported import Target

RANKING_METRICS = ("rmse", "mse", "mae", "mase", "mape", "smape", "wape", "pinball", "crps")
Units = Literal["raw", "standardised"]
SCORED_SPLITS = ("validation", "test")
# A rolling backtest also forecasts from a few origins late in each period, whose horizon reaches past its end. They
# are not scored, but blend weights and intervals learn from them, since their errors are the latest.
BACKTEST_SPLITS = ("validation", "late_validation", "test", "late_test")  # in time order
_LATE_ORIGINS = (0.5, 0.1, 0.25, 0.75)  # in horizons before the period's end; a long stride keeps the first few
_LARGE_CELLS = 100_000  # series x horizon, above which a rolling task is large
MAX_FORECAST_CELLS = 400_000_000
MAX_PATH_ROWS = 50_000_000
MAX_WINDOW = 100_000
Rows = Annotated[int, Field(gt=0, le=MAX_WINDOW)]


@dataclass(frozen=True)
class Task:
    """An origin is the first row that a forecast predicts; the forecast may read every row before it.

    An example belongs to the split that holds all its target rows.
    """

    lookback: int
    horizon: int
    season: int
    train_end: int
    validation_end: int
    test_end: int
    train_start: int = 0
    stride: int = 1
    quantiles: tuple[float, ...] = (0.1, 0.5, 0.9)
    metric: str = "rmse"
    units: Units = "raw"
    clip: bool = True
    rolling: bool = False  # the periods are counted back from the end, and an ensemble adapts as errors become known
    folds: int = 0  # the number of fits on all earlier rows within the test period; 0: the first fit forecasts it all
    guard: bool = False  # models do not see wild values, and a series that has gone to zero is forecast so
    covariate_effects: bool = False  # those of the known-future columns are taken out of a model's inputs, and put back
    metrics: tuple[Target, ...] = ()  # further ones to test. A built-in one's path is its name

    @property
    def own_metrics(self) -> dict[str, Target]:
        return {each.name: each for each in self.metrics if each.path not in RANKING_METRICS}

    @property
    def wants_mean(self) -> bool:
        """Whether the metric's best point forecast is a mean. Otherwise it is, or is close to, a median.

        What a user's metric favours is not known.
        """
        return self.metric in ("rmse", "mse") or self.metric not in RANKING_METRICS

    @property
    def table_levels(self) -> tuple[float, ...]:
        """The quantiles that are delivered. The median is among them where the metric favours it."""
        return self.quantiles if self.wants_mean else tuple(sorted({*self.quantiles, 0.5}))

    @property
    def backtested(self) -> bool:
        return self.test_end > self.train_end

    def is_large(self, panel: Panel) -> bool:
        """A rolling task on so many series that disk and time call for fewer origins, seeds and digits."""
        return self.rolling and self.horizon * panel.series > _LARGE_CELLS

    def on_all_rows(self, rows: int) -> "Task":
        """The task of a fit that keeps nothing back."""
        return replace(self, train_end=rows, validation_end=rows, test_end=rows)

    def origins(self, panel: Panel, split: str) -> np.ndarray:
        if self._has_fixed_examples(panel):
            origins = np.unique(panel.examples[split][:, 0])
            return origins if split == "train" else origins[:: self.stride]
        if split == "train":
            last = self.train_end - self.horizon
            # On a short history, padded windows are better than none.
            return np.arange(max(1, self.train_start, min(self.lookback, last // 2)), last + 1)
        start, end = self.validation_end, self.test_end
        if split in ("validation", "late_validation"):
            start, end = self.train_end, self.validation_end
        if split in ("late_validation", "late_test"):
            return np.unique(end - self._late_rows())
        last = end - self.horizon
        if self.rolling:  # the latest origin is always among them
            start += (last - start) % self.stride
        return np.arange(start, last + 1, self.stride)

    def _late_rows(self) -> np.ndarray:
        """How far before a period's end its late origins lie."""
        rows = np.ceil(self.horizon * np.array(_LATE_ORIGINS[: 2 * self.horizon // self.stride])).astype(int)
        return rows[rows < self.horizon]

    def backtest_splits(self) -> tuple[str, ...]:
        if not self.backtested:
            return ()
        return BACKTEST_SPLITS if self.rolling and len(self._late_rows()) else SCORED_SPLITS

    def backtest_origins(self, panel: Panel) -> np.ndarray:
        """Those of all its splits, in order."""
        return np.concatenate([np.zeros(0, int), *(self.origins(panel, split) for split in self.backtest_splits())])

    def thinned(self, panel: Panel, most: int) -> "Task":
        """With the shortest stride that leaves no more than `most` origins, or else as few as it can have."""
        rows = self.test_end - self.train_end
        longest = max(rows, 2 * self.horizon) + 1  # one origin in each period, and no late one
        if self.folds > 1:  # each needs a test origin
            longest = max(self.stride, (self.test_end - self.validation_end - self.horizon) // (self.folds - 1))
        for stride in range(max(self.stride, (rows - 2 * self.horizon) // (most + 2)), longest):
            task = replace(self, stride=stride)
            # A stride that shares a factor with a season would score some hours or weekdays only.
            visits_all = all(gcd(stride, season) == 1 for season in (self.season, *panel.clock.seasons[:2]))
            if visits_all and len(task.backtest_origins(panel)) <= most:
                return task
        return replace(self, stride=longest)

    def cutoffs(self, panel: Panel) -> np.ndarray:
        """[fold]: the test origins before which a model is fitted anew."""
        origins = self.origins(panel, "test")
        return origins[np.arange(self.folds) * len(origins) // max(self.folds, 1)]

    def members(self, panel: Panel, split: str, origins: np.ndarray) -> np.ndarray:
        """[origin, series]: the pairs that are examples. No model is scored on a series before its first value."""
        members = panel.first_observed < origins[:, None]
        if self._has_fixed_examples(panel):
            listed = np.zeros((panel.rows, panel.series), bool)
            listed[tuple(panel.examples[split].T)] = True
            members &= listed[origins]
        return members

    def actuals(self, panel: Panel, split: str, origins: np.ndarray) -> np.ndarray:
        """[origin, step, series], NaN in every cell that is not scored."""
        values, members = panel.actuals(origins, self.horizon), self.members(panel, split, origins)
        return values if members.all() else np.where(members[:, None], values, np.nan)

    def pairs(self, panel: Panel, split: str) -> tuple[np.ndarray, np.ndarray]:
        """The origin and the series of each example that has an observed target, in time order."""
        origins = self.origins(panel, split)
        at, series = np.nonzero(self.observed_targets(panel, split))
        return origins[at], series

    def observed_targets(self, panel: Panel, split: str) -> np.ndarray:
        """[origin, series]: how many of an example's targets were observed, and 0 for a pair that is no example."""
        origins, smallest_type = self.origins(panel, split), np.min_scalar_type(self.horizon)

        def count(observed: np.ndarray) -> np.ndarray:
            seen = np.zeros((len(observed) + 1, observed.shape[1]), np.int32)
            np.cumsum(observed, axis=0, out=seen[1:])
            return np.asarray(seen[origins + self.horizon] - seen[origins]).astype(smallest_type)

        return np.asarray(by_blocks(count, panel.observed) * self.members(panel, split, origins))

    def training_rows(self, panel: Panel) -> np.ndarray:
        """[time, series]: the targets that scalers and fitted baselines learn from."""
        return panel.target[self.train_start : self.train_end]

    def visible(self, panel: Panel) -> Panel:
        """What `fit` is handed: no test row."""
        return panel if self._has_fixed_examples(panel) else panel.head(self.validation_end)

    def _has_fixed_examples(self, panel: Panel) -> bool:
        return bool(panel.examples) and self.backtested

    def check_size(self, panel: Panel, values_per_cell: int = 1) -> None:
        origins = sum(len(self.origins(panel, split)) for split in self.backtest_splits()) + 1
        cells = origins * self.horizon * panel.series * values_per_cell
        if cells > MAX_FORECAST_CELLS:
            raise TooLarge(
                f"The backtest would store {cells:,} forecast values, and the limit is {MAX_FORECAST_CELLS:,}.",
                f"Set task.stride={self.stride * (cells // MAX_FORECAST_CELLS + 1)} or more to score fewer origins, "
                "or lower task.horizon.",
            )


def check_path_count(count: int, cells: int) -> None:
    """Raise TooLarge for more paths, of so many cells each, than a table of them can hold."""
    if count * cells > MAX_PATH_ROWS:
        raise TooLarge(
            f"{count:,} paths would have {count * cells:,} rows, and the limit is {MAX_PATH_ROWS:,}.",
            f"Ask for {MAX_PATH_ROWS // cells:,} paths or fewer.",
        )
