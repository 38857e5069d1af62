"""A forecaster under the rules that hold for every model: a fallback, checked shapes and finite values."""

from dataclasses import dataclass

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Diverged, UserError
from forecastlab.models.base import Context, Forecaster, Model, State
from forecastlab.models.baselines import SeasonalNaive


@dataclass(frozen=True, eq=False)
class Fitted:
    forecaster: Forecaster
    task: Task
    fallback: np.ndarray  # [series]: true where seasonal_naive forecasts instead

    @staticmethod
    def fit(model: Model, panel: Panel, task: Task, context: Context) -> "Fitted":
        forecaster = model.fit(task.visible(panel), task, context)
        fallback = np.isnan(task.training_rows(panel)).all(axis=0) & model.per_series
        return Fitted(forecaster, task, fallback if forecaster.unfitted is None else fallback | forecaster.unfitted)

    @staticmethod
    def load(model: Model, state: State, panel: Panel, task: Task, context: Context) -> "Fitted":
        arrays = dict(state.arrays)
        fallback = arrays.pop("_fallback")
        return Fitted(model.load(State(arrays, state.facts), panel, task, context), task, fallback)

    @property
    def state(self) -> State:
        return State(self.forecaster.state.arrays | {"_fallback": self.fallback}, self.forecaster.state.facts)

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        """NaN where a series has no past yet; finite elsewhere, with quantiles in order."""
        made = self.forecaster.forecast(panel, origins)
        shape = (len(origins), self.task.horizon, panel.series)
        _check_shape(made.mean, shape, "[origin, step, series]")
        mean, quantiles = np.require(made.mean, np.float64, "W"), made.quantiles
        if quantiles is not None:
            _check_shape(quantiles, (*shape, len(self.task.quantiles)), "[origin, step, series, level]")
            quantiles = np.sort(quantiles, axis=-1)
        if self.fallback.any():
            naive = SeasonalNaive().predict(State(), panel, self.task, origins).mean
            mean[..., self.fallback] = naive[..., self.fallback]
        unborn = (panel.first_observed >= origins[:, None])[:, None]
        finite = np.isfinite(mean)
        if quantiles is not None:
            finite &= np.isfinite(quantiles).all(axis=-1) | self.fallback
            np.copyto(quantiles, np.nan, where=(unborn | self.fallback)[..., None])  # left to calibration
        if not (finite | unborn).all():
            raise Diverged("The model's forecasts are not finite numbers.", "Lower optimizer.lr, or try another model.")
        np.copyto(mean, np.nan, where=unborn)
        return Forecast(mean, quantiles)


def _check_shape(values: np.ndarray, shape: tuple[int, ...], axes: str) -> None:
    if values.shape != shape:
        raise UserError(f"The model gave forecasts of shape {values.shape}.", f"They must be {axes}, here {shape}.")
