"""A panel's covariates as its user knows them, and the panel with some of them held at their usual value."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.task import Task

_ROUNDING = 1e-7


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


def differs(one: np.ndarray, other: np.ndarray) -> bool:
    return not np.allclose(one, other, rtol=_ROUNDING, atol=0, equal_nan=True)
