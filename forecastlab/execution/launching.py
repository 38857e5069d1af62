"""Make runs as Hydra jobs: through its launchers, and in sight of its callbacks."""

import copy
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, open_dict

from forecastlab.core.executor import Executor
from forecastlab.core.spec import RunSpec
from forecastlab.execution.hydra_values import error_of, literal
from forecastlab.messages.base import Reason
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.run import Run
from forecastlab.support.code import Code
from forecastlab.support.settings import Settings

_SENT = "hydra.job.planned="  # launchers leave an override of Hydra's own keys out of their logs


class Composition(NamedTuple):
    """How Hydra composed a job's config. Its callbacks read this."""

    arguments: list[str]
    choices: dict[str, str | None]  # by group


class SentSpec(NamedTuple):
    """A RunSpec as JSON, which is all that a launcher carries. The data waits in the study's folder."""

    config: Settings
    out: str
    fingerprint: str
    name: str
    code: Code
    command: str
    started: float
    deadline: float
    seconds_needed: float
    arguments: list[str]
    choices: dict[str, str | None]

    @staticmethod
    def of_current_job() -> "SentSpec":
        """Within a task function."""
        node: Any = HydraConfig.get().job
        return SentSpec(*json.loads(node.planned))


class JobFailed(Exception):
    """How a job that did not finish ends, so that a callback sees it as failed."""

    def __init__(self, reason: Reason | None, recorded: bool) -> None:
        super().__init__(reason, recorded)
        self.reason, self.recorded = reason, recorded

    def __str__(self) -> str:
        return str(self.reason)


def validation_score(run: Run) -> float:
    """In the task's metric. NaN where there is none."""
    score = run.score("validation")
    return math.nan if score is None else score


def score_or_raise(run: Run) -> float:
    """What a job returns to Hydra."""
    if not run.finished:
        raise JobFailed(run.reason, recorded=run.folder is not None)
    return validation_score(run)


def store_of(spec: RunSpec) -> FolderStore:
    assert isinstance(spec.store, FolderStore)  # the command line has no other
    return spec.store


@dataclass
class Launching:
    config: DictConfig  # the sweep's, with Hydra's node
    compositions: dict[int, Composition]  # by the number of their spec
    callbacks: Any = field(default_factory=Callback)  # Hydra's list of them, or one that does nothing
    launched: int = 0

    def __post_init__(self) -> None:
        self.config = copy.deepcopy(self.config)  # it is changed for each launch
        self.config.hydra.job.chdir = False

    def launch(
        self, specs: list[RunSpec], task: Callable[[DictConfig], float], folder: Path, **joblib_options: Any
    ) -> dict[RunSpec, Reason | None]:
        """For each, a fault that its store does not record. The launcher's own files go into `folder`."""
        self.config.hydra.sweep.dir = literal(str(folder.resolve()))
        context = HydraContext(_SentConfigs(), self.callbacks)  # type: ignore[arg-type]
        launcher: Any = Plugins.instance().instantiate_launcher(context, task, self.config)
        if joblib_options:
            launcher.joblib |= joblib_options
        first, self.launched = self.launched, self.launched + len(specs)
        faults: dict[RunSpec, Reason | None] = {}
        for spec, returned in zip(specs, launcher.launch(list(map(self._overrides, specs)), first), strict=True):
            error = error_of(returned)
            if error is not None and not isinstance(error, JobFailed):
                raise error
            faults[spec] = error.reason if error and not error.recorded else None
        return faults

    def _overrides(self, spec: RunSpec) -> list[str]:
        composition, options = self.compositions[spec.number], spec.options
        where = str(store_of(spec).folder), spec.panel.fingerprint, spec.name, spec.code()
        when = options.started, spec.deadline, spec.seconds_needed
        sent = SentSpec(spec.config(), *where, options.command, *when, *composition)
        # "$" is escaped, as OmegaConf would read "${" in a setting as a reference.
        return [*composition.arguments, _SENT + json.dumps(sent).replace("$", r"\u0024")]


@dataclass(frozen=True)
class BasicLauncher(Executor):
    """In this process, one after another."""

    launching: Launching

    def run_one(self, spec: RunSpec) -> Run:
        made = []

        def job(config: DictConfig) -> float:
            made.append(Executor().run_one(spec))
            return score_or_raise(made[0])

        self.launching.launch([spec], job, store_of(spec).folder)
        return made[0]


class _SentConfigs:
    """Stands in for Hydra's config loader. A job arrives composed, so files edited while it queues cannot change it."""

    def load_sweep_config(self, master: DictConfig, overrides: Sequence[str]) -> DictConfig:
        text = overrides[-1].removeprefix(_SENT)
        sent = SentSpec(*json.loads(text))
        settings = json.loads(json.dumps(sent.config).replace("${", r"\\${"))
        config = OmegaConf.create(settings | {"hydra": master.hydra})
        with open_dict(config.hydra.job):
            config.hydra.job.planned = text
        config.hydra.overrides.task = sent.arguments
        config.hydra.runtime.choices = sent.choices
        config.hydra.sweep.dir = literal(sent.out)
        return config
