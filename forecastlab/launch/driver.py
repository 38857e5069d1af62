"""Run the jobs of one command."""

import logging
import shlex
from datetime import UTC, datetime
from pathlib import Path

from hydra.types import RunMode

from forecastlab import experiment, study
from forecastlab.data.summary import describe
from forecastlab.errors import UserError
from forecastlab.launch.config import Composer
from forecastlab.plan import Plan, check, load_panel
from forecastlab.runs.store import Store

log = logging.getLogger(__name__)


def drive(overrides: list[str], multirun: bool, config_dir: str | None) -> int:
    composer = Composer(config_dir)
    master = composer.compose(overrides, RunMode.MULTIRUN)
    sweep = master.hydra.runtime.choices.get("sweep")
    multirun = multirun or master.hydra.mode == RunMode.MULTIRUN
    jobs = [composer.settings(job) for job in (composer.expand(overrides, master) if multirun else [overrides])]
    for settings in jobs:
        check(settings)
    data = jobs[0]["data"]
    stem = Path(data["path"]).name.partition(".")[0] if data.get("path") else data["name"]
    store = Store(Path(jobs[0]["out"] or Path("outputs", f"{stem}-{sweep}" if sweep else stem)))
    asked_at = datetime.now(UTC).isoformat()
    command = shlex.join(["python", "-m", "forecastlab", *["--multirun"] * multirun, *overrides])
    done, tasks = {}, []
    for settings in jobs:
        plan = Plan.of(settings, load_panel(settings, asked_at))
        if plan.name in done:
            continue
        if (key := plan.describe()["task_key"]) not in tasks:
            tasks.append(key)
            log.info("\n".join([*describe(plan.panel, plan.task), *(f"WARNING: {w}" for w in plan.warnings)]))
        run = experiment.run(plan, store, command)
        done[plan.name] = (settings, run)
        if not multirun and not run.finished:
            raise UserError(run.result["error"])
        scores = f"validation {run.score('validation')}, test {run.score('test')}"
        log.info("%s: %s", run.folder, scores if run.finished else run.result["error"])
    store.record_request(
        {"command": command, "sweep": sweep, "options": jobs[0]["study"], "tasks": tasks, "runs": list(done)}
        | {"asked_at": asked_at}
    )
    if multirun:
        study.conclude(store, list(done.values()))
    return int(any(run.result["status"] == "failed" for _, run in done.values()))
