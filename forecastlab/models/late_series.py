"""Bridge the gap of a series that reports late, for models that read a window and would take its last value as new."""

from dataclasses import replace

import numpy as np

from forecastlab.data.caching import derived_panel
from forecastlab.data.outlook.future import late_cells
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.models.base import Context


def with_gaps_bridged(panel: Panel, task: Task) -> Panel:
    """With the values that have yet to be reported filled in by `ets`, which forecasts across a gap by itself."""
    if panel.observed[-1].all():
        return panel
    # Without what differs among the members of a blend, so that they share the work.
    return _bridged(panel, replace(task.on_all_rows(panel.rows), train_start=0, lookback=1))


@derived_panel
def _bridged(panel: Panel, task: Task) -> Panel:
    from forecastlab.models.local.ets import Ets  # it needs the compiler

    late = late_cells(panel, task)
    series = np.flatnonzero(late.any(axis=0))
    if not len(series):
        return panel
    own = panel.of_series(series)
    forecaster = Ets().fit(own, replace(task, horizon=1), Context())
    rows = np.arange(panel.rows - len(late), panel.rows)
    values = forecaster.forecast(own, rows).clipped(own, rows).mean[:, 0]
    values = np.where(own.first_fractional >= panel.rows, values.round(), values)
    target = panel.target.copy()
    target[np.ix_(rows, series)] = np.where(
        late[:, series] & ~forecaster.state.arrays["unfitted"], values, own.target[rows]
    )
    return replace(panel, target=target)
