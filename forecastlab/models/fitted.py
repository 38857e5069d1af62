"""A forecaster under the rules that hold for every model: a fallback, checked shapes and finite values."""

from dataclasses import dataclass, replace

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.errors import Diverged, UserError
from forecastlab.models.base import Context, Forecaster, Model, State
from forecastlab.models.local.baselines import SeasonalNaive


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
    def refit(model: Model, state: State, panel: Panel, task: Task, context: Context) -> "Fitted":
        """Fit again, with what the fit that left `state` chose on validation."""
        return Fitted.fit(model, panel, task, replace(context, chosen=Fitted.unpack(state)[0]))

    @staticmethod
    def load(model: Model, state: State, panel: Panel, task: Task, context: Context) -> "Fitted":
        own, fallback = Fitted.unpack(state)
        return Fitted(model.load(own, panel, task, context), task, fallback)

    @staticmethod
    def unpack(state: State) -> tuple[State, np.ndarray]:
        """The forecaster's own state and the fallback, from `Fitted.state`."""
        arrays = dict(state.arrays)
        fallback = arrays.pop("_fallback")
        return State(arrays, state.facts), fallback

    @property
    def state(self) -> State:
        return State(self.forecaster.state.arrays | {"_fallback": self.fallback}, self.forecaster.state.facts)

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        """NaN where a series has no past yet; finite elsewhere, with quantiles in order."""
        return self._checked(self.forecaster.forecast(panel, origins), panel, origins)

    def backtest(self, panel: Panel, split: str) -> Forecast:
        """The forecasts that a split is scored on."""
        origins, held_out = self.task.origins(panel, split), self.forecaster.held_out
        if split == "validation" and held_out is not None:
            return self._checked(held_out, panel, origins)
        return self.forecast(panel, origins)

    def _checked(self, made: Forecast, panel: Panel, origins: np.ndarray) -> Forecast:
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
            # A cell whose quantiles are all NaN asks for calibrated ones.
            finite &= np.isfinite(quantiles).all(axis=-1) | np.isnan(quantiles[..., 0]) | self.fallback
            np.copyto(quantiles, np.nan, where=(unborn | self.fallback)[..., None])  # left to calibration
        if not (finite | unborn).all():
            raise Diverged("The model's forecasts are not finite numbers.", "Lower optimizer.lr, or try another model.")
        np.copyto(mean, np.nan, where=unborn)
        return Forecast(mean, quantiles)


def _check_shape(values: np.ndarray, shape: tuple[int, ...], axes: str) -> None:
    if values.shape != shape:
        raise UserError(f"The model gave forecasts of shape {values.shape}.", f"They must be {axes}, here {shape}.")
