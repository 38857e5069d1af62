"""Saved models of earlier formats.

Format 1 knows a model's covariates by their position, and keeps the rows that ets was fitted on. In 1 and 2, a
calibration gives the task's quantiles and no whole distribution, and an ensemble blends points. Up to format 4, a model
may know a substitute day by the name that the holidays package lists it under, and a pretrained one may not say
how many series it forecasts together.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from forecastlab.data.panel import Columns, Panel, with_prefix
from forecastlab.data.task import Task
from forecastlab.evaluation.blend_weights import MemberKinds
from forecastlab.evaluation.blending import Blend
from forecastlab.evaluation.calibration import Calibration
from forecastlab.evaluation.error_shapes import CLASSES, DENSE_CLASSES
from forecastlab.evaluation.marginals import interpolation, knot_levels, open_levels
from forecastlab.models.base import State
from forecastlab.models.ensemble import blend_arrays

_SCALER_BY_POSITION = re.compile(r"((?:\d+\.)*)scaler\.(past|future|static)(\d+)")  # the prefix is an ensemble member's
_ETS_HISTORY = re.compile(r"((?:\d+\.)*)history")
_ETS_WITH_HISTORY = {"history", "first_step", "start", "forms", "size", "unfitted", "_fallback"}


def migrate_state(state: State, version: int, schema: Panel) -> State:
    """A saved model's state. `schema` has the covariates of the data that it was fitted on."""
    state = State(state.arrays, _with_series_alone(_with_holidays_as_listed(state.facts)))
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


def _with_holidays_as_listed(facts: Any) -> Any:
    """Find the holidays' effects that do not say how they name days, also within an ensemble."""
    if isinstance(facts, list):
        return [_with_holidays_as_listed(item) for item in facts]
    if not isinstance(facts, dict):
        return facts
    if facts.keys() == {"names", "labelled_by_end"}:
        return facts | {"as_listed": True}
    return {key: _with_holidays_as_listed(value) for key, value in facts.items()}


def _with_series_alone(facts: Any) -> Any:
    """Find the pretrained models from before cross-learning, also within an ensemble."""
    if isinstance(facts, list):
        return [_with_series_alone(item) for item in facts]
    if not isinstance(facts, dict):
        return facts
    if facts.keys() >= {"checkpoint", "revision", "digest"}:
        return {"group_size": 1} | facts
    return {key: _with_series_alone(value) for key, value in facts.items()}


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
