"""The `task` keys as a user gives them, and the Task that they make on a panel."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from forecastlab.data.panel import Panel
from forecastlab.data.task import RANKING_METRICS, Rows, Task, Units, check_path_count
from forecastlab.data.time.clock import DAY, HOUR, WEEK, Clock
from forecastlab.errors import UserError
from forecastlab.messages.base import Message
from forecastlab.messages.data import SplitsMovedBack, TooShortToBacktest
from forecastlab.support.imported import Target
from forecastlab.support.settings import Group, closest

_USUAL_SHARES = (0.7, 0.8)  # of the rows, at which training and validation end
# The longest of these bounds a rolling test period.
_MOST_TEST_HORIZONS, _MOST_TEST_WEEKS, _MOST_TEST_ROWS, _MOST_TEST_SHARE = 12, 4, 100, 0.1
_ROLLING_CELLS, _FEWEST_ORIGINS = 200_000, 10  # origins are thinned to the first, but not below the second
_ORIGINS_IF_LARGE = 7  # replaces _FEWEST_ORIGINS in a large task, to save disk and time
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d(:\d\d){0,2}(?P<offset>Z|[+-]\d\d:\d\d)?)?)?")
_OTHER_SCORES = ("r2", "same_sign", "direction", "coverage", "bias", "relative_bias", "cells")  # they cannot rank
End = int | float | str | None  # a row, a share of the rows, or a date


class _Ends(NamedTuple):
    train: int
    validation: int
    test: int


@dataclass(frozen=True)
class TaskSettings(Group):
    """None follows from the data."""

    lookback: Rows | None = None
    horizon: Rows | None = None
    season: Rows | None = None
    train_start: NonNegativeInt = 0
    train_end: End = None
    validation_end: End = None
    test_end: End = None
    stride: PositiveInt | None = None  # None: 1, unless a rolling backtest would be large
    quantiles: Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], Field(min_length=1, max_length=99)] = (
        Task.quantiles
    )
    metric: str = "rmse"
    metrics: tuple[str | dict[str, Any], ...] | dict[str, str | dict[str, Any]] | None = None
    units: Units = "raw"
    clip: bool = True
    rolling: bool = False  # it yields to train_end and validation_end
    folds: Annotated[int, Field(ge=1, le=1000)] | None = None
    guard: bool | None = None  # None: where the evaluation is rolling
    # These are no part of the Task, so that a finished run can be given its running totals and its paths.
    cumulative: bool = False
    paths: NonNegativeInt = 0

    @property
    def further_metrics(self) -> tuple[Target, ...]:
        """`metrics` is a list, or a mapping from their names."""
        if isinstance(self.metrics, dict):
            return tuple(replace(Target.of(value, "task.metrics"), name=name) for name, value in self.metrics.items())
        return tuple(Target.of(value, "task.metrics") for value in self.metrics or ())

    def __post_init__(self) -> None:
        _check_metrics(self.metric, self.further_metrics)
        for key in ("train_end", "validation_end", "test_end"):
            value = getattr(self, key)
            bad_share = isinstance(value, float) and not 0 < value <= 1
            if bad_share or (isinstance(value, str) and not _ISO_DATE.fullmatch(value)):
                raise UserError(
                    f"task.{key}={value} is not allowed.",
                    "Give a fraction up to 1, a whole row number, or a date such as 2024-03-31.",
                )

    def resolve(self, panel: Panel) -> tuple[Task, list[Message]]:
        """The task on this panel, and warnings about how its splits came out."""
        horizon = self.horizon or default_horizon(panel.clock)
        season = self.season or next(iter(panel.clock.seasons), 1)
        rolling = self.rolling and self.train_end is None and self.validation_end is None and not panel.examples
        ends, warnings = self._ends(panel, horizon, rolling)
        if self.train_start >= ends.train:
            raise UserError(f"task.train_start={self.train_start} leaves no training row.", "Lower task.train_start.")
        task = Task(
            lookback=self.lookback or max(1, min(max(2 * horizon, min(2 * season, 336), 12), ends.train // 2)),
            horizon=horizon,
            season=season,
            train_end=ends.train,
            validation_end=ends.validation,
            test_end=ends.test,
            train_start=self.train_start,
            stride=self.stride or 1,
            quantiles=tuple(sorted(set(self.quantiles))),
            metric=self.metric,
            metrics=self.further_metrics,
            units=self.units,
            clip=self.clip,
            rolling=rolling,
            folds=self.folds or 0,
            guard=rolling if self.guard is None else self.guard,
        )
        if rolling and task.backtested and self.stride is None:
            fewest = _ORIGINS_IF_LARGE if task.is_large(panel) else _FEWEST_ORIGINS
            task = task.thinned(panel, max(fewest, _ROLLING_CELLS // (horizon * panel.series)))
        task.check_size(panel)
        check_path_count(self.paths, horizon * panel.series)
        if task.backtested:
            _check_periods(panel, task)
        return task, warnings

    def _ends(self, panel: Panel, horizon: int, rolling: bool) -> tuple[_Ends, list[Message]]:
        test = self._row("test_end", panel, 1.0)
        if rolling:
            train, validation = self._counted_back(panel, horizon, test)
        else:
            train = self._row("train_end", panel, _USUAL_SHARES[0])
            validation = self._row("validation_end", panel, _USUAL_SHARES[1])
        if train > horizon and validation - train >= horizon and test - validation >= horizon:
            return _Ends(train, validation, test), []
        as_usual = self.train_end in (None, _USUAL_SHARES[0]) and self.validation_end in (None, _USUAL_SHARES[1])
        if not as_usual or test < validation:
            raise UserError(
                f"The splits end at rows {train}, {validation} and {test}, which leaves one with no origin "
                f"at horizon {horizon}.",
                "Set task.train_end, task.validation_end and task.test_end at least one horizon apart, "
                "or lower task.horizon.",
            )
        validation = min(validation, test - horizon)
        train = min(train, validation - horizon)
        if train <= horizon:
            too_short = TooShortToBacktest(test, horizon, needed_rows=3 * horizon + 1)
            return _Ends(panel.rows, panel.rows, panel.rows), [too_short]
        return _Ends(train, validation, test), [SplitsMovedBack(train, validation)]

    def _counted_back(self, panel: Panel, horizon: int, end: int) -> tuple[int, int]:
        """The ends of training and validation, as shares of a young series' rows, so that it too is trained on.

        Its age is the lower quartile among the series that are still running and longer than three horizons.
        """
        first, still_there = panel.first_observed, panel.observed[max(0, end - 2 * horizon) : end].any(axis=0)
        ages = end - first[still_there & (end - first > 3 * horizon)]
        age = int(np.quantile(ages, 0.25)) if len(ages) else min(end, 3 * horizon + 1)
        train, validation = (int(share * age) for share in _USUAL_SHARES)
        week = panel.clock.rows_in(WEEK) or 1
        most = max(_MOST_TEST_HORIZONS * horizon, _MOST_TEST_WEEKS * week, _MOST_TEST_ROWS, int(_MOST_TEST_SHARE * age))
        test_rows, validation_rows = min(age - validation, most), min(validation - train, most // 2)
        if self.folds:  # a horizon for each, as far as the data allows
            test_rows = max(test_rows, min(self.folds * horizon, end - max(validation_rows, horizon) - horizon - 1))
        return end - test_rows - validation_rows, end - test_rows

    def _row(self, key: str, panel: Panel, usual_share: float) -> int:
        """The first row after the period."""
        value = usual_share if getattr(self, key) is None else getattr(self, key)
        if isinstance(value, float):
            return int(value * panel.rows)
        if isinstance(value, str):
            return _rows_through(value, f"task.{key}", panel)
        if abs(value) > panel.rows:
            raise UserError(f"task.{key}={value} lies outside the data's {panel.rows} rows.", f"Change task.{key}.")
        return panel.rows + value if value < 0 else value


def _check_metrics(ranking: str, further: tuple[Target, ...]) -> None:
    names = [each.name for each in further]
    for each in further:
        if each.path.isidentifier() and not (each.name == each.path and each.path in RANKING_METRICS):
            raise UserError(
                f"task.metrics has {each.path}, which is no import path.", closest(each.path, list(RANKING_METRICS))
            )
        is_taken = each.path != each.name and each.name in (*RANKING_METRICS, *_OTHER_SCORES)
        if is_taken or names.count(each.name) > 1 or not each.name.isidentifier():
            raise UserError(
                f"The metric {each.path} cannot be called {each.name}.",
                f"Give it a new name of one word, as in task.metrics=[{{_target_:{each.path},name:mine}}].",
            )
    if ranking not in (choices := [*RANKING_METRICS, *names]):
        raise UserError(
            f"task.metric={ranking} is not allowed.",
            f"{closest(ranking, choices)} For your own, set task.metrics=[mine.cost] task.metric=cost.",
        )


def _rows_through(date: str, key: str, panel: Panel) -> int:
    """The number of rows up to the end of that month, day or moment."""
    clock = panel.clock
    if not clock.dated or np.ptp(clock.offsets):
        lack = "the series differ in their dates" if clock.dated else "the rows have no dates"
        raise UserError(f"{key}={date} is a date, but {lack}.", f"Give {key} a fraction or a row number.")
    stamps = clock.stamps(np.arange(panel.rows + 1) + clock.offsets[0])  # and the step after the last
    found = _ISO_DATE.fullmatch(date)
    try:
        if found and found["offset"] and clock.timezone:
            last = pd.Timestamp(date)
        else:
            stamps, last = stamps.tz_localize(None), pd.Period(date).end_time
    except ValueError:
        raise UserError(f"{key}={date} is not a date.", "Write it as 2024-03-31 or 2024-03-31T08:00.") from None
    rows = int((stamps <= last).sum())
    if not 0 < rows <= panel.rows:
        raise UserError(
            f"{key}={date} lies outside the data, which runs from {clock.label(0)} to {clock.label(panel.rows - 1)}.",
            f"Change {key}.",
        )
    return rows


def _check_periods(panel: Panel, task: Task) -> None:
    periods = pairwise((0, task.train_end, task.validation_end, task.test_end))
    if not all(panel.observed[start:end].any() for start, end in periods):
        raise UserError(
            "The training, validation or test period holds no observed value.",
            "Move task.train_end and task.validation_end, or set data.align=end if the series lie in different years.",
        )
    if task.folds and panel.examples:
        raise UserError("task.folds needs a split in time, and this data has its own.", "Leave out task.folds.")
    if task.folds > (origins := len(task.origins(panel, "test"))):
        raise UserError(
            f"task.folds={task.folds} is more than the test period's {origins} origins.",
            "Lower task.folds, task.horizon, task.stride or task.validation_end.",
        )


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
