"""A forecaster under the rules that hold for every model: effects, a fallback, checked shapes, finite values."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.screening.guard import guarded, hindsight
from forecastlab.data.screening.level_shifts import LevelShifts, level_shifts
from forecastlab.data.screening.zeros import gone_to_zero
from forecastlab.data.task import Task
from forecastlab.errors import Diverged, UserError
from forecastlab.features.effects import NO_EFFECTS, STORED_NAMES, Effects
from forecastlab.models.base import Context, Forecaster, Model, State
from forecastlab.models.late_series import with_gaps_bridged
from forecastlab.models.local.baselines import SeasonalNaive
from forecastlab.models.renewal import Renewal

_RENEWAL = "_renewal"


class _Recipe(NamedTuple):
    model: Model
    context: Context


@dataclass(frozen=True, eq=False)
class Fitted:
    forecaster: Forecaster
    task: Task
    fallback: np.ndarray  # [series]: true where seasonal_naive forecasts instead
    effects: Effects
    recipe: _Recipe
    renewal: Renewal | None = None

    @staticmethod
    def fit(model: Model, panel: Panel, task: Task, context: Context, effects: Effects | None = None) -> "Fitted":
        """The `effects` are learnt from the panel, unless they are given."""
        inputs = guarded(panel, task, task.train_end)
        if model.traits.adjusted and (shifts := _shifts_at_end(inputs, task, task.train_end)):
            inputs = shifts.undone(inputs)
        if not model.traits.adjusted:
            effects = NO_EFFECTS
        elif effects is None:
            effects = Effects.learn(inputs, task, reads_covariates=_reads_windows(model))
            if task.rolling and not (model.traits.baseline or model.traits.pretrained):
                effects = effects.with_yearly_cycle(inputs, task)
        adjusted = task.visible(effects.without(inputs, task.horizon))
        if effects.local_time:
            adjusted = effects.local_time.for_training(adjusted, task)
        forecaster = model.fit(adjusted, task, context)
        fallback = np.isnan(task.training_rows(panel)).all(axis=0) & model.traits.per_series
        if forecaster.unfitted is not None:
            fallback |= forecaster.unfitted
        return Fitted(forecaster, task, fallback, effects, _Recipe(model, context), Renewal.of(model, panel, task))

    @staticmethod
    def refit(model: Model, state: State, panel: Panel, task: Task, context: Context) -> "Fitted":
        """Fit again, with what the fit that left `state` chose on validation."""
        return Fitted.fit(model, panel, task, replace(context, chosen=Fitted.unpack(state)[0]))

    @staticmethod
    def load(model: Model, state: State, panel: Panel, task: Task, context: Context) -> "Fitted":
        own, fallback = Fitted.unpack(state)
        effects = Effects.from_stored(state.arrays, state.facts)
        renewal = Renewal(*state.arrays[_RENEWAL].tolist()) if _RENEWAL in state.arrays else None
        return Fitted(model.load(own, panel, task, context), task, fallback, effects, _Recipe(model, context), renewal)

    @staticmethod
    def pack(own: State, fallback: np.ndarray, effects: Effects = NO_EFFECTS) -> State:
        arrays, facts = effects.to_stored()
        return State(own.arrays | arrays | {"_fallback": fallback}, own.facts | facts)

    @staticmethod
    def unpack(state: State) -> tuple[State, np.ndarray]:
        """The forecaster's own state and the fallback, from `Fitted.state`."""
        arrays = {key: values for key, values in state.arrays.items() if not key.startswith((*STORED_NAMES, _RENEWAL))}
        fallback = arrays.pop("_fallback")
        return State(arrays, {key: value for key, value in state.facts.items() if key not in STORED_NAMES}), fallback

    @property
    def state(self) -> State:
        state = Fitted.pack(self.forecaster.state, self.fallback, self.effects)
        return replace(state, arrays=state.arrays | {_RENEWAL: np.array(self.renewal)}) if self.renewal else state

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        if self.renewal is None:
            return self._forecast(panel, origins)
        cutoffs = self.renewal.cutoffs(panel, origins)
        fits = {cutoff: self._renewed(panel, cutoff) if cutoff else self for cutoff in np.unique(cutoffs).tolist()}
        return Forecast.joined([fit._forecast(panel, origins[cutoffs == cutoff]) for cutoff, fit in fits.items()])

    def _renewed(self, panel: Panel, rows: int) -> "Fitted":
        model, context = self.recipe
        return Fitted.refit(model, self.state, panel, self.task.on_all_rows(rows), context)

    def _forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        task = self.task
        history = guarded(panel, task, hindsight(panel, task, origins))
        if shifts := self.recipe.model.traits.adjusted and _shifts_at_end(history, task, origins[-1]):
            history = shifts.undone(history)
        inputs = self.effects.without(history, task.horizon)
        if local_time := self.effects.local_time:
            made = local_time.forecast(self._of_forecaster, inputs, origins, task.horizon)
        else:
            made = self._of_forecaster(inputs, origins)
        made = self.effects.added(made, history, origins)
        if shifts:
            made = made.rescaled(shifts.factors_at(origins), 0.0)
        return _zero_where_gone(made, history, task, origins) if task.guard else made

    def _of_forecaster(self, inputs: Panel, origins: np.ndarray) -> Forecast:
        if _reads_windows(self.recipe.model) and origins[-1] >= inputs.rows:
            inputs = with_gaps_bridged(inputs, self.task)
        return checked(self.forecaster.forecast(inputs, origins), inputs, self.task, origins, self.fallback)

    def backtest(self, panel: Panel, split: str) -> Forecast:
        """The forecasts that a split is scored on."""
        origins, held_out = self.task.origins(panel, split), self.forecaster.held_out
        if split == "validation" and held_out is not None:
            return checked(held_out, panel, self.task, origins, self.fallback)
        return self.forecast(panel, origins)


def _shifts_at_end(panel: Panel, task: Task, rows: int) -> LevelShifts | None:
    """Only for a fit or a forecast that reads all rows. In a backtest the blend's weights must find the way."""
    return level_shifts(panel, task.season, task.horizon) if task.guard and rows >= panel.rows else None


def _reads_windows(model: Model) -> bool:
    """A model that is no baseline and no model of single series reads a window of the target and the covariates."""
    return model.traits.looks_ahead and not (model.traits.baseline or model.traits.needs_covariate_effects)


def _zero_where_gone(forecast: Forecast, panel: Panel, task: Task, origins: np.ndarray) -> Forecast:
    gone = gone_to_zero(panel, task.season, origins)[:, None]
    if not gone.any():
        return forecast
    zeroed = forecast.rescaled(~gone, 0.0)
    if zeroed.quantiles is None:
        return zeroed
    return replace(zeroed, quantiles=np.where(gone[..., None], np.nan, zeroed.quantiles))


def checked(made: Forecast, panel: Panel, task: Task, origins: np.ndarray, fallback: np.ndarray) -> Forecast:
    """With the fallback put in: NaN where a series has no past yet, finite elsewhere, and quantiles in order."""
    shape = (len(origins), task.horizon, panel.series)
    _check_shape(made.mean, shape, "[origin, step, series]")
    mean, quantiles = np.require(made.mean, np.float64, "W"), made.quantiles
    if quantiles is not None:
        _check_shape(quantiles, (*shape, len(made.levels or task.quantiles)), "[origin, step, series, level]")
        quantiles = np.sort(quantiles, axis=-1)
    if fallback.any():
        naive = SeasonalNaive().predict(State(), panel, task, origins).mean
        mean[..., fallback] = naive[..., fallback]
    not_started = (panel.first_observed >= origins[:, None])[:, None]
    finite = np.isfinite(mean)
    if quantiles is not None:
        # A cell whose quantiles are all NaN asks for calibrated ones.
        finite &= np.isfinite(quantiles).all(axis=-1) | np.isnan(quantiles[..., 0]) | fallback
        np.copyto(quantiles, np.nan, where=(not_started | fallback)[..., None])  # left to calibration
    if not (finite | not_started).all():
        raise Diverged("The model's forecasts are not finite numbers.", "Lower optimizer.lr, or try another model.")
    np.copyto(mean, np.nan, where=not_started)
    return replace(made, mean=mean, quantiles=quantiles)


def _check_shape(values: np.ndarray, shape: tuple[int, ...], axes: str) -> None:
    if values.shape != shape:
        raise UserError(f"The model gave forecasts of shape {values.shape}.", f"They must be {axes}, here {shape}.")
