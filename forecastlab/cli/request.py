"""What one command asks for: the settings of each of its jobs."""

import itertools
import math
import shlex
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig

from forecastlab.cli.arguments import is_rarely_an_axis, parse, several_values
from forecastlab.cli.config import Composer
from forecastlab.cli.sources import ConfigFiles
from forecastlab.errors import UserError
from forecastlab.support.settings import Settings

MOST_JOBS = 10_000


@dataclass(frozen=True)
class Command:
    """A command line, before Hydra has run it."""

    arguments: Sequence[str]  # key=value, as typed
    multirun: bool = False  # the flag; a named sweep needs none
    files: ConfigFiles = field(default_factory=ConfigFiles)
    flags: Sequence[str] = ()  # those that name the files, as typed
    started: float = field(default_factory=time.time)

    def __str__(self) -> str:
        multirun = ["--multirun"] if self.multirun else []
        return shlex.join(["python", "-m", "forecastlab", *multirun, *self.flags, *self.arguments])

    @cached_property
    def composer(self) -> Composer:
        return Composer(self.files)

    @cached_property
    def shared(self) -> DictConfig:
        """The files that all jobs share, which hold the mode, the axes and the launcher."""
        lines = []
        for override in map(parse, self.arguments):
            key = override.key_or_group
            if override.is_sweep_override() and (key == "sweep" or override.is_hydra_override()):
                raise UserError(f"{key} cannot be swept.", f"Give {key} one value in each command.")
            if override.is_hydra_override() or (self.composer.is_choice(override) and not override.is_sweep_override()):
                lines.append(str(override.input_line))
        return self.composer.compose(lines)

    @property
    def sweeping(self) -> bool:
        return self.multirun or self.shared.hydra.mode == RunMode.MULTIRUN

    @property
    def searching(self) -> bool:
        """A sweeper such as Optuna's chooses the jobs."""
        return self.sweeping and self.shared.hydra.runtime.choices["hydra/sweeper"] != "basic"

    def check_commas(self) -> None:
        for argument in self.arguments:
            if parse(argument).is_sweep_override() and (
                not self.sweeping or is_rarely_an_axis(argument, self.multirun)
            ):
                raise several_values(argument, can_sweep=not self.multirun)

    def overrides(self) -> list[Override]:
        """A sweep's `params` and then the arguments. A later one replaces an earlier one with its key."""
        params = (self.shared.hydra.sweeper.get("params") or {}) if self.sweeping else {}
        lines = [*(f"{key}={values}" for key, values in params.items()), *self.arguments]
        return list({each.get_key_element().lstrip("+"): each for each in map(parse, lines)}.values())


class JobConfig(NamedTuple):
    settings: Settings
    varied: list[str]  # the arguments that set it apart from the sweep's other jobs
    arguments: list[str]  # all of its own, and
    choices: dict[str, str | None]  # its files by group, both for Hydra's callbacks


@dataclass(frozen=True)
class Request:
    command: str
    sweep: str | None  # the named study
    multirun: bool
    configs: list[JobConfig]
    shared: DictConfig  # with Hydra's node
    partly_applied: list[str]  # the keys that only some of the jobs have
    started: float  # as `time.time()` counts

    @staticmethod
    def read(arguments: Sequence[str], multirun: bool = False, config_dir: str | None = None) -> "Request":
        return Request.of(Command(arguments, multirun, ConfigFiles.of(config_dir)))

    @staticmethod
    def of(command: Command) -> "Request":
        """Every combination of the listed values. A search's ranges have no values yet, and stand as null."""
        command.check_commas()
        configs, partly_applied = _configs(command, _axes(command))
        return Request.with_jobs(command, configs, partly_applied)

    @staticmethod
    def with_jobs(command: Command, configs: list[JobConfig], partly_applied: Sequence[str] = ()) -> "Request":
        sweep = command.shared.hydra.runtime.choices.get("sweep")
        return Request(
            str(command), sweep, command.sweeping, configs, command.shared, list(partly_applied), command.started
        )


def job_config(
    command: Command, arguments: Sequence[str], varied: Sequence[str], number: int
) -> tuple[JobConfig, list[str]]:
    """Also returns the keys that this job does not have."""
    job = command.composer.job(arguments, command.sweeping, number)
    own = [line for line in varied if parse(line).key_or_group not in job.absent]
    return JobConfig(job.settings, own, job.arguments, job.choices), job.absent


def _axes(command: Command) -> list[list[str]]:
    """For each key, the arguments that it runs through."""
    axes = {}
    for override in command.overrides():
        key = override.get_key_element()
        if not override.is_sweep_override():
            values = [str(override.input_line)]
        elif command.searching and not command.composer.is_choice(override):
            values = [f"{key}=null"]
        elif override.is_discrete_sweep():
            listed = replace(override, config_loader=command.composer.loader).sweep_string_iterator()  # for glob()
            values = [f"{key}={value}" for value in itertools.islice(listed, MOST_JOBS + 1)]
        else:
            raise UserError(
                f"{override.input_line} is a range to search.",
                f"Add hydra/sweeper=optuna, or list values, as in {key}=1,2,3.",
            )
        if not values:
            raise UserError(f"{override.input_line} lists no values.", f"List them, as in {key}=1,2,3 or range(1,4).")
        axes[key] = values
    if math.prod(map(len, axes.values())) > MOST_JOBS:
        longest = max(axes, key=lambda key: len(axes[key]))
        raise UserError(f"The sweep has more than {MOST_JOBS:,} jobs.", f"Give {longest} fewer values.")
    return list(axes.values())


def _configs(command: Command, axes: list[list[str]]) -> tuple[list[JobConfig], list[str]]:
    """A key such as model.hidden goes to the jobs that have it. It is a mistake only where none has."""
    configs, lacking = [], Counter[str]()
    for number, arguments in enumerate(itertools.product(*axes)):
        varied = [line for line, axis in zip(arguments, axes, strict=True) if len(axis) > 1]
        config, absent = job_config(command, arguments, varied, number)
        configs.append(config)
        lacking.update(absent)
    for key, count in lacking.items():
        if count == len(configs):
            raise command.composer.unknown_key(key, configs[-1].settings)
    return configs, list(lacking)
