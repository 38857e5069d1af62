"""One command, top to bottom: plan its jobs, run those that are due, and conclude each study."""

import copy
import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from forecastlab.cli import summary
from forecastlab.cli.config import Composer
from forecastlab.cli.console import muted
from forecastlab.cli.planning import plan_jobs
from forecastlab.cli.request import Request
from forecastlab.data.panel import Panel
from forecastlab.errors import UserError
from forecastlab.execution.jobs import Job, Outcome, outcome_of
from forecastlab.execution.progress import on_terminal
from forecastlab.execution.schedule import Schedule
from forecastlab.execution.time_limit import TimeLimit
from forecastlab.execution.workers import Workers
from forecastlab.report.folders import report_folder
from forecastlab.report.words import counted
from forecastlab.runs.files import Damaged
from forecastlab.runs.store import StudyRecord
from forecastlab.support.settings import StudySettings, build
from forecastlab.workflows import experiment

if TYPE_CHECKING:
    from forecastlab.workflows.study import Conclusion

log = logging.getLogger(__name__)


class CommandResult(NamedTuple):
    outcomes: list[Outcome]
    conclusions: list["Conclusion"]  # one for each study folder of a sweep

    @property
    def failed(self) -> bool:
        in_a_job = any(outcome.status == "failed" for outcome in self.outcomes)
        return in_a_job or any(conclusion.failures for conclusion in self.conclusions)


def drive(request: Request, panel: Panel | None = None) -> CommandResult:
    """`panel` stands in for the data that the settings name. A single run that does not finish raises its cause."""
    jobs = plan_jobs(request, panel)
    workers = _workers(request)
    if not request.multirun and jobs[0].settings["study"].get("time_limit"):
        raise UserError(
            "study.time_limit is for a comparison, and this is one run.", "Add sweep=compare, or leave it out."
        )
    for store in {job.store for job in jobs}:  # a file of the user's in the way should not cost a whole sweep
        store.check_study_file()
        if request.multirun:
            report_folder(store.folder).check(["report.html", "leaderboard.csv", "forecast.csv"])
    try:
        return _sweep(request, jobs, workers) if request.multirun else _single(request, jobs[0])
    except KeyboardInterrupt:
        folders = ", ".join(dict.fromkeys(job.out for job in jobs))
        how = "the same command without force=true" if jobs[0].settings.get("force") else f"again: {request.command}"
        raise KeyboardInterrupt(f"Finished runs are kept in {folders}.\nTo resume, run {how}") from None
    finally:
        if workers:
            workers.close()


def _workers(request: Request) -> Workers | None:
    """None where the jobs run in this process, one after another."""
    count, hydra = int(request.configs[0].settings.get("jobs", 1)), request.hydra
    if any(int(config.settings.get("jobs", 1)) != count for config in request.configs):
        raise UserError("jobs cannot be swept.", "Give jobs one value.")
    if not hydra.launcher._target_.endswith(".BasicLauncher"):
        if not request.multirun:
            raise UserError("A launcher runs sweeps only.", "Add --multirun, even for one job.")
        return Workers(hydra, count)
    if not request.multirun or count == 1:
        return None
    hydra = copy.deepcopy(hydra)
    hydra.launcher = Composer().compose(["hydra/launcher=joblib"]).hydra.launcher
    return Workers(hydra, count)


def _single(request: Request, job: Job) -> CommandResult:
    run = experiment.run(job.plan(progress_bar=on_terminal()), job.store, job.command)
    if reason := run.record.reason:
        remedy = reason.remedy if len(reason.remedy.splitlines()) == 1 else f"More is in {run.folder / 'log.txt'}."
        raise UserError(reason.cause, remedy)
    _record(request, [job])
    log.info("\n".join(summary.of_run(run)))
    return CommandResult([Outcome(job, run)], [])


def _sweep(request: Request, jobs: list[Job], workers: Workers | None) -> CommandResult:
    studies = {job.out: job.store for job in jobs}
    for out in studies:
        _record(request, [job for job in jobs if job.out == out])
    for job in {(job.out, job.fingerprint): job for job in jobs}.values():
        job.store.keep_data(job.plan().panel)
    seconds = jobs[0].settings["study"].get("time_limit")
    schedule = Schedule(jobs, workers, TimeLimit.of(seconds, request.started, jobs) if seconds else None, muted)
    earlier = [outcome_of(job) for job in jobs if job.state == "finished earlier"]
    unsuitable = [schedule.run_here(job) for job in jobs if job.state == "unsuitable"]
    due = [job for job in jobs if job.state == "due"]
    log.info("\n".join(["", *summary.partly_applied(request.partly_applied), *summary.skipped(unsuitable)]))
    if earlier:
        log.info("%s finished earlier; force=true repeats them.", counted(len(earlier), "run"))
    made = []
    if due:
        _announce(due, workers)
        made = schedule.run_due(earlier)

    by_folder = {outcome.job.folder: outcome for outcome in (*earlier, *unsuitable, *made)}
    outcomes = [by_folder[job.folder] for job in jobs]
    for line in (*summary.skipped(made), *summary.remarks(outcomes)):
        log.info(line)
    if failures := summary.failures(outcomes):
        log.error(failures)
    elif all(outcome.status == "skipped" for outcome in outcomes):
        raise UserError("No model of this sweep suits the data.", "Mend what they lack, or set model to another.")

    from forecastlab.workflows import study  # it imports matplotlib and SciPy, which a single run need not wait for

    conclusions = []
    for out, store in studies.items():
        runs = [(job.settings, run) for job, run, _ in outcomes if run and job.out == out]
        if any(run.finished for _, run in runs):
            conclusions.append(study.conclude(store, runs, muted, schedule))
    return CommandResult(outcomes, conclusions)


def _announce(jobs: list[Job], workers: Workers | None) -> None:
    models = Counter(job.model for job in jobs)
    listed = ", ".join(model if count == 1 else f"{model} x{count}" for model, count in models.items())
    log.info("%s to do%s: %s.", counted(len(jobs), "run"), f" {workers}" if workers else "", listed)


def _record(request: Request, jobs: list[Job]) -> None:
    store, options = jobs[0].store, build(StudySettings, jobs[0].settings["study"], "study")
    if not options.control:  # a run added to a study does not make the study forget its control
        with suppress(Damaged):  # it is about to be replaced
            options = replace(options, control=store.request().options.control)
    tasks = tuple(dict.fromkeys(job.task_key for job in jobs))
    runs = tuple(job.name for job in jobs)
    store.record_request(StudyRecord(request.command, request.sweep, options, tasks, runs, jobs[0].asked_at))
