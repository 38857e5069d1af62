"""One past forecast for each scored value, to draw beside the history."""

import numpy as np

from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import SCORED_SPLITS
from forecastlab.evaluation.backtest import Backtest
from forecastlab.runs.run import Run

_MOST_FURTHER_CELLS = 2_000_000


def backtest_line(run: Run, panel: Panel, rows: int) -> Columns:
    """Each [time, series], for the last rows: the forecast, its interval, and how many steps ahead it was made."""
    task, first = run.task, panel.rows - rows
    origins = np.unique(np.concatenate([task.origins(panel, split) for split in SCORED_SPLITS if split in run.metrics]))
    origins = origins[origins + task.horizon > first]
    covering = _covering(origins, task.horizon)
    # A series that starts between two of those is first scored from an origin of its own.
    starts = np.unique(np.searchsorted(origins, panel.first_observed, "right"))
    further = origins[starts[starts < len(origins)]][-max(1, _MOST_FURTHER_CELLS // (task.horizon * panel.series)) :]

    names = ("backtest", "backtest_low", "backtest_high", "lead")
    arrays: Columns = {name: np.full((rows, panel.series), np.nan, np.float32) for name in names}
    backtest, lead = Backtest(panel, task, external=not run.looks_ahead), np.arange(1, task.horizon + 1)[:, None]
    for split, part, marginals in backtest.walk(run.backtests(), np.union1d(covering, further)):
        ends = marginals.quantiles((task.quantiles[0], task.quantiles[-1]))
        for at, origin in enumerate(part):
            shown = slice(max(0, first - origin), panel.rows - origin)
            own = slice(max(0, origin - first), origin - first + task.horizon)
            cells = task.members(panel, split, part[at : at + 1]) & (
                np.isnan(arrays["lead"][own]) | (origin in covering)
            )
            for name, values in zip(names, (marginals.mean[at], ends[at, ..., 0], ends[at, ..., 1], lead), strict=True):
                np.copyto(arrays[name][own], values[shown], "same_kind", cells)
    return arrays if len(task.quantiles) > 1 else {name: arrays[name] for name in ("backtest", "lead")}


def _covering(origins: np.ndarray, horizon: int) -> np.ndarray:
    """The fewest origins whose forecasts reach every row that any reaches."""
    chosen = list(origins[-1:])
    while chosen and len(earlier := origins[origins < chosen[-1]]):
        reaching = earlier[earlier + horizon >= chosen[-1]]
        chosen.append(reaching[0] if len(reaching) else earlier[-1])
    return np.array(chosen, int)
