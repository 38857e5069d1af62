"""A forecaster under the rules that hold for every model: effects, a fallback, checked shapes, finite values."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel, with_prefix
from forecastlab.data.screening.guard import guarded, hindsight
from forecastlab.data.screening.level_shifts import LevelShifts, level_shifts
from forecastlab.data.screening.zeros import gone_to_zero
from forecastlab.data.task import Task
from forecastlab.errors import Diverged, Unsuitable, UserError
from forecastlab.features.effects import NO_EFFECTS, STORED_NAMES, Effects
from forecastlab.models.base import Context, Forecaster, Model, State
from forecastlab.models.late_series import with_gaps_bridged
from forecastlab.models.local.baselines import SeasonalNaive
from forecastlab.models.long_series import long_panel, long_task, positions_of, with_long_series
from forecastlab.models.renewal import Renewal

_LONG, _RENEWAL = "_long_series", "_renewal"  # a fact or an array, or the start of some arrays' names
_NOT_THE_MODELS = (*STORED_NAMES, _LONG, _RENEWAL)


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
    long: "_LongFit | None" = None  # of a ragged panel's long series, which it forecasts

    @staticmethod
    def fit(
        model: Model,
        panel: Panel,
        task: Task,
        context: Context,
        effects: Effects | None = None,
        earlier: State | None = None,
    ) -> "Fitted":
        """The `effects` are learnt from the panel, unless they are given. `earlier` is the state that is refitted."""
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
        renewal, long = Renewal.of(model, panel, task), _LongFit.fit(model, panel, task, context, earlier)
        return Fitted(forecaster, task, fallback, effects, _Recipe(model, context), renewal, long)

    @staticmethod
    def refit(model: Model, state: State, panel: Panel, task: Task, context: Context) -> "Fitted":
        """Fit again, with what the fit that left `state` chose on validation."""
        return Fitted.fit(model, panel, task, replace(context, chosen=Fitted.unpack(state)[0]), earlier=state)

    @staticmethod
    def load(model: Model, state: State, panel: Panel, task: Task, context: Context) -> "Fitted":
        own, fallback = Fitted.unpack(state)
        effects = Effects.from_stored(state.arrays, state.facts)
        renewal = Renewal(*state.arrays[_RENEWAL].tolist()) if _RENEWAL in state.arrays else None
        forecaster, long = model.load(own, panel, task, context), _LongFit.load(model, state, panel, task, context)
        return Fitted(forecaster, task, fallback, effects, _Recipe(model, context), renewal, long)

    @staticmethod
    def pack(own: State, fallback: np.ndarray, effects: Effects = NO_EFFECTS) -> State:
        arrays, facts = effects.to_stored()
        return State(own.arrays | arrays | {"_fallback": fallback}, own.facts | facts)

    @staticmethod
    def unpack(state: State) -> tuple[State, np.ndarray]:
        """The forecaster's own state and the fallback, from `Fitted.state`."""
        arrays = {key: values for key, values in state.arrays.items() if not key.startswith(_NOT_THE_MODELS)}
        fallback = arrays.pop("_fallback")
        return State(arrays, {key: value for key, value in state.facts.items() if key not in _NOT_THE_MODELS}), fallback

    @property
    def state(self) -> State:
        state = Fitted.pack(self.forecaster.state, self.fallback, self.effects)
        if self.renewal:
            state.arrays[_RENEWAL] = np.array(self.renewal)
        return self.long.added_to(state) if self.long else state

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
        made = _zero_where_gone(made, history, task, origins) if task.guard else made
        return self.long.put_into(made, panel, origins) if self.long else made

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


@dataclass(frozen=True, eq=False)
class _LongFit:
    """The same model, fitted on the `long_panel`."""

    ids: tuple[str, ...]
    fitted: Fitted

    @staticmethod
    def fit(model: Model, panel: Panel, task: Task, context: Context, earlier: State | None) -> "_LongFit | None":
        """An ensemble leaves this to its members."""
        if panel.early is None or not model.traits.adjusted:
            return None
        long = long_panel(panel, panel.early.ids)
        own, context = long_task(model, panel, long, task), replace(context, checkpoint=None, chosen=None)
        if earlier and _LONG in earlier.facts:
            own = replace(own, lookback=earlier.facts[_LONG]["task"]["lookback"])
            context = replace(context, chosen=Fitted.unpack(_LongFit._state_in(earlier))[0])
        try:
            model.check(long, own)
        except Unsuitable:
            return None
        return _LongFit(long.ids, Fitted.fit(model, long, own, context))

    @staticmethod
    def load(model: Model, state: State, panel: Panel, task: Task, context: Context) -> "_LongFit | None":
        if _LONG not in state.facts:
            return None
        ids, own = tuple(state.facts[_LONG]["ids"]), replace(task, **state.facts[_LONG]["task"])
        return _LongFit(ids, Fitted.load(model, _LongFit._state_in(state), long_panel(panel, ids), own, context))

    @staticmethod
    def _state_in(state: State) -> State:
        return State(with_prefix(state.arrays, f"{_LONG}."), state.facts[_LONG]["facts"])

    def added_to(self, state: State) -> State:
        own, keys = self.fitted.state, ("lookback", "train_start", "train_end", "validation_end", "test_end")
        task = {key: int(getattr(self.fitted.task, key)) for key in keys}
        return State(
            state.arrays | {f"{_LONG}.{name}": values for name, values in own.arrays.items()},
            state.facts | {_LONG: {"ids": list(self.ids), "task": task, "facts": own.facts}},
        )

    def put_into(self, forecast: Forecast, panel: Panel, origins: np.ndarray) -> Forecast:
        if ((series := positions_of(panel, self.ids)) < 0).any():  # a panel of new series
            return forecast
        long = long_panel(panel, self.ids)
        return with_long_series(forecast, self.fitted.forecast(long, origins + long.rows - panel.rows), series)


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
