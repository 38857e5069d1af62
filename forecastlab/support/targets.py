"""What `_target_` names: a built-in kind of model or data by its stable name, or a user's class by its import path.

Configs and stored runs hold only the stable names, so a built-in class may move or be renamed.
"""

import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from forecastlab.errors import UserError
from forecastlab.support.code import note_loaded_modules
from forecastlab.support.settings import build, closest

T = TypeVar("T")

# Stable name -> where its class is today. Never change or remove a name.
BUILT_IN = {
    "zero": "forecastlab.models.local.baselines.Zero",
    "persistence": "forecastlab.models.local.baselines.Persistence",
    "train_mean": "forecastlab.models.local.baselines.TrainMean",
    "seasonal_naive": "forecastlab.models.local.baselines.SeasonalNaive",
    "seasonal_mean": "forecastlab.models.local.baselines.SeasonalMean",
    "daytype_mean": "forecastlab.models.local.baselines.DaytypeMean",
    "ets": "forecastlab.models.local.ets.Ets",
    "theta": "forecastlab.models.local.theta.Theta",
    "arima": "forecastlab.models.local.arima.Arima",
    "intermittent": "forecastlab.models.local.intermittent.Intermittent",
    "decomposition": "forecastlab.models.local.decomposition.Decomposition",
    "lightgbm": "forecastlab.models.trees.lightgbm.LightGbm",
    "ridge": "forecastlab.models.regression.ridge.Ridge",
    "linear": "forecastlab.models.regression.linear.Linear",
    "arx": "forecastlab.models.regression.arx.Arx",
    "mlp": "forecastlab.models.neural.mlp.Mlp",
    "lstm": "forecastlab.models.neural.recurrent.Lstm",
    "diffusion": "forecastlab.models.neural.recurrent.Diffusion",
    "attentive": "forecastlab.models.neural.attentive.Attentive",
    "transformer": "forecastlab.models.neural.attentive.Transformer",
    "seasonal_mixer": "forecastlab.models.neural.mixer.SeasonalMixer",
    "dense": "forecastlab.models.neural.dense.Dense",
    "patchtst": "forecastlab.models.neural.published.PatchTst",
    "graph_wavenet": "forecastlab.models.neural.published.GraphWaveNet",
    "chronos_bolt": "forecastlab.models.pretrained.chronos.ChronosBolt",
    "chronos2": "forecastlab.models.pretrained.chronos.Chronos2",
    "ensemble": "forecastlab.models.ensemble.Ensemble",
    "external": "forecastlab.models.external.External",
    "table": "forecastlab.data.table.source.Table",
    "pygt": "forecastlab.data.datasets.pygt.Pygt",
    "transit": "forecastlab.data.datasets.transit.Transit",
    "energy": "forecastlab.data.datasets.energy.Energy",
    "energy_published": "forecastlab.data.datasets.energy.PublishedEnergy",
    "ett": "forecastlab.data.datasets.public.Ett",
    "m4_hourly": "forecastlab.data.datasets.public.M4Hourly",
    "montevideo": "forecastlab.data.datasets.public.Montevideo",
}
_NAMES_BY_PATH = {path: name for name, path in BUILT_IN.items()}


def stable_name(target: str) -> str:
    """The stable name of a built-in class, however it was written. A user's import path stays as it is."""
    return _NAMES_BY_PATH.get(target, target)


def with_stable_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in which every `_target_`, an ensemble's members' too, is a stable name."""
    copy = {key: with_stable_names(value) if isinstance(value, Mapping) else value for key, value in settings.items()}
    if "_target_" in copy:
        copy["_target_"] = stable_name(str(copy["_target_"]))
    return copy


def users_targets(settings: Mapping[str, Any]) -> Iterator[str]:
    """Every `_target_` within the settings that is no built-in one."""
    for key, value in settings.items():
        if key == "_target_" and stable_name(str(value)) not in BUILT_IN:
            yield str(value)
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, Mapping):
                yield from users_targets(item)


def build_target(base: type[T], values: Mapping[str, Any], group: str) -> T:
    """Build the subclass of `base` that `_target_` names. A stored config can never call anything else."""
    target = stable_name(str(values.get("_target_")))
    if target not in BUILT_IN:
        note_loaded_modules()
    try:
        kind = pkgutil.resolve_name(BUILT_IN.get(target, target))
    except (ImportError, AttributeError, ValueError) as error:
        remedy = "Run from the folder that holds its module, or add that folder to PYTHONPATH."
        if target.startswith("forecastlab."):
            remedy = f"A built-in one has a plain name. {closest(target.rpartition('.')[2].lower(), list(BUILT_IN))}"
        raise UserError(f"{group}._target_={target} cannot be imported: {error}.", remedy) from None
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise UserError(f"{target} is not a {base.__name__}.", f"Set {group}._target_ to a subclass of it.")
    return build(kind, {key: value for key, value in values.items() if key not in ("_target_", "name")}, group)
