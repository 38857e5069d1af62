"""What one command asks for: the settings of each of its jobs."""

import itertools
import math
import shlex
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from omegaconf import DictConfig

from forecastlab.cli.arguments import LIST_KEYS, parse, several_values
from forecastlab.cli.config import Composer
from forecastlab.errors import UserError
from forecastlab.support.settings import Settings

MOST_JOBS = 10_000


class JobConfig(NamedTuple):
    settings: Settings
    varied: list[str]  # the arguments that set it apart from the sweep's other jobs


@dataclass(frozen=True)
class Request:
    command: str
    sweep: str | None  # the named study
    multirun: bool
    configs: list[JobConfig]
    hydra: DictConfig
    partly_applied: list[str]  # the keys that only some of the jobs have
    started: float  # as `time.time()` counts

    @staticmethod
    def read(arguments: Sequence[str], multirun: bool = False, config_dir: str | None = None) -> "Request":
        started = time.time()
        flags = ["--multirun"] if multirun else []
        if config_dir:
            flags += ["--config-dir", config_dir]
        command = shlex.join(["python", "-m", "forecastlab", *flags, *arguments])
        composer = Composer(config_dir)
        hydra = _hydra_node(composer, arguments)
        sweeping = multirun or (hydra.mode is not None and hydra.mode.name == "MULTIRUN")
        for override in map(parse, arguments):
            # Under sweep=NAME, data.id=store,item is far more often a list that lacks its brackets than an axis.
            ambiguous = not sweeping or (not multirun and override.key_or_group in LIST_KEYS)
            if override.is_sweep_override() and ambiguous:
                raise several_values(override, can_sweep=True)
        params = (hydra.sweeper.params or {}) if sweeping else {}
        axes = _axes(composer, [*(f"{key}={values}" for key, values in params.items()), *arguments])
        configs, partly_applied = _configs(composer, axes)
        return Request(command, hydra.runtime.choices.get("sweep"), sweeping, configs, hydra, partly_applied, started)


def _hydra_node(composer: Composer, arguments: Sequence[str]) -> DictConfig:
    """The mode, the axes and the launcher, which are the same for every job."""
    shared = []
    for override in map(parse, arguments):
        key = override.key_or_group
        if key in ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir", "hydra.job.chdir"):
            raise UserError(f"{key} is not used: a run's folder is named by its settings.", "Set out=FOLDER instead.")
        if override.is_sweep_override() and (key == "sweep" or override.is_hydra_override()):
            raise UserError(f"{key} cannot be swept.", f"Give {key} one value in each command.")
        if override.is_hydra_override() or (composer.is_choice(override) and not override.is_sweep_override()):
            shared.append(str(override.input_line))
    hydra = composer.compose(shared).hydra
    if hydra.runtime.choices["hydra/sweeper"] != "basic":
        raise UserError("Only Hydra's basic sweeper is supported.", "Leave out hydra/sweeper, and list the values.")
    return hydra


def _axes(composer: Composer, arguments: Sequence[str]) -> list[list[str]]:
    """For each key, the arguments that it runs through. A later one replaces an earlier one."""
    axes = {}
    for override in map(parse, arguments):
        key = override.get_key_element()
        if not override.is_sweep_override():
            values = [str(override.input_line)]
        elif override.is_discrete_sweep():
            listed = replace(override, config_loader=composer.loader).sweep_string_iterator()  # glob() reads the group
            values = [f"{key}={value}" for value in itertools.islice(listed, MOST_JOBS + 1)]
        else:
            values = []
        if not values:
            raise UserError(f"{override.input_line} lists no values.", f"List them, as in {key}=1,2,3 or range(1,4).")
        axes[key.lstrip("+")] = values
    if math.prod(map(len, axes.values())) > MOST_JOBS:
        longest = max(axes, key=lambda key: len(axes[key]))
        raise UserError(f"The sweep has more than {MOST_JOBS:,} jobs.", f"Give {longest} fewer values.")
    return list(axes.values())


def _configs(composer: Composer, axes: list[list[str]]) -> tuple[list[JobConfig], list[str]]:
    """A key such as model.hidden goes to the jobs that have it. It is a mistake only where none has."""
    configs, lacking = [], Counter[str]()
    for job in itertools.product(*axes):
        settings, absent = composer.settings_where_present(job)
        varied = [line for line, axis in zip(job, axes, strict=True) if len(axis) > 1]
        configs.append(JobConfig(settings, [line for line in varied if parse(line).key_or_group not in absent]))
        lacking.update(absent)
    for key, count in lacking.items():
        if count == len(configs):
            raise composer.unknown_key(key, configs[-1].settings)
    return configs, list(lacking)
