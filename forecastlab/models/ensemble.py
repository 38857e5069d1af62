"""The ensemble: a weighted blend of other models' forecasts.

model=ensemble fits its members itself. A study has its members' runs already, and hands their forecasts to the same
`blend_backtest`. Both are saved and loaded alike.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Annotated, Any, NamedTuple, Protocol

import numpy as np
from pydantic import Field, NonNegativeInt

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel, with_prefix
from forecastlab.data.task import Rows, Task
from forecastlab.errors import Unsuitable, UserError
from forecastlab.evaluation.blend_weights import MemberKinds
from forecastlab.evaluation.blending import Blend, Blender, Forecasts, mean_over_seeds
from forecastlab.evaluation.known_errors import LearningSet
from forecastlab.features.effects import Effects
from forecastlab.messages.base import Message
from forecastlab.messages.models import EnsembleWeights
from forecastlab.models.base import Context, Forecaster, Model, State, Traits, build_model
from forecastlab.models.fitted import Fitted
from forecastlab.support.settings import Group, OptimizerSettings, TrainerSettings

BLEND = "blend."  # the prefix of its arrays in a state
_MEMBER_TASK_KEYS = ("lookback", "season", "clip", "guard", "covariate_effects")
Fits = dict[str, list[Fitted]]  # by member, one for each of its seeds


@dataclass(frozen=True)
class Member(Group):
    """One setting. What it leaves out is the ensemble's own."""

    model: dict[str, Any]
    lookback: Rows | None = None  # None: the model's choice
    seeds: tuple[NonNegativeInt, ...] = ()
    trainer: TrainerSettings | None = None
    optimizer: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        OptimizerSettings.of(self.optimizer or {})

    @property
    def recipe(self) -> Model:
        return build_model({"model": self.model})

    def task(self, panel: Panel, task: Task) -> Task:
        return replace(task, lookback=self.lookback or self.recipe.lookback(panel, task))

    def context(self, shared: Context, seed: int) -> Context:
        optimizer = OptimizerSettings.of(self.optimizer) if self.optimizer else shared.optimizer
        trainer = self.trainer or shared.trainer
        return replace(shared, seed=seed, trainer=trainer, optimizer=optimizer, chosen=None, checkpoint=None)


@dataclass(frozen=True)
class Ensemble(Model):
    members: Annotated[dict[str, Member], Field(min_length=1)] = field(default_factory=dict)

    # Each member has its own fallback, and its own holidays.
    traits = Traits(
        trained=True, on_device=True, own_quantiles=True, needs_covariate_effects=True, per_series=False, adjusted=False
    )

    def file_hashes(self) -> dict[str, str]:
        return {
            f"members.{name}.model.{key}": content
            for name, member in self.members.items()
            for key, content in member.recipe.file_hashes().items()
        }

    def check(self, panel: Panel, task: Task) -> None:
        self._suitable(panel, task)

    def fit(self, panel: Panel, task: Task, context: Context) -> Forecaster:
        if (chosen := context.chosen) is not None:
            return self._fit_again(chosen, panel, task, context)
        fits = {name: self._fit(name, panel, task, context) for name in self._suitable(panel, task)}
        kinds = self._kinds(list(fits))
        if not task.backtested:
            return EnsembleForecaster(fits, Blend.untested(kinds, [None] * len(fits), panel.series), task)
        if task.rolling:
            return RollingEnsembleForecaster(fits, task, kinds, task.backtest_origins(panel) + panel.clock.first_step)
        members = [partial(_forecast_of_split, seeds, panel, task) for seeds in fits.values()]
        blended = blend_backtest(members, kinds, panel, task, ["validation"])
        forecaster = EnsembleForecaster(dict(compress(fits.items(), blended.kept)), blended.blend, task)
        forecaster.held_out = blended.forecasts["validation"]
        return forecaster

    def load(self, state: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        fits = {}
        for name in member_names(state):
            member, own_task = self.members[name], _member_task(state, name, task)
            fits[name] = [
                Fitted.load(member.recipe, part, panel, own_task, member.context(context, seed))
                for seed, part in zip(member.seeds or [context.seed], _member_states(state, name), strict=False)
            ]
        if "origin_steps" in state.arrays:
            return RollingEnsembleForecaster(fits, task, self._kinds(list(fits)), state.arrays["origin_steps"])
        return EnsembleForecaster(fits, saved_blend(state), task)

    def _fit_again(self, chosen: State, panel: Panel, task: Task, context: Context) -> Forecaster:
        """With the weights that the earlier fit has reached by the end of the training rows."""
        names = member_names(chosen)
        if "origin_steps" in chosen.arrays:
            earlier = self.load(chosen, panel, replace(task, **chosen.facts["periods"]), context)
            assert isinstance(earlier, RollingEnsembleForecaster)
            learnt = earlier.as_of(panel, task.train_end)
            blend, names = learnt.blend, list(learnt.members)
        else:
            blend = saved_blend(chosen)
        refits = {name: self._refit(name, chosen, panel, task, context) for name in names}
        return EnsembleForecaster(refits, with_yearly_prior(blend, refits, panel, task), task)

    def _kinds(self, names: list[str]) -> MemberKinds:
        kinds = [self.members[name].model.get("_target_", "") for name in names]
        recipes = [self.members[name].recipe for name in names]
        return MemberKinds.of(
            kinds, [each.traits.baseline for each in recipes], [each.traits.pretrained for each in recipes]
        )

    def _suitable(self, panel: Panel, task: Task) -> list[str]:
        names, reasons = [], []
        for name, member in self.members.items():
            if not member.recipe.traits.looks_ahead:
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
        if member.recipe.traits.deterministic:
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
    def __init__(self, members: Fits, task: Task) -> None:
        self.members, self.task = members, task
        forecasters = [fit.forecaster for seeds in members.values() for fit in seeds]
        self.parameters = sum(forecaster.parameters for forecaster in forecasters)
        self.compile_seconds = sum(forecaster.compile_seconds for forecaster in forecasters)
        self.splits = tuple(split for split in self.splits if all(split in each.splits for each in forecasters))


class EnsembleForecaster(_OfMembers):
    def __init__(self, members: Fits, blend: Blend, task: Task) -> None:
        super().__init__(members, task)
        self.blend, self.notes = blend, (share_note(list(members), blend, task),)
        self.state = ensemble_state(members, blend_arrays(blend))

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        return self.blend.forecast(_forecasts(self.members, panel, origins), panel, self.task, origins)


class RollingEnsembleForecaster(_OfMembers):
    """A fit sees no test row, so this one learns its blend at each call, from the origins of a rolling backtest."""

    def __init__(self, members: Fits, task: Task, kinds: MemberKinds, origin_steps: np.ndarray) -> None:
        """`origin_steps` are those origins as steps of the clock, since newer data may start at another row."""
        super().__init__(members, task)
        self.kinds, self.origin_steps = kinds, origin_steps
        self.splits = tuple(split for split in self.splits if split != "train")
        state = ensemble_state(members, {"origin_steps": origin_steps})
        periods = {key: getattr(task, key) for key in ("train_end", "validation_end", "test_end")}
        self.state = State(state.arrays, state.facts | {"periods": periods})

    def blender(self, panel: Panel, at: np.ndarray) -> Blender:
        origins = self.origin_steps - panel.clock.first_step
        origins = origins[(origins > 0) & (origins < panel.rows)]
        if not len(origins):  # newer data that holds none of the backtest
            origins = np.array([panel.rows])
        return Blender(panel, self.task, self.kinds, _forecasts(self.members, panel, origins), origins, at)

    def as_of(self, panel: Panel, row: int) -> EnsembleForecaster:
        """With the weights that it has reached by that row."""
        blend, kept = self.blender(panel, np.array([row])).blend(row)
        return EnsembleForecaster(dict(compress(self.members.items(), kept)), blend, self.task)

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        return self.blender(panel, origins).forecast(_forecasts(self.members, panel, origins), origins)


class BlendedBacktest(NamedTuple):
    forecasts: dict[str, Forecast]  # by split, each from the errors that were known at its origin
    blend: Blend  # the last one
    kept: np.ndarray  # [member]: those that are in it
    blender: Blender


def blend_backtest(
    members: Sequence[Callable[[str], Forecast]], kinds: MemberKinds, panel: Panel, task: Task, splits: Sequence[str]
) -> BlendedBacktest:
    """Each member gives its forecasts for a split. They are asked for one at a time, and never all held at once."""
    learning, end = LearningSet.of(panel, task, splits), _last_learning_row(panel, task)
    at = np.concatenate([[end], *(task.origins(panel, split) for split in learning.positions)])
    blender = Blender(panel, task, kinds, [partial(learning.gather, each) for each in members], learning.origins, at)
    blend, kept = blender.blend(end)
    forecasts = {}
    for split in splits:
        origins, of_split = task.origins(panel, split), [partial(each, split) for each in members]
        if split in learning.positions:
            forecasts[split] = blender.forecast(of_split, origins)
        else:  # the test period of a fixed split
            forecasts[split] = blend.forecast(list(compress(of_split, kept)), panel, task, origins)
    return BlendedBacktest(forecasts, blend, kept, blender)


def _forecast_of_split(seeds: list[Fitted], panel: Panel, task: Task, split: str) -> Forecast:
    return mean_over_seeds([fit.forecast(panel, task.origins(panel, split)) for fit in seeds])


def _last_learning_row(panel: Panel, task: Task) -> int:
    """The row whose blend is kept: the data's end or, in a fixed split, the first after validation's targets."""
    return panel.rows if task.rolling else int(task.origins(panel, "validation")[-1]) + task.horizon


def _forecasts(members: Fits, panel: Panel, origins: np.ndarray) -> Forecasts:
    def of_member(fits: list[Fitted]) -> Forecast:
        return mean_over_seeds([fit.forecast(panel, origins) for fit in fits])

    return [partial(of_member, fits) for fits in members.values()]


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
    weights = blend.blend.shares(blend.task) if isinstance(blend, EnsembleForecaster) else blend.kinds.starting_weights
    pairs = zip(blend.members.items(), weights / weights.sum(), strict=True)
    return [WeightedFit(own, model.members[own].recipe, fits[0], weight) for (own, fits), weight in pairs if weight]


def with_yearly_prior(blend: Blend, members: Mapping[str, Sequence["MemberFit"]], panel: Panel, task: Task) -> Blend:
    """With less weight on the baselines where the other members have found a yearly cycle."""
    for fit, *_ in members.values():
        if year := Effects.from_stored(fit.state.arrays, fit.state.facts).year:
            change = year.typical_change(panel, task.horizon)
            return replace(blend, prior=blend.evidence.prior_for_cycle(task, blend.members, change)[None])
    return blend


def share_note(names: list[str], blend: Blend, task: Task) -> Message:
    shares = blend.shares(task).tolist()
    return EnsembleWeights({name: share for name, share in zip(names, shares, strict=True) if share > 1e-6})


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
        own_task = {key: getattr(fits[0].task, key) for key in _MEMBER_TASK_KEYS}
        facts[name] = {"task": own_task, "fits": [fit.state.facts for fit in fits]}
        for place, fit in enumerate(fits):
            arrays |= {f"{index}.{place}.{key}": values for key, values in fit.state.arrays.items()}
    return State(arrays, {"members": facts})


def member_names(state: State) -> list[str]:
    return list(state.facts["members"])


def blend_arrays(blend: Blend) -> Columns:
    return {BLEND + name: values for name, values in blend.to_stored().items()}


def saved_blend(state: State) -> Blend:
    return Blend.from_stored(with_prefix(state.arrays, BLEND))


def _member_task(state: State, name: str, task: Task) -> Task:
    return replace(task, **state.facts["members"][name]["task"])


def _member_states(state: State, name: str) -> list[State]:
    index, states = member_names(state).index(name), []
    for place, facts in enumerate(state.facts["members"][name]["fits"]):
        states.append(State(with_prefix(state.arrays, f"{index}.{place}."), facts))
    return states
