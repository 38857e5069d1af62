"""Forecasts of a hierarchy's totals as series in their own right, for reconciliation."""

from dataclasses import replace

import numpy as np

from forecastlab.data.closed import closed_steps
from forecastlab.data.guard import guarded
from forecastlab.data.hierarchy import Level
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.ets import Ets
from forecastlab.models.local.theta import Theta

_MOST_TOTALS = 2000  # of a level


def forecasts_of_totals(
    panel: Panel, task: Task, levels: list[Level], parts: np.ndarray, origins: np.ndarray
) -> dict[Level, np.ndarray]:
    """Each [origin, step, total]: the mean of ets and theta, fitted on the task's training rows.

    `parts` [series] are those that are added up, and the levels may have more series than the panel. A level is left
    out where it is no coarser than the one below it.
    """
    finer = [level.totals for level in levels[1:]] + [len(levels[0].codes)]
    levels = [level for level, most in zip(levels, finer, strict=True) if level.totals < min(most, _MOST_TOTALS)]
    if not levels:
        return {}
    seen = guarded(panel, task, task.train_end)
    values = np.where(parts & ~closed_steps(panel.observed, panel.clock), np.nan_to_num(seen.filled), 0)
    more = ((0, 0), (0, len(levels[0].codes) - panel.series))
    values, observed = np.pad(values, more), np.pad(seen.observed & parts, more)
    target = np.hstack([np.where(level.sum(observed) > 0, level.sum(values), np.nan) for level in levels])
    totals = Panel(target, tuple(map(str, range(target.shape[1]))), panel.clock)
    if panel.holidays:
        largest = np.hstack([_largest(level, abs(values).sum(axis=0)) for level in levels])
        totals = replace(totals, holidays=panel.of_series(np.minimum(largest, panel.series - 1)).holidays)
    task = replace(task, guard=False)
    made = [Fitted.fit(model, totals, task, Context()).forecast(totals, origins) for model in (Ets(), Theta())]
    mean = np.mean([forecast.clipped(totals, origins).mean for forecast in made], axis=0)
    ends = np.cumsum([level.totals for level in levels])
    return dict(zip(levels, np.split(mean, ends[:-1], axis=2), strict=True))


def _largest(level: Level, sizes: np.ndarray) -> np.ndarray:
    """[total]: its largest series."""
    largest, order = np.zeros(level.totals, int), np.argsort(sizes)
    largest[level.codes[order]] = order
    return largest
