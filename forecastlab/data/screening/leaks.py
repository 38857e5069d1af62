"""Find known-future inputs that give the target away."""

import numpy as np

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.messages.data import TargetLeak

_LEAK_R2 = 0.98  # the R², on both the target and its changes, from which columns count as a leak
_MOST_CELLS = 200_000


def target_leak(panel: Panel, task: Task) -> TargetLeak | None:
    """A warning where a sum of known-future columns reproduces both the training targets and their changes.

    Testing the changes too clears a column that only follows the trend, such as a row number.
    """
    if not panel.future:
        return None
    rows = slice(max(0, task.train_end - _MOST_CELLS), task.train_end)
    series = slice(None, None, max(1, (rows.stop - rows.start) * panel.series // _MOST_CELLS))
    target = panel.target[rows, series]
    columns = [np.broadcast_to(values[rows], panel.target[rows].shape)[:, series] for values in panel.future.values()]
    levels = np.stack([*columns, target], axis=-1)  # [time, series, column + 1]
    changes = np.diff(levels, axis=0)
    subsets = [[index] for index in range(len(columns))] + [list(range(len(columns)))]
    for subset in subsets:
        explained, weights = _explained(changes[..., [*subset, -1]])
        if explained >= _LEAK_R2 and _explained(levels[..., [*subset, -1]])[0] >= _LEAK_R2:
            names = [list(panel.future)[index] for index, weight in zip(subset, weights, strict=True) if weight > 0.02]
            return TargetLeak(tuple(names), explained)
    return None


def _explained(table: np.ndarray) -> tuple[float, np.ndarray]:
    """R² of the last column on the others, within series, and the size of each standardised weight."""
    complete = ~np.isnan(table).any(axis=-1, keepdims=True)
    centre = np.sum(table, axis=0, where=complete) / np.maximum(complete.sum(axis=0), 1)
    cells = (table - centre)[complete[..., 0]]
    if len(cells) < 10 * cells.shape[1] or not cells[:, -1].any():
        return 0.0, np.zeros(cells.shape[1] - 1)
    cells /= np.maximum(cells.std(axis=0), 1e-300)
    weights = np.linalg.lstsq(cells[:, :-1], cells[:, -1], rcond=None)[0]
    return 1 - float(np.mean((cells[:, :-1] @ weights - cells[:, -1]) ** 2)), abs(weights)
