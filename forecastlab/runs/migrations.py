"""Read what earlier releases stored as if this one had written it. The stored files are never changed.

Format 1 differs from format 2 in that it names built-in classes by module path, holds notes and errors as sentences,
knows a model's covariates by their position, keeps the rows that ets was fitted on, and takes some years for steps.
Format 2 differs from format 3 in that a calibration gives the task's quantiles and no whole distribution, and that an
ensemble blends points. Format 3 differs from format 4 in that a panel leaves out the parts that are not set, and shows
its categories only in the names of its covariates.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

from forecastlab.data.panel import Columns, Panel, with_prefix
from forecastlab.data.table.detect.kinds import is_year
from forecastlab.data.task import Task
from forecastlab.evaluation.blend_weights import MemberKinds
from forecastlab.evaluation.blending import Blend
from forecastlab.evaluation.calibration import Calibration
from forecastlab.evaluation.error_shapes import CLASSES, DENSE_CLASSES
from forecastlab.evaluation.marginals import interpolation, knot_levels, open_levels
from forecastlab.messages.base import Message, Names, StatedReason, Text, as_message, to_stored
from forecastlab.messages.data import NoFutureInputs
from forecastlab.messages.models import LosesToPersistence
from forecastlab.models.base import State
from forecastlab.models.ensemble import blend_arrays
from forecastlab.runs.files import Damaged, read_json
from forecastlab.runs.folder import is_run_file
from forecastlab.support.settings import Settings
from forecastlab.support.targets import with_stable_names

_NO_FUTURE_INPUTS = re.compile(
    r"There is no forecast\.csv: the known-future columns \((.*?)(?: and ([\d,]+) more)?\) "
    r"have no values .* next (\d+) .*"
)
_LOSES_TO_PERSISTENCE = re.compile(r"(.*) loses to persistence on validation: (\S+) against (\S+)\.")
_SCALER_BY_POSITION = re.compile(r"((?:\d+\.)*)scaler\.(past|future|static)(\d+)")  # the prefix is an ensemble member's
_ETS_HISTORY = re.compile(r"((?:\d+\.)*)history")
_ETS_WITH_HISTORY = {"history", "first_step", "start", "forms", "size", "unfitted", "_fallback"}
_IDS_OF_ROWS = re.compile(r"Columns \(rows layout\): .*?; id: (.*?)(?:; .*)?\.")


def migrate_record(values: dict[str, Any]) -> dict[str, Any]:
    """The values of a result.json."""
    if values["format_version"] > 1:
        return values
    messages: dict[str, Any] = {
        key: [to_stored(_message(sentence)) for sentence in values.get(key, ())]
        for key in ("notes", "warnings", "data_warnings")
    }
    if error := values.get("error"):
        cause, _, remedy = error.partition("\n")
        messages["reason"] = to_stored(StatedReason(cause, remedy))
    # In format 1 a refit listed every file in the folder, the user's own notes too.
    files = {name: size for name, size in values.get("files", {}).items() if is_run_file(name)}
    return values | {"settings": with_stable_names(values["settings"]), "messages": messages, "files": files}


def _message(sentence: str) -> Message:
    """The kinds that code acts on are recognised. Any other sentence stays as it is."""
    if found := _NO_FUTURE_INPUTS.fullmatch(sentence):
        columns, more = tuple(found[1].split(", ")), int((found[2] or "0").replace(",", ""))
        return NoFutureInputs(Names(columns, len(columns) + more), int(found[3]))
    if found := _LOSES_TO_PERSISTENCE.fullmatch(sentence):
        return LosesToPersistence(found[1], float(found[2]), float(found[3]))
    return Text(sentence)


def migrate_config(config: Settings, folder: Path) -> Settings:
    """The config.yaml of the run in `folder`. If its model took years for steps, newer data is read so too."""
    try:
        schema = read_json(folder / "model" / "schema.json")
    except Damaged:  # the run has no model, or the fault is reported where the model is read
        return config
    if schema["format_version"] > 1 or schema["clock"]["freq"] or not is_year(str(schema["clock"]["first"])):
        return config
    data = config["data"] | {"time_format": "steps"}
    # With a time format, any heading that holds a digit is taken for a time, unless it is named as an id.
    for note in schema["about"]["notes"]:
        if found := _IDS_OF_ROWS.fullmatch(note):
            data["id"] = data["id"] or list(schema["id_columns"]) or [found[1]]
    return config | {"data": data}


def migrate_panel(arrays: Columns, facts: dict[str, Any]) -> Panel:
    """From what `Panel.parts` gave in any release. `facts` also holds the `format_version`."""
    if facts["format_version"] > 3:
        return Panel.from_parts(arrays, facts)
    facts = {"hierarchy": None, "holidays": (), "launches": None} | facts
    facts["about"] = {"source_columns": {}} | facts["about"]
    if facts["launches"]:
        facts["launches"] = {"future": {}} | facts["launches"]
    notes = " ".join(str(as_message(note)) for note in facts["about"]["notes"])
    facts["categories"] = _levels_by_column([*facts["past"], *facts["future"], *facts["static"]], notes)
    return Panel.from_parts(arrays, facts)


def _levels_by_column(names: list[str], notes: str) -> dict[str, list[str]]:
    """Every name with an equals sign was an indicator. Even that of a numeric column stays one, as models read it so.

    A column's own name may hold the sign too. The note on the file's columns then shows where that name ends.
    """
    levels: dict[str, list[str]] = {}
    for name in names:
        if prefixes := [name[:place] for place, sign in enumerate(name) if sign == "="]:
            listed = [prefix for prefix in prefixes if re.search(rf"[:,] {re.escape(prefix)}[,;.]", notes)]
            column = listed[-1] if listed else prefixes[0]
            levels.setdefault(column, []).append(name.removeprefix(f"{column}="))
    return levels


def migrate_state(state: State, version: int, schema: Panel) -> State:
    """A saved model's state. `schema` has the covariates of the data that it was fitted on."""
    if version > 3:
        return state
    state = State(_with_ets_end_states(state.arrays), state.facts)  # a later ensemble may have a member of format 1
    if version > 1:
        return state
    arrays = {}
    for key, values in state.arrays.items():
        found = _SCALER_BY_POSITION.fullmatch(key)
        if found and f"{found[1]}scaler.rows" in state.arrays:  # else it is a user's own array of such a name
            prefix, role, position = found.groups()
            key = f"{prefix}scaler.{role}.{list(getattr(schema, role))[int(position)]}"
        arrays[key] = values
    return State(arrays, _with_new_layout(state.facts, list(schema.future)))


def _with_ets_end_states(arrays: Columns) -> Columns:
    """Find each ets that kept its fitted rows, also within an ensemble, and keep the states at their end instead."""
    arrays = dict(arrays)
    for prefix in [found[1] for key in arrays if (found := _ETS_HISTORY.fullmatch(key))]:
        own = with_prefix(arrays, prefix)
        if own.keys() != _ETS_WITH_HISTORY:  # a user's own array of that name
            continue
        history, first_step = arrays.pop(f"{prefix}history"), arrays.pop(f"{prefix}first_step")
        arrays[f"{prefix}end_forms"] = _smoothed(own["forms"], history / own["size"], own["start"])
        arrays[f"{prefix}start"], arrays[f"{prefix}end"] = first_step + own["start"], first_step + len(history)
    return arrays


def _smoothed(forms: np.ndarray, values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Forms [series, form, column] that stand at the rows `start` of values [time, series], run to their end.

    It repeats kernels/statistical/smoothing_run.c, because reading a run must need neither tinygrad nor a compiler.
    """
    columns = np.moveaxis(forms, -1, 0).copy()
    for row, actual in enumerate(values[..., None]):
        weight, alpha, beta, gamma, phi, multiplies, level, trend, season, *later_seasons = columns
        trend = phi * trend
        level = level + trend
        error = np.where(np.isnan(actual), 0, actual - np.where(multiplies, level * season, level + season))
        level_error = np.where(multiplies, error / np.maximum(season, 0.01), error)
        level, trend = level + alpha * level_error, trend + beta * level_error
        season = season + gamma * np.where(multiplies, error / np.maximum(level, 0.01), error)
        updated = np.stack([weight, alpha, beta, gamma, phi, multiplies, level, trend, *later_seasons, season])
        columns = np.where((weight != 0) & (row >= start[:, None]), updated, columns)
    return np.ascontiguousarray(np.moveaxis(columns, 0, -1))


def _with_new_layout(facts: Any, known: list[str]) -> Any:
    """Find each SeasonalLayout, also within an ensemble: its flag columns get their names, and `crowd` is renamed."""
    if isinstance(facts, list):
        return [_with_new_layout(item, known) for item in facts]
    if not isinstance(facts, dict):
        return facts
    if facts.keys() == {"periods", "flags", "calendar_rows", "crowd", "long", "values"}:
        layout = facts | {"flags": [known[position] for position in facts["flags"]]}
        layout["cross_section"] = layout.pop("crowd")
        return layout
    return {key: _with_new_layout(value, known) for key, value in facts.items()}


def migrate_calibration(arrays: Columns, version: int, task: Task, schema: Panel) -> Calibration:
    """One that gives the stored quantiles at the task's levels, and normal tails beyond them."""
    if version > 2:
        return Calibration.from_stored(arrays)
    knots, none = knot_levels(task.quantiles), np.zeros((1, schema.series))
    shared: dict[str, Any] = {
        "knots": knots,
        "dispersion": none,
        "gone": none > 0,
        "skews": np.zeros(CLASSES),
        "matches_mean": False,
    }
    if "offsets" not in arrays:  # a rolling backtest's, with one shape for all series without many zeros
        by_class = arrays["shapes"][np.maximum(np.arange(CLASSES) - DENSE_CLASSES + 1, 0), None]
        values: dict[str, Any] = arrays | shared | {"shapes": _at_knots(by_class, task, knots), "own_share": 0.0}
        return Calibration(**values)
    covariates = len(schema.future)
    shared |= dict.fromkeys(("step_slope", "unit", "level", "zeros"), none)
    return Calibration(
        **shared,
        scale=arrays["scale"][None],
        lately=none + 1,
        counts=none > 0,
        coefficients=np.zeros(2 + bool(schema.holidays) + covariates),
        covariate_scalers=np.ones((2, covariates, schema.series)),
        shapes=_at_knots(arrays["offsets"][None].repeat(CLASSES, axis=0), task, knots),
        own_share=1.0,
    )


def _at_knots(quantiles: np.ndarray, task: Task, knots: np.ndarray) -> np.ndarray:
    given, wanted = ndtri(task.quantiles), ndtri(open_levels(knots))
    slope = np.ptp(quantiles, axis=-1, keepdims=True) / np.ptp(given) if len(given) > 1 else 1.25
    return np.asarray(quantiles @ interpolation(given, wanted) + slope * (wanted - wanted.clip(given[0], given[-1])))


def migrate_blend(state: State, version: int, task: Task, schema: Panel) -> State:
    """An ensemble's last weights become the prior of a blend that leaves its members' forecasts as they are."""
    if version > 2 or not isinstance(members := state.facts.get("members"), dict):
        return state
    arrays = dict(state.arrays)
    for index, member in enumerate(members.values()):  # a member may be an ensemble itself
        for place, facts in enumerate(member["fits"]):
            inner = migrate_blend(State(with_prefix(arrays, f"{index}.{place}."), facts), version, task, schema)
            arrays |= {f"{index}.{place}.{key}": values for key, values in inner.arrays.items()}
    if "origin_steps" in arrays:  # it learns its weights at each call
        return State(arrays, state.facts)
    prior = arrays["weights"][:, None] if "weights" in arrays else _format_2_weights(arrays, task)
    alike = MemberKinds(np.ones(len(members)), np.zeros(len(members), bool))
    blend = replace(Blend.untested(alike, [None] * len(members), schema.series), prior=prior)
    if "end_step" in arrays:
        blend = replace(blend, end_step=int(arrays["end_step"][0]))
    return State(arrays | blend_arrays(blend), state.facts)


def _format_2_weights(arrays: Columns, task: Task) -> np.ndarray:
    """[step, series, member]. A rolling ensemble stored sums of errors, and applied this rule to them."""
    size = (arrays["losses"][0] / np.maximum(arrays["rows"][0], 1e-300)[..., None]) ** (0.5 if task.wants_mean else 1)
    slow, fast = size + 0.01 * np.median(size, -1, keepdims=True) + 1e-6 * size.max(-1, keepdims=True) + 1e-150
    horizons = arrays["rows"][0, 0, :, None] / max(task.horizon, 4)
    trust, best, recent_best = horizons / (horizons + 4), slow.min(-1, keepdims=True), fast.min(-1, keepdims=True)
    votes = (slow / best) ** -8.0
    by_step = arrays["panel_weights"][0] + 0.5 * (trust * votes / votes.sum(-1, keepdims=True)).mean(axis=0)
    lasting = 3 * trust * (np.log(slow / best) - arrays["panel_loss"])
    lasting += 8 * horizons / (horizons + 1) * np.log(np.maximum(slow / best / 1.7, 1))
    passing = 20 * np.log(np.maximum(fast / np.sqrt(recent_best * np.maximum(recent_best, best)) / 1.5, 1))
    needed = np.zeros(by_step.shape[1], bool)
    for penalty in (lasting, lasting + passing):
        by_series = np.exp(-np.minimum(penalty - penalty.min(-1, keepdims=True), 200))
        shares = by_step.mean(axis=0) * by_series
        shares /= shares.sum(-1, keepdims=True)
        needed |= (shares.mean(axis=0) >= min(0.02, shares.mean(axis=0).max())) | (shares.max(axis=0) >= 0.15)
    weights = (by_step * needed)[:, None] * by_series
    return np.asarray(weights / weights.sum(-1, keepdims=True))
