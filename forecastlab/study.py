"""What follows a sweep's jobs, in the parent process: blend, refit, aggregate."""

import logging
from typing import TYPE_CHECKING, Any

from forecastlab import experiment
from forecastlab.blend import plan_ensemble
from forecastlab.errors import UserError
from forecastlab.plan import Plan
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.settings import Settings

if TYPE_CHECKING:
    from forecastlab.report.build import Report

log = logging.getLogger(__name__)


def conclude(store: Store, jobs: list[tuple[Settings, Run]]) -> "Report":
    """`jobs` are the settings and the run of each job that left one, finished or not."""
    from forecastlab.report.build import build_report

    if any(settings["study"]["select"] for settings, _ in jobs):
        _refit_winner(store, _blend(store, jobs))
    report = build_report([store.folder])
    log.info("\n%s", report.text)
    return report


def _blend(store: Store, jobs: list[tuple[Settings, Run]]) -> dict[str, Plan]:
    """Add an ensemble to each task that has two settings or more. Returns their plans, by run name."""
    by_task: dict[Any, list[tuple[Settings, Run]]] = {}
    for settings, run in jobs:
        if run.finished and run.result["ranked"] and run.result["looks_ahead"]:
            by_task.setdefault((run.result["task_key"], run.task.quantiles), []).append((settings, run))
    request, plans = store.request(), {}
    for members in by_task.values():
        runs = [run for _, run in members]
        if any(run.result["settings"] != runs[0].result["settings"] for run in runs):
            plan = plan_ensemble(runs, members[0][0], runs[0].panel())
            result = experiment.run(plan, store, request.get("command", "")).result
            log.info("ensemble: %s", " ".join(result["notes"]) if result["status"] == "finished" else result["error"])
            plans[plan.name] = plan
    store.record_request(request | {"runs": [*request.get("runs", ()), *plans]})
    return plans


def _refit_winner(store: Store, plans: dict[str, Plan]) -> None:
    """Only where that changes a forecast: a refit costs as much as the fit."""
    from forecastlab.report.ranking import winner

    runs = [
        run
        for run in winner(store.folder)
        if run.result["backtested"] and not run.result["refit"] and (run.folder / "forecast.csv").exists()
    ]
    if runs:
        log.info("Refitting %s on all rows.", runs[0].result["model"])
    for run in runs:
        try:
            experiment.refit(plans.get(run.folder.name) or Plan.of(run.config(), run.panel()), run)
        except UserError as error:
            log.warning("WARNING: %s", error)
