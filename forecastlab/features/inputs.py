"""A panel's covariates as its user knows them, and the panel with some of them held at their usual value."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forecastlab.data.outlook.future import coming_values
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task
from forecastlab.data.time.clock import YEAR

_ROUNDING = 1e-7
_FEWEST_USUAL_ROWS = 52


class Input(NamedTuple):
    column: str
    role: str  # future, past, static or holidays


def inputs_of(panel: Panel) -> list[Input]:
    """The levels of a category are one input."""
    columns = [
        Input(column, role)
        for role in ("future", "past", "static")
        for column in panel.categories.columns_of(getattr(panel, role))
    ]
    return columns + ([Input("holidays", "holidays")] if panel.holidays else [])


def at_usual_values(panel: Panel, task: Task, inputs: list[Input]) -> Panel:
    """Each series has its training mean of those columns, and a static one is the mean of all series."""
    for column, role in inputs:
        if role == "holidays":
            panel = replace(panel, holidays=())
            continue
        columns = dict(getattr(panel, role))
        for name, values in columns.items():
            if panel.categories.column_of(name) == column:
                usual = Scaler.fit(values[:, None] if role == "static" else values[: task.train_end]).mean
                columns[name] = np.where(np.isnan(values), np.nan, usual)
        panel = replace(panel, **{role: columns})  # type: ignore[arg-type]
    return panel


def usual_values(panel: Panel, column: str, horizon: int) -> Columns:
    """For a known-future column's coming cells: each series' median of the last year, or its commonest level.

    Unlike a mean, that has no promotion in it. A launch has no usual value, and gets NaN.
    """
    rows = max(round(YEAR / (panel.clock.seconds or 1)), _FEWEST_USUAL_ROWS)
    names = [name for name in panel.future if panel.categories.column_of(name) == column]
    recent = np.array(np.broadcast_arrays(*(panel.future[name][: panel.rows][-rows:] for name in names)), float)
    if panel.categories.is_indicator(names[0]):
        usual = np.arange(len(names))[:, None] == np.nansum(recent, axis=1).argmax(axis=0)
    else:
        middle = np.maximum((~np.isnan(recent)).sum(axis=1, keepdims=True) - 1, 0) // 2
        usual = np.take_along_axis(np.sort(recent, axis=1), middle, axis=1)[:, 0]  # NaN is sorted last
    coming = coming_values(panel, horizon)
    for name, own in zip(names, usual, strict=True):
        of_series = coming[name][:, : panel.series]
        of_series[:] = np.where(np.isnan(of_series), np.nan, own)
        coming[name][:, panel.series :] = np.nan
    return {name: coming[name] for name in names}


def differs(one: np.ndarray, other: np.ndarray) -> bool:
    return not np.allclose(one, other, rtol=_ROUNDING, atol=0, equal_nan=True)
