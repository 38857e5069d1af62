"""What is taken out of the history that a model sees and put into its forecast: the calendar, and covariates."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from forecastlab.data.caching import per_panel
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel, with_prefix
from forecastlab.data.task import Task
from forecastlab.data.time.month_positions import MonthPosition
from forecastlab.features.covariate_effects import CovariateEffects
from forecastlab.features.holiday_effects import HolidayEffects
from forecastlab.features.holiday_workdays import WorkedDays
from forecastlab.features.holidays import HolidayFeature
from forecastlab.features.local_time import LocalTime
from forecastlab.features.month_effects import MonthEffects
from forecastlab.features.yearly_effects import YearlyEffects

# Of a fact, and the start of some arrays' names.
STORED_NAMES = ("_holidays", "_covariates", "_month", "_local_time", "_year")
_HOLIDAYS, _COVARIATES, _MONTH, _LOCAL_TIME, _YEAR = STORED_NAMES
_HOLIDAY_ARRAYS = ("effects", "cushion", "unit", "counts")
_WORKED_SHARE = f"{_HOLIDAYS}.worked_share"


@dataclass(frozen=True, eq=False)
class Effects:
    """The days of the month go first, then holidays, covariates and the yearly cycle. The rest is in local time."""

    holidays: HolidayEffects | None = None
    covariates: CovariateEffects | None = None
    worked_days: WorkedDays | None = None
    month: MonthEffects | None = None
    local_time: LocalTime | None = None
    year: YearlyEffects | None = None

    @staticmethod
    def learn(panel: Panel, task: Task, reads_covariates: bool = False) -> "Effects":
        month = _month_effects(panel, task.train_start, task.train_end, task.season)
        if month:
            panel = month.without(panel)
        holidays = HolidayEffects.learn(panel, task) if panel.holidays else None
        worked = WorkedDays.learn(panel, holidays.without(panel, task.horizon), task) if holidays else None
        effects = Effects(holidays, None, worked, month, LocalTime.learn(panel, task))
        if not task.covariate_effects:
            return effects
        covariates = CovariateEffects.learn(Effects(holidays, None, worked).without(panel, task.horizon), task)
        return replace(
            effects, covariates=covariates.beside_the_season if covariates and reads_covariates else covariates
        )

    def with_yearly_cycle(self, panel: Panel, task: Task) -> "Effects":
        return replace(self, year=_yearly_effects(panel, replace(task, lookback=1)))

    def without(self, panel: Panel, horizon: int) -> Panel:
        if self.month:
            panel = self.month.without(panel)
        if self.holidays and panel.holidays:
            plain = self.holidays.without(panel, horizon)
            panel = self.worked_days.without(panel, plain) if self.worked_days else plain
        if self.covariates:
            panel = self.covariates.without(panel)
        return self.year.without(panel) if self.year else panel

    def added(self, forecast: Forecast, panel: Panel, origins: np.ndarray) -> Forecast:
        """To a forecast from `without(panel)`."""
        if self.worked_days and panel.holidays:  # first, so that it takes over no other day's promotion
            plain = partial(self.without, panel, forecast.mean.shape[1])
            forecast = self.worked_days.added(forecast, panel, plain, origins)
        if self.year:
            forecast = self.year.added(forecast, panel, origins)
        if self.covariates:
            forecast = self.covariates.added(forecast, panel, origins)
        if self.holidays and panel.holidays:
            forecast = self.holidays.added(forecast, self.month.without(panel) if self.month else panel, origins)
        return self.month.added(forecast, panel, origins) if self.month else forecast

    def of_typical_series(self, panel: Panel) -> "Effects":
        """For other series, too young to show effects of their own."""
        return Effects(
            self.holidays.of_typical_series(panel) if self.holidays else None,
            self.covariates.of_typical_series(panel) if self.covariates else None,
            self.worked_days.of_typical_series(panel) if self.worked_days else None,
            self.month.of_typical_series(panel) if self.month else None,
            self.local_time.of_new_series(panel) if self.local_time else None,
            self.year.of_typical_series(panel) if self.year else None,
        )

    def to_stored(self) -> tuple[Columns, dict[str, Any]]:
        arrays: Columns = {}
        facts: dict[str, Any] = {}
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
        if self.month:
            arrays |= {f"{_MONTH}.{key}": values for key, values in vars(self.month).items() if key != "positions"}
            facts[_MONTH] = list(map(list, self.month.positions))
        if self.local_time:
            arrays |= {f"{_LOCAL_TIME}.{key}": values for key, values in vars(self.local_time).items()}
        if self.year:
            arrays |= {f"{_YEAR}.{key}": values for key, values in vars(self.year).items()}
        return arrays, facts

    @staticmethod
    def from_stored(arrays: Columns, facts: dict[str, Any]) -> "Effects":
        holidays, of_covariates = None, with_prefix(arrays, f"{_COVARIATES}.")
        if stored := facts.get(_HOLIDAYS):
            names = tuple(HolidayFeature(*name) for name in stored["names"])
            own = {key: arrays[f"{_HOLIDAYS}.{key}"] for key in _HOLIDAY_ARRAYS}
            holidays = HolidayEffects(names, stored["labelled_by_end"], as_listed=stored["as_listed"], **own)
        positions = tuple(MonthPosition(*position) for position in facts.get(_MONTH, ()))
        of_local_time, of_year = (with_prefix(arrays, f"{name}.") for name in (_LOCAL_TIME, _YEAR))
        return Effects(
            holidays,
            CovariateEffects(**of_covariates) if of_covariates else None,
            WorkedDays(arrays[_WORKED_SHARE]) if _WORKED_SHARE in arrays else None,
            MonthEffects(positions, **with_prefix(arrays, f"{_MONTH}.")) if positions else None,
            LocalTime(**of_local_time) if of_local_time else None,
            YearlyEffects(**of_year) if of_year else None,
        )


@per_panel
def _month_effects(panel: Panel, start: int, end: int, season: int) -> MonthEffects | None:
    """What a known-future column explains, such as an offer on each first of the month, is left to that column."""
    if not MonthEffects.can_show(panel.clock, end - start):
        return None
    task = Task(1, 1, season, train_end=end, validation_end=end, test_end=end, train_start=start)
    if covariates := CovariateEffects.learn(panel, task):
        panel = covariates.without(panel)
    return MonthEffects.learn(panel, start, end)


@per_panel
def _yearly_effects(panel: Panel, task: Task) -> YearlyEffects | None:
    """What holidays and covariates explain, such as the weather's part of the cycle, is left to them."""
    if not YearlyEffects.can_show(panel.clock, task.train_end - task.train_start):
        return None
    rest = Effects.learn(panel, task).without(panel, task.horizon)
    return YearlyEffects.learn(rest, task.train_start, task.train_end)


NO_EFFECTS = Effects()
