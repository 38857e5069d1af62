"""A study's ensemble: the weighted sum of its runs' stored forecasts, recorded as a run. No model is fitted for it.

It is saved in the format of model=ensemble, with a config that names its members, so its folder forecasts on its own.
"""

import time
from dataclasses import asdict, replace

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.blending import WeightedSum
from forecastlab.models.base import Context, State
from forecastlab.models.ensemble import ensemble_state, member_names, member_weights, weight_notes
from forecastlab.models.fitted import Fitted, checked
from forecastlab.runs.identity import digest
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.runs.store import Store
from forecastlab.selection.ensemble import Members, choose_weights, scored_forecast
from forecastlab.support.code_digest import code_digest
from forecastlab.support.settings import Settings
from forecastlab.workflows.plan import Plan
from forecastlab.workflows.recording import BacktestOutput, FitOutput, record_refit, record_run


def blend(members: Members, settings: Settings, store: Store, command: str) -> Run:
    """The members' ensemble, made unless it is there. `settings` are those of any of their jobs."""
    config = {name: _member_config(seeds) for name, seeds in members.items()}
    model = {"_target_": "ensemble", "name": "ensemble"}
    panel = next(iter(members.values()))[0].panel()
    plan = Plan.of(settings | {"model": model | {"members": config}}, panel)
    runs = {name: [run.record.identity for run in seeds] for name, seeds in members.items()}
    record = replace(
        plan.record(command),
        identity=digest([runs, asdict(plan.task), code_digest(__name__)]),
        # Without the members, so that a later ensemble supersedes this one in the report.
        settings={"model": model, "task": plan.settings["task"], "data": plan.settings["data"]},
        deterministic=True,
    )
    return record_run(store, plan, record, lambda: _backtest(members, panel, plan.task))


def members_in_use(members: Members, ensemble: Run) -> Members:
    """Those that were given weight."""
    return {name: members[name] for name in member_names(ensemble.saved_model().state)}


def blend_refits(members: Members, ensemble: Run, panel: Panel) -> Run:
    """Add the blend of the members' refits to their ensemble. Those in use must have been refitted."""

    def blend_on_all_rows(chosen: State) -> FitOutput:
        refits = {
            name: [Run.open(run.folder).saved_model(refit=True) for run in members[name]]
            for name in member_names(chosen)
        }
        return _fit_output(refits, member_weights(chosen), panel, ensemble.task.on_all_rows(panel.rows))

    return record_refit(ensemble, panel, blend_on_all_rows)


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
    weights = choose_weights(members, panel, task)
    own_seconds = time.perf_counter() - started

    saved = {name: [run.saved_model() for run in seeds] for name, seeds in members.items()}
    # Validation is scored with weights that were fitted without the scored rows, where there are such.
    on_validation = weights.final[None] if weights.held_out is None else weights.held_out
    forecasts = {}
    for split, by_origin in (("validation", on_validation), ("test", weights.final[None])):
        total = WeightedSum()
        for index, (name, seeds) in enumerate(members.items()):
            if by_origin[..., index].any():
                for run, model in zip(seeds, saved[name], strict=True):
                    total.add(scored_forecast(run, panel, split), by_origin[..., index] / len(seeds), model.fallback)
        forecasts[split] = checked(total.total(), panel, task, task.origins(panel, split), _no_fallback(panel))

    in_use = {name: saved[name] for name, used in zip(members, weights.in_use, strict=True) if used}
    records = [run.record for name in in_use for run in members[name]]
    return BacktestOutput(
        fit=_fit_output(in_use, weights.final[:, weights.in_use], panel, task),
        forecasts=forecasts,
        parameters=sum(record.parameters for record in records),
        fit_seconds=own_seconds + sum(record.fit_seconds for record in records),
        compile_seconds=sum(record.compile_seconds for record in records),
        latency_seconds=sum(record.latency_seconds or 0 for record in records),
        notes=weight_notes(list(members), weights),
    )


def _fit_output(members: dict[str, list[SavedModel]], weights: np.ndarray, panel: Panel, task: Task) -> FitOutput:
    """`weights` is [step, member]."""
    state = Fitted.pack(ensemble_state(members, weights), _no_fallback(panel))
    total, end = WeightedSum(), np.array([panel.rows])
    for index, seeds in enumerate(members.values()):
        for model in seeds:
            if model.ahead is None:  # the data lacks the coming covariates
                return FitOutput(state, task, None)
            ahead = model.ahead.clipped(panel, end) if model.task.clip else model.ahead
            total.add(ahead, weights[None, :, index] / len(seeds), model.fallback)
    return FitOutput(state, task, checked(total.total(), panel, task, end, _no_fallback(panel)))


def _no_fallback(panel: Panel) -> np.ndarray:
    """The members' forecasts already hold the fallback wherever a member needed it."""
    return np.zeros(panel.series, bool)
