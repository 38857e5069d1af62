"""What follows a sweep's jobs, in the parent process: blend, refit the winner, and report."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

from forecastlab.errors import UserError, reason_of
from forecastlab.messages.base import Message
from forecastlab.messages.studies import EnsembleFailed
from forecastlab.report.build import Report
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.selection.collect import collect
from forecastlab.selection.ensemble import Members, choose_members
from forecastlab.support.settings import Settings
from forecastlab.workflows import experiment
from forecastlab.workflows.aggregate import build_report
from forecastlab.workflows.ensemble import blend, blend_refits, members_in_use
from forecastlab.workflows.plan import Plan

log = logging.getLogger(__name__)
Quiet = Callable[[], AbstractContextManager[None]]


class Conclusion(NamedTuple):
    report: Report
    failures: list[Message]  # of the ensemble or a refit; the other runs still get their report


def conclude(store: Store, jobs: list[tuple[Settings, Run]], quiet: Quiet = nullcontext) -> Conclusion:
    """`jobs` are the settings and the run of each job that left one. `quiet` hides a fit's own lines."""
    failures: list[Message] = []
    if any(settings["study"]["select"] for settings, _ in jobs):
        ensembles = _blend(store, jobs, quiet, failures)
        failures += _refit_winner(store, ensembles, quiet)
    for failure in failures:
        log.warning("WARNING: %s", failure)
    report = build_report([store.folder])
    log.info("\n%s", report.text)
    return Conclusion(report, failures)


def _blend(store: Store, jobs: list[tuple[Settings, Run]], quiet: Quiet, failures: list[Message]) -> dict[str, Members]:
    """Add an ensemble to each task that has two candidates or more. Returns their members, by run name."""
    settings_of = {run: settings for settings, run in jobs}
    request, ensembles = store.request(), {}
    for members in choose_members(list(settings_of)):
        settings = settings_of[next(iter(members.values()))[0]]
        try:
            with quiet():
                made = blend(members, settings, store, request.command)
                if made.finished and settings["refit"]:
                    made = blend_refits(members, made, made.panel())
        except UserError as error:
            failures.append(EnsembleFailed(error.cause, error.remedy))
            continue
        ensembles[made.folder.name] = members
        if reason := made.record.reason:
            failures.append(EnsembleFailed(reason.cause, reason.remedy))
        else:
            log.info("ensemble: %s", " ".join(map(str, made.record.notes)))
    store.record_request(replace(request, runs=(*request.runs, *ensembles)))
    return ensembles


def _refit_winner(store: Store, ensembles: dict[str, Members], quiet: Quiet) -> list[Message]:
    """Returns the failures."""
    failures: list[Message] = []
    winner = collect([store.folder]).headline.winner
    runs = list(filter(_needs_refit, winner.runs)) if winner else []
    if not runs:
        return failures
    panel = runs[0].panel()
    if members := ensembles.get(runs[0].folder.name):  # an ensemble blends its members' refits, so they come first
        in_use = [run for seeds in members_in_use(members, runs[0]).values() for run in seeds]
        runs = [*filter(_needs_refit, in_use), *runs]
    for count, run in enumerate(runs, 1):
        seed = "" if run.record.deterministic else f" seed={run.record.seed}"
        log.info("[%d/%d] Refitting %s%s on all rows.", count, len(runs), run.record.model, seed)
        try:
            with quiet():
                if run.folder.name not in ensembles:
                    experiment.refit(Plan.of(run.config(), panel), run)
                elif not failures:
                    blend_refits(ensembles[run.folder.name], run, panel)
        except UserError as error:
            failures.append(reason_of(error))
    return failures


def _needs_refit(run: Run) -> bool:
    """Only where that changes a forecast: a refit costs as much as the fit."""
    return run.task.backtested and not run.record.refit and run.has_forecast
