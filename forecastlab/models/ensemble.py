"""A weighted blend of other models, which holds them all."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Rows, Task
from forecastlab.errors import Unsuitable, UserError
from forecastlab.evaluation.blending import Blender, Weights
from forecastlab.models.base import Context, Forecaster, Model, State, build_model, own_code
from forecastlab.models.fitted import Fitted
from forecastlab.support.settings import Group, OptimizerSettings, TrainerSettings

Team = list[Fitted]  # a member's fits, one a seed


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
        return str([(member.recipe.content(), own_code(member.recipe)) for member in self.members.values()])

    def check(self, panel: Panel, task: Task) -> None:
        self._suitable(panel, task)

    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        if context.chosen is not None:
            chosen = context.chosen
            teams = {name: self._refit(name, chosen, panel, task, context) for name in chosen.facts["members"]}
            return Blend(teams, chosen.arrays["weights"])
        teams = {name: self._fit(name, panel, task, context) for name in self._suitable(panel, task)}
        if not task.backtested:
            return Blend(teams, np.full((task.horizon, len(teams)), 1 / len(teams)))
        blender = Blender(panel, task)
        samples = [
            np.mean([blender.sample(_finished(fit, panel, blender.origins).mean) for fit in team], axis=0)
            for team in teams.values()
        ]
        return self._blend(teams, blender.weights(np.stack(samples, axis=1)), panel, blender.origins)

    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        teams: dict[str, Team] = {}
        for name, facts in state.facts["members"].items():
            member, own_task = self.members[name], replace(task, **facts["task"])
            teams[name] = [
                Fitted.load(member.recipe, part, panel, own_task, member.context(context, seed))
                for seed, part in zip(member.seeds or [context.seed], _member_states(state, name), strict=False)
            ]
        return Blend(teams, state.arrays["weights"])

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

    def _fit(self, name: str, panel: Panel, task: Task, context: Context) -> Team:
        member = self.members[name]
        seeds = (member.seeds or (context.seed,))[: 1 if member.recipe.deterministic else None]
        return [Fitted.fit(member.recipe, panel, member.task(panel, task), member.context(context, s)) for s in seeds]

    def _refit(self, name: str, chosen: State, panel: Panel, task: Task, context: Context) -> Team:
        member, task = self.members[name], replace(task, **chosen.facts["members"][name]["task"])
        return [
            Fitted.refit(member.recipe, part, panel, task, member.context(context, seed))
            for seed, part in zip(member.seeds or [context.seed], _member_states(chosen, name), strict=False)
        ]

    def _blend(self, teams: dict[str, Team], weights: Weights, panel: Panel, origins: np.ndarray) -> "Blend":
        kept = weights.final.any(axis=0)
        blend = Blend({name: teams[name] for name in np.array(list(teams))[kept].tolist()}, weights.final[:, kept])
        if weights.held_out is None:
            blend.notes += ("Too few validation origins to fit weights: the best members count equally.",)
        else:
            blend.held_out = _weighted(teams.values(), weights.held_out, panel, origins)
        return blend


class Blend(Forecaster):
    def __init__(self, teams: dict[str, Team], weights: np.ndarray) -> None:
        """`weights` is [step, member]."""
        self.teams, self.weights = teams, weights
        fits = [fit for team in teams.values() for fit in team]
        self.parameters = sum(fit.forecaster.parameters for fit in fits)
        self.compile_seconds = sum(fit.forecaster.compile_seconds for fit in fits)
        self.splits = tuple(split for split in self.splits if all(split in fit.forecaster.splits for fit in fits))
        self.earlier_cost = {
            key: sum(fit.forecaster.earlier_cost[key] for fit in fits) for key in fits[0].forecaster.earlier_cost
        }
        shares = sorted(zip(weights.mean(axis=0), teams, strict=True), reverse=True)
        self.notes = (f"Weights: {', '.join(f'{name} {share:.2f}' for share, name in shares)}.",)
        arrays, members = {"weights": weights}, {}
        for index, (name, team) in enumerate(teams.items()):
            own_task = {key: getattr(team[0].task, key) for key in ("lookback", "season", "clip")}
            members[name] = {"task": own_task, "fits": [fit.state.facts for fit in team]}
            for place, fit in enumerate(team):
                arrays |= {f"{index}.{place}.{key}": values for key, values in fit.state.arrays.items()}
        self.state = State(arrays, {"members": members})

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        return _weighted(self.teams.values(), self.weights[None], panel, origins)


def _member_states(state: State, name: str) -> list[State]:
    index, states = list(state.facts["members"]).index(name), []
    for place, facts in enumerate(state.facts["members"][name]["fits"]):
        prefix = f"{index}.{place}."
        arrays = {key.removeprefix(prefix): values for key, values in state.arrays.items() if key.startswith(prefix)}
        states.append(State(arrays, facts))
    return states


def _finished(fit: Fitted, panel: Panel, origins: np.ndarray) -> Forecast:
    forecast = fit.forecast(panel, origins)
    return forecast.clipped(panel, origins) if fit.task.clip else forecast


def _weighted(teams: Iterable[Team], weights: np.ndarray, panel: Panel, origins: np.ndarray) -> Forecast:
    """Add up one fit at a time, by weights [origin or 1, step, member].

    Members' own quantiles are blended too where they hold half of the weight; the rest is left to calibration.
    """
    mean: Any = 0.0
    quantiles: Any = 0.0
    behind_quantiles: Any = 0.0
    for index, team in enumerate(teams):
        weight = weights[..., index, None] / len(team)
        for fit in team if weight.any() else ():
            forecast = _finished(fit, panel, origins)
            mean += weight * forecast.mean
            if forecast.quantiles is not None:
                behind_quantiles += weight * ~fit.fallback
                quantiles += weight[..., None] * np.nan_to_num(forecast.quantiles, copy=False)
    if np.max(behind_quantiles) < 0.5:
        return Forecast(mean)
    return Forecast(mean, quantiles / np.where(behind_quantiles >= 0.5, behind_quantiles, np.nan)[..., None])
