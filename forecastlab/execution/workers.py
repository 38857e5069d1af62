"""Hand a sweep's jobs to one of Hydra's launchers, and follow them by their folders."""

import os
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from omegaconf import DictConfig
from tqdm import tqdm

from forecastlab.data.panel import Panel
from forecastlab.errors import UserError, is_disk_fault, reason_of
from forecastlab.execution import cluster
from forecastlab.execution.jobs import Job, Outcome, outcome_of, record_death, run_job
from forecastlab.execution.launching import Launching, current_job, score_or_raise
from forecastlab.execution.parent_watch import follow_parent
from forecastlab.execution.progress import Progress, repeating
from forecastlab.messages.base import Reason
from forecastlab.messages.studies import CodeChanged, JobVanished, ModelExited, WorkerKilled
from forecastlab.runs.store import Store
from forecastlab.workflows.plan import Plan


@dataclass(frozen=True)
class Workers:
    launching: Launching
    count: int  # the `jobs` key

    @property
    def hydra(self) -> DictConfig:
        return self.launching.config.hydra

    @property
    def kind(self) -> str:
        """joblib, slurm, local, or the name of another plugin's launcher."""
        return self.hydra.launcher._target_.rpartition(".")[2].removesuffix("Launcher").lower()

    def __str__(self) -> str:
        return f"on up to {self.count} workers" if self.kind == "joblib" and self.count > 1 else f"through {self.kind}"

    def run(self, jobs: list[Job], progress: Progress) -> list[Outcome]:
        """The data must be in each job's study already."""
        if all(job.deadline is None for job in jobs):
            # The long jobs go first, so that no worker is left with one when the others have ended.
            jobs = sorted(jobs, key=lambda job: not job.trained)
        size = self.hydra.sweeper.get("max_batch_size") or (self.count if self.kind == "local" else len(jobs))
        watcher = _ResultWatcher(jobs, progress)
        errors: dict[Path, Reason | None] = {}
        with repeating(watcher.poll):
            for first in range(0, len(jobs), size):
                batch = jobs[first : first + size]
                errors |= self._on_cores(batch, watcher) if self.kind == "joblib" else self._on_cluster(batch, watcher)
        outcomes = [outcome_of(job, errors.get(job.folder)) for job in jobs]
        for outcome in outcomes:
            watcher.report(outcome)
        return outcomes

    def close(self) -> None:
        """Idle workers would hold their memory through the report, and an old working folder into the next sweep."""
        if self.kind == "joblib":
            from joblib.externals.loky import get_reusable_executor

            get_reusable_executor(reuse=True).shutdown(kill_workers=True)

    def _on_cores(self, jobs: list[Job], watcher: "_ResultWatcher") -> dict[Path, Reason | None]:
        """joblib ends every job when one worker dies. Those under way then run alone, to find which one did it."""
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        errors: dict[Path, Reason | None] = {}
        while True:
            try:
                return errors | self._launch(jobs, Path(jobs[0].out))
            except TerminatedWorkerError:
                jobs = [job for job in jobs if job.store.is_partial(job.name) or not watcher.has_ended(job)]
            suspects = [job for job in jobs if job.store.is_partial(job.name)] or jobs[:1]
            for job in suspects:
                try:
                    errors |= self._launch([job], Path(job.out))
                except TerminatedWorkerError:
                    errors[job.folder] = record_death(job, WorkerKilled())
            jobs = [job for job in jobs if job.folder not in errors]
            if not jobs:
                return errors

    def _on_cluster(self, jobs: list[Job], watcher: "_ResultWatcher") -> dict[Path, Reason | None]:
        folder = cluster.new_folder(Path(jobs[0].out))
        try:
            try:
                return self._launch(jobs, folder)
            except Exception as error:  # submitit gives up at the first job that dies, while the others still run
                if is_disk_fault(error):
                    raise
                if not cluster.submitted(folder):
                    raise UserError(
                        f"The jobs could not be submitted: {reason_of(error).cause}",
                        "Check the hydra.launcher keys, or use jobs=N to run on this machine.",
                    ) from None
                cluster.wait(folder, self.kind)
        except KeyboardInterrupt:
            cluster.cancel(folder, self.kind)
            raise
        return {job.folder: record_death(job, JobVanished(str(folder))) for job in jobs if not watcher.has_ended(job)}

    def _launch(self, jobs: list[Job], folder: Path) -> dict[Path, Reason | None]:
        if self.kind != "joblib":
            if self.count > 1 and self.kind == "slurm":
                self.hydra.launcher.array_parallelism = self.count
            return self.launching.launch(jobs, _work, folder)
        if self.count > 1:
            self.hydra.launcher.n_jobs = min(self.count, max(2, len(jobs)))  # 1 would run it in this process
        return self.launching.launch(
            jobs, _work, folder, batch_size=1, initializer=follow_parent, initargs=(os.getpid(),)
        )


def _work(config: DictConfig) -> float:
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which a stopped worker would leak with a warning
    job = current_job()
    fault: Reason | None = None
    try:
        plan = Plan.of(job.settings, _stored_panel(job.out, job.fingerprint))
        if plan.name == job.name:
            run_job(job, plan)
        else:
            fault = CodeChanged()
    except OSError:
        raise
    except Exception as error:
        fault = reason_of(error)
    except SystemExit:
        if "SUBMITIT_EXECUTOR" in os.environ:  # a pre-empted job exits like this, to be queued again
            raise
        fault = record_death(job, ModelExited())
    return score_or_raise(outcome_of(job, fault))


@lru_cache(maxsize=1)
def _stored_panel(out: str, fingerprint: str) -> Panel:
    """Workers read the study's copy: it needs no parsing and no download, and it is the one that was planned on."""
    return Store(Path(out)).panel(fingerprint)


class _ResultWatcher:
    """Launchers return nothing until all jobs have ended, but each job's result.json is new when it has."""

    def __init__(self, jobs: list[Job], progress: Progress) -> None:
        self.progress = progress
        self.before = {job.folder: _result_time(job) for job in jobs}
        self.unreported = {job.folder: job for job in jobs}

    def has_ended(self, job: Job) -> bool:
        return _result_time(job) not in (None, self.before[job.folder])

    def report(self, outcome: Outcome) -> None:
        if self.unreported.pop(outcome.job.folder, None):
            self.progress.finish(outcome)

    def poll(self) -> None:
        for job in list(filter(self.has_ended, self.unreported.values())):
            self.report(outcome_of(job))


def _result_time(job: Job) -> int | None:
    try:
        return (job.folder / "result.json").stat().st_mtime_ns
    except OSError:
        return None
