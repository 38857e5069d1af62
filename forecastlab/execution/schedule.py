"""Run a sweep's jobs: in what order, where, and which of them a comparison can do without."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from forecastlab.errors import UserError, reason_of
from forecastlab.execution.jobs import Job, Outcome, outcome_of, record_death, record_unfinished, run_job
from forecastlab.execution.launching import Launching, score_or_raise
from forecastlab.execution.progress import Progress, repeating
from forecastlab.execution.time_limit import TimeLimit, price, safe_jobs
from forecastlab.execution.workers import Workers
from forecastlab.messages.studies import ModelExited
from forecastlab.runs.run import Run
from forecastlab.selection.seeds import why_no_more_seeds
from forecastlab.workflows.refitting import Quiet, Refitting


@dataclass(frozen=True)
class Schedule(Refitting):
    jobs: list[Job]  # all of the sweep, due or not
    workers: Workers | None  # None: in this process, one after another
    limit: TimeLimit | None
    quiet: Quiet
    launching: Launching | None = None  # for the jobs in this process; None where Hydra is not running

    def run_due(self, earlier: list[Outcome], shown: bool = True) -> list[Outcome]:
        """Every candidate's first seed, and then the other seeds of those that are not clearly losing."""
        first_of = {job.candidate: job for job in reversed(self.jobs)}
        due = [job for job in self.jobs if job.state == "due"]
        if self.limit:
            safe = {job.folder for job in safe_jobs(self.jobs)}
            due.sort(key=lambda job: (job.folder not in safe, job.settings["seed"], price(job)))
        waits = [job is not first_of[job.candidate] and job.settings["study"]["select"] for job in due]
        with closing(Progress(due, shown=shown)) as progress, repeating(progress.redraw):
            made = list(self._run([job for job, wait in zip(due, waits, strict=True) if not wait], progress))
            runs = {job.folder: run for job, run, _ in (*earlier, *made) if run and run.finished}
            deserving = []
            for job in (job for job, wait in zip(due, waits, strict=True) if wait):
                first = runs.get(first_of[job.candidate].folder)
                if first and (reason := why_no_more_seeds(first, list(runs.values()), job.large)):
                    record_unfinished(job, "skipped", reason)
                    made.append(outcome_of(job))
                    progress.finish(made[-1])
                else:
                    deserving.append(job)
            return [*made, *self._run(deserving, progress)]

    def run_here(self, job: Job) -> Outcome:
        try:
            with self.quiet():
                run_job(job, job.plan())
        except UserError as error:
            return outcome_of(job, reason_of(error))
        except SystemExit:
            return outcome_of(job, record_death(job, ModelExited()))
        return outcome_of(job)

    def on_workers(self, runs: list[Run]) -> None:
        if not self.workers:
            return
        by_folder = {job.folder.resolve(): job for job in self.jobs}
        refits = []
        for run in runs:
            if job := by_folder.get(run.folder.resolve()):
                job = replace(job, settings=job.settings | {"refit": True, "force": False})
                if self.limit:
                    job = replace(job, seconds=self.limit.refit_seconds(run), deadline=self.limit.refits_end)
                refits.append(job)
        if len(refits) > 1:
            with closing(Progress(refits, "refits")) as progress:
                unseen = Launching.of(self.workers.launching.config)  # the callbacks have had these runs
                replace(self.workers, launching=unseen).run(refits, progress)
        self.workers.close()

    def has_time(self, run: Run) -> bool:
        return self.limit is None or time.time() + self.limit.refit_seconds(run) <= self.limit.refits_end

    def _launch_here(self, job: Job) -> Outcome:
        if self.launching is None:
            return self.run_here(job)
        faults = self.launching.launch([job], lambda config: score_or_raise(self.run_here(job)), job.store.folder)
        return outcome_of(job, faults[job.folder])

    def _run(self, jobs: list[Job], progress: Progress) -> Iterator[Outcome]:
        safe = {job.folder for job in safe_jobs(self.jobs)}

        def bound(job: Job) -> Job:
            return self.limit.bound(job) if self.limit and job.folder not in safe else job

        if self.workers:
            yield from self.workers.run(list(map(bound, jobs)), progress) if jobs else ()
            return
        for job in jobs:
            progress.start(job)
            started = time.time()
            outcome = self._launch_here(bound(job))
            if self.limit and outcome.status == "finished":
                self.limit.observe(job, time.time() - started)
            progress.finish(outcome)
            yield outcome
