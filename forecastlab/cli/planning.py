"""The distinct runs that a request needs, planned before any of them starts."""

import json
import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from forecastlab.cli.affording import set_strides
from forecastlab.cli.request import JobConfig, Request
from forecastlab.data.panel import Panel
from forecastlab.data.summary import describe
from forecastlab.errors import TooLarge, Unsuitable, UserError
from forecastlab.execution.jobs import Job, JobState
from forecastlab.runs.identity import digest
from forecastlab.runs.store import Store
from forecastlab.support.settings import Settings
from forecastlab.workflows.plan import Plan, check, load_panel

log = logging.getLogger(__name__)


def plan_jobs(request: Request, given: Panel | None = None) -> list[Job]:
    """Raises a user's mistake in any job before the first one starts, and says what the data was taken to be."""
    for config in request.configs:
        check(config.settings)
    asked_at = datetime.now(UTC).isoformat()
    jobs: dict[tuple[str, str], Job] = {}
    said: set[str] = set()
    for config, panel in _with_data(request.configs, given, asked_at):
        try:
            plan = Plan.of(config.settings, panel)
            key = (str(study_folder(config.settings, request.sweep)), plan.name)
        except Unsuitable as error:
            if not request.multirun:
                raise
            _say_once(said, f"Skipped {config.settings['model'].get('name')}: {error.cause} {error.remedy}")
            continue
        if key in jobs and not plan.job.refit:
            continue
        task_key, state = plan.task_key, _state(plan, Store(Path(key[0])))
        if task_key not in said:
            said.add(task_key)
            log.info("\n".join([*describe(panel, plan.task), *(f"WARNING: {line}" for line in plan.warnings)]))
        if state == "due" and (cost := plan.model.cost_warning(panel, plan.task)):
            _say_once(said, f"WARNING: {cost}")
        jobs[key] = Job(
            config.settings,
            request.command,
            asked_at,
            *key,
            plan.model_name,
            _label(config, plan),
            panel.fingerprint,
            task_key,
            plan.model.trained or plan.model.on_device,
            state,
            given,
            digest([key[0], task_key, plan.effective]),
            plan.seconds if state != "unsuitable" and plan.study.time_limit else 0.0,
            plan.model.baseline,
            plan.task.is_large(panel),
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


def _with_data(configs: list[JobConfig], given: Panel | None, asked_at: str) -> Iterator[tuple[JobConfig, Panel]]:
    """The jobs of one data set follow each other, so that only one is in memory."""
    by_data: dict[str, list[JobConfig]] = {}
    for config in configs:
        by_data.setdefault(json.dumps(config.settings["data"]), []).append(config)
    for group in by_data.values():
        panel = given or load_panel(group[0].settings, asked_at)
        set_strides([config.settings for config in group], panel)
        yield from ((config, panel) for config in group)


def _state(plan: Plan, store: Store) -> JobState:
    try:
        earlier = store.finished(plan.name)
        if earlier and plan.reuses(earlier):
            return "due" if plan.job.refit and not earlier.record.refit else "finished earlier"
        plan.check_suitable()
    except Unsuitable:
        return "unsuitable"
    except TooLarge:
        raise
    except Exception:  # the job meets it again, and records it
        return "due"
    return "due"


def _label(config: JobConfig, plan: Plan) -> str:
    hidden = ("model", "seed") if plan.model.deterministic else ("model",)
    return " ".join([plan.model_name, *(line for line in config.varied if line.partition("=")[0] not in hidden)])


def _say_once(said: set[str], line: str) -> None:
    if line not in said:
        said.add(line)
        log.info(line)
