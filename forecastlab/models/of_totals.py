"""Reconciliation: forecast a hierarchy's totals as series in their own right, and move the series towards them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forecastlab.data.hierarchy import Level, levels_of
from forecastlab.data.outlook.future import coming_cells, continuing
from forecastlab.data.panel import Panel
from forecastlab.data.screening.guard import guarded
from forecastlab.data.special_days.closed import closed_steps
from forecastlab.data.task import Task
from forecastlab.evaluation.marginals import Marginals
from forecastlab.evaluation.past_forecasts import PastForecasts
from forecastlab.evaluation.reconciliation import adjustment, shares_to_take
from forecastlab.features.covariate_effects import CovariateEffects
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted

_MOST_TOTALS = 2000  # a level with this many totals or more is not forecast directly
_ENOUGH_CYCLES = 6  # seasons or horizons, from which a shorter newer file can forecast its totals


class Reconciliation(NamedTuple):
    past: PastForecasts  # the backtest as it would have been delivered
    share: float  # of the whole adjustment, that is made now
    change: np.ndarray  # [1, step, series]: of the means from the data's end


def reconcile(past: PastForecasts, panel: Panel, ahead: Marginals) -> Reconciliation | None:
    """`ahead` is from the end of `panel`, whose first series are the backtest's. None without a backtest."""
    task, history = past.task, past.panel
    if not len(past.origins):
        return None
    labels = {name: texts[: history.series] for name, texts in (panel.hierarchy or {}).items()}
    levels = levels_of(replace(history, hierarchy=labels))
    is_open = ~closed_steps(history.observed, history.clock)[past.origins[:, None] + np.arange(task.horizon)]
    cells = is_open & continuing(history, task)
    change = _adjustment(history, task, levels, past.origins, past.mean * cells, past.deviation * cells)
    shares = shares_to_take(past, change, [*levels, Level.of_each(history.series)])
    past = past.moved(shares[:-1, None, None] * change) if shares.any() else past

    if not shares[-1] or panel.rows < min(history.rows, _ENOUGH_CYCLES * max(task.season, task.horizon)):
        return Reconciliation(past, 0.0, np.zeros(ahead.mean.shape))
    mean, deviation = (np.where(coming_cells(panel, task), each, 0) for each in (ahead.mean, ahead.deviation()))
    on_all_rows = replace(task.on_all_rows(panel.rows), train_start=0)
    change = _adjustment(panel, on_all_rows, levels_of(panel), np.array([panel.rows]), mean, deviation)
    return Reconciliation(past, float(shares[-1]), shares[-1] * change)


def _adjustment(
    panel: Panel, task: Task, levels: list[Level], origins: np.ndarray, mean: np.ndarray, deviation: np.ndarray
) -> np.ndarray:
    """The totals' models know no prices, so both sides are compared as they would be at the usual covariates."""
    seen, factor = guarded(panel, task, task.train_end), np.ones(1)
    if effects := CovariateEffects.learn(seen, task):
        factor, shift = effects.at(panel, origins[:, None] + np.arange(task.horizon))
        seen, mean = effects.without(seen), (mean - shift * (deviation > 0)) / factor
    of_totals = _forecasts_of_totals(panel, seen, task, levels, origins)
    return np.asarray(factor * adjustment(mean, deviation / factor, of_totals))


def _forecasts_of_totals(
    panel: Panel, seen: Panel, task: Task, levels: list[Level], origins: np.ndarray
) -> dict[Level, np.ndarray]:
    """Each [origin, step, total]: the mean of ets and theta, fitted on the sums of what models have `seen`.

    A level is left out where it is no coarser than the one below it.
    """
    from forecastlab.models.local.ets import Ets  # these need the compiler
    from forecastlab.models.local.theta import Theta

    finer = [level.totals for level in levels[1:]] + [len(levels[0].codes)]
    levels = [level for level, most in zip(levels, finer, strict=True) if level.totals < min(most, _MOST_TOTALS)]
    if not levels:
        return {}
    parts = continuing(panel, task)
    values = np.where(parts & ~closed_steps(panel.observed, panel.clock), np.nan_to_num(seen.filled), 0)
    observed = seen.observed & parts
    target = np.hstack([np.where(level.sum(observed) > 0, level.sum(values), np.nan) for level in levels])
    totals = Panel(target, tuple(map(str, range(target.shape[1]))), panel.clock)
    if panel.holidays:
        largest = np.hstack([_largest(level, abs(values).sum(axis=0)) for level in levels])
        totals = replace(totals, holidays=panel.of_series(largest).holidays)
    task = replace(task, guard=False, covariate_effects=False)
    made = [Fitted.fit(model, totals, task, Context()).forecast(totals, origins) for model in (Ets(), Theta())]
    mean = np.mean([forecast.clipped(totals, origins).mean for forecast in made], axis=0)
    ends = np.cumsum([level.totals for level in levels])
    return dict(zip(levels, np.split(mean, ends[:-1], axis=2), strict=True))


def _largest(level: Level, sizes: np.ndarray) -> np.ndarray:
    """[total]: its largest series."""
    largest, order = np.zeros(level.totals, int), np.argsort(sizes)
    largest[level.codes[order]] = order
    return largest
