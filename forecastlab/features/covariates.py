"""The linear effect of the known-future covariates on each series."""

from typing import Literal

import numpy as np

from forecastlab.data.forecast import chunks
from forecastlab.data.panel import Columns, Panel, forward_fill
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task

_FARTHEST = 12.0  # deviations
_POOLED_ROWS = 100  # the weight of all series' experience in one series' effects
_PENALTY = 0.01


def scaled_covariates(panel: Panel, role: Literal["past", "future"], scalers: Columns, rows: int) -> list[np.ndarray]:
    """Each [rows, series or 1], standardised. A gap holds the last value before it, or else the training mean."""
    columns = []
    for index, column in enumerate(getattr(panel, role).values()):
        column = np.pad(column[:rows], ((0, max(0, rows - len(column))), (0, 0)), constant_values=np.nan)
        scaled = Scaler(*scalers[f"scaler.{role}{index}"])(forward_fill(column))
        columns.append(np.nan_to_num(scaled).clip(-_FARTHEST, _FARTHEST).astype(np.float32))
    return columns


def fit_effects(panel: Panel, task: Task, arrays: Columns) -> np.ndarray:
    """[covariate, series], in training spreads. `arrays` holds the scalers and the series' `scales`.

    It regresses changes over a season, so that a shared trend or rhythm is not taken for an effect.
    """
    count, lag = len(panel.future), task.season if 2 * task.season < task.train_end else 1
    if not count:
        return np.zeros((0, panel.series))
    known = scaled_covariates(panel, "future", arrays, task.train_end)
    target = panel.target[: task.train_end] / arrays["scales"][1]
    gram, cross = np.zeros((panel.series, count, count)), np.zeros((panel.series, count, 1))
    for part in chunks(task.train_end - lag, panel.series * count):
        now = slice(part.start + lag, part.stop + lag)
        change = (target[now] - target[part]).T  # [series, row]
        moves = np.stack([(column[now] - column[part]).T * ~np.isnan(change) for column in known], axis=1)
        gram += moves @ moves.swapaxes(1, 2)
        cross += moves @ np.nan_to_num(change)[..., None]
    identity, rows = np.eye(count), task.train_end * panel.series
    pooled = np.linalg.solve(gram.sum(axis=0) + (_PENALTY * rows + count) * identity, cross.sum(axis=0))
    prior = _POOLED_ROWS + _PENALTY * task.train_end
    return np.linalg.solve(gram + prior * identity, cross + prior * pooled)[..., 0].T.copy()


def total_effect(known: list[np.ndarray], effects: np.ndarray) -> np.ndarray:
    """[row, series]."""
    return sum((column * effect for column, effect in zip(known, effects, strict=True)), np.zeros((1, 1)))
