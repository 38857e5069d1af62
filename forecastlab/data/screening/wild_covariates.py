"""Find covariate values that lie far outside their column's range for a few rows, such as a temperature of 9999."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from forecastlab.data.blocks import by_blocks
from forecastlab.data.caching import per_panel
from forecastlab.data.panel import Panel, forward_fill
from forecastlab.data.screening.spikes import longest_run

_FEWEST_VALUES = 20
_TRIMMED = 0.01  # of the values at each end of the range, which may be wild themselves
# In widths of the range. With hindsight a nearer value is wild too, if the target did not follow it.
_FAR, _FAR_WITH_HINDSIGHT = 20.0, 4.0


class WildColumn(NamedTuple):
    role: str  # past or future
    name: str
    cells: tuple[np.ndarray, ...]  # their rows and columns


@per_panel
def wild_columns(panel: Panel, cutoff: int) -> list[WildColumn]:
    """Rows before `cutoff` are judged by all rows before it, and a later row by the rows up to itself."""
    found, wild = [], partial(_wild, cutoff=cutoff, longest=longest_run(panel.clock))
    for role in ("past", "future"):
        for name, values in getattr(panel, role).items():
            if not panel.categories.is_indicator(name):
                cells = wild(values, panel.target) if values.shape[1] == 1 else by_blocks(wild, values, panel.target)
                found += [WildColumn(role, name, np.nonzero(cells))] if cells.any() else []
    return found


def with_tame_covariates(panel: Panel, cutoff: int) -> Panel:
    """The value before takes a wild one's place, since a known-future column may have no gap after the data's end."""
    for role, name, (rows, wild) in wild_columns(panel, cutoff):
        columns = getattr(panel, role)
        values, (series, place) = columns[name].copy(), np.unique(wild, return_inverse=True)
        values[rows, wild] = np.nan
        values[rows, wild] = forward_fill(values[:, series])[rows, place]
        panel = replace(panel, **{role: columns | {name: values}})
    return panel


def _wild(values: np.ndarray, target: np.ndarray, cutoff: int, longest: int) -> np.ndarray:
    distance = _distance(values, cutoff, longest)
    far = distance > _FAR
    far[:cutoff] = distance[:cutoff] > _FAR_WITH_HINDSIGHT
    if not far.any():
        return far
    followed = by_blocks(lambda own: _distance(own, cutoff, longest, least_width=0) > 0.25, target[:cutoff])
    if values.shape[1] == 1:
        followed = followed.mean(axis=1, keepdims=True) > 0.5
    far[:cutoff] &= ~followed

    # A long run is a change of level or of units, and one that is reached by small steps is a trend.
    place = _place_in_run(far)
    length = np.vstack([place[:cutoff] + _place_in_run(far[:cutoff][::-1])[::-1] - 1, place[cutoff:]])
    before_run = np.take_along_axis(distance, (np.arange(len(far))[:, None] - place).clip(0), 0)
    is_first_row = place > np.arange(len(far))[:, None]
    return np.asarray(far & (length <= longest) & (is_first_row | ~(before_run > 1)))


def _distance(values: np.ndarray, cutoff: int, longest: int, least_width: float = 0.5) -> np.ndarray:
    """[time, column]: how far outside the range of the rows before `cutoff`, in its widths. NaN where it has none."""
    ordered, count = np.sort(values[:cutoff], axis=0), (~np.isnan(values[:cutoff])).sum(axis=0, keepdims=True)
    trimmed = np.minimum(np.maximum(longest, (_TRIMMED * count).astype(int)), count // 8)
    low, high = (np.take_along_axis(ordered, at.clip(0), 0).astype(float) for at in (trimmed, count - 1 - trimmed))
    # A price that has hardly varied may still be halved. A column that is nearly always zero marks rare events.
    width = np.maximum(high - low, least_width * np.maximum(abs(low), abs(high)))
    return np.asarray(
        np.maximum(low - values, values - high) / np.where((width > 0) & (count >= _FEWEST_VALUES), width, np.nan)
    )


def _place_in_run(flags: np.ndarray) -> np.ndarray:
    """[time, column]: 1 for the first of a run of true flags, 2 for the next, and 0 where it is false."""
    count = np.cumsum(flags, axis=0, dtype=np.int32)
    return count - np.maximum.accumulate(count * ~flags, axis=0)
