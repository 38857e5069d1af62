"""The records of runs, studies and predictions, of formats 1 to 3.

Format 1 names built-in classes by module path, holds notes as sentences, and has no sums of signed errors. Before
format 4, no run has the hashes of its code, and study.json says what was last asked for, finished or not.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from forecastlab.data.panel import Columns
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.messages.base import Message, Names, StatedReason, Text, to_stored
from forecastlab.messages.data import NoFutureInputs
from forecastlab.messages.models import LosesToPersistence
from forecastlab.runs.delivered import TABLES, file_name
from forecastlab.runs.files import read_parts
from forecastlab.runs.folder import is_state_file
from forecastlab.runs.identity import task_key
from forecastlab.runs.migrations.data import migrate_panel
from forecastlab.runs.migrations.tables import stored_epochs
from forecastlab.support.code import OURS, Code

_OLD_CODE = "format "  # and its number, in place of a hash
_NO_FUTURE_INPUTS = re.compile(
    r"There is no forecast\.csv: the known-future columns \((.*?)(?: and ([\d,]+) more)?\) "
    r"have no values .* next (\d+) .*"
)
_LOSES_TO_PERSISTENCE = re.compile(r"(.*) loses to persistence on validation: (\S+) against (\S+)\.")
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


def migrate_targets(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in which every built-in `_target_`, an ensemble's members' too, is a stable name."""
    copy: dict[str, Any] = {
        key: migrate_targets(value) if isinstance(value, Mapping) else value for key, value in settings.items()
    }
    if "_target_" in copy:
        copy["_target_"] = _FORMAT_1_PATHS.get(copy["_target_"], copy["_target_"])
    return copy


def migrate_record(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The values of the result.json in `folder`."""
    version = values["format_version"]
    if version > 3:
        return values
    if version == 1:
        values = values | {"settings": migrate_targets(values["settings"]), "messages": _messages(values)}
    files, task = values.get("files", {}), TypeAdapter(Task).validate_python(values["task"])
    fingerprint, data_end = _data_as_now(folder.resolve().parent / "data" / values["fingerprint"])
    return values | {
        "code": {OURS: f"{_OLD_CODE}{version}"},
        "task_key": task_key(fingerprint, task),
        "data_end": values.get("data_end") or data_end,
        "epochs": stored_epochs(folder / "curve.csv"),
        "has_forecast": "forecast.csv" in files,
        "refit": values.get("refit", False),
        "files": {name: size for name, size in files.items() if is_state_file(name)},
        "table_sizes": {name: files[file_name(name)] for name in TABLES if file_name(name) in files},
    }


def _messages(values: dict[str, Any]) -> dict[str, Any]:
    messages: dict[str, Any] = {
        key: [to_stored(_message(sentence)) for sentence in values.get(key, ())]
        for key in ("notes", "warnings", "data_warnings")
    }
    if error := values.get("error"):
        cause, _, remedy = error.partition("\n")
        messages["reason"] = to_stored(StatedReason(cause, remedy))
    return messages


def _message(sentence: str) -> Message:
    """The kinds that code acts on are recognised. Any other sentence stays as it is."""
    if found := _NO_FUTURE_INPUTS.fullmatch(sentence):
        columns, more = tuple(found[1].split(", ")), int((found[2] or "0").replace(",", ""))
        return NoFutureInputs(Names(columns, len(columns) + more), int(found[3]))
    if found := _LOSES_TO_PERSISTENCE.fullmatch(sentence):
        return LosesToPersistence(found[1], float(found[2]), float(found[3]))
    return Text(sentence)


def _data_as_now(stem: Path) -> tuple[str, str]:
    """The fingerprint that this release gives the data, so that old and new runs rank together, and its last time."""
    with suppress(UserError):
        return _read_data(stem)
    return stem.name, ""


@lru_cache(maxsize=64)  # the name is a hash of the content
def _read_data(stem: Path) -> tuple[str, str]:
    panel = migrate_panel(*read_parts(stem))
    return panel.fingerprint, panel.last_label


def migrate_losses(sums: Columns) -> Columns:
    """A sum that was never stored is unknown."""
    cells = {name: values for name, values in sums.items() if name.rpartition(".")[2] == "cells"}
    unknown = {name.removesuffix("cells"): np.full(each.shape, np.nan) for name, each in cells.items()}
    return {prefix + loss: values for prefix, values in unknown.items() for loss in ("signed", "crps")} | sums


def migrate_promise(arrays: Columns, facts: dict[str, Any], file: Path) -> tuple[Columns, dict[str, Any]]:
    written = datetime.fromtimestamp(file.stat().st_mtime, UTC).isoformat()
    lacking = {"baseline_name": "seasonal_naive", "by_median": False, "made_at": written}
    return {"bias_by_origin": np.full(1, np.nan)} | arrays, lacking | facts


class OldRun(NamedTuple):
    """What a study's migration needs of each of its runs."""

    name: str
    code: Code
    task_key: str
    refit: bool
    finished_at: str


def migrate_study(values: dict[str, Any] | None, read_runs: Callable[[], list[OldRun]]) -> dict[str, Any] | None:
    """The values of study.json, if there is one. Each task of the old runs delivers whichever of them ranks first."""
    if values and values["format_version"] > 3:
        return values
    old = [run for run in read_runs() if run.code[OURS].startswith(_OLD_CODE)]
    if not old:
        return None
    values, by_name = values or {}, {run.name: run for run in old}
    asked = values.get("runs", [])
    tasks = list(dict.fromkeys(by_name[name].task_key for name in asked if name in by_name))
    latest: dict[str, str] = dict.fromkeys(reversed(tasks), "")
    for run in sorted(old, key=lambda run: run.finished_at, reverse=True):
        latest[run.task_key] = max(latest.get(run.task_key, ""), run.finished_at)

    # A comparison that was stopped lacks some of its runs, and has refitted none.
    if values.get("options", {}).get("select") and not set(asked) <= set(by_name):
        refitted = {run.task_key for run in old if run.refit}
        latest = {task: time for task, time in latest.items() if task not in tasks or task in refitted}
        tasks = [task for task in tasks if task in latest]
    if not latest:
        return None
    winners = [{"task": task, "chosen_at": time} for task, time in latest.items()]
    times = {"finished_at": values.get("asked_at", ""), "asked_at": dict.fromkeys(asked, max(latest.values()))}
    return values | {"tasks": tasks, "winners": winners} | times
