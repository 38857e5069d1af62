"""From key=value arguments to the resolved settings of one job, through Hydra."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, MissingMandatoryValue, OmegaConfBaseException

from forecastlab.cli.arguments import parse, several_values
from forecastlab.cli.sources import search_path
from forecastlab.errors import UserError
from forecastlab.support.settings import Settings, closest

_SECTIONS = ("data", "task", "model", "trainer", "optimizer", "device", "study")


class Composer:
    """Composes configs without touching Hydra's global instance."""

    def __init__(self, config_dir: str | None = None) -> None:
        self.loader = ConfigLoaderImpl(search_path(config_dir))
        self._composed: dict[tuple[str, ...], DictConfig] = {}
        self._resolver_cache = OmegaConf.create()  # so that ${now:...} has one value for all jobs

    def choices(self, group: str) -> list[str]:
        return self.loader.get_group_options(group)

    def is_choice(self, override: Override) -> bool:
        """True for `model=lstm`, which picks a file, and false for `model.hidden=8`."""
        is_group = self.loader.repository.group_exists(override.key_or_group)
        return is_group and (override.is_sweep_override() or not isinstance(override.value(), dict))

    def compose(self, arguments: Sequence[str]) -> DictConfig:
        """The whole config, with Hydra's own node. It is kept for the next caller, so leave it unchanged."""
        overrides = list(map(parse, arguments))
        lines = tuple(str(override.input_line) for override in overrides)
        if lines in self._composed:
            return self._composed[lines]
        for override in overrides:
            if override.is_sweep_override():
                raise several_values(override)
            if self.is_choice(override) and not override.is_delete():
                self._check_choice(override.key_or_group, str(override.value()))
        with _explained():
            self._composed[lines] = self.loader.load_configuration("config", list(lines), RunMode.RUN)
        return self._composed[lines]

    def chosen(self, choices: Sequence[str]) -> DictConfig:
        """A job's config before its values are set. Jobs that differ only in those share the reading of the files."""
        whole = self.compose(choices)
        config = OmegaConf.masked_copy(whole, [str(key) for key in whole if key != "hydra"])
        OmegaConf.set_struct(config, True)
        return config

    def settings(self, arguments: Sequence[str]) -> Settings:
        settings, absent = self.settings_where_present(arguments)
        if absent:
            raise self.unknown_key(absent[0], settings)
        return settings

    def settings_where_present(self, arguments: Sequence[str]) -> tuple[Settings, list[str]]:
        """The settings, and the keys that were left out because this job's choices do not have them."""
        overrides = [override for override in map(parse, arguments) if not override.is_hydra_override()]
        config = self.chosen([str(override.input_line) for override in overrides if self.is_choice(override)])
        absent = []
        with _explained():
            for override in overrides:
                if override.is_sweep_override():
                    raise several_values(override)
                if not self.is_choice(override) and not _applied(override, config):
                    absent.append(override.key_or_group)
            OmegaConf.copy_cache(self._resolver_cache, config)
            settings: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=not absent)
            OmegaConf.copy_cache(config, self._resolver_cache)
        for section in _SECTIONS:
            if not isinstance(settings.get(section), dict):
                raise UserError(f"{section} is a group of keys.", f"Set one as {section}.KEY=VALUE; --help lists them.")
        return settings, absent

    def unknown_key(self, key: str, settings: Settings) -> UserError:
        group, _, name = key.partition(".")
        if name and (owners := [choice for choice in self.choices(group) if self._has(group, choice, name)]):
            return UserError(
                f"{key} is not a setting of {group}={settings[group].get('name')}.",
                f"It needs {group}={' or '.join(owners)}.",
            )
        keys = [f"{section}.{name}" for section in _SECTIONS for name in settings[section] if name != "_target_"]
        if name and group in _SECTIONS:
            nearby = [known for known in keys if known.startswith(f"{group}.")]
        else:
            nearby = [*settings, "sweep", *keys] if name else [*settings, "sweep"]
        elsewhere = [known for known in keys if known.partition(".")[2] == (name or group)]
        return UserError(
            f"{key} is not a setting.", f"Did you mean {elsewhere[0]}?" if elsewhere else closest(key, nearby)
        )

    def _check_choice(self, group: str, choice: str) -> None:
        exists = self.loader.repository.config_exists
        needs_submitit = group == "hydra/launcher" and choice.startswith(("slurm", "submitit"))
        if needs_submitit and not exists("hydra/launcher/submitit_slurm"):
            raise UserError(f"{group}={choice} needs submitit.", "Install forecastlab with its slurm extra.")
        if exists(f"{group}/{choice}"):
            return
        remedy = closest(choice, self.choices(group))
        if group == "data" and "." in choice:
            remedy = f"For a file of your own, set data=table data.path={choice}."
        raise UserError(f"{group}={choice} is not a choice.", remedy)

    def _has(self, group: str, choice: str, name: str) -> bool:
        with _explained():
            found: Any = self.loader.repository.load_config(f"{group}/{choice}")
        values: Any = OmegaConf.to_container(found.config)
        return name in values.get(group, values)


def _applied(override: Override, config: DictConfig) -> bool:
    try:
        ConfigLoaderImpl._apply_overrides_to_config([override], config)
    except HydraException as error:
        if isinstance(error.__cause__, ConfigAttributeError | ConfigKeyError):
            return False
        raise
    return True


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} is not set.", f"Add {error.full_key}=... to the command.") from None
    except yaml.YAMLError as error:
        raise UserError(f"A config file is not valid YAML: {' '.join(str(error).split())}", "Mend that file.") from None
    except (HydraException, OmegaConfBaseException, ValueError, TypeError) as error:
        if isinstance(error, UserError):
            raise
        lines = [line.strip() for line in (str(error) or str(error.__cause__)).splitlines() if line.strip()]
        key = getattr(error, "full_key", None)
        cause = f"{key}: {lines[0]}" if key else " ".join(lines[:2])
        raise UserError(cause, "See the choices and keys with --help.") from None
