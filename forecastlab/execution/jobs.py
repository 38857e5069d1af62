"""One job, and how it came out."""

import math
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from forecastlab.data.panel import Panel
from forecastlab.errors import UserError, reason_of
from forecastlab.messages.base import Reason
from forecastlab.messages.studies import NoTimeLeft
from forecastlab.runs.record import Status
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.runs.writing import seal, write_config
from forecastlab.support.files import write_text
from forecastlab.support.settings import Settings
from forecastlab.workflows import experiment
from forecastlab.workflows.plan import Plan, load_panel

JobState = Literal["due", "finished earlier", "unsuitable"]


@dataclass(frozen=True)
class Job:
    """Plain values without the data, so that it can travel to a worker."""

    settings: Settings
    command: str
    asked_at: str
    out: str
    name: str  # of its run's folder
    model: str
    label: str  # the model, and the arguments that set it apart from the sweep's other jobs
    fingerprint: str
    task_key: str
    trained: bool
    state: JobState
    given: Panel | None = None  # data that came as a value and cannot be read again
    candidate: str = ""  # equal for jobs that differ only in their seed
    seconds: float = 0.0  # roughly what it takes
    baseline: bool = False
    large: bool = False  # as `Task.is_large`
    deadline: float | None = None  # as `time.time()` counts
    arguments: list[str] = field(default_factory=list)  # its overrides, and
    choices: dict[str, str | None] = field(default_factory=dict)  # its files by group, both for Hydra's callbacks

    @property
    def store(self) -> Store:
        return Store(Path(self.out))

    @property
    def folder(self) -> Path:
        return Path(self.out, self.name)

    def plan(self, progress_bar: bool = False) -> Plan:
        plan = Plan.of(self.settings, self.given or load_panel(self.settings, self.asked_at))
        return replace(plan, context=replace(plan.context, progress=progress_bar))


class Outcome(NamedTuple):
    job: Job
    run: Run | None
    fault: Reason | None = None  # one that the run's folder does not record

    @property
    def status(self) -> str:
        return self.run.record.status if self.run and not self.fault else "failed"

    @property
    def reason(self) -> Reason | None:
        """Why it did not finish."""
        return self.fault or (self.run.record.reason if self.run else None)

    @property
    def score(self) -> float:
        """On validation, in the task's metric. NaN where there is none."""
        score = self.run.score("validation") if self.run and self.status == "finished" else None
        return math.nan if score is None else score


def outcome_of(job: Job, fault: Reason | None = None) -> Outcome:
    try:
        return Outcome(job, Run.open(job.folder), fault)
    except UserError as unreadable:
        return Outcome(job, None, fault or reason_of(unreadable))


def run_job(job: Job, plan: Plan) -> None:
    """Leave its run, or the record of why there is none. Raises UserError where an earlier run is kept instead."""
    if job.deadline is None:
        experiment.run(plan, job.store, job.command)
    elif time.time() + job.seconds > job.deadline:
        record_unfinished(job, "skipped", NoTimeLeft(), plan)
    else:
        experiment.run(replace(plan, context=replace(plan.context, deadline=job.deadline)), job.store, job.command)


def record_death(job: Job, reason: Reason) -> Reason | None:
    """Write the failed run that the job could not. An earlier finished run stays, and the reason is returned."""
    return record_unfinished(job, "failed", reason)


def record_unfinished(job: Job, status: Status, reason: Reason, plan: Plan | None = None) -> Reason | None:
    with job.store.lock_run(job.name):
        if job.store.finished(job.name):
            return reason
        with job.store.writing(job.name) as folder:
            write_text(folder / "log.txt", f"{reason}\n")
            plan = plan or job.plan()
            write_config(folder, plan.settings_used())
            seal(folder, plan.record(job.command).unfinished(status, reason))
    return None
