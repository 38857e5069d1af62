"""The scale of MASE: each series' mean absolute change over a season, from the rows before an origin."""

import numpy as np

from forecastlab.data.blocks import by_blocks
from forecastlab.data.caching import per_panel
from forecastlab.data.panel import Panel, running_sums

_CHECKPOINT_ROWS = 64  # running sums are kept this far apart, since all would be twice as large as the panel


def naive_errors(panel: Panel, lag: int, origins: np.ndarray) -> np.ndarray:
    """[origin, series]: the mean absolute change over `lag` rows; NaN where none is known."""
    known = np.maximum(origins - lag, 0)  # how many changes lie before each origin
    checkpoint = int(known.min(initial=max(panel.rows - lag, 0))) // _CHECKPOINT_ROWS
    first = checkpoint * _CHECKPOINT_ROWS
    rows = panel.target[first : known.max(initial=0) + lag]
    since = by_blocks(lambda values: _sums_and_counts(values, lag, known - first), rows)
    total, count = _checkpoints(panel, lag)[:, checkpoint, None] + since
    return np.asarray(total / np.where(count > 0, count, np.nan))


@per_panel
def _checkpoints(panel: Panel, lag: int) -> np.ndarray:
    ends = np.arange(0, max(panel.rows - lag, 0) + 1, _CHECKPOINT_ROWS)
    return by_blocks(lambda values: _sums_and_counts(values, lag, ends), panel.target)


def _sums_and_counts(values: np.ndarray, lag: int, ends: np.ndarray) -> np.ndarray:
    """[sum and count, end, series], of the first `end` changes of values [time, series]."""
    changes = abs(values[lag:] - values[:-lag])
    missing = np.isnan(changes)
    changes[missing] = 0
    return np.array([running_sums(changes)[ends], running_sums(~missing)[ends]])
