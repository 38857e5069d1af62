"""Standardised covariates, and the linear effect of the known-future ones on each series."""

import numpy as np

from forecastlab.data.blocks import by_blocks
from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Columns, Panel, forward_fill
from forecastlab.data.task import Task
from forecastlab.features.ridge import NormalEquations
from forecastlab.features.scaling import Role, stored_scaler

_FARTHEST = 12.0  # deviations; a value beyond that is clipped
_POOLED_ROWS = 100  # a series' effects are drawn to those of all series as if by this many rows
_PENALTY = 0.01  # for each row


def scaled_covariates(panel: Panel, role: Role, scalers: Columns, rows: int) -> Columns:
    """By name, each [rows, series or 1]. A gap holds the last value before it, or else the training mean."""

    def scaled(values: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        values = forward_fill(np.pad(values, ((0, rows - len(values)), (0, 0)), constant_values=np.nan))
        return np.asarray(np.nan_to_num((values - mean) / scale).clip(-_FARTHEST, _FARTHEST), np.float32)

    columns = {}
    for name, column in getattr(panel, role).items():
        scaler = stored_scaler(scalers, f"{role}.{name}")
        # Newer data may hold one column for all series where training had one for each.
        column = np.broadcast_to(column[:rows], (len(column[:rows]), max(column.shape[1], len(scaler.mean))))
        columns[name] = by_blocks(scaled, column, scaler.mean, scaler.scale)
    return columns


def fit_effects(panel: Panel, task: Task, arrays: Columns) -> np.ndarray:
    """[known-future covariate, series], in training spreads. `arrays` holds the scalers and the series' `scales`.

    It regresses changes over a season, so that a shared trend or rhythm is not taken for an effect.
    """
    count = len(panel.future)
    if not count:
        return np.zeros((0, panel.series))
    lag = task.season if 2 * task.season < task.train_end else 1
    known = scaled_covariates(panel, "future", arrays, task.train_end).values()
    _, spread = arrays["scales"]
    by_series = NormalEquations.empty(count, 1, (panel.series,))
    for earlier in chunks(task.train_end - lag, panel.series * count):
        later = slice(earlier.start + lag, earlier.stop + lag)
        change = (panel.target[later] / spread - panel.target[earlier] / spread).T  # [series, row]
        moves = np.stack([(column[later] - column[earlier]).T * ~np.isnan(change) for column in known], axis=1)
        by_series.add(moves.swapaxes(1, 2), np.nan_to_num(change)[..., None])
    of_all = NormalEquations(by_series.gram.sum(axis=0), by_series.cross.sum(axis=0))
    pooled = of_all.solve(_PENALTY * task.train_end * panel.series + count)
    return by_series.solve(_POOLED_ROWS + _PENALTY * task.train_end, prior=pooled)[..., 0].T.copy()


def total_effect(known: Columns, effects: np.ndarray) -> np.ndarray:
    """[row, series]"""
    return sum((column * effect for column, effect in zip(known.values(), effects, strict=True)), np.zeros((1, 1)))
