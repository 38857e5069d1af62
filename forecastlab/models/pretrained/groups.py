"""Divide a panel's series into groups of related ones, which cross-learning forecasts together.

Only labels and ids decide, so the groups depend neither on the order of the series nor on any row.
"""

from math import ceil

import numpy as np

from forecastlab.data.panel import Panel


def related_groups(panel: Panel, series: np.ndarray, size: int) -> list[np.ndarray]:
    """The given series, in groups of at most `size`."""
    by_id = np.array(sorted(series, key=panel.ids.__getitem__))
    labels = _labels(panel)
    # Where calendars are offset, one series' history would hold the dates that another is to forecast.
    calendars = _split(by_id, np.broadcast_to(panel.clock.offsets, panel.series))
    return [group for of_calendar in calendars for group in _divide(of_calendar, labels, size)]


def _labels(panel: Panel) -> list[np.ndarray]:
    """Each [series], the most telling first: the hierarchy, the static categories, and the parts of the ids."""
    categories = []
    for column in panel.categories.columns_of(filter(panel.categories.is_indicator, panel.static)):
        level = np.full(panel.series, "", object)
        for name in panel.categories.names_of(column):
            level[panel.static[name] == 1] = name
        categories.append(level)
    return [
        np.asarray(texts, str) for texts in (*(panel.hierarchy or {}).values(), *categories, *panel.id_columns.values())
    ]


def _divide(series: np.ndarray, labels: list[np.ndarray], size: int) -> list[np.ndarray]:
    """Too many series are split by the first label, too large a part by the next, and at last in the order of ids."""
    fewest = ceil(len(series) / size)
    if fewest == 1 or not labels:
        return np.array_split(series, fewest)
    groups: list[np.ndarray] = []
    for part in _split(series, labels[0]):
        for group in _divide(part, labels[1:], size):
            # Small neighbours are joined, up to an even share, since a series gains little from a small group.
            if groups and len(groups[-1]) < len(series) / fewest and len(groups[-1]) + len(group) <= size:
                groups[-1] = np.concatenate([groups[-1], group])
            else:
                groups.append(group)
    return groups


def _split(series: np.ndarray, label: np.ndarray) -> list[np.ndarray]:
    """The series of each value of label [series], in their present order."""
    ordered = series[np.argsort(label[series], kind="stable")]
    return np.split(ordered, np.flatnonzero(label[ordered[1:]] != label[ordered[:-1]]) + 1)
