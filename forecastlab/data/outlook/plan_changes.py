"""Where two plans differ in the coming values of their known-future columns."""

from typing import NamedTuple

import numpy as np

from forecastlab.data.outlook.future import coming_values
from forecastlab.data.panel import Panel

_ROUNDING = 1e-9


class PlanChange(NamedTuple):
    """Of one column."""

    column: str
    cells: np.ndarray  # [step, series + launch]: those that differ
    # Each [cell that differs]: numbers, or the levels of a category.
    before: np.ndarray
    after: np.ndarray


def plan_changes(base: Panel, other: Panel, horizon: int) -> list[PlanChange]:
    one, two, changes = coming_values(base, horizon), coming_values(other, horizon), []
    for column in base.categories.columns_of(one):
        names = [name for name in one if base.categories.column_of(name) == column]
        before, after = (np.array([plan[name] for name in names]) for plan in (one, two))
        if not (cells := (abs(before - after) > _ROUNDING * abs(before)).any(axis=0)).any():
            continue
        if base.categories.is_indicator(names[0]):
            levels = np.array([name.removeprefix(f"{column}=") for name in names], object)
            changes.append(PlanChange(column, cells, *(levels[each[:, cells].argmax(0)] for each in (before, after))))
        else:
            changes.append(PlanChange(column, cells, before[0, cells], after[0, cells]))
    return changes
