"""One command, top to bottom: plan its jobs, run those that are due, and conclude each study."""

import logging
from collections import Counter
from contextlib import closing, suppress
from typing import NamedTuple

from forecastlab.cli import summary
from forecastlab.cli.console import muted
from forecastlab.cli.request import Request
from forecastlab.data.panel import Panel
from forecastlab.errors import UserError
from forecastlab.execution.jobs import EXITED, Job, Outcome, outcome_of, plan_jobs, record_death
from forecastlab.execution.progress import Progress, on_terminal, repeating
from forecastlab.execution.workers import Workers
from forecastlab.runs.files import Damaged
from forecastlab.workflows import experiment, study

log = logging.getLogger(__name__)


class CommandResult(NamedTuple):
    outcomes: list[Outcome]
    conclusions: list[study.Conclusion]  # one for each study folder of a sweep

    @property
    def failed(self) -> bool:
        in_a_job = any(outcome.status == "failed" for outcome in self.outcomes)
        return in_a_job or any(conclusion.failures for conclusion in self.conclusions)


def drive(request: Request, panel: Panel | None = None) -> CommandResult:
    """`panel` stands in for the data that the settings name. A single run that does not finish raises its cause."""
    jobs = plan_jobs(request, panel)
    workers = Workers.of(request)
    try:
        return _sweep(request, jobs, workers) if request.multirun else _single(request, jobs[0])
    except KeyboardInterrupt:
        folders = ", ".join(dict.fromkeys(job.out for job in jobs))
        how = "the same command without force=true" if jobs[0].settings.get("force") else f"again: {request.command}"
        raise KeyboardInterrupt(f"Finished runs are kept in {folders}.\nTo resume, run {how}") from None


def _single(request: Request, job: Job) -> CommandResult:
    run = experiment.run(job.plan(progress_bar=on_terminal()), job.store, job.command)
    if not run.finished:
        cause, *rest = run.result["error"].splitlines()
        raise UserError(cause, rest[0] if len(rest) == 1 else f"More is in {run.folder / 'log.txt'}.")
    _record(request, [job])
    log.info("\n".join(summary.of_run(run)))
    return CommandResult([Outcome(job, run)], [])


def _sweep(request: Request, jobs: list[Job], workers: Workers | None) -> CommandResult:
    studies = {job.out: job.store for job in jobs}
    for out in studies:
        _record(request, [job for job in jobs if job.out == out])
    for job in {(job.out, job.fingerprint): job for job in jobs}.values():
        job.store.keep_data(job.plan().panel)
    earlier = [outcome_of(job) for job in jobs if job.state == "finished earlier"]
    unsuitable = [_run_here(job) for job in jobs if job.state == "unsuitable"]
    due = [job for job in jobs if job.state == "due"]
    log.info("\n".join(["", *request.notes, *summary.skipped(unsuitable)]))
    if earlier:
        log.info("%s finished earlier; force=true repeats them.", summary.runs(len(earlier)))
    made = _run_due(due, workers) if due else []

    by_folder = {outcome.job.folder: outcome for outcome in (*earlier, *unsuitable, *made)}
    outcomes = [by_folder[job.folder] for job in jobs]
    for line in (*summary.skipped(made), *summary.remarks(outcomes)):
        log.info(line)
    if failures := summary.failures(outcomes):
        log.error(failures)
    elif all(outcome.status == "skipped" for outcome in outcomes):
        raise UserError("No model of this sweep suits the data.", "Mend what they lack, or set model to another.")

    conclusions = []
    for out, store in studies.items():
        runs = [(job.settings, run) for job, run, _ in outcomes if run and job.out == out]
        if any(run.finished for _, run in runs):
            conclusions.append(study.conclude(store, runs, muted))
    return CommandResult(outcomes, conclusions)


def _run_due(jobs: list[Job], workers: Workers | None) -> list[Outcome]:
    models = Counter(job.model for job in jobs)
    listed = ", ".join(model if count == 1 else f"{model} x{count}" for model, count in models.items())
    log.info("%s to do%s: %s.", summary.runs(len(jobs)), f" {workers}" if workers else "", listed)
    with closing(Progress(jobs)) as progress, repeating(progress.redraw):
        if workers:
            return workers.run(jobs, progress)
        outcomes = []
        for job in jobs:
            progress.start(job)
            outcomes.append(_run_here(job))
            progress.finish(outcomes[-1])
        return outcomes


def _run_here(job: Job) -> Outcome:
    try:
        with muted():
            return Outcome(job, experiment.run(job.plan(), job.store, job.command))
    except UserError as error:
        return outcome_of(job, str(error))
    except SystemExit:
        return outcome_of(job, record_death(job, EXITED))


def _record(request: Request, jobs: list[Job]) -> None:
    store, options = jobs[0].store, dict(jobs[0].settings["study"])
    with suppress(Damaged):  # it is about to be replaced
        earlier = store.request().get("options", {})
        # A run added to a study does not make the study forget its control.
        options["control"] = options.get("control") or earlier.get("control")
    store.record_request(
        {
            "command": request.command,
            "sweep": request.sweep,
            "options": options,
            "tasks": list(dict.fromkeys(job.task_key for job in jobs)),
            "runs": [job.name for job in jobs],
            "asked_at": jobs[0].asked_at,
        }
    )
