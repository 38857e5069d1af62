"""A study's ensemble: the blend of its runs' stored forecasts, recorded as a run. No model is fitted for it.

It is saved in the format of model=ensemble, with a config that names its members, so its folder forecasts on its own.
"""

import time
from dataclasses import asdict, replace
from functools import partial
from itertools import compress
from math import ceil

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.blend_weights import MemberKinds
from forecastlab.evaluation.blending import Blend, Blender, Forecasts, mean_over_seeds
from forecastlab.evaluation.calibration import Calibration
from forecastlab.evaluation.known_errors import LearningSet
from forecastlab.features.inputs import inputs_of
from forecastlab.models.base import Context, State
from forecastlab.models.ensemble import (
    blend_arrays,
    ensemble_state,
    last_learning_row,
    member_names,
    saved_blend,
    share_note,
)
from forecastlab.models.fitted import Fitted, checked
from forecastlab.runs.identity import digest
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.runs.store import Store
from forecastlab.selection.ensemble import Members
from forecastlab.support.code_digest import code_digest
from forecastlab.support.settings import Settings
from forecastlab.workflows.covariates import TEST_WEIGHTS
from forecastlab.workflows.plan import Plan
from forecastlab.workflows.recording import BacktestOutput, FitOutput, record_refit, record_run

_SHARE_A_SEED = 0.15  # of the weight


def blend(members: Members, settings: Settings, store: Store, command: str) -> Run:
    """The members' ensemble, made unless it is there. `settings` are those of any of their jobs."""
    config = {name: _member_config(seeds) for name, seeds in members.items()}
    model = {"_target_": "ensemble", "name": "ensemble"}
    panel = next(iter(members.values()))[0].panel()
    plan = Plan.of(settings | {"model": model | {"members": config}}, panel)
    # A run that a time limit cut short has the identity of a whole one, and other scores.
    runs = {name: [(run.record.identity, run.score("validation")) for run in seeds] for name, seeds in members.items()}
    record = replace(
        plan.record(command),
        identity=digest([runs, asdict(plan.task), code_digest(__name__)]),
        # Without the members, so that a later ensemble supersedes this one in the report.
        settings={"model": model, "task": plan.effective["task"], "data": plan.settings["data"]},
        deterministic=True,
        protocol="",
    )
    return record_run(store, plan, record, lambda: _backtest(members, panel, plan.task))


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
    if not run.task.rolling or run.record.settings["data"].get("holidays") or run.task.covariate_effects:
        return True
    if run.record.baseline:
        return bool(Fitted.unpack(run.saved_model().state)[0].arrays)
    return not run.record.pretrained


def blend_refits(members: Members, ensemble: Run, panel: Panel, anew: bool = False) -> Run:
    """Add the blend of the members' refits to their ensemble. One without a refit gives its backtest's fit."""

    def blend_on_all_rows(chosen: State) -> FitOutput:
        refits = {}
        for name in member_names(chosen):
            seeds = [Run.open(run.folder) for run in members[name]]
            refitted = [run.saved_model(refit=True) for run in seeds if run.record.refit]
            refits[name] = refitted or [run.saved_model() for run in seeds]
        return _fit_output(refits, saved_blend(chosen), panel, ensemble.task.on_all_rows(panel.rows))

    return record_refit(ensemble, panel, blend_on_all_rows, anew=anew)


def _member_config(seeds: list[Run]) -> Settings:
    config = seeds[0].config()
    context = Context.of(config)
    return {
        "model": config["model"],
        "lookback": seeds[0].task.lookback,
        "seeds": [run.record.seed for run in seeds],
        "trainer": asdict(context.trainer),
        "optimizer": asdict(context.optimizer),
    }


def _backtest(members: Members, panel: Panel, task: Task) -> BacktestOutput:
    started = time.perf_counter()
    records = [seeds[0].record for seeds in members.values()]
    kinds = MemberKinds.of(
        [each.kind for each in records], [each.baseline for each in records], [each.pretrained for each in records]
    )
    forecasts, test_weights, in_use = {}, {}, np.ones(len(members), bool)
    if task.backtested:
        learning, end = LearningSet.of(panel, task, task.backtest_splits()), last_learning_row(panel, task)
        known = [partial(learning.gather, partial(_stored, seeds)) for seeds in members.values()]
        at = np.concatenate([[end], *(task.origins(panel, split) for split in learning.positions)])
        blender = Blender(panel, task, kinds, known, learning.origins, at)
        final, in_use = blender.blend(end)
        for split in task.backtest_splits():
            origins = task.origins(panel, split)
            stored: Forecasts = [partial(_stored, seeds, split) for seeds in members.values()]
            if split in learning.positions:
                blended = blender.forecast(stored, origins)
            else:
                blended = final.forecast(list(compress(stored, in_use)), panel, task, origins)
            forecasts[split] = checked(blended, panel, task, origins, _no_fallback(panel))
        if task.rolling and inputs_of(panel):
            test_weights = {TEST_WEIGHTS: blender.weights(task.origins(panel, "test")).astype(np.float32)}
    else:
        final = Blend.untested(kinds, [seeds[0].saved_model().calibration for seeds in members.values()], panel.series)
    own_seconds = time.perf_counter() - started

    saved = {name: [run.saved_model() for run in members[name]] for name in compress(members, in_use)}
    records = [run.record for name in saved for run in members[name]]
    fit = _fit_output(saved, final, panel, task)
    return BacktestOutput(
        fit=replace(fit, state=State(fit.state.arrays | test_weights, fit.state.facts)),
        forecasts=forecasts,
        parameters=sum(record.parameters for record in records),
        fit_seconds=own_seconds + sum(record.fit_seconds for record in records),
        compile_seconds=sum(record.compile_seconds for record in records),
        latency_seconds=sum(record.latency_seconds or 0 for record in records),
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
