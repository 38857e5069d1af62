"""One command, top to bottom: plan its jobs, run those that are due, and conclude each study."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from forecastlab.cli import summary
from forecastlab.cli.config import Composer
from forecastlab.cli.console import muted
from forecastlab.cli.planning import Planner
from forecastlab.cli.request import Request
from forecastlab.data.panel import Panel
from forecastlab.errors import UserError
from forecastlab.execution.jobs import Job, Outcome, outcome_of
from forecastlab.execution.launching import Launching
from forecastlab.execution.progress import on_terminal
from forecastlab.execution.schedule import Schedule
from forecastlab.execution.time_limit import TimeLimit
from forecastlab.execution.workers import Workers
from forecastlab.report.folders import report_folder
from forecastlab.report.wording.words import counted
from forecastlab.runs.files import Damaged
from forecastlab.runs.store import StudyRecord, Trial
from forecastlab.support.settings import JobSettings, StudySettings, build
from forecastlab.workflows import experiment
from forecastlab.workflows.delivery import Extras
from forecastlab.workflows.recording import deliver

if TYPE_CHECKING:
    from forecastlab.workflows.study import Conclusion

log = logging.getLogger(__name__)


class CommandResult(NamedTuple):
    outcomes: list[Outcome]
    conclusions: list["Conclusion"]  # one for each study folder of a sweep
    refused: int = 0  # trials of a search whose settings are not allowed

    @property
    def failed(self) -> bool:
        in_a_job = any(outcome.status == "failed" for outcome in self.outcomes)
        return in_a_job or self.refused > 0 or any(conclusion.failures for conclusion in self.conclusions)


def drive(request: Request, panel: Panel | None = None, callbacks: Any = None) -> CommandResult:
    """`panel` stands in for the data that the settings name, and `callbacks` are those of a running Hydra.

    A single run that does not finish raises its cause.
    """
    jobs = Planner(request, panel).plan(request.configs)
    sweep = Sweep(request, callbacks)
    with resumable(sweep):
        return sweep.conclude(sweep.run(jobs)) if request.multirun else _single(sweep, jobs[0])


class Sweep:
    """The jobs of one command. A grid gives them all at once, and a search batch by batch."""

    def __init__(self, request: Request, callbacks: Any = None) -> None:
        self.request = request
        self.jobs: list[Job] = []
        workers = _workers(request, callbacks)
        launching = Launching.of(request.shared, callbacks) if callbacks and not workers else None
        self.schedule = Schedule([], workers, None, muted, launching)

    def run(self, jobs: list[Job], trials: Sequence[Trial] = (), shown: bool = True) -> list[Outcome]:
        self.jobs += jobs
        for store in {job.store for job in jobs}:  # a file of the user's in the way should not cost a whole sweep
            store.check_study_file()
            report_folder(store.folder).check(["report.html", "leaderboard.csv", "forecast.csv"])
        self.record(trials)
        for job in {(job.out, job.fingerprint): job for job in jobs}.values():
            job.store.keep_data(job.plan().panel)
        seconds = jobs[0].settings["study"].get("time_limit")
        limit = TimeLimit.of(seconds, self.request.started, jobs) if seconds else None
        self.schedule = replace(self.schedule, jobs=jobs, limit=limit)
        earlier = [outcome_of(job) for job in jobs if job.state == "finished earlier"]
        unsuitable = [self.schedule.run_here(job) for job in jobs if job.state == "unsuitable"]
        due = [job for job in jobs if job.state == "due"]
        if shown:
            log.info(
                "\n".join(["", *summary.partly_applied(self.request.partly_applied), *summary.skipped(unsuitable)])
            )
            _announce(earlier, due, self.schedule.workers)
        made = self.schedule.run_due(earlier, shown) if due else []
        if shown:
            for line in summary.skipped(made):
                log.info(line)
        by_folder = {outcome.job.folder: outcome for outcome in (*earlier, *unsuitable, *made)}
        return [by_folder[job.folder] for job in jobs]

    def record(self, trials: Sequence[Trial] = ()) -> None:
        """Note in each study what has been asked of it."""
        for out in dict.fromkeys(job.out for job in self.jobs):
            jobs = [job for job in self.jobs if job.out == out]
            store, options = jobs[0].store, build(StudySettings, jobs[0].settings["study"], "study")
            earlier = StudyRecord()  # a run added to a study does not make it forget its control or its search
            with suppress(Damaged):  # it is about to be replaced
                earlier = store.request()
            record = StudyRecord(
                command=self.request.command,
                sweep=self.request.sweep,
                options=replace(options, control=options.control or earlier.options.control),
                tasks=tuple(dict.fromkeys(job.task_key for job in jobs)),
                runs=tuple(job.name for job in jobs),
                asked_at=jobs[0].asked_at,
                trials=tuple(trials) or earlier.trials,
            )
            store.record_request(record)

    def conclude(self, outcomes: list[Outcome]) -> CommandResult:
        for line in summary.remarks(outcomes):
            log.info(line)
        if failures := summary.failures(outcomes):
            log.error(failures)
        elif all(outcome.status == "skipped" for outcome in outcomes):
            raise UserError("No model of this sweep suits the data.", "Mend what they lack, or set model to another.")

        from forecastlab.workflows import study  # it imports matplotlib and SciPy, which a single run need not wait for

        conclusions = []
        for out, store in {job.out: job.store for job in self.jobs}.items():
            runs = [(job.settings, run) for job, run, _ in outcomes if run and job.out == out]
            if any(run.finished for _, run in runs):
                conclusions.append(study.conclude(store, runs, muted, replace(self.schedule, jobs=self.jobs)))
        return CommandResult(outcomes, conclusions)


@contextmanager
def resumable(sweep: Sweep) -> Iterator[None]:
    """Ctrl-C within the block says how to resume, and the workers end with it."""
    try:
        yield
    except KeyboardInterrupt:
        if not sweep.jobs:
            raise
        folders, forced = ", ".join(dict.fromkeys(job.out for job in sweep.jobs)), sweep.jobs[0].settings.get("force")
        how = "the same command without force=true" if forced else f"again: {sweep.request.command}"
        raise KeyboardInterrupt(f"Finished runs are kept in {folders}.\nTo resume, run {how}") from None
    finally:
        if sweep.schedule.workers:
            sweep.schedule.workers.close()


def _workers(request: Request, callbacks: Any) -> Workers | None:
    """None where the jobs run in this process, one after another."""
    counts = {build(JobSettings, {"jobs": config.settings.get("jobs", 1)}, "").jobs for config in request.configs}
    if len(counts) > 1:
        raise UserError("jobs cannot be swept.", "Give jobs one value.")
    count, is_basic = counts.pop(), request.shared.hydra.runtime.choices["hydra/launcher"] == "basic"
    if not is_basic and not request.multirun:
        raise UserError("A launcher runs sweeps only.", "Add --multirun, even for one job.")
    if is_basic and (not request.multirun or count == 1):
        return None
    launching = Launching.of(request.shared, callbacks)
    if is_basic:
        launching.config.hydra.launcher = Composer().compose(["hydra/launcher=joblib"]).hydra.launcher
    return Workers(launching, count)


def _single(sweep: Sweep, job: Job) -> CommandResult:
    if job.settings["study"].get("time_limit"):
        raise UserError(
            "study.time_limit is for a comparison, and this is one run.", "Add sweep=compare, or leave it out."
        )
    job.store.check_study_file()
    sweep.jobs.append(job)
    plan = job.plan(progress_bar=on_terminal())
    run = experiment.run(plan, job.store, job.command)
    if reason := run.record.reason:
        remedy = reason.remedy if len(reason.remedy.splitlines()) == 1 else f"More is in {run.folder / 'log.txt'}."
        raise UserError(reason.cause, remedy)
    sweep.record()
    run = deliver(run, plan.panel, Extras.of(job.settings["task"]))
    log.info("\n".join(summary.of_run(run)))
    return CommandResult([Outcome(job, run)], [])


def _announce(earlier: list[Outcome], due: list[Job], workers: Workers | None) -> None:
    if earlier:
        log.info("%s finished earlier; force=true repeats them.", counted(len(earlier), "run"))
    if due:
        models = Counter(job.model for job in due)
        listed = ", ".join(model if count == 1 else f"{model} x{count}" for model, count in models.items())
        log.info("%s to do%s: %s.", counted(len(due), "run"), f" {workers}" if workers else "", listed)
