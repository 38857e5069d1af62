"""model=ensemble: a weighted blend of other models, which fits and holds them all.

A study blends runs that it already has (workflows/ensemble.py), and saves the result in this model's format.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import Field, NonNegativeInt

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Rows, Task
from forecastlab.errors import Unsuitable, UserError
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
    per_series = False  # each member has its own fallback

    def content(self) -> str:
        recipes = [member.recipe for member in self.members.values()]
        return str([(recipe.content(), class_digest(type(recipe))) for recipe in recipes])

    def check(self, panel: Panel, task: Task) -> None:
        self._suitable(panel, task)

    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        if (chosen := context.chosen) is not None:
            refits = {name: self._refit(name, chosen, panel, task, context) for name in member_names(chosen)}
            return EnsembleForecaster(refits, member_weights(chosen))
        fits = {name: self._fit(name, panel, task, context) for name in self._suitable(panel, task)}
        if not task.backtested:
            return EnsembleForecaster(fits, np.full((task.horizon, len(fits)), 1 / len(fits)))
        blender = Blender(panel, task)
        samples = [
            np.mean([blender.sample(_as_scored(fit, panel, blender.origins).mean) for fit in seeds], axis=0)
            for seeds in fits.values()
        ]
        weights = blender.weights(np.stack(samples, axis=1))
        in_use = {name: fits[name] for name, used in zip(fits, weights.in_use, strict=True) if used}
        forecaster = EnsembleForecaster(in_use, weights.final[:, weights.in_use])
        forecaster.notes = weight_notes(list(fits), weights)
        if weights.held_out is not None:
            forecaster.held_out = _blended(fits, weights.held_out, panel, blender.origins)
        return forecaster

    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        fits = {}
        for name in member_names(state):
            member, own_task = self.members[name], _member_task(state, name, task)
            fits[name] = [
                Fitted.load(member.recipe, part, panel, own_task, member.context(context, seed))
                for seed, part in zip(member.seeds or [context.seed], _member_states(state, name), strict=False)
            ]
        return EnsembleForecaster(fits, member_weights(state))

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


class EnsembleForecaster(Forecaster):
    def __init__(self, members: dict[str, list[Fitted]], weights: np.ndarray) -> None:
        """Each member has a fit for each of its seeds. `weights` is [step, member]."""
        self.members, self.weights = members, weights
        forecasters = [fit.forecaster for seeds in members.values() for fit in seeds]
        self.parameters = sum(forecaster.parameters for forecaster in forecasters)
        self.compile_seconds = sum(forecaster.compile_seconds for forecaster in forecasters)
        self.splits = tuple(split for split in self.splits if all(split in each.splits for each in forecasters))
        self.notes = (EnsembleWeights(dict(zip(members, weights.mean(axis=0).tolist(), strict=True))),)
        self.state = ensemble_state(members, weights)

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        return _blended(self.members, self.weights[None], panel, origins)


def weight_notes(names: list[str], weights: Weights) -> tuple[Message, ...]:
    means = weights.final.mean(axis=0).tolist()
    note = EnsembleWeights({name: mean for name, mean, used in zip(names, means, weights.in_use, strict=True) if used})
    return (note, EnsembleUnweighted()) if weights.held_out is None else (note,)


class MemberFit(Protocol):
    """One seed's fit of a member, in memory or as a run saved it."""

    @property
    def state(self) -> State: ...

    @property
    def task(self) -> Task: ...


def ensemble_state(members: Mapping[str, Sequence[MemberFit]], weights: np.ndarray) -> State:
    """All members' states as one. The arrays of a member's fit get the prefix `MEMBER.FIT.`, both counted from 0."""
    arrays, facts = {"weights": weights}, {}
    for index, (name, fits) in enumerate(members.items()):
        own_task = {key: getattr(fits[0].task, key) for key in ("lookback", "season", "clip")}
        facts[name] = {"task": own_task, "fits": [fit.state.facts for fit in fits]}
        for place, fit in enumerate(fits):
            arrays |= {f"{index}.{place}.{key}": values for key, values in fit.state.arrays.items()}
    return State(arrays, {"members": facts})


def member_names(state: State) -> list[str]:
    return list(state.facts["members"])


def member_weights(state: State) -> np.ndarray:
    """[step, member]"""
    return state.arrays["weights"]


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


def _blended(members: dict[str, list[Fitted]], weights: np.ndarray, panel: Panel, origins: np.ndarray) -> Forecast:
    """By weights [origin or 1, step, member]. A member's seeds share its weight."""
    blend = WeightedSum()
    for index, seeds in enumerate(members.values()):
        if weights[..., index].any():
            for fit in seeds:
                blend.add(_as_scored(fit, panel, origins), weights[..., index] / len(seeds), fit.fallback)
    return blend.total()
