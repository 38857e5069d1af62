"""What follows a sweep's jobs, in the parent process: blend, refit and deliver the winner, and report."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from forecastlab.errors import UserError, reason_of
from forecastlab.features.inputs import inputs_of
from forecastlab.messages.base import Message, Names
from forecastlab.messages.studies import EnsembleFailed, NoTimeToRefit
from forecastlab.report.build import Report
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.selection.collect import collect
from forecastlab.selection.ensemble import Members, choose_members
from forecastlab.support.settings import Settings
from forecastlab.workflows import experiment
from forecastlab.workflows.aggregate import build_report
from forecastlab.workflows.covariates import covariate_gains
from forecastlab.workflows.delivery import Extras
from forecastlab.workflows.ensemble import blend, blend_refits, runs_to_refit
from forecastlab.workflows.plan import Plan
from forecastlab.workflows.recording import deliver
from forecastlab.workflows.refitting import Quiet, Refitting

log = logging.getLogger(__name__)


class Conclusion(NamedTuple):
    report: Report
    failures: list[Message]  # of the ensemble or a refit; the other runs still get their report


def conclude(
    store: Store, jobs: list[tuple[Settings, Run]], quiet: Quiet = nullcontext, refitting: Refitting | None = None
) -> Conclusion:
    """`jobs` are the settings and the run of each job that left one."""
    failures: list[Message] = []
    ensembles, refitting = {}, refitting or Refitting()
    if selecting := any(settings["study"]["select"] for settings, _ in jobs):
        ensembles = _blend(store, jobs, quiet, failures)
    if winner := collect([store.folder]).headline.winner:
        members = ensembles.get(winner.runs[0].folder.name)
        if selecting:
            failures += _refit_winner(winner, members, quiet, refitting)
        extras = Extras(*map(max, zip(*(Extras.of(settings["task"]) for settings, _ in jobs), strict=True)))
        try:
            with quiet():
                _deliver_winner(winner, members, extras, selecting and refitting.has_time(winner.runs[0]))
        except UserError as error:
            failures.append(reason_of(error))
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


def _deliver_winner(winner: Candidate, members: Members | None, extras: Extras, explain: bool) -> None:
    first, panel = winner.runs[0], winner.runs[0].panel()
    explain = explain and first.task.backtested and bool(inputs_of(panel))
    for run in winner.runs:
        deliver(run, panel, extras, partial(covariate_gains, run, panel, members) if explain and run is first else None)


def _refit_winner(winner: Candidate, members: Members | None, quiet: Quiet, refitting: Refitting) -> list[Message]:
    """Returns the failures."""
    if not winner.runs[0].task.backtested or not winner.runs[0].has_forecast:
        return []
    first, panel = winner.runs[0], winner.runs[0].panel()
    runs = runs_to_refit(members, first) if members else winner.runs  # an ensemble blends its members' refits
    due = sorted((run for run in runs if run.has_forecast and not run.record.refit), key=lambda run: run.record.seed)
    refitting.on_workers(due)

    failures: list[Message] = []
    late = []
    for count, run in enumerate(due, 1):
        if Run.open(run.folder).record.refit:
            continue
        plan = Plan.of(run.config(), panel)
        if not refitting.has_time(run):
            late.append(run.record.model)
            continue
        seed = "" if run.record.deterministic else f" seed={run.record.seed}"
        log.info("[%d/%d] Refitting %s%s on all rows.", count, len(due), run.record.model, seed)
        try:
            with quiet():
                experiment.refit(plan, run, picture=plan.study.pictures or not members)
        except UserError as error:
            failures.append(reason_of(error))
    if models := tuple(dict.fromkeys(late)):
        log.info(NoTimeToRefit(Names(models, len(models))))
    if members and not failures:
        try:
            with quiet():
                blend_refits(members, first, panel, anew=len(due) > len(late))
        except UserError as error:
            failures.append(reason_of(error))
    return failures
