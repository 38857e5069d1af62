"""The Hydra application: the function of a single run, and the callback and the sweep that make a study of jobs."""

import logging
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, env_override
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from forecastlab.cli.arguments import parse
from forecastlab.cli.command import Command
from forecastlab.cli.config import ENVIRONMENT, Composed, resolved
from forecastlab.cli.sources import HYDRA_VERSION
from forecastlab.cli.study_folder import study_folder
from forecastlab.errors import UserError
from forecastlab.execution.hydra_values import error_of, literal
from forecastlab.support.conf import CONF
from forecastlab.support.pool import started_early

log = logging.getLogger(__name__)
_STUDY_SWEEPER = "hydra_plugins.forecastlab_plugins.StudySweeper"


@dataclass
class _Invocation:
    """What the parts that Hydra calls share, since it makes them itself and returns nothing."""

    command: Command
    failed: bool = False
    chosen_sweeper: str = ""  # its _target_
    out: str | None = None  # of a single run
    new_folders: list[Path] = field(default_factory=list)  # that Hydra makes for it, the deepest first


_INVOCATION: ContextVar[_Invocation] = ContextVar("invocation")


class _Stop(BaseException):
    """Carries a run's error out of a callback, before Hydra adds its own lines. Of an Exception it makes a warning."""


def run_command(command: Command) -> bool:
    """Whether any of its runs failed. A user's mistake is raised."""
    command.check_commas()
    if "forecastlab" not in (command.shared.hydra.callbacks or {}):
        raise UserError("hydra.callbacks.forecastlab is missing.", "Leave that callback, and hydra/env, as they are.")
    if not command.sweeping:
        command.composer.settings(command.arguments)  # for our words on a key that does not exist
    invocation = _Invocation(command)
    token = _INVOCATION.set(invocation)
    try:
        call_hydra(command, ["--multirun"] if command.multirun else [], for_hydra(command))
    finally:
        _INVOCATION.reset(token)
    return invocation.failed


def for_hydra(command: Command) -> list[str]:
    """The arguments as Hydra takes them. It first composes a sweep with the default of each swept group, so the
    keys which that default lacks are held back for the jobs.
    """
    composer = command.composer
    fixed = [argument for argument in command.arguments if not parse(argument).is_sweep_override()]
    absent = composer.with_values(command.shared, fixed)[1] if command.sweeping else []
    lines = []
    for override in map(parse, command.arguments):
        line = str(override.input_line)
        in_a_job_only = command.sweeping and not override.is_hydra_override() and not composer.is_choice(override)
        if in_a_job_only and (override.key_or_group in absent or override.is_delete()):
            continue
        lines.append(f"+{line}" if in_a_job_only and override.is_add() else line)
    return lines


def call_hydra(command: Command, flags: Sequence[str], overrides: Sequence[str]) -> None:
    files, argv = command.files, sys.argv
    environment = [] if "--shell-completion" in flags else [ENVIRONMENT]
    sys.argv = ["forecastlab", *environment, *overrides, *flags, f"--config-path={files.main}", "-cn", files.name]
    try:
        with files.in_use(), env_override({"HYDRA_FULL_ERROR": "1"}):  # else Hydra prints errors in its own way
            single_run()
    except _Stop as stop:
        assert stop.__cause__ is not None
        raise stop.__cause__ from None
    finally:
        sys.argv = argv


@hydra.main(config_path=str(CONF), config_name="config", version_base=HYDRA_VERSION)
def single_run(config: DictConfig) -> float:
    """Returns the validation score in task.metric."""
    from forecastlab.cli.driver import run_single  # --help should not wait for pandas
    from forecastlab.execution.launching import validation_score

    invocation, node = _INVOCATION.get(), HydraConfig.get()
    settings = resolved(config) | {"out": invocation.out}
    job = Composed(settings, [], list(node.overrides.task), dict(node.runtime.choices))
    return validation_score(run_single(invocation.command, job))


def run_sweep(config: DictConfig, context: HydraContext) -> None:
    invocation, command = _INVOCATION.get(), _INVOCATION.get().command
    config.hydra.sweeper._target_ = invocation.chosen_sweeper
    with _workers_starting(command, config):
        from forecastlab.cli.driver import run_grid
        from forecastlab.cli.search import search

        if command.searching:
            studies = search(command, config, context)
        else:
            studies = run_grid(command, config, context.callbacks)
    invocation.failed = any(study.failed for study in studies)


def _workers_starting(command: Command, config: DictConfig) -> AbstractContextManager[None]:
    """Only where `jobs` says how many there will be, and the grid has work for each."""
    count = None if OmegaConf.is_interpolation(config, "jobs") else OmegaConf.select(config, "jobs")
    plain = config.hydra.runtime.choices["hydra/launcher"] == "basic" and not command.searching
    if plain and isinstance(count, int) and 1 < count <= min(command.size, os.cpu_count() or 1):
        return started_early(count, "forecastlab.execution.workers")
    return nullcontext()


class StudyCallback(Callback):
    """The first of hydra.callbacks, so a user's see the config as it leaves it, and have ended before it does."""

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        invocation = _INVOCATION.get()
        _keep_our_layout(config)
        settings = resolved(config)
        folder = study_folder(settings, config.hydra.runtime.choices.get("sweep"))
        invocation.out = settings.get("out")
        invocation.new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
        config.hydra.run.dir = literal(str(folder))

    def on_run_end(self, config: DictConfig, **kwargs: Any) -> None:
        job_return: JobReturn = kwargs["job_return"]
        if error := error_of(job_return):
            for folder in _INVOCATION.get().new_folders:
                with suppress(OSError):  # it is not empty
                    folder.rmdir()
            raise _Stop from error

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        _keep_our_layout(config)
        _INVOCATION.get().chosen_sweeper = config.hydra.sweeper._target_
        config.hydra.sweeper._target_ = _STUDY_SWEEPER


def _keep_our_layout(config: DictConfig) -> None:
    if config.hydra.job.chdir:
        log.warning("WARNING: hydra.job.chdir is not used: paths in the settings start from the working folder.")
    if OmegaConf.is_interpolation(config.hydra.sweep, "subdir") or config.hydra.sweep.subdir != ".":
        log.warning("WARNING: hydra.sweep.subdir is not used: a run's folder is named by its settings.")
    config.hydra.job.chdir, config.hydra.sweep.subdir = False, "."
