"""A study's ensemble: the weighted sum of its runs' stored forecasts, recorded as a run. No model is fitted for it.

It is saved in the format of model=ensemble, with a config that names its members, so its folder forecasts on its own.
"""

import time
from dataclasses import asdict, replace
from functools import partial
from itertools import compress
from math import ceil
from typing import NamedTuple

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.adaptive_blend import AdaptiveWeights
from forecastlab.evaluation.backtest import AnyCalibration
from forecastlab.messages.base import Message
from forecastlab.models.base import Context, State
from forecastlab.models.ensemble import (
    Blend,
    LearningBlend,
    blend_arrays,
    ensemble_state,
    last_weights,
    member_names,
    same_for_all_series,
    saved_blend,
    share_note,
    weight_notes,
    weighted_blend,
)
from forecastlab.models.fitted import Fitted, checked
from forecastlab.runs.identity import digest
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.runs.store import Store
from forecastlab.selection.ensemble import Members, blend_evidence, choose_weights, scored_forecast
from forecastlab.support.code_digest import code_digest
from forecastlab.support.settings import Settings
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
    shares = last_weights(saved_blend(state), task).shares()[-1].mean(axis=0)
    for share, name in sorted(zip(shares, member_names(state), strict=True), reverse=True):
        seeds = members[name][: ceil(share / _SHARE_A_SEED)] if task.rolling else members[name]
        runs += [run for run in seeds if _worth_a_refit(run)]
    return runs


def _worth_a_refit(run: Run) -> bool:
    """A rolling study skips the refits that would change nothing."""
    if not run.task.rolling or run.record.settings["data"].get("holidays"):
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
    choose = _rolling_weights if task.rolling else _fixed_weights
    if not task.backtested:
        choose = _equal_weights
    by_split, in_use, final, notes = choose(members, panel, task)
    own_seconds = time.perf_counter() - started

    forecasts, seeds = {}, [len(runs) for runs in members.values()]
    for split, weights in by_split.items():
        origins = task.origins(panel, split)
        stored = (map(partial(scored_forecast, panel=panel, split=split), runs) for runs in members.values())
        blended = weighted_blend(stored, seeds, weights, panel, task, origins)
        forecasts[split] = checked(blended, panel, task, origins, _no_fallback(panel))

    saved = {name: [run.saved_model() for run in members[name]] for name in compress(members, in_use)}
    records = [run.record for name in saved for run in members[name]]
    return BacktestOutput(
        fit=_fit_output(saved, final, panel, task),
        forecasts=forecasts,
        parameters=sum(record.parameters for record in records),
        fit_seconds=own_seconds + sum(record.fit_seconds for record in records),
        compile_seconds=sum(record.compile_seconds for record in records),
        latency_seconds=sum(record.latency_seconds or 0 for record in records),
        notes=notes,
        calibration=None if task.backtested else _middle_calibration(members),
    )


def _middle_calibration(members: Members) -> AnyCalibration:
    """That of the member with the median error on the training rows: neither an overfitted one nor a poor one."""
    runs = sorted((seeds[0] for seeds in members.values()), key=lambda run: run.score("train", "mae") or 0)
    return runs[len(runs) // 2].saved_model().calibration


class _Chosen(NamedTuple):
    by_split: dict[str, AdaptiveWeights]
    in_use: np.ndarray  # [member]
    final: Blend  # of those, for the forecast beyond the data
    notes: tuple[Message, ...]


def _equal_weights(members: Members, panel: Panel, task: Task) -> _Chosen:
    final = np.full((task.horizon, len(members)), 1 / len(members))
    return _Chosen({}, np.ones(len(members), bool), final, (share_note(list(members), last_weights(final, task)),))


def _fixed_weights(members: Members, panel: Panel, task: Task) -> _Chosen:
    weights = choose_weights(members, panel, task)
    final = same_for_all_series(weights.final[None])
    # Validation is scored with weights that were fitted without the scored rows, where there are such.
    on_validation = final if weights.held_out is None else same_for_all_series(weights.held_out)
    by_split = {"validation": on_validation, "test": final}
    return _Chosen(by_split, weights.in_use, weights.final[:, weights.in_use], weight_notes(list(members), weights))


def _rolling_weights(members: Members, panel: Panel, task: Task) -> _Chosen:
    evidence, origins = blend_evidence(members, panel, task), task.backtest_origins(panel)
    weights = evidence.weights(task)
    by_split = {
        split: weights[np.searchsorted(origins, task.origins(panel, split))] for split in task.backtest_splits()
    }
    in_use = weights[-1:].in_use
    final = LearningBlend(evidence[-1:].of_members(in_use), panel.rows + panel.clock.first_step)
    return _Chosen(by_split, in_use, final, (share_note(list(compress(members, in_use)), last_weights(final, task)),))


def _fit_output(members: dict[str, list[SavedModel]], final: Blend, panel: Panel, task: Task) -> FitOutput:
    state = Fitted.pack(ensemble_state(members, blend_arrays(final)), _no_fallback(panel))
    end, aheads = np.array([panel.rows]), []
    for seeds in members.values():
        aheads.append(
            [model.ahead.clipped(panel, end) if model.task.clip else model.ahead for model in seeds if model.ahead]
        )
    if not all(aheads):  # the data lacks the coming covariates
        return FitOutput(state, task, None)
    blended = weighted_blend(aheads, list(map(len, aheads)), last_weights(final, task), panel, task, end)
    return FitOutput(state, task, checked(blended, panel, task, end, _no_fallback(panel)))


def _no_fallback(panel: Panel) -> np.ndarray:
    """The members' forecasts already hold the fallback wherever a member needed it."""
    return np.zeros(panel.series, bool)
