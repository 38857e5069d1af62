"""The distinct runs that a request needs, planned before any of them starts."""

import json
import logging
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from forecastlab.cli.request import Cell, Request
from forecastlab.data.panel import Panel
from forecastlab.data.summary import describe
from forecastlab.errors import Unsuitable, UserError
from forecastlab.runs.files import write_text
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.runs.writing import seal, write_config
from forecastlab.support.settings import Settings
from forecastlab.workflows.plan import Plan, check, load_panel

log = logging.getLogger(__name__)
EXITED = "The model called sys.exit."
State = Literal["due", "finished earlier", "unsuitable"]


@dataclass(frozen=True)
class Job:
    """Plain values, so that it can travel to a worker, and a thousand of them hold no data."""

    settings: Settings
    command: str
    asked_at: str
    out: str
    name: str  # of its run's folder
    label: str
    fingerprint: str
    task_key: str
    trained: bool
    state: State
    given: Panel | None = None  # data that came as a value and cannot be read again

    @property
    def model(self) -> str:
        return self.label.partition(" ")[0]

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
    error: str | None = None  # a fault that the run's folder does not record

    @property
    def status(self) -> str:
        return self.run.result["status"] if self.run and not self.error else "failed"

    @property
    def cause(self) -> str:
        return self.error or (self.run and self.run.result["error"]) or ""


def outcome_of(job: Job, error: str | None = None) -> Outcome:
    try:
        return Outcome(job, Run.open(job.folder), error)
    except UserError as unreadable:
        return Outcome(job, None, error or str(unreadable))


def record_death(job: Job, cause: str) -> str | None:
    """Write the failed run that the job could not. An earlier finished run stays, and the cause is returned."""
    with job.store.lock(job.name):
        if job.store.finished(job.name):
            return cause
        with job.store.writing(job.name) as folder:
            write_text(folder / "log.txt", cause + "\n")
            write_config(folder, job.settings)
            failure = {"command": job.command, "status": "failed", "error": cause, "metrics": {}}
            seal(folder, job.plan().describe() | failure)
    return None


def plan_jobs(request: Request, given: Panel | None = None) -> list[Job]:
    """Raises a user's mistake in any job before the first one starts, and says what the data was taken to be."""
    for cell in request.cells:
        check(cell.settings)
    asked_at = datetime.now(UTC).isoformat()
    jobs: dict[tuple[str, str], Job] = {}
    said: set[str] = set()
    for cell in _by_data(request.cells):
        panel = given or load_panel(cell.settings, asked_at)
        try:
            plan = Plan.of(cell.settings, panel)
            key = (str(study_folder(cell.settings, request.sweep)), plan.name)
        except Unsuitable as error:
            if not request.multirun:
                raise
            _say_once(said, f"Skipped {cell.settings['model'].get('name')}: {error.cause} {error.remedy}")
            continue
        if key in jobs and not plan.job.refit:
            continue
        task_key, state = plan.describe()["task_key"], _state(plan, Store(Path(key[0])))
        if task_key not in said:
            said.add(task_key)
            log.info("\n".join([*describe(panel, plan.task), *(f"WARNING: {line}" for line in plan.warnings)]))
        if state == "due" and (cost := plan.model.cost_warning(panel, plan.task)):
            _say_once(said, f"WARNING: {cost}")
        jobs[key] = Job(
            cell.settings,
            request.command,
            asked_at,
            *key,
            _label(cell, plan),
            panel.fingerprint,
            task_key,
            plan.model.trained or plan.model.on_device,
            state,
            given,
        )
    if not jobs:
        raise UserError("No model of this sweep suits the data.", "Set model to another.")
    return list(jobs.values())


def study_folder(settings: Settings, sweep: str | None) -> Path:
    if settings.get("out") not in (None, ""):
        return Path(str(settings["out"])).expanduser()
    data = settings["data"]
    name = str(data.get("name") or "data")
    if data.get("path"):
        file = Path(str(data["path"]))
        name = Path(file.stem).stem if file.suffix.lower() in (".gz", ".bz2", ".xz", ".zip", ".zst") else file.stem
    return Path("outputs", f"{name}-{sweep}" if sweep else name)


def _by_data(cells: list[Cell]) -> list[Cell]:
    """The jobs of one data set follow each other, so that only one is in memory."""
    by_data: dict[str, list[Cell]] = {}
    for cell in cells:
        by_data.setdefault(json.dumps(cell.settings["data"]), []).append(cell)
    return [cell for group in by_data.values() for cell in group]


def _state(plan: Plan, store: Store) -> State:
    try:
        earlier = store.finished(plan.name)
        if earlier and not plan.job.force:
            return "due" if plan.job.refit and not earlier.result["refit"] else "finished earlier"
        plan.check_suitable()
    except Unsuitable:
        return "unsuitable"
    except Exception:  # the job meets it again, and records it
        return "due"
    return "due"


def _label(cell: Cell, plan: Plan) -> str:
    hidden = ("model", "seed") if plan.model.deterministic else ("model",)
    return " ".join([plan.model_name, *(line for line in cell.varied if line.partition("=")[0] not in hidden)])


def _say_once(said: set[str], line: str) -> None:
    if line not in said:
        said.add(line)
        log.info(line)
