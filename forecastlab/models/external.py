"""Forecasts made elsewhere, scored on our origins."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.limits import checked_file
from forecastlab.data.panel import Panel
from forecastlab.data.table.detect.files import read_sheet
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.forecasts import ForecastTable
from forecastlab.data.task import SCORED_SPLITS, Task
from forecastlab.errors import Unsuitable, UserError
from forecastlab.messages.models import NoBacktestForTable, NoForecastTable, TestPeriodOnly
from forecastlab.models.base import Context, Forecaster, Model, State, Traits


@dataclass(frozen=True)
class External(Model):
    path: str | None = None
    column: str | None = None

    traits = Traits(deterministic=True, per_series=False, looks_ahead=False, adjusted=False)

    def file_hashes(self) -> dict[str, str]:
        if self.path is None:
            return {}
        with checked_file(self.path, "model.path").open("rb") as file:
            return {"path": hashlib.file_digest(file, "sha256").hexdigest()}

    def check(self, panel: Panel, task: Task) -> None:
        if self.path is None:
            raise Unsuitable(NoForecastTable())
        if not task.backtested:
            raise Unsuitable(NoBacktestForTable())
        table = ForecastTable.of(self._sheet, self.column, panel, task)
        for split in _splits(table, panel, task):
            table.check_covers(panel, task, split)

    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        return _Lookup(ForecastTable.of(self._sheet, self.column, panel, task), panel, task)

    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        raise UserError("model=external holds a backtest and no model.", "Choose another run.")

    @cached_property
    def _sheet(self) -> Sheet:
        return read_sheet(self.path, "model.path")


class _Lookup(Forecaster):
    def __init__(self, table: ForecastTable, panel: Panel, task: Task) -> None:
        self.table, self.splits = table, _splits(table, panel, task)
        if "validation" not in self.splits:
            self.notes = (TestPeriodOnly(),)

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        if warning := self.table.disagreement(panel):  # here, since a fit is handed no test row
            self.warnings = (warning,)
        found = self.table.at(origins)
        # `check` has seen to it that the cells which are still empty are not scored.
        return Forecast(np.nan_to_num(found.mean), found.quantiles)


def _splits(table: ForecastTable, panel: Panel, task: Task) -> tuple[str, ...]:
    return SCORED_SPLITS if table.touches(panel, task, "validation") else ("test",)
