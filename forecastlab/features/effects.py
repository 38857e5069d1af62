"""What is taken out of the history that a model sees and put into its forecast: holidays, and then covariates."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel, with_prefix
from forecastlab.data.task import Task
from forecastlab.features.covariate_effects import CovariateEffects
from forecastlab.features.holiday_effects import HolidayEffects
from forecastlab.features.holiday_workdays import WorkedDays
from forecastlab.features.holidays import HolidayFeature

STORED_NAMES = _HOLIDAYS, _COVARIATES = "_holidays", "_covariates"  # of a fact, and the start of some arrays' names
_HOLIDAY_ARRAYS = ("effects", "cushion", "unit", "counts")
_WORKED_SHARE = f"{_HOLIDAYS}.worked_share"


@dataclass(frozen=True, eq=False)
class Effects:
    holidays: HolidayEffects | None = None
    covariates: CovariateEffects | None = None
    worked_days: WorkedDays | None = None

    @staticmethod
    def learn(panel: Panel, task: Task, reads_covariates: bool = False) -> "Effects":
        holidays = HolidayEffects.learn(panel, task) if panel.holidays else None
        worked = WorkedDays.learn(panel, holidays.without(panel, task.horizon), task) if holidays else None
        of_calendar = Effects(holidays, worked_days=worked)
        if not task.covariate_effects:
            return of_calendar
        covariates = CovariateEffects.learn(of_calendar.without(panel, task.horizon), task)
        return Effects(
            holidays, covariates.beside_the_season if covariates and reads_covariates else covariates, worked
        )

    def without(self, panel: Panel, horizon: int) -> Panel:
        if self.holidays and panel.holidays:
            plain = self.holidays.without(panel, horizon)
            panel = self.worked_days.without(panel, plain) if self.worked_days else plain
        return self.covariates.without(panel) if self.covariates else panel

    def added(self, forecast: Forecast, panel: Panel, origins: np.ndarray) -> Forecast:
        """To a forecast from `without(panel)`."""
        if self.worked_days and panel.holidays:  # first, so that it takes over no other day's promotion
            plain = partial(self.without, panel, forecast.mean.shape[1])
            forecast = self.worked_days.added(forecast, panel, plain, origins)
        if self.covariates:
            forecast = self.covariates.added(forecast, panel, origins)
        return self.holidays.added(forecast, panel, origins) if self.holidays and panel.holidays else forecast

    def of_typical_series(self, panel: Panel) -> "Effects":
        """For other series, too young to show effects of their own."""
        holidays = self.holidays.of_typical_series(panel) if self.holidays else None
        worked = self.worked_days.of_typical_series(panel) if self.worked_days else None
        return Effects(holidays, self.covariates.of_typical_series(panel) if self.covariates else None, worked)

    def to_stored(self) -> tuple[Columns, dict[str, Any]]:
        arrays: Columns = {}
        facts = {}
        if holidays := self.holidays:
            arrays |= {f"{_HOLIDAYS}.{key}": getattr(holidays, key) for key in _HOLIDAY_ARRAYS}
            facts[_HOLIDAYS] = {
                "names": list(map(list, holidays.names)),
                "labelled_by_end": holidays.labelled_by_end,
                "as_listed": holidays.as_listed,
            }
        if self.worked_days:
            arrays[_WORKED_SHARE] = self.worked_days.share
        if self.covariates:
            arrays |= {f"{_COVARIATES}.{key}": values for key, values in asdict(self.covariates).items()}
        return arrays, facts

    @staticmethod
    def from_stored(arrays: Columns, facts: dict[str, Any]) -> "Effects":
        holidays, of_covariates = None, with_prefix(arrays, f"{_COVARIATES}.")
        if stored := facts.get(_HOLIDAYS):
            names = tuple(HolidayFeature(*name) for name in stored["names"])
            own = {key: arrays[f"{_HOLIDAYS}.{key}"] for key in _HOLIDAY_ARRAYS}
            holidays = HolidayEffects(names, stored["labelled_by_end"], as_listed=stored["as_listed"], **own)
        worked = WorkedDays(arrays[_WORKED_SHARE]) if _WORKED_SHARE in arrays else None
        return Effects(holidays, CovariateEffects(**of_covariates) if of_covariates else None, worked)


NO_EFFECTS = Effects()
