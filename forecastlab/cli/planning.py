"""The distinct runs that a request needs, planned before any of them starts."""

import json
import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from forecastlab.cli.affording import set_strides
from forecastlab.cli.request import JobConfig, Request
from forecastlab.cli.study_folder import check_out, study_folder
from forecastlab.data.panel import Panel
from forecastlab.data.summary import describe
from forecastlab.errors import TooLarge, Unsuitable, UserError
from forecastlab.execution.jobs import Job, JobState
from forecastlab.runs.identity import digest
from forecastlab.runs.store import Store
from forecastlab.workflows.plan import Plan, check, load_panel

log = logging.getLogger(__name__)


class Planner:
    def __init__(self, request: Request, given: Panel | None = None) -> None:
        """`given` stands in for the data that the settings name."""
        self.request, self.given = request, given
        self.asked_at = datetime.now(UTC).isoformat()
        self._said: set[str] = set()

    def plan(self, configs: list[JobConfig]) -> list[Job]:
        """Raises a user's mistake in any job before the first one starts, and says what the data was taken to be."""
        for config in configs:
            check(config.settings)
        for out in {str(config.settings.get("out") or "") for config in configs}:
            check_out(out)
        jobs: dict[tuple[str, str], Job] = {}
        for config, panel in _with_data(configs, self.given, self.asked_at):
            try:
                plan = Plan.of(config.settings, panel)
                out, name = str(study_folder(config.settings, self.request.sweep)), plan.name
            except Unsuitable as error:
                if not self.request.multirun:
                    raise
                self._say_once(f"Skipped {config.settings['model'].get('name')}: {error.cause} {error.remedy}")
                continue
            if (out, name) not in jobs or plan.job.refit:
                jobs[out, name] = self._job(config, plan, out)
        if not jobs:
            raise UserError("No model of this sweep suits the data.", "Set model to another.")
        return list(jobs.values())

    def _job(self, config: JobConfig, plan: Plan, out: str) -> Job:
        panel, task_key, state = plan.panel, plan.task_key, _state(plan, Store(Path(out)))
        if task_key not in self._said:
            self._said.add(task_key)
            log.info("\n".join([*describe(panel, plan.task), *(f"WARNING: {line}" for line in plan.warnings)]))
        if state == "due" and (cost := plan.cost.warning):
            self._say_once(f"WARNING: {cost}")
        return Job(
            settings=config.settings,
            command=self.request.command,
            asked_at=self.asked_at,
            out=out,
            name=plan.name,
            model=plan.model_name,
            label=_label(config, plan),
            fingerprint=panel.fingerprint,
            task_key=task_key,
            trained=plan.model.traits.trained or plan.model.traits.on_device,
            state=state,
            given=self.given,
            candidate=digest([out, task_key, plan.effective]),
            seconds=plan.seconds if state != "unsuitable" and plan.study.time_limit else 0.0,
            baseline=plan.model.traits.baseline,
            large=plan.task.is_large(panel),
            arguments=config.arguments,
            choices=config.choices,
        )

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            log.info(line)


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
    hidden = ("model", "seed") if plan.model.traits.deterministic else ("model",)
    return " ".join([plan.model_name, *(line for line in config.varied if line.partition("=")[0] not in hidden)])
