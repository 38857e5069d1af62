"""Share study.time_limit among a comparison's candidates, its refits, and the blend and report that must follow."""

import time
from dataclasses import dataclass, replace

from forecastlab.execution.jobs import Job
from forecastlab.runs.run import Run

_SAFE_MODELS = ("seasonal_naive", "persistence")  # in order of preference; they serve any series
# The blend and the report take that long, and as long as that many baselines.
_CLOSING_SECONDS, _CLOSING_RUNS = 8.0, 7.0
_CANDIDATES_SHARE = 0.8  # of the time that is left for them and the refits
_BASELINE_PRICE = 6.0
_REFIT_MARGIN = 1.3  # a refit has more rows than the fit


@dataclass
class TimeLimit:
    end: float  # as `time.time()` counts
    baseline_seconds: float  # the estimate for the cheapest job
    estimated: float = 1.0  # of the jobs so far; the first second makes the pace start at 1
    taken: float = 1.0
    begun: float = 0.0

    @staticmethod
    def of(seconds: float, started: float, jobs: list[Job]) -> "TimeLimit":
        return TimeLimit(
            started + seconds, min((job.seconds for job in jobs if job.seconds), default=0.0), begun=time.time()
        )

    @property
    def pace(self) -> float:
        """How much longer than estimated this machine takes."""
        return self.taken / self.estimated

    @property
    def refits_end(self) -> float:
        return self.end - self.pace * (_CLOSING_SECONDS + _CLOSING_RUNS * self.baseline_seconds)

    def bound(self, job: Job) -> Job:
        deadline = self.begun + _CANDIDATES_SHARE * (self.refits_end - self.begun)
        return replace(job, seconds=self.pace * job.seconds, deadline=deadline)

    def observe(self, job: Job, seconds: float) -> None:
        self.estimated += job.seconds
        self.taken += seconds

    def refit_seconds(self, run: Run) -> float:
        record = run.record
        return _REFIT_MARGIN * (record.fit_seconds - record.compile_seconds) + self.pace * self.baseline_seconds


def price(job: Job) -> float:
    """Its seconds, for the order of the jobs. A further baseline adds little, so the cheapest models go before it."""
    return job.seconds * (_BASELINE_PRICE if job.baseline else 1)


def safe_jobs(jobs: list[Job]) -> list[Job]:
    """For each study and task, the one that runs whatever the time, so that there is always a forecast."""

    def preference(job: Job) -> tuple[int, bool, float]:
        place = _SAFE_MODELS.index(job.model) if job.model in _SAFE_MODELS else len(_SAFE_MODELS)
        return place, job.model == "zero", job.seconds

    best: dict[tuple[str, str], Job] = {}
    for job in sorted(jobs, key=preference):
        if job.state != "unsuitable":
            best.setdefault((job.out, job.task_key), job)
    return list(best.values())
