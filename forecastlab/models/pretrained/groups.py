"""Divide a panel's series into groups of related ones, which cross-learning forecasts together."""

from math import ceil

import numpy as np

from forecastlab.data.panel import Panel


def related_groups(panel: Panel, series: np.ndarray, history: slice, size: int) -> list[np.ndarray]:
    offsets = np.broadcast_to(panel.clock.offsets, panel.series)[series]
    groups = []
    for offset in np.unique(offsets):
        by_id = np.array(sorted(series[offsets == offset], key=panel.ids.__getitem__))
        groups += np.array_split(by_id, ceil(len(by_id) / size))
    return groups
