"""What follows a sweep's jobs, in the parent process: blend, refit, aggregate."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from forecastlab.errors import UserError
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.support.settings import Settings
from forecastlab.workflows import experiment
from forecastlab.workflows.ensemble import members_in_use, plan_ensemble
from forecastlab.workflows.plan import Plan

if TYPE_CHECKING:
    from forecastlab.report.build import Report

log = logging.getLogger(__name__)
Quiet = Callable[[], AbstractContextManager[None]]


class Conclusion(NamedTuple):
    report: "Report"
    failures: list[str]  # of the ensemble or a refit; the other runs still deserve their report


def conclude(store: Store, jobs: list[tuple[Settings, Run]], quiet: Quiet = nullcontext) -> Conclusion:
    """`jobs` are the settings and the run of each job that left one. `quiet` hides a fit's own lines."""
    from forecastlab.report.build import build_report

    failures: list[str] = []
    if any(settings["study"]["select"] for settings, _ in jobs):
        _refit_winner(store, _blend(store, jobs, quiet, failures), quiet, failures)
    for failure in failures:
        log.warning("WARNING: %s", failure)
    report = build_report([store.folder])
    log.info("\n%s", report.text)
    return Conclusion(report, failures)


def _blend(store: Store, jobs: list[tuple[Settings, Run]], quiet: Quiet, failures: list[str]) -> dict[str, Plan]:
    """Add an ensemble to each task that has two settings or more. Returns their plans, by run name."""
    by_task: dict[Any, list[tuple[Settings, Run]]] = {}
    for settings, run in jobs:
        if run.finished and run.result["ranked"] and run.result["looks_ahead"]:
            by_task.setdefault((run.result["task_key"], run.task.quantiles), []).append((settings, run))
    request, plans = store.request(), {}
    for members in by_task.values():
        runs = [run for _, run in members]
        if all(run.result["settings"] == runs[0].result["settings"] for run in runs):
            continue
        plan = plan_ensemble(runs, members[0][0], runs[0].panel())
        plans[plan.name] = plan
        try:
            with quiet():
                made = experiment.run(plan, store, request.get("command", ""))
        except UserError as error:
            failures.append(f"ensemble: {error}")
            continue
        if made.result["status"] == "failed":
            failures.append(f"ensemble: {made.result['error']}")
        else:
            log.info("ensemble: %s", " ".join(made.result["notes"]) if made.finished else made.result["error"])
    store.record_request(request | {"runs": [*request.get("runs", ()), *plans]})
    return plans


def _refit_winner(store: Store, ensembles: dict[str, Plan], quiet: Quiet, failures: list[str]) -> None:
    from forecastlab.report.ranking import winner

    runs = list(filter(_needs_refit, winner(store.folder)))
    if not runs:
        return
    panel = runs[0].panel()
    if plan := ensembles.get(runs[0].folder.name):  # its members first, so that each has a line of progress
        runs = [*filter(_needs_refit, members_in_use(plan, runs[0])), *runs]
    for count, run in enumerate(runs, 1):
        seed = "" if run.result["deterministic"] else f" seed={run.result['seed']}"
        log.info("[%d/%d] Refitting %s%s on all rows.", count, len(runs), run.result["model"], seed)
        try:
            with quiet():
                experiment.refit(ensembles.get(run.folder.name) or Plan.of(run.config(), panel), run)
        except UserError as error:
            failures.append(str(error))


def _needs_refit(run: Run) -> bool:
    """Only where that changes a forecast: a refit costs as much as the fit."""
    return run.result["backtested"] and not run.result["refit"] and (run.folder / "forecast.csv").exists()
