"""A study's ensemble as a run: the blend of its other runs' forecasts. No model is fitted for it.

Its config names its members, and its state holds their models, so that it forecasts on its own.
"""

import time
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from math import ceil

import numpy as np

from forecastlab.core.covariates import TEST_WEIGHTS
from forecastlab.core.results import BacktestOutput, FitOutput
from forecastlab.core.run import add_refit, make_run
from forecastlab.core.spec import RunSpec
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.blend_weights import MemberKinds
from forecastlab.evaluation.blending import Blend, mean_over_seeds
from forecastlab.evaluation.calibration import Calibration
from forecastlab.features.inputs import inputs_of
from forecastlab.models.base import Context, State
from forecastlab.models.ensemble import (
    blend_arrays,
    blend_backtest,
    ensemble_state,
    member_names,
    saved_blend,
    share_note,
    with_yearly_prior,
)
from forecastlab.models.fitted import Fitted, checked
from forecastlab.runs.identity import digest, run_name
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.selection.ensemble import Members
from forecastlab.support.code import Code
from forecastlab.support.settings import Settings

_SHARE_A_SEED = 0.15  # a rolling study refits one seed of a member for each such share of the weight
_ENSEMBLE = {"_target_": "ensemble", "name": "ensemble"}
_REFITTED = "refitted_runs"  # a fact of the ensemble's refit


@dataclass(frozen=True, eq=False)
class _BlendSpec(RunSpec):
    """It is known by its members' runs, and has no seed."""

    members: Members = field(default_factory=dict)

    @cached_property
    def identity(self) -> str:
        # A run that a time limit cut short has the identity of a whole one, and other scores.
        runs = {
            name: [(run.identity, run.score("validation")) for run in seeds] for name, seeds in self.members.items()
        }
        return digest([runs, asdict(self.task), self.code()])

    @property
    def name(self) -> str:
        return run_name(self.model_name, None, self.identity)

    def code(self) -> Code:
        return {name: known for seeds in self.members.values() for run in seeds for name, known in run.code.items()}

    def blank_run(self) -> Run:
        # Without the members, so that a later ensemble supersedes this one in the report.
        settings = {"model": _ENSEMBLE, "task": self.effective["task"], "data": self.options.data}
        return replace(super().blank_run(), settings=settings, deterministic=True, protocol="")


def blend(members: Members, like: RunSpec) -> tuple[RunSpec, Run]:
    """The members' ensemble, made unless it is there. `like` is the spec of any of them."""
    model = _ENSEMBLE | {"members": {name: _member_config(seeds) for name, seeds in members.items()}}
    options = like.with_job(refit=False).options
    spec = _BlendSpec(like.panel, like.task_settings, model, options, like.store, members=members)
    run = make_run(spec, lambda _: _backtest(members, spec.panel, spec.task))
    return spec, blend_refits(spec, run, members) if run.finished and like.options.job.refit else run


def runs_to_refit(members: Members, ensemble: Run) -> list[Run]:
    """Those of the members with weight, heaviest first. In a rolling study, a small weight earns fewer seeds."""
    state, task, runs = ensemble.saved_model().state, ensemble.task, []
    shares = saved_blend(state).shares(task)
    for share, name in sorted(zip(shares, member_names(state), strict=True), reverse=True):
        seeds = members[name][: ceil(share / _SHARE_A_SEED)] if task.rolling else members[name]
        runs += [run for run in seeds if _worth_a_refit(run)]
    return runs


def _worth_a_refit(run: Run) -> bool:
    """A rolling study skips the refits that would change nothing."""
    if not run.task.rolling or run.settings["data"].get("holidays") or run.task.covariate_effects:
        return True
    if run.baseline:
        return bool(Fitted.unpack(run.saved_model().state)[0].arrays)
    return not run.pretrained


def blend_refits(spec: RunSpec, ensemble: Run, members: Members) -> Run:
    """Add the blend of the members' refits to their ensemble. One without a refit gives its backtest's fit."""
    with spec.store.claim(ensemble.name):
        ensemble = spec.store.latest(ensemble)
        seeds = {
            name: list(map(spec.store.latest, members[name])) for name in member_names(ensemble.saved_model().state)
        }
        refitted = [run.name for runs in seeds.values() for run in runs if run.refit]
        if ensemble.refit and ensemble.saved_model(refit=True).state.facts.get(_REFITTED) == refitted:
            return ensemble

        def on_all_rows(chosen: State) -> FitOutput:
            models = {name: _latest_models(runs) for name, runs in seeds.items()}
            fit = _fit_output(models, saved_blend(chosen), spec.panel, ensemble.task.on_all_rows(spec.panel.rows))
            return replace(fit, state=State(fit.state.arrays, fit.state.facts | {_REFITTED: refitted}))

        return add_refit(spec, ensemble, on_all_rows)


def _latest_models(seeds: list[Run]) -> list[SavedModel]:
    return [run.saved_model(refit=True) for run in seeds if run.refit] or [run.saved_model() for run in seeds]


def _member_config(seeds: list[Run]) -> Settings:
    config = seeds[0].config()
    context = Context.of(config)
    return {
        "model": config["model"],
        "lookback": seeds[0].task.lookback,
        "seeds": [run.seed for run in seeds],
        "trainer": asdict(context.trainer),
        "optimizer": context.optimizer.to_stored(),
    }


def _backtest(members: Members, panel: Panel, task: Task) -> BacktestOutput:
    started = time.perf_counter()
    runs = [seeds[0] for seeds in members.values()]
    kinds = MemberKinds.of(
        [each.kind for each in runs], [each.baseline for each in runs], [each.pretrained for each in runs]
    )
    forecasts, test_weights, in_use = {}, {}, np.ones(len(members), bool)
    if task.backtested:
        stored = [partial(_stored, seeds) for seeds in members.values()]
        blended, final, in_use, blender = blend_backtest(stored, kinds, panel, task, task.backtest_splits())
        for split, forecast in blended.items():
            forecasts[split] = checked(forecast, panel, task, task.origins(panel, split), _no_fallback(panel))
        if task.rolling and inputs_of(panel):
            test_weights = {TEST_WEIGHTS: blender.weights(task.origins(panel, "test")).astype(np.float32)}
    else:
        final = Blend.untested(kinds, [seeds[0].saved_model().calibration for seeds in members.values()], panel.series)
    own_seconds = time.perf_counter() - started

    saved = {name: [run.saved_model() for run in members[name]] for name in compress(members, in_use)}
    runs = [run for name in saved for run in members[name]]
    fit = _fit_output(saved, final, panel, task)
    return BacktestOutput(
        fit=replace(fit, state=State(fit.state.arrays | test_weights, fit.state.facts)),
        forecasts=forecasts,
        parameters=sum(run.parameters for run in runs),
        fit_seconds=own_seconds + sum(run.fit_seconds for run in runs),
        compile_seconds=sum(run.compile_seconds for run in runs),
        latency_seconds=sum(run.latency_seconds or 0 for run in runs),
        notes=(share_note(list(saved), final, task),),
        calibration=None if task.backtested else _middle_calibration(members),
    )


def _stored(seeds: list[Run], split: str) -> Forecast:
    return mean_over_seeds([run.backtest(split) for run in seeds])


def _middle_calibration(members: Members) -> Calibration:
    """That of the member with the median error on the training rows: neither an overfitted one nor a poor one."""
    runs = sorted((seeds[0] for seeds in members.values()), key=lambda run: run.score("train", "mae") or 0)
    return runs[len(runs) // 2].saved_model().calibration


def _fit_output(members: dict[str, list[SavedModel]], final: Blend, panel: Panel, task: Task) -> FitOutput:
    final = with_yearly_prior(final, members, panel, task)
    state = Fitted.pack(ensemble_state(members, blend_arrays(final)), _no_fallback(panel))
    aheads = [[model.ahead for model in seeds if model.ahead] for seeds in members.values()]
    if not all(aheads):  # the data lacks the coming covariates
        return FitOutput(state, task, None)
    end = np.array([panel.rows])
    blended = final.forecast([partial(mean_over_seeds, seeds) for seeds in aheads], panel, task, end)
    return FitOutput(state, task, checked(blended, panel, task, end, _no_fallback(panel)))


def _no_fallback(panel: Panel) -> np.ndarray:
    """The members' forecasts already hold the fallback wherever a member needed it."""
    return np.zeros(panel.series, bool)
