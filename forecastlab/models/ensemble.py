"""model=ensemble: a weighted blend of other models, which fits and holds them all.

A study blends runs that it already has (workflows/ensemble.py), and saves the result in this model's format.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import compress
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
from pydantic import Field, NonNegativeInt

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Rows, Task
from forecastlab.errors import Unsuitable, UserError
from forecastlab.evaluation.adaptive_blend import AdaptiveBlender, AdaptiveWeights, BlendEvidence, finished_blend
from forecastlab.evaluation.blending import Blender, WeightedSum, Weights
from forecastlab.messages.base import Message
from forecastlab.messages.models import EnsembleUnweighted, EnsembleWeights
from forecastlab.models.base import Context, Forecaster, Model, State, build_model
from forecastlab.models.fitted import Fitted
from forecastlab.support.code_digest import class_digest
from forecastlab.support.settings import Group, OptimizerSettings, TrainerSettings


@dataclass(frozen=True)
class Member(Group):
    """One setting. What it leaves out is the ensemble's own."""

    model: dict[str, Any]
    lookback: Rows | None = None  # None: the model's choice
    seeds: tuple[NonNegativeInt, ...] = ()
    trainer: TrainerSettings | None = None
    optimizer: OptimizerSettings | None = None

    @property
    def recipe(self) -> Model:
        return build_model({"model": self.model})

    def task(self, panel: Panel, task: Task) -> Task:
        return replace(task, lookback=self.lookback or self.recipe.lookback(panel, task))

    def context(self, shared: Context, seed: int) -> Context:
        trainer, optimizer = self.trainer or shared.trainer, self.optimizer or shared.optimizer
        return replace(shared, seed=seed, trainer=trainer, optimizer=optimizer, chosen=None, checkpoint=None)


@dataclass(frozen=True)
class Ensemble(Model):
    members: Annotated[dict[str, Member], Field(min_length=1)] = field(default_factory=dict)

    trained = on_device = True
    per_series = adjusted = False  # each member has its own fallback, and its own holidays

    def content(self) -> str:
        recipes = [member.recipe for member in self.members.values()]
        return str([(recipe.content(), class_digest(type(recipe))) for recipe in recipes])

    def check(self, panel: Panel, task: Task) -> None:
        self._suitable(panel, task)

    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        if (chosen := context.chosen) is not None:
            return self._fit_again(chosen, panel, task, context)
        fits = {name: self._fit(name, panel, task, context) for name in self._suitable(panel, task)}
        if not task.backtested:
            return EnsembleForecaster(fits, np.full((task.horizon, len(fits)), 1 / len(fits)), task)
        if task.rolling:
            prior = prior_weights([self.members[name].recipe.baseline for name in fits])
            return RollingEnsembleForecaster(fits, task, prior, task.backtest_origins(panel) + panel.clock.first_step)
        blender = Blender(panel, task)
        samples = [
            np.mean([blender.sample(_as_scored(fit, panel, blender.origins).mean) for fit in seeds], axis=0)
            for seeds in fits.values()
        ]
        weights = blender.weights(np.stack(samples, axis=1))
        in_use = {name: fits[name] for name, used in zip(fits, weights.in_use, strict=True) if used}
        forecaster = EnsembleForecaster(in_use, weights.final[:, weights.in_use], task)
        forecaster.notes = weight_notes(list(fits), weights)
        if weights.held_out is not None:
            forecaster.held_out = _blended(fits, same_for_all_series(weights.held_out), panel, task, blender.origins)
        return forecaster

    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        fits = {}
        for name in member_names(state):
            member, own_task = self.members[name], _member_task(state, name, task)
            fits[name] = [
                Fitted.load(member.recipe, part, panel, own_task, member.context(context, seed))
                for seed, part in zip(member.seeds or [context.seed], _member_states(state, name), strict=False)
            ]
        if "prior" in state.arrays:
            return RollingEnsembleForecaster(fits, task, state.arrays["prior"], state.arrays["origin_steps"])
        return EnsembleForecaster(fits, saved_blend(state), task)

    def _fit_again(self, chosen: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        """With the weights that the earlier fit has reached by the end of the training rows."""
        names = member_names(chosen)
        if "prior" in chosen.arrays:
            earlier = self.load(chosen, panel, replace(task, **chosen.facts["periods"]), context)
            assert isinstance(earlier, RollingEnsembleForecaster)
            evidence = earlier.evidence_at(panel, np.array([task.train_end]))
            in_use = evidence.weights(task).in_use
            names = list(compress(names, in_use))
            blend: Blend = LearningBlend(evidence.of_members(in_use), task.train_end + panel.clock.first_step)
        else:
            blend = saved_blend(chosen)
        refits = {name: self._refit(name, chosen, panel, task, context) for name in names}
        return EnsembleForecaster(refits, blend, task)

    def _suitable(self, panel: Panel, task: Task) -> list[str]:
        names, reasons = [], []
        for name, member in self.members.items():
            if not member.recipe.looks_ahead:
                raise UserError(f"{name} makes no forecasts of its own.", f"Remove it with ~model.members.{name}.")
            try:
                member.recipe.check(panel, member.task(panel, task))
                names.append(name)
            except Unsuitable as reason:
                reasons.append(reason)
        if not names:
            raise reasons[0]
        return names

    def _fit(self, name: str, panel: Panel, task: Task, context: Context) -> list[Fitted]:
        member = self.members[name]
        seeds = member.seeds or (context.seed,)
        if member.recipe.deterministic:
            seeds = seeds[:1]
        own_task = member.task(panel, task)
        return [Fitted.fit(member.recipe, panel, own_task, member.context(context, seed)) for seed in seeds]

    def _refit(self, name: str, chosen: State, panel: Panel, task: Task, context: Context) -> list[Fitted]:
        member, own_task = self.members[name], _member_task(chosen, name, task)
        return [
            Fitted.refit(member.recipe, part, panel, own_task, member.context(context, seed))
            for seed, part in zip(member.seeds or [context.seed], _member_states(chosen, name), strict=False)
        ]


class _OfMembers(Forecaster):
    def __init__(self, members: dict[str, list[Fitted]], task: Task) -> None:
        """Each member has a fit for each of its seeds."""
        self.members, self.task = members, task
        forecasters = [fit.forecaster for seeds in members.values() for fit in seeds]
        self.parameters = sum(forecaster.parameters for forecaster in forecasters)
        self.compile_seconds = sum(forecaster.compile_seconds for forecaster in forecasters)
        self.splits = tuple(split for split in self.splits if all(split in each.splits for each in forecasters))


@dataclass(frozen=True, eq=False)
class LearningBlend:
    """A rolling backtest's blend as of its last row. On newer data it goes on learning."""

    evidence: BlendEvidence
    end_step: int  # of the clock, since newer data may start at another row


Blend = np.ndarray | LearningBlend  # the array: fixed weights [step, member]


def last_weights(blend: Blend, task: Task) -> AdaptiveWeights:
    return blend.evidence.weights(task) if isinstance(blend, LearningBlend) else same_for_all_series(blend[None])


class EnsembleForecaster(_OfMembers):
    """A learning blend takes in its members' errors at the earlier origins of each call, if they lie past its end."""

    def __init__(self, members: dict[str, list[Fitted]], blend: Blend, task: Task) -> None:
        super().__init__(members, task)
        self.blend, self.notes = blend, (share_note(list(members), last_weights(blend, task)),)
        self.state = ensemble_state(members, blend_arrays(blend))

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        blend, task = self.blend, self.task
        if not isinstance(blend, LearningBlend) or origins[0] + panel.clock.first_step < blend.end_step:
            return _blended(self.members, last_weights(blend, task), panel, task, origins)
        forecasts = [[_as_scored(fit, panel, origins) for fit in seeds] for seeds in self.members.values()]
        blender = AdaptiveBlender(panel, task, origins, origins)
        for seeds, fits in zip(forecasts, self.members.values(), strict=True):
            blender.add(np.mean([forecast.mean for forecast in seeds], axis=0), fits[0].forecaster.pretrained)
        weights = blender.added_to(blend.evidence, blend.end_step - panel.clock.first_step).weights(task)
        return weighted_blend(forecasts, list(map(len, forecasts)), weights, panel, task, origins)


class RollingEnsembleForecaster(_OfMembers):
    """Its weights at an origin come from the members' errors before it, at the origins of a rolling backtest."""

    def __init__(
        self, members: dict[str, list[Fitted]], task: Task, prior: np.ndarray, origin_steps: np.ndarray
    ) -> None:
        """`origin_steps` are those origins as steps of the clock, since newer data may start at another row."""
        super().__init__(members, task)
        self.prior, self.origin_steps = prior, origin_steps
        self.splits = tuple(split for split in self.splits if split != "train")
        state = ensemble_state(members, {"prior": prior, "origin_steps": origin_steps})
        periods = {key: getattr(task, key) for key in ("train_end", "validation_end", "test_end")}
        self.state = State(state.arrays, state.facts | {"periods": periods})

    def evidence_at(self, panel: Panel, rows: np.ndarray) -> BlendEvidence:
        origins = self.origin_steps - panel.clock.first_step
        origins = origins[(origins > 0) & (origins < panel.rows)]
        if not len(origins):  # newer data that holds none of the backtest
            origins = np.array([panel.rows])
        blender = AdaptiveBlender(panel, self.task, origins, rows)
        for seeds in self.members.values():
            mean = np.mean([_as_scored(fit, panel, origins).mean for fit in seeds], axis=0)
            blender.add(mean, seeds[0].forecaster.pretrained)
        return blender.evidence(self.prior)

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        return _blended(self.members, self.evidence_at(panel, origins).weights(self.task), panel, self.task, origins)


class WeightedFit(NamedTuple):
    name: str
    model: Model
    fitted: Fitted
    weight: float


def weighted_fits(name: str, model: Model, fitted: Fitted) -> list[WeightedFit]:
    """An ensemble's members, each by its first seed and with its last weight over all series; or else the model."""
    blend = fitted.forecaster
    if not (isinstance(model, Ensemble) and isinstance(blend, EnsembleForecaster | RollingEnsembleForecaster)):
        return [WeightedFit(name, model, fitted, 1.0)]
    if isinstance(blend, EnsembleForecaster):
        weights = last_weights(blend.blend, blend.task).shares()[-1].mean(axis=0)
    else:
        weights = blend.prior
    pairs = zip(blend.members.items(), weights / weights.sum(), strict=True)
    return [WeightedFit(own, model.members[own].recipe, fits[0], weight) for (own, fits), weight in pairs if weight]


def prior_weights(baselines: list[bool]) -> np.ndarray:
    """[member]: before any error is known, the models count equally, and the baselines only if they are alone."""
    is_model = ~np.array(baselines)
    return is_model.astype(float) if is_model.any() else np.ones(len(baselines))


def same_for_all_series(by_step: np.ndarray) -> AdaptiveWeights:
    """From weights [origin or 1, step, member]."""
    return AdaptiveWeights(by_step, np.ones((len(by_step), 1, by_step.shape[-1])))


def share_note(names: list[str], weights: AdaptiveWeights) -> Message:
    """The members' weights at the last origin, averaged over steps and series."""
    shares = weights.shares()[-1].mean(axis=0).tolist()
    return EnsembleWeights({name: share for name, share in zip(names, shares, strict=True) if share})


def weight_notes(names: list[str], weights: Weights) -> tuple[Message, ...]:
    note = share_note(names, same_for_all_series(weights.final[None]))
    return (note, EnsembleUnweighted()) if weights.held_out is None else (note,)


class MemberFit(Protocol):
    """One seed's fit of a member, in memory or as a run saved it."""

    @property
    def state(self) -> State: ...

    @property
    def task(self) -> Task: ...


def ensemble_state(members: Mapping[str, Sequence[MemberFit]], own_arrays: Columns) -> State:
    """All members' states as one. The arrays of a member's fit get the prefix `MEMBER.FIT.`, both counted from 0."""
    arrays, facts = dict(own_arrays), {}
    for index, (name, fits) in enumerate(members.items()):
        own_task = {key: getattr(fits[0].task, key) for key in ("lookback", "season", "clip", "guard")}
        facts[name] = {"task": own_task, "fits": [fit.state.facts for fit in fits]}
        for place, fit in enumerate(fits):
            arrays |= {f"{index}.{place}.{key}": values for key, values in fit.state.arrays.items()}
    return State(arrays, {"members": facts})


def member_names(state: State) -> list[str]:
    return list(state.facts["members"])


def blend_arrays(blend: Blend) -> Columns:
    """For the state."""
    if isinstance(blend, LearningBlend):
        return vars(blend.evidence) | {"end_step": np.array([blend.end_step])}
    return {"weights": blend}


def saved_blend(state: State) -> Blend:
    arrays = state.arrays
    if "weights" in arrays:
        return arrays["weights"]
    evidence = BlendEvidence(*(arrays[part.name] for part in fields(BlendEvidence)))
    return LearningBlend(evidence, int(arrays["end_step"][0]))


def _member_task(state: State, name: str, task: Task) -> Task:
    return replace(task, **state.facts["members"][name]["task"])


def _member_states(state: State, name: str) -> list[State]:
    index, states = member_names(state).index(name), []
    for place, facts in enumerate(state.facts["members"][name]["fits"]):
        prefix = f"{index}.{place}."
        arrays = {key.removeprefix(prefix): values for key, values in state.arrays.items() if key.startswith(prefix)}
        states.append(State(arrays, facts))
    return states


def _as_scored(fit: Fitted, panel: Panel, origins: np.ndarray) -> Forecast:
    forecast = fit.forecast(panel, origins)
    return forecast.clipped(panel, origins) if fit.task.clip else forecast


def _blended(
    members: dict[str, list[Fitted]], weights: AdaptiveWeights, panel: Panel, task: Task, origins: np.ndarray
) -> Forecast:
    forecasts = ((_as_scored(fit, panel, origins) for fit in seeds) for seeds in members.values())
    return weighted_blend(forecasts, [len(seeds) for seeds in members.values()], weights, panel, task, origins)


def weighted_blend(
    forecasts: Iterable[Iterable[Forecast]],
    seeds: list[int],
    weights: AdaptiveWeights,
    panel: Panel,
    task: Task,
    origins: np.ndarray,
) -> Forecast:
    """`forecasts` has each member's, one for each of its `seeds`. Those of a member without weight are not read."""
    total = WeightedSum()
    for of_member, count, weight in zip(forecasts, seeds, weights.by_member(), strict=True):
        if weight.any():
            for forecast in of_member:
                total.add(forecast, weight / count)
    blend = total.total(task)
    return finished_blend(blend, panel, task, origins) if task.rolling else blend
