"""What a page is about: a forecast, its history, and what is known of its accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from forecastlab.data.hierarchy import Level, summable_levels
from forecastlab.data.outlook.conform import with_launch_series
from forecastlab.data.outlook.forecast_table import by_step
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.screening.guard import hidden_wild_values
from forecastlab.data.task import Task
from forecastlab.messages.base import Message
from forecastlab.report.sections.what_if import WhatIf
from forecastlab.report.wording.plain import total_names
from forecastlab.runs.decisions import ScoredForecast, TrackRecord
from forecastlab.runs.delivered import Outlook


@dataclass(frozen=True, eq=False)
class Subject:
    """Its *entries* are what a reader can choose: each series, then each launch, then each total."""

    panel: Panel
    task: Task
    outlook: Outlook | None  # None where there is no forecast
    record: TrackRecord | None = None
    warnings: Sequence[Message] = ()
    has_backtest: bool = False  # the record's backtest was made on this panel
    last_forecast: pd.DataFrame | None = None  # the one before, as forecast.csv
    what_if: WhatIf | None = None
    scored: ScoredForecast | None = None

    @cached_property
    def whole(self) -> Panel:
        return with_launch_series(self.panel)

    @cached_property
    def levels(self) -> list[Level]:
        return summable_levels(self.whole)

    @cached_property
    def names(self) -> list[str]:
        """[entry]"""
        return [*self.whole.ids, *(name for level in self.levels for name in total_names(level))]

    @cached_property
    def mean(self) -> np.ndarray:
        """[step, series and launch], NaN where nothing is forecast."""
        if self.outlook is None:
            return np.full((self.task.horizon, self.whole.series), np.nan)
        return self.by_step(self.outlook.tables.forecast, ["mean"])["mean"]

    @cached_property
    def wild(self) -> np.ndarray:
        """[time, series]: the values that the guard kept from the models."""
        if self.task.guard and not self.scored:
            return hidden_wild_values(self.panel, self.task.season)
        return np.zeros(self.panel.target.shape, bool)

    def by_step(self, table: pd.DataFrame, columns: Sequence[str]) -> Columns:
        return by_step(table, columns, self.whole, self.task.horizon)

    def padded(self, values: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """[..., the first entries] -> [..., entry]"""
        lacking = len(self.names) - values.shape[-1]
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, lacking)], constant_values=fill)

    def with_totals(self, values: np.ndarray) -> np.ndarray:
        """[..., series] -> [..., entry]. A total adds the values that its series have, and is NaN without any."""
        entries, first = self.padded(values), self.whole.series
        for level in self.levels:
            sums = np.where(level.sum(~np.isnan(values)) > 0, level.sum(np.nan_to_num(values)), np.nan)
            entries[..., first : first + level.totals] = sums
            first += level.totals
        return entries
