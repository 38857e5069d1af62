"""Does the metric make an all-zero forecast win? Absolute errors reward the median, and that of sparse sales is 0."""

import numpy as np
import pandas as pd

from forecastlab.messages.studies import MetricFavoursZero
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import Ranking

_ABSOLUTE_METRICS = ("mae", "mase", "wape", "mape", "smape")
_AS_GOOD = 1.01  # `zero` is warned of if its validation error is within this factor of the best
_RECENT_HORIZONS, _RECENT_ROWS = 2, 28
_ALMOST_ZERO = 0.1  # a forecast under this share of the recent mean counts as zero
_ALMOST_ALL = 0.8  # of the series that sold recently


def metric_favours_zero(ranking: Ranking) -> MetricFavoursZero | None:
    winner, metric = ranking.winner, ranking.metric
    if metric not in _ABSOLUTE_METRICS or winner is None or len(ranking.ranked) < 2:
        return None
    rows = max(_RECENT_HORIZONS * ranking.task.horizon, _RECENT_ROWS)
    recent = pd.DataFrame(ranking.panel.target[-rows:], columns=ranking.panel.ids)
    # Zero is a fair forecast where nothing sells any more, and for values on both sides of it, such as returns.
    if recent.sum().sum() <= recent.abs().sum().sum() * 0.9:
        return None
    if _forecasts_nothing(winner, recent.mean()):
        return MetricFavoursZero(metric, winner.name, delivered=True)
    best = min(each.score("validation", metric) for each in ranking.ranked)
    for each in ranking.ranked:
        if each.kind == "zero" and each.score("validation", metric) <= _AS_GOOD * best:
            return MetricFavoursZero(metric, each.name, delivered=False)
    return None


def _forecasts_nothing(winner: Candidate, recent_means: pd.Series) -> bool:
    """In total, or for almost every series: one large series must not hide many sparse ones."""
    if (table := winner.forecast()) is None:
        return False
    ahead = table["mean"].abs().groupby(table["unique_id"]).mean()
    recent = recent_means.reindex(ahead.index)
    ahead, recent = ahead[recent > 0], recent[recent > 0]
    if recent.empty:
        return False
    return bool(ahead.sum() < _ALMOST_ZERO * recent.sum() or np.mean(ahead < _ALMOST_ZERO * recent) >= _ALMOST_ALL)
