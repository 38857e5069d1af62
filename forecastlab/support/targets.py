"""What `_target_` names: a built-in kind of model or data by its stable name, or a user's class by its import path.

Configs and stored runs hold only the stable names, so a built-in class may move or be renamed.
"""

import pkgutil
from collections.abc import Mapping
from typing import Any, TypeVar

from forecastlab.errors import UserError
from forecastlab.support.settings import build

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

# The import paths in runs of format 1, and in users' copies of that release's YAML files.
_FORMAT_1_PATHS = {
    "forecastlab.models.baselines.Zero": "zero",
    "forecastlab.models.baselines.Persistence": "persistence",
    "forecastlab.models.baselines.TrainMean": "train_mean",
    "forecastlab.models.baselines.SeasonalNaive": "seasonal_naive",
    "forecastlab.models.baselines.SeasonalMean": "seasonal_mean",
    "forecastlab.models.baselines.DaytypeMean": "daytype_mean",
    "forecastlab.models.ets.Ets": "ets",
    "forecastlab.models.flat.Ridge": "ridge",
    "forecastlab.models.linear.Linear": "linear",
    "forecastlab.models.flat.Mlp": "mlp",
    "forecastlab.models.recurrent.Lstm": "lstm",
    "forecastlab.models.recurrent.Diffusion": "diffusion",
    "forecastlab.models.attentive.Attentive": "attentive",
    "forecastlab.models.attentive.Transformer": "transformer",
    "forecastlab.models.mixer.SeasonalMixer": "seasonal_mixer",
    "forecastlab.models.dense.Dense": "dense",
    "forecastlab.models.chronos.ChronosBolt": "chronos_bolt",
    "forecastlab.models.chronos.Chronos2": "chronos2",
    "forecastlab.models.ensemble.Ensemble": "ensemble",
    "forecastlab.models.external.External": "external",
    "forecastlab.data.table.Table": "table",
    "forecastlab.data.pygt.Pygt": "pygt",
    "forecastlab.data.transit.Transit": "transit",
    "forecastlab.data.energy.Energy": "energy",
    "forecastlab.data.energy.PublishedEnergy": "energy_published",
    "forecastlab.data.public.Ett": "ett",
    "forecastlab.data.public.M4Hourly": "m4_hourly",
    "forecastlab.data.public.Montevideo": "montevideo",
}
_NAMES_BY_PATH = _FORMAT_1_PATHS | {path: name for name, path in BUILT_IN.items()}


def stable_name(target: str) -> str:
    """The stable name of a built-in class, however it was written. A user's import path stays as it is."""
    return _NAMES_BY_PATH.get(target, target)


def with_stable_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in which every `_target_`, an ensemble's members' too, is a stable name."""
    copy = {key: with_stable_names(value) if isinstance(value, Mapping) else value for key, value in settings.items()}
    if "_target_" in copy:
        copy["_target_"] = stable_name(str(copy["_target_"]))
    return copy


def build_target(base: type[T], values: Mapping[str, Any], group: str) -> T:
    """Build the subclass of `base` that `_target_` names. A stored config can never call anything else."""
    target = stable_name(str(values.get("_target_")))
    try:
        kind = pkgutil.resolve_name(BUILT_IN.get(target, target))
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{group}._target_={target} cannot be imported: {error}.",
            "Run from the folder that holds its module, or add that folder to PYTHONPATH.",
        ) from None
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise UserError(f"{target} is not a {base.__name__}.", f"Set {group}._target_ to a subclass of it.")
    return build(kind, {key: value for key, value in values.items() if key not in ("_target_", "name")}, group)
