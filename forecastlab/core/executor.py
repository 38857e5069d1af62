"""Where runs are made. The command line has executors of its own, which go through Hydra's launchers."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace

from tqdm import tqdm

from forecastlab.core.progress import Progress
from forecastlab.core.run import failure, give_up, make_run
from forecastlab.core.spec import RunSpec
from forecastlab.messages.studies import CodeChanged, ModelExited, WorkerKilled
from forecastlab.runs.run import Run
from forecastlab.runs.store import MemoryStore
from forecastlab.support.logs import muted
from forecastlab.support.pool import stop_workers, workers


class Executor:
    """In this process, one after another."""

    side_by_side = False

    def run(self, specs: list[RunSpec], progress: Progress) -> list[Run]:
        """A run for each spec, in their order, and each in its store unless it is a failure that the store lacks."""
        runs = []
        for spec in specs:
            progress.start(spec)
            runs.append(self.run_one(spec))
            progress.finish(spec, runs[-1])
        return runs

    def run_one(self, spec: RunSpec) -> Run:
        try:
            with muted():
                return make_run(spec)
        except SystemExit:
            return give_up(spec, "failed", ModelExited())

    def for_refits(self) -> "Executor":
        """The one that adds refits to the runs which this one made."""
        return self if self.side_by_side else Executor()

    @property
    def cores(self) -> int:
        """How many of this machine's its workers take."""
        return 1

    def close(self) -> None:
        """Free its workers."""

    def __str__(self) -> str:
        """Ends the sentence that announces the runs."""
        return ""


@dataclass(frozen=True)
class Processes(Executor):
    """On joblib's workers."""

    count: int
    side_by_side = True

    def run(self, specs: list[RunSpec], progress: Progress) -> list[Run]:
        """joblib ends every job when one worker dies. The rest then run one at a time, to find which one did it."""
        runs: dict[RunSpec, Run] = {}
        self._run_until_death(longest_first(specs), runs, progress)
        for spec in (spec for spec in specs if spec not in runs):
            self._run_until_death([spec], runs, progress)
            if spec not in runs:
                runs[spec] = give_up(spec, "failed", WorkerKilled())
                progress.finish(spec, runs[spec])
        return [runs[spec] for spec in specs]

    @property
    def cores(self) -> int:
        return self.count

    def close(self) -> None:
        stop_workers()

    def __str__(self) -> str:
        return f" on up to {self.count} workers"

    def _run_until_death(self, specs: list[RunSpec], runs: dict[RunSpec, Run], progress: Progress) -> None:
        from joblib import delayed
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        calls = (delayed(_work)(at, _for_worker(spec), spec.name) for at, spec in enumerate(specs))
        with suppress(TerminatedWorkerError):
            for at, run in workers(self.count)(calls):
                runs[specs[at]] = _adopted(specs[at], run)
                progress.finish(specs[at], run)


def longest_first(specs: list[RunSpec]) -> list[RunSpec]:
    """So that no worker is left with a long run when the others have ended. A time limit has its own order."""
    if specs[0].study.time_limit:
        return specs
    return sorted(specs, key=lambda spec: not spec.is_network)


def start_worker() -> None:
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which a stopped worker would leak with a warning


def _for_worker(spec: RunSpec) -> RunSpec:
    """A store in memory cannot be shared, so the worker gets one with this run alone."""
    if not isinstance(spec.store, MemoryStore):
        return replace(spec)  # without what it has worked out, so that the worker checks its own code
    earlier = spec.store.finished(spec.name)
    return replace(spec, store=MemoryStore(earlier) if earlier else MemoryStore())


def _work(at: int, spec: RunSpec, name: str) -> tuple[int, Run]:
    start_worker()
    run = Executor().run_one(spec) if spec.name == name else failure(spec, CodeChanged())
    if isinstance(spec.store, MemoryStore):  # the parent has the data
        run = replace(run, outputs=replace(run.outputs.in_memory(), data=None))
    return at, run


def _adopted(spec: RunSpec, run: Run) -> Run:
    if not isinstance(spec.store, MemoryStore):
        return run
    run = replace(run, outputs=replace(run.outputs.in_memory(), data=spec.panel))
    return spec.store.save(run) if run.finished or not spec.store.finished(spec.name) else run
