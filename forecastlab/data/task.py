"""What is forecast, from which origins, and how it is scored."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from forecastlab.data.clock import DAY, HOUR, WEEK, Clock
from forecastlab.data.panel import Panel
from forecastlab.errors import UserError
from forecastlab.messages.base import Message
from forecastlab.messages.data import SplitsMovedBack, TooShortToBacktest
from forecastlab.support.settings import Group

Metric = Literal["rmse", "mse", "mae", "mase", "mape", "smape", "wape", "pinball"]
Units = Literal["raw", "standardised"]
SCORED_SPLITS = ("validation", "test")
MAX_FORECAST_CELLS = 400_000_000
MAX_WINDOW = 100_000
_DEFAULT_ENDS = (0.7, 0.8)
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
    metric: Metric = "rmse"
    units: Units = "raw"
    clip: bool = True

    @property
    def backtested(self) -> bool:
        return self.test_end > self.train_end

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
        if split == "validation":
            start, end = self.train_end, self.validation_end
        else:
            start, end = self.validation_end, self.test_end
        return np.arange(start, end - self.horizon + 1, self.stride)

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
        seen = np.zeros((panel.rows + 1, panel.series), np.int32)
        np.cumsum(panel.observed, axis=0, out=seen[1:])
        at, series = np.nonzero(self.members(panel, split, origins) & (seen[origins + self.horizon] > seen[origins]))
        return origins[at], series

    def training_rows(self, panel: Panel) -> np.ndarray:
        """[time, series]: the targets that scalers and fitted baselines learn from."""
        return panel.target[self.train_start : self.train_end]

    def visible(self, panel: Panel) -> Panel:
        """What `fit` is handed: no test row."""
        return panel if self._has_fixed_examples(panel) else panel.head(self.validation_end)

    def _has_fixed_examples(self, panel: Panel) -> bool:
        return bool(panel.examples) and self.backtested

    def check_size(self, panel: Panel, values_per_cell: int = 1) -> None:
        origins = sum(len(self.origins(panel, split)) for split in SCORED_SPLITS) + 1
        cells = origins * self.horizon * panel.series * values_per_cell
        if cells > MAX_FORECAST_CELLS:
            raise UserError(
                f"The backtest would store {cells:,} forecast values, and the limit is {MAX_FORECAST_CELLS:,}.",
                f"Set task.stride={self.stride * (cells // MAX_FORECAST_CELLS + 1)} or more to score fewer origins, "
                "or lower task.horizon.",
            )


@dataclass(frozen=True)
class TaskSettings(Group):
    """The `task` keys as a user gives them. None follows from the data's frequency."""

    lookback: Rows | None = None
    horizon: Rows | None = None
    season: Rows | None = None
    train_start: NonNegativeInt = 0
    train_end: int | float = _DEFAULT_ENDS[0]
    validation_end: int | float = _DEFAULT_ENDS[1]
    test_end: int | float | None = None
    stride: PositiveInt = 1
    quantiles: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], Field(min_length=1, max_length=99)] = (
        Task.quantiles
    )
    metric: Metric = "rmse"
    units: Units = "raw"
    clip: bool = True

    def __post_init__(self) -> None:
        for key in ("train_end", "validation_end", "test_end"):
            if isinstance(value := getattr(self, key), float) and not 0 < value <= 1:
                raise UserError(
                    f"task.{key}={value} is not allowed.", "Give a fraction up to 1, or a whole row number."
                )

    def resolve(self, panel: Panel) -> tuple[Task, list[Message]]:
        """The task on this panel, and warnings about how its splits came out."""
        horizon = self.horizon or default_horizon(panel.clock)
        season = self.season or next(iter(panel.clock.seasons), 1)
        ends, warnings = self._ends(panel.rows, horizon)
        if self.train_start >= ends[0]:
            raise UserError(f"task.train_start={self.train_start} leaves no training row.", "Lower task.train_start.")
        lookback = self.lookback or max(1, min(max(2 * horizon, min(2 * season, 336), 12), ends[0] // 2))
        quantiles = tuple(sorted(set(self.quantiles)))
        task = Task(
            lookback,
            horizon,
            season,
            *ends,
            self.train_start,
            self.stride,
            quantiles,
            self.metric,
            self.units,
            self.clip,
        )
        task.check_size(panel)
        if task.backtested and not all(panel.observed[a:b].any() for a, b in zip((0, *ends), ends, strict=False)):
            raise UserError(
                "The training, validation or test period holds no observed value.",
                "Move task.train_end and task.validation_end, or set data.align=end if the series lie "
                "in different years.",
            )
        return task, warnings

    def _ends(self, rows: int, horizon: int) -> tuple[tuple[int, int, int], list[Message]]:
        def row(key: str) -> int:
            value = getattr(self, key)
            if value is None:
                return rows
            if isinstance(value, float):
                return int(value * rows)
            if abs(value) > rows:
                raise UserError(f"task.{key}={value} lies outside the data's {rows} rows.", f"Change task.{key}.")
            return rows + value if value < 0 else value

        train, validation, test = row("train_end"), row("validation_end"), row("test_end")
        if train > horizon and validation - train >= horizon and test - validation >= horizon:
            return (train, validation, test), []
        if (self.train_end, self.validation_end) != _DEFAULT_ENDS or test < validation:
            raise UserError(
                f"The splits end at rows {train}, {validation} and {test}, which leaves one with no origin "
                f"at horizon {horizon}.",
                "Set task.train_end, task.validation_end and task.test_end at least one horizon apart, "
                "or lower task.horizon.",
            )
        validation = min(validation, test - horizon)
        train = min(train, validation - horizon)
        if train <= horizon:
            return (rows, rows, rows), [TooShortToBacktest(test, horizon, needed_rows=3 * horizon + 1)]
        return (train, validation, test), [SplitsMovedBack(train, validation)]


def default_horizon(clock: Clock) -> int:
    for shortest_step, horizon in (
        (300 * DAY, 2),
        (80 * DAY, 4),
        (27 * DAY, 12),
        (WEEK, 4),
        (DAY, 7),
        (HOUR, 24),
    ):
        if clock.seconds >= shortest_step:
            return horizon
    return 12 if clock.seconds else 1
