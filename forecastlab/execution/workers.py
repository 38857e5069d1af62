"""Hand a sweep's runs to one of Hydra's launchers, and follow them by their folders."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from omegaconf import DictConfig

from forecastlab.core.executor import Executor, longest_first, start_worker
from forecastlab.core.progress import Progress, repeating
from forecastlab.core.run import failure, give_up, make_run
from forecastlab.core.spec import Options, RunSpec
from forecastlab.data.panel import Panel
from forecastlab.errors import UserError, is_disk_fault, reason_of
from forecastlab.execution import cluster
from forecastlab.execution.launching import JobFailed, Launching, SentSpec, score_or_raise, store_of
from forecastlab.messages.base import Reason
from forecastlab.messages.studies import CodeChanged, JobVanished, ModelExited, WorkerKilled
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.run import Run
from forecastlab.support.code import conflicts
from forecastlab.support.pool import pool_options, stop_workers, wait_until_started

Faults = dict[RunSpec, Reason | None]  # those that the store does not record


@dataclass(frozen=True)
class Workers(Executor):
    launching: Launching
    count: int  # the `jobs` key
    side_by_side = True

    @property
    def hydra(self) -> DictConfig:
        return self.launching.config.hydra

    @property
    def kind(self) -> str:
        """joblib, slurm, local, or the name of another plugin's launcher."""
        return self.hydra.launcher._target_.rpartition(".")[2].removesuffix("Launcher").lower()

    def __str__(self) -> str:
        several = self.kind == "joblib" and self.count > 1
        return f" on up to {self.count} workers" if several else f" through {self.kind}"

    def run(self, specs: list[RunSpec], progress: Progress) -> list[Run]:
        """The data must be in each one's store already."""
        size = self.hydra.sweeper.get("max_batch_size") or (self.count if self.kind == "local" else len(specs))
        watcher, ordered = _ResultWatcher(specs, progress), longest_first(specs)
        faults: Faults = {}
        with repeating(watcher.poll):
            for first in range(0, len(ordered), size):
                batch = ordered[first : first + size]
                faults |= self._on_cores(batch, watcher) if self.kind == "joblib" else self._on_cluster(batch, watcher)
        runs = [_left_by_worker(spec, faults.get(spec)) for spec in specs]
        for spec, run in zip(specs, runs, strict=True):
            watcher.report(spec, run)
        return runs

    def for_refits(self) -> Executor:
        """The callbacks have had these runs."""
        return replace(self, launching=Launching(self.launching.config, self.launching.compositions))

    @property
    def cores(self) -> int:
        return self.count if self.kind == "joblib" else 1

    def close(self) -> None:
        if self.kind == "joblib":
            stop_workers()

    def _on_cores(self, specs: list[RunSpec], watcher: "_ResultWatcher") -> Faults:
        """joblib ends every job when one worker dies. Those under way then run alone, to find which one did it."""
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        faults: Faults = {}
        while specs:
            try:
                return faults | self._launch(specs, store_of(specs[0]).folder)
            except TerminatedWorkerError:
                under_way = [spec for spec in specs if store_of(spec).is_claimed(spec.name)]
                specs = [spec for spec in specs if spec in under_way or not watcher.has_ended(spec)]
            for spec in under_way or specs[:1]:
                try:
                    faults |= self._launch([spec], store_of(spec).folder)
                except TerminatedWorkerError:
                    faults[spec] = _record_death(spec, WorkerKilled())
            specs = [spec for spec in specs if spec not in faults]
        return faults

    def _on_cluster(self, specs: list[RunSpec], watcher: "_ResultWatcher") -> Faults:
        folder = cluster.new_folder(store_of(specs[0]).folder)
        try:
            try:
                return self._launch(specs, folder)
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
        return {spec: _record_death(spec, JobVanished(str(folder))) for spec in specs if not watcher.has_ended(spec)}

    def _launch(self, specs: list[RunSpec], folder: Path) -> Faults:
        if self.kind != "joblib":
            if self.count > 1 and self.kind == "slurm":
                self.hydra.launcher.array_parallelism = self.count
            return self.launching.launch(specs, _work, folder)
        if self.count > 1:
            self.hydra.launcher.n_jobs = min(self.count, max(2, len(specs)))  # 1 would run it in this process
        wait_until_started()
        return self.launching.launch(specs, _work, folder, **pool_options())


def _left_by_worker(spec: RunSpec, fault: Reason | None) -> Run:
    try:
        run = None if fault else spec.store.find(spec.name)
    except UserError as unreadable:
        return failure(spec, reason_of(unreadable))
    return run or failure(spec, fault or CodeChanged())


def _record_death(spec: RunSpec, reason: Reason) -> Reason | None:
    return None if give_up(spec, "failed", reason).folder else reason


def _work(config: DictConfig) -> float:
    start_worker()
    try:
        spec = _received(SentSpec.of_current_job())
        return score_or_raise(_run_or_exit(spec))
    except (OSError, JobFailed):
        raise
    except Exception as error:
        raise JobFailed(reason_of(error), recorded=False) from None


def _received(sent: SentSpec) -> RunSpec:
    options, panel = Options.of(sent.config, sent.command, started=sent.started), _panel(sent.out, sent.fingerprint)
    spec = RunSpec.of(sent.config, panel, FolderStore(Path(sent.out)), options)
    spec = replace(spec, deadline=sent.deadline, seconds_needed=sent.seconds_needed)
    if spec.name != sent.name or conflicts(spec.code(), sent.code):
        raise JobFailed(CodeChanged(), recorded=False)
    return spec


def _run_or_exit(spec: RunSpec) -> Run:
    try:
        return make_run(spec)
    except SystemExit:
        if "SUBMITIT_EXECUTOR" in os.environ:  # a pre-empted job exits like this, to be queued again
            raise
        return give_up(spec, "failed", ModelExited())


@lru_cache(maxsize=1)
def _panel(out: str, fingerprint: str) -> Panel:
    """Workers read the study's copy: it needs no parsing and no download, and it is the one that was planned on."""
    return FolderStore(Path(out)).panel(fingerprint)


class _ResultWatcher:
    """Launchers return nothing until all jobs have ended, but each run's result.json is new when it has."""

    def __init__(self, specs: list[RunSpec], progress: Progress) -> None:
        self.progress = progress
        self.before = {spec: _result_time(spec) for spec in specs}
        self.unreported = set(specs)

    def has_ended(self, spec: RunSpec) -> bool:
        return _result_time(spec) not in (None, self.before[spec])

    def report(self, spec: RunSpec, run: Run) -> None:
        if spec in self.unreported:
            self.unreported.remove(spec)
            self.progress.finish(spec, run)

    def poll(self) -> None:
        for spec in list(filter(self.has_ended, self.unreported)):
            self.report(spec, _left_by_worker(spec, None))


def _result_time(spec: RunSpec) -> int | None:
    try:
        return max((folder / "result.json").stat().st_mtime_ns for folder in store_of(spec).versions(spec.name))
    except (OSError, ValueError):  # there is none
        return None
