"""Run planned jobs as Hydra jobs: through its launchers, and in sight of its callbacks."""

import copy
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict

from forecastlab.execution.hydra_values import error_of, literal
from forecastlab.execution.jobs import Job, Outcome
from forecastlab.messages.base import Reason

_PLANNED = "hydra.job.planned="  # launchers leave an override of Hydra's own keys out of their logs


class JobFailed(Exception):
    """How a job that did not finish ends, so that a callback sees it as failed."""

    def __init__(self, reason: Reason | None, recorded: bool) -> None:
        super().__init__(reason, recorded)
        self.reason, self.recorded = reason, recorded

    def __str__(self) -> str:
        return str(self.reason)


def score_or_raise(outcome: Outcome) -> float:
    """What a job returns to Hydra."""
    if outcome.status != "finished":
        raise JobFailed(outcome.reason, recorded=outcome.fault is None)
    return outcome.score


def current_job() -> Job:
    """Within a task function."""
    node: Any = HydraConfig.get().job
    return Job(**json.loads(node.planned))


@dataclass
class Launching:
    config: DictConfig  # the sweep's, with Hydra's node
    callbacks: Any = field(default_factory=Callback)  # Hydra's list of them, or one that does nothing
    launched: int = 0

    def launch(
        self, jobs: list[Job], task: Callable[[DictConfig], float], folder: Path, **joblib_options: Any
    ) -> dict[Path, Reason | None]:
        """By run folder, a fault that the folder does not record. The launcher's own files go into `folder`."""
        self.config.hydra.sweep.dir = literal(str(folder.resolve()))
        context = HydraContext(_PlannedJobs(), self.callbacks)  # type: ignore[arg-type]
        launcher: Any = Plugins.instance().instantiate_launcher(context, task, self.config)
        if joblib_options:
            launcher.joblib |= joblib_options
        first, self.launched = self.launched, self.launched + len(jobs)
        faults: dict[Path, Reason | None] = {}
        for job, returned in zip(jobs, launcher.launch(list(map(_overrides, jobs)), first), strict=True):
            error = error_of(returned)
            if error is None:
                faults[job.folder] = None
            elif isinstance(error, JobFailed):
                faults[job.folder] = None if error.recorded else error.reason
            else:
                raise error
        return faults

    @staticmethod
    def of(config: DictConfig, callbacks: Any = None) -> "Launching":
        """With a config of its own, to change."""
        config = copy.deepcopy(config)
        config.hydra.job.chdir = False
        return Launching(config, callbacks or Callback())


def _overrides(job: Job) -> list[str]:
    # "$" is escaped, as OmegaConf would read "${" in a setting as a reference.
    return [*job.arguments, _PLANNED + json.dumps(asdict(replace(job, given=None))).replace("$", r"\u0024")]


class _PlannedJobs:
    """Stands in for Hydra's config loader. A job arrives composed, so files edited while it queues cannot change it."""

    def load_sweep_config(self, master: DictConfig, overrides: Sequence[str]) -> DictConfig:
        planned = overrides[-1].removeprefix(_PLANNED)
        job = Job(**json.loads(planned))
        settings = json.loads(json.dumps(job.settings).replace("${", r"\\${"))
        config = OmegaConf.create(settings | {"hydra": master.hydra})
        with open_dict(config.hydra.job):
            config.hydra.job.planned = planned
        config.hydra.overrides.task = job.arguments
        config.hydra.runtime.choices = job.choices
        config.hydra.sweep.dir = literal(job.out)
        return config
