"""A command line, and the config of each of its jobs."""

import itertools
import math
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig

from forecastlab.cli.arguments import is_rarely_an_axis, parse, several_values
from forecastlab.cli.config import Composed, Composer
from forecastlab.cli.sources import ConfigFiles
from forecastlab.errors import UserError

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

    @property
    def sweep(self) -> str | None:
        """The named study."""
        return self.shared.hydra.runtime.choices.get("sweep")

    @property
    def size(self) -> int:
        """How many jobs its grid has."""
        return math.prod(map(len, _axes(self)))

    def jobs(self) -> list[Composed]:
        """Every combination of the listed values. A search's ranges have no values yet, and stand as null.

        A key such as model.hidden goes to the jobs that have it. It is a mistake only where none has.
        """
        self.check_commas()
        axes, jobs = _axes(self), []
        for number, arguments in enumerate(itertools.product(*axes)):
            varied = [line for line, axis in zip(arguments, axes, strict=True) if len(axis) > 1]
            jobs.append(self.job(arguments, varied, number))
        for key in jobs[0].absent:
            if all(key in job.absent for job in jobs):
                raise self.composer.unknown_key(key, jobs[-1].settings)
        return jobs

    def job(self, arguments: Sequence[str], varied: Sequence[str], number: int) -> Composed:
        job = self.composer.job(arguments, self.sweeping, number)
        return job._replace(varied=tuple(line for line in varied if parse(line).key_or_group not in job.absent))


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
