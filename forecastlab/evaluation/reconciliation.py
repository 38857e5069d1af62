"""Move the series' forecasts towards forecasts of their totals, as far as the errors known so far show a gain."""

import numpy as np

from forecastlab.data.hierarchy import Level
from forecastlab.evaluation.past_forecasts import PastForecasts

_SHARES = np.array([0, 0.25, 0.5, 0.75, 1])  # of the full adjustment; the one with the lowest error so far is made
# A share must lower the root mean squared error by _LEAST_GAIN on average over the levels, the series included,
# and may raise it by at most _MOST_LOSS at any level.
_LEAST_GAIN, _MOST_LOSS = 0.02, 0.01
_FEWEST_ROWS = 10  # of known errors, and no fewer than two horizons


def adjustment(mean: np.ndarray, sizes: np.ndarray, of_totals: dict[Level, np.ndarray]) -> np.ndarray:
    """What weighted least squares adds to `mean` [origin, step, series], given forecasts [origin, step, total].

    A series' variance is taken to be its `sizes`, and a total's the sum of its series'. In a tree, the solution is
    then a running mean of the levels' opinions, from the finest up. A cell that is no part has mean and size 0.
    """
    change = np.zeros(mean.shape)
    for opinions, (level, forecast) in enumerate(reversed(of_totals.items()), 2):
        size = level.sum(sizes)
        gap = np.nan_to_num(forecast - level.sum(mean + change))
        change += sizes * (gap / opinions / np.where(size > 0, size, np.inf))[..., level.codes]
    return change


def shares_to_take(past: PastForecasts, change: np.ndarray, levels: list[Level]) -> np.ndarray:
    """[origin + 1]: how much of the adjustment is made at each origin, and then at the data's end.

    It moves means, so squared errors judge it. `levels` ends with the series themselves.
    """
    task = past.task
    usable = past.scored & ~past.wild
    losses = np.empty((len(levels), len(_SHARES), len(past.origins), task.horizon))
    for index, level in enumerate(levels):
        errors, moves = level.sum(past.errors * usable), level.sum(change * usable)
        losses[index] = [np.sum((errors - share * moves) ** 2, axis=-1) for share in _SHARES]

    rows = (past.origins[:, None] + np.arange(task.horizon)).ravel()
    order = np.argsort(rows, kind="stable")
    so_far = losses.reshape(len(levels), len(_SHARES), -1)[..., order].cumsum(axis=-1) ** 0.5
    at = np.append(past.origins, rows.max() + 1)
    known = so_far[..., np.maximum(np.searchsorted(rows[order], at) - 1, 0)]  # [level, share, at]
    ratios = (known + 1e-12) / (known[:, :1] + 1e-12)
    mean_ratio = np.where((ratios <= 1 + _MOST_LOSS).all(axis=0), ratios.mean(axis=0), np.inf)
    gains = (mean_ratio.min(axis=0) < 1 - _LEAST_GAIN) & (at - past.origins[0] >= max(2 * task.horizon, _FEWEST_ROWS))
    return np.where(gains, _SHARES[mean_ratio.argmin(axis=0)], 0.0)
