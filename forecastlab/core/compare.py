"""The heart of forecastlab: `compare` some models on a panel, or `run` one. Both go from values to values."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from forecastlab.core import summary
from forecastlab.core.conclusion import Study, conclude, conclude_single
from forecastlab.core.executor import Executor
from forecastlab.core.run import make_run
from forecastlab.core.schedule import Schedule
from forecastlab.core.spec import Options, RunSpec
from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.errors import TooLarge, UserError
from forecastlab.models.base import Model, settings_of
from forecastlab.runs.store import MemoryStore, Store
from forecastlab.runs.study_record import Trial
from forecastlab.support.settings import Settings, StudySettings

log = logging.getLogger(__name__)


def compare(
    panel: Panel,
    task: TaskSettings,
    models: Sequence[Model | Settings],
    executor: Executor | None = None,
    store: Store | None = None,
    options: Options | None = None,
    seeds: Sequence[int] = (0,),
) -> Study:
    """Backtest each model, blend them, refit the winner on all rows and make its tables.

    A model is an instance, or the keys of a file in conf/model. Without a `store`, all stays in memory.
    The caller closes the `executor`.
    """
    store, options = store or MemoryStore(), options or Options(study=StudySettings(select=True))
    specs = []
    for model in models:
        spec = RunSpec(panel, task, settings_of(model), options, store)
        own_seeds = seeds[:1] if spec.model.traits.deterministic else seeds
        specs += [replace(spec.with_job(seed=seed), varied=(f"seed={seed}",)) for seed in own_seeds]
    (study,) = compare_specs(specs, executor or Executor())
    return study


def compare_specs(specs: list[RunSpec], executor: Executor) -> list[Study]:
    """As `compare`, for runs that may also differ in their data, task and store. Returns a study for each store."""
    schedule = Schedule(executor)
    specs = schedule.plan(specs)
    with max(specs, key=lambda spec: spec.panel.target.size).blas_threads(), ExitStack() as in_use:
        for store in {spec.store for spec in specs}:
            in_use.enter_context(store.in_use())
        schedule.run(specs)
        return conclude_each(schedule)


def conclude_each(schedule: Schedule, trials: Sequence[Trial] = ()) -> list[Study]:
    """Say how the schedule's runs came out, and conclude the study in each of their stores."""
    runs = schedule.runs
    for line in summary.remarks(runs.values()):
        log.info(line)
    if failures := summary.failures(runs):
        log.error(failures)
    elif all(run.status == "skipped" for run in runs.values()):
        raise UserError("No model of this sweep suits the data.", "Mend what they lack, or set model to another.")
    stores = dict.fromkeys(spec.store for spec in runs)
    return [conclude({spec: runs[spec] for spec in runs if spec.store == store}, schedule, trials) for store in stores]


def run(
    panel: Panel,
    task: TaskSettings,
    model: Model | Settings,
    store: Store | None = None,
    options: Options | None = None,
) -> Study:
    """Backtest one model and make its tables. Where it does not finish, its reason is raised."""
    spec = RunSpec(panel, task, settings_of(model), options or Options(), store or MemoryStore())
    if spec.study.time_limit:
        raise UserError(
            "study.time_limit is for a comparison, and this is one run.", "Add sweep=compare, or leave it out."
        )
    log.info(summary.of_data(spec))
    if spec.obstacle is None and spec.cost.warning:
        log.info("WARNING: %s", spec.cost.warning)
    _ = spec.name  # a mistake in its settings is raised before the store is touched
    if isinstance(spec.obstacle, TooLarge):
        raise spec.obstacle
    with spec.blas_threads(), spec.store.in_use():
        made = make_run(spec)
        if reason := made.reason:
            lengthy = made.folder and len(reason.remedy.splitlines()) != 1
            raise UserError(reason.cause, f"More is in {made.folder}/log.txt." if lengthy else reason.remedy)
        return conclude_single(spec, made)
