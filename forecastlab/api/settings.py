"""From a function's Python values and the built-in config files to the config of each model. Hydra is not needed."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from forecastlab.errors import UserError
from forecastlab.support.conf import CONF, ROOT
from forecastlab.support.settings import Settings, closest, unknown_key

_CHOICES = {"optimizer": "adam", "device": "cpu", "trainer": "default"}  # as the defaults of conf/config.yaml
_ARGUMENTS = ("data", "data.path", "data.future_path", "data.edges", "model", "sweep", "out")


class Sweep(NamedTuple):
    """What a file of sweeps/ says."""

    keys: Settings
    models: list[str]
    seeds: list[int]

    @staticmethod
    def named(name: str) -> "Sweep":
        keys = yaml.safe_load((ROOT / "sweeps" / f"{name}.yaml").read_text("utf-8"))
        axes = keys.pop("hydra")["sweeper"]["params"]
        return Sweep(keys, axes["model"].split(","), list(map(int, axes["seed"].split(","))))


def check_keys(values: Settings, function: str) -> None:
    for key in values:
        if key in _ARGUMENTS:
            raise UserError(f"{key} is not for settings.", f"The arguments of forecastlab.{function} take its place.")
        if key.lstrip("+~").startswith("hydra"):
            raise UserError(f"{key} is for the command line.", 'For several cores, set "jobs".')


def configs(models: Sequence[str | Settings], values: Settings, sweep: Settings | None = None) -> list[Settings]:
    """A whole config for each model. A key such as model.hidden goes to the models that have it."""
    chosen = {key: value for key, value in values.items() if key in _CHOICES and isinstance(value, str)}
    groups = {group: _choice(group, name) for group, name in (_CHOICES | chosen).items()}
    main = {key: value for key, value in _read("config").items() if key not in ("defaults", "hydra")}
    shared = OmegaConf.merge(main, _read("data/table"), sweep or {}, groups)
    # Names of columns and folders stay out of OmegaConf, which would interpret ${...} in them.
    data = {key.removeprefix("data."): value for key, value in values.items() if key.startswith("data.")}
    others = {key: value for key, value in values.items() if key not in chosen and not key.startswith("data.")}

    made, lacking = [], []
    for model in models:
        config, absent = _with_values(shared, _choice("model", model) if isinstance(model, str) else model, others)
        made.append(config | {"data": config["data"] | data})
        lacking.append(absent)
    if unknown := set.intersection(*lacking):
        raise unknown_key(min(unknown), made[-1])
    return made


def _with_values(shared: Any, model: Settings, values: Settings) -> tuple[Settings, set[str]]:
    """Also returns the keys that this model's config does not have."""
    absent = set()
    try:
        config: Any = OmegaConf.merge(shared, {"model": model})
        OmegaConf.set_struct(config, True)
        for key, value in values.items():
            try:
                OmegaConf.update(config, key.lstrip("+"), value, force_add=key.startswith("+"))
            except (ConfigAttributeError, ConfigKeyError) as error:
                inner = str(error.full_key)  # where the value is a dict, one of its keys may be the unknown one
                absent.add(inner if inner.startswith(f"{key}.") else key)
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}", "Check that key in settings.") from None
    return resolved, absent


def _choice(group: str, name: str) -> Settings:
    choices = sorted(path.stem for path in (CONF / group).glob("*.yaml"))
    if name not in choices:
        raise UserError(f"{group}={name} is not a choice.", closest(name, choices))
    return _read(f"{group}/{name}")


@cache
def _read(name: str) -> Settings:
    """Leave it unchanged."""
    keys: Any = OmegaConf.to_container(OmegaConf.load(CONF / f"{name}.yaml"))
    return keys
