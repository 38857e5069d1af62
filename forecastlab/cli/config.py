"""From key=value arguments to the resolved settings of one job, through Hydra."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override, OverrideType
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, MissingMandatoryValue, OmegaConfBaseException

from forecastlab.cli.arguments import parse, several_values
from forecastlab.cli.sources import ConfigFiles
from forecastlab.cli.study_folder import hydra_folder_key
from forecastlab.errors import UserError
from forecastlab.support.settings import GROUPS, Settings, closest, unknown_key

ENVIRONMENT = "hydra/env=forecastlab"
_EXTRAS = {"hydra/launcher/submitit": "slurm", "hydra/sweeper/optuna": "tune"}  # by the start of a config's path


class Composed(NamedTuple):
    settings: Settings
    absent: list[str]  # the keys that were left out because this job's choices do not have them
    arguments: list[str]  # the others, as Hydra accepts them
    choices: dict[str, str | None]  # by group
    varied: tuple[str, ...] = ()  # the arguments that set it apart from the sweep's other jobs


class Composer:
    def __init__(self, files: ConfigFiles | str | None = None) -> None:
        """A string is the --config-dir."""
        self.files = files if isinstance(files, ConfigFiles) else ConfigFiles.of(files)
        self.loader = self.files.loader()
        self._options: dict[str, list[str]] = {}
        self._composed: dict[tuple[str, ...], DictConfig] = {}
        self._resolver_cache = OmegaConf.create()  # so that ${now:...} has one value for all jobs

    def choices(self, group: str) -> list[str]:
        if group not in self._options:
            with explained():
                self._options[group] = self.loader.get_group_options(group, config_name=self.files.name)
        return self._options[group]

    def is_choice(self, override: Override) -> bool:
        """True for `model=lstm`, which picks a file, and false for `model.hidden=8`."""
        is_group = "." not in override.key_or_group and bool(self.choices(override.key_or_group))
        return is_group and (override.is_sweep_override() or not isinstance(override.value(), dict))

    def sets_a_value(self, override: Override) -> bool:
        """True for a plain `model.hidden=8`: the kind of argument that goes only to the jobs that have its key."""
        plain = override.type == OverrideType.CHANGE and override.package is None
        return plain and not override.is_hydra_override() and not self.is_choice(override)

    def compose(self, arguments: Sequence[str]) -> DictConfig:
        """The whole config, with Hydra's own node. It is kept for the next caller, so leave it unchanged."""
        lines = tuple(str(parse(argument).input_line) for argument in arguments if argument != ENVIRONMENT)
        if lines not in self._composed:
            with explained():
                self._composed[lines] = self.loader.load_configuration(
                    self.files.name, [ENVIRONMENT, *lines], RunMode.RUN
                )
        return self._composed[lines]

    def settings(self, arguments: Sequence[str]) -> Settings:
        job = self.job(arguments)
        if job.absent:
            raise self.unknown_key(job.absent[0], job.settings)
        return job.settings

    def job(self, arguments: Sequence[str], sweeping: bool = False, number: int = 0) -> Composed:
        """Jobs that differ only in their values share the reading of the files."""
        for argument in arguments:
            if parse(argument).is_sweep_override():
                raise several_values(argument)
        whole = self.compose([argument for argument in arguments if not self.sets_a_value(parse(argument))])
        config, absent = self.with_values(whole, arguments)
        present = [str(each.input_line) for each in map(parse, arguments) if each.key_or_group not in absent]
        # Copying Hydra's node costs more than all the rest, and few jobs read it.
        if hydra_folder_key(whole, sweeping) or "${hydra" in str(OmegaConf.to_container(config)):
            config = copy.deepcopy(self.compose(present))
            config.hydra.job.num, config.hydra.job.id = number, str(number)
        OmegaConf.copy_cache(self._resolver_cache, config)
        settings = resolved(config, sweeping, complete=not absent)
        OmegaConf.copy_cache(config, self._resolver_cache)
        own = [line for line in present if not parse(line).is_hydra_override()]
        return Composed(settings, absent, own, dict(whole.hydra.runtime.choices))

    def with_values(self, whole: DictConfig, arguments: Sequence[str]) -> tuple[DictConfig, list[str]]:
        """A copy without Hydra's node in which the arguments' values are set, and the keys that it does not have."""
        config, absent = without_hydra(whole), []
        OmegaConf.set_struct(config, True)
        with explained():
            for override in filter(self.sets_a_value, map(parse, arguments)):
                try:
                    OmegaConf.update(config, override.key_or_group, override.value())
                except (ConfigAttributeError, ConfigKeyError):
                    absent.append(override.key_or_group)
        return config, absent

    def unknown_key(self, key: str, settings: Settings) -> UserError:
        group, _, name = key.partition(".")
        if name and (owners := [choice for choice in self.choices(group) if self._has(group, choice, name)]):
            return UserError(
                f"{key} is not a setting of {group}={settings[group].get('name')}.",
                f"It needs {group}={' or '.join(owners)}.",
            )
        return unknown_key(key, settings)

    def _has(self, group: str, choice: str, name: str) -> bool:
        path = f"{group}/{choice}"
        source = next((source for source in self.loader.get_sources() if source.is_config(path)), None)
        with explained():
            values: Any = OmegaConf.to_container(source.load_config(path).config) if source else {}
        return name in values.get(group, values)


def resolved(config: DictConfig, sweeping: bool = False, complete: bool = True) -> Settings:
    """A job's plain values. Where the config has Hydra's node, they may refer to it, and its folder is their `out`."""
    with explained(), _as_hydra_config(config):
        settings: Any = {}
        for key in config:
            if key != "hydra" and (complete or not OmegaConf.is_missing(config, key)):
                value = config[key]
                if OmegaConf.is_config(value):
                    value = OmegaConf.to_container(value, resolve=True, throw_on_missing=complete)
                settings[key] = value
        if "hydra" in config and (folder_key := hydra_folder_key(config, sweeping)):
            settings["out"] = OmegaConf.select(config, folder_key, throw_on_missing=True)
    for section in GROUPS:
        if section not in settings:
            raise UserError(f"The config has no {section} keys.", "Begin it with `defaults: [config, _self_]`.")
        if not isinstance(settings[section], dict):
            raise UserError(f"{section} is a group of keys.", f"Set one as {section}.KEY=VALUE; --help lists them.")
    return settings


def without_hydra(config: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])


@contextmanager
def _as_hydra_config(config: DictConfig) -> Iterator[None]:
    """${hydra:...} reads this config within the block."""
    if "hydra" not in config:
        yield
        return
    before = HydraConfig.instance().cfg
    HydraConfig.instance().set_config(config)
    try:
        yield
    finally:
        HydraConfig.instance().cfg = before
        OmegaConf.set_readonly(config.hydra, False)


@contextmanager
def explained() -> Iterator[None]:
    """What goes wrong in a config, as a cause and a remedy."""
    try:
        yield
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} is not set.", f"Add {error.full_key}=... to the command.") from None
    except MissingConfigException as error:
        raise _missing_file(error) from None
    except yaml.YAMLError as error:
        raise UserError(f"A config file is not valid YAML: {' '.join(str(error).split())}", "Mend that file.") from None
    except (HydraException, OmegaConfBaseException, ValueError, TypeError) as error:
        if isinstance(error, UserError):
            raise
        lines = [line.strip() for line in (str(error) or str(error.__cause__)).splitlines() if line.strip()]
        key = getattr(error, "full_key", None)
        cause = f"{key}: {lines[0]}" if key else " ".join(lines[:2])
        raise UserError(cause, "See the choices and keys with --help.") from None


def _missing_file(error: MissingConfigException) -> UserError:
    path = str(error.missing_cfg_file)
    group, _, choice = path.partition("/") if not path.startswith("hydra/") else path.rpartition("/")
    for start, extra in _EXTRAS.items():
        if path.startswith(start):
            return UserError(f"{group}={choice} is not installed.", f"Install forecastlab with its {extra} extra.")
    if error.options is None:
        return UserError(str(error).splitlines()[0], "Check that name, --config-name and --config-path.")
    remedy = closest(choice, list(error.options))
    if group == "data" and "." in choice:
        remedy = f"For a file of your own, set data=table data.path={choice}."
    return UserError(f"{group}={choice} is not a choice.", remedy)
