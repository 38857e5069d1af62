"""Take the effect of the known-future covariates out of the history that a model sees, and put it into its forecast."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forecastlab.data.caching import derived_panel, per_panel
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.features.adjusting import taken_out, with_target
from forecastlab.features.covariate_regression import is_seasonal, regress, transformed, usual_values

_MOST_EXPONENT = 4.0


@dataclass(frozen=True, eq=False)
class CovariateEffects:
    """A regression on the covariates' distances from their usual values. It multiplies a series, or shifts it."""

    logged: np.ndarray  # [covariate]: its logarithm is taken, so that its slope is an elasticity
    seasonal: np.ndarray  # [covariate]: it repeats with the season, as a temperature does by the hour
    # Each [covariate, series].
    usual: np.ndarray
    reach: np.ndarray  # the furthest distance from the usual that counts
    slopes: np.ndarray
    # Each [series].
    unit: np.ndarray  # of a shift; 0 where it is multiplied
    counts: np.ndarray  # its values are whole numbers, and stay so

    @staticmethod
    def learn(panel: Panel, task: Task) -> "CovariateEffects | None":
        """None where no covariate is shown to matter."""
        return _learn(panel, task.train_start, task.train_end, task.season) if panel.future else None

    @cached_property
    def beside_the_season(self) -> "CovariateEffects | None":
        """For a model that reads the covariates, which tells a seasonal one from the season better by itself."""
        slopes = self.slopes * ~self.seasonal[:, None]
        return replace(self, slopes=slopes) if slopes.any() else None

    def without(self, panel: Panel) -> Panel:
        """The panel's target as it would have been at the usual covariates, which a model may still read."""
        return _without(panel, self)

    def added(self, forecast: Forecast, panel: Panel, origins: np.ndarray) -> Forecast:
        """To a forecast from `without(panel)`."""
        return forecast.rescaled(*self.at(panel, origins[:, None] + np.arange(forecast.mean.shape[1])))

    def at(self, panel: Panel, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The factor and the shift, each [..., series], at rows [...]. A covariate without a value has no effect."""
        effect = np.zeros((*rows.shape, panel.series))
        for index, column in enumerate(panel.future.values()):
            if self.slopes[index].any():
                values = np.where((rows < len(column))[..., None], column[rows.clip(max=len(column) - 1)], np.nan)
                effect += self.slopes[index] * self.distance(index, values)
        factor = np.exp(effect.clip(-_MOST_EXPONENT, _MOST_EXPONENT))
        return np.where(self.unit > 0, 1.0, factor), self.unit * effect

    def distance(self, index: int, values: np.ndarray) -> np.ndarray:
        """Of one covariate's values [..., series] from the usual."""
        distance = transformed(values, self.logged[index]) - self.usual[index]
        return np.nan_to_num(distance).clip(-self.reach[index], self.reach[index])

    def of_typical_series(self, panel: Panel) -> "CovariateEffects":
        """For other series, too young to show effects of their own."""
        typical = self._typical(usual_values(panel, self.logged, slice(0, panel.rows)))
        return replace(typical, counts=panel.first_fractional >= panel.rows)

    def of_launches(self, usual: np.ndarray, coming: Columns) -> tuple[np.ndarray, np.ndarray]:
        """The factor and the shift [step, launch] of its `coming` values, where those [covariate, launch] are usual."""
        steps, launches = next(iter(coming.values())).shape
        panel = Panel(np.zeros((0, launches)), ("",) * launches, future=coming)
        return self._typical(usual).at(panel, np.arange(steps))

    def _typical(self, usual: np.ndarray) -> "CovariateEffects":
        """The median effect, for series with those usual values. A factor carries over best to another size."""
        like = self.unit == 0 if (self.unit == 0).any() else self.unit > 0
        slopes = self.slopes * np.where(self.unit > 0, self.unit, 1)
        slopes, reach = (np.median(each[:, like], axis=1, keepdims=True) for each in (slopes, self.reach))
        ones = np.ones(usual.shape[1])
        return replace(
            self, usual=usual, reach=reach * ones, slopes=slopes * ones, unit=ones * self.unit.all(), counts=ones == 0
        )


@derived_panel
def _without(panel: Panel, effects: CovariateEffects) -> Panel:
    return with_target(panel, lambda rows, values: taken_out(values, *effects.at(panel, rows)), effects.counts)


@per_panel
def _learn(panel: Panel, start: int, end: int, season: int) -> CovariateEffects | None:
    fit = regress(panel, start, end, season)
    if fit is None:
        return None
    seasonal = np.array([is_seasonal(column[start:end], season) for column in panel.future.values()])
    return CovariateEffects(**fit._asdict(), seasonal=seasonal, counts=panel.first_fractional >= end)
